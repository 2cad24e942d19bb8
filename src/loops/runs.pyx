# The loops for a short run of one group's values. Those for a block would spend most of their time
# on setting up.
from libc.stdint cimport uintptr_t

from ..common.accumulator cimport EXTREMES
from ..common.block cimport BlockView
from ..common.formula cimport Mapping
from ..common.loops cimport loops_in
from ..common.moments cimport Moments, cancels_little, no_moments, two_sum
from ..common.parameters cimport CENTER, HIGH_BOUND, LOW_BOUND, REMAINDER, SCALE
from ..common.platform cimport (
    CACHE_LINE, PREFETCH_BYTES, SIMD_NAME, VECTOR, UnaliasedOut, fill, greater, is_safe, lesser,
    prefetch, real,
)
from .shifts cimport mean_of_vector


cdef inline bint add_deviations(
    Moments* m, const real* x, Py_ssize_t n, double shift
) noexcept nogil:
    """Set the mean and the squared deviations. False if they cannot be trusted."""
    cdef double sums[VECTOR]
    cdef double squares[VECTOR]
    cdef Py_ssize_t at = 0, last = n - VECTOR
    cdef int j, overlap = -n & (VECTOR - 1)  # of the last vector with the one before
    cdef double deviation
    for j in range(VECTOR):
        deviation = x[last + j] - shift
        sums[j] = deviation if j >= overlap else 0.0
        squares[j] = sums[j] * sums[j]
    while at < last:
        prefetch(<uintptr_t>(x + at) + PREFETCH_BYTES)
        prefetch(<uintptr_t>(x + at) + PREFETCH_BYTES + CACHE_LINE)
        for j in range(VECTOR):
            deviation = x[at + j] - shift
            sums[j] += deviation
            squares[j] += deviation * deviation
        at += VECTOR
    cdef double total = VECTOR * mean_of_vector(&sums[0])
    cdef double squared = VECTOR * mean_of_vector(&squares[0]), move = total / n
    m.mean, m.m2 = two_sum(shift, move), two_sum(squared, -total * move)
    return cancels_little(total, move, squared) and is_safe(squared)


cdef inline bint measure_values(Moments* m, int mode, const real* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef double shift = 0.5 * (mean_of_vector(x) + mean_of_vector(x + n - VECTOR))
    cdef double low = x[0], high = x[0]
    m[0] = no_moments()
    m.count = m.weight.value = n
    if mode & EXTREMES:
        for i in range(n):
            low, high = lesser(x[i], low), greater(x[i], high)
        m.low, m.high = low, high
    # In every mode, as the sums show whether a value is missing. The mean mends a poor shift.
    return add_deviations(m, x, n, shift) or add_deviations(m, x, n, m.mean.value)


cdef bint measure_run(Moments* m, int mode, const BlockView* x, Py_ssize_t n) noexcept nogil:
    """The moments of n adjacent values. False if they are fewer than a vector, or not ordinary."""
    if n < VECTOR:
        return False
    if x.is_float32:
        return measure_values(m, mode, <const float*>x.values, n)
    return measure_values(m, mode, <const double*>x.values, n)


cdef inline void fill_vector(UnaliasedOut lanes, double value) noexcept nogil:
    cdef int j
    for j in range(VECTOR // 2):
        lanes[j] = value


cdef void repeat_parameters(
    const Mapping* m, Py_ssize_t start, Py_ssize_t stop, const double* column, Py_ssize_t pitch,
    bint clamps,
) noexcept nogil:
    """Give some lanes the parameters in a table's column. It may write a vector beyond them."""
    cdef Mapping lanes = m[0]  # a copy, which the stores below cannot change
    cdef double center = column[<int>CENTER * pitch], scale = column[<int>SCALE * pitch]
    cdef double remainder = column[<int>REMAINDER * pitch]
    if clamps:
        fill(lanes.low + start, stop - start, column[<int>LOW_BOUND * pitch])
        fill(lanes.high + start, stop - start, column[<int>HIGH_BOUND * pitch])
    while start < stop:
        fill_vector(lanes.center + start, center)
        fill_vector(lanes.remainder + start, remainder)
        fill_vector(lanes.scale + start, scale)
        start += VECTOR // 2


def install(table):
    loops_in(table).measure_run = measure_run
    loops_in(table).repeat_parameters = repeat_parameters
    return SIMD_NAME.decode()
