# An array of any shape, type and strides, as the kernels address it.
from libc.stdint cimport uint8_t, uintptr_t
from libc.string cimport memcpy

from .platform cimport PREFETCH_BYTES, Ahead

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
    char kind  # NumPy's dtype.kind, which is "V" for bfloat16
    bint swapped
    bint native  # aligned float32 or float64 in this machine's byte order
    Role role

# A block as the loops see it: lines of adjacent float32 or float64 values.
cdef struct BlockView:
    void* values
    bint is_float32
    Py_ssize_t stride  # from line to line, in values
    Ahead ahead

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
    Py_ssize_t to_next[<int>ROLES]  # the way to the block that is likely to follow


cdef inline Ahead ahead_of(const Operand* array, const Block* block, int lines) noexcept nogil:
    """For a loop that takes so many `lines` side by side: a little way on, or in short, separate
    lines the same place in the next block."""
    cdef Py_ssize_t size = block.length * array.itemsize
    cdef Py_ssize_t way = PREFETCH_BYTES if lines == 1 else 2 * PREFETCH_BYTES
    if block.lines > 1 and block.line_stride[<int>array.role] != size:
        if block.across and size * block.lines > 4 * way:
            way = max(lines, way // size) * block.line_stride[<int>array.role]
        else:
            way = block.to_next[<int>array.role]
    return Ahead(<uintptr_t>address_of(array, block, 0, 0) + way, 0)


cdef inline bint fits_float32(const Operand* array) noexcept nogil:
    return array.itemsize <= (4 if array.kind == c'f' else 2)


cdef inline bint is_wide_integer(const Operand* array) noexcept nogil:
    return array.itemsize == 8 and array.kind != c'f'


cdef inline uint8_t* address_of(
    const Operand* array, const Block* block, Py_ssize_t line, Py_ssize_t position
) noexcept nogil:
    cdef int role = array.role
    return array.data + (
        block.offset[role] + line * block.line_stride[role] + position * block.step[role]
    )


cdef inline BlockView view_of(const Operand* array, const Block* block, int lines) noexcept nogil:
    return BlockView(
        address_of(array, block, 0, 0),
        array.itemsize == 4,
        block.line_stride[<int>array.role] >> (2 if array.itemsize == 4 else 3)
        if block.lines > 1 else block.length,
        ahead_of(array, block, lines),
    )


cdef inline BlockView view_in(double* buffer, bint is_float32, const Block* block) noexcept nogil:
    """A buffer is in cache, so its prefetches all go to one line."""
    return BlockView(buffer, is_float32, block.length, Ahead(<uintptr_t>buffer, 30))


cdef inline Ahead next_block(
    const Operand* array, const Block* block, BlockView copy
) noexcept nogil:
    """While a loop works on the copy of a block, memory can deliver the next, if it has no gaps."""
    cdef Py_ssize_t size = array.itemsize, times = (4 if copy.is_float32 else 8) // size
    cdef Py_ssize_t line = block.line_stride[<int>array.role], step = block.step[<int>array.role]
    if not (
        step == size and (block.lines == 1 or line == block.length * size)
        or line == size and step == block.lines * size
    ):
        return copy.ahead
    return Ahead(
        <uintptr_t>address_of(array, block, 0, 0) + block.to_next[<int>array.role],
        (times > 1) + (times > 2),
    )


cdef inline Block along_features(const Block* block) noexcept nogil:
    """The same values, with one feature to a line."""
    cdef Block turned = block[0]
    if block.across:
        turned.across, turned.lines, turned.length = False, block.length, block.lines
        memcpy(turned.line_stride, block.step, sizeof(block.step))
        memcpy(turned.step, block.line_stride, sizeof(block.step))
    return turned
