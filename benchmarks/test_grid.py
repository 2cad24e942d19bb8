"""Standardizing 25.6 million values, in every cell of the grid."""

from importlib.util import find_spec

import numpy as np
import pytest

import fastnorm

from .conftest import Turns
from .memory import with_peak_memory
from .peers import PEERS, Call, floor, numba_loop

GRID = [(8_000_000, 3), (256_000, 100), (2048, 12_500), (64, 400_000)]
NEIGHBOURS = [(3_657_143, 7), (691_891, 37), (32_653, 784), (6251, 4096)]
DDOF = {peer.label: peer.ddof for peer in PEERS}
MOST_POLARS_COLUMNS = 20_000  # beyond this, building the frame and the query takes minutes

pytestmark = [
    pytest.mark.parametrize("order", ["C", "F"]),
    pytest.mark.parametrize("dtype", ["float64", "float32"]),
]
over_the_grid = pytest.mark.parametrize("shape", GRID, ids=str)


class Cell:
    def __init__(self, noise: np.ndarray, shape: tuple[int, int], dtype: str, order: str) -> None:
        self.original = noise[: shape[0] * shape[1]].astype(dtype).reshape(shape, order=order)
        self.X = self.original.copy("K")
        self.name = f"{dtype} {order} {shape[0]:,}×{shape[1]:,}"

    def restore(self, contender: str = "") -> None:
        np.copyto(self.X, self.original)

    def standardize(self) -> np.ndarray:
        result: np.ndarray = fastnorm.standardize(self.X, out=self.X)
        return result


@over_the_grid
def test_both(turns: Turns, noise: np.ndarray, shape: tuple, dtype: str, order: str) -> None:
    cell = Cell(noise, shape, dtype, order)
    contenders: dict[str, Call] = {
        peer.label: peer.prepare(cell.X)
        for peer in PEERS
        if peer.installed and (peer.name != "Polars" or shape[1] <= MOST_POLARS_COLUMNS)
    }
    contenders["fastnorm"] = cell.standardize

    columns = slice(None, None, max(1, shape[1] // 3))
    wide = np.array(cell.original[:, columns], np.longdouble, order="F")
    wide -= wide.mean(0)
    memory, errors = {}, {}
    for name, call in contenders.items():
        cell.restore()
        result, memory[name] = with_peak_memory(call)
        right = wide / wide.std(0, ddof=DDOF.get(name, 0))
        errors[name] = float(abs(np.asarray(result[:, columns]) - right).max())
        del result
    assert errors["fastnorm"] < 50 * np.finfo(dtype).eps

    notes = {"memory": memory, "errors": errors, "bytes": cell.X.nbytes, "dtype": dtype}
    turns(
        contenders | {"floor": floor(cell.X)}, cell.restore, table="both", case=cell.name, **notes
    )


@pytest.mark.parametrize("shape", NEIGHBOURS, ids=str)
def test_neighbours(turns: Turns, noise: np.ndarray, shape: tuple, dtype: str, order: str) -> None:
    cell = Cell(noise, shape, dtype, order)
    contenders = {"floor": floor(cell.X), "fastnorm": cell.standardize}
    if find_spec("numba"):
        contenders["Numba"] = numba_loop(cell.X)
    turns(contenders, cell.restore, table="neighbours", case=cell.name)


@over_the_grid
def test_variants(turns: Turns, noise: np.ndarray, shape: tuple, dtype: str, order: str) -> None:
    cell = Cell(noise, shape, dtype, order)
    X, scaler, gappy = cell.X, fastnorm.fit(cell.X), cell.original.copy("K")
    gappy[np.random.default_rng(1).random(shape) < 0.01] = np.nan
    contenders = {
        "fit": lambda: fastnorm.fit(X),
        "read floor": floor(X, write=False),
        "copy": lambda: X.copy("K"),
        "new array": lambda: scaler.transform(X),
        "transform": lambda: scaler.transform(X, out=X),
        "inverse": lambda: scaler.inverse_transform(X, out=X),
        "write floor": floor(X, read=False),
        "minmax": lambda: fastnorm.minmax_scale(X, out=X),
        "floor": floor(X),
        "with NaN": cell.standardize,
        "fastnorm": cell.standardize,
    }

    def restore(name: str) -> None:
        np.copyto(X, gappy if name == "with NaN" else cell.original)

    turns(contenders, restore, rounds=5, table="variants", case=cell.name)
