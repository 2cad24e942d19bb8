"""The one place that decides what a thing is. It imports none of the libraries that it knows."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from numbers import Number
from typing import Any, NoReturn

import numpy as np

from .._core.optional import check_version


class Kind(Enum):
    """The value of a library's kind is the paths of its classes. The first that matches wins."""

    MASKED = "numpy.ma.MaskedArray"
    ASTROPY_MASKED = "astropy.utils.masked.Masked"
    MEMMAP = "numpy.memmap"
    TENSOR = "torch.Tensor torch.fx.Proxy"  # a proxy stands in for one, and is refused as one
    HDF5 = "h5py.Dataset"
    NETCDF = "netCDF4.Variable"
    ZARR = "zarr.Array"
    DASK = "dask.array.Array"
    PANDAS = "pandas.DataFrame pandas.Series"
    POLARS = "polars.DataFrame polars.Series"
    ARROW = "pyarrow.Table pyarrow.RecordBatch pyarrow.ChunkedArray pyarrow.Array"
    POLARS_LAZY = "polars.LazyFrame"
    DASK_FRAME = "dask.dataframe.DataFrame dask.dataframe.Series"
    ARROW_DATASET = "pyarrow.dataset.Dataset"
    SPARSE = "scipy.sparse.spmatrix scipy.sparse.sparray"
    XARRAY = "xarray.DataArray"
    XARRAY_DATASET = "xarray.Dataset"
    LOADER = "torch.utils.data.DataLoader torch.utils.data.dataloader._BaseDataLoaderIter"
    SPARK = "pyspark.sql.DataFrame pyspark.sql.connect.dataframe.DataFrame pyspark.pandas.DataFrame"
    ARRAY = 1  # whatever NumPy converts without looking at each element
    SEQUENCE = 2
    OTHER = 3
    ARROW_STREAM = 4  # whatever offers its data through Arrow's stream interface alone

    __hash__ = object.__hash__  # Enum's own is slow


STORES = frozenset({Kind.MEMMAP, Kind.HDF5, Kind.NETCDF, Kind.ZARR})
FRAMES = frozenset({Kind.PANDAS, Kind.POLARS, Kind.ARROW})
LAZY_FRAMES = frozenset({Kind.POLARS_LAZY, Kind.DASK_FRAME, Kind.ARROW_DATASET, Kind.ARROW_STREAM})
HAVE_NAMES = FRAMES | LAZY_FRAMES | {Kind.XARRAY}  # of columns or coordinates, which by= can give
MASKED = frozenset({Kind.MASKED, Kind.ASTROPY_MASKED})

_HOW_TO_LOAD = {
    Kind.MEMMAP: ("a memory map", "np.asarray({0}), which copies nothing"),
    Kind.HDF5: ("an HDF5 data set", "{0}[...]"),
    Kind.NETCDF: ("a netCDF variable", "{0}[...]"),
    Kind.ZARR: ("a Zarr array", "{0}[...]"),
    Kind.DASK: ("a Dask array", "{0}.compute()"),
    Kind.DASK_FRAME: ("a Dask frame", "{0}.compute()"),
    Kind.POLARS_LAZY: ("a Polars LazyFrame", "{0}.collect()"),
    Kind.ARROW_DATASET: ("a PyArrow data set", "{0}.to_table()"),
    Kind.ARROW_STREAM: ("an Arrow stream", "pyarrow.table({0})"),
    Kind.SPARSE: ("a sparse matrix", "{0}.toarray()"),
    Kind.LOADER: ("a DataLoader", "its batches as one tensor, from torch.cat"),
}
_CLASSES = [
    (kind, path.rpartition(".")) for kind in Kind for path in str(kind.value).split() if "." in path
]
_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_known: dict[type, Kind] = {type(None): Kind.OTHER, str: Kind.OTHER}


def kind_of(X: Any) -> Kind:
    kind = _known.get(type(X)) or _classify(X)
    if kind in STORES and kind is Kind.MEMMAP and X.filename is None:
        return Kind.ARRAY  # the result of arithmetic on a map
    return kind


def _classify(X: Any) -> Kind:
    for kind, (module, _, name) in _CLASSES:
        # No value can come from a library that is not loaded.
        if isinstance(X, getattr(sys.modules.get(module), name, ())):
            _known[type(X)] = kind
            return kind
    if isinstance(X, str | bytes | Mapping):
        return Kind.OTHER
    if isinstance(X, np.ndarray | np.generic | Number):
        _known[type(X)] = Kind.ARRAY
    elif type(X) in (list, tuple):
        _known[type(X)] = Kind.SEQUENCE
    elif any(hasattr(X, name) for name in _PROTOCOLS) or _is_buffer(X):
        return Kind.ARRAY
    elif hasattr(type(X), "__arrow_c_stream__"):
        return Kind.ARROW_STREAM
    elif hasattr(X, "__len__") and hasattr(X, "__getitem__"):
        return Kind.SEQUENCE
    return _known.get(type(X), Kind.OTHER)


def _is_buffer(X: Any) -> bool:
    try:
        memoryview(X).release()
    except (TypeError, ValueError, BufferError):
        return False
    return True


def check_library(kind: Kind) -> None:
    check_version(str(kind.value).partition(".")[0])


def is_pandas_series(X: Any) -> bool:
    return kind_of(X) is Kind.PANDAS and X.ndim == 1


def is_list_series(X: Any) -> bool:
    """A series of lists that have one fixed length."""
    if (kind := kind_of(X)) is Kind.POLARS:
        return isinstance(getattr(X, "dtype", None), sys.modules["polars"].Array)
    if kind is Kind.PANDAS:
        return X.ndim == 1 and hasattr(getattr(X.dtype, "pyarrow_dtype", None), "list_size")
    return kind is Kind.ARROW and hasattr(getattr(X, "type", None), "list_size")


def is_pandas_frame(X: Any) -> bool:
    """Of that very class, and no subclass."""
    return type(X) is getattr(sys.modules.get("pandas"), "DataFrame", None)


def is_table(X: Any) -> bool:
    """A frame with columns, lazy or not; no series."""
    kind = kind_of(X)
    if kind in LAZY_FRAMES:
        return kind is not Kind.DASK_FRAME or X.ndim == 2
    return kind in FRAMES and len(getattr(X, "shape", ())) == 2


def is_out_of_memory(X: Any) -> bool:
    return _held(X) in _HOW_TO_LOAD


def refuse_unless_in_memory(X: Any, name: str, work: str) -> None:
    if (kind := _held(X)) in _HOW_TO_LOAD:
        what, hint = _HOW_TO_LOAD[kind]
        if kind_of(X) is Kind.XARRAY and kind is not Kind.DASK:
            hint = "{0}.as_numpy()"
        raise TypeError(
            f"{name} is {what}, and {work} needs dense data in memory: pass {hint.format(name)}"
        )
    if isinstance(X, Iterator):
        raise TypeError(
            f"{name} is an iterator, and {work} needs all the data in memory: pass "
            f"np.concatenate(list({name})) if it gives batches, or else list({name})"
        )


def _held(X: Any) -> Kind:
    """A DataArray is of the kind of its values."""
    return kind_of(X.data if kind_of(X) is Kind.XARRAY else X)


def refuse(X: Any, name: str) -> NoReturn:
    """Say why X is no array, and what to call instead."""
    kind, what = kind_of(X), type(X).__name__
    if kind is Kind.SPARSE:
        hint = f"it is sparse, so pass {name}.toarray()"
    elif kind is Kind.XARRAY_DATASET:
        hint = f"pass one variable at a time, {name}['name'], and put it back with {name}.assign"
    elif kind is Kind.SPARK:
        hint = (
            "bring a Spark frame's columns here with toArrow() or toPandas(), or work on its "
            "batches with mapInArrow, as in fastnorm's docs/recipes.md"
        )
    elif kind is Kind.ARROW_STREAM:
        hint = f"load it first, with pyarrow.table({name})"
    elif kind in LAZY_FRAMES:
        hint = "load it first, with collect(), compute() or to_table()"
    elif isinstance(X, str | bytes | os.PathLike):
        hint = (
            "if it is a path, open the file first, as with np.load(path, mmap_mode='r') or "
            "pandas.read_csv(path); fastnorm.load(path) opens a saved scaler"
        )
    elif isinstance(X, Mapping):
        hint = f"pass one entry, {name}[key], or a frame of them: pandas.DataFrame({name})"
    elif kind is Kind.LOADER or isinstance(X, Iterator):
        hint = f"for batches, use fastnorm.stats_from_batches({name}), with key= if they are (x, y)"
    elif isinstance(X, Iterable) or kind is Kind.SEQUENCE:
        hint = "pass the array that it holds, or a list of its numbers"
    else:
        hint = "pass an array, a tensor, a frame or a list of numbers"
    raise TypeError(f"{name} is of type {what}, which is not an array: {hint}")


def refuse_quantity(X: Any, name: str = "X") -> None:
    """Refuse an array with a unit, as from astropy or pint. Later data might have another."""
    if type(X) in (list, tuple) and X:
        X = X[0]
    held = X.data if kind_of(X) is Kind.XARRAY else X
    if kind_of(held) not in (Kind.ARRAY, *MASKED):
        return
    unit = getattr(held, "unit", getattr(held, "units", None))
    if unit is not None:
        quantity = f"{name}.quantity" if hasattr(held, "quantity") else name  # of a table's column
        raise TypeError(
            f"{name} is a quantity in '{unit}', and scalers and statistics hold plain numbers: "
            f"pass {quantity}.to_value(unit), or for pint {name}.m_as(unit), always with one unit"
        )
