"""Reads one run of the benchmarks, as pytest-benchmark saved it."""

import json
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from .peers import PEERS

PEER_NAMES = list(dict.fromkeys(peer.name for peer in reversed(PEERS)))
WRONG_ABOVE = 1e-3  # standard deviations

Record = dict[str, Any]


class Run:
    def __init__(self, path: Path) -> None:
        saved = json.loads(path.read_text())
        self.machine = saved["machine_info"]
        self.records = [_best_entries(each["extra_info"]) for each in saved["benchmarks"]]
        self.threads: int = self.records[0]["threads"]
        self.title = f"{self.threads} thread{'s' * (self.threads > 1)}"

    def of(self, table: str) -> list[Record]:
        return [record for record in self.records if record["table"] == table]

    def ratios(self, table: str, above: str, below: str) -> list[float]:
        cells = (record["seconds"] for record in self.of(table))
        return [cell[above] / cell[below] for cell in cells if above in cell]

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


def _best_entries(record: Record) -> Record:
    """Keep each peer's fastest entry, and note the fastest peer, right or wrong."""
    if record["table"] == "both":
        seconds = record["seconds"]
        for name in PEER_NAMES:
            entries = [label for label in seconds if label.startswith(f"{name}/")]
            if entries:
                best = min(entries, key=seconds.get)
                for measure in ("seconds", "memory", "errors"):
                    record[measure][name] = record[measure][best]
        record["fastest"] = min((name for name in PEER_NAMES if name in seconds), key=seconds.get)
        seconds["fastest peer"] = seconds[record["fastest"]]
    return record
