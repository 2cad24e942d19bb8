"""Saves an example's figure in the folder named on the command line, or else in the current one."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure


def save(figure: Figure, name: str) -> None:
    path = Path(sys.argv[1] if len(sys.argv) > 1 else ".") / f"{name}.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
    plt.close(figure)
    print(f"saved {path}")
