"""The saved state of a scaler's numbers and groups, and the rules that they must keep."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.parameters import Output, Parameters
from .._core.text import Names
from .._core.types import Table
from .state import State, read_flags, read_numbers

_ROWS = ("center", "center_remainder", "scale")
_LABEL_TYPES = {int, str, bool, type(None)}
SCALER_KEYS = ("method", "feature_range", "clip", *_ROWS, "constant")


def scaler_state(method: str, parameters: Parameters, output: Output) -> State:
    feature_range, clip = output
    return {
        "method": method,
        "feature_range": feature_range and list(feature_range),
        "clip": clip,
        **dict(zip(_ROWS, parameters.table.reshape(3, -1).tolist(), strict=True)),
        "constant": parameters.constant.ravel().tolist(),
    }


def read_scaler(
    state: State, size: int, known_methods: Iterable[str]
) -> tuple[str, Parameters, Output]:
    methods = [*known_methods, "custom"]
    if state["method"] not in methods:
        raise ValueError(f"'method' must be one of {methods}")
    if state["version"] == 1 and not isinstance(state["clip"], bool):
        raise ValueError("'clip' must be true or false in version 1")
    output = Output.declared(state["feature_range"], state["clip"])
    table = np.array([read_numbers(state, key, size) for key in _ROWS])
    check_parameters(table, output)
    return state["method"], Parameters(table, read_flags(state, "constant", size)), output


def check_parameters(table: Table, output: Output) -> None:
    center, remainder, scale = table
    if not np.isfinite(center).all():
        raise ValueError("center must be finite, got NaN or infinity")
    if not ((scale > 0) & np.isfinite(scale)).all():
        raise ValueError("scale must be positive and finite: use 1 for a constant feature")
    if (abs(remainder) > abs(center) * 2.0**-52).any():
        raise ValueError("center_remainder must be less than one rounding step of center")
    if output.clip is True and output.feature_range is None and center.any():
        raise ValueError("clip needs ends to clip to: give a feature_range")


def grouped_state(scaler: State, groups: Sequence[Any], by: Names | None) -> State:
    """JSON keeps the types of the labels."""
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
        and all(
            isinstance(column, list) and set(map(type, column)) <= _LABEL_TYPES
            for column in columns
        )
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
