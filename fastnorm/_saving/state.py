"""The plain, versioned state in which scalers and statistics are saved and pickled.

docs/saved-files.md describes it. A change to it needs a new VERSION and a migration.
"""

import math
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

from .._core.dimensions import Auxiliary, Dims
from .._core.features import Features
from .._core.text import listed, repeated
from .._core.types import Array

VERSION = 4
MAX_DIMENSIONS = 32

State: TypeAlias = dict[str, Any]

_HEADER = ("format", "version", "axis", "shape", "feature_names", "dims", "units")
_OPTIONAL = ("dims", "units", "bounds", "group_types", "weights_below_one")
_DIMS = ("examples", "features", "coords")


def header(kind: str, features: Features) -> State:
    """The keys that all saved things have."""
    axis, shape, names, dims, units = features
    state: State = {
        "format": kind,
        "version": VERSION,
        "axis": list(axis) if isinstance(axis, tuple) else axis,
        "shape": list(shape),
        "feature_names": None if names is None else list(names),
    }
    if units is not None:
        state["units"] = units
    if dims:
        coords = [None if own is None else list(own) for own in dims.coords]
        state["dims"] = {
            "examples": [*dims.examples],
            "features": [*dims.features],
            "coords": coords,
        }
        if dims.auxiliary:
            state["dims"]["auxiliary"] = [
                each._asdict() | {"labels": list(each.labels)} for each in dims.auxiliary
            ]
    return state


def with_lists(state: State) -> State:
    """Turn its arrays into lists, with None for each number that is not finite."""
    arrays = {key: value for key, value in state.items() if isinstance(value, np.ndarray)}
    return state | {key: _as_list(array) for key, array in arrays.items()}


def _as_list(array: Array) -> Any:
    return (array if np.isfinite(array).all() else np.ma.masked_invalid(array)).tolist()


def read_header(state: State, kind: str, fields: Collection[str]) -> Features:
    if state.get("format") != kind:
        raise ValueError(f"expected the format {kind!r}")
    version = state.get("version")
    if type(version) is not int or version < 1:
        raise ValueError("'version' must be a positive integer")
    if version > VERSION:
        raise ValueError(
            f"format version {version} is newer than this fastnorm reads ({VERSION}): upgrade it"
        )
    keys = [*_HEADER, *fields]
    if missing := [key for key in keys if key not in state and key not in _OPTIONAL]:
        raise ValueError(f"missing key {listed(missing)}")
    if unknown := [key for key in state if key not in keys]:
        raise ValueError(f"unknown key {listed(unknown)}")
    axis, shape = state["axis"], state["shape"]
    if not _are_sizes(shape):
        raise ValueError(f"'shape' must be a list of at most {MAX_DIMENSIONS} sizes")
    if axis is not None and not _are_sizes(axis if isinstance(axis, list) else [axis]):
        raise ValueError("'axis' must be null, an axis or a list of axes")
    if not isinstance(units := state.get("units"), str | None):
        raise ValueError("'units' must be text")
    features = Features.declared(axis, tuple(shape), state["feature_names"])
    dims = _read_dims(state["dims"], shape) if "dims" in state else None
    return features._replace(dims=dims, units=units)


def _read_dims(saved: Any, shape: list[int]) -> Dims:
    if not isinstance(saved, dict) or set(saved) - {"auxiliary"} != set(_DIMS):
        raise ValueError(f"'dims' must have the keys {listed(_DIMS)}")
    examples, features, coords = lists = [saved[key] for key in _DIMS]
    if not all(isinstance(own, list) for own in lists) or not len(features) == len(coords) == len(
        shape
    ):
        raise ValueError("'dims' must have lists, with a name and coordinates for each of 'shape'")
    if (
        not examples
        or set(map(type, examples + features)) != {str}
        or repeated(examples + features)
    ):
        raise ValueError("'dims' must name each dimension once, in text")
    coords = [
        None if labels is None else _read_labels(labels, "coords", size)
        for labels, size in zip(coords, shape, strict=True)
    ]
    auxiliary = _read_auxiliary(saved.get("auxiliary", []), dict(zip(features, shape, strict=True)))
    return Dims(tuple(examples), tuple(features), tuple(coords), auxiliary)


def _read_auxiliary(saved: Any, sizes: dict[str, int]) -> tuple[Auxiliary, ...]:
    types = dict(zip(Auxiliary._fields, (str, str, bool, list), strict=True))
    if not isinstance(saved, list) or not all(
        isinstance(each, dict) and {key: type(each[key]) for key in each} == types for each in saved
    ):
        raise ValueError(f"'auxiliary' must be a list of objects with {listed(Auxiliary._fields)}")
    found = [Auxiliary(**each) for each in saved]
    names = [*sizes, *(each.name for each in found)]
    if repeated(names) or not all(each.dim in sizes for each in found):
        raise ValueError("each of 'auxiliary' must have its own name, and a 'dim' of 'features'")
    return tuple(
        each._replace(labels=_read_labels(each.labels, "labels", sizes[each.dim])) for each in found
    )


def _read_labels(labels: Any, key: str, size: int) -> tuple[Any, ...]:
    _items({key: labels}, key, size, {int, float, str, bool}, what="numbers or text")
    if not all(math.isfinite(label) for label in labels if type(label) is float):
        raise ValueError(f"{key!r} holds a number that is not finite in float64")
    return tuple(labels)


def _are_sizes(items: object) -> bool:
    return (
        isinstance(items, list)
        and len(items) <= MAX_DIMENSIONS
        and all(type(item) is int and 0 <= item < 2**63 for item in items)
    )


def _items(state: State, key: str, size: int, types: set[type], *, what: str) -> list[Any]:
    items = state[key]
    if not isinstance(items, list) or not set(map(type, items)) <= types:
        raise ValueError(f"{key!r} must be a flat list of {what}")
    if len(items) != size:
        raise ValueError(f"{key!r} has {len(items)} values, but 'shape' calls for {size}")
    return items


def _is_array(items: object, dtype: type, size: int) -> bool:
    """An archive has arrays where JSON has lists."""
    return isinstance(items, np.ndarray) and items.dtype == dtype and items.shape == (size,)


def read_flags(state: State, key: str, size: int) -> Array:
    if _is_array(state[key], bool, size):
        return np.array(state[key])
    return np.array(_items(state, key, size, {bool}, what="true and false"), bool)


def read_numbers(state: State, key: str, size: int, null: float | None = None) -> Array:
    """Finite numbers; JSON's null becomes `null` where one is given."""
    if _is_array(state[key], np.float64, size):
        numbers = np.array(state[key])
        is_null = null is not None and (np.isnan(numbers) if math.isnan(null) else numbers == null)
    else:
        types = {int, float} if null is None else {int, float, type(None)}
        items = _items(state, key, size, types, what="numbers")
        is_null = null is not None and np.array([item is None for item in items], bool)
        try:
            numbers = np.array([null if item is None else item for item in items], np.float64)
        except OverflowError:
            numbers = np.array(math.inf)
    if not (np.isfinite(numbers) | is_null).all():
        raise ValueError(f"{key!r} holds a number that is not finite in float64")
    return numbers
