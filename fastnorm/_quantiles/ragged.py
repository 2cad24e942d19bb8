"""Copies features of unequal length into runs, one after another, and finds their exact quantiles.
They are the features of sparse data, or those of each group."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._core.pieces import Compressed, Labels, Piece
from .._core.types import Array, Axes, Table, as_indices
from .._kernels.quantiles.quantile_jobs import interpolate, order_by_group, quantile_ranks
from .table import Quantiles, select

_STEP = 2**20  # values


class Runs(NamedTuple):
    """Each run is one cell: a feature, or a feature of a group."""

    cells: Array  # their columns in a table that has the features of one group after another
    values: Array  # a float64 copy, to reorder; masked ones are NaN
    starts: Array  # int64: of each run, and the end of the last
    zeros: Array | None = None  # how many more each has that are not stored


Copier: TypeAlias = Callable[[Piece], Iterator[Runs]]


def quantiles_of_runs(runs: Runs, centers: Array | None, *, percents: Array) -> Table:
    """With `centers`, of the distances from each run's center and remainder."""
    _, values, starts, zeros = runs

    def each_run(flags: Array) -> Array:
        return np.diff(np.searchsorted(np.flatnonzero(flags), starts))

    sizes, infinities = np.diff(starts), np.zeros(1)
    if not (valid := np.isfinite(values)).all():
        infinities, sizes = each_run(np.isinf(values)), sizes - each_run(~valid)
        values, starts = values[valid], np.r_[0, sizes.cumsum()]
    zero = np.zeros(len(sizes))  # what the zeros have become
    if centers is not None:
        values, zero = _distances(values, centers, sizes), _distances(zero, centers, 1)
    counts = (sizes if zeros is None else sizes + zeros).astype(np.float64)
    ranks = quantile_ranks(percents, counts)
    if zeros is not None:  # a rank among the zeros becomes -1
        first = each_run(values < (0 if centers is None else zero.repeat(sizes)))[:, None]
        after = first + zeros[:, None]
        ranks = np.where(ranks < first, ranks, np.where(ranks < after, -1, ranks - zeros[:, None]))
    neighbours = np.where(ranks < 0, zero[:, None], select(values, starts[:-1], sizes, ranks))
    found = Quantiles(interpolate(percents, counts, neighbours))
    found.infinities[:] = infinities
    return found.table


def _distances(values: Array, centers: Array, sizes: Any) -> Array:
    """In place, and with the bits of `take_deviations` in src/quantiles/bracket_loops.pxi."""
    with np.errstate(over="ignore"):
        for part in centers.T:
            values -= part.repeat(sizes)
    return np.minimum(np.abs(values, out=values), np.finfo(np.float64).max, out=values)


def sparse_runs(labels: Labels | None) -> Copier:
    def of_piece(piece: Piece) -> Iterator[Runs]:
        matrix: Compressed = piece.values
        if labels is None:
            (values, starts), lengths = _by_feature(matrix), np.array(matrix.shape[0])
        else:
            cells, lengths = matrix.cells(labels)
            starts = np.r_[0, np.bincount(cells, minlength=len(lengths)).cumsum()]
            values = matrix.values.take(order_by_group(cells, starts))
        zeros = lengths - np.diff(starts)
        yield Runs(np.arange(len(zeros)), values.astype(np.float64), starts, zeros)

    return of_piece


def _by_feature(matrix: Compressed) -> tuple[Array, Array]:
    """The stored values with each feature's together, and where those begin."""
    if matrix.along:
        return matrix.values, matrix.starts
    arrays = matrix.values, matrix.indices, matrix.starts.astype(matrix.indices.dtype)
    columns = sys.modules["scipy.sparse"].csr_matrix(arrays, matrix.shape).tocsc()
    return columns.data, columns.indptr.astype(np.int64)


def _taken(rows: Array, order: Array) -> Array:
    """Of each row. In steps, as Ctrl-C is not heard during one."""
    if len(order) <= _STEP:
        return rows.take(order, 1).ravel()
    rows, taken = np.ascontiguousarray(rows), np.empty((len(rows), len(order)), rows.dtype)
    for start in range(0, len(order), _STEP):
        taken[:, start : start + _STEP] = rows.take(order[start : start + _STEP], 1)
    return taken.ravel()


def grouped_runs(labels: Labels, all_features: int) -> Copier:
    """For dense pieces. It copies as many features at a time as make one step, or else one."""
    sizes = labels.sizes()
    order = order_by_group(labels.without_runs().codes, np.r_[0, sizes.cumsum()])

    def of_rows(features: Array, data: Array, mask: Array | None) -> Runs:
        values, lengths = _taken(data, order), np.tile(sizes, len(data))
        if values.dtype.kind == "V":  # bfloat16 is the top half of a float32
            values = (values.view("u2").astype("u4") << 16).view("f4")
        values = values.astype(np.float64, copy=False)
        if mask is not None:
            values[_taken(mask, order)] = np.nan
        cells = np.ravel(features[:, None] + all_features * np.arange(len(sizes)))
        return Runs(cells, values, np.r_[0, lengths.cumsum()])

    def of_piece(piece: Piece) -> Iterator[Runs]:
        axes, features = piece.examples.axes, as_indices(piece.positions, all_features)
        step = max(1, _STEP // max(len(order), 8 * len(sizes)))
        held: list[Any] = [
            a if a is None else _examples_last(np.asarray(a), axes) for a in piece.values
        ]
        for start in range(0, len(features), step):
            some = np.arange(start, min(start + step, len(features)))
            index = np.unravel_index(some, held[0].shape[: -len(axes)])
            rows: Any = [a if a is None else a[index].reshape(len(some), -1) for a in held]
            yield of_rows(features[some], *rows)

    return of_piece


def _examples_last(values: Array, axes: Axes) -> Array:
    """With at least one axis before them."""
    return np.moveaxis(values, axes, range(-len(axes), 0))[None]
