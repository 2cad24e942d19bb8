"""Extra memory as the operating system counts it, native allocations included."""

import contextlib
import ctypes
import json
import re
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

PR_SET_THP_DISABLE = 41


def status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def with_peak_memory(call: Callable[[], Any]) -> tuple[Any, int]:
    """The call's result, and by how much it raised the peak of resident memory.

    Away from Linux this counts only what NumPy and Python allocate.
    """
    if sys.platform != "linux":
        tracemalloc.start()
        try:
            return call(), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    libc = ctypes.CDLL(None)
    with contextlib.suppress(AttributeError):
        libc.malloc_trim(0)  # or the call could reuse freed pages unseen
    libc.prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)  # or touching one byte could count as 2 MB
    Path("/proc/self/clear_refs").write_text("5")  # restarts this process's peak
    before = status_bytes("VmRSS")
    try:
        return call(), max(0, status_bytes("VmHWM") - before)
    finally:
        libc.prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0)


def in_a_new_process(module: str, *arguments: str) -> Any:
    """What the module prints as JSON. No earlier work has left it memory to reuse."""
    return json.loads(subprocess.check_output([sys.executable, "-m", module, *arguments]))
