"""Every kind of data in the README's table, for test_contract.py. A new one is a line of SOURCES.

Each is made from a table of values, in which NaN becomes the kind's own missing value."""

import contextlib
import os
import warnings
from collections.abc import Callable
from typing import NamedTuple

import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
import pytest
import xarray as xr
import zarr
from scipy import sparse

NAMES = ["a", "b", "c", "d"]
CHUNKS = (70, 3)
UNDER_THE_MASK = -999


class Row(NamedTuple):
    """A row of the README's table."""

    title: str
    read: Callable  # a result's values, as an array with NaN for the missing ones
    refuses: dict[str, str]  # what is not offered, and the words of its error
    is_named: bool = False
    is_lazy: bool = False
    has_order: bool = True  # without it, `make` also takes further columns by name


class Source(NamedTuple):
    row: Row
    make: Callable  # from the values and a Folder
    gives: type | None = None  # the type of a result, if it is not the data's own
    takes_results: bool = True  # as its own `out`, where its row has `out`


class Folder(contextlib.ExitStack):
    """Gives new paths, and closes the files that were opened at them."""

    def __init__(self, path):
        super().__init__()
        self.path, self.count = path, 0

    def new(self, suffix=""):
        self.count += 1
        return str(self.path / f"{self.count}{suffix}")


def _array_values(Z):
    values = np.ma.asanyarray(Z[...])
    return values.filled(np.nan) if values.dtype.kind == "f" else values.data


def _frame_values(Z):
    Z = Z.collect() if isinstance(Z, pl.LazyFrame) else Z
    Z = Z.compute() if isinstance(Z, dd.DataFrame) else Z
    table = pa.table(Z.reset_index(drop=True) if isinstance(Z, pd.DataFrame) else Z)
    assert table.column_names in (NAMES, *([*NAMES, more] for more in ("by", "weights", "where")))
    return np.column_stack([table[name].to_numpy() for name in NAMES])


def _list_values(Z):
    return pl.Series(Z if not isinstance(Z, pd.Series) else pa.array(Z)).to_numpy()


NOT_LOADED = {"quantiles by groups": "needs the data in memory"}
NO_OUT = {"out": "a frame takes no `out`"}
ONLY_FITTED = dict.fromkeys(["transform", "out"], "can only be measured and fitted")
BY_BATCHES = dict.fromkeys(["transform", "out"], "stats_from_batches")
READ_ONCE = dict.fromkeys(["quantiles", "quantiles by groups"], "a Stats has no quantiles")

ARRAYS = Row("arrays", _array_values, {})
TENSORS = Row("CPU PyTorch", lambda Z: Z.numpy(), {})
FRAMES = Row("pandas", _frame_values, NO_OUT, is_named=True)
LISTS = Row("series of fixed-length lists", _list_values, NO_OUT)
XARRAY = Row("xarray", lambda Z: Z.values, {})
SPARSE = Row("SciPy", lambda Z: Z.toarray(), {})
STORES = Row("memory maps", _array_values, NOT_LOADED)
DASK = Row("Dask arrays", lambda Z: Z.compute(), NOT_LOADED | {"out": "da.store"}, is_lazy=True)
LAZY = Row(
    "Polars `LazyFrame`",
    _frame_values,
    NOT_LOADED | NO_OUT,
    is_named=True,
    is_lazy=True,
    has_order=False,
)
DATA_SETS = Row(
    "PyArrow data sets, Arrow streams",
    None,
    NOT_LOADED | ONLY_FITTED,
    is_named=True,
    has_order=False,
)
STREAMS = Row("streams", None, BY_BATCHES | READ_ONCE)


def _masked(X):
    missing = np.isnan(X)
    return np.ma.MaskedArray(np.where(missing, UNDER_THE_MASK, X) if missing.any() else X, missing)


def _tensor(X):
    return pytest.importorskip("torch").from_numpy(X)


def _loader(X):
    return pytest.importorskip("torch").utils.data.DataLoader(_tensor(X), CHUNKS[0])


def _table(X, **more):
    columns = [pa.array(column, from_pandas=True) for column in [*X.T, *more.values()]]
    return pa.table(columns, [*NAMES, *more])


def _nullable(X):
    return pd.DataFrame({name: pd.array(column) for name, column in zip(NAMES, X.T, strict=True)})


def _in_chunks(X, **more):
    table = _table(X, **more)
    return pa.concat_tables([table[:1], table[1:]])


def as_lists(X):
    return pa.FixedSizeListArray.from_arrays(pa.array(X.ravel(), from_pandas=True), X.shape[1])


def _lists_in_chunks(X):
    return pa.chunked_array([as_lists(X)[:7], as_lists(X)[7:7], as_lists(X)[7:]])


class OnlyAStream:
    def __init__(self, table):
        self.table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


def _labelled(X):
    return xr.DataArray(X, {"feature": np.arange(X.shape[1]) * 10}, ("example", "feature"))


def _parquet(X, folder, **more):
    os.mkdir(path := folder.new())
    table = _table(X, **more)
    for name, part in enumerate([table[:40], table[:0], table[40:]]):
        pyarrow.parquet.write_table(part, f"{path}/{name}.parquet", CHUNKS[0])
    return path


def _memmap(X, folder):
    np.save(path := folder.new(".npy"), X)
    return np.load(path, mmap_mode="r+")


def _hdf5(X, folder, chunks=None):
    file = folder.enter_context(h5py.File(folder.new(".h5"), "w"))
    return file.create_dataset("X", data=X, chunks=chunks and tuple(map(min, chunks, X.shape)))


def _netcdf(X, folder):
    with warnings.catch_warnings(action="ignore"):
        import netCDF4
    file = folder.enter_context(netCDF4.Dataset(folder.new(".nc"), "w"))
    dims = [file.createDimension(name, size) for name, size in zip("nf", X.shape, strict=True)]
    fill = UNDER_THE_MASK if X.dtype.kind == "f" else False
    variable = file.createVariable("X", X.dtype, dims, fill_value=fill)
    variable[:] = _masked(X)
    return variable


def _zarr(X, folder, shards=None):
    return zarr.create_array(folder.new(), data=X, chunks=CHUNKS, shards=shards)


SOURCES = {
    "array": Source(ARRAYS, lambda X, _: X),
    "Fortran array": Source(ARRAYS, lambda X, _: np.asfortranarray(X)),
    "list": Source(ARRAYS, lambda X, _: [list(row) for row in X], np.ndarray, False),
    "masked array": Source(ARRAYS, lambda X, _: _masked(X)),
    "tensor": Source(TENSORS, lambda X, _: _tensor(X)),
    "pandas": Source(FRAMES, lambda X, _: pd.DataFrame(X, columns=NAMES)),
    "pandas on Arrow": Source(FRAMES, lambda X, _: _table(X).to_pandas(types_mapper=pd.ArrowDtype)),
    "pandas nullable": Source(FRAMES, lambda X, _: _nullable(X)),
    "Polars": Source(FRAMES, lambda X, _: pl.from_arrow(_table(X))),
    "Arrow table": Source(FRAMES, lambda X, _: _in_chunks(X)),
    "Arrow batch": Source(FRAMES, lambda X, _: _table(X).to_batches()[0]),
    "Polars lists": Source(LISTS, lambda X, _: pl.Series(as_lists(X))),
    "Arrow lists": Source(LISTS, lambda X, _: _lists_in_chunks(X)),
    "xarray": Source(XARRAY, lambda X, _: _labelled(X)),
    "CSR": Source(SPARSE, lambda X, _: sparse.csr_array(X)),
    "CSC": Source(SPARSE, lambda X, _: sparse.csc_matrix(X)),
    "COO": Source(SPARSE, lambda X, _: sparse.coo_array(X)),
    "memory map": Source(STORES, _memmap, np.ndarray),
    "HDF5": Source(STORES, _hdf5, np.ndarray),
    "HDF5 in chunks": Source(STORES, lambda X, folder: _hdf5(X, folder, CHUNKS), np.ndarray),
    "netCDF": Source(STORES, _netcdf, np.ndarray),
    "Zarr": Source(STORES, _zarr, np.ndarray),
    "Zarr in shards": Source(STORES, lambda X, folder: _zarr(X, folder, (140, 3)), np.ndarray),
    "Dask array": Source(DASK, lambda X, _: da.from_array(X, CHUNKS)),
    "Polars lazy": Source(LAZY, lambda *given, **more: pl.scan_parquet(_parquet(*given, **more))),
    "Dask frame": Source(LAZY, lambda *given, **more: dd.read_parquet(_parquet(*given, **more))),
    "Arrow data set": Source(
        DATA_SETS, lambda *given, **more: pa.dataset.dataset(_parquet(*given, **more))
    ),
    "Arrow stream": Source(DATA_SETS, lambda X, _, **more: OnlyAStream(_in_chunks(X, **more))),
    "batches": Source(STREAMS, lambda X, _: iter(np.array_split(X, 5))),
    "DataLoader": Source(STREAMS, lambda X, _: _loader(X)),
}
