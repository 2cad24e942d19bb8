"""The groups of a fit, and how the labels of other data are found among them."""

from collections.abc import Sequence
from datetime import date, datetime, time
from functools import cached_property
from typing import Any

import numpy as np

from .._core.text import Names, listed
from .._core.types import ALL, Positions
from .label_arrays import LabelIndex, taken
from .label_types import Label, key_of, kind_of_label, parts_of, plain_label


class Groups(LabelIndex):
    """Distinct, plain labels. `by` names the columns, levels or coordinates that gave them."""

    def __init__(self, labels: Sequence[Label], by: Names | None = None) -> None:
        super().__init__(labels)
        self.by = by

    @cached_property
    def for_display(self) -> tuple[Label, ...]:
        """Return the labels as the user sees them."""
        if not self.labels or type(self.labels[0]) is not tuple:
            return _restore_midnights(self.labels)
        columns = [_restore_midnights(column) for column in zip(*self.labels, strict=True)]
        return tuple(zip(*columns, strict=True))

    def find(self, label: Any) -> int | None:
        """Return the position of a label, which need not be plain, or None if it is not there."""
        try:
            return self.places.get(key_of(plain_label(label)))
        except (TypeError, ValueError):
            return None

    def places_of(self, labels: Sequence[Label], *, pooled: bool) -> Positions:
        """Return the positions of plain labels. An unseen one is an error, or -1 if `pooled`."""
        if labels is self.labels:
            return ALL
        positions = self.positions_of(labels)
        if not len(positions) or positions[positions.argmin()] >= 0:
            is_all = len(positions) == len(self.labels) and (positions[1:] > positions[:-1]).all()
            return ALL if is_all else positions
        unseen = list(taken(labels, np.flatnonzero(positions < 0)))
        self.type_check.refuse_changed(unseen, "seen in training")
        if not pooled:
            raise ValueError(
                f"group {listed(unseen)} was not seen in training: pass unseen='pooled' to scale "
                "it by the statistics of all the data"
            )
        return positions

    @cached_property
    def type_check(self) -> "LabelTypeCheck":
        return LabelTypeCheck(self.labels)


def _restore_midnights(labels: Sequence[Label]) -> tuple[Label, ...]:
    """Turn dates into midnights if other labels are datetimes, so that all have one type."""
    naive_times = (isinstance(label, datetime) and label.tzinfo is None for label in labels)
    if date not in set(map(type, labels)) or not any(naive_times):
        return tuple(labels)
    return tuple(datetime.combine(day, time()) if type(day) is date else day for day in labels)


class LabelTypeCheck:
    """Refuses a label that looks new only because its type, precision or time zone has changed."""

    def __init__(self, known: Sequence[Label]) -> None:
        # For each column of `by`: a known label of each kind, and the known ones by `_loose_key`.
        self.columns: list[tuple[dict[str, Label], dict[Any, Label]]] = []
        self.add(known)

    def add(self, labels: Sequence[Label]) -> None:
        if not labels:
            return
        self.columns = self.columns or [({}, {}) for _ in parts_of(labels[0])]
        columns = zip(*labels, strict=True) if type(labels[0]) is tuple else [labels]
        for column, (by_kind, by_loose_key) in zip(columns, self.columns, strict=True):
            parts = [part for part in column if part is not None]
            if set(map(type, parts)) in ({bool}, {int}, {str}, {date}):
                parts = parts[:1]  # Without a precision or a zone, one stands for all.
            by_kind.update((kind_of_label(part), part) for part in parts)
            by_loose_key.update((_loose_key(part), part) for part in parts)

    def refuse_changed(self, new: Sequence[Label], seen: str) -> None:
        """Raise if a new label seems changed. For the message, `seen` says where the known were."""
        if not (new and self.columns):
            return
        width = len(parts_of(new[0]))
        if width != len(self.columns):
            raise ValueError(
                f"by gives {width} label(s) for each example, as in {new[0]!r:.80}, but the groups "
                f"were fitted with {len(self.columns)}"
            )
        for label in new:
            for part, (by_kind, by_loose_key) in zip(parts_of(label), self.columns, strict=True):
                if part is None or not by_kind:
                    continue
                known = by_loose_key.get(_loose_key(part), part)
                if kind_of_label(part) not in by_kind:
                    known = next(iter(by_kind.values()))
                if type(known) is not type(part) or known != part:
                    raise ValueError(
                        f"label {part!r:.80} was not {seen}, but {known!r:.80} was: the labels "
                        "have changed their type, precision or time zone, so convert them back"
                    )


def _loose_key(part: Label) -> Any:
    """Return the same for 7 and "7", and for fractions that float32 cannot tell apart."""
    if type(part) is float and abs(part) < 2**23:
        return str(np.float32(part))
    return str(part) if type(part) in (int, bool) else part
