"""The loops avoid the CPU's division. Float64 must keep its last bit, and float32 its bound."""

import numpy as np
import pytest

import fastnorm
from fastnorm._kernels.arrays import dense
from fastnorm._kernels.runtime import job

from ..digest import has_fma
from ..helpers import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore:feature")
over_orders = pytest.mark.parametrize("order", ["C", "F"])


@pytest.fixture(autouse=True)
def _one_thread():
    """`steps_taken` looks at the first thread's scratch, so that thread must do the work."""
    fastnorm.set_num_threads(1)


def steps_taken():
    return dense.steps_taken(job.scratch_left())


def assert_quotients(actual, expected):
    """Only near underflow may the last bit differ from that of a division."""
    tiny = (abs(expected) < 1e-290) & (actual != expected)
    assert_same_bits(np.where(tiny, expected, actual), expected)
    assert (abs(actual[tiny] - expected[tiny]) <= np.spacing(abs(expected[tiny]))).all()


@over_orders
@pytest.mark.parametrize("decades", [0, 30, 280])
def test_float64_has_the_bits_of_a_division(rng, simd, order, decades):
    def numbers(*shape):
        return rng.uniform(1, 2, shape) * 10.0 ** rng.uniform(-decades, decades, shape)

    X, scale = numbers(3001, 37) * rng.choice([-1, 1], (3001, 37)), numbers(37)
    scale[:3] = np.nextafter(2, 0), np.nextafter(1, 2), 3
    X[::500] = np.array([0, -0.0, np.inf, -np.inf, 5e-324, 1e-310, 1.7e308])[:, None]
    X = np.asarray(X, order=order)
    with np.errstate(all="ignore"):
        expected = X / scale
    normalizer = {"mu": np.zeros(37), "sigma": scale, "epsilon": 0.0}
    assert_same_bits(fastnorm.transform_inputs(X, normalizer), expected)
    assert_quotients(fastnorm.Scaler(0, scale).transform(X, out=X), expected)
    assert steps_taken() == ({"products"} if has_fma() else set())


def test_ten_million_quotients_have_the_bits_of_a_division(rng, simd):
    X, scale = rng.normal(size=(10_000, 1000)), rng.lognormal(0, 5, 1000)
    assert_same_bits(fastnorm.Scaler(0, scale).transform(X), X / scale)
    assert (X * (1 / scale) != X / scale).mean() > 0.1, "a plain reciprocal would do as well"


@over_orders
@pytest.mark.parametrize("decades", [0, 1, 12, -12, -90])
def test_training_data_has_those_bits_without_any_check(rng, simd, order, decades):
    """A center next to 0 leaves the smallest values as they are, down to subnormal results."""
    scale = rng.uniform(1, 2, 12) * 10.0**decades
    tiny = rng.uniform(-1, 1, (900, 12)) * 2.0 ** rng.integers(-1074, -940, (900, 12))
    tiny[:300] = rng.integers(-99, 99, (300, 12)) * 5e-324 * max(1, int(10.0**decades))
    tiny[:2] = [[0.0], [-0.0]]
    X = np.array(tiny, order=order)
    X[3], X[4] = scale, -scale  # where no shift is sampled, so that they cancel exactly
    Z, scaler = fastnorm.fit_and_transform(X)
    assert steps_taken() == ({"products", "unchecked"} if has_fma() else set())
    center, remainder, _ = scaler._fitted.parameters.table
    assert (abs(center) + abs(remainder) < 1e-280).all()
    assert_quotients(Z, ((X - center) - remainder) / scaler.scale)
    assert_same_bits(fastnorm.standardize(X, out=X), Z)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_values_outside_the_fit_are_checked(rng, simd, dtype):
    X = rng.normal(0, 1e-9, (100, 3)).astype(dtype)
    X[5, 1], weights = np.finfo(dtype).max, np.arange(100) != 5
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert fastnorm.standardize(X, weights=weights)[5, 1] == np.inf
    assert "unchecked" not in steps_taken()


def test_float16_by_way_of_float32(rng, simd):
    X = rng.normal(60, 9, (20_000, 20)).astype("f2")
    exact = (X - X.mean(0, "f8")) / X.std(0, "f8")
    Z = fastnorm.standardize(X)
    assert (abs(Z - exact) <= 0.501 * np.spacing(abs(Z)).astype("f8")).all()
    # Just under the limit, which float32 rounds up to.
    edge = fastnorm.Scaler(0, 1 / 65519.999).transform(np.ones(40, "f2"))
    assert (edge == np.finfo("f2").max).all()
    # And just over it, which float32 rounds down.
    scaler = fastnorm.Scaler(0.4190214623046095, 1.4348583162516644)
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert (scaler.transform(np.full(40, 94012.336, "f4"), dtype="f2") == np.inf).all()


@over_orders
def test_float32_is_within_its_bound_however_far_from_zero(rng, simd, order):
    scale = 10.0 ** np.r_[rng.uniform(-5, 5, 40), -33, 30.5]
    center = scale * 10.0 ** np.linspace(9, -2, 42)
    X = np.array(center + scale * rng.normal(0, 30, (5001, 42)), "f4", order=order)
    exact = (X.astype("f8") - center) / scale
    Z = fastnorm.Scaler(center, scale).transform(X)
    assert (abs(Z - exact) <= np.finfo("f4").eps * np.maximum(1, abs(exact))).all()
    assert ("float32" in steps_taken()) == has_fma()
    for j in range(42):  # whatever its neighbours need
        assert_same_bits(fastnorm.Scaler(center[j], scale[j]).transform(X[:, j]), Z[:, j])


@over_orders
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_huge_result_leaves_its_neighbours_alone(rng, simd, order, dtype, in_place):
    """Its whole vector is done again, wherever in a row, a fold or a stream it lies."""
    scaler = fastnorm.Scaler(rng.normal(size=11), rng.uniform(0.01, 0.1, 11))
    clean = np.array(rng.normal(size=(1003, 11)), dtype, order=order)
    for row in [0, 1, 7, 250, 501, 990, 1002]:
        X, expected = clean.copy("K"), scaler.transform(clean)
        X[row, 3], X[-1 - row, 10] = -np.inf, np.finfo(dtype).max
        expected[row, 3], expected[-1 - row, 10] = -np.inf, np.inf
        with pytest.warns(RuntimeWarning, match="^feature 3 held inf.*; feature 10 overflowed"):
            assert_same_bits(scaler.transform(X, out=X if in_place else None), expected)


@over_orders
@pytest.mark.parametrize(
    ("center", "scale"), [(2.0**24 + 1, 1), (1e31, 1e30), (0, 1e-31), (np.float32(1e30), 1e29)]
)
def test_features_that_float32_cannot_serve_keep_their_infinities(simd, order, center, scale):
    column = np.array([np.inf, -np.inf, np.nan, center, center + 2 * scale] * 9, "f4")
    X = np.array(np.stack([np.ones_like(column), column], 1), order=order)
    with pytest.warns(RuntimeWarning, match="^feature 1 held infinities[^;]*$"):
        Z = fastnorm.Scaler([0, center], [1, scale]).transform(X)
    np.testing.assert_array_equal(Z[:, 1], ((column.astype("f8") - center) / scale).astype("f4"))


@pytest.mark.parametrize("dtype", ["f4", "u1", "i2"])
def test_min_max_keeps_its_exact_ends_in_float32(rng, simd, dtype):
    X = (rng.uniform(0, 100, (40, 500)) + 0.1).astype(dtype)
    Z = fastnorm.minmax_scale(X, dtype="f4")
    assert (Z.min(0) == 0).all() and (Z.max(0) == 1).all()
