"""PowerTransformer beside the real scikit-learn, and beside mpmath where that collapses."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import sklearn
from fastnorm import preprocessing as ours
from sklearn import preprocessing as theirs

from .. import strategies
from ..helpers import recorded_warnings
from .comparing import assert_same_behaviour, flags, outcome, tables, tolerance_for

METHODS = ["yeo-johnson", "box-cox"]
each_method = pytest.mark.parametrize("method", METHODS)
FAR = np.array([[1000.0], [1010], [1020], [1040], [1300]])
HAS_BOUNDS = not sklearn.__version__.startswith("1.6")


def both(*arguments, **parameters):
    return [module.PowerTransformer(*arguments, **parameters) for module in (ours, theirs)]


def exact_powers(values, power, method, whole=True):
    """Unless they must be `whole`, those of one sign lack the constant, which would swamp them."""
    exp = mp.expm1 if whole or min(values) < 0 < max(values) else mp.exp

    def one(x):
        sign, p = (-1, 2 - power) if x < 0 else (1, power)
        log = mp.log(x) if method == "box-cox" else mp.log1p(abs(x))
        return sign * (exp(p * log) / p if p else log)

    return [one(mp.mpf(float(x))) for x in values]


def least_power(x, method, dtype="f8"):
    """The λ under which the plain formula keeps half of the digits that tell x apart."""
    near, far = float(abs(x).min()), float(abs(x).max())
    log = np.log1p(near) if method == "yeo-johnson" else np.log(near if near > 1 else far)
    return 0.5 * np.log(float(np.finfo(dtype).eps) / (1 - near / far)) / log


def moments(values):
    mean = mp.fsum(values) / len(values)
    return mean, mp.sqrt(mp.fsum((value - mean) ** 2 for value in values) / len(values))


def likelihood(values, power, method):
    logs = exact_powers(values, 0, method) if method == "box-cox" else None
    logs = logs or [mp.sign(x) * mp.log1p(abs(x)) for x in map(float, values)]
    spread = moments(exact_powers(values, power, method, whole=False))[1]
    return (power - 1) * mp.fsum(logs) / len(values) - mp.log(spread)


@given(st.data())
def test_behaves_as_the_original(data):
    a, b = both(standardize=data.draw(flags), copy=data.draw(flags))
    features = data.draw(st.sampled_from([1, 4]))
    valid = tables(features, empty_features=False).filter(lambda make: len(make()) >= 40)
    train = data.draw(valid.filter(lambda make: np.asarray(make()).dtype != bool))
    test = data.draw(tables(features))
    tolerance = max(10 * tolerance_for(train, test), 1e-5)
    if np.isnan(np.asarray(train(), float)[:, 0]).any() and features == 1:
        return  # a constant with gaps is tested apart
    call = data.draw(st.sampled_from(["fit", "fit_transform"]))
    if assert_same_behaviour(getattr(a, call), getattr(b, call), train, tolerance):
        assert_same_behaviour(a.transform, b.transform, test, tolerance)
        assert_same_behaviour(a.transform, b.transform, lambda: np.eye(7), 0)
        assert_same_behaviour(a.inverse_transform, b.inverse_transform, lambda: np.eye(7), 0)


@each_method
@pytest.mark.parametrize("standardize", [True, False])
def test_agrees_on_the_kernels(standardize, method, rng, simd, passes):
    n = 1500
    X = np.c_[rng.lognormal(size=n), rng.gamma(3, 50, n), rng.beta(5, 1, n), 1 + rng.poisson(2, n)]
    if method == "yeo-johnson":
        X = np.c_[X, -X, X - X.mean(axis=0), rng.poisson(1, n), rng.standard_t(3, n)]
    X[::9, 0] = np.nan
    a, b = both(method, standardize=standardize)
    Z = a.fit_transform(X)
    assert passes() == 3  # the checks, the search, and the transform
    assert_allclose(Z, b.fit_transform(X), 1e-5, 1e-5)
    assert_allclose(a.lambdas_, b.lambdas_, 1e-6, 1e-6)
    assert_allclose(a.inverse_transform(Z), X, 1e-10, 1e-12)
    assert passes() == 1
    assert_array_equal(ours.power_transform(X, method, standardize=standardize), Z)
    assert passes() == 3
    # With our numbers, the original's own code agrees to rounding, on values of the other sign too.
    later = X if method == "box-cox" else np.r_[X, -X / X[1:9].max(axis=0).clip(1)]
    assert_allclose(a.transform(later), theirs.PowerTransformer.transform(a, later), 1e-11, 1e-11)
    Z = a.transform(later)
    assert_allclose(a.inverse_transform(Z), later, 1e-6, 1e-6)


@given(st.data())
def test_the_peak_and_the_results_are_exact(data):
    rng, method = data.draw(strategies.generators), data.draw(st.sampled_from(METHODS))
    shift = data.draw(st.sampled_from([0, 0, 30, 1e3]))
    unit = data.draw(st.sampled_from([1, 1e-6, 1e9] + [1e-200, 1e200] * (method == "box-cox")))
    x = (np.r_[rng.lognormal(size=11), 40] + shift) * unit
    if method == "yeo-johnson":
        x = data.draw(st.sampled_from([x, -x] if shift or unit < 1 else [x, -x, x - np.median(x)]))
    with recorded_warnings() as caught:
        scaler = ours.PowerTransformer(method).fit(x[:, None])
    power = mp.mpf(scaler.lambdas_[0])
    with mp.workdps(60):
        if not caught and (unit >= 1 or method == "box-cox"):  # or else λ may lie at a bound
            step = 1e-7 * (1 + abs(power))
            peak = likelihood(x, power, method)
            lower = [likelihood(x, power + s, method) < peak for s in (step, -step)]
            own_power = 2 - power if x.max() < 0 else power
            is_bounded = abs(own_power / least_power(x, method) - 1) < 1e-9
            assert all(lower) or (any(lower) and is_bounded)
        powers = exact_powers(x, power, method, whole=False)
        mean, std = moments(powers)
        expected = [float((value - mean) / std) for value in powers]
    assert_allclose(scaler.transform(x[:, None]).ravel(), expected, 0, 1e-12)


@each_method
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
def test_far_from_zero(dtype, method):
    scaler = ours.PowerTransformer(method)
    Z = scaler.fit_transform(FAR.astype(dtype))
    assert Z.dtype == scaler.lambdas_.dtype == dtype
    assert_allclose(scaler.lambdas_, least_power(FAR, method, np.promote_types(dtype, "f4")), 1e-3)
    powers = np.array(exact_powers(FAR.ravel(), float(scaler.lambdas_[0]), method, False), float)
    assert_allclose(Z.ravel(), (powers - powers.mean()) / powers.std(), atol=1e-3)
    assert_allclose(scaler.inverse_transform(Z), FAR, 4 * np.finfo(dtype).eps)


def test_values_far_outside_the_fit_overflow_with_a_warning():
    scaler = ours.PowerTransformer().fit(FAR + 1e6)
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert scaler.transform([[-1e200]]).tolist() == [[-np.inf]]


@each_method
@pytest.mark.parametrize("sign", [1, -1])
def test_a_narrow_feature_far_from_zero_scores_near_its_z_score(rng, method, sign):
    sign = 1 if method == "box-cox" else sign
    latitudes = sign * (37.7 + rng.exponential(0.02, (500, 1)))
    scaler = ours.PowerTransformer(method).fit(latitudes)
    z_score = (sign * 34 - latitudes.mean()) / latitudes.std()
    assert 1 < scaler.transform([[sign * 34]]) / z_score < 1.4
    assert_allclose(scaler.transform(latitudes).std(), 1)
    assert (
        scaler.lambdas_ == ours.PowerTransformer(method, standardize=False).fit(latitudes).lambdas_
    )


@pytest.mark.parametrize(
    ("method", "power"), [("box-cox", 1), ("yeo-johnson", 1), ("box-cox", -1)], ids=str
)
def test_results_that_are_not_standardized_stay_apart(method, power):
    X = (np.array([[2.1], [2.11], [2.12], [2.14], [2.2], [2.4]]) * 1e7) ** power
    scaler = ours.PowerTransformer(method, standardize=False)
    Z = scaler.fit_transform(X)
    assert len(np.unique(Z)) == 6
    assert_allclose(scaler.inverse_transform(Z), X, 1e-7)


@pytest.mark.skipif(not HAS_BOUNDS, reason="they came with 1.7")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_the_bounds_are_scipys_where_it_does_not_collapse(dtype, rng):
    n = 2000
    X = np.c_[rng.random(n) < 0.004, rng.lognormal(size=n) / 1e5, 1e3 - rng.lognormal(size=n)]
    X = np.c_[X, -X].astype(dtype)
    with recorded_warnings():
        a, b = (scaler.fit(X) for scaler in both())
    assert_allclose(a.lambdas_, b.lambdas_, 1e-6 if dtype == "f8" else 0.02)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_box_cox_stops_short_of_overflow(dtype):
    X = np.array([[2003], [1950], [1997], [2000], [2009], [2009], [1980], [1999], [2007]], dtype)
    scaler = ours.PowerTransformer("box-cox", standardize=False)
    with pytest.warns(UserWarning, match=f"optimal lambda is .* overflow in {X.dtype}"):
        Z = scaler.fit_transform(np.c_[X, 1 / X])
    assert_allclose(abs(Z).max(axis=0), np.finfo(dtype).max / 1e4, 1e-4)


@each_method
@pytest.mark.parametrize("power", [0, 2, 1, 1e-30, 1e-9, -3.5])
def test_lambdas_set_by_hand(power, method, passes):
    X = np.array([[1e-250], [1e-9], [0.5], [1], [1 + 1e-12], [7], [300]])
    X = X[2:] if method == "box-cox" else np.r_[X, -X, [[0]]]
    scaler = ours.PowerTransformer(method, standardize=False)
    scaler.lambdas_, scaler.n_features_in_ = [power], 1
    Z = scaler.transform(X)
    assert passes() == 1
    with mp.workdps(60):
        expected = [float(value) for value in exact_powers(X.ravel(), mp.mpf(power), method)]
    assert_allclose(Z.ravel(), expected, 1e-14)
    assert_allclose(scaler.inverse_transform(Z), X, 1e-6 if power < 0 else 1e-14)


def test_a_changed_lambda_keeps_the_fitted_mean_and_scale(rng):
    X = rng.lognormal(size=(200, 2))
    a, b = (scaler.fit(X) for scaler in both())
    a.lambdas_[0] = b.lambdas_[0] = 0.5
    assert_allclose(a.transform(X), b.transform(X), 1e-5, 1e-5)


@pytest.mark.parametrize("value", [0, 0.1, -7, 1e15, 1e-300])
def test_a_constant_column(value):
    scaler = ours.PowerTransformer()
    assert_array_equal(scaler.fit_transform([[value], [np.nan], [value]]), [[0], [np.nan], [0]])
    assert scaler.lambdas_.tolist() == [1]
    later = np.array([[value + 4], [-3], [value]])
    assert_allclose(Z := scaler.transform(later), later - value, 1e-13)
    assert_allclose(scaler.inverse_transform(Z[::2]), later[::2], 1e-13)


def test_tiny_and_huge_values_of_both_signs(rng):
    x = rng.lognormal(size=(50, 1)) - 1
    assert_allclose(ours.power_transform(x * 1e-200), ours.power_transform(x * 1e-20), atol=1e-6)
    assert_allclose(ours.power_transform(x * 1e200), (x - x.mean()) / x.std(), atol=1e-11)


def test_the_inverse_outside_the_range():
    scaler = ours.PowerTransformer(standardize=False).fit(np.eye(3))
    scaler.lambdas_[:] = 1, -0.5, 1
    with pytest.warns(UserWarning, match="column 1 of") as caught:
        X = scaler.inverse_transform([[3, 3, np.nan], [0, 1, 0]])
    assert len(caught) == 1
    assert_allclose(X, [[3, np.nan, np.nan], [0, 3, 0]])


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("bad", [0, -1, np.inf, -np.inf])
def test_box_cox_refuses_before_it_writes(bad, copy, rng):
    X = rng.lognormal(size=(3000, 2))
    fitted, fresh = both("box-cox", copy=copy), both("box-cox", copy=copy)
    calls = [[s.fit(X[:50]).transform for s in fitted], [s.fit_transform for s in fresh]]
    X[-1, -1] = bad
    for pair in calls:
        found, expected = (outcome(call, X.copy()) for call in pair)
        assert isinstance(found[0], tuple) and found[0] == expected[0]
        assert_array_equal(found[2], X)
    with pytest.raises(NotFittedError):
        fresh[0].transform(X[:2])


@pytest.mark.parametrize("last", [3, np.nan])
def test_columns_that_cannot_be_fitted(last):
    X = np.array([[1, last], [2, last], [7, last]])
    found, expected = (outcome(s.fit_transform, X.copy()) for s in both("box-cox", copy=False))
    assert isinstance(found[0], tuple) and found[0] == expected[0]
    assert_array_equal(found[2], X)
    with pytest.raises(ValueError, match="all nan"):
        ours.PowerTransformer().fit([[np.nan], [np.nan]])


def test_a_subclass_with_its_own_search(rng):
    class Halving(ours.PowerTransformer):
        def _yeo_johnson_optimize(self, x):
            return 0.5

    patched = ours.PowerTransformer()
    patched._yeo_johnson_optimize = lambda x: 0.5
    for scaler in (Halving(), patched):
        assert scaler.fit(rng.random((9, 2))).lambdas_.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    "change",
    [
        lambda own: own._scaler.mean_.fill(0),
        lambda own: own._scaler.set_params(with_mean=False),
        lambda own: own._scaler.partial_fit(np.eye(2)),
        lambda own: setattr(own, "_scaler", theirs.RobustScaler().fit(np.eye(2))),
    ],
)
def test_changes_to_the_inner_scaler_count(change, rng):
    X = rng.lognormal(size=(200, 2))
    a, b = (scaler.fit(X) for scaler in both())
    change(a), change(b)
    assert_allclose(a.transform(X), b.transform(X), 1e-5, 1e-5)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_without_standardizing_far_values_stay_apart(dtype, sign):
    scaler, X = ours.PowerTransformer(standardize=False), sign * FAR.astype(dtype)
    Z = scaler.fit_transform(X)
    assert len(np.unique(Z)) == len(X)
    assert_allclose(scaler.inverse_transform(Z), X, 1e-4 if dtype == "f8" else 1e-2)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
def test_a_lone_zero_comes_back(dtype, sign, rng):
    X = sign * np.r_[rng.normal(37, 0.5, (499, 30)), np.zeros((1, 30))].astype(dtype)
    scaler = ours.PowerTransformer()
    assert not scaler.inverse_transform(scaler.fit_transform(X))[-1].any()


@pytest.mark.parametrize("standardize", [True, False])
def test_a_large_lambda_is_that_of_the_installed_version(standardize, rng):
    X = (1 - 0.02 * rng.lognormal(size=(200, 1))).astype("f4")
    with np.errstate(over="ignore"):  # in the original's search
        a, b = (scaler.fit(X) for scaler in both(standardize=standardize))
    assert_allclose(a.lambdas_, b.lambdas_, 1e-2)
    assert (a.lambdas_ < 12) == HAS_BOUNDS


def test_the_form_in_which_a_pickle_keeps_the_fit():
    scaler = pickle.loads(pickle.dumps(ours.PowerTransformer().fit(FAR)))
    assert_allclose(scaler.inverse_transform(scaler.transform(FAR)), FAR)
    # λ, the reference, and the mean and scale of (((1 + x) / (1 + reference))**λ - 1) / λ.
    scaler.lambdas_[0] = 2
    fit = np.array([[2.0], [9], [0.5], [0.25], scaler._scaler.mean_, scaler._scaler.scale_])
    scaler._scaler._fastnorm_fit = "yeo-johnson", fit
    assert_allclose(scaler.transform([[19]]), 4)
