"""Errors against exact arithmetic, in eps * max(1, |z|)."""

import warnings

import numpy as np

import fastnorm
from tests.exact import Exact

from .peers import PEERS
from .tables import table


def section() -> str:
    rng, n = np.random.default_rng(0), 1_000_000
    normal, two_valued = rng.normal(size=n), rng.choice([0.1, 0.7], n)
    samples = {
        "float64, normal": normal,
        "float64, normal + 1e6": normal + 1e6,
        "float64, normal + 1e15": normal + 1e15,
        "float64, two values": two_valued,
        "float64, sorted + 1e3": np.sort(normal) + 1e3,
        "float64, normal × 1e200": normal * 1e200,
        "float32, normal": np.float32(normal),
        "float32, normal + 1e4": np.float32(normal + 1e4),
        "float32, two values": np.float32(two_valued),
    }
    others = {"NumPy": lambda X: lambda: (X - X.mean(0)) / X.std(0)}  # no epsilon to blame
    others |= {p.name: p.prepare for p in PEERS if p.module in ("sklearn", "scipy") and p.installed}
    contenders = {"fastnorm": lambda X: lambda: fastnorm.standardize(X)} | others
    rows = []
    for name, x in samples.items():
        exact = Exact(x)
        with warnings.catch_warnings(action="ignore"):
            results = [prepare(np.column_stack([x, x]))() for prepare in contenders.values()]
        errors = [exact.error_in_eps(Z[:, 0], 5000) for Z in results]
        rows.append([name, *(f"{e:.2g}" if np.isfinite(e) else "NaN or inf" for e in errors)])
    return table(["data", *contenders], rows)


if __name__ == "__main__":
    print(section())
