"""`scipy.stats.zscore`, without SciPy."""

import math
from typing import Any

import numpy as np

from . import _arrays, _engine
from ._engine import Array, Axes, Formula, Row, Values
from ._events import warn
from ._features import Axis, example_axes

_POLICIES = ("propagate", "raise", "omit")
_PRECISION_LOSS = (
    "Precision loss occurred: the values of a slice are identical or nearly so, "
    "and its z-scores are NaN or unreliable."
)


def zscore(a: Any, axis: Axis = 0, ddof: float = 0, nan_policy: str = "propagate") -> Any:
    """The z-scores of `a`, by SciPy's conventions: a constant or an infinity gives NaN."""
    masked = _arrays.is_masked(a)
    data = np.asarray(a)
    mask = a.mask if masked and a.mask is not np.ma.nomask else None
    if data.dtype.kind not in "fc":
        _arrays.check_dtype(data.dtype, "a")
    axes = () if axis == () else example_axes(axis, data.ndim)
    out = np.empty_like(data, data.dtype.char if data.dtype.kind in "fc" else "d")
    if data.size:
        if nan_policy not in _POLICIES:
            raise ValueError(f"nan_policy must be one of {_POLICIES}, got {nan_policy!r}")
        with np.errstate(all="ignore"):
            score = _by_kernels if out.dtype.char in "efd" else _by_numpy
            score(Values(data, mask), axes, float(ddof), nan_policy, out)
    return _arrays.wrap_like(a, out) if masked else out


def _by_kernels(values: Values, axes: Axes, ddof: float, policy: str, out: Array) -> None:
    table = _engine.measure(values, axes)
    mean, count, infinities = table[Row.MEAN], table[Row.COUNT], _engine.infinities(table)
    nans = _engine.unmasked_counts(values, axes) - count - infinities
    std = _engine.spreads(table, ddof, root=True)
    reach = np.maximum(table[Row.HIGH] - mean, mean - table[Row.LOW])
    std = _checked(mean, std, reach, count, nans, infinities, policy, out.dtype)
    parameters = _engine.parameter_table(mean, std, table[Row.MEAN_REST])
    _engine.transform(values, axes, parameters, Formula(), out)


def _by_numpy(values: Values, axes: Axes, ddof: float, policy: str, out: Array) -> None:
    """For complex numbers and long double, which the kernels' float64 cannot hold."""
    data, mask = values
    seen = np.ones(data.shape, bool) if mask is None else ~mask
    usable = seen & np.isfinite(data)
    count = usable.sum(axes, keepdims=True)
    nans = (seen & np.isnan(data)).sum(axes, keepdims=True)
    infinities = seen.sum(axes, keepdims=True) - count - nans
    mean = data.sum(axes, keepdims=True, where=usable) / count
    distance = np.where(usable, abs(data - mean), 0)
    variance = (distance**2).sum(axes, keepdims=True) / np.where(count > ddof, count - ddof, np.nan)
    reach = distance.max(axes, keepdims=True)
    std = _checked(mean, np.sqrt(variance), reach, count, nans, infinities, policy, out.dtype)
    out[...] = np.where(seen, (data - mean) / std, data)


def _checked(
    mean: Array,
    std: Array,
    reach: Array,
    count: Array,
    nans: Array,
    infinities: Array,
    policy: str,
    dtype: np.dtype[Any],
) -> Array:
    """The standard deviation, with NaN for each slice that SciPy turns into NaN."""
    eps = np.finfo(dtype).eps
    clean = (nans == 0) & (infinities == 0)
    if policy == "raise" and not clean.all():
        raise ValueError("The input contains nan values" + " or infinities" * (not nans.any()))
    if (clean & (count > 1) & (reach / abs(mean) < 10 * eps)).any():
        warn(_PRECISION_LOSS)
    kept = (infinities == 0) if policy == "omit" else clean
    return np.where(kept & (std > eps * abs(mean)), std, math.nan)
