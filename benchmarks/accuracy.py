"""Errors against exact arithmetic."""

import warnings

import numpy as np

import fastnorm
from tests.exact import Exact, moving, moving_error

from .peers import PEERS
from .tables import table
from .window_peers import NAMES, contenders_for


def section() -> str:
    """In eps * max(1, |z|)."""
    rng, n = np.random.default_rng(0), 1_000_000
    normal, two_valued = rng.normal(size=n), rng.choice([0.1, 0.7], n)
    samples = {
        "float64, normal": normal,
        "float64, normal + 1e6": normal + 1e6,
        "float64, normal + 1e12": normal + 1e12,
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


def window_section() -> str:
    """In max(1, |z|). All use ddof=1, as numbagg has no other."""
    rng, n = np.random.default_rng(0), 200_000
    normal, steps = rng.normal(size=n), range(10_000, n, 19)
    walk, sixty, halflife = normal.cumsum(), {"window": 60}, {"halflife": 20}
    spiked = {value: np.r_[normal[:99], value, normal[100:]] for value in (3e12, 3e4, np.inf)}
    samples = [
        ("random walk, window 60", walk, sixty),
        ("random walk, window 10,000", walk, {"window": 10_000}),
        ("normal + 1e9, window 60", normal + 1e9, sixty),
        ("after a spike of 3e12, window 60", spiked[3e12], sixty),
        ("after an infinity, window 60", spiked[np.inf], sixty),
        ("float32, after a spike of 3e4, window 60", np.float32(spiked[3e4]), sixty),
        ("normal + 1e9, expanding", normal + 1e9, {"window": None}),
        ("random walk, half-life 20", walk, halflife),
        ("normal + 1e9, half-life 20", normal + 1e9, halflife),
        ("random walk, half-life 10,000", walk, {"halflife": 10_000}),
    ]
    rows = []
    for name, x, kind in samples:
        exact = moving(x, ddof=1, steps=steps, **kind)[0]
        with warnings.catch_warnings(action="ignore"):
            errors = {
                peer: moving_error(np.ravel(call())[steps], exact)
                for peer, call in contenders_for(x, ddof=1, **kind).items()
            }
        shown = {peer: f"{e:.0e}" if np.isfinite(e) else "NaN or inf" for peer, e in errors.items()}
        rows.append([name, *(shown.get(peer, "") for peer in NAMES)])
    return table(["data", *NAMES], rows)


if __name__ == "__main__":
    print(section(), window_section(), sep="\n\n")
