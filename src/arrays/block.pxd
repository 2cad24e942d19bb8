# An array of any shape, type and strides, as the kernels address it. arrays/plan.pxd says how it is
# cut into blocks.
from libc.stdint cimport uint8_t, uintptr_t
from libc.string cimport memcpy

from ..runtime.platform cimport PREFETCH_BYTES, STANDING_STILL, Ahead, ahead_by

# The arrays of a job. They have one shape, and are walked together.
cdef enum Role:
    DATA
    OUT
    MASK
    WEIGHTS
    FEATURE  # not an array: the position in the per-feature tables
    ROLES

cdef struct Operand:
    uint8_t* data  # element [0, ..., 0]
    uint8_t* start  # of all the memory that its elements lie in
    uint8_t* end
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
    void* memory  # the Memory that holds them, for the loops in scaling/; see runtime/memory.pxd

# A thread's buffers. Each has room for one block.
cdef struct Buffers:
    double* values
    double* results  # or the weights
    double* spare
    uint8_t* mask
    void* memory  # the Memory that holds them

# A side of a block may be made of two axes, if the inner one is short. Its places then come in runs
# of that axis' length: place i lies i * stride + i // length * jump bytes from the first.
cdef struct Runs:
    Py_ssize_t length  # 1 for a side of one axis
    Py_ssize_t jump[<int>ROLES]

# A rectangle of examples and features: `lines` lines of `length` values. Strides are in bytes.
cdef struct Block:
    bint across  # a line is one example's features; otherwise it is one feature's examples
    Py_ssize_t examples
    Py_ssize_t features
    Py_ssize_t lines
    Py_ssize_t length
    Py_ssize_t offset[<int>ROLES]  # of its first value, in each array
    Py_ssize_t line_stride[<int>ROLES]
    Py_ssize_t step[<int>ROLES]  # from value to value within a line
    const Runs* line_runs
    const Runs* runs  # within a line
    Py_ssize_t to_next[<int>ROLES]  # from this block to the one that is likely to follow


cdef inline Py_ssize_t distance_to(
    Py_ssize_t place, const Py_ssize_t* stride, const Runs* runs, int role
) noexcept nogil:
    """From the start of a side to one of its places."""
    if runs.jump[role] == 0:
        return place * stride[role]
    return place * stride[role] + place // runs.length * runs.jump[role]


cdef inline uint8_t* start_of(const Operand* array, const Block* block) noexcept nogil:
    return array.data + block.offset[<int>array.role]


cdef inline bint has_jumps(const Operand* array, const Block* block) noexcept nogil:
    return block.runs.jump[<int>array.role] != 0 or block.line_runs.jump[<int>array.role] != 0


cdef inline Ahead ahead_of(const Operand* array, const Block* block) noexcept nogil:
    """Where a loop over the block should prefetch.

    Usually that is a fixed distance on. If the lines have gaps between them, it would point into
    a gap, so it is the same place in a later line, or else in the next block.
    """
    cdef Py_ssize_t size = block.length * array.itemsize
    cdef Py_ssize_t line_stride = block.line_stride[<int>array.role]
    cdef Py_ssize_t distance = PREFETCH_BYTES
    if block.lines > 1 and line_stride != size:  # 1.5x as fast on 10,000 x 3,000 float64
        if block.across and size * block.lines > 4 * distance:  # 1.3x, in transforming those
            distance = max(1, distance // size) * line_stride
        else:
            distance = block.to_next[<int>array.role]
    return Ahead(<uintptr_t>start_of(array, block) + distance, 0)


cdef inline bint fits_float32(const Operand* array) noexcept nogil:
    return array.itemsize <= (4 if array.kind == c'f' else 2)


cdef inline uint8_t* address_of(
    const Operand* array, const Block* block, Py_ssize_t line, Py_ssize_t position
) noexcept nogil:
    return start_of(array, block) + (
        distance_to(line, block.line_stride, block.line_runs, array.role)
        + distance_to(position, block.step, block.runs, array.role)
    )


cdef inline BlockView view_of(const Operand* array, const Block* block) noexcept nogil:
    """The block where it lies, in an array of native floats."""
    cdef Py_ssize_t stride = block.line_stride[<int>array.role] >> (2 if array.itemsize == 4 else 3)
    return BlockView(
        values=start_of(array, block),
        is_float32=array.itemsize == 4,
        stride=stride if block.lines > 1 else block.length,
        ahead=ahead_of(array, block),
        memory=NULL,
    )


cdef inline BlockView view_in(double* buffer, bint is_float32, const Block* block) noexcept nogil:
    """The block as a buffer holds it. That is in cache, so its prefetches stay in one place."""
    cdef Ahead ahead = Ahead(<uintptr_t>buffer, STANDING_STILL)
    return BlockView(buffer, is_float32, block.length, ahead, memory=NULL)


cdef inline BlockView view_in_buffers(
    const Buffers* buffers, double* buffer, bint is_float32, const Block* block
) noexcept nogil:
    """As `view_in`, for one of a thread's buffers."""
    cdef BlockView view = view_in(buffer, is_float32, block)
    view.memory = buffers.memory
    return view


cdef inline void* line_in(BlockView view, Py_ssize_t line) noexcept nogil:
    return <char*>view.values + line * view.stride * (4 if view.is_float32 else 8)


cdef inline BlockView advanced(BlockView view, Py_ssize_t values) noexcept nogil:
    """The view from so many values on."""
    cdef Py_ssize_t distance = values * (4 if view.is_float32 else 8)
    view.values = <char*>view.values + distance
    view.ahead = ahead_by(view.ahead, distance)
    return view


cdef inline bint is_compact(const Operand* array, const Block* block) noexcept nogil:
    """Whether the block runs forwards through memory, and its gaps are no more than its values."""
    cdef uint8_t* last = address_of(array, block, block.lines - 1, block.length - 1)
    cdef Py_ssize_t size = block.lines * block.length * array.itemsize
    return size <= last + array.itemsize - start_of(array, block) <= 2 * size


cdef inline Ahead copy_ahead(
    const Operand* array, const Block* block, BlockView copy, Py_ssize_t distance
) noexcept nogil:
    """Where to prefetch while a loop works on the `copy` of a block: so far on in the array, if the
    block is compact there."""
    # 1.3x as fast on a fit of 300,000 x 100 float64 that is masked or byte-swapped.
    cdef Py_ssize_t size = array.itemsize, width = 4 if copy.is_float32 else 8
    if not is_compact(array, block):
        return copy.ahead
    return Ahead(
        address=<uintptr_t>start_of(array, block) + distance,
        slowed=(width > size) + (width > 2 * size),
    )


cdef inline Ahead next_block(
    const Operand* array, const Block* block, BlockView copy
) noexcept nogil:
    return copy_ahead(array, block, copy, block.to_next[<int>array.role])


cdef inline Block turned(const Block* block) noexcept nogil:
    """The same values, with the lines running the other way."""
    cdef Block other = block[0]
    other.across, other.lines, other.length = not block.across, block.length, block.lines
    other.line_runs, other.runs = block.runs, block.line_runs
    memcpy(other.line_stride, block.step, sizeof(block.step))
    memcpy(other.step, block.line_stride, sizeof(block.step))
    return other


cdef inline Block along_features(const Block* block) noexcept nogil:
    """The same values, with one feature to a line."""
    return turned(block) if block.across else block[0]
