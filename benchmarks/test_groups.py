"""Groups, beside the libraries that people use for them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastnorm

from .conftest import Turns
from .peers import Call
from .test_frames import frame_of

SERIES = [(100, 100_000), (10_000, 1000), (200_000, 50)]


def with_pandas(frame: pd.DataFrame) -> Call:
    values = frame.drop(columns="key")

    def call() -> pd.DataFrame:
        grouped = frame.groupby("key", sort=False)
        return (values - grouped.transform("mean")) / grouped.transform("std", ddof=0)

    return call


def with_polars(frame: pl.DataFrame) -> Call:
    each = pl.exclude("key")
    return lambda: frame.with_columns(
        (each - each.mean().over("key")) / each.std(ddof=0).over("key")
    )


@pytest.mark.parametrize(
    ("rows", "columns", "groups", "most"),
    [
        (2_000_000, 10, 10, 1 / 5),
        (2_000_000, 10, 1000, 1 / 5),
        (2_000_000, 10, 100_000, 1 / 3),
        (1_500_000, 13, 700, 1 / 5),
    ],
)
@pytest.mark.parametrize("held", ["an array", "a frame"])
def test_shuffled(
    turns: Turns, noise: np.ndarray, held: str, rows: int, columns: int, groups: int, most: float
) -> None:
    values = frame_of(noise, rows, columns)
    labels = np.random.default_rng(1).integers(0, groups, rows)
    frame = values.assign(key=labels)
    data, by = (values.to_numpy(), labels) if held == "an array" else (frame, "key")
    contenders = {
        "pandas": with_pandas(frame),
        "Polars": with_polars(pl.from_pandas(frame)),
        "fastnorm": lambda: fastnorm.standardize(data, by=by),
    }
    case = f"{rows:,}×{columns} in {groups:,} groups, {held}"
    turns(contenders, rounds=5, table="groups", case=case, most=most)


@pytest.mark.parametrize(
    ("count", "shortest", "longest"),
    [
        *((count, n, n) for count, n in SERIES),
        (333_000, 10, 50),
        (400_000, 24, 24),
        (1_000_000, 10, 10),
    ],
)
def test_series(turns: Turns, noise: np.ndarray, count: int, shortest: int, longest: int) -> None:
    arrays = pytest.importorskip("coreforecast.grouped_array")
    scalers = pytest.importorskip("coreforecast.scalers")
    lengths = np.random.default_rng(1).integers(shortest, longest + 1, count)
    labels = np.arange(count).repeat(lengths)
    x = noise[: len(labels)]

    def with_coreforecast() -> np.ndarray:
        starts = np.r_[0, np.flatnonzero(labels[1:] != labels[:-1]) + 1, len(x)].astype("i4")
        series = arrays.GroupedArray(x, starts, num_threads=fastnorm.get_num_threads())
        return scalers.LocalStandardScaler().fit(series).transform(series)

    contenders = {
        "coreforecast": with_coreforecast,
        "fastnorm": lambda: fastnorm.standardize(x, by=labels),
    }
    case = f"{count:,} series of {shortest:,}" + f" to {longest}" * (longest > shortest)
    table = "series" if (count, shortest) in SERIES else "other series"
    turns(contenders, table=table, case=case, most=1)


@pytest.mark.parametrize(
    "held", ["Polars", "Polars, sorted", "pandas, `string`", "pandas, objects"]
)
def test_text_labels(turns: Turns, noise: np.ndarray, held: str) -> None:
    names = np.array([f"id{number}" for number in range(3000)], object)
    frame = frame_of(noise, 2_000_000, 2)
    frame["key"] = names[np.random.default_rng(1).integers(0, len(names), len(frame))]
    if held.startswith("Polars"):
        frame = pl.from_pandas(frame.sort_values("key") if "sorted" in held else frame)
        contenders = {"Polars": with_polars(frame)}
    else:
        frame = frame.astype({"key": "string" if "string" in held else object})
        contenders = {"pandas": with_pandas(frame)}
    contenders["fastnorm"] = lambda: fastnorm.standardize(frame, by="key")
    turns(contenders, rounds=5, table="text labels", case=f"text labels, {held}", most=1)


def test_one_row(turns: Turns, noise: np.ndarray) -> None:
    X, labels = noise[:130_000].reshape(-1, 13), np.arange(10_000) % 700
    grouped, x, g = fastnorm.fit(X, by=labels), X[5], 5
    mean, std = grouped.center, grouped.scale
    contenders = {
        "NumPy": lambda: (x - mean[g]) / std[g],
        "fastnorm": lambda: grouped.transform(x, by=g),
    }
    turns(contenders, repeats=2000, table="one of a group", case="`transform`, one row", most=1)
