"""Checks example weights, without copying them."""

import math
from typing import Any

import numpy as np

from .._core.types import Axes, Shape
from .._inputs.arrays import unmasked
from .._inputs.indexes import warn_of_other_order
from .._inputs.registry import STORES, Kind, kind_of
from .._statistics.moments import MomentReduction
from .base import Source
from .opening import open_source


def checked_weights(weights: Any, source: Source, axes: Axes) -> Any:
    """The weights in the shape of the example axes: an array, or still a store or Dask array."""
    if weights is None:
        return None
    warn_of_other_order(weights, source.index)
    weights = source.aligned(weights, axes)
    expected = source.example_shape(axes)
    stays = kind_of(weights) is Kind.DASK or (
        kind_of(weights) in STORES and weights.shape == expected
    )
    if not stays:
        weights = unmasked(weights, "weights", "use weights.filled(0)")
    if not _broadcasts(weights.shape, expected):
        raise ValueError(
            f"weights must have the shape of the example axes, {expected}, got {weights.shape}"
        )
    if examples := math.prod(expected):
        _, found = open_source(weights).reduce(MomentReduction(1), tuple(range(len(expected))))
        if found.count[0] < math.prod(weights.shape):
            raise ValueError("weights must be finite, got NaN, infinity or masked entries")
        if found.min[0] < 0:
            raise ValueError(f"weights must not be negative, got {found.min[0]}")
        if found.max[0] == 0:
            raise ValueError("weights are all zero: at least one must be positive")
        if float(found.mean[0]) * examples > 1e307:
            raise ValueError("the sum of the weights is too large for float64: scale them down")
    return weights if weights.shape == expected else np.broadcast_to(weights, expected)


def _broadcasts(shape: Shape, expected: Shape) -> bool:
    sizes = zip(shape, expected, strict=False)
    return len(shape) == len(expected) and all(size in (1, full) for size, full in sizes)
