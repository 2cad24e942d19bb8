"""Which examples make up a moving window, and what each of them weighs."""

import math
from datetime import timedelta
from decimal import Context, Decimal
from enum import IntEnum
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._core.options import flag, non_negative, real_number
from .._core.types import Array

PANE = 128  # as in src/windows/panes.pxd
PANE_COST = 32  # carrying a window on to the next pane takes as long as about so many steps
BEYOND_ANY_DATA = 2**60  # examples; the kernels can add a few such numbers
NO_FADING = np.ones(64)


class Quantity(IntEnum):
    """What a job works out for each value, as in src/windows/panes.pxd."""

    SCORES = 0
    CENTERS = 1
    SCALES = 2


class WindowSpec(NamedTuple):
    length: int  # 0 if it holds all examples so far
    pane: int  # the steps between the places where its sums start afresh
    fading: Array  # what is left of a weight after 1, 2, 4, 8... steps
    lag: int
    min_periods: int
    ddof: float
    epsilon: float
    scale: bool
    clip: float


def rolling(window: Any, **options: Any) -> WindowSpec:
    if window is None:
        return _checked(0, NO_FADING, **options)
    return _checked(_count(window, "window", least=1), NO_FADING, **options)


def fading(halflife: Any, **options: Any) -> WindowSpec:
    _refuse_time(halflife, "halflife")
    if not 0 < (steps := real_number(halflife, "halflife")) < math.inf:
        raise ValueError(f"halflife must be positive and finite, got {halflife!r}")
    # In decimals, as each C library rounds a power in its own way.
    exact = Context(prec=50, Emin=-400, Emax=400, traps=[])
    factors = [exact.power(2, exact.divide(-1, Decimal.from_float(steps)))]
    while len(factors) < NO_FADING.size:
        factors.append(exact.multiply(factors[-1], factors[-1]))
    return _checked(0, np.array([*map(float, factors)]), **options)


def _checked(
    length: int,
    factors: Array,
    *,
    min_periods: Any,
    ddof: Any,
    epsilon: Any,
    lag: Any,
    scale: Any,
    clip: Any,
) -> WindowSpec:
    scale, ddof = flag(scale, "scale"), non_negative(ddof, "ddof")
    ddof = ddof if scale else 0.0  # without a scale, no count is too small
    least = (length or 2) if min_periods is None else _count(min_periods, "min_periods", least=1)
    if length and least > length:
        raise ValueError(f"min_periods is {least}, but a window holds only {length} examples")
    if length and ddof >= length:
        raise ValueError(f"ddof must be less than the window, which is {length}, got {ddof:g}")
    if ddof > 1 and ddof * (1 - (decay := factors[0])) >= 1 + decay:
        raise ValueError(
            "ddof must be less than the effective number of examples, which for this halflife is "
            f"{(1 + decay) / (1 - decay):.3g}, got {ddof:g}"
        )
    least = max(least, min(math.floor(ddof) + 1, BEYOND_ANY_DATA))  # fewer leave no divisor
    epsilon = non_negative(epsilon, "epsilon")
    lag, pane = _count(lag, "lag", least=0), _pane(length)
    return WindowSpec(length, pane, factors, lag, least, ddof, epsilon, scale, _limit(clip))


def _limit(clip: Any) -> float:
    if clip is False or clip is np.False_:
        return math.inf
    if isinstance(clip, bool | np.bool_) or not 0 < (limit := real_number(clip, "clip")) < math.inf:
        raise ValueError(f"clip must be False or a positive, finite number such as 10, got {clip}")
    return limit


def _pane(length: int) -> int:
    """What a window has beyond its whole panes is summed once more for each pane."""
    if length <= PANE:
        return length or PANE
    panes = range(PANE // 2, min(PANE, length // 2) + 1)
    return min(panes, key=lambda pane: (length % pane + PANE_COST) / pane)


def _count(value: Any, name: str, *, least: int) -> int:
    _refuse_time(value, name)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number of examples, got {value!r:.60}")
    if (count := int(value)) < least:
        reason = ": a negative lag would look ahead" if name == "lag" else ""
        raise ValueError(f"{name} must be at least {least}, got {count}{reason}")
    return min(count, BEYOND_ANY_DATA)


def _refuse_time(value: Any, name: str) -> None:
    if isinstance(value, str | timedelta | np.timedelta64):
        raise TypeError(
            f"{name} counts examples, not time, got {value!r:.60}: resample the data to even "
            "steps, and pass a number of them"
        )
