"""The loops avoid the CPU's division. Float64 must keep its bits, and float32 its bound."""

import numpy as np
import pytest

import fastnorm
from fastnorm._kernels import dispatch

from ..helpers import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore:feature")
over_orders = pytest.mark.parametrize("order", ["C", "F"])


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
    assert_same_bits(fastnorm.Scaler(0, scale).transform(X, out=X), expected)


@over_orders
def test_float32_is_within_its_bound_however_far_from_zero(rng, simd, order):
    scale = 10.0 ** np.r_[rng.uniform(-5, 5, 40), -33, 30.5]
    center = scale * 10.0 ** np.linspace(9, -2, 42)
    X = np.array(center + scale * rng.normal(0, 30, (5001, 42)), "f4", order=order)
    exact = (X.astype("f8") - center) / scale
    Z = fastnorm.Scaler(center, scale).transform(X)
    assert (abs(Z - exact) <= np.finfo("f4").eps * np.maximum(1, abs(exact))).all()
    assert (exact.astype("f4") != Z).any(), "the float32 arithmetic did not run"
    for j in range(42):  # whatever its neighbours need
        assert_same_bits(fastnorm.Scaler(center[j], scale[j]).transform(X[:, j]), Z[:, j])


def test_float32_ties_have_the_same_bits_without_the_instruction(simd):
    """Three halves of an odd number lies halfway between two float32 values, or next to it."""
    x = np.arange(2**23 + 2**22 + 1, 2**23 + 2**22 + 4001, dtype="f4")
    scaler = fastnorm.Scaler(0, 2 / 3)
    found = scaler.transform(x)
    dispatch.use(dispatch.available()[-1])
    assert_same_bits(found, scaler.transform(x))
    assert abs(found - 1.5 * x.astype("f8")).max() == 1


@pytest.mark.parametrize("dtype", ["f4", "u1", "i2"])
def test_min_max_keeps_its_exact_ends_in_float32(rng, simd, dtype):
    X = (rng.uniform(0, 100, (40, 500)) + 0.1).astype(dtype)
    Z = fastnorm.minmax_scale(X, dtype="f4")
    assert (Z.min(0) == 0).all() and (Z.max(0) == 1).all()
