"""PyArrow tables, record batches and arrays."""

import json
import sys
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ..._core.pieces import Columns, Values
from ..._core.text import Names
from .frame import MAX_TASK_VALUES, MIN_JOB_VALUES, ColumnSet, Frame, ScaledColumns, neighbours

pa = sys.modules["pyarrow"]


class ArrowFrame(Frame):
    def __init__(self, native: Any) -> None:
        is_series = not hasattr(native, "schema")
        self.arrays = [native] if is_series else native.columns
        super().__init__(native, ("",) if is_series else tuple(native.schema.names), is_series)

    def column(self, position: int) -> Any:
        return self.arrays[position]

    def data_labels(self) -> Names:
        """Leave out the columns in which a table from pandas keeps its index."""
        metadata = None if self.is_series else self.native.schema.pandas_metadata
        index = (metadata or {}).get("index_columns", ())
        return tuple(name for name in self.labels if name not in index)

    def columns_equal_to(self, series: Any) -> list[str]:
        """Compare with every column, because Arrow's arrays have no names."""
        pairs = zip(self.labels, self.arrays, strict=True)
        return [
            name for name, array in pairs if type(array) is type(series) and array.equals(series)
        ]

    def find_sets(self, columns: Sequence[int]) -> tuple[list[ColumnSet], dict[int, object]]:
        sets, non_numeric = [], {}
        for column in columns:
            if column_set := arrow_column_set(column, self.arrays[column]):
                sets.append(column_set)
            else:
                non_numeric[column] = self.arrays[column].type
        if self.rows < MIN_JOB_VALUES:  # The source copies such short columns together.
            return sets, non_numeric
        groups = neighbours(sets, self._viewable_type, MAX_TASK_VALUES // self.rows)
        sets = [group[0] if len(group) == 1 else self._as_views(group) for group in groups]
        return sets, non_numeric

    def _viewable_type(self, column_set: ColumnSet) -> Any:
        """Return the type of the set's only column, or None if reading it makes a copy."""
        array = self.arrays[column_set.columns[0]]
        is_number = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
        is_view = is_number and not array.null_count and getattr(array, "num_chunks", 1) == 1
        return array.type if is_view else None

    def _as_views(self, sets: list[ColumnSet]) -> ColumnSet:
        columns, dtype = [column_set.columns[0] for column_set in sets], sets[0].dtype
        views = [_read_array(self.arrays[column], dtype).data[0] for column in columns]
        return ColumnSet(columns, dtype, partial(Columns, views))

    def with_results(self, results: Sequence[ScaledColumns]) -> Any:
        new, dtypes = list(self.arrays), {}
        for result in results:
            # Slicing one long array is much quicker than making an array for each column.
            flat = pa.array(result.values.reshape(-1))
            for index, column in enumerate(result.columns):
                dtypes[self.labels[column]] = result.values.dtype
                nulls = result.nulls(index, _nulls(new[column]) if new[column].null_count else None)
                if nulls is None:
                    new[column] = flat.slice(index * self.rows, self.rows)
                else:
                    new[column] = pa.array(result.values[index], mask=nulls)
        if self.is_series:
            return new[0] if isinstance(self.native, pa.Array) else pa.chunked_array(new)
        schema = self.native.schema
        fields = [field.with_type(array.type) for field, array in zip(schema, new, strict=True)]
        for result in results:
            if result.new_nulls is not None:
                for column in result.columns:
                    fields[column] = fields[column].with_nullable(True)
        schema = pa.schema(fields, _updated_metadata(schema, dtypes))
        return type(self.native).from_arrays(new, schema=schema)


def arrow_column_set(column: int, array: Any, storage: str = "") -> ColumnSet | None:
    """Return the set of one column that an Arrow array holds, or None if it is not numeric."""
    is_all_null = 0 < array.null_count == len(array)
    if is_all_null and str(array.type) in ("string", "large_string", "string_view"):
        array = pa.nulls(len(array))  # A CSV reader takes a column of blank cells for text.
    dtype = None if isinstance(array.type, pa.BaseExtensionType) else _numpy_dtype(array.type)
    if dtype is None:
        return None
    return ColumnSet((column,), dtype, partial(_read_array, array, dtype), storage)


@cache
def _numpy_dtype(kind: Any) -> np.dtype[Any] | None:
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return np.dtype(str(kind))
    if pa.types.is_floating(kind):
        return np.dtype(f"f{kind.bit_width // 8}")
    return np.dtype("d") if pa.types.is_decimal(kind) or pa.types.is_null(kind) else None


def _read_array(array: Any, dtype: np.dtype[Any]) -> Values:
    if getattr(array, "num_chunks", 0) == 1:  # A plain array converts much faster.
        array = array.chunk(0)
    if pa.types.is_decimal(array.type):  # A direct cast rounds twice. Parsing its text rounds once.
        array = array.cast(pa.large_string())
    if dtype.kind == "f" and not pa.types.is_floating(array.type):
        array = array.cast(pa.float64())
    if not array.null_count or dtype.kind == "f":
        return Values(array.to_numpy(zero_copy_only=False)[None])
    filled = array.fill_null(False if dtype.kind == "b" else 0)  # NaN would make integers floats.
    return Values(filled.to_numpy(zero_copy_only=False)[None], _nulls(array)[None])


def _nulls(array: Any) -> Any:
    return array.is_null().to_numpy(zero_copy_only=False)


def _updated_metadata(schema: Any, dtypes: dict[str, np.dtype[Any]]) -> Any:
    """Update the types in pandas' metadata, or `to_pandas` would cast back to the old ones."""
    if not (metadata := schema.pandas_metadata):
        return schema.metadata
    names = {dtype: dtype.name for dtype in set(dtypes.values())}  # NumPy is slow to make a name.
    for column in metadata.get("columns", ()):
        if (dtype := dtypes.get(column.get("field_name"))) is None:
            continue
        old_type, new_type = str(column.get("numpy_type")), names[dtype]
        if old_type.endswith("[pyarrow]"):
            new_type = f"{pa.from_numpy_dtype(dtype)}[pyarrow]"
        elif old_type.startswith(("Int", "UInt", "Float", "boolean")) and new_type != "float16":
            new_type = new_type.title()  # the nullable type, which float16 lacks
        column.update(pandas_type=names[dtype], numpy_type=new_type, metadata=None)
    return schema.metadata | {b"pandas": json.dumps(metadata).encode()}
