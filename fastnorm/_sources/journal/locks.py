"""Tells a running call from a killed one, as the system lifts a lock when its process ends."""

import os
import sys
from contextlib import suppress

_ATTEMPTS = 100

if sys.platform == "win32":
    import msvcrt

    def _try_to_lock(descriptor: int, *, shared: bool) -> bool:
        with suppress(PermissionError):
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            return True
        return False

else:
    import fcntl

    def _try_to_lock(descriptor: int, *, shared: bool) -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return True
        return False


class Lock:
    """The right to make, change or remove one record. Other threads are kept out too."""

    def __init__(self, record: str) -> None:
        self.path, self.folder = f"{record}.lock", os.path.dirname(record)
        self.descriptor: int | None = None

    @property
    def is_ours(self) -> bool:
        return self.descriptor is not None

    def is_taken(self) -> bool:
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            return not _try_to_lock(file.fileno(), shared=True)
        return False

    def acquire(self) -> bool:
        """Take the lock, or return False if another call has it."""
        # A call that ends may remove the folder or the file at any moment, so this may retry.
        for attempts_left in reversed(range(_ATTEMPTS)):
            self._close()
            with suppress(FileExistsError):
                os.mkdir(self.folder)
            try:
                self.descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
                if not _try_to_lock(self.descriptor, shared=False):
                    break
                if os.path.samestat(os.fstat(self.descriptor), os.stat(self.path)):
                    return True
            except FileNotFoundError:
                if not attempts_left:
                    raise
        self._close()
        return False

    def release(self) -> None:
        """Give up the lock and remove its file, and also the folder if that is then empty."""
        # Windows cannot remove an open file. Elsewhere, it must go while it is still locked.
        if sys.platform == "win32":
            self._close()
        with suppress(OSError):
            os.remove(self.path)
            os.rmdir(self.folder)
        self._close()

    def _close(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None
