"""A set of groups, and how the labels of other data are found among them."""

from collections.abc import Sequence
from datetime import date, datetime, time
from functools import cached_property
from typing import Any

import numpy as np

from .._core.text import Names, listed
from .._core.types import ALL, Positions
from .label_types import Label, key_of, keys_of, kind_of_label, parts_of, plain_label


class Groups:
    """Distinct, plain labels. `by` names the columns, levels or coordinates that gave them."""

    def __init__(self, labels: Sequence[Label], by: Names | None = None) -> None:
        self.labels, self.by = labels, by

    @cached_property
    def places(self) -> dict[Any, int]:
        """By `key_of` each label."""
        return dict(zip(keys_of(self.labels), range(len(self.labels)), strict=True))

    @cached_property
    def shown(self) -> tuple[Label, ...]:
        """The labels for the user. Beside other times, a midnight is one too, and not a date."""
        if not self.labels or type(self.labels[0]) is not tuple:
            return _with_midnights(self.labels)
        return tuple(zip(*map(_with_midnights, zip(*self.labels, strict=True)), strict=True))

    def find(self, label: Any) -> int | None:
        """The place of a label in any of its forms."""
        try:
            return self.places.get(key_of(plain_label(label)))
        except (TypeError, ValueError):
            return None

    def places_of(self, labels: Sequence[Label], *, pooled: bool) -> Positions:
        """Where the plain labels are. If `pooled`, an unseen one gets -1, and is no error."""
        if labels is self.labels:
            return ALL
        find = self.places.get
        places = np.array([find(key, -1) for key in keys_of(labels)], np.intp)
        if unseen := [labels[i] for i in np.flatnonzero(places < 0).tolist()]:
            self._type_check.refuse_changed(unseen, "seen in training")
        if unseen and not pooled:
            raise ValueError(
                f"group {listed(unseen)} was not seen in training: pass unseen='pooled' to scale "
                "it by the statistics of all the data"
            )
        return places

    @cached_property
    def _type_check(self) -> "TypeCheck":
        return TypeCheck(self.labels)


def _with_midnights(labels: Sequence[Label]) -> tuple[Label, ...]:
    if date not in set(map(type, labels)) or not any(
        isinstance(label, datetime) and kind_of_label(label) == "dates" for label in labels
    ):
        return tuple(labels)
    return tuple(datetime.combine(own, time()) if type(own) is date else own for own in labels)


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
