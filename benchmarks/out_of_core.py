"""Standardizes 0.4 GB and 4 GB files in place, each in a process with capped memory (Linux)."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import fastnorm

from .memory import status_bytes, with_peak_memory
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


def run_capped(kind: str, rows: int, folder: Path) -> dict[str, float]:
    batch = np.random.default_rng(0).normal(5, 2, (BATCH, FEATURES))
    store = new_store(kind, folder, (rows, FEATURES))
    for start in range(0, rows, BATCH):
        store[start : start + BATCH] = batch
    # The limit is on all private memory, so the pages of a mapped file stay outside it.
    cap = status_bytes("VmData") + ALLOWANCE
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    os.sync()
    start_time = time.perf_counter()
    _, peak = with_peak_memory(lambda: fastnorm.standardize(store, out=store))
    os.sync()  # or only the large file would pay for reaching the disk
    seconds = time.perf_counter() - start_time
    expected = (batch - batch.mean(0)) / batch.std(0)
    np.testing.assert_allclose(store[rows - BATCH :], expected, atol=1e-12)
    return {"seconds": seconds, "peak": peak, "cap": cap}


def in_a_new_process(kind: str, rows: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", __spec__.name, kind, str(rows), folder]
        found: dict[str, float] = json.loads(subprocess.check_output(command))
    return found


def section() -> str:
    rows = []
    for kind, module in STORES.items():
        if sys.platform != "linux" or not find_spec(module):
            rows.append([kind, *["not run"] * 5])
            continue
        small, large = (in_a_new_process(kind, size) for size in (ROWS, 10 * ROWS))
        times = [f"{run['seconds']:.2f} s" for run in (small, large)]
        growth = f"{large['seconds'] / small['seconds']:.1f}×"
        rows.append([kind, *times, growth, *(f"{large[k] / 1e6:.0f} MB" for k in ("cap", "peak"))])
    return table(["store", "0.4 GB", "4 GB", "growth", "process cap", "extra resident"], rows)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(run_capped(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))))
    else:
        print(section())
