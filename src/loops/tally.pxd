# The hot loops of the statistics: sums of x - pivot and its square over one block.
#
# Every lane has its own accumulators, so the compiler may vectorize without reordering any
# sum. The loops are blind to infinities and overflow; measure.pyx checks what they return.
from libc.math cimport INFINITY, NAN

from ..common.accumulator cimport EXTREMES, SKIP_NAN, SUMS, WEIGHTED, Tallies, UnaliasedTallies
from ..common.block cimport Block
from ..common.platform cimport (
    DEPTH, MIN_LANES, STRIP, fill, greater, lesser, lines_ahead, prefetch_end, prefetch_range, real,
    repeat,
)

cdef struct Tally:
    double count
    double weight
    double sum
    double squares


cdef inline Tally joined(Tally a, Tally b) noexcept nogil:
    return Tally(a.count + b.count, a.weight + b.weight, a.sum + b.sum, a.squares + b.squares)


cdef inline Tally tally_one(
    int mode, const real* x, const double* w, Py_ssize_t at, double pivot
) noexcept nogil:
    cdef double value = x[at], deviation = value - pivot, count = 1, weight
    if mode & SKIP_NAN:
        count = 1.0 if value == value else 0.0
        deviation = deviation if value == value else 0.0
    if mode & WEIGHTED:
        weight = w[at] * count
        return Tally(count, weight, weight * deviation, weight * deviation * deviation)
    return Tally(count, count, deviation, deviation * deviation)


cdef inline Tally tally_four(
    int mode, const real* x, const double* w, Py_ssize_t at, Py_ssize_t stride, double pivot
) noexcept nogil:
    return joined(
        joined(tally_one(mode, x, w, at, pivot), tally_one(mode, x, w, at + stride, pivot)),
        joined(
            tally_one(mode, x, w, at + 2 * stride, pivot),
            tally_one(mode, x, w, at + 3 * stride, pivot),
        ),
    )


cdef inline void add_tally(int mode, Tallies* lanes, Py_ssize_t j, Tally tally) noexcept nogil:
    lanes.sum[j] += tally.sum
    lanes.squares[j] += tally.squares
    if mode & SKIP_NAN:
        lanes.count[j] += tally.count
    if mode & WEIGHTED:
        lanes.weight[j] += tally.weight


cdef inline void add_rows(
    int mode, int rows, UnaliasedTallies lanes, const real* x, const double* w,
    Py_ssize_t at, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t n,
) noexcept nogil:
    """Add one row, or eight summed pairwise, to n lanes."""
    cdef Py_ssize_t i, j, row
    cdef double value, low, high
    for i in range(n):
        j = first + i
        if mode & SUMS and rows == 1:
            add_tally(mode, lanes, j, tally_one(mode, x, w, at + j, lanes.pivot[j]))
        elif mode & SUMS:
            add_tally(mode, lanes, j, joined(
                tally_four(mode, x, w, at + j, stride, lanes.pivot[j]),
                tally_four(mode, x, w, at + j + 4 * stride, stride, lanes.pivot[j]),
            ))
        if mode & EXTREMES:
            low, high = lanes.low[j], lanes.high[j]
            for row in range(rows):
                value = x[at + j + row * stride]
                if mode & WEIGHTED:
                    value = value if w[at + j + row * stride] > 0 else NAN
                low, high = lesser(value, low), greater(value, high)
            lanes.low[j], lanes.high[j] = low, high


cdef inline void clear_lanes(int mode, Tallies* lanes, Py_ssize_t n) noexcept nogil:
    if mode & SUMS:
        fill(lanes.sum, n, 0)
        fill(lanes.squares, n, 0)
    if mode & SKIP_NAN:
        fill(lanes.count, n, 0)
    if mode & WEIGHTED:
        fill(lanes.weight, n, 0)
    if mode & EXTREMES:
        fill(lanes.low, n, INFINITY)
        fill(lanes.high, n, -INFINITY)


cdef inline Tally lane_tally(const Tallies* lanes, Py_ssize_t j) noexcept nogil:
    return Tally(lanes.count[j], lanes.weight[j], lanes.sum[j], lanes.squares[j])


cdef inline void add_extremes(
    Tallies* to, Py_ssize_t at, const Tallies* lanes, Py_ssize_t j
) noexcept nogil:
    to.low[at] = lesser(lanes.low[j], to.low[at])
    to.high[at] = greater(lanes.high[j], to.high[at])


cdef inline Tally four_lanes(const Tallies* lanes, Py_ssize_t j) noexcept nogil:
    return joined(
        joined(lane_tally(lanes, j), lane_tally(lanes, j + 4)),
        joined(lane_tally(lanes, j + 2), lane_tally(lanes, j + 6)),
    )


cdef inline void add_eight_lanes(
    int mode, UnaliasedTallies to, Py_ssize_t at, const Tallies* lanes
) noexcept nogil:
    cdef Py_ssize_t j
    if mode & SUMS:
        add_tally(mode, to, at, joined(four_lanes(lanes, 0), four_lanes(lanes, 1)))
    if mode & EXTREMES:
        for j in range(8):
            add_extremes(to, at, lanes, j)


cdef inline void tally_rows(
    int mode, Tallies* lanes, const real* x, const double* w,
    Py_ssize_t at, Py_ssize_t values, Py_ssize_t width, Py_ssize_t stride,
) noexcept nogil:
    """Tally `values` values that lie in rows of `width` lanes; the last row may be short."""
    cdef Py_ssize_t j, row, size = sizeof(real)
    cdef Py_ssize_t ahead = lines_ahead(8 * width * size) * 8 * stride * size
    clear_lanes(mode, lanes, width)
    while values >= 8 * width:
        j = 0
        while j + STRIP <= width:
            for row in range(8):
                prefetch_range(x + at + j + row * stride, ahead, STRIP * size)
            add_rows(mode, 8, lanes, x, w, at, stride, j, STRIP)
            j += STRIP
        if stride != width:
            for row in range(8):
                prefetch_end(x + at + width + row * stride, ahead)
        add_rows(mode, 8, lanes, x, w, at, stride, j, width - j)
        at += 8 * stride
        values -= 8 * width
    while values >= width:
        add_rows(mode, 1, lanes, x, w, at, 0, 0, width)
        at += stride
        values -= width
    add_rows(mode, 1, lanes, x, w, at, 0, 0, values)


cdef inline void fold_lanes(
    int mode, Tallies* lanes, Py_ssize_t features, Py_ssize_t fold
) noexcept nogil:
    """Add up, pairwise, the `fold` lanes of each feature."""
    cdef Py_ssize_t half, j
    while fold > 1:
        half = fold // 2
        fold -= half
        for j in range(half * features):
            if mode & SUMS:
                add_tally(mode, lanes, j, lane_tally(lanes, fold * features + j))
            if mode & EXTREMES:
                add_extremes(lanes, j, lanes, fold * features + j)


cdef inline void tally_across(
    int mode, Tallies* found, const real* x, const double* w,
    const Block* block, Py_ssize_t stride, Py_ssize_t fold,
) noexcept nogil:
    cdef Py_ssize_t features = block.features
    if mode & SUMS:
        repeat(found.pivot, features, fold)
    tally_rows(mode, found, x, w, 0, block.examples * features, fold * features, fold * stride)
    fold_lanes(mode, found, features, fold)


cdef inline void tally_along(
    int mode, Tallies* found, Tallies* lanes, const real* x, const double* w,
    const Block* block, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t feature, n = block.examples, width = 8
    # Choosing pivots has just fetched this tile's short runs, so the next tile's are due.
    cdef Py_ssize_t next_tile = block.features * stride * <Py_ssize_t>sizeof(real)
    while width * DEPTH < 2 * n and width < MIN_LANES:
        width *= 2
    clear_lanes(mode, found, block.features)
    for feature in range(block.features):
        if width == 8:  # with a constant width, a short run needs almost no loop control
            prefetch_range(x + feature * stride, next_tile, n * sizeof(real))
            fill(lanes.pivot, 8, found.pivot[feature])
            tally_rows(mode, lanes, x, w, feature * stride, n, 8, 8)
        else:
            fill(lanes.pivot, width, found.pivot[feature])
            tally_rows(mode, lanes, x, w, feature * stride, n, width, width)
            fold_lanes(mode, lanes, 8, width // 8)
        add_eight_lanes(mode, found, feature, lanes)


cdef inline void tally_block_as(
    int mode, Tallies* found, Tallies* lanes, const real* x, const double* w,
    const Block* block, Py_ssize_t stride, Py_ssize_t fold,
) noexcept nogil:
    if block.across:
        tally_across(mode, found, x, w, block, stride, fold)
    else:
        tally_along(mode, found, lanes, x, w, block, stride)


cdef inline void tally_block(
    int mode, Tallies* found, Tallies* lanes, const real* x, const double* w,
    const Block* block, Py_ssize_t stride, Py_ssize_t fold,
) noexcept nogil:
    """Leave each feature's tallies in `found`, whose pivots are set. `lanes` is scratch."""
    if mode == SUMS:
        tally_block_as(SUMS, found, lanes, x, w, block, stride, fold)
    elif mode == SUMS | SKIP_NAN:
        tally_block_as(SUMS | SKIP_NAN, found, lanes, x, w, block, stride, fold)
    elif mode == EXTREMES:
        tally_block_as(EXTREMES, found, lanes, x, w, block, stride, fold)
    elif not mode & WEIGHTED:
        tally_block_as(SUMS | SKIP_NAN | EXTREMES, found, lanes, x, w, block, stride, fold)
    elif real is double:  # weighted data always comes through the buffer
        tally_block_as(SUMS | SKIP_NAN | EXTREMES | WEIGHTED, found, lanes, x, w, block, stride, fold)
