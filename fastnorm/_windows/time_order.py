"""Refuses a series whose own dates say that it runs backwards."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from .._core.pieces import Series
from .._core.types import Array
from .._groups.numbering import number_column
from .._inputs.kinds import Kind, kind_of

_ISO_DATE = re.compile(r"(\d{4}-\d\d)(-\d\d([T ]\d\d:[\d:.+Z-]+)?)?( UTC)?")
_NOT_A_TIME = np.iinfo(np.int64).min
_SAMPLE = 50  # items at each end, by which a column of text or objects is known for one of dates


def refuse_backward_time(
    indexes: Mapping[str, Any], columns: Mapping[str, Any], series: Series | None
) -> None:
    """The times of the index decide. If it has none, the date columns do, and one in order is
    enough, as the others may be birthdays. Times that never change tell nothing."""
    for candidates in (indexes, columns):
        backward = []
        for name, column in candidates.items():
            times = _sortable(column, is_index=candidates is indexes)
            if times is None:
                continue
            step, rises = _step_back(times, series)
            if step is not None:
                backward.append(f"in {name}, from row {step[0]} to row {step[1]}")
            elif rises:
                return
        if backward:
            raise ValueError(
                f"time goes back {backward[0]}, so a window would hold later values: sort the "
                "rows from the oldest to the newest, and give each series its own history with "
                "by=. If those are not the times of the rows, drop them from the data"
            )


def _sortable(column: Any, is_index: bool) -> Array | None:
    """An array that is in the order of the times, with NaT or NaN for missing ones. None if the
    column holds no times. Durations count only in an index, as do numbers under the name "time"."""
    kind = kind_of(column)
    if kind is Kind.POLARS:
        pl = sys.modules["polars"]
        if column.dtype not in (pl.Date, pl.Datetime, pl.String, pl.Categorical, pl.Enum):
            return None
    elif kind is not Kind.ARROW:  # a pandas Series or Index
        if column.dtype.kind in "iuf":
            is_time = is_index and column.name == "time"
            return column.to_numpy(np.float64, na_value=np.nan) if is_time else None
        column = getattr(column.array, "left", column).array  # of intervals
        if hasattr(column, "asi8") and (is_index or column.dtype.kind != "m"):
            return np.asarray(column.asi8).view("m8[ns]")  # whatever its unit, zone or period
        if hasattr(column.dtype, "pyarrow_dtype"):
            column = column.__arrow_array__()
    # What NumPy cannot hold, or what cannot be a label, is no column of dates.
    with suppress(NotImplementedError, TypeError, ValueError):
        ends = np.concatenate([np.asarray(column[:_SAMPLE]), np.asarray(column[-_SAMPLE:])])
        if ends.dtype.kind == "M" or (ends.dtype.kind == "m" and is_index):
            return np.asarray(column)
        if any(hasattr(item, "calendar") for item in ends[:1]):
            return np.asarray(column)  # of cftime's dates
        if ends.dtype.kind in "OUS" and any(_time_of(item) for item in ends):
            labels = number_column(column)[0].without_runs()
            return np.array([*map(_time_of, labels.groups)], "M8[us]")[labels.codes]
    return None


def _time_of(item: Any) -> date | None:
    """The time that a label stands for, in UTC if it has a zone. Text such as "2024-03" counts."""
    item = item.decode("latin-1") if isinstance(item, bytes) else item
    if isinstance(item, str) and (parts := _ISO_DATE.fullmatch(item)):
        with suppress(ValueError):
            item = datetime.fromisoformat(parts[1] + (parts[2] or "-01"))
    if isinstance(item, datetime) and item.tzinfo:
        return item.astimezone(UTC).replace(tzinfo=None)
    return item if isinstance(item, date) else None


def _step_back(times: Array, series: Series | None) -> tuple[tuple[int, int] | None, bool]:
    """Two rows of one group between which time goes back, if any; if not, whether it rises."""
    order = None if series is None else series.order
    times = times if order is None else times[order]
    firsts = np.zeros(1, int) if series is None else np.sort(series.firsts)
    if times.dtype.kind in "mM":  # NumPy compares integers several times as fast
        times = times.view(np.int64)
        missing = times == _NOT_A_TIME
    else:
        missing = times != times
    places = None  # of the times that are known, if some are missing
    if missing.any():
        places = np.flatnonzero(~missing)
        times, firsts = times[places], np.searchsorted(places, firsts)
    falls = times[1:] < times[:-1]
    firsts = firsts[firsts < len(times)]
    falls[firsts[firsts > 0] - 1] = False  # from one group to the next
    if not falls.any():
        lasts = np.append(firsts[1:], len(times))[: len(firsts)] - 1
        return None, bool((times[lasts] > times[firsts])[lasts > firsts].any())
    rows = falls.argmax() + np.arange(2)
    for numbers in (places, order):
        rows = rows if numbers is None else numbers[rows]
    return (int(rows[0]), int(rows[1])), False
