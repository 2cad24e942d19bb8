"""Checks the types of data and results, and that `out` is safe to write."""

import os
from typing import Any

import numpy as np

from .._core.pieces import Values
from .._core.types import Array, Shape
from .._kernels.runtime.system import BFLOAT16
from . import tensors

_OVERLAP_EFFORT: Any = 10**6  # an exact answer can take exponential time

# A type from another library, such as ml_dtypes, may have the `char` or `kind` of one of NumPy's.
_FLOATS = {np.float16, np.float32, np.float64}
_INTEGERS = {np.dtype(char).type for char in "?" + np.typecodes["AllInteger"]}
_REFUSED = {
    "c": "complex numbers: scale the real and imaginary parts apart",
    "f": "long double: convert it with astype(np.float64)",
    "U": "text: convert it to numbers first",
    "S": "text: convert it to numbers first",
    "T": "text: convert it to numbers first",
    "M": "dates: convert them to numbers first, such as seconds since a start",
    "m": "time spans: divide them by a unit, such as np.timedelta64(1, 's')",
    "O": "Python objects: convert them with astype(float), with NaN for missing values",
    "V": "records: pass one field, such as X['name']",
}


class AtLeastFloat32:
    """As a `dtype`, it gives the default type but no 16-bit float. Those can hold scores, and are
    too coarse and too narrow for values in the data's own units."""


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    """As ml_dtypes has it, or as a tensor is viewed."""
    return dtype.name == "bfloat16" or dtype == BFLOAT16


def _is_float(dtype: np.dtype[Any]) -> bool:
    if dtype.type is np.longdouble:  # which is float64 on Windows and on Apple's ARM
        return dtype.itemsize == 8
    return dtype.type in _FLOATS or is_bfloat16(dtype)


def check_dtype(dtype: np.dtype[Any], name: str = "X") -> None:
    if dtype.type not in _FLOATS and dtype.type not in _INTEGERS and not _is_float(dtype):
        held = _REFUSED.get(dtype.kind, "an unknown type")
        if dtype.isbuiltin == 2:
            held = "another library's type: convert it with astype(np.float32)"
        raise TypeError(f"expected real numbers, but {name} has dtype {dtype} and holds {held}")


def result_dtype(
    source: np.dtype[Any], dtype: Any = None, for_tensor: bool = False
) -> np.dtype[Any]:
    if dtype is AtLeastFloat32:
        return np.dtype("f") if (usual := result_dtype(source)).itemsize == 2 else usual
    if dtype is None:
        if source.kind in "iub":
            return np.dtype("d")
        return source if source.isnative else source.newbyteorder()
    try:
        chosen: np.dtype[Any] = np.dtype(tensors.numpy_dtype(dtype))
        if _is_float(chosen) and (for_tensor or chosen != BFLOAT16):
            return chosen
    except TypeError:
        pass
    raise TypeError(f"dtype must be float16, bfloat16, float32 or float64, got {dtype!r}")


def check_out(out: Any, shape: Shape, dtype: Any) -> None:
    """The checks that hold for `out` in memory and on disk."""
    if not _is_float(out.dtype):
        raise TypeError(
            f"out must be float16, bfloat16, float32 or float64, got {out.dtype}: "
            "leave out `out` to get a new float array"
        )
    if dtype is not None:
        wanted = result_dtype(out.dtype, dtype, True)
        if (wanted.kind, wanted.itemsize) != (out.dtype.kind, out.dtype.itemsize):
            raise TypeError(f"dtype is {dtype} but out is {out.dtype}: pass only one of them")
    if out.shape != shape:
        raise ValueError(f"out must have the shape of the data, {shape}, got {out.shape}")


def check_writable(writable: bool) -> None:
    if not writable:
        raise ValueError("out is read-only: make it writable, or leave out `out` for a new array")


def check_apart(out: Array, data: Array | None) -> None:
    if _overlaps_itself(out):
        raise ValueError("out overlaps itself, like a broadcast or sliding window: pass a copy")
    if data is not None and data is not out and _overlap_partly(data, out):
        raise ValueError("out partly overlaps the data: pass out=X, or a separate array")


def check_out_array(out: Array, shape: Shape, dtype: Any, data: Array) -> None:
    check_out(out, shape, dtype)
    check_writable(out.flags.writeable)
    check_apart(out, data)


def check_mask_kept(source: Values, takes_masks: bool) -> None:
    if source.mask is not None and not takes_masks and source.mask.any():
        raise TypeError("the data has masked entries, so out must be a masked array too")


def _overlaps_itself(array: Array) -> bool:
    if array.flags.forc or array.size == 0:
        return False
    reach = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False


def _same_steps(a: Array, b: Array) -> bool:
    steps = zip(a.shape, a.strides, b.strides, strict=True)
    return a.itemsize == b.itemsize and all(size == 1 or s == t for size, s, t in steps)


def _overlap_partly(a: Array, b: Array) -> bool:
    if a.size == 0:
        return False
    if np.may_share_memory(a, b):
        if a.ctypes.data == b.ctypes.data and _same_steps(a, b):
            return False
        return share_memory(a, b)
    first, second = _place_in_file(a), _place_in_file(b)
    if first is None or second is None or first[0] != second[0]:
        return False
    if first[1] == second[1] and _same_steps(a, b):
        return False
    (a_low, a_high), (b_low, b_high) = _reach(a, first[1]), _reach(b, second[1])
    return a_low < b_high and b_low < a_high


def share_memory(a: Array, b: Array) -> bool:
    """It is also true where an exact answer would take too long."""
    try:
        return np.shares_memory(a, b, max_work=_OVERLAP_EFFORT)
    except np.exceptions.TooHardError:
        return True


def may_overlap(a: Array, b: Array) -> bool:
    """Whether they may share memory, or are maps of one file."""
    if np.may_share_memory(a, b):
        return True
    first, second = _place_in_file(a), _place_in_file(b)
    return first is not None and second is not None and first[0] == second[0]


def mapping_of(array: Array) -> "tuple[np.memmap[Any, Any], int] | None":
    """The memory map that the array is a view of, and the array's own offset in that file."""
    root = array
    owner: Any = array
    while owner is not None:  # as_strided puts an object of its own between two arrays
        root = owner if isinstance(owner, np.ndarray) else root
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    if not isinstance(root, np.memmap) or root.filename is None:
        return None
    return root, root.offset + array.ctypes.data - root.ctypes.data


def _place_in_file(array: Array) -> tuple[object, int] | None:
    """Two maps can overlap without sharing addresses."""
    if (mapping := mapping_of(array)) is None:
        return None
    root, offset = mapping
    return file_identity(root.filename), offset


def _reach(array: Array, start: int) -> tuple[int, int]:
    spans = [stride * (size - 1) for stride, size in zip(array.strides, array.shape, strict=True)]
    backward, forward = sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)
    return start + backward, start + forward + array.itemsize


def file_identity(path: Any) -> object:
    """The same for every name of a file, hard links included."""
    try:
        found = os.stat(path)
        if not found.st_ino:  # Windows may give a file in use no number, until it is opened
            with open(path, "rb") as file:
                found = os.fstat(file.fileno())
    except (OSError, ValueError):  # it was renamed or removed after it was opened
        return path
    return (found.st_dev, found.st_ino) if found.st_ino else os.path.realpath(path)
