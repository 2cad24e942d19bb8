"""What is particular to groups on data that is not a table in memory. The contract has the rest."""

import dask.array as da
import dask.dataframe as dd
import distributed
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastnorm
from fastnorm._sources.stores import regions
from fastnorm._sources.stores import store_source as source

from ..helpers import assert_close_stats, peak_bytes


@pytest.fixture
def sales(rng):
    days = pd.date_range("2024-01-01", periods=7)
    frame = pd.DataFrame({"day": rng.choice(days, 3000), "store": rng.choice(list("abc"), 3000)})
    return frame.assign(sold=rng.normal(9, 2, 3000), stock=rng.integers(99, size=3000))


def by_pandas(frame, by, columns=("sold", "stock")):
    by_group = frame.groupby(by)[list(columns)]
    return (frame[list(columns)] - by_group.transform("mean")) / by_group.transform("std", ddof=0)


def test_a_data_set_that_is_partitioned_by_its_key(sales, tmp_path):
    sales.to_parquet(tmp_path, partition_cols=["store"], index=False)
    expected = fastnorm.stats(sales, by=["store", "day"])
    for data in (
        ds.dataset(tmp_path, partitioning="hive"),
        pl.scan_parquet(tmp_path, hive_partitioning=True),
        dd.read_parquet(tmp_path),
    ):
        actual = fastnorm.stats(data, by=["store", "day"])
        assert actual.groups == expected.groups
        assert_close_stats(actual, expected)


def test_a_lazy_transform_reads_nothing(sales):
    grouped, reads = fastnorm.fit(sales, by=["store", "day"]), []

    def read(part):
        reads.append(len(part))
        return part

    frames = (
        pl.from_pandas(sales).lazy().map_batches(read),
        dd.from_pandas(sales, 3).map_partitions(read, meta=sales[:0]),
    )
    for frame in frames:
        reads.clear()
        result = grouped.transform(frame)
        assert type(result) is type(frame) and not reads
        actual = result.collect().to_pandas() if frame is frames[0] else result.compute()
        assert_allclose(actual[["sold", "stock"]], by_pandas(sales, ["store", "day"]), atol=1e-13)
        assert sum(reads) == len(sales) and list(actual) == list(sales)


def test_a_polars_query_may_go_on(sales):
    lazy = pl.from_pandas(sales).lazy().drop("day")
    scaled = fastnorm.standardize(lazy, by="store", columns=["sold", "stock"])
    actual = scaled.filter(pl.col("store") == "b").slice(5, 50).select("sold")
    expected = by_pandas(sales, "store").sold[sales.store == "b"][5:55]
    for engine in ("in-memory", "streaming"):
        assert_allclose(actual.collect(engine=engine)["sold"], expected, atol=1e-13)


def test_on_a_cluster(client, sales, rng):
    frame = dd.from_pandas(sales.drop(columns="store").set_index("day"), 5)
    Z, grouped = fastnorm.fit_and_transform(frame, by="day")
    assert_allclose(Z.compute(), by_pandas(frame.compute(), "day"), atol=1e-13)
    assert len(grouped) == 7 and len(client.scheduler_info()["workers"]) == 2

    X, by = rng.normal(5, 2, (900, 6)), rng.integers(40, size=900)
    array, labels = da.from_array(X, (100, 4)), da.from_array(by, 130)
    with distributed.get_task_stream() as stream:
        assert_close_stats(fastnorm.stats(array, by=labels), fastnorm.stats(X, by=by))
    assert len(stream.data) >= array.npartitions
    grouped = fastnorm.fit(X, by=by)
    assert_array_equal(grouped.transform(array, labels).compute(), grouped.transform(X, by))
    unseen = grouped.transform(array, labels + 1)
    with pytest.raises(ValueError, match="group 40 was not seen"):
        unseen.compute()


def test_memory_does_not_grow_with_the_examples(tmp_path, monkeypatch, rng):
    """Not even by a byte for each, with the labels on disk too."""
    monkeypatch.setattr(source, "ANNOTATED_PIECE_VALUES", 20_000)
    monkeypatch.setattr(regions, "PIECE_BYTES", 160_000)
    monkeypatch.setattr("fastnorm._groups.labels.SCANNED_LABELS", 20_000)

    def peak(n):
        with h5py.File(tmp_path / f"{n}.h5", "w") as file:
            file["X"], file["by"] = rng.normal(size=(n, 2)), rng.integers(50, size=n)
            X, by = file["X"], file["by"]
            return peak_bytes(lambda: fastnorm.fit(X, by=by).transform(X, by, out=X))

    assert peak(1_100_000) < peak(100_000) + 500_000


class FullDisk(h5py.Dataset):
    writes = 0

    def __setitem__(self, region, values):
        self.writes += 1
        super().__setitem__(region, values * (self.writes != 3))
        if self.writes == 3:
            raise OSError("no space left")


def test_an_interrupted_run_resumes(tmp_path, monkeypatch, rng):
    monkeypatch.setattr(regions, "PIECE_BYTES", 2000)
    values, by = rng.normal(5, 2, (500, 3)), rng.choice([b"x", b"y"], 500)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["X"], file["by"] = values, by
        X = FullDisk(file["X"].id)
        with pytest.raises(OSError, match="no space") as caught:
            fastnorm.standardize(X, by=file["by"], out=X)
        assert len(caught.value.done) == 2 and caught.value.scaler.groups == ("x", "y")
        assert caught.value.resume() is X
        assert_allclose(X[...], by_pandas(pd.DataFrame(values), by, range(3)), atol=1e-13)


def test_labels_in_the_file_that_is_overwritten(tmp_path, monkeypatch, rng):
    monkeypatch.setattr(regions, "PIECE_BYTES", 2000)
    values = np.asfortranarray(np.c_[rng.integers(1, 4, 500), rng.normal(size=(500, 2))])
    np.save(tmp_path / "X.npy", values)
    X = np.load(tmp_path / "X.npy", "r+")
    fastnorm.standardize(X, by=X[:, 0], out=X)
    assert_allclose(X, fastnorm.standardize(values, by=values[:, 0]), atol=1e-13)


@pytest.fixture(params=["in memory", "on Dask"])
def heat(rng, request):
    coords = {"time": pd.date_range("2001", "2006-12-31"), "city": ["Oslo", "Rome"]}
    season = 10 * np.cos(np.arange(len(coords["time"])) / 58)
    values = season + rng.normal([[5], [15]], 2, (2, len(season)))
    array = xr.DataArray(values, coords, ("city", "time"), "heat")
    return array.chunk(time=500, city=1) if request.param == "on Dask" else array


def test_a_monthly_climatology(heat):
    base, later = heat.sel(time=slice("2001", "2004")), heat.sel(time=slice("2005", None))
    climate = fastnorm.from_dict(fastnorm.fit(base, dim="time", by="time.month").to_dict())
    anomaly = climate.transform(later)
    months = base.compute().groupby("time.month")
    expected = (later.compute().groupby("time.month") - months.mean()).groupby("time.month")
    expected = (expected / months.std()).drop_vars("month")
    assert climate.groups == tuple(range(1, 13)) and anomaly.chunks == later.chunks
    xr.testing.assert_allclose(anomaly, expected, atol=1e-13)
    for part in ({"city": [1]}, {"time": 40}, {"time": 40, "city": 1}):
        xr.testing.assert_equal(climate.transform(later[part].T), anomaly[part].T)
    members = later.expand_dims(member=3)
    xr.testing.assert_equal(climate.transform(members), anomaly.expand_dims(member=3))


def test_labels_of_a_data_array(heat):
    season = heat.time.dt.season
    expected = fastnorm.standardize(heat.values, axis=1, by=season.values)
    named = heat.assign_coords(part=season)
    for by in ("time.season", "part", season, season[::-1], season.values):
        assert_allclose(fastnorm.standardize(named, dim="time", by=by), expected, atol=1e-13)
    both = fastnorm.stats(heat, dim=..., by=["city", "time.year"])
    assert both.groups[0] == ("Oslo", 2001)
    assert_allclose(both.mean, heat.groupby("time.year").mean().values.ravel())
    with pytest.raises(ValueError, match="missing coordinate 'time.moon'"):
        fastnorm.fit(heat, dim="time", by="time.moon")
    with pytest.raises(ValueError, match="'city', but can only lie along"):
        fastnorm.fit(heat, dim="time", by="city")


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("method", ["standard", "minmax", "robust"])
def test_sparse_columns_as_examples_into_a_dense_result(rng, form, method):
    X, by = rng.poisson(0.7, (20, 300)) * 1.0, rng.integers(4, size=300)
    actual = fastnorm.fit_and_transform(
        form(X), axis=1, by=by, method=method, out=np.empty(X.shape)
    )
    assert_allclose(
        actual[0], fastnorm.fit_and_transform(X, axis=1, by=by, method=method)[0], atol=1e-13
    )


def test_an_unloaded_column_of_labels_is_refused(sales):
    frame = dd.from_pandas(sales, 2)
    for data, by in (frame, frame.store), (pl.from_arrow(pa.table(sales)).lazy(), pl.col("store")):
        with pytest.raises(TypeError, match="by= must name a column"):
            fastnorm.fit(data, by=by, columns="sold")


def test_labels_that_dask_cannot_match_to_its_rows():
    frame = pd.DataFrame({"v": [1.0, 100, 3, 300], "g": list("abab")}, index=[3, 2, 1, 0])
    lazy = dd.from_pandas(frame, 2)  # it sorts the rows
    with pytest.raises(TypeError, match="by= must name a column"):
        fastnorm.fit(lazy[["v"]], by=frame.g)
    with pytest.raises(ValueError, match="by has unknown chunk sizes"):
        fastnorm.fit(lazy.v.to_dask_array(True), by=lazy.v.values)
    assert fastnorm.fit(lazy, by="g").center.tolist() == [[2], [200]]


def test_plain_labels_do_not_choose_among_dimensions():
    array = xr.DataArray([1.0, 3, 10, 30], {"g": ("time", [0, 0, 1, 1])}, "time")
    grouped, members = fastnorm.fit(array, dim="time", by="g"), array.expand_dims(member=4)
    for by in ([0, 0, 1, 1], array.g.values, pd.Index(array.g)):
        with pytest.raises(ValueError, match="could run along any of 'member', 'time'"):
            grouped.transform(members, by)
    for by in (array.g, np.tile(array.g, (4, 1))):
        assert grouped.transform(members, by).values.tolist() == [[-1, 1, -1, 1]] * 4


def test_a_selected_scaler_keeps_its_dimensions(heat):
    grouped = fastnorm.fit(heat, dim="time", by="time.month")
    assert grouped.select([1]).transform(heat[1:]).equals(grouped.transform(heat)[1:])
    with pytest.raises(ValueError, match="unknown label"):
        grouped.select([1]).transform(heat[:1])
