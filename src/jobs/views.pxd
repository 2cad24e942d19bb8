# Typed memoryviews of tables, and how the jobs read and write them. A table has a row for each
# quantity and a column for each feature.
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..common.moments cimport MOMENTS, Moments, read_moments, write_moments
from .arrays cimport PyArray_DATA, PyArray_DIMS, PyArray_NDIM, PyArray_SIZE, is_plain_table, ndarray
from .grid cimport Tile, feature_at, in_table_order


cdef inline double[:, ::1] borrow_table(ndarray table):
    """A memoryview of a plain table, for calls that take a microsecond or so in all.

    It is filled in from the array's header, as going through the buffer protocol takes 200 ns. It
    is indexed and bounds-checked like any other. But it does not keep the array alive, so the
    caller must; and it compares as None.
    """
    if not is_plain_table(table) or PyArray_NDIM(table) != 2:
        raise ValueError("expected a table: float64 in C order, with two dimensions")
    cdef double[:, ::1] view = None
    view._data = <char*>PyArray_DATA(table)
    view.shape[0], view.shape[1] = PyArray_DIMS(table)[0], PyArray_DIMS(table)[1]
    view.strides[0], view.strides[1] = view.shape[1] * sizeof(double), sizeof(double)
    return view


cdef inline double[:, ::1] borrow_moments(ndarray table):
    if PyArray_NDIM(table) != 2 or PyArray_DIMS(table)[0] != MOMENTS:
        raise ValueError("expected a table of moments")
    return borrow_table(table)


cdef inline uint8_t[::1] borrow_flags(ndarray flags):
    """As `borrow_table`, for a new array of booleans."""
    cdef uint8_t[::1] view = None
    view._data = <char*>PyArray_DATA(flags)
    view.shape[0], view.strides[0] = PyArray_SIZE(flags), 1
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
    if in_table_order(tile):  # 1.7x as fast on a transform of one row of 100,000
        memcpy(values, &table[row, feature_at(tile, 0)], tile.size * sizeof(double))
    else:
        for j in range(tile.size):
            values[j] = table[row, feature_at(tile, j)]


cdef inline void set_row(
    double[:, ::1] table, int row, const Tile* tile, const double* values
) noexcept nogil:
    """Copy `values` to a row's entries for the tile's features."""
    cdef Py_ssize_t j
    if in_table_order(tile):  # 1.5x as fast on a fit of 4 x 50,000
        memcpy(&table[row, feature_at(tile, 0)], values, tile.size * sizeof(double))
    else:
        for j in range(tile.size):
            table[row, feature_at(tile, j)] = values[j]
