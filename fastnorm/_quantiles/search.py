"""Exact quantiles in bounded memory, from a source that can be read again.

A quantile lies between two neighbours among the sorted values, whose ranks follow from the count.
The search finds those neighbours as Floyd and Rivest's selection does:

1. A random sample puts a *bracket* round each quantile: a low and a high value that probably have
   its neighbours between them.
2. A pass over the data counts the values under each bracket, and keeps those inside. The counts
   tell which of the kept values are the neighbours, and quickselect finds them.
3. If too many values lie inside to keep, the pass makes a histogram of them instead, and one bin
   becomes the next bracket. If a bracket has missed, all that lies on that side becomes the next.

Steps 2 and 3 repeat until all neighbours are known. So a poor sample costs passes, and never
changes the answer.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._core.types import Array, Table
from .._kernels.quantiles.quantile_jobs import MAX_BRACKETS, SelectJob, interpolate, quantile_ranks
from .._kernels.threads import get_num_threads
from .brackets import BracketCounts, Brackets

MAX_KEPT = 6_000_000  # values in all, for three quantiles; one piece may keep as many again
MAX_BINS = 700_000  # in all
MIN_SAMPLE = 400  # for each feature; if that does not fit, a search takes only some features
MAX_WHOLE = 2**14  # A feature with more examples is sampled, even if it would fit.

Reduce = Callable[[Brackets], BracketCounts]  # makes one pass over the data


def search_quantiles(
    reduce: Reduce, percents: Array, centers: Array | None, *, features: int, examples: int
) -> Table:
    """Return a table of quantiles. `centers` is as for `find_quantiles`."""
    per_feature = MIN_SAMPLE * max(MAX_BRACKETS, len(percents)) // MAX_BRACKETS
    # A search takes about three passes, so short features are better kept whole, in one.
    if examples <= min(3 * per_feature, MAX_WHOLE):
        per_feature = examples
    step, tables = max(1, MAX_KEPT // per_feature), []
    for start in range(0, features, step):
        chosen = np.arange(start, min(start + step, features))
        unbounded = np.tile([-math.inf, math.inf], (len(chosen), 1, 1))
        everything = Brackets(chosen, features, centers, unbounded)
        tables.append(_Search(reduce, percents, examples, everything).run())
    return np.hstack(tables)


def select(kept: Array, sizes: Array, ranks: Array) -> Array:
    """Return the values at some ranks among the first `sizes` of each row of `kept`, or NaN for a
    rank out of range. `ranks` has an equal number for each row, in turn."""
    capacity, selected = kept.shape[-1], np.empty(ranks.shape)
    SelectJob(
        kept.reshape(sizes.size, capacity),
        sizes=np.minimum(sizes, capacity).ravel(),
        ranks=np.ascontiguousarray(ranks, np.int64).reshape(sizes.size, -1),
        out=selected.reshape(sizes.size, -1),
        threads=get_num_threads,
    ).run()
    return selected


class _Search:
    """A search among the features of `everything`, which has one unbounded bracket for each."""

    def __init__(
        self, reduce: Reduce, percents: Array, examples: int, everything: Brackets
    ) -> None:
        self.reduce, self.percents, self.examples = reduce, percents, examples
        self.everything, self.features = everything, len(everything.features)
        self.neighbours = np.full((self.features, len(percents), 2), np.nan)  # NaN until known
        self.bounds = np.empty_like(self.neighbours)  # of the next pass's brackets
        self.expected = np.empty(self.neighbours.shape[:2])  # values inside each; -inf once done
        self.extremes: Array | None = None  # of the sample, if some bracket reaches beyond it

    def run(self) -> Table:
        totals, passes = self._sample(), 0
        pending = np.arange(self.features if totals is None else 0)
        while pending.size:
            brackets = self._next_brackets(pending, passes)
            counted = self.reduce(brackets)
            totals = counted.totals if totals is None else totals
            if (counted.totals[:, 0] != totals[pending, 0]).any():
                raise ValueError(
                    "the data changed between two readings, and exact quantiles, as for method "
                    "'robust', take more than one: store it first"
                )
            self._narrow(pending, brackets, counted)
            pending = np.flatnonzero(np.isfinite(self.expected).any(1))
            passes += 1
            del counted  # Free its values before the next pass keeps others.
        assert totals is not None
        table = interpolate(self.percents, totals[:, 0], self.neighbours.reshape(self.features, -1))
        table[0] = totals[:, 1]  # the infinities
        return table

    def _ranks(self, counts: Array) -> Array:
        return quantile_ranks(self.percents, counts.astype(np.float64)).reshape(len(counts), -1, 2)

    def _sample(self) -> Array | None:
        """Set the first brackets. Or if all values fit, find the answers and return the totals."""
        capacity, rate = MAX_KEPT // self.features, 1.0
        if self.examples > min(capacity, MAX_WHOLE):
            # This size balances the work on the sample against that on the kept values.
            size = min(0.9 * capacity, 2 * self.examples ** (2 / 3))
            rate = min(1.0, size / self.examples)
        capacity = min(capacity, int(1.1 * rate * self.examples) + 100)
        sample = self.reduce(replace(self.everything, capacity=capacity, rate=rate))
        sizes = np.minimum(sample.inside[:, 0], capacity)
        ranks = self._ranks(sizes)
        if rate == 1:
            self.neighbours = select(sample.kept, sizes, ranks)
            return sample.totals
        # Allow so many standard errors that hardly one fit in a hundred misses with any bracket.
        errors = math.sqrt(2 * math.log(100 * self.features + 1000))
        shares = self.percents / 100
        margin = np.ceil(errors * np.sqrt(sizes[:, None] * shares * (1 - shares))) + 5
        ranks += (margin[:, :, None] * [-1, 1]).astype(np.int64)
        bounds = select(sample.kept, sizes, ranks)
        self.bounds = np.where(np.isnan(bounds), [-math.inf, math.inf], bounds)
        if np.isinf(self.bounds).any():
            ends = np.column_stack([np.zeros_like(sizes), sizes - 1])
            self.extremes = np.nan_to_num(select(sample.kept, sizes, ends))
        self.expected = (2 * margin + 5 * np.sqrt(2 * margin)) / rate
        return None

    def _next_brackets(self, pending: Array, passes: int) -> Brackets:
        """Plan a pass that keeps the values inside the brackets if they fit, or else bins them."""
        features = self.everything.features[pending]
        brackets = replace(self.everything, features=features, bounds=self.bounds[pending])
        capacity = min(self.examples, math.ceil(self.expected[pending].max()))
        quantiles = len(self.percents)
        if 3 < quantiles <= MAX_BRACKETS:  # They may keep more, so that they need no more passes.
            quantiles = 3
        count = quantiles * len(pending)
        if count * capacity <= MAX_KEPT:
            return replace(brackets, capacity=capacity)
        bins = min(2**14, max(4, MAX_BINS // count))
        # Each piece allocates its own bins, so use only enough to let the next pass keep values.
        bins = min(bins, max(256, 64 * count * capacity // MAX_KEPT))
        extremes = None if passes else self.extremes
        # Bins of equal width suit most data, and those in bits are sure to end the search.
        return replace(brackets, bins=bins, by_bits=passes % 2 == 1, extremes=extremes)

    def _narrow(self, pending: Array, brackets: Brackets, counted: BracketCounts) -> None:
        """Note the neighbours that a pass has found, and set new brackets for the others. The
        arrays here are features × quantiles × 2 neighbours."""
        valid = counted.totals[:, :1, None]
        below, at_low, inside, at_high = np.moveaxis(counted.counts, 2, 0)[..., None]
        above = valid - below - at_low - inside - at_high
        low, high = np.moveaxis(brackets.bounds, 2, 0)[..., None]
        rank = self._ranks(counted.totals[:, 0]) - below - at_low  # among the values inside
        is_inside = (rank >= 0) & (rank < inside)
        is_under, is_over = rank < -at_low, rank >= inside + at_high

        # A neighbour at an end is known. Any other is one of `size` values from `least` to `most`.
        value = np.where(is_under | is_over | is_inside, np.nan, np.where(rank < 0, low, high))
        least = np.where(is_under, -math.inf, np.where(is_over, high, low))
        most = np.where(is_under, low, np.where(is_over, math.inf, high))
        size = np.where(is_under, below, np.where(is_over, above, inside))
        if brackets.bins:
            ends = counted.bins[..., 0].cumsum(2)
            its_bin = np.minimum((ends[:, :, None] <= rank[..., None]).sum(3), brackets.bins - 1)
            count, first, last = (
                np.take_along_axis(counted.bins[..., i], its_bin, 2) for i in range(3)
            )
            # It is known if it is its bin's first or last value, or if those two are equal.
            later = np.take_along_axis(ends, its_bin, 2) - rank - 1
            known = np.where((later == count - 1) | (first == last), first, np.nan)
            value = np.where(is_inside, np.where(later == 0, last, known), value)
            least, most = np.where(is_inside, first, least), np.where(is_inside, last, most)
            size = np.where(is_inside, count, size)
        else:
            is_kept = is_inside & (inside <= brackets.capacity)
            selected = select(counted.kept, counted.inside, np.where(is_kept, rank, -1))
            value = np.where(is_kept, selected, value)

        earlier = self.neighbours[pending]
        self.neighbours[pending] = value = np.where(np.isnan(earlier), value, earlier)
        is_unknown = np.isnan(value) & (valid > 0)
        self.bounds[pending, :, 0] = np.fmin.reduce(np.where(is_unknown, least, np.nan), 2)
        self.bounds[pending, :, 1] = np.fmax.reduce(np.where(is_unknown, most, np.nan), 2)
        self.expected[pending] = np.where(is_unknown, size, -math.inf).max(2)
