# Finds many quantiles of each feature, by sorting it.
cimport cython
from libc.math cimport NAN
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ..common.platform cimport fill, from_ordered_bits, greater, is_finite, ordered_bits
from .columns cimport ColumnJob
from .job cimport new_table

cdef enum:
    COST = 32  # of a value, beside one that is only scaled
    DIGIT_BITS = 11  # so the counts of all levels, whose bits add up to 64, fit one buffer
    FEW_KEYS = 16


cdef void distribute(
    uint64_t* keys, uint64_t* spare, Py_ssize_t n, Py_ssize_t* ends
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
        digit = (keys[i] - low) >> shift
        spare[ends[digit]] = keys[i]
        ends[digit] += 1
    memcpy(keys, spare, n * sizeof(uint64_t))
    start = 0
    for digit in range(digits):
        size = ends[digit] - start
        if size > FEW_KEYS:
            distribute(keys + start, spare, size, ends + digits)
        start += size


cdef void sort(double* values, double* spare, Py_ssize_t n, double* buffer) noexcept nogil:
    cdef uint64_t* keys = <uint64_t*>values
    cdef uint64_t key
    cdef Py_ssize_t i, at
    for i in range(n):
        keys[i] = ordered_bits(values[i])
    distribute(keys, <uint64_t*>spare, n, <Py_ssize_t*>buffer)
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
    over the given `rows` or all. NaN is left out."""

    cdef const double[::1] fractions
    cdef double[:, ::1] quantiles

    def __init__(self, x, *, rows, fractions, threads):
        self.describe(x, rows, COST, threads)
        if not 0 <= fractions.min() <= fractions.max() <= 1:
            raise ValueError("expected fractions from 0 to 1")
        self.fractions = fractions
        self.quantiles = self.table = new_table(self.data.columns, len(fractions))

    cdef void do_column(
        self, Py_ssize_t j, double* values, Py_ssize_t n, double* spare, int worker
    ) noexcept nogil:
        if n == 0:
            fill(&self.quantiles[j, 0], self.fractions.shape[0], NAN)
            return
        sort(values, spare, n, self.scratch_of(worker).buffers.values)
        cdef Py_ssize_t i
        cdef double last = values[0]
        for i in range(self.fractions.shape[0]):
            last = greater(self.quantile(values, n, (n - 1) * self.fractions[i]), last)
            self.quantiles[j, i] = last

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
