"""What has labels is matched by them, or refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm

from .. import strategies

ROWS = 12
INDEXES = {
    "numbers": pd.RangeIndex(ROWS),
    "text": pd.Index(list("abcdefghijkl")),
    "dates": pd.date_range("2020", periods=ROWS),
    "levels": pd.MultiIndex.from_product([list("xyz"), range(4)], names=["u", "v"]),
    "repeated": pd.Index([0, 1, 2] * 4),
}
HOLDERS = {
    "Series": lambda series: series,
    "frame": lambda series: series.to_frame("x"),
    "DataArray": lambda series: xr.DataArray(series, dims="row"),
}
CALLS = {
    "by": [
        lambda X, by: fastnorm.stats(X, by=by).mean,
        lambda X, by: fastnorm.percentiles(X, 50, by=by),
        lambda X, by: fastnorm.standardize(X, by=by),
        lambda X, by: fastnorm.fit(X, by=by).inverse_transform(X, by=by),
        lambda X, by: fastnorm.standardize_ewm(X, 3, by=by),
    ],
    "weights": [
        lambda X, weights: fastnorm.stats(X, weights=weights).mean,
        lambda X, weights: fastnorm.standardize(X, weights=weights),
    ],
    "where": [
        lambda X, where: fastnorm.stats(X, where=where).mean,
        lambda X, where: fastnorm.standardize(X, where=where),
    ],
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("index", INDEXES)
@given(data=st.data())
def test_shuffling_an_argument_changes_nothing_or_is_refused(name, index, data):
    rng, labels = data.draw(strategies.generators), INDEXES[index]
    holder = "DataArray" if name == "where" else data.draw(st.sampled_from(list(HOLDERS)))
    X = HOLDERS[holder](pd.Series(rng.normal(size=ROWS), labels))
    values = rng.permutation(ROWS) % 3
    argument = pd.Series(values > 0 if name == "where" else values, labels)
    call, shuffled = data.draw(st.sampled_from(CALLS[name])), argument.iloc[rng.permutation(ROWS)]
    if holder == "DataArray" and data.draw(st.booleans()):
        shuffled = HOLDERS[holder](shuffled)
    if index != "repeated":
        assert_array_equal(call(X, shuffled), call(X, argument.to_numpy()))
    else:
        with pytest.raises(ValueError, match="to_numpy|twice"):
            call(X, shuffled)


@given(st.data())
def test_shuffling_the_features_changes_nothing(data):
    """Whichever labelled form the scaler comes from, and whichever it is given."""
    rng = data.draw(strategies.generators)
    frame = pd.DataFrame(rng.normal([0, 10, 100, 1000], 1, (9, 4)), columns=list("abcd"))
    frame = frame.rename_axis(index="row", columns="name")
    forms = st.sampled_from([lambda X: X, xr.DataArray, pl.from_pandas])
    train = data.draw(forms)(frame.iloc[:, rng.permutation(4)])
    scaler = data.draw(
        st.sampled_from(
            [
                lambda: fastnorm.fit(train),
                lambda: fastnorm.fit(fastnorm.stats(train)),
                lambda: fastnorm.fit(train).select(rng.permutation(4)),
                lambda: fastnorm.from_dict(fastnorm.fit(train).to_dict()),
                lambda: fastnorm.Scaler(frame.mean(), frame.std(ddof=0)[::-1]),
                lambda: fastnorm.Scaler(xr.DataArray(frame.mean()), frame.std(ddof=0)[::-1]),
            ]
        )
    )()
    served = frame.iloc[:, rng.permutation(4)]
    expected = (served - served.mean()) / served.std(ddof=0)
    assert_allclose(scaler.transform(data.draw(forms)(served)).to_numpy(), expected, atol=1e-11)


@pytest.fixture
def sales():
    return pd.DataFrame({"store": [7, 7, 8, 8], "x": [30.0, 10, 400, 200], "w": [3, 1, 1, 0]})


def test_weights_follow_sorted_rows(sales):
    assert fastnorm.fit(sales.sort_values("x")[["x"]], weights=sales.w).center == 100
    assert fastnorm.fit(sales[["x"]][:2], weights=sales.w).center == 25


@pytest.mark.parametrize("name", ["by", "weights"])
def test_an_index_that_repeats_or_partly_differs_is_refused(sales, name):
    joined = pd.concat([sales, sales])
    for X, argument in [
        (joined.sort_index().x, joined.store),
        (joined.x, joined.store.reset_index(drop=True)),
        (sales.x, sales.store.set_axis([0, 1, 2, 9])),
    ]:
        with pytest.raises(ValueError, match=rf"index of {name} .* {name}\.to_numpy\(\)"):
            fastnorm.stats(X, **{name: argument})
    found, expected = (
        fastnorm.stats(joined.x, **{name: argument}).mean
        for argument in (joined.store, joined.store.to_numpy())
    )
    assert_array_equal(found, expected)


def test_a_series_beside_a_data_array():
    X = xr.DataArray([1.0, 3, 10, 30], {"k": list("abcd")})
    by = pd.Series(list("xyxy"), list("acbd"))
    assert fastnorm.stats(X, by=by).mean.tolist() == [2, 20]


FRAMES = {
    "pandas": lambda frame: frame,
    "Polars": pl.from_pandas,
    "Arrow": pa.Table.from_pandas,
    "Polars lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "Dask": lambda frame: dd.from_pandas(frame, 2),
}


def in_pandas(frame):
    if isinstance(frame, dd.DataFrame):
        return frame.compute()
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


@pytest.mark.parametrize("kind", FRAMES)
def test_a_column_of_weights_is_not_scaled(sales, kind):
    frame = FRAMES[kind](sales[["x", "w"]])
    Z, scaler = fastnorm.fit_and_transform(frame, weights="w")
    assert (scaler.feature_names, scaler.center) == (("x",), 100)
    for result in (Z, scaler.transform(frame)):
        pd.testing.assert_series_equal(in_pandas(result).w, sales.w)


@pytest.mark.parametrize("kind", ["pandas", "Polars", "Arrow"])
def test_a_key_among_the_features_passes_through(sales, kind):
    frame = FRAMES[kind](sales[["store", "x"]])
    Z, scaler = fastnorm.fit_and_transform(frame, by=frame["store"])
    for result in (Z, scaler.transform(frame, by=frame["store"])):
        assert in_pandas(result).to_dict("list") == {"store": [7, 7, 8, 8], "x": [1, -1, 1, -1]}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_mistyped_name_is_not_taken_for_a_label(kind):
    frame = FRAMES[kind](pd.DataFrame({"store": [1, 2], "day": [1, 1], "x": [5.0, 6]}))
    with pytest.raises(ValueError, match="missing column 'dya'"):
        fastnorm.fit(frame, by=["store", "dya"])


@pytest.fixture
def weather():
    return xr.DataArray([[0.0, 20], [2, 40]], {"day": [1, 2], "city": ["Oslo", "Rome"]})


def test_a_scaler_keeps_its_labels(weather):
    scaler, turned = fastnorm.fit(weather), weather.sel(city=["Rome", "Oslo"])
    for own in (scaler, fastnorm.fit(weather, dim="day").select([0, 1])):
        for served in (turned, turned.to_pandas()):
            assert own.transform(served).values.tolist() == [[-1, -1], [1, 1]]
    with pytest.raises(ValueError, match="unknown label 'Oslo'"):
        scaler.select([1]).transform(weather.sel(city=["Oslo"]))
    with pytest.raises(ValueError, match="missing column"):
        scaler.transform(pd.DataFrame(weather.values))


def test_coordinates_that_are_no_index():
    def stations(ids, slots=(0, 1)):
        coords = {"id": ("slot", ids), "slot": list(slots)}
        return xr.DataArray([[0.0, 20], [2, 40]], coords, ("day", "slot"))

    scaler = fastnorm.fit(stations([101, 102]))
    for ids in ([201, 202], [102, 101]):
        with pytest.raises(ValueError, match="drop_vars"):
            scaler.transform(stations(ids))
    assert scaler.transform(stations([102, 101], (1, 0)))[0].values.tolist() == [-3, 19]
    assert scaler.transform(stations([201, 202]).drop_vars("id"))[0].values.tolist() == [-1, -1]


def test_a_scaler_from_series_that_disagree(sales):
    assert fastnorm.Scaler(sales.mean(), sales.std()).feature_names == ("store", "x", "w")
    with pytest.raises(ValueError, match="same labels.*'w'"):
        fastnorm.Scaler(sales.mean(), sales.std().rename({"w": "z"}))


def test_a_list_of_rows_that_have_labels(sales):
    scaler, turned = fastnorm.fit(sales), sales.iloc[:, ::-1]
    rows = [sales.iloc[0], sales.iloc[1]]
    assert_array_equal(scaler.transform(rows), scaler.transform(sales[:2]))
    with pytest.raises(ValueError, match=r"DataFrame\(X\)"):
        scaler.transform([turned.iloc[0], turned.iloc[1]])
    with pytest.raises(ValueError, match=r"DataFrame\(X\)"):
        fastnorm.fit([sales.iloc[0], turned.iloc[0]])


@pytest.mark.parametrize("pair", [tuple, list])
def test_inputs_and_targets_need_a_key(pair):
    batches = [pair([np.array([1.0, 3]), np.array([10.0, 30])])]
    with pytest.raises(ValueError, match="key="):
        fastnorm.stats_from_batches(batches)
    assert fastnorm.stats_from_batches(batches, key=0).mean == 2
    assert fastnorm.stats_from_batches(batches, key=np.stack).mean.tolist() == [5.5, 16.5]


def test_two_labels_that_match_the_same_one_are_refused():
    def stats_at(levels):
        return fastnorm.stats(
            xr.DataArray(np.eye(len(levels)), {"level": levels}, ("time", "level"))
        )

    with pytest.raises(ValueError, match="match the same label"):
        stats_at([1, 1 + 1e-9, 2]) + stats_at([2, 2 + 1e-9, 1])
    fewer, more = stats_at([1.0, 2]), stats_at([1, 1 + 1e-9, 2])
    for first, second in [(fewer, more), (more, fewer)]:
        with pytest.raises(ValueError, match="match the same label"):
            first + second
