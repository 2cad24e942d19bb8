from collections.abc import Callable
from typing import Any

from ..._core.types import Array, Threads
from .job import Job

SHORTEST_RUN: int

class FindRunsJob(Job):
    def __init__(self, labels: Array, *, threads: Threads) -> None: ...
    def find(self) -> tuple[Array, Array] | None: ...

def number_integers(labels: Array) -> tuple[Array, Array]: ...
def number_objects(labels: Array, key_of: Callable[[Any], Any]) -> tuple[Array, list[Any]]: ...
