"""What Wine lacks, for `make windows`. Each of these also shows in a program without fastnorm."""

import asyncio
import ctypes
import sys

import pytest

IS_WINE = sys.platform == "win32" and hasattr(ctypes.cdll.ntdll, "wine_get_version")

uses_process_pool = pytest.mark.skipif(IS_WINE, reason="any process pool hangs on Wine's pipes")
starts_many_processes = pytest.mark.skipif(IS_WINE, reason="Wine takes seconds to start each")
uses_symlinks = pytest.mark.skipif(IS_WINE, reason="Wine makes no symbolic links")


def skip_cluster():
    if IS_WINE:
        pytest.skip("a Dask cluster waits for Windows' coarse clock, which Wine lacks")


class TickingLoop(asyncio.SelectorEventLoop):
    """Wakes by itself. Wine now and then loses another thread's call to wake, and Zarr hangs."""

    def __init__(self):
        super().__init__()
        self.tick()

    def tick(self):
        self.call_later(0.1, self.tick)


if IS_WINE:
    asyncio.new_event_loop = TickingLoop
