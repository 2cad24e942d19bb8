"""A store must give back what was written, whatever its library does on the way."""

import os
import threading
import warnings

import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastnorm
from fastnorm._sources.stores import store as base_store

from ..helpers import assert_same_bits, press_ctrl_c

pytestmark = pytest.mark.filterwarnings("ignore:Numcodecs codecs", "ignore:.*deprecated")


@pytest.fixture
def file(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as opened:
        yield opened


@pytest.fixture
def netcdf(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        netCDF4 = pytest.importorskip("netCDF4")
    with netCDF4.Dataset(tmp_path / "data.nc", "w") as dataset:
        dataset.createDimension("n", 4)

        def make(dtype="f8", attributes=None, **options):
            name = f"v{len(dataset.variables)}"
            variable = dataset.createVariable(name, dtype, ("n",), fill_value=-999, **options)
            variable.setncatts(attributes or {})
            variable[:] = np.ma.array([1, 0, 3, 2], mask=[0, 1, 0, 0])
            return variable

        yield make


@pytest.mark.parametrize("packed", [False, True])
def test_netcdf_fill_values_are_missing(netcdf, packed):
    X = netcdf("i2", {"scale_factor": 0.5}) if packed else netcdf()
    assert fastnorm.stats(X).mean == 2 == fastnorm.fit(X, method="robust").center
    assert fastnorm.fit_normalizer(X, axis=0)["mu"] == 2
    for Z in (fastnorm.zscore(X), fastnorm.standardize(X)):
        assert Z.mask.tolist() == [False, True, False, False]
        assert_allclose(Z.compressed(), stats.zscore([1, 3, 2]))


def test_netcdf_in_place(netcdf):
    X = netcdf()
    assert fastnorm.minmax_scale(X, out=X)[:].tolist() == [0, None, 1, 0.5]
    for lossy in (netcdf("i2", {"scale_factor": 0.5}), netcdf(least_significant_digit=1)):
        with pytest.raises(TypeError, match="would not give back"):
            fastnorm.standardize(lossy, out=lossy)
        assert lossy[:].tolist() == [1, None, 3, 2]


def test_unwritten_hdf5_chunks_read_as_slicing_gives_them(file, monkeypatch):
    monkeypatch.setattr(base_store, "MAX_CHUNKS", 1)
    X = file.create_dataset("X", (1000,), "f8", chunks=(100,), fill_time="never")
    X[:500] = 7
    assert fastnorm.stats(X).mean == X[:].mean() == 3.5


def test_lossy_stores_are_refused_before_the_first_write(file):
    import numcodecs

    X = np.arange(8.0)
    stores = [file.create_dataset("X", data=X, scaleoffset=0)]
    for codec in (numcodecs.Quantize(1, "f8"), numcodecs.FixedScaleOffset(0, 1, "f8", "u1")):
        stores.append(zarr.create_array({}, data=X, zarr_format=2, filters=[codec]))
    codec = zarr.codecs.numcodecs.Quantize(digits=1, dtype="f8")
    for store in [*stores, zarr.create_array({}, data=X, filters=[codec])]:
        with pytest.raises(TypeError, match="would not give back"):
            fastnorm.standardize(store, out=store)
        assert_array_equal(store[:], X)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("on_disk", [False, True])
def test_zarr_may_keep_the_buffer_it_was_given(rng, tmp_path, zarr_format, on_disk):
    X = rng.normal(size=(1_000_000, 8))
    options = {"chunks": (250_000, 8), "compressors": None, "zarr_format": zarr_format}
    out = zarr.create_array(tmp_path if on_disk else {}, shape=X.shape, dtype="f8", **options)
    scaler = fastnorm.fit(X)
    assert_same_bits(scaler.transform(X, out=out)[:], scaler.transform(X))


def test_maps_of_one_file_through_a_hard_link(tmp_path):
    np.arange(100.0).tofile(tmp_path / "a")
    os.link(tmp_path / "a", tmp_path / "b")
    X = np.memmap(tmp_path / "a", "f8", "r+", 0, 90)
    shifted = np.memmap(tmp_path / "b", "f8", "r+", 80, 90)
    for data, out in [(X, shifted), (np.asarray(X), np.asarray(shifted))]:
        with pytest.raises(ValueError, match="overlaps"):
            fastnorm.Scaler(1, 2).transform(data, out=out)
    assert_array_equal(X, np.arange(90))


def test_interleaved_columns_of_two_maps_of_one_file(tmp_path):
    np.save(tmp_path / "a.npy", values := np.arange(40.0).reshape(10, 4))
    X, out = (np.load(tmp_path / "a.npy", "r+") for _ in range(2))
    with pytest.raises(ValueError, match="partly overlaps"):
        fastnorm.Scaler([0, 0], 2).transform(X[:, :2], out=out[:, 1:3])
    fastnorm.Scaler([0, 0], 2).transform(X[:, :2], out=out[:, 2:])
    assert_array_equal(X, np.c_[values[:, :2], values[:, :2] / 2])


def test_a_virtual_dataset_that_maps_a_source_twice(file):
    source, layout = file.create_dataset("X", data=np.arange(4.0)), h5py.VirtualLayout((8,), "f8")
    layout[:4] = layout[4:] = h5py.VirtualSource(source)
    twice = file.create_virtual_dataset("twice", layout)
    assert fastnorm.stats(twice).mean == 1.5
    with pytest.raises(TypeError, match="as it is virtual"):
        fastnorm.standardize(twice, out=twice)
    with pytest.raises(ValueError, match="a virtual dataset that maps out's file"):
        fastnorm.standardize(twice, out=file.create_dataset("Z", (8,), "f8"))
    assert_array_equal(source[:], range(4))


def test_a_piece_has_a_bounded_number_of_chunks(file, rng):
    rows = []

    class Watched(h5py.Dataset):
        def read_direct(self, buffer, piece):
            rows.append(len(buffer))
            super().read_direct(buffer, piece)

    X = rng.normal(size=(5000, 8)).astype("f4")
    store = Watched(file.create_dataset("X", data=X, chunks=(1, 8)).id)
    fastnorm.standardize(store, out=store)
    assert max(rows) == base_store.MAX_CHUNKS and sum(rows) == 2 * len(X)
    assert_allclose(store[:], stats.zscore(X.astype("f8")), atol=1e-6)


def test_ctrl_c_during_an_hdf5_read_is_never_lost(file):
    X = file.create_dataset("X", data=np.ones((200_000, 8)), chunks=(500, 8))
    for attempt in range(20):
        timer = threading.Timer(0.002 + attempt / 3000, press_ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            for _ in range(2000):
                fastnorm.fit(X)
        timer.join()


@pytest.mark.parametrize("kind", ["hdf5", "zarr", "dask"])
def test_the_textbook_pair_takes_stores(file, rng, kind):
    X = rng.normal(5, 2, (3, 50))
    store = file.create_dataset("X", data=X) if kind == "hdf5" else zarr.create_array({}, data=X)
    data = pytest.importorskip("dask.array").from_zarr(store) if kind == "dask" else store
    normalizer = fastnorm.fit_normalizer(data)
    assert_allclose(normalizer["sigma"], X.std(1, keepdims=True))
    assert fastnorm.transform_inputs(data, normalizer, out=store) is store
    assert_same_bits(store[:], (X - normalizer["mu"]) / (normalizer["sigma"] + 1e-8))


def test_a_zarr_grid_without_one_chunk_shape():
    class Rectilinear(zarr.Array):
        @property
        def chunks(self):
            raise NotImplementedError("only defined for regular grids")

    X = Rectilinear(zarr.create_array({}, data=np.ones(4))._async_array)
    with pytest.raises(ValueError, match="rectilinear"):
        fastnorm.fit(X)
