"""Forces what has been written out of the system's cache and onto the disk."""

import os
import threading
from pathlib import Path

from ..stores.interrupts import ctrl_c_deferred
from ..stores.places import JOURNAL_FOLDER


def flush_to_disk(path: str | Path) -> None:
    """Flush a file, or the list of names in a folder."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    elif not os.path.isdir(path):
        # Windows flushes only files, and only those that are open for writing. The mode must be
        # binary, as opening in text mode cuts off a last byte of Ctrl-Z.
        with open(path, "r+b") as file:
            os.fsync(file.fileno())


class Flusher:
    """Flushes a file on a thread of its own, so that the disk works while the next pieces are
    transformed. The many files of a Zarr array are flushed only at the end."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.thread: threading.Thread | None = None
        self.errors: list[OSError] = []  # kept, as the system reports a failed write only once

    def flush_in_background(self) -> None:
        if os.path.isfile(self.path) and not (self.thread and self.thread.is_alive()):
            self.thread = threading.Thread(target=self._flush, name="fastnorm-flush")
            self.thread.start()

    def _flush(self) -> None:
        try:
            flush_to_disk(self.path)
        except OSError as error:
            self.errors.append(error)

    def finish(self) -> None:
        with ctrl_c_deferred():
            if self.thread:
                self.thread.join()
            self.thread = None
        if self.errors:
            raise self.errors.pop()
        if os.path.isfile(self.path):
            flush_to_disk(self.path)
        for folder, subfolders, files in os.walk(self.path):
            subfolders[:] = [name for name in subfolders if name != JOURNAL_FOLDER]
            for name in files:
                flush_to_disk(os.path.join(folder, name))
            flush_to_disk(folder)
