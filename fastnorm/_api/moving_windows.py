"""Z-scores by the data's own past."""

from typing import Any, Literal, TypeAlias, Unpack, overload

from .._core.features import Features
from .._core.options import flag
from .._inputs.checks import AtLeastFloat32
from .._kernels.threads import get_num_threads
from .._kernels.windows.window_jobs import MovingWindow, WindowJob
from .._scaling.outcome import Outcome, warn_about
from .._sources.opening import ReadOptions, open_series
from .._sources.source import Source
from .._windows.time_order import refuse_backward_time
from .._windows.window_options import Quantity, exponential_window, rolling_window
from .._windows.window_transform import WindowTransform, series_of
from .docstrings import documented
from .type_hints import ColumnNames, DataT, Floats, Masked, MaskedFloats, Out, ScoreArgs, WindowArgs

_Yes: TypeAlias = Literal[True]


@overload
def standardize_rolling(
    X: Masked, window: int | None, *, out: None = ..., **how: Unpack[ScoreArgs]
) -> MaskedFloats: ...
@overload
def standardize_rolling(
    X: DataT, window: int | None, *, out: None = ..., **how: Unpack[ScoreArgs]
) -> DataT: ...
@overload
def standardize_rolling(
    X: object, window: int | None, *, out: None = ..., **how: Unpack[ScoreArgs]
) -> Floats: ...
@overload
def standardize_rolling(
    X: object, window: int | None, *, out: Out, **how: Unpack[ScoreArgs]
) -> Out: ...
@overload
def standardize_rolling(
    X: object, window: int | None, *, out: Any = ..., return_stats: _Yes, **how: Unpack[WindowArgs]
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
    options = rolling_window(
        window, min_periods=min_periods, ddof=ddof, epsilon=epsilon, lag=lag, scale=scale, clip=clip
    )
    how = ReadOptions(axis, dim, by, columns=columns)
    return _standardize(X, how, options, out=out, dtype=dtype, return_stats=return_stats)


@overload
def standardize_ewm(
    X: Masked, halflife: float, *, out: None = ..., **how: Unpack[ScoreArgs]
) -> MaskedFloats: ...
@overload
def standardize_ewm(
    X: DataT, halflife: float, *, out: None = ..., **how: Unpack[ScoreArgs]
) -> DataT: ...
@overload
def standardize_ewm(
    X: object, halflife: float, *, out: None = ..., **how: Unpack[ScoreArgs]
) -> Floats: ...
@overload
def standardize_ewm(X: object, halflife: float, *, out: Out, **how: Unpack[ScoreArgs]) -> Out: ...
@overload
def standardize_ewm(
    X: object, halflife: float, *, out: Any = ..., return_stats: _Yes, **how: Unpack[WindowArgs]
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
    options = exponential_window(
        halflife,
        min_periods=min_periods,
        ddof=ddof,
        epsilon=epsilon,
        lag=lag,
        scale=scale,
        clip=clip,
    )
    how = ReadOptions(axis, dim, by, columns=columns)
    return _standardize(X, how, options, out=out, dtype=dtype, return_stats=return_stats)


def _standardize(
    X: Any, how: ReadOptions, window: MovingWindow, *, out: Any, dtype: Any, return_stats: bool
) -> Any:
    is_plain = how.dim is None and how.by is None and how.columns is None and return_stats is False
    if is_plain and (job := window.job_for(X, how.axis, out, dtype, get_num_threads)):
        return _run(job, how.axis, out)
    source = open_series(X, how, out)
    return _write(source, window, out=out, dtype=dtype, return_stats=return_stats)


def _write(source: Source, window: MovingWindow, *, out: Any, dtype: Any, return_stats: Any) -> Any:
    wanted = (Quantity.CENTERS, Quantity.SCALES) if flag(return_stats, "return_stats") else ()
    scores = source.writer(out, dtype)
    if dtype is None:  # the statistics turn scores back, so they are as exact as an inverse
        dtype = "float64" if out is not None and out.dtype.itemsize == 8 else AtLeastFloat32
    stats = {quantity: source.writer(None, dtype) for quantity in wanted}
    labels = source.examples.labels
    series = series_of(labels) if labels and source.example_count else None
    refuse_backward_time(*source.time_columns(), series)
    try:
        found = []
        for quantity, writer in stats.items():  # these go first, as `out` may be the data
            found.append(writer.map(WindowTransform(window, series, quantity)))
            scores.outcome.note(writer.outcome.events)
        Z = scores.map(WindowTransform(window, series, Quantity.SCORES))
        warn_about(scores.outcome.events, source.features)
    except BaseException as error:  # Ctrl-C, or a warning made an error
        scores.outcome.explain(error, scaler=None)
        raise
    return (Z, *found) if return_stats else Z


def _run(job: WindowJob, axis: Any, out: Any) -> Any:
    """The same without a source, which takes longer than the work on a short series."""
    outcome = None if out is None else Outcome(Features.of(out.shape, axis)[0])
    try:
        job.run(outcome)
        if (events := job.results.events) is not None:
            warn_about(events, Features.of(job.target.shape, axis)[0])
    except BaseException as error:
        if outcome is not None:
            outcome.explain(error, scaler=None)
        raise
    return job.target
