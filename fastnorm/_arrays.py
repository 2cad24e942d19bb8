"""Checks arrays in memory, coming in and going out. Nothing here copies an array."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _tensors
from ._engine import Array, Shape, Values
from ._extras import is_instance

_OVERLAP_EFFORT: Any = 10**6  # an exact answer can take exponential time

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


def is_masked(value: object) -> bool:
    return is_instance(value, "numpy.ma", "MaskedArray")


def check_dtype(dtype: np.dtype[Any], name: str = "X") -> None:
    if dtype.kind not in "fiub" or dtype.char == "g":
        held = _REFUSED.get(dtype.kind, "an unknown type")
        raise TypeError(f"expected real numbers, but {name} has dtype {dtype} and holds {held}")


def as_values(X: Any, name: str = "X") -> Values:
    values = Values(X) if type(X) is np.ndarray else _unwrap(X, name)
    check_dtype(values.data.dtype, name)
    return values


def _unwrap(X: Any, name: str) -> Values:
    if is_masked(X):
        return Values(np.asarray(X.data), None if X.mask is np.ma.nomask else X.mask)
    if _tensors.is_tensor(X):
        return Values(_tensors.as_array(X, name))
    if is_instance(X, "scipy.sparse", "spmatrix", "sparray"):
        raise TypeError(f"{name} is sparse: pass {name}.toarray(), or use fastnorm.preprocessing")
    if isinstance(X, Iterator):
        raise TypeError(f"{name} is an iterator, not an array: use fastnorm.stats_from_batches")
    if isinstance(X, list | tuple):
        return _from_list(X, name)
    return Values(np.asarray(X))


def _from_list(items: Any, name: str) -> Values:
    arrays = [item for item in items if type(item) not in (float, int, list)]
    if any(len(getattr(item, "shape", ())) > 1 for item in arrays):
        raise ValueError(
            f"{name} is a list of arrays, which is ambiguous: use np.stack if each is one "
            "example, or stats_from_batches if each is a batch"
        )
    try:
        if any(is_masked(item) for item in arrays):
            return _unwrap(np.ma.stack(items), name)
        return Values(np.asarray(items))
    except ValueError as error:
        raise ValueError(f"{name} is ragged: give all its rows the same length") from error


def _is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.char in "efd"


def result_dtype(source: np.dtype[Any], dtype: Any = None) -> np.dtype[Any]:
    if dtype is None:
        return np.dtype(source.char if source.kind == "f" else "d")
    try:
        chosen: np.dtype[Any] = np.dtype(_tensors.numpy_dtype(dtype))
        if _is_float(chosen):
            return chosen
    except TypeError:
        pass
    raise TypeError(f"dtype must be float16, float32 or float64, got {dtype!r}")


def check_out(out: Any, shape: Shape, dtype: Any, writable: bool) -> None:
    """The checks that hold for `out` in memory and on disk."""
    if not _is_float(out.dtype):
        raise TypeError(
            f"out must be float16, float32 or float64, got {out.dtype}: "
            "leave out `out` to get a new float array"
        )
    if dtype is not None and result_dtype(out.dtype, dtype).char != out.dtype.char:
        raise TypeError(f"dtype is {dtype} but out is {out.dtype}: pass only one of them")
    if out.shape != shape:
        raise ValueError(f"out must have the shape of the data, {shape}, got {out.shape}")
    if not writable:
        raise ValueError("out is read-only: make it writable, or leave out `out` for a new array")


def out_array(out: Any, shape: Shape, dtype: Any, source: Values | None) -> Array:
    """The memory of `out`, once it is certain that the result can go there."""
    if isinstance(out, np.ndarray):
        array = np.asarray(out)
    elif _tensors.is_tensor(out):
        array = _tensors.as_array(out, "out")
    else:
        raise TypeError(f"out must be an array, a tensor or a store, got {type(out).__name__}")
    check_out(array, shape, dtype, array.flags.writeable)
    if _overlaps_itself(array):
        raise ValueError("out overlaps itself, like a broadcast or sliding window: pass a copy")
    if source is not None:
        check_mask_kept(source, out)
        if source.data is not array and _overlap_partly(source.data, array):
            raise ValueError("out partly overlaps the data: pass out=X, or a separate array")
    return array


def check_mask_kept(source: Values, out: Any) -> None:
    if source.mask is not None and not is_masked(out) and source.mask.any():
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
        try:
            return np.shares_memory(a, b, max_work=_OVERLAP_EFFORT)
        except np.exceptions.TooHardError:
            return True
    first, second = _place_in_file(a), _place_in_file(b)
    if first is None or second is None or first[0] != second[0]:
        return False
    if first[1] == second[1] and _same_steps(a, b):
        return False
    (a_low, a_high), (b_low, b_high) = _reach(a, first[1]), _reach(b, second[1])
    return a_low < b_high and b_low < a_high


def _place_in_file(array: Array) -> tuple[str, int] | None:
    """Two maps of one file share their values without sharing addresses."""
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if not isinstance(root, np.memmap) or root.filename is None:
        return None
    return os.path.realpath(root.filename), root.offset + array.ctypes.data - root.ctypes.data


def _reach(array: Array, start: int) -> tuple[int, int]:
    spans = [stride * (size - 1) for stride, size in zip(array.strides, array.shape, strict=True)]
    backward, forward = sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)
    return start + backward, start + forward + array.itemsize


def wrap_like(X: Any, result: Array) -> Any:
    """A new result as the kind of array that X is."""
    if type(X) is np.ndarray:
        return result
    if is_masked(X):
        mask = X.mask if X.mask is np.ma.nomask else X.mask.copy(order="K")
        with np.errstate(over="ignore"):  # NumPy's default fill value is too large for float16
            fill = X.view().fill_value if X.dtype == result.dtype else None
            return np.ma.MaskedArray(result, mask, fill_value=fill, hard_mask=X.hardmask)
    return _tensors.from_array(result) if _tensors.is_tensor(X) else result


def mark_written(out: Any, mask: Array | None) -> None:
    """Keep what `out` knows about its values true. Repeating it does no harm."""
    if is_masked(out):
        if mask is None:
            if out.mask is not np.ma.nomask:
                out.mask[...] = False
        elif out.mask is np.ma.nomask:
            out.mask = mask
        else:
            out.mask[...] = mask
    elif _tensors.is_tensor(out):
        _tensors.mark_changed(out)
