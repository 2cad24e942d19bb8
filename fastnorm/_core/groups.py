"""A set of groups, and how the labels of other data are found among them."""

from collections.abc import Sequence
from datetime import date, datetime, time
from functools import cached_property
from typing import Any

import numpy as np

from .label_types import TypeCheck
from .labels import Label, key_of, keys_of, kind_of_label, plain_label
from .text import Names, listed
from .types import ALL, Positions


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
    def _type_check(self) -> TypeCheck:
        return TypeCheck(self.labels)


def _with_midnights(labels: Sequence[Label]) -> tuple[Label, ...]:
    if date not in set(map(type, labels)) or not any(
        isinstance(label, datetime) and kind_of_label(label) == "dates" for label in labels
    ):
        return tuple(labels)
    return tuple(datetime.combine(own, time()) if type(own) is date else own for own in labels)
