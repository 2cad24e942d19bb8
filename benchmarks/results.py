"""Reads one run of the benchmarks, as pytest-benchmark saved it."""

import json
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from .peers import PEERS

PEER_NAMES = list(dict.fromkeys(peer.name for peer in reversed(PEERS)))
WRONG_ABOVE = 1e-3  # standard deviations

Record = dict[str, Any]


class Run:
    def __init__(self, folder: Path) -> None:
        saved = json.loads((folder / "results.json").read_text())
        self.machine = saved["machine_info"]
        self.records = [_best_entries(each["extra_info"]) for each in saved["benchmarks"]]
        # NumPy's selection is timed a second time without AVX-512, and its faster turn counts.
        for each in json.loads((folder / "no-avx512.json").read_text())["benchmarks"]:
            again = each["extra_info"]
            for first in self.of(again["table"]):
                if first["case"] == again["case"]:
                    first.update(min(first, again, key=lambda own: own["seconds"][beside(own)]))

    def of(self, table: str) -> list[Record]:
        return [record for record in self.records if record["table"] == table]

    def ratios(self, table: str, above: str, below: str | None) -> list[float]:
        """Without `below`, beside each record's fastest other contender."""
        cells = ((record["seconds"], below or beside(record)) for record in self.of(table))
        return [cell[above] / cell[other] for cell, other in cells if {above, other} <= set(cell)]

    def doublings(self) -> dict[str, tuple[list[float], list[float]]]:
        """For each call: its times over NumPy's, and each time over that of half the rows."""
        series = defaultdict(list)
        for record in sorted(self.of("doublings"), key=lambda record: record["rows"]):
            series[record["case"]].append(record["seconds"])
        return {
            case: (
                [cell["fastnorm"] / cell["NumPy"] for cell in cells],
                [more["fastnorm"] / fewer["fastnorm"] for fewer, more in pairwise(cells)],
            )
            for case, cells in sorted(series.items())
        }

    def column_costs(self) -> dict[str, float]:
        """The seconds that a column takes beyond the work on its values."""
        return {
            r["case"]: (r["seconds"]["fastnorm"] - r["seconds"]["array"]) / r["columns"]
            for r in self.of("mixed columns")
        }

    def mean_ratio(self, table: str, above: str, below: str) -> float:
        return geometric_mean(self.ratios(table, above, below))

    def contenders(self) -> list[str]:
        return [name for name in ("fastnorm", *PEER_NAMES) if self.ratios("both", name, "floor")]

    def memory(self, name: str) -> float:
        """The median over the cells, as a share of the array."""
        shares = sorted(
            r["memory"][name] / r["bytes"] for r in self.of("both") if name in r["memory"]
        )
        return float(shares[len(shares) // 2])

    def errors(self, name: str, dtype: str) -> list[float]:
        cells = (record["errors"] for record in self.of("both") if record["dtype"] == dtype)
        return [cell[name] for cell in cells if name in cell]


def beside(record: Record) -> str:
    """The fastest other contender."""
    return min(set(record["seconds"]) - {"fastnorm"}, key=record["seconds"].get)


def _best_entries(record: Record) -> Record:
    """Keep each peer's fastest entry, right or wrong."""
    if record["table"] == "both":
        seconds = record["seconds"]
        for name in PEER_NAMES:
            entries = [label for label in seconds if label.startswith(f"{name}/")]
            if entries:
                best = min(entries, key=seconds.get)
                for measure in ("seconds", "memory", "errors"):
                    record[measure][name] = record[measure][best]
    return record
