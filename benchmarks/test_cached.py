"""Tables that fit in cache, standardized in place, beside the Numba loop."""

import time
from functools import partial

import numpy as np
import pytest

import fastnorm

from .conftest import Turns
from .peers import numba_loop

FEATURES = 50
PAUSE = 0.02  # seconds; Numba's threads spin for a while after their work


@pytest.mark.parametrize("rows", [1000, 3000, 10_000, 30_000])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("table", ["cached", "cached alone"])
def test_cached(
    turns: Turns,
    noise: np.ndarray,
    request: pytest.FixtureRequest,
    *,
    table: str,
    dtype: str,
    order: str,
    rows: int,
) -> None:
    numba = pytest.importorskip("numba")
    X = noise[: rows * FEATURES].astype(dtype).reshape(rows, FEATURES, order=order)
    threads = 1 if table == "cached alone" else fastnorm.get_num_threads()
    for library in (fastnorm, numba):
        request.addfinalizer(partial(library.set_num_threads, library.get_num_threads()))
        library.set_num_threads(threads)
    contenders = {"Numba": numba_loop(X), "fastnorm": lambda: fastnorm.standardize(X, out=X)}
    case = f"{dtype} {order} {rows:,}×{FEATURES}"
    turns(contenders, lambda _: time.sleep(PAUSE), repeats=50, table=table, case=case)
