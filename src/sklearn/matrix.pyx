# A table of float16, float32 or float64 with any strides, as the drop-ins' own jobs take it.
cimport cython
from libc.math cimport frexp, ldexp, rint
from libc.stdint cimport uint8_t, uintptr_t

from ..arrays.block cimport DATA, Block, BlockView, view_in, view_of
from ..runtime.job cimport Scratch, active_loops
from ..runtime.loop_table cimport LINES_AT_ONCE
from ..runtime.numpy_api cimport PyArray_ISWRITEABLE, _import_array, ndarray, set_operand
from ..runtime.platform cimport Ahead, magnitude, prefetch_range
from ..scaling.formula cimport overflow_of

_import_array()


@cython.final
cdef class FloatMatrix:
    def __init__(self, ndarray x):
        set_operand(&self.operand, x, DATA)
        self.doubles, self.floats, self.halves = None, None, None
        if self.operand.kind != c'f' or self.operand.swapped:
            raise TypeError("expected floats in this machine's byte order")
        if self.operand.itemsize == 2:
            self.halves, self.rounding = x.view("u2"), 2.0**-11
        elif self.operand.itemsize == 4:
            self.floats, self.rounding = x, 2.0**-24
        elif self.operand.itemsize == 8:  # perhaps long double, as on Windows
            self.doubles, self.rounding = x.view("f8"), 2.0**-53
        else:
            raise TypeError("expected floats of at most 64 bits")
        self.overflow = overflow_of(&self.operand)
        self.rows, self.columns = x.shape
        self.row_stride, self.column_stride = x.strides
        self.rows_first = magnitude(self.row_stride) > magnitude(self.column_stride)
        self.no_runs.length = 1

    cdef uint8_t* address(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        if self.operand.itemsize == 8:
            return <uint8_t*>&self.doubles[row, column]
        if self.operand.itemsize == 4:
            return <uint8_t*>&self.floats[row, column]
        return <uint8_t*>&self.halves[row, column]

    cdef double rounded(self, double value) noexcept nogil:
        """To the precision of the matrix's type."""
        cdef int exponent, digits = 11 if self.operand.itemsize == 2 else 24
        if self.operand.itemsize == 8:
            return value
        value = frexp(value, &exponent)
        return ldexp(rint(ldexp(value, digits)), exponent - digits)

    cdef Block block_of(self, Rectangle part) noexcept nogil:
        cdef Block block
        cdef int own = <int>DATA
        block.across, block.examples, block.features = not part.by_column, part.height, part.width
        block.lines = part.width if part.by_column else part.height
        block.length = part.height if part.by_column else part.width
        block.line_stride[own] = self.column_stride if part.by_column else self.row_stride
        block.step[own] = self.row_stride if part.by_column else self.column_stride
        block.offset[own] = self.address(part.row, part.column) - self.operand.data
        block.to_next[own] = LINES_AT_ONCE * block.line_stride[own]  # where the loops prefetch
        block.runs = block.line_runs = &self.no_runs
        self.address(part.row + part.height - 1, part.column + part.width - 1)  # checks the bounds
        return block

    cdef BlockView view(self, Rectangle part, double* buffer) noexcept nogil:
        """The rectangle itself if the loops can work on it, and otherwise room in the buffer."""
        cdef Block block = self.block_of(part)
        cdef bint adjacent = block.length == 1 or block.step[<int>DATA] == self.operand.itemsize
        if self.operand.native and adjacent:
            return view_of(&self.operand, &block)
        return view_in(buffer, self.operand.itemsize < 8, &block)

    cdef void request(self, Rectangle part, Py_ssize_t share, Py_ssize_t shares) noexcept nogil:
        """Prefetch a share of the rectangle, if its rows are adjacent values."""
        cdef Py_ssize_t i, size = self.operand.itemsize
        cdef uintptr_t first = <uintptr_t>self.address(part.row, part.column)
        if self.column_stride == size:
            for i in range(part.height * share // shares, part.height * (share + 1) // shares):
                prefetch_range(Ahead(first + i * self.row_stride, 0), 0, part.width * size)

    cdef BlockView read(self, Rectangle part, Scratch* s) noexcept nogil:
        cdef BlockView values = self.view(part, s.buffers.values)
        cdef Block block = self.block_of(part)
        if values.values == s.buffers.values:
            active_loops().gather(&self.operand, &block, values, s.buffers.spare)
        return values

    cdef void write(self, Rectangle part, BlockView values, Scratch* s) noexcept nogil:
        """Finish with a `view` that was given the buffer for results."""
        cdef Block block = self.block_of(part)
        if values.values == s.buffers.results:
            active_loops().scatter(&self.operand, &block, values, s.buffers.spare)


cdef FloatMatrix writable_like(ndarray out, ndarray x):
    if out.shape != x.shape or out.dtype != x.dtype or not PyArray_ISWRITEABLE(out):
        raise ValueError("expected a writable out of the data's shape and type")
    return FloatMatrix(out)
