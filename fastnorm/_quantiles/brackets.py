"""One pass of the search in search.py, as a reduction: it counts the values under each bracket,
and keeps those inside or adds them to a histogram."""

import math
import os
from dataclasses import dataclass, replace

import numpy as np

from .._core.pieces import Columns, Examples, Piece, Reduction, Values
from .._core.types import Array, Positions, as_indices, example_shape
from .._kernels.quantiles.quantile_jobs import MAX_BRACKETS, BracketJob, append_kept


@dataclass
class BracketCounts:
    """The findings of a pass. Each array has some features along its first axis, and the last three
    have the brackets along their second."""

    rows: Array  # each feature's place in `Brackets.features`
    totals: Array  # valid values, and infinities
    counts: Array  # values below, at the low end, inside, and at the high end
    kept: Array  # the values inside, as far as they fit
    bins: Array  # a histogram of the values inside: each bin's count, minimum and maximum

    @property
    def inside(self) -> Array:
        return self.counts[:, :, 2]

    def __reduce__(self) -> tuple[type, tuple[Array, ...]]:
        """Leave the unused part of `kept` behind, when Dask copies or sends this."""
        used = self.kept[:, :, : self.inside.max(initial=0)]
        return BracketCounts, (self.rows, self.totals, self.counts, used.copy(), self.bins)


@dataclass(frozen=True, eq=False)
class Brackets(Reduction[BracketCounts]):
    features: Array  # the positions of those that the pass looks at, ascending
    all_features: int
    centers: Array | None  # of all features, as for `find_quantiles`
    bounds: Array  # features × brackets × (low, high); NaN for a bracket that is not in use
    capacity: int = 0  # how many values each bracket may keep
    bins: int = 0
    by_bits: bool = False  # The bins have equal widths in the values' bits, and not in the values.
    rate: float = 1.0  # the share of the examples to look at
    # The least and greatest value in each feature's sample. Bins end there, if a bound is infinite.
    extremes: Array | None = None

    def _no_counts(self, rows: Array, capacity: int) -> BracketCounts:
        shape = (len(rows), self.bounds.shape[1])
        return BracketCounts(
            rows,
            totals=np.zeros((len(rows), 2)),
            counts=np.zeros((*shape, 4), np.int64),
            kept=np.empty((*shape, capacity)),
            bins=np.tile([0, math.inf, -math.inf], (*shape, self.bins, 1)),
        )

    def empty(self) -> BracketCounts:
        return self._no_counts(np.arange(len(self.features)), self.capacity)

    def _rows_of(self, positions: Positions) -> tuple[Array, Array]:
        """Return each feature's place in `features`, and whether it has one."""
        indices = as_indices(positions, self.all_features)
        rows = np.minimum(np.searchsorted(self.features, indices), len(self.features) - 1)
        return rows, self.features[rows] == indices

    def wants(self, positions: Positions) -> bool:
        return bool(self._rows_of(positions)[1].any())

    def of(self, piece: Piece) -> BracketCounts:
        if (count := self.bounds.shape[1]) > MAX_BRACKETS:  # One job cannot take them all.
            shares = np.split(self.bounds, range(MAX_BRACKETS, count, MAX_BRACKETS), 1)
            parts = [replace(self, bounds=bounds).of(piece) for bounds in shares]
            for name in ("counts", "kept", "bins"):
                setattr(parts[0], name, np.hstack([getattr(part, name) for part in parts]))
            return parts[0]
        rows, is_wanted = self._rows_of(piece.positions)
        rows = rows[is_wanted]
        if self.rate < 1 and rows.size:
            piece = _sampled(piece, self.rate)
        result = self._no_counts(rows, min(self.capacity, piece.example_count))
        if rows.size and piece.example_count:
            binned = bounds = self.bounds.take(rows, 0)
            if self.extremes is not None:
                binned = np.where(np.isinf(bounds), self.extremes[rows, None], bounds)
            BracketJob(
                piece,
                rows=np.where(is_wanted, np.cumsum(is_wanted, dtype=np.int64) - 1, -1),
                bounds=bounds,
                binned=binned,
                by_bits=self.by_bits,
                centers=None if self.centers is None else self.centers[self.features[rows]],
                into=result,
            ).run()
        return result

    def merge(self, a: BracketCounts, b: BracketCounts) -> BracketCounts:
        at = np.arange(len(b.rows)) if np.array_equal(a.rows, b.rows) else b.rows
        needed = min(self.capacity, (a.inside[at] + b.inside).max(initial=0))
        if needed > a.kept.shape[2]:
            a.kept = np.pad(a.kept, [(0, 0), (0, 0), (0, needed - a.kept.shape[2])], "empty")
        counts, kept = (np.require(table, None, ["C", "A", "W"]) for table in (b.counts, b.kept))
        append_kept(a.counts, a.kept, rows=at.astype(np.int64), more_counts=counts, more=kept)
        a.counts[at] += b.counts
        a.totals[at] += b.totals
        bins = a.bins[at]
        bins[..., 0] += b.bins[..., 0]
        np.minimum(bins[..., 1], b.bins[..., 1], out=bins[..., 1])
        np.maximum(bins[..., 2], b.bins[..., 2], out=bins[..., 2])
        a.bins[at] = bins
        return a


def _random_fractions(count: int) -> Array:
    """Draw from [0, 1) without numpy.random, which would have to be imported during a fit."""
    return np.frombuffer(os.urandom(2 * count), np.uint16).astype(np.float64) / 2**16


def _sampled(piece: Piece, rate: float) -> Piece:
    """Take a stratified random sample of the examples, which no order of the data can bias."""
    (data, mask), axes = piece.values, piece.examples.axes
    shape = example_shape(data.shape, axes)
    examples = math.prod(shape)
    size = min(examples, int(examples * rate + _random_fractions(1)[0]))
    # All is float64, because NumPy crashes if memory runs out in an operation that has to cast.
    places = np.arange(size, dtype=np.float64) + _random_fractions(size)
    picks = (places * (examples / max(size, 1))).astype(np.intp)
    picks = np.minimum(picks, examples - 1)
    index = (picks,) if len(shape) == 1 else np.unravel_index(picks, shape)
    if isinstance(data, Columns):
        data = np.array([array[index] for array in data.arrays]).T
        return piece._replace(values=Values(data, None if mask is None else mask[index]))
    if mask is not None:  # Fetching a value misses the cache, so masked examples are dropped first.
        mask = np.moveaxis(np.asarray(mask), axes, range(len(axes)))[index]
        shown = np.flatnonzero(~mask.all(tuple(range(1, mask.ndim))))
        mask, index = mask[shown], tuple(along[shown] for along in index)
    data = np.moveaxis(np.asarray(data), axes, range(len(axes)))[index]
    return piece._replace(values=Values(data, mask), examples=Examples((0,)))
