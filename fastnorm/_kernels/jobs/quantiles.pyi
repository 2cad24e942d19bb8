from ..._core.options import FitSpec
from ..._core.types import Array, Flags, Table, Threads
from .job import Job

class RobustJob(Job):
    def __init__(
        self,
        x: Array,
        mask: Array | None,
        axes: int,
        spec: FitSpec,
        features: int,
        threads: Threads,
    ) -> None: ...

class SelectJob(Job):
    def __init__(
        self,
        values: Array,
        starts: Array,
        sizes: Array,
        ranks: Array,
        found: Array,
        threads: Threads,
    ) -> None: ...

def quantile_ranks(spec: FitSpec, counts: Array) -> Array: ...
def fit_neighbours(
    spec: FitSpec, counts: Array, neighbours: Array, trouble: Array
) -> tuple[Table, Flags, Flags | None]: ...
