from collections.abc import Callable

from ..._core.types import Array, Table
from .job import Job

class SortJob(Job):
    table: Table
    def __init__(
        self, x: Array, *, rows: Array | None, fractions: Table, threads: Callable[[], int]
    ) -> None: ...
