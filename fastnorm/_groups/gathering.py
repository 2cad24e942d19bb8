"""Prepares a piece for the jobs that copy out the values of one group at a time."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .._core.pieces import Columns, Labels, Piece, Series
from .._core.types import Array, Axes, example_shape, feature_shape, inverse_of
from .._kernels.groups.group_jobs import order_by_group

_CONVERTED_VALUES = 2**20  # NumPy converts about so many at a time, as Ctrl-C cannot stop it.
_LONG_COLUMN = 2**12  # Shorter columns are copied together, which is quicker than a job for each.


def series_of(labels: Labels) -> Series:
    """Find the examples of each group."""
    codes, groups, starts = labels
    if starts is None or len(codes) > len(groups):
        return Series(*order_by_group(labels.without_runs().codes, len(groups)))
    # Each group is one run.
    firsts, lengths = starts[:-1], starts[1:] - starts[:-1]
    if (codes[1:] > codes[:-1]).all():
        return Series(firsts, lengths, None)
    runs = inverse_of(codes)
    return Series(firsts.take(runs), lengths.take(runs), None)


def matrices_of(piece: Piece) -> Iterator[tuple[int, Array]]:
    """Yield a dense piece as matrices of native floats with a row for each example, and with each
    the position of its first feature in the piece. Masked values are NaN.

    They are views where that is possible, and otherwise copies of a few features.
    """
    (data, mask), axes = piece.values, piece.examples.axes
    if isinstance(data, Columns) and len(data.arrays[0]) >= _LONG_COLUMN:
        for feature, column in enumerate(data.arrays):
            column = column if mask is None else np.where(mask[:, feature], np.nan, column)
            yield feature, _as_floats(column[:, None])
        return
    data = np.asarray(data)
    if mask is None and _is_native_float(data) and _is_matrix(data, axes):
        yield 0, _examples_first(data, axes).reshape(piece.example_count, -1)
        return
    examples, features = piece.example_count, piece.feature_count
    step = max(1, _CONVERTED_VALUES // examples)
    for first in range(0, features, step):
        chosen = np.arange(first, min(first + step, features))
        matrix = _as_floats(_some_features(data, axes, chosen))
        if mask is not None:
            matrix[_some_features(mask, axes, chosen)] = np.nan
        yield first, matrix


def _is_native_float(array: Array) -> bool:
    return array.dtype.char in "fd" and array.dtype.isnative and array.flags.aligned


def _as_floats(array: Array) -> Array:
    if array.dtype.kind == "V":  # A bfloat16 is the top half of a float32.
        bits: Array = array.view("u2").astype("u4") << 16
        return bits.view("f4")
    return array if _is_native_float(array) else array.astype(np.float64)


def _is_matrix(array: Array, axes: Axes) -> bool:
    """Tell whether the example axes can be viewed as one, and likewise the others."""
    if array.ndim <= 2 and len(axes) == 1:
        return True
    for side in (example_shape, feature_shape):
        pairs = zip(side(array.shape, axes), side(array.strides, axes), strict=True)
        long_axes = [(size, stride) for size, stride in pairs if size > 1]
        if any(outer != math.prod(inner) for (_, outer), inner in pairwise(long_axes)):
            return False
    return True


def _examples_first(array: Array, axes: Axes) -> Array:
    return array.transpose(*axes, *feature_shape(tuple(range(array.ndim)), axes))


def _some_features(array: Array, axes: Axes, chosen: Array) -> Array:
    """Copy the features at these positions to the columns of a matrix."""
    # The new axis stands in for the features, where the data has no axis of them.
    array = np.moveaxis(array, axes, range(-len(axes), 0))[None]
    rows: Array = array[np.unravel_index(chosen, array.shape[: -len(axes)])]
    return rows.reshape(len(chosen), -1).T
