"""`scipy.stats.zscore`, without SciPy."""

import math
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from .._core.events import warn
from .._core.features import Axis, example_axes
from .._core.pieces import Examples, Piece, Values
from .._core.types import ALL, Array, Axes
from .._inputs import arrays, checks
from .._kernels.threads import get_num_threads
from .._scaling.moments import measure, unmasked_count
from .._scaling.parameters import PLAIN, Parameters
from .._scaling.transform import transform_piece
from .._sources.journal.guards import refuse_unfinished_data
from .type_hints import Masked

Policy = Literal["propagate", "raise", "omit"]

_POLICIES = ("propagate", "raise", "omit")
_PRECISION_LOSS = (
    "Precision loss occurred: the values of a slice are identical or nearly so, "
    "and its z-scores are NaN or unreliable."
)


@overload
def zscore(a: Masked, axis: Axis = ..., ddof: float = ..., nan_policy: Policy = ...) -> Masked: ...
@overload
def zscore(a: object, axis: Axis = ..., ddof: float = ..., nan_policy: Policy = ...) -> Array: ...
def zscore(a: Any, axis: Axis = 0, ddof: float = 0, nan_policy: Policy = "propagate") -> Any:
    """The z-scores of `a`, by the conventions of ``scipy.stats.zscore``.

    Parameters
    ----------
    a : array_like
        The data. A constant slice gives NaN, and so does one with an infinity.
    axis : int, tuple of int or None, default 0
        The axes along which the examples run.
    ddof : float, default 0
        The variance's divisor is the number of values minus this.
    nan_policy : {"propagate", "raise", "omit"}, default "propagate"
        Whether a NaN makes its whole slice NaN, is an error, or is left out.

    Returns
    -------
    ndarray
        Masked, if `a` is.

    Examples
    --------
    >>> fastnorm.zscore([1, float("nan"), 3], nan_policy="omit")
    array([-1., nan,  1.])
    """
    refuse_unfinished_data(a)
    array = arrays.as_array(a, "a", stack=True)
    data, _ = values = arrays.values_of(array)
    is_wide = data.dtype.kind == "c" or (data.dtype.char == "g" and data.dtype.itemsize > 8)
    if not is_wide:
        checks.check_dtype(data.dtype, "a")
    axes = () if axis == () else example_axes(axis, data.ndim)
    out = np.empty_like(data, data.dtype.char if data.dtype.kind in "fc" else "d")
    if data.size:
        if nan_policy not in _POLICIES:
            raise ValueError(f"nan_policy must be one of {_POLICIES}, got {nan_policy!r}")
        rules = _Rules(float(ddof), nan_policy, np.finfo(out.dtype).eps)
        with np.errstate(all="ignore"):
            (_by_numpy if is_wide else _by_kernels)(values, axes, rules, out)
    return arrays.wrap_like(array, out)


class _Rules(NamedTuple):
    ddof: float
    policy: str
    eps: Any  # of the result

    def checked_std(
        self, mean: Array, std: Array, *, reach: Array, count: Array, nans: Array, infinities: Array
    ) -> Array:
        """The standard deviation, with NaN for each slice that SciPy turns into NaN. `reach` is
        the largest distance from the mean."""
        clean = (nans == 0) & (infinities == 0)
        if self.policy == "raise" and not clean.all():
            raise ValueError("The input contains nan values" + " or infinities" * (not nans.any()))
        if (clean & (count > 1) & (reach / abs(mean) < 10 * self.eps)).any():
            warn(_PRECISION_LOSS)
        kept = (infinities == 0) if self.policy == "omit" else clean
        return np.where(kept & (std > self.eps * abs(mean)), std, math.nan)


def _by_kernels(values: Values, axes: Axes, rules: _Rules, out: Array) -> None:
    found = measure(piece := Piece(values, Examples(axes), ALL, get_num_threads))
    mean, count, infinities = found.mean, found.count, found.infinities
    nans = unmasked_count(piece) - count - infinities
    reach = np.maximum(found.max - mean, mean - found.min)
    std = rules.checked_std(
        mean, found.std(rules.ddof), reach=reach, count=count, nans=nans, infinities=infinities
    )
    transform_piece(piece, Parameters.given(mean, std, found.mean_remainder).table, PLAIN, out=out)


def _by_numpy(values: Values, axes: Axes, rules: _Rules, out: Array) -> None:
    """For complex numbers and long double, which the kernels' float64 cannot hold."""
    (data, mask), ddof = values, rules.ddof
    seen = np.ones(data.shape, bool) if mask is None else ~mask
    valid = seen & np.isfinite(data)
    count = valid.sum(axes, keepdims=True)
    nans = (seen & np.isnan(data)).sum(axes, keepdims=True)
    infinities = seen.sum(axes, keepdims=True) - count - nans
    mean = data.sum(axes, keepdims=True, where=valid) / count
    distance = np.where(valid, abs(data - mean), 0)
    variance = (distance**2).sum(axes, keepdims=True) / np.where(count > ddof, count - ddof, np.nan)
    reach = distance.max(axes, keepdims=True)
    std = rules.checked_std(
        mean, np.sqrt(variance), reach=reach, count=count, nans=nans, infinities=infinities
    )
    out[...] = np.where(seen, (data - mean) / std, data)
