"""xarray's labels are matched in whichever form they come, or refused; never by position."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fastnorm


def series(rng, dims="station", shape=(3,), **coords):
    offsets = 100 * np.arange(np.prod(shape)).reshape(shape)
    return xr.DataArray(rng.normal(offsets, 1, (6, *shape)), coords, ("time", *dims.split()))


def assert_matched(X, change, tmp_path):
    """Scaling the changed data gives the changed result, also after saving."""
    scaler, expected = fastnorm.fit(X, dim="time"), (X - X.mean("time")) / X.std("time")
    scaler.save(tmp_path / "scaler.json")
    for found in (
        scaler,
        fastnorm.load(tmp_path / "scaler.json"),
        pickle.loads(pickle.dumps(scaler)),
    ):
        xr.testing.assert_allclose(found.transform(change(X)), change(expected))


@pytest.fixture
def stations(rng):
    return series(rng, station_id=("station", list("cab")), height=("station", [5, 5, 9]))


@pytest.mark.parametrize("when_fitted", [lambda X: X, lambda X: X.set_xindex("station_id")])
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.sortby("station_id"),
        lambda X: X.isel(station=[2, 0]),
        lambda X: X.isel(station=1),
        lambda X: X.isel(station=[1, 0, 2]).drop_vars("height"),
        lambda X: X.drop_indexes("station_id", errors="ignore")[:, ::-1].set_xindex("station_id"),
    ],
)
def test_labels_that_are_no_index(stations, when_fitted, change, tmp_path):
    assert_matched(when_fitted(stations), change, tmp_path)


def test_labels_after_reset_index(rng, tmp_path):
    X = series(rng, station=list("cab"))
    assert_matched(X, lambda X: X[:, ::-1].reset_index("station"), tmp_path)
    assert_matched(X.reset_index("station"), lambda X: X[:, ::-1], tmp_path)


def test_a_coordinate_may_change_beside_the_ids(stations, tmp_path):
    assert_matched(stations, lambda X: X.assign_coords(height=X.height + 1), tmp_path)


def test_labels_that_cannot_tell_the_features_apart(stations):
    scaler, turned = fastnorm.fit(stations, dim="time"), stations[:, ::-1]
    for X, cause in [
        (turned.drop_vars("station_id"), "'height'.*label 5 twice"),
        (turned.drop_vars("height").rename(station_id="id"), "'id'.*'station_id' in another order"),
        (stations.assign_coords(station_id=("station", list("caz"))), "unknown label.*'z'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            scaler.transform(X)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.unstack().stack(p=("x", "y")),
        lambda X: X.unstack().stack(p=("x", "y")).reset_index("p"),
        lambda X: X.reorder_levels(p=["x", "y"]),
        lambda X: X.isel(p=2),
        lambda X: X.isel(p=[3, 1]),
    ],
)
def test_stacked_coordinates_go_by_level_name(rng, change, tmp_path):
    X = series(rng, "y x", (2, 2), y=[0, 1], x=[0, 1]).stack(p=("y", "x"))
    assert_matched(X, change, tmp_path)


@pytest.mark.parametrize("served", [np.float32([0.1, 0.2, 0.3]), np.arange(1, 4) * 0.1])
def test_float_labels_match_within_float32_rounding(rng, served, tmp_path):
    def relabelled(labels):
        return lambda X: X.assign_coords(station=labels)[:, [2, 0]]

    assert_matched(series(rng, station=[0.1, 0.2, 0.3]), relabelled(served), tmp_path)
    assert_matched(series(rng, station=served), relabelled([0.1, 0.2, 0.3]), tmp_path)


@pytest.mark.parametrize("fitted", [[0.1, 0.2, 0.30001], [0.1, 0.3 - 1e-9, 0.3 + 1e-9]])
def test_a_float_label_that_is_too_far_or_near_to_two(rng, fitted):
    with pytest.raises(ValueError, match="unknown label 0.3"):
        fastnorm.fit(series(rng, station=fitted), dim="time").transform(
            series(rng, shape=(1,), station=[0.3])
        )


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Oslo"])
def test_one_label_of_a_time_coordinate(rng, zone, tmp_path):
    X = series(rng, station=pd.date_range("2020-06-01", periods=3, freq="h", tz=zone))
    assert_matched(X, lambda X: X.isel(station=1), tmp_path)


@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_new_dimension_holds_more_examples(stations, at, tmp_path):
    assert_matched(stations, lambda X: X.expand_dims(member=3, axis=at), tmp_path)


def test_only_auxiliary_coordinates_need_format_3(stations):
    assert fastnorm.fit(stations.reset_coords(drop=True), dim="time").to_dict()["version"] == 2
    for saved in (fastnorm.fit(stations, dim="time"), fastnorm.stats(stations, dim="time")):
        state = json.loads(json.dumps(saved.to_dict()))
        assert state["version"] == 3 and fastnorm.from_dict(state).to_dict() == state
        assert state["dims"]["auxiliary"] == [
            {"name": "station_id", "dim": "station", "is_level": False, "labels": list("cab")},
            {"name": "height", "dim": "station", "is_level": False, "labels": [5, 5, 9]},
        ]
    with pytest.raises(ValueError, match="'dims' must have the keys"):
        fastnorm.from_dict(state | {"version": 2})


@pytest.mark.parametrize(
    "damage",
    [
        {"name": 5},
        {"name": "height"},
        {"dim": "time"},
        {"is_level": 0},
        {"labels": None},
        {"labels": ["c", "a"]},
        {"labels": ["c", "a", None]},
        {"labels": [1, 2, np.inf]},
        {"more": 1},
    ],
    ids=str,
)
def test_damaged_auxiliary_coordinates(stations, damage):
    state = fastnorm.fit(stations, dim="time").to_dict()
    state["dims"]["auxiliary"][0].update(damage)
    with pytest.raises(ValueError, match="'auxiliary'|'labels'"):
        fastnorm.from_dict(state)


def test_statistics_merge_by_auxiliary_labels(stations):
    first, second = stations[:2], stations[2:].sortby("station_id")
    total = fastnorm.stats(first, dim="time")
    for found in (total + fastnorm.stats(second, dim="time"), total.updated(second)):
        np.testing.assert_allclose(found.mean, stations.mean("time"))
