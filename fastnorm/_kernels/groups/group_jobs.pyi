from collections.abc import Callable
from typing import Any

from ..._core.pieces import Piece
from ..._core.types import Array, Table, Threads
from ..._scaling.parameters import Formula
from ..runtime.job import Job

SHORTEST_RUN: int

class FindRunsJob(Job):
    def __init__(self, labels: Array, *, threads: Threads) -> None: ...
    def find_starts(self) -> Array | None: ...

def number_integers(labels: Array) -> tuple[Array, Array]: ...
def number_objects(labels: Array, make_key: Callable[[Any], Any]) -> tuple[Array, list[Any]]: ...

class LabelledJob(Job):
    in_order: bool

class GroupMomentsJob(Job):
    table: Table
    def __init__(self, piece: Piece, *, groups: int, sums: bool) -> None: ...

class RunMomentsJob(LabelledJob):
    table: Table
    def __init__(self, piece: Piece, *, groups: int, sums: bool, extremes: bool) -> None: ...

class GroupTransformJob(LabelledJob):
    def __init__(
        self, piece: Piece, *, parameters: Table, formula: Formula, out: Array
    ) -> None: ...

class RunTransformJob(GroupTransformJob): ...
