"""No input crashes the process or deafens it. What could do so runs in a process of its own."""

import sys
import uuid

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm
from fastnorm._sources.frames import polars as polars_frames

from ..helpers import run_python, skip_before

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, /proc or signals")


@linux_only
@pytest.mark.parametrize("when", ["before", "after_in_parent"])
def test_the_first_import_may_come_during_a_fork(when):
    code = f"""
        import os, numpy
        os.register_at_fork({when}=lambda: __import__("fastnorm"))
        for _ in range(2):
            if not os.fork():
                os._exit(0)
            os.wait()
        import fastnorm
        fastnorm.set_num_threads(2)
        print(fastnorm.stats(numpy.ones((10**6, 4))).mean.sum())
    """
    assert run_python(code) == "4.0"


@pytest.mark.parametrize("name", ["by", "weights"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_an_argument_that_overlaps_out(rng, name, order):
    X = np.array(rng.integers(0, 5, (200_000, 3)), "i8", order=order)
    calls = [fastnorm.standardize]
    if name == "by":
        calls += [fastnorm.fit(X, by=X[:, 0]).transform, fastnorm.standardize_ewm]
    for call in calls:
        more = {"halflife": 9} if call is fastnorm.standardize_ewm else {}
        expected, own = call(X, **{name: X[:, 0]}, **more), X.copy("K")
        found = call(own, **{name: own[:, 0]}, out=own.view("f8"), **more)
        assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["by", "weights"])
def test_a_netcdf_variable_beside_a_dask_array(tmp_path, name):
    code = f"""
        import dask, dask.array as da, netCDF4, numpy as np, fastnorm
        dask.config.set(num_workers=8)
        X, values = np.arange(80_000.0).reshape(-1, 2), np.arange(40_000) % 3
        with netCDF4.Dataset({str(tmp_path / "data.nc")!r}, "w") as file:
            file.createDimension("n", len(X))
            variable = file.createVariable("v", "i4", "n", zlib=True, chunksizes=[100])
            variable[:] = values
            found = fastnorm.standardize(da.from_array(X, (200, 2)), {name}=variable).compute()
        print(np.allclose(found, fastnorm.standardize(X, {name}=values)))
    """
    assert run_python(code) == "True"


OTHER_TYPES = [
    kind
    for kind in vars(ml_dtypes).values()
    if isinstance(kind, type) and issubclass(kind, np.generic) and kind is not ml_dtypes.bfloat16
]


@pytest.mark.parametrize("kind", OTHER_TYPES)
def test_the_other_types_of_ml_dtypes_are_refused(kind):
    """Their one-letter codes are also those of NumPy's own types."""
    X = np.zeros(9, kind)
    for call in (
        lambda: fastnorm.standardize(X),
        lambda: fastnorm.Scaler(0, 1).transform(X),
        lambda: fastnorm.standardize(np.ones(9), out=X),
        lambda: fastnorm.standardize(np.ones(9), dtype=kind),
        lambda: fastnorm.stats(np.ones(9), weights=X),
        lambda: fastnorm.stats(np.ones(9), by=X),
    ):
        with pytest.raises(TypeError):
            call()


@linux_only
def test_a_fit_that_runs_out_of_memory_says_so():
    code = """
        import os, resource, numpy as np, fastnorm
        fastnorm.set_num_threads(1)
        X = np.sqrt(np.arange(4e6)).reshape(-1, 4)
        for spare in [*range(0, 600, 50), *range(1000, 9000, 2000), 10**6]:
            if not os.fork():
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + spare * 1000, -1))
                try:
                    fastnorm.fit(X, method="robust")
                except MemoryError:
                    os._exit(10)
                except BaseException:
                    os._exit(11)
                os._exit(0)
            print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert set(run_python(code, OPENBLAS_NUM_THREADS="1").split()) == {"0", "10"}


@linux_only
def test_polars_still_hears_ctrl_c_after_a_read_of_hdf5(tmp_path):
    """Polars sets its handler from C, where `signal.getsignal` cannot see it."""
    code = f"""
        import ctypes, signal, h5py, polars, fastnorm
        handler = ctypes.pythonapi.PyOS_getsig
        handler.restype = ctypes.c_void_p
        before = handler(signal.SIGINT)
        with h5py.File({str(tmp_path / "data.h5")!r}, "w") as file:
            X = file.create_dataset("X", data=[1.0, 3], chunks=(1,))
            fastnorm.standardize(X, out=X)
        after = handler(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print(before == after != handler(signal.SIGINT))
    """
    assert run_python(code) == "True"


@linux_only
@pytest.mark.parametrize("name", ["PowerTransformer()", "QuantileTransformer(subsample=None)"])
def test_the_fit_of_a_long_column_hears_signals(name):
    """The handler runs while the kernel is at work on its own thread, and stops it."""
    code = f"""
        import signal, sys, numpy as np
        from fastnorm.preprocessing import PowerTransformer, QuantileTransformer

        def stop_if_fitting(_, frame):
            while frame and frame.f_code.co_name != "result":
                frame = frame.f_back
            if frame:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt

        X, scaler = np.random.default_rng(0).lognormal(size=(5_000_000, 1)), {name}
        signal.signal(signal.SIGALRM, stop_if_fitting)
        signal.setitimer(signal.ITIMER_REAL, 1e-3, 1e-3)
        try:
            scaler.fit(X)
        except KeyboardInterrupt:
            print(hasattr(scaler, "lambdas_") or hasattr(scaler, "quantiles_"))
    """
    assert run_python(code) == "False"


X = np.array([1.0, 10, 100, 3, 30, 300])


@pytest.mark.parametrize("kind", ["binary", "large_binary", "binary_view", "string_view"])
def test_arrow_nulls_do_not_join_empty_labels(kind):
    found = fastnorm.stats(X, by=pa.array([b"", b"a", None] * 2, getattr(pa, kind)()))
    assert (found.groups, found.mean.tolist()) == (("", "a", None), [2, 20, 200])


@pytest.mark.parametrize("hold", [list, pa.array, pd.Series, pl.Series], ids=lambda f: f.__module__)
def test_labels_of_bytes_that_are_not_text(hold, tmp_path):
    ids = [uuid.UUID(int=2**128 - number).bytes for number in (1, 2, 3)] * 2
    fastnorm.fit(X, by=hold(ids)).save(tmp_path / "scaler.json")
    found = fastnorm.load(tmp_path / "scaler.json").transform(X, by=hold(ids))
    assert found.tolist() == [-1] * 3 + [1] * 3


def test_a_dictionary_whose_text_would_be_over_2_gib():
    codes = np.arange(3000, dtype="i4") % 2
    by = pa.DictionaryArray.from_arrays(codes, ["a" * 2**20, "b" * 2**20])
    assert fastnorm.stats(codes, by=pa.chunked_array([by[:9], by[9:]])).mean.tolist() == [0, 1]


@pytest.mark.slow
def test_labels_of_over_2_gib_of_text():
    chunk, codes = pa.array(["a" * 2**20, "b" * 2**20] * 50), np.arange(2200) % 2
    assert fastnorm.stats(codes, by=pa.chunked_array([chunk] * 22)).mean.tolist() == [0, 1]


def test_polars_results_are_split_among_series(rng, monkeypatch):
    monkeypatch.setattr(polars_frames, "MAX_SERIES", 25)
    values, lengths = rng.normal(size=(10, 5)), []
    frame, cut = pl.DataFrame(values), pl.Series.slice
    monkeypatch.setattr(pl.Series, "slice", lambda s, *at: lengths.append(len(s)) or cut(s, *at))
    assert_allclose(fastnorm.standardize(frame), fastnorm.standardize(values), atol=1e-14)
    assert max(lengths) == 20


def test_an_arrow_data_set_with_odd_columns_that_are_not_chosen():
    tensor = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2, 2)))
    union = pa.UnionArray.from_sparse(pa.array([0, 1], "i1"), [pa.array([1, 2]), pa.array("ab")])
    nested = pa.StructArray.from_arrays([tensor], ["inner"])
    table = pa.table({"x": [1.0, 3], "tensor": tensor, "union": union, "nested": nested})
    for data in (table, pa.dataset.dataset(table), table.to_reader()):
        assert fastnorm.stats(data, columns=["x"]).mean == 2


def test_xarray_with_an_index_that_pandas_lacks():
    skip_before(xr, "2025.7.1", "has no NDPointIndex")
    coords = {name: ("point", [0.0, 1]) for name in ("lat", "lon")}
    coords["time"] = pd.date_range("2020-01-29", periods=6)
    data = xr.DataArray(np.c_[X, -X], coords, ("time", "point"))
    data = data.set_xindex(("lat", "lon"), xr.indexes.NDPointIndex)
    found = fastnorm.standardize(data, dim="time", by="time.month")
    assert_array_equal(found, fastnorm.standardize(data.values, by=[1, 1, 1, 2, 2, 2]))
