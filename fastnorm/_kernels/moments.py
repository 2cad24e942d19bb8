"""Tables of moments. This file alone knows their rows, which src/common/moments.pxd defines."""

from typing import Any

import numpy as np

from .._core.parameters import FitSpec, Parameters
from .._core.types import Array, Flags, Positions, Table, as_indices
from .jobs import finish, tables
from .threads import get_num_threads

# The first rows, under the names that saved files give them.
SAVED_ROWS = (
    *("count", "weight_sum", "weight_sum_remainder", "mean", "mean_remainder"),
    *("m2", "m2_remainder", "m2_exponent", "min", "max"),
)
_ROWS = (*SAVED_ROWS, "positive_infinities", "negative_infinities", "rounding_low", "rounding_high")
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

    __slots__ = ("table",)

    count = _Row()
    weight_sum = _Row()
    mean = _Row()
    mean_remainder = _Row()
    min = _Row()
    max = _Row()
    positive_infinities = _Row()
    negative_infinities = _Row()
    rounding_low = _Row()  # the range of what float64 dropped from large integers
    rounding_high = _Row()

    def __init__(self, table: Table) -> None:
        self.table = table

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

    @property
    def rounding(self) -> Table:
        return self.rounding_high - self.rounding_low

    def variance(self, ddof: float = 0.0) -> Array:
        return tables.spreads(self.table, ddof=ddof, root=False)

    def std(self, ddof: float = 0.0) -> Array:
        return tables.spreads(self.table, ddof=ddof, root=True)

    def take(self, positions: Positions) -> "Moments":
        if isinstance(positions, slice):
            return Moments(self.table[:, positions])
        return Moments(self.table.take(positions, 1))  # indexing would give Fortran order

    def extended(self, features: int) -> "Moments":
        """With further features that have no values yet, so that there are so many."""
        table = tables.empty_table(features)
        table[:, : self.table.shape[1]] = self.table
        return Moments(table)

    def merged(self, other: "Moments") -> "Moments":
        return Moments(tables.merge_tables(self.table, other.table))

    def merge_in(self, other: "Moments", positions: Positions) -> None:
        """Add the examples of `other`, whose first features are those at these positions."""
        columns = np.ascontiguousarray(as_indices(positions, self.table.shape[1]), np.int64)
        tables.merge_into(self.table, columns, other.table)

    def pool(self, groups: int) -> None:
        """Merge the features of all other groups into those of the last, which is empty."""
        table, features = self.table, self.table.shape[1] // groups
        while groups > 1:
            groups = -(-groups // _POOLED_AT_ONCE)
            job = finish.PoolJob(table, width=groups * features, threads=get_num_threads)
            job.run()
            table = job.table
        self.table[:, -features:] = table

    def take_events(self) -> Flags | None:
        """The infinities and rounding that were met. They are no statistics, and are cleared."""
        return tables.take_events(self.table)

    def fit(self, spec: FitSpec) -> Parameters:
        job = finish.FitTableJob(self.table, spec, threads=get_num_threads)
        job.run()
        return Parameters(*job.results.tables())
