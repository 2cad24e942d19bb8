"""The table of all kinds of data, and the one place that decides which kind an argument is.

To add a kind, give it an entry in `Kind`, and write the source or the adapter that the entry
names. No optional library is imported here.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache
from importlib import import_module
from numbers import Number
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._core.optional import check_version

_IN_MEMORY = "memory.MemorySource"
_STORE = "stores.store_source.StoreSource"
_FRAME = "frames.frame_source.FrameSource"


class Entry(NamedTuple):
    classes: str  # The paths of the library's classes, separated by spaces.
    source: str = _IN_MEMORY  # The class that reads such data, as a path within _sources.
    noun: str = ""  # What an error message calls it.
    load: str = ""  # The expression that brings it into memory, if it is not there.
    adapter: str = ""  # For a frame in memory, the path of its subclass of `Frame`.


class Kind(Enum):
    """A kind of data. The first entry whose classes match is the one that counts."""

    MASKED = Entry("numpy.ma.MaskedArray")
    ASTROPY_MASKED = Entry("astropy.utils.masked.Masked")
    MEMMAP = Entry("numpy.memmap", _STORE, "a memory map", "np.asarray({0}), which copies nothing")
    TENSOR = Entry("torch.Tensor torch.fx.Proxy")  # A proxy is refused as a traced tensor is.
    HDF5 = Entry("h5py.Dataset", _STORE, "an HDF5 data set", "{0}[...]")
    NETCDF = Entry("netCDF4.Variable", _STORE, "a netCDF variable", "{0}[...]")
    ZARR = Entry("zarr.Array", _STORE, "a Zarr array", "{0}[...]")
    DASK = Entry("dask.array.Array", "dask_array.DaskSource", "a Dask array", "{0}.compute()")
    PANDAS = Entry("pandas.DataFrame pandas.Series", _FRAME, adapter="frames.pandas.PandasFrame")
    POLARS = Entry("polars.DataFrame polars.Series", _FRAME, adapter="frames.polars.PolarsFrame")
    ARROW = Entry(
        "pyarrow.Table pyarrow.RecordBatch pyarrow.ChunkedArray pyarrow.Array",
        _FRAME,
        adapter="frames.arrow.ArrowFrame",
    )
    POLARS_LAZY = Entry(
        "polars.LazyFrame", "lazy_frames.polars.PolarsLazy", "a Polars LazyFrame", "{0}.collect()"
    )
    DASK_FRAME = Entry(
        "dask.dataframe.DataFrame dask.dataframe.Series",
        "lazy_frames.dask.DaskFrame",
        "a Dask frame",
        "{0}.compute()",
    )
    ARROW_DATASET = Entry(
        "pyarrow.dataset.Dataset",
        "lazy_frames.arrow.ArrowDataset",
        "a PyArrow data set",
        "{0}.to_table()",
    )
    SPARSE = Entry(
        "scipy.sparse.spmatrix scipy.sparse.sparray",
        "sparse.SparseSource",
        "a sparse matrix",
        "{0}.toarray()",
    )
    XARRAY = Entry("xarray.DataArray", "xarray.data_array.XarraySource")

    # These are recognized only so that their errors can say what to do instead.
    XARRAY_DATASET = Entry("xarray.Dataset")
    LOADER = Entry(
        "torch.utils.data.DataLoader torch.utils.data.dataloader._BaseDataLoaderIter",
        noun="a DataLoader",
        load="its batches as one tensor, from torch.cat",
    )
    SPARK = Entry(
        "pyspark.sql.DataFrame pyspark.sql.connect.dataframe.DataFrame pyspark.pandas.DataFrame"
    )

    # One example by name, for a fitted scaler. It follows xarray's Dataset, which is a mapping too.
    MAPPING = Entry("collections.abc.Mapping", _FRAME, adapter="frames.mapping.MappingFrame")

    # These are recognized by the protocols that they offer; see `_classify`.
    ARRAY = Entry("", noun="an object that NumPy converts without looking at each element")
    ARROW_STREAM = Entry(
        "", "lazy_frames.arrow.ArrowStream", "an Arrow stream", "pyarrow.table({0})"
    )
    SEQUENCE = Entry("", noun="a sequence")
    OTHER = Entry("")

    __hash__ = object.__hash__  # Enum's own is slow.

    def __init__(self, *fields: str) -> None:
        self.entry = Entry(*fields)  # It equals `value`, which is slow to look up.


STORES = frozenset(kind for kind in Kind if kind.entry.source == _STORE)
FRAMES = frozenset(kind for kind in Kind if kind.entry.source == _FRAME)
LAZY_FRAMES = frozenset(kind for kind in Kind if kind.entry.source.startswith("lazy_frames."))
HAVE_NAMES = FRAMES | LAZY_FRAMES | {Kind.XARRAY}  # by= can name their columns or coordinates.
MASKED = frozenset({Kind.MASKED, Kind.ASTROPY_MASKED})

_CLASSES = [(kind, path.rpartition(".")) for kind in Kind for path in kind.entry.classes.split()]
_MEMMAP = Kind.MEMMAP  # Every call needs it, and looking up a member of an Enum is slow.
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_kind_of_type: dict[type, Kind] = {type(None): Kind.OTHER, str: Kind.OTHER}


def kind_of(X: Any) -> Kind:
    kind = _kind_of_type.get(type(X)) or _classify(X)
    if kind is _MEMMAP and X.filename is None:
        return Kind.ARRAY  # Arithmetic on a memory map gives one that has no file.
    return kind


def _classify(X: Any) -> Kind:
    """Find the kind of X, and remember it if all objects of that type must have the same."""
    for kind, (module, _, name) in _CLASSES:
        # No value can come from a library that is not loaded.
        if isinstance(X, getattr(sys.modules.get(module), name, ())):
            return _kind_of_type.setdefault(type(X), kind)
    if isinstance(X, str | bytes):
        return Kind.OTHER
    if isinstance(X, np.ndarray | np.generic | Number):
        return _kind_of_type.setdefault(type(X), Kind.ARRAY)
    if any(hasattr(X, name) for name in _ARRAY_PROTOCOLS) or _is_buffer(X):
        return Kind.ARRAY
    if isinstance(X, list | tuple):
        return _kind_of_type.setdefault(type(X), Kind.SEQUENCE)
    if hasattr(type(X), "__arrow_c_stream__"):
        return Kind.ARROW_STREAM
    if hasattr(X, "__len__") and hasattr(X, "__getitem__"):
        return Kind.SEQUENCE
    return Kind.OTHER


def _is_buffer(X: Any) -> bool:
    try:
        memoryview(X).release()
    except (TypeError, ValueError, BufferError):
        return False
    return True


@cache
def load_class(path: str) -> Any:
    """Import the source or adapter that an entry names. That waits until such data arrives."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"fastnorm._sources.{module}"), name)


def check_library(kind: Kind) -> None:
    """Raise if the library of this kind of data is too old."""
    check_version(kind.entry.classes.partition(".")[0])


def is_pandas_series(X: Any) -> bool:
    return kind_of(X) is Kind.PANDAS and X.ndim == 1


def is_polars_expression(X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get("polars"), "Expr", ()))


def is_list_series(X: Any) -> bool:
    """Tell whether X is a series of lists that have one fixed length."""
    kind = kind_of(X)
    if kind is Kind.POLARS:
        return len(X.shape) == 1 and isinstance(X.dtype, sys.modules["polars"].Array)
    if kind is Kind.PANDAS:
        return X.ndim == 1 and hasattr(getattr(X.dtype, "pyarrow_dtype", None), "list_size")
    return kind is Kind.ARROW and hasattr(getattr(X, "type", None), "list_size")


def is_pandas_frame(X: Any) -> bool:
    """Tell whether X is exactly a pandas DataFrame, and no subclass of it."""
    return type(X) is getattr(sys.modules.get("pandas"), "DataFrame", None)


def is_table(X: Any) -> bool:
    """Tell whether X is a frame with columns, lazy or not. A series is none."""
    kind = kind_of(X)
    if kind in LAZY_FRAMES:
        return kind is not Kind.DASK_FRAME or X.ndim == 2
    return kind in FRAMES and len(getattr(X, "shape", ())) == 2


def is_table_in_memory(X: Any) -> bool:
    return kind_of(X) in FRAMES and is_table(X)


def is_out_of_memory(X: Any) -> bool:
    return bool(_kind_of_values(X).entry.load)


def _kind_of_values(X: Any) -> Kind:
    """Return the kind of X, or for a DataArray that of the array which it holds."""
    return kind_of(X.data if kind_of(X) is Kind.XARRAY else X)


def refuse_unless_in_memory(X: Any, work: str) -> None:
    kind = _kind_of_values(X)
    if kind.entry.load:
        hint = kind.entry.load.format("X")
        if kind_of(X) is Kind.XARRAY and kind is not Kind.DASK:
            hint = "X.as_numpy()"
        raise TypeError(
            f"X is {kind.entry.noun}, and {work} needs dense data in memory: pass {hint}"
        )
    if isinstance(X, Iterator):
        raise TypeError(
            f"X is an iterator, and {work} needs all the data in memory: pass "
            "np.concatenate(list(X)) if it gives batches, or else list(X)"
        )


def refuse(X: Any, name: str) -> NoReturn:
    """Raise an error that says why X is not an array, and what to call instead."""
    kind = kind_of(X)
    if kind is Kind.SPARSE:
        hint = f"it is sparse, so pass {name}.toarray()"
    elif kind is Kind.XARRAY_DATASET:
        hint = f"pass one variable at a time, {name}['name'], and put it back with {name}.assign"
    elif kind is Kind.SPARK:
        hint = (
            "bring a Spark frame's columns here with toArrow() or toPandas(), or work on its "
            "batches with mapInArrow, as in fastnorm's docs/recipes.md"
        )
    elif kind in LAZY_FRAMES:
        hint = f"load it first, with {kind.entry.load.format(name)}"
    elif isinstance(X, str | bytes | os.PathLike):
        hint = (
            "if it is a path, open the file first, as with np.load(path, mmap_mode='r') or "
            "pandas.read_csv(path); fastnorm.load(path) opens a saved scaler"
        )
    elif kind is Kind.MAPPING:
        hint = f"pass one entry, {name}[key], or a frame of them: pandas.DataFrame({name})"
    elif kind is Kind.LOADER or isinstance(X, Iterator):
        hint = f"for batches, use fastnorm.stats_from_batches({name}), with key= if they are (x, y)"
    elif isinstance(X, Iterable) or kind is Kind.SEQUENCE:
        hint = "pass the array that it holds, or a list of its numbers"
    else:
        hint = "pass an array, a tensor, a frame or a list of numbers"
    raise TypeError(f"{name} is of type {type(X).__name__}, which is not an array: {hint}")


def refuse_quantity(X: Any, name: str = "X") -> None:
    """Refuse an array with a unit, as from astropy or pint. Later data might have another."""
    if type(X) in (list, tuple) and X:
        X = X[0]
    array = X.data if kind_of(X) is Kind.XARRAY else X
    if kind_of(array) not in (Kind.ARRAY, *MASKED):
        return
    unit = getattr(array, "unit", getattr(array, "units", None))
    if unit is not None:
        # A column of an astropy table has to be made a quantity before it can be converted.
        quantity = f"{name}.quantity" if hasattr(array, "quantity") else name
        raise TypeError(
            f"{name} is a quantity in '{unit}', and scalers and statistics hold plain numbers: "
            f"pass {quantity}.to_value(unit), or for pint {name}.m_as(unit), always with one unit"
        )
