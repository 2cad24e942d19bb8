from ..._core.pieces import Compressed, Piece
from ..._core.types import Table, Threads
from ..._scaling.parameters import Formula
from ..runtime.job import Job

class CheckJob(Job):
    out_of_range: bool
    has_duplicates: bool
    def __init__(self, matrix: Compressed, *, threads: Threads) -> None: ...
    def look_for_duplicates(self) -> None: ...

class SparseMomentsJob(Job):
    table: Table
    def __init__(self, piece: Piece, *, sums: bool, groups: int = 1) -> None: ...

class LineMomentsJob(Job):
    table: Table
    def __init__(self, piece: Piece, *, sums: bool) -> None: ...

class SparseTransformJob(Job):
    def __init__(
        self, piece: Piece, *, parameters: Table, formula: Formula, out: Compressed
    ) -> None: ...
