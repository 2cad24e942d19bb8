"""Measures how far new data has drifted from the training data."""

import math
from typing import NamedTuple

import numpy as np

from .._api.plain_stats import Stats
from .._core.types import ALL, Array, Positions

# A feature has drifted if its change is both large and statistically significant.
LARGE_SHIFT = 0.5  # standard deviations
LARGE_RATIO = 1.5
REPORTS_PER_FALSE_ALARM = 100_000  # however many features they have
MIN_EXPECTED_COUNT = 20  # A feature without valid values has drifted if more were to be expected.


class Drift(NamedTuple):
    mean_shift: Array
    std_ratio: Array
    large: Array  # the features that have drifted, the most significant first


def _summary(stats: Stats, order: Positions) -> tuple[Array, Array, Array, Array]:
    """Return each feature's count, mean, standard deviation and estimated kurtosis."""
    columns = (stats.count, stats.mean, stats.std(), stats.min, stats.max)
    count, mean, std, low, high = (column.ravel()[order] for column in columns)
    # Heavy tails make a standard deviation noisy. The farthest value shows how heavy they are:
    # it is assumed to carry a third of the tails' share of the fourth moment.
    farthest = np.maximum(high - mean, mean - low) / std
    return count, mean, std, np.fmax(3, 2 + 3 * farthest**4 / count)


def compare(stats: Stats, reference: Stats) -> Drift:
    features = stats._features
    try:
        reference._features.check_units(features.units)
        order = features.order_in(reference._features._replace(axis=features.axis))
    except ValueError as error:
        raise ValueError(f"cannot compare with the reference: {error}") from None
    with np.errstate(all="ignore"):
        count, mean, std, kurtosis = _summary(stats, ALL)
        old_count, old_mean, old_std, old_kurtosis = _summary(reference, order)
        gap = mean - old_mean
        shift = np.where(gap == 0, 0.0, gap / old_std)
        ratio = np.where(std == old_std, 1.0, std / old_std)
        # A spread that appears or vanishes has no finite logarithm, and counts as a factor of e.
        log_ratio = np.nan_to_num(abs(np.log(ratio)), nan=np.nan, posinf=1.0)

        # Each z is a change divided by its standard error.
        error_scale = np.sqrt(1 / count + 1 / old_count)
        shift_z = abs(gap) / np.maximum(std, old_std) / error_scale
        ratio_z = log_ratio / (error_scale * np.sqrt(np.fmax(kurtosis, old_kurtosis) - 1) / 2)
    critical_z = math.sqrt(2 * math.log(REPORTS_PER_FALSE_ALARM * features.size))
    moved = (abs(shift) > LARGE_SHIFT) & (shift_z > critical_z)
    stretched = (log_ratio > math.log(LARGE_RATIO)) & (ratio_z > critical_z)
    was_common = old_count * stats._examples > MIN_EXPECTED_COUNT * reference._examples
    large = np.flatnonzero(moved | stretched | (was_common & (count == 0)))
    significance = np.fmax(shift_z, ratio_z)[large]
    return Drift(shift, ratio, large[np.argsort(-significance, kind="stable")])
