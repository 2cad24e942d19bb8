"""How far new data lies from the training data, and which moves chance cannot explain."""

import math
from typing import NamedTuple

import numpy as np

from .._api.plain_stats import Stats
from .._core.types import Array

# A move is large when it both matters and is more standard errors than chance would give to
# any of the features, except in one report out of ODDS.
LARGE_SHIFT = 0.5
LARGE_RATIO = 1.5
ODDS = 100_000


class Drift(NamedTuple):
    mean_shift: Array
    std_ratio: Array
    large: Array  # the features that moved, farthest first


class _Side(NamedTuple):
    valid: Array
    mean: Array
    std: Array
    kurtosis: Array

    @classmethod
    def of(cls, s: Stats, order: Array | slice) -> "_Side":
        count, mean, std, low, high = (
            values.ravel()[order] for values in (s.count, s.mean, s.std(), s.min, s.max)
        )
        # Heavy tails make a standard deviation jumpy. The farthest value shows how heavy they are:
        # it is taken to carry a third of the tails' share of the fourth moment.
        farthest = np.maximum(high - mean, mean - low) / std
        return cls(count, mean, std, np.fmax(3, 2 + 3 * farthest**4 / count))


def compare(found: Stats, reference: Stats) -> Drift:
    features = found._features
    try:
        reference._features.check_units(features.units)
        order = features.order_in(reference._features._replace(axis=features.axis))
    except ValueError as error:
        raise ValueError(f"cannot compare with the reference: {error}") from None
    with np.errstate(all="ignore"):
        new, old = _Side.of(found, slice(None)), _Side.of(reference, order)
        gap = new.mean - old.mean
        shift = np.where(gap == 0, 0.0, gap / old.std)
        ratio = np.where(new.std == old.std, 1.0, new.std / old.std)

        sampling = np.sqrt(1 / new.valid + 1 / old.valid)
        shift_score = abs(gap) / np.maximum(new.std, old.std) / sampling
        # A spread that appears or vanishes has no finite logarithm, and counts as a factor of e.
        stretch = np.nan_to_num(abs(np.log(ratio)), nan=np.nan, posinf=1.0)
        stretch_score = stretch / (sampling * np.sqrt(np.fmax(new.kurtosis, old.kurtosis) - 1) / 2)
    beyond_chance = math.sqrt(2 * math.log(ODDS * features.size))
    moved = (abs(shift) > LARGE_SHIFT) & (shift_score > beyond_chance)
    stretched = (stretch > math.log(LARGE_RATIO)) & (stretch_score > beyond_chance)
    emptied = (new.valid == 0) & (old.valid * found._examples > 20 * reference._examples)
    large = np.flatnonzero(moved | stretched | emptied)
    scores = np.fmax(shift_score, stretch_score)[large]
    return Drift(shift, ratio, large[np.argsort(-scores, kind="stable")])
