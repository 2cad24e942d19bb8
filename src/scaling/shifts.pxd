# Chooses what to subtract from each feature's values before they are summed: the mean so far, or
# in the first block the mean of a sample. A poor guess costs a second pass, and no accuracy.
from ..common.block cimport Block, BlockView, advanced
from ..common.loops cimport LARGEST_SAMPLE, ROWS_PER_SAMPLED, SMALLEST_SAMPLE, Loops
from ..common.moments cimport MEAN
from ..common.platform cimport Ahead, STANDING_STILL, is_finite, real
from ..runtime.vector cimport LANES, add, load, sum_of_lanes
from .accumulator cimport SUMS, Accumulator, LaneSums


cdef inline double sample_row(const real* x, Py_ssize_t n) noexcept nogil:
    """Average two vectors, one from each half of a row. They are added pairwise, which is exact for
    a constant. Failing that, take the row's first finite value."""
    cdef Py_ssize_t i, quarter = (n - LANES) >> 2
    cdef double total
    if n >= LANES:
        total = sum_of_lanes(add(load(x + quarter, LANES), load(x + n - LANES - quarter, LANES)))
        if is_finite(total):
            return total * (0.5 / LANES)
    for i in range(n):
        if is_finite(x[i]):
            return x[i]
    return 0


cdef inline void sample_columns(
    const Loops* loops, Accumulator* acc, const real* values, BlockView x, const Block* block
) noexcept nogil:
    """Average some evenly spaced rows. They are summed round the block's first row, which is exact
    for a constant."""
    cdef LaneSums* sums = &acc.sums
    cdef Block sample = block[0]
    cdef Py_ssize_t j, n = block.features
    cdef Py_ssize_t size = max(block.examples // ROWS_PER_SAMPLED, <Py_ssize_t>SMALLEST_SAMPLE)
    cdef double mean
    sample.examples = min(size, <Py_ssize_t>LARGEST_SAMPLE, block.examples)
    cdef Py_ssize_t gap = block.examples // sample.examples
    cdef Py_ssize_t margin = (block.examples - 1 - gap * (sample.examples - 1)) // 2
    for j in range(n):
        sums.shift[j] = values[j] if is_finite(values[j]) else 0.0
    x = advanced(x, margin * x.stride)
    x.stride, x.ahead = gap * x.stride, Ahead(0, STANDING_STILL)
    loops.sum_block(SUMS, acc, x, weights=NULL, block=&sample, fold=1, only_redo=False)
    for j in range(n):
        mean = sums.shift[j] + sums.sum[j] / sums.count[j]
        sums.shift[j] = mean if is_finite(mean) else sums.shift[j]


cdef inline void choose_shifts(
    const Loops* loops, Accumulator* acc, const real* values, BlockView x, const Block* block,
    bint first,
) noexcept nogil:
    """`values` is the start of x, with its type."""
    cdef Py_ssize_t j, n = block.features, examples = block.examples
    if not first:
        for j in range(n):
            acc.sums.shift[j] = acc.moments[<int>MEAN][j]
    elif block.across:
        sample_columns(loops, acc, values, x, block)
    else:
        for j in range(n):
            acc.sums.shift[j] = sample_row(values + j * x.stride, examples)
