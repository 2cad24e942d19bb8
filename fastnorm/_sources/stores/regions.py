"""Cuts a stored array into regions, each of whole chunks and small enough to be read as a piece."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..._core.optional import progress_bar
from ..._core.types import Array, Axes, Positions, Region, Shape, feature_shape

PIECE_BYTES = 16 * 2**20
MAPPED_PIECE_BYTES = 256 * 2**20  # such a piece is a view, so this only limits the wait for Ctrl-C


class Regions:
    """The regions that cover an array. Each is the shape `unit`, repeated along the axes in
    `order` as often as fits into `max_values`. They are numbered along the axes in that order."""

    def __init__(
        self, shape: Shape, unit: Sequence[int], order: Sequence[int], max_values: int
    ) -> None:
        extent = [max(1, min(step, size)) for step, size in zip(unit, shape, strict=True)]
        for axis in order:
            times = max(1, max_values // math.prod(extent))
            extent[axis] = max(1, min(shape[axis], extent[axis] * times))
        self.shape, self.extent, self.order = shape, tuple(extent), tuple(order)
        self.counts = [-(-size // step) for size, step in zip(shape, extent, strict=True)]

    def __len__(self) -> int:
        return math.prod(self.counts)

    def __getitem__(self, index: int) -> Region:
        if not 0 <= index < len(self):
            raise IndexError(index)
        region = [slice(0)] * len(self.shape)
        for axis in self.order:
            index, position = divmod(index, self.counts[axis])
            start = position * self.extent[axis]
            region[axis] = slice(start, min(start + self.extent[axis], self.shape[axis]))
        return tuple(region)

    def __iter__(self) -> Iterator[Region]:
        return map(self.__getitem__, range(len(self)))

    def with_progress(
        self, progress: bool, label: str, first: int = 0, stop: int | None = None
    ) -> Iterator[Region]:
        """Yield the regions from `first` to `stop`, under a progress bar if one is wanted."""
        done = sum(math.prod(shape_of(self[index])) for index in range(first))
        with progress_bar(progress, label, math.prod(self.shape), done=done) as advance:
            for index in range(first, len(self) if stop is None else stop):
                region = self[index]
                yield region
                advance(math.prod(shape_of(region)))


def shape_of(region: Region) -> Shape:
    return tuple(part.stop - part.start for part in region)


def buffer_view(buffer: Array, region: Region, order: Sequence[int]) -> Array:
    """View the start of a flat buffer in a region's shape. `order` has the innermost axis first."""
    shape, outermost_first = shape_of(region), order[::-1]
    flat = buffer[: math.prod(shape)].reshape([shape[axis] for axis in outermost_first])
    return flat.transpose(np.argsort(outermost_first))


def features_in(region: Region, shape: Shape, axes: Axes) -> Positions:
    """Return the positions of the features in a region, given the example `axes`."""
    parts = [part for axis, part in enumerate(region) if axis not in axes]
    if len(parts) < 2:
        return parts[0] if parts else slice(None)
    grid = np.ix_(*(np.arange(part.start, part.stop) for part in parts))
    return np.ravel_multi_index(grid, feature_shape(shape, axes)).ravel()
