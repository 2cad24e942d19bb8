"""Decides how many threads the kernels may use."""

import functools
import math
import operator
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from .._version import __version__

Item = TypeVar("Item")
Result = TypeVar("Result")

_count: int | None = None  # The count that the program has set, if it has.
_joined = False


def set_num_threads(n: int) -> None:
    """Use at most `n` threads from now on, in the whole process.

    Parameters
    ----------
    n : int
        At least 1. Results do not depend on it, and small arrays use one thread anyway.

    Returns
    -------
    None
    """
    global _count
    join_threadpoolctl()
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"the number of threads must be an integer, got {n!r}")
    if n < 1:
        raise ValueError(f"the number of threads must be at least 1, got {n}")
    _count = operator.index(n)


def get_num_threads() -> int:
    """Return the most threads that a call made here would use."""
    join_threadpoolctl()
    if "distributed" in sys.modules and _inside_dask_task():
        return 1
    return _count or _default_count()


def _default_count() -> int:
    asked, usual = _counts_in(os.getpid())
    return asked or (1 if _inside_loader_worker() else usual)


@functools.lru_cache(maxsize=1)
def _counts_in(process: int) -> tuple[int | None, int]:
    """Return the count that the environment asks of fastnorm, and the one to use otherwise. They
    are cached by process, because a forked child may have other CPUs than its parent."""
    asked = _from_environment("FASTNORM_NUM_THREADS")
    return asked, _from_environment("OMP_NUM_THREADS") or _available_cpus()


def join_threadpoolctl() -> None:
    """Let threadpoolctl limit our threads, if the program has imported it."""
    global _joined
    library = sys.modules.get("threadpoolctl")
    if _joined or not hasattr(library, "register"):
        return
    assert library is not None

    class Controller(library.LibController):  # type: ignore[misc, name-defined]
        user_api = internal_api = "fastnorm"
        filename_prefixes = ("fastnorm_cython",)  # It finds libraries by their files.

        def get_num_threads(self) -> int:
            return _count or _default_count()

        def set_num_threads(self, num_threads: int) -> None:
            global _count
            _count = None if num_threads == _default_count() else max(1, num_threads)

        def get_version(self) -> str:
            return __version__

    _joined = True
    library.register(Controller)


def one_thread() -> int:
    return 1


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map `work` over the items on Python threads, for jobs too small for the kernels to split.
    Each thread takes neighbouring items, because their results share memory pages."""
    from concurrent.futures import ThreadPoolExecutor

    def do_part(index: int) -> list[Result]:
        start, stop = (len(items) * i // threads for i in (index, index + 1))
        return [work(item) for item in items[start:stop] if not stopped]

    threads = min(get_num_threads(), len(items))
    stopped = False
    with ThreadPoolExecutor(max(1, threads - 1)) as pool:
        try:
            others = [pool.submit(do_part, index) for index in range(1, threads)]
            return do_part(0) + [result for other in others for result in other.result()]
        finally:
            stopped = True  # After Ctrl-C or an error, the other threads skip the rest.


def _inside_dask_task() -> bool:
    """Tell whether this is a task on a Dask worker, which already runs one on each thread."""
    try:
        sys.modules["distributed"].get_worker()
    except (ValueError, AttributeError):  # There is no task, or the import is not finished.
        return False
    return True


def _inside_loader_worker() -> bool:
    """Tell whether this process works for a PyTorch DataLoader, which starts one for each core."""
    get_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    return get_info is not None and get_info() is not None


def _from_environment(variable: str) -> int | None:
    text = os.environ.get(variable, "").split(",")[0].strip()  # OpenMP allows "4,2".
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if text and variable == "FASTNORM_NUM_THREADS":
        message = f"ignoring {variable}={text!r}: expected a positive integer"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return None


def _available_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cpus or 1, *cgroup_quotas()])


def cgroup_quotas(
    membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup"
) -> Iterator[int]:
    """Yield the CPU quota of this process's cgroup and of each one above it, under v1 and v2."""
    for line in _read(membership).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers:
            mount, files = root, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = f"{root}/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        parts = [part for part in path.split("/") if part]
        for depth in range(len(parts) + 1):
            texts = [_read(os.path.join(mount, *parts[:depth], name)) for name in files]
            numbers = [int(word) for word in " ".join(texts).split() if word.isdecimal()]
            if len(numbers) == 2 and all(numbers):  # Without a quota, it reads "max" or "-1".
                yield math.ceil(numbers[0] / numbers[1])


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


join_threadpoolctl()
