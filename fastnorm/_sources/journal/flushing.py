"""Brings what has been written to the disk itself."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from .places import JOURNAL, Place


def flush_file(path: str) -> None:
    with open(path, "r+b") as file:  # Windows flushes only what is open for writing
        os.fsync(file.fileno())


def flush_folder(path: str | Path) -> None:
    """Make the names in it last. Windows has no way to ask for that."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Flusher:
    """Flushes a file on a thread of its own, so that the disk works while the next pieces are
    transformed. The many files of a Zarr array are flushed at the end."""

    def __init__(self, place: Place, executor: ThreadPoolExecutor) -> None:
        self.path, self.executor = place.path, executor
        self.pending: Future[None] | None = None

    def keep_going(self) -> None:
        if os.path.isfile(self.path) and (self.pending is None or self.pending.done()):
            self.wait()
            self.pending = self.executor.submit(flush_file, self.path)

    def wait(self) -> None:
        """The system reports a failed write only once, so no result may be dropped."""
        if self.pending is not None:
            self.pending.result()

    def finish(self) -> None:
        self.wait()
        if os.path.isfile(self.path):
            flush_file(self.path)
        for folder, subfolders, files in os.walk(self.path):
            subfolders[:] = [name for name in subfolders if name != JOURNAL]
            for name in files:
                flush_file(os.path.join(folder, name))
            flush_folder(folder)
