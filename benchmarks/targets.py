"""What the project aims for, beside what a run reached. It is printed, and not published."""

from collections.abc import Iterator
from statistics import geometric_mean

from .results import Run, beside
from .tables import table

# A label, its tables, the two contenders, and the most for the geometric mean and for any case.
RATIOS = [
    ("grid and neighbours ÷ Numba", ["both", "neighbours"], "fastnorm", "Numba", 0.9, 1.1),
    ("grid ÷ floor", ["both"], "fastnorm", "floor", 1.1, 1.5),
    ("neighbours ÷ floor", ["neighbours"], "fastnorm", "floor", 1.2, 1.6),
    ("grid ÷ textbook NumPy", ["both"], "fastnorm", "textbook NumPy", 1 / 9, None),
    ("transform in place ÷ half floor", ["variants"], "transform", "write floor", 1.15, None),
    ("inverse in place ÷ half floor", ["variants"], "inverse", "write floor", 1.15, None),
    ("new array ÷ copy", ["variants"], "new array", "copy", 1.2, 1.2),
    ("1% NaN ÷ none", ["variants"], "with NaN", "fastnorm", 2, 2),
    ("arrays off the grid ÷ floor", ["arrays"], "fastnorm", "floor", 1.7, 3),
    ("their neighbours ÷ floor", ["other arrays"], "fastnorm", "floor", 1.7, 3),
    ("in cache ÷ Numba", ["cached"], "fastnorm", "Numba", 1.25, 2),
    ("the same, on one thread", ["cached alone"], "fastnorm", "Numba", 1.2, None),
    ("random shapes ÷ floor", ["shapes"], "fastnorm", "floor", 1.25, 3),
    ("short features ÷ floor", ["short features"], "fastnorm", "floor", None, 3),
    ("drop-ins ÷ scikit-learn", ["drop-ins"], "fastnorm", None, 0.2, 0.5),
    ("skewed features ÷ scikit-learn", ["skewed"], "fastnorm", None, 0.08, 0.12),
    ("small calls ÷ bare expression", ["calls"], "fastnorm", None, 0.6, 1),
    ("doublings ÷ NumPy", ["doublings"], "fastnorm", None, None, 1),
    ("frames ÷ their library", ["frames"], "fastnorm", None, 0.6, 1),
    ("series and text labels ÷ peers", ["series", "text labels"], "fastnorm", None, 0.6, 1),
    ("outliers ÷ NumPy and SciPy", ["outliers"], "fastnorm", None, 0.12, 0.2),
    ("moving windows ÷ peers", ["windows"], "fastnorm", None, 0.3, 0.5),
]


def figures(run: Run) -> Iterator[tuple[str, float, float | None]]:
    for label, tables, above, below, mean, worst in RATIOS:
        if ratios := [ratio for name in tables for ratio in run.ratios(name, above, below)]:
            yield f"{label}, mean", geometric_mean(ratios), mean
            yield f"{label}, worst", max(ratios), worst
    for record in run.records:
        if "most" in record:
            other, seconds = beside(record), record["seconds"]
            yield (
                f"{record['case']} ÷ {other}",
                seconds["fastnorm"] / seconds[other],
                record["most"],
            )
        if "most_seconds" in record:
            microseconds = 1e6 * record["seconds"]["fastnorm"]
            yield f"{record['case']}, µs", microseconds, 1e6 * record["most_seconds"]
    for case, (_, steps) in run.doublings().items():
        yield f"{case}, steepest doubling", max(steps), 3
    for case, seconds in run.column_costs().items():
        yield f"{case}, µs for each column", 1e6 * seconds, 40
    for record in run.of("short rows"):
        yield "each row of 8, extra memory in %", 100 * record["share"], 2
    for record in run.of("import"):
        yield "import, ms", 1e3 * (record["seconds"]["fastnorm"] - record["seconds"]["NumPy"]), 30


def section(run: Run) -> str:
    rows = [
        [label, f"{found:.2f}", f"{most:.2f}", "met" if found <= most else "MISSED"]
        for label, found, most in figures(run)
        if most
    ]
    return table(["target", "found", "at most", ""], rows)
