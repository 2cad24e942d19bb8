"""Recognizes a coordinate's labels after the changes that files and arithmetic make to them."""

import re
from bisect import bisect_left, bisect_right
from typing import Any, TypeAlias

import numpy as np

CoordLabels: TypeAlias = tuple[Any, ...]  # numbers or text

_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
_BYTES = re.compile(r"b'([^\\]*)'")
_FLOAT32_EPS = 2.0**-23
_NEAR_ZERO = 2.0**-45  # times the largest label: the error in a computed label that should be 0


def as_known(labels: CoordLabels, known: CoordLabels) -> CoordLabels:
    """The labels, with each one that stands for a `known` label replaced by that."""
    if labels == known or not (unknown := set(labels) - set(known)):
        return labels
    meant = _same_texts(unknown, known) | _same_numbers(unknown, known)
    meant |= _same_zoned_times(unknown, known, is_single=len(labels) == 1)
    return tuple(meant.get(label, label) for label in labels)


def _same_texts(unknown: set[Any], known: CoordLabels) -> dict[Any, Any]:
    """Match text with bytes, which is how it may come back from a netCDF file."""
    texts = {_decoded(label): label for label in known}
    return {label: texts[text] for label in unknown if (text := _decoded(label)) in texts}


def _decoded(label: Any) -> Any:
    return found[1] if type(label) is str and (found := _BYTES.fullmatch(label)) else label


def _same_numbers(unknown: set[Any], known: CoordLabels) -> dict[Any, Any]:
    """Match a float with the one known number within float32 rounding, unless both are whole."""
    numbers, meant = sorted({label for label in known if type(label) in (int, float)}), {}
    slack = _NEAR_ZERO * max(map(abs, numbers), default=0)
    for label in unknown:
        if type(label) is float:
            reach = _FLOAT32_EPS * abs(label) + slack
            first = bisect_left(numbers, label - reach)
            is_alone = bisect_right(numbers, label + reach) == first + 1
            if is_alone and (label % 1 or numbers[first] % 1):
                meant[label] = numbers[first]
    return meant


def _same_zoned_times(unknown: set[Any], known: CoordLabels, is_single: bool) -> dict[Any, Any]:
    """Match times as UTC. xarray drops the zone of a time that is selected alone."""
    times = {_nanoseconds(label): label for label in known if _may_have_zone(label)}
    times.pop(None, None)
    return {
        label: times[time]
        for label in unknown
        if (is_single or _may_have_zone(label)) and (time := _nanoseconds(label)) in times
    }


def _may_have_zone(label: Any) -> bool:
    """The label of a time with a zone is nanoseconds, or text with a space in place of the T."""
    return type(label) is not str or " " in label


def _nanoseconds(label: Any) -> int | None:
    if type(label) is str and _TIME.fullmatch(label):
        try:
            return int(np.datetime64(label, "ns").astype(np.int64))
        except (ValueError, OverflowError):  # the 30th of February, in a model's calendar
            return None
    return label if type(label) is int else None
