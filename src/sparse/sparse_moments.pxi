# The moments of a sparse matrix. Its stored values are summed, and its zeros are added afterwards.
cimport cython
from libc.stdint cimport int64_t, uintptr_t

from ..arrays.block cimport Block
from ..arrays.plan cimport LONGEST_LINE
from ..arrays.table_views cimport set_column
from ..groups.cells cimport (
    GENERAL, ONLY_EXTREMES, UNSHIFTED, Cell, CellArrays, CellJob, CellWeights, Summation,
    add_to_sums, add_value, stripes_for,
)
from ..runtime.job cimport Job, Scratch, active_loops, new_table
from ..runtime.memory cimport Memory
from ..runtime.numpy_api cimport ndarray
from ..runtime.platform cimport greater, lesser, prefetch, real
from ..scaling.accumulator cimport EXTREMES, SUMS, add_moments, moments_of
from ..scaling.moments cimport MOMENTS, Moments, Pair, no_moments, plus, plus_pair

import numpy as np

cdef enum:
    VALUES_AHEAD = 24  # how early a value's cell is prefetched, as many cells do not fit the cache

# Totals over all the examples of a group. What one of its cells lacks of them is that cell's zeros.
cdef struct GroupSize:
    double examples
    double positive_count  # how many of them have a weight above 0
    Pair weight


cdef inline void add_lines_as(
    Summation summation, const CellArrays* arrays, const real[::1] x, const index[::1] indices,
    SparseView matrix, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    cdef Py_ssize_t line, k, first_cell, ahead
    cdef Py_ssize_t features = matrix.features, last = matrix.indptr[stop] - 1
    cdef const int64_t* codes = NULL
    if matrix.codes is not None and matrix.stored:
        codes = &matrix.codes[0]
    for line in range(start, stop):
        if matrix.lines_are_features:
            for k in range(matrix.indptr[line], matrix.indptr[line + 1]):
                first_cell = 0 if codes == NULL else codes[indices[k]] * features
                add_value(summation, arrays, first_cell + line, x[k], example=indices[k])
        else:
            first_cell = 0 if codes == NULL else codes[line] * features
            for k in range(matrix.indptr[line], matrix.indptr[line + 1]):
                ahead = first_cell + indices[min(k + VALUES_AHEAD, last)]
                prefetch(<uintptr_t>(arrays.cells + ahead))
                add_value(summation, arrays, first_cell + indices[k], x[k], example=line)


cdef void add_lines(
    SparseMomentsJob job, CellArrays arrays, const real[::1] x, const index[::1] indices,
    Py_ssize_t task,
) noexcept nogil:
    """Add a task's lines, by the copy of the loop that is compiled for the job's summation."""
    cdef Py_ssize_t start = job.matrix.first_line(job.tasks, task)
    cdef Py_ssize_t stop = job.matrix.first_line(job.tasks, task + 1)
    if job.summation == ONLY_EXTREMES:
        add_lines_as(ONLY_EXTREMES, &arrays, x, indices, job.matrix, start, stop)
    elif job.summation == UNSHIFTED:
        add_lines_as(UNSHIFTED, &arrays, x, indices, job.matrix, start, stop)
    else:
        add_lines_as(GENERAL, &arrays, x, indices, job.matrix, start, stop)


@cython.final
cdef class SparseMomentsJob(CellJob):
    """Takes the moments of each feature by adding each value to its cell; see groups/cells.pxd.
    With groups, its table has the features of the first group, then those of the next."""

    cdef SparseView matrix
    cdef double[:, ::1] group_sizes  # a GroupSize for each group

    def __init__(self, piece, *, sums, groups=1):
        cdef SparseView matrix = SparseView(piece.values, piece.examples.labels)
        self.matrix, self.groups = matrix, groups
        cdef Py_ssize_t cells = groups * matrix.features
        # A value or a cell here is several times the work of a dense value.
        self.choose_threads(4 * (matrix.stored + cells), piece.threads)
        if matrix.lines_are_features:  # Lines touch different cells, so tasks can share a stripe.
            stripes, self.tasks_per_stripe = 1, matrix.tasks
        else:
            stripes, self.tasks_per_stripe = stripes_for(matrix.stored, cells), 1
        self.allocate(matrix.features, stripes, piece.examples.weights, sums)
        self.group_sizes = np.zeros((groups, sizeof(GroupSize) // sizeof(double)))
        self.count_examples(matrix.line_length if matrix.lines_are_features else matrix.lines)

    cdef void count_examples(self, Py_ssize_t examples) noexcept:
        cdef Py_ssize_t i
        cdef double weight
        cdef GroupSize* group = <GroupSize*>&self.group_sizes[0, 0]
        if self.matrix.codes is None and self.example_weights is None:
            group.examples = examples  # A loop could take far longer than the stored values.
            return
        for i in range(examples):
            if self.matrix.codes is not None:
                group = <GroupSize*>&self.group_sizes[self.matrix.codes[i], 0]
            group.examples += 1
            if self.example_weights is not None:
                weight = self.example_weights[i] * self.weight_factor
                group.weight = plus(group.weight, weight)
                group.positive_count += weight > 0

    cdef void accumulate(
        self, const CellArrays* arrays, Py_ssize_t stripe, Py_ssize_t task, int worker
    ) noexcept nogil:
        task += stripe * self.tasks_per_stripe
        if self.matrix.values32 is not None and self.matrix.indices32 is not None:
            add_lines(self, arrays[0], self.matrix.values32, self.matrix.indices32, task)
        elif self.matrix.values32 is not None:
            add_lines(self, arrays[0], self.matrix.values32, self.matrix.indices64, task)
        elif self.matrix.indices32 is not None:
            add_lines(self, arrays[0], self.matrix.values64, self.matrix.indices32, task)
        else:
            add_lines(self, arrays[0], self.matrix.values64, self.matrix.indices64, task)

    cdef void add_zeros(self, Cell* cell, CellWeights* weights, Py_ssize_t at) noexcept nogil:
        """Add a zero for each example of the cell's group that has no stored value in it."""
        cdef const GroupSize* group = <GroupSize*>&self.group_sizes[at // self.matrix.features, 0]
        cdef double zeros = group.examples - cell.count - cell.missing, weight = zeros
        cdef double shift = self.shifts[at]
        cdef Pair stored
        if self.example_weights is not None:
            stored = plus_pair(weights.of_valid, weights.of_missing)
            weight = plus_pair(group.weight, Pair(-stored.value, -stored.remainder)).value
            if weight < 0 or weights.positive_count >= group.positive_count:
                weight = 0  # The difference is only a rounding error.
            weights.of_valid = plus(weights.of_valid, weight)
        cell.count += <int64_t>zeros
        if weight > 0:
            cell.minimum, cell.maximum = lesser(0, cell.minimum), greater(0, cell.maximum)
            add_to_sums(cell, -weight * shift, weight * shift * shift)


@cython.final
cdef class LineMomentsJob(Job):
    """Takes the moments of a matrix whose lines are its features, without weights or groups. The
    vector loops for dense arrays sum each line's stored values."""

    cdef readonly ndarray table
    cdef double[:, ::1] table_view
    cdef SparseView matrix
    cdef int mode

    def __init__(self, piece, *, sums):
        self.matrix = SparseView(piece.values)
        self.mode = EXTREMES | (SUMS if sums else 0)
        self.table_view = self.table = new_table(MOMENTS, self.matrix.lines)
        self.choose_threads(self.matrix.stored, piece.threads)

    cdef int open_arrays(self, Memory data, Memory out) except -1:
        return self.matrix.open_values(data)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.matrix.tasks)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* scratch = self.scratch_of(worker)
        cdef Py_ssize_t line, k, start, stop
        cdef Moments zeros = no_moments()
        cdef Block block
        block.row_major = False
        block.lines = block.features = 1
        zeros.low = zeros.high = 0
        for line in range(
            self.matrix.first_line(self.tasks, task), self.matrix.first_line(self.tasks, task + 1)
        ):
            active_loops().clear_accumulator(&scratch.acc, 1)
            start, stop = self.matrix.indptr[line], self.matrix.indptr[line + 1]
            k = start
            while k < stop:
                block.examples = block.length = min(stop - k, <Py_ssize_t>LONGEST_LINE)
                active_loops().measure_block(
                    &scratch.acc, self.mode, self.matrix.values_from(k, scratch.data_memory),
                    weights=NULL, block=&block, joined_rows=1, first=k == start,
                )
                k += block.length
            zeros.count = zeros.weight.value = self.matrix.line_length - (stop - start)
            if zeros.count:
                add_moments(&scratch.acc, 0, zeros)
            set_column(self.table_view, line, moments_of(&scratch.acc, 0))
