"""Exact quantiles of runs of unequal length: the features of sparse data, or groups."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.pieces import Compressed, Labels, Piece
from .._core.rounding import dropped_from, rounding_range, sparse_rounding_range
from .._core.types import Array, Axes, Table
from .._kernels.quantiles import Quantiles, interpolate, order_by_group, quantile_ranks, select

_STEP = 2**20  # values


def quantiles_of_runs(
    values: Array, starts: Array, percents: Array, length: int | Array | None = None
) -> Quantiles:
    """`values` is a float64 copy to reorder. Zeros fill each run up to its `length`, if given."""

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
        low, high = sparse_rounding_range(matrix, None)
        found.rounding[:] = high - low
    return found.table


def sparse_grouped_quantiles(piece: Piece, percents: Array) -> Table:
    """With an axis of groups before that of features."""
    matrix, labels = piece.values, piece.examples.labels
    cells, lengths = matrix.cells(labels)
    starts = np.r_[0, np.bincount(cells, minlength=len(lengths)).cumsum()]
    values = matrix.values.astype(np.float64).take(order_by_group(cells, starts))
    found = quantiles_of_runs(values, starts, percents, lengths)
    if matrix.dropped is not None:
        low, high = sparse_rounding_range(matrix, labels)
        found.rounding[:] = high - low
    return found.table.reshape(len(found.table), len(labels.groups), -1)


def _taken(rows: Array, order: Array) -> Array:
    """Of each row. In steps, as Ctrl-C is not heard during one."""
    if len(order) <= _STEP:
        return rows.take(order, 1).ravel()
    rows, taken = np.ascontiguousarray(rows), np.empty((len(rows), len(order)), rows.dtype)
    for start in range(0, len(order), _STEP):
        taken[:, start : start + _STEP] = rows.take(order[start : start + _STEP], 1)
    return taken.ravel()


def grouped_quantiles(labels: Labels, percents: Array) -> Callable[[Piece], Table]:
    """A function that gives a dense piece's table, with an axis of groups before that of features.
    It copies as many features at a time as make one step, or else one."""
    sizes = labels.sizes()
    order = order_by_group(labels.without_runs().codes, np.r_[0, sizes.cumsum()])

    def of_rows(data: Array, mask: Array | None) -> Table:
        values, lengths = _taken(data, order), np.tile(sizes, len(data))
        dropped = dropped_from(values)
        if values.dtype.kind == "V":  # bfloat16 is the top half of a float32
            values = (values.view("u2").astype("u4") << 16).view("f4")
        values = values.astype(np.float64, copy=False)
        if mask is not None:
            values[_taken(mask, order)] = np.nan
        if dropped is not None:
            dropped[np.isnan(values)] = np.nan
        found = quantiles_of_runs(values, np.r_[0, lengths.cumsum()], percents)
        if dropped is not None:
            cells = np.arange(len(lengths)).repeat(lengths)
            low, high = rounding_range(dropped, cells, len(lengths))
            found.rounding[:] = high - low
        return found.table.reshape(-1, len(data), len(sizes)).swapaxes(1, 2)

    def of_piece(piece: Piece) -> Table:
        axes, features = piece.examples.axes, piece.feature_count
        step, tables = max(1, _STEP // max(len(order), 8 * len(sizes))), []
        held: list[Any] = [
            a if a is None else _examples_last(np.asarray(a), axes) for a in piece.values
        ]
        for start in range(0, features, step):
            some = np.arange(start, min(start + step, features))
            index = np.unravel_index(some, held[0].shape[: -len(axes)])
            rows: Any = [a if a is None else a[index].reshape(len(some), -1) for a in held]
            tables.append(of_rows(*rows))
        return np.concatenate(tables, -1)

    return of_piece


def _examples_last(values: Array, axes: Axes) -> Array:
    """With at least one axis before them."""
    return np.moveaxis(values, axes, range(-len(axes), 0))[None]
