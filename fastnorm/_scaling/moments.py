"""Each feature's moments: how they are taken of a piece, merged, and turned into parameters.

src/scaling/moments.pxd defines the rows of their table.
"""

from typing import Any

import numpy as np

from .._core.events import Event, no_events
from .._core.options import check_ddof
from .._core.pieces import Compressed, Examples, FeatureTotals, Piece, Values
from .._core.types import ALL, Array, Axes, Flags, Positions, Table, as_indices
from .._kernels.scaling.scaling_jobs import (
    DenseMomentsJob,
    FitTableJob,
    PoolJob,
    empty_table,
    merge_into,
    merge_tables,
    spreads,
)
from .._kernels.sparse.sparse_jobs import LineMomentsJob, SparseMomentsJob
from .._kernels.threads import get_num_threads
from .parameters import FitSpec, Parameters, rounding_events

# These are the first rows, under the names that saved files give them.
SAVED_ROWS = (
    *("count", "weight_sum", "weight_sum_remainder", "mean", "mean_remainder"),
    *("m2", "m2_remainder", "m2_exponent", "min", "max"),
)
_ROWS = (*SAVED_ROWS, "positive_infinities", "negative_infinities")
MIN_LINE = 64  # Sparse lines with more stored values on average go to the dense loops.
_POOLED_AT_ONCE = 32  # So many groups are merged into one at each level of a tree.


class _Row:
    def __set_name__(self, owner: type, name: str) -> None:
        self.index = _ROWS.index(name)

    def __get__(self, moments: "Moments", owner: type) -> Table:
        row: Table = moments.table[self.index]
        return row


class Moments:
    """Each feature's count, mean, squared deviations and extremes, if they were asked for."""

    __slots__ = ("has_shares", "table")

    count = _Row()
    weight_sum = _Row()
    mean = _Row()
    mean_remainder = _Row()
    min = _Row()
    max = _Row()
    positive_infinities = _Row()
    negative_infinities = _Row()

    def __init__(self, table: Table, has_shares: bool = False) -> None:
        self.table = table
        self.has_shares = has_shares  # Whether some weight lay between 0 and 1.

    @classmethod
    def of(cls, features: int, **rows: Any) -> "Moments":
        """Return the moments of no values, except for the rows given."""
        table = empty_table(features)
        for name, values in rows.items():
            table[_ROWS.index(name)] = values
        return cls(table)

    def saved_rows(self) -> dict[str, Table]:
        return dict(zip(SAVED_ROWS, self.table, strict=False))

    @property
    def infinities(self) -> Table:
        return self.positive_infinities + self.negative_infinities

    def variance(self, ddof: float = 0.0) -> Array:
        check_ddof(ddof, self.has_shares)
        return spreads(self.table, ddof=ddof, root=False)

    def std(self, ddof: float = 0.0) -> Array:
        check_ddof(ddof, self.has_shares)
        return spreads(self.table, ddof=ddof, root=True)

    def take(self, positions: Positions) -> "Moments":
        if isinstance(positions, slice):
            return Moments(self.table[:, positions], self.has_shares)
        # Indexing would give Fortran order.
        return Moments(self.table.take(positions, 1), self.has_shares)

    def extended(self, features: int) -> "Moments":
        """Return the moments with empty features added, until there are so many."""
        table = empty_table(features)
        table[:, : self.table.shape[1]] = self.table
        return Moments(table, self.has_shares)

    def merged(self, other: "Moments") -> "Moments":
        table = merge_tables(self.table, other.table)
        return Moments(table, self.has_shares or other.has_shares)

    def merge_in(self, other: "Moments", positions: Positions) -> None:
        """Add the examples of `other`, whose first features are those at these positions."""
        columns = np.ascontiguousarray(as_indices(positions, self.table.shape[1]), np.int64)
        merge_into(self.table, columns, other.table)
        self.has_shares |= other.has_shares

    def pool(self, groups: int) -> None:
        """Merge the features of all other groups into those of the last, which is empty."""
        table, features = self.table, self.table.shape[1] // groups
        while groups > 1:
            groups = -(-groups // _POOLED_AT_ONCE)
            job = PoolJob(table, width=groups * features, threads=get_num_threads)
            job.run()
            table = job.table
        self.table[:, -features:] = table

    def take_events(self, wide_integers: Any) -> Flags | None:
        """Return the events to warn of, and clear the counts of infinities, which are not saved."""
        events = None
        if wide_integers is not False:
            events = rounding_events(np.resize(wide_integers, self.mean.size), self.fit(FitSpec()))
        infinities = self.table[len(SAVED_ROWS) :]
        if np.count_nonzero(infinities):
            events = no_events(self.mean.size) if events is None else events
            events[Event.HAS_INFINITY] = infinities.any(0)
            infinities[...] = 0
        return events

    def fit(self, spec: FitSpec) -> Parameters:
        check_ddof(spec.ddof, self.has_shares)
        job = FitTableJob(self.table, spec, threads=get_num_threads)
        job.run()
        return Parameters(*job.results.tables())


class MomentReduction(FeatureTotals[Moments]):
    def __init__(self, features: int, *, sums: bool = True, extremes: bool = True) -> None:
        self.features, self.sums, self.extremes = features, sums, extremes

    def empty(self) -> tuple[Positions, Moments]:
        return ALL, Moments.of(self.features)

    def of(self, piece: Piece) -> tuple[Positions, Moments]:
        return piece.positions, measure(piece, sums=self.sums, extremes=self.extremes)

    def add(self, total: Moments, more: Moments, positions: Positions) -> None:
        total.merge_in(more, positions)


def unmasked_count(piece: Piece) -> Any:
    """Count each feature's entries that are not masked, valid or not."""
    mask = piece.values.mask
    return piece.example_count - (0 if mask is None else mask.sum(piece.examples.axes).ravel())


def piece_of(values: Array | Compressed, axes: Axes = (0,), weights: Array | None = None) -> Piece:
    """Make one piece of a plain array or a sparse matrix."""
    data = values if isinstance(values, Compressed) else Values(values)
    return Piece(data, Examples(axes, weights), ALL, get_num_threads)


def measure(piece: Piece, *, sums: bool = True, extremes: bool = True) -> Moments:
    if isinstance(piece.values, Compressed):
        return measure_sparse(piece, 1, sums=sums)
    if piece.values.data.size == 0:
        return Moments.of(piece.feature_count)
    return moments_from(DenseMomentsJob(piece, sums=sums, extremes=extremes))


def measure_sparse(piece: Piece, groups: int, *, sums: bool) -> Moments:
    matrix, (_, weights, labels) = piece.values, piece.examples
    has_long_lines = len(matrix.values) > MIN_LINE * len(matrix.starts)
    if matrix.along and has_long_lines and weights is None and labels is None:
        return moments_from(LineMomentsJob(piece, sums=sums))
    return moments_from(SparseMomentsJob(piece, sums=sums, groups=groups))


def moments_from(job: Any) -> Moments:
    job.run()
    return Moments(job.table)
