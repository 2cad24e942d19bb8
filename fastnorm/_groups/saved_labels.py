"""The part of a saved state that lists the groups: a column of labels for each column of `by`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.text import Names
from .._core.types import Array
from .._saving.state import State
from .known_groups import Groups
from .label_arrays import NumberLabels
from .label_types import (
    JSON_TYPES,
    Label,
    decode_label,
    encode_label,
    keys_of,
    plain_label,
)

GROUP_KEYS = ("by", "groups", "group_types")


def groups_state(labels: Sequence[Label], by: Names | None) -> State:
    state: State = {"by": by and list(by)}
    if isinstance(labels, NumberLabels) and labels.values.dtype.kind == "i" and len(labels):
        return state | {"groups": labels.values[None]}
    labels = list(labels)
    if not labels:
        return state | {"groups": [[] for _ in by] if by else [[]]}
    is_key = type(labels[0]) is tuple
    state["groups"] = columns = list(map(list, zip(*labels, strict=True))) if is_key else [labels]
    if not _are_json(columns):
        encoded = [[encode_label(label) for label in column] for column in columns]
        state["groups"] = [[value for _, value in column] for column in encoded]
        state["group_types"] = [[type_name for type_name, _ in column] for column in encoded]
    return state


def read_groups(state: State, *, may_be_empty: bool = False) -> Groups:
    saved, by = state["groups"], state["by"]
    if isinstance(saved, np.ndarray) and "group_types" not in state:
        labels: Sequence[Label] = _read_integers(saved)
    else:
        labels = _read_lists(state, may_be_empty)
    has_names = isinstance(by, list) and len(by) == len(saved) and set(map(type, by)) == {str}
    if by is not None and not has_names:
        raise ValueError("'by' must be null, or a name for each list of 'groups'")
    return Groups(labels, None if by is None else tuple(by))


def _read_integers(saved: Array) -> NumberLabels:
    is_row = saved.dtype == np.int64 and saved.ndim == 2 and len(saved) == 1 <= saved.size
    if not (is_row and (saved[0, 1:] > saved[0, :-1]).all()):
        raise ValueError("'groups' as an array must be one row of ascending integers")
    return NumberLabels(saved[0].copy())


def _read_lists(state: State, may_be_empty: bool) -> list[Label]:
    columns = state["groups"]
    lengths = _lengths(columns)
    if not lengths or len(set(lengths)) > 1 or not (lengths[0] or may_be_empty):
        raise ValueError("'groups' must be lists of equally many labels")
    if "group_types" in state:
        if _lengths(state["group_types"]) != lengths:
            raise ValueError("'group_types' must have a type for each label of 'groups'")
        pairs = zip(state["group_types"], columns, strict=True)
        columns = [list(map(_read_label, type_names, column)) for type_names, column in pairs]
    elif not _are_json(columns):
        raise ValueError("'groups' must be lists of equally many integers, texts, bools or nulls")
    labels = list(columns[0] if len(columns) == 1 else zip(*columns, strict=True))
    if len(set(keys_of(labels))) < len(labels):
        raise ValueError("'groups' has a label twice")
    return labels


def _are_json(columns: list[list[Any]]) -> bool:
    return all(set(map(type, column)) <= JSON_TYPES for column in columns)


def _lengths(columns: Any) -> list[int] | None:
    """Return the length of each list in a list, or None for anything else."""
    is_nested = isinstance(columns, list) and all(isinstance(column, list) for column in columns)
    return [len(column) for column in columns] if is_nested else None


def _read_label(type_name: Any, value: Any) -> Label:
    try:
        return plain_label(decode_label(type_name, value))
    except (TypeError, ValueError, OverflowError, RecursionError):
        message = f"'groups' has {value!r:.80}, which is no label of type {type_name!r:.40}"
        raise ValueError(message) from None
