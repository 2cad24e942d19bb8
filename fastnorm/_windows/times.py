"""Reads times from a column of any library, and durations from an option."""

import re
import sys
from contextlib import suppress
from datetime import date, timedelta
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .._core.optional import require
from .._core.types import Array
from .._groups.label_types import plain_label
from .._groups.numbering import number_column
from .._inputs.arrays import as_array, values_of
from .._inputs.kinds import Kind, kind_of

_ISO_TIME = re.compile(
    r"(\d{4}-\d\d(?:-\d\d(?:[T ]\d\d(?::\d\d){0,2}(?:\.\d{1,6})?)?)?)"
    r"((?<=\.\d{6})\d{1,3})?"  # These are the nanoseconds.
    r"((?<=[:.\d]{5}) ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?))?"  # Only a time of day has a zone.
)
# pandas would read "60" as nanoseconds, "1,5h" as 15 hours, "PT0.5H" as 5 hours, and the month
# "P1M" as a minute.
_MISREAD_DURATION = re.compile(r"^[^a-zA-Z:]*$|\d[, ]+\d|\.\d*\.|^P([^T]*[MY]|.*\.\d+[A-RW])")
_NANOSECOND_RANGE = 2**63 // 1000 - 1  # in microseconds: the years from 1678 to 2262
_SAMPLE = 50  # So many items at each end tell whether a column of text or objects holds dates.
_SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60, "s": 1}
_PARTS_OF_A_SECOND = ("ms", "us", "ns", "ps", "fs", "as")


def seconds_per_tick(dtype: np.dtype[Any]) -> Fraction | None:
    """Return the length of a type's unit, or None for plain numbers, months and years."""
    unit, count = np.datetime_data(dtype) if dtype.kind in "mM" else ("", 0)
    if unit in _PARTS_OF_A_SECOND:
        return Fraction(count, 1000 ** (1 + _PARTS_OF_A_SECOND.index(unit)))
    return Fraction(count * _SECONDS[unit]) if unit in _SECONDS else None


def seconds_in(duration: str | timedelta | np.timedelta64, name: str) -> Fraction:
    """Check a duration, and return its exact length. `name` is the option's."""
    value: Any = duration
    if isinstance(value, str):
        pd = require("pandas", "pandas", f"a {name} as text, and not a datetime.timedelta,")
        with suppress(ValueError, OverflowError):
            value = value if _MISREAD_DURATION.search(value) else pd.Timedelta(value)
    if hasattr(value, "to_timedelta64"):  # It keeps pandas' nanoseconds.
        value = value.to_timedelta64()
    if isinstance(value, timedelta):
        seconds = Fraction(value // timedelta.resolution, 10**6)
    elif isinstance(value, np.timedelta64) and (tick := seconds_per_tick(value.dtype)):
        seconds = int(value.astype(np.int64)) * tick
    else:
        raise ValueError(
            f"{name}={duration!r:.60} is no fixed duration: pass one such as '30D', '1.5h' or "
            "'15min'. Months and years vary in length, and a number of examples takes no quotes"
        )
    if seconds <= 0:
        raise ValueError(f"{name} must be a positive duration, got {duration!r:.60}")
    return seconds


def times_in(column: Any, *, durations: bool, numbers: bool) -> Array | None:
    """Return a column as datetime64, in UTC if it has a zone, or None if it holds no times.

    Durations and plain numbers count only if asked for. A missing time is NaT or NaN.
    """
    if kind_of(column) is Kind.POLARS:
        pl, dtype = sys.modules["polars"], column.dtype
        is_text = dtype in (pl.String, pl.Categorical, pl.Enum)
        if not (is_text or dtype.is_temporal() or (numbers and dtype.is_numeric())):
            return None
    elif hasattr(column, "factorize"):  # It is a Series, an Index or an array of pandas.
        column = _from_pandas(column)
    elif isinstance(column, list | tuple):  # NumPy would cut pandas' timestamps to microseconds.
        column = np.array(column, None if all(map(np.isscalar, column)) else object)
    # What NumPy cannot hold, or what cannot be a label, is no column of times.
    with suppress(NotImplementedError, TypeError, ValueError):
        ends = np.concatenate([np.asarray(column[:_SAMPLE]), np.asarray(column[-_SAMPLE:])])
        kind = ends.dtype.kind
        if kind == "M" or (kind == "m" and durations) or (kind in "iuf" and numbers):
            return _as_times(column)
        if kind not in "OSTU":
            return None
        if any(hasattr(item, "calendar") for item in ends):
            dates = np.ma.masked_object(np.asarray(column), None)
            ticks = sys.modules["cftime"].date2num(dates, "microseconds since 1970-01-01")
            return _as_times(ticks.astype("M8[us]"))
        kinds = [time.kind for time in map(_time_of, map(plain_label, ends)) if time.kind]
        if kinds and (durations or kinds[0] != "duration"):
            labels = number_column(column)[0].without_runs()
            return _times_of_kind(kinds[0], list(map(_time_of, labels.groups)))[labels.codes]
    return None


def _from_pandas(column: Any) -> Any:
    """Return the column's values. An interval or a period counts by its start."""
    values = getattr(column, "array", column)
    values = values.left.array if hasattr(values, "left") else values
    if hasattr(values, "asfreq"):
        unit = values.freq.rule_code if values.freq.rule_code in _PARTS_OF_A_SECOND else "s"
        return values.asfreq(unit, "start").asi8.view(f"M8[{unit}]")
    if hasattr(values, "asi8"):
        return values.asi8.view(f"{values.dtype.kind}8[{values.unit}]")
    return values.__arrow_array__() if hasattr(values.dtype, "pyarrow_dtype") else values


def _as_times(column: Any) -> Array:
    """Return an array in the machine's byte order, and in a unit of fixed length."""
    times, mask = values_of(as_array(column, "time"))
    is_monthly = times.dtype.kind == "M" and not seconds_per_tick(times.dtype)
    times = times.astype("M8[D]" if is_monthly else times.dtype.newbyteorder("="), copy=False)
    if mask is None or not mask.any():
        return times
    missing = np.array("NaT", times.dtype) if times.dtype.kind in "mM" else np.nan
    return np.where(mask, missing, times)


class _Time(NamedTuple):
    kind: str  # "local", "zoned" or "duration", or "" for what is no time
    value: Any = None  # to the microsecond, in which NumPy holds any year
    nanoseconds: int = 0


def _time_of(label: Any) -> _Time:
    if isinstance(label, timedelta):
        return _Time("duration", label, getattr(label, "nanoseconds", 0))
    label = getattr(label, "start_time", label)  # of a period
    text = label.isoformat() if isinstance(label, date) else label
    if parts := isinstance(text, str) and _ISO_TIME.fullmatch(text.strip()):
        local, finer, zone, sign, hours, minutes = parts.groups("")
        with suppress(ValueError):
            time = np.datetime64(local, "us")
            if sign:
                time -= np.timedelta64(int(f"{sign}1") * (60 * int(hours) + int(minutes or 0)), "m")
            return _Time("zoned" if zone else "local", time, int(finer.ljust(3, "0")))
    return _Time("")


def _times_of_kind(kind: str, found: list[_Time]) -> Array:
    """Make one array. A time without a zone has no place among times with one, so it is missing."""
    letter = "m" if kind == "duration" else "M"
    values = [time.value if time.kind == kind else "NaT" for time in found]
    times = np.array(values, f"{letter}8[us]")
    nanoseconds = np.array([time.nanoseconds for time in found], "m8[ns]")
    largest = abs(times[~np.isnat(times)].view(np.int64)).max(initial=0)
    return times + nanoseconds if nanoseconds.any() and largest < _NANOSECOND_RANGE else times
