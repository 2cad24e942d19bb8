"""Each feature's center and scale, and the formula that applies them."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .._core.events import Event, no_events
from .._core.options import pair, real_number
from .._core.types import ALL, Flags, Positions, Table, as_indices, joined


class Parameters(NamedTuple):
    """What a fit gives. If it was by groups, each array has their axis before the features'."""

    # Its rows are the center, what float64 could not hold of it, and the scale. Any two more are
    # the low and the high bound, to which each value is first clamped.
    table: Table
    constant: Flags
    events: Flags | None = None

    @classmethod
    def given(cls, center: Any, scale: Any, remainder: Any = 0.0) -> "Parameters":
        rows = np.broadcast_arrays(center, remainder, scale)
        table = np.array([row.ravel() for row in rows], np.float64)
        return cls(table, np.zeros(table.shape[1], bool))

    @classmethod
    def joined(cls, parts: "Sequence[tuple[Positions, Parameters]]") -> "Parameters":
        """Those of all features, from the fits of a few features each."""
        if parts[0][0] is ALL:
            return parts[0][1]
        eventful = any(part.events is not None for _, part in parts)
        return cls(
            joined([(at, part.table) for at, part in parts]),
            joined([(at, part.constant) for at, part in parts]),
            joined([(at, part.event_table()) for at, part in parts]) if eventful else None,
        )

    @property
    def center(self) -> Table:
        row: Table = self.table[0]
        return row

    @property
    def scale(self) -> Table:
        row: Table = self.table[2]
        return row

    @property
    def bounds(self) -> Table | None:
        return self.table[3:] if len(self.table) > 3 else None

    def with_bounds(self, bounds: Table) -> "Parameters":
        return self._replace(table=np.vstack([self.table, bounds]))

    def event_table(self) -> Flags:
        return no_events(*self.constant.shape) if self.events is None else self.events

    def take(self, positions: Positions) -> "Parameters":
        if positions is ALL:
            return self
        return Parameters(self.table[..., positions].copy(), self.constant[..., positions].copy())

    def of_groups(self, places: Positions, positions: Positions = ALL) -> "Parameters":
        """Those of some groups, and some of their features."""
        if isinstance(places, slice):  # all of them
            return self.take(positions)
        if positions is ALL:
            return Parameters(self.table.take(places, 1), self.constant.take(places, 0))
        groups, features = np.ix_(places, as_indices(positions, self.constant.shape[1]))
        return Parameters(self.table[:, groups, features], self.constant[groups, features])

    def by_group(self, features: int) -> "Parameters":
        """From tables that hold the features of one group after another."""
        events = None if self.events is None else self.events.reshape(len(Event), -1, features)
        table = self.table.reshape(len(self.table), -1, features)
        return Parameters(table, self.constant.reshape(-1, features), events)

    def flat_table(self) -> Table:
        """With the features of one group after another."""
        return self.table.reshape(len(self.table), -1)


def may_show_rounding(center: Table, scale: Table) -> Flags:
    """Where rounding 64-bit integers to float64 may move a score by a millionth. With a small
    center, an integer large enough to round has a score so large that the error is lost in it."""
    error = abs(center) / 2**53
    return (error >= 1) & (error > 1e-6 * scale)


def rounding_events(wide_integers: Any, parameters: Parameters) -> Flags | None:
    """The features in which that may happen, in any group. See `Source.wide_integers`."""
    if wide_integers is False:
        return None
    shows = wide_integers & may_show_rounding(parameters.center, parameters.scale)
    if not shows.any():
        return None
    events = no_events(shows.shape[-1])
    events[Event.ROUNDED] = np.atleast_2d(shows).any(0)
    return events


class Formula(NamedTuple):
    """How a center and a scale are applied; see src/scaling/formula.pxd."""

    inverse: bool = False
    low: float = -0.0  # adding it changes nothing, not even the sign of a zero
    high: float = 1.0
    least: float = -math.inf
    most: float = math.inf
    literal: bool = False
    exact_ends: bool = False

    def inverted(self) -> "Formula":
        """The way back, which never clips."""
        return Formula(inverse=not self.inverse, low=self.low, high=self.high, exact_ends=True)


PLAIN = Formula()


class Output(NamedTuple):
    """What a scaler does once a value is centred and scaled."""

    feature_range: tuple[float, float] | None = None
    clip: bool | float = False

    @classmethod
    def declared(cls, feature_range: Any, clip: Any) -> "Output":
        """From what a user or a file states, checked."""
        if isinstance(clip, (bool, np.bool_)):
            clip = bool(clip)
        elif not 0 < (clip := real_number(clip, "clip")) < math.inf:
            raise ValueError(f"clip must be True, False or a positive, finite number, got {clip}")
        if feature_range is not None:
            low, high = feature_range = pair(feature_range, "feature_range")
            if not 0 < high - low < math.inf:
                raise ValueError(
                    f"feature_range must be (low, high) with low < high and a finite width, "
                    f"got {feature_range}"
                )
        return cls(feature_range, clip)

    def formula(self, inverse: bool = False) -> Formula:
        if inverse:
            return self.formula().inverted()
        feature_range, clip = self
        if not (feature_range or clip):
            return PLAIN
        low, high = feature_range or (PLAIN.low, PLAIN.high)
        if not clip:
            return Formula(low=low, high=high, exact_ends=True)
        least, most = (feature_range or (-1.0, 1.0)) if clip is True else (-clip, clip)
        return Formula(low=low, high=high, least=least, most=most)


class Rule(IntEnum):
    """The centers and scales that the kernels can derive from moments; see parameters.pxd."""

    STANDARD = 0
    MINMAX = 1
    MAXABS = 2


class FitSpec(NamedTuple):
    """How statistics become a center and a scale."""

    rule: Rule = Rule.STANDARD
    ddof: float = 0.0
    epsilon: float = 0.0  # added to the scale
    center: bool = True  # False leaves that step out
    scale: bool = True
