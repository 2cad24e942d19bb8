"""Checks the options of a moving window, and makes the `MovingWindow` that the kernels take.

To add an option, pass it from the two public functions here to `_window`, which checks it, and on
to `MovingWindow` (src/windows/window_jobs.pyx), which copies it to the struct `Window`. If it
changes the formula, use it in both `finish` (window_loops.pyx) and `result_of` (summaries.pxd).
"""

import math
from collections.abc import Callable
from datetime import timedelta
from decimal import Context, Decimal
from enum import IntEnum
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from .._core.options import flag, non_negative, real_number
from .._core.types import Array
from .._kernels.windows.window_jobs import MovingWindow

PANE = 128  # the most steps in a pane, which src/windows/window_jobs.pyx explains
PANE_COST = 32  # Going on to the next pane takes as long as about so many steps.
BEYOND_ANY_DATA = 2**60  # examples; the kernels can add a few such numbers
NO_DECAY = np.ones(64)  # what is left of a weight after 1, 2, 4, 8... steps


class Quantity(IntEnum):
    """Chooses what a job writes for each value, as in src/windows/panes.pxd."""

    SCORES = 0
    CENTERS = 1
    SCALES = 2


def rolling_window(
    window: Any, *, min_periods: Any, ddof: Any, epsilon: Any, lag: Any, scale: Any, clip: Any
) -> MovingWindow:
    """Return a window of so many examples, or for None an expanding one."""
    return _cached_window(_equal_weights, window, min_periods, ddof, epsilon, lag, scale, clip)


def exponential_window(
    halflife: Any, *, min_periods: Any, ddof: Any, epsilon: Any, lag: Any, scale: Any, clip: Any
) -> MovingWindow:
    return _cached_window(_decaying_weights, halflife, min_periods, ddof, epsilon, lag, scale, clip)


def _cached_window(*arguments: Any) -> MovingWindow:
    try:
        return _window(*arguments)
    except TypeError:  # Perhaps an option cannot be hashed.
        pass
    return _window.__wrapped__(*arguments)  # Outside the handler, an error shows only once.


def _equal_weights(window: Any) -> tuple[int, Array]:
    return 0 if window is None else _count(window, "window", least=1), NO_DECAY


def _decaying_weights(halflife: Any) -> tuple[int, Array]:
    _refuse_time(halflife, "halflife")
    steps = real_number(halflife, "halflife")
    if not 0 < steps < math.inf:
        raise ValueError(f"halflife must be positive and finite, got {halflife!r}")
    # Use decimals, because each C library rounds a power in its own way.
    exact = Context(prec=50, Emin=-400, Emax=400, traps=[])
    decay = [exact.power(2, exact.divide(-1, Decimal.from_float(steps)))]
    while len(decay) < NO_DECAY.size:
        decay.append(exact.multiply(decay[-1], decay[-1]))
    return 0, np.array(decay, np.float64)


@lru_cache(typed=True)  # Checking the options takes as long as a small call.
def _window(  # noqa: PLR0917, as the cache is slower with keywords
    weights_for: Callable[[Any], tuple[int, Array]],
    size: Any,
    min_periods: Any,
    ddof: Any,
    epsilon: Any,
    lag: Any,
    scale: Any,
    clip: Any,
) -> MovingWindow:
    length, decay = weights_for(size)  # A length of 0 holds all examples so far.
    scale, ddof = flag(scale, "scale"), non_negative(ddof, "ddof")
    ddof = ddof if scale else 0.0  # Without a scale, no count is too small.
    least = (length or 2) if min_periods is None else _count(min_periods, "min_periods", least=1)
    if length and least > length:
        raise ValueError(f"min_periods is {least}, but a window holds only {length} examples")
    if length and ddof >= length:
        raise ValueError(f"ddof must be less than the window, which is {length}, got {ddof:g}")
    if ddof > 1 and ddof * (1 - decay[0]) >= 1 + decay[0]:
        raise ValueError(
            "ddof must be less than the effective number of examples, which for this halflife is "
            f"{(1 + decay[0]) / (1 - decay[0]):.3g}, got {ddof:g}"
        )
    return MovingWindow(
        length=length,
        pane=_pane(length),
        decay=decay,
        min_periods=max(least, min(math.floor(ddof) + 1, BEYOND_ANY_DATA)),  # Leave a divisor.
        ddof=ddof,
        epsilon=non_negative(epsilon, "epsilon"),
        lag=_count(lag, "lag", least=0),
        scale=scale,
        clip=_limit(clip),
    )


def _limit(clip: Any) -> float:
    if clip is False or clip is np.False_:
        return math.inf
    if isinstance(clip, bool | np.bool_) or not 0 < real_number(clip, "clip") < math.inf:
        raise ValueError(f"clip must be False or a positive, finite number such as 10, got {clip}")
    return float(clip)


def _pane(length: int) -> int:
    """Choose the length of a pane. It should nearly divide the window's length, because the steps
    that are left over are summed again for every pane."""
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
