"""Writes a state as an uncompressed NumPy archive with a member for each key, and reads one.

Arrays, numbers and text are stored as themselves, and any other value as the bytes of its JSON.
"""

import math
import os
import zipfile
from typing import Any, BinaryIO

import numpy as np

from .._core.text import listed, repeated
from .._core.types import Array
from . import json_files
from .state import State

_ARRAY_TYPES = ("f8", "i8", "b1")


def members_of(state: State) -> dict[str, Any]:
    members = {}
    for key, value in state.items():
        is_text = isinstance(value, str) and "\0" not in value  # NumPy would drop a last NUL.
        is_plain = is_text or isinstance(value, np.ndarray | int | float)
        members[key] = np.asarray(value if is_plain else json_files.encoded(value).encode())
    _check_text_size(sum(member.nbytes for member in members.values() if member.dtype.kind == "S"))
    return members


def read(file: BinaryIO) -> State:
    """Read all members. Together they cannot take more memory than the file has bytes."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            _check_directory(members, os.fstat(file.fileno()).st_size)
            arrays = {info.filename: _read_array(archive, info) for info in members}
    except (ValueError, MemoryError):
        raise
    except Exception as error:  # zipfile alone raises half a dozen types.
        raise ValueError(f"it is a damaged .npz file, perhaps truncated ({error!s:.200})") from None
    _check_text_size(sum(array.nbytes for array in arrays.values() if array.dtype.kind == "S"))
    return {name.removesuffix(".npy"): _value_of(name, array) for name, array in arrays.items()}


def _check_text_size(size: int) -> None:
    if size > json_files.MAX_BYTES:
        limit = json_files.MAX_BYTES // 2**20
        raise ValueError(f"its names and labels are past the size limit of {limit} MiB")


def _check_directory(members: list[zipfile.ZipInfo], file_size: int) -> None:
    if len(members) > json_files.MAX_KEYS:
        raise ValueError(f"it is past the limit of {json_files.MAX_KEYS} keys")
    if twice := repeated(info.filename.removesuffix(".npy") for info in members):
        raise ValueError(f"duplicated key {listed(twice)}")
    if any(info.compress_type != zipfile.ZIP_STORED for info in members):
        raise ValueError("it is compressed, which hides its true size: write it with np.savez")
    if (declared := sum(info.file_size for info in members)) > file_size:
        raise ValueError(f"it declares {declared:,} bytes, but has only {file_size:,}")


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Array:
    name = f"{info.filename!r:.80}"
    with archive.open(info) as member:
        try:
            if np.lib.format.read_magic(member) != (1, 0):
                raise ValueError("expected version 1.0")
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        except ValueError as error:
            raise ValueError(f"{name} has no header of an array ({error!s:.100})") from None
        is_single = not shape and dtype.kind in "SU"
        if not (is_single or dtype.str[1:] in _ARRAY_TYPES):
            raise ValueError(f"{name} has the type {dtype!s:.40}: expected float64, int64 or bool")
        size, has = math.prod(shape) * dtype.itemsize, info.file_size - member.tell()
        if size != has or (len(shape) > 1 and min(shape) < 1):
            raise ValueError(f"{name} declares the shape {shape!s:.80}, but has {has:,} bytes")
        member.seek(0)
        # Reading the last byte makes zipfile compare the checksum.
        array: Array = np.lib.format.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _value_of(name: str, array: Array) -> Any:
    if array.dtype.kind != "S":
        return array if array.ndim else array.item()
    try:
        return json_files.decoded(array.item())
    except ValueError as error:
        raise ValueError(f"in {name!r:.80}, {error}") from None
