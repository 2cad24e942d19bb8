from collections.abc import Callable
from typing import Any

from ..._core.pieces import Piece
from ..._core.types import Array, Table, Threads
from ..._scaling.parameters import Formula
from ..runtime.job import Job

SHORTEST_RUN: int

class FindRunsJob(Job):
    def __init__(self, labels: Array, *, threads: Threads) -> None: ...
    def find(self) -> tuple[Array, Array] | None: ...

def number_integers(labels: Array) -> tuple[Array, Array]: ...
def number_objects(labels: Array, key_of: Callable[[Any], Any]) -> tuple[Array, list[Any]]: ...

class GroupMomentsJob(Job):
    table: Table
    def __init__(self, piece: Piece, *, groups: int, sums: bool) -> None: ...

class GroupTransformJob(Job):
    def __init__(
        self, piece: Piece, *, parameters: Table, formula: Formula, out: Array
    ) -> None: ...

class RunJob(Job):
    in_order: bool

class RunMomentsJob(RunJob):
    table: Table
    def __init__(self, piece: Piece, *, groups: int, sums: bool, extremes: bool) -> None: ...

class RunTransformJob(RunJob):
    def __init__(
        self, piece: Piece, *, parameters: Table, formula: Formula, out: Array
    ) -> None: ...
