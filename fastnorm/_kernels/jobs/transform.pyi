from typing import Any

from ._types import Array, Axes, Features, Formula, Outcome, Output, Table, Threads
from .job import Job

class TransformJob(Job):
    def __init__(
        self,
        x: Array,
        *,
        mask: Array | None,
        axes: Axes,
        out: Array,
        parameters: Table,
        formula: Formula,
        threads: Threads,
    ) -> None: ...

class Transformer:
    def __init__(
        self, features: Features, parameters: Table, output: Output, threads: Threads
    ) -> None: ...
    def apply(
        self, x: object, out: object, dtype: object, *, inverse: bool, outcome: Outcome | None
    ) -> Any: ...

def apply_literally(
    x: object,
    *,
    mu: object,
    sigma: object,
    epsilon: object,
    out: object,
    threads: Threads,
    outcome: Outcome | None,
) -> Array | None: ...
