# Works on finished tables of statistics: merges them, and turns them into parameters. A table of
# groups may have millions of columns, so pooling and fitting are jobs that threads share.
cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..arrays.table_views cimport get_column, moments_view, set_column
from ..runtime.job cimport (
    MAX_TASKS, FitResults, Job, active_loops, new_results, new_table, poll_signals,
)
from ..runtime.numpy_api cimport (
    NPY_DOUBLE, PyArray_DATA, PyArray_EMPTY, ndarray, npy_intp, plain_table,
)
from ..runtime.platform cimport ceil_div, fill, is_finite, split_at
from .accumulator cimport Accumulator
from .moments cimport MOMENTS, Moments, initial, merged, spread, two_sum
from .parameters cimport FitSpec, parameters_from_moments, parameters_from_width, spec_from

cdef enum:
    TASK_COLUMNS = 512


cdef class ColumnsJob(Job):
    """Reads a table of moments, and shares out the `width` columns of its result among tasks."""

    cdef double[:, ::1] moments
    cdef Py_ssize_t width

    cdef int set_up(self, table, Py_ssize_t width, threads) except -1:
        self.moments, self.width = moments_view(plain_table(table)), width
        return self.choose_threads(MOMENTS * self.moments.shape[1], threads)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, min(ceil_div(self.width, TASK_COLUMNS), <Py_ssize_t>MAX_TASKS))


@cython.final
cdef class FitTableJob(ColumnsJob):
    """Turns each column of moments into parameters."""

    cdef FitSpec spec

    def __init__(self, table, spec, *, threads):
        self.set_up(table, table.shape[1], threads)
        self.spec = spec_from(spec)
        self.results = new_results(self.width, with_parameters=True)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t j, stop = split_at(self.width, self.tasks, task + 1)
        for j in range(split_at(self.width, self.tasks, task), stop):
            self.results.record(j, parameters_from_moments(&self.spec, get_column(self.moments, j)))


@cython.final
cdef class PoolJob(ColumnsJob):
    """Merges all columns that lie `width` apart, and so leaves a `table` of that width."""

    cdef readonly ndarray table
    cdef double[:, ::1] pooled

    def __init__(self, table, *, width, threads):
        self.set_up(table, width, threads)
        self.pooled = self.table = new_table(MOMENTS, width)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Accumulator* acc = &self.scratch_of(worker).acc
        cdef Py_ssize_t start = split_at(self.width, self.tasks, task)
        cdef Py_ssize_t stop = split_at(self.width, self.tasks, task + 1)
        while start < stop:
            self.pool(acc, start, min(stop - start, <Py_ssize_t>TASK_COLUMNS))
            start += TASK_COLUMNS

    cdef void pool(self, Accumulator* acc, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t row, j = start, columns = self.moments.shape[1]
        active_loops().clear_accumulator(acc, n)
        while j < columns:
            active_loops().merge_stripe(acc, &self.moments[0, j], columns, min(n, columns - j))
            j += self.width
        for row in range(MOMENTS):
            memcpy(&self.pooled[row, start], acc.moments[row], n * sizeof(double))


def empty_table(Py_ssize_t features):
    table = new_table(MOMENTS, features)
    cdef double[:, ::1] rows = table
    cdef int row
    if features:
        for row in range(MOMENTS):
            fill(&rows[row, 0], features, initial(row))
    return table


cdef Moments checked_merge(Moments a, Moments b) except *:
    a = merged(a, b)
    if not is_finite(a.weight.value):
        raise ValueError("the sum of the weights is too large for float64: scale them down")
    return a


def merge_tables(a, b):
    cdef const double[:, ::1] first = moments_view(plain_table(a))
    cdef const double[:, ::1] second = moments_view(plain_table(b))
    if first.shape[1] != second.shape[1]:
        raise ValueError("tables of moments must have the same shape")
    table = new_table(MOMENTS, first.shape[1])
    cdef double[:, ::1] both = table
    cdef Py_ssize_t j
    for j in range(both.shape[1]):
        set_column(both, j, checked_merge(get_column(first, j), get_column(second, j)))
    return table


def merge_into(total, const int64_t[:] columns, part):
    """Merge column j of `part` into column columns[j] of `total`, in place."""
    if not total.flags.writeable:
        raise ValueError("the total is read-only")
    plain = plain_table(total)
    cdef double[:, ::1] merges = moments_view(plain)
    cdef const double[:, ::1] more = moments_view(plain_table(part))
    cdef Py_ssize_t j, column
    if columns.shape[0] > more.shape[1]:
        raise ValueError("expected a column of the part for each position")
    for j in range(columns.shape[0]):
        column = columns[j]
        if not 0 <= column < merges.shape[1]:
            raise IndexError(f"the table has no column {column}")
        set_column(merges, column, checked_merge(get_column(merges, column), get_column(more, j)))
    if plain is not total:
        total[...] = plain


def spreads(table, *, double ddof, bint root):
    """Return each feature's variance, or its root."""
    cdef const double[:, ::1] columns = moments_view(plain_table(table))
    cdef npy_intp j, n = columns.shape[1]
    cdef Moments moments
    result = PyArray_EMPTY(1, &n, NPY_DOUBLE, False)
    cdef double* values = <double*>PyArray_DATA(result)
    for j in range(n):
        moments = get_column(columns, j)
        values[j] = spread(&moments, ddof, root)
    return result


def parameters_from_widths(statistics, spec, *, center, remainder, width):
    """Turn the centers and widths that a method took from its statistics into parameters."""
    cdef const double[::1] centers = plain_table(center), remainders = plain_table(remainder)
    cdef const double[::1] widths = plain_table(width)
    cdef const double[::1] infinities = plain_table(statistics.infinities)
    cdef Py_ssize_t j, n = centers.shape[0]
    if not n == len(remainders) == len(widths) == len(infinities):
        raise ValueError("expected arrays of one length")
    cdef FitSpec fit_spec = spec_from(spec)
    cdef FitResults results = new_results(n, with_parameters=True)
    for j in range(n):
        poll_signals(j)
        results.record(j, parameters_from_width(
            &fit_spec, two_sum(centers[j], remainders[j]), widths[j], infinities[j]
        ))
    return results.tables()
