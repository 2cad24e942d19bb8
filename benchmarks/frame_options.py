"""The options of frames, each as fastnorm's call and as the frame library's own line."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs

import fastnorm

from .peers import Call

OPTIONS = ["selector", "axis=1", "where a frame", "where a series", "names and labels", "forecast"]
NO_READING = -200


def calls(library: str, option: str, values: np.ndarray) -> tuple[Call, Call]:
    """Return both calls on a frame of the values. Each gives a frame with the scaled columns."""
    rows, width = values.shape
    rng, names = np.random.default_rng(0), [f"x{column}" for column in range(width)]
    if option == "where a frame":
        values = np.where(rng.random(values.shape) < 0.05, NO_READING, values)
    further = {
        "selector": {"id": np.arange(rows).astype(str)},
        "where a series": {"is_control": rng.random(rows) < 0.5},
        "names and labels": {"site": np.arange(rows) % 3},
    }.get(option, {})
    months = np.arange(rows) * min(12, rows // 20) // rows
    frame = pd.DataFrame(values, columns=names).assign(**further)
    target = fastnorm.fit(frame["x0"].rename("sold"))
    if library == "pandas":
        return _pandas_calls(frame, names, months, target)[option]
    return _polars_calls(pl.from_pandas(frame), names, months, target)[option]


def _pandas_calls(
    X: pd.DataFrame, names: list[str], months: np.ndarray, target: fastnorm.Scaler
) -> dict[str, tuple[Call, Call]]:
    def numeric(frame: pd.DataFrame) -> pd.Index:
        return frame.select_dtypes("number").columns

    def scaled(values: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
        return (values - training.mean()) / training.std(ddof=0)

    def by_selector() -> pd.DataFrame:
        values = X.select_dtypes("number")
        return scaled(values, values)

    def where_frame() -> pd.DataFrame:
        values = X.where(is_reading)
        return scaled(values, values).where(is_reading, X)

    def by_key() -> pd.DataFrame:
        groups = X.groupby(["site", months])[names]
        return (X[names] - groups.transform("mean")) / groups.transform("std", ddof=0)

    center, scale, is_reading = float(target.center), float(target.scale), X != NO_READING
    return {
        "selector": (lambda: fastnorm.standardize(X, columns=numeric), by_selector),
        "axis=1": (
            lambda: fastnorm.standardize(X, axis=1),
            lambda: X.sub(X.mean(axis=1), axis=0).div(X.std(axis=1, ddof=0), axis=0),
        ),
        "where a frame": (lambda: fastnorm.standardize(X, where=is_reading), where_frame),
        "where a series": (
            lambda: fastnorm.fit(X, where=X["is_control"]).transform(X),
            lambda: scaled(X[names], X.loc[X["is_control"], names]),
        ),
        "names and labels": (lambda: fastnorm.standardize(X, by=["site", months]), by_key),
        "forecast": (
            lambda: target.inverse_transform(X, columns=names),
            lambda: X[names] * scale + center,
        ),
    }


def _polars_calls(
    X: pl.DataFrame, names: list[str], months: np.ndarray, target: fastnorm.Scaler
) -> dict[str, tuple[Call, Call]]:
    def scaled(x: Any, training: Any) -> Any:
        return (x - training.mean()) / training.std(ddof=0)

    def along_rows() -> pl.DataFrame:
        centered = X.select(x - pl.lit(X.mean_horizontal()))
        return centered.select(x / pl.lit(centered.select(x * x).mean_horizontal().sqrt()))

    def by_key() -> pl.DataFrame:
        return X.with_columns(month=months).with_columns(scaled(x, x).over("site", "month"))

    x, center, scale = pl.col(names), float(target.center), float(target.scale)
    is_reading = X.select(x != NO_READING)
    readings = pl.when(x != NO_READING).then(scaled(x, x.filter(x != NO_READING))).otherwise(x)
    return {
        "selector": (
            lambda: fastnorm.standardize(X, columns=cs.numeric()),
            lambda: X.with_columns(scaled(cs.numeric().as_expr(), cs.numeric().as_expr())),
        ),
        "axis=1": (lambda: fastnorm.standardize(X, axis=1), along_rows),
        "where a frame": (
            lambda: fastnorm.standardize(X, where=is_reading),
            lambda: X.with_columns(readings),
        ),
        "where a series": (
            lambda: fastnorm.fit(X, where=X["is_control"]).transform(X),
            lambda: X.with_columns(scaled(x, x.filter("is_control"))),
        ),
        "names and labels": (lambda: fastnorm.standardize(X, by=["site", months]), by_key),
        "forecast": (
            lambda: target.inverse_transform(X, columns=names),
            lambda: X.with_columns(x * scale + center),
        ),
    }
