"""One example as a dict, by the short cut and by the general path."""

import json
from collections import OrderedDict
from datetime import date
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fastnorm
from fastnorm._engine.fitted import Fitted

from .test_contract import METHODS

PEOPLE = pd.DataFrame({"age": [20, 40, 30, 70], "pay": [1.0, 3, 10, 30], "site": list("aabb")})
either_path = pytest.mark.parametrize("kind", [dict, OrderedDict, MappingProxyType])


@pytest.fixture
def scaler():
    return fastnorm.fit(PEOPLE[:2], columns=["age", "pay"])


@pytest.mark.parametrize("how", METHODS, ids=str)
@pytest.mark.parametrize("by", [None, "site", ["site", "wing"]], ids=str)
def test_json_rows_take_the_short_cut_and_have_the_bits_of_a_frame(rng, monkeypatch, how, by):
    frame = pd.DataFrame(rng.normal(1e6, 3, (200, 20))).add_prefix("x").mask(np.eye(200, 20) > 0)
    frame = frame.assign(x1=rng.integers(-9, 9, 200), x2=rng.random(200) < 0.5)
    names = list(frame)
    frame = frame.assign(site=rng.choice(["a", "b"], 200), wing=rng.integers(0, 2, 200))
    scaler = fastnorm.fit(frame, by=by, columns=names, **how)

    def records(table):
        rows = table.iloc[:30, ::-1].astype(object)
        return json.loads(json.dumps(rows.where(rows.notna(), None).to_dict("records")))

    for call in (scaler.transform, scaler.inverse_transform):
        rows, expected = records(frame), records(call(frame))
        assert [call(OrderedDict(row)) for row in rows] == expected
        with monkeypatch.context() as patch:
            patch.delattr(Fitted, "write")
            assert [call(row) for row in rows] == expected
        assert rows == records(frame)


@either_path
def test_none_and_other_keys_stay_as_they_are(scaler, kind):
    found = scaler.transform(kind({"id": "a7", "pay": None, "tags": (tags := []), "age": 50}))
    assert type(found) is dict and found["tags"] is tags
    assert list(found.items()) == [("id", "a7"), ("pay", None), ("tags", []), ("age", 2)]
    assert np.isnan(scaler.transform(kind({"age": 1, "pay": float("nan")}))["pay"])
    assert scaler.transform(kind({"age": 1, "pay": pd.NA}))["pay"] is pd.NA


@pytest.mark.parametrize("number", [np.float32, np.float64, np.uint8, np.int64, Decimal, Fraction])
def test_other_numbers(scaler, number):
    found = scaler.transform({"age": number(50), "pay": True})
    assert found == {"age": 2, "pay": -1} and type(found["age"]) is float


@either_path
@pytest.mark.parametrize("value", ["41", "", [41], np.array([41]), 1j, np.timedelta64(1, "s"), {}])
def test_what_is_no_number(scaler, kind, value):
    with pytest.raises(TypeError, match="'age' must be a number or None"):
        scaler.transform(kind({"age": value, "pay": 1}))


@either_path
def test_errors_and_warnings(scaler, kind):
    with pytest.raises(ValueError, match="missing column 'pay'"):
        scaler.transform(kind({"age": 41, "Pay": 1}))
    with pytest.raises(ValueError, match="'pay' is too large"):
        scaler.transform(kind({"age": 41, "pay": 10**400}))
    with pytest.warns(RuntimeWarning, match="'pay' held infinities"):
        assert scaler.transform(kind({"age": 50, "pay": np.inf})) == {"age": 2, "pay": np.inf}
    with pytest.warns(RuntimeWarning, match="beyond 2\\*\\*53"):
        fastnorm.Scaler([2**60], [1], feature_names=["t"]).transform(kind({"t": 2**60 + 1}))
    with pytest.raises(TypeError, match="no `out`"):
        scaler.transform(row := kind({"age": 1, "pay": 1}), out=row)
    with pytest.raises(TypeError, match="have no names"):
        fastnorm.fit([[1, 2], [3, 4]]).transform(row)
    with pytest.raises(TypeError, match="list of dicts"):
        scaler.transform([row, row])
    with pytest.raises(TypeError, match="not an array"):
        fastnorm.fit(row)


def test_names_are_matched_as_for_a_frame(scaler):
    numbered = fastnorm.fit(pd.DataFrame([[0, 0], [2, 4]]))
    assert numbered.transform({1: 4, "0": 0}) == {1: 1, "0": -1}
    heat = xr.DataArray([[0, 0], [2, 4]], dims=("time", "city"), coords={"city": ["Oslo", "Rome"]})
    assert fastnorm.fit(heat).transform({"Rome": 4, "Oslo": 0}) == {"Rome": 1, "Oslo": -1}
    assert scaler.transform({"age": 50}, columns=["age"]) == {"age": 2}
    assert fastnorm.fit(PEOPLE["age"][:2]).transform({"age": 50}) == {"age": 2}
    assert scaler.select("age").inverse_transform({"low": -1}, columns="low") == {"low": 20}
    assert fastnorm.stats(PEOPLE[["age"]]).updated({"age": 90, "id": "a7"}).mean == 50


@either_path
def test_groups(kind):
    grouped, row = fastnorm.fit(PEOPLE, by="site"), {"age": 70, "pay": 10}
    expected = {"age": 1, "pay": -1}
    assert grouped.transform(kind(row), by="b") == expected
    assert grouped.transform(kind(row | {"shop": "b"}), by="shop") == expected | {"shop": "b"}
    new = kind(row | {"site": "c"})
    assert grouped.transform(new, unseen="pooled") == grouped.pooled.transform(new)
    with pytest.raises(ValueError, match="'c' was not seen"):
        grouped.transform(new)
    for by in (None, "site"):
        with pytest.raises(ValueError, match="missing column 'site'"):
            grouped.transform(kind(row), by, "pooled")
    with pytest.raises(TypeError, match="group labels must be"):
        grouped.transform(kind(row | {"site": ["b"]}))


@either_path
def test_labels_of_other_types(kind):
    frame = PEOPLE.assign(site=[None, None, 1, 1], day=date(2024, 3, 1))
    grouped, row = fastnorm.fit(frame, by=["site", "day"]), {"age": 40, "pay": 1}
    assert grouped.transform(kind(row), by=(None, date(2024, 3, 1))) == {"age": 1, "pay": -1}
    assert grouped.transform(kind(row | {"site": None, "day": date(2024, 3, 1)}))["age"] == 1
    for site, day in [(True, date(2024, 3, 1)), (1, "2024-03-01")]:
        with pytest.raises(ValueError, match="changed their type"):
            grouped.transform(kind(row | {"site": site, "day": day}), unseen="pooled")
