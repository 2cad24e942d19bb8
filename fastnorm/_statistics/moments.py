"""Counts, means, variances and extremes."""

import math
from typing import NamedTuple

import numpy as np

from .._core.types import Array, Piece, Positions, example_shape
from .._kernels import cells, dense
from .._kernels.moments import Moments


class MomentReduction(NamedTuple):
    features: int
    sums: bool = True
    extremes: bool = True

    def empty(self) -> tuple[Positions, Moments]:
        return slice(None), Moments.of(self.features)

    def wants(self, positions: Positions) -> bool:
        return True

    def of(self, piece: Piece) -> tuple[Positions, Moments]:
        values, axes, weights, positions, threads = piece
        if isinstance(values, cells.Compressed):
            return positions, cells.measure_sparse(values, weights, self.sums)
        return positions, dense.measure(values, axes, weights, self.sums, self.extremes, threads)

    def merge(
        self, a: tuple[Positions, Moments], b: tuple[Positions, Moments]
    ) -> tuple[Positions, Moments]:
        (positions, total), (within, more) = a, b
        size = total.count.size
        if size < self.features or (size == more.count.size and isinstance(within, slice)):
            return positions, total.merged(more)
        total.put(within, total.take(within).merged(more))
        return a


class UnmaskedCount(NamedTuple):
    """How many entries each feature has that are not masked, usable or not."""

    features: int

    def empty(self) -> Array:
        return np.zeros(self.features)

    def wants(self, positions: Positions) -> bool:
        return True

    def of(self, piece: Piece) -> Array:
        (data, mask), counts = piece.values, self.empty()
        counts[piece.positions] = math.prod(example_shape(data.shape, piece.axes))
        if mask is not None:
            counts[piece.positions] -= mask.sum(piece.axes).ravel()
        return counts

    def merge(self, a: Array, b: Array) -> Array:
        total: Array = a + b
        return total
