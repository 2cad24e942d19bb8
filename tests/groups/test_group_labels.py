"""A group's label means the same in whichever container, order or file it comes."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastnorm

X = np.array([1.0, 3, 100, 300])


@pytest.fixture
def d():
    return pd.DataFrame({"k": list("aabb"), "v": X})


@pytest.mark.parametrize("rows", [[0, 2, 1, 3], [3, 2, 1, 0], [2, 0, 3], [0, 2, 2, 1, 3, 3]])
@pytest.mark.parametrize(
    "index",
    [range(4), list("wxyz"), pd.date_range("2020", periods=4), [[1, 1, 2, 2], list("pqpq")]],
    ids=["range", "text", "dates", "levels"],
)
@pytest.mark.parametrize("columns", ["v", ["v"]], ids=["series", "frame"])
def test_a_series_of_labels_goes_by_index_as_in_groupby(d, rows, index, columns):
    d.index = index
    data = d[columns].iloc[rows]
    expected = data - data.groupby(d.k).transform("mean")
    Z, grouped = fastnorm.fit_and_transform(data, by=d.k, scale=False)
    assert Z.equals(expected) and grouped.transform(data, d.k).equals(expected)
    assert grouped.inverse_transform(Z, d.k).equals(data)


@pytest.mark.parametrize("index", [[7, 8, 9, 10], [1, 2, 3, 4], [0, 0, 1, 1], list("wxyz")])
@pytest.mark.parametrize("name", ["by", "weights"])
def test_an_index_that_cannot_be_matched_is_refused(d, index, name):
    data, series = d[["v"]].iloc[[0, 2, 1, 3]], pd.Series([1, 2, 1, 2], index)
    with pytest.raises(ValueError, match=rf"index of {name} differs.*{name}\.to_numpy\(\)"):
        fastnorm.standardize(data, **{name: series})
    by_position = fastnorm.standardize(data, **{name: series.to_numpy()})
    assert_allclose(fastnorm.standardize(data.to_numpy(), **{name: series}), by_position)


def test_weights_go_by_index(d):
    weights, data = pd.Series([1, 0, 0, 0]), d[["v"]][::-1]
    assert fastnorm.fit(data, weights=weights).center == 1
    assert fastnorm.stats(data.v, weights=weights).mean == 1
    assert fastnorm.fit(data, by=[0] * 4, weights=weights).center == 1
    assert fastnorm.fit(data, weights=weights.to_numpy()).center == 300


@pytest.mark.parametrize("unseen", ["error", "pooled"])
@pytest.mark.parametrize(
    ("fitted", "served", "named"),
    [
        (["7", "B8"], 7, "7 .* '7'"),
        (["007", "B8"], 7, "7 .* '007'"),
        (["7", "B8"], 9, "9 .* '7'"),
        ([7, "B8"], "7", "'7' .* 7"),
        (["7", "B8"], 7.0, "7 .* '7'"),
        ([7, 8], "7", "'7' .* 7"),
        ([False, True], 1, "1 .* False"),
        ([0, 1], False, "False .* 0"),
        ([False, True], "True", "'True' .* False"),
    ],
)
def test_a_key_that_changed_its_type(fitted, served, named, unseen):
    grouped = fastnorm.fit(X, by=[label for label in fitted for _ in range(2)])
    with pytest.raises(ValueError, match=f"label {named} was: .*changed their type"):
        grouped.transform([1.0], by=[served], unseen=unseen)


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_file_that_lacks_the_keys_that_made_them_text(read):
    train = read(io.StringIO("store,day,v\n7,1,1\n7,1,3\nB8,1,100\nB8,1,300\n"))
    today = read(io.StringIO("store,day,v\n7,1,3\n"))
    for by in ("store", ["store", "day"]):
        with pytest.raises(ValueError, match="7.*'7'"):
            fastnorm.fit(train, by=by, columns="v").transform(today, unseen="pooled")


def test_a_new_label_of_a_known_kind_is_only_new():
    grouped = fastnorm.fit(X, by=[7, 7, "B8", "B8"])
    assert grouped.transform([101] * 3, by=[9, "9", None], unseen="pooled").tolist() == [0] * 3


def test_a_key_of_another_width(d):
    grouped = fastnorm.fit(d.assign(j=1), by=["k", "j"])
    with pytest.raises(ValueError, match="1 label.*fitted with 2"):
        grouped.transform(d[["v"]], by=d.k, unseen="pooled")


def from_polars(labels, dtype):
    return pa.table(pl.DataFrame({"k": pl.Series(labels, dtype=dtype)}))["k"]


BLANK = ["", "", None, None]


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        (pa.array(BLANK, pa.string_view()), ("", None)),
        (pa.array([b"", b"", None, None], pa.binary_view()), ("", None)),
        (
            pa.chunked_array(
                [
                    pa.array(["b", "b"]).dictionary_encode(),
                    pa.array([None, None], pa.string()).dictionary_encode(),
                ]
            ),
            ("b", None),
        ),
        *((from_polars(BLANK, t), ("", None)) for t in (pl.String, pl.Categorical, pl.Enum([""]))),
        (pd.Series(BLANK, dtype=pd.ArrowDtype(pa.string_view())), ("", None)),
        (pd.Series(list("aabb")).array, ("a", "b")),
        *((pd.array(BLANK, t), ("", None)) for t in ("string", "category", object)),
        (pd.array([5, 5, None, None], "Int64"), (5, None)),
        (pd.array([5, 5, 6, 6], "Int64"), (5, 6)),
        (pd.array([True, True, None, None], "boolean"), (True, None)),
        (pd.array([5, 5, None, None], "int8[pyarrow]"), (5, None)),
        (pd.Index(list("aabb")), ("a", "b")),
        (pd.MultiIndex.from_arrays([list("aaaa"), [1, 1, None, None]]), (("a", 1), ("a", None))),
    ],
)
def test_containers_of_labels(by, groups):
    Z, grouped = fastnorm.fit_and_transform(X, by=by)
    assert repr(grouped.groups) == repr(groups)
    assert Z.tolist() == grouped.transform(X, by).tolist() == [-1, 1, -1, 1]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_an_arrow_table_from_polars(dtype):
    table = pa.table({"k": from_polars(BLANK, dtype), "v": X})
    assert fastnorm.standardize(table, by="k")["v"].to_pylist() == [-1, 1, -1, 1]


def test_a_group_of_one_keeps_its_center():
    data = pd.DataFrame({"k": list("abb"), "v": [5e9, 1, 3]})
    Z, grouped = fastnorm.fit_and_transform(data, by="k", ddof=1)
    assert_allclose(Z.v, [0, -(0.5**0.5), 0.5**0.5])
    assert_allclose([grouped["a"].center, grouped["a"].scale], [[5e9], [data.v.std()]])


@pytest.mark.parametrize("method", ["standard", "minmax", "maxabs", "robust"])
def test_a_group_without_values_gives_nan_unless_it_is_pooled(d, method):
    data = d.assign(w=[np.nan, np.nan, 4e9, 6e9])
    with pytest.warns(RuntimeWarning, match="^feature 'w' of group 'a' .* results are NaN$"):
        grouped = fastnorm.fit(data, by="k", method=method)
    later = data.assign(w=[4e9, 6e9] * 2)
    expected = fastnorm.fit_and_transform([4e9, 6e9], method=method)[0].tolist()
    assert_allclose(grouped.transform(later).w, [np.nan, np.nan, *expected], 0)
    assert grouped.transform(later, unseen="pooled").w.tolist() == expected * 2
    row = np.array([1.0, 6e9])
    assert np.isnan(grouped.transform(row, "a")[1])
    assert grouped.transform(row, "a", "pooled")[1] == expected[1]
    assert grouped.inverse_transform(np.array(expected), "a", "pooled")[1] == 6e9


def test_the_levels_of_a_multiindex_go_by_name():
    index = pd.MultiIndex.from_arrays([[0, 0, 1, 1], [1, 1, 0, 0]], names=["store", "item"])
    grouped = fastnorm.from_dict(fastnorm.fit(X, by=index).to_dict())
    assert grouped.by == ("store", "item")
    assert_allclose(grouped.transform(X, by=index.swaplevel()), [-1, 1, -1, 1])
    assert_allclose(grouped.transform(X, by=index.set_names([None, None])), [-1, 1, -1, 1])
