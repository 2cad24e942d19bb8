# The moments of a few adjacent values, by the corrected two-pass algorithm. For a short run of one
# group, the dense loops would spend most of their time on setting up and adding up their lanes.
from libc.math cimport INFINITY
from libc.stdint cimport uintptr_t

from ..common.accumulator cimport EXTREMES, SUMS
from ..common.moments cimport Moments, cancels_little, no_moments, two_sum
from ..common.platform cimport (
    PREFETCH_BYTES, greater, is_finite, is_safe, lesser, prefetch, real,
)

cdef enum:
    LANES = 4  # each sums a quarter of the values, so at most DEPTH of a SHORT_RUN


cdef inline double joined(const double* lanes) noexcept nogil:
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline double rough_mean(const real* x, Py_ssize_t n) noexcept nogil:
    cdef double[LANES] sums = [0, 0, 0, 0]
    cdef Py_ssize_t i, j
    for i in range(n // LANES):
        prefetch(<uintptr_t>(x + i * LANES) + PREFETCH_BYTES)
        for j in range(LANES):
            sums[j] += x[i * LANES + j]
    cdef double total = joined(sums)
    for i in range(n - n % LANES, n):
        total += x[i]
    return total / n


cdef inline bint add_deviations(
    Moments* m, const real* x, Py_ssize_t n, double shift
) noexcept nogil:
    """Set the mean and the squared deviations. False if they cannot be trusted."""
    cdef double[LANES] sums = [0, 0, 0, 0]
    cdef double[LANES] squared = [0, 0, 0, 0]
    cdef Py_ssize_t i, j
    cdef double deviation
    for i in range(n // LANES):
        for j in range(LANES):
            deviation = x[i * LANES + j] - shift
            sums[j] += deviation
            squared[j] += deviation * deviation
    cdef double total = joined(sums), squares = joined(squared)
    for i in range(n - n % LANES, n):
        total += x[i] - shift
        squares += (x[i] - shift) * (x[i] - shift)
    cdef double move = total / n
    m.mean, m.m2 = two_sum(shift, move), two_sum(squares, -total * move)
    return cancels_little(total, move, squares) and is_safe(squares)


cdef inline void add_extremes(Moments* m, const real* x, Py_ssize_t n) noexcept nogil:
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i
    for i in range(n):
        low, high = lesser(x[i], low), greater(x[i], high)
    m.low, m.high = low, high


cdef inline bint measure_ordinary(
    Moments* m, int mode, const real* x, Py_ssize_t n
) noexcept nogil:
    """False if a value is missing, or all are equal, or they are near the limits of float64."""
    cdef double shift = rough_mean(x, n)
    m[0] = no_moments()
    m.count = m.weight.value = n
    if not is_finite(shift):
        return False
    if mode & EXTREMES:
        add_extremes(m, x, n)
    return not mode & SUMS or add_deviations(m, x, n, shift)
