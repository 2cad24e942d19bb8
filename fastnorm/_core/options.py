"""Checks the values of options. `name` is the option's name, for the error message."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np


def real_number(value: Any, name: str) -> float:
    if type(value) is float:  # Checking for Real would slow down a small call.
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, got {value!r:.60}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for float64") from None


def non_negative(value: Any, name: str) -> float:
    number = real_number(value, name)
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} must be finite and not negative, got {value!r}")
    return number


def pair(value: Any, name: str) -> tuple[float, float]:
    try:
        low, high = value
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must be a pair (low, high), got {value!r:.60}") from None
    return real_number(low, f"each end of {name}"), real_number(high, f"each end of {name}")


def percent_range(value: Any, name: str) -> tuple[float, float]:
    low, high = pair(value, name)
    if not 0 <= low < high <= 100:
        raise ValueError(
            f"{name} must have 0 <= low < high <= 100, got {(low, high)}: they are percentiles, "
            "such as (1, 99)"
        )
    if high <= 1:  # pandas' quantile takes fractions, which would silently ruin the data here.
        raise ValueError(
            f"{name} takes percentiles, and {(low, high)} looks like fractions: pass "
            f"({100 * low:g}, {100 * high:g})"
        )
    return low, high


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, got {value!r:.60}")
    return bool(value)


def plain_option(value: Any) -> Any:
    """Return an option that has been checked as None, a bool, a number or a tuple of numbers."""
    if value is None or isinstance(value, bool | np.bool_):
        return value if value is None else bool(value)
    if isinstance(value, Iterable) and getattr(value, "shape", None) != ():
        return tuple(map(plain_option, value))
    number = float(value)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def check_unseen(unseen: Any) -> None:
    if unseen not in ("error", "pooled"):
        raise ValueError(f"unseen must be 'error' or 'pooled', got {unseen!r}")


def check_ddof(ddof: float, has_shares: bool) -> None:
    if ddof and has_shares:
        raise ValueError(
            f"ddof={ddof:g} treats each weight as a number of copies, but some lie between 0 and "
            "1: use ddof=0, or pass counts as the weights"
        )
