"""`scipy.stats.zscore`, without SciPy."""

from typing import Any, Literal, NamedTuple, get_args, overload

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
_POLICIES = get_args(Policy)


@overload
def zscore(a: Masked, axis: Axis = ..., ddof: float = ..., nan_policy: Policy = ...) -> Masked: ...
@overload
def zscore(a: object, axis: Axis = ..., ddof: float = ..., nan_policy: Policy = ...) -> Array: ...
def zscore(a: Any, axis: Axis = 0, ddof: float = 0, nan_policy: Policy = "propagate") -> Any:
    """Return the z-scores of `a`, by the conventions of ``scipy.stats.zscore``.

    Parameters
    ----------
    a : array_like
        The data. A constant slice gives NaN, and so does one with an infinity.
    axis : int, tuple of int or None, default 0
        The axes along which the examples run.
    ddof : float, default 0
        Delta degrees of freedom: the variance's divisor is the number of values minus `ddof`.
    nan_policy : {"propagate", "raise", "omit"}, default "propagate"
        Whether a NaN makes its whole slice NaN, is an error, or is left out.

    Returns
    -------
    ndarray
        The z-scores, as a masked array if `a` is one.

    Examples
    --------
    >>> fastnorm.zscore([1, float("nan"), 3], nan_policy="omit")
    array([-1., nan,  1.])
    """
    refuse_unfinished_data(a)
    array = arrays.as_array(a, "a", stack=True)
    values = arrays.values_of(array)
    dtype = values.data.dtype
    exceeds_float64 = dtype.kind == "c" or (dtype.char == "g" and dtype.itemsize > 8)
    if not exceeds_float64:
        checks.check_dtype(dtype, "a")
    axes = () if axis == () else example_axes(axis, array.ndim)
    out = np.empty_like(values.data, dtype.char if dtype.kind in "fc" else "d")
    if out.size:
        if nan_policy not in _POLICIES:
            raise ValueError(f"nan_policy must be one of {_POLICIES}, got {nan_policy!r}")
        rules = _ScipyRules(float(ddof), nan_policy, np.finfo(out.dtype).eps)
        write_scores = _write_with_numpy if exceeds_float64 else _write_with_kernels
        with np.errstate(all="ignore"):
            write_scores(values, axes, rules, out)
    return arrays.wrap_like(array, out)


class _ScipyRules(NamedTuple):
    ddof: float
    nan_policy: str
    eps: Any  # of the result's type

    def scale(
        self, mean: Array, std: Array, *, radius: Array, count: Array, nans: Array, infs: Array
    ) -> Array:
        """Return `std`, with NaN where SciPy has it. `radius` is the most that a value deviates."""
        is_finite = (nans == 0) & (infs == 0)
        if self.nan_policy == "raise" and not is_finite.all():
            raise ValueError("The input contains nan values or infinities")
        if (is_finite & (count > 1) & (radius / abs(mean) < 10 * self.eps)).any():
            warn(
                "Precision loss occurred: the values of a slice are identical or nearly so, "
                "and its z-scores are NaN or unreliable."
            )
        has_scores = (infs == 0) if self.nan_policy == "omit" else is_finite
        return np.where(has_scores & (std > self.eps * abs(mean)), std, np.nan)


def _write_with_kernels(values: Values, axes: Axes, rules: _ScipyRules, out: Array) -> None:
    piece = Piece(values, Examples(axes), ALL, get_num_threads)
    moments = measure(piece)
    mean, count, infs = moments.mean, moments.count, moments.infinities
    nans = unmasked_count(piece) - count - infs
    radius = np.maximum(moments.max - mean, mean - moments.min)
    std = moments.std(rules.ddof)
    scale = rules.scale(mean, std, radius=radius, count=count, nans=nans, infs=infs)
    parameters = Parameters.given(mean, scale, moments.mean_remainder)
    transform_piece(piece, parameters.table, PLAIN, out=out)


def _write_with_numpy(values: Values, axes: Axes, rules: _ScipyRules, out: Array) -> None:
    """Score complex numbers and long doubles, which the kernels' float64 cannot hold."""
    data, mask = values
    unmasked = np.ones(data.shape, bool) if mask is None else ~mask
    valid = unmasked & np.isfinite(data)
    count = valid.sum(axes, keepdims=True)
    nans = (unmasked & np.isnan(data)).sum(axes, keepdims=True)
    infs = unmasked.sum(axes, keepdims=True) - count - nans
    mean = data.sum(axes, keepdims=True, where=valid) / count
    deviation = np.where(valid, abs(data - mean), 0)
    divisor = np.where(count > rules.ddof, count - rules.ddof, np.nan)
    std = np.sqrt((deviation**2).sum(axes, keepdims=True) / divisor)
    radius = deviation.max(axes, keepdims=True)
    scale = rules.scale(mean, std, radius=radius, count=count, nans=nans, infs=infs)
    out[...] = np.where(unmasked, (data - mean) / scale, data)
