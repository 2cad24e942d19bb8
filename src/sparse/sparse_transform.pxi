# Transforms the stored values of a sparse matrix; see groups/segment_transform.pxd.
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ..groups.segment_transform cimport LOOKUP_SEGMENT, transform_segment
from ..runtime.job cimport Job, Scratch, new_results
from ..runtime.memory cimport Memory
from ..runtime.numpy_api cimport plain_table
from ..runtime.platform cimport fill
from ..scaling.formula cimport FLOAT32_OVERFLOW, Formula, formula_from
from ..scaling.parameters cimport CENTER, HIGH_BOUND, LOW_BOUND, REMAINDER, SCALE


cdef inline void take_by_index(
    double* lanes, const double* row, const index* indices, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        lanes[i] = row[indices[i]]


@cython.final
cdef class SparseTransformJob(Job):
    """Transforms each stored value by the parameters of its feature, and of its group if any."""

    cdef SparseView matrix, result
    cdef int32_t[::1] new_indices32  # one of these two is None, or both if the job is in place
    cdef int64_t[::1] new_indices64
    cdef const double[:, ::1] parameters  # the features of the first group, then those of the next
    cdef bint has_centers  # some center is not 0; that is rare, as it would move the zeros
    cdef Formula formula

    def __init__(self, piece, *, parameters, formula, out):
        """Plan to write to `out`: the piece's own matrix, or one with room for its values and for a
        copy of its indices."""
        if not out.values.flags.writeable:
            raise ValueError("the values of the sparse matrix are read-only")
        self.matrix, self.result = SparseView(piece.values, piece.examples.labels), SparseView(out)
        new_indices = None if out is piece.values else out.indices
        self.new_indices32, self.new_indices64 = by_itemsize(new_indices)
        self.parameters = plain_table(parameters.reshape(len(parameters), -1))
        self.formula = formula_from(formula, len(parameters))
        self.results = new_results(self.matrix.features, with_parameters=False)
        self.has_centers = parameters[<int>CENTER].any()
        self.writes = True
        self.choose_threads(2 * len(out.values), piece.threads)  # Looking up doubles the work.

    cdef int open_arrays(self, Memory data, Memory out) except -1:
        self.matrix.open_values(data)
        return self.result.open_values(out)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.matrix.tasks)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* scratch = self.scratch_of(worker)
        cdef Py_ssize_t i, size, line = self.matrix.first_line(self.tasks, task)
        cdef Py_ssize_t k = self.matrix.indptr[line]
        cdef Py_ssize_t stop = self.matrix.indptr[self.matrix.first_line(self.tasks, task + 1)]
        cdef double overflow = INFINITY if self.result.values32 is None else FLOAT32_OVERFLOW
        if self.new_indices32 is not None:
            self.new_indices32[k:stop] = self.matrix.indices32[k:stop]
        elif self.new_indices64 is not None:
            self.new_indices64[k:stop] = self.matrix.indices64[k:stop]
        fill(scratch.transform.center, LOOKUP_SEGMENT, 0)
        fill(scratch.transform.remainder, LOOKUP_SEGMENT, 0)
        while k < stop:
            line = self.line_of(k, line)
            size = min(<Py_ssize_t>LOOKUP_SEGMENT, stop - k)
            self.look_up(scratch.transform.scale, SCALE, line, k, size)
            if self.has_centers:
                self.look_up(scratch.transform.center, CENTER, line, k, size)
                self.look_up(scratch.transform.remainder, REMAINDER, line, k, size)
            if self.formula.winsorizes:
                self.look_up(scratch.transform.low, LOW_BOUND, line, k, size)
                self.look_up(scratch.transform.high, HIGH_BOUND, line, k, size)
            transform_segment(
                scratch, &self.formula, self.matrix.values_from(k, scratch.data_memory),
                self.result.values_from(k, scratch.out_memory), NULL, size, overflow,
            )
            if scratch.events.any:
                for i in range(size):
                    line = self.line_of(k + i, line)
                    self.results.note(scratch.events.bits[i], self.feature_of(k + i, line))
            k += size

    cdef void look_up(
        self, double* lanes, int row, Py_ssize_t line, Py_ssize_t k, Py_ssize_t size
    ) noexcept nogil:
        """Fill the lanes from a row of the parameters, for the stored values from the kth on, which
        is in `line`."""
        cdef Py_ssize_t i, count, column, stop = k + size
        if self.matrix.codes is not None:
            for i in range(size):
                line = self.line_of(k + i, line)
                column = self.matrix.codes[self.example_of(k + i, line)] * self.matrix.features
                lanes[i] = self.parameters[row, column + self.feature_of(k + i, line)]
        elif self.matrix.lines_are_features:
            while k < stop:
                count = min(self.matrix.indptr[line + 1], stop) - k
                fill(lanes, count, self.parameters[row, line])
                lanes += count
                k += count
                line += 1
        elif self.matrix.indices32 is None:
            take_by_index(lanes, &self.parameters[row, 0], &self.matrix.indices64[k], size)
        else:
            take_by_index(lanes, &self.parameters[row, 0], &self.matrix.indices32[k], size)

    cdef inline Py_ssize_t line_of(self, Py_ssize_t k, Py_ssize_t line) noexcept nogil:
        """Find the line of the kth stored value, searching from this line on."""
        while self.matrix.indptr[line + 1] <= k:
            line += 1
        return line

    cdef inline Py_ssize_t feature_of(self, Py_ssize_t k, Py_ssize_t line) noexcept nogil:
        return line if self.matrix.lines_are_features else self.matrix.index_at(k)

    cdef inline Py_ssize_t example_of(self, Py_ssize_t k, Py_ssize_t line) noexcept nogil:
        return self.matrix.index_at(k) if self.matrix.lines_are_features else line
