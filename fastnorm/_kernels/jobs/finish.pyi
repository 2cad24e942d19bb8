from ..._core.parameters import FitSpec
from ..._core.types import Table, Threads
from .job import Job

class FitTableJob(Job):
    def __init__(self, table: Table, spec: FitSpec, *, threads: Threads) -> None: ...

class PoolJob(Job):
    table: Table
    def __init__(self, table: Table, *, width: int, threads: Threads) -> None: ...
