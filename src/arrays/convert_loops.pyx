# Whatever the loops cannot read or write where it lies passes through a buffer of floats:
# float32 for the types that it holds exactly, and otherwise float64.
from libc.math cimport NAN
from libc.stdint cimport (
    int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t, uintptr_t,
)
from libc.string cimport memcpy, memset

from ..runtime.loop_table cimport CONVERT_SEGMENT, MIN_LINE, Loops, loops_in
from ..runtime.platform cimport (
    SIMD_NAME, STANDING_STILL, Ahead, fill, prefetch_range, real, swapped_16, swapped_32,
    swapped_64,
)
from .block cimport (
    Block, BlockView, Operand, address_of, ahead_of, along_features, fits_float32, has_jumps,
    line_in, start_of, turned, view_in,
)
from .halves cimport (
    HAS_F16C, float_of, from_half, narrow_8, rounded_to_odd, to_bfloat16, to_half, widen_8,
)
from .masks cimport count_masked
from .strides cimport Matrix, move_block, move_matrix

ctypedef fused number:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline number item_at(const number* items, Py_ssize_t j) noexcept nogil:
    """Items need not be aligned."""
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
    cdef float* narrow = <float*>to
    cdef bint is_signed = array.kind == c'i'
    if array.kind == c'f' and size > 2:
        if to != items:
            memcpy(to, items, n * size)
    elif HAS_F16C and array.kind == c'f' and n >= 8:  # with `narrow_8`, 2.1x as fast in cache
        for j in range(0, n - 8, 8):
            widen_8(narrow + j, <const char*>items + 2 * j)
        widen_8(narrow + n - 8, <const char*>items + 2 * (n - 8))
    elif array.kind == c'f':
        for j in range(n):
            narrow[j] = from_half(item_at(<const uint16_t*>items, j))
    elif array.kind == c'V':
        for j in range(n):
            narrow[j] = float_of(<uint32_t>item_at(<const uint16_t*>items, j) << 16)
    elif array.kind == c'b':
        for j in range(n):
            narrow[j] = min((<const uint8_t*>items)[j], 1)
    elif size == 1 and is_signed:
        widen_integers(narrow, <const int8_t*>items, n)
    elif size == 1:
        widen_integers(narrow, <const uint8_t*>items, n)
    elif size == 2 and is_signed:
        widen_integers(narrow, <const int16_t*>items, n)
    elif size == 2:
        widen_integers(narrow, <const uint16_t*>items, n)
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
    """Round at most CONVERT_SEGMENT values to float16 or bfloat16."""
    cdef float odd[CONVERT_SEGMENT]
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


# A block's items as lines of adjacent ones: where they lie, or else in a spare buffer.
cdef struct Lines:
    Matrix items
    Py_ssize_t count
    Py_ssize_t length
    Ahead ahead
    bint moved  # they are in the buffer, and the caller must move them to or from there


cdef void move(
    const Operand* array, const Block* block, void* buffer, bint to_buffer
) noexcept nogil:
    move_block(array, block, buffer, to_buffer)  # inlined here alone


cdef void turn(void* to, BlockView source, Py_ssize_t lines) noexcept nogil:
    """Transpose a buffer of so many lines into another."""
    cdef Py_ssize_t size = 4 if source.is_float32 else 8
    move_matrix(
        Matrix(<uint8_t*>to, size, lines * size),
        Matrix(<uint8_t*>source.values, source.stride * size, size), lines, source.stride, size,
    )


cdef inline bint converts_turned(const Operand* array, const Block* block) noexcept nogil:
    """Whether the items are small, and adjacent from line to line. Floats are quicker to transpose,
    so such a block is converted in its own order."""
    cdef Py_ssize_t size = array.itemsize, role = array.role
    return size < 4 and block.lines > 3 and block.line_stride[role] == size != block.step[role]


cdef Lines lines_of(const Operand* array, const Block* block, void* spare) noexcept nogil:
    cdef Py_ssize_t size = array.itemsize, n = block.length, role = array.role
    cdef Lines lines = Lines(
        items=Matrix(start_of(array, block), block.line_stride[role], block.step[role]),
        count=block.lines, length=n, ahead=ahead_of(array, block), moved=False,
    )
    cdef bint packed = block.lines == 1 or lines.items.line == n * size
    # Moving short lines together is 2x to 3x as fast on a fit of 3 columns out of 6.
    if has_jumps(array, block) or not (
        (n == 1 or lines.items.step == size) and (packed or n >= MIN_LINE)
    ):
        lines.items, lines.moved, packed = Matrix(<uint8_t*>spare, n * size, size), True, True
        lines.ahead = Ahead(<uintptr_t>spare, STANDING_STILL)
    if packed:
        lines.count, lines.length = 1, block.lines * n
    return lines


cdef void gather(
    const Operand* source, const Block* block, BlockView buffer, void* spare
) noexcept nogil:
    """Convert a block of any type and strides into the buffer, line after line."""
    cdef uint64_t swapped[CONVERT_SEGMENT]
    cdef Py_ssize_t line, start, n, size = source.itemsize, width = 4 if buffer.is_float32 else 8
    # Floats go straight to the buffer: with `scatter`, 1.2x as fast from C to Fortran order.
    cdef bint as_is = source.kind == c'f' and size == width and not source.swapped
    cdef char* to = <char*>buffer.values
    cdef const void* items
    cdef Block other
    if converts_turned(source, block):
        other = turned(block)
        gather(source, &other, view_in(<double*>spare, buffer.is_float32, &other), spare=to)
        turn(to, view_in(<double*>spare, buffer.is_float32, &other), other.lines)
        return
    cdef Lines lines = lines_of(source, block, buffer.values if as_is else spare)
    if lines.moved:
        move(source, block, lines.items.data, to_buffer=True)
        if as_is:
            return
    for line in range(lines.count):
        start = 0
        while start < lines.length:
            n = min(<Py_ssize_t>CONVERT_SEGMENT, lines.length - start)
            items = lines.items.data + line * lines.items.line + start * size
            prefetch_range(lines.ahead, line * lines.items.line + start * size, n * size)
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
    cdef uint64_t swapped[CONVERT_SEGMENT]
    cdef uint16_t halves[CONVERT_SEGMENT]
    cdef Py_ssize_t line, start, n, size = target.itemsize, width = 4 if buffer.is_float32 else 8
    cdef bint as_is = size == width and not target.swapped
    cdef const char* values = <const char*>buffer.values
    cdef const void* items
    cdef Block other
    if converts_turned(target, block):
        other = turned(block)
        turn(spare, buffer, block.lines)
        scatter(target, &other, view_in(<double*>spare, buffer.is_float32, &other), buffer.values)
        return
    cdef Lines lines = lines_of(target, block, buffer.values if as_is else spare)
    if lines.moved and as_is:
        lines.count = 0  # the buffer needs only to be moved
    for line in range(lines.count):
        start = 0
        while start < lines.length:
            n, items = min(<Py_ssize_t>CONVERT_SEGMENT, lines.length - start), values
            # With those of `gather`, 1.25x as fast on a transform of 10,000 x 3,000 float16.
            prefetch_range(lines.ahead, line * lines.items.line + start * size, n * size)
            if size == 2:
                narrow(target, halves, values, buffer.is_float32, n)
                items = &halves[0]
            if target.swapped:
                swap_bytes(swapped, items, n, size)
                items = &swapped[0]
            memcpy(lines.items.data + line * lines.items.line + start * size, items, n * size)
            start += n
            values += n * width
    if lines.moved:
        move(target, block, lines.items.data, to_buffer=False)


cdef void gather_weights(
    const Operand* weights, const Block* block, double* buffer, void* spare
) noexcept nogil:
    """Put a block's weights in the buffer, as float64: one for each example, or if the block goes
    across the features, one for each value."""
    cdef Block line = along_features(block)
    cdef Py_ssize_t i, j, copies = block.features if block.across else 1, n = block.examples
    cdef bint is_float32 = fits_float32(weights)
    cdef double* own = <double*>spare
    line.lines = 1
    gather(weights, &line, view_in(own, is_float32, &line), buffer)
    if copies == 1 and not is_float32:  # 2.3x as fast on a weighted fit in Fortran order
        memcpy(buffer, own, n * sizeof(double))
        return
    for i in range(n):
        if copies > 8:
            fill(buffer + i * copies, copies, (<float*>own)[i] if is_float32 else own[i])
        else:  # always 8, as the next example overwrites the excess; 1.1x as fast on 2 features
            for j in range(8):
                buffer[i * copies + j] = (<float*>own)[i] if is_float32 else own[i]


cdef void repeat_flags(const Operand* mask, const Block* block, uint8_t* buffer) noexcept nogil:
    """For a mask that has one flag for each line, or for each run of a line. It may write 32 bytes
    beyond the block."""
    cdef Py_ssize_t line, at, jump = block.runs.jump[<int>mask.role]
    cdef Py_ssize_t length = block.runs.length if jump else block.length
    cdef const uint8_t* flag
    cdef uint8_t* end = buffer
    cdef Block own = block[0]  # copies, which no store can change
    cdef Operand flags = mask[0]
    for line in range(own.lines):
        flag, end = address_of(&flags, &own, line, 0), end + own.length
        while buffer < end:
            at = 0
            while at < length:
                memset(buffer + at, flag[0], 32)
                at += 32
            buffer, flag = buffer + length, flag + jump


cdef const uint8_t* gather_mask(
    const Operand* mask, const Block* block, void* buffer
) noexcept nogil:
    """A flag for each value of the block, one after another: where they lie, or in the buffer."""
    if block.step[<int>mask.role] == 0:
        repeat_flags(mask, block, <uint8_t*>buffer)
        return <const uint8_t*>buffer
    cdef Lines lines = lines_of(mask, block, buffer)
    cdef Py_ssize_t line
    if lines.moved:
        move(mask, block, buffer, to_buffer=True)
    if lines.count == 1:
        return lines.items.data
    for line in range(lines.count):
        prefetch_range(lines.ahead, line * lines.items.line, lines.length)
        memcpy(
            <char*>buffer + line * lines.length, lines.items.data + line * lines.items.line,
            lines.length,
        )
    return <const uint8_t*>buffer


cdef void mask_values(
    real* to, const real* x, BlockView view, const uint8_t* mask, const Block* block
) noexcept nogil:
    cdef Py_ssize_t line, j, lines = block.lines, length = block.length
    cdef real value
    if view.stride == length:  # 2.4x as fast on a masked fit of 4 features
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
        kept += flags[line] == 0  # without a branch, which no CPU could predict
    return kept


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.gather, loops.scatter, loops.gather_weights = gather, scatter, gather_weights
    loops.gather_mask, loops.mask_with_nan = gather_mask, mask_with_nan
    loops.keep_unmasked_lines, loops.count_masked = keep_unmasked_lines, count_masked
    return SIMD_NAME.decode()
