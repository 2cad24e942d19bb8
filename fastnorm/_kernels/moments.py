"""Tables of moments. This file alone knows their rows, which src/common/moments.pxd defines."""

from typing import Any

import numpy as np

from .._core.events import Event, no_events
from .._core.options import check_ddof
from .._core.parameters import FitSpec, Parameters, rounding_events
from .._core.types import Array, Flags, Positions, Table, as_indices
from .jobs import finish, tables
from .threads import get_num_threads

# The first rows, under the names that saved files give them.
SAVED_ROWS = (
    *("count", "weight_sum", "weight_sum_remainder", "mean", "mean_remainder"),
    *("m2", "m2_remainder", "m2_exponent", "min", "max"),
)
_ROWS = (*SAVED_ROWS, "positive_infinities", "negative_infinities")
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
        table = tables.empty_table(features)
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
        return tables.spreads(self.table, ddof=ddof, root=False)

    def std(self, ddof: float = 0.0) -> Array:
        check_ddof(ddof, self.has_shares)
        return tables.spreads(self.table, ddof=ddof, root=True)

    def take(self, positions: Positions) -> "Moments":
        if isinstance(positions, slice):
            return Moments(self.table[:, positions], self.has_shares)
        # Indexing would give Fortran order.
        return Moments(self.table.take(positions, 1), self.has_shares)

    def extended(self, features: int) -> "Moments":
        """With further features that have no values yet, so that there are so many."""
        table = tables.empty_table(features)
        table[:, : self.table.shape[1]] = self.table
        return Moments(table, self.has_shares)

    def merged(self, other: "Moments") -> "Moments":
        table = tables.merge_tables(self.table, other.table)
        return Moments(table, self.has_shares or other.has_shares)

    def merge_in(self, other: "Moments", positions: Positions) -> None:
        """Add the examples of `other`, whose first features are those at these positions."""
        columns = np.ascontiguousarray(as_indices(positions, self.table.shape[1]), np.int64)
        tables.merge_into(self.table, columns, other.table)
        self.has_shares |= other.has_shares

    def pool(self, groups: int) -> None:
        """Merge the features of all other groups into those of the last, which is empty."""
        table, features = self.table, self.table.shape[1] // groups
        while groups > 1:
            groups = -(-groups // _POOLED_AT_ONCE)
            job = finish.PoolJob(table, width=groups * features, threads=get_num_threads)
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
            events[Event.HELD_INFINITY], met[...] = met.any(0), 0
        return events

    def fit(self, spec: FitSpec) -> Parameters:
        check_ddof(spec.ddof, self.has_shares)
        job = finish.FitTableJob(self.table, spec, threads=get_num_threads)
        job.run()
        return Parameters(*job.results.tables())
