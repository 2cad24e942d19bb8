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
    for copy in (
        scaler,
        fastnorm.load(tmp_path / "scaler.json"),
        pickle.loads(pickle.dumps(scaler)),
    ):
        xr.testing.assert_allclose(copy.transform(change(X)), change(expected))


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


def test_labels_that_cannot_tell_the_features_apart(stations):
    scaler, turned = fastnorm.fit(stations, dim="time"), stations[:, ::-1]
    for X, cause in [
        (turned.drop_vars("station_id"), "'height'.*label 5 twice"),
        (turned.drop_vars("height").rename(station_id="id"), "'station_id', but has 'id'"),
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


def test_a_stacked_dimension_with_a_level_renamed(rng, tmp_path):
    X = series(rng, "y x", (2, 2), y=[0, 1], x=[5, 6]).stack(p=("y", "x"))
    assert_matched(X, lambda X: X.rename(x="lon")[:, [1, 0, 3, 2]], tmp_path)
    scaler = fastnorm.fit(X, dim="time")
    with pytest.raises(ValueError, match="'x', but has 'lon'"):
        scaler.transform(X.reset_index("p").rename(x="lon")[:, [1, 0, 3, 2]])
    with pytest.raises(ValueError, match="missing dimension 'p'"):
        scaler.transform(X.sel(y=1))


@pytest.mark.parametrize("index", [{}, {"station": list("cab")}])
def test_a_scalar_coordinate_does_not_hide_a_renamed_dimension(rng, index):
    scaler = fastnorm.fit(series(rng, height=("station", [2, 5, 9]), **index), dim="time")
    with pytest.raises(ValueError, match="missing dimension 'station'"):
        scaler.transform(series(rng, "site", height=2))


def test_a_shared_coordinate_does_not_hide_renamed_ids(stations):
    X = stations.drop_vars("height").assign_coords(net=("station", list("nnn")))
    with pytest.raises(ValueError, match="'station_id', but has 'id'"):
        fastnorm.fit(X, dim="time").transform(X[:, ::-1].rename(station_id="id"))


@pytest.mark.parametrize("index", [{}, {"station": [0, 1, 2]}], ids=["no index", "an index"])
@pytest.mark.parametrize("served", [[102, 101, 103], [102, 101, 104], [201, 202, 203]], ids=str)
def test_all_coordinates_must_agree(rng, index, served):
    X = series(rng, id=("station", [101, 102, 103]), slot=("station", [1, 2, 3]), **index)
    scaler, later = fastnorm.fit(X, dim="time"), X.assign_coords(id=("station", served))
    with pytest.raises(ValueError, match="unknown label.*drop_vars"):
        scaler.transform(later)
    assert scaler.transform(later.drop_vars("id")).equals(scaler.transform(X).drop_vars("id"))


DAYS = pd.date_range("2020-06-01", periods=4)


@pytest.mark.parametrize(
    ("fitted", "served"),
    [
        ([101, 102, 103], [201, 202, 203]),
        ([60.1, 61.5, 63.0], [60.2, 61.5, np.nan]),
        ([90, 80, 70], [89, 80, 69]),
        (DAYS[:3], DAYS[1:]),
    ],
)
def test_new_values_of_a_lone_coordinate_are_refused(rng, fitted, served):
    X = series(rng, measure=("station", fitted))
    with pytest.raises(ValueError, match="unknown label.*'measure'.*drop_vars"):
        fastnorm.fit(X, dim="time").transform(X.assign_coords(measure=("station", served)))


@pytest.mark.parametrize("served", [[103, 101, 104], [101, 104]])
def test_numeric_ids_that_moved_beside_a_new_one(rng, served):
    scaler = fastnorm.fit(series(rng, id=("station", [101, 102, 103])), dim="time")
    with pytest.raises(ValueError, match="unknown label 104"):
        scaler.transform(series(rng, shape=(len(served),), id=("station", served)))


def test_ids_as_bytes(stations, tmp_path):
    def stored_as(dtype):
        return lambda X: X.assign_coords(station_id=X.station_id.astype(dtype))[:, ::-1]

    assert_matched(stations, stored_as("S"), tmp_path)
    assert_matched(stored_as("S")(stations), stored_as("U"), tmp_path)


@pytest.fixture(params=["auxiliary", "stacked", "float32"])
def in_two_orders(request, rng, stations):
    """Data, and a function that gives the same labels in another order."""
    if request.param == "auxiliary":
        return stations, lambda X: X.sortby("station_id")
    if request.param == "stacked":
        X = series(rng, "y x", (2, 2), y=[0, 1], x=[0, 1]).stack(station=("y", "x"))
        return X, lambda X: X.unstack().stack(station=("x", "y"))
    X = series(rng, station=[0.3, 0.1, 0.2])
    return X, lambda X: X.assign_coords(station=X.station.astype("f4")).sortby("station")


def test_weights_go_by_the_same_labels(in_two_orders):
    X, reordered = in_two_orders
    weights = X[0] ** 2
    stats = fastnorm.stats(X, dim="station", weights=reordered(weights))
    np.testing.assert_allclose(stats.mean, np.average(X.values, 1, weights.values))


def test_out_needs_the_same_labels(in_two_orders):
    X, reordered = in_two_orders
    out = reordered(xr.zeros_like(X))
    with pytest.raises(ValueError, match="out must have the dimensions and coordinates"):
        fastnorm.standardize(X, dim="time", out=out)
    assert not out.any()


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


def test_whole_numbers_match_only_exactly(rng):
    scaler = fastnorm.fit(series(rng, station=[1, 2, 10_000_000]), dim="time")
    with pytest.raises(ValueError, match="unknown label 10000001.0"):
        scaler.transform(series(rng, station=[1.0, 2.0, 10_000_001.0]))


@pytest.mark.filterwarnings("ignore:Converting non-nanosecond")  # by an old xarray
@pytest.mark.parametrize("unit", ["s", "ns"])
@pytest.mark.parametrize("zones", [(None, "Europe/Oslo"), ("Europe/Oslo", None)])
def test_times_with_and_without_a_zone_differ(rng, unit, zones):
    fitted, served = (
        series(rng, shape=(n,), station=pd.date_range(start, periods=n, freq="h", tz=tz, unit=unit))
        for start, n, tz in zip(["2020-06-01", "2020-06-01 06:00"], [24, 2], zones, strict=True)
    )
    with pytest.raises(ValueError, match="unknown label"):
        fastnorm.fit(fitted, dim="time").transform(served)


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Oslo"])
@pytest.mark.parametrize("name", ["station", "started"])
@pytest.mark.parametrize("picks", [1, [2, 0]], ids=str)
def test_labels_of_a_time_coordinate(rng, zone, name, picks, tmp_path):
    times = pd.date_range("2020-06-01", periods=3, freq="h", tz=zone)
    X = series(rng, **{name: ("station", times)})
    assert_matched(X, lambda X: X.isel(station=picks), tmp_path)


@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_new_dimension_holds_more_examples(stations, at, tmp_path):
    assert_matched(stations, lambda X: X.expand_dims(member=3, axis=at), tmp_path)


def test_auxiliary_coordinates_are_saved(stations):
    for saved in (fastnorm.fit(stations, dim="time"), fastnorm.stats(stations, dim="time")):
        state = json.loads(json.dumps(saved.to_dict()))
        assert fastnorm.from_dict(state).to_dict() == state
        assert state["dims"]["auxiliary"] == [
            {"name": "station_id", "dim": "station", "is_level": False, "labels": list("cab")},
            {"name": "height", "dim": "station", "is_level": False, "labels": [5, 5, 9]},
        ]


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
    for stats in (total + fastnorm.stats(second, dim="time"), total.updated(second)):
        np.testing.assert_allclose(stats.mean, stations.mean("time"))
