# Sums a window that is a duration, and so holds a varying number of rows, with two stacks.
#
# Time is cut into *periods* as long as the window, counted from time 0. So a window has the start
# of its last row's period, and the end of the period before:
#
#    periods  │                   │                   │
#     window          ├── older ──┼── newer ──┤ ← the row
#                       summed ←    summed →
#
# When a period begins, the rows before it are summed backwards, and each partial sum is stacked. A
# row that leaves pops one. Only rows within the window are ever read, so the stacks can be opened
# at any row, and give the same bits.
from libc.stdint cimport int64_t, uint64_t

from ..runtime.platform cimport is_finite
from .panes cimport Part, Window, age_at, extended
from .summaries cimport Summary, combined, no_values, one_value

# The same steps are taken quickly with parts, or for values of any size with summaries.
ctypedef fused Sums:
    Part
    Summary

# A series whose rows have times.
cdef struct TimedSeries:
    const Window* window
    const int64_t* ticks
    const double* values  # from the row `first` on, with `stride` between them
    Py_ssize_t first, stride
    Py_ssize_t reach  # No window has more rows before its last.
    uint64_t period  # in ticks
    uint64_t oldest  # the greatest age within a window

# Where the stacks of one series stand. If it is all zeros, they are opened at the next row.
cdef struct Stacks:
    int64_t opened_at
    uint64_t period_left  # from that time on
    Py_ssize_t split  # the period's first row
    Py_ssize_t older  # So many rows before it are in the window.
    Py_ssize_t end  # The newer part has the rows up to this one.


cdef inline double value_at(const TimedSeries* series, Py_ssize_t row) noexcept nogil:
    return series.values[(row - series.first) * series.stride]


cdef inline Sums with_row(const TimedSeries* series, Sums sums, Py_ssize_t row) noexcept nogil:
    cdef double x = value_at(series, row)
    if not is_finite(x):
        return sums
    if Sums is Part:
        return extended(sums, x, 1, series.window.square_floor, False)
    else:
        return combined(series.window, sums, one_value(x, 0))


cdef inline void open_stacks(
    const TimedSeries* series, Stacks* stacks, Sums* newer, Sums* older, Py_ssize_t row
) noexcept nogil:
    cdef int64_t now = series.ticks[row]
    cdef uint64_t elapsed = <uint64_t>(now if now >= 0 else ~now) % series.period
    if now < 0:
        elapsed = series.period - 1 - elapsed
    cdef Py_ssize_t split = row, count = 0, lowest = max(series.first, row - series.reach)
    while split > lowest and age_at(now, series.ticks[split - 1]) <= elapsed:
        split -= 1
    cdef Sums sums
    if Sums is Part:
        sums = Part(0, 0, 0, 0, 0, 0)
    else:
        sums = no_values()
    newer[0] = older[0] = sums
    while split - count > lowest and age_at(now, series.ticks[split - count - 1]) <= series.oldest:
        count += 1
        sums = with_row(series, sums, split - count)
        older[count] = sums
    stacks[0] = Stacks(now, series.period - elapsed, split, count, split)


cdef inline void move_to(
    const TimedSeries* series, Stacks* stacks, Sums* newer, Sums* older, Py_ssize_t row
) noexcept nogil:
    """Move the stacks on to a row. Its window is then `older[stacks.older]` and `newer`."""
    cdef const int64_t* ticks = series.ticks
    cdef int64_t now = ticks[row]
    # The second test holds only if the times are not in order. It keeps to the rows that are there.
    if age_at(now, stacks.opened_at) >= stacks.period_left or stacks.end < series.first:
        open_stacks(series, stacks, newer, older, row)
    while stacks.end <= row and not (series.window.lag and ticks[stacks.end] == now):
        newer[0] = with_row(series, newer[0], stacks.end)
        stacks.end += 1
    # The CPU cannot foresee how many rows leave, so the first few are counted without a branch.
    cdef Py_ssize_t i, left = 0, oldest_row = stacks.split - stacks.older
    for i in range(4):
        left += age_at(now, ticks[min(oldest_row + i, row)]) > series.oldest
    stacks.older -= min(left, stacks.older)
    while stacks.older and age_at(now, ticks[stacks.split - stacks.older]) > series.oldest:
        stacks.older -= 1
