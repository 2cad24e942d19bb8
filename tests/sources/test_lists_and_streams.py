"""Series of fixed-length lists, and Arrow streams, beyond what test_contract.py asks of them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm
from fastnorm._sources.stores import regions

from ..helpers import assert_close_stats, peak_bytes
from .kinds import OnlyAStream, as_lists


def in_pandas(lists):
    return pd.Series(pd.arrays.ArrowExtensionArray(lists), np.arange(len(lists))[::-1], name="e")


def in_polars(lists):
    return pl.Series("e", pa.concat_arrays([lists]))  # an old Polars cannot take a slice with nulls


HOLDERS = {
    "Arrow": lambda lists: lists,
    "Arrow in chunks": lambda lists: pa.chunked_array([lists[:1], lists[1:]]),
    "Polars": in_polars,
    "Polars in chunks": lambda lists: in_polars(lists[:1]).append(in_polars(lists[1:])),
    "pandas": in_pandas,
}
every_holder = pytest.mark.parametrize("held", HOLDERS.values(), ids=HOLDERS)


@every_holder
@pytest.mark.parametrize("kind", [pa.int16(), pa.float32()], ids=str)
def test_nulls_stay_nulls(held, kind):
    rows = [[9, 9], [1, 10], None, [3, None], [None, 30]]
    series = held(pa.array(rows, pa.list_(kind, 2))[1:])
    Z = fastnorm.standardize(series)
    assert type(Z) is type(series) and getattr(Z, "name", "e") == "e"
    assert pl.Series(Z).to_list() == [[-1, -1], None, [1, None], [None, 1]]
    assert pl.Series(Z).dtype == pl.Array(pl.Float64 if kind == pa.int16() else pl.Float32, 2)
    assert not isinstance(Z, pd.Series) or Z.index.equals(series.index)


@every_holder
def test_numbers_under_a_null_list_do_not_count(held):
    values, nulls = pa.array([1.0, 1e9, 3]), pa.array([False, True, False])
    series = held(pa.FixedSizeListArray.from_arrays(values, 1, mask=nulls))
    assert pl.Series(fastnorm.standardize(series)).to_list() == [[-1], None, [1]]


@every_holder
def test_lists_of_lists(held):
    rows = [[[1, 10], [0, 0]], [[3, 30], None], None, [None, [2, 4]]]
    series = held(pa.array(rows, pa.list_(pa.list_(pa.int8(), 2), 2)))
    Z, scaler = fastnorm.fit_and_transform(series)
    assert scaler.center.tolist() == [[2, 20], [1, 2]]
    gap = [None, None] if isinstance(Z, pl.Series) else None
    assert pl.Series(Z).to_list() == [[[-1, -1], [-1, -1]], [[1, 1], gap], None, [gap, [1, 1]]]


@every_holder
def test_they_are_read_where_they_lie(rng, held, monkeypatch):
    monkeypatch.setattr(regions, "PIECE_BYTES", 2**18)
    X = rng.standard_normal((20_000, 64), "f4")
    series, expected = held(as_lists(X)), fastnorm.stats(X)
    assert_close_stats(fastnorm.stats(series), expected)
    before = pa.total_allocated_bytes()
    assert peak_bytes(lambda: fastnorm.stats(series)) < X.nbytes / 4
    assert pa.total_allocated_bytes() == before


@every_holder
def test_other_axes_and_no_rows(rng, held):
    X = rng.normal(size=(5, 8))
    Z = fastnorm.standardize(held(as_lists(X)), axis=1, dtype="f4")
    assert_array_equal(pl.Series(Z).to_numpy(), fastnorm.standardize(X, axis=1, dtype="f4"))
    assert len(fastnorm.fit(X).transform(held(as_lists(X))[:0])) == 0


def test_by_a_level_of_the_index(rng):
    X, episodes = rng.normal(size=(9, 2)), np.arange(9) // 3
    series = in_pandas(as_lists(X)).set_axis(pd.Index(episodes, name="episode"))
    Z, grouped = fastnorm.fit_and_transform(series, by="episode")
    assert_array_equal(Z.to_list(), fastnorm.standardize(X, by=episodes))
    assert grouped.transform(series[4:]).equals(Z[4:])


def test_from_parquet_and_inside_a_lazy_query(rng, tmp_path):
    X, path = rng.normal(size=(300, 8)), tmp_path / "embeddings.parquet"
    pyarrow.parquet.write_table(pa.table({"e": as_lists(X)}), path, row_group_size=70)
    scaler = fastnorm.fit(pyarrow.parquet.read_table(path)["e"])
    scaled = pl.col("e").map_batches(scaler.transform, pl.Array(pl.Float64, 8))
    found = pl.scan_parquet(path).select(scaled).collect()["e"].to_numpy()
    assert_allclose(found, (X - X.mean(0)) / X.std(0), atol=1e-14)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (pl.Series([[1, 2], [3, 4]]), r"list\.to_array"),
        (pa.array([[1, 2], [3, 4]]), r"pyarrow\.list_"),
        (pl.DataFrame({"e": np.ones((2, 2))}), "on its own, as a series"),
        (pl.Series([["a"], ["b"]], dtype=pl.Array(pl.String, 1)), "convert it to numbers$"),
        (pl.Series([[[1], [2, 3, 4]]], dtype=pl.Array(pl.List(pl.Int8), 2)), r"list\.to_array"),
        (pa.array([[[1], [2, 3, 4]]], pa.list_(pa.list_(pa.int8()), 2)), r"pyarrow\.list_"),
        (pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 2))), "to_numpy_ndarray"),
        (as_lists(np.ones((2, 2))).to_pandas(), "dtype_backend='pyarrow'"),
        (pd.DataFrame({"e": [[1, 2], [3]], "x": 1}), "cells hold lists"),
    ],
)
def test_other_lists_are_refused(data, words):
    with pytest.raises(TypeError, match=words):
        fastnorm.stats(data)


@pytest.fixture
def table(rng):
    whole = pa.table({"a": rng.normal(size=90), "k": list("pq") * 45, "b": np.arange(90)})
    return pa.Table.from_batches(whole.to_batches(20))


def test_a_stream_that_can_be_read_once(table):
    for held in (lambda reader: reader, OnlyAStream):
        found = fastnorm.stats(held(table.to_reader()), by="k")
        assert_close_stats(found, fastnorm.stats(table, by="k"))
    reader = table.to_reader()
    with pytest.raises(ValueError, match=r"pyarrow\.table"):
        fastnorm.fit(reader, columns=["a"], method="robust")
    assert fastnorm.stats_from_batches(reader, columns=["a"]).count == 90  # none was lost
    with pytest.raises(ValueError, match="same rows twice"):
        fastnorm.fit(OnlyAStream(table.to_reader()), columns=["a"], method="mad")
    weighted = table.append_column("w", [np.arange(90)])
    found = fastnorm.stats(weighted.to_reader(), columns=["a"], weights="w")
    assert_close_stats(found, fastnorm.stats(table, columns=["a"], weights=np.arange(90)))


def test_a_stream_of_one_column_is_refused(table):
    with pytest.raises(TypeError, match="chunked_array"):
        fastnorm.stats(OnlyAStream(table["a"]))
