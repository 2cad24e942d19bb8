"""Works out the `by` of data that comes after the fit, from the groups that were fitted."""

from typing import Any

from .._inputs.alignment import in_level_order
from .._inputs.kinds import HAVE_NAMES, kind_of
from .key_names import KeyNames, has_same_names
from .known_groups import Groups
from .labels import is_one_label


def by_for_later_data(groups: Groups, X: Any, by: Any) -> Any:
    """Return `by` with the parts of its key in the fitted order. By default it is their names."""
    has_names = kind_of(X) in HAVE_NAMES
    if by is None and (groups.by is None or not has_names):
        raise TypeError("each example needs its group: pass the labels as by=")
    if by is None or (has_names and has_same_names(by, groups.by)):
        return KeyNames(groups.by or ())
    has_tuple_labels = len(groups.labels) and type(groups.labels[0]) is tuple
    if has_tuple_labels and not has_names and type(by) is tuple and all(map(is_one_label, by)):
        return [by]  # It is the label of one example.
    return in_level_order(by, groups.by)
