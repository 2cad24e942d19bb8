import errno
import os
import signal

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm
from fastnorm._sources.stores import regions

from ..helpers import assert_close_stats, peak_bytes

KINDS = ["memmap", "hdf5", "hdf5 contiguous", "zarr", "zarr sharded"]


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(regions, "PIECE_BYTES", 4000)
    monkeypatch.setattr(regions, "MAPPED_PIECE_BYTES", 6000)


@pytest.fixture
def store(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:

        def make(kind, X, chunks=None):
            name, chunks = os.urandom(4).hex(), chunks or (16, 4, 5)[: X.ndim]
            if kind == "memmap":
                np.save(tmp_path / f"{name}.npy", X)
                return np.load(tmp_path / f"{name}.npy", mmap_mode="r+")
            if kind.startswith("hdf5"):
                return file.create_dataset(name, data=X, chunks=chunks if kind == "hdf5" else None)
            shards = tuple(2 * size for size in chunks) if "sharded" in kind else None
            return zarr.create_array(tmp_path / name, data=X, chunks=chunks, shards=shards)

        yield make


@pytest.fixture
def X(rng):
    X = rng.normal(50, 3, (101, 6, 7))
    X[rng.random(X.shape) < 0.05] = np.nan
    return X


@pytest.mark.usefixtures("small_pieces")
class TestInPieces:
    @pytest.mark.parametrize("kind", KINDS)
    @pytest.mark.parametrize("axis", [0, (0, 2), 1, None])
    def test_statistics(self, store, X, rng, kind, axis):
        assert_close_stats(fastnorm.stats(store(kind, X), axis=axis), fastnorm.stats(X, axis=axis))
        if axis == 0:
            weights = rng.random(len(X))
            found = fastnorm.stats(store(kind, X), weights=store(kind, weights))
            assert_close_stats(found, fastnorm.stats(X, weights=weights))

    @pytest.mark.parametrize("kind", KINDS)
    @pytest.mark.parametrize(("method", "axis"), [("minmax", (0, 1)), ("robust", (0, 2))])
    def test_in_place_along_several_axes(self, store, X, kind, method, axis):
        source = store(kind, np.asfortranarray(X))
        result, scaler = fastnorm.fit_and_transform(source, method=method, axis=axis, out=source)
        assert result is source
        assert_allclose(
            source[:], fastnorm.fit_and_transform(X, method=method, axis=axis)[0], atol=1e-14
        )
        restored = scaler.inverse_transform(source)
        assert type(restored) is np.ndarray
        assert_allclose(restored, X, rtol=1e-14)

    @pytest.mark.parametrize("kind", ["memory", "memmap", "hdf5", "zarr"])
    @pytest.mark.parametrize("out_kind", ["memory", "memmap", "hdf5", "zarr"])
    def test_from_any_store_to_any_other(self, store, rng, kind, out_kind):
        X, out = rng.integers(0, 255, (101, 6, 7), np.uint8), np.zeros((101, 6, 7), "f4")
        out = out if out_kind == "memory" else store(out_kind, out, (30, 6, 3))
        fastnorm.standardize(X if kind == "memory" else store(kind, X), out=out)
        assert_allclose(out[:], (X - X.mean(0)) / X.std(0), atol=1e-6)

    def test_each_pass_reads_once_and_writes_whole_chunks(self, store, X):
        reads, writes = np.zeros(X.shape, int), []

        class Counted(h5py.Dataset):
            def read_direct(self, buffer, piece):
                reads[piece] += 1
                super().read_direct(buffer, piece)

            def __setitem__(self, piece, values):
                writes.append(piece)
                super().__setitem__(piece, values)

        fastnorm.standardize(
            Counted(store("hdf5", X).id), out=Counted(store("hdf5", X, (27, 3, 2)).id)
        )
        assert (reads == 2).all() and len(writes) > 1
        assert not any(
            part.start % size
            for piece in writes
            for part, size in zip(piece, (27, 3, 2), strict=True)
        )

    @pytest.mark.parametrize("trouble", ["ctrl-c", "torn write", "failed read"])
    def test_a_stopped_run_can_be_finished(self, store, X, trouble):
        expected, fitted = fastnorm.fit_and_transform(X)
        writes = []

        class Unreliable(h5py.Dataset):
            def read_direct(self, buffer, piece):
                if trouble == "failed read" and len(writes) in (2, 5):
                    writes.append(None)
                    raise OSError(errno.EIO, "cannot read")
                super().read_direct(buffer, piece)

            def __setitem__(self, piece, values):
                writes.append(piece)
                if trouble == "torn write" and len(writes) in (3, 6):
                    super().__setitem__(piece, -1.0)
                    raise OSError(errno.ENOSPC, "disk full")
                if trouble == "ctrl-c" and len(writes) in (2, 6):
                    signal.raise_signal(signal.SIGINT)
                super().__setitem__(piece, values)

        source, handler = Unreliable(store("hdf5", X).id), signal.getsignal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt if trouble == "ctrl-c" else OSError) as caught:
            fastnorm.standardize(source, out=source)
        error, state = caught.value, X.copy()
        assert (len(error.done), len(error.failed)) == (2, trouble == "torn write")
        assert_allclose(error.scaler.scale, fitted.scale, rtol=1e-14)
        for piece in error.done:
            state[piece] = expected[piece]
        for piece in error.failed:
            state[piece] = -1
        assert_allclose(source[:], state, atol=1e-14)

        with pytest.raises(type(error)) as caught:
            error.resume()
        assert caught.value.resume() is source and error.resume() is source
        assert_allclose(source[:], expected, atol=1e-14)
        assert signal.getsignal(signal.SIGINT) is handler

    def test_a_real_write_error_in_zarr(self, tmp_path, X):
        out = zarr.create_array(tmp_path / "out", shape=X.shape, dtype="f8", chunks=(10, 6, 7))
        (tmp_path / "out" / "c").mkdir()
        (obstacle := tmp_path / "out" / "c" / "4").touch()  # where a folder has to go
        with pytest.raises(OSError) as caught:
            fastnorm.standardize(X, out=out)
        assert caught.value.failed[0][0] == slice(40, 50)
        obstacle.unlink()
        assert_allclose(caught.value.resume()[:], fastnorm.standardize(X), atol=1e-14)


def test_unusable_out(store, X, tmp_path):
    source = store("memmap", X)
    with h5py.File(tmp_path / "locked.h5", "w") as file:
        file["X"] = X
    shifted = np.memmap(source.filename, "f8", "r+", source.offset - 8, X.shape)
    with h5py.File(tmp_path / "locked.h5") as file:
        for out, error, cause in [
            (file["X"], ValueError, "read-only"),
            (zarr.open_array(store("zarr", X).store, mode="r"), ValueError, "read-only"),
            (store("zarr", np.zeros(X.shape, int)), TypeError, "int64"),
            (store("hdf5", X[1:]), ValueError, "shape"),
            (source[::-1], ValueError, "partly overlaps"),
            (shifted, ValueError, "partly overlaps"),
        ]:
            with pytest.raises(error, match=cause):
                fastnorm.standardize(source, out=out)
    assert_array_equal(source, X)
    with pytest.raises(TypeError, match="masked"):
        fastnorm.standardize(np.ma.masked_invalid(X), out=store("zarr", X))


def test_an_empty_store(store):
    source = store("hdf5 contiguous", np.empty((0, 3)))
    assert fastnorm.stats(source).count.tolist() == [0] * 3
    assert fastnorm.Scaler([0] * 3, 1).transform(source).shape == (0, 3)


def test_memory_does_not_grow_with_the_data(tmp_path):
    fastnorm.set_num_threads(2)
    with h5py.File(tmp_path / "large.h5", "w") as file:
        source = file.create_dataset("X", (2_000_000, 20), "f8", chunks=(5000, 20))
        assert peak_bytes(lambda: fastnorm.standardize(source, out=source)) < 48 * 2**20


@pytest.mark.parametrize("kind", ["memory", "frame", "hdf5"])
def test_progress(store, capsys, kind):
    X = np.arange(200.0).reshape(50, 4)
    source = store(kind, X) if kind == "hdf5" else pd.DataFrame(X) if kind == "frame" else X
    fastnorm.standardize(source)
    assert not capsys.readouterr().err
    fastnorm.fit(source, progress=True).transform(source, progress=True)
    fastnorm.stats_from_batches([X], progress=True)
    shown = capsys.readouterr().err
    assert shown.count("statistics: 100%") >= 2 and "transform: 100%" in shown
