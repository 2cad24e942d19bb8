# Tallies one block: picks the loop for its mode and layout, and adds up each feature's lanes.
from libc.math cimport INFINITY

from ..common.accumulator cimport (
    EXTREMES, SKIP_MISSING, SUMS, THOROUGH, WEIGHTED, Accumulator, Tallies,
)
from ..common.block cimport Block, BlockView
from ..common.loops cimport SHORT_RUN, SHORT_RUNS, loops_in
from ..common.platform cimport (
    DEPTH, MIN_LANES, SIMD_NAME, STRIP, Ahead, Unaliased, UnaliasedOut, fill, real, repeat,
)
from .lanes cimport ADD, LEAST, MOST, Join, Rows, extreme_of, tally_rows_as, tally_short_as


cdef void clear_lanes(int mode, Tallies* lanes, Py_ssize_t n) noexcept nogil:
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


cdef void tally_rows(
    int mode, Tallies* lanes, const real* x, Ahead ahead, Rows rows,
    Py_ssize_t values, Py_ssize_t width,
) noexcept nogil:
    """Tally `values` values that lie in rows of `width` lanes; the last row may be short."""
    clear_lanes(mode, lanes, width)
    if mode == SUMS:
        tally_rows_as(SUMS, lanes, x, ahead, rows, values, width)
    elif mode == EXTREMES:
        tally_rows_as(EXTREMES, lanes, x, ahead, rows, values, width)
    elif mode == SUMS | WEIGHTED:
        tally_rows_as(SUMS | WEIGHTED, lanes, x, ahead, rows, values, width)
    elif not mode & WEIGHTED:
        tally_rows_as(THOROUGH, lanes, x, ahead, rows, values, width)
    else:
        tally_rows_as(THOROUGH | WEIGHTED, lanes, x, ahead, rows, values, width)


cdef void tally_short(
    int mode, Tallies* lanes, const double* pivots, const real* x, Ahead ahead, Rows rows,
    Py_ssize_t runs, Py_ssize_t n,
) noexcept nogil:
    if mode == SUMS:
        tally_short_as(SUMS, lanes, pivots, x, ahead, rows, runs, n)
    elif mode == EXTREMES:
        tally_short_as(EXTREMES, lanes, pivots, x, ahead, rows, runs, n)
    else:
        tally_short_as(THOROUGH, lanes, pivots, x, ahead, rows, runs, n)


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
    Join join, double* to, const double* lanes, Py_ssize_t n, bint neighbours
) noexcept nogil:
    """Join each four `neighbours` into one of n places, or else n lanes to those in `to`."""
    if neighbours and join == ADD:
        join_fours(ADD, to, lanes, n)
    elif neighbours and join == LEAST:
        join_fours(LEAST, to, lanes, n)
    elif neighbours:
        join_fours(MOST, to, lanes, n)
    elif join == ADD:
        join_rows(ADD, to, lanes, n)
    elif join == LEAST:
        join_rows(LEAST, to, lanes, n)
    else:
        join_rows(MOST, to, lanes, n)


cdef void join_tallies(
    int mode, Tallies* to, Py_ssize_t at, const Tallies* lanes, Py_ssize_t first, Py_ssize_t n,
    bint neighbours,
) noexcept nogil:
    if mode & SUMS:
        join_lanes(ADD, to.sum + at, lanes.sum + first, n, neighbours)
        join_lanes(ADD, to.squares + at, lanes.squares + first, n, neighbours)
    if mode & SKIP_MISSING:
        join_lanes(ADD, to.count + at, lanes.count + first, n, neighbours)
    if mode & WEIGHTED:
        join_lanes(ADD, to.weight + at, lanes.weight + first, n, neighbours)
    if mode & EXTREMES:
        join_lanes(LEAST, to.low + at, lanes.low + first, n, neighbours)
        join_lanes(MOST, to.high + at, lanes.high + first, n, neighbours)


cdef void fold_lanes(int mode, Tallies* lanes, Py_ssize_t width, Py_ssize_t fold) noexcept nogil:
    """Add up, pairwise, `fold` rows of lanes."""
    cdef Py_ssize_t half
    while fold > 1:
        half = fold // 2
        fold -= half
        join_tallies(mode, lanes, 0, lanes, fold * width, half * width, False)


cdef void tally_along(
    int mode, Accumulator* acc, const real* x, Ahead ahead, Rows runs, const Block* block
) noexcept nogil:
    """Brings each run down to a strip of lanes, and the strips of many runs to one lane each."""
    cdef Py_ssize_t count, i, first = 0, n = block.examples, width = STRIP
    cdef Rows rows
    while width * DEPTH < 2 * n and width < MIN_LANES:
        width *= 2
    while first < block.features:
        count = min(block.features - first, <Py_ssize_t>SHORT_RUNS)
        runs.at = first * runs.stride
        if STRIP <= n <= SHORT_RUN and not mode & WEIGHTED:
            tally_short(mode, &acc.strips, acc.found.pivot + first, x, ahead, runs, count, n)
        else:
            clear_lanes(mode, &acc.strips, count * STRIP)
            for i in range(count):
                rows = Rows(runs.at + i * runs.stride, width, runs.w, width)
                fill(acc.lanes.pivot, width, acc.found.pivot[first + i])
                tally_rows(mode, &acc.lanes, x, ahead, rows, n, width)
                fold_lanes(mode, &acc.lanes, STRIP, width // STRIP)
                join_tallies(mode, &acc.strips, i * STRIP, &acc.lanes, 0, STRIP, False)
        join_tallies(mode, &acc.lanes, 0, &acc.strips, 0, 4 * count, True)
        join_tallies(mode, &acc.found, first, &acc.lanes, 0, count, True)
        first += count


cdef void tally_values(
    int mode, Accumulator* acc, const real* x, BlockView view, const double* w, const Block* block,
    Py_ssize_t fold,
) noexcept nogil:
    cdef Py_ssize_t width = fold * block.features
    if not block.across:
        tally_along(mode, acc, x, view.ahead, Rows(0, view.stride, w, 0), block)
        return
    if mode & SUMS:
        repeat(acc.found.pivot, block.features, fold)
    tally_rows(
        mode, &acc.found, x, view.ahead, Rows(0, fold * view.stride, w, width),
        block.examples * block.features, width,
    )
    fold_lanes(mode, &acc.found, block.features, fold)


cdef void tally_block(
    int mode, Accumulator* acc, BlockView x, const double* w, const Block* block, Py_ssize_t fold
) noexcept nogil:
    """Leave each feature's tallies in `acc.found`, whose pivots are set. There is a weight for
    each value if the block runs across the features, and otherwise one for each example."""
    if x.is_float32:
        tally_values(mode, acc, <const float*>x.values, x, w, block, fold)
    else:
        tally_values(mode, acc, <const double*>x.values, x, w, block, fold)


def install(table):
    loops_in(table).tally_block = tally_block
    return SIMD_NAME.decode()
