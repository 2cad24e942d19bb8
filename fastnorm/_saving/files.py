"""Saves a state as JSON or as NumPy's .npz, replacing the file atomically, and reads either."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from . import json_files, npz_files
from .state import State


def write_state(state: State, path: str | os.PathLike[str]) -> None:
    """The name decides the kind of file. Any refusal comes before the file is touched."""
    try:
        content = npz_files.members_of(state) if _is_named_npz(path) else json_files.text_of(state)
    except ValueError as error:
        raise ValueError(f"cannot save {os.fspath(path)}: {error}") from None
    with _replacing(os.fspath(path)) as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            np.savez(file, **content)


def read_state(path: str) -> State:
    """The first bytes decide the kind of file, whatever its name is."""
    with open(path, "rb") as file:
        start = file.peek(2)
        is_npz = start.startswith(b"PK") or (_is_named_npz(path) and not start.startswith(b"{"))
        return npz_files.read(file) if is_npz else json_files.read(file)


def _is_named_npz(path: str | os.PathLike[str]) -> bool:
    return os.fsdecode(path).lower().endswith(".npz")


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    """Open a temporary file, which takes the place of `path` once it is whole and on the disk."""
    target = os.path.realpath(path)  # replace what a link points to, not the link
    temporary = os.path.join(os.path.dirname(target), f".fastnorm-{os.urandom(8).hex()}.tmp")
    try:
        old = _check_replaceable(path)
        with open(temporary, "xb") as file:
            if old is not None:
                _copy_permissions(temporary, old)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)


def _replace(temporary: str, target: str) -> None:
    try:
        os.replace(temporary, target)
    except PermissionError as error:
        if os.name != "nt":
            raise
        cause = "Access is denied. Windows cannot replace a file that is open: close it first"
        raise OSError(error.errno, cause) from error


def _check_replaceable(path: str) -> os.stat_result | None:
    """Refuse what a rename would replace but a write would not. Return the old file's status."""
    if os.path.basename(path) in ("", ".", "..") or os.path.isdir(path):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    try:
        old = os.stat(path)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file")
    if not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise OSError(errno.EACCES, "The file is read-only")
    return old


def _copy_permissions(path: str, old: os.stat_result) -> None:
    if hasattr(os, "chown"):
        for user, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):  # only root may give a file away
                os.chown(path, user, group)
    os.chmod(path, stat.S_IMODE(old.st_mode))
