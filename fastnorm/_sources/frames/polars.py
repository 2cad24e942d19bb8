"""Polars frames and series."""

import sys
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from ..._core.pieces import Columns, Values
from ..._core.types import Array
from .frame import SHARED_PART, STACKED_VALUES, Frame, Part, Scaled

pl = sys.modules["polars"]

MAX_SERIES = 2**31  # values; Polars counts those of a series in 32 bits
_MIN_TOGETHER = 16  # columns; fewer are read sooner than Polars wakes its threads
_MIN_APART = 2048  # rows; longer columns are not worth copying together
_PLAIN = {
    getattr(pl, f"{name}{bits}"): np.dtype(f"{name.lower()}{bits}")
    for name in ("Int", "UInt", "Float")
    for bits in (8, 16, 32, 64)
    if hasattr(pl, f"{name}{bits}")
} | {pl.Boolean: np.dtype(bool)}


def numpy_dtype(dtype: Any) -> np.dtype[Any] | None:
    """What a column of this type is read as; None if it holds no numbers."""
    if (plain := _PLAIN.get(type(dtype))) is not None:
        return plain
    return np.dtype("d") if dtype.is_numeric() or dtype == pl.Null else None


class PolarsFrame(Frame):
    def __init__(self, native: Any) -> None:
        is_series = isinstance(native, pl.Series)
        self.table = native.to_frame() if is_series else native
        self.null_counts = self.table.null_count().row(0) if self.table.width else ()
        super().__init__(native, (native.name,) if is_series else tuple(native.columns), is_series)

    def column(self, position: int) -> Any:
        return self.table.to_series(position)

    def parts(self, columns: Sequence[int]) -> list[Part]:
        types, parts, others = self.table.dtypes, [], []
        if self.rows in self.null_counts and self.rows:  # a reader takes blank cells for text
            counts = zip(types, self.null_counts, strict=True)
            types = [pl.Null() if own == (pl.String, self.rows) else own[0] for own in counts]
        room = STACKED_VALUES if self.rows < _MIN_APART else SHARED_PART
        most = max(1, room // max(1, self.rows))
        # Neighbours of one type, without nulls, make one part.
        for (kind, _), run in groupby(
            columns, lambda at: (type(types[at]), at if self.null_counts[at] else -1)
        ):
            alike = list(run)
            if (dtype := numpy_dtype(types[alike[0]])) is None:
                others += [(column, types[column]) for column in alike]
                continue
            step = most if kind in _PLAIN else 1
            for start in range(0, len(alike), step):
                some = alike[start : start + step]
                parts.append(Part(some, dtype, partial(self._read, some, kind in _PLAIN)))
        return self.refuse(others) if others else parts

    def _read(self, columns: list[int], plain: bool) -> Values | Columns:
        if len(columns) == 1:
            return _read(self.table.to_series(columns[0]), plain)
        is_all = len(columns) == self.table.width
        if self.rows < _MIN_APART and len(columns) >= _MIN_TOGETHER:
            return Values((self.table if is_all else self.table[:, columns]).to_numpy().T)
        chosen = self.table.get_columns() if is_all else map(self.table.to_series, columns)
        return Columns([series.to_numpy() for series in chosen])

    def replaced(self, scaled: Sequence[Scaled]) -> Any:
        everything = sum(len(each.columns) for each in scaled) == len(self.labels)
        new: list[Any] = [None] * len(self.labels) if everything else self.table.get_columns()
        together = max(1, MAX_SERIES // max(1, self.rows))  # columns
        for each in scaled:
            for index, column in enumerate(each.columns):
                if index % together == 0:  # a slice costs a fraction of a new series
                    joined = pl.Series(each.rows[index : index + together].reshape(-1))
                series = joined.slice(index % together * self.rows, self.rows)
                series = series.alias(self.labels[column])
                nulls = each.nulls(index, self._nulls(column))
                new[column] = series if nulls is None else series.set(pl.Series(nulls), None)
        # The constructor takes four times as long, and would make up a name for the column "".
        return new[0] if self.is_series else new[0].to_frame().hstack(new[1:])

    def _nulls(self, column: int) -> Array | None:
        return self.column(column).is_null().to_numpy() if self.null_counts[column] else None


def _read(series: Any, plain: bool) -> Values:
    if not plain:  # a decimal's direct cast may round twice, and parsing only once
        series = (series.cast(pl.String) if series.dtype.is_decimal() else series).cast(pl.Float64)
    if not series.null_count() or series.dtype.is_float():
        return Values(series.to_numpy()[None])
    filled = series.fill_null(False if series.dtype == pl.Boolean else 0)  # keeps integers exact
    return Values(filled.to_numpy()[None], series.is_null().to_numpy()[None])
