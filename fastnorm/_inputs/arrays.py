"""Converts any array-like to a NumPy array with its mask, and gives results that mask."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.pieces import Values
from .._core.types import Array
from . import tensors
from .checks import check_dtype
from .encoding import Encoding
from .kinds import MASKED, Kind, kind_of, refuse

_NOT_ARRAYS = {Kind.OTHER, Kind.LOADER, Kind.SPARSE, Kind.XARRAY_DATASET, Kind.MAPPING}
_NOT_ARRAYS |= {Kind.POLARS_LAZY, Kind.ARROW_DATASET, Kind.ARROW_STREAM, Kind.SPARK}
_MAY_BE_ENCODED = {Kind.XARRAY, Kind.HDF5, Kind.ZARR}  # with fill values or packing
_PLAIN_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64}
_MAX_NESTING = 8  # of sequences other than lists and tuples


def as_array(X: Any, name: str = "X", stack: bool = False) -> Array:
    """Return a plain or masked array of any dtype. Only `stack` allows a list of 2-D arrays."""
    if type(X) is np.ndarray:
        return X
    kind = kind_of(X)
    if kind is Kind.TENSOR:
        return tensors.as_array(X, name)
    if kind is Kind.ASTROPY_MASKED:
        return np.ma.MaskedArray(np.asarray(X.unmasked), X.mask)
    if kind is Kind.SEQUENCE:
        return _from_sequence(X, name, stack)
    if kind in _NOT_ARRAYS:
        refuse(X, name)
    if kind in _MAY_BE_ENCODED and (encoding := Encoding.of(X)).changes_values:
        data, mask = encoding.decoded(np.asarray(X))
        return data if mask is None else np.ma.MaskedArray(data, mask)
    # Converting these two with __array__ would drop the mask.
    if kind is Kind.DASK:
        X = X.compute()
    elif kind is Kind.NETCDF:
        X = X[...]
    array: Array = np.asanyarray(X)
    if kind_of(array) is Kind.ASTROPY_MASKED:
        return as_array(array, name)
    if kind_of(array) is Kind.MASKED and (kind is Kind.MASKED or np.ma.is_masked(array)):
        return array
    return np.asarray(array)


def values_of(array: Array) -> Values:
    if type(array) is np.ndarray:
        return Values(array)
    data, mask = np.asarray(np.ma.getdata(array)), np.ma.getmask(array)
    return Values(data, None if mask is np.ma.nomask else np.asarray(mask))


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
    _refuse_records(items, name)
    _refuse_endless_nesting(items, name)
    items = items if isinstance(items, list | tuple) else list(items)
    is_plain = set(map(type, items)) <= {list, *_PLAIN_NUMBERS}
    if not (is_plain or stack) and any(len(getattr(item, "shape", ())) > 1 for item in items):
        raise ValueError(
            f"{name} is a list of arrays, which is ambiguous: use np.stack if each is one "
            "example, or stats_from_batches if each is a batch"
        )
    try:
        if not _may_hold_masks(items):
            return np.asarray(items)
        rows = [as_array(item, name, stack=True) for item in items]
        is_masked = any(type(row) is not np.ndarray for row in rows)
        return np.ma.stack(rows) if is_masked else np.stack(rows)
    except ValueError as error:
        raise ValueError(f"{name} is ragged: give all its rows the same length") from error


def _refuse_records(X: Any, name: str) -> None:
    """Refuse a list of dicts, and a PyTorch data set whose items have parts such as (x, y)."""
    if isinstance(X, list | tuple) and X and kind_of(X[0]) is Kind.MAPPING:
        raise TypeError(f"{name} is a list of dicts: pass pandas.DataFrame({name})")
    dataset = getattr(sys.modules.get("torch.utils.data"), "Dataset", ())
    first = X[0] if isinstance(X, dataset) and len(X) else None
    if not isinstance(first, tuple | Mapping):
        return
    if hasattr(X, "tensors"):
        hint = f"pass {name}.tensors[0]"
    else:
        key = next(iter(first), 0) if isinstance(first, Mapping) else 0
        hint = f"pass stats_from_batches(DataLoader({name}, batch_size=1024), key={key!r}) to fit"
    raise TypeError(
        f"{name} is a {type(X).__name__} whose items have parts, such as (x, y), and only one can "
        f"be scaled: {hint}"
    )


def _refuse_endless_nesting(X: Any, name: str) -> None:
    """Refuse an object whose items are objects like itself: NumPy would descend for minutes."""
    item, depth = X, 0
    for _ in range(64):  # NumPy's most dimensions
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
        if kind in MASKED or kind in _MAY_BE_ENCODED or kind in (Kind.NETCDF, Kind.DASK):
            return True
        if kind is Kind.SEQUENCE and _may_hold_masks(item):
            return True
        if kind is Kind.TENSOR:
            tensors.refuse_tracing(item, "X")
    return False


def wrap_like(array: Array, result: Array) -> Array:
    """Give a new result a copy of the mask of the array that it came from, if that has one."""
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
    """Update a tensor's version or a masked array's mask after a write. Repeating it is safe."""
    kind = kind_of(out)
    if kind is Kind.TENSOR and not out.is_inference():
        # Without this, autograd would silently use the overwritten values.
        sys.modules["torch"].autograd.graph.increment_version(out)
    if kind not in MASKED or (kind is Kind.MASKED and np.ma.getmask(out) is mask):
        return
    new_mask = False if mask is None else mask
    if not np.any(out.mask != new_mask):
        return
    if kind is Kind.ASTROPY_MASKED or out.mask is np.ma.nomask:
        out.mask = new_mask
    else:
        # A view shares its values and mask with its parent. Any other array that shares the mask
        # has its own values, and must be left alone.
        if not np.may_share_memory(out.mask, np.ma.getmask(out.base)):
            out.unshare_mask()
        out.mask[...] = new_mask
