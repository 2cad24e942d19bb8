"""Type aliases, and the arithmetic of shapes and positions."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

ALL = slice(None)

Array: TypeAlias = NDArray[Any]
Table: TypeAlias = NDArray[np.float64]  # a row for each quantity, a column for each feature
Flags: TypeAlias = NDArray[np.bool_]
Axes: TypeAlias = tuple[int, ...]
Shape: TypeAlias = tuple[int, ...]
Region: TypeAlias = tuple[slice, ...]  # a slice of each axis
Positions: TypeAlias = Array | slice  # some of the features, counted in C order
Threads: TypeAlias = Callable[[], int]  # returns the thread limit, which a small job never needs


def is_wide_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu" and dtype.itemsize == 8


def feature_shape(shape: Shape, axes: Axes) -> Shape:
    if axes == (0,):
        return shape[1:]
    return tuple([size for axis, size in enumerate(shape) if axis not in axes])


def example_shape(shape: Shape, axes: Axes) -> Shape:
    return tuple([shape[axis] for axis in axes])


def as_indices(positions: Positions, features: int) -> Array:
    return np.arange(*positions.indices(features)) if isinstance(positions, slice) else positions


def inverse_of(order: Any) -> Any:
    """Return the permutation that undoes this one. `ALL` undoes itself."""
    if isinstance(order, slice):
        return order
    inverse = np.empty(len(order), np.int64)
    inverse[order] = np.arange(len(order))
    return inverse


def joined(parts: Sequence[tuple[Positions, Array]]) -> Array:
    """Join tables that each have some of the features along their last axis, by their positions."""
    positions, first = parts[0]
    if positions is ALL:
        return first
    table = np.empty((*first.shape[:-1], sum(part.shape[-1] for _, part in parts)), first.dtype)
    for positions, part in parts:
        table[..., positions] = part
    return table
