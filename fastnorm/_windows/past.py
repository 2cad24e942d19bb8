"""What a MovingScaler keeps of earlier examples, and the transform that goes on from there."""

from typing import Any, NamedTuple

import numpy as np

from .._core.features import Features
from .._core.pieces import Piece
from .._core.types import ALL, Array, Flags, Positions, Table
from .._kernels.windows.window_jobs import TABLE_WIDTH, MovingWindow, ResumedJob, take_step
from .._saving.file_format import MOVING_FORMAT, header, is_count, read_header
from .._saving.state import State, read_numbers
from .time_order import Timeline
from .times import seconds_per_tick
from .window_options import Quantity
from .window_transform import run_job

# The fields of a Part, as in src/windows/panes.pxd.
_SUMMARY_KEYS = ("weight", "anchor", "offset", "variance", "count", "unbiased")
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
    def blank(
        cls,
        features: Features,
        window: MovingWindow,
        examples: int = 0,
        latest_time: float | None = None,
    ) -> "Past":
        """Return a past with room for what so many examples leave, which is yet to be filled in."""
        blocks = 0 if window.length else -(-features.size // TABLE_WIDTH)
        table = np.zeros((blocks * len(_SUMMARY_KEYS), TABLE_WIDTH))
        rows = np.empty((window.rows_kept(examples), features.size))
        return cls(features, examples, latest_time, rows, table)

    def _summaries(self) -> list[Any]:
        """Return a flat view of each field of the summaries. It has some spare features too."""
        return [self.table[at :: len(_SUMMARY_KEYS)].flat for at in range(len(_SUMMARY_KEYS))]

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
        state = header(MOVING_FORMAT, self.features) | {
            "options": options,
            "examples": self.examples,
        }
        state["latest_time"] = self.latest_time
        state["rows"] = np.where(np.isfinite(self.rows), self.rows, np.nan).ravel()
        fields = [field[: self.features.size] for field in self._summaries()]
        return state | dict(zip(_SUMMARY_KEYS, fields, strict=True))

    @classmethod
    def read_features(cls, state: State) -> Features:
        features = read_header(state, MOVING_FORMAT, _KEYS)
        if isinstance(features.axis, tuple):
            raise ValueError("'axis' must be one axis, or null before the first example")
        return NO_FEATURES if features.axis is None else features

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
        weight, _, _, _, count, unbiased = table
        if not ((count <= examples) & (count % 1 == 0) & (weight <= count)).all():
            raise ValueError("'count' must be whole numbers from 'weight' to 'examples'")
        if (weight < 0).any() or (unbiased < 0).any():
            raise ValueError("'weight' and 'unbiased' must not be negative")
        past = cls.blank(features, window)
        for field, values in zip(past._summaries(), table, strict=True):
            field[:summarized] = values
        return cls(features, examples, latest, rows.reshape(-1, size), past.table)


class Continuation:
    """The examples of one call. `among` tells where its features lie among those of the past."""

    def __init__(  # noqa: PLR0917
        self,
        window: MovingWindow,
        past: Past,
        examples: int,
        timeline: Timeline,
        among: Positions = ALL,
    ) -> None:
        self.window, self.earlier, self.among = window, past, among
        self.series = timeline.series
        latest_time = past.latest_after(timeline)
        self.later = Past.blank(past.features, window, past.examples + examples, latest_time)

    def write(self, quantity: Quantity, piece: Piece, out: Array, outcome: Any) -> Flags | None:
        """Write the results for a piece, and fill in its features of the `later` past."""
        earlier, (data, mask) = self.earlier, piece.values
        is_whole = self.among is ALL and piece.positions is ALL and mask is None
        is_new_result = quantity is Quantity.SCORES and outcome is None and out.dtype == data.dtype
        if is_whole and is_new_result and piece.example_count == 1:
            step = take_step(self.window, data, earlier.rows, earlier.table)
            if step is not None:
                out[...], self.later.rows[...], self.later.table[...] = step
                return None
        columns = np.arange(earlier.features.size)[self.among][piece.positions]
        pasts = {"earlier": earlier, "later": self.later, "columns": columns}
        how = {"kind": ResumedJob, "series": self.series, "window": self.window}
        return run_job(quantity, piece, out, outcome, **how, **pasts)
