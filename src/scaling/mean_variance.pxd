# The two loops that find each feature's mean and variance in one pass over the data:
# `sum_columns` where each column is a feature, and `sum_row` where each row is.
#
# Both sum x - shift and its square, in float64. For n values that gives
#
#     mean = shift + sum / n        variance = (squares - sum**2 / n) / n
#
# The shift is a guess at the mean, so that little cancels in that subtraction. The loops test no
# value: measure_block.pxi checks the sums afterwards. The arithmetic for one vector of values is
# `add_values`, in sums.pxd.
#
# `mode` says what to sum (accumulator.pxd). A usual mode is a constant in an inlined copy of the
# loop, so the tests on it cost nothing. `ahead` says where to prefetch.
from cython.view cimport contiguous

from ..runtime.loop_table cimport CARRIED_STEPS, CARRIED_VALUES, ROW_STEP, SUM_STREAMS
from ..runtime.platform cimport Ahead, ceil_div, prefetch_next, prefetch_rows, real
from ..runtime.vector cimport LANES, Doubles, broadcast, load
from .accumulator cimport SUMS, WEIGHTED, LaneSums
from .sums cimport (
    Sums, add_lanes, add_sums, add_to_lanes, add_values, carry, carry_lanes, clear_lanes,
    clear_sums,
)


cdef inline void sum_columns(
    int mode, const real[:, ::contiguous] x, const double[:, ::contiguous] weights,
    LaneSums* sums, LaneSums* carried, Ahead ahead,
) noexcept nogil:
    """Add column j of x to lane j of the sums, which also hold its shift.

    The rows are cut into a few long streams, and each step takes one row from each. The CPU
    prefetches streams that lie far apart much better than adjacent rows.
    """
    cdef Py_ssize_t step, first, gap, rows, j, count, width = x.shape[1]
    cdef Py_ssize_t stream_length = x.shape[0] // SUM_STREAMS
    cdef int carried_mode = mode & (SUMS | WEIGHTED)
    if stream_length > CARRIED_STEPS:
        clear_lanes(carried_mode, carried, width)
    for step in range(ceil_div(x.shape[0], SUM_STREAMS)):
        j = 0
        if step < stream_length:
            first, gap, rows = step, stream_length, SUM_STREAMS
            if step > 0 and step % CARRIED_STEPS == 0:
                carry_lanes(carried_mode, carried, sums, width)
            while j + LANES <= width:
                prefetch_rows(ahead, x.strides[0], first, gap, rows, j * sizeof(real))
                add_columns(mode, x, weights, sums, first, gap, rows, j, count=LANES)
                j += LANES
        else:  # A last step takes the rows that are left over.
            first, gap, rows = step * SUM_STREAMS, 1, x.shape[0] % SUM_STREAMS
        # This loop takes any number of rows, and part of a vector. The one above is faster, as
        # the compiler knows both numbers there.
        while j < width:
            prefetch_rows(ahead, x.strides[0], first, gap, rows, j * sizeof(real))
            count = min(width - j, <Py_ssize_t>LANES)
            add_columns(mode, x, weights, sums, first, gap, rows, j, count)
            j += LANES
    if stream_length > CARRIED_STEPS:
        add_lanes(carried_mode, sums, carried, start=0, width=width)


cdef inline void add_columns(
    int mode, const real[:, ::contiguous] x, const double[:, ::contiguous] weights,
    LaneSums* sums, Py_ssize_t first, Py_ssize_t gap, Py_ssize_t rows, Py_ssize_t j,
    Py_ssize_t count,
) noexcept nogil:
    """Add `count` columns, from the jth on, of a few rows that lie `gap` apart.

    Each half of the rows is first summed by itself, in registers. That is quicker, and rounds less,
    than adding them to the lanes one by one.
    """
    cdef Doubles shift = load(&sums.shift[j], LANES)
    cdef Py_ssize_t row
    cdef Sums upper, lower
    clear_sums(&upper)
    clear_sums(&lower)
    for row in range(rows // 2):
        add_vector(mode, &upper, x, weights, shift, first + row * gap, j, count, by_column=True)
    for row in range(rows // 2, rows):
        add_vector(mode, &lower, x, weights, shift, first + row * gap, j, count, by_column=True)
    add_sums(&upper, &lower)
    add_to_lanes(mode, sums, j, &upper)


cdef inline void sum_row(
    int mode, const real[:, ::contiguous] x, const double[:, ::contiguous] weights, Py_ssize_t i,
    Py_ssize_t n, double shift, Sums* sums, Ahead ahead,
) noexcept nogil:
    """Sum the first n values of row i, spread over the lanes of a vector.

    Two sets of sums take turns, so that one addition need not wait for the last.
    """
    cdef Doubles shifts = broadcast(shift)
    cdef Py_ssize_t j = 0, stop, count
    cdef Sums others, carried
    clear_sums(sums)
    clear_sums(&carried)
    while j + ROW_STEP <= n:
        if j > 0:
            carry(&carried, sums)
        clear_sums(&others)
        stop = min(n, j + CARRIED_VALUES)
        while j + ROW_STEP <= stop:
            prefetch_next(&ahead, ROW_STEP * sizeof(real))
            add_vector(mode, sums, x, weights, shifts, i, j, LANES, by_column=False)
            add_vector(mode, &others, x, weights, shifts, i, j + LANES, LANES, by_column=False)
            j += ROW_STEP
        add_sums(sums, &others)
    while j < n:
        prefetch_next(&ahead, LANES * sizeof(real))
        count = min(n - j, <Py_ssize_t>LANES)
        add_vector(mode, sums, x, weights, shifts, i, j, count, by_column=False)
        j += LANES
    if n > CARRIED_VALUES:
        add_sums(sums, &carried)


cdef inline void add_vector(
    int mode, Sums* sums, const real[:, ::contiguous] x, const double[:, ::contiguous] weights,
    Doubles shift, Py_ssize_t i, Py_ssize_t j, Py_ssize_t count, bint by_column,
) noexcept nogil:
    """Add `count` values of row i, from the jth on."""
    cdef Doubles weight = broadcast(1)
    if mode & WEIGHTED:  # Rows that are features share one row of weights.
        weight = load(&weights[i if by_column else 0, j], count)
    add_values(mode, sums, load(&x[i, j], count), weight, shift, count)
