"""Polars frames and series."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core.pieces import Columns, Values
from .frame import MAX_TASK_VALUES, STACKED_VALUES, ColumnSet, Frame, ScaledColumns, neighbours

pl = sys.modules["polars"]

MAX_SERIES = 2**31  # Polars counts the values of a series in 32 bits.
_SHORT_COLUMN = 2048  # Columns with fewer rows are quicker to copy together than to view singly.
_MIN_COPIED_COLUMNS = 16  # For fewer, Polars takes longer to wake its threads than to view them.
_NUMPY_DTYPES = {
    getattr(pl, f"{name}{bits}"): np.dtype(f"{name.lower()}{bits}")
    for name in ("Int", "UInt", "Float")
    for bits in (8, 16, 32, 64)
    if hasattr(pl, f"{name}{bits}")
} | {pl.Boolean: np.dtype(bool)}


class PolarsFrame(Frame):
    def __init__(self, native: Any) -> None:
        is_series = isinstance(native, pl.Series)
        self.table = native.to_frame() if is_series else native
        self.null_counts = self.table.null_count().row(0) if self.table.width else ()
        super().__init__(native, tuple(self.table.columns), is_series)

    def column(self, position: int) -> Any:
        return self.table.to_series(position)

    def column_sets(self, columns: Sequence[int]) -> list[ColumnSet]:
        types, null_counts = self.table.dtypes, self.null_counts

        def viewable_type(column: int) -> Any:
            kind = type(types[column])
            return kind if kind in _NUMPY_DTYPES and not null_counts[column] else None

        max_values = STACKED_VALUES if self.rows < _SHORT_COLUMN else MAX_TASK_VALUES
        sets, non_numeric = [], {}
        for chosen in neighbours(columns, viewable_type, max_values // max(1, self.rows)):
            first, kind = chosen[0], types[chosen[0]]
            is_blank = 0 < null_counts[first] == self.rows and kind == pl.String  # as from a CSV
            if type(kind) in _NUMPY_DTYPES:
                dtype = _NUMPY_DTYPES[type(kind)]
                sets.append(ColumnSet(chosen, dtype, partial(self._read, chosen)))
            elif kind.is_numeric() or kind == pl.Null or is_blank:
                read = partial(_read_as_floats, self.column(first))
                sets.append(ColumnSet(chosen, np.dtype("d"), read))
            else:
                non_numeric[first] = kind
        return self.refuse(non_numeric) if non_numeric else sets

    def _read(self, columns: list[int]) -> Values | Columns:
        if len(columns) == 1:
            return _read_series(self.column(columns[0]))
        is_all = len(columns) == self.table.width
        if self.rows < _SHORT_COLUMN and len(columns) >= _MIN_COPIED_COLUMNS:
            return Values((self.table if is_all else self.table[:, columns]).to_numpy().T)
        chosen = self.table.get_columns() if is_all else map(self.table.to_series, columns)
        return Columns([series.to_numpy() for series in chosen])

    def with_results(self, results: Sequence[ScaledColumns]) -> Any:
        is_all = sum(len(result.columns) for result in results) == len(self.labels)
        new: list[Any] = [None] * len(self.labels) if is_all else self.table.get_columns()
        # Slicing one long series is much quicker than making a series for each column.
        per_series = max(1, MAX_SERIES // max(1, self.rows))
        for result in results:
            for index, column in enumerate(result.columns):
                if index % per_series == 0:
                    flat = pl.Series(result.values[index : index + per_series].reshape(-1))
                series = flat.slice(index % per_series * self.rows, self.rows)
                series = series.alias(self.labels[column])
                old_nulls = _nulls(self.column(column)) if self.null_counts[column] else None
                nulls = result.nulls(index, old_nulls)
                new[column] = series if nulls is None else series.set(pl.Series(nulls), None)
        # DataFrame's constructor is slower, and would make up a name for the column "".
        return new[0] if self.is_series else new[0].to_frame().hstack(new[1:])


def _read_series(series: Any) -> Values:
    if not series.null_count() or series.dtype.is_float():
        return Values(series.to_numpy()[None])
    # Nulls would come out as NaN, which would turn the integers into floats.
    filled = series.fill_null(False if series.dtype == pl.Boolean else 0)
    return Values(filled.to_numpy()[None], _nulls(series)[None])


def _read_as_floats(series: Any) -> Values:
    if series.dtype.is_decimal():  # A direct cast may round twice. Parsing its text rounds once.
        series = series.cast(pl.String)
    return Values(series.cast(pl.Float64).to_numpy()[None])


def _nulls(series: Any) -> Any:
    return series.is_null().to_numpy()
