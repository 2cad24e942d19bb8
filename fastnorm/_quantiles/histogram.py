"""Exact quantiles of 8- and 16-bit integers in one pass, by counting each value of their type."""

from typing import Any

import numpy as np

from .._core.pieces import Piece
from .._core.types import Array, Table
from .._kernels.quantiles.quantile_jobs import CountJob, quantiles_of_counts

MAX_COUNTS = 2**22  # bins of all features together, where the data is not in memory
MAX_BINS_PER_VALUE = 8  # With fewer values than that, selecting is faster.


class WiderTypeError(TypeError):
    """A piece has a wider type than its source declared, as one from Dask may."""


def counted_type(dtype: np.dtype[Any], examples: int) -> np.dtype[Any] | None:
    """Return the type to count such features in, or None if counting is impossible or slow."""
    if dtype.kind not in "iub" or dtype.itemsize > 2:
        return None
    counted = np.dtype("u1") if dtype.kind == "b" else dtype
    return counted if examples * MAX_BINS_PER_VALUE >= bins_for(counted) else None


def bins_for(dtype: np.dtype[Any]) -> int:
    return 1 << 8 * dtype.itemsize


def count(dtype: np.dtype[Any], piece: Piece) -> Array:
    """Return a histogram for each feature of the piece."""
    if not np.can_cast(piece.values.data.dtype, dtype):
        raise WiderTypeError(f"expected {dtype}, got {piece.values.data.dtype}")
    job = CountJob(piece, dtype=dtype)
    job.run()
    return job.counts


def quantiles_from(counts: Array, dtype: np.dtype[Any], percents: Array) -> Table:
    return quantiles_of_counts(counts, percents, lowest=np.iinfo(dtype).min)


def piece_quantiles(dtype: np.dtype[Any], percents: Array, piece: Piece) -> Table:
    """Return the quantiles of a piece that has all examples, and any number of features."""
    job = CountJob(piece, dtype=dtype, percents=percents)
    job.run()
    return quantiles_from(job.counts, dtype, percents) if job.table is None else job.table
