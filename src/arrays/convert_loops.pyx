# Converts whatever the loops cannot read or write where it lies, to and from a buffer of floats:
# float32 for the types that it holds exactly, and otherwise float64.
from libc.math cimport NAN
from libc.stdint cimport (
    int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t, uintptr_t,
)
from libc.string cimport memcpy, memset

from ..runtime.loop_table cimport CONVERTED_AT_ONCE, MIN_LINE, Loops, loops_in
from ..runtime.platform cimport (
    NO_PREFETCH, SIMD_NAME, Ahead, fill, prefetch_range, real, swapped_16, swapped_32, swapped_64,
)
from .block cimport (
    Block, BlockView, Operand, ShortAxis, address_of, ahead_of, as_column_major, count_masked,
    fits_float32, has_jumps, line_in, start_of, transposed_block, view_in,
)
from .halves cimport (
    HAS_F16C, float_of, from_half, narrow_8, rounded_to_odd, to_bfloat16, to_half, widen_8,
)
from .strides cimport Matrix, move_matrix

ctypedef fused number:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

# One axis of a block, with its strides in the array and in a buffer.
cdef struct Extent:
    Py_ssize_t size
    Py_ssize_t in_array
    Py_ssize_t in_buffer

# The two axes of a side. The `main` one goes to `move_matrix`, once for each position on the other.
cdef struct Side:
    Extent main
    Extent other

# A block as lines of adjacent items: where they lie, or else in a spare buffer.
cdef struct Lines:
    uint8_t* start
    Py_ssize_t stride  # The bytes from one line to the next.
    Py_ssize_t count
    Py_ssize_t length
    Ahead ahead
    bint moved  # They are in the buffer, and the caller must move them to or from there.


cdef inline number item_at(const number* items, Py_ssize_t j) noexcept nogil:
    """Read an item, which need not be aligned."""
    cdef number item
    memcpy(&item, <const char*>items + j * sizeof(number), sizeof(number))
    return item


cdef inline void widen_integers(real* to, const number* items, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        to[j] = <real>item_at(items, j)


cdef void widen(const Operand* array, void* to, const void* items, Py_ssize_t n) noexcept nogil:
    """Convert n adjacent items of the array's type, in this machine's byte order, to floats."""
    cdef Py_ssize_t j, size = array.itemsize
    cdef float* floats = <float*>to
    cdef bint is_signed = array.kind == c'i'
    if array.kind == c'f' and size > 2:
        if to != items:
            memcpy(to, items, n * size)
    elif HAS_F16C and array.kind == c'f' and n >= 8:
        for j in range(0, n - 8, 8):
            widen_8(floats + j, <const char*>items + 2 * j)
        widen_8(floats + n - 8, <const char*>items + 2 * (n - 8))
    elif array.kind == c'f':
        for j in range(n):
            floats[j] = from_half(item_at(<const uint16_t*>items, j))
    elif array.kind == c'V':
        for j in range(n):
            floats[j] = float_of(<uint32_t>item_at(<const uint16_t*>items, j) << 16)
    elif array.kind == c'b':
        for j in range(n):
            floats[j] = min((<const uint8_t*>items)[j], 1)
    elif size == 1 and is_signed:
        widen_integers(floats, <const int8_t*>items, n)
    elif size == 1:
        widen_integers(floats, <const uint8_t*>items, n)
    elif size == 2 and is_signed:
        widen_integers(floats, <const int16_t*>items, n)
    elif size == 2:
        widen_integers(floats, <const uint16_t*>items, n)
    elif size == 4 and is_signed:
        widen_integers(<double*>to, <const int32_t*>items, n)
    elif size == 4:
        widen_integers(<double*>to, <const uint32_t*>items, n)
    elif is_signed:
        widen_integers(<double*>to, <const int64_t*>items, n)
    else:
        widen_integers(<double*>to, <const uint64_t*>items, n)


cdef void narrow(
    const Operand* array, uint16_t* to, const void* values, bint is_float32, Py_ssize_t n
) noexcept nogil:
    """Round at most CONVERTED_AT_ONCE values to float16 or bfloat16."""
    cdef float odd[CONVERTED_AT_ONCE]
    cdef const float* floats = <const float*>values
    cdef Py_ssize_t j
    if not is_float32:
        floats = odd
        for j in range(n):
            odd[j] = rounded_to_odd((<const double*>values)[j])
    if array.kind == c'V':
        for j in range(n):
            to[j] = to_bfloat16(floats[j])
    elif HAS_F16C and n >= 8:
        for j in range(0, n - 8, 8):
            narrow_8(to + j, floats + j)
        narrow_8(to + n - 8, floats + n - 8)
    else:
        for j in range(n):
            to[j] = to_half(floats[j])


cdef void swap_bytes(void* to, const void* items, Py_ssize_t n, Py_ssize_t size) noexcept nogil:
    """Copy items with their bytes reversed. `to` is aligned, and does not overlap them."""
    cdef Py_ssize_t j
    if size == 2:
        for j in range(n):
            (<uint16_t*>to)[j] = swapped_16(item_at(<const uint16_t*>items, j))
    elif size == 4:
        for j in range(n):
            (<uint32_t*>to)[j] = swapped_32(item_at(<const uint32_t*>items, j))
    else:
        for j in range(n):
            (<uint64_t*>to)[j] = swapped_64(item_at(<const uint64_t*>items, j))


cdef inline Side side_of(
    Extent whole, const ShortAxis* short_axis, const Operand* array
) noexcept nogil:
    """Split a side of a block into its axes. The main one is that whose items are adjacent in the
    array, or else the longer."""
    cdef Py_ssize_t n = short_axis.length, jump = short_axis.jump[<int>array.role]
    if jump == 0 or whole.size <= n:
        return Side(whole, Extent(1, 0, 0))
    cdef Extent inner = Extent(n, whole.in_array, whole.in_buffer)
    cdef Extent outer = Extent(whole.size // n, n * whole.in_array + jump, n * whole.in_buffer)
    if inner.in_array == array.itemsize or n > outer.size:
        return Side(inner, outer)
    return Side(outer, inner)


cdef void move_block(
    const Operand* array, const Block* block, void* buffer, bint to_buffer
) noexcept nogil:
    """Copy a block's items as they are, to or from a buffer that has them line after line."""
    cdef Py_ssize_t i, j, size = array.itemsize
    cdef Extent lines = Extent(block.lines, block.line_stride[<int>array.role], block.length * size)
    cdef Extent line = Extent(block.length, block.step[<int>array.role], size)
    cdef Side down = side_of(lines, block.line_short_axis, array)
    cdef Side right = side_of(line, block.short_axis, array)
    cdef Matrix to, source
    if right.main.in_array == right.main.in_buffer == size:  # Adjacent items move as one.
        size *= right.main.size
        right = Side(right.other, Extent(1, 0, 0))
    for i in range(down.other.size):
        for j in range(right.other.size):
            source = Matrix(
                start_of(array, block) + i * down.other.in_array + j * right.other.in_array,
                down.main.in_array, right.main.in_array,
            )
            to = Matrix(
                <uint8_t*>buffer + i * down.other.in_buffer + j * right.other.in_buffer,
                down.main.in_buffer, right.main.in_buffer,
            )
            if not to_buffer:
                to, source = source, to
            move_matrix(to, source, down.main.size, right.main.size, size)


cdef void transpose_buffer(void* to, BlockView source, Py_ssize_t lines) noexcept nogil:
    cdef Py_ssize_t size = 4 if source.is_float32 else 8
    move_matrix(
        Matrix(<uint8_t*>to, size, lines * size),
        Matrix(<uint8_t*>source.values, source.stride * size, size), lines, source.stride, size,
    )


cdef inline bint converts_transposed(const Operand* array, const Block* block) noexcept nogil:
    """Tell whether the items are small, and adjacent from line to line. Floats are quicker to
    transpose, so such a block is converted in the order in which it lies."""
    cdef Py_ssize_t size = array.itemsize, role = array.role
    cdef bint is_transposed = block.line_stride[role] == size and block.step[role] != size
    return size < 4 and block.lines > 3 and is_transposed


cdef Lines lines_of(const Operand* array, const Block* block, void* spare) noexcept nogil:
    cdef Py_ssize_t size = array.itemsize, n = block.length, role = array.role
    cdef bint is_adjacent = (n == 1 or block.step[role] == size) and not has_jumps(array, block)
    cdef bint is_packed = block.lines == 1 or block.line_stride[role] == n * size
    cdef Lines lines = Lines(
        start=start_of(array, block), stride=block.line_stride[role], count=block.lines, length=n,
        ahead=ahead_of(array, block), moved=False,
    )
    # Short lines are quicker to copy together first than to convert one by one.
    if not is_adjacent or (n < MIN_LINE and not is_packed):
        lines.moved = True
        lines.start = <uint8_t*>spare
        lines.ahead = Ahead(<uintptr_t>spare, NO_PREFETCH)
    if is_packed or lines.moved:
        lines.count, lines.length = 1, block.lines * n
    return lines


cdef void gather(
    const Operand* source, const Block* block, BlockView buffer, void* spare
) noexcept nogil:
    """Convert a block of any type and strides into the buffer, line after line."""
    cdef uint64_t swapped[CONVERTED_AT_ONCE]
    cdef Py_ssize_t line, start, n, size = source.itemsize, width = 4 if buffer.is_float32 else 8
    # Floats that need no conversion go straight to the buffer.
    cdef bint as_is = source.kind == c'f' and size == width and not source.swapped
    cdef char* to = <char*>buffer.values
    cdef const void* items
    cdef Block other
    if converts_transposed(source, block):
        other = transposed_block(block)
        gather(source, &other, view_in(<double*>spare, buffer.is_float32, &other), spare=to)
        transpose_buffer(to, view_in(<double*>spare, buffer.is_float32, &other), other.lines)
        return
    cdef Lines lines = lines_of(source, block, buffer.values if as_is else spare)
    if lines.moved:
        move_block(source, block, lines.start, to_buffer=True)
        if as_is:
            return
    for line in range(lines.count):
        start = 0
        while start < lines.length:
            n = min(<Py_ssize_t>CONVERTED_AT_ONCE, lines.length - start)
            items = lines.start + line * lines.stride + start * size
            prefetch_range(lines.ahead, line * lines.stride + start * size, n * size)
            if source.swapped:
                swap_bytes(swapped, items, n, size)
                items = &swapped[0]
            widen(source, to, items, n)
            start += n
            to += n * width


cdef void scatter(
    const Operand* target, const Block* block, BlockView buffer, void* spare
) noexcept nogil:
    """Write the buffer to a block of the target. Its floats are those of the target, unless
    that has two-byte ones."""
    cdef uint64_t swapped[CONVERTED_AT_ONCE]
    cdef uint16_t halves[CONVERTED_AT_ONCE]
    cdef Py_ssize_t line, start, n, size = target.itemsize, width = 4 if buffer.is_float32 else 8
    cdef bint as_is = size == width and not target.swapped
    cdef const char* values = <const char*>buffer.values
    cdef const void* items
    cdef Block other
    if converts_transposed(target, block):
        other = transposed_block(block)
        transpose_buffer(spare, buffer, block.lines)
        scatter(target, &other, view_in(<double*>spare, buffer.is_float32, &other), buffer.values)
        return
    cdef Lines lines = lines_of(target, block, buffer.values if as_is else spare)
    if lines.moved and as_is:
        lines.count = 0  # The buffer needs only to be moved.
    for line in range(lines.count):
        start = 0
        while start < lines.length:
            n = min(<Py_ssize_t>CONVERTED_AT_ONCE, lines.length - start)
            items = values
            prefetch_range(lines.ahead, line * lines.stride + start * size, n * size)
            if size == 2:
                narrow(target, halves, values, buffer.is_float32, n)
                items = &halves[0]
            if target.swapped:
                swap_bytes(swapped, items, n, size)
                items = &swapped[0]
            memcpy(lines.start + line * lines.stride + start * size, items, n * size)
            start += n
            values += n * width
    if lines.moved:
        move_block(target, block, lines.start, to_buffer=False)


cdef void gather_weights(
    const Operand* weights, const Block* block, double* buffer, void* spare
) noexcept nogil:
    """Put a block's weights in the buffer, as float64: one for each example, or if the block is
    row-major, one for each value."""
    cdef Block line = as_column_major(block)
    cdef Py_ssize_t i, copies = block.features if block.row_major else 1, n = block.examples
    cdef bint is_float32 = fits_float32(weights)
    cdef double* converted = <double*>spare
    cdef double weight
    line.lines = 1
    gather(weights, &line, view_in(converted, is_float32, &line), buffer)
    if copies == 1 and not is_float32:
        memcpy(buffer, converted, n * sizeof(double))
        return
    for i in range(n):
        weight = (<float*>converted)[i] if is_float32 else converted[i]
        if copies > 8:
            fill(buffer + i * copies, copies, weight)
        else:  # A constant count needs no loop, and the next example overwrites the excess.
            fill(buffer + i * copies, 8, weight)


cdef void repeat_flags(const Operand* mask, const Block* block, uint8_t* buffer) noexcept nogil:
    """Gather a mask that has one flag for each line, or for each pass along a line's short axis.
    It may write 32 bytes beyond the block."""
    cdef Py_ssize_t line, at, jump = block.short_axis.jump[<int>mask.role]
    cdef Py_ssize_t length = block.short_axis.length if jump else block.length
    cdef const uint8_t* flag
    cdef uint8_t* end = buffer
    cdef Block block_copy = block[0]  # The compiler knows that no store changes these two.
    cdef Operand mask_copy = mask[0]
    for line in range(block_copy.lines):
        flag = address_of(&mask_copy, &block_copy, line, 0)
        end += block_copy.length
        while buffer < end:
            at = 0
            while at < length:
                memset(buffer + at, flag[0], 32)
                at += 32
            buffer, flag = buffer + length, flag + jump


cdef const uint8_t* gather_mask(
    const Operand* mask, const Block* block, void* buffer
) noexcept nogil:
    """Return the block's flags one after another: where they lie, or else in the buffer."""
    if block.step[<int>mask.role] == 0:
        repeat_flags(mask, block, <uint8_t*>buffer)
        return <const uint8_t*>buffer
    cdef Lines lines = lines_of(mask, block, buffer)
    cdef Py_ssize_t line
    if lines.moved:
        move_block(mask, block, buffer, to_buffer=True)
    if lines.count == 1:
        return lines.start
    for line in range(lines.count):
        prefetch_range(lines.ahead, line * lines.stride, lines.length)
        memcpy(<char*>buffer + line * lines.length, lines.start + line * lines.stride, lines.length)
    return <const uint8_t*>buffer


cdef void mask_values(
    real* to, const real* x, BlockView view, const uint8_t* mask, const Block* block
) noexcept nogil:
    cdef Py_ssize_t line, j, lines = block.lines, length = block.length
    cdef real value
    if view.stride == length:  # One long loop vectorizes better than many short ones.
        lines, length = 1, lines * length
    for line in range(lines):
        for j in range(length):
            value = x[line * view.stride + j]
            to[j] = <real>NAN if mask[j] else value
        to, mask = to + length, mask + length


cdef void mask_with_nan(
    BlockView x, const uint8_t* mask, const Block* block, double* buffer
) noexcept nogil:
    """Copy the values to another buffer, with NaN under the mask."""
    if x.is_float32:
        mask_values(<float*>buffer, <const float*>x.values, x, mask, block)
    else:
        mask_values(buffer, <const double*>x.values, x, mask, block)


cdef Py_ssize_t keep_unmasked_lines(
    BlockView x, const uint8_t* flags, const Block* block, double* buffer
) noexcept nogil:
    """Copy the lines whose flag is 0 to another buffer, and return their number."""
    cdef Py_ssize_t line, kept = 0, size = block.length * (4 if x.is_float32 else 8)
    for line in range(block.lines):
        prefetch_range(x.ahead, <char*>line_in(x, line) - <char*>x.values, size)
        memcpy(<char*>buffer + kept * size, line_in(x, line), size)
        kept += flags[line] == 0  # A branch here could not be predicted.
    return kept


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.gather, loops.scatter, loops.gather_weights = gather, scatter, gather_weights
    loops.gather_mask, loops.mask_with_nan = gather_mask, mask_with_nan
    loops.keep_unmasked_lines, loops.count_masked = keep_unmasked_lines, count_masked
    return SIMD_NAME.decode()
