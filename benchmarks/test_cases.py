"""Single comparisons. `target` is the least speed-up over `other` that the project aims for."""

import compileall
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import fastnorm

from .conftest import Turns
from .peers import Call, numpy_textbook, polars_expressions, trusting


@pytest.fixture
def X(noise: np.ndarray) -> np.ndarray:
    return noise[:25_600_000].reshape(256_000, 100).copy()


def compare(
    turns: Turns, case: str, ours: Call, other: str, theirs: Call, target: float, **options: Any
) -> None:
    contenders = {other: theirs, "fastnorm": ours}
    turns(contenders, table="cases", case=case, other=other, target=target, **options)


@pytest.mark.parametrize(("layout", "axis"), [("NCHW", (0, 2, 3)), ("NHWC", (0, 1, 2))])
def test_images(turns: Turns, layout: str, axis: tuple[int, ...]) -> None:
    shape = [{"N": 256, "C": 3}.get(letter, 224) for letter in layout]
    images = np.random.default_rng(0).integers(0, 256, shape, np.uint8)

    def with_numpy() -> np.ndarray:
        Z = images.astype(np.float32)
        Z -= Z.mean(axis, keepdims=True)
        Z /= Z.std(axis, keepdims=True)
        return Z

    def ours() -> Any:
        return fastnorm.standardize(images, axis=axis, dtype=np.float32)

    compare(turns, f"256 uint8 images to float32, {layout}", ours, "NumPy", with_numpy, 5)


def test_robust_fit(turns: Turns, X: np.ndarray) -> None:
    theirs = pytest.importorskip("sklearn.preprocessing").RobustScaler()
    calls = (lambda: fastnorm.fit(X, method="robust"), trusting(lambda: theirs.fit(X)))
    compare(turns, '"robust" fit', calls[0], "scikit-learn", calls[1], 4)


@pytest.mark.parametrize(
    ("name", "target"),
    [("StandardScaler", 6), ("MinMaxScaler", 2.5), ("MaxAbsScaler", 2.5), ("RobustScaler", 4)],
)
def test_drop_ins(turns: Turns, X: np.ndarray, name: str, target: float) -> None:
    modules = (pytest.importorskip("sklearn.preprocessing"), fastnorm.preprocessing)
    theirs, ours = (getattr(module, name)(copy=False).fit_transform for module in modules)
    original = X.copy()
    compare(
        turns,
        f"`{name}(copy=False).fit_transform`",
        lambda: ours(X),
        "scikit-learn",
        lambda: theirs(X),
        target,
        restore=lambda _: np.copyto(X, original),
    )


def test_zscore(turns: Turns, X: np.ndarray) -> None:
    zscore = pytest.importorskip("scipy.stats").zscore
    compare(turns, "`zscore`", lambda: fastnorm.zscore(X), "SciPy", lambda: zscore(X), 3)


def test_polars(turns: Turns, X: np.ndarray) -> None:
    frame, theirs = pytest.importorskip("polars").from_numpy(X), polars_expressions(X)
    compare(turns, "a Polars frame", lambda: fastnorm.standardize(frame), "Polars", theirs, 1)


def test_memmap(turns: Turns, X: np.ndarray, tmp_path: Path) -> None:
    X = np.concatenate([X] * 4)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    calls = (lambda: fastnorm.fit(mapped), lambda: fastnorm.fit(X))
    compare(turns, "fit on a cached memmap, 819 MB", calls[0], "fit in memory", calls[1], 1 / 1.3)


@pytest.mark.parametrize("library", ["h5py", "zarr"])
def test_stores(turns: Turns, X: np.ndarray, tmp_path: Path, library: str) -> None:
    module, rows = pytest.importorskip(library), 4000 if library == "h5py" else 20_000
    if library == "h5py":
        store = module.File(tmp_path / "X.h5", "w").create_dataset("X", data=X, chunks=(2000, 100))
    else:
        store = module.create_array(tmp_path / "X", data=X, chunks=(2000, 100))
    buffer = np.empty((rows, 100))

    def only_read() -> None:
        for start in range(0, len(X), rows):
            if library == "h5py":
                store.read_direct(buffer[: len(X) - start], np.s_[start : start + rows])
            else:
                store[start : start + rows]

    case = f"fit on {'HDF5' if library == 'h5py' else 'Zarr'}"
    compare(
        turns, case, lambda: fastnorm.fit(store), "only reading it", only_read, 1 / 1.3, rounds=15
    )


def test_dask(turns: Turns, X: np.ndarray) -> None:
    x = (
        pytest.importorskip("dask.array")
        .from_array(np.concatenate([X] * 4), (64_000, 100))
        .persist()
    )
    compare(
        turns,
        "fit + transform on Dask, 819 MB",
        lambda: fastnorm.standardize(x).persist(),
        "Dask's expression",
        lambda: ((x - x.mean(0)) / x.std(0)).persist(),
        2,
    )


def test_one_row(turns: Turns, X: np.ndarray) -> None:
    scaler, x = fastnorm.fit(X), X[0]
    mean, std = X.mean(0), X.std(0)
    calls = (lambda: scaler.transform(x), lambda: (x - mean) / std)
    compare(turns, "one row of 100", calls[0], "`(x - mean) / std`", calls[1], 1, repeats=20_000)


@pytest.mark.parametrize(
    "shape",
    [(178, 13), (1000, 13), *((rows, 100) for rows in (250, 2500, 25_000, 250_000, 2_500_000))],
    ids=str,
)
def test_sizes(turns: Turns, noise: np.ndarray, shape: tuple[int, int]) -> None:
    X = np.resize(noise, shape)
    contenders = {"NumPy": numpy_textbook(X), "fastnorm": lambda: fastnorm.standardize(X)}
    case = f"{shape[0]:,}×{shape[1]}"
    turns(contenders, repeats=max(1, 10**6 // X.size), table="sizes", case=case, values=X.size)


def test_import(turns: Turns) -> None:
    def importing(name: str) -> Call:
        return lambda: subprocess.run([sys.executable, "-c", f"import {name}"], check=True)

    compileall.compile_dir(Path(fastnorm.__file__).parent, quiet=1)  # as pip does on installing
    contenders = {"NumPy": importing("numpy"), "fastnorm": importing("fastnorm")}
    turns(contenders, rounds=15, table="import", case="import")
