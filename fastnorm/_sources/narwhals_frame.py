"""Columns of pandas, Polars and PyArrow data, read through narwhals, and replaced."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._arrays import check_dtype
from .._engine import Array, Values
from .._extras import is_instance, require
from .._features import listed, repeated

nw = require("narwhals.stable.v2", "frames", "Scaling a data frame")


class Column(NamedTuple):
    values: Values
    nulls: Array | None


class ColumnType(NamedTuple):
    name: str
    numeric: bool
    like: np.dtype[Any]  # gives the type of the result
    plain: bool  # a pandas column that is just an array, in which NaN stands for null

    @classmethod
    def of(cls, series: Any) -> "ColumnType":
        dtype = getattr(series.to_native(), "dtype", None)
        if isinstance(dtype, np.dtype):
            return cls(str(dtype), dtype.kind in "fiub", dtype, True)
        name = str(dtype := series.dtype)
        like = np.dtype({"Float16": "e", "Float32": "f"}.get(name, "d"))
        return cls(name, dtype.is_numeric() or name == "Boolean", like, False)


class Frame:
    """A frame, or a series seen as a frame of one column. Labels are compared as text."""

    def __init__(self, native: Any) -> None:
        if is_instance(native, "polars", "LazyFrame"):
            raise TypeError("expected a frame in memory, got a LazyFrame: pass X.collect()")
        self.native = native
        self.is_series = not hasattr(native, "columns")
        labels = getattr(native, "column_names", None) if is_arrow(native) else None
        if not self.is_series and (twice := repeated(map(str, labels or native.columns))):
            raise ValueError(f"column {listed(twice)} is duplicated: rename or drop the copies")
        if is_instance(native, "pyarrow", "RecordBatch"):
            native = sys.modules["pyarrow"].Table.from_batches([native])
        elif is_instance(native, "pyarrow", "Array"):
            native = sys.modules["pyarrow"].chunked_array([native])
        self.whole = nw.from_native(native, eager_only=True, allow_series=True)
        self.rows = len(self.whole)
        if self.is_series:
            self.series = {"" if self.whole.name is None else str(self.whole.name): self.whole}
        else:
            self.series = {str(label): self.whole.get_column(label) for label in self.whole.columns}
        self.types = {name: ColumnType.of(series) for name, series in self.series.items()}

    def read(self, name: str) -> Column:
        """A view where the library has one to give; otherwise a copy of this column alone."""
        series, kind = self.series[name], self.types[name]
        if kind.plain:
            data = series.to_native().to_numpy()
            check_dtype(data.dtype, f"column {name!r}")
            return Column(Values(data), None)
        if kind.name.startswith(("Decimal", "Int128", "UInt128")):
            series = series.cast(nw.Float64)
        if not series.null_count():
            return Column(Values(series.to_numpy()), None)
        nulls = series.is_null().to_numpy()
        if series.dtype.is_float():
            return Column(Values(series.to_numpy()), nulls)
        filler = False if series.dtype == nw.Boolean else 0  # keeps large integers exact
        return Column(Values(series.fill_null(filler).to_numpy(), nulls), nulls)

    def replaced(self, columns: Mapping[str, Column], matrix: Array | None) -> Any:
        """The same kind of data with new columns, which may be the rows of one `matrix`.

        Built natively: narwhals would copy the columns again, or lose nullable types.
        """
        if is_instance(self.native, "pandas", "DataFrame", "Series"):
            return self._replaced_in_pandas(columns, matrix)
        if is_arrow(self.native):
            return self._replaced_in_arrow(columns)
        new = []
        for name, (values, nulls) in columns.items():
            series = sys.modules["polars"].Series(name, values.data)
            new.append(series if nulls is None else series.scatter(np.flatnonzero(nulls), None))
        return new[0] if self.is_series else self.native.with_columns(new)

    def _replaced_in_arrow(self, columns: Mapping[str, Column]) -> Any:
        pa, old = sys.modules["pyarrow"], self.native
        new = {name: pa.array(values.data, mask=nulls) for name, (values, nulls) in columns.items()}
        if self.is_series:
            array = new.popitem()[1]
            return array if isinstance(old, pa.Array) else pa.chunked_array([array])
        arrays = [new.get(name, old.column(name)) for name in self.series]
        fields = [
            field.with_type(array.type) for field, array in zip(old.schema, arrays, strict=True)
        ]
        return type(old).from_arrays(arrays, schema=pa.schema(fields, old.schema.metadata))

    def _replaced_in_pandas(self, columns: Mapping[str, Column], matrix: Array | None) -> Any:
        pd, old = sys.modules["pandas"], self.native
        new = {name: self._pandas_array(name, column) for name, column in columns.items()}
        if self.is_series:
            result = pd.Series(new.popitem()[1], old.index, name=old.name, copy=False)
        elif (
            matrix is not None
            and list(new) == list(self.series)
            and all(isinstance(array, np.ndarray) for array in new.values())
        ):
            result = pd.DataFrame(matrix.T, old.index, old.columns, copy=False)
        else:
            shares_safely = int(pd.__version__.split(".")[0]) >= 3  # copy-on-write
            parts = {
                name: new[name] if name in new else series.to_native().copy(deep=not shares_safely)
                for name, series in self.series.items()
            }
            result = pd.DataFrame(parts, old.index, copy=False)
            result.columns = old.columns
        result.attrs = old.attrs
        return result

    def _pandas_array(self, name: str, column: Column) -> Any:
        pd, data = sys.modules["pandas"], column.values.data
        if self.types[name].plain:
            return data
        if isinstance(self.series[name].to_native().dtype, pd.ArrowDtype):
            return pd.arrays.ArrowExtensionArray(
                sys.modules["pyarrow"].array(data, mask=column.nulls)
            )
        nulls = np.zeros(len(data), bool) if column.nulls is None else np.array(column.nulls)
        return pd.arrays.FloatingArray(data, nulls)


def is_arrow(native: Any) -> bool:
    return is_instance(native, "pyarrow", "Table", "RecordBatch", "ChunkedArray", "Array")
