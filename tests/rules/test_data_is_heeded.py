"""What the data says of itself (time order, fill values, units, precision) is heeded."""

import pickle
import warnings

import dask.array as da
import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm

from ..helpers import skip_before

nan = np.nan
PRICES = np.array([10.0, 11, 15, 14, 20, 26])
DAYS = pd.DatetimeIndex(np.arange("2024-01-29", "2024-02-04", dtype="M8[D]").astype("M8[ns]"))
ARROW_SECONDS = pd.ArrowDtype(pa.duration("s"))


def dated(days):
    return pd.DataFrame({"day": days, "price": PRICES})


def steps(days):
    return (days - DAYS[0]).days


TIMED = {
    "index": lambda days: pd.Series(PRICES, days),
    "zoned index": lambda days: pd.Series(PRICES, days.tz_localize("Asia/Tokyo")),
    "periods": lambda days: pd.Series(PRICES, days.to_period("D")),
    "durations": lambda days: pd.Series(PRICES, days - DAYS[0]),
    "index of dates": lambda days: pd.Series(PRICES, days.date),
    "index of text": lambda days: pd.Series(PRICES, days.strftime("%Y-%m-%d")),
    "index of months": lambda days: pd.Series(PRICES, [f"2024-{n + 1:02}" for n in steps(days)]),
    "index of numbers": lambda days: pd.Series(PRICES, steps(days).rename("time")),
    "Arrow durations": lambda days: pd.Series(PRICES, (days - DAYS[0]).astype(ARROW_SECONDS)),
    "intervals": lambda days: pd.Series(PRICES, pd.IntervalIndex.from_arrays(days, days)),
    "level": lambda days: pd.Series(PRICES, [["a"] * 6, days]),
    "coordinate": lambda days: xr.DataArray(PRICES, {"time": days}),
    "other coordinate": lambda days: xr.DataArray(PRICES, {"at": ("row", days)}, "row"),
    "undecoded": lambda days: xr.DataArray(PRICES, {"time": steps(days)}),
    "big-endian": lambda days: xr.DataArray(PRICES, {"time": np.array(steps(days), ">f8")}),
    "marked as time": lambda days: xr.DataArray(PRICES, {"t": ("t", steps(days), {"axis": "T"})}),
    "bytes": lambda days: xr.DataArray(PRICES, {"t": days.to_numpy("M8[D]").astype("S")}),
    "column in UTC": lambda days: dated(days.strftime("%Y-%m-%d %H:%M:%S UTC")),
    "column": dated,
    "column of text": lambda days: dated(days.strftime("%Y-%m-%d")),
    "column with a gap": lambda days: dated(days.where(np.arange(6) != 5)),
    "Polars": lambda days: pl.from_pandas(dated(days)),
    "Polars dates": lambda days: pl.from_pandas(dated(days.date)),
    "Arrow": lambda days: pa.Table.from_pandas(dated(days)),
    "Arrow dates": lambda days: pa.Table.from_pandas(dated(days.date)),
}


@pytest.mark.parametrize("window", [fastnorm.standardize_rolling, fastnorm.standardize_ewm])
@pytest.mark.parametrize("kind", TIMED)
def test_time_must_not_run_backwards(kind, window):
    def scores(days, **how):
        X = TIMED[kind](days)
        if isinstance(X, pd.Series | xr.DataArray):
            return np.asarray(window(X, 3, **how))
        return np.asarray(window(X, 3, columns=["price"], **how)["price"])

    assert_array_equal(scores(DAYS), window(PRICES, 3))
    twice, by = DAYS[[0, 1, 2, 0, 1, 2]], np.repeat([1, 2], 3)
    assert_array_equal(scores(twice, by=by), window(PRICES, 3, by=by))
    for days, by in [
        (DAYS[::-1], np.zeros(6)),
        (DAYS[[0, 1, 2, 4, 3, 5]], np.zeros(6)),
        (twice, np.array([1, 1, 2, 2, 1, 2])),
    ]:
        if kind.startswith(("column", "Polars", "other")) or kind in ("Arrow", "Arrow dates"):
            with pytest.raises(ValueError, match="time goes back .* time=, or sort the rows"):
                scores(days, by=by)
        else:  # An index says that these are the times of the rows.
            order = days.to_numpy().argsort(kind="stable")
            assert_array_equal(scores(days, by=by)[order], window(PRICES[order], 3, by=by[order]))


def test_one_date_column_in_order_is_enough():
    frame = dated(DAYS).assign(born=DAYS[::-1])
    Z = fastnorm.standardize_rolling(frame, 3, columns=["price"])
    assert_array_equal(Z.price, fastnorm.standardize_rolling(PRICES, 3))


def test_times_that_never_change_decide_nothing():
    for frame in (dated(DAYS[::-1]).set_axis(DAYS[[0] * 6]), dated(DAYS[::-1]).assign(at=DAYS[0])):
        with pytest.raises(ValueError, match="time goes back in column 'day', from row 0 to row 1"):
            fastnorm.standardize_rolling(frame, 3, columns=["price"])


def test_text_is_compared_as_times():
    """The clocks go back in this night."""
    times = pd.date_range("2024-10-27", periods=6, freq="30min", tz="UTC")
    frame = dated(times.tz_convert("Europe/Berlin").astype(str))
    assert not frame.day.is_monotonic_increasing
    Z = fastnorm.standardize_rolling(frame, 3, columns=["price"])
    assert_array_equal(Z.price, fastnorm.standardize_rolling(PRICES, 3))
    late = pd.DataFrame({"day": [None] * 200 + ["2024-01-02", "2024-01-01"], "price": 1.0})
    for backward in (frame[::-1], late):
        with pytest.raises(ValueError, match="time goes back"):
            fastnorm.standardize_rolling(backward, 3, columns=["price"])


def test_other_columns_do_not_hinder_a_window():
    for frame in (
        pa.table({"price": PRICES, "at": pa.array(range(6), pa.time64("ns"))}),
        pd.DataFrame({"price": PRICES, "odd": ["2024-01-01", 3, [1], None, {}, "2024-13-45"]}),
    ):
        Z = fastnorm.standardize_rolling(frame, 3, columns=["price"])
        assert_array_equal(np.asarray(Z["price"]), fastnorm.standardize_rolling(PRICES, 3))


def test_backward_time_is_refused_before_the_first_write():
    X = TIMED["other coordinate"](DAYS[::-1]).copy()
    with pytest.raises(ValueError, match="time goes back"):
        fastnorm.standardize_rolling(X, 3, out=X)
    assert_array_equal(X, PRICES)


@pytest.fixture(params=["DataArray", "DataArray in chunks", "HDF5", "Zarr"])
def with_attributes(request, tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:

        def make(values, **attrs):
            if request.param.startswith("DataArray"):
                X = xr.DataArray(values, attrs=attrs)
                return X.chunk(2) if "chunks" in request.param else X
            if request.param == "Zarr":
                return zarr.create_array({}, data=np.asarray(values), attributes=attrs)
            X = file.create_dataset(str(len(file)), data=values)
            X.attrs.update(attrs)
            return X

        yield make


def values_of(Z):
    return np.ma.filled(Z.values if isinstance(Z, xr.DataArray) else Z, nan)


@pytest.mark.parametrize("name", ["_FillValue", "missing_value"])
@pytest.mark.parametrize(("dtype", "fill"), [("i2", -9999), ("f4", -999.9), ("f4", 1e20)])
def test_a_declared_fill_value_is_missing(with_attributes, name, dtype, fill):
    X = with_attributes(np.array([120, fill, 180, 210], dtype), **{name: fill})
    Z = values_of(fastnorm.minmax_scale(X))
    assert_allclose(Z, [0, nan, 2 / 3, 1], 1e-6)
    assert Z.dtype == ("f4" if dtype == "f4" else "f8")
    assert fastnorm.fit_normalizer(X, axis=0)["mu"] == 170
    assert fastnorm.stats([X, X], axis=None).min == 120
    assert np.ma.getmask(fastnorm.zscore(X)).tolist() == [False, True, False, False]
    with pytest.raises(ValueError, match="weights"):
        fastnorm.stats(np.ones(4), weights=X)
    assert (fastnorm.stats(X).missing, fastnorm.percentiles(X, 0)) == (1, 120)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_the_fill_value_of_a_zarr_array_that_xarray_wrote(tmp_path, zarr_format, dtype):
    skip_before(xr, "2025.1", "cannot write with Zarr 3")
    encoding = {"x": {"dtype": dtype, "_FillValue": -9999}}
    dataset = xr.Dataset({"x": ("n", [1, nan, 3])})
    dataset.to_zarr(tmp_path / "data.zarr", encoding=encoding, zarr_format=zarr_format)
    X = zarr.open_array(tmp_path / "data.zarr" / "x")
    assert (X[1], fastnorm.stats(X).mean, fastnorm.zscore(X).tolist()) == (-9999, 2, [-1, None, 1])


def test_packed_values_are_unpacked(with_attributes):
    X = with_attributes(np.int16([2, -1, 6]), _FillValue=-1, scale_factor=0.5, add_offset=100.0)
    assert_array_equal(values_of(fastnorm.Scaler(100, 1).transform(X)), [1, nan, 3])


def test_unpacking_loses_no_digits(with_attributes):
    X = with_attributes(np.int16([1, 2, 3, 4]), scale_factor=1e-5, add_offset=300.0)
    if isinstance(X, xr.DataArray):
        X.attrs = {name: np.float32(value) for name, value in X.attrs.items()}
    assert_allclose(values_of(fastnorm.standardize(X)), fastnorm.standardize([1, 2, 3, 4]), 1e-7)


def test_unsigned_integers_that_are_stored_as_signed(with_attributes):
    X = with_attributes(np.uint8([2, 200, 255, 248]).view("i1"), _Unsigned="true", _FillValue=-1)
    assert (fastnorm.stats(X).mean, fastnorm.percentiles(X, 50)) == (150, 200)


def test_a_scale_factor_for_each_band_is_refused(with_attributes):
    with pytest.raises(ValueError, match="more than one scale_factor"):
        fastnorm.stats(with_attributes(np.ones((3, 2), "i2"), scale_factor=[2, 10]))


def test_missing_values_stay_so_in_place(with_attributes):
    X = with_attributes(np.array([120.0, -9999, 180, 240]), _FillValue=-9999.0)
    if isinstance(X, xr.DataArray):
        X = X.compute()
    fastnorm.minmax_scale(X, out=X)
    found = fastnorm.stats(X)
    assert (found.missing, found.min, found.mean) == (1, 0, 0.5)


def test_a_netcdf_variable_that_hides_its_fill_values_is_refused(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        import netCDF4
    with netCDF4.Dataset(tmp_path / "data.nc", "w") as file:
        X = file.createVariable("X", "f8", [file.createDimension("n", 2)], fill_value=-9999)
        X[:] = np.ma.masked_invalid([1, nan])
        X.set_auto_mask(False)
        with pytest.raises((TypeError, ValueError), match="set_auto"):
            fastnorm.stats(X)


def test_other_units_are_refused(with_attributes):
    km, m = (with_attributes([1.0, 3], units=units) for units in ("km", "m"))
    fitted, stats = fastnorm.fit(km), fastnorm.stats(km)
    for scaler in (fitted, fastnorm.fit(stats), fastnorm.from_dict(fitted.to_dict())):
        assert values_of(scaler.transform(km)).tolist() == [-1, 1]
        with pytest.raises(ValueError, match="units are 'm'.*'km'"):
            scaler.transform(m)
    for call in (stats.updated, lambda m: stats + fastnorm.stats(m)):
        with pytest.raises(ValueError, match="units are"):
            call(m)


def test_a_scaler_from_numbers_keeps_their_units():
    km, m = (xr.DataArray([1.0, 3], attrs={"units": units}) for units in ("km", "m"))
    scaler = fastnorm.Scaler(km.mean(keep_attrs=True), km.std(keep_attrs=True))
    for call in (scaler.transform, lambda X: fastnorm.report(X, reference=fastnorm.stats(km))):
        with pytest.raises(ValueError, match="units are 'm'.*'km'"):
            call(m)
    with pytest.raises(ValueError, match="differ in their units"):
        fastnorm.Scaler(km, m)


def test_a_quantity_is_refused_where_its_unit_would_be_lost():
    km = np.array([1.0, 2, 3]) * pytest.importorskip("astropy.units").km
    scaler = fastnorm.fit(km.value)
    for call in (
        fastnorm.fit,
        fastnorm.fit_and_transform,
        fastnorm.stats,
        fastnorm.stats(km.value).updated,
        scaler.transform,
        lambda X: scaler.transform(list(X)),
        lambda X: scaler.transform(xr.DataArray(X)),
        lambda X: fastnorm.stats_from_batches([X]),
        lambda X: fastnorm.Scaler(X.mean(), X.std()),
    ):
        with pytest.raises(TypeError, match=r"\.to_value"):
            call(km)
    for call in (fastnorm.standardize, fastnorm.minmax_scale, fastnorm.zscore):
        assert_array_equal(call(km), call(km.value))


@pytest.mark.parametrize("method", ["robust", "minmax"])
def test_fractions_are_not_taken_for_percentiles(method):
    with pytest.raises(ValueError, match="quantile_range.*percent"):
        fastnorm.fit(PRICES, method=method, quantile_range=(0.25, 0.75))


@pytest.mark.parametrize("weights", [[0.5, 0.25, 0.2501], [0, 0.9, 70]])
@pytest.mark.parametrize("hold", [np.array, lambda values: da.from_array(np.array(values), 1)])
def test_ddof_refuses_weights_that_are_shares(weights, hold):
    X, weights = hold([10.0, 20, 60]), hold(weights)
    stats = fastnorm.stats(X, weights=weights)
    grouped = fastnorm.stats(X, weights=weights, by=[1, 1, 1])
    for call in (
        lambda: fastnorm.standardize(X, weights=weights, ddof=1),
        lambda: fastnorm.fit(X, weights=weights, by=[1, 1, 1], ddof=1),
        lambda: fastnorm.fit(stats, ddof=1),
        lambda: fastnorm.fit(grouped, ddof=1),
        lambda: stats.std(ddof=1),
        lambda: grouped[1].var(ddof=1),
        lambda: (fastnorm.stats(X) + stats).var(ddof=1),
        lambda: pickle.loads(pickle.dumps(stats)).var(ddof=1),
    ):
        with pytest.raises(ValueError, match="between 0 and 1"):
            call()


def test_ddof_takes_weights_that_are_counts():
    found = fastnorm.stats([10.0, 20, 60, 99], weights=[2.0, 1, 1, 0]).std(ddof=1)
    assert_allclose(found, np.std([10, 10, 20, 60], ddof=1))


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_the_inverse_of_16_bits_is_float32(half):
    scaler, Z = fastnorm.Scaler([1000, 3e5], [1.8, 1e5]), np.ones((1, 2), half)
    grouped = fastnorm.fit([[998.2, 2e5], [1001.8, 4e5]], by=[1, 1])
    for found in (scaler.inverse_transform(Z), grouped.inverse_transform(Z, by=[1])):
        assert_array_equal(found, np.float32([[1001.8, 4e5]]), strict=True)
    assert scaler.transform(Z).dtype == half
    assert fastnorm.Scaler(1, 2).inverse_transform(Z[0], dtype=half).dtype == half


@pytest.mark.parametrize("window", [fastnorm.standardize_rolling, fastnorm.standardize_ewm])
def test_the_statistics_of_windows_are_as_precise_as_out(window):
    X = np.float16([1000, 1001, 1003])
    found = window(X, 3, out=np.empty(3), return_stats=True)
    for own, expected in zip(found, window(X.astype("f8"), 3, return_stats=True), strict=True):
        assert_array_equal(own, expected, strict=True)
