from ..._core.parameters import Formula
from ..._core.pieces import Piece
from ..._core.types import Array, Table
from .job import Job

class RunJob(Job):
    in_order: bool

class RunMomentsJob(RunJob):
    table: Table
    def __init__(self, piece: Piece, *, groups: int, sums: bool, extremes: bool) -> None: ...

class RunTransformJob(RunJob):
    def __init__(
        self, piece: Piece, *, parameters: Table, formula: Formula, out: Array
    ) -> None: ...
