"""What a MovingScaler keeps of earlier examples, and the transform that goes on from there."""

from typing import Any, NamedTuple

import numpy as np

from .._core.features import Features
from .._core.pieces import Piece
from .._core.types import ALL, Array, Flags, Positions, Table, as_indices, joined
from .._kernels.windows.window_jobs import MovingWindow, ResumedJob, take_step
from .._saving.file_format import header, is_count, read_header
from .._saving.state import State, read_numbers
from .time_order import Timeline
from .times import seconds_per_tick
from .window_options import Quantity

FORMAT = "fastnorm.moving"
# The rows of the table of summaries, as in src/windows/panes.pxd.
_SUMMARY_KEYS = ("count", "weight", "anchor", "offset", "std", "unbiased")
_KEYS = ("options", "examples", "latest_time", "rows", *_SUMMARY_KEYS)
NO_FEATURES = Features(None, ())  # No example has come yet.


class Past(NamedTuple):
    """It never changes. A call makes a new one, which takes its place if all went well."""

    features: Features
    examples: int
    latest_time: float | None  # That of the last example that had one, in seconds if it had a unit.
    rows: Table  # The last examples, which windows still need.
    table: Table  # For a window without a length, a summary of the examples before those.

    @classmethod
    def empty(cls, features: Features, window: MovingWindow) -> "Past":
        table = np.zeros((0 if window.length else len(_SUMMARY_KEYS), features.size))
        return cls(features, 0, None, np.empty((0, features.size)), table)

    def latest_after(self, timeline: Timeline) -> float | None:
        """Return the latest time after a batch, which must not begin before the last one ended."""
        if timeline.times is None:
            return self.latest_time
        ends, tick = timeline.times[[0, -1]], seconds_per_tick(timeline.times.dtype)
        ends = ends.view(np.int64) if ends.dtype.kind in "mM" else ends
        first, last = (float(end * (tick or 1)) for end in ends.tolist())
        if self.latest_time is not None and first < self.latest_time:
            raise ValueError(
                f"time goes back in {timeline.name}: this batch has an example from before the end "
                "of the last, so its window would hold later values. Pass the batches from the "
                "oldest to the newest, or drop the times if a new run is to begin"
            )
        return last

    def state(self, options: State) -> State:
        state = header(FORMAT, self.features) | {"options": options, "examples": self.examples}
        state["latest_time"] = self.latest_time
        state["rows"] = np.where(np.isfinite(self.rows), self.rows, np.nan).ravel()
        table = self.table if len(self.table) else np.empty((len(_SUMMARY_KEYS), 0))
        return state | dict(zip(_SUMMARY_KEYS, table, strict=True))

    @classmethod
    def read_features(cls, state: State) -> Features:
        features = read_header(state, FORMAT, _KEYS)
        if isinstance(features.axis, tuple):
            raise ValueError("'axis' must be one axis, or null before the first example")
        return features

    @classmethod
    def from_state(cls, state: State, features: Features, window: MovingWindow) -> "Past":
        examples, latest, size = state["examples"], state["latest_time"], features.size
        if not is_count(examples) or (examples and features.axis is None):
            raise ValueError("'examples' must be a whole number up to 2**53, and 0 without an axis")
        if latest is not None:
            [latest] = read_numbers([latest], "latest_time", 1).tolist()
        rows = read_numbers(state["rows"], "rows", window.rows_kept(examples) * size, np.nan)
        summarized = 0 if window.length else size
        table = np.array([read_numbers(state[key], key, summarized) for key in _SUMMARY_KEYS])
        count, weight, _, _, std, unbiased = table
        if not ((count <= examples) & (count % 1 == 0) & (weight <= count)).all():
            raise ValueError("'count' must be whole numbers from 'weight' to 'examples'")
        if (np.array([weight, std, unbiased]) < 0).any():
            raise ValueError("'weight', 'std' and 'unbiased' must not be negative")
        return cls(features, examples, latest, rows.reshape(-1, size), table.reshape(-1, size))


class Batch:
    """The examples of one call, which follow a past. Its features lie there at `among`."""

    def __init__(
        self, window: MovingWindow, past: Past, among: Positions, timeline: Timeline
    ) -> None:
        self.window, self.past, self.among, self.series = window, past, among, timeline.series
        self.latest_time = past.latest_after(timeline)
        self.parts: list[tuple[Positions, Table, Table]] = []  # the new rows and summaries

    def write(self, quantity: Quantity, piece: Piece, out: Array, outcome: Any) -> Flags | None:
        """Write the results for a piece, and keep what its features will need after it."""
        positions = piece.positions
        if self.among is not ALL:
            positions = as_indices(self.among, self.past.features.size)[positions]
        rows = np.ascontiguousarray(self.past.rows[:, positions])
        table = np.ascontiguousarray(self.past.table[:, positions])
        data, mask = piece.values
        step = None
        if quantity is Quantity.SCORES and piece.example_count == 1 and mask is None:
            step = take_step(self.window, data, rows, table)
        if step is not None and step[0].dtype == out.dtype and outcome is None:
            out[...], rows, table = step
            events = None
        else:
            job = ResumedJob(
                piece,
                series=self.series,
                window=self.window,
                quantity=quantity,
                out=out,
                rows=rows,
                table=table,
            )
            job.run(outcome)
            rows, table, events = job.rows, job.table, job.results.events
        if quantity is Quantity.SCORES:
            self.parts.append((positions, rows, table))
        return events

    def new_past(self, examples: int) -> Past:
        """Return the past with this batch, once its scores are written."""
        if not examples:
            return self.past
        rows = joined([(positions, rows) for positions, rows, _ in self.parts])
        table = joined([(positions, table) for positions, _, table in self.parts])
        return Past(
            self.past.features, self.past.examples + examples, self.latest_time, rows, table
        )
