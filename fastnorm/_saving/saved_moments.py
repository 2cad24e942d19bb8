"""The saved state of moments, and the rules that they must keep."""

import numpy as np

from .._core.options import flag
from .._core.types import Array, Table
from .._scaling.moments import SAVED_ROWS, Moments
from .state import State, read_numbers

STATS_KEYS = ("examples", *SAVED_ROWS, "weights_below_one")
_WITHOUT_VALUES = {"min": np.inf, "max": -np.inf}
_MAX_EXPONENT = 10_000


def moments_state(moments: Moments) -> State:
    state: State = {
        key: np.ma.masked_invalid(values).tolist()
        if key in _WITHOUT_VALUES
        else values.astype("i8" if key in ("count", "m2_exponent") else "d").tolist()
        for key, values in moments.saved_rows().items()
    }
    return state | {"weights_below_one": True} if moments.has_shares else state


def is_count(examples: object) -> bool:
    return type(examples) is int and 0 <= examples <= 2**53


def read_moments(state: State, size: int, examples: int | Array) -> Moments:
    """`examples` is one number, or one for each of some groups that share the columns."""
    rows = {key: read_numbers(state, key, size, _WITHOUT_VALUES.get(key)) for key in SAVED_ROWS}
    _check_consistent(rows, np.repeat(examples, size // max(1, np.size(examples))))
    has_shares = flag(state.get("weights_below_one", False), "'weights_below_one'")
    return Moments(Moments.of(size, **rows).table, has_shares)


def _check_consistent(rows: dict[str, Table], examples: Array) -> None:
    count, exponent, weighted = rows["count"], rows["m2_exponent"], rows["weight_sum"] > 0
    rules = {
        "'count' must be whole numbers from 0 to 'examples'": (
            (count >= 0) & (count <= examples) & (count % 1 == 0)
        ),
        "'weight_sum' must not be negative, and is 0 where 'count' is": (
            (rows["weight_sum"] == 0) | (weighted & (count > 0))
        ),
        "'mean_remainder' must be less than one rounding step of 'mean'": (
            abs(rows["mean_remainder"]) <= abs(rows["mean"]) * 2.0**-52
        ),
        "'m2' must not be negative": rows["m2"] >= 0,
        f"'m2_exponent' must be whole numbers within ±{_MAX_EXPONENT}": (
            (abs(exponent) <= _MAX_EXPONENT) & (exponent % 1 == 0)
        ),
        "'min' must be at most 'max', and both null just where 'weight_sum' is 0": np.where(
            weighted, rows["min"] <= rows["max"], np.isinf(rows["min"]) & np.isinf(rows["max"])
        ),
    }
    for rule, holds in rules.items():
        if not holds.all():
            raise ValueError(rule)
