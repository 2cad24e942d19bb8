"""Standardizing each value by a moving window of its own series."""

from typing import NamedTuple

import numpy as np

from .._core.events import Event
from .._core.pieces import Columns, Piece, Series, Values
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
            is_judged = self.quantity is Quantity.SCORES  # once for a call, which always has scores
            events[Event.ROUNDED] &= is_judged and self._rounding_shows(piece)
        return events

    def _run(self, piece: Piece, out: Array, outcome: Outcome | None = None) -> Flags | None:
        job = WindowJob(
            piece, series=self.series, window=self.window, quantity=self.quantity, out=out
        )
        job.run(outcome)
        return job.results.events

    def _rounding_shows(self, piece: Piece) -> Flags | bool:
        """For each feature, whether float64 moves some integer, beside those of its window, by a
        millionth of the scale."""
        data, mask = piece.values
        if (dropped := dropped_from(np.asarray(data))) is None:
            return False

        def each_window(quantity: Quantity, values: Array) -> Array:
            found, own = np.empty(data.shape), piece._replace(values=Values(values, mask))
            self._replace(quantity=quantity)._run(own, found)
            return found

        mean, square = (each_window(Quantity.CENTERS, dropped**power) for power in (1, 2))
        mean_square_move = square - 2 * mean * dropped + dropped**2
        shows = mean_square_move > (1e-6 * each_window(Quantity.SCALES, data)) ** 2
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
