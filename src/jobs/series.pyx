# A job that goes through series in the order of their examples: how they are put into tiles, and
# how some rows of a tile are read as float64 and written.
from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy, memset

from ..common.block cimport DATA, FEATURE, MASK, OUT, WEIGHTS, Block, Operand, fits_float32, view_in
from ..common.platform cimport ceil_div, magnitude
from .arrays cimport (
    PyArray_DATA, PyArray_DIMS, PyArray_ISCARRAY_RO, PyArray_NDIM, PyArray_SAMESHAPE,
    PyArray_STRIDES, _import_array, ndarray, set_operand,
)
from .job cimport Job, Scratch, active_loops, listen

import numpy as np

_import_array()


def examples_by_group(const int64_t[::1] codes, const int64_t[::1] firsts):
    """The numbers of the examples, with those of each group from its place in `firsts` on, and in
    their order: the last step of a counting sort."""
    order = np.empty(codes.shape[0], np.int64)
    cdef int64_t[::1] examples = order, ends = np.array(firsts)
    cdef Py_ssize_t i
    for i in range(codes.shape[0]):
        listen(i)
        examples[ends[codes[i]]] = i
        ends[codes[i]] += 1
    return order


cdef inline void move_each(
    uint8_t* data, Py_ssize_t stride, const Py_ssize_t* offset, const int64_t* order,
    const SeriesTile* tile, Py_ssize_t start, Py_ssize_t rows, uint8_t* items, size_t size,
    bint to_items,
) noexcept nogil:
    """A series that has ended is read as its last value again, and is not written."""
    cdef Py_ssize_t row, example
    cdef int j, series = tile.size
    cdef uint8_t* place
    for row in range(start, start + rows):
        for j in range(series):
            example = min(row, tile.length[j] - 1)
            if order != NULL:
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
        cdef ndarray array, data = x if isinstance(x, ndarray) else None
        cdef Py_ssize_t j
        cdef int role, own, at
        self.column_starts, self.lengths, self.order = None, None, None
        if data is None and not all([PyArray_ISCARRAY_RO(array) for array in x.arrays]):
            data = np.asarray(x)
        if data is None:  # the first column, repeated; each series then goes to its own
            array = x.arrays[0]
            data = np.ndarray(x.shape, array.dtype, array, strides=(array.itemsize, 0))
            self.column_starts = np.empty(len(x.arrays), np.intp)
            for j, array in enumerate(x.arrays):
                self.column_starts[j] = <uintptr_t>PyArray_DATA(array) - <uintptr_t>PyArray_DATA(data)
        if not (0 <= axis < PyArray_NDIM(data) and PyArray_SAMESHAPE(data, out)):
            raise ValueError("expected an axis of the data, and an out of its shape")
        self.owners, self.loops, self.no_runs.length = (data, out, mask, x), active_loops(), 1
        self.data = set_operand(&self.operands[<int>DATA], data, DATA)
        self.out = set_operand(&self.operands[<int>OUT], out, OUT)
        self.mask = set_operand(&self.operands[<int>MASK], mask, MASK)
        self.examples, self.features = PyArray_DIMS(data)[axis], 1
        for role in range(<int>WEIGHTS if mask is not None else <int>MASK):
            self.example_stride[role] = PyArray_STRIDES(self.owners[role])[axis]
        for own in range(PyArray_NDIM(data) - 1, -1, -1):
            if own == axis or PyArray_DIMS(data)[own] == 1:
                continue
            at, j = self.axes, magnitude(PyArray_STRIDES(data)[own])
            while at and magnitude(self.axis_stride[at - 1][<int>DATA]) > j:
                self.axis_size[at] = self.axis_size[at - 1]
                memcpy(self.axis_stride[at], self.axis_stride[at - 1], sizeof(self.axis_stride[0]))
                at -= 1
            for role in range(<int>WEIGHTS if mask is not None else <int>MASK):
                self.axis_stride[at][role] = PyArray_STRIDES(self.owners[role])[own]
            self.axis_size[at] = PyArray_DIMS(data)[own]
            self.axis_stride[at][<int>FEATURE] = self.features
            self.axes, self.features = self.axes + 1, self.features * self.axis_size[at]
        if series is not None:
            self.firsts, self.lengths, self.order = series.firsts, series.lengths, series.order
        return 0

    cdef bint is_across(self) noexcept:
        """Whether one example's features lie closer together than one feature's examples."""
        return self.axes > 0 and self.column_starts is None and (
            magnitude(self.axis_stride[0][<int>DATA]) < magnitude(self.example_stride[<int>DATA])
        )

    cdef int cut_tiles(self, int widest) except -1:
        """Into at most so many series. A tile takes as long as if all were its longest, so none of
        its groups is under half of that."""
        cdef Py_ssize_t group, first = 0, count = 1
        self.tile_features = min(self.features, <Py_ssize_t>widest)
        if self.lengths is not None and not self.is_across():
            self.tile_features = max(1, min(self.features, widest // self.lengths.shape[0]))
        self.feature_tiles = ceil_div(self.features, self.tile_features)
        if self.lengths is not None:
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
        cdef int axis, role, j = 0
        if self.lengths is not None:
            first_group = self.group_bounds[index // self.feature_tiles]
            groups_end = self.group_bounds[index // self.feature_tiles + 1]
        for group in range(first_group, groups_end):
            for feature in range(start, min(start + self.tile_features, self.features)):
                tile.length[j] = self.examples if self.lengths is None else self.lengths[group]
                tile.first[j] = 0 if self.lengths is None else self.firsts[group]
                place = tile.first[j] if self.order is None else 0
                for role in range(<int>WEIGHTS):
                    tile.offset[role][j] = place * self.example_stride[role]
                tile.feature[j], left = 0, feature
                for axis in range(self.axes):
                    left, place = left // self.axis_size[axis], left % self.axis_size[axis]
                    tile.feature[j] += place * self.axis_stride[axis][<int>FEATURE]
                    for role in range(<int>WEIGHTS):
                        tile.offset[role][j] += place * self.axis_stride[axis][role]
                if self.column_starts is not None:
                    tile.offset[<int>DATA][j] += self.column_starts[feature]
                j += 1
        tile.size, tile.longest = j, tile.length[0]
        tile.is_regular = self.order is None and tile.length[j - 1] == tile.longest
        for role in range(<int>WEIGHTS):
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
        memset(&block, 0, sizeof(block))
        block.across, block.examples, block.features = tile.size > 1, rows, tile.size
        block.lines, block.length = rows if block.across else 1, tile.size if block.across else rows
        block.runs = block.line_runs = &self.no_runs
        for role in range(<int>WEIGHTS):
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
        if self.order is not None:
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
