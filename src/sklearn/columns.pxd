from ..runtime.job cimport Job
from .matrix cimport FloatMatrix


cdef class ColumnJob(Job):
    cdef readonly object table
    cdef FloatMatrix data
    cdef const Py_ssize_t[::1] rows  # those that count, or None for all
    cdef double[:, :, ::1] copies  # for each thread, a task's columns and a spare one
    cdef Py_ssize_t width  # columns in a task
    cdef bint stopped

    cdef int describe(self, x, rows, Py_ssize_t cost, threads) except -1
    cdef void do_column(
        self, Py_ssize_t j, double* values, Py_ssize_t count, double* spare, int worker
    ) noexcept nogil
