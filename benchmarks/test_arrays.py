"""Large arrays off the grid: other types, masks, weights, layouts and axes, beside the floor."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import fastnorm

from .conftest import VALUES, Turns
from .memory import with_peak_memory
from .peers import Call, floor, numpy_images, opencv_images

pytestmark = pytest.mark.filterwarnings("ignore:feature")

Work = tuple[np.ndarray, Callable[[Any], Any]]


class Cases:
    """Each method gives the data and the call."""

    def __init__(self, noise: np.ndarray) -> None:
        self.noise, self.rng = noise, np.random.default_rng(1)

    def data(self, *shape: int, dtype: str = "f4") -> np.ndarray:
        values = self.noise[: VALUES - VALUES % np.prod(shape)] * 1.5 + 42.5
        return values.reshape(-1, *shape).astype(dtype)

    def in_place(self, *shape: int, dtype: str = "f4", **options: Any) -> Work:
        X = self.data(*shape, dtype=dtype)
        return X, lambda X: fastnorm.fit_and_transform(X, out=X, **options)

    def two_calls(self, width: int) -> Work:
        return self.data(width), lambda X: fastnorm.fit(X).transform(X, out=X)

    def three_calls(self, width: int) -> Work:
        return self.data(width), lambda X: fastnorm.fit(fastnorm.stats(X)).transform(X, out=X)

    def textbook(self, width: int) -> Work:
        X = self.data(width).T.copy()
        return X, lambda X: fastnorm.transform_inputs(X, fastnorm.fit_normalizer(X), out=X)

    def weighted(self, width: int, late: bool) -> Work:
        n = VALUES // width
        return self.in_place(width, weights=np.arange(n) > 0.9 * n if late else self.rng.random(n))

    def masked(self, width: int) -> Work:
        X, call = self.in_place(width)
        return np.ma.MaskedArray(X, self.rng.random(X.shape, "f4") < 0.01), call

    def infinite(self, width: int) -> Work:
        X, call = self.in_place(width)
        X[self.rng.random(X.shape, "f4") < 0.001] = -np.inf
        return np.asfortranarray(X), call

    def converted(self, width: int, dtype: str, order: Any = "C") -> Work:
        X = self.data(width, dtype=dtype)
        out = np.ones(X.shape, "f4", order)
        return X, lambda X: fastnorm.standardize(X, out=out)

    def planes(self, side: int) -> Work:
        X = self.data(side, side, 3, dtype="u1")
        out = np.moveaxis(np.ones((len(X), 3, side, side), "f4"), 1, 3)
        return X, lambda X: fastnorm.standardize(X, axis=(0, 1, 2), out=out)


def cases(
    width: int, side: int, row: int, maps: tuple[int, ...]
) -> dict[str, Callable[[Cases], Work]]:
    def spelled(shape: tuple[int, ...]) -> str:
        return "×".join(map(str, shape))

    return {
        "`fit`, then `transform`": lambda c: c.two_calls(width),
        "`stats`, `fit`, `transform`": lambda c: c.three_calls(width),
        "the textbook pair": lambda c: c.textbook(width),
        "min-max to (−1, 1)": lambda c: c.in_place(width, method="minmax", feature_range=(-1, 1)),
        "weights": lambda c: c.weighted(width, False),
        "weights, the first 90% zero": lambda c: c.weighted(width, True),
        "1% masked": lambda c: c.masked(width),
        "0.1% infinite, Fortran order": lambda c: c.infinite(width),
        "float16": lambda c: c.in_place(width, dtype="f2"),
        "big-endian": lambda c: c.in_place(width, dtype=">f4"),
        "uint8 to float32": lambda c: c.converted(width, "u1"),
        "int16 to float32": lambda c: c.converted(width, "i2"),
        "int64 to float32": lambda c: c.converted(width, "i8"),
        "C order to Fortran order": lambda c: c.converted(width, "f4", "F"),
        "uint8 NHWC to float32 NCHW": lambda c: c.planes(side),
        f"each row of {row}": lambda c: c.in_place(row, axis=1),
        f"channels of {spelled(maps)}": lambda c: c.in_place(*maps, axis=(0, 2, 3)),
    }


CASES = {
    "arrays": cases(100, 224, 32, (256, 7, 7)),
    "other arrays": cases(77, 160, 48, (128, 14, 14)),
}


@pytest.mark.parametrize(("table", "case"), [(t, case) for t in CASES for case in CASES[t]])
def test_arrays(turns: Turns, noise: np.ndarray, table: str, case: str) -> None:
    X, call = CASES[table][case](Cases(noise))
    values, original = np.asarray(X), np.array(X)
    as_many = np.ones(X.size, "f8" if X.itemsize == 8 else "f4")
    contenders = {"floor": floor(as_many), "fastnorm": lambda: call(X)}
    turns(contenders, lambda _: np.copyto(values, original), table=table, case=case)


@pytest.mark.parametrize(("count", "side"), [(256, 224), (8000, 32)])
@pytest.mark.parametrize(
    ("layout", "other", "most"),
    [("NCHW", "NumPy", 1 / 5), ("NHWC", "NumPy", 1 / 5), ("NHWC", "OpenCV", 1)],
)
def test_images(turns: Turns, count: int, side: int, layout: str, other: str, most: float) -> None:
    shape = [{"N": count, "C": 3}.get(letter, side) for letter in layout]
    axis = tuple(i for i, letter in enumerate(layout) if letter != "C")
    images = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    if other == "OpenCV":
        pytest.importorskip("cv2")
    contenders: dict[str, Call] = {
        other: opencv_images(images) if other == "OpenCV" else numpy_images(images, axis),
        "fastnorm": lambda: fastnorm.standardize(images, axis=axis, dtype=np.float32),
    }
    turns(contenders, table="cases", case=f"{count:,} uint8 images of {side}², {layout}", most=most)


@pytest.mark.parametrize("shape", [(5,), (8,), (10,), (15,), (96, 7), (60, 12)], ids=str)
def test_short_features(turns: Turns, noise: np.ndarray, shape: tuple[int, ...]) -> None:
    X = Cases(noise).data(*shape)
    original = X.copy()
    contenders = {
        "floor": floor(X),
        "no scaler": lambda: fastnorm.standardize(X, axis=1, out=X),
        "fastnorm": lambda: fastnorm.fit_and_transform(X, axis=1, out=X),
    }
    case = f"row of {shape[0]}" if len(shape) == 1 else f"window of {shape[0]}×{shape[1]}"
    turns(contenders, lambda _: np.copyto(X, original), table="short features", case=case)


def test_memory_of_short_rows(turns: Turns, noise: np.ndarray) -> None:
    X = noise[:16_000_000].reshape(-1, 8).astype("f4")
    contenders = {"floor": floor(X), "fastnorm": lambda: fastnorm.standardize(X, axis=1, out=X)}
    _, peak = with_peak_memory(contenders["fastnorm"])
    turns(contenders, table="short rows", case="2,000,000×8", share=peak / X.nbytes)
