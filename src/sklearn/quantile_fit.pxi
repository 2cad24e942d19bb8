# The fit of QuantileTransformer. It needs many quantiles of each feature, so it sorts, by radix.
# It takes the quantiles as the installed scikit-learn does, down to NumPy's roundings.
cimport cython
from libc.math cimport NAN, floor
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ..runtime.atomics cimport read_flag
from ..runtime.job cimport new_table
from ..runtime.platform cimport fill, from_ordered_bits, greater, is_finite, ordered_bits

cdef enum:
    SORTING_COST = 32  # Sorting a value takes so many times as long as scaling one.
    DIGIT_BITS = 11  # The counts of all levels, whose bits add up to 64, then fit one buffer.
    FEW_KEYS = 16  # So many are left to an insertion sort.


cdef void radix_sort(
    uint64_t* keys, uint64_t* spare, Py_ssize_t n, Py_ssize_t* ends, bint* stopped
) noexcept nogil:
    """Bring each key within FEW_KEYS of its place, starting from the most significant digit.

    The digits divide only the range that the keys cover.
    """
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
            radix_sort(keys + start, spare, size, ends + digits, stopped)
        start += size


cdef void sort(
    double* values, double* spare, Py_ssize_t n, double* buffer, bint* stopped
) noexcept nogil:
    cdef uint64_t* keys = <uint64_t*>values
    cdef uint64_t key
    cdef Py_ssize_t i, j
    for i in range(n):
        keys[i] = ordered_bits(values[i])
    radix_sort(keys, <uint64_t*>spare, n, <Py_ssize_t*>buffer, stopped)
    if read_flag(stopped):
        return
    for i in range(1, n):
        key, j = keys[i], i
        while j and keys[j - 1] > key:
            keys[j], j = keys[j - 1], j - 1
        keys[j] = key
    for i in range(n):
        values[i] = from_ordered_bits(keys[i])


@cython.final
cdef class SortJob(ColumnJob):
    """Fills a table with a row for each feature: its quantiles at the ascending `fractions`.

    It uses the given `rows` or all, and leaves out NaN. The method is NumPy's `linear`, or else its
    "averaged_inverted_cdf".
    """

    cdef const double[::1] fractions
    cdef double[:, ::1] quantiles
    cdef bint linear

    def __init__(self, x, rows, fractions, *, linear, threads):
        self.set_up(x, rows, SORTING_COST, threads)
        if not 0 <= fractions.min() <= fractions.max() <= 1:
            raise ValueError("expected fractions from 0 to 1")
        self.fractions, self.linear = fractions, linear
        self.quantiles = self.table = new_table(self.data.columns, len(fractions))

    cdef void fit_column(
        self, Py_ssize_t j, double* values, Py_ssize_t n, double* spare, int worker
    ) noexcept nogil:
        if n == 0:
            fill(&self.quantiles[j, 0], self.fractions.shape[0], NAN)
            return
        sort(values, spare, n, self.scratch_of(worker).buffers.values, &self.stopped)
        cdef Py_ssize_t i
        cdef double last = values[0]
        for i in range(self.fractions.shape[0]):
            last = greater(self.quantile(values, n, self.position_of(self.fractions[i], n)), last)
            self.quantiles[j, i] = last

    cdef double position_of(self, double fraction, Py_ssize_t n) noexcept nogil:
        """Return where a quantile lies among n sorted values, counted from 0."""
        if self.linear:
            return (n - 1) * fraction
        cdef double position = n * fraction - 1
        position = position + 0.5 if position == floor(position) else floor(position) + 1
        return min(max(position, 0.0), n - 1.0)

    cdef double quantile(self, const double* values, Py_ssize_t n, double position) noexcept nogil:
        """Interpolate with NumPy's roundings, as the last bit decides which quantiles are tied."""
        cdef Py_ssize_t before = <Py_ssize_t>position
        cdef double a = values[before], b = values[min(before + 1, n - 1)]
        cdef double t = position - before, step = b - a
        if not is_finite(step):
            return a * (1 - t) + b * t
        if step < self.data.overflow:  # NumPy subtracts in the data's type.
            step = <float>step if self.data.operand.itemsize == 4 else self.data.rounded(step)
        return a + step * t if t < 0.5 else b - step * (1 - t)
