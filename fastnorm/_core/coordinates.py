"""Recognizes a coordinate's labels after the changes that files and arithmetic make to them."""

import re
from bisect import bisect_left, bisect_right
from typing import Any, TypeAlias

import numpy as np

Labels: TypeAlias = tuple[Any, ...]  # numbers or text

_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
_FLOAT32_EPS = 2.0**-23
_NEAR_ZERO = 2.0**-45  # of the largest label: what a sum that should be 0 is left with


def as_known(labels: Labels, known: Labels) -> Labels:
    """The labels, with each one that stands for a `known` label replaced by that."""
    if labels == known or not (unknown := set(labels) - set(known)):
        return labels
    meant = _same_times(unknown, known) | _same_numbers(unknown, known)
    return tuple(meant.get(label, label) for label in labels)


def _same_numbers(unknown: set[Any], known: Labels) -> dict[Any, Any]:
    """A float means the one known number within float32 rounding of it."""
    numbers, meant = sorted({label for label in known if type(label) in (int, float)}), {}
    slack = _NEAR_ZERO * max(map(abs, numbers), default=0)
    for label in unknown:
        if type(label) is float:
            reach = _FLOAT32_EPS * abs(label) + slack
            first = bisect_left(numbers, label - reach)
            if bisect_right(numbers, label + reach) == first + 1:
                meant[label] = numbers[first]
    return meant


def _same_times(unknown: set[Any], known: Labels) -> dict[Any, Any]:
    """xarray gives a time with a zone as nanoseconds, or as text in one of two forms."""
    times = {_nanoseconds(label): label for label in known}
    times.pop(None, None)
    return {label: times[time] for label in unknown if (time := _nanoseconds(label)) in times}


def _nanoseconds(label: Any) -> int | None:
    if type(label) is str and _TIME.fullmatch(label):
        try:
            return int(np.datetime64(label, "ns").astype(np.int64))
        except (ValueError, OverflowError):  # the 30th of February, in a model's calendar
            return None
    return label if type(label) is int else None
