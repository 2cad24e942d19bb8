from ..._core.parameters import Formula
from ..._core.pieces import Piece
from ..._core.types import Array, Table
from .job import Job

class GroupMomentsJob(Job):
    table: Table
    def __init__(self, piece: Piece, *, groups: int, sums: bool) -> None: ...

class GroupTransformJob(Job):
    def __init__(
        self, piece: Piece, *, parameters: Table, formula: Formula, out: Array
    ) -> None: ...
