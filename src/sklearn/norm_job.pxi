# Divides each row by its norm, which is summed in float64.
#
# The columns are cut into tiles, each with its own sum for every row, so that threads can share a
# long row. A block is some rows of a tile. A float64 row is *extreme* if the square of its norm is
# near overflow or underflow; it is then done again, scaled by a power of two.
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
from .rectangles cimport NARROW_NORM_TILE, NORM_BLOCK, NORM_TILE

cdef enum NormPhase:
    SUM
    FINISH  # turns the sums of a row into its norm
    DIVIDE
    FUSED  # does all three to one block, while it is in cache
    DIVIDE_EXTREMES

cdef enum:
    TASK_VALUES = 32768

NORMS = {"l1": L1, "l2": L2, "max": LARGEST}

# One row of float64, which need not be aligned.
cdef struct Row:
    uint8_t* first
    Py_ssize_t stride
    Py_ssize_t length


cdef inline double value_in(Row row, Py_ssize_t j) noexcept nogil:
    return value_at(row.first + j * row.stride, 8)


cdef double scaled_norm(Row row, Norm norm, int* exponent) noexcept nogil:
    """Return the norm / 2**exponent, with an exponent at which nothing overflows or underflows.

    It is NaN if a value is not finite.
    """
    cdef double largest = 0, value
    cdef Pair total = Pair(0, 0)
    cdef Py_ssize_t j
    for j in range(row.length):
        largest = joined(largest, fabs(value_in(row, j)), LARGEST)
    exponent[0] = 0
    if not is_finite(largest):
        return NAN
    largest = frexp(largest, exponent)
    if norm == LARGEST or largest == 0:
        return largest
    for j in range(row.length):
        value = ldexp(fabs(value_in(row, j)), -exponent[0])
        total = plus(total, value * value if norm == L2 else value)
    return sqrt(total.value) if norm == L2 else total.value


cdef inline BlockView sharing_prefetch(BlockView x, Py_ssize_t lines, bint second) noexcept nogil:
    """Have each of two loops over these lines prefetch half of the next, to keep memory busy."""
    cdef Py_ssize_t size = <char*>line_in(x, lines) - <char*>x.values
    x.ahead = Ahead(<uintptr_t>x.values + size + second * (size // 2), 1)
    return x


@cython.final
cdef class NormJob(Job):
    """Finds the `norms` of the rows, and writes the rows divided by them to `out`, if there is one.

    In place it finds all norms first, and writes nothing unless the data is `finite`. If the data
    is `trusted` to be finite or is not overwritten, rows of one tile take a single, `fused` pass.

    With `starts`, x and `out` are the stored values of a sparse matrix. They must be aligned,
    contiguous and not empty, and the caller must have checked the starts.
    """

    cdef readonly object norms
    cdef readonly bint finite, fused
    cdef FloatMatrix data, out
    cdef const int64_t[::1] starts
    cdef double[:, ::1] sums  # It has a row for each tile, and the first becomes the norms.
    cdef Norm norm
    cdef Py_ssize_t height, width  # of a block
    cdef bint by_column, has_extremes
    cdef double least_norm  # A row with a smaller norm is left alone.

    def __init__(self, x, out, str norm, *, starts, bint trusted, threads):
        self.norm, self.starts = NORMS[norm], starts
        self.finite, self.writes = True, out is x
        if starts is not None:
            x, out = x.reshape(1, -1), out.reshape(1, -1)
        self.data = FloatMatrix(x)
        self.out = None if out is None else output_matrix(out, x)
        cdef Py_ssize_t rows = self.data.rows, columns = self.data.columns
        self.choose_threads(rows * columns, threads)
        if starts is None:
            self.by_column = columns == 1 or (
                rows > 1 and magnitude(self.data.row_stride) < magnitude(self.data.column_stride)
            )
            self.width = min(columns, NARROW_NORM_TILE if self.by_column else NORM_TILE)
            self.height = TILE if self.by_column else ceil_div(NORM_BLOCK, self.width)
            # scikit-learn takes a dense row with a norm under ten epsilons for rounding noise.
            self.least_norm = ldexp(10, 1 - self.data.precision)
        else:
            rows, self.width = len(starts) - 1, columns
            self.height = ceil_div(rows, ceil_div(columns, NORM_BLOCK))
        self.sums = table = new_table(ceil_div(columns, self.width), rows)
        self.norms = table[0]
        self.fused = len(table) == 1 and (trusted or not self.writes)

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t tasks = min(ceil_div(self.size, TASK_VALUES), <Py_ssize_t>MAX_TASKS)
        if self.fused:
            self.run_phase(FUSED, tasks)
        else:
            self.run_phase(SUM, tasks)
            if self.sums.shape[0] > 1:
                self.run_phase(FINISH, tasks)
            if self.out is None or not self.finite:
                return
            self.run_phase(DIVIDE, tasks)
        if self.has_extremes and self.out is not None:
            self.run_phase(DIVIDE_EXTREMES, tasks)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* scratch = self.scratch_of(worker)
        cdef int phase = self.phase
        cdef Py_ssize_t tiles = 1 if phase in (FINISH, DIVIDE_EXTREMES) else self.sums.shape[0]
        cdef Py_ssize_t rows = self.sums.shape[1], blocks = tiles * ceil_div(rows, self.height)
        cdef Py_ssize_t b, i, tile, first, count
        for b in range(split_at(blocks, self.tasks, task), split_at(blocks, self.tasks, task + 1)):
            first, tile = b // tiles * self.height, b % tiles
            count = min(self.height, rows - first)
            if phase in (SUM, FUSED):
                fill(&self.sums[tile, first], count, 0)
                self.do_block(first, count, tile, scratch, divides=False)
            if phase in (SUM, FINISH, FUSED) and tiles == 1:
                for i in range(first, first + count):
                    self.finish_norm(i)
            if phase in (DIVIDE, FUSED) and self.out is not None:
                self.do_block(first, count, tile, scratch, divides=True)
            if phase == DIVIDE_EXTREMES:
                for i in range(first, first + count):
                    if self.sums[0, i] > 0 and not is_plain_norm(self.sums[0, i]):
                        self.divide_extreme(i)

    cdef inline void finish_norm(self, Py_ssize_t i) noexcept nogil:
        cdef double total = self.sums[0, i]
        cdef Py_ssize_t tile
        cdef int exponent
        for tile in range(1, self.sums.shape[0]):
            total = joined(total, self.sums[tile, i], self.norm)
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
        """Divide an extreme row in `out`, where the loops have only copied it."""
        cdef Row row = self.row_of(self.out, i)
        cdef int exponent
        cdef double value, norm = scaled_norm(row, self.norm, &exponent)
        cdef Py_ssize_t j
        for j in range(row.length):
            value = ldexp(value_in(row, j), -exponent) / norm
            memcpy(row.first + j * row.stride, &value, 8)

    cdef void do_block(
        self, Py_ssize_t first, Py_ssize_t count, Py_ssize_t tile, Scratch* scratch, bint divides
    ) noexcept nogil:
        """Sum or divide so many rows of a tile, in rectangles that fit a buffer."""
        cdef Py_ssize_t end = min((tile + 1) * self.width, self.data.columns)
        cdef Rectangle part = Rectangle(first, tile * self.width, count, 0, self.by_column)
        cdef Rows rows = Rows(count, 0, self.by_column, NULL)
        cdef BlockView x, z
        while part.column < end:
            if self.starts is None:
                rows.length = part.width = min(BUFFER // count, end - part.column)
            else:  # The loops find the rows among all the stored values, which need no buffer.
                part, rows.starts = Rectangle(0, 0, 1, end, False), &self.starts[first]
            x = self.data.read(part, scratch)
            if self.fused and self.out is not None and not self.by_column and self.starts is None:
                x = sharing_prefetch(x, count, divides)
            if divides:
                z = self.out.view(part, scratch.buffers.results)
                active_loops().divide_rows(&self.sums[0, first], x, z, rows)
                self.out.write(part, z, scratch)
            else:
                active_loops().add_to_norms(&self.sums[tile, first], self.norm, x, rows)
            part.column += part.width

    cdef Row row_of(self, FloatMatrix matrix, Py_ssize_t i) noexcept nogil:
        if self.starts is None:
            return Row(matrix.address(i, 0), matrix.column_stride, matrix.columns)
        cdef Py_ssize_t length = self.starts[i + 1] - self.starts[i]
        return Row(matrix.address(0, self.starts[i] if length else 0), 8, length)
