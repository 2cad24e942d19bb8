"""Prints the coefficients of src/runtime/elementary.pxd. It needs mpmath."""

import textwrap
from collections.abc import Callable
from typing import Any

import mpmath as mp

mp.mp.dps = 90


def fit(function: Callable[[Any], Any], ends: tuple[float, float], above: int, below: int) -> Any:
    """Fit a ratio of polynomials with so many terms, by least squares of the relative error at
    Chebyshev nodes. Each round is weighted by the last one's denominator (Sanathanan-Koerner)."""
    low, high = ends
    nodes = [low + (high - low) * mp.sin(mp.pi * (i + 0.5) / 300) ** 2 for i in range(150)]
    values, denominator = [function(x) for x in nodes], [1]
    for _ in range(6):
        rows, sides = [], []
        for x, y in zip(nodes, values, strict=True):
            weight = 1 / (y * mp.polyval(denominator[::-1], x))
            terms = [x**i for i in range(above)] + [-y * x**i for i in range(1, below)]
            rows.append([weight * term for term in terms])
            sides.append(weight * y)
        solution = list(mp.qr_solve(mp.matrix(rows), mp.matrix(sides))[0])
        numerator, denominator = solution[:above], [1, *solution[above:]]
    ratios = [mp.polyval(numerator[::-1], x) / mp.polyval(denominator[::-1], x) for x in nodes]
    error = max(abs(ratio / y - 1) for ratio, y in zip(ratios, values, strict=True))
    return numerator, denominator, error


def exponential(r: Any) -> Any:
    return (mp.expm1(r) - r) / r**2


def logarithm(z: Any) -> Any:
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def normal_tail(z: Any) -> Any:
    return mp.ncdf(-z) * mp.exp(z * z / 2)


def quantile_at(w: Any) -> Any:
    """Return the normal quantile of 1 - p, where w = -log(4 p (1 - p))."""
    log_p = -w - mp.log(2 + 2 * mp.sqrt(-mp.expm1(-w)))
    return mp.findroot(lambda z: mp.log(mp.ncdf(-z)) - log_p, mp.sqrt(2 * w))


def central_quantile(w: Any) -> Any:
    return quantile_at(w) / mp.sqrt(-mp.expm1(-w))  # which is 1 - 2 p


def tail_quantile(s: Any) -> Any:
    return quantile_at((s + 3) ** 2)


if __name__ == "__main__":
    for function, ends, above, below in [
        (exponential, (-0.3466, 0.3466), 10, 1),
        (logarithm, (0, 0.02944), 7, 1),
        (normal_tail, (0, 39), 10, 11),
        (central_quantile, (0, 9), 11, 11),
        (tail_quantile, (0, 24.3), 14, 13),
    ]:
        *polynomials, error = fit(function, ends, above, below)
        print(f"{function.__name__}: relative error {mp.nstr(error, 2)}")
        for terms in polynomials[: 1 + (below > 1)]:
            print(textwrap.fill(", ".join(repr(float(term)) for term in terms), 92), end="\n\n")
