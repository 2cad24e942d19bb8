"""The types of group label: their plain form, their order, and how they are saved.

A label's plain form is the same whichever library, unit or type it came in. To add a type, give it
a case in each of `plain_label`, `kind_of_label`, `encode_label` and `decode_label`, which follow.
"""

import json
import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from .._core.types import Array

# None, a bool, a number, text, a date, a datetime, a time, a timedelta, or pandas' Period or
# Interval; or a tuple of those, where several columns make the key.
Label: TypeAlias = Any

JSON_TYPES = {int, str, bool, type(None)}  # they are saved without the name of a type
_ALWAYS_PLAIN = JSON_TYPES | {date, timedelta}
_ARE_DICT_KEYS = {int, float, str, date, datetime, time, timedelta, type(None)}
_KINDS = {bool: "bools", int: "numbers", float: "numbers", str: "text", date: "dates"}
_KINDS |= {time: "times of day", timedelta: "durations", type(None): "missing"}
_KIND_RANKS = {"bools": 0, "numbers": 1, "text": 2, "missing": 4}  # the others are 3
_HAS_NANOSECONDS = re.compile(r".*\.[0-9]{9}(\+00:00)?")


def plain_label(label: Any) -> Label:
    if type(label) in _ALWAYS_PLAIN:
        return label
    if isinstance(label, tuple):
        return tuple(map(plain_label, label))
    if label is np.ma.masked or type(label).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(label, np.generic) and label.dtype.kind in "biufmM":
        return plain_label(items_of(np.array([label]))[0])
    if isinstance(label, str):  # Of a member of an enum, str() would give the name.
        return str.__str__(label) + ""
    if isinstance(label, bytes):  # HDF5 gives text so. Other bytes, such as a UUID, stay distinct.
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


def kind_of_label(label: Label) -> str:
    """Name the kind of a plain label. Labels of one kind can be compared with each other."""
    if type(label) in _KINDS:
        return _KINDS[type(label)]
    if isinstance(label, datetime):
        return "dates" if label.tzinfo is None else "times with a zone"
    if isinstance(label, timedelta):
        return "durations"
    if hasattr(label, "closed"):
        return f"intervals of {kind_of_label(plain_label(label.left))}"
    return "dates" if label.freqstr == "D" else f"periods of {label.freqstr}"


def encode_label(label: Label) -> tuple[str | None, Any]:
    """Return the name of a plain label's type and its value, as they are saved in JSON."""
    if type(label) in JSON_TYPES:
        return None, label
    if isinstance(label, float):
        return "float", label if math.isfinite(label) else str(label)
    if isinstance(label, datetime):
        return "datetime", label.isoformat()
    if isinstance(label, date | time):
        return "date" if isinstance(label, date) else "time", label.isoformat()
    if isinstance(label, timedelta):
        seconds = label.days * 86400 + label.seconds
        nanoseconds = 1000 * label.microseconds + getattr(label, "nanoseconds", 0)
        return "duration", 10**9 * seconds + nanoseconds
    if hasattr(label, "closed"):
        ends = [label.left, label.right]
        encoded = [encode_label(e if isinstance(e, float) else plain_label(e)) for e in ends]
        return f"interval[{label.closed}]", json.dumps(encoded)
    return f"period[{label.freqstr}]", label.ordinal


def decode_label(type_name: Any, value: Any) -> Any:
    """Undo `encode_label`, for a pair that may come from a damaged file. It need not be plain."""
    if type_name is None and type(value) in JSON_TYPES:
        return value
    is_number = type(value) in (int, float) and math.isfinite(value)
    if type_name == "float" and (is_number or value in ("inf", "-inf")):
        return float(value)
    if type_name == "datetime" and _HAS_NANOSECONDS.fullmatch(value):  # Python would drop them.
        return _import_pandas("times finer than a microsecond").Timestamp(value)
    if type_name in ("datetime", "date", "time"):
        types: dict[str, Any] = {"datetime": datetime, "date": date, "time": time}
        return types[type_name].fromisoformat(value)
    if type_name == "duration" and type(value) is int:
        microseconds, nanoseconds = divmod(value, 1000)
        return np.timedelta64(value, "ns") if nanoseconds else timedelta(microseconds=microseconds)
    name, _, detail = str(type_name).removesuffix("]").partition("[")
    if name == "period" and type(value) is int:
        return _import_pandas("periods").Period(ordinal=value, freq=detail)
    if name == "interval":
        left, right = (_decode_interval_end(*end) for end in json.loads(value))
        return _import_pandas("intervals").Interval(left, right, detail)
    raise ValueError(type_name)


def _decode_interval_end(type_name: Any, value: Any) -> Any:
    """Decode a time as one of pandas' types, the only ones that its intervals take."""
    pd, end = _import_pandas("intervals"), decode_label(type_name, value)
    if type_name == "duration":
        return pd.Timedelta(end)
    return pd.Timestamp(end) if isinstance(end, date) else end


def _plain_datetime(moment: datetime) -> date:
    """Convert a time with a zone to UTC, and a midnight without a zone to its date."""
    zone = None if moment.utcoffset() is None else UTC
    moment = moment.astimezone(zone) if zone else moment
    if getattr(moment, "nanosecond", 0):
        return moment
    day, clock = moment.date(), moment.time()
    return datetime.combine(day, clock, zone) if zone or clock != time() else day


def _import_pandas(purpose: str) -> Any:
    try:
        return import_module("pandas")
    except ImportError as error:
        raise ImportError(f"{purpose} as group labels need pandas: `pip install pandas`") from error


def check_times(values: Array) -> None:
    """Refuse an array of labels if they are times that Python's types cannot hold."""
    if values.dtype.kind not in "mM":
        return
    unit = np.datetime_data(values.dtype)[0]
    if unit in ("ps", "fs", "as") or (values.dtype.kind == "m" and unit in ("Y", "M", "generic")):
        raise TypeError(f"group labels cannot be {values.dtype}: convert them to another unit")
    if unit == "ns" or not values.size:  # Nanoseconds span less than six centuries.
        return
    # NumPy gives an integer where Python's times end. These two reductions skip NaT.
    if int in (type(np.fmin.reduce(values).item()), type(np.fmax.reduce(values).item())):
        raise ValueError("a group label is a time beyond the years 1 to 9999: convert it to text")


def items_of(values: Array) -> list[Any]:
    """Convert a 1-D array's items to Python's types without a loss. They need not be plain."""
    if values.dtype.kind == "f" and values.itemsize != 8:  # Through text, float32's 0.1 is 0.1.
        return [int(item) if item.is_integer() else float(str(item)) for item in values]
    if values.dtype.kind not in "mM":
        return list(values.astype(float).tolist() if values.dtype.kind == "f" else values.tolist())
    check_times(values)
    is_date = values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] in ("Y", "M", "W", "D")
    coarse = values.astype("M8[D]" if is_date else f"{values.dtype.kind}8[us]")
    items: list[Any] = coarse.tolist()
    for at in np.flatnonzero((coarse != values) & ~np.isnat(values)):
        pd = _import_pandas("times finer than a microsecond")
        items[at] = (pd.Timestamp if values.dtype.kind == "M" else pd.Timedelta)(values[at])
    return items


def parts_of(label: Label) -> tuple[Label, ...]:
    """Return a label's parts: one for each column that `by` has."""
    return label if type(label) is tuple else (label,)


def key_of(label: Label) -> Any:
    """Return what stands for a plain label in a dict or a set. There, True must differ from 1, and
    a period of one day must equal its date."""
    if type(label) in _ARE_DICT_KEYS:
        return label
    if type(label) is tuple:
        return tuple(map(key_of, label))
    if getattr(label, "freqstr", None) == "D" and not isinstance(label, datetime):
        return date(label.year, label.month, label.day)
    return (bool, label) if type(label) is bool else label


def keys_of(labels: Sequence[Label]) -> list[Any]:
    labels = labels if isinstance(labels, list) else list(labels)
    types = set(map(type, labels))
    if types == {tuple}:
        types = set(map(type, chain.from_iterable(labels)))
    if types <= _ARE_DICT_KEYS:
        return labels
    return [key_of(label) for label in labels]


def sorting_order(labels: Sequence[Label]) -> list[int]:
    """Return the indices that sort distinct, plain labels: by kind, then by value. None is last."""
    are_comparable = set(map(type, labels)) in ({int}, {str}, {date}, {float}, {int, float})
    ranks = labels if are_comparable else [_rank(label) for label in labels]
    return sorted(range(len(labels)), key=ranks.__getitem__)


def _rank(label: Label) -> Any:
    if type(label) is tuple:
        return tuple(map(_rank, label))
    kind = kind_of_label(label)
    if kind == "dates" and not isinstance(label, datetime):
        label = datetime(label.year, label.month, label.day)
    return _KIND_RANKS.get(kind, 3), kind, label
