"""The jobs of the three costly drop-ins, on each side of their thresholds and in every layout."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastnorm
import sklearn
from fastnorm import preprocessing as ours
from fastnorm._kernels.sklearn.sklearn_jobs import NormJob, SortJob
from sklearn import preprocessing as theirs

from ..helpers import assert_same_bits, peak_bytes
from ..scaling.sweep import MATRICES

pytestmark = pytest.mark.filterwarnings("ignore:n_quantiles", "ignore:The optimal lambda")
each_shape = pytest.mark.parametrize("shape", MATRICES, ids=str)
each_type = pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])


def layouts(X):
    """Fresh copies: in both orders, reversed with gaps, and unaligned."""
    yield X.copy("C")
    yield X.copy("F")
    for order in "CF":
        yield np.repeat(X[::-1], 2, 1).copy(order)[::-1, ::2]
    unaligned = np.zeros(X.shape, [("pad", "u1"), ("value", X.dtype)])["value"]
    unaligned[...] = X
    yield unaligned


def skewed(rng, shape, dtype):
    """Columns of each sign, of both, and with ties."""
    X = rng.lognormal(size=shape)
    X[:, 1::4] *= -1
    X[:, 2::4] -= 1
    X[:, 3::4] = X[:, 3::4].round()
    X[7::50, ::3] = np.nan
    return X.astype(dtype)


def assert_close(found, expected, eps):
    tolerance = np.finfo(found.dtype).eps + eps * 2.0**-52
    assert_allclose(found, expected, tolerance, tolerance)


@each_shape
@each_type
@pytest.mark.parametrize("name", ["PowerTransformer", "QuantileTransformer"])
def test_curves_in_every_layout(name, dtype, shape, rng):
    X = skewed(rng, shape, dtype)
    wide = X.astype("f8")
    plain = getattr(ours, name)().fit(X)
    Z = plain.transform(X)
    if name == "QuantileTransformer":
        twin, some = theirs.QuantileTransformer(), slice(None, None, 1 + shape[1] // 30)
        twin.quantiles_, twin.references_ = plain.quantiles_[:, some], plain.references_
        assert_close(Z[:, some], twin.transform(wide[:, some]), 4)
    elif len(X) > 5:  # fewer values give a λ at which the twin collapses
        powers = [
            stats.yeojohnson(x, float(p)) for x, p in zip(wide.T, plain.lambdas_, strict=True)
        ]
        assert_close(Z, stats.zscore(powers, axis=1, nan_policy="omit").T, 2000)
    Y = Z / 2
    back = plain.inverse_transform(Y)
    for turn, (x, y) in enumerate(zip(layouts(X), layouts(Y), strict=True)):
        fastnorm.set_num_threads(1 + turn % 3)
        scaler = getattr(ours, name)(copy=turn == 1)
        assert_same_bits(scaler.fit_transform(x), Z)
        assert_same_bits(x, X if scaler.copy else Z)
        assert_same_bits(scaler.inverse_transform(y), back)


@each_shape
@each_type
@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_norms_in_every_layout(norm, dtype, shape, rng):
    X = (rng.normal(size=shape) * (rng.random((shape[0], 1)) < 0.9)).astype(dtype)
    norms = np.linalg.norm(X.astype(np.longdouble), {"l1": 1, "l2": 2, "max": np.inf}[norm], 1)
    norms = np.where(norms, norms, 1).astype(float)
    for turn, x in enumerate(layouts(X)):
        fastnorm.set_num_threads(1 + turn % 3)
        Z, found = ours.normalize(x, norm, return_norm=True)
        assert_close(found, norms, 8)
        assert_close(Z, X / norms[:, None], 8)
        assert_same_bits(ours.normalize(x.T, norm, axis=0).T, Z)
        assert ours.normalize(x, norm, copy=False) is x
        assert_same_bits(x, Z)


def test_one_pass_over_the_rows_gives_the_bits_of_two(rng, simd):
    X = rng.normal(size=(3000, 100))
    X[5] *= 1e200
    results = [X.copy(), X.copy(), X.copy()]
    for trusted, x in zip((False, True), results, strict=False):
        job = NormJob(x, x, "l2", starts=None, trusted=trusted, threads=lambda: 2)
        job.run()
        assert job.fused == trusted
    with sklearn.config_context(assume_finite=True):
        ours.normalize(results[2], copy=False)
    for x in results:
        assert_same_bits(x, ours.normalize(X))


@pytest.mark.parametrize("method", ["transform", "inverse_transform"])
def test_values_of_one_sign_get_the_bits_that_they_get_among_both(method, rng, simd):
    apply = getattr(ours.PowerTransformer().fit(rng.normal(size=(300, 1))), method)
    X = np.sort(rng.normal(size=(100, 1)), axis=0)
    assert_same_bits(apply(X[-20:]), apply(X)[-20:])


@pytest.mark.parametrize("rows", [1, 2, 16, 17, 18, 1024, 1025, 30_000])
def test_sorting_keys_that_crowd_at_every_scale(rows, rng):
    X = np.c_[
        rng.choice([-1, 1], rows) * 10 ** rng.uniform(-323, 307, rows),
        1 + np.floor(2 ** rng.uniform(0, 52, rows)) * 2.0**-52,
        np.where(rng.random(rows) < 0.01, 1e300, rng.integers(0, 50, rows) * 5e-324),
        rng.choice([-0.0, 0.0, 1.0], rows),
        np.arange(rows)[::-1],
    ]
    fractions = np.linspace(0, 1, 3001)
    for method in ("linear", "averaged_inverted_cdf"):
        job = SortJob(X, None, fractions, linear=method == "linear", threads=lambda: 2)
        job.run()
        assert_array_equal(job.table.T, np.quantile(X, fractions, axis=0, method=method))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "scaler",
    [
        ours.PowerTransformer(copy=False),
        ours.QuantileTransformer(n_quantiles=100, subsample=None, copy=False),
        ours.QuantileTransformer(n_quantiles=100, copy=False),
        ours.Normalizer(copy=False),
    ],
    ids=repr,
)
def test_extra_memory_is_a_few_columns_for_each_thread(scaler, order, rng):
    fastnorm.set_num_threads(2)
    X = np.asarray(rng.lognormal(size=(40_000, 60)), order=order)
    scaler.fit(X)  # the threads' scratch is kept from here on
    assert peak_bytes(lambda: scaler.fit_transform(X)) < 2 * 6 * X[:, 0].nbytes
