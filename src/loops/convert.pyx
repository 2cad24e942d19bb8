# Whatever the loops cannot read or write where it lies passes through a buffer of floats.
from libc.math cimport NAN, fabs
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy

from ..common.block cimport MASK, OUT, Block, BlockView, Operand, address_of, bytes_ahead
from ..common.formula cimport HALF_OVERFLOW
from ..common.loops cimport Loops, loops_in
from ..common.platform cimport (
    SIMD_NAME, ceil_div, greater, lesser, prefetch_end, prefetch_range, real,
)

cdef struct Half:
    uint16_t bits

cdef struct Boolean:
    uint8_t byte

ctypedef fused stored:
    Boolean
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    Half
    float
    double

ctypedef fused written:
    Half
    float
    double

cdef enum:
    GATHER_STRIP = 256  # values between two rounds of prefetches


cdef inline float from_half(uint16_t half) noexcept nogil:
    cdef int32_t size = half & 0x7fff
    cdef uint32_t bits = (size << 13) + ((255 - 31 if size >= 0x7c00 else 127 - 15) << 23)
    cdef float value
    memcpy(&value, &bits, 4)
    value = <float>size * <float>5.9604644775390625e-08 if size < 0x400 else value  # 2**-24
    return -value if half & 0x8000 else value


cdef inline uint16_t to_half(double value) noexcept nogil:
    """Round to nearest, ties to even, in one step: by way of float32 would round twice."""
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    cdef uint16_t sign = (bits >> 48) & 0x8000
    cdef double size = fabs(value)
    if not size < HALF_OVERFLOW:
        return sign | (0x7c00 if size == size else 0x7e00)
    if size < 6.103515625e-05:  # subnormal: adding 2**28 rounds to a multiple of 2**-24
        size += 268435456.0
        memcpy(&bits, &size, 8)
        return sign | (bits & 0x7ff)
    memcpy(&bits, &size, 8)
    bits += (<uint64_t>1 << 41) - 1 + ((bits >> 42) & 1)
    return sign | ((bits >> 42) - ((1023 - 15) << 10))


cdef inline void copy_item(void* to, const void* source, size_t size, bint swapped) noexcept nogil:
    cdef size_t i
    if swapped:
        for i in range(size):
            (<uint8_t*>to)[i] = (<const uint8_t*>source)[size - 1 - i]
    else:
        memcpy(to, source, size)


cdef inline void read_item(
    stored* _type, const uint8_t* address, bint swapped, real* value
) noexcept nogil:
    cdef stored item
    copy_item(&item, address, sizeof(stored), swapped)
    if stored is Boolean:
        value[0] = item.byte != 0
    elif stored is Half:
        value[0] = from_half(item.bits)
    else:
        value[0] = <real>item


cdef inline void write_item(
    written* _type, uint8_t* address, double value, bint swapped
) noexcept nogil:
    cdef written item
    if written is Half:
        item.bits = to_half(value)
    else:
        item = <written>value
    copy_item(address, &item, sizeof(written), swapped)


cdef void gather_as(
    stored* tag, const Operand* source, const Block* block, real* buffer
) noexcept nogil:
    cdef Py_ssize_t line, strip, start, stop, j, lines = block.lines, length = block.length
    cdef Py_ssize_t step = block.step[<int>source.role], size = sizeof(stored)
    cdef Py_ssize_t ahead = bytes_ahead(block, block.line_stride[<int>source.role], size)
    cdef const uint8_t* first
    if length == 1:
        step = block.line_stride[<int>source.role]
    if block.line_stride[<int>source.role] == length * step:
        lines, length = 1, lines * length
    for line in range(lines):
        first = address_of(source, block, line, 0)
        if source.swapped:
            for j in range(length):
                read_item(tag, first + j * step, True, buffer + j)
        elif step == size:
            prefetch_end(first + length * size, ahead)
            for strip in range(ceil_div(length, GATHER_STRIP)):
                start = strip * GATHER_STRIP
                stop = min(start + GATHER_STRIP, length)
                prefetch_range(first + start * size, ahead, (stop - start) * size)
                for j in range(start, stop):
                    read_item(tag, first + j * size, False, buffer + j)
        else:
            for j in range(length):
                read_item(tag, first + j * step, False, buffer + j)
        buffer += length


cdef void gather_to(const Operand* source, const Block* block, real* buffer) noexcept nogil:
    """A float32 buffer is only for types that it holds exactly."""
    cdef Py_ssize_t size = source.itemsize
    cdef bint is_float = source.kind == c'f', is_signed = source.kind == c'i'
    if source.kind == c'b':
        gather_as[Boolean, real](NULL, source, block, buffer)
    elif size == 1 and is_signed:
        gather_as[int8_t, real](NULL, source, block, buffer)
    elif size == 1:
        gather_as[uint8_t, real](NULL, source, block, buffer)
    elif size == 2 and is_float:
        gather_as[Half, real](NULL, source, block, buffer)
    elif size == 2 and is_signed:
        gather_as[int16_t, real](NULL, source, block, buffer)
    elif size == 2:
        gather_as[uint16_t, real](NULL, source, block, buffer)
    elif size == 4 and is_float:
        gather_as[float, real](NULL, source, block, buffer)
    elif size == 4 and is_signed:
        gather_as[int32_t, real](NULL, source, block, buffer)
    elif size == 4:
        gather_as[uint32_t, real](NULL, source, block, buffer)
    elif is_float:
        gather_as[double, real](NULL, source, block, buffer)
    elif is_signed:
        gather_as[int64_t, real](NULL, source, block, buffer)
    else:
        gather_as[uint64_t, real](NULL, source, block, buffer)


cdef void scatter_as(
    written* tag, const Operand* target, const Block* block, const double* buffer
) noexcept nogil:
    cdef Py_ssize_t line, j, length = block.length, step = block.step[<int>OUT]
    cdef bint swapped = target.swapped
    cdef uint8_t* first
    for line in range(block.lines):
        first = address_of(target, block, line, 0)
        for j in range(length):
            write_item(tag, first + j * step, buffer[line * length + j], swapped)


cdef void scatter(const Operand* target, const Block* block, const double* buffer) noexcept nogil:
    if target.itemsize == 8:
        scatter_as(<double*>NULL, target, block, buffer)
    elif target.itemsize == 4:
        scatter_as(<float*>NULL, target, block, buffer)
    else:
        scatter_as(<Half*>NULL, target, block, buffer)


cdef void replace_masked(
    const Operand* mask, const Block* block, double* buffer, const double* others
) noexcept nogil:
    """Put `others`, or else NaN, wherever the mask is set."""
    cdef Py_ssize_t line, j, i, step = block.step[<int>MASK]
    cdef const uint8_t* hidden
    for line in range(block.lines):
        hidden = address_of(mask, block, line, 0)
        for j in range(block.length):
            i = line * block.length + j
            if hidden[j * step]:
                buffer[i] = NAN if others == NULL else others[i]


cdef void widen_rounding_range(
    const Operand* data, const Operand* mask, const Block* block, Py_ssize_t feature,
    double* low, double* high
) noexcept nogil:
    """Extend [low, high] by what float64 drops from each of a feature's 64-bit integers."""
    cdef Py_ssize_t example, line, position
    cdef uint64_t bits = 0
    cdef double upper, lower, dropped
    for example in range(block.examples):
        line = example if block.across else feature
        position = feature if block.across else example
        if mask != NULL and address_of(mask, block, line, position)[0]:
            continue
        copy_item(&bits, address_of(data, block, line, position), 8, data.swapped)
        lower = <double><uint32_t>bits
        upper = <double><uint32_t>(bits >> 32)
        if data.kind == c'i' and bits >> 63:
            upper -= 4294967296.0
        upper *= 4294967296.0
        dropped = (upper - (upper + lower)) + lower
        low[0] = lesser(dropped, low[0])
        high[0] = greater(dropped, high[0])


cdef void gather(const Operand* source, const Block* block, BlockView buffer) noexcept nogil:
    if buffer.is_float32:
        gather_to(source, block, <float*>buffer.values)
    else:
        gather_to(source, block, <double*>buffer.values)


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.gather, loops.scatter = gather, scatter
    loops.replace_masked, loops.widen_rounding_range = replace_masked, widen_rounding_range
    return SIMD_NAME.decode()
