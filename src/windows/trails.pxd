# A trail is a thread's float64 copy of the latest rows of a tile: those that windows still need.
from libc.math cimport NAN
from libc.string cimport memmove

from ..runtime.job cimport active_loops
from ..runtime.platform cimport STEP_LANES, greater, lesser
from .panes cimport LANE_MULTIPLE
from .series cimport SeriesTile
from .summaries cimport Summary

cdef enum:
    CYCLE = 64  # panes of an endless window, between the places where a stripe can begin
    CACHED_STEPS = 64  # of a vector of lanes, whose states the nearest cache holds
    LONG_REACH = 2048  # rows of a trail, beyond which a wide tile would crowd the cache

# How a tile is cut, and where a thread keeps it. The trail holds rows `first` to `end`.
cdef struct Walk:
    SeriesTile tile
    Py_ssize_t steps  # of a lane
    int lanes  # that each series takes in one block
    Py_ssize_t reach  # the rows before a block that its windows may need
    Py_ssize_t capacity, first, end
    double* trail
    double* results  # these three hold a block; the last two only under a mask
    double* originals
    double* flags
    Summary* histories
    Py_ssize_t history_size


cdef inline double* row_of(const Walk* walk, Py_ssize_t row) noexcept nogil:
    return walk.trail + (row - walk.first) * walk.tile.size


cdef inline double* room_for_block(Walk* walk) noexcept nogil:
    """At the trail's end. A full trail first drops the rows that are out of reach."""
    cdef Py_ssize_t kept = walk.end - walk.reach
    if walk.end - walk.first + walk.lanes * walk.steps > walk.capacity:
        memmove(walk.trail, row_of(walk, kept), walk.reach * walk.tile.size * sizeof(double))
        walk.first = kept
    return row_of(walk, walk.end)


cdef inline void fill_columns(double* lanes, int n, Py_ssize_t steps) noexcept nogil:
    cdef Py_ssize_t i
    cdef int j
    for j in range(n):
        for i in range(steps):
            lanes[i * STEP_LANES + j] = NAN


cdef inline void fill_lanes(
    double* lanes, const Walk* walk, Py_ssize_t start, Py_ssize_t steps, int first, int panes
) noexcept nogil:
    """Copy so many panes of the series from `first` on. Rows before row 0 are missing values, and
    so are spare lanes."""
    cdef int pane = 0, series = min(walk.tile.size - first, <int>STEP_LANES)
    cdef Py_ssize_t width = walk.tile.size, before
    if panes * series % LANE_MULTIPLE:
        fill_columns(lanes + panes * series // LANE_MULTIPLE * LANE_MULTIPLE, LANE_MULTIPLE, steps)
    while pane < panes and start < 0:
        before = min(steps, -start)
        fill_columns(lanes + pane * series, series, before)
        active_loops().move_lanes(
            lanes + before * STEP_LANES + pane * series, walk.trail + first, width, steps - before,
            series, 1, 0, True,
        )
        pane, start = pane + 1, start + walk.steps
    if pane < panes:
        active_loops().move_lanes(
            lanes + pane * series, row_of(walk, start) + first, width, steps, series,
            panes - pane, walk.steps, True,
        )


cdef inline void choose(
    double* to, const double* flags, const double* masked, const double* others, Py_ssize_t n
) noexcept nogil:
    """Take `masked`, or without that NaN, where the flag is set."""
    cdef Py_ssize_t i
    cdef double first, second
    for i in range(n):
        first, second = NAN if masked == NULL else masked[i], others[i]
        to[i] = first if flags[i] != 0 else second


cdef inline void clip(double* values, Py_ssize_t n, double limit) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = lesser(limit, greater(-limit, values[i]))  # in this order NaN stays NaN
