# The base of the window job. It puts series into tiles, and reads and writes their rows as float64.
from libc.stdint cimport int64_t, uint64_t, uint8_t

from ..arrays.block cimport DATA, FEATURE, MASK, OUT, WEIGHTS, Block, Operand, fits_float32, view_in
from ..arrays.dense cimport first_column_repeated
from ..arrays.grid cimport Grid, Tile, build_grid, inner_axis, set_slice_size, slice_of, stride_of
from ..runtime.job cimport Job, Scratch, active_loops
from ..runtime.numpy_api cimport (
    PyArray_DIMS, PyArray_NDIM, PyArray_SAMESHAPE, ndarray, npy_intp, set_operand, strides_of,
)
from ..runtime.platform cimport ceil_div, magnitude
from .series cimport ARRAYS, SeriesTile, move_each

import numpy as np


cdef inline Block as_line(Operand* array, void* items, Py_ssize_t n, Block like) noexcept nogil:
    """Point the operand at n adjacent items, and return them as a block of one line."""
    array.data = <uint8_t*>items
    like.lines, like.length = 1, n
    like.offset[<int>array.role], like.step[<int>array.role] = 0, array.itemsize
    return like


cdef class SeriesJob(Job):
    cdef readonly ndarray target  # `out`
    cdef tuple owners  # of the other operands' memory
    cdef Operand operands[ARRAYS]
    cdef const Operand* data  # These point to the operands, or are NULL.
    cdef const Operand* mask
    cdef const Operand* out
    cdef Grid features
    cdef Py_ssize_t[::1] column_starts  # what `features.starts` points to, for Columns
    cdef Py_ssize_t examples
    cdef Py_ssize_t example_stride[ARRAYS]
    cdef bint is_grouped, has_order
    cdef const int64_t[::1] firsts, lengths, order  # those of the groups' Series
    # A tile has `tile_features` features of the groups from one of these bounds to the next.
    cdef Py_ssize_t[::1] group_bounds
    cdef Py_ssize_t tile_features, feature_tiles, tiles

    cdef int take_arrays(self, x, ndarray mask, ndarray out, int axis, series) except -1:
        """The arrays have one shape and are not empty. `x` may be Columns."""
        cdef ndarray data = x if isinstance(x, ndarray) else self.take_columns(x)
        cdef const npy_intp* strides[<int>FEATURE]
        cdef int role
        if not (0 <= axis < PyArray_NDIM(data) and PyArray_SAMESHAPE(data, out)):
            raise ValueError("expected an axis of the data, and an out of its shape")
        self.owners, self.target = (x, data, mask), out
        self.data = set_operand(&self.operands[<int>DATA], data, DATA)
        self.out = set_operand(&self.operands[<int>OUT], out, OUT)
        self.mask = set_operand(&self.operands[<int>MASK], mask, MASK)
        strides[<int>DATA], strides[<int>OUT] = strides_of(data), strides_of(out)
        strides[<int>MASK], strides[<int>WEIGHTS] = strides_of(mask), NULL
        build_grid(&self.features, data, <uint64_t>1 << axis, of_examples=False, strides=strides)
        set_slice_size(&self.features, 1)
        self.examples = PyArray_DIMS(data)[axis]
        for role in range(ARRAYS):
            self.example_stride[role] = strides[role][axis] if strides[role] else 0
        if series is not None:
            self.firsts, self.lengths, self.order = series.firsts, series.lengths, series.order
            self.is_grouped, self.has_order = True, series.order is not None
        return 0

    cdef ndarray take_columns(self, columns):
        """Return an array to plan by. If they are laid out alike, the columns are not copied."""
        self.column_starts = np.empty(len(columns.arrays), np.intp)
        cdef ndarray repeated = first_column_repeated(columns, self.column_starts)
        if repeated is None:
            return np.asarray(columns)
        self.features.starts = &self.column_starts[0]
        return repeated

    cdef bint has_close_features(self) noexcept:
        """Tell whether one example's features lie closer together than one feature's examples."""
        if self.features.size == 1 or self.features.starts != NULL:
            return False
        return stride_of(inner_axis(&self.features)) < magnitude(self.example_stride[<int>DATA])

    cdef int cut_tiles(self, int widest) except -1:
        """Make tiles of at most so many series. A tile takes as long as if all were its longest, so
        none of its groups is shorter than half of that."""
        cdef Py_ssize_t group, first = 0, count = 1
        self.tile_features = min(self.features.size, <Py_ssize_t>widest)
        if self.is_grouped:
            if not self.has_close_features():
                self.tile_features = max(1, min(self.features.size, widest // len(self.lengths)))
            self.group_bounds = np.zeros(len(self.lengths) + 1, np.intp)
            for group in range(1, len(self.lengths)):
                if (
                    (group - first + 1) * self.tile_features > widest
                    or 2 * self.lengths[group] < self.lengths[first]
                ):
                    self.group_bounds[count] = first = group
                    count += 1
            self.group_bounds[count] = len(self.lengths)
        self.feature_tiles = ceil_div(self.features.size, self.tile_features)
        self.tiles = count * self.feature_tiles
        return 0

    cdef void open_tile(self, SeriesTile* tile, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t start = index % self.feature_tiles * self.tile_features
        cdef Py_ssize_t i, group, row, first_group = 0, end_group = 1
        cdef Tile feature
        cdef int role, j = 0
        if self.is_grouped:
            first_group = self.group_bounds[index // self.feature_tiles]
            end_group = self.group_bounds[index // self.feature_tiles + 1]
        for group in range(first_group, end_group):
            for i in range(start, min(start + self.tile_features, self.features.size)):
                feature = slice_of(&self.features, i)
                tile.feature[j] = feature.offset[<int>FEATURE]
                tile.length[j] = self.lengths[group] if self.is_grouped else self.examples
                tile.first[j] = self.firsts[group] if self.is_grouped else 0
                row = 0 if self.has_order else tile.first[j]
                for role in range(ARRAYS):
                    tile.offset[role][j] = feature.offset[role] + row * self.example_stride[role]
                j += 1
        tile.size, tile.longest = j, tile.length[0]
        tile.is_regular = not self.has_order and tile.length[j - 1] == tile.longest
        for role in range(ARRAYS):
            for j in range(2, tile.size):
                tile.is_regular &= (
                    tile.offset[role][j] - tile.offset[role][j - 1]
                    == tile.offset[role][1] - tile.offset[role][0]
                )

    cdef Block block_of(
        self, const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows
    ) noexcept nogil:
        """Describe some rows of a regular tile. Those of a single series make one line."""
        cdef Block block
        cdef int role
        block.examples, block.features = rows, tile.size
        block.row_major = tile.size > 1
        block.lines = rows if block.row_major else 1
        block.length = tile.size if block.row_major else rows
        block.short_axis = block.line_short_axis = &self.features.short_axis  # which has no jumps
        for role in range(ARRAYS):
            block.offset[role] = tile.offset[role][0] + start * self.example_stride[role]
            block.step[role] = block.line_stride[role] = self.example_stride[role]
            block.to_next[role] = rows * self.example_stride[role]
            if block.row_major:
                block.step[role] = tile.offset[role][1] - tile.offset[role][0]
        return block

    cdef void move_items(
        self, const Operand* array, const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows,
        void* items, bint to_items,
    ) noexcept nogil:
        """Copy some rows of any tile to adjacent items, or back, without converting them."""
        cdef const int64_t* order = &self.order[0] if self.has_order else NULL
        cdef const Py_ssize_t* offset = tile.offset[<int>array.role]
        cdef Py_ssize_t stride = self.example_stride[<int>array.role]
        cdef uint8_t* to = <uint8_t*>items
        # With a constant size, a copy is one instruction.
        if array.itemsize == 8:
            move_each(array.data, stride, offset, order, tile, start, rows, to, 8, to_items)
        elif array.itemsize == 4:
            move_each(array.data, stride, offset, order, tile, start, rows, to, 4, to_items)
        elif array.itemsize == 2:
            move_each(array.data, stride, offset, order, tile, start, rows, to, 2, to_items)
        else:
            move_each(array.data, stride, offset, order, tile, start, rows, to, 1, to_items)

    cdef void read_rows(
        self, Scratch* scratch, const Operand* array, const SeriesTile* tile, Py_ssize_t start,
        Py_ssize_t rows, double* values,
    ) noexcept nogil:
        """Read some rows, which must fit a buffer. It overwrites the scratch's buffers."""
        cdef Py_ssize_t i, n = rows * tile.size
        cdef Operand source = array[0]
        cdef Block block = self.block_of(tile, start, rows)
        cdef bint is_float32 = fits_float32(array)
        cdef double* converted = scratch.buffers.results if is_float32 else values
        if not tile.is_regular:
            self.move_items(array, tile, start, rows, scratch.buffers.values, to_items=True)
            block = as_line(&source, scratch.buffers.values, n, block)
        active_loops().gather(
            &source, &block, view_in(converted, is_float32, &block), scratch.buffers.spare
        )
        if is_float32:
            for i in range(n):
                values[i] = (<float*>converted)[i]

    cdef void write_rows(
        self, Scratch* scratch, const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows,
        double* values,
    ) noexcept nogil:
        """Write some rows to `out`. It overwrites the values and the scratch's buffers."""
        cdef Py_ssize_t i, n = rows * tile.size
        cdef Operand target = self.out[0]
        cdef Block block = self.block_of(tile, start, rows)
        cdef bint is_float32 = target.itemsize == 4
        cdef double* converted = scratch.buffers.results if is_float32 else values
        if is_float32:
            for i in range(n):
                (<float*>converted)[i] = <float>values[i]
        if not tile.is_regular:
            block = as_line(&target, scratch.buffers.values, n, block)
        active_loops().scatter(
            &target, &block, view_in(converted, is_float32, &block), scratch.buffers.spare
        )
        if not tile.is_regular:
            self.move_items(self.out, tile, start, rows, scratch.buffers.values, to_items=False)
