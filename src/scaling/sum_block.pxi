# Hands one block to the loops in mean_variance.pxd: slices it out of its memory, and picks the copy
# of the loop that was compiled for its type and mode.
from cython.view cimport contiguous
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..arrays.block cimport Block, BlockView, advanced
from ..runtime.memory cimport Memory, rows_in
from ..runtime.platform cimport (
    FE_UNDERFLOW, Ahead, ahead_by, all_finite, fill, real, repeat, take_flags,
)
from .accumulator cimport EXTREMES, SKIP_INFINITIES, SKIP_NAN, SUMS, WEIGHTED, Accumulator, LaneSums
from .mean_variance cimport sum_columns, sum_row
from .sums cimport Sums, add_lanes, clear_lanes, store_in_one_lane

# How to sum some rows, whatever their type.
cdef struct Request:
    int mode
    Accumulator* acc
    bint by_column  # each column is a feature; otherwise each row is
    bint only_redo  # rows whose `acc.redo` is 0 keep the sums that they have
    const BlockView* weights  # or NULL
    Ahead ahead

cdef const double[:, ::contiguous] no_weights = None


cdef inline void sum_in_mode(
    int mode, const real[:, ::contiguous] x, const double[:, ::contiguous] weights, Request request
) noexcept nogil:
    cdef Accumulator* acc = request.acc
    cdef Py_ssize_t i
    cdef Sums sums
    if request.by_column:
        sum_columns(mode, x, weights, &acc.sums, &acc.spare, request.ahead)
        return
    for i in range(x.shape[0]):
        if request.only_redo and acc.redo[i] == 0:
            continue
        sum_row(
            mode, x, weights, i, x.shape[1], acc.sums.shift[i], &sums,
            ahead_by(request.ahead, i * x.strides[0]),
        )
        store_in_one_lane(mode, &acc.sums, i, &sums)


cdef void sum_rectangle(
    const real[:, ::contiguous] x, const double[:, ::contiguous] weights, Request request
) noexcept nogil:
    """Each usual mode has a copy of the loops. The others share one, which tests its mode."""
    cdef int mode = request.mode
    if mode == SUMS:
        sum_in_mode(SUMS, x, weights, request)
    elif mode == SUMS | SKIP_NAN:
        sum_in_mode(SUMS | SKIP_NAN, x, weights, request)
    elif mode == EXTREMES:
        sum_in_mode(EXTREMES, x, weights, request)
    elif mode == SUMS | EXTREMES:
        sum_in_mode(SUMS | EXTREMES, x, weights, request)
    elif mode == SUMS | EXTREMES | SKIP_NAN:
        sum_in_mode(SUMS | EXTREMES | SKIP_NAN, x, weights, request)
    elif mode == SUMS | WEIGHTED:
        sum_in_mode(SUMS | WEIGHTED, x, weights, request)
    elif mode == SUMS | WEIGHTED | EXTREMES:
        sum_in_mode(SUMS | WEIGHTED | EXTREMES, x, weights, request)
    elif mode | EXTREMES == SUMS | WEIGHTED | EXTREMES | SKIP_NAN:
        sum_in_mode(SUMS | WEIGHTED | EXTREMES | SKIP_NAN, x, weights, request)
    else:
        sum_in_mode(mode, x, weights, request)


cdef void sum_slice(
    real[:, ::contiguous] memory, BlockView x, Py_ssize_t rows, Py_ssize_t length, Request request
) noexcept nogil:
    cdef const BlockView* w = request.weights
    cdef Py_ssize_t weight_rows = rows if request.by_column else 1
    if w == NULL:
        sum_rectangle(rows_in(memory, x.values, rows, length, x.stride), no_weights, request)
    else:
        sum_rectangle(
            rows_in(memory, x.values, rows, length, x.stride),
            rows_in[double]((<Memory>w.memory).doubles, w.values, weight_rows, length, length),
            request,
        )


cdef void sum_either_type(
    BlockView x, Py_ssize_t rows, Py_ssize_t length, Request request
) noexcept nogil:
    if x.is_float32:
        sum_slice[float]((<Memory>x.memory).floats, x, rows, length, request)
    else:
        sum_slice[double]((<Memory>x.memory).doubles, x, rows, length, request)


cdef void sum_folded_columns(
    BlockView x, const Block* block, Py_ssize_t fold, Request request
) noexcept nogil:
    """Read `fold` short rows as one long one, and then add up the lanes of each feature."""
    cdef LaneSums* sums = &request.acc.sums
    cdef Py_ssize_t rows = block.examples // fold, width = fold * block.features
    cdef Py_ssize_t left_over = block.examples % fold * block.features
    cdef BlockView last_weights
    repeat(sums.shift, block.features, fold)
    clear_lanes(request.mode, sums, width)
    x.stride *= fold
    if rows:
        sum_either_type(x, rows, width, request)
    if left_over:
        if request.weights != NULL:
            last_weights = advanced(request.weights[0], rows * width)
            request.weights = &last_weights
        x = advanced(x, rows * width)
        request.ahead = x.ahead
        sum_either_type(x, 1, left_over, request)
    while width > block.features:  # The fold is a power of two.
        width //= 2
        add_lanes(request.mode, sums, sums, start=width, width=width)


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


cdef int sum_block(
    int mode, Accumulator* acc, BlockView x, const BlockView* weights, const Block* block,
    Py_ssize_t fold, bint only_redo,
) noexcept nogil:
    """Leave the sums of each feature's finite values in `acc.sums`, whose shifts are set. Returns
    the mode that it took. Afterwards the CPU's flag tells whether a square underflowed.

    Where each column is a feature, there is a weight for each value, and otherwise for each
    example. It first assumes that nothing is missing, as that loop is the fastest.
    """
    cdef Request request = Request(mode, acc, block.across, only_redo, weights, x.ahead)
    cdef Py_ssize_t n = block.features
    cdef int more
    while True:
        request.mode = mode | acc.skipping
        take_flags(FE_UNDERFLOW)
        if block.across:
            sum_folded_columns(x, block, fold, request)
        else:
            sum_either_type(x, n, block.examples, request)
        more = what_to_skip(request.mode, &acc.sums, n)
        if not more:
            break
        acc.skipping |= more
        request.only_redo = False
    if not request.mode & SKIP_NAN:
        fill(acc.sums.count, n, block.examples)
    if weights == NULL:
        memcpy(acc.sums.weight, acc.sums.count, n * sizeof(double))
    return request.mode
