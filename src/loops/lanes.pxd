# The hot loops of the statistics: sums of x - pivot and its square over one block.
#
# Every lane has its own accumulators, so the compiler may vectorize without reordering any
# sum. The loops are blind to overflow; measure.pyx checks what they return.
from libc.math cimport INFINITY, NAN
from libc.stdint cimport uintptr_t

from ..common.accumulator cimport EXTREMES, SKIP_MISSING, SUMS, WEIGHTED, Tallies, UnaliasedTallies
from ..common.platform cimport STRIP, Ahead, is_finite, prefetch, prefetch_at, prefetch_span, real

cdef enum Join:
    ADD
    LEAST
    MOST

cdef struct Tally:
    double count
    double weight
    double sum
    double squares

# Where a loop reads: `at` and `stride` count values of the data, and likewise for the weights.
cdef struct Rows:
    Py_ssize_t at
    Py_ssize_t stride
    const double* w
    Py_ssize_t w_stride


cdef inline Tally joined(Tally a, Tally b) noexcept nogil:
    return Tally(a.count + b.count, a.weight + b.weight, a.sum + b.sum, a.squares + b.squares)


cdef inline Tally tally_one(int mode, double value, double weight, double pivot) noexcept nogil:
    cdef double deviation = value - pivot, count = 1
    if mode & SKIP_MISSING:
        count = 1.0 if is_finite(value) else 0.0
        deviation = deviation if is_finite(value) else 0.0
    if mode & WEIGHTED:
        weight *= count
        return Tally(count, weight, weight * deviation, weight * deviation * deviation)
    return Tally(count, count, deviation, deviation * deviation)


cdef inline double weight_at(int mode, Rows rows, int row, Py_ssize_t j) noexcept nogil:
    return rows.w[row * rows.w_stride + j] if mode & WEIGHTED else 1.0


cdef inline Tally tally_two(
    int mode, const real* x, Rows rows, int row, Py_ssize_t j, double pivot
) noexcept nogil:
    x += rows.at + row * rows.stride + j
    return joined(
        tally_one(mode, x[0], weight_at(mode, rows, row, j), pivot),
        tally_one(mode, x[rows.stride], weight_at(mode, rows, row + 1, j), pivot),
    )


cdef inline Tally tally_four(
    int mode, const real* x, Rows rows, int row, Py_ssize_t j, double pivot
) noexcept nogil:
    return joined(
        tally_two(mode, x, rows, row, j, pivot), tally_two(mode, x, rows, row + 2, j, pivot)
    )


cdef inline real extreme_of(Join join, real candidate, real best) noexcept nogil:
    """In the data's own type, which may have twice the lanes. A NaN candidate loses."""
    if join == LEAST:
        return candidate if candidate < best else best
    return candidate if candidate > best else best


cdef inline real counted(int mode, const real* x, Rows rows, int row, Py_ssize_t j) noexcept nogil:
    """The value, unless its weight is zero. An infinity stays, to be noticed."""
    cdef real value = x[rows.at + row * rows.stride + j]
    if mode & WEIGHTED:
        return <real>NAN if (weight_at(mode, rows, row, j) == 0) & is_finite(value) else value
    return value


cdef inline real extreme_of_four(
    Join join, int mode, const real* x, Rows rows, int row, Py_ssize_t j, real best
) noexcept nogil:
    best = extreme_of(join, counted(mode, x, rows, row, j), best)
    best = extreme_of(join, counted(mode, x, rows, row + 1, j), best)
    best = extreme_of(join, counted(mode, x, rows, row + 2, j), best)
    return extreme_of(join, counted(mode, x, rows, row + 3, j), best)


cdef inline void add_rows(
    int mode, int depth, UnaliasedTallies lanes, const real* x, Rows rows,
    Py_ssize_t first, Py_ssize_t n,
) noexcept nogil:
    """Add one row, or eight summed pairwise, to n lanes."""
    cdef Py_ssize_t i, j
    cdef Tally tally
    cdef real low, high
    for i in range(n):
        j = first + i
        if mode & SUMS:
            if depth == 1:
                tally = tally_one(mode, x[rows.at + j], weight_at(mode, rows, 0, j), lanes.pivot[j])
            else:
                tally = joined(
                    tally_four(mode, x, rows, 0, j, lanes.pivot[j]),
                    tally_four(mode, x, rows, 4, j, lanes.pivot[j]),
                )
            lanes.sum[j] += tally.sum
            lanes.squares[j] += tally.squares
            if mode & SKIP_MISSING:
                lanes.count[j] += tally.count
            if mode & WEIGHTED:
                lanes.weight[j] += tally.weight
        if mode & EXTREMES:
            low, high = <real>lanes.low[j], <real>lanes.high[j]
            if depth == 1:
                low = extreme_of(LEAST, counted(mode, x, rows, 0, j), low)
                high = extreme_of(MOST, counted(mode, x, rows, 0, j), high)
            else:
                low = extreme_of_four(LEAST, mode, x, rows, 0, j, low)
                low = extreme_of_four(LEAST, mode, x, rows, 4, j, low)
                high = extreme_of_four(MOST, mode, x, rows, 0, j, high)
                high = extreme_of_four(MOST, mode, x, rows, 4, j, high)
            lanes.low[j], lanes.high[j] = low, high


cdef inline Rows rows_after(int mode, Rows rows, int depth) noexcept nogil:
    rows.at += depth * rows.stride
    if mode & WEIGHTED:
        rows.w += depth * rows.w_stride
    return rows


cdef inline void tally_rows_as(
    int mode, Tallies* lanes, const real* x, Ahead ahead, Rows rows,
    Py_ssize_t values, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t j, row, size = sizeof(real)
    cdef Py_ssize_t to_row = rows.stride * size >> ahead.slowed
    cdef Py_ssize_t to_strip = STRIP * size >> ahead.slowed
    cdef uintptr_t address
    while values >= 8 * width:
        j, address = 0, ahead.address + (rows.at * size >> ahead.slowed)
        while j + STRIP <= width:
            for row in range(8):
                prefetch(address + row * to_row)
                if real is double:
                    prefetch(address + row * to_row + to_strip // 2)
            add_rows(mode, 8, lanes, x, rows, j, STRIP)
            j, address = j + STRIP, address + to_strip
        if rows.stride != width:
            for row in range(8):
                prefetch_at(ahead, (rows.at + width + row * rows.stride) * size - 1)
        add_rows(mode, 8, lanes, x, rows, j, width & (STRIP - 1))
        rows = rows_after(mode, rows, 8)
        values -= 8 * width
    while values > 0:
        prefetch_span(ahead, rows.at * size, min(values, width) * size)
        add_rows(mode, 1, lanes, x, rows, 0, min(values, width))
        rows = rows_after(mode, rows, 1)
        values -= width


cdef inline void tally_short_as(
    int mode, UnaliasedTallies lanes, const double* pivots, const real* x, Ahead ahead, Rows rows,
    Py_ssize_t runs, Py_ssize_t n,
) noexcept nogil:
    """Leave a strip of lanes for each run of at least STRIP values, without weights."""
    cdef double counts[STRIP]
    cdef double sums[STRIP]
    cdef double squares[STRIP]
    cdef real low[STRIP]
    cdef real high[STRIP]
    cdef Py_ssize_t run, strip, j
    cdef int i, seen = -n & (STRIP - 1)  # of a run's last strip, which overlaps the one before
    cdef Tally tally
    cdef real value
    cdef const real* values
    for run in range(runs):
        values = x + rows.at + run * rows.stride
        prefetch_span(ahead, (rows.at + run * rows.stride) * sizeof(real), n * sizeof(real))
        for i in range(STRIP):
            value = values[n - STRIP + i]
            tally = tally_one(mode, value, 1, pivots[run])
            if mode & SKIP_MISSING:
                counts[i] = tally.count if i >= seen else 0.0
            if mode & SUMS:
                sums[i] = tally.sum if i >= seen else 0.0
                squares[i] = tally.squares if i >= seen else 0.0
            if mode & EXTREMES:
                low[i] = extreme_of(LEAST, value, <real>INFINITY)
                high[i] = extreme_of(MOST, value, <real>-INFINITY)
        for strip in range((n - 1) // STRIP):
            for j in range(STRIP):
                value = values[strip * STRIP + j]
                tally = tally_one(mode, value, 1, pivots[run])
                if mode & SKIP_MISSING:
                    counts[j] += tally.count
                if mode & SUMS:
                    sums[j] += tally.sum
                    squares[j] += tally.squares
                if mode & EXTREMES:
                    low[j] = extreme_of(LEAST, value, low[j])
                    high[j] = extreme_of(MOST, value, high[j])
        for j in range(STRIP):
            if mode & SKIP_MISSING:
                lanes.count[run * STRIP + j] = counts[j]
            if mode & SUMS:
                lanes.sum[run * STRIP + j], lanes.squares[run * STRIP + j] = sums[j], squares[j]
            if mode & EXTREMES:
                lanes.low[run * STRIP + j], lanes.high[run * STRIP + j] = low[j], high[j]
