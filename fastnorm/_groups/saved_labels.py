"""The saved state of group labels. JSON holds some as they are, and the others go with a type."""

import json
import math
import re
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

from .._saving.state import State
from .known_groups import Groups
from .label_types import Label, keys_of, pandas_for, parts_of, plain_label

GROUP_KEYS = ("by", "groups", "group_types")
_JSON_TYPES = {int, str, bool, type(None)}  # the labels that need no type beside them
_NANOSECONDS = re.compile(r"(.*\.[0-9]{6})([0-9]{3})(\+00:00)?")


def groups_state(groups: Groups) -> State:
    columns = [*zip(*map(parts_of, groups.labels), strict=True)] or [()] * len(groups.by or ".")
    state: State = {"by": groups.by and list(groups.by)}
    if all(set(map(type, column)) <= _JSON_TYPES for column in columns):
        return state | {"groups": [*map(list, columns)]}
    written = [[*map(_written, column)] for column in columns]
    return state | {
        "groups": [[value for _, value in column] for column in written],
        "group_types": [[kind for kind, _ in column] for column in written],
    }


def read_groups(state: State, *, may_be_empty: bool = False) -> Groups:
    columns, by = state["groups"], state["by"]
    sizes = _sizes(columns)
    if not sizes or len(set(sizes)) > 1 or not (sizes[0] or may_be_empty):
        raise ValueError("'groups' must be lists of equally many labels")
    if "group_types" in state:
        if _sizes(kinds := state["group_types"]) != sizes:
            raise ValueError("'group_types' must have a type for each label of 'groups'")
        columns = [[*map(_read, *pair)] for pair in zip(kinds, columns, strict=True)]
    elif not all(set(map(type, column)) <= _JSON_TYPES for column in columns):
        raise ValueError("'groups' must be lists of equally many integers, texts, bools or nulls")
    if by is not None and not (
        isinstance(by, list) and len(by) == len(columns) and set(map(type, by)) == {str}
    ):
        raise ValueError("'by' must be null, or a name for each list of 'groups'")
    labels = list(columns[0] if len(columns) == 1 else zip(*columns, strict=True))
    if len(set(keys_of(labels))) < len(labels):
        raise ValueError("'groups' has a label twice")
    return Groups(labels, None if by is None else tuple(by))


def _sizes(lists: Any) -> list[int] | None:
    is_nested = isinstance(lists, list) and all(isinstance(own, list) for own in lists)
    return [*map(len, lists)] if is_nested else None


def _written(label: Label) -> tuple[str | None, Any]:
    """Its type and its value."""
    if type(label) in _JSON_TYPES:
        return None, label
    if isinstance(label, float):
        return "float", label if math.isfinite(label) else str(label)
    if isinstance(label, date | time):
        kinds = {date: "date", time: "time"}
        return kinds.get(type(label), "datetime"), label.isoformat()
    if isinstance(label, timedelta):
        seconds = label.days * 86400 + label.seconds
        nanoseconds = 1000 * label.microseconds + getattr(label, "nanoseconds", 0)
        return "duration", 10**9 * seconds + nanoseconds
    if hasattr(label, "closed"):
        ends = (e if isinstance(e, float) else plain_label(e) for e in (label.left, label.right))
        return f"interval[{label.closed}]", json.dumps([*map(_written, ends)])
    return f"period[{label.freqstr}]", label.ordinal


def _read(kind: Any, value: Any) -> Label:
    try:
        return plain_label(_parsed(kind, value))
    except (TypeError, ValueError, OverflowError, RecursionError):
        raise ValueError(
            f"'groups' has {value!r:.80}, which is no label of type {kind!r:.40}"
        ) from None


def _parsed(kind: Any, value: Any) -> Any:
    name, _, detail = str(kind).removesuffix("]").partition("[")
    if kind is None and type(value) in _JSON_TYPES:
        return value
    is_number = type(value) in (int, float) and math.isfinite(value)
    if kind == "float" and (is_number or value in ("inf", "-inf")):
        return float(value)
    if kind in ("date", "time"):
        return (date if kind == "date" else time).fromisoformat(value)
    if kind == "datetime" and _NANOSECONDS.fullmatch(value):  # which Python's would drop
        return pandas_for("times finer than a microsecond").Timestamp(value)
    if kind == "datetime":
        return datetime.fromisoformat(value)
    if kind == "duration" and type(value) is int:
        whole, rest = divmod(value, 1000)
        return np.timedelta64(value, "ns") if rest else timedelta(microseconds=whole)
    if name == "period" and type(value) is int:
        return pandas_for("periods").Period(ordinal=value, freq=detail)
    if name == "interval":
        left, right = (_interval_end(*end) for end in json.loads(value))
        return pandas_for("intervals").Interval(left, right, detail)
    raise ValueError(kind)


def _interval_end(kind: Any, value: Any) -> Any:
    """pandas takes only its own types of time."""
    pd, end = pandas_for("intervals"), _parsed(kind, value)
    if kind == "duration":
        return pd.Timedelta(end)
    return pd.Timestamp(end) if isinstance(end, date) else end
