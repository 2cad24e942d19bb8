"""Prints the results of `make bench`. With --publish, also writes the main ones into the docs."""

import argparse
import re
import shutil
from importlib import metadata
from pathlib import Path
from statistics import geometric_mean

from . import accuracy, chart, climatology, out_of_core, overview, parquet, random_calls, targets
from .results import PEER_NAMES, WRONG_ABOVE, Run, beside
from .tables import duration, table

DOCS = Path(__file__).parent.parent / "docs"
PACKAGES = [
    *("numpy", "numba", "scipy", "scikit-learn", "bottleneck", "pandas", "polars", "pyarrow"),
    *("torch", "scikit-learn-intelex", "opencv-python-headless", "fast-array-utils"),
    *("h5py", "zarr", "dask", "coreforecast", "numbagg"),
]
# A label, the table, the two contenders, and a label for the second.
SUMMARIES = [
    ("`standardize` in place", "both", "fastnorm", "floor", "the floor"),
    ("`standardize` in place", "both", "fastnorm", "Numba", "the Numba loop"),
    ("the same, neighbouring shapes", "neighbours", "fastnorm", "floor", "the floor"),
    ("the same, neighbouring shapes", "neighbours", "fastnorm", "Numba", "the Numba loop"),
    ("the same, with 1% NaN", "variants", "with NaN", "fastnorm", "no NaN"),
    ("`transform` to a new array", "variants", "new array", "copy", "`X.copy()`"),
]
SHORT_CALLS = ["fastnorm", "no scaler"]


def version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"no {package}"


def hardware(run: Run) -> str:
    cpu = run.machine["cpu"]
    return f"{cpu.get('brand_raw', run.machine['machine'])}, {cpu['count']} cores"


def setup(run: Run) -> str:
    cpu = run.machine["cpu"]
    return (
        f"{hardware(run)} (CPU family {cpu.get('family', '?')}, model {cpu.get('model', '?')}), "
        f"{run.machine['system']}, {run.records[0]['simd']} kernels, "
        f"Python {run.machine['python_version']}, {', '.join(map(version, PACKAGES))}."
    )


def summary(run: Run) -> str:
    rows = [
        [label, other, f"{geometric_mean(ratios):.2f}", f"{max(ratios):.2f}"]
        for label, name, above, below, other in SUMMARIES
        if (ratios := run.ratios(name, above, below))
    ]
    return table(["work", "beside", "ratio, geometric mean", "ratio, worst cell"], rows)


def peers(run: Run) -> str:
    rows = []
    for name in ("fastnorm", *PEER_NAMES):
        if name not in run.contenders():
            rows.append([name, *["not run"] * 5])
            continue
        wide, narrow = run.errors(name, "float64"), run.errors(name, "float32")
        rows.append(
            [
                name,
                f"{run.mean_ratio('both', name, 'floor'):.2f}",
                f"{run.memory(name):.1%}",
                f"{max(wide):.0e}",
                f"{max(narrow):.0e}",
                f"{sum(error <= WRONG_ABOVE for error in wide + narrow)} of {len(wide + narrow)}",
            ]
        )
    head = ["", "÷ floor", "extra memory"]
    return table([*head, "float64 error", "float32 error", "cases right"], rows)


def cells(run: Run) -> str:
    shown, rows = ["fastnorm", "Numba", "textbook NumPy", "scikit-learn"], []
    for record in run.of("both"):
        seconds, floor = record["seconds"], record["seconds"]["floor"]
        ratios = (f"{seconds[n] / floor:.2f}" if n in seconds else "not run" for n in shown)
        fastest = min(
            (name for name in ("fastnorm", *PEER_NAMES) if name in seconds), key=seconds.get
        )
        rows.append([record["case"], duration(floor), *ratios, fastest])
    return table(["cell", "floor", *shown, "fastest of all"], rows)


def arrays(run: Run) -> str:
    columns = [run.ratios(name, "fastnorm", "floor") for name in ("arrays", "other arrays")]
    rows = [
        [first["case"], f"{a:.2f}", second["case"] * (first["case"] != second["case"]), f"{b:.2f}"]
        for first, second, a, b in zip(
            run.of("arrays"), run.of("other arrays"), *columns, strict=True
        )
    ]
    means = [f"{geometric_mean(column):.2f}" for column in columns]
    rows.append(["**geometric mean**", means[0], "", means[1]])
    return (
        table(["work", "÷ floor", "neighbouring shape", "÷ floor"], rows)
        + "\n\nStandardizing each row of a 2,000,000×8 array in place takes extra memory of "
        f"{run.of('short rows')[0]['share']:.1%} of the array."
    )


def cached(run: Run) -> str:
    rows = [
        [shared["case"], *_beside_numba(shared["seconds"]), *_beside_numba(alone["seconds"])]
        for shared, alone in zip(run.of("cached"), run.of("cached alone"), strict=True)
    ]
    if not rows:
        return "Not run."
    means = [
        f"{run.mean_ratio(name, 'fastnorm', 'Numba'):.2f}" for name in ("cached", "cached alone")
    ]
    rows.append(["**geometric mean**", "", means[0], "", means[1]])
    return table(["table", "all threads", "÷ Numba", "one thread", "÷ Numba"], rows)


def _beside_numba(seconds: dict[str, float]) -> list[str]:
    return [duration(seconds["fastnorm"]), ratio_text(seconds["fastnorm"] / seconds["Numba"])]


def shapes(run: Run) -> str:
    records, ratios = run.of("shapes"), run.ratios("shapes", "fastnorm", "floor")
    worst = sorted(zip(ratios, (record["case"] for record in records), strict=True))[::-1][:3]
    return (
        f"With seed {records[0]['seed']}, {len(ratios)} arrays take {geometric_mean(ratios):.2f} "
        "times the floor in geometric mean. The slowest:\n\n"
    ) + table(["array", "÷ floor"], [[case, f"{ratio:.2f}"] for ratio, case in worst])


def short_features(run: Run) -> str:
    rows = [
        [record["case"]]
        + [f"{record['seconds'][name] / record['seconds']['floor']:.2f}" for name in SHORT_CALLS]
        for record in run.of("short features")
    ]
    return table(["each", "with the scaler", "without"], rows)


def ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio <= 1 else f"**{ratio:.2f}**"


def comparisons(run: Run, *names: str) -> str:
    rows = []
    for record in (record for name in names for record in run.of(name)):
        ours, theirs = record["seconds"]["fastnorm"], record["seconds"][other := beside(record)]
        ratio = ratio_text(ours / theirs)
        rows.append([record["case"], duration(ours), other, duration(theirs), ratio])
    return table(["work", "fastnorm", "beside", "its time", "ratio"], rows)


def doublings(run: Run) -> str:
    rows = [
        [case, *(f"{figure:.2f}" for figure in (geometric_mean(ratios), max(ratios), max(steps)))]
        for case, (ratios, steps) in run.doublings().items()
    ]
    return table(["work", "÷ NumPy, geometric mean", "÷ NumPy, worst", "steepest doubling"], rows)


def column_costs(run: Run) -> str:
    rows = [[case, duration(seconds)] for case, seconds in run.column_costs().items()]
    return table(["library", "for each column"], rows)


def importing(run: Run) -> str:
    seconds = run.of("import")[0]["seconds"]
    more = seconds["fastnorm"] - seconds["NumPy"]
    return f"`import fastnorm` takes {1e3 * more:.0f} ms more than `import numpy`."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--publish", action="store_true")
    arguments = parser.parse_args()
    run = Run(arguments.folder)
    sections = {
        "setup": setup(run),
        "overview": overview.beside_peers(run),
        "floors": overview.beside_floor(run),
        "summary": summary(run),
        "peers": peers(run),
        "cells": cells(run),
        "arrays": arrays(run),
        "cached": cached(run),
        "shapes": shapes(run),
        "short-features": short_features(run),
        "drop-ins": comparisons(run, "drop-ins"),
        "curves": comparisons(run, "skewed", "curves"),
        "norms": comparisons(run, "norms"),
        "pipelines": overview.pipelines(run),
        "calls": comparisons(run, "calls", "other calls"),
        "doublings": doublings(run),
        "import": importing(run),
        "columns": column_costs(run),
        **{
            name: comparisons(run, name)
            for name in ("frames", "quantiles", "counting", "where", "sparse")
        },
        "frame-options": comparisons(run, "frame options", "dict rows"),
        "groups": comparisons(run, "groups", "text labels", "one of a group"),
        "series": comparisons(run, "series", "other series"),
        "outliers": comparisons(run, "outliers", "more percentiles"),
        "windows": comparisons(run, "windows", "other windows", "time windows", "steps"),
        "window-costs": comparisons(run, "window costs"),
        "cases": comparisons(run, "cases"),
        "options": comparisons(run, "climatology", "saving", "growth"),
        "climatology-memory": climatology.memory_section(),
        "random-calls": random_calls.section(),
        "out-of-core": out_of_core.section(),
        "parquet": parquet.section(),
        "grouped-parquet": parquet.section(by="store"),
        "accuracy": accuracy.section(),
        "window-accuracy": accuracy.window_section(),
    }
    chart.draw(run, hardware(run), picture := arguments.folder / "benchmarks.png")
    print("A ratio is fastnorm's time over the other's, and a loss is in bold.\n")
    for name, text in (sections | {"targets": targets.section(run)}).items():
        print(f"## {name}\n\n{text}\n")
    print(f"The chart is in {picture}")
    if arguments.publish:
        shutil.copy(picture, DOCS / "figures")
        for page in (DOCS / "performance.md", DOCS / "switching.md"):
            text = re.sub(
                r"<!-- ([\w-]+) -->.*?<!-- end -->",
                lambda found: f"<!-- {found[1]} -->\n{sections[found[1]]}\n<!-- end -->",
                page.read_text("utf-8"),
                flags=re.DOTALL,
            )
            page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
