"""The saved labels of a grouped scaler. JSON keeps their types."""

from collections.abc import Callable, Sequence
from typing import Any

from .._core.features import Features
from .._core.text import Names
from .state import State

_TYPES = {int, str, bool, type(None)}


def grouped_state(scaler: State, groups: Sequence[Any], by: Names | None) -> State:
    columns = zip(*groups, strict=True) if isinstance(groups[0], tuple) else [groups]
    return scaler | {"version": 2, "by": by and list(by), "groups": [*map(list, columns)]}


def read_groups(
    state: State, features: Features, key_of: Callable[[Any], Any]
) -> tuple[list[Any], Names | None]:
    columns, by = state["groups"], state["by"]
    if state["version"] < 2 or isinstance(features.axis, tuple) or features.dims:
        raise ValueError("groups need version 2, one example axis and no dimensions")
    if not (
        isinstance(columns, list)
        and columns
        and all(isinstance(column, list) and set(map(type, column)) <= _TYPES for column in columns)
        and {len(column) for column in columns} == {max(1, len(columns[0]))}
    ):
        raise ValueError("'groups' must be lists of equally many integers, texts, bools or nulls")
    if by is not None and not (
        isinstance(by, list) and len(by) == len(columns) and set(map(type, by)) == {str}
    ):
        raise ValueError("'by' must be null, or a name for each list of 'groups'")
    groups = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    if len(set(map(key_of, groups))) < len(groups):
        raise ValueError("'groups' has a label twice")
    return groups, None if by is None else tuple(by)
