"""Writes a state as an uncompressed NumPy archive with a member for each key, and reads one.

Arrays, numbers and text are stored as themselves, and any other value as the bytes of its JSON.
"""

import math
import os
import struct
import zipfile
from typing import Any, BinaryIO

import numpy as np

from .._core.text import listed, repeated
from .._core.types import Array, Shape
from . import json_files
from .file_format import MOVING_FORMAT
from .state import State

_ARRAY_TYPES = ("f8", "i8", "b1")
_END_RECORD = struct.Struct("<4s6xHL6x")  # a signature, the members' number, the directory's size
_MAX_DIRECTORY_BYTES = 2**20
_DAMAGED = "it is a damaged .npz file, perhaps truncated"


def members_of(state: State) -> dict[str, Any]:
    members = {}
    for key, value in state.items():
        is_text = isinstance(value, str) and "\0" not in value  # NumPy would drop a last NUL.
        is_plain = is_text or isinstance(value, np.ndarray | int | float)
        members[key] = np.asarray(value if is_plain else json_files.encoded(value).encode())
    # A member's header, which counts when it is read, takes 128 bytes.
    _check_text_size(sum(member.nbytes + 128 for member in members.values() if not member.ndim))
    return members


def read(file: BinaryIO) -> State:
    """Read all members, once their sizes have been checked against the file's and the features'."""
    try:
        file_size, count = os.fstat(file.fileno()).st_size, _count_members(file)
        with zipfile.ZipFile(file) as archive:
            _check_directory(archive.infolist(), count, file_size)
            return _read_members(archive)
    except ValueError:
        raise
    except MemoryError:
        raise MemoryError(f"{file.name} has {file_size:,} bytes: too many for the memory") from None
    except Exception as error:  # zipfile alone raises half a dozen types.
        raise ValueError(f"{_DAMAGED} ({error!s:.200})") from None


def _count_members(file: BinaryIO) -> int:
    """Check the record at the file's end, as zipfile would read a directory of any size."""
    file.seek(-_END_RECORD.size, os.SEEK_END)
    signature, count, directory_size = _END_RECORD.unpack(file.read())
    if signature != b"PK\5\6":
        raise ValueError(f"{_DAMAGED} (it has no directory at its end)")
    if count > json_files.MAX_KEYS or directory_size > _MAX_DIRECTORY_BYTES:
        raise ValueError(f"it is past the limit of {json_files.MAX_KEYS} keys")
    return int(count)


def _read_members(archive: zipfile.ZipFile) -> State:
    members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
    shapes = {key: _declared_shape(archive, info) for key, info in members.items()}
    single = [key for key, shape in shapes.items() if not shape]
    _check_text_size(sum(members[key].file_size for key in single))
    state = {key: _value_of(key, _read_array(archive, members[key])) for key in single}
    most = _most_values(state, shapes.get("groups", ()))
    for key in members.keys() - state.keys():
        if math.prod(shapes[key]) > most:
            raise ValueError(f"{key!r:.80} has the shape {shapes[key]}: 'shape' calls for less")
        state[key] = _read_array(archive, members[key])
    return state


def _most_values(state: State, shape_of_groups: Shape) -> float:
    """Bound the size of any array by that of 'bounds', which has two values for each feature of
    each group, and of the pool. What is wrong with the keys themselves is left to later checks."""
    if state.get("format") == MOVING_FORMAT:
        return math.inf  # A window's rows are bounded by the size of the file alone.
    try:
        groups = len(state["groups"][0]) if "groups" in state else math.prod(shape_of_groups)
        return 2 * (groups + 1) * math.prod(map(float, state["shape"]))
    except (LookupError, TypeError, ValueError, OverflowError):
        return math.inf


def _check_text_size(size: int) -> None:
    if size > json_files.MAX_BYTES:
        limit = json_files.MAX_BYTES // 2**20
        raise ValueError(f"its names and labels are past the size limit of {limit} MiB")


def _check_directory(members: list[zipfile.ZipInfo], count: int, file_size: int) -> None:
    if len(members) != count:  # The directory has no checksum, and damage can hide an entry.
        raise ValueError(f"{_DAMAGED} (its directory lists {len(members)} of {count} members)")
    if twice := repeated(info.filename.removesuffix(".npy") for info in members):
        raise ValueError(f"duplicated key {listed(twice)}")
    if any(info.compress_type != zipfile.ZIP_STORED for info in members):
        raise ValueError("it is compressed, which hides its true size: write it with np.savez")
    if (declared := sum(info.file_size for info in members)) > file_size:
        raise ValueError(f"it declares {declared:,} bytes, but has only {file_size:,}")


def _declared_shape(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Shape:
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
    return tuple(shape)


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Array:
    with archive.open(info) as member:  # Reading its last byte makes zipfile check its checksum.
        array: Array = np.lib.format.read_array(member, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _value_of(name: str, array: Array) -> Any:
    if array.dtype.kind != "S":
        return array if array.ndim else array.item()
    try:
        return json_files.decoded(array.item())
    except ValueError as error:
        raise ValueError(f"in {name!r:.80}, {error}") from None
