# A tile of series, and how its items are copied one by one.
from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..runtime.platform cimport prefetch

cdef enum:
    SERIES_TILE = 64  # the most series in a tile
    ARRAYS = 3  # the first Roles: the data, `out` and the mask
    # The CPU cannot foresee the rows that an index picks, so they are prefetched.
    ROWS_AHEAD = 4
    ITEMS_AHEAD = 32  # That takes more rows if the tile is narrow.

# Some series that are worked on side by side, the longest first. A row has one step of each.
cdef struct SeriesTile:
    int size
    Py_ssize_t longest
    bint is_regular  # They are equally long and evenly spaced, so some rows of them are a Block.
    Py_ssize_t feature[SERIES_TILE]
    Py_ssize_t length[SERIES_TILE]
    Py_ssize_t first[SERIES_TILE]  # where its examples begin in the order by groups
    Py_ssize_t offset[ARRAYS][SERIES_TILE]  # in bytes


cdef inline void move_each(
    uint8_t* data, Py_ssize_t stride, const Py_ssize_t* offset, const int64_t* order,
    const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows, uint8_t* items, size_t size,
    bint to_items,
) noexcept nogil:
    """Copy some rows to adjacent items, or back. A series that has ended is read as its last value
    again, and is not written."""
    cdef Py_ssize_t row, example, later
    cdef int j, series = tile.size
    cdef int ahead = max(<int>ROWS_AHEAD, ITEMS_AHEAD // series)
    cdef uint8_t* place
    for row in range(start, start + rows):
        for j in range(series):
            example = min(row, tile.length[j] - 1)
            if order != NULL:
                later = order[tile.first[j] + min(row + ahead, tile.length[j] - 1)]
                prefetch(<uintptr_t>data + offset[j] + later * stride)
                example = order[tile.first[j] + example]
            place = data + (offset[j] + example * stride)
            if to_items:
                memcpy(items, place, size)
            elif row < tile.length[j]:
                memcpy(place, items, size)
            items += size
