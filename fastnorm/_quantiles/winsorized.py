"""The moments of values that are clamped to bounds.

Bounded values fit a fixed-point number, so they are summed exactly, as integers. The result then
has the same bits for any layout and chunking, as the bounds themselves have.
"""

from typing import TypeAlias

import numpy as np

from .._core.pieces import Piece, Reduction
from .._core.types import ALL, Array, Positions, Table
from .._kernels.quantiles.quantile_jobs import BITS_IN_A_LIMB, ClampedRunsJob, ClampedSumsJob
from .._kernels.threads import get_num_threads
from .._scaling.moments import Moments
from .ragged import Runs

# The rows of a table of sums: FixedSum in src/runtime/loop_table.pxd.
_COUNT, _SUM, _SQUARES, _ROWS = 0, slice(1, 5), slice(5, 9), 9

Sums: TypeAlias = tuple[Positions, Array]  # which features, and a column for each


def clampings_for(bounds: Table, median: Array) -> Array:
    """A row for each feature: Clamping in src/runtime/loop_table.pxd. The median is the shift, as
    it lies within one standard deviation of the mean, and so little cancels."""
    low, high = bounds
    with np.errstate(over="ignore"):
        _, exponent = np.frexp(np.fmin(high - low, np.finfo(np.float64).max))
    # Values are multiplied by this twice, as its square may lie beyond float64.
    unit = np.ldexp(1.0, -(exponent // 2 + 1))
    return np.column_stack([low, high, np.clip(median, low, high), unit])


class ClampedSums(Reduction[Sums]):
    def __init__(self, clampings: Array) -> None:
        self.clampings = clampings

    def empty(self) -> Sums:
        return ALL, np.zeros((_ROWS, len(self.clampings)), np.int64)

    def of(self, piece: Piece) -> Sums:
        if not piece.example_count:
            return piece.positions, np.zeros((_ROWS, piece.feature_count), np.int64)
        job = ClampedSumsJob(piece, clampings=np.array(self.clampings[piece.positions]))
        job.run()
        return piece.positions, job.sums.sum(0).T

    def merge(self, a: Sums, b: Sums) -> Sums:
        (_, total), (positions, more) = a, b
        has_all_features = total.shape[1] == len(self.clampings)  # or else the same as `more`
        total[:, positions if has_all_features else ALL] += more
        return a


def clamped_sums_of_runs(runs: Runs, clampings: Array) -> Array:
    def sums_of(values: Array, starts: Array) -> Array:
        job = ClampedRunsJob(values, starts=starts, clampings=clampings, threads=get_num_threads)
        job.run()
        return job.sums.T

    sums = sums_of(runs.values, runs.starts)
    if runs.zeros is not None:
        count = len(clampings)
        sums += runs.zeros * sums_of(np.zeros(count), np.arange(count + 1, dtype=np.int64))
    return sums


def _number(limbs: Array) -> Array:
    """Carrying first leaves one way to write each sum, however it was added up."""
    limbs, unit = limbs.copy(), 2.0**-BITS_IN_A_LIMB
    for at in range(len(limbs) - 1):
        carry, limbs[at] = np.divmod(limbs[at], 1 << BITS_IN_A_LIMB)
        limbs[at + 1] += carry
    low, high = limbs[0::2] * unit + limbs[1::2]
    number: Array = (high + low * unit**2) * unit
    return number


def clamped_moments(sums: Array, clampings: Array, infinities: Array) -> Moments:
    """The count, mean and squared deviations, and the infinities that were met."""
    count, total, (_, _, shift, unit) = sums[_COUNT], _number(sums[_SUM]), clampings.T
    exponent, move = 2 * (1 - np.frexp(unit)[1]), total / np.maximum(count, 1)
    m2, move = _number(sums[_SQUARES]) - total * move, np.ldexp(move, exponent)
    mean = shift + move
    taken = mean - shift
    remainder = (shift - (mean - taken)) + (move - taken)  # Knuth's two-sum
    rows = {"mean": mean, "mean_remainder": remainder, "m2": m2, "m2_exponent": 2 * exponent}
    return Moments.of(
        len(count), count=count, weight_sum=count, positive_infinities=infinities, **rows
    )
