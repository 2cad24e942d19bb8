from typing import Any

import numpy as np

from ..._core.pieces import Piece
from ..._core.types import Array, Table, Threads
from ..._quantiles.ragged import Ragged
from ..runtime.job import Job

class ReadingJob(Job): ...
class RaggedJob(Job): ...

class QuantileJob(Job):
    table: Table
    def __init__(self, piece: Piece, *, percents: Array, centers: Array | None) -> None: ...

class RaggedQuantileJob(RaggedJob):
    table: Table
    def __init__(
        self, ragged: Ragged, *, percents: Array, centers: Array | None, threads: Threads
    ) -> None: ...

class SelectJob(Job):
    def __init__(
        self, values: Array, *, sizes: Array, ranks: Array, out: Array, threads: Threads
    ) -> None: ...

def quantile_ranks(percents: Array, counts: Array) -> Array: ...
def interpolate(percents: Array, counts: Array, neighbours: Array) -> Table: ...
def distances(below: Table, rise: Table, low: int, high: int) -> Array: ...

MAX_BRACKETS: int

class BracketJob(ReadingJob):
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

class CountJob(ReadingJob):
    table: Table | None
    counts: Array
    def __init__(
        self, piece: Piece, *, dtype: np.dtype[Any], percents: Array | None = None
    ) -> None: ...

def quantiles_of_counts(counts: Array, percents: Array, *, lowest: int) -> Table: ...

BITS_IN_A_LIMB: int

class WinsorizedSumsJob(ReadingJob):
    sums: Array
    def __init__(self, piece: Piece, *, limits: Array) -> None: ...

class RaggedWinsorizedSumsJob(RaggedJob):
    sums: Array
    def __init__(self, ragged: Ragged, *, limits: Array, threads: Threads) -> None: ...
