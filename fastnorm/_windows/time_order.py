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
_SAMPLE = 50  # So many items at each end tell whether a column of text or objects holds dates.


def refuse_backward_time(
    indexes: Mapping[str, Any], columns: Mapping[str, Any], series: Series | None
) -> None:
    """Raise an error if time goes back within a series.

    The times in the index decide. If it has none, the columns of dates do, and one that is in order
    is enough, as the others may be birthdays. Times that never change are ignored.
    """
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
    """Return an array that sorts as the times do, with NaT or NaN for missing ones, or None if the
    column holds no times. Durations count only in an index, as do numbers under the name "time"."""
    kind = kind_of(column)
    if kind is Kind.POLARS:
        pl = sys.modules["polars"]
        if column.dtype not in (pl.Date, pl.Datetime, pl.String, pl.Categorical, pl.Enum):
            return None
    elif hasattr(column, "factorize"):  # It is a pandas Series or Index.
        if column.dtype.kind in "iuf":
            is_time = is_index and column.name == "time"
            return column.to_numpy(np.float64, na_value=np.nan) if is_time else None
        column = getattr(column.array, "left", column).array  # An interval counts by its start.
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
            return np.asarray(column)  # cftime's dates can be compared.
        if ends.dtype.kind in "OUS" and any(_time_of(item) for item in ends):
            labels = number_column(column)[0].without_runs()
            return np.array([_time_of(label) for label in labels.groups], "M8[us]")[labels.codes]
    return None


def _time_of(item: Any) -> date | None:
    """Return the time that an item stands for, in UTC if it has a zone. "2024-03" counts too."""
    item = item.decode("latin-1") if isinstance(item, bytes) else item
    parts = _ISO_DATE.fullmatch(item) if isinstance(item, str) else None
    if parts:
        with suppress(ValueError):
            item = datetime.fromisoformat(parts[1] + (parts[2] or "-01"))
    if isinstance(item, datetime) and item.tzinfo:
        return item.astimezone(UTC).replace(tzinfo=None)
    return item if isinstance(item, date) else None


def _step_back(times: Array, series: Series | None) -> tuple[tuple[int, int] | None, bool]:
    """Return two rows of one group between which time goes back, or None; and whether it rises."""
    order = None if series is None else series.order
    times = times if order is None else times[order]
    firsts = np.zeros(1, int) if series is None else np.sort(series.firsts)
    if times.dtype.kind in "mM":  # NumPy compares integers faster than times.
        times = times.view(np.int64)
        missing = times == _NOT_A_TIME
    else:
        missing = times != times
    known = None  # the places of the known times, if some are missing
    if missing.any():
        known = np.flatnonzero(~missing)
        times, firsts = times[known], np.searchsorted(known, firsts)
    falls = times[1:] < times[:-1]
    firsts = firsts[firsts < len(times)]
    falls[firsts[firsts > 0] - 1] = False  # Time may go back from one group to the next.
    if not falls.any():
        lasts = np.append(firsts[1:], len(times))[: len(firsts)] - 1
        return None, bool((times[lasts] > times[firsts])[lasts > firsts].any())
    rows = falls.argmax() + np.arange(2)
    rows = rows if known is None else known[rows]
    rows = rows if order is None else order[rows]
    return (int(rows[0]), int(rows[1])), False
