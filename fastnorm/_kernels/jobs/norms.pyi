from collections.abc import Callable

from ..._core.types import Array, Table
from .job import Job

NORMS: dict[str, int]

class NormJob(Job):
    norms: Table
    finite: bool
    fused: bool

class DenseNormJob(NormJob):
    def __init__(
        self,
        x: Array,
        *,
        out: Array | None,
        norm: str,
        least_norm: float,
        eager: bool,
        threads: Callable[[], int],
    ) -> None: ...

class SparseNormJob(NormJob):
    def __init__(
        self,
        x: Array,
        *,
        starts: Array,
        out: Array | None,
        norm: str,
        eager: bool,
        threads: Callable[[], int],
    ) -> None: ...
