"""Tells a new group label from a known one that has only changed its type, such as 7 for "7"."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from .labels import Label, kind_of_label, parts_of

_ONE_KIND = {bool, int, str, date}  # types that have no precision, zone or frequency


class TypeCheck:
    """A label of a kind that the known ones lack is an error, and no new group."""

    def __init__(self, known: Sequence[Label]) -> None:
        self.kinds: list[dict[str, Label]] = []  # for each part of the key, an example of each
        self.blurred: list[dict[Any, Label]] = []  # likewise, the labels by `_blurred`
        self.add(known)

    def add(self, labels: Sequence[Label]) -> None:
        if not labels:
            return
        columns = zip(*labels, strict=True) if type(labels[0]) is tuple else [labels]
        for at, column in enumerate(columns):
            if at == len(self.kinds):
                self.kinds.append({})
                self.blurred.append({})
            types = set(map(type, column)) - {type(None)}
            parts = [part for part in column if part is not None]
            if len(types) == 1 and types <= _ONE_KIND:  # one stands for all
                parts = parts[:1]
            self.kinds[at].update((kind_of_label(part), part) for part in parts)
            self.blurred[at].update((_blurred(part), part) for part in parts)

    def refuse_changed(self, new: Sequence[Label], seen: str) -> None:
        """Raise if one of the `new` labels is not really so. `seen` says where the known were."""
        if not (new and self.kinds):
            return
        if (width := len(parts_of(new[0]))) != len(self.kinds):
            raise ValueError(
                f"by gives {width} label(s) for each example, as in {new[0]!r:.80}, but the groups "
                f"were fitted with {len(self.kinds)}"
            )
        for label in new:
            for part, kinds, blurred in zip(parts_of(label), self.kinds, self.blurred, strict=True):
                if part is None or not kinds:
                    continue
                known = blurred.get(_blurred(part), part)
                if kind_of_label(part) not in kinds:
                    known = next(iter(kinds.values()))
                if type(known) is not type(part) or known != part:
                    raise ValueError(
                        f"label {part!r:.80} was not {seen}, but {known!r:.80} was: the labels "
                        "have changed their type, precision or time zone, so convert them back"
                    )


def _blurred(part: Label) -> Any:
    """A value that is the same for 7 and "7", and for fractions that float32 cannot tell apart."""
    if type(part) is float and abs(part) < 2**23:
        return str(np.float32(part))
    return str(part) if type(part) in (int, bool) else part
