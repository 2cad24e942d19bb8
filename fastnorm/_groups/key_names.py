"""Decides whether `by` names columns or index levels of a frame, or holds the labels themselves."""

from collections.abc import Collection, Sequence
from datetime import date, time, timedelta
from numbers import Number
from types import NoneType
from typing import Any

import numpy as np

from .._core.text import Names, label_text, label_texts, listed, repeated
from .._inputs.alignment import in_level_order, level_names
from .._inputs.kinds import FRAMES, HAVE_NAMES, LAZY_FRAMES, Kind, kind_of
from .known_groups import Groups
from .labels import BroadcastLabels, is_one_label
from .numbering import is_lazy_column

MAX_KEY_PARTS = 100  # a longer list holds labels, and not names
_LABEL_TYPES = (str, bytes, Number, date, time, timedelta, tuple, np.generic, NoneType)


class KeyNames(tuple[str, ...]):
    """A `by` that is known to name columns, levels or coordinates, and not to hold labels."""


class KeyParts(tuple[Any, ...]):
    """A `by` in which each part of the key is a name, as text, or else a column of labels."""


def checked_by(by: Any, X: Any) -> Any:
    """Return a list that holds columns of labels, as `groupby` takes one, as `KeyParts`."""
    is_short_list = type(by) in (list, tuple) and len(by) <= MAX_KEY_PARTS
    items = by if is_short_list else [by]
    if all(issubclass(kind, _LABEL_TYPES) for kind in set(map(type, items))):
        return by
    if any(type(item).__name__ in ("Grouper", "TimeGrouper") for item in items):
        raise TypeError(
            "by takes no pandas.Grouper, whose bins would shift with the data: pass the labels "
            'themselves, such as frame["date"].dt.to_period("M") or frame.index.floor("h") for '
            "periods, or frame.index.month for the months of any year"
        )
    if not is_short_list:
        return by
    are_columns = list(map(_is_column, by))
    if any(are_columns) or any(isinstance(item, str) for item in by):
        # Beside a name or a column, a list is a column too. Among lists it might be a key.
        are_columns = [are_columns[at] or type(item) is list for at, item in enumerate(by)]
    if kind_of(X) in FRAMES | LAZY_FRAMES and any(are_columns):
        pairs = zip(by, are_columns, strict=True)
        return KeyParts(part if is_column else label_text(part) for part, is_column in pairs)
    if any(kind_of(item) in HAVE_NAMES for item in by):
        raise TypeError(
            "only a frame takes a list of series as by: pass pandas.MultiIndex.from_arrays(by), "
            "or for a DataArray the names of coordinates"
        )
    return by


def _is_column(part: Any) -> bool:
    return kind_of(part) in HAVE_NAMES or getattr(part, "ndim", 0) > 0 or is_lazy_column(part)


def names_of_key(by: Any, keys: Collection[str]) -> Names | None:
    """Return the names under which later data has its labels. Every part must have one."""
    if isinstance(by, KeyParts):
        return tuple(by) if all(isinstance(part, str) for part in by) else None
    return tuple(keys) or level_names(by)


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
    has_names, by = kind_of(X) in HAVE_NAMES, checked_by(by, X)
    if by is None and (groups.by is None or not has_names):
        raise TypeError("each example needs its group: pass the labels as by=")
    if isinstance(by, KeyParts):
        names = [part if isinstance(part, str) else getattr(part, "name", None) for part in by]
        if not has_same_names(names, groups.by):
            return by
        by_name = dict(zip(map(label_text, names), by, strict=True))
        return KeyParts(by_name[name] for name in groups.by or ())
    if by is None or (has_names and has_same_names(by, groups.by)):
        return KeyNames(groups.by or ())
    if kind_of(X) is Kind.MAPPING:
        parts = by if type(by) is tuple else (by,)
        names = [*map(label_text, X), *(groups.by or ())]
        is_label = all(is_one_label(part) and label_text(part) not in names for part in parts)
        return [by] if is_label else by
    may_be_key = not has_names and type(by) is tuple and all(map(is_one_label, by))
    if may_be_key and len(groups.labels) and type(groups.labels[0]) is tuple:
        return [by]  # It is the label of one example.
    return in_level_order(by, groups.by)
