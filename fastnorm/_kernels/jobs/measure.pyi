from ..._core.features import Features
from ..._core.parameters import FitSpec, Formula
from ..._core.pieces import Piece
from ..._core.types import Array, Axes, Table, Threads
from .job import Job

class TableJob(Job):
    table: Table
    def __init__(self, piece: Piece, *, sums: bool, extremes: bool) -> None: ...

class FitJob(Job):
    def __init__(
        self,
        piece: Piece,
        *,
        spec: FitSpec,
        out: Array | None = None,
        formula: Formula = ...,
        keep: bool = True,
    ) -> None: ...
    @staticmethod
    def of_array(
        x: Array,
        axes: Axes,
        threads: Threads,
        *,
        spec: FitSpec,
        out: Array | None,
        formula: Formula | None,
        keep: bool,
    ) -> FitJob: ...

def updated_table(
    earlier: Table, x: object, *, features: Features, threads: Threads
) -> tuple[Table, int] | None: ...
