# An array of any shape, type and strides, as the kernels address it. plan.pxd says how it is cut
# into blocks.
from libc.stdint cimport uint16_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..runtime.platform cimport NO_PREFETCH, PREFETCH_BYTES, Ahead, ahead_by

# The arrays of a job. They have one shape, and are walked together.
cdef enum Role:
    DATA
    OUT
    MASK
    WEIGHTS
    FEATURE  # This is no array, but the position in the tables that have a column for each feature.
    ROLES

cdef struct Operand:
    uint8_t* data  # The address of element [0, ..., 0].
    uint8_t* start  # All its elements lie from here up to `end`.
    uint8_t* end
    Py_ssize_t itemsize
    char kind  # NumPy's dtype.kind, which is "V" for bfloat16.
    bint swapped
    bint native  # It holds aligned float32 or float64 in this machine's byte order.
    Role role

# A block as the loops see it: lines of adjacent float32 or float64 values.
cdef struct BlockView:
    void* values
    bint is_float32
    Py_ssize_t stride  # The number of values from one line to the next.
    Ahead ahead
    void* memory  # The Memory that holds them, for the loops in scaling/; see runtime/memory.pxd.

# A thread's buffers. Each has room for one block.
cdef struct Buffers:
    double* values
    double* results  # A fit keeps the weights here.
    double* spare
    uint8_t* mask
    void* memory  # The Memory that holds them.

# A side of a block may be made of two axes, if the inner one is short. Its stride is then that of
# the short axis, and a jump follows each pass along that axis: position i lies
# i * stride + i // length * jump bytes from the first.
cdef struct ShortAxis:
    Py_ssize_t length  # It is 1 for a side of one axis.
    Py_ssize_t jump[<int>ROLES]

# A rectangle of examples and features: `lines` lines of `length` values. Strides are in bytes.
cdef struct Block:
    bint row_major  # A line is one example's features. Otherwise it is one feature's examples.
    Py_ssize_t examples
    Py_ssize_t features
    Py_ssize_t lines
    Py_ssize_t length
    Py_ssize_t offset[<int>ROLES]  # Where its first value lies in each array.
    Py_ssize_t line_stride[<int>ROLES]
    Py_ssize_t step[<int>ROLES]  # The stride within a line.
    const ShortAxis* line_short_axis  # This goes with `line_stride`, and the next with `step`.
    const ShortAxis* short_axis
    Py_ssize_t to_next[<int>ROLES]  # The distance to the block that is likely to follow.


cdef inline Py_ssize_t distance_to(
    Py_ssize_t position, const Py_ssize_t* stride, const ShortAxis* short_axis, int role
) noexcept nogil:
    """Return the distance from the start of a side to a position on it."""
    if short_axis.jump[role] == 0:
        return position * stride[role]
    return position * stride[role] + position // short_axis.length * short_axis.jump[role]


cdef inline uint8_t* start_of(const Operand* array, const Block* block) noexcept nogil:
    return array.data + block.offset[<int>array.role]


cdef inline uint8_t* address_of(
    const Operand* array, const Block* block, Py_ssize_t line, Py_ssize_t position
) noexcept nogil:
    return start_of(array, block) + (
        distance_to(line, block.line_stride, block.line_short_axis, array.role)
        + distance_to(position, block.step, block.short_axis, array.role)
    )


cdef inline bint has_jumps(const Operand* array, const Block* block) noexcept nogil:
    cdef int role = array.role
    return block.short_axis.jump[role] != 0 or block.line_short_axis.jump[role] != 0


cdef inline bint fits_float32(const Operand* array) noexcept nogil:
    return array.itemsize <= (4 if array.kind == c'f' else 2)


cdef inline Ahead ahead_of(const Operand* array, const Block* block) noexcept nogil:
    """Return where a loop over the block should prefetch.

    Usually that is a fixed distance on. If the lines have gaps between them, it would point into
    a gap, so it is the same position in a later line, or else in the next block.
    """
    cdef Py_ssize_t line_bytes = block.length * array.itemsize
    cdef Py_ssize_t line_stride = block.line_stride[<int>array.role]
    cdef Py_ssize_t distance = PREFETCH_BYTES
    if block.lines > 1 and line_stride != line_bytes:
        if block.row_major and line_bytes * block.lines > 4 * distance:
            distance = max(1, distance // line_bytes) * line_stride
        else:
            distance = block.to_next[<int>array.role]
    return Ahead(<uintptr_t>start_of(array, block) + distance, 0)


cdef inline BlockView view_of(const Operand* array, const Block* block) noexcept nogil:
    """View the block where it lies, in an array of native floats."""
    cdef Py_ssize_t stride = block.line_stride[<int>array.role] >> (2 if array.itemsize == 4 else 3)
    return BlockView(
        values=start_of(array, block),
        is_float32=array.itemsize == 4,
        stride=stride if block.lines > 1 else block.length,
        ahead=ahead_of(array, block),
        memory=NULL,
    )


cdef inline BlockView view_in(double* buffer, bint is_float32, const Block* block) noexcept nogil:
    """View the block as a buffer holds it. That is in cache, so nothing is prefetched."""
    cdef Ahead ahead = Ahead(<uintptr_t>buffer, NO_PREFETCH)
    return BlockView(buffer, is_float32, block.length, ahead, memory=NULL)


cdef inline BlockView view_in_buffers(
    const Buffers* buffers, double* buffer, bint is_float32, const Block* block
) noexcept nogil:
    """View the block in one of a thread's buffers, so that the loops in scaling/ can take it."""
    cdef BlockView view = view_in(buffer, is_float32, block)
    view.memory = buffers.memory
    return view


cdef inline void* line_in(BlockView view, Py_ssize_t line) noexcept nogil:
    return <char*>view.values + line * view.stride * (4 if view.is_float32 else 8)


cdef inline BlockView advanced(BlockView view, Py_ssize_t values) noexcept nogil:
    """Return the view that starts so many values on."""
    cdef Py_ssize_t distance = values * (4 if view.is_float32 else 8)
    view.values = <char*>view.values + distance
    view.ahead = ahead_by(view.ahead, distance)
    return view


cdef inline Block transposed_block(const Block* block) noexcept nogil:
    """Return a block of the same values, whose lines go the other way."""
    cdef Block other = block[0]
    other.row_major = not block.row_major
    other.lines, other.length = block.length, block.lines
    other.line_short_axis, other.short_axis = block.short_axis, block.line_short_axis
    memcpy(other.line_stride, block.step, sizeof(block.step))
    memcpy(other.step, block.line_stride, sizeof(block.step))
    return other


cdef inline Block as_column_major(const Block* block) noexcept nogil:
    """Return a block of the same values, with one feature to a line."""
    return transposed_block(block) if block.row_major else block[0]


cdef inline Py_ssize_t count_masked(const uint8_t* mask, Py_ssize_t n) noexcept nogil:
    """Count the bytes of a mask that are not 0. A block has too few to overflow the count."""
    cdef Py_ssize_t i
    cdef uint16_t count = 0
    for i in range(n):
        count += mask[i] != 0
    return count
