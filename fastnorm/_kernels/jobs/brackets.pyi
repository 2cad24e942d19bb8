from ..._core.pieces import Piece
from ..._core.types import Array
from .job import Job

MAX_BRACKETS: int

class BracketJob(Job):
    def __init__(
        self,
        piece: Piece,
        *,
        rows: Array,
        bounds: Array,
        binned: Array,
        by_bits: bool,
        centers: Array | None,
        into: object,
    ) -> None: ...

def append_kept(
    counts: Array, kept: Array, *, rows: Array, more_counts: Array, more: Array
) -> None: ...
