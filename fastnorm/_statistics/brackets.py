"""One pass of the search for quantiles: count the values under each bracket, and keep or bin
those inside it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.types import Array, Piece, Positions, Values, example_shape
from .._kernels import ordering


@dataclass
class Tally:
    """Has a row for each feature of `rows`, and under it one for each bracket."""

    rows: Array
    totals: Array  # usable values, infinities, and the least and most that rounding dropped
    counts: Array  # below, at the low end, inside, and at the high end
    kept: Array  # the values inside, as far as there is room
    bins: Array  # of the values inside: count, least and most

    def __reduce__(self) -> tuple[type, tuple[Array, ...]]:
        """Leave the unused room behind, when a Dask task copies or sends this."""
        used = self.kept[:, :, : self.counts[:, :, 2].max(initial=0)]
        return Tally, (self.rows, self.totals, self.counts, used.copy(), self.bins)


class Brackets(NamedTuple):
    features: Array  # their positions, ascending
    all_features: int
    bounds: Array  # features × brackets × (low, high); NaN for a bracket that is not in use
    room: int = 0  # for kept values, in each bracket
    bins: int = 0
    by_bits: bool = False  # bins of equal width in the values' bits, not in the values
    rate: float = 1.0  # the share of the examples to look at

    def _tally(self, rows: Array, room: int) -> Tally:
        shape = (len(rows), self.bounds.shape[1])
        return Tally(
            rows,
            np.tile([0, 0, math.inf, -math.inf], (len(rows), 1)),
            np.zeros((*shape, 4), np.int64),
            np.empty((*shape, room)),
            np.tile([0, math.inf, -math.inf], (*shape, self.bins, 1)),
        )

    def empty(self) -> Tally:
        return self._tally(np.arange(len(self.features)), self.room)

    def _rows_of(self, positions: Positions) -> tuple[Array, Array]:
        """Each feature's row, and whether it has one."""
        if isinstance(positions, slice):
            positions = np.arange(*positions.indices(self.all_features))
        rows = np.minimum(np.searchsorted(self.features, positions), len(self.features) - 1)
        return rows, self.features[rows] == positions

    def wants(self, positions: Positions) -> bool:
        return bool(self._rows_of(positions)[1].any())

    def of(self, piece: Piece) -> Tally:
        rows, wanted = self._rows_of(piece.positions)
        if self.rate < 1 and wanted.any():
            piece = _sampled(piece, self.rate)
        examples = math.prod(example_shape(piece.values.data.shape, piece.axes))
        tally = self._tally(rows[wanted], min(self.room, examples))
        if wanted.any():
            own_rows = np.where(wanted, np.cumsum(wanted, dtype=np.int64) - 1, -1)
            tables = tally.totals, tally.counts, tally.kept, tally.bins
            ordering.count_in_brackets(
                piece, own_rows, self.bounds[tally.rows], self.by_bits, tables
            )
        return tally

    def merge(self, a: Tally, b: Tally) -> Tally:
        at = np.arange(len(b.rows)) if np.array_equal(a.rows, b.rows) else b.rows
        needed = min(self.room, (a.counts[at, :, 2] + b.counts[:, :, 2]).max(initial=0))
        if needed > a.kept.shape[2]:
            a.kept = np.pad(a.kept, [(0, 0), (0, 0), (0, needed - a.kept.shape[2])], "empty")
        theirs = (np.require(table, None, ["C", "A", "W"]) for table in (b.counts, b.kept))
        ordering.append_kept(a.counts, a.kept, at.astype(np.int64), *theirs)
        a.counts[at] += b.counts
        for mine, other in ((a.totals, b.totals), (a.bins, b.bins)):
            both = mine[at]
            both[..., :-2] += other[..., :-2]
            np.minimum(both[..., -2], other[..., -2], out=both[..., -2])
            np.maximum(both[..., -1], other[..., -1], out=both[..., -1])
            mine[at] = both
        return a


def _sampled(piece: Piece, rate: float) -> Piece:
    """One example at random from each stretch, so that no order of the data can bias it."""
    shape = example_shape(piece.values.data.shape, piece.axes)
    examples, random = math.prod(shape), np.random.default_rng()
    size = min(examples, int(examples * rate + random.random()))
    picks = ((np.arange(size) + random.random(size)) * (examples / max(size, 1))).astype(np.intp)
    index = np.unravel_index(np.minimum(picks, examples - 1), shape)
    data, mask = (
        None if array is None else np.moveaxis(array, piece.axes, range(len(shape)))[index]
        for array in piece.values
    )
    assert data is not None
    return piece._replace(values=Values(data, mask), axes=(0,))
