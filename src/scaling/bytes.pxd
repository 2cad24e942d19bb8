# Lines of uint8, such as the channels of images. Integer sums are exact, so they need no shift
# and no buffer, and take a fraction of the time.
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

from ..arrays.block cimport DATA, Block, Operand, address_of, has_jumps
from ..runtime.loop_table cimport MIN_BYTE_LINE
from .accumulator cimport Accumulator, add_moments
from .moments cimport Moments, no_moments, two_sum


cdef inline Moments byte_moments(const uint8_t* x, int64_t n) noexcept nogil:
    """The moments of a line. Its sums fit 32 bits, as it has at most LONGEST_LINE values."""
    cdef Py_ssize_t i
    cdef int32_t total = 0, squares = 0
    cdef int16_t value  # narrow, for more lanes in a vector
    cdef uint8_t low = 255, high = 0
    for i in range(n):
        value = x[i]
        total += value
        squares += value * value
        low, high = min(low, x[i]), max(high, x[i])
    cdef Moments found = no_moments()
    cdef int64_t nearest = (total + n // 2) // n
    found.count = found.weight.value = n
    found.mean = two_sum(nearest, <double>(total - nearest * n) / n)
    found.m2.value = <double>(n * squares - <int64_t>total * total) / n
    found.low, found.high = low, high
    return found


cdef inline bint measure_bytes(
    Accumulator* acc, const Operand* data, const Block* block
) noexcept nogil:
    """Add a block to the tile's moments. False, and nothing is done, unless each feature is a long
    line of adjacent bytes."""
    cdef Py_ssize_t j
    if block.across or block.step[<int>DATA] != 1 or block.examples < MIN_BYTE_LINE:
        return False
    if has_jumps(data, block):
        return False
    for j in range(block.features):
        add_moments(acc, j, byte_moments(address_of(data, block, j, 0), block.examples))
    return True
