from ._types import Array, Axes, Threads
from .job import Job

MAX_BRACKETS: int

class BracketJob(Job):
    def __init__(
        self,
        x: Array,
        *,
        mask: Array | None,
        axes: Axes,
        rows: Array,
        bounds: Array,
        by_bits: bool,
        totals: Array,
        counts: Array,
        kept: Array,
        bins: Array,
        threads: Threads,
    ) -> None: ...

def append_kept(
    counts: Array, kept: Array, *, rows: Array, more_counts: Array, more: Array
) -> None: ...
