"""Fits and rewrites Parquet data sets of 1 GB and 4 GB, each step in a new process (Linux)."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import fastnorm

from .memory import in_a_new_process, with_peak_memory
from .peers import Call
from .tables import table

ROWS, FEATURES, ROW_GROUP = 625_000, 20, 125_000  # a file of 100 MB
STORES = 1000
SIZES = (10, 40)  # files
OPEN = {"Polars": pl.scan_parquet, "Dask": dd.read_parquet, "PyArrow": ds.dataset}


def one_file() -> np.ndarray:
    return np.random.default_rng(0).normal(5, 2, (FEATURES, ROWS))


def stores() -> np.ndarray:
    return np.random.default_rng(1).integers(0, STORES, ROWS)


def polars_group_by(folder: str) -> Call:
    each = pl.exclude("store")
    both = each.mean().name.suffix(" mean"), each.std(ddof=0).name.suffix(" std")
    return lambda: pl.scan_parquet(folder).group_by("store").agg(both).collect(engine="streaming")


def only_reading(library: str, data: Any) -> dict[str, Call]:
    """Ways to decode every value and keep none. The fastest counts."""
    if library == "Polars":
        return {
            "batches": lambda: sum(map(len, data.collect_batches())),
            "sums": lambda: data.sum().collect(engine="streaming"),
        }
    if library == "Dask":
        return {"partitions": lambda: data.map_partitions(lambda part: part[:1].copy()).compute()}
    return {"batches": lambda: sum(map(len, data.to_batches()))}


def timed(library: str, folder: str, by: str | None = None) -> float:
    data = OPEN[library](folder)
    others = {"group_by": polars_group_by(folder)} if by else only_reading(library, data)
    calls = {**others, "fit": lambda: fastnorm.fit(data, by=by)}
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(3):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    ours = statistics.median(times.pop("fit"))
    return ours / min(map(statistics.median, times.values()))


def peak(library: str, folder: str, by: str | None = None) -> float:
    data, values = OPEN[library](folder), one_file()

    def work() -> Any:
        scaler = fastnorm.fit(data, by=by)
        if library == "Polars":
            scaler.transform(data).sink_parquet(f"{out}/all.parquet", compression="uncompressed")
        elif library == "Dask":
            scaler.transform(data).to_parquet(out, compression=None, use_dictionary=False)
        return scaler

    with tempfile.TemporaryDirectory() as out:
        scaler, extra = with_peak_memory(work)
        if by:  # check the first row's store
            labels = stores()
            scaler, values = scaler[labels[0]], values[:, labels == labels[0]]
        np.testing.assert_allclose(scaler.scale, values.std(1), rtol=1e-12)
        if library != "PyArrow":
            # Not Dataset.head, which leaves a scan running that can crash the process at exit.
            first = pq.ParquetFile(min(Path(out).iterdir())).read_row_group(0)["c0"][0].as_py()
            np.testing.assert_allclose(first, (values[0, 0] - values[0].mean()) / values[0].std())
    return extra


def section(by: str | None = None) -> str:
    if sys.platform != "linux":
        return "Not run."
    rows = {library: [library] for library in OPEN}
    contents = pa.table({f"c{i}": values for i, values in enumerate(one_file())})
    if by:
        contents = contents.append_column(by, pa.array(stores()))
    with tempfile.TemporaryDirectory() as folder:
        where = [folder, by] if by else [folder]
        for start, stop in zip((0, *SIZES), SIZES, strict=False):
            for index in range(start, stop):
                path = Path(folder, f"{index}.parquet")
                pq.write_table(contents, path, ROW_GROUP, use_dictionary=False)
            for library, row in rows.items():
                row.append(f"{in_a_new_process(__name__, 'peak', library, *where) / 1e6:.0f} MB")
        for library, row in rows.items():
            row.append(f"{in_a_new_process(__name__, 'timed', library, *where):.2f}")
    other = "Polars' `group_by`" if by else "only reading"
    head = ["library", "extra resident, 1 GB", "extra resident, 4 GB", f"fit ÷ {other}, 4 GB"]
    return table(head, list(rows.values()))


if __name__ == "__main__":
    print(json.dumps({"timed": timed, "peak": peak}[sys.argv[1]](*sys.argv[2:])))
