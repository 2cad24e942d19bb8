from ._types import Array, Axes, Table, Threads
from .job import Job

class QuantileJob(Job):
    table: Table
    def __init__(
        self,
        x: Array,
        *,
        mask: Array | None,
        axes: Axes,
        percents: Array,
        features: int,
        threads: Threads,
    ) -> None: ...

class SelectJob(Job):
    def __init__(
        self,
        values: Array,
        *,
        starts: Array,
        sizes: Array,
        ranks: Array,
        found: Array,
        threads: Threads,
    ) -> None: ...

def quantile_ranks(percents: Array, counts: Array) -> Array: ...
def interpolate(percents: Array, counts: Array, neighbours: Array) -> Table: ...
