"""Standardizes each value of a piece by a moving window of its own series."""

from typing import Any

import numpy as np

from .._core.events import Event
from .._core.outcome import Outcome
from .._core.pieces import Columns, Piece, Series
from .._core.types import Array, Flags
from .._kernels.windows.window_jobs import MovingWindow, WindowJob
from .._scaling.parameters import may_show_rounding
from .._scaling.transform import PieceTransform
from .window_options import Quantity


def longest_first(series: Series) -> Series:
    """Put the series in the order that the windows' job needs."""
    ranking = np.argsort(-series.lengths, kind="stable")
    return Series(series.firsts[ranking], series.lengths[ranking], series.order)


class WindowTransform(PieceTransform):
    """Writes scores, centers or scales, for pieces that have all examples along one axis."""

    makes_nulls = True  # A window may hold too few values.

    def __init__(self, window: MovingWindow, series: Series | None, quantity: Quantity) -> None:
        self.window, self.series, self.quantity = window, series, quantity
        # A window has a center and a scale even where its own value is missing.
        self.keeps_missing = quantity is Quantity.SCORES

    def apply(self, piece: Piece, out: Array, outcome: Outcome | None = None) -> Flags | None:
        if out.size == 0:
            return None
        events = self._write(self.quantity, piece, out, outcome)
        if events is not None and events[Event.ROUNDED].any():
            # Every call takes scores, so rounding is judged once, with those.
            is_scores = self.quantity is Quantity.SCORES
            events[Event.ROUNDED] &= is_scores and self._rounding_shows(piece)
        return events

    def _write(self, quantity: Quantity, piece: Piece, out: Array, outcome: Any) -> Flags | None:
        job = WindowJob(piece, series=self.series, window=self.window, quantity=quantity, out=out)
        job.run(outcome)
        return job.results.events

    def _rounding_shows(self, piece: Piece) -> Flags:
        """Tell for each feature whether the rounding of its integers may show in some window."""
        centers, scales = np.empty((2, *piece.values.data.shape))
        self._write(Quantity.CENTERS, piece, centers, None)
        self._write(Quantity.SCALES, piece, scales, None)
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
