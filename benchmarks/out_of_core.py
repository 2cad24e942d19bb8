"""Fits and standardizes files of 0.4 GB and 4 GB, each in a process with capped memory (Linux)."""

import json
import os
import resource
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import fastnorm

from .memory import in_a_new_process, status_bytes, with_peak_memory
from .tables import table

STORES = {"memmap": "numpy", "HDF5": "h5py", "Zarr": "zarr"}
ROWS, FEATURES, BATCH = 500_000, 100, 10_000
ALLOWANCE = 256 * 10**6


def new_store(kind: str, folder: Path, shape: tuple[int, int]) -> Any:
    if kind == "memmap":
        return np.memmap(folder / "X", np.float64, "w+", shape=shape)
    chunks = (2000, FEATURES)
    if kind == "HDF5":
        import h5py

        return h5py.File(folder / "X", "w").create_dataset("X", shape, "f8", chunks=chunks)
    import zarr

    return zarr.create_array(folder / "X", shape=shape, dtype="f8", chunks=chunks, compressors=None)


def run_capped(kind: str, rows: int, folder: Path) -> dict[str, list[float]]:
    batch = np.random.default_rng(0).normal(5, 2, (BATCH, FEATURES))
    store = new_store(kind, folder, (rows, FEATURES))
    for start in range(0, rows, BATCH):
        store[start : start + BATCH] = batch
    # The limit is on all private memory, so the pages of a mapped file stay outside it.
    cap = status_bytes("VmData") + ALLOWANCE
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    os.sync()
    start_time = time.perf_counter()
    robust, robust_peak = with_peak_memory(lambda: fastnorm.fit(store, method="robust"))
    fitted_time = time.perf_counter()
    _, peak = with_peak_memory(lambda: fastnorm.standardize(store, out=store))
    os.sync()  # or only the large file would pay for reaching the disk
    seconds = time.perf_counter() - fitted_time
    expected = (batch - batch.mean(0)) / batch.std(0)
    np.testing.assert_allclose(store[rows - BATCH :], expected, atol=1e-12)
    np.testing.assert_allclose(robust.center, np.median(batch, 0), rtol=1e-15)
    return {"standard": [seconds, peak], "robust": [fitted_time - start_time, robust_peak]}


def measured(kind: str, rows: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return in_a_new_process(__name__, kind, str(rows), folder)


def section() -> str:
    rows = []
    for kind, module in STORES.items():
        if sys.platform != "linux" or not find_spec(module):
            rows.append([kind, *["not run"] * 4])
            continue
        small, large = (measured(kind, size) for size in (ROWS, 10 * ROWS))
        for method, work in (("standard", "`standardize` in place"), ("robust", '"robust" fit')):
            times = [f"{run[method][0]:.2f} s" for run in (small, large)]
            rows.append([kind, work, *times, f"{large[method][1] / 1e6:.0f} MB"])
    return table(["store", "work", "0.4 GB", "4 GB", "extra resident, 4 GB"], rows)


if __name__ == "__main__":
    print(json.dumps(run_capped(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))))
