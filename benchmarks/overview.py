"""The tables that sum up a run for someone who is choosing a library."""

import re
from statistics import geometric_mean
from typing import NamedTuple

from .results import Run, beside
from .tables import duration, table


class Work(NamedTuple):
    label: str
    peer_label: str
    tables: list[str]
    cases: str = ""  # a pattern that picks some of those tables' cases
    peer: str = ""  # one of their contenders; by default the fastest in each case


CALLS = ["calls", "other calls"]
WORK = [
    Work("large arrays, standardized in place", "textbook NumPy", ["both"], peer="textbook NumPy"),
    Work("", "NumPy, in place", ["both"], peer="in-place NumPy"),
    Work("", "PyTorch, in place", ["both"], peer="PyTorch"),
    Work("", "scikit-learn", ["both"], peer="scikit-learn"),
    Work("", "a hand-written Numba loop", ["both"], peer="Numba"),
    Work("tables that fit in cache, C order", "the Numba loop", ["cached"], " C "),
    Work("the same in Fortran order", "the Numba loop", ["cached"], " F "),
    Work("into a new array, from 1 row to 1,000,000", "NumPy", ["doublings"]),
    Work("fits and transforms of up to 256 rows", "NumPy", CALLS, peer="NumPy"),
    Work("the same on tensors", "PyTorch", CALLS, peer="PyTorch"),
    Work("one step of running statistics", "Welford's update, in NumPy", CALLS, "`updated`"),
    Work("batches of uint8 images", "NumPy", ["cases"], "images", "NumPy"),
    Work("", "OpenCV", ["cases"], "images", "OpenCV"),
    Work("pandas frames", "pandas", ["frames"], peer="pandas"),
    Work("Polars frames", "Polars", ["frames"], peer="Polars"),
    Work("selectors, `axis=1`, `where=`, mixed keys", "pandas", ["frame options"], peer="pandas"),
    Work("", "Polars", ["frame options"], peer="Polars"),
    Work("one row as a dict", "a dict comprehension", ["dict rows"]),
    Work("shuffled groups, integer labels", "pandas or Polars", ["groups"]),
    Work("groups with text labels", "pandas or Polars", ["text labels"]),
    Work("groups stored one after another", "coreforecast", ["series", "other series"]),
    Work("monthly anomalies of a grid", "xarray", ["climatology"]),
    Work("percentiles, MAD, winsorizing", "NumPy or SciPy", ["outliers"]),
    Work("101 percentiles", "NumPy", ["more percentiles"], "101"),
    Work('the `"robust"` fit', "`np.partition` on all threads", ["quantiles"]),
    Work(
        "moving windows, long series",
        "bottleneck, numbagg or Polars",
        ["windows", "other windows"],
        "000|one series",
    ),
    Work("the same on 250 values", "bottleneck", ["other windows"], "250 values"),
    Work("windows in time", "pandas or Polars", ["time windows"]),
    Work("one step of a `MovingScaler`", "the same step in NumPy", ["steps"]),
    Work("sparse matrices", "scikit-learn or fast-array-utils", ["sparse"]),
    Work("a Dask array", "the formula written in Dask", ["cases"], "Dask"),
    Work(
        "drop-ins: the linear scalers", "scikit-learn", ["drop-ins", "cases"], peer="scikit-learn"
    ),
    Work("drop-ins: power and quantile", "scikit-learn", ["skewed", "curves"]),
    Work("drop-ins: `normalize`", "scikit-learn", ["norms"], peer="scikit-learn"),
    Work("", "faiss", ["norms"], peer="faiss"),
    Work("drop-in: `zscore`", "SciPy", ["cases"], "zscore"),
    Work("saving a large scaler as `.npz`", "`np.savez`", ["saving"], "save"),
    Work("loading it", "`np.load`", ["saving"], "load"),
]
# A label, its tables, our call, and the floor that it is set beside.
FLOORS = [
    ("`fit`", ["variants"], "fit", "read floor"),
    ("`transform` in place", ["variants"], "transform", "write floor"),
    ("`inverse_transform` in place", ["variants"], "inverse", "write floor"),
    ("`minmax_scale` in place", ["variants"], "minmax", "floor"),
    ("`standardize` with 1% NaN", ["variants"], "with NaN", "floor"),
    ("random shapes, axes and types", ["shapes"], "fastnorm", "floor"),
    ("masks, weights, other types and layouts", ["arrays", "other arrays"], "fastnorm", "floor"),
    ("each short row or window on its own", ["short features"], "fastnorm", "floor"),
]


def speedups(run: Run, work: Work) -> list[float]:
    return [
        seconds[peer] / seconds["fastnorm"]
        for name in work.tables
        for record in run.of(name)
        if re.search(work.cases, record["case"])
        and (peer := work.peer or beside(record)) in (seconds := record["seconds"])
    ]


def times(speedup: float) -> str:
    text = f"{speedup:.{0 if speedup >= 10 else 1 if speedup >= 1 else 2}f}×"
    return text if speedup >= 1 else f"**{text}**"


def beside_peers(run: Run) -> str:
    rows = []
    for work in WORK:
        found, figures = speedups(run, work), ["not run", "", ""]
        if found:
            figures = [times(summary(found)) for summary in (geometric_mean, min, max)]
        rows.append([work.label, work.peer_label, *figures, str(len(found))])
    return table(["work", "beside", "typical", "worst", "best", "cases"], rows, text_columns=2)


def beside_floor(run: Run) -> str:
    rows = []
    for label, tables, ours, floor in FLOORS:
        found = [ratio for name in tables for ratio in run.ratios(name, ours, floor)]
        rows.append([label, f"{geometric_mean(found):.2f}", f"{max(found):.2f}", str(len(found))])
    return table(["work", "typical", "worst", "cases"], rows)


def pipelines(run: Run) -> str:
    rows = []
    for record in run.of("pipelines"):
        ours, theirs = record["seconds"]["fastnorm"], record["seconds"]["scikit-learn"]
        rows.append([record["case"], duration(ours), duration(theirs), times(theirs / ours)])
    return table(["data", "fastnorm", "scikit-learn", "times as fast"], rows)
