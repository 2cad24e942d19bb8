"""Tables of quantiles, and bindings of the jobs that find them."""

import numpy as np

from .._core.pieces import Piece
from .._core.types import Array, Table
from .._kernels.quantiles.quantile_jobs import (
    QuantileJob,
    SelectJob,
    distances,
)
from .._kernels.threads import get_num_threads


class Quantiles:
    """A row for each quantile that was asked for, a column for each feature; NaN without values.

    A quantile is `below + rise`: the value at or under it, and the part of the way to the next.
    They are kept apart because their sum would lose digits in data that is far from zero.
    """

    def __init__(self, table: Table) -> None:
        self.table, self.infinities = table, table[0]
        middle = len(table) // 2 + 1
        self.below, self.rise = table[1:middle], table[middle:]

    def values(self) -> Table:
        """Each rounded to one float64."""
        return self.below + self.rise

    def distance(self, low: int, high: int) -> Array:
        """From one of the quantiles up to another."""
        return distances(self.below, self.rise, low, high)


def of_whole_features(piece: Piece, percents: Array, centers: Array | None) -> Table:
    """Copy out each feature in turn, and select in the copy. `centers` has a row for each of all
    features, of a center and its remainder: the values are then their distances from that."""
    own = None if centers is None else np.ascontiguousarray(centers[piece.positions])
    job = QuantileJob(piece, percents=percents, centers=own)
    job.run()
    return job.table


def select(values: Array, starts: Array, sizes: Array, ranks: Array) -> Array:
    """For each run of `values`, those at its ranks; NaN for a rank outside. Runs are reordered."""
    found = np.full(ranks.shape, np.nan)
    starts, sizes, ranks = (np.ascontiguousarray(a, np.int64) for a in (starts, sizes, ranks))
    SelectJob(
        values, starts=starts, sizes=sizes, ranks=ranks, found=found, threads=get_num_threads
    ).run()
    return found
