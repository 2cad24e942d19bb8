"""Group labels in one form, whichever library, unit or type they came in, and their order."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from .._core.types import Array

# None, a bool, a number, text, a date, a datetime, a time, a timedelta, or pandas' Period or
# Interval; or a tuple of those, where several columns make the key.
Label: TypeAlias = Any

_KINDS = {bool: "bools", int: "numbers", float: "numbers", str: "text", date: "dates"}
_KINDS |= {time: "times of day", timedelta: "durations", type(None): "missing"}
_ORDER = ("bools", "numbers", "text")  # the other kinds follow in that of their names
_OWN_KEYS = {int, float, str, date, datetime, time, timedelta, type(None)}
_ALWAYS_PLAIN = {bool, int, str, date, timedelta, type(None)}


class IntegerLabels(Sequence[int]):
    """They become Python's integers only if they are looked at, which `standardize` seldom does.
    That is 1.2x as fast on 200,000 series of 50."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        return self.values[index].tolist()

    def __iter__(self) -> Iterator[int]:
        items: list[int] = self.values.tolist()
        return iter(items)


def pandas_for(what: str) -> Any:
    """pandas has the types for the labels that Python's own cannot hold."""
    try:
        return import_module("pandas")
    except ImportError as error:
        raise ImportError(f"{what} as group labels need pandas: `pip install pandas`") from error


def plain_label(label: Any) -> Label:
    if type(label) in _ALWAYS_PLAIN:
        return label
    if isinstance(label, tuple):
        return tuple(map(plain_label, label))
    if label is np.ma.masked or type(label).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(label, np.generic) and label.dtype.kind in "biufmM":
        return plain_label(items_of(np.array([label]))[0])
    if isinstance(label, str):
        return str.__str__(label) + ""
    if isinstance(label, bytes):  # as HDF5 gives text; other bytes, such as a UUID's, stay distinct
        return label.decode(errors="surrogateescape")
    if isinstance(label, int | float | Decimal):
        if math.isnan(label):
            return None
        # pandas turns whole numbers into floats as soon as one is missing.
        return int(label) if math.isfinite(label) and label == int(label) else float(label)
    if isinstance(label, datetime):
        return _plain_datetime(label)
    if isinstance(label, timedelta):
        is_finer = getattr(label, "nanoseconds", 0)
        return label if is_finer else timedelta(label.days, label.seconds, label.microseconds)
    if isinstance(label, time) and label.tzinfo is None:
        return label
    if type(label).__name__ in ("Period", "Interval") and "pandas" in type(label).__module__:
        return label
    raise TypeError(
        "group labels must be numbers, text, bools, dates, times, periods or intervals, got "
        f"{label!r:.60}: convert them, as with astype(str)"
    )


def _plain_datetime(moment: datetime) -> date:
    """One with a time zone is an instant, and is given in UTC. Any other midnight is a date."""
    zone = None if moment.utcoffset() is None else UTC
    moment = moment.astimezone(zone) if zone else moment
    if getattr(moment, "nanosecond", 0):
        return moment
    day, clock = moment.date(), moment.time()
    return datetime.combine(day, clock, zone) if zone or clock != time() else day


def items_of(values: Array) -> list[Any]:
    """The items of a 1-D array in Python's own types, without a loss. They need not be plain."""
    if values.dtype.kind == "f" and values.itemsize != 8:  # so that float32's 0.1 is 0.1
        return [int(item) if item.is_integer() else float(str(item)) for item in values]
    if values.dtype.kind not in "mM":
        return list(values.astype(float).tolist() if values.dtype.kind == "f" else values.tolist())
    unit = np.datetime_data(values.dtype)[0]
    if unit in ("ps", "fs", "as") or (values.dtype.kind == "m" and unit in ("Y", "M", "generic")):
        raise TypeError(f"group labels cannot be {values.dtype}: convert them to another unit")
    is_date = values.dtype.kind == "M" and unit in ("Y", "M", "W", "D")
    coarse = values.astype("M8[D]" if is_date else f"{values.dtype.kind}8[us]")
    items: list[Any] = coarse.tolist()
    if int in set(map(type, items)):
        raise ValueError("a group label is a time beyond the years 1 to 9999: convert it to text")
    for at in np.flatnonzero((coarse != values) & ~np.isnat(values)):
        pd = pandas_for("times finer than a microsecond")
        items[at] = (pd.Timestamp if values.dtype.kind == "M" else pd.Timedelta)(values[at])
    return items


def parts_of(label: Label) -> tuple[Label, ...]:
    """One for each column of the key."""
    return label if type(label) is tuple else (label,)


def key_of(label: Label) -> Any:
    """A plain label as a dict's key. True would be the same key as 1, and a period of one day
    must be the same as its date."""
    if type(label) in _OWN_KEYS:
        return label
    if type(label) is tuple:
        return tuple(map(key_of, label))
    if getattr(label, "freqstr", None) == "D" and not isinstance(label, datetime):
        return date(label.year, label.month, label.day)
    return (bool, label) if type(label) is bool else label


def keys_of(labels: Sequence[Label]) -> list[Any]:
    labels = labels if isinstance(labels, list) else [*labels]
    return labels if set(map(type, labels)) <= _OWN_KEYS else [*map(key_of, labels)]


def kind_of_label(label: Label) -> str:
    """Labels of one kind can be compared with each other."""
    if kind := _KINDS.get(type(label)):
        return kind
    if isinstance(label, datetime):
        return "dates" if label.tzinfo is None else "times with a zone"
    if isinstance(label, timedelta):
        return "durations"
    if hasattr(label, "closed"):
        return f"intervals of {kind_of_label(plain_label(label.left))}"
    return "dates" if label.freqstr == "D" else f"periods of {label.freqstr}"


def _rank(label: Label) -> Any:
    if type(label) is tuple:
        return tuple(map(_rank, label))
    kind = kind_of_label(label)
    if kind == "dates" and not isinstance(label, datetime):
        label = datetime(label.year, label.month, label.day)
    return label is None, _ORDER.index(kind) if kind in _ORDER else len(_ORDER), kind, label


def sorting_order(labels: Sequence[Label]) -> list[int]:
    """The places of distinct, plain labels, from the least to the greatest. None comes last."""
    is_simple = set(map(type, labels)) in ({int}, {str}, {date}, {float}, {int, float})
    ranks = labels if is_simple else [*map(_rank, labels)]
    return sorted(range(len(labels)), key=ranks.__getitem__)
