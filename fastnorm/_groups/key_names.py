"""Whether `by` names columns or index levels of a frame, or holds the labels themselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.text import Names, label_text, label_texts, listed, repeated
from .._inputs.kinds import HAVE_NAMES, kind_of
from .labels import Broadcasting

MAX_KEY_PARTS = 100


class Keys(tuple[str, ...]):
    """Names that are known to be of columns, levels or coordinates."""


def refuse_list_of_columns(by: Any) -> None:
    """`groupby` takes one for a key of several parts, but here a list has names or labels."""
    if type(by) in (list, tuple) and any(kind_of(own) in HAVE_NAMES for own in by[:1] + by[-1:]):
        raise TypeError(
            "by cannot be a list of series: pass their names, or pandas.MultiIndex.from_arrays(by)"
        )


def is_list_of_names(by: Sequence[Any], known: set[str]) -> bool:
    """If one item is a known name, all must be, so that a mistyped one is not taken for a label.
    But no key has a part twice, or very many parts."""
    if len(by) > MAX_KEY_PARTS:
        return False
    names = [*map(label_text, by)]
    return not known.isdisjoint(names) and not repeated(names)


def has_same_names(by: Any, names: Names | None) -> bool:
    """Whether `by` is a list of these names, in any order."""
    if names is None or type(by) not in (list, tuple) or len(by) != len(names):
        return False
    return set(map(label_text, by)) == set(names)


def key_columns(by: Any, labels: Names, rows: int) -> Names:
    """Those of a frame's `labels` that `by` names; none if it holds the groups' labels itself."""
    known = set(labels)
    if isinstance(by, Broadcasting):
        return ()
    if type(by) is list or (type(by) is tuple and label_text(by) not in known):
        if not is_list_of_names(by, known) and (len(by) == rows or len(by) > len(labels)):
            return ()
        if len(by) == rows > 1 and not all(isinstance(name, str | tuple) for name in by):
            raise ValueError(
                f"by={by} is ambiguous: it names columns, and has a label for each row. Pass "
                "labels as an array, and columns as text"
            )
    elif not isinstance(by, str | int | np.generic | tuple):
        return ()
    names = label_texts(by, known)
    if missing := [name for name in names if name not in known]:
        raise ValueError(
            f"missing column {listed(missing)} in by=; the data has {listed(labels)}. If by holds "
            "labels and not names, pass it as an array"
        )
    return names
