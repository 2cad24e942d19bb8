from collections.abc import Callable

from ..._core.types import Array, Table
from .job import Job

class CurveJob(Job): ...

class PowerJob(CurveJob):
    def __init__(
        self, x: Array, *, out: Array, curves: Table, inverse: bool, threads: Callable[[], int]
    ) -> None: ...

class RankJob(CurveJob):
    def __init__(
        self,
        x: Array,
        *,
        out: Array,
        quantiles: Table,
        references: Table,
        normal: bool,
        inverse: bool,
        threads: Callable[[], int],
    ) -> None: ...
