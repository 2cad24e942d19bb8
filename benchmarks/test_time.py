"""Windows in time on ten million irregular values, and a MovingScaler on live data."""

from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pytest

import fastnorm

from .conftest import Turns

VALUES = 10_000_000
SHAPES = {"one series": (1, 1), "50 columns": (50, 1), "1,000 interleaved groups": (1, 1000)}
KINDS = {"all so far": {}, "half-life 20": {"halflife": 20}, "window 60": {"window": 60}}


def readings(columns: int, groups: int) -> tuple[pl.DataFrame, timedelta, str | None]:
    """Return random walks with a row every second on average, a duration that holds about 60 rows
    of a group, and the name of any column of groups."""
    rng, rows = np.random.default_rng(0), VALUES // columns
    frame = pl.DataFrame({f"x{at}": rng.standard_normal(rows).cumsum() for at in range(columns)})
    times = (1 + rng.exponential(1e9, rows).astype("i8")).cumsum().view("M8[ns]")
    frame = frame.with_columns(at=times).set_sorted("at")
    if groups == 1:
        return frame, timedelta(minutes=1), None
    return frame.with_columns(g=rng.integers(0, groups, rows)), timedelta(minutes=groups), "g"


@pytest.mark.parametrize("shape", SHAPES)
def test_a_window_in_time(turns: Turns, shape: str) -> None:
    frame, window, by = readings(*SHAPES[shape])
    own, table = pl.exclude("at", "g"), frame.to_pandas().set_index("at")
    scores = (own - own.rolling_mean_by("at", window)) / own.rolling_std_by("at", window)
    # For groups, pandas is spared putting its results back into the order of the rows.
    past = (table.groupby(by) if by else table).rolling(window)
    contenders = {
        "Polars": lambda: frame.with_columns(scores.over(by) if by else scores),
        "pandas": lambda: (past.mean(), past.std()) if by else (table - past.mean()) / past.std(),
        "fastnorm": lambda: fastnorm.standardize_rolling(frame, window, by=by, time="at"),
    }
    turns(contenders, table="time windows", case=f"a window in time, {shape}", most=0.5)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_halflife_in_time(turns: Turns, shape: str) -> None:
    frame, halflife, by = readings(*SHAPES[shape])
    X, times = frame.drop("at", "g", strict=False).to_numpy(), frame["at"].to_numpy()
    call = partial(fastnorm.standardize_ewm, X, by=by and frame[by].to_numpy())
    contenders = {"in steps": lambda: call(60), "fastnorm": lambda: call(halflife, time=times)}
    turns(contenders, table="window costs", case=f"a half-life in time, {shape}", most=2)


def steps_in_numpy(X: np.ndarray, window: int | None = None, halflife: float | None = None) -> Any:
    """Score each row after the first 100, as one would by hand."""
    mean, variance = X[:100].mean(0), X[:100].var(0)
    for count in range(101, len(X) + 1):
        x = X[count - 1]
        if window:
            last = X[count - window : count]
            z = (x - last.mean(0)) / last.std(0)
            continue
        share, deviation = 1 - 0.5 ** (1 / halflife) if halflife else 1 / count, x - mean
        change = share * deviation
        mean += change
        variance = (1 - share) * (variance + deviation * change)
        z = (x - mean) / np.sqrt(variance)
    return z


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("features", [30, 3000])
def test_steps(turns: Turns, features: int, kind: str) -> None:
    X = np.random.default_rng(0).standard_normal((600, features))
    live = fastnorm.MovingScaler(**KINDS[kind])
    live.update(X[:100])

    def steps() -> None:
        for row in range(100, len(X)):
            live.step(X[row])

    contenders = {"NumPy": lambda: steps_in_numpy(X, **KINDS[kind]), "fastnorm": steps}
    turns(
        contenders,
        rounds=21,
        table="steps",
        case=f"500 steps, {kind}, {features:,} features",
        most=1,
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("features", [1, 5, 50])
def test_batches(turns: Turns, features: int, kind: str) -> None:
    X, options = (
        np.random.default_rng(0).standard_normal((VALUES // features, features)),
        KINDS[kind],
    )

    def in_batches() -> None:
        live = fastnorm.MovingScaler(**options)
        for start in range(0, len(X), 10_000):
            live.update(X[start : start + 10_000])

    one_call = partial(fastnorm.standardize_rolling, X, options.get("window"))
    if "halflife" in options:
        one_call = partial(fastnorm.standardize_ewm, X, **options)
    case = f"batches of 10,000×{features}, {kind}"
    turns({"one call": one_call, "fastnorm": in_batches}, table="window costs", case=case, most=1.5)
