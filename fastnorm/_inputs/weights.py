"""Checks example weights, without copying them."""

from typing import Any, NamedTuple

from .._core.pieces import Piece, Reduction
from .._core.types import Shape
from .._kernels import bindings
from .arrays import unmasked
from .registry import STORES, Kind, kind_of


def shaped_weights(weights: Any, shape: Shape) -> Any:
    """Weights that broadcast to the `shape` of the example axes: an array, or still a store or
    Dask array."""
    if isinstance(weights, str):
        raise TypeError(f"weights={weights!r} names a column, but this data has none: pass numbers")
    kind = kind_of(weights)
    if not (kind is Kind.DASK or (kind in STORES and weights.shape == shape)):
        weights = unmasked(weights, "weights", "use weights.filled(0)")
    sizes = zip(weights.shape, shape, strict=False)
    if len(weights.shape) != len(shape) or any(size not in (1, full) for size, full in sizes):
        raise ValueError(
            f"weights must have the shape of the example axes, {shape}, got {weights.shape}"
        )
    return weights


class WeightSum(NamedTuple):
    total: float = 0.0
    has_shares: bool = False  # whether some weight lies between 0 and 1

    def check(self, repeats: int = 1) -> None:
        """For all the weights, each of which holds for so many examples."""
        if self.total == 0:
            raise ValueError("weights are all zero: at least one must be positive")
        if self.total * repeats > 1e307:
            raise ValueError("the sum of the weights is too large for float64: scale them down")


class WeightCheck(Reduction[WeightSum]):
    """Its pieces are the weights themselves, taken as one feature."""

    def empty(self) -> WeightSum:
        return WeightSum()

    def of(self, piece: Piece) -> WeightSum:
        found, count = bindings.measure(piece), piece.example_count
        if found.count[0] < count:
            raise ValueError("weights must be finite, got NaN, infinity or masked entries")
        if (least := found.min[0]) < 0:
            raise ValueError(f"weights must not be negative, got {least}")
        if least == 0 and piece.values.data.dtype.kind not in "iub":
            # Weighted by themselves, their minimum is the least that is positive.
            examples = piece.examples._replace(weights=piece.values.data)
            least = bindings.measure(piece._replace(examples=examples)).min[0]
        return WeightSum(float(found.mean[0]) * count, bool(0 < least < 1))

    def merge(self, a: WeightSum, b: WeightSum) -> WeightSum:
        return WeightSum(a.total + b.total, a.has_shares or b.has_shares)
