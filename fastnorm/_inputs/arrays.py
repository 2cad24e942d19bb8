"""Turns what the registry has recognized into an array in memory, with its mask, and back."""

import sys
from typing import Any

import numpy as np

from .._core.pieces import Values
from .._core.types import Array
from . import tensors
from .checks import check_dtype
from .encoding import Encoding
from .kinds import MASKED, Kind, kind_of, refuse

_NO_ARRAYS = {Kind.OTHER, Kind.LOADER, Kind.SPARSE, Kind.XARRAY_DATASET}
_NO_ARRAYS |= {Kind.POLARS_LAZY, Kind.ARROW_DATASET, Kind.ARROW_STREAM, Kind.SPARK}
_HAVE_ATTRIBUTES = {Kind.XARRAY, Kind.HDF5, Kind.ZARR}
_PLAIN_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64}
_MAX_NESTING = 8  # of sequences other than lists and tuples


def as_array(X: Any, name: str = "X", stack: bool = False) -> Array:
    """A plain or masked array of any dtype. With `stack`, a list of arrays is no error."""
    if type(X) is np.ndarray:
        return X
    kind = kind_of(X)
    if kind is Kind.TENSOR:
        return tensors.as_array(X, name)
    if kind is Kind.ASTROPY_MASKED:
        return np.ma.MaskedArray(np.asarray(X.unmasked), X.mask)
    if kind is Kind.SEQUENCE:
        return _from_sequence(X, name, stack)
    if kind in _NO_ARRAYS:
        refuse(X, name)
    if kind in _HAVE_ATTRIBUTES and (encoding := Encoding.of(X)).changes_values:
        data, mask = encoding.decoded(np.asarray(X))
        return data if mask is None else np.ma.MaskedArray(data, mask)
    # The __array__ of Dask and netCDF would drop the mask.
    loaded = X.compute() if kind is Kind.DASK else X[...] if kind is Kind.NETCDF else X
    array: Array = np.asanyarray(loaded)
    found = kind_of(array)
    if found is Kind.ASTROPY_MASKED:
        return as_array(array, name)
    if found is Kind.MASKED and (kind is Kind.MASKED or np.ma.is_masked(array)):
        return array
    return np.asarray(array)


def values_of(array: Array) -> Values:
    if type(array) is np.ndarray:
        return Values(array)
    mask: Any = np.ma.getmask(array)
    return Values(
        np.asarray(np.ma.getdata(array)), None if mask is np.ma.nomask else np.asarray(mask)
    )


def as_values(X: Any, name: str = "X") -> Values:
    values = values_of(as_array(X, name))
    check_dtype(values.data.dtype, name)
    return values


def out_array(out: Any) -> Array:
    if not (isinstance(out, np.ndarray) or kind_of(out) is Kind.TENSOR):
        raise TypeError(f"out must be an array, a tensor or a store, got {type(out).__name__}")
    return values_of(as_array(out, "out")).data


def unmasked(X: Any, name: str, hint: str = "fill them in") -> Array:
    data, mask = as_values(X, name)
    if mask is not None and mask.any():
        raise ValueError(f"{name} has masked entries: {hint}")
    return data


def _from_sequence(items: Any, name: str, stack: bool) -> Array:
    _check_ends_in_numbers(items, name)
    items = items if isinstance(items, list | tuple) else list(items)
    holds_arrays = not set(map(type, items)) <= {list, *_PLAIN_NUMBERS}
    if holds_arrays and not stack and any(len(getattr(i, "shape", ())) > 1 for i in items):
        raise ValueError(
            f"{name} is a list of arrays, which is ambiguous: use np.stack if each is one "
            "example, or stats_from_batches if each is a batch"
        )
    try:
        if not _may_hold_masks(items):
            return np.asarray(items)
        parts = [as_array(item, name, stack=True) for item in items]
        is_masked = any(type(part) is not np.ndarray for part in parts)
        return np.ma.stack(parts) if is_masked else np.stack(parts)
    except ValueError as error:
        raise ValueError(f"{name} is ragged: give all its rows the same length") from error


def _check_ends_in_numbers(X: Any, name: str) -> None:
    """Refuse an object whose items are objects like itself: NumPy would descend for minutes."""
    item, depth = X, 0
    for _ in range(64):
        if kind_of(item) is not Kind.SEQUENCE or len(item) == 0:
            return
        depth += not isinstance(item, list | tuple)
        if depth > _MAX_NESTING:
            break
        try:
            item = item[0]
        except (LookupError, TypeError, ValueError):
            break
    refuse(item, name)


def _may_hold_masks(items: Any) -> bool:
    if set(map(type, items)) <= _PLAIN_NUMBERS:
        return False
    for item in items:
        kind = kind_of(item)
        if kind in MASKED or kind in _HAVE_ATTRIBUTES or kind in (Kind.NETCDF, Kind.DASK):
            return True
        if kind is Kind.SEQUENCE and _may_hold_masks(item):
            return True
        if kind is Kind.TENSOR:
            tensors.refuse_tracing(item, "X")
    return False


def wrap_like(array: Array, result: Array) -> Array:
    """A new result, with the mask of the array that it came from."""
    if type(array) is np.ndarray:
        return result
    X: Any = array
    mask = X.mask if X.mask is np.ma.nomask else X.mask.copy(order="K")
    with np.errstate(over="ignore"):  # NumPy's default fill value is too large for float16
        # NumPy takes bfloat16 for bytes, and makes up a fill value that it then refuses.
        fill = X.view().fill_value if X.dtype == result.dtype and X.ndim else None
        fill = None if isinstance(fill, bytes) else fill
        return np.ma.MaskedArray(result, mask, fill_value=fill, hard_mask=X.hardmask)


def mark_written(out: Any, mask: Array | None) -> None:
    """After a write to `out`, update a tensor's version or a masked array's mask. It can be
    repeated."""
    kind = kind_of(out)
    if kind is Kind.TENSOR and not out.is_inference():
        # Without this, autograd would silently use the overwritten values.
        sys.modules["torch"].autograd.graph.increment_version(out)
    elif kind is Kind.MASKED and np.ma.getmask(out) is mask:
        return
    elif kind in MASKED and np.any(out.mask != (wanted := False if mask is None else mask)):
        if kind is Kind.ASTROPY_MASKED:
            out.mask = wanted
        elif out.mask is np.ma.nomask:
            out.mask = mask
        else:
            # A view shares values and mask with its parent. Any other user of the mask has its
            # own values, and must be left alone.
            if not np.may_share_memory(out.mask, np.ma.getmask(out.base)):
                out.unshare_mask()
            out.mask[...] = wanted
