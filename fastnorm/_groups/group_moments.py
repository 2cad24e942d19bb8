"""The moments of each group. Pieces may have different groups, and merge over the union of them."""

from collections.abc import Sequence

import numpy as np

from .._core.events import Event
from .._core.pieces import Compressed, FeatureTotals, Labels, Piece, Series
from .._core.types import ALL, Array, Positions, as_indices
from .._kernels.groups.group_jobs import (
    SHORTEST_LONG_RUN,
    GroupMomentsJob,
    RunMomentsJob,
    SmallGroupsFitJob,
)
from .._scaling.moments import Moments, measure_sparse, moments_from
from .._scaling.parameters import FitSpec, Parameters, Rule
from .._scaling.transform import fit_piece
from .gathering import matrices_of
from .label_types import Label, keys_of, sorting_order

# A fit keeps no table of moments for groups of up to so many examples on average, unless it is one
# of up to so many columns. That stays in cache, and is quicker to fill than to sort the examples.
SMALL_GROUP, SMALL_TABLE = 256, 4096


def measure_groups(piece: Piece, *, sums: bool, extremes: bool) -> Moments:
    """Return the moments of the first group's features, then the next's, then an empty group's."""
    labels = piece.examples.labels
    groups = len(labels.groups) + 1
    if isinstance(piece.values, Compressed):
        return measure_sparse(piece.without_runs(), groups, sums=sums)
    if piece.values.data.size == 0:
        return Moments.of(groups * piece.feature_count)
    if labels.has_runs_of(SHORTEST_LONG_RUN) and piece.examples.weights is None:
        job = RunMomentsJob(piece, groups=groups, sums=sums, extremes=extremes)
        if job.in_order:
            return moments_from(job)
    return moments_from(GroupMomentsJob(piece.without_runs(), groups=groups, sums=sums))


def fit_groups(spec: FitSpec, piece: Piece) -> Parameters:
    """Fit each group of a piece that has all examples, and last all of them together."""
    sums = spec.rule is Rule.STANDARD
    moments = measure_groups(piece, sums=sums, extremes=not sums)
    moments.pool(len(piece.examples.labels.groups) + 1)
    return moments.fit(spec).by_group(piece.feature_count)


def are_small_groups(labels: Labels, examples: int, features: int) -> bool:
    groups = len(labels.groups)
    return examples <= SMALL_GROUP * groups and groups * features > SMALL_TABLE


def fit_small_groups(spec: FitSpec, series: Series, piece: Piece) -> Parameters:
    """Do as `fit_groups` does, in a way that suits many small groups without weights."""
    features = piece.feature_count
    job = SmallGroupsFitJob(series, spec=spec, features=features)
    for first, matrix in matrices_of(piece):
        job.fit(matrix, first_feature=first, threads=piece.threads)
    parameters, pooled = Parameters(*job.results.tables()).by_group(features), fit_piece(spec, piece)
    parameters.table[:, -1], parameters.constant[-1] = pooled.table, pooled.constant
    if pooled.events is not None:
        parameters = parameters._replace(events=parameters.event_table())
        parameters.event_table()[:, -1] = pooled.events
    return parameters


def with_pooled_scales(parameters: Parameters, features: int) -> Parameters:
    """Give the scale of all examples to each group that is constant, or too small for ddof."""
    parameters = parameters.by_group(features)
    if not parameters.constant.any():
        return parameters
    group, feature = (parameters.constant & ~np.isnan(parameters.center)).nonzero()
    pooled = parameters.scale[-1, feature]
    parameters.scale[group, feature] = pooled
    if parameters.events is not None:
        parameters.events[Event.NOT_FITTED, group, feature] = np.isnan(pooled)
    return parameters


class GroupTotals:
    """The moments of some features in the groups met so far, one group after another.

    At least one spare group follows them, and is empty until they are `finished`. `examples` has
    the size of each group, spare ones included.
    """

    def __init__(
        self, labels: Sequence[Label], examples: Array, moments: Moments, is_sorted: bool = True
    ) -> None:
        self.labels, self.examples, self.moments = labels, examples, moments
        self.is_sorted = is_sorted
        self.features = moments.count.size // len(examples)
        self.places: dict[object, int] | None = None  # It is made when other labels are added.

    @classmethod
    def empty(cls, features: int) -> "GroupTotals":
        return cls([], np.zeros(1, np.int64), Moments.of(features))

    def add(self, other: "GroupTotals", positions: Positions = ALL) -> None:
        """Merge in other totals, which have the features at these positions."""
        places = self._places_of(other.labels)
        self.is_sorted &= other.is_sorted and self.places is None
        self.examples[places] += other.examples[: len(other.labels)]
        self.moments.merge_in(other.moments, self._columns(places, positions))

    def finished(self) -> "GroupTotals":
        """Return the totals with sorted groups, and one more that holds all examples together."""
        total = self
        if not self.is_sorted:
            order = sorting_order(self.labels)
            places = np.array([*order, len(self.examples) - 1])
            moments = self.moments.take(self._columns(places))
            total = GroupTotals([self.labels[i] for i in order], self.examples[places], moments)
        total.moments.pool(len(total.examples))
        total.examples[-1] = total.examples[:-1].sum()
        return total

    def _columns(self, places: Array, positions: Positions = ALL) -> Array:
        return np.ravel(places[:, None] * self.features + as_indices(positions, self.features))

    def _places_of(self, labels: Sequence[Label]) -> Array:
        """Return each label's place among the groups. New groups are added at the end."""
        if self.places is None:
            if not self.labels:
                self.labels = labels
                self._make_room(len(labels) + 1)
            if labels is self.labels or _are_same(labels, self.labels):
                return np.arange(len(labels))
            self.labels = list(self.labels)  # Other totals may share them.
            self.places = {key: place for place, key in enumerate(keys_of(self.labels))}
        known = self.places
        places = np.array([known.setdefault(key, len(known)) for key in keys_of(labels)], np.intp)
        assert isinstance(self.labels, list)
        self.labels += [labels[i] for i in np.flatnonzero(places >= len(self.labels)).tolist()]
        if len(self.labels) >= len(self.examples):
            self._make_room(len(self.labels) * 3 // 2 + 1)  # Growing thus takes linear time.
        return places

    def _make_room(self, groups: int) -> None:
        self.examples = np.pad(self.examples, (0, groups - len(self.examples)))
        self.moments = self.moments.extended(groups * self.features)


def _are_same(a: Sequence[Label], b: Sequence[Label]) -> bool:
    return len(a) == len(b) and keys_of(a) == keys_of(b)


class GroupedMoments(FeatureTotals[GroupTotals]):
    """Takes the moments of each group. Without `counts`, it does not count their examples."""

    def __init__(
        self, features: int, *, sums: bool = True, extremes: bool = True, counts: bool = True
    ) -> None:
        self.features, self.sums, self.extremes, self.counts = features, sums, extremes, counts

    def empty(self) -> tuple[Positions, GroupTotals]:
        return ALL, GroupTotals.empty(self.features)

    def of(self, piece: Piece) -> tuple[Positions, GroupTotals]:
        labels, positions = piece.examples.labels, piece.positions
        examples = np.zeros(len(labels.groups) + 1, np.int64)
        # Each example is counted in the one piece that has its first feature.
        if self.counts and (positions is ALL or 0 in as_indices(positions, self.features)):
            examples[:-1] = labels.sizes()
        moments = measure_groups(piece, sums=self.sums, extremes=self.extremes)
        return positions, GroupTotals(labels.groups, examples, moments)

    def add(self, total: GroupTotals, more: GroupTotals, positions: Positions) -> None:
        total.add(more, positions)
