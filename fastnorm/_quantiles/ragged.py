"""Describes columns of unequal length, for the jobs that copy out one at a time. They are the
features of sparse data, or the features of each group."""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core.pieces import Compressed, Labels, Piece, Series
from .._core.types import Array, Table, as_indices
from .._groups.gathering import matrices_of
from .._kernels.groups.group_jobs import order_by_group
from .._kernels.quantiles.quantile_jobs import RaggedQuantileJob
from .._kernels.threads import get_num_threads


class Ragged(NamedTuple):
    """Has a column for each feature of the first series, then for each of the next."""

    matrix: Array  # native floats, with a row for each example and a column for each feature
    series: Series
    columns: Array  # each column's place in the result
    zeros: Array | None = None  # how many more values each series has, in a sparse matrix


def ragged_quantiles(percents: Array, ragged: Ragged, centers: Array | None) -> Table:
    job = RaggedQuantileJob(ragged, percents=percents, centers=centers, threads=get_num_threads)
    job.run()
    return job.table


def sparse_columns(piece: Piece, labels: Labels | None = None) -> Iterator[Ragged]:
    """Yield each feature of a sparse piece, or with labels each feature of each group."""
    matrix: Compressed = piece.values
    examples: Any
    if labels is None:
        values, starts = _by_feature(matrix)
        starts = starts.astype(np.int64)
        series, examples = Series(starts[:-1], np.diff(starts), None), matrix.shape[0]
    else:
        columns, examples = matrix.cells(labels)
        values, series = matrix.values, Series(*order_by_group(columns, len(examples)))
    columns = np.arange(len(series.lengths))
    yield Ragged(values[:, None], series, columns, zeros=examples - series.lengths)


def _by_feature(matrix: Compressed) -> tuple[Array, Array]:
    """Return the stored values with each feature's together, and the bounds between features."""
    if matrix.along:
        return matrix.values, matrix.starts
    arrays = matrix.values, matrix.indices, matrix.starts.astype(matrix.indices.dtype)
    csc = sys.modules["scipy.sparse"].csr_matrix(arrays, matrix.shape).tocsc()
    return csc.data, csc.indptr


def group_columns(piece: Piece, series: Series, all_features: int) -> Iterator[Ragged]:
    """Yield each feature of each group of a dense piece."""
    features = as_indices(piece.positions, all_features)
    first_columns = all_features * np.arange(len(series.lengths))
    for first, matrix in matrices_of(piece):
        columns = first_columns[:, None] + features[first : first + matrix.shape[1]]
        yield Ragged(matrix, series, columns.ravel())
