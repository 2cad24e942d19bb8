from typing import Any

from ..._core.pieces import Piece, Series
from ..._core.types import Array, Threads
from ..._windows.window_options import Duration, Quantity
from ..runtime.job import Job

TABLE_WIDTH: int

class SeriesJob(Job):
    @property
    def target(self) -> Array: ...

class MovingWindow:
    def __init__(
        self,
        *,
        length: int,
        pane: int,
        rate: float,
        duration: Duration | None,
        min_periods: int,
        ddof: float,
        epsilon: float,
        lag: int,
        scale: bool,
        clip: float,
    ) -> None: ...
    @property
    def duration(self) -> Duration | None: ...
    @property
    def length(self) -> int: ...
    def rows_kept(self, examples: int) -> int: ...
    def job_for(
        self, x: Any, axis: Any, out: Any, dtype: Any, threads: Threads
    ) -> WindowJob | None: ...

class WindowJob(SeriesJob):
    @property
    def striped(self) -> int: ...
    @property
    def redone(self) -> bool: ...
    def __init__(
        self,
        piece: Piece,
        *,
        series: Series | None,
        window: MovingWindow,
        quantity: Quantity,
        out: Array,
        **particulars: Any,
    ) -> None: ...

class TimeWindowJob(WindowJob): ...
class ResumedJob(WindowJob): ...

def take_step(
    window: MovingWindow, x: Any, rows: Array, table: Array
) -> tuple[Array, Array, Array] | None: ...
