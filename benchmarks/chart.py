"""Time, memory and error of every contender, in one figure."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from .results import Run

FLOOR = (
    "The floor (1): the time of only moving the data.\n"
    "All threads read it once, then read and write it once."
)


def draw(run: Run, hardware: str, path: Path) -> None:
    names = sorted(run.contenders(), key=lambda name: run.mean_ratio("both", name, "floor"))
    figure, (time, memory, error) = plt.subplots(
        1, 3, sharey=True, figsize=(11, 4.5), width_ratios=(3, 2, 2), layout="constrained"
    )

    def bars(axes: plt.Axes, title: str, series: dict[str, list[float]], style: str) -> None:
        height = 0.8 / len(series)
        for i, (label, values) in enumerate(series.items()):
            rows = np.arange(len(names)) + (i - (len(series) - 1) / 2) * height
            colour = "#1f6fb2" if i == len(series) - 1 else "#a9c8e6"
            drawn = axes.barh(rows, values, height, label=label, color=colour)
            axes.bar_label(drawn, [style.format(value) for value in values], padding=2, fontsize=8)
        axes.set_title(title, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.margins(x=0.2)
        if len(series) > 1:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=2, frameon=False)

    times = {"": [run.mean_ratio("both", name, "floor") for name in names]}
    bars(time, "Time, in multiples of the floor", times, "{:.2f}")
    time.axvline(1, color="#c0392b", linewidth=1, linestyle="--", label=FLOOR)
    time.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), frameon=False, fontsize=9)
    bars(
        memory,
        "Extra memory, % of the array",
        {"": [100 * run.memory(n) for n in names]},
        "{:.1f}",
    )
    error.set_xscale("log")
    errors = {dtype: [max(run.errors(n, dtype)) for n in names] for dtype in ("float64", "float32")}
    bars(error, "Largest error, in standard deviations", errors, "{:.0e}")
    time.set_yticks(range(len(names)), names)
    time.get_yticklabels()[names.index("fastnorm")].set_fontweight("bold")
    time.invert_yaxis()
    figure.suptitle(f"Standardizing 25.6 million values in 16 layouts; less is better ({hardware})")
    figure.savefig(path, dpi=110)
