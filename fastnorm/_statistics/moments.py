"""Counts, means, variances and extremes, of all examples or of each group."""

from typing import Any, TypeAlias

import numpy as np

from .._core.pieces import Labels, Piece, Reduction
from .._core.types import ALL, Positions, as_indices
from .._kernels import bindings
from .._kernels.moments import Moments

Located: TypeAlias = tuple[Positions, Moments]  # which features, and their moments


class MomentReduction(Reduction[Located]):
    def __init__(self, features: int, *, sums: bool = True, extremes: bool = True) -> None:
        self.features, self.sums, self.extremes = features, sums, extremes

    def empty(self) -> Located:
        return ALL, Moments.of(self.features)

    def of(self, piece: Piece) -> Located:
        return piece.positions, bindings.measure(piece, sums=self.sums, extremes=self.extremes)

    def merge(self, a: Located, b: Located) -> Located:
        (_, total), (positions, more) = a, b
        total.merge_in(more, positions if total.count.size == self.features else ALL)
        return a


class GroupedMoments(MomentReduction):
    """Counts each feature of each group as a feature of its own, one group after another. One
    more group at the end stays empty until it is `pooled`."""

    def __init__(self, features: int, labels: Labels, *, sums: bool = True) -> None:
        self.groups, self.width = len(labels.groups) + 1, features
        super().__init__(self.groups * features, sums=sums)

    def pooled(self, total: Located) -> Moments:
        """The finished moments, whose last group is all examples together."""
        total[1].pool(self.groups)
        return total[1]

    def of(self, piece: Piece) -> Located:
        found = bindings.measure_groups(piece, self.groups, sums=self.sums)
        if (positions := piece.positions) is not ALL:
            starts = np.arange(0, self.features, self.width)
            positions = np.add.outer(starts, as_indices(positions, self.width)).ravel()
        return positions, found


def unmasked_count(piece: Piece) -> Any:
    """How many entries each feature has that are not masked, usable or not."""
    mask = piece.values.mask
    return piece.example_count - (0 if mask is None else mask.sum(piece.examples.axes).ravel())
