"""Tells a new group label from a known one that has only changed its type, such as 7 for "7"."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from .labels import Label, kind_of_label, parts_of

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,40})(\.0*)?")
_FRACTION = re.compile(r"[+-]?[0-9]{0,30}\.[0-9]{1,40}")
_MIXING = {"bools", "numbers", "text"}  # kinds that one column may well have together
_EXACT = {bool, int, str, date, type(None)}  # types that have no precision, zone or frequency


class TypeCheck:
    def __init__(self, known: Sequence[Label]) -> None:
        self.known, self.types = known, _types_of(known)
        self.added: list[Label] = []  # known too, but not yet in `_examples` and `_alike`

    def refuse_changed(self, new: Sequence[Label], seen: str) -> None:
        """Raise if one of the `new` labels is not really so. `seen` says where the known were."""
        if not (new and self.known):
            return
        widths = [len(parts_of(own[0])) for own in (new, self.known)]
        if widths[0] != widths[1]:
            raise ValueError(
                f"by gives {widths[0]} label(s) for each example, as in {new[0]!r:.80}, but the "
                f"groups were fitted with {widths[1]}, as in {self.known[0]!r:.80}"
            )
        types = self.types | _types_of(new)
        if len(types) == 1 and _EXACT.issuperset(*types):
            return
        if self.added:
            self._index_added()
        for label in new:
            for known in self._mistaken_for(label):
                raise ValueError(
                    f"group {label!r:.80} was not {seen}, but {known!r:.80} was: the labels have "
                    "changed their type, precision or time zone, so convert them back"
                )

    def add(self, new: Sequence[Label]) -> None:
        """Count these as known too, without going over the others again."""
        self.types |= _types_of(new)
        self.added += new

    def _index_added(self) -> None:
        more, self.added = TypeCheck(self.added), []
        for examples, further in zip(self._examples, more._examples, strict=True):
            examples.update(further)
        for value, labels in more._alike.items():
            self._alike[value] += labels

    def _mistaken_for(self, label: Label) -> list[Label]:
        """A date or a time counts as changed beside any labels of another kind."""
        parts = parts_of(label)
        for part, examples in zip(parts, self._examples, strict=True):
            kind = kind_of_label(part)
            if part is not None and kind not in examples and not {kind, *examples} <= _MIXING:
                return [*examples.values()]
        alike = self._alike.get(tuple(map(_whatever_type, parts)), ())
        return [known for known in alike if any(map(_has_changed, parts, parts_of(known)))]

    @cached_property
    def _examples(self) -> list[dict[str, Label]]:
        """For each column, a known label of each kind that it has."""
        columns = zip(*map(parts_of, self.known), strict=True)
        return [
            {
                kind_of_label(part): label
                for part, label in zip(column, self.known, strict=True)
                if part is not None
            }
            for column in columns
        ]

    @cached_property
    def _alike(self) -> dict[Any, list[Label]]:
        alike = defaultdict(list)
        for label in self.known:
            alike[tuple(map(_whatever_type, parts_of(label)))].append(label)
        return alike


def _types_of(labels: Sequence[Label]) -> set[tuple[type, ...]]:
    if labels and type(labels[0]) is tuple:
        return {tuple(map(type, label)) for label in labels}
    return {(own,) for own in set(map(type, labels)) - {type(None)}}


def _has_changed(a: Label, b: Label) -> bool:
    """Of two that are alike. "7" and "07" are just two labels."""
    return bool(a != b) if type(a) is type(b) is float else type(a) is not type(b)


def _whatever_type(part: Label) -> Any:
    """A value that is the same for 1, True, "1", "001", "1.0" and "true", and for fractions that
    float32 cannot tell apart."""
    if type(part) is str:
        if number := _WHOLE_NUMBER.fullmatch(text := part.strip().lower()):
            return int(number[1])
        part = float(text) if _FRACTION.fullmatch(text) else {"true": 1, "false": 0}.get(text, part)
    if type(part) is float and abs(part) < 2**23 and not np.float32(part).is_integer():
        return float(np.float32(part))
    return part
