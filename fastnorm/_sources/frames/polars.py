"""Polars frames and series."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core.types import Values
from .base import Frame, Part, Scaled

pl = sys.modules["polars"]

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
        self.series = [native] if is_series else native.get_columns()
        super().__init__(native, (native.name,) if is_series else tuple(native.columns), is_series)

    def column(self, position: int) -> Any:
        return self.series[position]

    def parts(self, columns: Sequence[int]) -> list[Part]:
        types = [self.native.dtype] if self.is_series else self.native.dtypes
        parts, others = [], []
        for column in columns:
            if (dtype := numpy_dtype(types[column])) is None:
                others.append((column, types[column]))
            else:
                plain = type(types[column]) in _PLAIN
                parts.append(Part((column,), dtype, partial(_read, self.series[column], plain)))
        return self.refuse(others) if others else parts

    def replaced(self, scaled: Sequence[Scaled]) -> Any:
        new = list(self.series)
        for columns, rows, _ in scaled:
            for column, row in zip(columns, rows, strict=True):
                old, new[column] = new[column], pl.Series(self.labels[column], row)
                if old.null_count():
                    new[column] = new[column].scatter(old.is_null().arg_true(), None)
        return new[0] if self.is_series else pl.DataFrame(new)


def _read(series: Any, plain: bool) -> Values:
    series = series if plain else series.cast(pl.Float64)
    if not series.null_count() or series.dtype.is_float():
        return Values(series.to_numpy()[None])
    filled = series.fill_null(False if series.dtype == pl.Boolean else 0)  # keeps integers exact
    return Values(filled.to_numpy()[None], series.is_null().to_numpy()[None])
