from ..._core.features import Features
from ..._core.options import FitSpec
from ..._core.types import Array, Formula, Table, Threads
from .job import Job

class TableJob(Job):
    table: Table
    def __init__(
        self,
        x: Array,
        mask: Array | None,
        weights: Array | None,
        axes: int,
        moments: bool,
        extremes: bool,
        threads: Threads,
    ) -> None: ...

class FitJob(Job):
    def __init__(
        self,
        x: Array,
        mask: Array | None,
        weights: Array | None,
        axes: int,
        spec: FitSpec,
        out: Array | None,
        formula: Formula,
        keep: bool,
        threads: Threads,
    ) -> None: ...

def updated_table(
    earlier: Table, features: Features, x: object, threads: Threads
) -> tuple[Table, int] | None: ...
