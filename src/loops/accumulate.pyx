# Sums one block: picks the loop for its mode and layout, and adds up each feature's lanes.
from libc.math cimport INFINITY

from ..common.accumulator cimport (
    EXTREMES, SKIP_MISSING, SUMS, THOROUGH, WEIGHTED, Accumulator, LaneSums,
)
from ..common.block cimport Block, BlockView
from ..common.loops cimport LINES_AT_ONCE, loops_in
from ..common.platform cimport (
    SIMD_NAME, VECTOR, Ahead, Unaliased, UnaliasedOut, fill, real, repeat,
)
from .lanes cimport ADD, LEAST, MOST, Join, Rows, accumulate_rows_as, extreme_of
from .lines cimport accumulate_lines_as

# The lanes from some place on.
cdef struct Lanes:
    LaneSums* sums
    Py_ssize_t at

cdef double one = 1  # set at import, so the compiler cannot take it for a constant


cdef void clear_lanes(int mode, LaneSums* lanes, Py_ssize_t n) noexcept nogil:
    if mode & SUMS:
        fill(lanes.sum, n, 0)
        fill(lanes.squares, n, 0)
    if mode & SKIP_MISSING:
        fill(lanes.count, n, 0)
    if mode & WEIGHTED:
        fill(lanes.weight, n, 0)
    if mode & EXTREMES:
        fill(lanes.low, n, INFINITY)
        fill(lanes.high, n, -INFINITY)


cdef void accumulate_rows(
    int mode, LaneSums* lanes, const real* x, Ahead ahead, Rows rows,
    Py_ssize_t values, Py_ssize_t width,
) noexcept nogil:
    """Sum `values` values that lie in rows of `width` lanes; the last row may be short."""
    clear_lanes(mode, lanes, width)
    if mode == SUMS:
        accumulate_rows_as(SUMS, lanes, x, ahead, rows, values, width)
    elif mode == EXTREMES:  # 2.8x as fast as THOROUGH, on a min-max fit of float32 in cache
        accumulate_rows_as(EXTREMES, lanes, x, ahead, rows, values, width)
    elif mode == SUMS | WEIGHTED:
        accumulate_rows_as(SUMS | WEIGHTED, lanes, x, ahead, rows, values, width)
    elif not mode & WEIGHTED:
        accumulate_rows_as(THOROUGH, lanes, x, ahead, rows, values, width)
    else:
        accumulate_rows_as(THOROUGH | WEIGHTED, lanes, x, ahead, rows, values, width)


cdef void accumulate_lines(
    int mode, LaneSums* lanes, const double* shifts, const real* x, Ahead ahead, Rows rows,
    Py_ssize_t lines, Py_ssize_t n,
) noexcept nogil:
    """Sum each of some lines of n values into a vector of lanes."""
    if mode == SUMS:
        accumulate_lines_as(SUMS, lanes, shifts, x, ahead, rows, lines, n)
    elif mode == EXTREMES:
        accumulate_lines_as(EXTREMES, lanes, shifts, x, ahead, rows, lines, n)
    elif mode == SUMS | WEIGHTED:
        accumulate_lines_as(SUMS | WEIGHTED, lanes, shifts, x, ahead, rows, lines, n)
    elif not mode & WEIGHTED:
        accumulate_lines_as(THOROUGH, lanes, shifts, x, ahead, rows, lines, n)
    else:
        accumulate_lines_as(THOROUGH | WEIGHTED, lanes, shifts, x, ahead, rows, lines, n)


cdef inline double join_two(Join join, double a, double b) noexcept nogil:
    return a + b if join == ADD else extreme_of(join, a, b)


cdef inline void join_rows(Join join, UnaliasedOut a, Unaliased b, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        a[j] = join_two(join, a[j], b[j])


cdef inline void join_fours(Join join, UnaliasedOut to, Unaliased a, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        to[j] = join_two(
            join, join_two(join, a[4 * j], a[4 * j + 1]), join_two(join, a[4 * j + 2], a[4 * j + 3])
        )


cdef void join_lanes(
    Join join, double* to, const double* lanes, Py_ssize_t n, bint by_fours
) noexcept nogil:
    """Join n lanes to those in `to`; or, `by_fours`, set each of those from four adjacent ones."""
    if by_fours and join == ADD:
        join_fours(ADD, to, lanes, n)
    elif by_fours and join == LEAST:
        join_fours(LEAST, to, lanes, n)
    elif by_fours:
        join_fours(MOST, to, lanes, n)
    elif join == ADD:
        join_rows(ADD, to, lanes, n)
    elif join == LEAST:
        join_rows(LEAST, to, lanes, n)
    else:
        join_rows(MOST, to, lanes, n)


cdef void join_sums(int mode, Lanes to, Lanes more, Py_ssize_t n, bint by_fours) noexcept nogil:
    """`join_lanes`, for all that the mode accumulates."""
    if mode & SUMS:
        join_lanes(ADD, to.sums.sum + to.at, more.sums.sum + more.at, n, by_fours)
        join_lanes(ADD, to.sums.squares + to.at, more.sums.squares + more.at, n, by_fours)
    if mode & SKIP_MISSING:
        join_lanes(ADD, to.sums.count + to.at, more.sums.count + more.at, n, by_fours)
    if mode & WEIGHTED:
        join_lanes(ADD, to.sums.weight + to.at, more.sums.weight + more.at, n, by_fours)
    if mode & EXTREMES:
        join_lanes(LEAST, to.sums.low + to.at, more.sums.low + more.at, n, by_fours)
        join_lanes(MOST, to.sums.high + to.at, more.sums.high + more.at, n, by_fours)


cdef void fold_lanes(int mode, LaneSums* lanes, Py_ssize_t width, Py_ssize_t fold) noexcept nogil:
    """Add up, pairwise, `fold` rows of lanes."""
    cdef Py_ssize_t half
    while fold > 1:
        half = fold // 2
        fold -= half
        join_sums(mode, Lanes(lanes, 0), Lanes(lanes, fold * width), half * width, by_fours=False)


cdef void accumulate_along(
    int mode, Accumulator* acc, const real* x, Ahead ahead, Rows whole, const Block* block
) noexcept nogil:
    """For a block with one feature to a line. Each line is summed into one vector of lanes, and
    then the vectors of many lines are added up together, to one lane each. `whole` has a row
    for each line."""
    cdef Py_ssize_t count, i, first = 0, n = block.examples
    cdef Lanes lanes = Lanes(&acc.lanes, 0)
    while first < block.features:
        count = min(block.features - first, <Py_ssize_t>LINES_AT_ONCE)
        whole.at = first * whole.stride
        if n >= VECTOR:
            accumulate_lines(
                mode, &acc.vectors, acc.found.shift + first, x, ahead, rows=whole, lines=count, n=n
            )
        else:
            clear_lanes(mode, &acc.vectors, count * VECTOR)
            for i in range(count):
                fill(acc.lanes.shift, n, acc.found.shift[first + i])
                accumulate_rows(mode, &acc.lanes, x, ahead, whole, values=n, width=n)
                join_sums(mode, Lanes(&acc.vectors, i * VECTOR), lanes, n, by_fours=False)
                whole.at += whole.stride
        join_sums(mode, lanes, Lanes(&acc.vectors, 0), 4 * count, by_fours=True)
        join_sums(mode, Lanes(&acc.found, first), lanes, count, by_fours=True)
        first += count


cdef void accumulate_values(
    int mode, Accumulator* acc, const real* x, BlockView view, const double* w, const Block* block,
    Py_ssize_t fold,
) noexcept nogil:
    cdef Py_ssize_t width = fold * block.features
    cdef Rows rows
    if not block.across:
        rows = Rows(at=0, stride=view.stride, w=w, w_stride=0, one=one)
        accumulate_along(mode, acc, x, view.ahead, rows, block)
        return
    if mode & SUMS:
        repeat(acc.found.shift, block.features, fold)
    rows = Rows(at=0, stride=fold * view.stride, w=w, w_stride=width, one=one)
    accumulate_rows(
        mode, &acc.found, x, view.ahead, rows, values=block.examples * block.features, width=width
    )
    fold_lanes(mode, &acc.found, block.features, fold)


cdef void accumulate_block(
    int mode, Accumulator* acc, BlockView x, const double* w, const Block* block, Py_ssize_t fold
) noexcept nogil:
    """Leave each feature's sums in `acc.found`, whose shifts are set. There is a weight for
    each value if the block goes across the features, and otherwise one for each example."""
    if x.is_float32:
        accumulate_values(mode, acc, <const float*>x.values, x, w, block, fold)
    else:
        accumulate_values(mode, acc, <const double*>x.values, x, w, block, fold)


def install(table):
    loops_in(table).accumulate_block = accumulate_block
    return SIMD_NAME.decode()
