"""Decides which columns of a frame are scaled, and which hold its labels."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._core.text import Names, label_text, label_texts, listed, repeated
from ..._groups.key_names import KeyNames, KeyParts, key_columns
from ..._inputs.alignment import in_row_order, named_levels
from ..._inputs.kinds import Kind, is_polars_expression, is_table, kind_of
from ..source import ReadOptions
from .frame import Frame

ANY_COLUMNS_HINT = "To apply a scaler of one feature to other columns, list them in columns="
_SELECTOR_HINT = 'pass polars.selectors.numeric(), or lambda df: df.select_dtypes("number").columns'


class Selection(tuple[str, ...]):
    """The names that a selector has picked. Any that hold labels or weights are not scaled."""


def selected_in(X: Any, columns: Any) -> Any:
    """Apply `columns` to the frame if it is a function or a Polars selector."""
    if not (callable(columns) or is_polars_expression(columns)):
        return columns
    if isinstance(columns, type):
        raise TypeError(f"columns= takes no type such as {columns.__name__}: {_SELECTOR_HINT}")
    chosen = columns(X) if callable(columns) else columns
    if is_polars_expression(chosen):
        if kind_of(X) not in (Kind.POLARS, Kind.POLARS_LAZY):
            raise TypeError("a Polars selector needs a Polars frame: pass a function of the frame")
        table = (X if is_table(X) else X.to_frame()).lazy()  # Only the names are then worked out.
        chosen = sys.modules["polars"].selectors.expand_selector(table, chosen, strict=False)
    elif getattr(chosen, "dtype", None) == np.dtype(bool):
        raise TypeError(f"the function in columns= gave a mask, and not names: {_SELECTOR_HINT}")
    if not (names := label_texts(chosen, ())):
        raise ValueError("the selector in columns= matches no column")
    return Selection(names)


def check_columns(labels: Names, names: Names, hint: str = "") -> None:
    """Raise unless there are some names, and each is that of another column."""
    if not names:
        raise ValueError("the data is empty: there are no columns to scale")
    if len(set(names)) < len(names):
        raise ValueError(f"column {listed(repeated(names))} is duplicated in columns=")
    if not (known := set(labels)).issuperset(names):
        missing = [name for name in names if name not in known]
        raise ValueError(f"missing column {listed(missing)}; the data has {listed(labels)}{hint}")


def column_named(frame: Frame, time: Any) -> str | None:
    """Return the label of the column that `time` names, if it names one."""
    is_name = isinstance(time, str | int | np.integer | tuple)
    name = label_text(time) if is_name and not frame.is_series else None
    return name if name in frame.labels else None


def columns_to_scale(frame: Frame, options: ReadOptions, keys: Iterable[str]) -> Names:
    """Choose the columns. Those that hold labels, weights, times or `where` are not among them."""
    roles = {} if frame.is_series else dict.fromkeys(keys, "by")
    for role, name in (("weights", options.weights), ("where", options.where)):
        if isinstance(name, str) and not frame.is_series:
            check_columns(frame.labels, (name,))
            roles[name] = role
    if (time_column := column_named(frame, options.time)) is not None:
        roles[time_column] = "time"
    elif options.columns is None or isinstance(options.columns, Selection):
        own = _own_column(frame, options.time, "time")
        roles |= {own[0]: "time"} if own else {}

    fitted, hint = options.fitted, ""
    if isinstance(options.columns, Selection):
        names = tuple(name for name in options.columns if name not in roles)
    elif options.columns is not None:
        names = label_texts(options.columns, set(frame.labels))
    elif fitted and fitted.names and not frame.is_series:
        names = fitted.names
        hint = f". {ANY_COLUMNS_HINT}" if fitted.size == 1 else ""
    else:  # A series picks its feature by its own name.
        names = frame.data_labels()
        names = tuple(name for name in names if name not in roles) if roles else names

    if names != frame.labels or not names:
        check_columns(frame.labels, names, hint)
    for name, role in roles.items():
        if name in names:
            raise ValueError(f"column {name!r} is in {role}=, so it cannot be scaled too")
    return names


def split_by_type(frame: Frame, names: Names) -> tuple[Names, Names]:
    """Return the numeric columns, and the others. If none is numeric, keep all for the error."""
    _, non_numeric = frame.find_sets(frame.positions_of(names))
    others = dict.fromkeys(frame.labels[column] for column in sorted(non_numeric))
    return tuple(name for name in names if name not in others) or names, tuple(others)


def with_own_columns_named(
    frame: Frame, options: ReadOptions
) -> tuple[ReadOptions, dict[str, Any]]:
    """Take by=frame["store"] for by="store", and likewise `where`, so that it is not scaled.

    Also return each such series of labels by its name, as the user may have converted it to text.
    """
    by, where, own_keys = options.by, options.where, {}
    parts = list(by) if isinstance(by, KeyParts) else [by]
    for at, part in enumerate(parts):
        if own := _own_column(frame, part, "by"):
            name, labels = own
            parts[at], own_keys[name] = name, labels
    if own_keys:
        options = options._replace(by=KeyParts(parts))
    if own := _own_column(frame, where, "where"):
        name, _ = own
        # A comparison such as frame["count"] > 0 may equal its column by chance.
        column = frame.column(frame.labels.index(name))
        if getattr(column, "dtype", None) == getattr(where, "dtype", None):
            options = options._replace(where=name)
    return options, own_keys


def _own_column(frame: Frame, series: Any, argument: str) -> tuple[str, Any] | None:
    """If a column equals the series, return its name, and the series in the order of the rows."""
    if series is None or frame.is_series or kind_of(series) is not kind_of(frame.native):
        return None
    series = in_row_order(series, frame.index, argument)
    equal = frame.columns_equal_to(series)
    return (equal[0], series) if equal else None


def keys_in(frame: Frame, index: Any, by: Any) -> dict[str, Any]:
    """Return the labels in the columns that `by` names, or else in those levels of the index."""
    if isinstance(by, KeyParts):
        names = KeyNames(part for part in by if isinstance(part, str))
        return keys_in(frame, index, names) if names else {}
    levels = named_levels(index)
    if frame.is_series and not levels and not isinstance(by, KeyNames):
        return {}
    if frame.is_series and frame.rows == 1 and isinstance(by, str) and by not in levels:
        return {}  # It is the label of the only example.
    columns = () if frame.is_series else frame.labels
    known = (*columns, *(name for name in levels if name not in columns))
    keys = {}
    for name in key_columns(by, known, frame.rows):
        if name in columns:
            keys[name] = frame.column(columns.index(name))
        else:
            keys[name] = index.get_level_values(levels[name])
    return keys
