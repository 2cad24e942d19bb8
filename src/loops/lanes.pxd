# The hot loops of the statistics: sums of x - shift and its square over one block.
#
# Every lane has its own accumulators, so the compiler may vectorize without reordering any
# sum. The loops ignore overflow; measure.pyx checks what they return.
from libc.math cimport NAN, fma
from libc.stdint cimport uintptr_t

from ..common.accumulator cimport (
    EXTREMES, SKIP_MISSING, SUMS, WEIGHTED, LaneSums, UnaliasedLaneSums,
)
from ..common.platform cimport (
    HAS_FMA, VECTOR, Ahead, is_finite, prefetch, prefetch_at, prefetch_range, real,
)
from .floats cimport add_floats, adds_floats

# How two lanes become one.
cdef enum Join:
    ADD
    LEAST
    MOST

# Of a few values of one lane.
cdef struct Sums:
    double count
    double weight
    double sum
    double squares

# The rows that a loop reads, each with one value for each lane. All distances count values.
cdef struct Rows:
    Py_ssize_t at  # where the first begins in the data
    Py_ssize_t stride
    const double* w  # its weights
    Py_ssize_t w_stride
    double one  # as a variable; see `deviation_of`


cdef inline Sums joined(Sums a, Sums b) noexcept nogil:
    return Sums(a.count + b.count, a.weight + b.weight, a.sum + b.sum, a.squares + b.squares)


cdef inline double weight_at(int mode, Rows rows, int row, Py_ssize_t j) noexcept nogil:
    return rows.w[row * rows.w_stride + j] if mode & WEIGHTED else 1.0


cdef inline double deviation_of(double value, double shift, double one) noexcept nogil:
    """value - shift, to the bit. The adders of some CPUs are busy while their multipliers idle."""
    return fma(value, one, -shift) if HAS_FMA else value - shift


cdef inline Sums sums_of_one(
    int mode, const real* x, Rows rows, int row, Py_ssize_t j, double shift
) noexcept nogil:
    cdef double value = x[rows.at + row * rows.stride + j], weight = weight_at(mode, rows, row, j)
    cdef double deviation = deviation_of(value, shift, rows.one), count = 1
    if mode & SKIP_MISSING:
        count = 1.0 if is_finite(value) else 0.0
        deviation = deviation if is_finite(value) else 0.0
    if mode & WEIGHTED:
        weight *= count
        return Sums(count, weight, weight * deviation, weight * deviation * deviation)
    return Sums(count, count, deviation, deviation * deviation)


cdef inline Sums sums_of_two(
    int mode, const real* x, Rows rows, int row, Py_ssize_t j, double shift
) noexcept nogil:
    return joined(
        sums_of_one(mode, x, rows, row, j, shift), sums_of_one(mode, x, rows, row + 1, j, shift)
    )


cdef inline Sums sums_of_four(
    int mode, const real* x, Rows rows, int row, Py_ssize_t j, double shift
) noexcept nogil:
    return joined(
        sums_of_two(mode, x, rows, row, j, shift), sums_of_two(mode, x, rows, row + 2, j, shift)
    )


cdef inline real extreme_of(Join join, real candidate, real best) noexcept nogil:
    """The least or the most of the two; a NaN candidate loses. It keeps the data's own type, as
    a register holds twice as many float32."""
    if join == LEAST:
        return candidate if candidate < best else best
    return candidate if candidate > best else best


cdef inline real counted(int mode, const real* x, Rows rows, int row, Py_ssize_t j) noexcept nogil:
    """The value, unless its weight is zero. An infinity stays, to be noticed."""
    cdef real value = x[rows.at + row * rows.stride + j]
    if mode & WEIGHTED:
        return <real>NAN if (weight_at(mode, rows, row, j) == 0) & is_finite(value) else value
    return value


cdef inline real extreme_of_two(
    Join join, int mode, const real* x, Rows rows, int row, Py_ssize_t j, real best
) noexcept nogil:
    best = extreme_of(join, counted(mode, x, rows, row, j), best)
    return extreme_of(join, counted(mode, x, rows, row + 1, j), best)


cdef inline real extreme_of_four(
    Join join, int mode, const real* x, Rows rows, int row, Py_ssize_t j, real best
) noexcept nogil:
    best = extreme_of_two(join, mode, x, rows, row, j, best)
    return extreme_of_two(join, mode, x, rows, row + 2, j, best)


cdef inline void add_rows(
    int mode, UnaliasedLaneSums lanes, const real* x, Rows rows, int depth, Py_ssize_t first,
    Py_ssize_t n,
) noexcept nogil:
    """Add one row, or four or eight summed pairwise, to n lanes from the `first` on."""
    cdef Py_ssize_t i, j
    cdef Sums more
    cdef real low, high
    for i in range(n):
        j = first + i
        if mode & SUMS:
            if depth == 1:
                more = sums_of_one(mode, x, rows, 0, j, lanes.shift[j])
            else:
                more = sums_of_four(mode, x, rows, 0, j, lanes.shift[j])
            if depth == 8:
                more = joined(more, sums_of_four(mode, x, rows, 4, j, lanes.shift[j]))
            lanes.sum[j] += more.sum
            lanes.squares[j] += more.squares
            if mode & SKIP_MISSING:
                lanes.count[j] += more.count
            if mode & WEIGHTED:
                lanes.weight[j] += more.weight
        if mode & EXTREMES:
            low, high = <real>lanes.low[j], <real>lanes.high[j]
            if depth == 1:
                low = extreme_of(LEAST, counted(mode, x, rows, 0, j), low)
                high = extreme_of(MOST, counted(mode, x, rows, 0, j), high)
            else:
                low = extreme_of_four(LEAST, mode, x, rows, 0, j, low)
                high = extreme_of_four(MOST, mode, x, rows, 0, j, high)
            if depth == 8:
                low = extreme_of_four(LEAST, mode, x, rows, 4, j, low)
                high = extreme_of_four(MOST, mode, x, rows, 4, j, high)
            lanes.low[j], lanes.high[j] = low, high


cdef inline Rows rows_after(int mode, Rows rows, int depth) noexcept nogil:
    rows.at += depth * rows.stride
    if mode & WEIGHTED:
        rows.w += depth * rows.w_stride
    return rows


cdef inline void accumulate_rows_as(
    int mode, LaneSums* lanes, const real* x, Ahead ahead, Rows rows,
    Py_ssize_t values, Py_ssize_t width,
) noexcept nogil:
    """Add `values` values, in rows of `width`, to the lanes: eight rows at a time if it can."""
    cdef Py_ssize_t j, row, size = sizeof(real)
    cdef Py_ssize_t to_row = rows.stride * size >> ahead.slowed
    cdef Py_ssize_t to_vector = VECTOR * size >> ahead.slowed
    cdef uintptr_t address
    while values >= 8 * width:
        j, address = 0, ahead.address + (rows.at * size >> ahead.slowed)
        while j + VECTOR <= width:
            for row in range(8):  # 1.3x as fast on a fit of 400,000 x 100 float32
                prefetch(address + row * to_row)
                if real is double:
                    prefetch(address + row * to_row + to_vector // 2)
            if adds_floats(mode, sizeof(real)):
                add_floats(
                    lanes.sum + j, lanes.squares + j, <const float*>x + rows.at + j, rows.stride, 8,
                    lanes.shift + j, 1, rows.one,
                )
            else:
                add_rows(mode, lanes, x, rows, depth=8, first=j, n=VECTOR)
            j, address = j + VECTOR, address + to_vector
        if rows.stride != width:  # each row's end; 1.1x as fast on 30 float32 columns out of 150
            for row in range(8):
                prefetch_at(ahead, (rows.at + width + row * rows.stride) * size - 1)
        add_rows(mode, lanes, x, rows, depth=8, first=j, n=width & (VECTOR - 1))
        rows = rows_after(mode, rows, 8)
        values -= 8 * width
    if values >= 4 * width:
        for row in range(4):
            prefetch_range(ahead, (rows.at + row * rows.stride) * size, width * size)
        add_rows(mode, lanes, x, rows, depth=4, first=0, n=width)
        rows = rows_after(mode, rows, 4)
        values -= 4 * width
    while values > 0:
        prefetch_range(ahead, rows.at * size, min(values, width) * size)
        add_rows(mode, lanes, x, rows, depth=1, first=0, n=min(values, width))
        rows = rows_after(mode, rows, 1)
        values -= width
