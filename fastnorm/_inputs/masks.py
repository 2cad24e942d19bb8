"""Checks `where`, and turns it into a mask."""

from typing import Any

import numpy as np

from .._core.types import ALL, Array, Shape
from .arrays import as_array, unmasked
from .registry import Kind, kind_of


def mask_from(where: Any, shape: Shape) -> Array:
    """True for the entries to leave out. It has the data's `shape`, but takes no more memory than
    `where` does. It is a copy, so no write to `out` can change it."""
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
            mend = f"pass where[...{', None' * more}]"
        else:
            mend = "as in NumPy, its last axes go with the data's last, and have their lengths or 1"
        raise ValueError(
            f"where has shape {kept.shape}, which does not broadcast to the data's {shape}: {mend}"
        )
    distinct: Any = (*(ALL if step else slice(1) for step in kept.strides), ...)
    return np.broadcast_to(~kept[distinct], shape)


def _broadcasts(shape: Shape, target: Shape) -> bool:
    sizes = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, full) for size, full in sizes)
