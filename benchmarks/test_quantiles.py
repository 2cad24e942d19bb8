"""The "robust" fit, beside selection by NumPy on all threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastnorm

from .conftest import Turns


def quartiles(columns: np.ndarray) -> None:
    """One rank at a time, as only that uses NumPy's vector code."""
    n = len(columns)
    step = max(1, 2**17 // n)  # columns that stay in cache
    for start in range(0, columns.shape[1], step):
        own = columns[:, start : start + step].copy("F")
        own.partition(n // 2, axis=0)
        own[: n // 2].partition(n // 4, axis=0)
        own[n // 2 :].partition(n // 4, axis=0)


def all_ranks(columns: np.ndarray) -> None:
    np.partition(columns, [len(columns) * quarter // 4 for quarter in (1, 2, 3)], axis=0)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(8_000_000, 3), (256_000, 100), (2048, 12_500)], ids=str)
def test_robust(turns: Turns, noise: np.ndarray, shape: tuple, dtype: str, order: str) -> None:
    X = noise[: shape[0] * shape[1]].astype(dtype).reshape(shape, order=order)
    threads = fastnorm.get_num_threads()
    shares = np.array_split(np.asfortranarray(X), min(shape[1], 4 * threads), axis=1)
    with ThreadPoolExecutor(threads) as pool:
        contenders = {
            "`np.partition`, a rank at a time": lambda: list(pool.map(quartiles, shares)),
            "`np.partition`, three ranks": lambda: list(pool.map(all_ranks, shares)),
            "fastnorm": lambda: fastnorm.fit(X, method="robust"),
        }
        case = f"{dtype} {order} {shape[0]:,}×{shape[1]:,}"
        turns(contenders, rounds=5, table="quantiles", case=case, most=1)
