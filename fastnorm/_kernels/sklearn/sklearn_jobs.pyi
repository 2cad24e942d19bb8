from collections.abc import Callable
from typing import Any

from ..._core.types import Array, Flags, Table
from ..runtime.job import Job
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

def exp(x: float) -> float: ...
def expm1(x: float) -> float: ...
def log(x: float) -> float: ...
def log1p(x: float) -> float: ...
def normal_cdf(z: float) -> float: ...
def normal_quantile(p: float) -> float: ...
