"""Exact quantiles of 8- and 16-bit integers in one pass, by counting each value of their type."""

from typing import Any, TypeAlias

import numpy as np

from .._core.pieces import Piece, Reduction
from .._core.types import ALL, Array, Positions, Table
from .._kernels.quantiles.quantile_jobs import CountJob, quantiles_of_counts

MAX_COUNTS = 2**22  # bins of all features together, where the data comes in several pieces
MAX_BINS_PER_VALUE = 8  # a shorter feature is quicker to select in

Counts: TypeAlias = tuple[Positions, Array]  # which features, and a histogram of each


class OtherTypeError(TypeError):
    """A piece has a wider type than its source declared, as one from Dask may."""


def counted_type(dtype: np.dtype[Any], examples: int) -> np.dtype[Any] | None:
    """The type to count such features in, if that is possible and worth while."""
    if dtype.kind not in "iub" or dtype.itemsize > 2:
        return None
    counted = np.dtype("u1") if dtype.kind == "b" else dtype
    return counted if examples * MAX_BINS_PER_VALUE >= _bins(counted) else None


def _bins(dtype: np.dtype[Any]) -> int:
    return 1 << 8 * dtype.itemsize


class Counting(Reduction[Counts]):
    def __init__(self, features: int, dtype: np.dtype[Any], percents: Array) -> None:
        self.features, self.dtype, self.percents = features, dtype, percents
        self.size = features * _bins(dtype)

    def empty(self) -> Counts:
        return ALL, np.zeros((self.features, _bins(self.dtype)), np.int64)

    def of(self, piece: Piece) -> Counts:
        if not piece.example_count:
            return piece.positions, np.zeros((piece.feature_count, _bins(self.dtype)), np.int64)
        if not np.can_cast(piece.values.data.dtype, self.dtype):
            raise OtherTypeError(f"expected {self.dtype}, got {piece.values.data.dtype}")
        (job := CountJob(piece, dtype=self.dtype)).run()
        return piece.positions, job.counts

    def merge(self, a: Counts, b: Counts) -> Counts:
        (_, total), (positions, more) = a, b
        has_all_features = len(total) == self.features  # or else the same as `more`
        total[positions if has_all_features else ALL] += more
        return a

    def quantiles(self, counts: Array) -> Table:
        return quantiles_of_counts(counts, self.percents, lowest=np.iinfo(self.dtype).min)

    def of_whole_features(self, piece: Piece) -> Table:
        """The quantiles of a piece that has all examples. It may have any number of features."""
        (job := CountJob(piece, dtype=self.dtype, percents=self.percents)).run()
        return self.quantiles(job.counts) if job.table is None else job.table
