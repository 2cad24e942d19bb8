"""QuantileTransformer, PowerTransformer and Normalizer, beside scikit-learn."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from statsmodels.datasets import randhie

import sklearn
from fastnorm import preprocessing as ours
from sklearn import preprocessing as theirs

from .conftest import Turns
from .peers import Call

pytestmark = pytest.mark.filterwarnings("ignore:n_quantiles")
SCALERS = {
    "quantiles": ("QuantileTransformer", {}),
    "normal quantiles of all rows": (
        "QuantileTransformer",
        {"output_distribution": "normal", "subsample": None},
    ),
    "Yeo-Johnson": ("PowerTransformer", {}),
    "Box-Cox": ("PowerTransformer", {"method": "box-cox"}),
    "`Normalizer`": ("Normalizer", {}),
}
CURVES, TALL, WIDE = list(SCALERS)[:4], (100_000, 30), (1000, 2000)


def beside(make: Callable[[Any], Call]) -> dict[str, Call]:
    return {"scikit-learn": make(theirs), "fastnorm": make(ours)}


def new(module: Any, label: str) -> Any:
    name, options = SCALERS[label]
    return getattr(module, name)(**options)


@cache
def lognormal(shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(0).lognormal(size=shape)


def fitted(module: Any, label: str, X: np.ndarray) -> Any:
    """With the numbers of our fit, which spares the wait for scikit-learn's."""
    scaler = new(module, label)
    vars(scaler).update(vars(new(ours, label).fit(X)))
    return scaler


def size_of(X: Any) -> str:
    return "one row of 30" if X.shape[0] == 1 else f"{X.shape[0]:,}×{X.shape[1]:,}"


@pytest.mark.parametrize("label", CURVES[:3])
def test_fit_transform(turns: Turns, label: str) -> None:
    X = lognormal(TALL)
    contenders = beside(lambda module: partial(new(module, label).fit_transform, X))
    turns(contenders, table="skewed", case=f"{label}, `fit_transform`, {size_of(X)}")


def test_box_cox_fit(turns: Turns) -> None:
    X = lognormal(TALL)
    contenders = beside(lambda module: partial(new(module, "Box-Cox").fit, X))
    turns(contenders, table="curves", case=f"Box-Cox, `fit`, {size_of(X)}", most=1 / 50)


@pytest.mark.parametrize("label", ["quantiles", "Yeo-Johnson", "`Normalizer`"])
def test_wide(turns: Turns, label: str) -> None:
    X = lognormal(WIDE)
    contenders = beside(lambda module: partial(new(module, label).fit_transform, X))
    table, most = ("curves", 1 / 10) if label in CURVES else ("norms", 1 / 3)
    turns(contenders, table=table, case=f"{label}, `fit_transform`, {size_of(X)}", most=most)


@pytest.mark.parametrize("call", ["transform", "inverse_transform"])
@pytest.mark.parametrize(
    ("label", "shape", "dtype"),
    [(label, TALL, "f8") for label in CURVES]
    + [("quantiles", WIDE, "f8"), ("Yeo-Johnson", WIDE, "f8"), ("Yeo-Johnson", TALL, "f4")],
)
def test_alone(turns: Turns, label: str, shape: tuple[int, int], dtype: str, call: str) -> None:
    X = lognormal(shape).astype(dtype)
    given = X if call == "transform" else new(ours, label).fit_transform(X)
    contenders = beside(lambda module: partial(getattr(fitted(module, label, X), call), given))
    most = 1 / 12 if "quantiles" in label else 1 / 10 if shape == WIDE else 1 / 5
    case = f"{label}, `{call}`, {size_of(X)}" + " float32" * (dtype == "f4")
    turns(contenders, table="curves", case=case, most=most)


@pytest.mark.parametrize("label", ["quantiles", "Yeo-Johnson", "Box-Cox", "`Normalizer`"])
def test_one_row(turns: Turns, label: str) -> None:
    X = lognormal(TALL)[:2000]
    contenders = beside(lambda module: partial(fitted(module, label, X).transform, X[:1]))
    table, most = ("curves", 1 / 10) if label in CURVES else ("norms", 1 / 3)
    case = f"{label}, `transform`, {size_of(X[:1])}"
    turns(contenders, repeats=30, table=table, case=case, most=most)


@pytest.mark.parametrize("kind", ["C order", "Fortran order", "CSR"])
def test_normalize(turns: Turns, noise: np.ndarray, kind: str) -> None:
    if kind == "CSR":
        X = sparse.random(50_000, 20_000, 0.004, "csr", random_state=np.random.default_rng(0))
    else:
        X = noise[: 60_000 * 384].reshape(-1, 384).astype("f4", order=kind[0])
    contenders = beside(lambda module: partial(module.normalize, X, copy=False))
    case = f"`normalize` in place, {size_of(X)} {X.dtype}, {kind}"
    turns(contenders, rounds=15, table="norms", case=case, most=1 / 2 if kind == "CSR" else 1 / 3)


@pytest.mark.parametrize("checked", [True, False])
def test_normalize_beside_faiss(turns: Turns, noise: np.ndarray, checked: bool) -> None:
    faiss, X = pytest.importorskip("faiss"), noise[: 60_000 * 384].reshape(-1, 384).astype("f4")
    contenders = {
        "faiss": partial(faiss.normalize_L2, X),
        "fastnorm": partial(ours.normalize, X, copy=False),
    }
    case = f"`normalize` in place, {size_of(X)} float32" + ", `assume_finite`" * (not checked)
    # Several calls make a turn, as OpenMP's threads spin for a while after faiss has returned.
    with nullcontext() if checked else sklearn.config_context(assume_finite=True):
        turns(contenders, repeats=10, table="norms", case=case, most=1.1)


@pytest.mark.parametrize("data", ["breast cancer", "doctor's visits"])
def test_pipeline(turns: Turns, data: str) -> None:
    if data == "breast cancer":
        (X, y), model = load_breast_cancer(return_X_y=True), LogisticRegression()
    else:
        loaded, model = randhie.load_pandas(), Ridge()
        X, y = loaded.exog, loaded.endog

    def validation(module: Any) -> Call:
        ranks = module.QuantileTransformer(
            n_quantiles=400, output_distribution="normal", random_state=0
        )
        features = make_union(module.PowerTransformer(), ranks)
        pipeline = make_pipeline(features, module.StandardScaler(), model)
        return partial(cross_val_score, pipeline, X, y, cv=5)

    contenders = beside(validation)
    np.testing.assert_allclose(*(call() for call in contenders.values()), atol=1e-6)
    turns(contenders, rounds=5, table="pipelines", case=f"{data}, {size_of(X)}")
