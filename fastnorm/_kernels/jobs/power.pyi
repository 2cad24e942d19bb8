from collections.abc import Callable
from typing import Any

from ..._core.types import Array, Flags, Table
from .columns import ColumnJob

def curves_of(fit: Table, offset: float) -> Table: ...

class PowerFitJob(ColumnJob):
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
