"""Decides whether `by` names columns or index levels of a frame, or holds the labels themselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.text import Names, label_text, label_texts, listed, repeated
from .._inputs.alignment import in_level_order
from .._inputs.kinds import HAVE_NAMES, kind_of
from .known_groups import Groups
from .labels import BroadcastLabels, is_one_label

MAX_KEY_PARTS = 100  # a longer list holds labels, and not names


class KeyNames(tuple[str, ...]):
    """A `by` that is known to name columns, levels or coordinates, and not to hold labels."""


def refuse_list_of_columns(by: Any) -> None:
    """Raise for a list of series. pandas' `groupby` takes one, but here a list holds labels."""
    if type(by) in (list, tuple) and any(kind_of(end) in HAVE_NAMES for end in by[:1] + by[-1:]):
        raise TypeError(
            "by cannot be a list of series: pass their names, or pandas.MultiIndex.from_arrays(by)"
        )


def is_list_of_names(by: Sequence[Any], known: set[str]) -> bool:
    """Tell names from labels. One known name is enough, so that a mistyped name beside it is an
    error and not a label. But names are never repeated, or very many."""
    if len(by) > MAX_KEY_PARTS:
        return False
    names = [label_text(item) for item in by]
    return not known.isdisjoint(names) and not repeated(names)


def has_same_names(by: Any, names: Names | None) -> bool:
    """Return whether `by` is a list of these names, in any order."""
    if names is None or type(by) not in (list, tuple) or len(by) != len(names):
        return False
    return set(map(label_text, by)) == set(names)


def key_columns(by: Any, columns: Names, rows: int) -> Names:
    """Return those of a frame's columns that `by` names, or none if `by` holds the labels."""
    known = set(columns)
    if isinstance(by, BroadcastLabels):
        return ()
    if type(by) is list or (type(by) is tuple and label_text(by) not in known):
        if not is_list_of_names(by, known) and (len(by) == rows or len(by) > len(columns)):
            return ()
        if len(by) == rows > 1 and not all(isinstance(name, str | tuple) for name in by):
            raise ValueError(
                f"by={by} is ambiguous: it names columns, and has a label for each row. Pass "
                "labels as an array, and columns as text"
            )
    elif not isinstance(by, str | int | np.generic | tuple):
        return ()
    names = label_texts(by, known)
    missing = [name for name in names if name not in known]
    if missing:
        raise ValueError(
            f"missing column {listed(missing)} in by=; the data has {listed(columns)}. If by "
            "holds labels and not names, pass it as an array"
        )
    return names


def by_for_later_data(groups: Groups, X: Any, by: Any) -> Any:
    """Return `by` with the parts of its key in the fitted order. By default it is their names."""
    has_names = kind_of(X) in HAVE_NAMES
    if by is None and (groups.by is None or not has_names):
        raise TypeError("each example needs its group: pass the labels as by=")
    if by is None or (has_names and has_same_names(by, groups.by)):
        return KeyNames(groups.by or ())
    may_be_key = not has_names and type(by) is tuple and all(map(is_one_label, by))
    if may_be_key and len(groups.labels) and type(groups.labels[0]) is tuple:
        return [by]  # It is the label of one example.
    return in_level_order(by, groups.by)
