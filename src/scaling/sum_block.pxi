# Hands one block to the loops in mean_variance.pxd, in the copy for its type and mode.
from cython.view cimport contiguous
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..arrays.block cimport Block, BlockView, advanced
from ..runtime.platform cimport FE_UNDERFLOW, ahead_by, all_finite, fill, real, repeat, take_flags
from .accumulator cimport EXTREMES, SKIP_INFINITIES, SKIP_NAN, SUMS, WEIGHTED, Accumulator, LaneSums
from .mean_variance cimport sum_columns, sum_row
from .sums cimport Sums, add_lanes, clear_lanes, store_in_one_lane

# A block, and how to sum it.
cdef struct Summation:
    Accumulator* acc
    int mode
    BlockView x
    const BlockView* weights  # for each value if columns are features, else for one row; or NULL
    const Block* block
    Py_ssize_t joined_rows  # so many short rows are read as one
    bint only_redo  # Rows whose `acc.redo` is 0 keep the sums that they have.

cdef const double[:, ::contiguous] no_weights = None


cdef void sum_block(Summation* summation) noexcept nogil:
    """Leave the sums of each feature's finite values in `acc.sums`, whose shifts are set.

    It first assumes that nothing is missing, as that loop is the fastest, and adds to the mode what
    it had to skip. Afterwards the CPU's flag tells whether a square underflowed.
    """
    cdef Accumulator* acc = summation.acc
    cdef const Block* block = summation.block
    cdef int to_skip
    while True:
        summation.mode |= acc.skipping
        take_flags(FE_UNDERFLOW)
        if block.row_major:
            sum_folded_columns(summation[0])
        else:
            sum_lines(summation, block.features, block.examples)
        to_skip = what_to_skip(summation.mode, &acc.sums, block.features)
        if not to_skip:
            break
        acc.skipping |= to_skip
        summation.only_redo = False
    if not summation.mode & SKIP_NAN:
        fill(acc.sums.count, block.features, block.examples)
    if summation.weights == NULL:
        memcpy(acc.sums.weight, acc.sums.count, block.features * sizeof(double))


cdef int what_to_skip(int mode, const LaneSums* sums, Py_ssize_t n) noexcept nogil:
    """Tell from the sums what else the mode should have skipped, or return 0."""
    cdef Py_ssize_t j
    cdef int64_t infinite = 0
    if mode & SKIP_INFINITIES:
        return 0
    if mode & SUMS:
        if all_finite(sums.sum, n):
            return 0
        return SKIP_INFINITIES if mode & SKIP_NAN else SKIP_NAN
    for j in range(n):
        infinite |= -<int64_t>((sums.low[j] == -INFINITY) | (sums.high[j] == INFINITY))
    return SKIP_INFINITIES if infinite else 0


cdef inline void sum_folded_columns(Summation summation) noexcept nogil:
    """Read `joined_rows` short rows as one long one, and then add up the lanes of each feature."""
    cdef LaneSums* sums = &summation.acc.sums
    cdef Py_ssize_t features = summation.block.features, examples = summation.block.examples
    cdef Py_ssize_t rows = examples // summation.joined_rows
    cdef Py_ssize_t width = summation.joined_rows * features
    cdef Py_ssize_t left_over = examples % summation.joined_rows * features
    cdef BlockView weights
    if summation.weights != NULL:
        weights = summation.weights[0]
        weights.stride = width
        summation.weights = &weights
    summation.x.stride *= summation.joined_rows
    repeat(sums.shift, features, summation.joined_rows)
    clear_lanes(summation.mode, sums, width)
    if rows:
        sum_lines(&summation, rows, width)
    if left_over:
        summation.x = advanced(summation.x, rows * width)
        if summation.weights != NULL:
            weights = advanced(weights, rows * width)
        sum_lines(&summation, 1, left_over)
    while width > features:  # The number of joined rows is a power of two.
        width //= 2
        add_lanes(summation.mode, sums, sums, start=width, width=width)


cdef void sum_lines(const Summation* summation, Py_ssize_t rows, Py_ssize_t width) noexcept nogil:
    cdef const double[:, ::contiguous] weights = no_weights
    if summation.weights != NULL:
        weights = doubles_in(summation.weights, rows if summation.block.row_major else 1, width)
    if summation.x.is_float32:
        sum_matrix[float](floats_in(&summation.x, rows, width), weights, summation)
    else:
        sum_matrix[double](doubles_in(&summation.x, rows, width), weights, summation)


cdef void sum_matrix(
    const real[:, ::contiguous] x, const double[:, ::contiguous] weights, const Summation* summation
) noexcept nogil:
    """Give each usual mode an inlined copy of the loops. Each copy lengthens the build, so the
    other modes share one."""
    cdef int mode = summation.mode
    if mode == SUMS:
        sum_in_mode(SUMS, x, weights, summation)
    elif mode == SUMS | SKIP_NAN:
        sum_in_mode(SUMS | SKIP_NAN, x, weights, summation)
    elif mode == EXTREMES:
        sum_in_mode(EXTREMES, x, weights, summation)
    elif mode == SUMS | EXTREMES:
        sum_in_mode(SUMS | EXTREMES, x, weights, summation)
    elif mode == SUMS | EXTREMES | SKIP_NAN:
        sum_in_mode(SUMS | EXTREMES | SKIP_NAN, x, weights, summation)
    elif mode == SUMS | WEIGHTED:
        sum_in_mode(SUMS | WEIGHTED, x, weights, summation)
    elif mode == SUMS | WEIGHTED | EXTREMES:
        sum_in_mode(SUMS | WEIGHTED | EXTREMES, x, weights, summation)
    elif mode | EXTREMES == SUMS | WEIGHTED | EXTREMES | SKIP_NAN:
        sum_in_mode(SUMS | WEIGHTED | EXTREMES | SKIP_NAN, x, weights, summation)
    else:
        sum_in_mode(mode, x, weights, summation)


cdef inline void sum_in_mode(
    int mode, const real[:, ::contiguous] x, const double[:, ::contiguous] weights,
    const Summation* summation,
) noexcept nogil:
    cdef Accumulator* acc = summation.acc
    cdef Py_ssize_t i
    cdef Sums sums
    if summation.block.row_major:
        sum_columns(mode, x, weights, &acc.sums, &acc.carried, summation.x.ahead)
        return
    for i in range(x.shape[0]):
        if summation.only_redo and acc.redo[i] == 0:
            continue
        sum_row(
            mode, x, weights, i, x.shape[1], acc.sums.shift[i], &sums,
            ahead_by(summation.x.ahead, i * x.strides[0]),
        )
        store_in_one_lane(mode, &acc.sums, i, &sums)
