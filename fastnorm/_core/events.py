"""What can happen to a feature that the user should hear of, and the words for it."""

import sys
import warnings
from collections.abc import Sequence
from enum import IntEnum
from types import FrameType

import numpy as np

from .features import Features
from .text import MAX_LISTED
from .types import Flags


class Event(IntEnum):
    """The rows of a table of events, as in src/scaling/parameters.pxd."""

    HAS_INFINITY = 0
    OVERFLOWED = 1
    ROUNDED = 2
    NOT_FITTED = 3


_WHAT_HAPPENED = {
    Event.HAS_INFINITY: "held infinities, which are treated as missing values",
    Event.OVERFLOWED: "overflowed the result type: pass a wider dtype",
    Event.ROUNDED: (
        "held integers beyond 2**53, whose rounding to float64 may show in the result: "
        "subtract an offset first"
    ),
    Event.NOT_FITTED: (
        "could not be fitted (no valid values, too few for ddof, or a range beyond float64), "
        "so the results are NaN"
    ),
}


def no_events(*shape: int) -> Flags:
    return np.zeros((len(Event), *shape), bool)


def describe(events: Flags, features: Features, groups: Sequence[object] = ()) -> str:
    """A sentence for each kind of event, or "" if there were none. With `groups`, the table has
    an axis for them, on which all examples together come last."""
    overall, in_groups = events, []
    if groups:  # a feature that could not be fitted in just some groups is named with those
        overall = np.logical_or.reduce(events, 1)
        overall[Event.NOT_FITTED] = events[Event.NOT_FITTED, -1]
        where = np.argwhere(events[Event.NOT_FITTED, :-1] & ~overall[Event.NOT_FITTED])
        names = [
            f"{features.label(feature)!r} of group {groups[group]!r:.80}"
            for group, feature in where[:MAX_LISTED]
        ]
        in_groups = _sentence(names, len(where), _WHAT_HAPPENED[Event.NOT_FITTED])
    sentences = []
    for event, happened in _WHAT_HAPPENED.items():
        found = np.flatnonzero(overall[event])
        names = [repr(features.label(i)) for i in found[:MAX_LISTED]]
        sentences += _sentence(names, found.size, happened)
    return "; ".join(sentences + in_groups)


def _sentence(first_names: list[str], count: int, happened: str) -> list[str]:
    more = f" and {count - MAX_LISTED} more" if count > MAX_LISTED else ""
    return [f"feature{'s' * (count > 1)} {', '.join(first_names)}{more} {happened}"] * (count > 0)


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Warn at the user's line, however deep in the package this is."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "fastnorm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
