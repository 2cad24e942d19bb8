"""Quantiles of 8- and 16-bit integers come from one pass that counts them."""

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import fastnorm
from fastnorm._quantiles import routes
from fastnorm._sources.stores import regions

from ..helpers import peak_bytes
from ..scaling import sweep

Q = [0, 0.1, 1, 50, 99.8, 100]
TYPES = ["u1", "i1", "?", "u2", "i2", ">u2", ">i2"]


@pytest.fixture
def counted(monkeypatch):
    """`percentiles`, with every other way to them taken away."""

    def call(X, **options):
        with monkeypatch.context() as patch:
            patch.delattr(routes, "search_quantiles")
            patch.delattr(routes, "_select_in_copies")
            return fastnorm.percentiles(X, Q, **options)

    return call


def drawn(rng, shape, dtype):
    """With both ends of the type, and many ties."""
    values = rng.integers(-(2**15), 2**16, shape) >> rng.integers(0, 16, shape)
    values.flat[:4] = -1, 2**15, 2**15 - 1, 127
    return values % 2 == 0 if dtype == "?" else values.astype(dtype)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("features", [1, 3, 9, 70])
@pytest.mark.parametrize("layout", sweep.LAYOUTS)
def test_in_memory(rng, counted, passes, layout, features, threads):
    fastnorm.set_num_threads(threads)
    for dtype in TYPES[features % 3 :: 3] if features > 3 else TYPES:
        X, axis = sweep.LAYOUTS[layout](8200 if features > 1 else 200_000, features, dtype)
        X[...] = drawn(rng, X.shape, dtype)
        passes()
        result = counted(X, axis=axis)
        assert passes() == 1
        assert_array_equal(result, fastnorm.percentiles(X.astype("f4"), Q, axis=axis))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("step", [1, -2])
def test_rows_that_clash_in_the_cache(rng, counted, dtype, step):
    """They are counted a row at a time, and all others a feature at a time."""
    X = np.empty((16_400, 512), dtype)[::step, ::step][:8200, :75]
    X[...] = drawn(rng, X.shape, dtype)
    assert_array_equal(counted(X), fastnorm.percentiles(X.astype("f4"), Q))


@pytest.mark.parametrize("dtype", ["u1", "i2"])
@pytest.mark.parametrize("shape", [(9000, 1), (9000, 12), (12,)], ids=str)
def test_with_entries_left_out(rng, counted, dtype, shape):
    X, where = drawn(rng, (9000, 12), dtype), rng.random(shape) < 0.7
    where[:2000] &= where.ndim == 1
    expected = fastnorm.percentiles(np.where(where, X, np.nan), Q)
    assert_array_equal(counted(X, where=where), expected)


def test_many_images_need_no_histogram_each(rng, counted):
    images = drawn(rng, (300, 96, 96), "u2")
    assert peak_bytes(lambda: counted(images, axis=(1, 2))) < 300 * 2**16 / 4


@pytest.mark.parametrize("dtype", ["u1", "i2"])
def test_a_file_is_read_once(rng, counted, tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(regions, "PIECE_BYTES", 20_000)
    X, reads = drawn(rng, (40_000, 5), dtype), []

    class Counted(h5py.Dataset):
        def read_direct(self, buffer, piece):
            reads.append(buffer.size)
            super().read_direct(buffer, piece)

    with h5py.File(tmp_path / "X.h5", "w") as file:
        result = counted(Counted(file.create_dataset("X", data=X, chunks=(3000, 2)).id))
    assert sum(reads) == X.size and len(reads) > 5
    assert_array_equal(result, fastnorm.percentiles(X.astype("f4"), Q))


def test_columns_of_several_types(rng, counted):
    frame = pd.DataFrame({name: drawn(rng, 9000, name) for name in ("u1", "i1", "?", "i2")})
    expected = fastnorm.percentiles(frame.to_numpy("f8"), Q)
    for data in (frame, pl.from_pandas(frame), pl.from_pandas(frame).lazy()):
        assert_array_equal(counted(data), expected)


def test_dask_blocks_may_be_empty_or_of_another_type_than_declared(rng, counted):
    X = drawn(rng, (9000, 3), "u1")
    lazy = da.from_array(X, ((4000, 0, 5000), (2, 1)))
    assert_array_equal(counted(lazy), fastnorm.percentiles(X * 1.0, Q))
    halved = lazy.map_blocks(lambda block: block / 2, dtype="u1")
    assert_array_equal(fastnorm.percentiles(halved, Q), fastnorm.percentiles(X / 2, Q))
