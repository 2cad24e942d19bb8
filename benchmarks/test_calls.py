"""Calls on little data, beside the bare expression in the data's own type."""

from typing import Any

import numpy as np
import pytest

import fastnorm

from .conftest import Turns
from .peers import Call

over_batches = pytest.mark.parametrize("n", [1, 64, 256])


def counted(n: int, thing: str) -> str:
    return f"{n:,} {thing}{'s' * (n > 1)}"


@pytest.fixture
def beside(turns: Turns) -> Any:
    def run(case: str, ours: Call, bare: Call, other: str = "NumPy", table: str = "calls") -> None:
        turns({other: bare, "fastnorm": ours}, repeats=500, table=table, case=case, most=1)

    return run


@pytest.fixture
def train(noise: np.ndarray) -> np.ndarray:
    return noise[:100_000].reshape(-1, 100)


@pytest.fixture
def small(noise: np.ndarray) -> np.ndarray:
    return noise[: 178 * 13].reshape(-1, 13)


@over_batches
def test_transform_inputs(beside: Any, train: np.ndarray, n: int) -> None:
    X, given = train[:n].T.copy(), fastnorm.fit_normalizer(train.T)
    beside(
        f"`transform_inputs`, {counted(n, 'example')}",
        lambda: fastnorm.transform_inputs(X, given),
        lambda: (X - given["mu"]) / (given["sigma"] + given["epsilon"]),
    )


@over_batches
@pytest.mark.parametrize("way", ["array", "out", "tensor"])
def test_transform(beside: Any, train: np.ndarray, way: str, n: int) -> None:
    scaler = fastnorm.fit(train)
    X, mean, std = (np.float32(values) for values in (train[:n], scaler.center, scaler.scale))
    out, rows = np.empty_like(X), counted(n, "row")
    if way == "out":
        beside(
            f"`transform` with `out`, {rows}",
            lambda: scaler.transform(X, out=out),
            lambda: np.divide(np.subtract(X, mean, out=out), std, out=out),
        )
        return
    other = "NumPy"
    if way == "tensor":
        X, mean, std = map(pytest.importorskip("torch").from_numpy, (X, mean, std))
        other, rows = "PyTorch", f"a tensor of {rows}"
    beside(f"`transform`, {rows}", lambda: scaler.transform(X), lambda: (X - mean) / std, other)


def test_one_image(beside: Any) -> None:
    image = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    scaler = fastnorm.fit(image[None], axis=(0, 1, 2))
    mean, std = np.float32(scaler.center), np.float32(scaler.scale)
    calls = lambda: scaler.transform(image, dtype=np.float32), lambda: (image - mean) / std
    beside("`transform`, one uint8 image of 32²", *calls)


def test_standardize_a_table(beside: Any, small: np.ndarray) -> None:
    calls = lambda: fastnorm.standardize(small), lambda: (small - small.mean(0)) / small.std(0)
    beside("`standardize`, 178×13", *calls)


def test_standardize_a_list(beside: Any, small: np.ndarray) -> None:
    x = small[0]
    calls = lambda: fastnorm.standardize(x), lambda: (x - x.mean()) / x.std()
    beside("`standardize`, 13 values", *calls)


def test_fit_normalizer(beside: Any, small: np.ndarray) -> None:
    def bare() -> Any:
        mu = np.mean(small, axis=1, keepdims=True)
        return mu, np.sqrt(np.mean(np.square(small - mu), axis=1, keepdims=True))

    beside("`fit_normalizer`, 178×13", lambda: fastnorm.fit_normalizer(small), bare)


def test_merging(beside: Any, small: np.ndarray) -> None:
    total, batch, mean, var = fastnorm.stats(small), small[:8], small.mean(0), small.var(0)
    share = len(batch) / (len(batch) + len(small))
    rest, both = 1 - share, share * (1 - share)

    def bare() -> Any:
        step = batch.mean(0) - mean
        return mean + share * step, rest * var + share * batch.var(0) + both * step * step

    beside("`total + stats(batch)`, 8 rows", lambda: total + fastnorm.stats(batch), bare)


def test_running_statistics(beside: Any, noise: np.ndarray) -> None:
    start, x = noise[:170].reshape(-1, 17), noise[170:187]
    total, n, mean, m2 = fastnorm.stats(start), 10, start.mean(0), 10 * start.var(0)

    def ours() -> Any:
        nonlocal total
        total = total.updated(x)
        return fastnorm.fit(total).transform(x)

    def welford() -> Any:
        nonlocal n, mean, m2
        n, step = n + 1, x - mean
        mean = mean + step / n
        m2 = m2 + step * (x - mean)
        return (x - mean) / np.sqrt(m2 / n + 1e-8)

    case = "`updated`, `fit` and `transform`, 17 features"
    beside(case, ours, welford, "a Welford step in NumPy", "other calls")


def test_torch_module(turns: Turns, train: np.ndarray) -> None:
    torch, scaler = pytest.importorskip("torch"), fastnorm.fit(train)
    x, mean, std = (torch.tensor(own).float() for own in (train[:256], scaler.center, scaler.scale))
    module, case = scaler.to_torch(), "`to_torch()` forward, 256 rows"
    contenders = {"PyTorch": lambda: (x - mean) / std, "fastnorm": lambda: module(x)}
    turns(contenders, repeats=500, table="other calls", case=case, most=2)


@pytest.mark.parametrize("rows", [*(2**power for power in range(20)), 1_000_000])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("call", ["transform", "standardize"])
@pytest.mark.filterwarnings("ignore:invalid value")  # NumPy's, on a single row
def test_doublings(turns: Turns, noise: np.ndarray, call: str, dtype: str, rows: int) -> None:
    X, scaler = np.resize(noise[:100_000].astype(dtype), (rows, 100)), None
    if call == "transform":
        scaler = fastnorm.fit(noise[:100_000].reshape(-1, 100))
        mean, std = scaler.center.astype(dtype), scaler.scale.astype(dtype)
        contenders = {"NumPy": lambda: (X - mean) / std, "fastnorm": lambda: scaler.transform(X)}
    else:
        contenders = {
            "NumPy": lambda: (X - X.mean(0)) / X.std(0),
            "fastnorm": lambda: fastnorm.standardize(X),
        }
    notes = {"table": "doublings", "case": f"`{call}`, {dtype}", "rows": rows}
    turns(
        contenders, rounds=9 if rows < 10**5 else 3, repeats=max(1, 20_000 // (rows + 20)), **notes
    )
