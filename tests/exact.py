"""Standardizing one feature in exact arithmetic: as a whole, or by moving windows."""

from bisect import bisect_left, bisect_right
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np


def _integers(values):
    """The values as whole multiples of one power of two, and that power."""
    fractions, exponents = np.frexp(np.asarray(values, np.float64))
    lowest = int(exponents.min())
    whole = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    return whole << (exponents - lowest).astype(object), Fraction(2) ** (lowest - 53)


def _decimal(fraction):
    return Decimal(fraction.numerator) / Decimal(fraction.denominator)


class Exact:
    """Of finite values."""

    def __init__(self, values, weights=None, ddof=0):
        self.values = np.asarray(values, np.float64)
        x, unit = _integers(self.values)
        w, weight_unit = _integers(np.ones(len(x)) if weights is None else weights)
        total, weighted = w.sum(), w * x
        first, second = weighted.sum(), (weighted * x).sum()
        self.mean = Fraction(first, total) * unit
        m2 = (second - Fraction(first**2, total)) * unit**2 * weight_unit
        with localcontext(prec=60):
            self.std = _decimal(m2 / (total * weight_unit - ddof)).sqrt()

    def error_in_eps(self, z, checked=400):
        """The largest |z - exact| / (eps * max(1, |exact|)), at the extremes and a sample."""
        if not np.isfinite(z).all():
            return float("inf")
        sample = np.linspace(0, len(z) - 1, min(checked, len(z))).astype(int)
        worst = 0
        with localcontext(prec=60):
            for i in [*sample, self.values.argmin(), self.values.argmax()]:
                exact = _decimal(Fraction(self.values[i]) - self.mean) / self.std
                worst = max(worst, abs(Decimal(float(z[i])) - exact) / max(1, abs(exact)))
        return float(worst) / float(np.finfo(z.dtype).eps)


def _window_sums(x, valid, bounds):
    """A function that gives the count, and the sums of the weights, their squares, the values and
    their squares, for a step's window. Integers lose nothing, so each is as if summed alone."""
    totals = [np.r_[0, np.cumsum(terms)] for terms in (valid.astype(object), x, x * x)]

    def at(step):
        first, stop = (max(0, bound) for bound in bounds(step))
        count, values, squares = (int(total[stop]) - int(total[first]) for total in totals)
        return count, count, count, values, squares

    return at


def _fading_sums(x, valid, halflife, times, lag):
    """The same with fading weights, to the digits of the decimal context."""
    decay_after = cache(lambda age: 2 ** (-age / Decimal(halflife)))
    rows, ages = [(0, 0, 0, 0, 0)], [0, *(now - then for then, now in pairwise(times))]
    for value, one, age in zip(x, valid.astype(int).tolist(), ages, strict=True):
        count, decay = rows[-1][0] + one, decay_after(age)
        weight, pairs, values, squares = (decay * total for total in rows[-1][1:])
        sums = weight + one, decay * pairs + one, values + value, squares + value * value
        rows.append((count, *sums))
    return lambda step: rows[max(0, step + 1 - lag)]


def _bounds(window, times, lag):
    """A function that gives the first row of a step's window, and the row after its last."""
    if times is None:
        return lambda step: (step + 1 - lag - window if window else 0, step + 1 - lag)
    if lag:
        return lambda step: (
            bisect_left(times, times[step] - window),
            bisect_left(times, times[step]),
        )
    return lambda step: (bisect_right(times, times[step] - window), step + 1)


def moving(
    values,
    window=None,
    halflife=None,
    *,
    times=None,
    min_periods=None,
    ddof=0,
    lag=0,
    epsilon=0,
    steps=None,
):
    """The score, center and scale at each step, or at those given, each rounded once.

    With `times`, which are sorted integers, the window or the half-life is in their unit.
    """
    least = min_periods or (window if times is None else None) or 2
    times = None if times is None else [*map(int, times)]
    values = np.asarray(values, np.float64)
    valid = np.isfinite(values)
    x, unit = _integers(np.where(valid, values, 0))
    first = x[valid.argmax()]  # without it, the sums of a flat series are exactly 0
    x, clock, found = np.where(valid, x - first, 0), times or range(len(x)), []
    bits = 2 * max(abs(int(own)) for own in x).bit_length()
    if halflife:  # Add the bits of the smallest weight.
        bits += int(min((clock[-1] - clock[0] + 1) / halflife, 1000))
    with localcontext(prec=80 + bits // 3):
        unit = _decimal(unit)
        if halflife:
            sums = _fading_sums(x, valid, halflife, clock, lag)
        else:
            sums = _window_sums(x, valid, _bounds(window, times, lag))
        for step in range(len(x)) if steps is None else steps:
            z, center, scale = values[step] if np.isinf(values[step]) else np.nan, np.nan, np.nan
            count, weight, pairs, total, squares = sums(step)
            divisor = weight * weight - Decimal(ddof) * pairs
            if count >= least and count > ddof and divisor > 0:
                mean, spread = Decimal(total) / weight, weight * squares - total * total
                center, deviation = (mean + first) * unit, (x[step] - mean) * unit
                noise = abs(center) / 2**44
                is_flat = Decimal(max(spread, 0)).sqrt() / weight * unit <= noise
                scale = (0 if is_flat else (spread / divisor).sqrt() * unit) + Decimal(epsilon)
                if valid[step] and is_flat and (lag == 0 or abs(deviation) <= 8 * noise):
                    z = 0
                elif valid[step]:
                    z = deviation / scale if scale else np.inf if deviation > 0 else -np.inf
            found.append([float(z), float(center), float(scale)])
    return np.array(found).T


def moving_error(z, exact):
    """The largest |z - exact| / max(1, |exact|); infinite if they differ in what is missing."""
    known = np.isfinite(exact)
    if not np.isfinite(z[known]).all() or not np.array_equal(z[~known], exact[~known], True):
        return float("inf")
    return float(np.max(abs(z[known] - exact[known]) / np.maximum(1, abs(exact[known])), initial=0))
