"""Standardizing each value by a moving window of its own series."""

from typing import NamedTuple

import numpy as np

from .._core.events import Event
from .._core.pieces import Columns, Labels, Piece, Series
from .._core.types import Array, Flags
from .._kernels.quantiles.quantile_jobs import order_by_group
from .._kernels.windows.window_jobs import MovingWindow, WindowJob
from .._scaling.outcome import Outcome
from .._scaling.parameters import may_show_rounding
from .window_options import Quantity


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

    def _rounding_shows(self, piece: Piece) -> Flags:
        """For each feature, whether the rounding of its integers may show in some window."""
        centers, scales = np.empty((2, *piece.values.data.shape))
        self._replace(quantity=Quantity.CENTERS)._run(piece, centers)
        self._replace(quantity=Quantity.SCALES)._run(piece, scales)
        return np.ravel(may_show_rounding(centers, scales).any(piece.examples.axes))

    def lacking(self, piece: Piece, out: Array) -> Flags:
        """The results that are NaN for want of values, and not because their own value is."""
        found, data = np.isnan(out), piece.values.data
        if self.keeps_missing and data.dtype.kind == "f":
            if isinstance(data, Columns):  # which NumPy would copy
                found &= np.array([~np.isnan(column) for column in data.arrays]).T
            else:
                found &= ~np.isnan(data)
        return found


def series_of(labels: Labels) -> Series:
    if labels.starts is not None and len(labels.codes) == len(labels.groups):  # one run each
        firsts, lengths, order = labels.starts[:-1], np.diff(labels.starts), None
    else:
        lengths = labels.sizes()
        firsts = np.cumsum(lengths) - lengths
        order = order_by_group(np.ascontiguousarray(labels.without_runs().codes), firsts)
    longest_first = np.argsort(-lengths, kind="stable")
    return Series(firsts[longest_first], lengths[longest_first], order)
