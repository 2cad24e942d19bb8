"""Puts the examples of each series in the order of time, or refuses them if it has to guess."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .._core.pieces import Labels, Series
from .._core.types import Array
from .._groups.gathering import series_of
from .times import seconds_per_tick, times_in

_NOT_A_TIME = np.iinfo(np.int64).min


class Timeline(NamedTuple):
    """The order in which windows take the examples, and any times in that order."""

    series: Series | None  # It is None for one series that is in order.
    times: Array | None = None
    name: str = ""  # Says where the times come from, for a message.

    def in_ticks(self, seconds: Fraction) -> tuple[Array, Fraction]:
        """Return the times as integers, and a duration in their unit."""
        assert self.times is not None
        if (tick := seconds_per_tick(self.times.dtype)) is None:
            raise TypeError(
                f"a duration needs dates or durations as times, but {self.name} has no fixed unit "
                f"({self.times.dtype}): convert it, as with pandas.to_datetime(times, unit='s')"
            )
        return np.require(self.times.view(np.int64), requirements=["C", "A"]), seconds / tick


def by_given_time(column: Any, examples: int, series: Series | None) -> Timeline:
    """Order the examples by the column that `time` stands for."""
    times = times_in(column, durations=True, numbers=True)
    if times is None:
        raise TypeError(
            "time must hold dates, durations, numbers, or text such as '2024-03-01 09:30': "
            "convert it, as with pandas.to_datetime(times, format=...)"
        )
    if times.shape != (examples,):
        raise ValueError(f"time has shape {times.shape}, but there are {examples} examples")
    return _sorted(times, series, "time")


def by_own_time(
    indexes: Sequence[Mapping[str, Any]],
    columns: Mapping[str, Any],
    series: Series | None,
    *,
    needs_times: bool,
) -> Timeline:
    """Order the examples by the data's time index, if it has just one.

    Any other dates may be birthdays. They order nothing, but data in which each goes back is
    refused. Times that never change are ignored.
    """
    in_index = next(filter(None, (_times_among(some, is_index=True) for some in indexes)), {})
    timeline = Timeline(series)
    if len(in_index) == 1:
        name, times = in_index.popitem()
        timeline = _sorted(times, series, name)
        if _changes(timeline.times, timeline.series):
            return timeline
    elif needs_times:
        found = ", ".join(in_index or _times_among(columns, is_index=False))
        raise TypeError(
            "a window or half-life that is a duration needs each example's time: pass time="
            + (f". There are times in {found}" if found else ", or give the data a time index")
        )
    if not _is_one_in_order(in_index, series):
        _is_one_in_order(_times_among(columns, is_index=False), series)
    return timeline


def _times_among(columns: Mapping[str, Any], *, is_index: bool) -> dict[str, Array]:
    """Read those that hold times. Durations count only in an index, as do numbers named "time"."""
    found = {
        name: times_in(column, durations=is_index, numbers=is_index and column.name == "time")
        for name, column in columns.items()
    }
    return {name: times for name, times in found.items() if times is not None}


def _is_one_in_order(columns: Mapping[str, Array], series: Series | None) -> bool:
    """Tell whether time rises in one of the columns. If not, and it goes back in one, raise."""
    backward = []
    for name, times in columns.items():
        known = ~_is_missing(times)
        its_series = series if known.all() else _among(series, known)
        times = _in_order(times, its_series)
        if (step := _step_back(times, its_series)) is not None:
            rows = np.array([step, step + 1])
            rows = (
                rows if its_series is None or its_series.order is None else its_series.order[rows]
            )
            backward.append(f"in {name}, from row {rows[0]} to row {rows[1]}")
        elif _changes(times, its_series):
            return True
    if backward:
        raise ValueError(
            f"time goes back {backward[0]}, so a window would hold later values: name the times "
            "of the rows in time=, or sort the rows by them, and give each series its own history "
            "with by=. If those are not the times of the rows, drop them from the data"
        )
    return False


def _sorted(times: Array, series: Series | None, name: str) -> Timeline:
    in_order = _in_order(times, series)
    is_sorted = _step_back(in_order, series) is None
    # NaT is the least integer, so among sorted times it could only be the first of a series.
    suspects = in_order[_firsts(series)] if is_sorted and times.dtype.kind != "f" else times
    if _is_missing(suspects).any():
        raise ValueError(
            f"{name} is missing in row {_is_missing(times).argmax()}, so that row has no place in "
            "time: drop it, or fill the time in. Text must be a date such as '2024-03-01 09:30', "
            "with a zone in every row or in none"
        )
    if not is_sorted:
        series = _in_groups(np.argsort(_comparable(times), kind="stable"), series, len(times))
        in_order = _in_order(times, series)
    return Timeline(series, in_order, name)


def _among(series: Series | None, chosen: Array) -> Series:
    return _in_groups(np.flatnonzero(chosen), series, len(chosen))


def _in_groups(rows: Array, series: Series | None, examples: int) -> Series:
    """Return the series that these rows make, if they are taken in this order."""
    rows = rows.astype(np.int64, copy=False)
    if series is None:
        return Series(np.zeros(1, np.int64), np.array([len(rows)], np.int64), rows)
    groups = np.argsort(series.firsts)
    codes = groups.repeat(series.lengths[groups])
    if series.order is not None:
        codes[series.order] = codes.copy()
    firsts, lengths, order = series_of(Labels(codes[rows], range(len(groups))))
    return Series(firsts[lengths > 0], lengths[lengths > 0], rows[order])


def _in_order(times: Array, series: Series | None) -> Array:
    return times if series is None or series.order is None else times.take(series.order)


def _firsts(series: Series | None) -> Array:
    return np.zeros(1, np.int64) if series is None else series.firsts


def _comparable(times: Array) -> Array:
    """NumPy compares integers faster than times."""
    return times.view(np.int64) if times.dtype.kind in "mM" else times


def _is_missing(times: Array) -> Array:
    missing: Array = (
        _comparable(times) == _NOT_A_TIME if times.dtype.kind in "mM" else ~np.isfinite(times)
    )
    return missing


def _step_back(times: Array, series: Series | None) -> int | None:
    """Return the first place after which time goes back within a series, or None."""
    times, firsts = _comparable(times), _firsts(series)
    falls = times[1:] < times[:-1]
    falls[firsts[firsts > 0] - 1] = False  # Time may go back from one series to the next.
    return int(falls.argmax()) if falls.any() else None


def _changes(times: Any, series: Series | None) -> bool:
    """Tell whether times that are in order differ within some series."""
    lasts = -1 if series is None else series.firsts + series.lengths - 1
    return len(times) > 0 and bool((times[lasts] > times[_firsts(series)]).any())
