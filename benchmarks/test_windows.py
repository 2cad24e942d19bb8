"""Rolling, expanding and exponentially weighted z-scores of ten million float64 values."""

import numpy as np
import polars as pl
import pytest

import fastnorm

from .conftest import Turns
from .window_peers import contenders_for, polars_scores

KINDS = {"window 60": {"window": 60}, "half-life 20": {"halflife": 20}}
LAYOUTS = {
    "5,000×2,000 C": lambda X: X,
    "5,000×2,000 F": np.asfortranarray,
    "one series": lambda X: X.ravel("F"),
}


@pytest.fixture(scope="module")
def walks() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((5000, 2000)).cumsum(0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_beside_the_peers(turns: Turns, walks: np.ndarray, layout: str, kind: str) -> None:
    contenders = contenders_for(LAYOUTS[layout](walks), **KINDS[kind])
    del contenders["pandas"]  # the slowest by far
    for call in contenders.values():
        call()  # numbagg compiles
    turns(contenders, table="windows", case=f"{kind}, {layout}")


@pytest.mark.parametrize("rows", ["interleaved", "sorted"])
def test_groups(turns: Turns, walks: np.ndarray, rows: str) -> None:
    values = walks[:2500].ravel()
    frame = pl.DataFrame({"g": np.tile(np.arange(2000), 2500), "a": values, "b": -values})
    frame = frame.sort("g", maintain_order=True) if rows == "sorted" else frame
    scores = polars_scores(pl.exclude("g"), 60, 60).over("g")
    contenders = {
        "Polars": lambda: frame.with_columns(scores),
        "fastnorm": lambda: fastnorm.standardize_rolling(frame, 60, by="g"),
    }
    table = "other windows" if rows == "sorted" else "windows"
    turns(contenders, table=table, case=f"window 60, 2,000 {rows} groups")


@pytest.mark.parametrize("window", [20, 60, 100])
def test_one_short_series(turns: Turns, walks: np.ndarray, window: int) -> None:
    bottleneck, x = pytest.importorskip("bottleneck"), walks[:250, 0].copy()
    contenders = {
        "bottleneck": lambda: (
            (x - bottleneck.move_mean(x, window)) / bottleneck.move_std(x, window)
        ),
        "fastnorm": lambda: fastnorm.standardize_rolling(x, window),
    }
    case = f"window {window}, 250 values"
    turns(contenders, rounds=101, repeats=500, table="other windows", case=case, most=1)


@pytest.mark.parametrize("layout", ["5,000×2,000 C", "one series"])
def test_missing_values(turns: Turns, walks: np.ndarray, layout: str) -> None:
    X = LAYOUTS[layout](walks)
    gappy, out = np.where(np.random.default_rng(1).random(X.shape) < 0.01, np.nan, X), X.copy()
    contenders = {
        "none missing": lambda: fastnorm.standardize_rolling(X, 60, min_periods=30, out=out),
        "fastnorm": lambda: fastnorm.standardize_rolling(gappy, 60, min_periods=30, out=out),
    }
    turns(contenders, table="window costs", case=f"1% missing, {layout}", most=1.5)


@pytest.mark.parametrize("window", [3, 1000, 100_000, None])
def test_other_windows(turns: Turns, walks: np.ndarray, window: int | None) -> None:
    x, out = walks.ravel(), np.ones(walks.size)
    contenders = {
        "window 60": lambda: fastnorm.standardize_rolling(x, 60, out=out),
        "fastnorm": lambda: fastnorm.standardize_rolling(x, window, out=out),
    }
    case = f"window {window:,}" if window else "expanding"
    turns(contenders, table="window costs", case=f"{case}, one series")
