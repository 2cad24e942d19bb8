"""Finds out whether arrays overlap, in memory or through a file that both of them map."""

import os
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._core.types import Array, Shape

_MAX_WORK: Any = 10**6  # an exact answer can take exponential time


def check_apart(out: Array, data: Array | None) -> None:
    """Raise unless `out` is either the very values of the data, or apart from them."""
    if _overlaps_itself(out):
        raise ValueError("out overlaps itself, like a broadcast or sliding window: pass a copy")
    if data is None or data is out:
        return
    pair = _with_common_addresses(data, out)
    if pair and not _same_values(*pair) and share_memory(*pair):
        raise ValueError("out partly overlaps the data: pass out=X, or a separate array")


def may_overlap(a: Array, b: Array) -> bool:
    """Return whether the arrays may share memory, or are maps of one file."""
    return _with_common_addresses(a, b) is not None


def share_memory(a: Array, b: Array) -> bool:
    """Return whether the arrays share memory, or True if an exact answer would take too long."""
    try:
        return np.shares_memory(a, b, max_work=_MAX_WORK)
    except np.exceptions.TooHardError:
        return True


def _overlaps_itself(array: Array) -> bool:
    if array.flags.forc or array.size == 0:
        return False
    span = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < span:
            return True
        span += stride * (size - 1)
    return False


def _same_values(a: Array, b: Array) -> bool:
    """Return whether two arrays of one shape have each value at the same address."""
    axes = zip(a.shape, a.strides, b.strides, strict=True)
    same_strides = all(size == 1 or a_stride == b_stride for size, a_stride, b_stride in axes)
    return same_strides and a.itemsize == b.itemsize and a.ctypes.data == b.ctypes.data


def _with_common_addresses(a: Array, b: Array) -> tuple[Array, Array] | None:
    """Return the arrays if they may share memory, their outlines if they map one file, or None."""
    if np.may_share_memory(a, b):
        return a, b
    first, second = memory_map_of(a), memory_map_of(b)
    if first is None or second is None:
        return None
    (a_map, a_offset), (b_map, b_offset) = first, second
    if file_identity(a_map.filename) != file_identity(b_map.filename):
        return None
    return (
        outline_in_file(a_offset, a.itemsize, a.shape, a.strides),
        outline_in_file(b_offset, b.itemsize, b.shape, b.strides),
    )


def outline_in_file(offset: int, itemsize: int, shape: Shape, strides: Shape) -> Array:
    """Return an array whose addresses stand for positions in a file. It must never be read."""
    interface = {
        "version": 3,
        "data": (offset + 1, True),  # NumPy takes address 0 for no data
        "typestr": f"|V{itemsize}",
        "shape": shape,
        "strides": strides,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def memory_map_of(array: Array) -> tuple[Any, int] | None:
    """Return the `np.memmap` that the array is a view of, and the array's offset in its file."""
    root = array
    owner: Any = array
    while owner is not None:  # as_strided puts an object of its own between two arrays
        root = owner if isinstance(owner, np.ndarray) else root
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    if not isinstance(root, np.memmap) or root.filename is None:
        return None
    return root, root.offset + array.ctypes.data - root.ctypes.data


def file_identity(path: Any) -> object:
    """Return something that is equal for every name of a file, hard links included."""
    try:
        status = os.stat(path)
        if not status.st_ino:  # Windows may give a file in use no number, until it is opened
            with open(path, "rb") as file:
                status = os.fstat(file.fileno())
    except (OSError, ValueError):  # it was renamed or removed after it was opened
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
