"""Refuses a series whose own dates say that it runs backwards."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np

from .._core.pieces import Series
from .._core.types import Array
from .numbering import number_column
from .registry import Kind, kind_of

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:[\d:.+Z-]+)?")  # it sorts as its date does
_NOT_A_TIME = np.iinfo(np.int64).min
_HEAD = 100  # items, by which a column of text or objects is known for one of dates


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
    column holds no times. Durations count only in an index."""
    kind = kind_of(column)
    if kind is Kind.POLARS:
        pl = sys.modules["polars"]
        if column.dtype not in (pl.Date, pl.Datetime, pl.String, pl.Categorical, pl.Enum):
            return None
    elif kind is not Kind.ARROW:
        column = column.array  # of a pandas Series or Index
        if hasattr(column, "asi8") and (is_index or column.dtype.kind != "m"):
            return np.asarray(column.asi8).view("m8[ns]")  # whatever its unit, zone or period
        if hasattr(column.dtype, "pyarrow_dtype"):
            column = column.__arrow_array__()
    head = np.empty(0)
    with suppress(NotImplementedError):  # NumPy cannot hold some of Arrow's types
        head = np.asarray(column[:_HEAD])
    if head.dtype.kind == "M" or any(hasattr(item, "calendar") for item in head[:1]):  # cftime's
        return np.asarray(column)
    if head.dtype.kind not in "OU" or not any(map(_is_date, head)):
        return None
    labels = number_column(column)[0].without_runs()
    is_date = np.array([*map(_is_date, labels.groups)])
    return np.where(is_date[labels.codes], labels.codes, np.nan)


def _is_date(item: Any) -> bool:
    return isinstance(item, date) or (isinstance(item, str) and bool(_ISO_DATE.fullmatch(item)))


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
