"""A state is the dict of plain values that is saved or pickled. This converts its arrays."""

import math
from typing import Any, TypeAlias

import numpy as np

from .._core.types import Array

State: TypeAlias = dict[str, Any]


def with_lists(state: State) -> State:
    """Return the state with lists for its arrays, and None for each number that is not finite."""
    lists = {}
    for key, value in state.items():
        if isinstance(value, np.ndarray):
            is_finite = np.isfinite(value).all()
            lists[key] = (value if is_finite else np.ma.masked_invalid(value)).tolist()
    return state | lists


def check_list(items: Any, key: str, size: int, types: set[type], *, what: str) -> None:
    if not isinstance(items, list) or not set(map(type, items)) <= types:
        raise ValueError(f"{key!r} must be a flat list of {what}")
    if len(items) != size:
        raise ValueError(f"{key!r} has {len(items)} values, but 'shape' calls for {size}")


def _check_array(items: Array, key: str, size: int, kinds: str) -> None:
    """Check an array, which an .npz file and the record of an in-place call have for a list."""
    if items.dtype.kind not in kinds or items.shape != (size,):
        what = f"{items.dtype} of shape {items.shape!s:.80}"
        wanted = "bools" if kinds == "b" else "numbers"
        raise ValueError(f"{key!r} holds {what}, but 'shape' calls for {size} {wanted}")


def read_flags(items: Any, key: str, size: int) -> Array:
    if isinstance(items, np.ndarray):
        _check_array(items, key, size, "b")
        return items.view(np.uint8).astype(bool)
    check_list(items, key, size, {bool}, what="true and false")
    return np.array(items, bool)


def read_numbers(items: Any, key: str, size: int, null: float | None = None) -> Array:
    """Return an array of finite numbers, which may be `items` itself. If `null` is given, it takes
    the place of JSON's null."""
    if isinstance(items, np.ndarray):
        _check_array(items, key, size, "fi")
        numbers = items.astype(np.float64, copy=False)
        is_valid = np.isfinite(numbers)
        if null is not None and not is_valid.all():
            is_valid |= np.isnan(numbers) if math.isnan(null) else numbers == null
    else:
        types = {int, float} if null is None else {int, float, type(None)}
        check_list(items, key, size, types, what="numbers")
        try:
            numbers = np.array([null if item is None else item for item in items], np.float64)
        except OverflowError:  # an integer beyond float64
            numbers = np.array(math.inf)
        is_valid = np.isfinite(numbers) | np.array([item is None for item in items], bool)
    if not is_valid.all():
        raise ValueError(f"{key!r} holds a number that is not finite in float64")
    return numbers
