"""Turns what the kernels noticed into one warning."""

import sys
import warnings
from types import FrameType

import numpy as np

from ._engine import Array, Event, Flags
from ._features import MOST_LISTED, Features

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


def warn_about(events: Flags | None, features: Features, positions: Array | None = None) -> None:
    """`positions` says which features the events are of, if not of all."""
    if events is None:
        return
    sentences = []
    for event, happened in _WHAT_HAPPENED.items():
        found = np.flatnonzero(events[event]) if positions is None else positions[events[event]]
        if found.size:
            names = ", ".join(repr(features.label(i)) for i in found[:MOST_LISTED])
            more = f" and {found.size - MOST_LISTED} more" if found.size > MOST_LISTED else ""
            sentences.append(f"feature{'s' * (found.size > 1)} {names}{more} {happened}")
    if sentences:
        warn("; ".join(sentences))


def warn(message: str) -> None:
    """Warn at the user's line, however deep in the package this is."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "fastnorm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)
