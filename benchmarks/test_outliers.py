"""Percentiles, MAD, winsorizing and `where=`."""

import numpy as np
import pytest
from scipy.stats import median_abs_deviation

import fastnorm

from .conftest import Turns

FIVE = [1, 25, 50, 75, 99]


def winsorized(X: np.ndarray) -> np.ndarray:
    held = X.clip(*np.percentile(X, [1, 99], axis=0))
    return (held - held.mean(0)) / held.std(0)


# Each has our call, the peer's name and the peer's call.
WORK = {
    "five percentiles": (
        lambda X: fastnorm.percentiles(X, FIVE),
        "NumPy",
        lambda X: np.percentile(X, FIVE, 0),
    ),
    '`"mad"` fit': (lambda X: fastnorm.fit(X, method="mad"), "SciPy", median_abs_deviation),
    "winsorize and standardize": (
        lambda X: fastnorm.standardize(X, winsorize=(1, 99)),
        "NumPy",
        winsorized,
    ),
}


@pytest.fixture(scope="module")
def skewed() -> np.ndarray:
    return np.random.default_rng(0).lognormal(size=(200_000, 50))


@pytest.mark.parametrize("work", WORK)
def test_beside_the_plain_lines(turns: Turns, skewed: np.ndarray, work: str) -> None:
    ours, peer, theirs = WORK[work]
    turns(
        {peer: lambda: theirs(skewed), "fastnorm": lambda: ours(skewed)},
        table="outliers",
        case=work,
    )


@pytest.mark.parametrize("shape", [(200_000, 50), (10_000_000,)], ids=str)
def test_many_percentiles(turns: Turns, skewed: np.ndarray, shape: tuple) -> None:
    X, q = skewed.reshape(shape), np.arange(101)
    contenders = {
        "NumPy": lambda: np.percentile(X, q, 0),
        "fastnorm": lambda: fastnorm.percentiles(X, q),
    }
    turns(contenders, rounds=3, table="more percentiles", case=f"101 percentiles of {named(shape)}")


def test_five_beside_three(turns: Turns, skewed: np.ndarray) -> None:
    contenders = {
        '`"robust"` fit': lambda: fastnorm.fit(skewed, method="robust"),
        "fastnorm": lambda: fastnorm.percentiles(skewed, FIVE),
    }
    turns(contenders, table="more percentiles", case="five percentiles", most=1.5)


def named(shape: tuple) -> str:
    return "×".join(f"{size:,}" for size in shape)


@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((4000, 4000), None), ((2000, 2000, 3), (0, 1)), ((60, 512, 512), (1, 2)), ((200_000, 50), 0)],
    ids=str,
)
def test_integers(turns: Turns, shape: tuple, axis: tuple, bits: int) -> None:
    wide = np.random.default_rng(0).integers(2**bits, size=shape, dtype="u2")
    X = wide.astype("u1") if bits == 8 else wide
    contenders = {
        "`stats` as uint16": lambda: fastnorm.stats(wide, axis=axis),
        "fastnorm": lambda: fastnorm.percentiles(X, FIVE, axis=axis),
    }
    turns(contenders, table="counting", case=f"{bits} bits, {named(shape)}, axis={axis}", most=2)


@pytest.mark.parametrize("gaps", ["padded", "random gaps"])
@pytest.mark.parametrize(
    "shape", [(256, 1500, 80), (32, 512, 768), (512, 300, 13), (4096, 50, 16)], ids=str
)
def test_where(turns: Turns, shape: tuple, gaps: str) -> None:
    rng, (batch, time, _) = np.random.default_rng(0), shape
    X = rng.standard_normal(shape, "f4")
    where = np.arange(time)[:, None] < rng.integers(time // 2, time + 1, (batch, 1, 1))
    where = where if gaps == "padded" else rng.random(where.shape) < 0.8
    contenders = {
        "no `where`": lambda: fastnorm.standardize(X, axis=1, out=X),
        "fastnorm": lambda: fastnorm.standardize(X, axis=1, out=X, where=where),
    }
    turns(contenders, repeats=3, table="where", case=f"{named(shape)}, {gaps}", most=1.5)
