"""Turns what the kernels noticed into one warning."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from .features import Features
from .text import MAX_LISTED
from .types import ALL, Array, Fitted, Flags, Positions
from .warning import warn


class Event(IntEnum):
    """The rows of a table of events, as in src/common/parameters.pxd."""

    HELD_INFINITY = 0
    OVERFLOWED = 1
    ROUNDED = 2
    UNFIT = 3
    TOO_FEW = 4
    NOISE = 5


_WHAT_HAPPENED = {
    Event.HELD_INFINITY: "held infinities, which are treated as missing values",
    Event.OVERFLOWED: "overflowed the result type: pass a wider dtype",
    Event.ROUNDED: (
        "held integers beyond 2**53, whose rounding to float64 visibly changes the result: "
        "subtract an offset first"
    ),
    Event.UNFIT: (
        "could not be fitted (no usable values, or a range beyond float64) "
        "and got center 0 and scale 1"
    ),
    Event.TOO_FEW: (
        "could not be fitted in full (too few usable values for ddof) and got the mean and scale 1"
    ),
    Event.NOISE: (
        "had quantiles that differ only by rounding noise, which the scale magnifies: round the "
        "data, or widen quantile_range"
    ),
}
# The events for which a warning names the group.
_HAPPENED_IN_A_GROUP = {
    Event.UNFIT: (
        "could not be fitted (no usable values, or a range beyond float64) "
        "and got the pooled center and scale"
    ),
    Event.TOO_FEW: _WHAT_HAPPENED[Event.TOO_FEW],
    Event.NOISE: _WHAT_HAPPENED[Event.NOISE],
}


def no_events(*shape: int) -> Flags:
    return np.zeros((len(Event), *shape), bool)


def events_of(fitted: Fitted) -> Flags:
    return no_events(*fitted.constant.shape) if fitted.events is None else fitted.events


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
            events = no_events(*shape) if events is None else events
            events[..., positions] = part.events
    return Fitted(parameters, constant, events)


def warn_about(events: Flags | None, features: Features, positions: Array | None = None) -> None:
    """`positions` says which features the events are of, if not of all."""
    if events is not None and (sentences := _about_features(events, features, positions)):
        warn("; ".join(sentences))


def warn_about_groups(
    of_fit: Flags, of_transform: Flags | None, features: Features, groups: Sequence[object]
) -> None:
    """The fit's events have an axis of groups, on which all examples together come last."""
    overall, sentences = np.logical_or.reduce(of_fit, 1), []
    for event, happened in _HAPPENED_IN_A_GROUP.items():
        overall[event] = of_fit[event, -1]
        found = np.argwhere(of_fit[event, :-1] & ~overall[event])
        names = [
            f"{features.label(feature)!r} of group {groups[group]!r:.80}"
            for group, feature in found[:MAX_LISTED]
        ]
        sentences += _sentence(names, len(found), happened)
    overall |= False if of_transform is None else of_transform
    if sentences := _about_features(overall, features) + sentences:
        warn("; ".join(sentences))


def _about_features(events: Flags, features: Features, positions: Array | None = None) -> list[str]:
    sentences = []
    for event, happened in _WHAT_HAPPENED.items():
        found = np.flatnonzero(events[event]) if positions is None else positions[events[event]]
        names = [repr(features.label(i)) for i in found[:MAX_LISTED]]
        sentences += _sentence(names, found.size, happened)
    return sentences


def _sentence(first_names: list[str], count: int, happened: str) -> list[str]:
    more = f" and {count - MAX_LISTED} more" if count > MAX_LISTED else ""
    return [f"feature{'s' * (count > 1)} {', '.join(first_names)}{more} {happened}"] * (count > 0)
