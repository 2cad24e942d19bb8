# Reads and writes a matrix of float16, float32 or float64 with any strides, a rectangle at a time.
#
# The jobs here choose their own rectangles, and so are no DenseJob. Its blocks follow the memory,
# but a curve needs long lines of one feature in any layout, and a norm needs whole rows.
cimport cython
from libc.math cimport frexp, ldexp, rint
from libc.stdint cimport uint8_t, uintptr_t

from ..arrays.block cimport DATA, Block, BlockView, Operand, ShortAxis, view_in, view_of
from ..runtime.job cimport Scratch, active_loops
from ..runtime.loop_table cimport LINES_AT_ONCE
from ..runtime.numpy_api cimport PyArray_ISWRITEABLE, _import_array, ndarray, set_operand
from ..runtime.platform cimport Ahead, magnitude, prefetch_range
from ..scaling.formula cimport overflow_of

_import_array()

# Some rows and columns of a matrix, which fit a buffer.
cdef struct Rectangle:
    Py_ssize_t row
    Py_ssize_t column
    Py_ssize_t height
    Py_ssize_t width
    bint by_column  # The loops take each column as a line, and otherwise each row.


@cython.final
cdef class FloatMatrix:
    cdef const uint8_t[:, :] first_bytes  # of each value, so that one view serves all types
    cdef Py_ssize_t rows, columns, row_stride, column_stride
    cdef bint row_major  # A row's values lie closer together than a column's.
    cdef int precision  # of its type, in bits
    cdef double overflow  # the least magnitude that its type rounds to infinity
    cdef Operand operand
    cdef ShortAxis no_short_axis

    def __init__(self, ndarray x):
        set_operand(&self.operand, x, DATA)
        if self.operand.kind != c'f' or self.operand.swapped or self.operand.itemsize > 8:
            raise TypeError("expected floats of at most 64 bits, in this machine's byte order")
        self.first_bytes = x.getfield("u1")
        self.rows, self.columns = x.shape
        self.row_stride, self.column_stride = x.strides
        self.row_major = magnitude(self.row_stride) > magnitude(self.column_stride)
        self.precision = {2: 11, 4: 24, 8: 53}[self.operand.itemsize]
        self.overflow = overflow_of(&self.operand)
        self.no_short_axis.length = 1

    cdef uint8_t* address(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        return <uint8_t*>&self.first_bytes[row, column]

    cdef double rounded(self, double value) noexcept nogil:
        """Round a value to the precision of the matrix's type."""
        cdef int exponent
        if self.operand.itemsize == 8:
            return value
        value = frexp(value, &exponent)
        return ldexp(rint(ldexp(value, self.precision)), exponent - self.precision)

    cdef Block block_of(self, Rectangle part) noexcept nogil:
        cdef Block block
        cdef int role = <int>DATA
        block.row_major = not part.by_column
        block.examples, block.features = part.height, part.width
        block.lines = part.width if part.by_column else part.height
        block.length = part.height if part.by_column else part.width
        block.line_stride[role] = self.column_stride if part.by_column else self.row_stride
        block.step[role] = self.row_stride if part.by_column else self.column_stride
        block.offset[role] = self.address(part.row, part.column) - self.operand.data
        block.to_next[role] = LINES_AT_ONCE * block.line_stride[role]  # where the loops prefetch
        block.short_axis = block.line_short_axis = &self.no_short_axis
        self.address(part.row + part.height - 1, part.column + part.width - 1)  # checks the bounds
        return block

    cdef BlockView view(self, Rectangle part, double* buffer) noexcept nogil:
        """Return the rectangle itself if the loops can work on it, and otherwise the buffer."""
        cdef Block block = self.block_of(part)
        cdef bint adjacent = block.length == 1 or block.step[<int>DATA] == self.operand.itemsize
        if self.operand.native and adjacent:
            return view_of(&self.operand, &block)
        return view_in(buffer, self.operand.itemsize < 8, &block)

    cdef void prefetch_share(self, Rectangle part, Py_ssize_t j, Py_ssize_t n) noexcept nogil:
        """Prefetch the jth of n shares of the rectangle, if each row's values are adjacent."""
        cdef Py_ssize_t i, size = self.operand.itemsize
        cdef uintptr_t first = <uintptr_t>self.address(part.row, part.column)
        if self.column_stride == size:
            for i in range(part.height * j // n, part.height * (j + 1) // n):
                prefetch_range(Ahead(first + i * self.row_stride, 0), 0, part.width * size)

    cdef BlockView read(self, Rectangle part, Scratch* scratch) noexcept nogil:
        cdef BlockView values = self.view(part, scratch.buffers.values)
        cdef Block block = self.block_of(part)
        if values.values == scratch.buffers.values:
            active_loops().gather(&self.operand, &block, values, scratch.buffers.spare)
        return values

    cdef void write(self, Rectangle part, BlockView results, Scratch* scratch) noexcept nogil:
        """Copy the results into the matrix, if `view` has placed them in the buffer for results."""
        cdef Block block = self.block_of(part)
        if results.values == scratch.buffers.results:
            active_loops().scatter(&self.operand, &block, results, scratch.buffers.spare)


cdef FloatMatrix output_matrix(ndarray out, ndarray x):
    if out.shape != x.shape or out.dtype != x.dtype or not PyArray_ISWRITEABLE(out):
        raise ValueError("expected a writable out of the data's shape and type")
    return FloatMatrix(out)
