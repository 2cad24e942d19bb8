"""Exact quantiles from brackets: the same bits as selecting in memory, whatever the data."""

import dask.array as da
import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import fastnorm
from fastnorm._quantiles import brackets, routes, search
from fastnorm._sources.opening import open_source
from fastnorm._sources.source import ReadOptions
from fastnorm._sources.stores import regions

from ..helpers import assert_same_bits, peak_bytes

N = 60_000


@pytest.fixture(scope="module")
def X():
    rng, ramp = np.random.default_rng(0), np.arange(N, dtype=float)
    columns = [
        *(rng.normal(size=N), ramp, -ramp, np.sin(ramp * np.pi / 64), ramp % 2, 0 * ramp),
        np.where(rng.random(N) < 0.999, 5, rng.normal(size=N)),
        rng.standard_cauchy(N) ** 9,
        np.where(rng.random(N) < 0.999, np.nan, ramp),
        np.where(rng.random(N) < 0.3, rng.choice([np.inf, -np.inf, np.nan], N), ramp),
        1e15 + rng.integers(0, 300, N),
        rng.choice([-0.0, 0, 5e-324, -1e308, 1e308], N, p=[0.3, 0.3, 0.2, 0.1, 0.1]),
    ]
    return np.column_stack(columns)


@pytest.fixture(scope="module")
def expected(X):
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.warns(RuntimeWarning, match="feature 9 held"),
    ):
        patch.setattr(routes, "SHORT_FEATURE", N)
        patch.delattr(routes, "search_quantiles")
        scaler = fastnorm.fit(X, method="robust")
    low, median, high = np.nanpercentile(np.where(np.isinf(X), np.nan, X), [25, 50, 75], 0)
    assert_allclose(scaler.center, median, rtol=1e-14, atol=1e-30)
    expected = np.where(high > low, high - low, 1)
    expected[6] = np.ptp(X[:, 6])  # its quartiles coincide
    assert_allclose(scaler.scale, expected, rtol=1e-14)
    return scaler.to_dict()


@pytest.fixture
def readings(monkeypatch):
    """The brackets of each pass over the data."""
    seen = []

    def watched(reduce, *arguments, **sizes):
        return search.search_quantiles(lambda b: seen.append(b) or reduce(b), *arguments, **sizes)

    monkeypatch.setattr(routes, "search_quantiles", watched)
    return seen


def robust(data, **options):
    with pytest.warns(RuntimeWarning, match="feature 9 held"):
        return fastnorm.fit(data, method="robust", **options).to_dict()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("order", ["C", "F"])
def test_in_memory(X, expected, readings, simd, threads, order):
    fastnorm.set_num_threads(threads)
    assert robust(np.array(X, order=order)) == expected and len(readings) >= 2


@pytest.mark.parametrize("chunks", [(7001, 12), (N, 1), (20_000, 5)])
@pytest.mark.parametrize("kind", ["zarr", "dask"])
def test_any_chunking(X, expected, kind, chunks, monkeypatch):
    monkeypatch.setattr("fastnorm._sources.stores.regions.PIECE_BYTES", 1)
    data = (
        da.from_array(X, chunks) if kind == "dask" else zarr.create_array({}, data=X, chunks=chunks)
    )
    assert robust(data) == expected


def test_on_a_cluster(X, expected, client):
    assert robust(da.from_array(X, (9000, 5))) == expected


def test_brackets_that_miss(X, expected, readings, monkeypatch):
    def worst_sample(piece, rate):
        lowest = np.sort(piece.values.data, 0)[: int(rate * N)]
        return piece._replace(values=piece.values._replace(data=lowest))

    monkeypatch.setattr(brackets, "_sampled", worst_sample)
    assert robust(X) == expected
    assert len(readings) >= 3 and np.isinf(readings[2].bounds).any()


@pytest.mark.parametrize(("kept", "bins"), [(5000, 700_000), (5000, 100), (900, 20)])
def test_brackets_that_flood(X, expected, readings, monkeypatch, kept, bins):
    monkeypatch.setattr(search, "MAX_KEPT", kept)
    monkeypatch.setattr(search, "MAX_BINS", bins)
    assert robust(X) == expected and any(each.bins for each in readings)
    assert (len(readings[0].features) < X.shape[1]) == (kept == 900)  # in groups


def test_a_long_file_in_few_passes_and_little_memory(tmp_path, rng, readings):
    x = rng.standard_normal(13_000_001, "f4")
    with h5py.File(tmp_path / "long.h5", "w") as file:
        store, fitted = file.create_dataset("x", data=x, chunks=(100_000,)), []
        assert (
            peak_bytes(lambda: fitted.append(fastnorm.fit(store, method="robust"))) < x.nbytes / 2
        )
    assert_same_bits(fitted[0].center, np.float64(np.median(x)))
    assert len(readings) <= 3


def test_data_that_changes_between_passes_is_refused(X, monkeypatch):
    monkeypatch.setattr(search, "MAX_KEPT", 500)
    monkeypatch.setattr(search, "MAX_BINS", 12)  # so that one pass cannot be enough
    rng = np.random.default_rng(0)
    lazy = da.ones(N).map_blocks(
        lambda b: np.where(rng.random(len(b)) < 0.5, np.nan, rng.random(len(b)))
    )
    with pytest.raises(ValueError, match="changed between"):
        fastnorm.fit(lazy, method="robust")


def test_selecting_any_number_of_ranks(rng):
    values, ranks = rng.normal(size=2000), rng.integers(0, 1000, (2, 40))
    expected = np.take_along_axis(np.sort(values.reshape(2, -1)), ranks, 1)
    assert_same_bits(search.select(values.reshape(2, -1), np.array([1000, 1000]), ranks), expected)


def test_a_spread_that_is_rounding_noise():
    steps = np.diff(np.arange(100) * 0.1)
    assert fastnorm.fit(steps, method="robust").constant
    assert_allclose(fastnorm.fit(np.r_[steps, 5], method="robust").scale, 4.9)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-30), (1e9, 1), (1.7e9, 1e-3), (1e14, 1)])
def test_a_small_spread_that_is_real(rng, offset, unit):
    x = offset + unit * rng.integers(0, 100, 1000)
    assert_allclose(fastnorm.fit(x, method="robust").scale, 50 * unit, 0.1)


@pytest.mark.parametrize(
    "x", [np.r_[1_700_000_000 + np.arange(1000), 0], np.r_[101325 + np.arange(100) % 3, 99999999]]
)
def test_whole_numbers_with_an_outlier_are_no_noise(x):
    assert fastnorm.fit(x, method="robust").scale == np.ptp(np.percentile(x, [25, 75]))


def test_chunks_without_the_wanted_features_are_not_read(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(regions, "PIECE_BYTES", 40_000)
    monkeypatch.setattr(search, "MAX_KEPT", 20_000)
    X, reads = rng.normal(size=(500, 400)), []

    class Counted(h5py.Dataset):
        def read_direct(self, buffer, piece):
            reads.append(buffer.size)
            super().read_direct(buffer, piece)

    with h5py.File(tmp_path / "wide.h5", "w") as file:
        result = fastnorm.fit(
            Counted(file.create_dataset("X", data=X, chunks=(500, 10)).id), method="robust"
        )
    assert result.to_dict() == fastnorm.fit(X, method="robust").to_dict()
    assert X.size <= sum(reads) <= 1.5 * X.size


@pytest.mark.parametrize("percents", [[50], [0, 100], [99.8, 1, 50, 1, 25], np.arange(101)])
@pytest.mark.parametrize("container", [np.array, lambda X: da.from_array(X, (9000, 5)), csr_array])
@pytest.mark.parametrize("rows", [1, 700, N])
def test_any_ranks(X, percents, container, rows):
    X = X[:rows, :8]
    result = routes.find_quantiles(open_source(container(X), ReadOptions()), percents)
    expected = np.percentile(X, percents, 0)
    assert_allclose(result.below + result.rise, expected, rtol=1e-9, atol=1e-14)
    assert_same_bits(result.below, np.percentile(X, percents, 0, method="lower") + 0.0)


@pytest.mark.parametrize("kept", [6_000_000, 130_000, 100_000, 70_000, 20_000, 5000])
def test_five_percentiles_take_no_more_passes_than_three(rng, readings, monkeypatch, kept):
    monkeypatch.setattr(search, "MAX_KEPT", kept)
    monkeypatch.setattr(np.random, "default_rng", lambda: np.random.Generator(np.random.PCG64(0)))
    X = rng.normal(size=(N, 4))
    fastnorm.fit(X, method="robust")
    three = len(readings)
    result = fastnorm.percentiles(X, five := [1, 25, 50, 75, 99])
    assert 2 <= len(readings) - three <= three
    assert_allclose(result, np.percentile(X, five, 0), 1e-12)


@pytest.mark.parametrize("options", [{"method": "mad"}, {"winsorize": (5, 99.9)}], ids=str)
def test_other_fits_agree_by_either_route(X, readings, monkeypatch, simd, options):
    with pytest.warns(RuntimeWarning, match="feature 9 held"):
        result = [
            fastnorm.fit(data, **options).to_dict() for data in (X, da.from_array(X, (9000, 5)))
        ]
        searched = len(readings)
        monkeypatch.setattr(routes, "SHORT_FEATURE", N)
        assert result == [fastnorm.fit(X, **options).to_dict()] * 2
    assert len(readings) == searched >= 4
