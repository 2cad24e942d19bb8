"""Standardizes each value by a rolling or exponentially weighted window of its past."""

from typing import Any, Literal, TypeAlias, Unpack, overload

from .._engine.windowing import standardize_by_window
from .._windows.window_options import exponential_window, rolling_window
from .docstrings import documented
from .type_hints import ColumnNames, DataT, Floats, Masked, MaskedFloats, Out, ScoreArgs, WindowArgs

_Yes: TypeAlias = Literal[True]


@overload
def standardize_rolling(
    X: Masked, window: int | None, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> MaskedFloats: ...
@overload
def standardize_rolling(
    X: DataT, window: int | None, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> DataT: ...
@overload
def standardize_rolling(
    X: object, window: int | None, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> Floats: ...
@overload
def standardize_rolling(
    X: object, window: int | None, *, out: Out, **options: Unpack[ScoreArgs]
) -> Out: ...
@overload
def standardize_rolling(
    X: object,
    window: int | None,
    *,
    out: Any = ...,
    return_stats: _Yes,
    **options: Unpack[WindowArgs],
) -> tuple[Any, Any, Any]: ...
@documented
def standardize_rolling(
    X: Any,
    window: int | None,
    *,
    axis: int = 0,
    dim: str | None = None,
    by: Any = None,
    min_periods: int | None = None,
    ddof: float = 0,
    epsilon: float = 0.0,
    lag: int = 0,
    scale: bool = True,
    clip: bool | float = False,
    return_stats: bool = False,
    out: Any = None,
    dtype: Any = None,
    columns: ColumnNames = None,
) -> Any:
    """Standardize each value by the mean and standard deviation of a trailing window.

    Nothing later plays any part, and what has left the window leaves no trace.

    Parameters
    ----------
    $series
    window : int or None
        How many examples the window holds, missing ones included. It counts examples, not time.
        None is all examples so far.
    $windowing $dtype $columns

    Returns
    -------
    $Z $window_stats

    Examples
    --------
    >>> fastnorm.standardize_rolling([1, 3, 3, 2], 2)
    array([nan,  1.,  0., -1.])
    >>> fastnorm.standardize_rolling([1, 3, 7, 2], 2, lag=1)
    array([ nan,  nan,  5. , -1.5])
    """
    moving = rolling_window(
        window, min_periods=min_periods, ddof=ddof, epsilon=epsilon, lag=lag, scale=scale, clip=clip
    )
    return standardize_by_window(X, moving, axis, dim, by, columns, out, dtype, return_stats)


@overload
def standardize_ewm(
    X: Masked, halflife: float, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> MaskedFloats: ...
@overload
def standardize_ewm(
    X: DataT, halflife: float, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> DataT: ...
@overload
def standardize_ewm(
    X: object, halflife: float, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> Floats: ...
@overload
def standardize_ewm(
    X: object, halflife: float, *, out: Out, **options: Unpack[ScoreArgs]
) -> Out: ...
@overload
def standardize_ewm(
    X: object, halflife: float, *, out: Any = ..., return_stats: _Yes, **options: Unpack[WindowArgs]
) -> tuple[Any, Any, Any]: ...
@documented
def standardize_ewm(
    X: Any,
    halflife: float,
    *,
    axis: int = 0,
    dim: str | None = None,
    by: Any = None,
    min_periods: int | None = None,
    ddof: float = 0,
    epsilon: float = 0.0,
    lag: int = 0,
    scale: bool = True,
    clip: bool | float = False,
    return_stats: bool = False,
    out: Any = None,
    dtype: Any = None,
    columns: ColumnNames = None,
) -> Any:
    """Standardize each value by an exponentially weighted mean and standard deviation of its past.

    The weights are those of pandas' ``ewm(halflife=halflife)``. ``ddof=0`` is its ``bias=True``,
    and ``ddof=1`` its default.

    Parameters
    ----------
    $series
    halflife : float
        An example k steps back has the weight ``0.5 ** (k / halflife)``. Steps are examples, not
        time, and missing ones count.
    $windowing $dtype $columns

    Returns
    -------
    $Z $window_stats

    Examples
    --------
    >>> Z, center, scale = fastnorm.standardize_ewm([0, 3, 9], 1, return_stats=True)
    >>> center
    array([nan,  2.,  6.])
    >>> Z * scale + center
    array([nan,  3.,  9.])
    """
    moving = exponential_window(
        halflife,
        min_periods=min_periods,
        ddof=ddof,
        epsilon=epsilon,
        lag=lag,
        scale=scale,
        clip=clip,
    )
    return standardize_by_window(X, moving, axis, dim, by, columns, out, dtype, return_stats)
