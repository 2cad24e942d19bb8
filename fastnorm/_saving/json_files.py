"""Turns a state into strict JSON, and reads that within limits."""

import json
import os
import re
from typing import Any, BinaryIO, NoReturn

import numpy as np

from .._core.text import listed, repeated
from .state import State, with_lists

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 8
MAX_CONTAINERS = 1000
MAX_KEYS = 1000
MAX_KEY_LENGTH = 1000
_SAMPLE = 10_000  # So many numbers tell the length of an array's text to within a few percent.

# This matches up to the next bracket or colon outside a string, and captures the last string and
# that mark. A string may be unterminated and nothing backtracks, so a scan takes linear time.
_MARK = re.compile(r'(?:[^][{}:"]++|("(?:[^"\\]++|\\.)*+"?))*+([][{}:]|\Z)', re.DOTALL)


def text_of(state: State) -> bytes:
    """Return the file's content. One that would be far too large is refused before it is made."""
    size = sum(_estimated_length(item) for item in state.values() if isinstance(item, np.ndarray))
    if size <= 1.05 * MAX_BYTES:
        lines = [f'  "{key}": {encoded(value)}' for key, value in with_lists(state).items()]
        content = ("{\n" + ",\n".join(lines) + "\n}\n").encode("ascii")
        if (size := len(content)) <= MAX_BYTES:
            return content
    raise ValueError(
        f"about {size / 2**20:,.0f} MiB of JSON is past the size limit of {MAX_BYTES // 2**20} MiB "
        "that load accepts: give the file a name that ends in .npz"
    )


def encoded(value: Any) -> str:
    return json.dumps(value, allow_nan=False)


def _estimated_length(array: np.ndarray) -> float:
    if array.size <= _SAMPLE:
        return 0
    # Steps of the golden ratio fall in with no pattern of the features.
    places = (np.arange(_SAMPLE) * 0.6180339887498949 % 1 * array.size).astype(np.intp)
    sample = with_lists({"sample": array.flat[places]})["sample"]
    return len(encoded(sample)) * array.size / _SAMPLE


def read(file: BinaryIO) -> State:
    size = os.fstat(file.fileno()).st_size  # 0 for a pipe, which is read up to the limit
    content = b"" if size > MAX_BYTES else file.read((size or MAX_BYTES) + 1)
    if max(size, len(content)) > MAX_BYTES:
        raise ValueError(f"the file is past the size limit of {MAX_BYTES // 2**20} MiB")
    state = decoded(content)
    if not isinstance(state, dict):
        raise ValueError(f"expected a JSON object, got {type(state).__name__}")
    return state


def decoded(content: bytes) -> Any:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 text ({error.reason} at byte {error.start})") from None
    _check_outline(text)
    try:
        return json.loads(text, object_pairs_hook=_unique_keys, parse_constant=_refuse_nan)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON, perhaps truncated ({error})") from None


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
