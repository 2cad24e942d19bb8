"""Exact quantiles of runs of unequal length: the features of sparse data, or groups."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.pieces import Compressed, Labels, Piece, Values
from .._core.rounding import dropped_from, rounding_range, sparse_rounding_range
from .._core.types import Array, Table
from .._kernels.quantiles import Quantiles, interpolate, order_by_group, quantile_ranks, select

_STEP = 2**20  # examples


def quantiles_of_runs(
    values: Array, starts: Array, percents: Array, length: int | None = None
) -> Quantiles:
    """`values` is a float64 copy to reorder. Given a `length`, zeros fill each run up to it."""

    def each_run(flags: Array) -> Array:
        return np.diff(np.searchsorted(np.flatnonzero(flags), starts))

    sizes = np.diff(starts)
    zeros: Any = 0 if length is None else length - sizes
    negatives = None if length is None else each_run((values < 0) & (values > -np.inf))
    infinities: Any = 0
    if not (usable := np.isfinite(values)).all():
        infinities, sizes = each_run(np.isinf(values)), sizes - each_run(~usable)
        values = values[usable]
    counts = (sizes + zeros).astype(np.float64)
    ranks = quantile_ranks(percents, counts)
    if negatives is not None:  # a rank among the zeros becomes -1
        first, after = negatives[:, None], (negatives + zeros)[:, None]
        ranks = np.where(ranks < first, ranks, np.where(ranks < after, -1, ranks - zeros[:, None]))
    neighbours = np.where(ranks < 0, 0, select(values, np.cumsum(sizes) - sizes, sizes, ranks))
    found = Quantiles(interpolate(percents, counts, neighbours))
    found.infinities[:] = infinities
    return found


def sparse_quantiles(piece: Piece, percents: Array) -> Table:
    matrix: Compressed = piece.values
    values, starts, length = matrix.values, matrix.starts, matrix.width
    if not matrix.along:  # bring each feature's values together
        length, arrays = (
            len(starts) - 1,
            (values, matrix.indices, starts.astype(matrix.indices.dtype)),
        )
        columns = sys.modules["scipy.sparse"].csr_matrix(arrays, (length, matrix.width)).tocsc()
        values, starts = columns.data, columns.indptr.astype(np.int64)
    found = quantiles_of_runs(values.astype(np.float64), starts, percents, length)
    if matrix.dropped is not None:
        low, high = sparse_rounding_range(matrix)
        found.rounding[:] = high - low
    return found.table


def _taken(values: Array, order: Array) -> Array:
    """In steps, as Ctrl-C is not heard during one."""
    if len(order) <= _STEP:
        return values.take(order)
    values, taken = np.ascontiguousarray(values), np.empty(len(order), values.dtype)
    for start in range(0, len(order), _STEP):
        taken[start : start + _STEP] = values.take(order[start : start + _STEP])
    return taken


def grouped_quantiles(labels: Labels, percents: Array) -> Callable[[Piece], Table]:
    """A function that gives a piece's table, with an axis of groups before that of features."""
    starts = np.r_[0, np.bincount(labels.codes).cumsum()]
    order = order_by_group(labels.codes, starts)

    def of_feature(data: Array, mask: Array | None) -> Table:
        column = _taken(data, order)
        dropped = dropped_from(column)
        if column.dtype.kind == "V":  # bfloat16 is the top half of a float32
            column = (column.view("u2").astype("u4") << 16).view("f4")
        column = column.astype(np.float64, copy=False)
        if mask is not None:
            column[_taken(mask, order)] = np.nan
        if dropped is not None:
            dropped[np.isnan(column)] = np.nan
        found = quantiles_of_runs(column, starts, percents)
        if dropped is not None:
            low, high = rounding_range(dropped, labels.codes[order], len(labels.groups))
            found.rounding[:] = high - low
        return found.table

    def of_piece(piece: Piece) -> Table:
        (axis,) = piece.examples.axes
        runs = Values._make(
            a if a is None else np.moveaxis(np.asarray(a), axis, -1) for a in piece.values
        )
        features = np.ndindex(runs.data.shape[:-1])
        return np.stack([of_feature(*runs.part(feature)) for feature in features], -1)

    return of_piece
