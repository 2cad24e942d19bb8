# The jobs for a compressed sparse matrix. Its lines are the rows of CSR or the columns of CSC,
# and either they or the indices within them are the features.
cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..common.accumulator cimport EXTREMES, THOROUGH, Accumulator, column_of, merge_into
from ..common.block cimport OUT, Block, BlockView, Operand
from ..common.formula cimport Formula, formula_from, overflow_of
from ..common.moments cimport MOMENTS, Moments, no_moments, plus, read_moments, write_moments
from ..common.parameters cimport CENTER, REMAINDER, SCALE
from ..common.platform cimport (
    PITCH, PREFETCH_BYTES, Ahead, ceil_div, fill, prefetch, real, share_start,
)
from .arrays cimport PyArray_DATA, _import_array, ndarray, plain_table, set_operand, values_in
from .cells cimport (
    AROUND_ZERO, ONLY_EXTREMES, WITH_CARE, CellJob, Round, Stripe, add_value, stripes_for,
)
from .job cimport MAX_TASKS, Job, Scratch, active_loops, new_results, new_table
from .lookup cimport LOOKED_UP, map_lanes, moved
from .plan cimport LONGEST_RUN

import numpy as np

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    VALUES_AHEAD = 24  # how early a value's cell is requested

cdef struct Compressed:
    const void* values
    const void* indices
    const int64_t* starts  # of the lines, and the end of the last
    Py_ssize_t lines
    Py_ssize_t width
    bint is_float32
    bint narrow_indices
    bint along  # a line is a feature

_import_array()


cdef Compressed compressed(matrix) except *:
    """Its arrays are plain, and of the types above."""
    values, indices, starts = matrix.values, matrix.indices, matrix.starts
    return Compressed(
        PyArray_DATA(values), PyArray_DATA(indices), <const int64_t*>PyArray_DATA(starts),
        len(starts) - 1, matrix.width, values.itemsize == 4, indices.itemsize == 4, matrix.along,
    )


cdef inline Py_ssize_t index_at(const Compressed* m, Py_ssize_t k) noexcept nogil:
    return (<const int32_t*>m.indices)[k] if m.narrow_indices else (<const int64_t*>m.indices)[k]


cdef Py_ssize_t first_line(const Compressed* m, Py_ssize_t shares, Py_ssize_t share) noexcept nogil:
    """Of a share of about equally many stored values."""
    cdef Py_ssize_t low = 0, high = m.lines, middle
    cdef int64_t wanted = share_start(m.starts[m.lines], shares, share)
    while low < high and share < shares:
        middle = low + (high - low) // 2
        low, high = (middle + 1, high) if m.starts[middle] < wanted else (low, middle)
    return high


cdef inline Py_ssize_t shares_for(const Compressed* m) noexcept nogil:
    return min(ceil_div(m.starts[m.lines] + 1, 65536), <Py_ssize_t>MAX_TASKS)


cdef inline bint is_ascending(const index* indices, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    cdef int descents = 0
    for k in range(1, n):
        descents |= indices[k] <= indices[k - 1]
    return not descents


@cython.final
cdef class CheckJob(Job):
    """Looks at the indices of a matrix whose `starts` are known to be sound."""

    cdef readonly bint out_of_range, has_duplicates
    cdef object owner
    cdef Compressed matrix
    cdef uint8_t[:, ::1] seen  # for each thread, the indices of the line at hand

    def __init__(self, matrix, *, threads):
        self.owner, self.matrix = matrix, compressed(matrix)
        self.share_out(self.matrix.starts[self.matrix.lines], threads)
        self.seen = None

    def look_for_duplicates(self):
        """A second run, for unsorted lines."""
        self.has_duplicates = False
        self.seen = np.zeros((self.threads, self.matrix.width), np.uint8)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, shares_for(&self.matrix))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef const Compressed* m = &self.matrix
        cdef Py_ssize_t line, k, start, n
        for line in range(first_line(m, self.tasks, task), first_line(m, self.tasks, task + 1)):
            start, n = m.starts[line], m.starts[line + 1] - m.starts[line]
            if n == 0:
                continue
            if (
                is_ascending(<const int32_t*>m.indices + start, n) if m.narrow_indices
                else is_ascending(<const int64_t*>m.indices + start, n)
            ):
                if index_at(m, start) < 0 or index_at(m, start + n - 1) >= m.width:
                    self.out_of_range = True
            elif self.seen is None:
                self.has_duplicates = True  # or so it may
                for k in range(start, start + n):
                    if not 0 <= index_at(m, k) < m.width:
                        self.out_of_range = True
            else:
                for k in range(start, start + n):
                    if self.seen[worker, index_at(m, k)]:
                        self.has_duplicates = True
                    self.seen[worker, index_at(m, k)] = 1
                for k in range(start, start + n):
                    self.seen[worker, index_at(m, k)] = 0


cdef inline void tally_as(
    Round round, const Stripe* to, const Compressed* m, const real* x, const index* indices,
    Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    cdef Py_ssize_t line, k, end = m.starts[last]
    for line in range(first, last):
        if m.along:
            for k in range(m.starts[line], m.starts[line + 1]):
                add_value(round, to, line, x[k], indices[k])
        else:
            for k in range(m.starts[line], m.starts[line + 1]):
                prefetch(<uintptr_t>(to.cells + indices[min(k + VALUES_AHEAD, end - 1)]))
                add_value(round, to, indices[k], x[k], line)


cdef void tally_lines(
    Round round, Stripe to, Compressed m, const real* x, const index* indices,
    Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    if round == ONLY_EXTREMES:
        tally_as(ONLY_EXTREMES, &to, &m, x, indices, first, last)
    elif round == AROUND_ZERO:
        tally_as(AROUND_ZERO, &to, &m, x, indices, first, last)
    else:
        tally_as(WITH_CARE, &to, &m, x, indices, first, last)


@cython.final
cdef class SparseMomentsJob(CellJob):
    cdef Compressed matrix

    def __init__(self, matrix, *, weights, sums, threads):
        self.owners, self.matrix = (matrix,), compressed(matrix)
        cdef const Compressed* m = &self.matrix
        cdef Py_ssize_t i, cells = m.lines if m.along else m.width, stored = m.starts[m.lines]
        self.share_out(4 * (stored + cells), threads)
        weights = None if weights is None else plain_table(weights)
        stripes = 1 if m.along else stripes_for(stored, cells)
        self.allocate(cells, stripes, weights, sums, weights is not None)
        self.parts, self.examples = shares_for(m) if m.along else 1, m.width if m.along else m.lines
        for i in range(0 if weights is None else len(weights)):
            self.weight = plus(self.weight, self.first.weights[i] * self.first.weight_unit)
            self.weighty += self.first.weights[i] * self.first.weight_unit > 0

    cdef void tally(
        self, Stripe* to, Py_ssize_t stripe, Py_ssize_t part, int worker
    ) noexcept nogil:
        cdef Compressed m = self.matrix
        cdef Py_ssize_t first = first_line(&m, self.tasks, stripe + part)  # one of the two is 0
        cdef Py_ssize_t last = first_line(&m, self.tasks, stripe + part + 1)
        if m.is_float32 and m.narrow_indices:
            tally_lines(self.round, to[0], m, <float*>m.values, <int32_t*>m.indices, first, last)
        elif m.is_float32:
            tally_lines(self.round, to[0], m, <float*>m.values, <int64_t*>m.indices, first, last)
        elif m.narrow_indices:
            tally_lines(self.round, to[0], m, <double*>m.values, <int32_t*>m.indices, first, last)
        else:
            tally_lines(self.round, to[0], m, <double*>m.values, <int64_t*>m.indices, first, last)


@cython.final
cdef class LineMomentsJob(Job):
    """Where each line is a feature and there are no weights, its values are a dense run."""

    cdef readonly ndarray table
    cdef double* moments
    cdef object owner
    cdef Compressed matrix
    cdef int mode

    def __init__(self, matrix, *, sums, threads):
        self.owner, self.matrix = matrix, compressed(matrix)
        self.mode = THOROUGH if sums else EXTREMES
        self.table = new_table(MOMENTS, self.matrix.lines)
        self.moments, self.needs_scratch = values_in(self.table), True
        self.share_out(self.matrix.starts[self.matrix.lines], threads)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, shares_for(&self.matrix))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Accumulator* acc = &self.scratch_of(worker).acc
        cdef const Compressed* m = &self.matrix
        cdef Py_ssize_t line, k, n
        cdef Moments zeros = no_moments()
        cdef Block run
        run.across, run.lines, run.features = False, 1, 1
        for line in range(first_line(m, self.tasks, task), first_line(m, self.tasks, task + 1)):
            active_loops().clear_accumulator(acc, 1)
            k = m.starts[line]
            while k < m.starts[line + 1]:
                run.examples = run.length = n = min(m.starts[line + 1] - k, <Py_ssize_t>LONGEST_RUN)
                active_loops().measure_block(
                    acc, self.mode, moved(values_of(m), k), NULL, &run, 1, k == m.starts[line]
                )
                k += n
            zeros.count = zeros.weight.value = m.width - (k - m.starts[line])
            zeros.low = zeros.high = 0
            if zeros.count:
                merge_into(acc, 0, zeros)
            write_moments(read_moments(column_of(acc, 0), PITCH), self.moments + line, m.lines)


cdef inline BlockView values_of(const Compressed* m) noexcept nogil:
    return BlockView(
        <void*>m.values, m.is_float32, 0, Ahead(<uintptr_t>m.values + PREFETCH_BYTES, 0)
    )


@cython.final
cdef class SparseTransformJob(Job):
    """Looks up each stored value's parameters, and hands them to the dense loops as lanes. It
    can copy the indices for a new matrix too."""

    cdef tuple owners
    cdef Compressed matrix
    cdef Operand out
    cdef char* new_indices
    cdef bint centers  # whether any center is not 0
    cdef const double[:, ::1] parameters
    cdef Formula formula

    def __init__(self, matrix, *, out, new_indices, parameters, formula, threads):
        self.owners, self.matrix = (matrix, out, new_indices), compressed(matrix)
        set_operand(&self.out, out, OUT)
        self.new_indices = NULL if new_indices is None else <char*>PyArray_DATA(new_indices)
        self.parameters, self.formula = plain_table(parameters), formula_from(formula)
        self.results = new_results(self.parameters.shape[1], False)
        self.centers = parameters[<int>CENTER].any()
        self.needs_scratch = True
        self.share_out(2 * len(out), threads)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, shares_for(&self.matrix))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef Compressed m = self.matrix
        cdef Py_ssize_t i, n, line = first_line(&m, self.tasks, task), k = m.starts[line]
        cdef Py_ssize_t end = m.starts[first_line(&m, self.tasks, task + 1)]
        cdef Py_ssize_t size = 4 if m.narrow_indices else 8
        cdef BlockView z = BlockView(
            self.out.data, self.out.itemsize == 4, 0,
            Ahead(<uintptr_t>self.out.data + PREFETCH_BYTES, 0),
        )
        if self.new_indices != NULL:
            memcpy(self.new_indices + k * size, <const char*>m.indices + k * size, (end - k) * size)
        fill(s.mapping.center, LOOKED_UP, 0)
        fill(s.mapping.remainder, LOOKED_UP, 0)
        while k < end:
            n = min(<Py_ssize_t>LOOKED_UP, end - k)
            while m.starts[line + 1] <= k:
                line += 1
            self.look_up(s.mapping.scale, &self.parameters[<int>SCALE, 0], line, k, n)
            if self.centers:
                self.look_up(s.mapping.center, &self.parameters[<int>CENTER, 0], line, k, n)
                self.look_up(s.mapping.remainder, &self.parameters[<int>REMAINDER, 0], line, k, n)
            map_lanes(
                active_loops(), s, &self.formula, overflow_of(&self.out), moved(values_of(&m), k),
                moved(z, k), NULL, n,
            )
            for i in range(n if s.events.any else 0):
                while m.starts[line + 1] <= k + i:
                    line += 1
                self.results.note(s.events.bits[i], line if m.along else index_at(&m, k + i))
            k += n

    cdef void look_up(
        self, double* lanes, const double* row, Py_ssize_t line, Py_ssize_t k, Py_ssize_t n
    ) noexcept nogil:
        """For n stored values from the kth, which is in `line`."""
        cdef Compressed m = self.matrix
        cdef Py_ssize_t i, end = k + n
        while m.along and k < end:
            n = min(m.starts[line + 1], end) - k
            fill(lanes, n, row[line])
            lanes, line, k = lanes + n, line + 1, k + n
        if not m.along and m.narrow_indices:
            for i in range(n):
                lanes[i] = row[(<const int32_t*>m.indices)[k + i]]
        elif not m.along:
            for i in range(n):
                lanes[i] = row[(<const int64_t*>m.indices)[k + i]]
