"""Copies columns of unequal length into one array. They are the features of sparse data, or the
features of each group."""

import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from .._core.pieces import Compressed, Labels, Piece
from .._core.types import Array, Table, as_indices
from .._kernels.quantiles.quantile_jobs import RaggedQuantileJob, order_by_group
from .._kernels.threads import get_num_threads

_STEP = 2**20  # NumPy copies about so many values at a time, as Ctrl-C cannot stop it meanwhile.


class Ragged(NamedTuple):
    """The values of some columns, one column after another. All but `values` have an int64 for
    each column."""

    values: Array  # a float64 copy, with NaN for a masked value
    columns: Array  # its place in the result
    sizes: Array  # how many values it has here
    zeros: Array  # how many more it has, which a sparse matrix does not store

    @property
    def starts(self) -> Array:
        return _starts(self.sizes)


Copier: TypeAlias = Callable[[Piece], Iterator[Ragged]]


def ragged_quantiles(percents: Array, ragged: Ragged, centers: Array | None) -> Table:
    job = RaggedQuantileJob(ragged, percents=percents, centers=centers, threads=get_num_threads)
    job.run()
    return job.table


def copy_sparse(piece: Piece, labels: Labels | None = None) -> Iterator[Ragged]:
    """Copy each feature of a sparse piece, or with labels each feature of each group."""
    matrix: Compressed = piece.values
    if labels is None:
        values, starts = _by_feature(matrix)
        sizes = np.diff(starts).astype(np.int64)
        zeros = matrix.shape[0] - sizes
    else:
        columns, lengths = matrix.cells(labels)
        sizes = np.bincount(columns, minlength=len(lengths)).astype(np.int64)
        values, zeros = matrix.values.take(order_by_group(columns, _starts(sizes))), lengths - sizes
    yield Ragged(values.astype(np.float64), np.arange(len(sizes)), sizes, zeros)


def _by_feature(matrix: Compressed) -> tuple[Array, Array]:
    """Return the stored values with each feature's together, and the bounds between features."""
    if matrix.along:
        return matrix.values, matrix.starts
    arrays = matrix.values, matrix.indices, matrix.starts.astype(matrix.indices.dtype)
    csc = sys.modules["scipy.sparse"].csr_matrix(arrays, matrix.shape).tocsc()
    return csc.data, csc.indptr


def group_copier(labels: Labels, all_features: int) -> Copier:
    """Return a function that copies each group of a dense piece, a few features at a time."""
    group_sizes = labels.sizes()
    order = order_by_group(labels.without_runs().codes, _starts(group_sizes))
    step = max(1, _STEP // max(len(order), 8 * len(group_sizes)))

    def copy(piece: Piece) -> Iterator[Ragged]:
        axes, features = piece.examples.axes, as_indices(piece.positions, all_features)
        data, mask = np.asarray(piece.values.data), piece.values.mask

        def in_group_order(array: Array, chosen: Array) -> Array:
            # The new axis stands in for the features, where the data has no axis of them.
            array = np.moveaxis(array, axes, range(-len(axes), 0))[None]
            rows = array[np.unravel_index(chosen, array.shape[: -len(axes)])]
            return _reordered(rows.reshape(len(chosen), -1), order).ravel()

        for start in range(0, len(features), step):
            chosen = np.arange(start, min(start + step, len(features)))
            values = in_group_order(data, chosen)
            if values.dtype.kind == "V":  # A bfloat16 is the top half of a float32.
                values = (values.view("u2").astype("u4") << 16).view("f4")
            values = values.astype(np.float64, copy=False)
            if mask is not None:
                values[in_group_order(mask, chosen)] = np.nan
            columns = features[chosen, None] + all_features * np.arange(len(group_sizes))
            sizes = np.tile(group_sizes, len(chosen))
            yield Ragged(values, columns.ravel(), sizes, np.zeros_like(sizes))

    return copy


def _reordered(rows: Array, order: Array) -> Array:
    """Return `rows[:, order]`."""
    if len(order) <= _STEP:
        return rows.take(order, 1)
    rows, result = np.ascontiguousarray(rows), np.empty((len(rows), len(order)), rows.dtype)
    for start in range(0, len(order), _STEP):
        result[:, start : start + _STEP] = rows.take(order[start : start + _STEP], 1)
    return result


def _starts(sizes: Array) -> Array:
    starts: Array = np.cumsum(sizes) - sizes
    return starts
