"""Standardizing each value by a moving window of its own series."""

from typing import NamedTuple

import numpy as np

from .._core.events import Event
from .._core.pieces import Columns, Piece, Series
from .._core.rounding import dropped_from
from .._core.types import Array, Flags
from .._core.windows import Quantity
from .._kernels.windows import MovingWindow, WindowJob
from .outcome import Outcome


class WindowTransform(NamedTuple):
    """Takes the place of a `Transform`, for pieces that have all examples along one axis."""

    window: MovingWindow
    series: Series | None  # if there are groups
    quantity: Quantity

    @property
    def keeps_missing(self) -> bool:
        """A window has a center and a scale even where its value is missing."""
        return self.quantity is Quantity.SCORES

    def apply(self, piece: Piece, out: Array, outcome: Outcome | None = None) -> Flags | None:
        """As for a `Transform`."""
        if out.size == 0:
            return None
        events = self._run(piece, out, outcome)
        if events is not None and events[Event.ROUNDED].any():
            events[Event.ROUNDED] &= self._rounding_shows(piece)
        return events

    def _run(self, piece: Piece, out: Array, outcome: Outcome | None = None) -> Flags | None:
        job = WindowJob(
            piece, series=self.series, window=self.window, quantity=self.quantity, out=out
        )
        job.run(outcome)
        return job.results.events

    def _rounding_shows(self, piece: Piece) -> Flags:
        """For each feature, whether float64 moves some integer by a millionth of its scale."""
        data, mask = piece.values
        scales, dropped = np.empty(data.shape), dropped_from(np.asarray(data))
        self._replace(quantity=Quantity.SCALES)._run(piece, scales)
        shows = np.abs(0 if dropped is None else dropped) > 1e-6 * scales
        return np.ravel(shows.any(piece.examples.axes, where=True if mask is None else ~mask))

    def lacking(self, piece: Piece, out: Array) -> Flags:
        """The results that are NaN for want of values, and not because their own value is."""
        found, data = np.isnan(out), piece.values.data
        if self.keeps_missing and data.dtype.kind == "f":
            if isinstance(data, Columns):  # which NumPy would copy
                found &= np.array([~np.isnan(column) for column in data.arrays]).T
            else:
                found &= ~np.isnan(data)
        return found
