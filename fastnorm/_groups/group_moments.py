"""The moments of each group. Pieces may have different groups, and merge over the union of them."""

from collections.abc import Sequence

import numpy as np

from .._core.pieces import Compressed, Piece, Reduction
from .._core.types import ALL, Array, Positions, as_indices
from .._kernels.groups.group_jobs import GroupMomentsJob, RunMomentsJob
from .._scaling.moments import Moments, measure_sparse, moments_from
from .label_types import Label, keys_of, sorting_order


class GroupTotals:
    """The moments of some features in the groups met so far: those of the first group, then those
    of the next. At least one spare group follows, and is empty until they are `finished`."""

    def __init__(self, labels: Sequence[Label], examples: Array, moments: Moments) -> None:
        """The labels are sorted. `examples` counts those of each group, spare ones included."""
        self.labels, self.examples, self.moments = labels, examples, moments
        self.width = moments.count.size // len(examples)
        self.is_sorted = True
        self.places: dict[object, int] | None = None  # by their keys, once others were added

    @classmethod
    def empty(cls, features: int) -> "GroupTotals":
        return cls([], np.zeros(1, np.int64), Moments.of(features))

    @classmethod
    def of_any_order(
        cls, labels: Sequence[Label], examples: Array, moments: Moments
    ) -> "GroupTotals":
        made = cls(labels, examples, moments)
        made.is_sorted = False
        return made

    def add(self, other: "GroupTotals", positions: Positions = ALL) -> None:
        """`other` has the features at these positions."""
        places, count = self._places_of(other.labels), len(other.labels)
        self.is_sorted &= other.is_sorted and self.places is None
        self.examples[places] += other.examples[:count]
        self.moments.merge_in(other.moments, self._columns(places, positions))

    def finished(self) -> "GroupTotals":
        """With the groups sorted, and the one spare group holding all examples together."""
        total = self
        if not self.is_sorted:
            order = sorting_order(self.labels)
            places = np.array([*order, -1]) % len(self.examples)
            moments = self.moments.take(self._columns(places))
            total = GroupTotals([self.labels[i] for i in order], self.examples[places], moments)
        total.moments.pool(len(total.examples))
        total.examples[-1] = total.examples[:-1].sum()
        return total

    def _columns(self, places: Array, positions: Positions = ALL) -> Array:
        return np.ravel(places[:, None] * self.width + as_indices(positions, self.width))

    def _places_of(self, labels: Sequence[Label]) -> Array:
        """New groups are added at the end."""
        if not self.labels and self.places is None:
            self.labels = labels
            self._make_room(len(labels) + 1)
        if labels is self.labels or (self.places is None and _are_same(labels, self.labels)):
            return np.arange(len(labels))
        if self.places is None:
            self.labels = list(self.labels)  # they may be another's
            self.places = {key: place for place, key in enumerate(keys_of(self.labels))}
        known, place_of = len(self.labels), self.places.setdefault
        places = np.array([place_of(key, len(self.places)) for key in keys_of(labels)], np.intp)
        assert isinstance(self.labels, list)
        self.labels += [labels[i] for i in np.flatnonzero(places >= known).tolist()]
        if len(self.labels) >= len(self.examples):
            self._make_room(len(self.labels) * 3 // 2 + 1)  # so that growing takes linear time
        return places

    def _make_room(self, groups: int) -> None:
        self.examples = np.pad(self.examples, (0, groups - len(self.examples)))
        self.moments = self.moments.extended(groups * self.width)


def _are_same(a: Sequence[Label], b: Sequence[Label]) -> bool:
    return len(a) == len(b) and keys_of(a) == keys_of(b)


class GroupedMoments(Reduction[tuple[Positions, GroupTotals]]):
    """Without `counts`, the totals have 0 for the examples of each group."""

    def __init__(
        self, features: int, *, sums: bool = True, extremes: bool = True, counts: bool = True
    ) -> None:
        self.features, self.sums, self.extremes, self.counts = features, sums, extremes, counts

    def empty(self) -> tuple[Positions, GroupTotals]:
        return ALL, GroupTotals.empty(self.features)

    def of(self, piece: Piece) -> tuple[Positions, GroupTotals]:
        labels = piece.examples.labels
        examples = np.zeros(len(labels.groups) + 1, np.int64)
        # Each example is in one piece that has the first feature.
        if self.counts and (piece.positions is ALL or 0 in self._indices(piece.positions)):
            examples[:-1] = labels.sizes()
        how = {"sums": self.sums, "extremes": self.extremes}
        found = measure_groups(piece, len(examples), **how)
        return piece.positions, GroupTotals(labels.groups, examples, found)

    def merge(
        self, a: tuple[Positions, GroupTotals], b: tuple[Positions, GroupTotals]
    ) -> tuple[Positions, GroupTotals]:
        (_, total), (positions, more) = a, b
        total.add(more, positions if total.width == self.features else ALL)
        return a

    def _indices(self, positions: Positions) -> Array:
        return as_indices(positions, self.features)


def measure_groups(piece: Piece, count: int, *, sums: bool, extremes: bool) -> Moments:
    """The features of the first group, then those of the next. There may be spare groups."""
    if isinstance(piece.values, Compressed):
        return measure_sparse(piece.without_runs(), count, sums=sums)
    if piece.values.data.size == 0:
        return Moments.of(count * piece.feature_count)
    if piece.examples.labels.starts is not None and piece.examples.weights is None:
        job = RunMomentsJob(piece, groups=count, sums=sums, extremes=extremes)
        if job.in_order:
            return moments_from(job)
    return moments_from(GroupMomentsJob(piece.without_runs(), groups=count, sums=sums))
