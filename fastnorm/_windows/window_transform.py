"""Standardizes each value of a piece by a moving window of its own series."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._core.events import Event
from .._core.outcome import Outcome
from .._core.pieces import Columns, Examples, Piece, Series
from .._core.types import ALL, Array, Flags
from .._kernels.windows.window_jobs import MovingWindow, TimeWindowJob, WindowJob
from .._scaling.parameters import may_show_rounding
from .._scaling.transform import PieceTransform
from .time_order import Timeline
from .window_options import FASTEST_DECAY, LOG_2, Quantity

BEYOND_ANY_AGE = 2**64 - 1  # in ticks

# It writes a quantity of a piece to `out`, marks any outcome, and returns the events.
Write: TypeAlias = Callable[[Quantity, Piece, Array, Outcome | None], Flags | None]


def window_writer(window: MovingWindow, timeline: Timeline) -> Write:
    """Choose the job for a window, and give it any duration in the unit of the times."""
    series, duration = timeline.series and _longest_first(timeline.series), window.duration
    run = partial(run_job, series=series, window=window)
    if duration is None or timeline.times is None:
        return partial(run, kind=WindowJob)
    ticks, length = timeline.in_ticks(duration.seconds)
    if duration.is_halflife:
        return partial(run, kind=WindowJob, ticks=ticks, rate=min(LOG_2 / length, FASTEST_DECAY))
    length = min(length, Fraction(BEYOND_ANY_AGE))
    # Ages are whole ticks, so the stacks (src/windows/stacks.pxd) take the length in those too.
    period = math.ceil(length)
    oldest = math.floor(length) if duration.is_closed_left else period - 1
    return partial(run, kind=TimeWindowJob, ticks=ticks, period=period, oldest=oldest)


def run_job(
    quantity: Quantity, piece: Piece, out: Array, outcome: Any, *, kind: Any, **how: Any
) -> Flags | None:
    job: WindowJob = kind(piece, quantity=quantity, out=out, **how)
    job.run(outcome)
    return job.results.events


def _longest_first(series: Series) -> Series:
    ranking = np.argsort(-series.lengths, kind="stable")
    return Series(series.firsts[ranking], series.lengths[ranking], series.order)


class WindowTransform(PieceTransform):
    """Writes scores, centers or scales, for pieces that have all examples along one axis."""

    makes_nulls = True  # A window may hold too few values.

    def __init__(self, write: Write, quantity: Quantity) -> None:
        self.write, self.quantity = write, quantity
        # A window has a center and a scale even where its own value is missing.
        self.keeps_missing = quantity is Quantity.SCORES

    def apply(self, piece: Piece, out: Array, outcome: Outcome | None = None) -> Flags | None:
        if out.size == 0:
            return None
        if len(axes := piece.examples.axes) != 1:
            # A MovingScaler also takes one example alone, and one feature as a column.
            index: Any = (ALL, 0) if axes else (None,)
            piece = piece._replace(values=piece.values.part(index), examples=Examples((0,)))
            out = out[*index, ...]
        events = self.write(self.quantity, piece, out, outcome)
        if events is not None and events[Event.ROUNDED].any():
            # Every call takes scores, so rounding is judged once, with those.
            is_scores = self.quantity is Quantity.SCORES
            events[Event.ROUNDED] &= is_scores and self._rounding_shows(piece)
        return events

    def _rounding_shows(self, piece: Piece) -> Flags:
        """Tell for each feature whether the rounding of its integers may show in some window."""
        centers, scales = np.empty((2, *piece.values.data.shape))
        self.write(Quantity.CENTERS, piece, centers, None)
        self.write(Quantity.SCALES, piece, scales, None)
        return np.ravel(may_show_rounding(centers, scales).any(piece.examples.axes))

    def new_nulls(self, piece: Piece, out: Array) -> Flags:
        """Flag the results that are NaN for want of values, and not because their own value is."""
        nulls, data = np.isnan(out), piece.values.data
        if self.keeps_missing and data.dtype.kind == "f":
            if isinstance(data, Columns):  # NumPy would copy them.
                nulls &= np.array([~np.isnan(column) for column in data.arrays]).T
            else:
                nulls &= ~np.isnan(data)
        return nulls
