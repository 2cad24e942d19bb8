"""One example as a dict from names to values, as JSON gives it: a frame of a single row."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from ..._core.pieces import Values
from ..._core.text import label_text
from ..._core.types import Array
from .frame import ColumnSet, Frame, ScaledColumns


class MappingFrame(Frame):
    def __init__(self, native: Mapping[Any, Any]) -> None:
        self.keys = list(native)
        super().__init__(native, tuple(map(label_text, self.keys)), is_series=False)
        self.rows = 1

    def _value(self, position: int) -> Any:
        return self.native[self.keys[position]]

    def column(self, position: int) -> Any:
        return np.fromiter([self._value(position)], object)

    def find_sets(self, columns: Sequence[int]) -> tuple[list[ColumnSet], dict[int, object]]:
        sets, non_numeric = [], dict[int, object]()
        for column in columns:
            value = self._value(column)
            try:
                array = _as_array(value)
            except OverflowError:
                raise ValueError(f"{self.labels[column]!r:.80} is too large for float64") from None
            if array is None:
                non_numeric[column] = type(value).__name__
            else:
                sets.append(ColumnSet([column], array.dtype, partial(Values, array)))
        return sets, non_numeric

    def refuse(self, non_numeric: dict[int, object], numeric: list[str]) -> NoReturn:
        column = min(non_numeric)
        raise TypeError(
            f"a dict is one example, so {self.labels[column]!r:.80} must be a number or None, got "
            f"{self._value(column)!r:.60}: convert it, or for several examples pass a frame"
        )

    def with_results(self, results: Sequence[ScaledColumns]) -> dict[Any, Any]:
        row = dict(self.native)
        for result in results:
            for column, [value] in zip(result.columns, result.values.tolist(), strict=True):
                if not _is_null(self._value(column)):
                    row[self.keys[column]] = value
        return row


def _is_null(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType"


def _as_array(value: Any) -> Array | None:
    """Return a number as an array of shape (1, 1), or None for anything else."""
    if _is_null(value):
        return np.full((1, 1), np.nan)
    if isinstance(value, bool | np.bool_):
        return np.full((1, 1), value)
    if not isinstance(value, Real | Decimal) or isinstance(value, np.timedelta64):
        return None
    # As an integer, it gets the warning that rounding it may show.
    is_rounded = isinstance(value, Integral) and 2**53 < abs(int(value)) < 2**63
    return np.full((1, 1), value if is_rounded else float(value))
