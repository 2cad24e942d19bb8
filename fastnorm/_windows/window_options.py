"""Checks the options of a moving window, and makes the `MovingWindow` that the kernels take.

To add an option, pass it from the two public functions here to `_window`, which checks it, and on
to `MovingWindow` (src/windows/window_jobs.pyx), which copies it to the struct `Window`. If it
changes the formula, use it in both `finish` (window_loops.pyx) and `result_of` (summaries.pxd).
"""

import math
from datetime import timedelta
from enum import IntEnum
from fractions import Fraction
from functools import lru_cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._core.options import flag, non_negative, real_number
from .._kernels.windows.window_jobs import MovingWindow
from .times import seconds_in

PANE = 128  # the most steps in a pane, which src/windows/window_jobs.pyx explains
PANE_COST = 32  # Going on to the next pane takes as long as about so many steps.
BEYOND_ANY_DATA = 2**60  # examples; the kernels can add a few such numbers
LOG_2 = 0.6931471805599453  # Each C library might round a logarithm in its own way.
FASTEST_DECAY = 1000.0  # At this rate, nothing is left of a weight after one step.
DURATIONS = (str, timedelta, np.timedelta64)


class Duration(NamedTuple):
    """A window or a half-life in time. The jobs take it in the unit of the data's times."""

    seconds: Fraction
    is_halflife: bool
    is_closed_left: bool  # The window has its first moment and not its last, as with a lag.


class Quantity(IntEnum):
    """Chooses what a job writes for each value, as in src/windows/panes.pxd."""

    SCORES = 0
    CENTERS = 1
    SCALES = 2


def rolling_window(
    window: Any, *, min_periods: Any, ddof: Any, epsilon: Any, lag: Any, scale: Any, clip: Any
) -> MovingWindow:
    """Return a window of so many examples, or of a duration, or for None an expanding one."""
    return _cached_window(False, window, min_periods, ddof, epsilon, lag, scale, clip)


def exponential_window(
    halflife: Any, *, min_periods: Any, ddof: Any, epsilon: Any, lag: Any, scale: Any, clip: Any
) -> MovingWindow:
    return _cached_window(True, halflife, min_periods, ddof, epsilon, lag, scale, clip)


def _cached_window(*arguments: Any) -> MovingWindow:
    try:
        if type(arguments[1]) is not np.timedelta64:  # One without a unit equals one with any.
            return _window(*arguments)
    except TypeError:  # Perhaps an option cannot be hashed.
        pass
    return _window.__wrapped__(*arguments)  # Outside the handler, an error shows only once.


@lru_cache(typed=True)  # Checking the options takes as long as a small call.
def _window(  # noqa: PLR0917, as the cache is slower with keywords
    is_halflife: bool,
    size: Any,
    min_periods: Any,
    ddof: Any,
    epsilon: Any,
    lag: Any,
    scale: Any,
    clip: Any,
) -> MovingWindow:
    scale, ddof, lag = flag(scale, "scale"), non_negative(ddof, "ddof"), _count(lag, "lag", least=0)
    ddof = ddof if scale else 0.0  # Without a scale, no count is too small.
    length, rate, duration = 0, 0.0, None  # A length of 0 holds all examples so far.
    if isinstance(size, DURATIONS):
        duration = _duration(size, is_halflife, lag)
    elif is_halflife:
        rate = _rate_of_decay(size, ddof)
    elif size is not None:
        length = _count(size, "window", least=1)
    if min_periods is None:
        least = length or 2
    else:  # pandas takes 0 for a duration.
        least = _count(min_periods, "min_periods", least=0 if duration else 1)
    if length and least > length:
        raise ValueError(f"min_periods is {least}, but a window holds only {length} examples")
    if length and ddof >= length:
        raise ValueError(f"ddof must be less than the window, which is {length}, got {ddof:g}")
    return MovingWindow(
        length=length,
        pane=_pane(length),
        rate=rate,
        duration=duration,
        min_periods=max(least, min(math.floor(ddof) + 1, BEYOND_ANY_DATA)),  # Leave a divisor.
        ddof=ddof,
        epsilon=non_negative(epsilon, "epsilon"),
        lag=lag,
        scale=scale,
        clip=_limit(clip),
    )


def _duration(size: Any, is_halflife: bool, lag: int) -> Duration:
    if lag > 1 and not is_halflife:
        raise ValueError(
            f"a window that is a duration takes lag=0, or lag=1 to end just before the row's time, "
            f"got lag={lag}"
        )
    return Duration(seconds_in(size, "halflife" if is_halflife else "window"), is_halflife, lag > 0)


def _rate_of_decay(halflife: Any, ddof: float) -> float:
    steps = real_number(halflife, "halflife")
    if not 0 < steps < math.inf:
        raise ValueError(f"halflife must be positive and finite, got {halflife!r}")
    decay = 0.5 ** (1 / steps)
    if ddof > 1 and ddof * (1 - decay) >= 1 + decay:
        raise ValueError(
            "ddof must be less than the effective number of examples, which for this halflife is "
            f"{(1 + decay) / (1 - decay):.3g}, got {ddof:g}"
        )
    return min(LOG_2 / steps, FASTEST_DECAY)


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
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, Integral):
        hint = ": a duration is a timedelta, or text such as '2h'" if name == "window" else ""
        raise TypeError(f"{name} must be a whole number of examples, got {value!r:.60}{hint}")
    if (count := int(value)) < least:
        reason = ": a negative lag would look ahead" if name == "lag" else ""
        raise ValueError(f"{name} must be at least {least}, got {count}{reason}")
    return min(count, BEYOND_ANY_DATA)
