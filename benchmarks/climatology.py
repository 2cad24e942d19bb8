"""A monthly climatology of a grid, beside xarray's.

`python -m benchmarks.climatology LIBRARY PLACE` prints by how many bytes it raises the peak memory.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import fastnorm

from .memory import in_a_new_process, with_peak_memory
from .tables import table

PLACES = ("in memory", "on Dask")


def temperatures(place: str, grid: tuple[int, int] = (361, 720)) -> xr.DataArray:
    """Return ten years of months, at half a degree by default."""
    months = {"time": pd.date_range("2000", periods=120, freq="MS")}
    values = np.random.default_rng(0).standard_normal((120, *grid), "f4") + 280
    field = xr.DataArray(values, months, ("time", "lat", "lon"))
    return field.chunk(time=12) if place == "on Dask" else field


def anomalies(field: xr.DataArray) -> dict[str, Callable[[], Any]]:
    by_month = field.groupby("time.month")
    options: dict[str, Any] = {"dim": "time", "by": "time.month", "scale": False}
    return {
        "xarray": lambda: (by_month - by_month.mean()).compute(),
        "fastnorm": lambda: fastnorm.standardize(field, **options).compute(),
    }


def memory_section() -> str:
    rows = []
    for place in PLACES:
        peaks = [in_a_new_process(__name__, library, place) for library in ("fastnorm", "xarray")]
        rows.append(
            [place, *(f"{peak / 1e6:.0f} MB" for peak in peaks), f"{peaks[0] / peaks[1]:.2f}"]
        )
    return table(["data", "fastnorm", "xarray", "ratio"], rows)


if __name__ == "__main__":
    library, place = sys.argv[1:]
    anomalies(temperatures(place, (3, 4)))[library]()  # It makes the imports.
    print(with_peak_memory(anomalies(temperatures(place))[library])[1])
