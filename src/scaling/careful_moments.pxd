# The slow way to one feature's moments in one block, right for any values and weights. It is
# the corrected two-pass algorithm with compensated sums, on values scaled to lie near 1.
from libc.math cimport fabs, ldexp

from ..runtime.platform cimport greater, is_finite, lesser, real
from .moments cimport Moments, Pair, exponent_of, no_moments, plus, scaled, set_m2, two_sum

# Where one feature's examples lie in a block, and their weights. Steps count values.
cdef struct Examples:
    Py_ssize_t count
    Py_ssize_t step
    const double* weights  # or NULL
    Py_ssize_t weight_step


cdef inline int unit_exponent(double largest) noexcept nogil:
    """The power of two that takes `largest` near 1, as far as float64 can hold it."""
    return max(-1000, min(1000, exponent_of(largest)))


cdef inline Moments careful_moments(const real* x, Examples examples) noexcept nogil:
    cdef const double* w = examples.weights
    cdef Moments found = no_moments()
    cdef Py_ssize_t i, n = examples.count, step = examples.step, w_step = examples.weight_step
    cdef double value, weight, deviation, heaviest = 0, shift = 0
    for i in range(n):
        value = x[i * step]
        weight = 1 if w == NULL else w[i * w_step]
        if not is_finite(value):
            found.positive_infinities += value > 0
            found.negative_infinities += value < 0
            continue
        found.count += 1
        if w != NULL:
            found.weight = plus(found.weight, weight)
        if weight > 0:
            found.low, found.high = lesser(value, found.low), greater(value, found.high)
        if weight > heaviest:
            heaviest, shift = weight, value
    if w == NULL:
        found.weight.value = found.count
    if not found.low < found.high:
        found.mean.value = shift
        return found

    cdef int of_values = unit_exponent(max(fabs(found.low), fabs(found.high)))
    cdef int of_weights = unit_exponent(heaviest)
    cdef double value_unit = ldexp(1, -of_values), weight_unit = ldexp(1, -of_weights)
    cdef double total = found.weight.value * weight_unit
    cdef Pair first, second, rounded, mean = Pair(shift * value_unit, 0)
    cdef int _round
    for _round in range(2):  # the first finds the mean, which is the second's shift
        shift = mean.value
        first = second = Pair(0, 0)
        for i in range(n):
            value = x[i * step]
            weight = weight_unit if w == NULL else w[i * w_step] * weight_unit
            if is_finite(value) and weight > 0:
                deviation = value * value_unit - shift
                rounded = two_sum(first.value, weight * deviation)
                first = Pair(rounded.value, first.remainder + rounded.remainder)
                rounded = two_sum(second.value, weight * deviation * deviation)
                second = Pair(rounded.value, second.remainder + rounded.remainder)
        deviation = (first.value + first.remainder) / total
        mean = two_sum(shift, deviation)
    found.mean = scaled(mean, of_values)
    set_m2(&found, plus(second, -deviation * total * deviation), 2 * of_values + of_weights)
    return found
