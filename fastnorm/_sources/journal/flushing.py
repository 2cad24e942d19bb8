"""Brings what has been written to the disk itself."""

import os
import threading
from pathlib import Path

from ..stores.interrupts import ctrl_c_held
from .places import JOURNAL, Place


def flush_file(path: str) -> None:
    # Windows flushes only what is open for writing.
    with open(path, "rb" if os.name == "posix" else "r+b") as file:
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

    def __init__(self, place: Place) -> None:
        self.path = place.path
        self.thread: threading.Thread | None = None
        self.errors: list[OSError] = []  # the system reports a failed write only once

    def keep_going(self) -> None:
        if os.path.isfile(self.path) and not (self.thread and self.thread.is_alive()):
            self.thread = threading.Thread(target=self._flush, name="fastnorm-flush")
            self.thread.start()

    def _flush(self) -> None:
        try:
            flush_file(self.path)
        except OSError as error:
            self.errors.append(error)

    def finish(self) -> None:
        with ctrl_c_held():
            if self.thread:
                self.thread.join()
            self.thread = None
        if self.errors:
            raise self.errors.pop()
        if os.path.isfile(self.path):
            flush_file(self.path)
        for folder, subfolders, files in os.walk(self.path):
            subfolders[:] = [name for name in subfolders if name != JOURNAL]
            for name in files:
                flush_file(os.path.join(folder, name))
            flush_folder(folder)
