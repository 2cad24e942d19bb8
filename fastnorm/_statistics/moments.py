"""Counts, means, variances and extremes, of all examples or of each group."""

from typing import TypeAlias

import numpy as np

from .._core.pieces import Compressed, Piece, Reduction
from .._core.types import ALL, Array, Positions, as_indices
from .._kernels import dense, groups, sparse
from .._kernels.moments import Moments

Located: TypeAlias = tuple[Positions, Moments]  # which features, and their moments


class MomentReduction(Reduction[Located]):
    def __init__(self, features: int, *, sums: bool = True, extremes: bool = True) -> None:
        self.features, self.sums, self.extremes = features, sums, extremes

    def empty(self) -> Located:
        return ALL, Moments.of(self.features)

    def of(self, piece: Piece) -> Located:
        if isinstance(piece.values, Compressed):
            return piece.positions, sparse.measure(
                piece.values, piece.examples.weights, sums=self.sums
            )
        return piece.positions, dense.measure(piece, sums=self.sums, extremes=self.extremes)

    def merge(self, a: Located, b: Located) -> Located:
        (_, total), (positions, more) = a, b
        total.merge_in(more, positions if total.count.size == self.features else ALL)
        return a


class GroupedMoments(MomentReduction):
    """Counts each feature of each group as a feature of its own, one group after another."""

    def __init__(self, features: int, groups: int, *, sums: bool = True) -> None:
        super().__init__(groups * features, sums=sums)
        self.groups, self.width = groups, features

    def of(self, piece: Piece) -> Located:
        found, positions = groups.measure(piece, self.groups, sums=self.sums), piece.positions
        if positions is not ALL:
            starts = np.arange(0, self.features, self.width)
            positions = np.add.outer(starts, as_indices(positions, self.width)).ravel()
        return positions, found


class UnmaskedCount(Reduction[Array]):
    """How many entries each feature has that are not masked, usable or not."""

    def __init__(self, features: int) -> None:
        self.features = features

    def empty(self) -> Array:
        return np.zeros(self.features)

    def of(self, piece: Piece) -> Array:
        counts = self.empty()
        counts[piece.positions] = piece.example_count
        if piece.values.mask is not None:
            counts[piece.positions] -= piece.values.mask.sum(piece.examples.axes).ravel()
        return counts

    def merge(self, a: Array, b: Array) -> Array:
        total: Array = a + b
        return total
