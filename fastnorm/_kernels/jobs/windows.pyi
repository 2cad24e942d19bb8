from ..._core.pieces import Columns, Series
from ..._core.types import Array, Threads
from ..._core.windows import Quantity, WindowSpec
from .series import SeriesJob

class WindowJob(SeriesJob):
    @property
    def striped(self) -> int: ...
    @property
    def redone(self) -> bool: ...
    def __init__(
        self,
        x: Array | Columns,
        *,
        mask: Array | None,
        axis: int,
        series: Series | None,
        spec: WindowSpec,
        quantity: Quantity,
        out: Array,
        threads: Threads,
    ) -> None: ...
