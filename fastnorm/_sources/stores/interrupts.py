"""Defers Ctrl-C around code that it would damage, or that would lose it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..._kernels.runtime.system import NativeHandler


@contextmanager
def ctrl_c_deferred() -> Iterator[None]:
    """Deliver Ctrl-C after the block. Only the main thread ever receives it."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    interrupted_frames: list[Any] = []
    native_handler = NativeHandler()
    try:
        signal.signal(signal.SIGINT, lambda _, frame: interrupted_frames.append(frame))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        native_handler.restore()
    if interrupted_frames:
        handler(signal.SIGINT, interrupted_frames[0])
