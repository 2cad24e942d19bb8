"""Statistics of each group of examples."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.features import Features
from .._core.text import Names, listed
from .._core.types import inverse_of
from .._groups.group_moments import GroupedMoments, GroupTotals
from .._groups.known_groups import Groups, LabelTypeCheck
from .._groups.label_types import Label, key_of, parts_of
from .._groups.saved_labels import GROUP_KEYS, groups_state, read_groups
from .._saving.file_format import (
    STATS_KEYS,
    header,
    is_count,
    moments_state,
    read_header,
    read_moments,
)
from .._saving.state import State
from .._scaling.outcome import warn_about
from .._sources.batches import BatchTotal
from .._sources.opening import ReadOptions, open_source
from .._sources.source import Source
from .base_classes import BaseStats, ByGroups
from .docstrings import documented
from .plain_stats import Stats


class GroupedStats(BaseStats, ByGroups):
    """Statistics of each group, from ``fastnorm.stats(X, by=...)``. They are immutable.

    The arrays have the groups along their first axis, and ``total[label]`` is one group's plain
    `Stats`. ``a + b`` merges two over the union of their groups, and `fastnorm.fit` makes a
    `GroupedScaler` of them.

    Examples
    --------
    >>> total = fastnorm.stats([1, 10], by=["a", "b"]) + fastnorm.stats([3, 7], by=["a", "c"])
    >>> total.groups, total.mean
    (('a', 'b', 'c'), array([ 2., 10.,  7.]))
    >>> fastnorm.fit(total).transform([3], by=["a"])
    array([1.])
    """

    _FORMAT = "fastnorm.grouped_stats"
    _totals: GroupTotals

    def __init__(self) -> None:
        raise TypeError("a GroupedStats comes from fastnorm.stats(X, by=...), or load")

    @classmethod
    def _of(cls, features: Features, totals: GroupTotals, by: Names | None) -> Self:
        state, totals = vars(made := object.__new__(cls)), totals.finished()
        state.update(_features=features, _groups=Groups(totals.labels, by), _totals=totals)
        state.update(_moments=totals.moments, _examples=totals.examples.repeat(features.size))
        return made

    @classmethod
    def _measured(cls, source: Source) -> Self:
        return cls._reported(source, source.reduce(GroupedMoments(source.features.size))[1])

    @classmethod
    def _reported(cls, source: Source | BatchTotal, totals: GroupTotals) -> Self:
        totals.moments.has_shares = source.weight_sum.has_shares
        made = cls._of(features := source.features, totals, source.by)
        if (events := made._moments.take_events(source.wide_integers)) is not None:
            warn_about(events.reshape(len(events), -1, features.size), features, made._groups)
        return made

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(-1, *self._features.shape)[:-1]

    def _stats(self, place: int) -> Stats:
        size = self._features.size
        own = self._moments.take(np.arange(place * size, (place + 1) * size))
        return Stats._of(self._features, int(self._totals.examples[place]), own)

    @property
    def pooled(self) -> Stats:
        """The statistics of all groups together."""
        return self._stats(len(self))

    def __getitem__(self, label: Label) -> Stats:
        return self._stats(self._place_of(label))

    @documented
    def updated(
        self, X: Any, weights: Any = None, *, by: Any = None, where: Any = None
    ) -> "GroupedStats":
        """These statistics with more examples, which may be of new groups.

        Parameters
        ----------
        X : array_like, tensor or frame
            A batch, or one example.
        $weights
        by : labels or names, optional
            Each example's group. By default the names that these statistics were taken by.
        $where

        Returns
        -------
        GroupedStats
            New ones; these stay as they are.
        """
        how = ReadOptions(by=self._by_for(X, by), weights=weights, where=where)
        source = open_source(X, how, self._features)
        source.by = self.by  # whatever gave the labels this time
        return self + GroupedStats._measured(source)

    def __add__(self, other: "GroupedStats") -> "GroupedStats":
        if not isinstance(other, GroupedStats):
            return NotImplemented
        order, more = self._features.order_in(other._features), other._keyed_by(self.by)
        new = [label for label in more.labels if key_of(label) not in self._groups.places]
        LabelTypeCheck(self._groups.labels).refuse_changed(new, "in the other statistics")
        totals = GroupTotals.empty(self._features.size)
        totals.add(self._totals)
        totals.add(more, inverse_of(order))
        features = self._features.merged(other._features)
        return GroupedStats._of(features, totals, self.by or other.by)

    def _keyed_by(self, by: Names | None) -> GroupTotals:
        """The totals, with the parts of each label in the order of these names."""
        if by is None or self.by is None or by == self.by:
            return self._totals
        if sorted(by) != sorted(self.by):
            raise ValueError(f"the groups differ: by {listed(by)}, and by {listed(self.by)}")
        places = [*map(self.by.index, by)]
        labels = [tuple(parts_of(label)[at] for at in places) for label in self._groups.labels]
        return GroupTotals.of_any_order(labels, self._totals.examples, self._moments)

    def __repr__(self) -> str:
        what = f"{self._totals.examples[-1]} examples in {len(self):,} groups"
        return f"<fastnorm.GroupedStats of {what}: {self._features.describe()}>"

    def to_dict(self) -> State:
        """Plain data, as in the saved file, for `fastnorm.from_dict`."""
        state = header(self._FORMAT, self._features) | groups_state(self._groups)
        own = self._moments.take(slice(len(self) * self._features.size))
        return state | {"examples": self._totals.examples[:-1].tolist()} | moments_state(own)

    def __setstate__(self, state: State) -> None:
        features = read_header(state, self._FORMAT, [*STATS_KEYS, *GROUP_KEYS])
        groups, examples = read_groups(state, may_be_empty=True), state["examples"]
        count, size = len(groups.labels), features.size
        is_list = isinstance(examples, list) and len(examples) == count
        if not (is_list and all(map(is_count, examples)) and is_count(sum(examples))):
            raise ValueError("'examples' must be a whole number from 0 to 2**53 for each group")
        moments = read_moments(state, count * size, np.array(examples, np.int64))
        spare = np.array([*examples, 0], np.int64), moments.extended((count + 1) * size)
        self._become(self._of(features, GroupTotals.of_any_order(groups.labels, *spare), groups.by))
