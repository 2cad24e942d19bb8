from ..._core.types import Table
from ..runtime.job import Job

class ColumnJob(Job):
    table: Table
    def stop(self) -> None: ...
