"""Cuts a stored array into pieces that are whole chunks and fit in memory."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .._engine import Array, Axes, Shape, feature_shape

Piece: TypeAlias = tuple[slice, ...]


class Pieces:
    """Blocks of `unit`s, grown along the axes in `order` until they hold about `values`."""

    def __init__(
        self, shape: Shape, unit: Sequence[int], order: Sequence[int], values: int
    ) -> None:
        extent = [max(1, min(step, size)) for step, size in zip(unit, shape, strict=True)]
        for axis in order:
            times = max(1, values // math.prod(extent))
            extent[axis] = max(1, min(shape[axis], extent[axis] * times))
        self.shape, self.extent, self.order = shape, tuple(extent), tuple(order)
        self.counts = [-(-size // step) for size, step in zip(shape, extent, strict=True)]

    def __len__(self) -> int:
        return math.prod(self.counts)

    def __getitem__(self, index: int) -> Piece:
        if not 0 <= index < len(self):
            raise IndexError(index)
        piece = [slice(0)] * len(self.shape)
        for axis in self.order:
            index, position = divmod(index, self.counts[axis])
            start = position * self.extent[axis]
            piece[axis] = slice(start, min(start + self.extent[axis], self.shape[axis]))
        return tuple(piece)


def shape_of(piece: Piece) -> Shape:
    return tuple(part.stop - part.start for part in piece)


def features_in(piece: Piece, shape: Shape, axes: Axes) -> Array | slice:
    """The columns of the per-feature tables that a piece covers."""
    parts = [part for axis, part in enumerate(piece) if axis not in axes]
    features = feature_shape(shape, axes)
    if len(parts) < 2:
        return parts[0] if parts else slice(None)
    grid = np.ix_(*(np.arange(part.start, part.stop) for part in parts))
    return np.ravel_multi_index(grid, features).ravel()
