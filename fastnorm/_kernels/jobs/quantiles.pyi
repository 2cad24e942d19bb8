from ..._core.pieces import Piece
from ..._core.types import Array, Table, Threads
from .job import Job

class QuantileJob(Job):
    table: Table
    def __init__(self, piece: Piece, *, percents: Array, centers: Array | None) -> None: ...

class SelectJob(Job):
    def __init__(
        self,
        values: Array,
        *,
        starts: Array,
        sizes: Array,
        ranks: Array,
        found: Array,
        threads: Threads,
    ) -> None: ...

def quantile_ranks(percents: Array, counts: Array) -> Array: ...
def interpolate(percents: Array, counts: Array, neighbours: Array) -> Table: ...
def distances(below: Table, rise: Table, low: int, high: int) -> Array: ...
def order_by_group(codes: Array, starts: Array) -> Array: ...
