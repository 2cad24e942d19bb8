"""Work with many groups: a climatology, its saved file, and sums of statistics."""

from pathlib import Path

import numpy as np
import pytest

import fastnorm

from .climatology import PLACES, anomalies, temperatures
from .conftest import Turns


@pytest.mark.parametrize("place", PLACES)
def test_monthly_anomalies(turns: Turns, place: str) -> None:
    case = f"monthly anomalies, {place}"
    turns(anomalies(temperatures(place)), rounds=5, table="climatology", case=case, most=1)


@pytest.mark.parametrize("call", ["save", "load"])
def test_twelve_million_cells(turns: Turns, noise: np.ndarray, tmp_path: Path, call: str) -> None:
    scaler = fastnorm.fit(noise[:22_152_000].reshape(24, -1), by=np.arange(24) % 12)
    scaler.save(path := tmp_path / "scaler.npz")
    arrays = dict(np.load(path))
    if call == "save":
        contenders = {
            "NumPy": lambda: np.savez(path, **arrays),
            "fastnorm": lambda: scaler.save(path),
        }
    else:
        contenders = {"NumPy": lambda: dict(np.load(path)), "fastnorm": lambda: fastnorm.load(path)}
    turns(contenders, rounds=5, table="saving", case=f"`{call}`, 12 million cells", most=2)


def test_sum_of_new_groups(turns: Turns, noise: np.ndarray) -> None:
    X, labels = noise[:600].reshape(200, 3), np.arange(200) // 10
    parts = [fastnorm.stats(X, by=labels + 20 * part) for part in range(3000)]
    contenders = {"300 parts": lambda: sum(parts[:300]).mean, "fastnorm": lambda: sum(parts).mean}
    turns(contenders, rounds=3, table="growth", case="`sum` of 3,000 `GroupedStats`", most=12)


def test_one_more_example(turns: Turns, noise: np.ndarray) -> None:
    total = fastnorm.stats(noise[:1_000_000], by=np.arange(1_000_000) % 200_000)
    table = np.ones((12, 200_000))
    contenders = {"a copy": table.copy, "fastnorm": lambda: total.updated([1.0], by=[5])}
    turns(contenders, table="growth", case="`updated`, one example among 200,000 groups", most=1)


def test_percentiles_of_ten_times_the_values(turns: Turns, noise: np.ndarray) -> None:
    def of(count: int) -> np.ndarray:
        return fastnorm.percentiles(noise[:count], np.arange(101))

    contenders = {"a million": lambda: of(10**6), "fastnorm": lambda: of(10**7)}
    turns(contenders, table="growth", case="101 percentiles of ten million values", most=13)
