import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnorm import fit_normalizer, transform_inputs

from ..helpers import assert_same_bits

pytestmark = pytest.mark.usefixtures("simd")


def formula(X, normalizer):
    with np.errstate(all="ignore"):
        return (X - normalizer["mu"]) / (normalizer["sigma"] + normalizer["epsilon"])


@pytest.fixture(params=["C", "F"])
def X(rng, request):
    return np.array(rng.normal(3, 2, (7, 500)), order=request.param)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_the_dict_and_the_very_bits(X, axis):
    normalizer = fit_normalizer(X, axis=axis)
    assert type(normalizer) is dict and list(normalizer) == ["mu", "sigma", "epsilon"]
    for key, statistic in (("mu", np.mean), ("sigma", np.std)):
        right = statistic(X, axis, keepdims=True)
        assert (normalizer[key].shape, normalizer[key].dtype) == (right.shape, right.dtype)
        assert_allclose(normalizer[key], right, rtol=1e-13)
    expected = formula(X, normalizer)
    assert_same_bits(transform_inputs(X, normalizer), expected)
    assert transform_inputs(X, normalizer, out=X) is X
    assert_same_bits(X, expected)


def test_nan_infinity_and_constants_follow_numpy(X):
    X[0, 5], X[1, 9], X[2, 9], X[3, :2], X[4, :2] = (
        np.nan,
        np.inf,
        -np.inf,
        (np.inf, -np.inf),
        (np.inf, np.nan),
    )
    X[5] = 2
    normalizer = fit_normalizer(X, 0)
    with np.errstate(all="ignore"):
        assert_allclose(normalizer["mu"], X.mean(1, keepdims=True))
        assert_allclose(normalizer["sigma"], X.std(1, keepdims=True))
    for data in (X, X + 1):
        assert_array_equal(transform_inputs(data, normalizer), formula(data, normalizer))


def test_any_mapping(X, tmp_path):
    np.savez(tmp_path / "n.npz", **fit_normalizer(X))
    with np.load(tmp_path / "n.npz") as saved:
        assert_same_bits(transform_inputs(X, saved), formula(X, saved))
    for by_hand in (
        {"mu": 1, "sigma": np.float32([[0.3]] * 7), "epsilon": 1e-4},
        {"mu": X[0], "sigma": X[:, :1], "epsilon": 0},
    ):
        assert_same_bits(transform_inputs(X, by_hand), formula(X, by_hand))


def test_float32_stays_float32(X):
    X = X.astype("f4")
    normalizer = fit_normalizer(X)
    assert_same_bits(transform_inputs(X, normalizer), formula(X, normalizer).astype("f4"))


def test_errors(X):
    for wrong in (X[:, 0], X.T, X[:1]):
        with pytest.raises(ValueError, match="do not fit"):
            transform_inputs(wrong, fit_normalizer(X))
    with pytest.raises(ValueError, match="sigma"):
        transform_inputs(X, {"mu": 0, "epsilon": 0})
    with pytest.raises(ValueError, match="empty"):
        fit_normalizer(X[:, :0])
