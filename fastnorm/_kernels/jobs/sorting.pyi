from collections.abc import Callable

from ..._core.types import Array, Table
from .columns import ColumnJob

class SortJob(ColumnJob):
    def __init__(
        self,
        x: Array,
        *,
        rows: Array | None,
        fractions: Table,
        interpolates: bool,
        threads: Callable[[], int],
    ) -> None: ...
