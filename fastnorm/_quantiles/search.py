"""Exact quantiles in bounded memory, from a source that can be read again.

As in Floyd and Rivest's selection, a sample puts a bracket round each quantile. Each further pass
either keeps the values inside, if they fit, and selects among them, or bins them and narrows the
bracket to one bin. Counts tell where a rank lies, so a poor sample costs passes, and never changes
the answer.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._core.types import Array
from .._kernels.quantiles.quantile_jobs import MAX_BRACKETS, interpolate, quantile_ranks
from .brackets import Brackets, Counted
from .table import Quantiles, select

# For three quantiles. Up to five get as much room each, so that they need no more passes.
MAX_KEPT = 6_000_000  # values, in all; the state of one piece may hold as many again
MAX_BINS = 700_000  # in all
MIN_SAMPLE = 400  # for each feature; where there is not room for that, a search takes only some
MAX_WHOLE = 2**14  # examples; a longer feature is always sampled

Reduce = Callable[[Brackets], Counted]


def search_quantiles(
    reduce: Reduce, percents: Array, *, features: int, examples: int, centers: Array | None = None
) -> Quantiles:
    """`reduce` makes one pass over the data. `centers` is as for `of_whole_features`."""

    def one_pass(brackets: Brackets) -> Counted:
        return reduce(replace(brackets, centers=centers))

    # With more quantiles, a search takes fewer features at a time. It takes about three passes, so
    # short features are better kept whole, in one.
    least = MIN_SAMPLE * max(MAX_BRACKETS, len(percents)) // MAX_BRACKETS
    step = max(1, MAX_KEPT // (examples if examples <= min(3 * least, MAX_WHOLE) else least))
    tables = [
        _Search(one_pass, percents, chosen, (features, examples)).run().table
        for chosen in np.split(np.arange(features), range(step, features, step))
    ]
    return Quantiles(np.hstack(tables))


def _select(counted: Counted, ranks: Array) -> Array:
    """Among each bracket's kept values. `ranks` is features × brackets × ranks."""
    room, sizes = counted.kept.shape[2], counted.counts[:, :, 2].ravel()
    starts, flat = np.arange(sizes.size) * room, ranks.reshape(sizes.size, -1)
    found = select(counted.kept.reshape(-1), starts, np.minimum(sizes, room), flat)
    return found.reshape(ranks.shape)


class _Search:
    """Its arrays are chosen features × quantiles × the two values that each one lies between."""

    def __init__(
        self, reduce: Reduce, percents: Array, chosen: Array, size: tuple[int, int]
    ) -> None:
        self.reduce, self.percents, self.chosen = reduce, percents, chosen
        self.features, self.examples = size
        self.found = np.full((len(chosen), len(percents), 2), np.nan)
        self.bounds = np.empty_like(self.found)
        self.expected = np.empty(self.found.shape[:2])  # values inside each bracket
        self.extremes: Array | None = None  # of the sample, if some bracket reaches beyond it

    def run(self) -> Quantiles:
        totals, passes = self._sample(), 0
        pending = np.arange(len(self.chosen) if totals is None else 0)
        while pending.size:
            brackets = self._brackets(pending, passes)
            counted = self.reduce(brackets)
            totals = counted.totals if totals is None else totals
            if (counted.totals[:, 0] != totals[pending, 0]).any():
                raise ValueError(
                    "the data changed between two readings, and exact quantiles, as for method "
                    "'robust', take more than one: store it first"
                )
            self._narrow(pending, brackets, counted)
            pending, passes = np.flatnonzero(np.isfinite(self.expected).any(1)), passes + 1
            del counted
        assert totals is not None
        counts, infinities = totals.T
        neighbours = self.found.reshape(len(counts), -1)
        found = Quantiles(interpolate(self.percents, counts, neighbours))
        found.infinities[:] = infinities
        return found

    def _ranks(self, counts: Array) -> Array:
        return quantile_ranks(self.percents, counts.astype(np.float64)).reshape(len(counts), -1, 2)

    def _sample(self) -> Array | None:
        """Set the first brackets; or, if all values fit, find the answers and return the totals."""
        room = MAX_KEPT // len(self.chosen)
        # This size balances the work on the sample against that on the kept values.
        size = min(0.9 * room, 2 * self.examples ** (2 / 3))
        rate = 1.0 if self.examples <= min(room, MAX_WHOLE) else min(1.0, size / self.examples)
        room = min(room, int(1.1 * rate * self.examples) + 100)
        everything = np.tile([-math.inf, math.inf], (len(self.chosen), 1, 1))
        counted = self.reduce(Brackets(self.chosen, self.features, everything, room, rate=rate))
        counts = np.minimum(counted.counts[:, 0, 2], room)
        ranks = self._ranks(counts)
        if rate == 1:
            self.found = _select(counted, ranks.reshape(len(ranks), 1, -1))
            return counted.totals
        # So many standard errors that hardly one fit in a hundred misses with any bracket.
        errors = math.sqrt(2 * math.log(100 * len(self.chosen) + 1000))
        shares = self.percents / 100
        margin = np.ceil(errors * np.sqrt(counts[:, None] * shares * (1 - shares))) + 5
        ranks += (margin[:, :, None] * [-1, 1]).astype(np.int64)
        bounds = _select(counted, ranks.reshape(len(ranks), 1, -1)).reshape(ranks.shape)
        self.bounds = np.where(np.isnan(bounds), [-math.inf, math.inf], bounds)
        if np.isinf(self.bounds).any():
            ends = np.column_stack([0 * counts, counts - 1])[:, None]
            self.extremes = np.nan_to_num(_select(counted, ends)[:, 0])
        self.expected = (2 * margin + 5 * np.sqrt(2 * margin)) / rate
        return None

    def _brackets(self, pending: Array, passes: int) -> Brackets:
        brackets = Brackets(self.chosen[pending], self.features, self.bounds[pending])
        room = min(self.examples, math.ceil(self.expected[pending].max()))
        in_all = len(self.percents) * len(pending)  # brackets
        if 3 < len(self.percents) <= MAX_BRACKETS:  # see MAX_KEPT
            in_all = 3 * len(pending)
        if in_all * room <= MAX_KEPT:
            return replace(brackets, room=room)
        # Bins of equal width suit most data; those in bits are sure to end the search.
        bins = min(2**14, max(4, MAX_BINS // in_all))
        # Each piece allocates a table of bins, so use no more than it takes to make room.
        bins = min(bins, max(256, 64 * in_all * room // MAX_KEPT))
        extremes = None if passes else self.extremes
        return replace(brackets, bins=bins, by_bits=passes % 2 == 1, extremes=extremes)

    def _narrow(self, pending: Array, brackets: Brackets, counted: Counted) -> None:
        """Note the values that this pass has settled, and new bounds for the others."""
        valid = counted.totals[:, :1, None]
        below, at_low, inside, at_high = np.moveaxis(counted.counts, 2, 0)[..., None]
        low, high = np.moveaxis(brackets.bounds, 2, 0)[..., None]
        rank = self._ranks(counted.totals[:, 0]) - below - at_low  # among the values inside
        is_inside = (rank >= 0) & (rank < inside)
        under, over = rank < -at_low, rank >= inside + at_high

        value = np.where(under | over | is_inside, np.nan, np.where(rank < 0, low, high))
        least = np.where(under, -math.inf, np.where(over, high, low))
        most = np.where(under, low, np.where(over, math.inf, high))
        above = valid - below - at_low - inside - at_high
        size = np.where(under, below, np.where(over, above, inside))
        if brackets.bins:
            ends = counted.bins[..., 0].cumsum(2)
            which = np.minimum((ends[:, :, None] <= rank[..., None]).sum(3), brackets.bins - 1)
            count, first, last = (
                np.take_along_axis(counted.bins[..., i], which, 2) for i in range(3)
            )
            after = np.take_along_axis(ends, which, 2) - rank - 1  # values of its bin
            known = np.where((after == count - 1) | (first == last), first, np.nan)
            value = np.where(is_inside, np.where(after == 0, last, known), value)
            least, most = np.where(is_inside, first, least), np.where(is_inside, last, most)
            size = np.where(is_inside, count, size)
        else:
            is_kept = is_inside & (inside <= brackets.room)
            value = np.where(is_kept, _select(counted, np.where(is_kept, rank, -1)), value)

        earlier = self.found[pending]
        self.found[pending] = found = np.where(np.isnan(earlier), value, earlier)
        is_open = np.isnan(found) & (valid > 0)
        self.bounds[pending, :, 0] = np.fmin.reduce(np.where(is_open, least, np.nan), 2)
        self.bounds[pending, :, 1] = np.fmax.reduce(np.where(is_open, most, np.nan), 2)
        self.expected[pending] = np.where(is_open, size, -math.inf).max(2)
