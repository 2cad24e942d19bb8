"""Checks example weights, without copying them."""

import math
from typing import Any

from ._arrays import as_values
from ._engine import Axes, Row, Shape, example_shape
from ._sources import is_dask, is_store, open_source


def checked_weights(weights: Any, shape: Shape, axes: Axes) -> Any:
    """The weights as an array, or still as a store or Dask array."""
    if weights is None:
        return None
    if not (is_store(weights) or is_dask(weights)):
        weights, mask = as_values(weights, "weights")
        if mask is not None and mask.any():
            raise ValueError("weights has masked entries: use weights.filled(0)")
    expected = example_shape(shape, axes)
    if weights.shape != expected:
        raise ValueError(
            f"weights must have the shape of the example axes, {expected}, got {weights.shape}"
        )
    if examples := math.prod(expected):
        found = open_source(weights).measure(tuple(range(len(expected))), None)[:, 0].tolist()
        if found[Row.COUNT] < examples:
            raise ValueError("weights must be finite, got NaN or infinity")
        if found[Row.LOW] < 0:
            raise ValueError(f"weights must not be negative, got {found[Row.LOW]}")
        if found[Row.HIGH] == 0:
            raise ValueError("weights are all zero: at least one must be positive")
        if found[Row.MEAN] * examples > 1e307:
            raise ValueError("the sum of the weights is too large for float64: scale them down")
    return weights
