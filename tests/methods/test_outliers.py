"""MAD, winsorizing, a range between percentiles, and unit variance."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import median_abs_deviation
from sklearn.preprocessing import RobustScaler

import fastnorm

from ..exact import Exact
from ..helpers import assert_same_bits, recorded_warnings

WINSORIZE = {"winsorize": (1, 99)}
FITS = [WINSORIZE, {"method": "mad"}, {"method": "minmax", "quantile_range": (1, 99.8)}]
every_fit = pytest.mark.parametrize("options", FITS, ids=str)


@pytest.fixture
def X(rng):
    return rng.standard_t(2, (1000, 4)) * [1, 10, 1e-3, 1] + [0, 5, 0, 1e6]


@pytest.mark.parametrize("rows", [2, 999, 1000])
def test_mad_is_that_of_scipy(X, rows):
    X = X[:rows, :3]
    for options, unit in [({}, "normal"), ({"unit_variance": False}, 1)]:
        scaler = fastnorm.fit(X, method="mad", **options)
        assert_allclose(scaler.center, np.median(X, 0), 1e-14)
        assert_allclose(scaler.scale, median_abs_deviation(X, scale=unit), 1e-14)


def test_mad_keeps_its_digits_far_from_zero_and_near_overflow():
    x = 2.0**52 + np.array([0, 1000, 4001, 9000, 9000, 0])  # the median is between two floats
    assert fastnorm.fit(x, method="mad", unit_variance=False).scale == 2500.5
    x = np.array([-1.7e308, 1.0e308, 1.1e308, 1.3e308, 1.7e308])
    for data in (x, sparse.csc_array(x[:, None])):
        scaler = fastnorm.fit(data, method="mad", unit_variance=False)
        assert scaler.scale == 1.3e308 - 1.1e308


@pytest.mark.parametrize("ends", [(25, 75), (1, 60)])
def test_unit_variance_is_that_of_scikit_learn(X, ends):
    options = {"quantile_range": ends, "unit_variance": True}
    scaler = fastnorm.fit(X[:, :3], method="robust", **options)
    assert_allclose(scaler.scale, RobustScaler(**options).fit(X[:, :3]).scale_, 1e-14)


def test_percentiles_map_exactly_to_the_ends(X):
    ends = fastnorm.percentiles(X, [1, 99.8])
    Z, scaler = fastnorm.fit_and_transform(X, **FITS[2], feature_range=(-1, 0.3))
    assert_array_equal(scaler.transform(ends), [[-1] * 4, [0.3] * 4])
    assert_same_bits(fastnorm.minmax_scale(X, (-1, 0.3), quantile_range=(1, 99.8)), Z)
    clipped = fastnorm.minmax_scale(X, (-1, 0.3), quantile_range=(1, 99.8), clip=True)
    assert Z.max() > 0.3 and np.array_equal(clipped, Z.clip(-1, 0.3))


def test_later_data_is_clipped_to_the_bounds(X, rng):
    scaler, later = fastnorm.fit(X, **WINSORIZE), X[::-1] * rng.choice([1, 1, -9], X.shape)
    assert_same_bits(scaler.bounds, fastnorm.percentiles(X, [1, 99]))
    plain = fastnorm.from_dict({k: v for k, v in scaler.to_dict().items() if k != "bounds"})
    assert plain.bounds is None and not scaler.bounds.flags.writeable
    for x in (later, later[0], later.astype("f4"), later.astype("i4")):
        expected = plain.transform(x.astype("f8").clip(*scaler.bounds))
        assert_same_bits(scaler.transform(x, dtype="f8"), expected)
        assert_allclose(scaler.transform(x, dtype="f4"), expected, 2e-7)
    assert_same_bits(scaler.inverse_transform(later), plain.inverse_transform(later))
    assert_same_bits(fastnorm.standardize(X, winsorize=[1, 99]), scaler.transform(X))


def test_missing_values_are_not_clipped_to_the_bounds():
    x = np.ma.MaskedArray([0, 10, 20, np.inf, -np.inf, np.nan, 1e9], [0] * 6 + [1])
    with pytest.warns(RuntimeWarning, match="^feature 0 held infinities[^;]*$"):
        Z = fastnorm.standardize(x, winsorize=(25, 75), scale=False)
    assert_array_equal(Z.data, [-5, 0, 5, np.inf, -np.inf, np.nan, 1e9])


HARD = {
    "far from zero": lambda z: 1e15 + 4000 * z,
    "huge": lambda z: np.clip(z, -1.7, 1.7) * 5e307,
    "tiny": lambda z: z * 1e-300,
    "one giant": lambda z: np.r_[z[1:] * 1e-6, 1e12],
    "nearly all ties": lambda z: np.where(abs(z) < 2, 0.1, z),
    "heavy tails": lambda z: z**15,
}


@pytest.mark.parametrize("ends", [(0, 100), (1, 99), (60, 99.9)], ids=str)
@pytest.mark.parametrize("kind", HARD)
def test_winsorizing_against_exact_arithmetic(rng, simd, kind, ends):
    x = HARD[kind](rng.normal(size=40_000))
    Z, scaler = fastnorm.fit_and_transform(x, winsorize=ends, ddof=1)
    assert Exact(x.clip(*scaler.bounds), ddof=1).error_in_eps(Z) < 2


def test_winsorizing_the_smallest_floats():
    scaler = fastnorm.fit(np.array([0, 0, 8, 8]) * 5e-324, winsorize=(0, 100))
    assert scaler.center == scaler.scale == 4 * 5e-324


@every_fit
def test_the_same_bits_however_the_data_is_held(rng, simd, options):
    da = pytest.importorskip("dask.array")
    X = rng.lognormal(size=(70_000, 3)) * (rng.random((70_000, 3)) < 0.7)
    expected = fastnorm.fit(X, **options).to_dict()
    containers = [X[::-1], np.asfortranarray(X), sparse.csr_array(X), da.from_array(X, (9001, 2))]
    for threads, data in enumerate(containers, 1):
        fastnorm.set_num_threads(threads)
        assert fastnorm.fit(data, **options).to_dict() == expected
    grouped = fastnorm.fit(np.r_[X, X[:99] * 3], by=np.arange(70_099) < 70_000, **options)
    assert grouped[True].to_dict() == expected


@every_fit
def test_ties_and_features_without_values(options):
    X = np.c_[np.r_[np.full(999, 5.0), 9], np.full(1000, np.nan)]
    X = np.r_[X, X[:-1]]
    with pytest.warns(RuntimeWarning, match=r"^feature 1 could not be fitted[^;]*$"):
        scaler = fastnorm.fit(X, **options)
    scaler = fastnorm.from_dict(json.loads(json.dumps(scaler.to_dict(), allow_nan=False)))
    assert_array_equal([scaler.center, scaler.scale], [[5, np.nan], [4, np.nan]])
    assert scaler.constant.tolist() == [False, True]
    assert_array_equal(scaler.transform([9, 7]), [0 if options is WINSORIZE else 1, np.nan])


def test_a_group_without_values_may_take_the_pooled_bounds(X):
    X[:10, 1] = np.nan
    with recorded_warnings():
        grouped = fastnorm.fit(X, by=np.arange(1000) >= 10, **WINSORIZE)
    assert grouped.bounds.shape == (2, 2, 4)
    assert (
        grouped.transform(X[-1] * 99, False, "pooled")[1] == grouped.pooled.transform(X[-1] * 99)[1]
    )
    assert_array_equal(grouped.bounds[:, 1], fastnorm.percentiles(X[10:], [1, 99]))
    assert_same_bits(grouped.transform(X[0] * 99, False), grouped[False].transform(X[0] * 99))


@pytest.mark.parametrize("length", [3, 20, 300, 1])
@pytest.mark.parametrize("order", ["C", "F"])
def test_bounds_by_groups_in_runs_of_any_length(rng, order, length):
    X = np.array(rng.standard_cauchy((6000, 3)), order=order)
    by = np.arange(6000) // length % (7 if length == 1 else 6000)
    Z, grouped = fastnorm.fit_and_transform(X, by=by, winsorize=(10, 80))
    for label in grouped.groups[:: len(grouped) // 5]:
        assert_same_bits(Z[by == label], fastnorm.standardize(X[by == label], winsorize=(10, 80)))


@every_fit
def test_rounding_noise_in_one_group(rng, options):
    x = np.r_[np.diff(np.arange(100) * 0.1).repeat(10), 5, rng.normal(size=5000)]
    assert_allclose(fastnorm.fit(x, by=np.arange(len(x)) <= 990, **options)[True].scale, 4.9)


@every_fit
def test_saving_and_selecting(X, options, tmp_path):
    named = pytest.importorskip("xarray").DataArray(X, dims=("time", "place"))
    scalers = [fastnorm.fit(X, **options), fastnorm.fit(named, dim="time", **options)]
    for scaler in [*scalers, grouped := fastnorm.fit(X, by=np.arange(1000) % 3, **options)]:
        scaler.save(tmp_path / "saved.json")
        state = scaler.to_dict()
        assert fastnorm.load(tmp_path / "saved.json").to_dict() == state
        assert pickle.loads(pickle.dumps(scaler)).to_dict() == state
    later, by = 3 * X, np.arange(1000) % 3
    Z = scalers[0].transform(later)
    assert_same_bits(scalers[0].select([2, 0]).transform(later[:, [2, 0]]), Z[:, [2, 0]])
    assert_array_equal(scalers[0].with_axis(1).transform(later.T), Z.T)
    assert_same_bits(
        grouped.select(1).transform(later[:, 1], by), grouped.transform(later, by)[:, 1]
    )


@pytest.mark.parametrize(
    "bounds", [None, [], [[0], [1], [2]], [[2], [1]], [[0, 0], [1, 1]], [0, 1]]
)
def test_damaged_bounds(bounds):
    with pytest.raises(ValueError, match="'bounds'"):
        fastnorm.from_dict(fastnorm.fit([1, 2], **WINSORIZE).to_dict() | {"bounds": bounds})


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"winsorize": (0.01, 0.01)}, ValueError, r"percentiles, such as \(1, 99\)"),
        ({"winsorize": (1, 101)}, ValueError, "winsorize must have"),
        ({"winsorize": (0.01, 0.99)}, ValueError, r"fractions: pass \(1, 99\)"),
        ({"method": "minmax", "quantile_range": (0, 1)}, ValueError, r"pass \(0, 100\)"),
        ({"winsorize": 1}, TypeError, "winsorize must be a pair"),
        ({"winsorize": (1, 99), "weights": [1, 2]}, ValueError, "no weights"),
        ({"method": "mad", "winsorize": (1, 99)}, ValueError, "an option of 'standard'"),
        ({"method": "mad", "unit_variance": 1}, TypeError, "True or False"),
        ({"method": "mad", "clip": True}, ValueError, "give a number"),
        ({"method": "minmax", "quantile_range": (99, 1)}, ValueError, "quantile_range must"),
        (
            {"method": "robust", "quantile_range": (0, 50), "unit_variance": True},
            ValueError,
            "strictly between",
        ),
    ],
)
def test_bad_options(options, error, words):
    x = np.array([1.0, 2])
    with pytest.raises(error, match=words):
        fastnorm.fit_and_transform(x, out=x, **options)
    assert x.tolist() == [1, 2]
