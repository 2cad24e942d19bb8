"""The saved state of a scaler's numbers, and the rules that they must keep."""

from collections.abc import Iterable

import numpy as np

from .._core.parameters import Output, Parameters
from .._core.types import Table
from .state import State, read_flags, read_numbers

_ROWS = ("center", "center_remainder", "scale")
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
