"""A sparse matrix of 200,000×20,000, with 20 million stored values."""

from typing import Any

import numpy as np
import pytest
from scipy import sparse

import fastnorm

from .conftest import Turns


@pytest.fixture(scope="module")
def X(noise: np.ndarray) -> Any:
    rows, each, gap = 200_000, 100, 200
    indices = np.random.default_rng(0).integers(0, gap, (rows, each)) + gap * np.arange(each)
    arrays = noise[: rows * each], np.int32(indices.ravel()), np.int32(each * np.arange(rows + 1))
    return sparse.csr_array(arrays, shape=(rows, each * gap))


@pytest.mark.parametrize(
    ("name", "options", "most"),
    [("StandardScaler", {"with_mean": False}, 0.3), ("MaxAbsScaler", {}, 1 / 8)],
)
def test_drop_ins(turns: Turns, X: Any, name: str, options: dict, most: float) -> None:
    modules = pytest.importorskip("sklearn.preprocessing"), fastnorm.preprocessing
    theirs, ours = (getattr(module, name)(**options).fit_transform for module in modules)
    contenders = {"scikit-learn": lambda: theirs(X), "fastnorm": lambda: ours(X)}
    turns(contenders, rounds=7, table="sparse", case=f"`{name}.fit_transform`, CSR", most=most)


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_stats(turns: Turns, X: Any, layout: str) -> None:
    mean_var, X = pytest.importorskip("fast_array_utils.stats").mean_var, X.asformat(layout)
    mean_var(X, axis=0)  # compiles it
    contenders = {
        "fast-array-utils": lambda: mean_var(X, axis=0),
        "fastnorm": lambda: fastnorm.stats(X),
    }
    turns(contenders, table="sparse", case=f"`stats`, {layout.upper()}", most=1)
