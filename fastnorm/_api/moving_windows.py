"""Standardizes each value by a rolling or exponentially weighted window of its past."""

from datetime import timedelta
from typing import Any, Literal, TypeAlias, Unpack, overload

import numpy as np

from .._engine.windowing import standardize_by_window
from .._windows.window_options import exponential_window, rolling_window
from .docstrings import documented
from .type_hints import ColumnNames, DataT, Floats, Masked, MaskedFloats, Out, ScoreArgs, WindowArgs

_Yes: TypeAlias = Literal[True]
_Window: TypeAlias = int | str | timedelta | np.timedelta64 | None
_Halflife: TypeAlias = float | str | timedelta | np.timedelta64


@overload
def standardize_rolling(
    X: Masked, window: _Window, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> MaskedFloats: ...
@overload
def standardize_rolling(
    X: DataT, window: _Window, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> DataT: ...
@overload
def standardize_rolling(
    X: object, window: _Window, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> Floats: ...
@overload
def standardize_rolling(
    X: object, window: _Window, *, out: Out, **options: Unpack[ScoreArgs]
) -> Out: ...
@overload
def standardize_rolling(
    X: object,
    window: _Window,
    *,
    out: Any = ...,
    return_stats: _Yes,
    **options: Unpack[WindowArgs],
) -> tuple[Any, Any, Any]: ...
@documented
def standardize_rolling(
    X: Any,
    window: _Window,
    *,
    axis: int = 0,
    dim: str | None = None,
    by: Any = None,
    time: Any = None,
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
    window : int, duration or None
        How many examples the window holds, missing ones included. None is all examples so far.
        A duration is a ``timedelta``, a ``timedelta64``, or text that ``pandas.Timedelta`` reads,
        such as "24h". The window of a row at time t is then (t - window, t], up to that row, as
        in pandas. ``lag=1`` makes it [t - window, t), which is pandas' ``closed="left"``.
    $along $timing $windowing $return_stats $window_out $dtype $columns

    Returns
    -------
    $Z $window_stats

    Examples
    --------
    >>> fastnorm.standardize_rolling([1, 3, 3, 2], 2)
    array([nan,  1.,  0., -1.])
    >>> fastnorm.standardize_rolling([1, 3, 7, 2], 2, lag=1)
    array([ nan,  nan,  5. , -1.5])
    >>> days = np.array(["2024-03-09", "2024-03-02", "2024-03-01"], "datetime64[D]")
    >>> fastnorm.standardize_rolling([7, 3, 1], np.timedelta64(7, "D"), time=days)
    array([nan,  1., nan])
    """
    moving = rolling_window(
        window, min_periods=min_periods, ddof=ddof, epsilon=epsilon, lag=lag, scale=scale, clip=clip
    )
    return standardize_by_window(X, moving, axis, dim, by, time, columns, out, dtype, return_stats)


@overload
def standardize_ewm(
    X: Masked, halflife: _Halflife, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> MaskedFloats: ...
@overload
def standardize_ewm(
    X: DataT, halflife: _Halflife, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> DataT: ...
@overload
def standardize_ewm(
    X: object, halflife: _Halflife, *, out: None = ..., **options: Unpack[ScoreArgs]
) -> Floats: ...
@overload
def standardize_ewm(
    X: object, halflife: _Halflife, *, out: Out, **options: Unpack[ScoreArgs]
) -> Out: ...
@overload
def standardize_ewm(
    X: object,
    halflife: _Halflife,
    *,
    out: Any = ...,
    return_stats: _Yes,
    **options: Unpack[WindowArgs],
) -> tuple[Any, Any, Any]: ...
@documented
def standardize_ewm(
    X: Any,
    halflife: _Halflife,
    *,
    axis: int = 0,
    dim: str | None = None,
    by: Any = None,
    time: Any = None,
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
    halflife : float or duration
        An older example has the weight ``0.5 ** (age / halflife)``. With a number, the age counts
        examples, missing ones included. With a duration, which is a ``timedelta``, a
        ``timedelta64`` or text such as "24h", it is the time that has passed.
    $along $timing $windowing $return_stats $window_out $dtype $columns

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
    return standardize_by_window(X, moving, axis, dim, by, time, columns, out, dtype, return_stats)
