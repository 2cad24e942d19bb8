"""The statistics that a method can ask of its training data."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._core.events import Event
from .._core.features import Features
from .._core.options import check_ddof
from .._core.types import Array, Table
from .._groups.group_moments import (
    are_small_groups,
    fit_groups,
    fit_small_groups,
    with_pooled_scales,
)
from .._groups.group_totals import GroupedMoments
from .._groups.known_groups import Groups
from .._kernels.scaling.scaling_jobs import parameters_from_widths
from .._quantiles.routes import NEED_QUANTILES, Quantiles, find_quantiles, winsorized_moments
from .._scaling.moments import MomentReduction, Moments
from .._scaling.parameters import FitSpec, Parameters, Rule
from .._scaling.transform import fit_piece
from .._sources.source import Source


class Training:
    """Training data, as a method sees it.

    Each statistic has a column for each feature. By groups, it has those of the first group, then
    those of the next, and last those of all examples together.
    """

    groups: Groups | None = None  # Unless the labels are in memory, the first statistic sets this.
    wide_integers: Any = False  # As for a source.

    def __init__(self, source: Source) -> None:
        if 0 in source.shape:
            raise ValueError(f"cannot fit on empty data: shape {source.shape} has no examples")
        self.source, self.features = source, source.features
        self.wide_integers = source.wide_integers
        if source.examples.labels is not None and source.examples.labels.groups is not None:
            self.groups = Groups(source.examples.labels.groups, source.by)

    def moments(self, *, sums: bool = True, extremes: bool = True) -> Moments:
        """Take the mean and variance if `sums`, and the minimum and maximum if `extremes`."""
        source, size = self.source, self.features.size
        if source.is_grouped:
            _, totals = source.reduce(
                GroupedMoments(size, sums=sums, extremes=extremes, counts=False)
            )
            totals = totals.finished()
            moments, self.groups = totals.moments, Groups(totals.labels, source.by)
        else:
            _, moments = source.reduce(MomentReduction(size, sums=sums, extremes=extremes))
        if not source.example_count:  # A stream is counted only as it is read.
            raise ValueError("cannot fit on empty data: it has no examples")
        moments.has_shares = source.weight_sum.has_shares
        return moments

    def quantiles(self, percents: Sequence[float], *, centers: Array | None = None) -> Quantiles:
        """Find exact quantiles, interpolated linearly.

        `centers` has a center and its remainder for each column. The quantiles are then those of
        each value's distance from that.
        """
        return find_quantiles(self.source, percents, centers)

    def winsorized_moments(self, bounds: Table, quantiles: Quantiles, median: Array) -> Moments:
        """Take the mean and variance of the values clipped to bounds that `quantiles` gave."""
        return winsorized_moments(self.source, bounds, quantiles, median)

    def parameters_by_rule(self, spec: FitSpec) -> Parameters:
        """Fit by one of the rules that the kernels know."""
        source = self.source
        check_ddof(spec.ddof, source.weight_sum.has_shares)
        if not source.has_whole_pieces:
            sums = spec.rule is Rule.STANDARD
            return self.moments(sums=sums, extremes=not sums).fit(spec)
        # Each piece has all examples, so it is fitted alone, and no moments have to be merged.
        fit = partial(fit_piece, spec)
        if self.groups is not None:
            fit = partial(fit_groups, spec)
            sizes = source.example_count, len(self.groups.labels), self.features.size
            if are_small_groups(*sizes) and not source.is_weighted:
                series = source.group_series if source.in_memory else None
                fit = partial(fit_small_groups, spec, series)
        return Parameters.joined(source.map_pieces(fit))

    def parameters_from(
        self,
        statistics: Moments | Quantiles,
        spec: FitSpec,
        *,
        center: Array,
        width: Array,
        remainder: Array | None = None,
    ) -> Parameters:
        """Turn a center and a width from these statistics into parameters, as all methods do.

        A width that is only rounding noise gives way to the full range. One of NaN or infinity
        marks a feature that could not be fitted. `remainder` joins the center without rounding.
        """
        remainder = np.zeros_like(center) if remainder is None else remainder
        tables = parameters_from_widths(
            statistics, spec, center=center, remainder=remainder, width=width
        )
        return self.widened_to_range(Parameters(*tables), spec)

    def widened_to_range(self, parameters: Parameters, spec: FitSpec) -> Parameters:
        """Where percentiles coincide in a feature that varies, make its full range the scale.

        For min-max, its minimum also becomes the center. Only such features cost another pass.
        """
        is_flat = parameters.constant & ~np.isnan(parameters.scale)
        if not is_flat.any():
            return parameters
        extremes = self.moments(sums=False).fit(FitSpec(Rule.MINMAX, epsilon=spec.epsilon))
        varies = is_flat & ~extremes.constant
        parameters.constant[varies] = False
        if spec.rule is Rule.MINMAX:
            parameters.center[varies] = extremes.center[varies]
        if not spec.scale:
            return parameters
        parameters.scale[varies] = extremes.scale[varies]
        overflows = is_flat & np.isnan(extremes.scale)
        if not overflows.any():
            return parameters
        events = parameters.event_table()
        events[Event.NOT_FITTED, overflows] = True
        parameters.scale[overflows] = np.nan
        return parameters._replace(events=events)

    def by_group(self, parameters: Parameters) -> Parameters:
        """Give a method's parameters an axis for the groups, if there are any."""
        if self.groups is None:
            return parameters
        return with_pooled_scales(parameters, self.features.size)


class FinishedMoments(Training):
    """Statistics that take the place of training data."""

    def __init__(
        self, moments: Moments, features: Features, groups: Groups | None, *, examples: int
    ) -> None:
        if examples == 0:
            raise ValueError("cannot fit on empty statistics: they have no examples")
        self.finished, self.features, self.groups = moments, features, groups

    def moments(self, *, sums: bool = True, extremes: bool = True) -> Moments:
        return self.finished

    def parameters_by_rule(self, spec: FitSpec) -> Parameters:
        return self.finished.fit(spec)

    def quantiles(self, percents: Sequence[float], *, centers: Array | None = None) -> Quantiles:
        raise ValueError(
            f"{NEED_QUANTILES} need all of a feature's values, and a Stats has no quantiles: pass "
            "the data"
        )
