"""Strict JSON files, replaced atomically and read within limits."""

import contextlib
import json
import os
import re
import stat
from typing import Any, NoReturn

from ._features import listed, repeated
from ._state import State

MOST_BYTES = 256 * 2**20
MOST_DEPTH = 8
MOST_CONTAINERS = 1000

# A string may be unterminated and nothing backtracks, so a scan takes linear time.
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BRACKET = re.compile(r"[][{}]")


def write_state(state: State, path: str | os.PathLike[str]) -> None:
    lines = [f'  "{key}": {json.dumps(value, allow_nan=False)}' for key, value in state.items()]
    content = ("{\n" + ",\n".join(lines) + "\n}\n").encode("ascii")
    if len(content) > MOST_BYTES:
        raise ValueError(
            f"cannot save {os.fspath(path)}: {len(content):,} bytes is past the size limit of "
            f"{MOST_BYTES:,} that load accepts; use pickle"
        )
    target = os.path.realpath(path)  # replace what a link points to, not the link
    temporary = os.path.join(os.path.dirname(target), f".fastnorm-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)


def read_state(path: str | os.PathLike[str]) -> State:
    with open(os.fspath(path), "rb") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe, which is read up to the limit
        content = b"" if size > MOST_BYTES else file.read((size or MOST_BYTES) + 1)
    if max(size, len(content)) > MOST_BYTES:
        raise ValueError(f"the file is past the size limit of {MOST_BYTES // 2**20} MiB")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 text ({error.reason} at byte {error.start})") from None
    _check_nesting(text)
    try:
        state = json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_refuse)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON, perhaps truncated ({error})") from None
    if not isinstance(state, dict):
        raise ValueError(f"expected a JSON object, got {type(state).__name__}")
    return state


def _check_nesting(text: str) -> None:
    depth = 0
    for count, bracket in enumerate(_BRACKET.finditer(_STRING.sub("", text))):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > MOST_DEPTH or count > 2 * MOST_CONTAINERS:
            raise ValueError(
                f"it is past the nesting limit: {MOST_DEPTH} levels deep, and "
                f"{MOST_CONTAINERS} lists and objects in all"
            )


def _without_repeats(pairs: list[tuple[str, Any]]) -> State:
    if twice := repeated(key for key, _ in pairs):
        raise ValueError(f"duplicated key {listed(twice)}")
    return dict(pairs)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a finite number, and not valid JSON")
