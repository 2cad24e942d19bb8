from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.types import Array, Flags, Table
from ..runtime.job import Job

NORMS: dict[str, int]

class ColumnJob(Job):
    table: Table
    column_length: int
    def stop(self) -> None: ...

class PowerFitJob(ColumnJob):
    def __init__(
        self,
        x: Array,
        *,
        offset: float,
        moments: Any,
        skipped: Flags,
        finfo: np.finfo[Any],
        standardized: bool,
        scipy_bounds: bool,
        threads: Callable[[], int],
    ) -> None: ...

class SortJob(ColumnJob):
    def __init__(
        self,
        x: Array,
        rows: Array | None,
        fractions: Table,
        *,
        linear: bool,
        threads: Callable[[], int],
    ) -> None: ...

class CurveJob(Job): ...

class PowerJob(CurveJob):
    def __init__(
        self, x: Array, out: Array, curves: Table, *, inverse: bool, threads: Callable[[], int]
    ) -> None: ...

class RankJob(CurveJob):
    def __init__(
        self,
        x: Array,
        out: Array,
        knots: tuple[Array, Array],
        *,
        normal: bool,
        inverse: bool,
        threads: Callable[[], int],
    ) -> None: ...

class NormJob(Job):
    norms: Table
    finite: bool
    fused: bool
    def __init__(
        self,
        x: Array,
        out: Array | None,
        norm: str,
        *,
        starts: Array | None,
        trusted: bool,
        threads: Callable[[], int],
    ) -> None: ...

def power_curves(fit: Table, offset: float) -> Table: ...
def elementary_functions(x: float) -> dict[str, float]: ...
