"""QuantileTransformer beside the real scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastnorm import preprocessing as ours
from fastnorm.preprocessing import _power_and_quantile
from sklearn import preprocessing as theirs

from ..helpers import recorded_warnings
from .comparing import assert_same_behaviour, flags, outcome, tables, tolerance_for

pytestmark = pytest.mark.filterwarnings("ignore:n_quantiles")
PARAMETERS = st.fixed_dictionaries(
    {
        "n_quantiles": st.sampled_from([1, 2, 7, 30, 1000]),
        "output_distribution": st.sampled_from(["uniform", "normal"]),
        "ignore_implicit_zeros": flags,
        "subsample": st.sampled_from([None, 30, 10_000]),
        "random_state": st.integers(0, 3),
        "copy": flags,
    }
)
each_output = pytest.mark.parametrize("output", ["uniform", "normal"])


def both(**parameters):
    return ours.QuantileTransformer(**parameters), theirs.QuantileTransformer(**parameters)


@given(st.data())
def test_behaves_as_the_original(data):
    a, b = both(**data.draw(PARAMETERS))
    features = data.draw(st.sampled_from([1, 4, 20]))
    train, test = data.draw(tables(features, empty_features=False)), data.draw(tables(features))
    tolerance = tolerance_for(train, test) * (50 if a.output_distribution == "normal" else 1)
    if assert_same_behaviour(a.fit, b.fit, train, 0):
        assert_same_behaviour(a.transform, b.transform, test, tolerance)
        assert_same_behaviour(a.transform, b.transform, train, tolerance)
        if not hasattr(train(), "columns") and not hasattr(test(), "columns"):  # 1.6 checks names
            assert_same_behaviour(a.inverse_transform, b.inverse_transform, test, tolerance)
        for call in ("transform", "inverse_transform"):
            assert_same_behaviour(getattr(a, call), getattr(b, call), lambda: np.eye(7), 0)


@given(st.data())
def test_the_function_behaves_as_the_original(data):
    options = data.draw(PARAMETERS) | {"axis": data.draw(st.sampled_from([0, 0, 1, 2]))}
    make = data.draw(tables(5, empty_features=False).filter(lambda m: type(m()) is not list))
    calls = [lambda X, m=m: m.quantile_transform(X, **options) for m in (ours, theirs)]
    assert_same_behaviour(*calls, make, 50 * tolerance_for(make))


@each_output
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("subsample", [None, 1000, 2500])
def test_ties_and_ends_on_the_kernels(subsample, dtype, output, rng, simd, passes):
    X = np.c_[
        rng.poisson([0.05, 1, 30], (3000, 3)),
        rng.integers(1, 6, 3000),
        rng.lognormal(size=(3000, 2)) * [1, 1e12],
        np.maximum(rng.normal(size=3000), 0.1),
        np.full((3000, 2), [0, 5]),
    ].astype(dtype)
    a, b = both(output_distribution=output, subsample=subsample, random_state=5)
    assert_array_equal(a.fit(X).quantiles_, b.fit(X).quantiles_, strict=True)
    assert passes() == 2  # a look for infinities, and the sort
    later = np.r_[X, X + 0.5, X - 2e-8, X + 1e-9].astype(dtype)
    tolerance = 1e-9 if dtype == "f8" else 1e-6 if output == "uniform" else 0.02
    assert_allclose(Z := a.transform(later), b.transform(later), 0, tolerance)
    eps = np.finfo(dtype).eps + 4 * a.n_quantiles_ * 2.0**-52  # a rank's last bit, times the slope
    assert_allclose(a.inverse_transform(Z), b.inverse_transform(Z), eps, eps)
    assert passes() == 2


def test_float16_quantiles_are_the_originals(rng):
    X = rng.lognormal(0, 3, (37, 50)).clip(max=6e4).astype("f2")
    X[::5, ::2] = np.nan
    a, b = both(n_quantiles=30)
    assert_array_equal(a.fit(X).quantiles_, b.fit(X).quantiles_)


def test_the_random_state_advances_as_far(rng):
    X, states = rng.random((50, 2)), [np.random.RandomState(1), np.random.RandomState(1)]
    for module, state in zip((ours, theirs), states, strict=True):
        module.QuantileTransformer(n_quantiles=5, subsample=9, random_state=state).fit(X)
    assert states[0].random() == states[1].random()


@pytest.mark.parametrize("unit", [1e-9, 1e-30, 1e-310, 1e300])
@each_output
def test_the_unit_does_not_matter(output, unit, rng):
    X = rng.integers(1, 10**6, (400, 2)) / 1e3
    a, b = both(n_quantiles=50, output_distribution=output)
    assert_allclose(Z := a.fit_transform(X * unit), b.fit_transform(X), atol=1e-9)
    assert_allclose(a.inverse_transform(Z) / unit, X, 1e-9)


def test_small_values_beside_large_ones_stay_apart():
    X = np.r_[np.arange(99) * 1e-10, 1][:, None]
    assert (np.diff(ours.quantile_transform(X, output_distribution="normal").ravel()) > 0).all()


def test_a_range_beyond_float64():
    scaler = ours.QuantileTransformer(n_quantiles=2).fit([[-1.5e308], [1.5e308]])
    assert scaler.transform([[0], [0.75e308]]).tolist() == [[0.5], [0.75]]
    assert scaler.inverse_transform([[0.5], [1]]).tolist() == [[0], [1.5e308]]
    scaler = ours.QuantileTransformer(n_quantiles=3).fit([[-1.5e308], [1.5e308], [np.nan]])
    assert scaler.quantiles_.tolist() == [[-1.5e308], [0], [1.5e308]]


def test_a_column_of_nan():
    X = np.array([[1, np.nan], [2, np.nan], [4, np.nan]])
    a, b = both(n_quantiles=3)
    assert assert_same_behaviour(a.fit, b.fit, X.copy, 0)
    assert assert_same_behaviour(a.transform, b.transform, lambda: np.ones((2, 2)), 0)


def test_attributes_set_by_hand_count(rng, passes):
    X = rng.random((40, 2))
    a, b = (scaler.fit(X) for scaler in both(n_quantiles=9))
    for name, jobs in [("quantiles_", 1), ("references_", 0)]:
        for scaler in (a, b):
            setattr(scaler, name, np.ascontiguousarray(getattr(scaler, name) ** 2))
        passes()
        assert_allclose(a.inverse_transform(X), b.inverse_transform(X))
        assert passes() == jobs


def test_sparse_data_goes_to_the_original(rng, passes):
    X = sparse.random(40, 3, 0.5, "csc", random_state=0)
    a, b = both(n_quantiles=9)
    assert_array_equal(a.fit_transform(X).toarray(), b.fit_transform(X).toarray())
    assert passes() == 0
    assert_allclose(a.transform(X.toarray()), b.transform(X.toarray()))
    assert passes() == 1


@pytest.mark.parametrize(
    "parameters", [{"n_quantiles": 0}, {"subsample": 5}, {"random_state": "a"}]
)
def test_bad_parameters(parameters):
    found, expected = (outcome(scaler.fit, np.eye(3))[0] for scaler in both(**parameters))
    assert isinstance(found, tuple) and found == expected


def test_fewer_samples_than_quantiles_by_the_installed_rules(passes):
    with recorded_warnings():
        scaler = ours.QuantileTransformer().fit([[0], [1], [3], [10]])
    assert passes()
    expected = [0.25, 0.75] if _power_and_quantile.SKLEARN_VERSION >= (1, 10) else [1 / 6, 17 / 21]
    assert_allclose(scaler.transform([[0.5], [6]]).ravel(), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["QuantileTransformer", "PowerTransformer"])
def test_an_untested_scikit_learn_does_the_fit(name, rng, passes, monkeypatch):
    monkeypatch.setattr(
        _power_and_quantile, "SKLEARN_VERSION", (1, _power_and_quantile.NEWEST_TESTED[1] + 1)
    )
    X = rng.lognormal(size=(1500, 2))
    found, expected = (getattr(module, name)().fit(X) for module in (ours, theirs))
    assert not passes()
    assert_allclose(found.transform(X), expected.transform(X), atol=1e-12)
