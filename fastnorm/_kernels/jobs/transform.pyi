from typing import Any

from ..._core.features import Features
from ..._core.groups import Groups
from ..._core.parameters import Formula, Output
from ..._core.pieces import Piece
from ..._core.types import Array, Table, Threads
from .job import Job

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
