"""Columns of pandas, Polars and PyArrow data, read and replaced through narwhals."""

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

    def _numpy_dtype(self, name: str) -> np.dtype[Any] | None:
        """The dtype of a pandas column that is a plain array, in which NaN stands for null."""
        dtype = getattr(self.series[name].to_native(), "dtype", None)
        return dtype if isinstance(dtype, np.dtype) else None

    def is_numeric(self, name: str) -> bool:
        if (plain := self._numpy_dtype(name)) is not None:
            return plain.kind in "fiub"
        dtype = self.series[name].dtype
        return bool(dtype.is_numeric() or dtype == nw.Boolean)

    def dtype_name(self, name: str) -> str:
        return str(self._numpy_dtype(name) or self.series[name].dtype)

    def dtype(self, name: str) -> np.dtype[Any]:
        """A NumPy type that gives the column's result type."""
        narrow = {"Float16": "e", "Float32": "f"}
        return self._numpy_dtype(name) or np.dtype(narrow.get(self.dtype_name(name), "d"))

    def read(self, name: str) -> Column:
        """A view where the library has one to give; otherwise a copy of this column alone."""
        series = self.series[name]
        if self._numpy_dtype(name) is not None:
            data = series.to_native().to_numpy()
            check_dtype(data.dtype, f"column {name!r}")
            return Column(Values(data), None)
        if self.dtype_name(name).startswith(("Decimal", "Int128", "UInt128")):
            series = series.cast(nw.Float64)
        if not series.null_count():
            return Column(Values(series.to_numpy()), None)
        nulls = series.is_null().to_numpy()
        if series.dtype.is_float():
            return Column(Values(series.to_numpy()), nulls)
        filler = False if series.dtype == nw.Boolean else 0  # keeps large integers exact
        return Column(Values(series.fill_null(filler).to_numpy(), nulls), nulls)

    def replaced(self, columns: Mapping[str, Column], matrix: Array | None) -> Any:
        """The same kind of data with new columns, which may be the rows of one `matrix`."""
        if is_instance(self.native, "pandas", "DataFrame", "Series"):
            return self._replaced_in_pandas(columns, matrix)
        new = {name: self._new_series(name, column) for name, column in columns.items()}
        if self.is_series:
            result = new.popitem()[1].to_native()
            return result.chunk(0) if is_instance(self.native, "pyarrow", "Array") else result
        result = self.whole.with_columns(*new.values()).to_native()
        if is_instance(self.native, "pyarrow", "RecordBatch"):
            arrays = [column.combine_chunks() for column in result.columns]
            return type(self.native).from_arrays(arrays, schema=result.schema)
        return result

    def _new_series(self, name: str, column: Column) -> Any:
        if is_arrow(self.native):
            pa = sys.modules["pyarrow"]
            native = pa.chunked_array([pa.array(column.values.data, mask=column.nulls)])
        else:
            native = sys.modules["polars"].Series(column.values.data)
            if column.nulls is not None:
                native = native.scatter(np.flatnonzero(column.nulls), None)
        return nw.from_native(native, series_only=True).alias(name)

    def _replaced_in_pandas(self, columns: Mapping[str, Column], matrix: Array | None) -> Any:
        # Not through narwhals, which would copy each column again and lose nullable types.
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
        if self._numpy_dtype(name) is not None:
            return data
        if isinstance(self.series[name].to_native().dtype, pd.ArrowDtype):
            return pd.arrays.ArrowExtensionArray(
                sys.modules["pyarrow"].array(data, mask=column.nulls)
            )
        nulls = np.zeros(len(data), bool) if column.nulls is None else np.array(column.nulls)
        return pd.arrays.FloatingArray(data, nulls)


def is_arrow(native: Any) -> bool:
    return is_instance(native, "pyarrow", "Table", "RecordBatch", "ChunkedArray", "Array")
