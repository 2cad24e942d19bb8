# Exact quantiles by quickselect, which looks for several ranks at once.
from libc.math cimport NAN, floor
from libc.stdint cimport int64_t, uint64_t

from ..runtime.job cimport active_loops
from ..runtime.platform cimport EXACT_INTEGERS, STEP_LANES, greater, is_finite, lesser

cdef enum:
    SORTED_BELOW = 8
    AIMED_FROM = 96  # values; see `pivot_for`
    RANKS = 256  # most ranks that one selection looks for

# A quantile is the sum of the two. They are kept apart, so that data far from zero loses nothing.
cdef struct Quantile:
    double below  # the order statistic at or under the quantile
    double rise  # from there to the quantile


cdef inline Py_ssize_t move_to_front(double* values, Py_ssize_t n, double wanted) noexcept nogil:
    """Move the values that equal the one wanted to the front, and return their number."""
    cdef Py_ssize_t i, under = 0
    cdef double value
    for i in range(n):
        value = values[i]
        values[i] = values[under]
        values[under] = value
        under += value == wanted
    return under


cdef inline void insertion_sort(double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double value
    for i in range(1, n):
        value, j = values[i], i
        while j and values[j - 1] > value:
            values[j] = values[j - 1]
            j -= 1
        values[j] = value


cdef inline double random_value(const double* values, Py_ssize_t n, uint64_t* state) noexcept nogil:
    """Pivots are picked at random, so that no order of the data is slow. The quantiles do not
    depend on the picks."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return values[<Py_ssize_t>(<double><int64_t>(state[0] >> 12) * (n / EXACT_INTEGERS))]


cdef inline double pivot_for(
    Py_ssize_t rank, const double* values, Py_ssize_t n, uint64_t* state
) noexcept nogil:
    """A value near that rank, and rather towards the middle, so that the rank falls in the smaller
    part. Among few values, the median of three will do."""
    cdef double picked[STEP_LANES]
    cdef double low, high
    cdef int i
    if n < AIMED_FROM:
        for i in range(3):
            picked[i] = random_value(values, n, state)
        low, high = lesser(picked[0], picked[1]), greater(picked[0], picked[1])
        return greater(low, lesser(high, picked[2]))
    for i in range(STEP_LANES):
        picked[i] = random_value(values, n, state)
    return active_loops().value_at_rank(picked, <int>(2 + (STEP_LANES - 4.0) * rank / n))


cdef inline double position_of(double percent, double n) noexcept nogil:
    """Where a quantile lies among n sorted values. The whole part is a rank."""
    return min(percent * (n - 1) / 100, n - 1)


cdef inline void neighbour_ranks(double percent, double n, int64_t* ranks) noexcept nogil:
    """Write the two ranks that a quantile lies between."""
    cdef double position = position_of(percent, n)
    ranks[0] = <int64_t>position
    ranks[1] = <int64_t>position + (position > floor(position))


cdef inline Quantile interpolated(
    double percent, double n, double below, double above
) noexcept nogil:
    """A quantile of n values, from the values at its `neighbour_ranks`."""
    if n == 0:
        return Quantile(NAN, 0)
    cdef double position = position_of(percent, n)
    cdef double fraction = position - floor(position)
    below, above = below + 0.0, above + 0.0  # -0 becomes 0
    cdef double rise = (above - below) * fraction
    if is_finite(rise):
        return Quantile(below, rise)
    return Quantile(below * (1 - fraction) + above * fraction, 0)
