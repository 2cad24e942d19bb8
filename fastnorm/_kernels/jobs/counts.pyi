from typing import Any

import numpy as np

from ..._core.pieces import Piece
from ..._core.types import Array, Table
from .job import Job

class CountJob(Job):
    table: Table | None
    counts: Array
    def __init__(
        self, piece: Piece, *, dtype: np.dtype[Any], percents: Array | None = None
    ) -> None: ...

def quantiles_of_counts(counts: Array, percents: Array, *, lowest: int) -> Table: ...
