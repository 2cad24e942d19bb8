"""Random calls that combine options, each beside the usual line in the data's own library.

`python -m benchmarks.random_calls SEED CASES` times them and lists the worst last. It first checks
that both give the same numbers.
"""

import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import numpy as np

import fastnorm

from . import frame_options, tables, usual_lines
from .usual_lines import Line, Table

Call = Callable[[], Any]

LINES: dict[str, type[Line]] = {
    "NumPy": usual_lines.NumPy,
    "PyTorch": usual_lines.PyTorch,
    "pandas": usual_lines.Pandas,
    "Polars": usual_lines.Polars,
    "lazy Polars": usual_lines.LazyPolars,
    "xarray": usual_lines.Xarray,
    "xarray on Dask": usual_lines.XarrayOnDask,
}
CHOICES = {
    "source": list(LINES),
    "method": ["standard", "minmax", "maxabs", "robust", "mad"],
    "by": ["none", "none", "few", "many", "two columns", "text", "dates"],
    "nulls": [False, True],
    "option": ["", "", "weights", "where"],
    "shape": ["long", "wide", "tiny"],
    "call": ["fit", "fit and transform", "transform", "inverse", "one row"],
    "dtype": ["float64", "float64", "float32"],
}
# The least and the most rows, and likewise columns.
SHAPES = {
    "long": ((200_000, 1_000_000), (1, 8)),
    "wide": ((200, 1000), (500, 3000)),
    "tiny": ((40, 400), (2, 20)),
}


class Case(NamedTuple):
    source: str
    method: str
    by: str
    nulls: bool
    option: str
    shape: str
    call: str
    dtype: str

    def is_possible(self) -> bool:
        """Tell whether both fastnorm and the data's library offer this call."""
        source, is_grouped = self.source, self.by != "none"
        is_lazy = source in ("lazy Polars", "xarray on Dask")
        is_frame = source in ("pandas", "Polars", "lazy Polars")
        refusals = [
            is_lazy and self.call == "one row",
            is_lazy and is_grouped and self.method in ("robust", "mad"),
            source == "PyTorch" and (is_grouped or self.option),
            self.by == "two columns" and not is_frame,
            self.by == "many" and "xarray" in source,  # It loops over groups in Python.
            self.option == "weights" and (self.method != "standard" or "fit" not in self.call),
            self.option == "where" and (is_lazy or is_frame or self.call == "one row"),
            self.option == "where" and source == "NumPy" and is_grouped,
        ]
        return not any(refusals)


def draw_case(rng: np.random.Generator) -> Case:
    """Draw the source first, so that those with few possible calls are as frequent as the rest."""
    source = rng.choice(CHOICES["source"]).item()
    while True:
        picks = {name: items[rng.integers(len(items))] for name, items in CHOICES.items()}
        if (case := Case(**picks | {"source": source})).is_possible():
            return case


def draw_table(case: Case, rng: np.random.Generator) -> Table:
    rows, columns = (int(np.exp(rng.uniform(*np.log(ends)))) for ends in SHAPES[case.shape])
    values = rng.normal(5, 2, (rows, columns)).astype(case.dtype)
    if case.nulls:
        values[1:][rng.random((rows - 1, columns)) < 0.03] = np.nan
    weights = rng.uniform(0.5, 2, rows) if case.option == "weights" else None
    where = rng.random(values.shape) < 0.8 if case.option == "where" else None
    return Table(values, draw_keys(case, rows, rng), weights, where)


def draw_keys(case: Case, rows: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    if case.by == "none":
        return {}
    most = max(2, rows // 10)
    if case.by == "few" or "xarray" in case.source:
        groups = rng.integers(2, min(most, 30) + 1)
    elif case.by == "many":
        groups = most
    else:
        groups = int(np.exp(rng.uniform(np.log(2), np.log(most))))
    codes = np.arange(rows) * groups // rows
    if rng.random() < 0.6:
        rng.shuffle(codes)
    if case.by == "two columns":
        return dict(zip(("store", "item"), np.divmod(codes, int(groups**0.5) + 1), strict=True))
    if case.by == "text":
        return {"key": np.array([f"id{code}" for code in range(groups)], object)[codes]}
    if case.by == "dates":
        return {"key": (np.datetime64("2000-01-01") + codes).astype("M8[us]")}
    return {"key": codes}


def contenders(seed: int, draw: int) -> tuple[str, Call, Call]:
    """Return a case's description, fastnorm's call and the usual line. Check that they agree."""
    rng = np.random.default_rng([seed, draw])
    case = draw_case(rng)
    if case.source in ("pandas", "Polars") and draw % 3 == 0:
        return _with_frame_option(case, rng)
    table = draw_table(case, rng)
    is_array_by_groups = case.source == "NumPy" and table.keys
    line = (usual_lines.NumPyByGroups if is_array_by_groups else LINES[case.source])(
        table, case.method
    )
    options = {"method": case.method} | line.options | line.fit_options
    scaler, fitted = fastnorm.fit(line.data, **options), line.fit()
    if case.call == "one row":
        line.keep_first_row()
    is_inverse, X, later = case.call == "inverse", line.data, line.options
    apply = scaler.inverse_transform if is_inverse else scaler.transform
    ours, usual = lambda: apply(X, **later), lambda: line.apply(*fitted, is_inverse)
    if case.call == "fit and transform":
        ours, usual = lambda: fastnorm.fit_and_transform(X, **options)[0], line.fit_and_apply
    calls = lambda: line.finish(ours()), lambda: line.finish(usual())

    _check_agreement(case, *(line.to_numpy(call()) for call in calls))
    if case.call == "fit":
        calls = lambda: fastnorm.fit(X, **options), line.fit
    return describe(case, table, scaler), *calls


def _with_frame_option(case: Case, rng: np.random.Generator) -> tuple[str, Call, Call]:
    """Keep the case's library, shape, type and nulls, and draw an option that only frames have."""
    option = rng.choice(frame_options.OPTIONS).item()
    case = case._replace(method="standard", by="none", option="", call=option)
    table = draw_table(case, rng)
    calls = frame_options.calls(case.source, option, table.values)
    _check_agreement(case, *(call()[table.names].to_numpy() for call in calls))
    return describe(case, table, None), *calls


def _check_agreement(case: Case, found: np.ndarray, expected: np.ndarray) -> None:
    # The libraries differ on a feature without a spread, and float32 sums are rough.
    if case.call == "axis=1":
        expected = np.where(np.isnan(expected) & (found == 0), 0, expected)
    is_close = np.isclose(found.ravel(), expected.ravel(), rtol=0.01, atol=0.01, equal_nan=True)
    assert is_close.mean() > 0.99, case


def describe(case: Case, table: Table, scaler: Any) -> str:
    parts = [case.source, case.call, case.method, "{:,}×{:,}".format(*table.values.shape)]
    parts += [case.dtype, "nulls" * case.nulls, case.option]
    if table.keys:
        labels = next(iter(table.keys.values()))
        order = "sorted" if (labels[1:] != labels[:-1]).sum() < len(scaler) else "shuffled"
        kind = "integers" if case.by in ("few", "many") else case.by
        parts.append(f"{len(scaler):,} {order} groups of {kind}")
    return ", ".join(filter(None, parts))


def median_times(*calls: Call) -> list[float]:
    """Time the calls in turns. A short one is repeated for some milliseconds in each turn, and a
    long one sits out the remaining turns once it has had a third of a second."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(7):
        for call, own in zip(calls, times, strict=True):
            if sum(own) > 1 / 3:
                continue
            time.sleep(0.015)  # Some peers' threads spin for a while after their work.
            start, repeats = time.perf_counter(), 0
            while not repeats or time.perf_counter() < start + 0.005:
                call()
                repeats += 1
            own.append((time.perf_counter() - start) / repeats)
    return [median(own) for own in times]


def measure(seed: int, draws: Iterable[int]) -> list[tuple[float, float, str]]:
    """Return each case's ratio of the times, fastnorm's time, and its description."""
    results = []
    with warnings.catch_warnings(action="ignore"):
        for draw in draws:
            description, *calls = contenders(seed, draw)
            ours, usual = median_times(*calls)
            results.append((ours / usual, ours, f"{draw}: {description}"))
    return sorted(results)


def section(seed: int = 2029, cases: int = 200) -> str:
    """Sum up the ratios for each source. Tune to other seeds than this one."""
    ratios = defaultdict(list)
    for ratio, _, description in measure(seed, range(cases)):
        ratios[description.split(": ")[1].split(", ")[0]].append(ratio)
    ratios["all"] = [ratio for source in LINES for ratio in ratios[source]]
    rows = []
    for source in (*LINES, "all"):
        found = ratios[source]
        figures = [f"{summary(found):.2f}" for summary in (geometric_mean, max)]
        rows.append([source, *figures, str(sum(ratio > 1.2 for ratio in found)), str(len(found))])
    return tables.table(["data", "typical", "worst", "cases above 1.2", "cases"], rows)


if __name__ == "__main__":
    seed, cases = map(int, sys.argv[1:])
    results = measure(seed, range(cases))
    for ratio, seconds, description in results:
        print(f"{ratio:6.2f} {tables.duration(seconds):>8}  {description}")
    print(f"{geometric_mean(ratio for ratio, _, _ in results):6.2f} in geometric mean")
