"""Checks `weights` and `where`, which say how much each value counts."""

from typing import Any, NamedTuple

import numpy as np

from .._core.pieces import Piece, Reduction
from .._core.types import ALL, Array, Shape
from .._scaling.moments import measure
from .arrays import as_array, unmasked
from .kinds import STORES, Kind, kind_of


def shaped_weights(weights: Any, shape: Shape) -> Any:
    """Check that the weights broadcast to the example axes. Stored or lazy ones stay so."""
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
    has_shares: bool = False  # Whether some weight lies between 0 and 1.

    def check(self, repeats: int = 1) -> None:
        """Check the sum of all the weights, each of which holds for `repeats` examples."""
        if self.total == 0:
            raise ValueError("weights are all zero: at least one must be positive")
        if self.total * repeats > 1e307:
            raise ValueError("the sum of the weights is too large for float64: scale them down")


class WeightCheck(Reduction[WeightSum]):
    """Checks and sums weights. Its pieces are the weights themselves, taken as one feature."""

    def empty(self) -> WeightSum:
        return WeightSum()

    def of(self, piece: Piece) -> WeightSum:
        moments, count = measure(piece), piece.example_count
        if moments.count[0] < count:
            raise ValueError("weights must be finite, got NaN, infinity or masked entries")
        least = moments.min[0]
        if least < 0:
            raise ValueError(f"weights must not be negative, got {least}")
        if least == 0 and piece.values.data.dtype.kind not in "iub":
            # Weighted by themselves, their minimum is the least that is positive.
            examples = piece.examples._replace(weights=piece.values.data)
            least = measure(piece._replace(examples=examples)).min[0]
        return WeightSum(float(moments.mean[0]) * count, bool(0 < least < 1))

    def merge(self, a: WeightSum, b: WeightSum) -> WeightSum:
        return WeightSum(a.total + b.total, a.has_shares or b.has_shares)


def mask_from(where: Any, shape: Shape) -> Array:
    """Return a mask that is true for the entries to leave out, broadcast to the data's `shape`.

    It is a copy of `where`, so no write to `out` can change it.
    """
    if kind_of(where) is Kind.OTHER:
        raise TypeError(f"where must be an array of bools, got {type(where).__name__}")
    kept = as_array(where, "where")
    if kept.dtype.kind == "O":
        raise TypeError("where must hold bools, got objects: fill any nulls, then astype(bool)")
    if kept.dtype.kind != "b":
        raise TypeError(
            f"where must hold bools, got {kept.dtype}: pass a comparison, such as mask != 0"
        )
    kept = unmasked(kept, "where", "use where.filled(False)")
    if not _broadcasts(kept.shape, shape):
        more = len(shape) - kept.ndim
        if more > 0 and _broadcasts(kept.shape + (1,) * more, shape):
            hint = f"pass where[...{', None' * more}]"
        else:
            hint = "as in NumPy, its last axes go with the data's last, and have their lengths or 1"
        raise ValueError(
            f"where has shape {kept.shape}, which does not broadcast to the data's {shape}: {hint}"
        )
    distinct: Any = (*(ALL if step else slice(1) for step in kept.strides), ...)
    return np.broadcast_to(~kept[distinct], shape)


def _broadcasts(shape: Shape, target: Shape) -> bool:
    sizes = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, full) for size, full in sizes)
