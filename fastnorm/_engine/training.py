"""The statistics that a method can ask of its training data, and the reduction that gives each."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._core.events import Event
from .._core.features import Features
from .._core.options import check_ddof
from .._core.pieces import EachPiece, Labels, Piece
from .._core.types import Array, Table
from .._groups.group_moments import GroupedMoments
from .._groups.known_groups import Groups
from .._kernels.scaling.scaling_jobs import parameters_from_widths
from .._quantiles import routes
from .._quantiles.routes import NEED_QUANTILES, Quantiles, find_quantiles, winsorized_moments
from .._scaling.moments import MomentReduction, Moments
from .._scaling.parameters import FitSpec, Parameters, Rule
from .._scaling.transform import fit_piece
from .._sources.source import Source

SHORT_FEATURE = routes.SHORT_FEATURE
_EMPTY = "cannot fit on empty data: it has no examples"


class Training:
    """Each statistic has a column for each feature. By groups, it has those of the first group,
    then those of the next, and last those of all examples together."""

    groups: Groups | None  # unless the labels are in memory, only once there has been a statistic
    wide_integers: Any = False  # as for a source

    def __init__(self, source: Source) -> None:
        if 0 in source.shape:
            raise ValueError(f"cannot fit on empty data: shape {source.shape} has no examples")
        self.source, self.features, self.groups = source, source.features, None
        self.wide_integers = source.wide_integers
        if isinstance(labels := source.examples.labels, Labels):
            self.groups = Groups(labels.groups, source.by)

    def moments(self, *, sums: bool = True, extremes: bool = True) -> Moments:
        """With `sums`, the mean and variance; with `extremes`, the minimum and maximum."""
        source, features = self.source, self.source.features.size
        if not source.is_grouped:
            _, found = source.reduce(MomentReduction(features, sums=sums, extremes=extremes))
        else:
            grouped = GroupedMoments(features, sums=sums, extremes=extremes, counts=False)
            totals = source.reduce(grouped)[1].finished()
            found, self.groups = totals.moments, Groups(totals.labels, source.by)
        if not source.example_count:  # a stream is counted as it is read
            raise ValueError(_EMPTY)
        found.has_shares = source.weight_sum.has_shares
        return found

    def fit_by(self, spec: FitSpec) -> Parameters:
        """Fit by a rule that the kernels know. By groups, the result has their axis."""
        check_ddof(spec.ddof, self.source.weight_sum.has_shares)
        if not self.source.in_memory:
            sums = spec.rule is Rule.STANDARD
            return self.moments(sums=sums, extremes=not sums).fit(spec)
        # Each piece has all examples, so it can be fitted alone. With 100,000 groups in ten
        # pieces, that is 1.4x as fast as merging their moments.
        work = partial(self._fit_groups if self.source.is_grouped else fit_piece, spec)
        return Parameters.joined(self.source.reduce(EachPiece(work)))

    def settled(
        self,
        found: Moments | Quantiles,
        spec: FitSpec,
        *,
        center: Array,
        width: Array,
        remainder: Array | None = None,
    ) -> Parameters:
        """Apply the rules that all methods share to a center and a width from these statistics.

        A width that is only rounding noise gives way to the full range, and one of NaN or infinity
        makes a feature that could not be fitted. `remainder` joins the center without rounding.
        """
        remainder = np.zeros_like(center) if remainder is None else remainder
        tables = parameters_from_widths(
            found, spec, center=center, remainder=remainder, width=width
        )
        return self.widened_to_range(Parameters(*tables), spec)

    def widened_to_range(self, fitted: Parameters, spec: FitSpec) -> Parameters:
        """Where percentiles coincide in a feature that varies, make its full range the scale. For
        min-max, also make its minimum the center. Only such features cost another pass."""
        is_flat = fitted.constant & ~np.isnan(fitted.scale)
        if not is_flat.any():
            return fitted
        extremes = self.moments(sums=False).fit(FitSpec(Rule.MINMAX, epsilon=spec.epsilon))
        varies = is_flat & ~extremes.constant
        fitted.constant[varies] = False
        if spec.scale:
            fitted.scale[varies] = extremes.scale[varies]
        if spec.rule is Rule.MINMAX:
            fitted.center[varies] = extremes.center[varies]
        if spec.scale and (overflows := is_flat & np.isnan(extremes.scale)).any():
            fitted = fitted._replace(events=(events := fitted.event_table()))
            fitted.scale[overflows], events[Event.NOT_FITTED, overflows] = np.nan, True
        return fitted

    def _fit_groups(self, spec: FitSpec, piece: Piece) -> Parameters:
        sums, features = spec.rule is Rule.STANDARD, piece.feature_count
        _, totals = GroupedMoments(features, sums=sums, extremes=not sums, counts=False).of(piece)
        return totals.finished().moments.fit(spec).by_group(features)

    def quantiles(self, percents: Sequence[float], *, centers: Array | None = None) -> Quantiles:
        return find_quantiles(self.source, percents, centers)

    def clamped_moments(self, bounds: Table, found: Quantiles, median: Array) -> Moments:
        return winsorized_moments(self.source, bounds, found, median)


class FinishedMoments(Training):
    """Finished statistics in the place of data."""

    def __init__(self, found: Moments, features: Features, groups: Groups | None) -> None:
        self.found, self.features, self.groups = found, features, groups

    def moments(self, *, sums: bool = True, extremes: bool = True) -> Moments:
        return self.found

    def fit_by(self, spec: FitSpec) -> Parameters:
        return self.found.fit(spec)

    def quantiles(self, percents: Sequence[float], *, centers: Array | None = None) -> Quantiles:
        raise ValueError(
            f"{NEED_QUANTILES} need all of a feature's values, and a Stats has no quantiles: pass "
            "the data"
        )
