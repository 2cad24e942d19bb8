"""The figure of a report, through matplotlib."""

from typing import Any

import numpy as np

from .._core.optional import require
from .._core.types import Array

plt = require("matplotlib.pyplot", "plot", "report.plot()")


def draw_ranges(
    title: str, names: list[str], *, low: Array, mean: Array, high: Array, std: Array
) -> Any:
    figure, (before, after) = plt.subplots(
        1, 2, sharey=True, figsize=(9, 1.6 + 0.3 * len(names)), layout="constrained"
    )
    rows = np.arange(len(names))
    scale = np.where(std > 0, std, 1)
    panels = [
        (before, "Before scaling", low, mean, high, std),
        (
            after,
            "After standardizing",
            (low - mean) / scale,
            0 * mean,
            (high - mean) / scale,
            std / scale,
        ),
    ]
    for axes, heading, start, middle, end, spread in panels:
        axes.hlines(rows, start, end, color="C0", linewidth=1.5, label="minimum to maximum")
        band = (middle - spread, middle + spread)
        axes.hlines(rows, *band, color="C0", linewidth=7, alpha=0.4, label="mean ± std")
        axes.plot(middle, rows, "|", color="black")
        axes.set_title(heading)
        axes.grid(axis="x", alpha=0.3)
    before.set_yticks(rows, names, parse_math=False, usetex=False)
    before.set_ylim(len(names) - 0.5, -0.5)
    figure.suptitle(title)
    figure.legend(*after.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
