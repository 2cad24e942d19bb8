"""The same data in another unit gets the same scores, also where a spread is zero or unknown."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastnorm

from .. import strategies
from ..helpers import recorded_warnings

nan, inf = np.nan, np.inf
ROWS = 24
METHODS = [
    {},
    {"ddof": 1},
    {"ddof": 3},
    {"center": False},
    {"winsorize": (20, 80)},
    {"method": "minmax"},
    {"method": "minmax", "quantile_range": (10, 90)},
    {"method": "maxabs"},
    {"method": "robust"},
    {"method": "mad"},
]
units = st.sampled_from([1000, 1e-6, 3.7e12])


@st.composite
def awkward(draw):
    """Features that vary, but that are flat, missing or mere rounding noise for long stretches."""
    rng, columns = draw(strategies.generators), []
    for _ in range(3):
        levels = np.repeat(rng.integers(0, 4, ROWS // 8) * 19.99, 8)
        k = rng.integers(1, 50, ROWS)
        column = levels * k / k if draw(st.booleans()) else levels
        column = np.where(rng.random(ROWS) < draw(st.sampled_from([0, 0.2])), rng.random(), column)
        column[rng.random(ROWS) < draw(st.sampled_from([0, 0.1, 0.9]))] = nan
        column[rng.choice(ROWS, 2, replace=False)] = 101, 157
        columns.append(column)
    if draw(st.booleans()):
        columns[0] = np.full(ROWS, nan)
    return np.column_stack(columns)


def assert_no_unit(scores, unit):
    with recorded_warnings():
        assert_allclose(scores(unit), scores(1), 1e-7, 1e-9)


@given(awkward(), st.sampled_from(METHODS), units, st.integers(0, 9), strategies.generators)
def test_any_method_with_or_without_groups(X, how, unit, groups, rng):
    later, by = rng.uniform(-200, 200, X.shape), {}
    if groups:
        by["by"] = np.sort(rng.integers(0, groups, ROWS))[:: rng.choice([1, -1])]
        by["by"] = rng.permutation(by["by"]) if groups % 2 else by["by"]

    def scores(unit):
        Z, scaler = fastnorm.fit_and_transform(X * unit, **by, **how)
        return Z, scaler.transform(later * unit, **by)

    assert_no_unit(scores, unit)


@given(awkward(), units, st.data())
def test_any_window(X, unit, data):
    how = {"lag": data.draw(st.integers(0, 2)), "ddof": data.draw(st.integers(0, 1))}
    how["min_periods"] = data.draw(st.integers(1, 3))
    how["by"] = data.draw(st.sampled_from([None, np.arange(ROWS) % 2]))
    if data.draw(st.booleans()):
        function, length = fastnorm.standardize_rolling, data.draw(st.sampled_from([3, 5, None]))
    else:
        function, length = fastnorm.standardize_ewm, data.draw(st.sampled_from([2, 30]))
    assert_no_unit(lambda unit: function(X * unit, length, **how), unit)


each_window = pytest.mark.parametrize(
    "window", [fastnorm.standardize_rolling, fastnorm.standardize_ewm], ids=["rolling", "ewm"]
)


@each_window
@pytest.mark.parametrize(("last", "score"), [(100.5, inf), (33, -inf), (100, 0)])
def test_a_jump_after_a_flat_window(simd, window, last, score):
    prices = [100.0] * 5 + [last]
    Z, mean, scale = window(prices, 5, lag=1, return_stats=True)
    assert (Z[-1], mean[-1], scale[-1]) == (score, 100, 0)
    assert window(prices, 5, lag=1, clip=3)[-1] == np.clip(score, -3, 3)
    assert window(prices, 5, lag=1, epsilon=0.25)[-1] == (last - 100) / 0.25


@each_window
@pytest.mark.parametrize("lag", [0, 1])
def test_a_window_without_a_divisor_is_missing(simd, window, lag):
    Z = window([5.0, 9, 4], 3, lag=lag, ddof=1, min_periods=1)
    assert np.isnan(Z).tolist() == [True, lag == 1, False]


@each_window
@pytest.mark.parametrize("lag", [0, 1])
def test_windows_over_the_returns_of_steady_growth(simd, window, lag):
    prices = 100 * 1.01 ** np.arange(200)
    ratios = prices[1:] / prices[:-1]
    assert len(set(ratios)) > 1
    assert not window(ratios, 10, lag=lag)[20:].any()


@pytest.mark.parametrize("how", [how for how in METHODS if how != {"method": "maxabs"}], ids=str)
@pytest.mark.parametrize("rows", [1, 2])
def test_a_group_without_a_spread_takes_the_pooled_scale(how, rows):
    sales = np.r_[[50_000.0] * rows, 10_000, 20_000, 25_000, 40_000, 90_000]
    grouped = fastnorm.fit(sales, by=["new"] * rows + ["old"] * 5, **how)
    served = 50_000 if "winsorize" in how else 60_000
    center = 50_000 * how.get("center", True)
    expected = (served - center) / fastnorm.fit(sales, **how).scale
    assert_allclose(grouped.transform([60_000], by=["new"]), expected)


def test_a_group_that_is_too_small_for_ddof():
    sales = np.array([10.0, 30, 100, 200, 400])
    grouped = fastnorm.fit(sales, by=list("aabbb"), ddof=2)
    assert_allclose(grouped.transform([50], by=["a"]), 30 / sales.std(ddof=2))


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_percentiles_that_coincide_give_way_to_the_range(dtype):
    image = np.full((256, 256), 100, dtype)
    image.flat[:100] = 4000
    Z = fastnorm.minmax_scale(image, axis=None, quantile_range=(1, 99.8))
    assert np.unique(Z).tolist() == [0, 1]
    rain = np.array([0] * 20 + [3, 40], dtype)
    for method in ("robust", "mad"):
        assert fastnorm.fit(rain, method=method).transform([10, 40]).tolist() == [0.25, 1]


@pytest.mark.parametrize("how", METHODS, ids=str)
def test_a_feature_without_values_gives_nan(how):
    X = np.c_[np.arange(8.0), np.full(8, nan)]
    with pytest.warns(RuntimeWarning, match="feature 1 could not be fitted"):
        scaler = fastnorm.fit(X, **how)
    assert np.isnan([scaler.center[1], scaler.scale[1]]).all()
    for call in (scaler.transform, scaler.inverse_transform):
        assert np.isnan(call([[1, 52_000]])).tolist() == [[False, True]]


def test_a_group_without_values_gives_nan_unless_pooled():
    with pytest.warns(RuntimeWarning, match="could not be fitted"):
        grouped = fastnorm.fit([nan, nan, 1, 3], by=list("aabb"))
    assert_array_equal(grouped.transform([5, 5], by=list("ab")), [nan, 3])
    assert_array_equal(grouped.transform([5, 5], by=list("ab"), unseen="pooled"), [3, 3])


@pytest.mark.parametrize("method", ["standard", "minmax", "robust", "mad"])
def test_rounding_noise_is_no_spread(method):
    k = np.arange(1, 51)
    prices = k * 19.99 / k
    assert len(set(prices)) > 1
    scaler = fastnorm.fit(prices, method=method)
    assert scaler.constant and scaler.scale == 1
    assert_allclose(scaler.transform([21.99]), 2)


@pytest.mark.parametrize(("exponent", "is_noise"), [(-43, False), (-45, True)])
def test_where_noise_ends(exponent, is_noise):
    values = 1 + np.array([-1, 1]) * 2.0**exponent
    assert fastnorm.fit(values).constant == is_noise
    assert fastnorm.standardize_rolling(values, 2)[-1] == (0 if is_noise else 1)


def test_pandas_agrees_on_a_crash_after_a_flat_month():
    prices = pd.Series([1.0] * 30 + [0.33])
    past = prices.shift().rolling(30)
    expected = ((prices - past.mean()) / past.std(ddof=0)).iloc[-1]
    assert fastnorm.standardize_rolling(prices, 30, lag=1).iloc[-1] == expected == -inf
