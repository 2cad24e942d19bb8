"""Checked by mypy, and never run. An ignored error must be a real one, or mypy objects."""

from typing import Any, assert_type

import numpy as np
import polars as pl
import polars.selectors as cs
import torch
from numpy.typing import NDArray

import fastnorm

Floats = NDArray[np.floating[Any]]


def use(
    X: NDArray[np.int64], out: NDArray[np.float32], frame: pl.DataFrame, x: torch.Tensor
) -> None:
    scaler = assert_type(fastnorm.fit(X, method="minmax", clip=True), fastnorm.Scaler)
    grouped = assert_type(fastnorm.fit(frame, by="store"), fastnorm.GroupedScaler)
    assert_type(fastnorm.standardize(X), Floats)
    assert_type(fastnorm.standardize([1, 2], ddof=1), Floats)
    assert_type(fastnorm.standardize(X, out=out), NDArray[np.float32])
    assert_type(fastnorm.minmax_scale(frame), pl.DataFrame)
    assert_type(fastnorm.fit_and_transform(x), tuple[torch.Tensor, fastnorm.Scaler])
    assert_type(scaler.transform(frame.lazy()), pl.LazyFrame)
    assert_type(scaler.inverse_transform(x), torch.Tensor)
    assert_type(grouped.transform(frame, unseen="pooled"), pl.DataFrame)
    assert_type(fastnorm.transform_inputs(x, fastnorm.fit_normalizer(X)), torch.Tensor)
    total = assert_type(fastnorm.stats(frame, by="store"), fastnorm.GroupedStats)
    assert_type(total["north"] + total.pooled, fastnorm.Stats)
    assert_type(fastnorm.stats_from_batches([frame], by="store") + total, fastnorm.GroupedStats)
    assert_type(fastnorm.fit(total).select(["sold"]), fastnorm.GroupedScaler)
    assert_type(fastnorm.percentiles(X, [1, 99], where=X > 0), NDArray[np.float64])
    assert_type(fastnorm.standardize(x, winsorize=(1, 99), where=x > 0), torch.Tensor)
    assert_type(fastnorm.minmax_scale(X, quantile_range=(1, 99), clip=True), Floats)
    assert_type(fastnorm.fit(X, method="mad", unit_variance=False), fastnorm.Scaler)
    assert_type(fastnorm.standardize_rolling(frame, 60, by="store", lag=1), pl.DataFrame)
    assert_type(fastnorm.standardize_rolling(X, None, out=out), NDArray[np.float32])
    assert_type(fastnorm.standardize_ewm(X, 2.5, return_stats=True), tuple[Any, Any, Any])
    assert_type(fastnorm.standardize_ewm(frame, "1h", time="at"), pl.DataFrame)
    assert_type(fastnorm.MovingScaler.load("live.json").examples, int)
    assert_type(fastnorm.report(X), fastnorm.Report)
    assert_type(fastnorm.standardize(frame, columns=cs.numeric(), axis=1), pl.DataFrame)
    assert_type(fastnorm.fit(frame, columns=lambda frame: frame.columns[1:]), fastnorm.Scaler)
    assert_type(fastnorm.Scaler.load("scaler.json").transform({"age": 41}), dict[str, Any])
    assert_type(fastnorm.GroupedScaler.load("grouped.json").transform({"a": 1}), dict[str, Any])
    assert_type(fastnorm.Stats.load("stats.json"), fastnorm.Stats)
    fastnorm.load("scaler.json").transform(X)
    fastnorm.Stats.load("stats.json").transform(X)  # type: ignore[attr-defined]
    fastnorm.fit(X, method="zscore")  # type: ignore[call-overload]
    fastnorm.standardize(X, dof=1)  # type: ignore[call-overload]
