from ._types import Array, Axes, Features, Formula, Spec, Table, Threads
from .job import Job

class TableJob(Job):
    table: Table
    def __init__(
        self,
        x: Array,
        *,
        mask: Array | None,
        weights: Array | None,
        axes: Axes,
        sums: bool,
        extremes: bool,
        threads: Threads,
    ) -> None: ...

class FitJob(Job):
    def __init__(
        self,
        x: Array,
        *,
        mask: Array | None,
        weights: Array | None,
        axes: Axes,
        spec: Spec,
        out: Array | None,
        formula: Formula,
        keep: bool,
        threads: Threads,
    ) -> None: ...

def updated_table(
    earlier: Table, x: object, *, features: Features, threads: Threads
) -> tuple[Table, int] | None: ...
