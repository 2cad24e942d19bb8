"""Puts the examples of each series in the order of time, or refuses them if it has to guess."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .._core.pieces import Labels, Series
from .._core.types import Array
from .._groups.gathering import series_of
from .times import seconds_per_tick, times_in

_NOT_A_TIME = np.iinfo(np.int64).min


class TimeColumns(NamedTuple):
    """What may tell when each example was taken, by how a message names it."""

    own: dict[str, Any]  # The index or coordinate of the example axis, which goes first.
    levels: dict[str, Any]  # Its levels, and coordinates that are marked as times.
    others: dict[str, Any]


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
                f"({self.times.dtype}): convert it, as with pandas.to_datetime or xarray.decode_cf"
            )
        return np.require(self.times.view(np.int64), requirements=["C", "A"]), seconds / tick


def by_given_time(column: Any, examples: int, series: Series | None) -> Timeline:
    """Order the examples by the column that `time` stands for."""
    times = times_in(column, durations=True, numbers=True)
    if times is None:
        raise TypeError(
            "time must be one name, or hold a date, a duration, a number or text such as "
            "'2024-03-01 09:30' for each example: convert it, as with pandas.to_datetime"
        )
    if times.shape != (examples,):
        raise ValueError(f"time has shape {times.shape}, but there are {examples} examples")
    return _sorted(times, series, "time")


def by_own_time(found: TimeColumns, series: Series | None, *, needs_times: bool) -> Timeline:
    """Order the examples by the data's time index, if it has just one.

    Any other dates may be birthdays. They order nothing, but data in which each goes back is
    refused. Times that never change are ignored.
    """
    indexes = found.own | found.levels
    in_index = _times_among(found.own, is_index=True) or _times_among(found.levels, is_index=True)
    timeline = Timeline(series)
    if len(in_index) == 1 and all(_has_only_times(indexes[at], in_index[at]) for at in in_index):
        name, times = in_index.popitem()
        timeline = _sorted(times, series, name)
        if _changes(timeline.times, timeline.series):
            return timeline
    elif needs_times:
        names = ", ".join(in_index or _times_among(found.others, is_index=False))
        raise TypeError(
            "a window or half-life that is a duration needs each example's time: pass time="
            + (f". There are times in {names}" if names else ", or give the data a time index")
        )
    steps_back = _steps_back(in_index, series)
    if steps_back == []:
        steps_back = _steps_back(_times_among(found.others, is_index=False), series)
    if steps_back:
        raise ValueError(
            f"time goes back {steps_back[0]}, so a window would hold later values: name the times "
            "of the rows in time=, or sort the rows by them, and give each series its own history "
            "with by=. If those are not the times of the rows, drop them from the data"
        )
    return timeline


def _times_among(columns: Mapping[str, Any], *, is_index: bool) -> dict[str, Array]:
    """Read those that hold times. Durations count only in an index, as do numbers named "time"."""
    found = {
        name: times_in(column, durations=is_index, numbers=is_index and column.name == "time")
        for name, column in columns.items()
    }
    return {name: times for name, times in found.items() if times is not None}


def _has_only_times(index: Any, times: Array) -> bool:
    """Tell an index of times from labels of which some look like times, such as "2012-13"."""
    return index.dtype.kind in "iufmM" or not (_is_missing(times) & index.notna()).any()


def _steps_back(columns: Mapping[str, Array], series: Series | None) -> list[str] | None:
    """Say where time goes back in these columns, or return None if it rises in one of them."""
    steps = []
    for name, times in columns.items():
        known, among = ~_is_missing(times), series
        if not known.all():
            among = _in_groups(np.flatnonzero(known), series, len(times))
        in_order = _in_order(times, among)
        if (step := _step_back(in_order, among)) is not None:
            rows = _in_order(np.arange(len(times)), among)
            steps.append(f"in {name}, from row {rows[step]} to row {rows[step + 1]}")
        elif _changes(in_order, among):
            return None
    return steps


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
