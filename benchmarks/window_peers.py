"""Moving z-scores in each library, with no more copies than it needs."""

import importlib
import importlib.util
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import fastnorm

from .peers import Call

NAMES = ["fastnorm", "bottleneck", "numbagg", "Polars", "pandas"]


def polars_scores(own: pl.Expr, window: int, least: int) -> pl.Expr:
    mean = own.rolling_mean(window, min_samples=least)
    return (own - mean) / own.rolling_std(window, min_samples=least)


def _in_two_calls(X: np.ndarray, mean: Any, std: Any, **options: Any) -> np.ndarray:
    Z = mean(X, axis=0, **options)
    np.subtract(X, Z, out=Z)
    return np.divide(Z, std(X, axis=0, **options), out=Z)


def contenders_for(
    X: np.ndarray, window: int | None = None, halflife: float | None = None, ddof: int = 0
) -> dict[str, Call]:
    """Along the first axis. `ddof` is fastnorm's; the others have 1. Frames are made beforehand."""
    table, frame, own = pd.DataFrame(X), pl.DataFrame(X), pl.all()
    libraries = {
        name: importlib.import_module(name)
        for name in ("bottleneck", "numbagg")
        if importlib.util.find_spec(name)
    }
    found: dict[str, Call] = {}
    if halflife:
        found["fastnorm"] = lambda: fastnorm.standardize_ewm(X, halflife, ddof=ddof)
        scores = (own - own.ewm_mean(half_life=halflife)) / own.ewm_std(half_life=halflife)
        past = table.ewm(halflife=halflife)
        if numbagg := libraries.get("numbagg"):
            calls, alpha = (
                (numbagg.move_exp_nanmean, numbagg.move_exp_nanstd),
                1 - 0.5 ** (1 / halflife),
            )
            found["numbagg"] = partial(_in_two_calls, X, *calls, alpha=alpha)
    else:
        found["fastnorm"] = lambda: fastnorm.standardize_rolling(X, window, ddof=ddof)
        length, least = window or len(X), window or 2
        scores, past = polars_scores(own, length, least), table.rolling(length, min_periods=least)
        for name, library in libraries.items():
            std = partial(library.move_std, ddof=1) if name == "bottleneck" else library.move_std
            found[name] = partial(
                _in_two_calls, X, library.move_mean, std, window=length, min_count=least
            )
    found["Polars"] = lambda: frame.select(scores)
    found["pandas"] = lambda: (table - past.mean()) / past.std()
    return found
