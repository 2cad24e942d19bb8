# Guesses each feature's mean from a sample, to serve as the shift of a tile's first block. A poor
# guess costs a second pass, and no accuracy.
from ..arrays.block cimport Block
from ..runtime.loop_table cimport LARGEST_SAMPLE, ROWS_PER_SAMPLED, SMALLEST_SAMPLE
from ..runtime.platform cimport all_finite, is_finite, real
from ..runtime.vector cimport (
    LANES, Doubles, add, broadcast, load, multiply, store, subtract, sum_of_lanes,
)


cdef inline void sample_shifts(
    double* shifts, const real* x, Py_ssize_t stride, const Block* block
) noexcept nogil:
    """Guess each feature's mean, in a block whose rows start `stride` values apart."""
    cdef Py_ssize_t j
    if block.row_major:
        sample_columns(shifts, x, stride, block.examples, block.features)
    else:
        for j in range(block.features):
            shifts[j] = sample_row(x + j * stride, block.examples)


cdef inline double sample_row(const real* x, Py_ssize_t n) noexcept nogil:
    """Average two vectors, one from each half of a row. That is exact for a constant."""
    cdef Py_ssize_t quarter = (n - LANES) >> 2
    cdef double total
    if n >= LANES:
        total = sum_of_lanes(add(load(x + quarter, LANES), load(x + n - LANES - quarter, LANES)))
        if is_finite(total):
            return total * (0.5 / LANES)
    return sample_finite(x, 1, n)


cdef inline void sample_columns(
    double* shifts, const real* x, Py_ssize_t stride, Py_ssize_t rows, Py_ssize_t width
) noexcept nogil:
    """Average some evenly spaced rows. Of few rows, just over half are enough: their mean always
    lies within a standard deviation of the whole mean."""
    cdef Py_ssize_t size = max(rows // ROWS_PER_SAMPLED, <Py_ssize_t>SMALLEST_SAMPLE)
    size = min(size, <Py_ssize_t>LARGEST_SAMPLE, rows // 2 + 1)
    cdef Py_ssize_t j = 0, gap = rows // size
    cdef const real* start = x + (rows - 1 - gap * (size - 1)) // 2 * stride
    while j + LANES <= width:
        store(shifts + j, average_vectors(start + j, gap * stride, size, LANES), LANES)
        j += LANES
    if j < width:
        store(shifts + j, average_vectors(start + j, gap * stride, size, width - j), LANES)
    if not all_finite(shifts, width):
        for j in range(width):
            if not is_finite(shifts[j]):
                shifts[j] = sample_finite(x + j, stride, rows)


cdef inline Doubles average_vectors(
    const real* x, Py_ssize_t step, Py_ssize_t size, Py_ssize_t count
) noexcept nogil:
    """Average `size` vectors by their distances from the first, which is exact for a constant."""
    cdef Doubles first = load(x, count), total = broadcast(0)
    cdef Py_ssize_t i
    for i in range(1, size):
        total = add(total, subtract(load(x + i * step, count), first))
    return add(first, multiply(total, broadcast(1.0 / size)))


cdef inline double sample_finite(const real* x, Py_ssize_t step, Py_ssize_t n) noexcept nogil:
    """Average the finite ones among a few of n values, which lie `step` apart, or return 0."""
    cdef Py_ssize_t i, count = 0, size = min(n, <Py_ssize_t>SMALLEST_SAMPLE)
    cdef double value, first = 0, total = 0
    step *= n // size
    for i in range(size):
        value = x[i * step]
        if is_finite(value):
            first = first if count else value
            total += value - first
            count += 1
    return first + total / count if count and is_finite(total) else first
