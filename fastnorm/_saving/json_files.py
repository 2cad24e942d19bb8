"""Writes a state as strict JSON, replacing a file atomically, and reads one within limits."""

import contextlib
import errno
import json
import os
import re
import stat
from typing import Any, NoReturn

from .._core.text import listed, repeated
from .state import State

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 8
MAX_CONTAINERS = 1000
MAX_KEYS = 1000
MAX_KEY_LENGTH = 1000

# This matches up to the next bracket or colon outside a string, and captures the last string and
# that mark. A string may be unterminated and nothing backtracks, so a scan takes linear time.
_MARK = re.compile(r'(?:[^][{}:"]++|("(?:[^"\\]++|\\.)*+"?))*+([][{}:]|\Z)', re.DOTALL)


def write_state(state: State, path: str | os.PathLike[str]) -> None:
    lines = [f'  "{key}": {json.dumps(value, allow_nan=False)}' for key, value in state.items()]
    content = ("{\n" + ",\n".join(lines) + "\n}\n").encode("ascii")
    if len(content) > MAX_BYTES:
        raise ValueError(
            f"cannot save {os.fspath(path)}: {len(content):,} bytes is past the size limit of "
            f"{MAX_BYTES:,} that load accepts; use pickle"
        )
    target = os.path.realpath(path)  # replace what a link points to, not the link
    temporary = os.path.join(os.path.dirname(target), f".fastnorm-{os.urandom(8).hex()}.tmp")
    try:
        old = _check_replaceable(os.fspath(path))
        with open(temporary, "xb") as file:
            if old is not None:
                _copy_permissions(temporary, old)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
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


def read_state(path: str | os.PathLike[str]) -> State:
    with open(os.fspath(path), "rb") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe, which is read up to the limit
        content = b"" if size > MAX_BYTES else file.read((size or MAX_BYTES) + 1)
    if max(size, len(content)) > MAX_BYTES:
        raise ValueError(f"the file is past the size limit of {MAX_BYTES // 2**20} MiB")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 text ({error.reason} at byte {error.start})") from None
    _check_outline(text)
    try:
        state = json.loads(text, object_pairs_hook=_unique_keys, parse_constant=_refuse_nan)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON, perhaps truncated ({error})") from None
    if not isinstance(state, dict):
        raise ValueError(f"expected a JSON object, got {type(state).__name__}")
    return state


def _check_outline(text: str) -> None:
    """Refuse too much nesting or too many keys before parsing, which would build them all."""
    depth = brackets = keys = 0
    for match in _MARK.finditer(text):
        mark = match[2]
        if mark == ":":
            keys += 1
            if keys > MAX_KEYS or match.end(1) - match.start(1) > MAX_KEY_LENGTH:
                raise ValueError(
                    f"it is past the limit on keys: {MAX_KEYS} of {MAX_KEY_LENGTH} characters"
                )
        elif mark:
            depth += 1 if mark in "[{" else -1
            brackets += 1
            if depth > MAX_DEPTH or brackets > 2 * MAX_CONTAINERS:
                raise ValueError(
                    f"it is past the nesting limit: {MAX_DEPTH} levels deep, and "
                    f"{MAX_CONTAINERS} lists and objects in all"
                )


def _unique_keys(pairs: list[tuple[str, Any]]) -> State:
    if twice := repeated(key for key, _ in pairs):
        raise ValueError(f"duplicated key {listed(twice)}")
    return dict(pairs)


def _refuse_nan(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a finite number, and not valid JSON")
