"""The statistics that a method can ask of its training data, and the reduction that gives each."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._core.events import Event
from .._core.features import Features
from .._core.options import check_ddof
from .._core.pieces import EachPiece, Labels, Piece
from .._core.types import Array, Table, joined
from .._groups.group_moments import GroupedMoments
from .._groups.known_groups import Groups
from .._kernels.quantiles.quantile_jobs import MAX_BRACKETS
from .._kernels.scaling.scaling_jobs import settle_table
from .._quantiles.histogram import MAX_COUNTS, Counting, OtherTypeError, counted_type
from .._quantiles.ragged import Copier, Runs, grouped_runs, quantiles_of_runs, sparse_runs
from .._quantiles.search import MAX_KEPT, search_quantiles
from .._quantiles.table import Quantiles, of_whole_features
from .._quantiles.winsorized import (
    ClampedSums,
    clamped_moments,
    clamped_sums_of_runs,
    clampings_for,
)
from .._scaling.moments import MomentReduction, Moments
from .._scaling.parameters import FitSpec, Parameters, Rule
from .._scaling.transform import fit_piece
from .._sources.source import Source

# Selecting in a copy of each feature beats a search with brackets if the feature is short, or if
# there are too many brackets: more than one job takes, or than there is room for.
SHORT_FEATURE, MAX_COPIED_FEATURE = 2**15, 2**20
_EMPTY = "cannot fit on empty data: it has no examples"
_BY_QUANTILES = "percentiles, winsorize, quantile_range, 'robust' and 'mad'"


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
        tables = settle_table(found, spec, center=center, remainder=remainder, width=width)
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
        """Exact, and interpolated linearly. `centers` has a row for each column, of a center and
        its remainder: the quantiles are then those of each value's distance from that."""
        if self.source.is_weighted:
            raise ValueError(f"{_BY_QUANTILES} take no weights: repeat the examples instead")
        if self.source.is_grouped and not isinstance(self.source.examples.labels, Labels):
            raise TypeError(
                f"by groups, each of {_BY_QUANTILES} needs the data in memory: load it first, or "
                "fit each group on its own"
            )
        if not self.source.example_count:
            raise ValueError(_EMPTY)
        wanted = np.array(percents, np.float64)
        of_runs = partial(quantiles_of_runs, percents=wanted)
        return Quantiles(self._columns(partial(self._dense_quantiles, wanted), of_runs, centers))

    def clamped_moments(self, bounds: Table, found: Quantiles, median: Array) -> Moments:
        """The mean and variance once each value is clamped to its column's bounds. `found` are
        the quantiles that gave those, and tell of any infinities."""
        clampings = clampings_for(bounds, median)
        sums = self._columns(
            lambda own: self.source.reduce(ClampedSums(own))[1], clamped_sums_of_runs, clampings
        )
        return clamped_moments(sums, clampings, found.infinities)

    def _columns(
        self, of_dense: Callable[[Any], Array], of_runs: Callable[[Runs, Any], Array], given: Any
    ) -> Array:
        """A statistic of each column, which needs a row of `given` for it, unless that is None.
        All examples of dense data go to `of_dense`; groups and sparse data are copied into runs."""

        def by_runs(copier: Copier, own: Any) -> Array:
            def of_piece(piece: Piece) -> list[tuple[Array, Array]]:
                return [
                    (runs.cells, of_runs(runs, None if own is None else own[runs.cells]))
                    for runs in copier(piece)
                ]

            return joined([part for _, parts in reduce(EachPiece(of_piece)) for part in parts])

        reduce, is_sparse = self.source.reduce, self.source.is_sparse
        last = None if given is None else given[-self.features.size :]
        pooled = by_runs(sparse_runs(None), last) if is_sparse else of_dense(last)
        if not self.source.is_grouped:
            return pooled
        return np.hstack([by_runs(self._group_copier, given), pooled])

    @cached_property
    def _group_copier(self) -> Copier:
        labels = self.source.examples.labels
        if self.source.is_sparse:
            return sparse_runs(labels)
        return grouped_runs(labels, self.features.size)

    def _dense_quantiles(self, percents: Array, centers: Array | None) -> Table:
        source, features, examples = self.source, self.features.size, self.source.example_count
        if centers is None and (dtype := counted_type(source.dtype, examples)) is not None:
            counting = Counting(features, dtype, percents)
            if source.in_memory:
                return joined(source.reduce(EachPiece(counting.of_whole_features)))
            if counting.size <= MAX_COUNTS:
                with suppress(OtherTypeError):
                    return counting.quantiles(source.reduce(counting)[1])
        crowded = examples * features > 5 * MAX_KEPT or len(percents) > MAX_BRACKETS
        if source.in_memory and examples <= (MAX_COPIED_FEATURE if crowded else SHORT_FEATURE):
            select = partial(of_whole_features, percents=percents, centers=centers)
            return joined(source.reduce(EachPiece(select)))
        sizes = {"features": features, "examples": examples}
        return search_quantiles(source.reduce, percents, centers=centers, **sizes).table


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
            f"{_BY_QUANTILES} need all of a feature's values, and a Stats has no quantiles: pass "
            "the data"
        )
