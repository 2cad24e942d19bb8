from libc.stdint cimport int64_t, uint8_t

from ..arrays.block cimport Block, Operand, Runs
from ..runtime.job cimport Job, Scratch
from ..runtime.loop_table cimport Loops
from ..runtime.numpy_api cimport ndarray, npy_intp

cdef enum:
    SERIES_TILE = 64  # the most series in a tile
    ARRAYS = 3  # the first Roles: the data, `out` and the mask
    MAX_AXES = 64  # as in NumPy

# Some series, which are worked on side by side. A series is one feature of one group.
cdef struct SeriesTile:
    int size
    Py_ssize_t longest
    bint is_regular  # they are equally long and evenly spaced, so some rows of them are a Block
    Py_ssize_t feature[SERIES_TILE]
    Py_ssize_t length[SERIES_TILE]
    Py_ssize_t first[SERIES_TILE]  # where its examples begin in `order`
    Py_ssize_t offset[ARRAYS][SERIES_TILE]  # in bytes


cdef class SeriesJob(Job):
    cdef readonly ndarray target
    cdef tuple owners  # of the operands' memory
    cdef Operand operands[ARRAYS]
    cdef const Operand* data  # these point to the operands, or are NULL
    cdef const Operand* mask
    cdef const Operand* out
    cdef const Loops* loops
    cdef Runs no_runs
    cdef Py_ssize_t examples, features, tiles
    cdef Py_ssize_t example_stride[ARRAYS]
    cdef const npy_intp* shape
    cdef const npy_intp* strides[ARRAYS]
    cdef int axes  # of the features
    cdef uint8_t feature_axis[MAX_AXES]  # each of those, from the shortest stride to the longest
    cdef Py_ssize_t feature_step[MAX_AXES]  # along an axis, in the features' own order
    cdef bint is_apart  # the data is Columns, each of which lies so far from the first:
    cdef Py_ssize_t[::1] column_starts
    cdef bint is_grouped, is_indexed  # whether there is a Series of fastnorm/_core/pieces.py, and
    cdef const int64_t[::1] firsts, lengths, order  # whether that has an order
    # A tile is some features of the groups from one of these bounds to the next.
    cdef Py_ssize_t[::1] group_bounds
    cdef Py_ssize_t feature_tiles, tile_features

    cdef int describe(self, x, ndarray mask, ndarray out, int axis, series) except -1
    cdef ndarray take_columns(self, columns)
    cdef bint is_across(self) noexcept
    cdef int cut_tiles(self, int widest) except -1
    cdef void open_tile(self, SeriesTile* tile, Py_ssize_t index) noexcept nogil
    cdef Block block_of(
        self, const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows
    ) noexcept nogil
    cdef void move_items(
        self, const Operand* array, const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows,
        void* items, bint to_items,
    ) noexcept nogil
    cdef void fetch(
        self, Scratch* s, const Operand* array, const SeriesTile* tile, Py_ssize_t start,
        Py_ssize_t rows, double* values,
    ) noexcept nogil
    cdef void store(
        self, Scratch* s, const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows, double* values
    ) noexcept nogil
