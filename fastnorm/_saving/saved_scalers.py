"""The saved state of a scaler's numbers, and the rules that they must keep."""

from collections.abc import Iterable

import numpy as np

from .._core.types import Table
from .._scaling.parameters import Output, Parameters
from .state import State, read_flags, read_numbers

_ROWS = ("center", "center_remainder", "scale")
SCALER_KEYS = ("method", "feature_range", "clip", *_ROWS, "constant", "bounds")


def scaler_state(method: str, parameters: Parameters, output: Output) -> State:
    (feature_range, clip), table = output, parameters.flat_table()
    state = {
        "method": method,
        "feature_range": feature_range and list(feature_range),
        "clip": clip,
        **dict(zip(_ROWS, table[:3], strict=True)),
        "constant": parameters.constant.ravel(),
    }
    if parameters.bounds is not None:
        state["bounds"] = table[3:]
    return state


def read_scaler(
    state: State, size: int, known_methods: Iterable[str]
) -> tuple[str, Parameters, Output]:
    methods = [*known_methods, "custom"]
    if state["method"] not in methods:
        raise ValueError(f"'method' must be one of {methods}")
    output = Output.declared(state["feature_range"], state["clip"])
    table = np.array([read_numbers(state, key, size, np.nan) for key in _ROWS])
    check_parameters(table, output)
    parameters = Parameters(table, read_flags(state, "constant", size))
    if "bounds" in state:
        parameters = parameters.with_bounds(_read_bounds(state["bounds"], size))
    return state["method"], parameters, output


def _read_bounds(saved: object, size: int) -> Table:
    if not (isinstance(saved, list | np.ndarray) and len(saved) == 2):
        raise ValueError("'bounds' must be two lists: the low bounds, and the high ones")
    low, high = (
        read_numbers({"bounds": own}, "bounds", size, null)
        for own, null in zip(saved, (-np.inf, np.inf), strict=True)
    )
    if (low > high).any():
        raise ValueError("'bounds' has a low bound above the high one")
    return np.array([low, high])


def check_parameters(table: Table, output: Output) -> None:
    center, remainder, scale = table
    # A feature that could not be fitted has NaN for its scale, and perhaps for its center.
    if (np.isinf(center) | (np.isnan(center) & ~np.isnan(scale))).any():
        raise ValueError("center must be finite, got NaN or infinity")
    if ((scale <= 0) | np.isinf(scale)).any():
        raise ValueError("scale must be positive and finite: use 1 for a constant feature")
    if (np.isnan(remainder) | (abs(remainder) > abs(center) * 2.0**-52)).any():
        raise ValueError("center_remainder must be less than one rounding step of center")
    if output.clip is True and output.feature_range is None and (abs(center) > 0).any():
        raise ValueError("clip needs ends to clip to: give a feature_range")
