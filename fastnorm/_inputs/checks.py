"""Checks the types of data and results, and that `out` is safe to write."""

from typing import Any

import numpy as np

from .._core.pieces import Values
from .._core.types import Array, Shape
from .._kernels.runtime.system import BFLOAT16
from . import tensors
from .overlap import check_apart

# A type from another library, such as ml_dtypes, may have the `char` or `kind` of one of NumPy's.
_FLOATS = {np.float16, np.float32, np.float64}
_INTEGERS = {np.dtype(char).type for char in "?" + np.typecodes["AllInteger"]}
_HINTS = {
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
    """Pass this as a `dtype` to get the default type, but no 16-bit float. Those can hold scaled
    values, but are too coarse and too narrow for values in the data's original units."""


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    """Return whether it is ml_dtypes' bfloat16, or the type as which such a tensor is viewed."""
    return dtype.kind == "V" and (dtype.name == "bfloat16" or dtype == BFLOAT16)


def _is_float(dtype: np.dtype[Any]) -> bool:
    if dtype.type is np.longdouble:  # which is float64 on Windows and on Apple's ARM
        return dtype.itemsize == 8
    return dtype.type in _FLOATS or is_bfloat16(dtype)


def check_dtype(dtype: np.dtype[Any], name: str = "X") -> None:
    if dtype.type not in _FLOATS and dtype.type not in _INTEGERS and not _is_float(dtype):
        hint = _HINTS.get(dtype.kind, "an unknown type")
        if dtype.isbuiltin == 2:  # NumPy's mark of a user-defined type
            hint = "another library's type: convert it with astype(np.float32)"
        raise TypeError(f"expected real numbers, but {name} has dtype {dtype} and holds {hint}")


def result_dtype(
    source: np.dtype[Any], dtype: Any = None, for_tensor: bool = False
) -> np.dtype[Any]:
    """Return the type of a new result, for data of type `source` and the user's `dtype`."""
    if dtype is AtLeastFloat32:
        default = result_dtype(source)
        return np.dtype("f") if default.itemsize == 2 else default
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
    """Check the type and the shape of `out`, in memory or on disk."""
    if not _is_float(out.dtype):
        raise TypeError(
            f"out must be float16, bfloat16, float32 or float64, got {out.dtype}: "
            "leave out `out` to get a new float array"
        )
    if dtype is not None:
        wanted = result_dtype(out.dtype, dtype, for_tensor=True)
        if (wanted.kind, wanted.itemsize) != (out.dtype.kind, out.dtype.itemsize):
            raise TypeError(f"dtype is {dtype} but out is {out.dtype}: pass only one of them")
    if out.shape != shape:
        raise ValueError(f"out must have the shape of the data, {shape}, got {out.shape}")


def check_writable(writable: bool) -> None:
    if not writable:
        raise ValueError("out is read-only: make it writable, or leave out `out` for a new array")


def check_out_array(out: Array, shape: Shape, dtype: Any, data: Array) -> None:
    check_out(out, shape, dtype)
    check_writable(out.flags.writeable)
    check_apart(out, data)


def check_mask_kept(source: Values, takes_masks: bool) -> None:
    if source.mask is not None and not takes_masks and source.mask.any():
        raise TypeError("the data has masked entries, so out must be a masked array too")
