# A job that fits each column of a matrix on its own, from a copy in float64 without the NaNs.
from libc.stdint cimport uint16_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..arrays.halves cimport from_half
from ..runtime.atomics cimport read_flag, set_flag
from ..runtime.job cimport Job, new_table
from ..runtime.platform cimport ceil_div, prefetch
from .matrix cimport FloatMatrix
from .rectangles cimport COLUMNS_AT_ONCE

cdef enum:
    ROWS_AHEAD = 24


cdef inline double value_at(const uint8_t* place, Py_ssize_t size) noexcept nogil:
    """The place need not be aligned."""
    cdef double wide
    cdef float narrow
    cdef uint16_t half
    if size == 8:
        memcpy(&wide, place, 8)
        return wide
    if size == 4:
        memcpy(&narrow, place, 4)
        return narrow
    memcpy(&half, place, 2)
    return from_half(half)


cdef class ColumnJob(Job):
    cdef int describe(self, x, rows, Py_ssize_t cost, threads) except -1:
        """`cost` is that of a value, beside one that is only scaled."""
        self.data, self.rows, self.width = FloatMatrix(x), rows, 1
        if rows is not None and not 0 <= rows.min() <= rows.max() < self.data.rows:
            raise ValueError("expected rows of the data")
        cdef Py_ssize_t count = self.data.rows if rows is None else len(rows)
        self.choose_threads(cost * count * self.data.columns, threads)
        self.threads = min(self.threads, self.data.columns)
        # Neighbours share cache lines, so they are read together while the threads have enough.
        if self.data.rows_first:
            self.width = max(1, self.data.columns // (3 * self.threads))
            self.width = min(self.width, <Py_ssize_t>COLUMNS_AT_ONCE)
        room = new_table(self.threads, (self.width + 1) * count)
        self.copies = room.reshape(self.threads, self.width + 1, count)
        return 0

    def stop(self):
        """Make the job end early, from another thread. Its table is then of no use."""
        set_flag(&self.stopped, True)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, ceil_div(self.data.columns, self.width))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t first = task * self.width, count = self.copies.shape[2], i, j, row, later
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
            row, later = i, min(i + ROWS_AHEAD, count - 1)
            if self.rows is not None:
                row, later = self.rows[row], self.rows[later]
            prefetch(<uintptr_t>start + later * stride)
            prefetch(<uintptr_t>start + later * stride + (width - 1) * step)
            for j in range(width):
                value = value_at(start + (row * stride + j * step), size)
                copies[j * count + kept[j]] = value
                kept[j] += value == value
        for j in range(width):
            self.do_column(
                first + j, &self.copies[worker, j, 0], kept[j], &self.copies[worker, self.width, 0],
                worker,
            )

    cdef void do_column(
        self, Py_ssize_t j, double* values, Py_ssize_t count, double* spare, int worker
    ) noexcept nogil:
        """It may overwrite the values. `spare` has room for as many."""
