from ._types import Array, Axes, Flags, Formula, Table, Threads
from .job import Job

class GroupMomentsJob(Job):
    table: Table
    def __init__(
        self,
        x: Array,
        *,
        mask: Array | None,
        weights: Array | None,
        axes: Axes,
        labels: Array,
        groups: int,
        sums: bool,
        threads: Threads,
    ) -> None: ...

class GroupTransformJob(Job):
    def __init__(
        self,
        x: Array,
        *,
        mask: Array | None,
        axes: Axes,
        labels: Array,
        out: Array,
        parameters: Table,
        constant: Flags,
        formula: Formula,
        threads: Threads,
    ) -> None: ...
