# The steps of quickselect. It is recursive and so cannot be inline, which is why the function that
# takes these steps, `place_ranks`, stands in selection_jobs.pxi.
from libc.stdint cimport int64_t, uint64_t

from ..runtime.job cimport active_loops
from ..runtime.platform cimport EXACT_INTEGERS, STEP_LANES, greater, lesser

cdef enum:
    SORTED_BELOW = 8  # Fewer values than this are sorted, and not partitioned.
    AIMED_FROM = 96  # From so many values on, the pivot is chosen to lie near the wanted rank.


cdef inline Py_ssize_t move_to_front(double* values, Py_ssize_t n, double wanted) noexcept nogil:
    """Move the values that equal the one wanted to the front, and return their number."""
    cdef Py_ssize_t i, moved = 0
    cdef double value
    for i in range(n):
        value = values[i]
        values[i] = values[moved]
        values[moved] = value
        moved += value == wanted
    return moved


cdef inline void insertion_sort(double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double value
    for i in range(1, n):
        value, j = values[i], i
        while j and values[j - 1] > value:
            values[j] = values[j - 1]
            j -= 1
        values[j] = value


cdef inline double random_value(const double* values, Py_ssize_t n, uint64_t* seed) noexcept nogil:
    """Pick a value at random, so that no order of the data is slow. No result depends on it."""
    seed[0] = seed[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return values[<Py_ssize_t>(<double><int64_t>(seed[0] >> 12) * (n / EXACT_INTEGERS))]


cdef inline double pivot_for(
    Py_ssize_t rank, const double* values, Py_ssize_t n, uint64_t* seed
) noexcept nogil:
    """Return a value near that rank but a little towards the middle, so that the rank falls in the
    smaller part. Among few values, return the median of three."""
    cdef double sample[STEP_LANES]
    cdef double low, high
    cdef int i
    if n < AIMED_FROM:
        for i in range(3):
            sample[i] = random_value(values, n, seed)
        low, high = lesser(sample[0], sample[1]), greater(sample[0], sample[1])
        return greater(low, lesser(high, sample[2]))
    for i in range(STEP_LANES):
        sample[i] = random_value(values, n, seed)
    return active_loops().value_at_rank(sample, <int>(2 + (STEP_LANES - 4.0) * rank / n))
