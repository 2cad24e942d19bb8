"""Events, which are the problems in a feature that the user is warned of, and their messages."""

import sys
import warnings
from collections.abc import Callable, Sequence
from enum import IntEnum
from types import FrameType
from typing import Any

import numpy as np

from .features import Features
from .text import listed
from .types import Array, Flags


class Event(IntEnum):
    """The rows of a table of flags with a column for each feature. The kernels use these too."""

    HAS_INFINITY = 0
    OVERFLOWED = 1
    ROUNDED = 2
    NOT_FITTED = 3


_MESSAGES = {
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
    """Return a sentence for each kind of event, or "" if there were none.

    With `groups`, the table's second axis has an entry for each, and a last one for all examples.
    """

    def name(feature: int) -> str:
        return repr(features.label(feature))

    def name_in_group(pair: Any) -> str:
        group, feature = pair
        return f"{name(feature)} of group {groups[group]!r:.80}"

    overall = events
    if groups:
        overall = np.logical_or.reduce(events, axis=1)
        overall[Event.NOT_FITTED] = events[Event.NOT_FITTED, -1]
    sentences = [_sentence(event, np.flatnonzero(overall[event]), name) for event in Event]
    if groups:  # A feature that could not be fitted in just some groups is named with those.
        pairs = np.argwhere(events[Event.NOT_FITTED, :-1] & ~overall[Event.NOT_FITTED])
        sentences.append(_sentence(Event.NOT_FITTED, pairs, name_in_group))
    return "; ".join(filter(None, sentences))


def _sentence(event: Event, features: Array, name: Callable[[Any], str]) -> str:
    noun = "feature" if len(features) == 1 else "features"
    return f"{noun} {listed(features, name)} {_MESSAGES[event]}" if len(features) else ""


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Warn at the user's line, however deep in the package this is."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "fastnorm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
