"""Statistics of each group of examples."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.features import Features
from .._core.outcome import warn_about
from .._core.text import Names, listed
from .._core.types import inverse_of
from .._engine.training import FinishedMoments, Training
from .._groups.group_totals import GroupedMoments, GroupSum, GroupTotals
from .._groups.key_names import by_for_later_data
from .._groups.known_groups import Groups
from .._groups.label_arrays import HeldLabels
from .._groups.label_types import Label, parts_of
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
from .._scaling.moments import Moments
from .._sources.batches import BatchTotal
from .._sources.opening import open_source
from .._sources.source import ReadOptions, Source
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
    _sum: GroupSum
    _by: Names | None

    def __init__(self) -> None:
        raise TypeError("a GroupedStats comes from fastnorm.stats(X, by=...), or load")

    @classmethod
    def _of(cls, features: Features, total: GroupSum, by: Names | None) -> Self:
        stats = object.__new__(cls)
        stats._set_once(_features=features, _sum=total, _by=by)
        return stats

    @property
    def _totals(self) -> GroupTotals:
        return self._sum.merged()

    @property
    def _groups(self) -> Groups:  # type: ignore[override]
        return self._totals.groups

    @property
    def _moments(self) -> Moments:  # type: ignore[override]
        return self._totals.moments

    @property
    def _examples(self) -> NDArray[Any]:
        return self._totals.examples.repeat(self._features.size)

    @property
    def by(self) -> Names | None:
        """The names of the columns, index levels or coordinates that gave the labels, or None."""
        return self._by

    @classmethod
    def _measured(cls, source: Source) -> Self:
        return cls._reported(source, source.reduce(GroupedMoments(source.features.size))[1])

    @classmethod
    def _reported(cls, source: Source | BatchTotal, totals: GroupTotals) -> Self:
        totals.moments.has_shares = source.weight_sum.has_shares
        features = source.features
        stats = cls._of(features, GroupSum(totals.finished()), source.by)
        events = stats._moments.take_events(source.wide_integers)
        if events is not None:
            warn_about(events.reshape(len(events), -1, features.size), features, stats._groups)
        return stats

    def _as_training(self) -> Training:
        groups = Groups(self._groups.labels, self._by)
        return FinishedMoments(self._moments, self._features, groups, examples=len(self))

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(-1, *self._features.shape)[:-1]

    def _stats(self, place: int) -> Stats:
        size = self._features.size
        moments = self._moments.take(np.arange(place * size, (place + 1) * size))
        return Stats._of(self._features, int(self._totals.examples[place]), moments)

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
        """Return these statistics with more examples, which may be of new groups.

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
        by = by_for_later_data(Groups(self._sum.some_labels(), self._by), X, by)
        options = ReadOptions(by=by, weights=weights, where=where, fitted=self._features)
        more = GroupedStats._measured(open_source(X, options))
        return self._merged(more, more._totals, self.by)  # The labels may have other names now.

    def __add__(self, other: "GroupedStats") -> "GroupedStats":
        if not isinstance(other, GroupedStats):
            return NotImplemented
        return self._merged(other, other._keyed_by(self.by), self.by or other.by)

    def _merged(self, other: "GroupedStats", more: GroupTotals, by: Names | None) -> "GroupedStats":
        order = self._features.order_in(other._features)
        total = self._sum.plus(more, inverse_of(order))
        return GroupedStats._of(self._features.merged(other._features), total, by)

    def _keyed_by(self, by: Names | None) -> GroupTotals:
        """Return the totals, with the parts of each label in the order of these names."""
        if by is None or self.by is None or by == self.by:
            return self._totals
        if sorted(by) != sorted(self.by):
            raise ValueError(f"the groups differ: by {listed(by)}, and by {listed(self.by)}")
        places = [self.by.index(name) for name in by]
        labels = [tuple(parts_of(label)[at] for at in places) for label in self._groups.labels]
        return GroupTotals(Groups(labels), self._totals.examples, self._moments, is_sorted=False)

    def __repr__(self) -> str:
        examples = self._totals.examples[-1]
        return f"<fastnorm.GroupedStats of {examples} examples: {self._contents()}>"

    def _state(self) -> State:
        state = header(self._FORMAT, self._features) | groups_state(self._groups.labels, self._by)
        moments = self._moments.take(slice(len(self) * self._features.size))
        return state | {"examples": self._totals.examples[:-1]} | moments_state(moments)

    def __setstate__(self, state: State) -> None:
        features = read_header(state, self._FORMAT, [*STATS_KEYS, *GROUP_KEYS])
        groups, examples = read_groups(state, may_be_empty=True), state["examples"]
        count, size = len(groups.labels), features.size
        examples = examples.tolist() if isinstance(examples, np.ndarray) else examples
        is_list = isinstance(examples, list) and len(examples) == count
        if not (is_list and all(map(is_count, examples)) and is_count(sum(examples))):
            raise ValueError("'examples' must be a whole number from 0 to 2**53 for each group")
        moments = read_moments(state, count * size, np.array(examples, np.int64))
        sizes = np.array([*examples, 0], np.int64)  # The spare group will hold all together.
        moments = moments.extended(len(sizes) * size)
        is_sorted = isinstance(groups.labels, HeldLabels)
        totals = GroupTotals(groups, sizes, moments, is_sorted).finished()
        self._set_once(_features=features, _sum=GroupSum(totals), _by=groups.by)
