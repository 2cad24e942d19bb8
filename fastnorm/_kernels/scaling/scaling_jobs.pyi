from typing import Any

from ..._core.features import Features
from ..._core.pieces import Piece
from ..._core.types import Array, Axes, Flags, Table, Threads
from ..._groups.known_groups import Groups
from ..._scaling.parameters import FitSpec, Formula, Output
from ..runtime.job import Job

class DenseMomentsJob(Job):
    table: Table
    def __init__(self, piece: Piece, *, sums: bool, extremes: bool) -> None: ...

class FitJob(Job):
    def __init__(
        self,
        piece: Piece,
        *,
        spec: FitSpec,
        out: Array | None = None,
        formula: Formula = ...,
        keep: bool = True,
    ) -> None: ...
    @staticmethod
    def of_array(
        x: Array,
        axes: Axes,
        threads: Threads,
        *,
        spec: FitSpec,
        out: Array | None,
        formula: Formula | None,
        keep: bool,
    ) -> FitJob: ...

def updated_table(
    earlier: Table, x: object, *, features: Features, threads: Threads
) -> tuple[Table, int] | None: ...

class TransformJob(Job):
    def __init__(
        self, piece: Piece, *, parameters: Table, formula: Formula, out: Array
    ) -> None: ...

class Transformer:
    def __init__(
        self,
        features: Features,
        parameters: Table,
        output: Output,
        threads: Threads,
        groups: Groups | None = None,
    ) -> None: ...
    def apply(
        self, x: object, out: object, dtype: object, inverse: bool, outcome: object, by: object, /
    ) -> Any: ...

def apply_literally(
    x: object, normalizer: dict[str, Any], out: object, *, threads: Threads, outcome: object
) -> Array | None: ...

class FitTableJob(Job):
    def __init__(self, table: Table, spec: FitSpec, *, threads: Threads) -> None: ...

class PoolJob(Job):
    table: Table
    def __init__(self, table: Table, *, width: int, threads: Threads) -> None: ...

def empty_table(features: int) -> Table: ...
def merge_tables(a: Table, b: Table) -> Table: ...
def merge_into(total: Table, columns: Array, part: Table) -> None: ...
def spreads(table: Table, *, ddof: float, root: bool) -> Table: ...
def parameters_from_widths(
    statistics: object, spec: FitSpec, *, center: Array, remainder: Array, width: Array
) -> tuple[Table, Flags, Flags | None]: ...
