"""A file that no record can protect is refused in place. Data in memory needs no record."""

import io
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose
from scipy import sparse

import fastnorm
from fastnorm import preprocessing

from ..helpers import assert_same_bits, run_python
from .files import File, netCDF4, sample, trouble_in_write

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")
VALUES = np.nan_to_num(sample(), nan=50)
SCORES = (VALUES - VALUES.mean(0)) / VALUES.std(0)


def assert_refused(X, cause):
    before = X[...].copy()
    with pytest.raises(TypeError, match=f"could lose data: .*{cause}.*separate `out`"):
        fastnorm.standardize(X, out=X)
    assert_same_bits(np.asarray(X[...]), np.asarray(before))


@pytest.mark.parametrize("options", [{"compression": "gzip"}, {"fletcher32": True}])
def test_hdf5_with_filters(tmp_path, options):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        assert_refused(X := file.create_dataset("X", data=VALUES, **options), "compressed")
        with pytest.raises(TypeError, match="could lose data"):
            fastnorm.standardize(file["X"], out=file["X"])
        out = file.create_dataset("Z", X.shape, "f8", **options)
        assert_allclose(fastnorm.standardize(X, out=out), SCORES)


def test_hdf5_with_chunks_that_were_never_written(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        X = file.create_dataset("X", VALUES.shape, "f8", chunks=(70, 3))
        X[:100] = VALUES[:100]
        assert_refused(X, "never written")
        X[100:] = VALUES[100:]
        assert_allclose(fastnorm.standardize(X, out=X), SCORES)


def test_netcdf_keeps_its_structure(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        dims = [*map(file.createDimension, "nf", VALUES.shape)]
        (compressed := file.createVariable("Z", "f8", dims, zlib=True))[:] = VALUES
        assert_refused(compressed, "compressed")
        (X := file.createVariable("X", "f8", dims, chunksizes=(50, 4)))[50:200] = VALUES[50:200]
        fastnorm.standardize(X, out=X)
        assert_allclose(X[50:200], fastnorm.standardize(VALUES[50:200]))
        assert X[:].count() == 600
    with h5py.File(tmp_path / "a.nc") as file:
        assert file["X"].id.get_num_chunks() == 3


def test_files_beside_which_no_record_can_be_put(tmp_path, monkeypatch):
    with open(tmp_path / "a.h5", "w+b") as raw, h5py.File(raw, "w") as file:
        assert_refused(file.create_dataset("X", data=VALUES), "driver 'fileobj'")
    with h5py.File(tmp_path / "b.h5", "w", driver="core") as file:
        assert_refused(file.create_dataset("X", data=VALUES), "driver 'core'")
    with zarr.storage.ZipStore(tmp_path / "a.zip", mode="w") as store:
        assert_refused(zarr.create_array(store, data=VALUES), "ZipStore")
    url = File("zarr", tmp_path).create(VALUES).path.as_uri()
    assert_refused(zarr.open_array(zarr.storage.FsspecStore.from_url(url)), "FsspecStore")
    monkeypatch.chdir(tmp_path)
    with h5py.File("c.h5", "w") as file:
        monkeypatch.chdir(tmp_path.parent)
        assert_refused(file.create_dataset("X", data=VALUES), "relative path")


def test_calls_that_keep_no_record_refuse_to_overwrite_a_mapped_file(tmp_path):
    with File("memmap", tmp_path).create(VALUES).opened() as mapped:
        X, masked = np.asarray(mapped), np.ma.array(mapped, mask=VALUES > 60)
        matrix = sparse.csr_array(VALUES)
        matrix.data = X.ravel()
        for call in [
            lambda: fastnorm.standardize_rolling(X, 5, out=X),
            lambda: fastnorm.standardize_ewm(X, 5, out=X),
            lambda: fastnorm.standardize(X, where=VALUES > 60, out=X),
            lambda: fastnorm.standardize(masked, out=masked),
            lambda: fastnorm.standardize(matrix, center=False, out=matrix),
            lambda: preprocessing.scale(mapped, copy=False),
            lambda: preprocessing.normalize(mapped, copy=False),
            lambda: preprocessing.normalize(matrix, copy=False),
            lambda: preprocessing.MinMaxScaler(copy=False).fit_transform(mapped),
            lambda: preprocessing.MaxAbsScaler(copy=False).fit_transform(matrix),
            lambda: preprocessing.PowerTransformer(copy=False).fit_transform(mapped),
        ]:
            with pytest.raises(TypeError, match="could lose data"):
                call()
        assert_same_bits(X, VALUES)
        out = np.asarray(np.lib.format.open_memmap(tmp_path / "out.npy", "w+", "f8", X.shape))
        rolled = fastnorm.standardize_rolling(X, 5, out=out)
        assert_same_bits(rolled, fastnorm.standardize_rolling(VALUES, 5))


def test_data_in_memory_and_a_separate_out_need_no_record(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("X.npy", VALUES)
    options = {"data": VALUES, "compression": "gzip"}
    with (
        h5py.File(io.BytesIO(), "w") as buffered,
        h5py.File("core.h5", "w", driver="core", backing_store=False) as core,
    ):
        stores = [file.create_dataset("X", **options) for file in (buffered, core)]
        stores += [zarr.create_array({}, data=VALUES, chunks=(50, 4)), np.load("X.npy", "c")]
        stores.append(zarr.create_array("memory://X", data=VALUES, overwrite=True))
        pairs = [*zip(stores, stores, strict=True), (VALUES, np.load("X.npy", "r+"))]
        seen = []
        for X, out in pairs:
            with trouble_in_write(0, lambda: seen.append(sorted(tmp_path.iterdir()))):
                assert_allclose(fastnorm.standardize(X, out=out)[...], SCORES)
    assert seen == [[tmp_path / "X.npy"]] * len(pairs)


@pytest.mark.skipif(sys.platform == "win32", reason="it does not tell which files are open")
@pytest.mark.parametrize("kind", ["hdf5", "netcdf"])
def test_another_file_of_the_same_relative_path(tmp_path, monkeypatch, kind):
    for name in "ab":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        file = File(kind, Path()).create(VALUES)
    with file.opened() as X:
        monkeypatch.chdir(tmp_path / "a")
        assert_refused(X, "relative path")


def test_netcdf_with_several_missing_values(tmp_path):
    with File("netcdf", tmp_path).create(values := sample()).opened() as X:
        X.missing_value = [-1.0, -2.0]
        scores = np.ma.filled(fastnorm.standardize(X, out=X)[...], np.nan)
    assert_allclose(scores, fastnorm.standardize(values))


def test_a_run_may_outlive_the_main_thread(tmp_path):
    file = File("memmap", tmp_path).create(VALUES)
    run_python(f"""
        import threading, numpy, fastnorm
        from fastnorm._sources.stores import regions, store_source as source
        regions.PIECE_BYTES, X = 1000, numpy.load({str(file.path)!r}, "r+")

        def work():
            threading.main_thread().join()
            fastnorm.standardize(X, out=X)

        threading.Thread(target=work).start()
    """)
    assert_allclose(file.values(), SCORES)
