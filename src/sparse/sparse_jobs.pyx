# The jobs for a compressed sparse matrix. Its lines are the rows of CSR or the columns of CSC,
# and either they or the indices within them are the features.
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..arrays.block cimport Block, BlockView
from ..arrays.plan cimport LONGEST_LINE
from ..arrays.table_views cimport set_column
from ..groups.cells cimport (
    ONLY_EXTREMES, UNSHIFTED, WITH_CARE, CellJob, Round, Targets, Total, add_value, stripes_for,
)
from ..groups.lookup cimport LOOKUP_SEGMENT, LookedUp, map_looked_up
from ..runtime.atomics cimport set_flag
from ..runtime.job cimport MAX_TASKS, Job, Scratch, active_loops, new_results, new_table
from ..runtime.memory cimport Memory
from ..runtime.numpy_api cimport _import_array, ndarray, plain_table
from ..runtime.platform cimport PREFETCH_BYTES, Ahead, ceil_div, fill, prefetch, real, split_at
from ..scaling.accumulator cimport EXTREMES, SUMS, Accumulator, add_moments, moments_of
from ..scaling.formula cimport FLOAT32_OVERFLOW, Formula, formula_from
from ..scaling.moments cimport MOMENTS, Moments, no_moments, plus
from ..scaling.parameters cimport CENTER, HIGH_BOUND, LOW_BOUND, REMAINDER, SCALE

import numpy as np

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    VALUES_AHEAD = 24  # how early a value's cell is requested
    TASK_VALUES = 65536  # stored values in a task, until there are MAX_TASKS

# Some consecutive lines of a matrix.
cdef struct Lines:
    Py_ssize_t start
    Py_ssize_t stop
    bint along  # each is a feature
    const int64_t* labels  # the group of each example, or NULL
    Py_ssize_t features

_import_array()


cdef inline BlockView view_from(const real* first, void* memory) noexcept nogil:
    """The values from this one on, as one line for the dense loops."""
    return BlockView(
        values=<void*>first, is_float32=real is float, stride=0,
        ahead=Ahead(<uintptr_t>first + PREFETCH_BYTES, 0), memory=memory,
    )


cdef int open_values(Memory memory, const real[::1] values) except -1:
    if values.shape[0] == 0:
        return 0
    return memory.open(&values[0], &values[0] + values.shape[0], sizeof(real))


@cython.final
cdef class Compressed:
    """Memoryviews of a matrix's arrays. Of the two for values or for indices, one is None."""

    cdef const float[::1] values32
    cdef const double[::1] values64
    cdef const int32_t[::1] indices32
    cdef const int64_t[::1] indices64
    cdef const int64_t[::1] starts  # of the lines, and the end of the last
    cdef const int64_t[::1] labels  # the group of each example, or None
    cdef Py_ssize_t lines, width, stored, features
    cdef bint along  # a line is a feature

    def __init__(self, matrix, labels=None):
        values, indices = matrix.values, matrix.indices
        self.values32, self.values64 = by_size(values)
        self.indices32, self.indices64 = by_size(indices)
        self.starts, self.width, self.along = matrix.starts, matrix.width, matrix.along
        self.lines = self.starts.shape[0] - 1
        self.stored = self.starts[self.lines]
        self.features = self.lines if self.along else self.width
        self.labels = None if labels is None else labels.codes

    cdef inline Py_ssize_t index_at(self, Py_ssize_t k) noexcept nogil:
        return self.indices64[k] if self.indices32 is None else self.indices32[k]

    cdef inline Py_ssize_t cell_of(self, Py_ssize_t line, Py_ssize_t k) noexcept nogil:
        """Of the kth stored value, which is in `line`. There must be labels."""
        if self.along:
            return self.labels[self.index_at(k)] * self.features + line
        return self.labels[line] * self.features + self.index_at(k)

    cdef inline BlockView values_from(self, const Scratch* s, Py_ssize_t k) noexcept nogil:
        if self.values32 is None:
            return view_from(&self.values64[k], s.data_memory)
        return view_from(&self.values32[k], s.data_memory)

    cdef int open(self, Memory memory) except -1:
        if self.values32 is None:
            return open_values[double](memory, self.values64)
        return open_values[float](memory, self.values32)

    cdef Py_ssize_t count_tasks(self) noexcept nogil:
        return min(ceil_div(self.stored + 1, TASK_VALUES), <Py_ssize_t>MAX_TASKS)

    cdef Lines lines_of(self, Py_ssize_t tasks, Py_ssize_t task) noexcept nogil:
        """A task's lines. All tasks get about equally many stored values."""
        cdef Lines lines = Lines(
            self.first_line(tasks, task), self.first_line(tasks, task + 1), self.along,
            labels=NULL, features=self.features,
        )
        if self.labels is not None and self.labels.shape[0]:
            lines.labels = &self.labels[0]
        return lines

    cdef Py_ssize_t first_line(self, Py_ssize_t tasks, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t low = 0, high = self.lines, middle
        cdef int64_t wanted = split_at(self.stored, tasks, task)
        while low < high and task < tasks:
            middle = low + (high - low) // 2
            low, high = (middle + 1, high) if self.starts[middle] < wanted else (low, middle)
        return high


cdef tuple by_size(array):
    """The array and None if it has four-byte items, or else None and the array."""
    if array is None or array.itemsize == 4:
        return array, None
    return None, array.view(array.dtype.str)  # so that a 64-bit long double passes for float64


cdef inline bint is_ascending(const index* indices, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    cdef int descents = 0
    for k in range(1, n):
        descents |= indices[k] <= indices[k - 1]
    return not descents


@cython.final
cdef class CheckJob(Job):
    """Checks the indices of a matrix whose `starts` are known to be sound.

    The first run takes any line that is not ascending to have duplicates. To learn whether it
    really has, call `look_for_duplicates` and run again, once all indices are known to be in range.
    """

    cdef readonly bint out_of_range, has_duplicates
    cdef Compressed matrix
    cdef uint8_t[:, ::1] seen  # for each thread, the indices of the line at hand

    def __init__(self, matrix, *, threads):
        self.matrix, self.seen = Compressed(matrix), None
        self.choose_threads(self.matrix.stored, threads)

    def look_for_duplicates(self):
        self.has_duplicates = False
        self.seen = np.zeros((self.threads, self.matrix.width), np.uint8)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.matrix.count_tasks())

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Lines lines = self.matrix.lines_of(self.tasks, task)
        if self.matrix.indices32 is None:
            check_lines(self, self.matrix.indices64, self.matrix.starts, lines, worker)
        else:
            check_lines(self, self.matrix.indices32, self.matrix.starts, lines, worker)


cdef void check_lines(
    CheckJob job, const index[::1] indices, const int64_t[::1] starts, Lines lines, int worker
) noexcept nogil:
    cdef Py_ssize_t line, k, start, stop, width = job.matrix.width
    for line in range(lines.start, lines.stop):
        start, stop = starts[line], starts[line + 1]
        if start == stop:
            continue
        if is_ascending(&indices[start], stop - start):
            if indices[start] < 0 or indices[stop - 1] >= width:
                set_flag(&job.out_of_range, True)
        elif job.seen is None:
            set_flag(&job.has_duplicates, True)
            for k in range(start, stop):
                if not 0 <= indices[k] < width:
                    set_flag(&job.out_of_range, True)
        else:
            for k in range(start, stop):
                if job.seen[worker, indices[k]]:
                    set_flag(&job.has_duplicates, True)
                job.seen[worker, indices[k]] = 1
            for k in range(start, stop):
                job.seen[worker, indices[k]] = 0


cdef inline Py_ssize_t first_cell(Lines lines, Py_ssize_t example) noexcept nogil:
    """That of the first feature, in the example's group."""
    return 0 if lines.labels == NULL else lines.labels[example] * lines.features


cdef inline void accumulate_as(
    Round round, const Targets* to, const real[::1] x, const index[::1] indices,
    const int64_t[::1] starts, Lines lines,
) noexcept nogil:
    cdef Py_ssize_t line, k, first, last = starts[lines.stop] - 1
    for line in range(lines.start, lines.stop):
        if lines.along:
            for k in range(starts[line], starts[line + 1]):
                first = first_cell(lines, indices[k])
                add_value(round, to, at=first + line, x=x[k], example=indices[k])
        else:
            first = first_cell(lines, line)
            for k in range(starts[line], starts[line + 1]):
                # 2x as fast on a fit of 100,000 features.
                prefetch(<uintptr_t>(to.cells + first + indices[min(k + VALUES_AHEAD, last)]))
                add_value(round, to, at=first + indices[k], x=x[k], example=line)


cdef void accumulate_lines(
    Round round, Targets to, const real[::1] x, const index[::1] indices,
    const int64_t[::1] starts, Lines lines,
) noexcept nogil:
    if round == ONLY_EXTREMES:
        accumulate_as(ONLY_EXTREMES, &to, x, indices, starts, lines)
    elif round == UNSHIFTED:
        accumulate_as(UNSHIFTED, &to, x, indices, starts, lines)
    else:
        accumulate_as(WITH_CARE, &to, x, indices, starts, lines)


cdef void accumulate_matrix(
    Round round, const Targets* to, Compressed m, Lines lines
) noexcept nogil:
    if m.values32 is not None and m.indices32 is not None:
        accumulate_lines(round, to[0], m.values32, m.indices32, m.starts, lines)
    elif m.values32 is not None:
        accumulate_lines(round, to[0], m.values32, m.indices64, m.starts, lines)
    elif m.indices32 is not None:
        accumulate_lines(round, to[0], m.values64, m.indices32, m.starts, lines)
    else:
        accumulate_lines(round, to[0], m.values64, m.indices64, m.starts, lines)


@cython.final
cdef class SparseMomentsJob(CellJob):
    """Takes the moments of each feature, in a matrix of either orientation. By groups, its table
    has the features of the first group, then those of the next."""

    cdef Compressed matrix

    def __init__(self, piece, *, sums, groups=1):
        weights = piece.examples.weights
        cdef Compressed m = Compressed(piece.values, piece.examples.labels)
        cdef Py_ssize_t cells = groups * m.features
        self.matrix = m
        self.choose_threads(4 * (m.stored + cells), piece.threads)
        # Lines that are features touch different cells, so their tasks can share one stripe.
        self.allocate(
            cells, stripes=1 if m.along else stripes_for(m.stored, cells), weights=weights,
            sums=sums,
        )
        self.tasks_per_stripe = m.count_tasks() if m.along else 1
        self.totals = np.zeros((groups, sizeof(Total) // sizeof(double)))
        self.add_up_examples(m.width if m.along else m.lines)

    cdef void add_up_examples(self, Py_ssize_t examples) noexcept:
        cdef Py_ssize_t i
        cdef double weight
        cdef Total* total = <Total*>&self.totals[0, 0]
        if self.matrix.labels is None and self.example_weights is None:
            total.examples = examples  # which may be far more than the stored values
            return
        for i in range(examples):
            if self.matrix.labels is not None:
                total = <Total*>&self.totals[self.matrix.labels[i], 0]
            total.examples += 1
            if self.example_weights is not None:
                weight = self.example_weights[i] * self.weight_unit
                total.weight = plus(total.weight, weight)
                total.weighted_count += weight > 0

    cdef void accumulate(
        self, const Targets* to, Py_ssize_t stripe, Py_ssize_t task, int worker
    ) noexcept nogil:
        cdef Lines lines = self.matrix.lines_of(self.tasks, stripe * self.tasks_per_stripe + task)
        accumulate_matrix(self.round, to, self.matrix, lines)


@cython.final
cdef class LineMomentsJob(Job):
    """Takes the moments of a matrix whose lines are its features, without weights. The dense loops
    sum each line's stored values, and its zeros are merged in afterwards."""

    cdef readonly ndarray table
    cdef double[:, ::1] table_view
    cdef Compressed matrix
    cdef int mode

    def __init__(self, piece, *, sums):
        self.matrix, self.mode = Compressed(piece.values), EXTREMES | (SUMS if sums else 0)
        self.table = new_table(MOMENTS, self.matrix.lines)
        self.table_view = self.table
        self.choose_threads(self.matrix.stored, piece.threads)

    cdef int open_arrays(self, Memory data, Memory out) except -1:
        return self.matrix.open(data)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.matrix.count_tasks())

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef Accumulator* acc = &s.acc
        cdef Lines lines = self.matrix.lines_of(self.tasks, task)
        cdef Py_ssize_t line, k, start, stop
        cdef Moments zeros = no_moments()
        cdef Block block
        block.across, block.lines, block.features = False, 1, 1
        zeros.low = zeros.high = 0
        for line in range(lines.start, lines.stop):
            active_loops().clear_accumulator(acc, 1)
            start, stop = self.matrix.starts[line], self.matrix.starts[line + 1]
            k = start
            while k < stop:
                block.examples = block.length = min(stop - k, <Py_ssize_t>LONGEST_LINE)
                active_loops().measure_block(
                    acc, self.mode, self.matrix.values_from(s, k), weights=NULL, block=&block,
                    fold=1, first=k == start,
                )
                k += block.length
            zeros.count = zeros.weight.value = self.matrix.width - (stop - start)
            if zeros.count:
                add_moments(acc, 0, zeros)
            set_column(self.table_view, line, moments_of(acc, 0))


cdef inline void copy_range(
    index[::1] to, const index[::1] source, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    if start < stop:
        memcpy(&to[start], &source[start], (stop - start) * sizeof(index))


cdef inline void gather(
    double* lanes, const double* row, const index* indices, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        lanes[i] = row[indices[i]]


@cython.final
cdef class SparseTransformJob(Job):
    """Transforms each stored value by its feature's parameters; see lookup.pxd. For a new matrix,
    it also copies the indices."""

    cdef Compressed matrix
    cdef float[::1] out32  # one of these two is None
    cdef double[::1] out64
    cdef int32_t[::1] new_indices32  # one of these two is None, or both
    cdef int64_t[::1] new_indices64
    cdef const double[:, ::1] parameters  # a column for each cell
    cdef bint centers  # whether any center is not 0
    cdef Formula formula

    def __init__(self, piece, *, parameters, formula, out):
        """`out` is the piece's own matrix, or one with room for its values and indices."""
        new_indices = None if out is piece.values else out.indices
        self.matrix = Compressed(piece.values, piece.examples.labels)
        self.out32, self.out64 = by_size(out.values)
        self.new_indices32, self.new_indices64 = by_size(new_indices)
        self.parameters = plain_table(parameters.reshape(len(parameters), -1))
        self.formula = formula_from(formula, len(parameters))
        self.results = new_results(self.matrix.features, with_parameters=False)
        self.centers = parameters[<int>CENTER].any()
        self.writes = True
        self.choose_threads(2 * len(out.values), piece.threads)

    cdef int open_arrays(self, Memory data, Memory out) except -1:
        self.matrix.open(data)
        if self.out32 is None:
            return open_values[double](out, self.out64)
        return open_values[float](out, self.out32)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.matrix.count_tasks())

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef Lines lines = self.matrix.lines_of(self.tasks, task)
        cdef Py_ssize_t line = lines.start, k = self.matrix.starts[line]
        cdef Py_ssize_t stop = self.matrix.starts[lines.stop]
        cdef LookedUp segment
        segment.mask, segment.overflow = NULL, INFINITY if self.out32 is None else FLOAT32_OVERFLOW
        if self.new_indices32 is not None:
            copy_range(self.new_indices32, self.matrix.indices32, k, stop)
        elif self.new_indices64 is not None:
            copy_range(self.new_indices64, self.matrix.indices64, k, stop)
        fill(s.transform.center, LOOKUP_SEGMENT, 0)
        fill(s.transform.remainder, LOOKUP_SEGMENT, 0)
        while k < stop:
            while self.matrix.starts[line + 1] <= k:
                line += 1
            segment.size = min(<Py_ssize_t>LOOKUP_SEGMENT, stop - k)
            segment.x, segment.z = self.matrix.values_from(s, k), self.results_from(s, k)
            self.look_up(s.transform.scale, SCALE, line, k, segment.size)
            if self.centers:  # skipping these is 1.4x as fast on 1,000 features
                self.look_up(s.transform.center, CENTER, line, k, segment.size)
                self.look_up(s.transform.remainder, REMAINDER, line, k, segment.size)
            if self.formula.clamps:
                self.look_up(s.transform.low, LOW_BOUND, line, k, segment.size)
                self.look_up(s.transform.high, HIGH_BOUND, line, k, segment.size)
            map_looked_up(s, &self.formula, &segment)
            if s.events.any:
                self.note_events(s, line, k, segment.size)
            k += segment.size

    cdef inline BlockView results_from(self, const Scratch* s, Py_ssize_t k) noexcept nogil:
        if self.out32 is None:
            return view_from(&self.out64[k], s.out_memory)
        return view_from(&self.out32[k], s.out_memory)

    cdef void look_up(
        self, double* lanes, int row, Py_ssize_t line, Py_ssize_t k, Py_ssize_t n
    ) noexcept nogil:
        """Fill the lanes from a row of the parameters, for n stored values from the kth, which is
        in `line`."""
        cdef Py_ssize_t i, stop = k + n
        if self.matrix.labels is not None:
            for i in range(n):
                while self.matrix.starts[line + 1] <= k + i:
                    line += 1
                lanes[i] = self.parameters[row, self.matrix.cell_of(line, k + i)]
        elif self.matrix.along:
            while k < stop:
                n = min(self.matrix.starts[line + 1], stop) - k
                fill(lanes, n, self.parameters[row, line])
                lanes, line, k = lanes + n, line + 1, k + n
        elif self.matrix.indices32 is None:
            gather(lanes, &self.parameters[row, 0], &self.matrix.indices64[k], n)
        else:
            gather(lanes, &self.parameters[row, 0], &self.matrix.indices32[k], n)

    cdef void note_events(
        self, const Scratch* s, Py_ssize_t line, Py_ssize_t k, Py_ssize_t n
    ) noexcept nogil:
        """Pass the events of the values that `look_up` was last given on to their features."""
        cdef Py_ssize_t i, feature
        for i in range(n):
            while self.matrix.starts[line + 1] <= k + i:
                line += 1
            feature = line if self.matrix.along else self.matrix.index_at(k + i)
            self.results.note(s.events.bits[i], feature)
