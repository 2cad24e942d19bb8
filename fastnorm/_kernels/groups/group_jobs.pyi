from collections.abc import Callable
from typing import Any

from ..._core.pieces import Piece, Series
from ..._core.types import Array, Table, Threads
from ..._scaling.parameters import FitSpec, Formula
from ..runtime.job import Job

SHORTEST_RUN: int
SHORTEST_FOR_RUN_JOBS: int

class FindRunsJob(Job):
    def __init__(self, labels: Array, *, threads: Threads) -> None: ...
    def find_runs(self) -> tuple[Array, Array | None]: ...

def rank_in_range(labels: Array) -> tuple[Array, Array] | None: ...
def number_integers(labels: Array) -> tuple[Array, Array]: ...
def number_objects(labels: Array, make_key: Callable[[Any], Any]) -> tuple[Array, list[Any]]: ...
def order_by_group(codes: Array, groups: int) -> tuple[Array, Array, Array]: ...

class LabelledJob(Job):
    in_order: bool

class GroupMomentsJob(Job):
    table: Table
    def __init__(self, piece: Piece, *, groups: int, sums: bool) -> None: ...

class RunMomentsJob(LabelledJob):
    table: Table
    def __init__(self, piece: Piece, *, groups: int, sums: bool, extremes: bool) -> None: ...

class SmallGroupsFitJob(Job):
    def __init__(self, series: Series, *, spec: FitSpec, features: int) -> None: ...
    def fit(self, matrix: Array, *, first_feature: int, threads: Threads) -> None: ...

class GroupTransformJob(LabelledJob):
    def __init__(
        self, piece: Piece, *, parameters: Table, formula: Formula, out: Array
    ) -> None: ...

class RunTransformJob(GroupTransformJob): ...
