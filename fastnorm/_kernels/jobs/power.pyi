from collections.abc import Callable
from typing import Any

from ..._core.types import Array, Flags, Table
from .job import Job

def curves_of(fit: Table, offset: float) -> Table: ...

class PowerFitJob(Job):
    table: Table
    def __init__(
        self,
        x: Array,
        *,
        offset: float,
        lows: Table,
        highs: Table,
        skipped: Flags,
        limits: Any,
        threads: Callable[[], int],
    ) -> None: ...
