from ._types import Array, Formula, Matrix, Table, Threads
from .job import Job

class CheckJob(Job):
    out_of_range: bool
    has_duplicates: bool
    def __init__(self, matrix: Matrix, *, threads: Threads) -> None: ...
    def look_for_duplicates(self) -> None: ...

class SparseMomentsJob(Job):
    table: Table
    def __init__(
        self, matrix: Matrix, *, weights: Array | None, sums: bool, threads: Threads
    ) -> None: ...

class LineMomentsJob(Job):
    table: Table
    def __init__(self, matrix: Matrix, *, sums: bool, threads: Threads) -> None: ...

class SparseTransformJob(Job):
    def __init__(
        self,
        matrix: Matrix,
        *,
        out: Array,
        new_indices: Array | None,
        parameters: Table,
        formula: Formula,
        threads: Threads,
    ) -> None: ...
