from typing import Any

from ..._core.features import Features
from ..._core.options import Output
from ..._core.types import Array, Formula, Table, Threads
from .job import Job

class TransformJob(Job):
    def __init__(
        self,
        x: Array,
        mask: Array | None,
        axes: int,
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
        self, inverse: bool, x: object, out: object, dtype: object, receipt: list[bool] | None
    ) -> Any: ...

def apply_literally(
    x: object,
    mu: object,
    sigma: object,
    epsilon: object,
    out: object,
    threads: Threads,
    receipt: list[bool],
) -> Array | None: ...
