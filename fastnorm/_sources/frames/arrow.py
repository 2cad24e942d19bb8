"""PyArrow tables, record batches and arrays."""

import json
import sys
from collections.abc import Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any, cast

import numpy as np

from ..._core.pieces import Columns, Values
from ..._core.text import Names
from .frame import SHARED_PART, SMALL_PART, Frame, Part, Scaled

pa = sys.modules["pyarrow"]

_TEXT = ("string", "large_string", "string_view")


@cache
def _numpy_dtype(kind: Any) -> np.dtype[Any] | None:
    if pa.types.is_integer(kind):
        return np.dtype(str(kind))
    if pa.types.is_floating(kind):
        return np.dtype(f"f{kind.bit_width // 8}")
    if pa.types.is_boolean(kind):
        return np.dtype(bool)
    return np.dtype("d") if pa.types.is_decimal(kind) or pa.types.is_null(kind) else None


def arrow_part(column: int, array: Any, storage: str = "") -> Part | None:
    if 0 < array.null_count == len(array) and str(array.type) in _TEXT:
        array = pa.nulls(len(array))  # a reader takes blank cells for text
    dtype = None if isinstance(array.type, pa.BaseExtensionType) else _numpy_dtype(array.type)
    return None if dtype is None else Part((column,), dtype, partial(_read, array, dtype), storage)


def _read(array: Any, dtype: np.dtype[Any]) -> Values:
    if getattr(array, "num_chunks", 0) == 1:  # a plain array converts much faster
        array = array.chunk(0)
    if pa.types.is_decimal(array.type):  # the direct cast rounds twice, and parsing only once
        array = array.cast(pa.large_string())
    if dtype.kind == "f" and not pa.types.is_floating(array.type):
        array = array.cast(pa.float64())
    if not array.null_count or dtype.kind == "f":
        return Values(array.to_numpy(zero_copy_only=False)[None])
    filled = array.fill_null(False if dtype.kind == "b" else 0)  # keeps integers exact
    return Values(filled.to_numpy(zero_copy_only=False)[None], _nulls(array)[None])


def _read_apart(parts: list[Part]) -> Columns:
    return Columns([cast(Values, part.read()).data[0] for part in parts])


def _nulls(array: Any) -> Any:
    return array.is_null().to_numpy(zero_copy_only=False)


class ArrowFrame(Frame):
    def __init__(self, native: Any) -> None:
        is_series = not hasattr(native, "schema")
        self.arrays = [native] if is_series else native.columns
        super().__init__(native, ("",) if is_series else tuple(native.schema.names), is_series)

    def data_labels(self) -> Names:
        """A table from pandas holds its index in columns too."""
        notes = None if self.is_series else self.native.schema.pandas_metadata
        index = (notes or {}).get("index_columns", ())
        return tuple(name for name in self.labels if name not in index)

    def column(self, position: int) -> Any:
        return self.arrays[position]

    def columns_equal_to(self, series: Any) -> list[str]:
        """Arrow's arrays have no names, so any column may be the one."""
        pairs = zip(self.labels, self.arrays, strict=True)
        return [
            name for name, array in pairs if type(array) is type(series) and array.equals(series)
        ]

    def parts(self, columns: Sequence[int]) -> list[Part]:
        parts = {column: arrow_part(column, self.arrays[column]) for column in columns}
        if others := [(at, self.arrays[at].type) for at, part in parts.items() if part is None]:
            self.refuse(others)
        found = [part for part in parts.values() if part is not None]
        if self.rows < SMALL_PART:  # they will be copied together
            return found
        joined, step = [], max(1, SHARED_PART // self.rows)
        for (dtype, is_view), run in groupby(found, lambda p: (p.dtype, self._is_view(p))):
            alike = list(run)
            for start in range(0, len(alike), step if is_view else 1):
                some = alike[start : start + (step if is_view else 1)]
                places, read = [part.columns[0] for part in some], partial(_read_apart, some)
                joined.append(some[0] if len(some) == 1 else Part(places, dtype, read))
        return joined

    def _is_view(self, part: Part) -> bool:
        """Whether reading it copies nothing, so that one job can take it with its neighbours."""
        array = self.arrays[part.columns[0]]
        is_number = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
        return is_number and not array.null_count and getattr(array, "num_chunks", 1) == 1

    def replaced(self, scaled: Sequence[Scaled]) -> Any:
        new, old, changed = list(self.arrays), self.native, {}
        for each in scaled:
            joined = pa.array(each.rows.reshape(-1))  # a slice costs a fraction of a new array
            for index, column in enumerate(each.columns):
                changed[self.labels[column]] = each.rows.dtype
                nulls = each.nulls(index, _nulls(new[column]) if new[column].null_count else None)
                if nulls is None:
                    new[column] = joined.slice(index * self.rows, self.rows)
                else:
                    new[column] = pa.array(each.rows[index], mask=nulls)
        if self.is_series:
            return new[0] if isinstance(old, pa.Array) else pa.chunked_array(new)
        fields = [field.with_type(array.type) for field, array in zip(old.schema, new, strict=True)]
        for column in (at for each in scaled if each.new_nulls is not None for at in each.columns):
            fields[column] = fields[column].with_nullable(True)
        return type(old).from_arrays(new, schema=pa.schema(fields, _metadata(old.schema, changed)))


def _metadata(schema: Any, changed: dict[str, np.dtype[Any]]) -> Any:
    """Update the types in pandas' metadata, or `to_pandas` would cast back to the old ones."""
    if not (notes := schema.pandas_metadata):
        return schema.metadata
    names = {dtype: dtype.name for dtype in set(changed.values())}
    for column in notes.get("columns", ()):
        if (dtype := changed.get(column.get("field_name"))) is not None:
            name, old = names[dtype], str(column.get("numpy_type"))
            is_nullable = old.startswith(("Int", "UInt", "Float", "boolean"))
            held = name.title() if is_nullable and name != "float16" else name  # no Float16
            held = f"{pa.from_numpy_dtype(dtype)}[pyarrow]" if old.endswith("[pyarrow]") else held
            column.update(pandas_type=name, numpy_type=held, metadata=None)
    return schema.metadata | {b"pandas": json.dumps(notes).encode()}
