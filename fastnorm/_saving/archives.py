"""Saved state as an uncompressed NumPy archive, which holds large arrays as they are."""

import json
import os

import numpy as np

from .state import State

_REST = "json"  # the member with everything that is not an array


def write_archive(state: State, path: str | os.PathLike[str]) -> None:
    arrays: State = {key: value for key, value in state.items() if isinstance(value, np.ndarray)}
    rest = json.dumps({key: value for key, value in state.items() if key not in arrays})
    arrays[_REST] = np.frombuffer(rest.encode("ascii"), np.uint8)
    np.savez(path, **arrays)


def read_archive(path: str | os.PathLike[str]) -> State:
    with open(path, "rb") as file, np.load(file) as archive:
        # NumPy would trust a damaged shape, and never read as far as the checksum.
        if member := archive.zip.testzip():
            raise ValueError(f"{member} has a wrong checksum")
        state: State = dict(archive)
    rest: State = json.loads(state.pop(_REST).tobytes())
    return state | rest
