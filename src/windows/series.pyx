# A job that goes through series in the order of their examples: how they are put into tiles, and
# how some rows of a tile are read as float64 and written.
from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..arrays.block cimport DATA, MASK, OUT, Block, Operand, fits_float32, view_in
from ..arrays.dense cimport first_column_repeated
from ..runtime.job cimport Job, Scratch, active_loops
from ..runtime.numpy_api cimport (
    PyArray_DIMS, PyArray_NDIM, PyArray_SAMESHAPE, _import_array, ndarray, npy_intp, set_operand,
    strides_of,
)
from ..runtime.platform cimport ceil_div, magnitude, prefetch

import numpy as np

cdef enum:
    ROWS_AHEAD = 4  # of those that an index picks, which the CPU cannot foresee

_import_array()


cdef inline void move_each(
    uint8_t* data, Py_ssize_t stride, const Py_ssize_t* offset, const int64_t* order,
    const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows, uint8_t* items, size_t size,
    bint to_items,
) noexcept nogil:
    """A series that has ended is read as its last value again, and is not written."""
    cdef Py_ssize_t row, example, later
    cdef int j, series = tile.size
    cdef uint8_t* place
    for row in range(start, start + rows):
        for j in range(series):
            example = min(row, tile.length[j] - 1)
            if order != NULL:
                later = order[tile.first[j] + min(row + ROWS_AHEAD, tile.length[j] - 1)]
                prefetch(<uintptr_t>data + offset[j] + later * stride)
                example = order[tile.first[j] + example]
            place = data + (offset[j] + example * stride)
            if to_items:
                memcpy(items, place, size)
            elif row < tile.length[j]:
                memcpy(place, items, size)
            items += size


cdef inline Block packed(Operand* array, void* items, Py_ssize_t n, Block like) noexcept nogil:
    """Make the array stand for n adjacent items, and return them as a block."""
    array.data, like.lines, like.length = <uint8_t*>items, 1, n
    like.offset[<int>array.role], like.step[<int>array.role] = 0, array.itemsize
    return like


cdef class SeriesJob(Job):
    cdef int describe(self, x, ndarray mask, ndarray out, int axis, series) except -1:
        """Take the arrays, which have one shape and are not empty; `x` may be Columns."""
        cdef ndarray data = x if isinstance(x, ndarray) else self.take_columns(x)
        cdef const npy_intp* strides = strides_of(data)
        cdef int own, at, role
        if not (0 <= axis < PyArray_NDIM(data) and PyArray_SAMESHAPE(data, out)):
            raise ValueError("expected an axis of the data, and an out of its shape")
        self.owners, self.target, self.shape = (x, data, mask), out, PyArray_DIMS(data)
        self.loops, self.no_runs.length = active_loops(), 1
        self.data = set_operand(&self.operands[<int>DATA], data, DATA)
        self.out = set_operand(&self.operands[<int>OUT], out, OUT)
        self.mask = set_operand(&self.operands[<int>MASK], mask, MASK)
        self.strides[<int>DATA], self.strides[<int>OUT] = strides, strides_of(out)
        self.strides[<int>MASK] = strides if mask is None else strides_of(mask)
        self.examples, self.features = self.shape[axis], 1
        for role in range(ARRAYS):
            self.example_stride[role] = self.strides[role][axis]
        for own in range(PyArray_NDIM(data) - 1, -1, -1):
            if own == axis or self.shape[own] == 1:
                continue
            at = self.axes
            while at and magnitude(strides[self.feature_axis[at - 1]]) > magnitude(strides[own]):
                self.feature_axis[at], at = self.feature_axis[at - 1], at - 1
            self.feature_axis[at], self.feature_step[own] = own, self.features
            self.axes, self.features = self.axes + 1, self.features * self.shape[own]
        if series is not None:
            self.firsts, self.lengths, self.order = series.firsts, series.lengths, series.order
            self.is_grouped, self.is_indexed = True, series.order is not None
        return 0

    cdef ndarray take_columns(self, columns):
        """An array to plan by, in which each series then goes to its own column."""
        self.column_starts = np.empty(len(columns.arrays), np.intp)
        cdef ndarray repeated = first_column_repeated(columns, self.column_starts)
        self.is_apart = repeated is not None
        return repeated if self.is_apart else np.asarray(columns)

    cdef bint is_across(self) noexcept:
        """Whether one example's features lie closer together than one feature's examples."""
        if self.axes == 0 or self.is_apart:
            return False
        cdef Py_ssize_t nearest = self.strides[<int>DATA][self.feature_axis[0]]
        return magnitude(nearest) < magnitude(self.example_stride[<int>DATA])

    cdef int cut_tiles(self, int widest) except -1:
        """Into at most so many series. A tile takes as long as if all were its longest, so none of
        its groups is under half of that."""
        cdef Py_ssize_t group, first = 0, count = 1
        self.tile_features = min(self.features, <Py_ssize_t>widest)
        if self.is_grouped and not self.is_across():
            self.tile_features = max(1, min(self.features, widest // self.lengths.shape[0]))
        self.feature_tiles = ceil_div(self.features, self.tile_features)
        if self.is_grouped:
            self.group_bounds = np.zeros(self.lengths.shape[0] + 1, np.intp)
            for group in range(1, self.lengths.shape[0]):
                if (
                    (group - first + 1) * self.tile_features > widest
                    or 2 * self.lengths[group] < self.lengths[first]
                ):
                    self.group_bounds[count] = first = group
                    count += 1
            self.group_bounds[count] = self.lengths.shape[0]
        self.tiles = count * self.feature_tiles
        return 0

    cdef void open_tile(self, SeriesTile* tile, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t start = index % self.feature_tiles * self.tile_features
        cdef Py_ssize_t group, feature, left, place, first_group = 0, groups_end = 1
        cdef int at, axis, role, j = 0
        if self.is_grouped:
            first_group = self.group_bounds[index // self.feature_tiles]
            groups_end = self.group_bounds[index // self.feature_tiles + 1]
        for group in range(first_group, groups_end):
            for feature in range(start, min(start + self.tile_features, self.features)):
                tile.length[j] = self.lengths[group] if self.is_grouped else self.examples
                tile.first[j] = self.firsts[group] if self.is_grouped else 0
                place = 0 if self.is_indexed else tile.first[j]
                for role in range(ARRAYS):
                    tile.offset[role][j] = place * self.example_stride[role]
                tile.feature[j], left = 0, feature
                for at in range(self.axes):
                    axis = self.feature_axis[at]
                    left, place = left // self.shape[axis], left % self.shape[axis]
                    tile.feature[j] += place * self.feature_step[axis]
                    for role in range(ARRAYS):
                        tile.offset[role][j] += place * self.strides[role][axis]
                if self.is_apart:
                    tile.offset[<int>DATA][j] += self.column_starts[feature]
                j += 1
        tile.size, tile.longest = j, tile.length[0]
        tile.is_regular = not self.is_indexed and tile.length[j - 1] == tile.longest
        for role in range(ARRAYS):
            for j in range(2, tile.size):
                tile.is_regular &= (
                    tile.offset[role][j] - tile.offset[role][j - 1]
                    == tile.offset[role][1] - tile.offset[role][0]
                )

    cdef Block block_of(
        self, const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows
    ) noexcept nogil:
        """Some rows of a regular tile. Those of a single series make one line."""
        cdef Block block
        cdef int role
        block.across, block.examples, block.features = tile.size > 1, rows, tile.size
        block.lines, block.length = rows if block.across else 1, tile.size if block.across else rows
        block.runs = block.line_runs = &self.no_runs
        for role in range(ARRAYS):
            block.offset[role] = tile.offset[role][0] + start * self.example_stride[role]
            block.step[role] = block.line_stride[role] = self.example_stride[role]
            block.to_next[role] = rows * self.example_stride[role]
            if block.across:
                block.step[role] = tile.offset[role][1] - tile.offset[role][0]
        return block

    cdef void move_items(
        self, const Operand* array, const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows,
        void* items, bint to_items,
    ) noexcept nogil:
        """Copy some rows of any tile to adjacent items, or back, without converting them."""
        cdef const int64_t* order = NULL
        cdef const Py_ssize_t* offset = tile.offset[<int>array.role]
        cdef Py_ssize_t stride = self.example_stride[<int>array.role]
        cdef uint8_t* to = <uint8_t*>items
        if self.is_indexed:
            order = &self.order[0]
        # With a constant size, a copy is one instruction.
        if array.itemsize == 8:
            move_each(array.data, stride, offset, order, tile, start, rows, to, 8, to_items)
        elif array.itemsize == 4:
            move_each(array.data, stride, offset, order, tile, start, rows, to, 4, to_items)
        elif array.itemsize == 2:
            move_each(array.data, stride, offset, order, tile, start, rows, to, 2, to_items)
        else:
            move_each(array.data, stride, offset, order, tile, start, rows, to, 1, to_items)

    cdef void fetch(
        self, Scratch* s, const Operand* array, const SeriesTile* tile, Py_ssize_t start,
        Py_ssize_t rows, double* values,
    ) noexcept nogil:
        """Read some rows, which must fit a buffer. It overwrites the scratch's buffers."""
        cdef Py_ssize_t i, n = rows * tile.size
        cdef Operand source = array[0]
        cdef Block block = self.block_of(tile, start, rows)
        cdef bint is_narrow = fits_float32(array)
        if not tile.is_regular:
            self.move_items(array, tile, start, rows, s.buffers.values, to_items=True)
            block = packed(&source, s.buffers.values, n, block)
        cdef double* converted = s.buffers.results if is_narrow else values
        self.loops.gather(&source, &block, view_in(converted, is_narrow, &block), s.buffers.spare)
        if is_narrow:
            for i in range(n):
                values[i] = (<float*>converted)[i]

    cdef void store(
        self, Scratch* s, const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows, double* values
    ) noexcept nogil:
        """Write some rows to `out`. It overwrites the values and the scratch's buffers."""
        cdef Py_ssize_t i, n = rows * tile.size
        cdef Operand target = self.out[0]
        cdef Block block = self.block_of(tile, start, rows)
        cdef bint is_narrow = target.itemsize == 4
        cdef double* converted = s.buffers.results if is_narrow else values
        if is_narrow:
            for i in range(n):
                (<float*>converted)[i] = <float>values[i]
        if not tile.is_regular:
            block = packed(&target, s.buffers.values, n, block)
        self.loops.scatter(&target, &block, view_in(converted, is_narrow, &block), s.buffers.spare)
        if not tile.is_regular:
            self.move_items(self.out, tile, start, rows, s.buffers.values, to_items=False)
