"""The native functions: statistics, fitting, and scaling in one call."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Unpack, overload

from .._core.features import Axis
from .._engine.fitting import (
    fit_and_write,
    fit_and_write_array,
    fit_array,
    fit_finished,
    fit_scaler,
)
from .._engine.training import Training
from .._kernels import dispatch
from .._kernels.arrays.plain_arrays import is_plain_array, target_for
from .._kernels.threads import get_num_threads
from .._methods import MethodName, method_named
from .._methods.minmax import Minmax
from .._methods.standard import Standard
from .._sources.batches import measure_batches
from .._sources.opening import ReadOptions, open_source
from .._version import __version__
from .docstrings import documented
from .grouped_scaler import GroupedScaler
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


def _standard(*options: Any) -> Standard:
    ddof, epsilon, winsorize, center, scale, clip = options
    return Standard(
        ddof=ddof, epsilon=epsilon, winsorize=winsorize, center=center, scale=scale, clip=clip
    )


# Checking the options is a fifth of a small call.
_cached_standard = lru_cache(typed=True)(_standard)


def info() -> dict[str, Any]:
    """A dict of the "version", the instruction set in use ("simd"), and the most "threads"."""
    return {"version": __version__, "simd": dispatch.active(), "threads": get_num_threads()}


@overload
def stats(X: Any, *, by: None = ..., weights: Any = ..., **how: Unpack[StatsArgs]) -> Stats: ...
@overload
def stats(X: Any, *, by: GroupBy, weights: Any = ..., **how: Unpack[StatsArgs]) -> GroupedStats: ...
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
    """Each feature's count, mean, variance and extremes, from one pass over the data.

    Parameters
    ----------
    $X $axis $dim $by $weights $where $columns $progress

    Returns
    -------
    Stats
        Or with `by`, a GroupedStats.

    Examples
    --------
    >>> found = fastnorm.stats([[1, 10], [3, 30]])
    >>> found.mean, found.std()
    (array([ 2., 20.]), array([ 1., 10.]))
    """
    how = ReadOptions(axis, dim, by, weights, where, columns, progress)
    return (Stats if by is None else GroupedStats)._measured(open_source(X, how))


@overload
def stats_from_batches(
    iterable: Iterable[Any], *, key: BatchKey | None = ..., by: None = ..., **how: Unpack[StatsArgs]
) -> Stats: ...
@overload
def stats_from_batches(
    iterable: Iterable[Any],
    *,
    key: BatchKey | None = ...,
    by: BatchKey | Sequence[Any],
    **how: Unpack[StatsArgs],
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
    """The statistics of all batches together, holding one batch at a time.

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
    how = ReadOptions(axis, dim, by, where=where, columns=columns, progress=progress)
    found = measure_batches(iterable, key, how)
    return (Stats if by is None else GroupedStats)._reported(found, found.state[1])


@overload
def fit(X: GroupedStats, *, by: None = ..., **how: Unpack[FitArgs]) -> GroupedScaler: ...
@overload
def fit(X: Any, *, by: None = ..., **how: Unpack[FitArgs]) -> Scaler: ...
@overload
def fit(X: Any, *, by: GroupBy, **how: Unpack[FitArgs]) -> GroupedScaler: ...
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
        if not (weights is where is columns is by is None) or axis != 0 or dim:
            X._check_arguments(axis, dim, weights=weights, where=where, columns=columns, by=by)
        return fit_finished(X, chosen)
    is_plain = dim is by is weights is where is columns is None and not progress
    if is_plain and chosen.kernel_spec and is_plain_array(X):
        return fit_array(X, chosen, axis)
    how = ReadOptions(axis, dim, by, weights, where, columns, progress)
    return fit_scaler(Training(open_source(X, how)), chosen)


@overload
def fit_and_transform(
    X: Masked, *, by: None = ..., out: None = ..., **how: Unpack[FitTransformArgs]
) -> tuple[MaskedFloats, Scaler]: ...
@overload
def fit_and_transform(
    X: DataT, *, by: None = ..., out: None = ..., **how: Unpack[FitTransformArgs]
) -> tuple[DataT, Scaler]: ...
@overload
def fit_and_transform(
    X: object, *, by: None = ..., out: None = ..., **how: Unpack[FitTransformArgs]
) -> tuple[Floats, Scaler]: ...
@overload
def fit_and_transform(
    X: object, *, by: None = ..., out: Out, **how: Unpack[FitTransformArgs]
) -> tuple[Out, Scaler]: ...
@overload
def fit_and_transform(
    X: DataT, *, by: GroupBy, out: None = ..., **how: Unpack[FitTransformArgs]
) -> tuple[DataT, GroupedScaler]: ...
@overload
def fit_and_transform(
    X: object, *, by: GroupBy, out: None = ..., **how: Unpack[FitTransformArgs]
) -> tuple[Floats, GroupedScaler]: ...
@overload
def fit_and_transform(
    X: object, *, by: GroupBy, out: Out, **how: Unpack[FitTransformArgs]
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
    is_plain = dim is by is weights is where is columns is None and not progress
    if is_plain and chosen.kernel_spec and (target := target_for(X, out, dtype)) is not None:
        return fit_and_write_array(X, chosen, axis, target=target, out=out, with_scaler=True)
    how = ReadOptions(axis, dim, by, weights, where, columns, progress, out)
    return fit_and_write(open_source(X, how), chosen, out=out, dtype=dtype, with_scaler=True)


@overload
def standardize(X: Masked, *, out: None = ..., **how: Unpack[StandardizeArgs]) -> MaskedFloats: ...
@overload
def standardize(X: DataT, *, out: None = ..., **how: Unpack[StandardizeArgs]) -> DataT: ...
@overload
def standardize(X: object, *, out: None = ..., **how: Unpack[StandardizeArgs]) -> Floats: ...
@overload
def standardize(X: object, *, out: Out, **how: Unpack[StandardizeArgs]) -> Out: ...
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

    Parameters
    ----------
    $X $axis $dim $by $out $dtype $weights $where $columns $progress
    ddof : float, default 0
        The variance's divisor is the number of values minus this.
    epsilon : float, default 0.0
        Added to the standard deviation.
    winsorize : pair of float, optional
        Percentiles, such as (1, 99). Values are first held within them, and the mean and the
        deviation are those of the held values.
    center, scale : bool, default True
        False leaves that step out.
    clip : float, optional
        Keep results within plus and minus this.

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
    except TypeError:  # an option cannot be hashed
        method = _standard(ddof, epsilon, winsorize, center, scale, clip)
    is_plain = dim is by is weights is where is columns is winsorize is None and not progress
    if is_plain and (target := target_for(X, out, dtype)) is not None:
        return fit_and_write_array(X, method, axis, target=target, out=out)
    how = ReadOptions(axis, dim, by, weights, where, columns, progress, out)
    return fit_and_write(open_source(X, how, any_unit=True), method, out=out, dtype=dtype)


@overload
def minmax_scale(
    X: Masked, feature_range: Sequence[float] = ..., *, out: None = ..., **how: Unpack[MinmaxArgs]
) -> MaskedFloats: ...
@overload
def minmax_scale(
    X: DataT, feature_range: Sequence[float] = ..., *, out: None = ..., **how: Unpack[MinmaxArgs]
) -> DataT: ...
@overload
def minmax_scale(
    X: object, feature_range: Sequence[float] = ..., *, out: None = ..., **how: Unpack[MinmaxArgs]
) -> Floats: ...
@overload
def minmax_scale(
    X: object, feature_range: Sequence[float] = ..., *, out: Out, **how: Unpack[MinmaxArgs]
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
        Keep results within the range.

    Returns
    -------
    $Z

    Examples
    --------
    >>> fastnorm.minmax_scale([1, 2, 5], (-1, 1))
    array([-1. , -0.5,  1. ])
    """
    method = Minmax(feature_range=feature_range, quantile_range=quantile_range, clip=clip)
    is_plain = dim is by is where is columns is None and not progress and method.kernel_spec
    if is_plain and (target := target_for(X, out, dtype)) is not None:
        return fit_and_write_array(X, method, axis, target=target, out=out)
    how = ReadOptions(axis, dim, by, where=where, columns=columns, progress=progress, out=out)
    return fit_and_write(open_source(X, how, any_unit=True), method, out=out, dtype=dtype)
