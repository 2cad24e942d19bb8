"""One pass of the search for quantiles: count the values under each bracket, and keep or bin
those inside it."""

import math
import os
from dataclasses import dataclass, replace

import numpy as np

from .._core.pieces import Columns, Examples, Piece, Reduction, Values
from .._core.types import Array, Positions, as_indices, example_shape
from .._kernels.quantiles.quantile_jobs import MAX_BRACKETS, BracketJob, append_kept


@dataclass
class Counted:
    """What a pass has found. Each array has the features of `rows` along its first axis, and all
    but `totals` have the brackets along their second."""

    rows: Array
    totals: Array  # valid values, and infinities
    counts: Array  # below, at the low end, inside, and at the high end
    kept: Array  # the values inside, as far as there is room
    bins: Array  # of the values inside: count, least and most

    def __reduce__(self) -> tuple[type, tuple[Array, ...]]:
        """Leave the unused room behind, when a Dask task copies or sends this."""
        used = self.kept[:, :, : self.counts[:, :, 2].max(initial=0)]
        return Counted, (self.rows, self.totals, self.counts, used.copy(), self.bins)


@dataclass(frozen=True, eq=False)
class Brackets(Reduction[Counted]):
    """The reduction for one pass."""

    features: Array  # their positions, ascending
    all_features: int
    bounds: Array  # features × brackets × (low, high); NaN for a bracket that is not in use
    room: int = 0  # for kept values, in each bracket
    bins: int = 0
    by_bits: bool = False  # bins of equal width in the values' bits, not in the values
    rate: float = 1.0  # the share of the examples to look at
    # Each feature's least and most in the sample. Bins end there where a bracket has no end.
    extremes: Array | None = None
    centers: Array | None = None  # as for `of_whole_features`

    def _uncounted(self, rows: Array, room: int) -> Counted:
        shape = (len(rows), self.bounds.shape[1])
        return Counted(
            rows,
            np.zeros((len(rows), 2)),
            np.zeros((*shape, 4), np.int64),
            np.empty((*shape, room)),
            np.tile([0, math.inf, -math.inf], (*shape, self.bins, 1)),
        )

    def empty(self) -> Counted:
        return self._uncounted(np.arange(len(self.features)), self.room)

    def _rows_of(self, positions: Positions) -> tuple[Array, Array]:
        """Each feature's row, and whether it has one."""
        indices = as_indices(positions, self.all_features)
        rows = np.minimum(np.searchsorted(self.features, indices), len(self.features) - 1)
        return rows, self.features[rows] == indices

    def wants(self, positions: Positions) -> bool:
        return bool(self._rows_of(positions)[1].any())

    def of(self, piece: Piece) -> Counted:
        if (count := self.bounds.shape[1]) > MAX_BRACKETS:  # more than one job can take
            shares = np.split(self.bounds, range(MAX_BRACKETS, count, MAX_BRACKETS), 1)
            found, *_ = each = [replace(self, bounds=bounds).of(piece) for bounds in shares]
            for name in ("counts", "kept", "bins"):
                setattr(found, name, np.hstack([getattr(own, name) for own in each]))
            return found
        rows, wanted = self._rows_of(piece.positions)
        if self.rate < 1 and wanted.any():
            piece = _sampled(piece, self.rate)
        found = self._uncounted(rows[wanted], min(self.room, piece.example_count))
        if wanted.any() and piece.example_count:
            own = np.where(wanted, np.cumsum(wanted, dtype=np.int64) - 1, -1)  # rows of `found`
            binned = bounds = self.bounds.take(found.rows, 0)
            if self.extremes is not None:
                binned = np.where(np.isinf(bounds), self.extremes[found.rows, None], bounds)
            centers = None if self.centers is None else self.centers[self.features[found.rows]]
            BracketJob(
                piece,
                rows=own,
                bounds=bounds,
                binned=binned,
                by_bits=self.by_bits,
                centers=centers,
                into=found,
            ).run()
        return found

    def merge(self, a: Counted, b: Counted) -> Counted:
        at = np.arange(len(b.rows)) if np.array_equal(a.rows, b.rows) else b.rows
        needed = min(self.room, (a.counts[at, :, 2] + b.counts[:, :, 2]).max(initial=0))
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
    """Without numpy.random, which would have to be imported in the middle of a fit."""
    return np.frombuffer(os.urandom(2 * count), np.uint16).astype(np.float64) / 2**16


def _sampled(piece: Piece, rate: float) -> Piece:
    """A stratified random sample of the examples, so that no order of the data can bias it."""
    axes = piece.examples.axes
    shape = example_shape(piece.values.data.shape, axes)
    examples = math.prod(shape)
    size = min(examples, int(examples * rate + _random_fractions(1)[0]))
    # All is float64: NumPy crashes if memory runs out in an operation that has to cast.
    places = np.arange(size, dtype=np.float64) + _random_fractions(size)
    picks = (places * (examples / max(size, 1))).astype(np.intp)
    index = np.unravel_index(np.minimum(picks, examples - 1), shape)
    if isinstance(columns := piece.values.data, Columns):
        return piece._replace(values=Values(np.array([own[index] for own in columns.arrays]).T))
    data, mask = (
        None if array is None else np.moveaxis(np.asarray(array), axes, range(len(shape)))[index]
        for array in piece.values
    )
    assert data is not None
    return piece._replace(values=Values(data, mask), examples=Examples((0,)))
