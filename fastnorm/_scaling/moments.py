"""Tables of moments. This file alone knows their rows, which src/scaling/moments.pxd defines."""

from typing import Any, TypeAlias

import numpy as np

from .._core.events import Event, no_events
from .._core.options import check_ddof
from .._core.pieces import Compressed, Examples, Piece, Reduction, Values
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

# The first rows, under the names that saved files give them.
SAVED_ROWS = (
    *("count", "weight_sum", "weight_sum_remainder", "mean", "mean_remainder"),
    *("m2", "m2_remainder", "m2_exponent", "min", "max"),
)
_ROWS = (*SAVED_ROWS, "positive_infinities", "negative_infinities")
MIN_LINE = 64  # stored values in an average sparse line, from which the dense loops are quicker
_POOLED_AT_ONCE = 32  # groups, in each step of a tree


class _Row:
    def __set_name__(self, owner: type, name: str) -> None:
        self.index = _ROWS.index(name)

    def __get__(self, moments: "Moments", owner: type) -> Table:
        row: Table = moments.table[self.index]
        return row


class Moments:
    """Each feature's count, mean, squared deviations and extremes. Rows that the measurement was
    not asked for are undefined."""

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
        self.has_shares = has_shares  # whether some weight lay between 0 and 1

    @classmethod
    def of(cls, features: int, **rows: Any) -> "Moments":
        """The moments of no values, except for the rows given."""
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
        """With further features that have no values yet, so that there are so many."""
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
        """What the user should hear of, given what a source says of its type. The infinities that
        were met are no statistics, and are cleared."""
        events = None
        if wide_integers is not False:
            events = rounding_events(np.resize(wide_integers, self.mean.size), self.fit(FitSpec()))
        if np.count_nonzero(met := self.table[len(SAVED_ROWS) :]):
            events = no_events(self.mean.size) if events is None else events
            events[Event.HAS_INFINITY], met[...] = met.any(0), 0
        return events

    def fit(self, spec: FitSpec) -> Parameters:
        check_ddof(spec.ddof, self.has_shares)
        job = FitTableJob(self.table, spec, threads=get_num_threads)
        job.run()
        return Parameters(*job.results.tables())


Located: TypeAlias = tuple[Positions, Moments]  # which features, and their moments


class MomentReduction(Reduction[Located]):
    def __init__(self, features: int, *, sums: bool = True, extremes: bool = True) -> None:
        self.features, self.sums, self.extremes = features, sums, extremes

    def empty(self) -> Located:
        return ALL, Moments.of(self.features)

    def of(self, piece: Piece) -> Located:
        return piece.positions, measure(piece, sums=self.sums, extremes=self.extremes)

    def merge(self, a: Located, b: Located) -> Located:
        (_, total), (positions, more) = a, b
        total.merge_in(more, positions if total.count.size == self.features else ALL)
        return a


def unmasked_count(piece: Piece) -> Any:
    """How many entries each feature has that are not masked, valid or not."""
    mask = piece.values.mask
    return piece.example_count - (0 if mask is None else mask.sum(piece.examples.axes).ravel())


def piece_of(values: Array | Compressed, axes: Axes = (0,), weights: Array | None = None) -> Piece:
    """A plain array or a sparse matrix as one piece."""
    held = values if isinstance(values, Compressed) else Values(values)
    return Piece(held, Examples(axes, weights), ALL, get_num_threads)


def measure(piece: Piece, *, sums: bool = True, extremes: bool = True) -> Moments:
    if isinstance(piece.values, Compressed):
        return measure_sparse(piece, 1, sums=sums)
    if piece.values.data.size == 0:
        return Moments.of(piece.feature_count)
    return moments_from(DenseMomentsJob(piece, sums=sums, extremes=extremes))


def measure_sparse(piece: Piece, count: int, *, sums: bool) -> Moments:
    matrix, (_, weights, labels) = piece.values, piece.examples
    has_long_lines = len(matrix.values) > MIN_LINE * len(matrix.starts)
    if matrix.along and has_long_lines and weights is labels is None:
        return moments_from(LineMomentsJob(piece, sums=sums))
    return moments_from(SparseMomentsJob(piece, sums=sums, groups=count))


def moments_from(job: Any) -> Moments:
    job.run()
    return Moments(job.table)
