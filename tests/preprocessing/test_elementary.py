"""The kernels' own logarithm, exponential and normal distribution, against mpmath."""

import math

import mpmath as mp
import numpy as np
import pytest

from fastnorm._kernels.sklearn.sklearn_jobs import elementary_functions

EPS, LEAST, LARGEST = 2.0**-52, 5e-324, np.finfo(float).max
rng = np.random.default_rng(0)
MAGNITUDES = np.r_[10 ** rng.uniform(-323, 308, 1500), LEAST, 2.0**-1022, LARGEST]
SMALL = MAGNITUDES[MAGNITUDES < 1]
EXPONENTS = np.r_[rng.uniform(-746, 709.78, 1500), rng.normal(size=1500), SMALL, -SMALL, 709.7827]


def beside(*places):
    """Where a function changes its formula."""
    return np.outer(places, 1 + EPS * np.arange(-8, 9)).ravel()


def quantile(p):
    if p > 0.5:
        return -quantile(1 - p)
    if p > 1e-10:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda z: mp.log(mp.ncdf(z) / p), -mp.sqrt(-2 * mp.log(p)))


HALVES = beside(*(np.arange(-4, 4) + 0.5) * math.log(2))
NEAR_ONE = np.r_[rng.uniform(-1, 1, 1500), beside(-0.29, 0.29, 0.5**0.5 - 1, 2**0.5 - 1)]
SWITCH = (1 - math.sqrt(1 - math.exp(-9))) / 2
RANKS = np.r_[SMALL[::3], LEAST, rng.random(500), 1 - 10 ** rng.uniform(-16, 0, 200)]
CASES = {
    "exp": (mp.exp, np.r_[EXPONENTS, HALVES], 1.5),
    "expm1": (mp.expm1, np.r_[EXPONENTS, HALVES], 2),
    "log": (mp.log, np.r_[MAGNITUDES, 1 + NEAR_ONE, beside(1)], 1.5),
    "log1p": (mp.log1p, np.r_[MAGNITUDES, -SMALL, NEAR_ONE, -1 + EPS / 2], 2.5),
    "normal_quantile": (quantile, np.r_[RANKS, beside(0.5, SWITCH), 1 - EPS / 2], 4),
    "normal_cdf": (mp.ncdf, np.r_[rng.uniform(-39, 9, 1000), rng.normal(size=1000), SMALL], 4),
}


@pytest.mark.parametrize("name", CASES)
def test_the_whole_range(name):
    exact, arguments, most = CASES[name]
    with mp.workdps(50):
        for x in map(float, arguments):
            # In the lower tail, one rounding of the argument itself costs z**2 eps.
            eps = most + (min(x, 0) ** 2 / 4 if name == "normal_cdf" else 0)
            expected = exact(mp.mpf(x))
            error = abs(elementary_functions(x)[name] - expected)
            assert error <= eps * EPS * abs(expected) + LEAST, x


@pytest.mark.parametrize(
    ("name", "pairs"),
    [
        ("exp", {0: 1, 709.79: np.inf, np.inf: np.inf, -746: 0, -np.inf: 0}),
        ("expm1", {0: 0, 709.79: np.inf, np.inf: np.inf, -38: -1, -np.inf: -1}),
        ("log", {1: 0, 0: -np.inf, np.inf: np.inf, -1: np.nan, -LEAST: np.nan, -np.inf: np.nan}),
        ("log1p", {0: 0, -1: -np.inf, np.inf: np.inf, -2: np.nan}),
        ("normal_cdf", {-np.inf: 0, -40: 0, 9: 1, np.inf: 1}),
        ("normal_quantile", {0.5: 0}),
    ],
)
def test_special_values(name, pairs):
    found = [elementary_functions(x)[name] for x in [*pairs, np.nan]]
    np.testing.assert_array_equal(found, [*pairs.values(), np.nan])
