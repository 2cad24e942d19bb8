"""Random ranks, axes, types and layouts, beside the floor. Each run draws new ones, unless
BENCHMARK_SEED is set, so that nothing can be tuned to them."""

import math
import os
import random

import numpy as np
import pytest

import fastnorm

from .conftest import Turns
from .peers import floor

SEED = int(os.environ.get("BENCHMARK_SEED") or random.randrange(10_000))
SIZE, CASES = 12_000_000, 60
MIN_EXAMPLES = 5
TYPES = ["float32"] * 3 + ["float64"] * 2 + ["float16", "uint8", "int16"]
LAYOUTS = ["C"] * 3 + ["F", "sliced"]

pytestmark = pytest.mark.filterwarnings("ignore:feature")


def shape_and_axes(rng: np.random.Generator) -> tuple[list[int], tuple[int, ...]]:
    while True:
        rank = rng.choice([2, 2, 3, 3, 4])
        shape = sorted(max(2, int(SIZE**share)) for share in rng.dirichlet([1.2] * rank))
        shape[-1] = SIZE // math.prod(shape[:-1])
        rng.shuffle(shape)
        axes = sorted(rng.permutation(rank)[: rng.integers(1, rank)].tolist())
        if math.prod(shape[axis] for axis in axes) >= MIN_EXAMPLES:
            return shape, tuple(axes)


@pytest.mark.parametrize("draw", range(CASES))
def test_shapes(turns: Turns, noise: np.ndarray, draw: int) -> None:
    rng = np.random.default_rng([SEED, draw])
    (shape, axes), dtype, layout = shape_and_axes(rng), rng.choice(TYPES), rng.choice(LAYOUTS)
    stored = [*shape[:-1], shape[-1] + (layout == "sliced")]
    values = (4.5 * noise[: math.prod(stored)] + 40).clip(0).astype(dtype)
    X = values.reshape(stored, order="F" if layout == "F" else "C")[..., : shape[-1]]
    out = X if X.dtype.kind == "f" else np.ones_like(X, "f4")
    contenders = {
        "floor": floor(np.ones(values.size, "f8" if dtype == "float64" else "f4")),
        "fastnorm": lambda: fastnorm.standardize(X, axis=axes, out=out),
    }
    case = f"{dtype} {layout} {'×'.join(f'{size:,}' for size in shape)}, `axis={axes}`"
    turns(contenders, rounds=5, table="shapes", case=case, seed=SEED)
