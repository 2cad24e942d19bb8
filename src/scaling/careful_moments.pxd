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
    """Return the exponent of `largest`, limited so that float64 holds its power of two."""
    return max(-1000, min(1000, exponent_of(largest)))


cdef inline Pair compensated_sum(Pair total, double more) noexcept nogil:
    cdef Pair rounded = two_sum(total.value, more)
    return Pair(rounded.value, total.remainder + rounded.remainder)


cdef inline Moments careful_moments(const real* x, Examples examples) noexcept nogil:
    cdef const double* weights = examples.weights
    cdef Moments moments = no_moments()
    cdef Py_ssize_t i
    cdef double value, weight, deviation, heaviest = 0, shift = 0
    for i in range(examples.count):
        value = x[i * examples.step]
        weight = 1 if weights == NULL else weights[i * examples.weight_step]
        if not is_finite(value):
            moments.positive_infinities += value > 0
            moments.negative_infinities += value < 0
            continue
        moments.count += 1
        if weights != NULL:
            moments.weight = plus(moments.weight, weight)
        if weight > 0:
            moments.low, moments.high = lesser(value, moments.low), greater(value, moments.high)
        if weight > heaviest:
            heaviest, shift = weight, value
    if weights == NULL:
        moments.weight.value = moments.count
    if not moments.low < moments.high:
        moments.mean.value = shift
        return moments

    cdef int value_exponent = unit_exponent(max(fabs(moments.low), fabs(moments.high)))
    cdef int weight_exponent = unit_exponent(heaviest)
    cdef double value_unit = ldexp(1, -value_exponent), weight_unit = ldexp(1, -weight_exponent)
    cdef double total_weight = moments.weight.value * weight_unit
    cdef Pair deviations, squares, mean = Pair(shift * value_unit, 0)
    cdef int _pass
    for _pass in range(2):  # The first finds the mean, which is the second's shift.
        shift = mean.value
        deviations = squares = Pair(0, 0)
        for i in range(examples.count):
            value = x[i * examples.step]
            weight = weight_unit * (1 if weights == NULL else weights[i * examples.weight_step])
            if is_finite(value) and weight > 0:
                deviation = value * value_unit - shift
                deviations = compensated_sum(deviations, weight * deviation)
                squares = compensated_sum(squares, weight * deviation * deviation)
        deviation = (deviations.value + deviations.remainder) / total_weight
        mean = two_sum(shift, deviation)
    moments.mean = scaled(mean, value_exponent)
    squares = plus(squares, -deviation * total_weight * deviation)
    set_m2(&moments, squares, 2 * value_exponent + weight_exponent)
    return moments
