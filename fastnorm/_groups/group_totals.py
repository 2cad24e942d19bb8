"""Merges the moments of groups. Each part may have other groups, and the total has their union."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.pieces import FeatureTotals, Piece
from .._core.types import ALL, Array, Positions, as_indices
from .._scaling.moments import Moments
from .group_moments import measure_groups
from .known_groups import Groups, LabelTypeCheck
from .label_arrays import sorted_together, taken
from .label_types import Label, keys_of

_CELLS_OF_A_PART = 64  # The objects that hold a waiting part take the memory of so many cells.
_SAFE_WEIGHT = 1e308  # Weights that sum to less cannot overflow.


class GroupTotals:
    """The moments of some features in the groups met so far, one group after another.

    At least one spare group follows them, and is empty until they are `finished`. `examples` has
    the size of each group, spare ones included.
    """

    def __init__(
        self, groups: Groups, examples: Array, moments: Moments, is_sorted: bool = True
    ) -> None:
        self.groups, self.examples, self.moments = groups, examples, moments
        self.is_sorted = is_sorted
        self.features = moments.count.size // len(examples)
        # These are the labels that came after those of `groups`, and their places by their keys.
        self.later: list[Label] = []
        self.later_places: dict[Any, int] = {}

    @classmethod
    def empty(cls, features: int) -> "GroupTotals":
        return cls(Groups([]), np.zeros(1, np.int64), Moments.of(features))

    @property
    def labels(self) -> Sequence[Label]:
        return [*self.groups.labels, *self.later] if self.later else self.groups.labels

    def __len__(self) -> int:
        return len(self.groups.labels) + len(self.later)

    def add(self, other: "GroupTotals", positions: Positions = ALL) -> None:
        """Merge in other totals, which have the features at these positions."""
        if not len(self):
            self.groups = Groups(other.labels) if other.later else other.groups
            self.is_sorted = other.is_sorted
            self._make_room(len(other) + 1)
        places = self._places_of(other.labels)
        self.examples[places] += other.examples[: len(other)]
        self.moments.merge_in(other.moments, self._columns(places, positions))

    def finished(self) -> "GroupTotals":
        """Return the totals with sorted groups, and one more that holds all examples together."""
        total = self
        if not self.is_sorted:
            labels, order = sorted_together(self.groups.labels, self.later)
            places = np.append(order, len(self.examples) - 1)
            moments = self.moments.take(self._columns(places))
            total = GroupTotals(Groups(labels), self.examples[places], moments)
        total.moments.pool(len(total.examples))
        total.examples[-1] = total.examples[:-1].sum()
        return total

    def reopened(self) -> "GroupTotals":
        """Copy finished totals, so that more can be added."""
        examples, table = self.examples.copy(), self.moments.table.copy()
        examples[-1], table[:, -self.features :] = 0, Moments.of(self.features).table
        return GroupTotals(self.groups, examples, Moments(table, self.moments.has_shares))

    def new_among(self, labels: Sequence[Label]) -> list[Label]:
        """Return those labels that these totals lack."""
        others = list(taken(labels, np.flatnonzero(self.groups.positions_of(labels) < 0)))
        keyed = zip(keys_of(others), others, strict=True)
        return [label for key, label in keyed if key not in self.later_places]

    def _columns(self, places: Array, positions: Positions = ALL) -> Array:
        return np.ravel(places[:, None] * self.features + as_indices(positions, self.features))

    def _places_of(self, labels: Sequence[Label]) -> Array:
        """Return each label's place among the groups. New groups are added at the end."""
        places = self.groups.positions_of(labels)
        missing = np.flatnonzero(places < 0)
        if not len(missing):
            return places
        others, known = list(taken(labels, missing)), self.later_places
        found = np.array([known.setdefault(key, len(known)) for key in keys_of(others)], np.intp)
        self.later += taken(others, np.flatnonzero(found >= len(self.later)))
        places[missing] = len(self.groups.labels) + found
        self.is_sorted = False
        if len(self) >= len(self.examples):
            self._make_room(len(self) * 3 // 2 + 1)  # Growing thus takes linear time.
        return places

    def _make_room(self, groups: int) -> None:
        self.examples = np.concatenate([self.examples, np.zeros(groups - len(self.examples), "i8")])
        self.moments = self.moments.extended(groups * self.features)


class _Part(NamedTuple):
    """Totals that wait to be merged, and what is known of all that wait up to them."""

    totals: GroupTotals
    positions: Positions
    earlier: "_Part | None"
    cells: int  # their groups times their features
    weight: float  # No cell of the sum has more.
    type_check: LabelTypeCheck  # It knows at least their labels, as other sums may share it.


class GroupSum:
    """Finished totals, to which others have been added.

    Merging copies the whole table. So the others wait until the sum is read, or until they are as
    large as it is, and a long sum takes linear time. They are merged in the order of their adding.
    """

    def __init__(self, merged: GroupTotals, last: _Part | None = None) -> None:
        self.state = merged, last  # It is replaced as a whole, as threads may share it.

    def merged(self) -> GroupTotals:
        totals, part = self.state
        parts = []
        while part is not None:
            parts.append(part)
            part = part.earlier
        if parts:
            totals = totals.reopened()
            for part in reversed(parts):
                totals.add(part.totals, part.positions)
            totals = totals.finished()
            self.state = totals, None
        return totals

    def some_labels(self) -> Sequence[Label]:
        """Return labels that show of what kind all are, without merging."""
        return self.state[0].labels

    def plus(self, more: GroupTotals, positions: Positions) -> "GroupSum":
        """Add finished totals. Whatever would stop their merging is raised at once."""
        merged, last = self.state
        type_check = last.type_check if last else LabelTypeCheck([])
        if new := merged.new_among(more.labels):
            try:
                for check in (merged.groups.type_check, type_check):
                    check.refuse_changed(new, "in the other statistics")
            except ValueError:
                if last is None:
                    raise
                # A waiting part may have the label already, or the check may have learnt its
                # look-alike from another sum. With nothing waiting, the answer is exact.
                return GroupSum(self.merged()).plus(more, positions)
            type_check.add(new)
        cells = (last.cells if last else 0) + more.moments.count.size + _CELLS_OF_A_PART
        weight = (last.weight if last else _weight_of(merged)) + _weight_of(more)
        total = GroupSum(merged, _Part(more, positions, last, cells, weight, type_check))
        if cells >= merged.moments.count.size or not weight < _SAFE_WEIGHT:
            total.merged()
        return total


def _weight_of(finished: GroupTotals) -> float:
    return float(finished.moments.weight_sum[-finished.features :].max())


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
        return positions, GroupTotals(Groups(labels.groups), examples, moments)

    def add(self, total: GroupTotals, more: GroupTotals, positions: Positions) -> None:
        total.add(more, positions)
