"""Polars frames and series."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core.pieces import Columns, Values
from ..._core.types import Array
from .frame import MAX_TASK_VALUES, STACKED_VALUES, ColumnSet, Frame, ScaledColumns, neighbours

pl = sys.modules["polars"]

MAX_SERIES = 2**31  # Polars counts the values of a series in 32 bits.
_SHORT_COLUMN = 2048  # Columns with fewer rows are quicker to copy together than to view singly.
_SHORT_WITH_NULLS = 2**14  # From so many rows on, it pays to have Polars' engine fill the nulls.
_MIN_COPIED_COLUMNS = 16  # For fewer, Polars takes longer to wake its threads than to view them.
_NUMPY_DTYPES = {
    getattr(pl, f"{name}{bits}"): np.dtype(f"{name.lower()}{bits}")
    for name in ("Int", "UInt", "Float")
    for bits in (8, 16, 32, 64)
    if hasattr(pl, f"{name}{bits}")
} | {pl.Boolean: np.dtype(bool)}
_FLOATS = {kind for kind, dtype in _NUMPY_DTYPES.items() if dtype.kind == "f"}
_ZERO, _ONE = (pl.Series([bit], dtype=pl.UInt8) for bit in (0, 1))


class PolarsFrame(Frame):
    def __init__(self, native: Any) -> None:
        is_series = isinstance(native, pl.Series)
        self.table = native.to_frame() if is_series else native
        self.null_counts = self.table.null_count().row(0) if self.table.width else ()
        self.types = self.table.dtypes
        super().__init__(native, tuple(self.table.columns), is_series)

    def column(self, position: int) -> Any:
        return self.table.to_series(position)

    def find_sets(self, columns: Sequence[int]) -> tuple[list[ColumnSet], dict[int, object]]:
        types, null_counts = self.types, self.null_counts

        def shared_type(column: int) -> Any:
            kind = type(types[column])
            needs_mask = null_counts[column] and kind not in _FLOATS
            return kind if kind in _NUMPY_DTYPES and not needs_mask else None

        max_values = STACKED_VALUES if self.rows < _SHORT_COLUMN else MAX_TASK_VALUES
        sets, non_numeric = [], {}
        for chosen in neighbours(columns, shared_type, max_values // max(1, self.rows)):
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
        return sets, non_numeric

    def _read(self, columns: list[int]) -> Values | Columns:
        if len(columns) == 1:
            return _read_series(self.column(columns[0]))
        is_all = len(columns) == self.table.width
        is_copied = self.rows < _SHORT_COLUMN and len(columns) >= _MIN_COPIED_COLUMNS
        if is_all and is_copied:
            return Values(self.table.to_numpy().T)
        chosen = self.table.get_columns() if is_all else [*map(self.table.to_series, columns)]
        if is_copied:
            return Values(frame_of(chosen).to_numpy().T)
        return Columns([_with_nan_for_null(series) for series in chosen])

    def with_results(self, results: Sequence[ScaledColumns]) -> Any:
        is_all = sum(len(result.columns) for result in results) == len(self.labels)
        new: list[Any] = [None] * len(self.labels) if is_all else self.table.get_columns()
        step = max(1, MAX_SERIES // max(1, self.rows))
        for result in results:
            for start in range(0, len(result.columns), step):
                indices = range(start, min(start + step, len(result.columns)))
                for index, series in zip(indices, self._new_columns(result, indices), strict=True):
                    new[result.columns[index]] = series
        return new[0] if self.is_series else frame_of(new)

    def _new_columns(self, result: ScaledColumns, indices: range) -> Iterator[Any]:
        """Yield slices of one long series, which is much quicker than a series for each column."""
        values = result.values[indices.start : indices.stop].reshape(-1)
        columns = result.columns[indices.start : indices.stop]
        with_nulls = self._with_all_nulls(values, columns, result)
        flat = pl.Series(values) if with_nulls is None else with_nulls
        for at, column in enumerate(columns):
            series = flat.slice(at * self.rows, self.rows)
            if with_nulls is None:
                old_nulls = _nulls(self.column(column)) if self.null_counts[column] else None
                if (mask := result.nulls(indices[at], old_nulls)) is not None:
                    series = series.set(pl.Series(mask), None)
            series._s.rename(self.labels[column])  # The public `alias` clones, in twice the time.
            yield series

    def _with_all_nulls(self, values: Array, columns: Sequence[int], result: ScaledColumns) -> Any:
        """Return the values as a series that has its nulls, or None if each column needs a mask."""
        if result.new_nulls is not None or not result.keeps_nulls:
            return None
        gappy = [column for column in columns if self.null_counts[column]]
        if any(type(self.types[column]) not in _FLOATS for column in gappy):
            return None
        # Each null among floats has become NaN. If no other result is NaN, that marks them.
        flat = pl.Series(values, nan_to_null=bool(gappy))
        nulls = sum(self.null_counts[column] for column in gappy)
        return flat if flat.null_count() == nulls else None


def frame_of(columns: list[Any]) -> Any:
    """Join series. DataFrame's constructor is slower, and makes up a name for one without."""
    return columns[0].to_frame().hstack(columns[1:])


def _with_nan_for_null(series: Any) -> Any:
    if len(series) >= _SHORT_WITH_NULLS and series.null_count():
        series = _unnamed(series).fill_null(np.nan)  # That is five times as quick as to_numpy.
    return _to_numpy(series)


def _to_numpy(series: Any) -> Any:
    if len(series) < _SHORT_COLUMN or series.dtype != pl.Boolean:
        return series.to_numpy()
    # to_numpy unpacks bits one at a time, which takes twenty times as long.
    return _ONE.zip_with(series, _ZERO).to_numpy().view(bool)


def _read_series(series: Any) -> Values:
    if not series.null_count() or series.dtype.is_float():
        return Values(_with_nan_for_null(series)[None])
    # Nulls would come out as NaN, which would turn the integers into floats.
    filled = _unnamed(series).fill_null(False if series.dtype == pl.Boolean else 0)
    return Values(_to_numpy(filled)[None], _nulls(series)[None])


def _read_as_floats(series: Any) -> Values:
    series = _unnamed(series)
    if series.dtype.is_decimal():  # A direct cast may round twice. Parsing its text rounds once.
        series = series.cast(pl.String)
    return Values(series.cast(pl.Float64).to_numpy()[None])


def _nulls(series: Any) -> Any:
    return _to_numpy(_unnamed(series).is_null())


def _unnamed(series: Any) -> Any:
    """Many methods select the series by its name, and would take one like "^x$" for a pattern."""
    return series.alias("")
