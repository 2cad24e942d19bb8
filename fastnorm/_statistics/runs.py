"""Exact quantiles of runs of unequal length: the features of sparse data, or groups."""

from typing import Any

import numpy as np

from .._core.options import FitSpec
from .._core.types import Array, Fitted
from .._kernels import ordering
from .._kernels.cells import Compressed


def fit_runs(values: Array, starts: Array, spec: FitSpec, length: int | None = None) -> Fitted:
    """`values` is a float64 copy to reorder. Runs that are shorter than `length` lack zeros."""

    def each_run(flags: Array) -> Array:
        return np.diff(np.searchsorted(np.flatnonzero(flags), starts))

    sizes, trouble = np.diff(starts), np.zeros((len(starts) - 1, 3))
    zeros: Any = 0 if length is None else length - sizes
    negatives = None if length is None else each_run((values < 0) & (values > -np.inf))
    if not (usable := np.isfinite(values)).all():
        trouble[:, 0], sizes = each_run(np.isinf(values)), sizes - each_run(~usable)
        values = values[usable]
    counts = (sizes + zeros).astype(np.float64)
    ranks = ordering.quantile_ranks(spec, counts)
    if negatives is not None:
        first, after = negatives[:, None], (negatives + zeros)[:, None]
        ranks = np.where(ranks < first, ranks, np.where(ranks < after, -1, ranks - zeros[:, None]))
    found = ordering.select(values, np.cumsum(sizes) - sizes, sizes, ranks)
    return ordering.fit_neighbours(spec, counts, np.where(ranks < 0, 0, found), trouble)


def fit_sparse_quantiles(matrix: Compressed, spec: FitSpec) -> Fitted:
    assert matrix.along
    return fit_runs(matrix.values.astype(np.float64), matrix.starts, spec, matrix.width)
