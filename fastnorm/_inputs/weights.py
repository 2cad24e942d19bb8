"""Checks example weights, without copying them."""

from typing import Any

from .._core.types import Shape
from .._kernels.moments import Moments
from .arrays import unmasked
from .registry import STORES, Kind, kind_of


def shaped_weights(weights: Any, shape: Shape) -> Any:
    """Weights that broadcast to the `shape` of the example axes: an array, or still a store or
    Dask array."""
    kind = kind_of(weights)
    if not (kind is Kind.DASK or (kind in STORES and weights.shape == shape)):
        weights = unmasked(weights, "weights", "use weights.filled(0)")
    sizes = zip(weights.shape, shape, strict=False)
    if len(weights.shape) != len(shape) or any(size not in (1, full) for size, full in sizes):
        raise ValueError(
            f"weights must have the shape of the example axes, {shape}, got {weights.shape}"
        )
    return weights


def check_weight_values(found: Moments, size: int, examples: int) -> None:
    """From the moments of all `size` weights, taken as one feature."""
    if found.count[0] < size:
        raise ValueError("weights must be finite, got NaN, infinity or masked entries")
    if found.min[0] < 0:
        raise ValueError(f"weights must not be negative, got {found.min[0]}")
    if found.max[0] == 0:
        raise ValueError("weights are all zero: at least one must be positive")
    if float(found.mean[0]) * examples > 1e307:
        raise ValueError("the sum of the weights is too large for float64: scale them down")
