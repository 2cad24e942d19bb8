from ..._core.types import Array, Formula, Table, Threads
from .job import Job

class GroupMomentsJob(Job):
    table: Table
    def __init__(
        self,
        x: Array,
        mask: Array | None,
        weights: Array | None,
        axes: int,
        labels: Array,
        groups: int,
        sums: bool,
        threads: Threads,
    ) -> None: ...

class GroupTransformJob(Job):
    def __init__(
        self,
        x: Array,
        mask: Array | None,
        axes: int,
        labels: Array,
        out: Array,
        parameters: Table,
        formula: Formula,
        threads: Threads,
    ) -> None: ...
