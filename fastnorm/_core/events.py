"""Turns what the kernels noticed into one warning."""

import sys
import warnings
from collections.abc import Sequence
from enum import IntEnum
from types import FrameType

import numpy as np

from .features import Features
from .text import MAX_LISTED
from .types import ALL, Array, Fitted, Flags, Positions


class Event(IntEnum):
    """The rows of a table of events, as in src/common/parameters.pxd."""

    HELD_INFINITY = 0
    OVERFLOWED = 1
    ROUNDED = 2
    UNFIT = 3


_WHAT_HAPPENED = {
    Event.HELD_INFINITY: "held infinities, which are treated as missing values",
    Event.OVERFLOWED: "overflowed the result type: pass a wider dtype",
    Event.ROUNDED: (
        "held integers beyond 2**53, whose rounding to float64 visibly changes the result: "
        "subtract an offset first"
    ),
    Event.UNFIT: (
        "could not be fitted (too few usable values, or a range beyond float64) "
        "and got center 0 and scale 1"
    ),
}


def no_events(features: int) -> Flags:
    return np.zeros((len(Event), features), bool)


def either(a: Flags | None, b: Flags | None) -> Flags | None:
    return b if a is None else a if b is None else a | b


def joined_fits(parts: Sequence[tuple[Positions, Fitted]]) -> Fitted:
    """One fit from those of a few features each."""
    if parts[0][0] is ALL:
        return parts[0][1]
    features = sum(part.constant.shape[-1] for _, part in parts)
    shape = (*parts[0][1].constant.shape[:-1], features)
    parameters, constant = np.empty((3, *shape)), np.empty(shape, bool)
    events = None
    for positions, part in parts:
        parameters[..., positions], constant[..., positions] = part.parameters, part.constant
        if part.events is not None:
            events = no_events(features) if events is None else events
            events[:, positions] = part.events
    return Fitted(parameters, constant, events)


def warn_about(events: Flags | None, features: Features, positions: Array | None = None) -> None:
    """`positions` says which features the events are of, if not of all."""
    if events is None:
        return
    sentences = []
    for event, happened in _WHAT_HAPPENED.items():
        found = np.flatnonzero(events[event]) if positions is None else positions[events[event]]
        if found.size:
            names = ", ".join(repr(features.label(i)) for i in found[:MAX_LISTED])
            more = f" and {found.size - MAX_LISTED} more" if found.size > MAX_LISTED else ""
            sentences.append(f"feature{'s' * (found.size > 1)} {names}{more} {happened}")
    if sentences:
        warn("; ".join(sentences))


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Warn at the user's line, however deep in the package this is."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "fastnorm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
