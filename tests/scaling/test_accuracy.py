from decimal import Decimal

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import fastnorm

from .. import strategies
from ..exact import Exact

pytestmark = pytest.mark.usefixtures("simd")

BOUND = {"d": 8, "f": 1}  # in eps * max(1, |z|)

SHAPES_OF_DATA = {
    "normal": lambda rng, n: rng.normal(size=n),
    "two-valued": lambda rng, n: rng.choice([0.1, 0.7], n),
    "alternating": lambda rng, n: np.resize([0.1, 0.7], n),
    "two runs": lambda rng, n: np.where(np.arange(n) < n // 3, 0.3, 1.1),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
    "wild first value": lambda rng, n: np.r_[1e5, rng.normal(size=n - 1)],
    "rare spikes": lambda rng, n: (np.arange(n) % 997 == 1) * 3.3,
    "heavy tails": lambda rng, n: rng.lognormal(0, 3, n),
}


def in_each_layout(x, features):
    """Standardize the same values as one feature of a table, in both memory orders."""
    for order in "CF":
        yield np.array(np.broadcast_to(x[:, None], (len(x), features)), order=order)


@pytest.mark.parametrize("kind", SHAPES_OF_DATA)
@pytest.mark.parametrize(
    ("dtype", "offset"), [("d", 0), ("d", 1e6), ("d", 1e12), ("f", 0), ("f", 1e6)]
)
@pytest.mark.parametrize(("n", "features"), [(5, 3), (64, 200), (500, 17), (20_011, 130)])
def test_error_bound(rng, kind, dtype, offset, n, features):
    x = (SHAPES_OF_DATA[kind](rng, n) + offset).astype(dtype)
    x[-1] += x.min() == x.max()
    exact = Exact(x)
    for X in in_each_layout(x, features):
        assert exact.error_in_eps(fastnorm.standardize(X)[:, -1], 60) <= BOUND[dtype]


@pytest.mark.parametrize("kind", ["normal", "two-valued", "sorted"])
@pytest.mark.parametrize(
    ("dtype", "offset", "weighted"), [("d", 1e12, False), ("d", 3, True), ("f", 1e4, False)]
)
def test_a_million_rows(rng, kind, dtype, offset, weighted):
    x = (SHAPES_OF_DATA[kind](rng, 1_000_003) + offset).astype(dtype)
    weights = rng.choice([0.1, 0.3], len(x)) if weighted else None
    exact = Exact(x, weights)
    for X in in_each_layout(x, 3):
        Z, _ = fastnorm.fit_and_transform(X, weights=weights)
        assert exact.error_in_eps(Z[:, 1]) <= BOUND[dtype]


@given(
    strategies.generators,
    st.sampled_from(list(SHAPES_OF_DATA)),
    st.integers(3, 3000),
    st.sampled_from([0, 1, 1e3, 1e9, 1e12]),
    st.sampled_from([1, 1, 1, 1e-290, 1e-160, 1e-135, 1e150, 1e290]),
    st.sampled_from([None, None, 1e-300, 1, 1e290]),
)
def test_any_magnitude_of_values_and_weights(rng, kind, n, offset, unit, weight_unit):
    x = (SHAPES_OF_DATA[kind](rng, n) + offset) * unit
    x[0] += unit * (x.min() == x.max())
    weights = weight_unit and rng.lognormal(0, 4, n) * weight_unit
    exact = Exact(x, weights)
    assume(exact.std > abs(exact.mean) / 2**43)  # a smaller spread counts as none
    for X in in_each_layout(x, 20):
        Z, _ = fastnorm.fit_and_transform(X, weights=weights)
        assert exact.error_in_eps(Z[:, 0], 20) <= 8
    cut = int(rng.integers(1, n))
    parts = [
        fastnorm.stats(x[part], weights=None if weights is None else weights[part])
        for part in (slice(cut), slice(cut, None))
    ]
    assert exact.error_in_eps(fastnorm.fit(parts[0] + parts[1]).transform(x), 20) <= 8


@pytest.mark.parametrize("kind", ["normal", "two-valued", "sorted"])
def test_statistics_stay_exact_where_a_scaler_sees_only_noise(rng, kind):
    x = SHAPES_OF_DATA[kind](rng, 20_011) + 1e15
    for X in in_each_layout(x, 20):
        assert abs(Decimal(fastnorm.stats(X).std()[0]) / Exact(x).std - 1) < 4 * np.finfo(float).eps
        assert fastnorm.fit(X).constant.all()


def test_missing_values_cost_no_accuracy(rng):
    x = rng.normal(1e12, 1, 30_000)
    x[rng.random(len(x)) < 0.3] = x[:200] = np.nan
    valid = ~np.isnan(x)
    for X in in_each_layout(x, 40):
        assert Exact(x[valid], ddof=1).error_in_eps(fastnorm.standardize(X, ddof=1)[valid, 0]) <= 8


def test_many_small_batches(rng):
    x = rng.choice([0.1, 0.7], 20_000) + 1e9
    scaler = fastnorm.fit(fastnorm.stats_from_batches(np.split(x, 5000)))
    assert Exact(x).error_in_eps(scaler.transform(x)) <= 8


def test_the_yardstick_can_fail(rng):
    x = rng.normal(1e9, 1, 1000)
    assert Exact(x).error_in_eps((x - x.mean()) / x.std()) > 1000


@given(
    strategies.generators,
    st.sampled_from("dfe"),
    st.lists(st.floats(-1e4, 1e4), min_size=2, max_size=2, unique=True).map(sorted),
)
def test_minmax_hits_the_ends_exactly(rng, dtype, ends):
    X = (rng.normal(size=(40, 30)) * rng.lognormal(0, 2, 30)).astype(
        dtype, order=rng.choice(["C", "F"])
    )
    for feature_range in (ends, (0, 1)):
        Z = fastnorm.minmax_scale(X, feature_range)
        low, high = np.array(feature_range, dtype)
        assert (Z.min(0) == low).all() and (Z.max(0) == high).all()
        assert (Z[X.argmin(0), range(30)] == low).all() and (
            Z[X.argmax(0), range(30)] == high
        ).all()


def test_the_largest_values():
    top = np.finfo(np.float64).max
    x = np.array([-top, top, top, top])
    for stats in (fastnorm.stats(x), sum(fastnorm.stats([value]) for value in x)):
        assert stats.mean == pytest.approx(top / 2, rel=1e-15) and stats.var() == np.inf
        assert stats.std() == pytest.approx(top * 0.75**0.5, rel=1e-15)
    Z, scaler = fastnorm.fit_and_transform(x)
    assert Exact(x).error_in_eps(Z) <= 8
    np.testing.assert_allclose(scaler.inverse_transform(Z * 0.9), 0.9 * x + top / 20, rtol=1e-14)


@pytest.mark.parametrize("n", [2000, 16_384, 65_536])
@pytest.mark.parametrize("width", [1, 3])
def test_equal_small_squares_after_a_large_one(rng, simd, n, width):
    """Added one by one, they would all round the same way."""
    for _ in range(150):
        X, few = np.full((n, width), rng.random()), int(rng.integers(1, 17))
        X[:few] = 1 + 3 * rng.random()
        exact = (Decimal(n - few) / few).sqrt()
        error = abs(Decimal(fastnorm.standardize(X)[0, 0]) / exact - 1)
        assert error < 4 * np.finfo(float).eps


def test_float16_converts_as_numpy_does(rng):
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = np.sort(every[np.isfinite(every)]).astype(np.float64)
    ties = (finite[1:] + finite[:-1]) / 2
    wide = np.r_[finite, ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), 65519.9, 1e-30]
    identity = fastnorm.Scaler(0, 1)
    np.testing.assert_array_equal(identity.transform(wide, dtype="f2"), wide.astype("f2"))
    with pytest.warns(RuntimeWarning, match="infinities"), np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(identity.transform(every, dtype="f8"), every.astype("f8"))


@pytest.mark.parametrize("n", [71, 143, 271, 519, 1000])
def test_equal_values_round_a_poor_shift(rng, n):
    """Zeros where a row is sampled put its shift almost a deviation off, and one large value makes
    all later squares of its lane round the same way."""
    quarter, worst = (n - 8) // 4, 0
    for level, spike in [
        (8.296, 140.8),
        *zip(*rng.uniform([[1], [9]], [[9], [200]], (2, 150)), strict=True),
    ]:
        x = np.full(n, level)
        x[quarter : quarter + 8] = x[n - 8 - quarter : n - quarter] = 0
        x[0] = spike
        exact = Exact(x)
        for X in in_each_layout(x, 130):
            worst = max(worst, exact.error_in_eps(fastnorm.standardize(X)[:, 0], 3))
    assert worst <= BOUND["d"]
