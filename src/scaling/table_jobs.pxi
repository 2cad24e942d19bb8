# The jobs that pool and fit a table of moments, which by groups may have millions of columns.
cimport cython
from libc.string cimport memcpy

from ..arrays.table_views cimport get_column, moments_view
from ..runtime.job cimport MAX_TASKS, Job, Scratch, active_loops, new_results, new_table
from ..runtime.numpy_api cimport _import_array, ndarray, plain_table
from ..runtime.platform cimport ceil_div, split_at
from .moments cimport MOMENTS
from .parameters cimport FitSpec, fit_feature, spec_from

cdef enum:
    TASK_COLUMNS = 512

_import_array()


cdef class MomentTableJob(Job):
    cdef ndarray source
    cdef double[:, ::1] moments
    cdef Py_ssize_t results_width  # the columns that the tasks share out

    cdef int set_up(self, table, threads) except -1:
        self.source = plain_table(table)
        self.moments = moments_view(self.source)
        return self.choose_threads(MOMENTS * self.moments.shape[1], threads)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, min(ceil_div(self.results_width, TASK_COLUMNS), <Py_ssize_t>MAX_TASKS))


@cython.final
cdef class FitTableJob(MomentTableJob):
    cdef FitSpec spec

    def __init__(self, table, spec, *, threads):
        self.set_up(table, threads)
        self.spec, self.results_width = spec_from(spec), self.moments.shape[1]
        self.results = new_results(self.results_width, with_parameters=True)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t j, n = self.results_width
        for j in range(split_at(n, self.tasks, task), split_at(n, self.tasks, task + 1)):
            self.results.record(j, fit_feature(&self.spec, get_column(self.moments, j)))


@cython.final
cdef class PoolJob(MomentTableJob):
    """Its table has `width` columns. Each is the merge of the columns that lie so far apart."""

    cdef readonly ndarray table
    cdef double[:, ::1] pooled

    def __init__(self, table, *, width, threads):
        self.set_up(table, threads)
        self.results_width, self.table = width, new_table(MOMENTS, width)
        self.pooled = moments_view(self.table)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t start = split_at(self.results_width, self.tasks, task)
        cdef Py_ssize_t stop = split_at(self.results_width, self.tasks, task + 1)
        while start < stop:
            self.pool(self.scratch_of(worker), start, min(stop - start, <Py_ssize_t>TASK_COLUMNS))
            start += TASK_COLUMNS

    cdef void pool(self, Scratch* s, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t at = start, columns = self.moments.shape[1]
        cdef int row
        active_loops().clear_accumulator(&s.acc, n)
        while at < columns:
            active_loops().merge_stripe(&s.acc, &self.moments[0, at], columns, min(n, columns - at))
            at += self.results_width
        for row in range(<int>MOMENTS):
            memcpy(&self.pooled[row, start], s.acc.moments[row], n * sizeof(double))
