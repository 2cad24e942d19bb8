"""On Windows and Apple's ARM, long double is float64 under another name, and must pass for it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastnorm
from fastnorm import preprocessing

IS_FLOAT64 = np.dtype("g").itemsize == 8


def fitted_and_inverted(name, X):
    options = {"n_quantiles": 9} if name == "QuantileTransformer" else {}
    scaler = getattr(preprocessing, name)(**options)
    Z = scaler.fit_transform(X)
    return Z, scaler.transform(X), scaler.inverse_transform(Z.astype(X.dtype.char))


CALLS = {
    "in place": lambda X: fastnorm.standardize(X, out=X),
    "dtype": lambda X: fastnorm.fit(X).transform(X.astype("f4"), dtype=X.dtype),
    "weights": lambda X: fastnorm.standardize(X, weights=X[:, 0]),
    "robust": lambda X: fastnorm.fit_and_transform(X, method="robust")[0],
    "percentiles": lambda X: fastnorm.percentiles(X, X[0]),
    "groups": lambda X: fastnorm.standardize(X, by=X[:, 0].round()),
    "robust groups": lambda X: fastnorm.fit(X, method="robust", by=X[:, 0].round()).scale,
    "runs": lambda X: fastnorm.standardize(X, by=np.sort(X[:, 0].round())),
    "windows": lambda X: fastnorm.standardize_rolling(X, 5, return_stats=True),
    "numbers": lambda X: fastnorm.Scaler(X[0], X[1]).transform(X),
    "textbook": lambda X: fastnorm.transform_inputs(X, {"mu": X[0], "sigma": X[1], "epsilon": 0}),
    "frame": lambda X: fastnorm.standardize(pd.DataFrame(X)),
    "zscore": fastnorm.zscore,
    "sparse": lambda X: fastnorm.standardize(sparse.csr_array(X), center=False).toarray(),
    "sparse robust": lambda X: fastnorm.fit(sparse.csc_array(X), method="robust").scale,
    "sparse groups": lambda X: fastnorm.stats(sparse.csr_array(X), by=np.arange(200) % 2).mean,
    "sparse norms": lambda X: preprocessing.normalize(sparse.csr_array(X)).toarray(),
    "norms": lambda X: preprocessing.normalize(X, copy=False),
    **{
        name: lambda X, name=name: fitted_and_inverted(name, X)
        for name in ("StandardScaler", "RobustScaler", "PowerTransformer", "QuantileTransformer")
    },
}


@pytest.mark.skipif(not IS_FLOAT64, reason="long double is wider than float64 here")
@pytest.mark.parametrize("name", CALLS)
def test_it_gives_what_float64_does(rng, name):
    X = rng.uniform(1, 4, (200, 3))
    assert_array_equal(CALLS[name](X.astype("g")), CALLS[name](X))


@pytest.mark.skipif(IS_FLOAT64, reason="long double is float64 here")
@pytest.mark.parametrize("call", [fastnorm.fit, fastnorm.standardize])
def test_a_wider_one_is_refused(call):
    with pytest.raises(TypeError, match="long double"):
        call(np.ones(3, "g"))
