# An array of any shape, type and strides, as the kernels address it.
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from .platform cimport PREFETCH_BYTES, lines_ahead

cdef enum Role:
    DATA
    OUT
    MASK
    WEIGHTS
    FEATURE  # not an array: the position in the per-feature tables
    ROLES

cdef struct Operand:
    uint8_t* data  # element [0, ..., 0]
    Py_ssize_t itemsize
    char kind  # NumPy's dtype.kind
    bint swapped
    bint native  # aligned float32 or float64 in this machine's byte order
    Role role

# A block as the loops see it: lines of adjacent float32 or float64 values.
cdef struct BlockView:
    void* values
    bint is_float32  # float32
    Py_ssize_t stride  # from line to line, in values

# A rectangle of examples and features: `lines` lines of `length` values. Strides are in bytes.
cdef struct Block:
    bint across  # a line is one example's features; otherwise it is a run of one feature
    Py_ssize_t examples
    Py_ssize_t features
    Py_ssize_t lines
    Py_ssize_t length
    Py_ssize_t offset[<int>ROLES]
    Py_ssize_t line_stride[<int>ROLES]
    Py_ssize_t step[<int>ROLES]


cdef inline Py_ssize_t bytes_ahead(
    const Block* block, Py_ssize_t line_stride, Py_ssize_t itemsize
) noexcept nogil:
    """How far to prefetch in a block whose lines start `line_stride` bytes apart."""
    if block.across and line_stride != block.length * itemsize:
        return lines_ahead(block.length * itemsize) * line_stride
    return PREFETCH_BYTES


cdef inline bint is_wide_integer(const Operand* array) noexcept nogil:
    return array.itemsize == 8 and array.kind != c'f'


cdef inline uint8_t* address_of(
    const Operand* array, const Block* block, Py_ssize_t line, Py_ssize_t position
) noexcept nogil:
    cdef int role = array.role
    return array.data + (
        block.offset[role] + line * block.line_stride[role] + position * block.step[role]
    )


cdef inline BlockView view_of(
    const Operand* array, const Block* block, bint direct, double* buffer
) noexcept nogil:
    if not direct:
        return BlockView(buffer, False, block.length)
    return BlockView(
        address_of(array, block, 0, 0),
        array.itemsize == 4,
        block.line_stride[<int>array.role] // array.itemsize if block.lines > 1 else block.length,
    )


cdef inline Block along_features(const Block* block) noexcept nogil:
    """The same values, with one feature to a line."""
    cdef Block turned = block[0]
    if block.across:
        turned.across, turned.lines, turned.length = False, block.length, block.lines
        memcpy(turned.line_stride, block.step, sizeof(block.step))
        memcpy(turned.step, block.line_stride, sizeof(block.step))
    return turned
