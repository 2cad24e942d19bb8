from ..._core.pieces import Piece
from ..._core.types import Array, Threads
from .job import Job

BITS_IN_A_LIMB: int

class ClampedSumsJob(Job):
    sums: Array
    def __init__(self, piece: Piece, *, clampings: Array) -> None: ...

class ClampedRunsJob(Job):
    sums: Array
    def __init__(
        self, values: Array, *, starts: Array, clampings: Array, threads: Threads
    ) -> None: ...
