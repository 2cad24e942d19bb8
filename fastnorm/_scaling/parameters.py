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
    """Each feature's center and scale. By groups, each array has an axis for those too."""

    # The rows are the center, the remainder of it that float64 could not hold, and the scale.
    # A winsorizing scaler has two more: the low and the high bound that values are clipped to.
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
        """Join the fits of a few features each into the parameters of all."""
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
        """Return the parameters of some groups, and of some of their features."""
        if isinstance(places, slice):  # These are all groups.
            return self.take(positions)
        if positions is ALL:
            return Parameters(self.table.take(places, 1), self.constant.take(places, 0))
        groups, features = np.ix_(places, as_indices(positions, self.constant.shape[1]))
        return Parameters(self.table[:, groups, features], self.constant[groups, features])

    def by_group(self, features: int) -> "Parameters":
        """Give the groups an axis, in tables that hold their features one group after another."""
        events = None if self.events is None else self.events.reshape(len(Event), -1, features)
        table = self.table.reshape(len(self.table), -1, features)
        return Parameters(table, self.constant.reshape(-1, features), events)

    def flat_table(self) -> Table:
        """Return the table with the features of one group after another."""
        return self.table.reshape(len(self.table), -1)


def may_show_rounding(center: Table, scale: Table) -> Flags:
    """Tell where rounding 64-bit integers to float64 may move a score by a millionth.

    With a small center, an integer that rounds has a score so large that the error is lost in it.
    """
    error = abs(center) / 2**53
    return (error >= 1) & (error > 1e-6 * scale)


def rounding_events(wide_integers: Any, parameters: Parameters) -> Flags | None:
    """Note the features in which rounding may show, in any group. See `Source.wide_integers`."""
    if wide_integers is False:
        return None
    shows = wide_integers & may_show_rounding(parameters.center, parameters.scale)
    if not shows.any():
        return None
    events = no_events(shows.shape[-1])
    events[Event.ROUNDED] = np.atleast_2d(shows).any(0)
    return events


class Formula(NamedTuple):
    """Tells the kernels how to apply a center and a scale; see src/scaling/formula.pxd."""

    inverse: bool = False
    low: float = -0.0  # 0 maps to this. Adding -0.0 changes nothing, not even the sign of a zero.
    high: float = 1.0  # 1 maps to this.
    least: float = -math.inf  # Results are clipped to this and the next.
    most: float = math.inf
    literal: bool = False  # Whether to divide as NumPy does, and note no events.
    exact_ends: bool = False  # Whether the extremes must map exactly to `low` and `high`.

    def inverted(self) -> "Formula":
        """Return the inverse formula, which never clips."""
        return Formula(inverse=not self.inverse, low=self.low, high=self.high, exact_ends=True)


PLAIN = Formula()


class Output(NamedTuple):
    """The range that a scaler maps its results into, and its clipping."""

    feature_range: tuple[float, float] | None = None
    clip: bool | float = False

    @classmethod
    def declared(cls, feature_range: Any, clip: Any) -> "Output":
        """Check the options that a user or a file states."""
        if isinstance(clip, (bool, np.bool_)):
            clip = bool(clip)
        else:
            clip = real_number(clip, "clip")
            if not 0 < clip < math.inf:
                raise ValueError(
                    f"clip must be True, False or a positive, finite number, got {clip}"
                )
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
        ends = feature_range or (-1.0, 1.0)
        least, most = ends if clip is True else (-clip, clip)
        return Formula(low=low, high=high, least=least, most=most)


class Rule(IntEnum):
    """The centers and scales that the kernels can derive from moments; see parameters.pxd."""

    STANDARD = 0
    MINMAX = 1
    MAXABS = 2


class FitSpec(NamedTuple):
    """Tells the kernels how to turn statistics into a center and a scale."""

    rule: Rule = Rule.STANDARD
    ddof: float = 0.0
    epsilon: float = 0.0  # It is added to the scale.
    center: bool = True  # False leaves this step out, and likewise the next.
    scale: bool = True
