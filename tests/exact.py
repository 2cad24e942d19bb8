"""Standardizing in exact arithmetic, for one feature of finite values."""

from decimal import Decimal, localcontext
from fractions import Fraction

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
