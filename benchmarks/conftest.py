import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import fastnorm

from .peers import Call

VALUES = 25_600_000
SECONDS_EACH = 1  # a slow contender sits out the remaining rounds once it has had this long

Turns = Callable[..., dict[str, Any]]


@pytest.fixture(scope="session")
def noise() -> np.ndarray:
    return np.random.default_rng(0).normal(5, 2, 25_700_000)


@pytest.fixture
def turns(benchmark: Any) -> Turns:
    """Times "fastnorm" with pytest-benchmark, and in each round's set-up gives every other
    contender its turn, so that all meet the same noise. `restore` runs outside the timers."""

    def run(
        contenders: dict[str, Call],
        restore: Callable[[str], object] = lambda name: None,
        rounds: int = 9,
        repeats: int = 1,
        **notes: Any,
    ) -> dict[str, Any]:
        def repeated(name: str) -> None:
            call = contenders[name]
            for _ in range(repeats):
                call()

        times: dict[str, list[float]] = {name: [] for name in contenders if name != "fastnorm"}

        def others_first() -> None:
            for name, own in times.items():
                if sum(own) < SECONDS_EACH or (len(own) < 3 and sum(own) < 2 * SECONDS_EACH):
                    restore(name)
                    start = time.perf_counter()
                    repeated(name)
                    own.append(time.perf_counter() - start)
            restore("fastnorm")

        benchmark.pedantic(lambda: repeated("fastnorm"), setup=others_first, rounds=rounds)
        times["fastnorm"] = benchmark.stats.stats.data
        seconds = {name: statistics.median(own) / repeats for name, own in times.items()}
        benchmark.extra_info.update(notes, seconds=seconds, **fastnorm.info())
        info: dict[str, Any] = benchmark.extra_info
        return info

    return run
