# Finds many quantiles of each feature, by sorting it.
cimport cython
from libc.math cimport NAN, floor
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ..runtime.atomics cimport read_flag
from ..runtime.job cimport new_table
from ..runtime.platform cimport fill, from_ordered_bits, greater, is_finite, ordered_bits
from .columns cimport ColumnJob

cdef enum:
    SORTING_COST = 32  # of a value, beside one that is only scaled
    DIGIT_BITS = 11  # so the counts of all levels, whose bits add up to 64, fit one buffer
    FEW_KEYS = 16


cdef void distribute(
    uint64_t* keys, uint64_t* spare, Py_ssize_t n, Py_ssize_t* ends, bint* stopped
) noexcept nogil:
    """Sort until each key is within FEW_KEYS of its place: a radix sort from the most significant
    digit, over the range that the keys really cover."""
    cdef uint64_t low = keys[0], high = keys[0]
    cdef Py_ssize_t i, digit, size, start = 0
    cdef int shift = 0
    for i in range(n):
        low, high = min(low, keys[i]), max(high, keys[i])
    if low == high:
        return
    while (high - low) >> shift >= <uint64_t>min(2 * n, 1 << DIGIT_BITS):
        shift += 1
    cdef Py_ssize_t digits = ((high - low) >> shift) + 1
    memset(ends, 0, digits * sizeof(Py_ssize_t))
    for i in range(n):
        ends[(keys[i] - low) >> shift] += 1
    for digit in range(digits):
        ends[digit], start = start, start + ends[digit]
    for i in range(n):
        if read_flag(stopped):
            return
        digit = (keys[i] - low) >> shift
        spare[ends[digit]] = keys[i]
        ends[digit] += 1
    memcpy(keys, spare, n * sizeof(uint64_t))
    start = 0
    for digit in range(digits):
        size = ends[digit] - start
        if size > FEW_KEYS and not read_flag(stopped):
            distribute(keys + start, spare, size, ends + digits, stopped)
        start += size


cdef void sort(
    double* values, double* spare, Py_ssize_t n, double* buffer, bint* stopped
) noexcept nogil:
    cdef uint64_t* keys = <uint64_t*>values
    cdef uint64_t key
    cdef Py_ssize_t i, at
    for i in range(n):
        keys[i] = ordered_bits(values[i])
    distribute(keys, <uint64_t*>spare, n, <Py_ssize_t*>buffer, stopped)
    if read_flag(stopped):
        return
    for i in range(1, n):
        key, at = keys[i], i
        while at and keys[at - 1] > key:
            keys[at], at = keys[at - 1], at - 1
        keys[at] = key
    for i in range(n):
        values[i] = from_ordered_bits(keys[i])


@cython.final
cdef class SortJob(ColumnJob):
    """Fills in a table with a row for each feature: its quantiles at the ascending `fractions`,
    over the given `rows` or all. NaN is left out. NumPy's name for the method is "linear" if it
    `interpolates`, and otherwise "averaged_inverted_cdf"."""

    cdef const double[::1] fractions
    cdef double[:, ::1] quantiles
    cdef bint interpolates

    def __init__(self, x, *, rows, fractions, interpolates, threads):
        self.describe(x, rows, SORTING_COST, threads)
        if not 0 <= fractions.min() <= fractions.max() <= 1:
            raise ValueError("expected fractions from 0 to 1")
        self.fractions, self.interpolates = fractions, interpolates
        self.quantiles = self.table = new_table(self.data.columns, len(fractions))

    cdef void do_column(
        self, Py_ssize_t j, double* values, Py_ssize_t n, double* spare, int worker
    ) noexcept nogil:
        if n == 0:
            fill(&self.quantiles[j, 0], self.fractions.shape[0], NAN)
            return
        sort(values, spare, n, self.scratch_of(worker).buffers.values, &self.stopped)
        cdef Py_ssize_t i
        cdef double last = values[0]
        for i in range(self.fractions.shape[0]):
            last = greater(self.quantile(values, n, self.place_of(self.fractions[i], n)), last)
            self.quantiles[j, i] = last

    cdef double place_of(self, double fraction, Py_ssize_t n) noexcept nogil:
        """Where a quantile lies among n sorted values, counted from 0."""
        if self.interpolates:
            return (n - 1) * fraction
        cdef double place = n * fraction - 1
        place = place + 0.5 if place == floor(place) else floor(place) + 1
        return min(max(place, 0.0), n - 1.0)

    cdef double quantile(self, const double* values, Py_ssize_t n, double place) noexcept nogil:
        """Rounded just as NumPy does, since the last bit decides which quantiles are tied."""
        cdef Py_ssize_t before = <Py_ssize_t>place
        cdef double a = values[before], b = values[min(before + 1, n - 1)], t = place - before
        cdef double step = b - a
        if not is_finite(step):
            return a * (1 - t) + b * t
        if step < self.data.overflow:  # NumPy subtracts in the data's type
            step = <float>step if self.data.operand.itemsize == 4 else self.data.rounded(step)
        return a + step * t if t < 0.5 else b - step * (1 - t)
