"""Exact percentiles of each feature."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.events import Event, no_events
from .._core.features import Axis
from .._core.outcome import warn_about
from .._core.types import Array
from .._engine.training import Training
from .._inputs.arrays import unmasked
from .._inputs.kinds import Kind, kind_of
from .._quantiles.routes import find_quantiles
from .._sources.opening import open_source
from .._sources.source import ReadOptions
from .base_classes import BaseStats
from .docstrings import documented
from .type_hints import ColumnNames, Dim

MAX_PERCENTILES = 101


@documented
def percentiles(
    X: Any,
    q: ArrayLike,
    *,
    axis: Axis = 0,
    dim: Dim = None,
    by: Any = None,
    where: Any = None,
    columns: ColumnNames = None,
    progress: bool = False,
) -> NDArray[np.float64]:
    """Compute each feature's exact percentiles, interpolated as by ``np.nanpercentile``.

    Parameters
    ----------
    $X
    q : float or array_like of float
        Up to 101 percentiles, each from 0 to 100, in any order.
    $axis $dim $by $where $columns $progress

    Returns
    -------
    ndarray of float64
        The axes of `q`, then with `by` one of the groups in sorted order, then those of the
        features. A feature without valid values has NaN.

    Examples
    --------
    >>> fastnorm.percentiles([[1, 10], [2, 20], [5, float("nan")]], [50, 75])
    array([[ 2. , 15. ],
           [ 3.5, 17.5]])
    """
    wanted = _checked(q)
    if isinstance(X, BaseStats):
        raise TypeError("a Stats has no percentiles: pass the data")
    options = ReadOptions(axis, dim, by, where=where, columns=columns, progress=progress)
    source = open_source(X, options, any_unit=True)
    if 0 in source.shape:
        raise ValueError(f"empty data has no percentiles: shape {source.shape} has no examples")
    data, features = Training(source), source.features
    quantiles = find_quantiles(source, [*wanted.ravel()] or [0], pooled=False)
    events = no_events(features.size)
    events[Event.HAS_INFINITY] = quantiles.infinities.reshape(-1, features.size).any(0)
    warn_about(events, features)
    values = quantiles.values()[: wanted.size]
    if data.groups is None:
        return values.reshape(wanted.shape + features.shape)[()]
    shape = (*wanted.shape, len(data.groups.labels), *features.shape)
    return values.reshape(shape)


def _checked(q: Any) -> Array:
    if kind_of(q) is Kind.OTHER:
        raise TypeError(f"q must be a number or a list of numbers, got {type(q).__name__}")
    wanted = unmasked(q, "q")
    if wanted.dtype.kind == "b":
        raise TypeError("q must hold numbers from 0 to 100, got bools")
    if wanted.size > MAX_PERCENTILES:
        raise ValueError(f"q has {wanted.size} percentiles, and the limit is {MAX_PERCENTILES}")
    outside = wanted[~((wanted >= 0) & (wanted <= 100))]
    if outside.size:
        raise ValueError(f"percentiles must lie from 0 to 100, got {outside[0]}")
    return wanted.astype(np.float64)
