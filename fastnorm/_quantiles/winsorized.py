"""The moments of winsorized values, which are clipped to a low and a high bound.

Bounded values fit a fixed-point number, so they are summed exactly, as integers. The result then
has the same bits for any layout and chunking, as the bounds themselves have. A sum is held in four
int64 limbs, which are the digits of a number in a large base.
"""

import numpy as np

from .._core.pieces import Piece
from .._core.types import Array, Table
from .._kernels.quantiles.quantile_jobs import (
    BITS_IN_A_LIMB,
    RaggedWinsorizedSumsJob,
    WinsorizedSumsJob,
)
from .._kernels.threads import get_num_threads
from .._scaling.moments import Moments
from .ragged import Ragged

# The places among a feature's sums, as in FixedSum of src/runtime/loop_table.pxd.
_COUNT, _SUM, _SQUARES, SUMS = 0, slice(1, 5), slice(5, 9), 9


def limits_for(bounds: Table, median: Array) -> Array:
    """Return a row for each feature, with its bounds and the shift and unit that bring its values
    within [-1, 1]. The shift is the median, which is within a standard deviation of the mean."""
    low, high = bounds
    with np.errstate(over="ignore"):
        _, exponent = np.frexp(np.fmin(high - low, np.finfo(np.float64).max))
    # Values are multiplied by the unit twice, as its square may lie beyond float64.
    unit = np.ldexp(1.0, -(exponent // 2 + 1))
    return np.column_stack([low, high, np.clip(median, low, high), unit])


def piece_sums(limits: Array, piece: Piece) -> Array:
    """Return a row of sums for each feature of a dense piece. `limits` covers all features."""
    job = WinsorizedSumsJob(piece, limits=np.array(limits[piece.positions]))
    job.run()
    sums: Array = job.sums.sum(0)
    return sums


def ragged_sums(ragged: Ragged, limits: Array) -> Array:
    """Return a column of sums for each of its columns."""
    job = RaggedWinsorizedSumsJob(ragged, limits=limits, threads=get_num_threads)
    job.run()
    return job.sums.T


def moments_from(sums: Array, limits: Array, infinities: Array) -> Moments:
    """Return the count, mean and squared deviations, given a column of sums for each feature."""
    _, _, shift, unit = limits.T
    exponent = 2 * (1 - np.frexp(unit)[1])  # This power of two undoes both multiplications.
    count, total = sums[_COUNT], _to_float(sums[_SUM])
    scaled_mean = total / np.maximum(count, 1)
    m2 = _to_float(sums[_SQUARES]) - total * scaled_mean
    offset = np.ldexp(scaled_mean, exponent)
    mean = shift + offset
    added = mean - shift
    remainder = (shift - (mean - added)) + (offset - added)  # Knuth's two-sum
    rows = {"mean": mean, "mean_remainder": remainder, "m2": m2, "m2_exponent": 2 * exponent}
    return Moments.of(
        len(count), count=count, weight_sum=count, positive_infinities=infinities, **rows
    )


def _to_float(limbs: Array) -> Array:
    """Round sums to float64. Carrying first leaves one way to write each, however it was added."""
    limbs, unit = limbs.copy(), 2.0**-BITS_IN_A_LIMB
    for at in range(len(limbs) - 1):
        carry, limbs[at] = np.divmod(limbs[at], 1 << BITS_IN_A_LIMB)
        limbs[at + 1] += carry
    low, high = limbs[0::2] * unit + limbs[1::2]
    number: Array = (high + low * unit**2) * unit
    return number
