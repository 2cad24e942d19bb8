"""The native functions: statistics, fitting, and scaling in one call."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Unpack, overload

from .._core.features import Axis
from .._engine.fitting import FitAndWrite, fit_only
from .._engine.short_cuts import fit_and_write_array, fit_array, none_given, plain_operands
from .._engine.training import Training
from .._kernels import dispatch
from .._kernels.threads import get_num_threads
from .._methods import MethodName, method_named
from .._methods.minmax import Minmax
from .._methods.standard import Standard
from .._sources.batches import measure_batches
from .._sources.opening import open_source
from .._sources.source import ReadOptions
from .._version import __version__
from .docstrings import documented
from .grouped_scaler import GroupedScaler, scaler_of
from .grouped_stats import GroupedStats
from .plain_stats import Stats
from .scaler import Scaler
from .type_hints import (
    BatchKey,
    ColumnNames,
    DataT,
    Dim,
    FitArgs,
    FitTransformArgs,
    Floats,
    GroupBy,
    Masked,
    MaskedFloats,
    MinmaxArgs,
    Out,
    StandardizeArgs,
    StatsArgs,
)


def info() -> dict[str, Any]:
    """Return the "version", the instruction set in use ("simd"), and the most "threads"."""
    return {"version": __version__, "simd": dispatch.active(), "threads": get_num_threads()}


@overload
def stats(X: Any, *, by: None = ..., weights: Any = ..., **options: Unpack[StatsArgs]) -> Stats: ...
@overload
def stats(
    X: Any, *, by: GroupBy, weights: Any = ..., **options: Unpack[StatsArgs]
) -> GroupedStats: ...
@documented
def stats(
    X: Any,
    *,
    axis: Axis = 0,
    dim: Dim = None,
    by: Any = None,
    weights: Any = None,
    where: Any = None,
    columns: ColumnNames = None,
    progress: bool = False,
) -> Any:
    """Compute each feature's count, mean, variance and extremes, in one pass over the data.

    Parameters
    ----------
    $X $axis $dim $by $weights $where $columns $progress

    Returns
    -------
    Stats
        Or with `by`, a GroupedStats.

    Examples
    --------
    >>> summary = fastnorm.stats([[1, 10], [3, 30]])
    >>> summary.mean, summary.std()
    (array([ 2., 20.]), array([ 1., 10.]))
    """
    reading = ReadOptions(axis, dim, by, weights, where, columns, progress)
    return (Stats if by is None else GroupedStats)._measured(open_source(X, reading))


@overload
def stats_from_batches(
    iterable: Iterable[Any],
    *,
    key: BatchKey | None = ...,
    by: None = ...,
    **options: Unpack[StatsArgs],
) -> Stats: ...
@overload
def stats_from_batches(
    iterable: Iterable[Any],
    *,
    key: BatchKey | None = ...,
    by: BatchKey | Sequence[Any],
    **options: Unpack[StatsArgs],
) -> GroupedStats: ...
@documented
def stats_from_batches(
    iterable: Iterable[Any],
    *,
    axis: Axis = 0,
    dim: Dim = None,
    key: BatchKey | None = None,
    by: BatchKey | Sequence[Any] | None = None,
    where: Any = None,
    columns: ColumnNames = None,
    progress: bool = False,
) -> Any:
    """Compute the statistics of all batches together, holding one batch at a time.

    Parameters
    ----------
    iterable : iterable of arrays, tensors or frames
        The batches, such as a PyTorch ``DataLoader``. It is read once.
    $axis $dim
    key : int, str or function, optional
        The part of each batch to measure: ``key=0`` for batches of (x, y).
    by : names, int or function, optional
        Where each batch has its group labels: in the columns or coordinates of these names, or
        else in the part that this picks, as `key` does. One label may hold for a whole batch.
    where : int, str, function or array_like of bool, optional
        The part of each batch that says which entries count, picked as by `key`: for batches of
        (x, mask), ``key=0, where=1``. Bools hold for every batch.
    $columns $progress

    Returns
    -------
    Stats
        Or with `by`, a GroupedStats.

    Examples
    --------
    >>> fastnorm.stats_from_batches([([1, 2], "label"), ([6], "label")], key=0).mean
    array(3.)
    """
    reading = ReadOptions(axis, dim, by, where=where, columns=columns, progress=progress)
    total = measure_batches(iterable, key, reading)
    return (Stats if by is None else GroupedStats)._reported(total, total.state[1])


@overload
def fit(X: GroupedStats, *, by: None = ..., **options: Unpack[FitArgs]) -> GroupedScaler: ...
@overload
def fit(X: Any, *, by: None = ..., **options: Unpack[FitArgs]) -> Scaler: ...
@overload
def fit(X: Any, *, by: GroupBy, **options: Unpack[FitArgs]) -> GroupedScaler: ...
@documented
def fit(
    X: Any,
    *,
    axis: Axis = 0,
    dim: Dim = None,
    by: Any = None,
    method: MethodName = "standard",
    weights: Any = None,
    where: Any = None,
    columns: ColumnNames = None,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Fit a scaler to training data, or to its `Stats` or `GroupedStats`.

    Parameters
    ----------
    $X $axis $dim $by $method $weights $where $columns $progress $options

    Returns
    -------
    Scaler
        Or by groups, a GroupedScaler.

    Examples
    --------
    >>> scaler = fastnorm.fit([[1, 10], [3, 30]])
    >>> scaler.transform([[5, 10]])
    array([[ 3., -1.]])
    """
    chosen = method_named(method, options)
    if isinstance(X, Stats | GroupedStats):
        if axis != 0 or not none_given(dim, by, weights, where, columns):
            X._check_arguments(axis, dim, weights=weights, where=where, columns=columns, by=by)
        return scaler_of(fit_only(X._as_training(), chosen))
    if not progress and none_given(dim, by, weights, where, columns):
        fitted = fit_array(X, chosen, axis)
        if fitted is not None:
            return Scaler._of(fitted)
    reading = ReadOptions(axis, dim, by, weights, where, columns, progress)
    return scaler_of(fit_only(Training(open_source(X, reading)), chosen))


@overload
def fit_and_transform(
    X: Masked, *, by: None = ..., out: None = ..., **options: Unpack[FitTransformArgs]
) -> tuple[MaskedFloats, Scaler]: ...
@overload
def fit_and_transform(
    X: DataT, *, by: None = ..., out: None = ..., **options: Unpack[FitTransformArgs]
) -> tuple[DataT, Scaler]: ...
@overload
def fit_and_transform(
    X: object, *, by: None = ..., out: None = ..., **options: Unpack[FitTransformArgs]
) -> tuple[Floats, Scaler]: ...
@overload
def fit_and_transform(
    X: object, *, by: None = ..., out: Out, **options: Unpack[FitTransformArgs]
) -> tuple[Out, Scaler]: ...
@overload
def fit_and_transform(
    X: DataT, *, by: GroupBy, out: None = ..., **options: Unpack[FitTransformArgs]
) -> tuple[DataT, GroupedScaler]: ...
@overload
def fit_and_transform(
    X: object, *, by: GroupBy, out: None = ..., **options: Unpack[FitTransformArgs]
) -> tuple[Floats, GroupedScaler]: ...
@overload
def fit_and_transform(
    X: object, *, by: GroupBy, out: Out, **options: Unpack[FitTransformArgs]
) -> tuple[Out, GroupedScaler]: ...
@documented
def fit_and_transform(
    X: Any,
    *,
    axis: Axis = 0,
    dim: Dim = None,
    by: Any = None,
    method: MethodName = "standard",
    out: Any = None,
    dtype: Any = None,
    weights: Any = None,
    where: Any = None,
    columns: ColumnNames = None,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Fit as `fit` does, and return the scaled data with the scaler.

    Parameters
    ----------
    $X $axis $dim $by $method $out $dtype $weights $where $columns $progress $options

    Returns
    -------
    $Z
    scaler : Scaler
        Or with `by`, a GroupedScaler.

    Examples
    --------
    >>> X = np.array([[1.0, 10], [3, 30]])
    >>> _, scaler = fastnorm.fit_and_transform(X, out=X)
    >>> X[0], scaler.center
    (array([-1., -1.]), array([ 2., 20.]))
    """
    chosen = method_named(method, options)
    if chosen.kernel_spec and not progress and none_given(dim, by, weights, where, columns):
        operands = plain_operands(X, out, dtype)
        if operands is not None:
            return fit_and_write_array(
                X, chosen, axis, operands=operands, out=out, wrap=scaler_of, with_scaler=True
            )
    reading = ReadOptions(axis, dim, by, weights, where, columns, progress, out)
    source = open_source(X, reading)
    return FitAndWrite(source, chosen, dtype=dtype, wrap=scaler_of, with_scaler=True).run()


@overload
def standardize(
    X: Masked, *, out: None = ..., **options: Unpack[StandardizeArgs]
) -> MaskedFloats: ...
@overload
def standardize(X: DataT, *, out: None = ..., **options: Unpack[StandardizeArgs]) -> DataT: ...
@overload
def standardize(X: object, *, out: None = ..., **options: Unpack[StandardizeArgs]) -> Floats: ...
@overload
def standardize(X: object, *, out: Out, **options: Unpack[StandardizeArgs]) -> Out: ...
@documented
def standardize(
    X: Any,
    *,
    axis: Axis = 0,
    dim: Dim = None,
    by: Any = None,
    out: Any = None,
    dtype: Any = None,
    weights: Any = None,
    where: Any = None,
    columns: ColumnNames = None,
    progress: bool = False,
    ddof: float = 0,
    epsilon: float = 0.0,
    winsorize: Sequence[float] | None = None,
    center: bool = True,
    scale: bool = True,
    clip: bool | float = False,
) -> Any:
    """Give each feature mean 0 and standard deviation 1.

    With ``axis=1``, each row of a frame is standardized on its own, across the chosen columns.

    Parameters
    ----------
    $X $axis $dim $by $out $dtype $weights $where $columns $progress
    ddof : float, default 0
        The variance's divisor is the number of values minus this.
    epsilon : float, default 0.0
        Added to the standard deviation.
    winsorize : pair of float, optional
        Percentiles, such as (1, 99). Values are first clipped to them, and the mean and the
        deviation are those of the clipped values.
    center, scale : bool, default True
        False leaves that step out.
    clip : float, optional
        Clip results to plus and minus this.

    Returns
    -------
    $Z

    Examples
    --------
    >>> fastnorm.standardize([[1, 10], [3, 30]])
    array([[-1., -1.],
           [ 1.,  1.]])
    """
    try:
        method = _cached_standard(ddof, epsilon, winsorize, center, scale, clip)
    except TypeError:  # Perhaps an option cannot be hashed.
        method = _cached_standard.__wrapped__(ddof, epsilon, winsorize, center, scale, clip)
    if method.kernel_spec and not progress and none_given(dim, by, weights, where, columns):
        operands = plain_operands(X, out, dtype)
        if operands is not None:
            return fit_and_write_array(X, method, axis, operands=operands, out=out, wrap=scaler_of)
    reading = ReadOptions(
        axis, dim, by, weights, where, columns, progress, out, may_scale_rows=True
    )
    source = open_source(X, reading, any_unit=True)
    return FitAndWrite(source, method, dtype=dtype, wrap=scaler_of).run()


@lru_cache(typed=True)  # Checking the options would take much of a small call.
def _cached_standard(*options: Any) -> Standard:
    ddof, epsilon, winsorize, center, scale, clip = options
    return Standard(
        ddof=ddof, epsilon=epsilon, winsorize=winsorize, center=center, scale=scale, clip=clip
    )


@overload
def minmax_scale(
    X: Masked,
    feature_range: Sequence[float] = ...,
    *,
    out: None = ...,
    **options: Unpack[MinmaxArgs],
) -> MaskedFloats: ...
@overload
def minmax_scale(
    X: DataT,
    feature_range: Sequence[float] = ...,
    *,
    out: None = ...,
    **options: Unpack[MinmaxArgs],
) -> DataT: ...
@overload
def minmax_scale(
    X: object,
    feature_range: Sequence[float] = ...,
    *,
    out: None = ...,
    **options: Unpack[MinmaxArgs],
) -> Floats: ...
@overload
def minmax_scale(
    X: object, feature_range: Sequence[float] = ..., *, out: Out, **options: Unpack[MinmaxArgs]
) -> Out: ...
@documented
def minmax_scale(
    X: Any,
    feature_range: Sequence[float] = (0, 1),
    *,
    axis: Axis = 0,
    dim: Dim = None,
    by: Any = None,
    out: Any = None,
    dtype: Any = None,
    where: Any = None,
    columns: ColumnNames = None,
    progress: bool = False,
    quantile_range: Sequence[float] = (0, 100),
    clip: bool = False,
) -> Any:
    """Map each feature's extremes, or two percentiles, exactly to the ends of `feature_range`.

    Parameters
    ----------
    $X
    feature_range : pair of float, default (0, 1)
        The low end and the high end.
    $axis $dim $by $out $dtype $where $columns $progress
    quantile_range : pair of float, default (0, 100)
        The percentiles that map to the ends. Values beyond them land outside the range.
    clip : bool, default False
        Clip results to the range.

    Returns
    -------
    $Z

    Examples
    --------
    >>> fastnorm.minmax_scale([1, 2, 5], (-1, 1))
    array([-1. , -0.5,  1. ])
    """
    method = Minmax(feature_range=feature_range, quantile_range=quantile_range, clip=clip)
    if method.kernel_spec and not progress and none_given(dim, by, where, columns):
        operands = plain_operands(X, out, dtype)
        if operands is not None:
            return fit_and_write_array(X, method, axis, operands=operands, out=out, wrap=scaler_of)
    reading = ReadOptions(axis, dim, by, None, where, columns, progress, out, may_scale_rows=True)
    source = open_source(X, reading, any_unit=True)
    return FitAndWrite(source, method, dtype=dtype, wrap=scaler_of).run()
