# The base of the power and quantile fits, which treat each column on its own. A task copies a few
# columns, as float64 and without their NaNs.
from libc.stdint cimport uint16_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..arrays.halves cimport from_half
from ..runtime.atomics cimport read_flag, set_flag
from ..runtime.job cimport Job, new_table
from ..runtime.platform cimport ceil_div, prefetch
from .rectangles cimport COLUMNS_AT_ONCE

cdef enum:
    PREFETCH_ROWS = 24  # how far ahead of the copy its rows are requested


cdef inline double value_at(const uint8_t* address, Py_ssize_t size) noexcept nogil:
    """Read a float of so many bytes, which need not be aligned."""
    cdef double wide
    cdef float narrow
    cdef uint16_t half
    if size == 8:
        memcpy(&wide, address, 8)
        return wide
    if size == 4:
        memcpy(&narrow, address, 4)
        return narrow
    memcpy(&half, address, 2)
    return from_half(half)


cdef class ColumnJob(Job):
    cdef readonly object table  # the result
    cdef readonly Py_ssize_t column_length
    cdef FloatMatrix data
    cdef const Py_ssize_t[::1] rows  # those to fit, or None for all
    cdef double[:, :, ::1] copies  # for each thread, a task's columns and a spare one
    cdef Py_ssize_t width  # the columns in a task
    cdef bint stopped

    cdef int set_up(self, x, rows, Py_ssize_t cost, threads) except -1:
        """Plan the tasks. Fitting a value takes `cost` times as long as scaling one."""
        self.data, self.rows, self.width = FloatMatrix(x), rows, 1
        if rows is not None and not 0 <= rows.min() <= rows.max() < self.data.rows:
            raise ValueError("expected rows of the data")
        self.column_length = self.data.rows if rows is None else len(rows)
        self.choose_threads(cost * self.column_length * self.data.columns, threads)
        self.threads = min(self.threads, self.data.columns)
        # Adjacent columns share cache lines, so they are read together if tasks are plentiful.
        if self.data.row_major:
            self.width = max(1, self.data.columns // (3 * self.threads))
            self.width = min(self.width, <Py_ssize_t>COLUMNS_AT_ONCE)
        room = new_table(self.threads, (self.width + 1) * self.column_length)
        self.copies = room.reshape(self.threads, self.width + 1, self.column_length)
        return 0

    def stop(self):
        """Make the job end early, from another thread. Its table is then of no use."""
        set_flag(&self.stopped, True)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, ceil_div(self.data.columns, self.width))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t first = task * self.width, count = self.column_length, i, j, row, later
        cdef Py_ssize_t width = min(self.width, self.data.columns - first)
        cdef Py_ssize_t stride = self.data.row_stride, step = self.data.column_stride
        cdef Py_ssize_t size = self.data.operand.itemsize
        cdef Py_ssize_t kept[COLUMNS_AT_ONCE]
        cdef const uint8_t* start = self.data.address(0, first)
        cdef double* copies = &self.copies[worker, 0, 0]
        cdef double value
        for j in range(width):
            kept[j] = 0
        for i in range(count):
            if read_flag(&self.stopped):
                return
            row, later = i, min(i + PREFETCH_ROWS, count - 1)
            if self.rows is not None:
                row, later = self.rows[row], self.rows[later]
            prefetch(<uintptr_t>start + later * stride)
            prefetch(<uintptr_t>start + later * stride + (width - 1) * step)
            for j in range(width):
                value = value_at(start + (row * stride + j * step), size)
                copies[j * count + kept[j]] = value
                kept[j] += value == value
        cdef double* spare = &self.copies[worker, self.width, 0]
        for j in range(width):
            self.fit_column(first + j, &self.copies[worker, j, 0], kept[j], spare, worker)

    cdef void fit_column(
        self, Py_ssize_t j, double* values, Py_ssize_t n, double* spare, int worker
    ) noexcept nogil:
        """Fit column j from its n values, which it may overwrite. `spare` has room for as many."""
