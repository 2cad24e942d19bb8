"""The statistics that a method can ask of its training data, and the reduction that gives each."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .._core.features import Features
from .._core.groups import Groups
from .._core.parameters import FitSpec, Parameters, Rule
from .._core.pieces import EachPiece, Labels, Piece
from .._core.types import Array, Table, joined
from .._kernels.bindings import fit_series
from .._kernels.moments import Moments
from .._kernels.quantiles import Quantiles, of_whole_features
from .._sources.base import Source
from .._statistics.groups import GroupedMoments
from .._statistics.moments import MomentReduction
from .._statistics.runs import grouped_quantiles, sparse_grouped_quantiles, sparse_quantiles
from .._statistics.search import MAX_KEPT, search_quantiles
from .._transforms.fused import fit_piece

# Selecting in a copy of each feature beats a search with brackets if the feature is short, or if
# there is no room to keep what the brackets of so many features hold.
SHORT_FEATURE, MAX_COPIED_FEATURE = 2**15, 2**20
_EMPTY = "cannot fit on empty data: it has no examples"


class Training:
    """Each statistic has a column for each feature. By groups, it has those of the first group,
    then those of the next, and last those of all examples together."""

    groups: Groups | None  # unless the labels are in memory, only once there has been a statistic

    def __init__(self, source: Source, *, pooled: bool = True) -> None:
        """Without `pooled`, parameters by groups may lack those of all examples together."""
        if 0 in source.shape:
            raise ValueError(f"cannot fit on empty data: shape {source.shape} has no examples")
        self.source, self.features, self.groups = source, source.features, None
        self.pooled = pooled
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
        return found

    def fit_by(self, spec: FitSpec) -> Parameters:
        """Fit by a rule that the kernels know. By groups, the result has their axis."""
        if not self.source.in_memory:
            sums = spec.rule is Rule.STANDARD
            return self.moments(sums=sums, extremes=not sums).fit(spec)
        # Each piece has all examples, so it can be fitted alone. With 100,000 groups in ten
        # pieces, that is 1.4x as fast as merging their moments.
        work = partial(self._fit_groups if self.source.is_grouped else fit_piece, spec)
        return Parameters.joined(self.source.reduce(EachPiece(work)))

    def _fit_groups(self, spec: FitSpec, piece: Piece) -> Parameters:
        if not self.pooled and (fitted := fit_series(piece, spec)):
            return fitted
        sums, features = spec.rule is Rule.STANDARD, piece.feature_count
        _, totals = GroupedMoments(features, sums=sums, extremes=not sums, counts=False).of(piece)
        return totals.finished().moments.fit(spec).by_group(features)

    def quantiles(self, percents: Sequence[float]) -> Quantiles:
        """Exact, and interpolated linearly."""
        source, wanted = self.source, np.array(percents, np.float64)
        if source.examples.weights is not None:
            raise ValueError(
                "a method that goes by quantiles, such as 'robust', takes no weights: repeat the "
                "examples instead"
            )
        if not source.is_grouped:
            return Quantiles(self._pooled_quantiles(wanted))
        if not isinstance(labels := source.examples.labels, Labels):
            raise TypeError(
                "by groups, a method that goes by quantiles, such as 'robust', needs the data in "
                "memory: load it first, or fit each group on its own"
            )
        pooled, work = (
            self._pooled_quantiles(wanted),
            partial(sparse_grouped_quantiles, percents=wanted),
        )
        each = joined(
            source.reduce(
                EachPiece(work if source.is_sparse else grouped_quantiles(labels, wanted))
            )
        )
        return Quantiles(np.hstack([each.reshape(len(each), -1), pooled]))

    def _pooled_quantiles(self, percents: Array) -> Table:
        source, features = self.source, self.source.features.size
        if not (examples := source.example_count):
            raise ValueError(_EMPTY)
        crowded = examples <= MAX_COPIED_FEATURE and examples * features > 5 * MAX_KEPT
        if source.is_sparse or (source.in_memory and (examples <= SHORT_FEATURE or crowded)):
            select = sparse_quantiles if source.is_sparse else of_whole_features
            return joined(source.reduce(EachPiece(partial(select, percents=percents))))
        return search_quantiles(source.reduce, percents, features=features, examples=examples).table


class FinishedMoments(Training):
    """Finished statistics in the place of data."""

    def __init__(self, found: Moments, features: Features, groups: Groups | None) -> None:
        self.found, self.features, self.groups = found, features, groups

    def moments(self, *, sums: bool = True, extremes: bool = True) -> Moments:
        return self.found

    def fit_by(self, spec: FitSpec) -> Parameters:
        return self.found.fit(spec)

    def quantiles(self, percents: Sequence[float]) -> Quantiles:
        raise ValueError(
            "a method such as 'robust' needs all of a feature's values, and a Stats has no "
            "quantiles: pass the data"
        )
