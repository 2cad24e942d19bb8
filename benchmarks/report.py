"""Prints the results of `make bench`. With --publish, also writes them into the docs."""

import argparse
import re
import shutil
from importlib import metadata
from pathlib import Path
from statistics import geometric_mean

from . import accuracy, chart, out_of_core
from .results import PEER_NAMES, WRONG_ABOVE, Run
from .tables import duration, table

DOCS = Path(__file__).parent.parent / "docs"
PACKAGES = [
    *("numpy", "scipy", "scikit-learn", "bottleneck", "polars", "torch", "scikit-learn-intelex"),
    *("h5py", "zarr", "dask"),
]
# What is compared, in which table, with what; then the targets for the mean and the worst cell.
GRID_TARGETS = [
    ("fit + transform in place, ÷ floor", "both", "fastnorm", "floor", 1.1, 1.5),
    ("the same, neighbouring shapes", "neighbours", "fastnorm", "floor", 1.2, 1.6),
    ("fastest peer of each cell ÷ fastnorm", "both", "fastest peer", "fastnorm", 2, 1),
    ("textbook NumPy ÷ fastnorm", "both", "textbook NumPy", "fastnorm", 9, None),
    ("transform to a new array ÷ `X.copy()`", "variants", "new array", "copy", 1.2, 1.2),
    ("with 1% NaN ÷ without", "variants", "with NaN", "fastnorm", 2, 2),
    ("min-max in place ÷ floor", "variants", "minmax", "floor", None, None),
    ("inverse in place ÷ floor's second half", "variants", "inverse", "write floor", None, None),
]


def version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"no {package}"


def hardware(run: Run) -> str:
    cpu = run.machine["cpu"]
    return f"{cpu.get('brand_raw', run.machine['machine'])}, {cpu['count']} cores"


def setup(run: Run) -> str:
    return (
        f"{hardware(run)} (CPU family {run.machine['cpu'].get('family', 'unknown')}), "
        f"{run.machine['system']}, {run.records[0]['simd']} kernels, "
        f"Python {run.machine['python_version']}, {', '.join(map(version, PACKAGES))}."
    )


def targets(runs: list[Run]) -> str:
    rows = []
    for label, name, above, below, mean_goal, worst_goal in GRID_TARGETS:
        more_is_better = below == "fastnorm" and name == "both"
        sign = "≥" if more_is_better else "≤"
        row = [label, ", ".join(f"{sign} {goal}" for goal in (mean_goal, worst_goal) if goal)]
        for run in runs:
            ratios = run.ratios(name, above, below)
            found = (geometric_mean(ratios), min(ratios) if more_is_better else max(ratios))
            texts = []
            for value, goal in zip(found, (mean_goal, worst_goal), strict=True):
                missed = goal and (value < goal if more_is_better else value > goal)
                texts.append(f"**{value:.2f} missed**" if missed else f"{value:.2f}")
            row.append(", ".join(texts))
        rows.append(row)
    return table(["geometric mean, worst cell", "target", *(run.title for run in runs)], rows)


def peers(runs: list[Run]) -> str:
    main, rows = runs[-1], []
    for name in ("fastnorm", *PEER_NAMES):
        if name not in main.contenders():
            rows.append([name, *["not run"] * (len(runs) + 4)])
            continue
        wide, narrow = main.errors(name, "float64"), main.errors(name, "float32")
        rows.append(
            [
                name,
                *(f"{run.mean_ratio('both', name, 'floor'):.2f}" for run in runs),
                f"{main.memory(name):.1%}",
                f"{max(wide):.0e}",
                f"{max(narrow):.0e}",
                f"{sum(error <= WRONG_ABOVE for error in wide + narrow)} of {len(wide + narrow)}",
            ]
        )
    head = ["", *(f"÷ floor, {run.title}" for run in runs), "extra memory"]
    return table([*head, "float64 error", "float32 error", "cells right"], rows)


def cells(run: Run) -> str:
    shown, rows = ["fastnorm", "textbook NumPy", "in-place NumPy", "scikit-learn"], []
    for record in run.of("both"):
        seconds, floor = record["seconds"], record["seconds"]["floor"]
        rows.append(
            [
                record["case"],
                duration(floor),
                *(
                    f"{seconds[name] / floor:.2f}" if name in seconds else "not run"
                    for name in shown
                ),
                f"{record['fastest']} {seconds['fastest peer'] / floor:.2f}",
                f"{record['memory']['fastnorm'] / 1e6:.1f} MB",
            ]
        )
    return table(["cell", "floor", *shown, "fastest peer", "fastnorm's extra memory"], rows)


def halves(run: Run) -> str:
    shown = ["fastnorm", "textbook NumPy", "in-place NumPy", "scikit-learn"]
    rows = [
        [half, *(f"{run.mean_ratio(half, name, 'floor'):.2f}" for name in shown)]
        for half in ("fit", "transform")
    ]
    return table(["÷ its half of the floor", *shown], rows)


def cases(run: Run) -> str:
    rows = []
    for record in run.of("cases"):
        ours, theirs = record["seconds"]["fastnorm"], record["seconds"][record["other"]]
        ratio = f"{theirs / ours:.2f}"
        ratio = ratio if theirs / ours >= record["target"] else f"**{ratio} missed**"
        timings = [duration(ours), record["other"], duration(theirs)]
        rows.append([record["case"], *timings, ratio, f"≥ {record['target']:.2g}"])
    return table(["work", "fastnorm", "beside", "its time", "speed-up", "target"], rows)


def sizes(run: Run) -> str:
    rows = []
    for record in run.of("sizes"):
        ours, theirs = record["seconds"]["fastnorm"], record["seconds"]["NumPy"]
        each = f"{1e9 * ours / record['values']:.2f} ns"
        rows.append([record["case"], duration(ours), each, f"{theirs / ours:.1f}"])
    seconds = run.of("import")[0]["seconds"]
    return (
        table(["shape", "`standardize(X)`", "per value", "speed-up over NumPy"], rows)
        + f"\n\n`import fastnorm` takes {1e3 * (seconds['fastnorm'] - seconds['NumPy']):.0f} ms "
        "more than `import numpy` (target: 30 ms)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--publish", action="store_true")
    arguments = parser.parse_args()
    runs = [Run(arguments.folder / name) for name in ("one-thread.json", "all-threads.json")]
    sections = {
        "setup": setup(runs[-1]),
        "targets": targets(runs),
        "peers": peers(runs),
        "cells": cells(runs[-1]),
        "halves": halves(runs[-1]),
        "cases": cases(runs[-1]),
        "sizes": sizes(runs[-1]),
        "out-of-core": out_of_core.section(),
        "accuracy": accuracy.section(),
    }
    chart.draw(runs, hardware(runs[-1]), picture := arguments.folder / "benchmarks.png")
    print(*sections.values(), f"The chart is in {picture}", sep="\n\n")
    if arguments.publish:
        shutil.copy(picture, DOCS / "figures")
        page = DOCS / "performance.md"
        text = re.sub(
            r"<!-- ([\w-]+) -->.*?<!-- end -->",
            lambda found: f"<!-- {found[1]} -->\n{sections[found[1]]}\n<!-- end -->",
            page.read_text("utf-8"),
            flags=re.DOTALL,
        )
        page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
