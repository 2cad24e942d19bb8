# The trail: a thread's float64 copy of those rows of a tile that windows still need.
# window_jobs.pyx explains panes and cycles.
from libc.math cimport NAN
from libc.string cimport memmove

from ..runtime.job cimport active_loops
from ..runtime.platform cimport STEP_LANES
from .panes cimport LANE_MULTIPLE
from .series cimport SeriesTile
from .summaries cimport Summary

cdef enum:
    CYCLE = 16  # the panes in a cycle of an expanding window
    CACHED_STEPS = 64  # A lane takes short panes up to so many steps, so that it stays in cache.
    LONG_REACH = 2048  # With a longer reach, the trail of a wide tile would crowd the cache.

# A trail, with all else that a thread keeps for its tile. A block has `lanes * steps` rows.
cdef struct Trail:
    SeriesTile tile
    int lanes  # of each series
    Py_ssize_t steps  # of a lane
    Py_ssize_t reach  # the rows before a block that its windows may need
    double* rows
    Py_ssize_t first, end, capacity  # It holds the rows from `first` to `end`.
    double* results  # These three hold a block. Only masked data has the last two.
    double* originals
    double* mask
    Summary* histories  # one for each series
    Py_ssize_t history_size


cdef inline double* row_of(const Trail* trail, Py_ssize_t row) noexcept nogil:
    return trail.rows + (row - trail.first) * trail.tile.size


cdef inline Summary* history_of(const Trail* trail, int j) noexcept nogil:
    return trail.histories + j * trail.history_size


cdef inline double* space_for_block(Trail* trail) noexcept nogil:
    """Return the trail's end. A full trail first drops the rows that are out of reach."""
    cdef Py_ssize_t kept = trail.end - trail.reach
    if trail.end - trail.first + trail.lanes * trail.steps > trail.capacity:
        memmove(trail.rows, row_of(trail, kept), trail.reach * trail.tile.size * sizeof(double))
        trail.first = kept
    return row_of(trail, trail.end)


cdef inline void fill_with_nan(double* lanes, int n, Py_ssize_t steps) noexcept nogil:
    cdef Py_ssize_t i
    cdef int j
    for j in range(n):
        for i in range(steps):
            lanes[i * STEP_LANES + j] = NAN


cdef inline void copy_to_lanes(
    double* lanes, const Trail* trail, Py_ssize_t start, Py_ssize_t steps, int first,
    int per_series,
) noexcept nogil:
    """Copy consecutive panes of some series into `lanes`, with `per_series` lanes for each series.

    The panes begin at row `start`, and the series at column `first` of the tile. Rows before row 0
    become missing values, and so do the spare lanes.
    """
    cdef int done = 0, series = min(trail.tile.size - first, <int>STEP_LANES)
    cdef Py_ssize_t missing, width = trail.tile.size
    cdef int used = per_series * series
    if used % LANE_MULTIPLE:
        fill_with_nan(lanes + used - used % LANE_MULTIPLE, LANE_MULTIPLE, steps)
    while done < per_series and start < 0:
        missing = min(steps, -start)
        fill_with_nan(lanes + done * series, series, missing)
        active_loops().move_lanes(
            lanes + missing * STEP_LANES + done * series, trail.rows + first, width,
            steps - missing, series, 1, 0, True,
        )
        done, start = done + 1, start + trail.steps
    if done < per_series:
        active_loops().move_lanes(
            lanes + done * series, row_of(trail, start) + first, width, steps, series,
            per_series - done, trail.steps, True,
        )


cdef inline void replace_masked(
    double* to, const double* values, const double* mask, const double* replacements, Py_ssize_t n
) noexcept nogil:
    """Copy values, but under the mask their replacements, or NaN if that is NULL."""
    cdef Py_ssize_t i
    cdef double value, replacement
    for i in range(n):
        value, replacement = values[i], NAN if replacements == NULL else replacements[i]
        to[i] = replacement if mask[i] != 0 else value
