"""Frames, beside their own library's arithmetic."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastnorm

from . import frame_options
from .conftest import Turns
from .peers import polars_expressions

over_shapes = pytest.mark.parametrize(
    "shape",
    [(256_000, 100), (5000, 2000), (200, 5000), (50_000, 20), (1000, 30), (500, 12)],
    ids=str,
)


def frame_of(noise: np.ndarray, rows: int, columns: int) -> pd.DataFrame:
    return pd.DataFrame(noise[: rows * columns].reshape(rows, columns).copy()).add_prefix("c")


@over_shapes
@pytest.mark.parametrize("library", ["pandas", "Polars"])
def test_standardize(turns: Turns, noise: np.ndarray, library: str, shape: tuple[int, int]) -> None:
    frame = frame_of(noise, *shape)
    contenders = {"pandas": lambda: (frame - frame.mean()) / frame.std(ddof=0)}
    if library == "Polars":
        frame = pl.from_pandas(frame)
        contenders = {"Polars": polars_expressions(frame)}
    contenders["fastnorm"] = lambda: fastnorm.standardize(frame)
    case, repeats = f"`standardize`, {shape[0]:,}×{shape[1]:,}", 20 if shape[1] < 50 else 1
    turns(contenders, repeats=repeats, table="frames", case=case, most=0.8)


def test_one_row(turns: Turns, noise: np.ndarray) -> None:
    frame = frame_of(noise, 100, 20)
    scaler, mean, std, row = fastnorm.fit(frame), frame.mean(), frame.std(ddof=0), frame[:1]
    contenders = {"pandas": lambda: (row - mean) / std, "fastnorm": lambda: scaler.transform(row)}
    turns(contenders, repeats=50, table="frames", case="`transform`, 1×20", most=1)


@pytest.mark.parametrize("by", [None, "site"])
def test_one_dict(turns: Turns, noise: np.ndarray, by: str | None) -> None:
    frame = frame_of(noise, 100, 20)
    names, frame = list(frame), frame.assign(site=["north", "south"] * 50)
    scaler, row = fastnorm.fit(frame, by=by, columns=names), json.loads(frame.iloc[0].to_json())
    parameters = {
        site: [(name, float(part[name].mean()), float(part[name].std(ddof=0))) for name in names]
        for site, part in (frame.groupby(by) if by else [(None, frame)])
    }

    def in_python() -> dict[str, float]:
        fitted = parameters[row["site"] if by else None]
        return row | {
            name: None if row[name] is None else (row[name] - center) / scale
            for name, center, scale in fitted
        }

    contenders = {"plain Python": in_python, "fastnorm": lambda: scaler.transform(row)}
    case = "a dict of 20 features" + (", by groups" if by else "")
    turns(contenders, repeats=2000, table="dict rows", case=case, most_seconds=5e-6)


@pytest.mark.parametrize("shape", [(200, 6), (2000, 30), (500, 1500), (300_000, 12)], ids=str)
@pytest.mark.parametrize("option", frame_options.OPTIONS)
@pytest.mark.parametrize("library", ["pandas", "Polars"])
def test_options(
    turns: Turns, noise: np.ndarray, library: str, option: str, shape: tuple[int, int]
) -> None:
    ours, usual = frame_options.calls(library, option, frame_of(noise, *shape).to_numpy())
    case, repeats = f"{option}, {shape[0]:,}×{shape[1]:,}", 10 if shape[0] * shape[1] < 1e5 else 1
    contenders = {library: usual, "fastnorm": ours}
    turns(contenders, repeats=repeats, table="frame options", case=case, most=1)


@pytest.mark.parametrize("library", ["pandas", "Polars", "Arrow"])
def test_mixed_columns(turns: Turns, noise: np.ndarray, library: str) -> None:
    types, width = ["float64", "float32", "int64", "int16", "Float64"], 5000
    plain = frame_of(noise, 200, width)
    frame = pd.DataFrame({name: plain[name].astype(types[i % 5]) for i, name in enumerate(plain)})
    convert = {"pandas": pd.DataFrame, "Polars": pl.from_pandas, "Arrow": pa.table}[library]
    frame, X = convert(frame), plain.to_numpy()
    contenders = {
        "array": lambda: fastnorm.standardize(X),
        "fastnorm": lambda: fastnorm.standardize(frame),
    }
    turns(contenders, table="mixed columns", case=library, columns=width)
