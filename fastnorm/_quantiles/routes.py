"""Chooses how to find the quantiles and the winsorized moments of a source.

    groups, and sparse data    Copy out each column's values, and select (ragged.py).
    8- and 16-bit integers     Count each value in a histogram (histogram.py).
    short features in memory   Copy each feature, and select in the copy (QuantileJob).
    anything else              Search in a few passes, with bounded memory (search.py).

All routes give the same bits. A result has a column for each feature. By groups, it has the
features of the first group, then those of the next, and last those of all examples together.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._core.pieces import IntegerSums, Labels, Piece
from .._core.types import Array, Positions, Table, joined
from .._kernels.quantiles.quantile_jobs import MAX_BRACKETS, QuantileJob, distances
from .._scaling.moments import Moments
from . import histogram, winsorized
from .ragged import Ragged, group_columns, ragged_quantiles, sparse_columns
from .search import MAX_KEPT, search_quantiles

# Selecting in a copy beats the search for a short feature. It does so for a longer one too if the
# search would need more values than it may keep, and for any if it would need several jobs.
SHORT_FEATURE, MAX_COPIED_FEATURE = 2**15, 2**20
NEED_QUANTILES = "percentiles, winsorize, quantile_range, 'robust' and 'mad'"

Source: TypeAlias = Any  # of fastnorm._sources, which this layer may not import


class Quantiles:
    """A row for each quantile, and a column for each feature. A feature without values has NaN.

    A quantile is `below + rise`: the data's value at or under it, and how far it lies above that.
    The two are kept apart because their sum would lose digits in data that is far from zero.
    """

    def __init__(self, table: Table) -> None:
        middle = len(table) // 2 + 1
        self.infinities = table[0]  # how many each feature has; they are left out
        self.below, self.rise = table[1:middle], table[middle:]

    def values(self) -> Table:
        """Return each quantile rounded to one float64."""
        return self.below + self.rise

    def distance(self, low: int, high: int) -> Array:
        """Return the distance from the quantile in one row up to that in another."""
        return distances(self.below, self.rise, low, high)


def find_quantiles(
    source: Source, percents: Sequence[float], centers: Array | None = None, *, pooled: bool = True
) -> Quantiles:
    """Find exact quantiles, interpolated linearly. `centers` has a center and its remainder in a
    row for each column: the quantiles are then those of the values' distances from their center.
    By groups, `pooled` asks for the columns of all examples together."""
    if source.is_weighted:
        raise ValueError(
            f"{NEED_QUANTILES} take no weights: leave them out. To clip by unweighted percentiles "
            "and then weight the mean and deviation, take low, high = fastnorm.percentiles(X, "
            "(1, 99)), and fit np.clip(X, low, high) with the weights and without winsorize"
        )
    if source.is_grouped and not isinstance(source.examples.labels, Labels):
        raise TypeError(
            f"by groups, each of {NEED_QUANTILES} needs the data in memory: load it first, or "
            "fit each group on its own"
        )
    if not source.example_count:
        raise ValueError("cannot fit on empty data: it has no examples")
    wanted = np.array(percents, np.float64)
    of_dense, of_ragged = partial(_dense_quantiles, wanted), partial(ragged_quantiles, wanted)
    return Quantiles(_of_each_column(source, of_dense, of_ragged, centers, pooled=pooled))


def winsorized_moments(
    source: Source, bounds: Table, quantiles: Quantiles, median: Array
) -> Moments:
    """Find the mean and variance once each value is clipped to its column's bounds. `quantiles`
    are those that gave the bounds, and tell of any infinities."""
    limits = winsorized.limits_for(bounds, median)
    sums = _of_each_column(source, _dense_sums, winsorized.ragged_sums, limits)
    return winsorized.moments_from(sums, limits, quantiles.infinities)


def _of_each_column(
    source: Source,
    of_dense: Callable[[Source, Any], Array],
    of_ragged: Callable[[Ragged, Any], Array],
    arguments: Array | None,
    *,
    pooled: bool = True,
) -> Array:
    """Compute a statistic of each column. The two functions that do so take the rows of
    `arguments` that belong to their columns."""

    def of_columns(columns_of: Callable[[Piece], Iterator[Ragged]], rows: Array | None) -> Array:
        def of_piece(piece: Piece) -> list[tuple[Array, Array]]:
            parts = columns_of(piece)
            return [(part.columns, of_ragged(part, _take(rows, part.columns))) for part in parts]

        return joined([part for _, parts in source.map_pieces(of_piece) for part in parts])

    features, tables = source.features.size, []
    if source.is_grouped and source.is_sparse:
        tables.append(of_columns(partial(sparse_columns, labels=source.examples.labels), arguments))
    elif source.is_grouped:
        columns_of = partial(group_columns, series=source.group_series, all_features=features)
        tables.append(of_columns(columns_of, arguments))
    if pooled or not source.is_grouped:
        last = _take(arguments, slice(-features, None))
        tables.append(
            of_columns(sparse_columns, last) if source.is_sparse else of_dense(source, last)
        )
    return np.concatenate(tables, 1) if len(tables) > 1 else tables[0]


def _dense_quantiles(percents: Array, source: Source, centers: Array | None) -> Table:
    features, examples = source.features.size, source.example_count
    dtype = histogram.counted_type(source.dtype, examples)
    if centers is None and dtype is not None:
        if source.in_memory:
            return joined(source.map_pieces(partial(histogram.piece_quantiles, dtype, percents)))
        counting = IntegerSums(partial(histogram.count, dtype), features, histogram.bins_for(dtype))
        if counting.size <= histogram.MAX_COUNTS:
            with suppress(histogram.WiderTypeError):
                return histogram.quantiles_from(source.reduce(counting)[1], dtype, percents)
    longest_copied = MAX_COPIED_FEATURE if examples * features > 5 * MAX_KEPT else SHORT_FEATURE
    if source.in_memory and (examples <= longest_copied or len(percents) > MAX_BRACKETS):
        return joined(source.map_pieces(partial(_select_in_copies, percents, centers)))
    return search_quantiles(source.reduce, percents, centers, features=features, examples=examples)


def _select_in_copies(percents: Array, centers: Array | None, piece: Piece) -> Table:
    job = QuantileJob(piece, percents=percents, centers=_take(centers, piece.positions))
    job.run()
    return job.table


def _dense_sums(source: Source, limits: Array) -> Array:
    adding = IntegerSums(partial(winsorized.piece_sums, limits), len(limits), winsorized.SUMS)
    sums: Array = source.reduce(adding)[1]
    return sums.T


def _take(rows: Array | None, positions: Positions) -> Array | None:
    return None if rows is None else np.ascontiguousarray(rows[positions])
