from ..._core.parameters import FitSpec, Formula
from ..._core.pieces import Piece
from ..._core.types import Array, Table
from .job import Job

class RunJob(Job):
    in_order: bool

class RunMomentsJob(RunJob):
    table: Table | None
    def __init__(
        self, piece: Piece, *, groups: int, sums: bool, extremes: bool, spec: FitSpec | None = None
    ) -> None: ...

class RunTransformJob(RunJob):
    def __init__(
        self, piece: Piece, *, parameters: Table, formula: Formula, out: Array
    ) -> None: ...
