# Typed memoryviews of tables, and how the jobs read and write them. A table has a row for each
# quantity and a column for each feature.
from libc.string cimport memcpy

from ..scaling.moments cimport MOMENTS, Moments, read_moments, write_moments
from .grid cimport Tile, feature_at, in_table_order


cdef inline double[:, ::1] moments_view(table):
    cdef double[:, ::1] view = table
    if view.shape[0] != MOMENTS:
        raise ValueError("expected a table of moments")
    return view


cdef inline Moments get_column(const double[:, ::1] table, Py_ssize_t j) noexcept nogil:
    return read_moments(&table[0, j], table.shape[1])


cdef inline void set_column(double[:, ::1] table, Py_ssize_t j, Moments m) noexcept nogil:
    write_moments(m, &table[0, j], table.shape[1])


cdef inline void get_row(
    const double[:, ::1] table, int row, const Tile* tile, double* values
) noexcept nogil:
    """Copy a row's entries for the tile's features to `values`."""
    cdef Py_ssize_t j
    if in_table_order(tile):
        memcpy(values, &table[row, feature_at(tile, 0)], tile.size * sizeof(double))
    else:
        for j in range(tile.size):
            values[j] = table[row, feature_at(tile, j)]


cdef inline void set_row(
    double[:, ::1] table, int row, const Tile* tile, const double* values
) noexcept nogil:
    """Copy `values` to a row's entries for the tile's features."""
    cdef Py_ssize_t j
    if in_table_order(tile):
        memcpy(&table[row, feature_at(tile, 0)], values, tile.size * sizeof(double))
    else:
        for j in range(tile.size):
            table[row, feature_at(tile, j)] = values[j]
