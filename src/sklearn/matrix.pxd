cimport cython
from libc.stdint cimport uint16_t, uint8_t

from ..arrays.block cimport Block, BlockView, Operand, Runs
from ..runtime.job cimport Scratch
from ..runtime.numpy_api cimport ndarray

# Some rows and columns of a matrix, which fit a buffer.
cdef struct Rectangle:
    Py_ssize_t row
    Py_ssize_t column
    Py_ssize_t height
    Py_ssize_t width
    bint by_column  # the loops take each column as a line, and otherwise each row


@cython.final
cdef class FloatMatrix:
    cdef const double[:, :] doubles  # two of these three are None
    cdef const float[:, :] floats
    cdef const uint16_t[:, :] halves
    cdef Py_ssize_t rows, columns, row_stride, column_stride
    cdef bint rows_first  # a row's values lie closer together than a column's, as in C order
    cdef Operand operand
    cdef Runs no_runs
    cdef double overflow  # the least magnitude that its type rounds to infinity
    cdef double rounding  # and the most that it rounds away, as a share of a value

    cdef uint8_t* address(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil
    cdef double rounded(self, double value) noexcept nogil
    cdef Block block_of(self, Rectangle part) noexcept nogil
    cdef BlockView view(self, Rectangle part, double* buffer) noexcept nogil
    cdef void request(self, Rectangle part, Py_ssize_t share, Py_ssize_t shares) noexcept nogil
    cdef BlockView read(self, Rectangle part, Scratch* s) noexcept nogil
    cdef void write(self, Rectangle part, BlockView values, Scratch* s) noexcept nogil


cdef FloatMatrix writable_like(ndarray out, ndarray x)
