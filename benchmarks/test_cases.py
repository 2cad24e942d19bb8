"""Single comparisons on 256,000×100 float64. `most` is the target for the ratio of the times."""

import compileall
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import fastnorm

from .conftest import VALUES, Turns
from .peers import Call


@pytest.fixture
def X(noise: np.ndarray) -> np.ndarray:
    return noise[:VALUES].reshape(-1, 100).copy()


def compare(
    turns: Turns, case: str, ours: Call, other: str, theirs: Call, most: float, **options: Any
) -> None:
    turns({other: theirs, "fastnorm": ours}, table="cases", case=case, most=most, **options)


@pytest.mark.parametrize(
    ("name", "other", "most"),
    [
        ("Standard", "scikit-learn", 1 / 6),
        ("MinMax", "scikit-learn", 1 / 2.5),
        ("MaxAbs", "scikit-learn", 1 / 2.5),
        ("Robust", "scikit-learn", 1 / 4),
        *((name, "the native call", 1.2) for name in ("Standard", "MinMax", "MaxAbs")),
    ],
)
def test_drop_ins(turns: Turns, X: np.ndarray, name: str, other: str, most: float) -> None:
    modules = (pytest.importorskip("sklearn.preprocessing"), fastnorm.preprocessing)
    theirs, ours = (getattr(own, f"{name}Scaler")(copy=False).fit_transform for own in modules)
    original, method = X.copy(), name.lower()
    others = {
        "scikit-learn": lambda: theirs(X),
        "the native call": lambda: fastnorm.fit_and_transform(X, method=method, out=X),
    }
    calls = lambda: ours(X), other, others[other]
    case = f"`{name}Scaler(copy=False).fit_transform`"
    compare(turns, case, *calls, most, restore=lambda _: np.copyto(X, original))


def test_zscore(turns: Turns, X: np.ndarray) -> None:
    zscore = pytest.importorskip("scipy.stats").zscore
    compare(turns, "`zscore`", lambda: fastnorm.zscore(X), "SciPy", lambda: zscore(X), 1 / 3)


def test_memmap(turns: Turns, X: np.ndarray, tmp_path: Path) -> None:
    X = np.concatenate([X] * 4)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    calls = (lambda: fastnorm.fit(mapped), lambda: fastnorm.fit(X))
    compare(turns, "fit on a cached memmap, 819 MB", calls[0], "fit in memory", calls[1], 1.3)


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
    compare(turns, case, lambda: fastnorm.fit(store), "only reading it", only_read, 1.3, rounds=15)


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
        1 / 2,
    )


def test_import(turns: Turns) -> None:
    def importing(name: str) -> Call:
        return lambda: subprocess.run([sys.executable, "-c", f"import {name}"], check=True)

    compileall.compile_dir(Path(fastnorm.__file__).parent, quiet=1)  # as pip does on installing
    contenders = {"NumPy": importing("numpy"), "fastnorm": importing("fastnorm")}
    turns(contenders, rounds=15, table="import", case="import")
