"""Keeps Ctrl-C out of code that it would damage, or that would lose it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..._kernels.runtime.system import NativeHandler


@contextmanager
def ctrl_c_held() -> Iterator[None]:
    """Deliver Ctrl-C after the block. Only the main thread ever hears it."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    heard: list[Any] = []
    native = NativeHandler()
    try:
        signal.signal(signal.SIGINT, lambda _, frame: heard.append(frame))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        native.restore()
    if heard:
        handler(signal.SIGINT, heard[0])
