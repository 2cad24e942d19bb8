# Runs of uint8, such as the channels of images. Integer sums are exact, so they need no pivot
# and no buffer, and take a fraction of the time.


cdef inline bint has_byte_runs(Operand data, const Block* block) noexcept nogil:
    return (
        data.kind == c'u' and data.itemsize == 1 and not block.across
        and block.step[<int>DATA] == 1 and block.examples >= 4 * DEPTH
    )


cdef Moments byte_moments(const uint8_t* x, int64_t n) noexcept nogil:
    """A run of at most LONGEST_RUN values cannot overflow 32 bits."""
    cdef Py_ssize_t i, strip
    cdef int32_t total = 0, squares = 0
    cdef int16_t value  # narrow, for more lanes in a vector
    cdef uint8_t low = 255, high = 0
    for strip in range(ceil_div(n, TILE)):
        prefetch_range(x + strip * TILE, PREFETCH_BYTES, TILE)
        for i in range(strip * TILE, min((strip + 1) * TILE, n)):
            value = x[i]
            total += value
            squares += value * value
            low, high = min(low, x[i]), max(high, x[i])
    cdef Moments found = no_moments()
    cdef int64_t nearest = (total + n // 2) // n
    found.count = found.weight.value = n
    found.mean = exact_sum(nearest, <double>(total - nearest * n) / n)
    found.m2.value = <double>(n * squares - <int64_t>total * total) / n
    found.low, found.high = low, high
    return found


cdef void measure_byte_runs(Meter* meter, Operand data, const Block* block) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(block.features):
        merge_into(meter, j, byte_moments(&data.memory[data.place(block, j, 0)], block.examples))
