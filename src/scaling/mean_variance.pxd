# The two loops that find each feature's mean and variance in one pass over the data:
# `sum_columns` where each column is a feature, and `sum_row` where each row is.
#
# Both sum x - shift and its square, in float64. For n values that gives
#
#     mean = shift + sum / n        variance = (squares - sum**2 / n) / n
#
# The shift is a guess at the mean, so that little cancels in that subtraction. The loops test no
# value. measure.pyx chooses the shifts, and checks the sums afterwards. The arithmetic for one
# vector of values is `add_values`, in sums.pxd.
from cython.view cimport contiguous

from ..runtime.loop_table cimport CARRIED_STEPS, CARRIED_VALUES, ROW_STEP, SUM_STREAMS
from ..runtime.platform cimport Ahead, prefetch_next, prefetch_rows, real
from ..runtime.vector cimport LANES, Doubles, broadcast, load
from .accumulator cimport WEIGHTED, LaneSums
from .sums cimport (
    Sums, add_sums, add_to_lanes, add_values, carry, carry_lanes, clear_sums, finish_carry,
    finish_carry_lanes,
)


cdef inline void sum_columns(
    int mode, const real[:, ::contiguous] x, const double[:, ::contiguous] weights,
    LaneSums* sums, LaneSums* carried, Ahead ahead,
) noexcept nogil:
    """Add column j of x to lane j of the sums, which also hold its shift.

    The rows are cut into a few long streams, and each step takes one row from each. The CPU
    prefetches streams that lie far apart much better than adjacent rows.
    """
    cdef Py_ssize_t i, width = x.shape[1]
    cdef Py_ssize_t steps = x.shape[0] // SUM_STREAMS, left_over = x.shape[0] % SUM_STREAMS
    for i in range(steps):
        if i > 0 and i % CARRIED_STEPS == 0:
            carry_lanes(mode, carried, sums, width, first=i == CARRIED_STEPS)
        add_rows(mode, x, weights, sums, ahead, first=i, gap=steps, rows=SUM_STREAMS)
    if left_over:
        add_rows(mode, x, weights, sums, ahead, first=steps * SUM_STREAMS, gap=1, rows=left_over)
    if steps > CARRIED_STEPS:
        finish_carry_lanes(mode, carried, sums, width)


cdef inline void add_rows(
    int mode, const real[:, ::contiguous] x, const double[:, ::contiguous] weights,
    LaneSums* sums, Ahead ahead, Py_ssize_t first, Py_ssize_t gap, Py_ssize_t rows,
) noexcept nogil:
    """Add a few rows that lie `gap` apart, a vector of columns at a time."""
    cdef Py_ssize_t j = 0, width = x.shape[1]
    while j + LANES <= width:
        prefetch_rows(ahead, x.strides[0], first, gap, rows, j * sizeof(real))
        add_columns(mode, x, weights, sums, first, gap, rows, j, count=LANES)
        j += LANES
    if j < width:
        add_columns(mode, x, weights, sums, first, gap, rows, j, count=width - j)


cdef inline void add_columns(
    int mode, const real[:, ::contiguous] x, const double[:, ::contiguous] weights,
    LaneSums* sums, Py_ssize_t first, Py_ssize_t gap, Py_ssize_t rows, Py_ssize_t j,
    Py_ssize_t count,
) noexcept nogil:
    """Add `count` columns of those rows. Each half of the rows is first summed by itself, in
    registers, which is quicker and rounds less than adding them to the lanes one by one."""
    cdef Doubles shift = load(&sums.shift[j], LANES)
    cdef Py_ssize_t row
    cdef Sums upper, lower
    clear_sums(&upper)
    clear_sums(&lower)
    for row in range(rows // 2):
        add_vector(mode, &upper, x, weights, shift, first + row * gap, j, count, by_column=True)
    for row in range(rows // 2, rows):
        add_vector(mode, &lower, x, weights, shift, first + row * gap, j, count, by_column=True)
    add_sums(mode, &upper, &lower)
    add_to_lanes(mode, sums, j, &upper)


cdef inline void sum_row(
    int mode, const real[:, ::contiguous] x, const double[:, ::contiguous] weights, Py_ssize_t i,
    Py_ssize_t n, double shift, Sums* sums, Ahead ahead,
) noexcept nogil:
    """Sum the first n values of row i, spread over the lanes of a vector. Two sets of sums take
    turns, so that one addition need not wait for the last."""
    cdef Doubles shifts = broadcast(shift)
    cdef Py_ssize_t j = 0, stop, count
    cdef Sums others, carried
    clear_sums(sums)
    clear_sums(&carried)
    while j + ROW_STEP <= n:
        if j > 0:
            carry(mode, &carried, sums)
        clear_sums(&others)
        stop = min(n, j + CARRIED_VALUES)
        while j + ROW_STEP <= stop:
            prefetch_next(&ahead, ROW_STEP * sizeof(real))
            add_vector(mode, sums, x, weights, shifts, i, j, LANES, by_column=False)
            add_vector(mode, &others, x, weights, shifts, i, j + LANES, LANES, by_column=False)
            j += ROW_STEP
        add_sums(mode, sums, &others)
    while j < n:
        prefetch_next(&ahead, LANES * sizeof(real))
        count = min(n - j, <Py_ssize_t>LANES)
        add_vector(mode, sums, x, weights, shifts, i, j, count, by_column=False)
        j += LANES
    if n > CARRIED_VALUES:
        finish_carry(mode, &carried, sums)


cdef inline void add_vector(
    int mode, Sums* sums, const real[:, ::contiguous] x, const double[:, ::contiguous] weights,
    Doubles shift, Py_ssize_t i, Py_ssize_t j, Py_ssize_t count, bint by_column,
) noexcept nogil:
    """Add `count` values of row i, from the jth on. Rows that are features share one row of
    weights."""
    cdef Doubles weight = broadcast(1)
    if mode & WEIGHTED:
        weight = load(&weights[i if by_column else 0, j], count)
    add_values(mode, sums, load(&x[i, j], count), weight, shift, count)
