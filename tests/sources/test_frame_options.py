"""Selectors, `axis=1`, `where=`, mixed keys and forecasts, beside the frame libraries' own lines.

test_contract.py runs each on every kind of frame."""

import ast
import re

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_selector

import fastnorm

from ..helpers import recorded_warnings

LIBRARIES = {"pandas": pd.DataFrame, "Polars": pl.from_pandas, "Arrow": pa.table}
every_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


@pytest.fixture
def readings(rng):
    days = pd.date_range("2024-01-01", periods=120, name="day")
    columns = {"site": rng.choice(["north", "south"], 120), "id": np.arange(120) % 3}
    columns |= {"ozone": rng.normal(40, 9, 120), "wind": rng.normal(5, 2, 120)}
    return pd.DataFrame(columns, days)


def scores(values, training):
    return (values - training.mean()) / training.std(ddof=0)


def test_selectors(readings):
    numeric, polars = make_column_selector(dtype_include="number"), pl.from_pandas(readings)
    for frame, columns in [
        (readings, numeric),
        (polars, cs.numeric()),
        (polars.lazy(), cs.numeric()),
        (polars, pl.exclude("site")),
    ]:
        scaler = fastnorm.fit(frame, columns=columns)
        assert scaler.feature_names == ("id", "ozone", "wind")
        assert_allclose(scaler.center, readings[["id", "ozone", "wind"]].mean())
        for options in ({"by": "id"}, {"weights": "id"}):
            assert fastnorm.fit(frame, columns=columns, **options).feature_names == (
                "ozone",
                "wind",
            )
    assert fastnorm.fit(readings, columns=numeric, by=readings["id"]).by == ("id",)
    assert fastnorm.stats_from_batches([polars] * 2, columns=cs.float()).count.tolist() == [240] * 2
    with pytest.raises(TypeError, match="Polars selector"):
        fastnorm.fit(readings, columns=cs.numeric())
    with pytest.raises(ValueError, match="matches no column"):
        fastnorm.fit(polars, columns=cs.boolean())


@every_library
def test_text_columns_give_the_numeric_ones_to_paste(readings, convert):
    frame = convert(readings.reset_index().rename(columns={"wind": 'it\'s "w"'}))
    with pytest.raises(TypeError, match="'day', 'site' is not numeric") as caught:
        fastnorm.fit(frame)
    columns = ast.literal_eval(re.search(r"columns=(\[.*\])$", str(caught.value))[1])
    assert fastnorm.fit(frame, columns=columns).feature_names == ("id", "ozone", 'it\'s "w"')
    wide = convert(pd.DataFrame(np.eye(500)).add_prefix("x").assign(name="a"))
    with pytest.raises(TypeError, match="the 500 numeric ones"):
        fastnorm.fit(wide)


@pytest.mark.parametrize("convert", [*LIBRARIES.values(), lambda X: pl.from_pandas(X).lazy()])
def test_a_report_takes_the_numeric_columns(readings, convert):
    report = fastnorm.report(convert(readings.reset_index()))
    assert report.stats.feature_names == ("id", "ozone", "wind")
    assert "Not numeric, and so left out: day, site." in str(report)
    with pytest.raises(TypeError, match="'site' is not numeric"):
        fastnorm.report(convert(readings[["site"]].reset_index(drop=True)))


def test_rows_of_mixed_types_keep_their_types_and_nulls():
    frame = pd.DataFrame(
        {
            "gene": ["a", "b", "c"],
            "x": np.float32([1, 5, 2]),
            "y": pd.array([3, None, 9]),
            "z": [8.0, 1, 4],
            "n": np.int8([0, 7, 7]),
        },
        index=[30, 10, 20],
    )
    values = frame.iloc[:, 1:].astype(float)
    expected = values.sub(values.mean(axis=1), axis=0).div(values.std(axis=1), axis=0)
    expected = frame.assign(**expected.astype({"x": "float32", "y": "Float64"}))
    found = fastnorm.standardize(frame, axis=1, ddof=1, columns=["z", "y", "n", "x"])
    assert_frame_equal(found, expected)


def test_rows_with_where_and_what_they_refuse(readings):
    frame = pd.DataFrame([[1.0, -200, 3], [-200, 10, 30]])
    found = fastnorm.minmax_scale(frame, axis=1, where=frame != -200)
    assert found.to_numpy().tolist() == [[0, -200, 1], [-200, 0, 1]]
    found = fastnorm.minmax_scale(frame, axis=1, where=frame[0] > 0)
    assert found.iloc[1].tolist() == [-200, 10, 30]
    for call in (fastnorm.fit, fastnorm.stats, fastnorm.fit_and_transform):
        with pytest.raises(ValueError, match="Only standardize and minmax_scale"):
            call(frame, axis=1)
    with pytest.raises(ValueError, match="neither by= nor weights="):
        fastnorm.standardize(frame, axis=1, by=[0, 1, 1])
    with pytest.warns(RuntimeWarning, match="feature 1 held integers beyond"):
        fastnorm.standardize(pl.DataFrame({"a": [1, 2**60], "b": [2.0, 2**60 + 2**20]}), axis=1)


def test_where_is_matched_by_label(readings):
    readings.loc[readings.index[::7], "ozone"] = -200
    values, where = readings[["ozone", "wind"]], (readings != -200).iloc[::-1, ::-1]
    found = fastnorm.standardize(readings, where=where, columns=["wind", "ozone"])
    valid = values.mask(values == -200)
    assert_frame_equal(found, readings.assign(**scores(valid, valid).fillna(-200)))
    with pytest.raises(ValueError, match="where lacks column 'wind'"):
        fastnorm.fit(values, where=where[["ozone"]])
    with pytest.raises(ValueError, match="the index of where differs"):
        fastnorm.fit(values, where=where.reset_index(drop=True))
    with pytest.raises(ValueError, match="where has 119 rows"):
        fastnorm.fit(pl.from_pandas(values), where=pl.from_pandas(where[1:]))
    for numbers in (where.astype(int), readings["id"], readings["id"].to_numpy()):
        with pytest.raises(TypeError, match="where must hold bools"):
            fastnorm.fit(values, where=numbers)


@every_library
def test_the_column_of_where_is_not_scaled(readings, convert):
    table = readings[["ozone", "wind"]].assign(control=readings["id"] == 0).reset_index(drop=True)
    frame, expected = convert(table), table[table["control"]][["ozone", "wind"]].mean()
    for where in ("control", frame["control"]):
        scaler = fastnorm.fit(frame, where=where)
        assert scaler.feature_names == ("ozone", "wind")
        assert_allclose(scaler.center, expected)


def test_a_comparison_that_equals_its_column_by_chance():
    frame = pd.DataFrame({"count": [0, 1, 1], "x": [9.0, 1, 3]})
    assert fastnorm.fit(frame, where=frame["count"] > 0).feature_names == ("count", "x")


def test_where_for_a_series_and_for_a_row(readings):
    ozone, early = readings["ozone"], readings.index.month < 3
    assert_allclose(fastnorm.fit(ozone, where=early).center, ozone[early].mean())
    assert_allclose(fastnorm.fit(ozone, where=(ozone > 40)[::-1]).center, ozone[ozone > 40].mean())
    scaler, row = (
        fastnorm.fit(pd.DataFrame({"a": [0, 2], "b": [0, 4]})),
        pd.Series({"b": -1, "a": 3}),
    )
    assert scaler.transform(row, where=row > 0).to_dict() == {"b": -1, "a": 2}


@pytest.mark.parametrize("dtype", ["Int64", "Float64"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_a_null_in_where_must_stand_beside_a_null(convert, dtype):
    frame = convert(pd.DataFrame({"a": [1, None, -200, 3], "b": [0, 0, 2, 2]}, dtype=dtype))
    found = pl.DataFrame(fastnorm.standardize(frame, where=frame != -200))
    assert found.to_dict(as_series=False) == {"a": [-1, None, -200, 1], "b": [-1, -1, 1, 1]}
    with pytest.raises(ValueError, match="null beside a value"):
        fastnorm.fit(frame, where=frame["a"] > 0)


@pytest.mark.parametrize("how", [{}, {"method": "mad"}, {"winsorize": (2, 97)}], ids=str)
@pytest.mark.parametrize("groups", [0, 4, 9000])
@pytest.mark.parametrize("by_rows", [False, True])
def test_where_on_long_columns_that_lie_apart(rng, how, groups, by_rows):
    X = rng.normal(5, 2, (70_000, 3))
    kept = rng.random((len(X), 1 if by_rows else 3)) < 0.9
    X[~np.broadcast_to(kept, X.shape)] = 1e6
    by = rng.integers(0, groups, len(X)) if groups else None
    frame = pl.DataFrame({f"column_{at}": X[:, at].copy() for at in range(3)})
    where = pl.Series(kept[:, 0]) if by_rows else frame < 1e6
    with recorded_warnings():  # A small group may have no values left.
        found, _ = fastnorm.fit_and_transform(frame, where=where, by=by, **how)
        expected, _ = fastnorm.fit_and_transform(np.where(kept, X, np.nan), by=by, **how)
    assert_allclose(found.to_numpy(), np.where(kept, expected, X), 1e-12, 1e-12)


def test_keys_of_names_and_labels(readings):
    month, values = readings.index.month, readings[["ozone", "wind"]]
    groups = values.groupby([readings["site"], month])
    expected = (values - groups.transform("mean")) / groups.transform("std", ddof=0)
    shuffled = pd.Series(month, readings.index).sample(frac=1, random_state=0)
    for by in (["site", month], (readings["site"], month), [shuffled, "site"], ["site", [*month]]):
        found = fastnorm.standardize(readings.drop(columns="id"), by=by)
        assert_frame_equal(found, readings[["site"]].join(expected))
    grouped = fastnorm.fit(readings, by=["site", month], columns=["ozone"])
    assert grouped.by is None and ("north", 2) in grouped
    batches = [readings[:50], readings[50:]]
    total = fastnorm.stats_from_batches(
        batches, by=lambda batch: ["site", batch.index.month], columns=["ozone"]
    )
    assert_allclose(total.mean, grouped.center)
    with pytest.raises(TypeError, match="pass the labels"):
        grouped.transform(readings)
    with pytest.raises(ValueError, match="by has 1 labels, but there are 120"):
        fastnorm.fit(readings, by=["site", month[:1]])
    with pytest.raises(ValueError, match="missing column 'sight'"):
        fastnorm.fit(readings, by=["sight", month])
    with pytest.raises(TypeError, match="by cannot be lazy"):
        fastnorm.fit(pl.from_pandas(readings), by=["site", pl.col("id") % 2])


def test_own_columns_in_a_key_count_as_their_names(readings):
    frame = readings.assign(site=(readings["site"] == "north").astype(int))
    grouped = fastnorm.fit(frame, by=[frame["site"], "id"])
    assert (grouped.by, grouped.feature_names) == (("site", "id"), ("ozone", "wind"))
    swapped = grouped.transform(frame, by=[frame["id"], frame["site"]])
    assert_frame_equal(swapped, fastnorm.standardize(frame, by=["site", "id"]))


def test_a_forecast_returns_to_its_units():
    sales = pd.DataFrame({"store": ["a", "a", "b", "b"], "sold": [1, 3, 100, 300]})
    forecast = pd.DataFrame({"store": ["b", "a"], "step": 1, "mean": [0.0, 1], "low": [-1.0, -2]})
    grouped = fastnorm.fit(sales, by="store")
    found = grouped.inverse_transform(forecast, columns=["mean", "low"])
    assert_frame_equal(found, forecast.assign(mean=[200.0, 3], low=[100.0, 0]))
    row = grouped["a"].inverse_transform(forecast[["mean", "low"]].iloc[1], columns=["mean", "low"])
    assert row.to_dict() == {"mean": 3, "low": 0}
    polars = pl.from_pandas(forecast)
    assert grouped.inverse_transform(polars, columns=cs.float()).equals(pl.from_pandas(found))
    with pytest.raises(ValueError, match="no feature named 'year'"):
        grouped.transform(pl.from_pandas(sales.assign(year=2027)), columns=cs.numeric())
    for data in (forecast, forecast["mean"]):
        with pytest.raises(ValueError, match="list them in columns="):
            grouped["a"].inverse_transform(data)


@pytest.mark.parametrize("training", [[1, 3], pd.Series([1, 3], name="y"), [[1], [3]]], ids=str)
def test_one_feature_takes_a_column(training):
    target = fastnorm.fit(training)
    assert_array_equal(target.inverse_transform(np.array([[0.0], [2]])), [[2.0], [4]], strict=True)
    assert target.transform(pl.DataFrame({"y": [4, 0]}))["y"].to_list() == [2, -2]
    with pytest.raises(ValueError, match="got shape"):
        target.transform(np.ones((3, 2)))
