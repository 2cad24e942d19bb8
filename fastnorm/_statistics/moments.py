"""Counts, means, variances and extremes, of all examples together."""

from typing import Any, TypeAlias

from .._core.pieces import Piece, Reduction
from .._core.types import ALL, Positions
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


def unmasked_count(piece: Piece) -> Any:
    """How many entries each feature has that are not masked, usable or not."""
    mask = piece.values.mask
    return piece.example_count - (0 if mask is None else mask.sum(piece.examples.axes).ravel())
