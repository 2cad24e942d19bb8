# Divides each row by its norm. In place, all rows are measured before any is written, so that a NaN
# or an infinity leaves the data as it was.
cimport cython
from libc.math cimport NAN, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..arrays.block cimport BlockView, line_in
from ..runtime.atomics cimport set_flag
from ..runtime.job cimport MAX_TASKS, Job, Scratch, active_loops, new_table
from ..runtime.loop_table cimport L1, L2, LARGEST, Norm, Rows, is_plain_norm, joined
from ..runtime.platform cimport BUFFER, TILE, Ahead, ceil_div, fill, is_finite, magnitude, split_at
from ..scaling.moments cimport Pair, plus
from .matrix cimport FloatMatrix, Rectangle, writable_like
from .rectangles cimport PART_VALUES, STRIPE, STRIPE_ACROSS

cdef enum:
    MEASURE
    FINISH
    DIVIDE
    FUSED  # the short cut: all three on one part, while it is in cache
    DIVIDE_EXTREMES

cdef enum:
    TASK_VALUES = 32768

NORMS = {"l1": L1, "l2": L2, "max": LARGEST}

# One row of float64, which need not be aligned.
cdef struct Row:
    uint8_t* first
    Py_ssize_t stride
    Py_ssize_t length


cdef inline double item(Row row, Py_ssize_t j) noexcept nogil:
    cdef double value
    memcpy(&value, row.first + j * row.stride, 8)
    return value


cdef double scaled_norm(Row row, Norm norm, int* exponent) noexcept nogil:
    """The norm in units of 2**exponent, which is chosen so that nothing overflows or underflows.
    NaN if a value is not finite."""
    cdef double largest = 0, value
    cdef Pair total = Pair(0, 0)
    cdef Py_ssize_t j
    for j in range(row.length):
        largest = joined(largest, fabs(item(row, j)), LARGEST)
    exponent[0] = 0
    if not is_finite(largest):
        return NAN
    largest = frexp(largest, exponent)
    if norm == LARGEST or largest == 0:
        return largest
    for j in range(row.length):
        value = ldexp(fabs(item(row, j)), -exponent[0])
        total = plus(total, value * value if norm == L2 else value)
    return sqrt(total.value) if norm == L2 else total.value


cdef inline BlockView sharing_prefetch(BlockView x, Py_ssize_t lines, bint second) noexcept nogil:
    """Two loops over these lines each request half of the next ones, so memory is never idle."""
    cdef Py_ssize_t size = <char*>line_in(x, lines) - <char*>x.values
    x.ahead = Ahead(<uintptr_t>x.values + size + second * (size // 2), 1)
    return x


cdef class NormJob(Job):
    """Without an `out` it only measures. So it does if the data is not `finite`, unless it may be
    `eager` to write."""

    cdef readonly object norms
    cdef readonly bint finite, fused
    cdef FloatMatrix data, out
    cdef double[:, ::1] sums  # a row for each stripe; the first one becomes the norms
    cdef Norm norm
    cdef Py_ssize_t height  # a part is so many rows of one stripe
    cdef bint has_extremes
    cdef double least_norm  # a row with a smaller one is left alone

    cdef int describe(self, x, out, str norm, threads) except -1:
        self.data, self.norm, self.finite = FloatMatrix(x), NORMS[norm], True
        self.out, self.writes = None if out is None else writable_like(out, x), out is x
        return self.choose_threads(self.data.rows * self.data.columns, threads)

    cdef int allocate(self, Py_ssize_t stripes, Py_ssize_t rows, bint eager) except -1:
        self.sums = table = new_table(stripes, rows)
        self.norms, self.fused = table[0], stripes == 1 and (eager or self.out is None)
        return 0

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t tasks = min(ceil_div(self.size, TASK_VALUES), <Py_ssize_t>MAX_TASKS)
        if self.fused:
            self.run_phase(FUSED, tasks)
        else:
            self.run_phase(MEASURE, tasks)
            if self.sums.shape[0] > 1:
                self.run_phase(FINISH, tasks)
            if self.out is None or not self.finite:
                return
            self.run_phase(DIVIDE, tasks)
        if self.has_extremes and self.out is not None:
            self.run_phase(DIVIDE_EXTREMES, tasks)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef bint by_row = self.phase == FINISH or self.phase == DIVIDE_EXTREMES
        cdef Py_ssize_t stripes = 1 if by_row else self.sums.shape[0], rows = self.sums.shape[1]
        cdef Py_ssize_t parts = stripes * ceil_div(rows, self.height), at, i, first, count
        for at in range(split_at(parts, self.tasks, task), split_at(parts, self.tasks, task + 1)):
            first = at // stripes * self.height
            count = min(self.height, rows - first)
            if self.phase == MEASURE or self.phase == FUSED:
                fill(&self.sums[at % stripes, first], count, 0)
                self.do_part(first, count, at % stripes, s, divides=False)
            if self.phase != DIVIDE and self.phase != DIVIDE_EXTREMES and stripes == 1:
                for i in range(first, first + count):
                    self.finish(i)
            if self.phase == DIVIDE or self.phase == FUSED and self.out is not None:
                self.do_part(first, count, at % stripes, s, divides=True)
            if self.phase == DIVIDE_EXTREMES:
                for i in range(first, first + count):
                    if self.sums[0, i] > 0 and not is_plain_norm(self.sums[0, i]):
                        self.divide_extreme(i)

    cdef inline void finish(self, Py_ssize_t i) noexcept nogil:
        cdef double total = self.sums[0, i]
        cdef Py_ssize_t stripe
        cdef int exponent
        for stripe in range(1, self.sums.shape[0]):
            total = joined(total, self.sums[stripe, i], self.norm)
        total = sqrt(total) if self.norm == L2 else total
        if self.data.operand.itemsize < 8:
            total = total if is_finite(total) else NAN
        elif not is_plain_norm(total):
            total = scaled_norm(self.row_of(self.data, i), self.norm, &exponent)
            total = ldexp(total, exponent)
            if total and total >= self.least_norm:
                set_flag(&self.has_extremes, True)
        if total != total:
            set_flag(&self.finite, False)
        self.sums[0, i] = 0 if total < self.least_norm else total

    cdef void divide_extreme(self, Py_ssize_t i) noexcept nogil:
        """The loops have only copied this row."""
        cdef Row row = self.row_of(self.out, i)
        cdef int exponent
        cdef double value, norm = scaled_norm(row, self.norm, &exponent)
        cdef Py_ssize_t j
        for j in range(row.length):
            value = ldexp(item(row, j), -exponent) / norm
            memcpy(row.first + j * row.stride, &value, 8)

    cdef void do_part(
        self, Py_ssize_t first, Py_ssize_t count, Py_ssize_t stripe, Scratch* s, bint divides
    ) noexcept nogil:
        """Measure or divide so many rows of a stripe."""

    cdef Row row_of(self, FloatMatrix matrix, Py_ssize_t i) noexcept nogil:
        """Where a row lies, in the data or in `out`."""


@cython.final
cdef class DenseNormJob(NormJob):
    cdef bint across
    cdef Py_ssize_t width  # of a stripe

    def __init__(self, x, *, out, norm, least_norm, bint eager, threads):
        self.describe(x, out, norm, threads)
        self.least_norm = least_norm
        cdef Py_ssize_t rows = self.data.rows, columns = self.data.columns
        self.across = columns == 1 or (
            rows > 1 and magnitude(self.data.row_stride) < magnitude(self.data.column_stride)
        )
        self.width = min(columns, STRIPE_ACROSS if self.across else STRIPE)
        self.height = TILE if self.across else ceil_div(PART_VALUES, self.width)
        self.allocate(ceil_div(columns, self.width), rows, eager)

    cdef void do_part(
        self, Py_ssize_t first, Py_ssize_t count, Py_ssize_t stripe, Scratch* s, bint divides
    ) noexcept nogil:
        cdef Py_ssize_t end = min((stripe + 1) * self.width, self.data.columns)
        cdef Rectangle part = Rectangle(first, stripe * self.width, count, 0, self.across)
        cdef BlockView x, z
        cdef Rows rows
        while part.column < end:
            part.width = min(BUFFER // count, end - part.column)
            x, rows = self.data.read(part, s), Rows(count, part.width, self.across, NULL)
            if self.fused and self.out is not None and not self.across:
                x = sharing_prefetch(x, count, divides)
            if divides:
                z = self.out.view(part, s.buffers.results)
                active_loops().divide_rows(&self.sums[0, first], x, z, rows)
                self.out.write(part, z, s)
            else:
                active_loops().add_to_norms(&self.sums[stripe, first], self.norm, x, rows)
            part.column += part.width

    cdef Row row_of(self, FloatMatrix matrix, Py_ssize_t i) noexcept nogil:
        return Row(matrix.address(i, 0), matrix.column_stride, matrix.columns)


@cython.final
cdef class SparseNormJob(NormJob):
    """The stored values are one aligned and contiguous row, which is not empty, and the `starts`
    are known to be sound."""

    cdef const int64_t[::1] starts

    def __init__(self, x, *, starts, out, norm, bint eager, threads):
        self.describe(x, out, norm, threads)
        self.starts = starts
        self.height = ceil_div(len(starts) - 1, ceil_div(self.size, PART_VALUES))
        self.allocate(1, len(starts) - 1, eager)

    cdef void do_part(
        self, Py_ssize_t first, Py_ssize_t count, Py_ssize_t stripe, Scratch* s, bint divides
    ) noexcept nogil:
        cdef Rows rows = Rows(count, 0, False, &self.starts[first])
        cdef Rectangle whole = Rectangle(0, 0, 1, self.data.columns, False)
        cdef BlockView x = self.data.view(whole, NULL)
        if divides:
            active_loops().divide_rows(&self.sums[0, first], x, self.out.view(whole, NULL), rows)
        else:
            active_loops().add_to_norms(&self.sums[0, first], self.norm, x, rows)

    cdef Row row_of(self, FloatMatrix matrix, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t length = self.starts[i + 1] - self.starts[i]
        return Row(matrix.address(0, self.starts[i] if length else 0), 8, length)
