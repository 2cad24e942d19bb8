# The base of the jobs on a dense array: its plan, how its tasks become tiles, and how a block is
# read and written.
from libc.stdint cimport uintptr_t

from ..runtime.job cimport MAX_TASKS, active_loops
from ..runtime.loop_table cimport Usage
from ..runtime.memory cimport Memory
from ..runtime.numpy_api cimport (
    PyArray_DATA, PyArray_ISCARRAY_RO, PyArray_NBYTES, PyArray_SAMESHAPE, PyArray_SIZE,
    PyArray_TYPE, _import_array, npy_intp, set_operand, strides_of,
)
from ..runtime.platform cimport (
    BUFFER, NO_PREFETCH, PREFETCH_BYTES, STEP_LANES, TILE, Ahead, split_at,
)
from ..scaling.formula cimport overflow_of, suits_float32
from ..scaling.parameters cimport (
    BOUNDED_PARAMETERS, CENTER, HIGH_BOUND, LOW_BOUND, REMAINDER, SCALE,
)
from .block cimport (
    DATA, MASK, OUT, WEIGHTS, address_of, as_column_major, start_of, view_in_buffers, view_of,
)
from .grid cimport build_grid, feature_at, set_slice_size, slice_of
from .plan cimport (
    CACHED_ARRAY_BYTES, CACHED_TILE_BYTES, DIRECT_TILE_BYTES, GAPPED_LINE, arrange_examples,
    arrange_features, block_of, block_room, first_block, has_adjacent_examples, keep_examples,
    lengthen_blocks, plan_traversal, tile_width,
)
from .table_views cimport get_row

import numpy as np

include "routes.pxi"

_import_array()


cdef uint64_t axis_bits(axes) except? 0:
    """Return a number with a bit set for each of the axes."""
    cdef uint64_t bits = 0
    cdef int axis
    for axis in axes:
        if not 0 <= axis < 64:
            raise ValueError(f"axis {axis} is out of range")
        bits |= <uint64_t>1 << axis
    return bits


cdef ndarray first_column_repeated(columns, Py_ssize_t[::1] starts):
    """Return an array to plan by, which has the first of a frame's columns in place of each. Put
    each column's distance from the first in `starts`. Return None unless all are laid out alike."""
    cdef ndarray first = columns.arrays[0], array
    cdef Py_ssize_t j
    for j, array in enumerate(columns.arrays):
        if not (
            PyArray_ISCARRAY_RO(array) and PyArray_SAMESHAPE(array, first)
            and PyArray_TYPE(array) == PyArray_TYPE(first)
        ):
            return None
        starts[j] = <uintptr_t>PyArray_DATA(array) - <uintptr_t>PyArray_DATA(first)
    return np.ndarray(columns.shape, first.dtype, first, strides=(first.itemsize, 0))


cdef inline void prefetch_behind_buffer(
    BlockView* view, const Operand* array, const Block* block, Py_ssize_t distance
) noexcept nogil:
    """Have a loop over a buffer prefetch the array, so far on from the block. That pays only if the
    block goes forwards through memory, and its gaps are no more than its values."""
    cdef Py_ssize_t size = array.itemsize, width = 4 if view.is_float32 else 8
    cdef Py_ssize_t value_bytes = block.lines * block.length * size
    cdef uint8_t* start = start_of(array, block)
    cdef uint8_t* end = address_of(array, block, block.lines - 1, block.length - 1) + size
    if value_bytes <= end - start <= 2 * value_bytes:
        view.ahead = Ahead(<uintptr_t>start + distance, slowed=(width > size) + (width > 2 * size))


cdef BlockView buffered_data(
    DenseJob job, Scratch* scratch, double* buffer, bint is_float32, const Block* block
) noexcept nogil:
    """View a buffer that holds a block of the data. A loop over it prefetches the next block."""
    cdef BlockView x = view_in_buffers(&scratch.buffers, buffer, is_float32, block)
    prefetch_behind_buffer(&x, job.data, block, block.to_next[<int>DATA])
    return x


cdef bint transform_between_gaps(
    DenseJob job, Scratch* scratch, const TileTransform* transform, const Block* block
) noexcept nogil:
    """Transform in place the examples between masked ones, which is quicker than putting masked
    values back. Return False, with nothing done, unless whole examples are masked."""
    cdef const Traversal* walk = &job.writing
    cdef const uint8_t* flags = job.mask_of_examples(scratch, block)
    cdef Py_ssize_t start = 0, stop
    cdef Block part
    cdef BlockView x
    if flags == NULL or not job.loops.count_masked(flags, block.examples):
        return False
    for stop in range(block.examples + 1):
        if stop < block.examples and not flags[stop]:
            continue
        if start < stop:
            part = block[0]
            keep_examples(&part, start, stop)
            x = job.load(scratch, walk, &part)
            job.loops.transform_block(
                transform, &scratch.events, x, x, NULL, &part, walk.joined_rows, &scratch.buffers
            )
        start = stop + 1
    return True


cdef class DenseJob(Job):
    cdef int plan_piece(
        self, piece, ndarray weights, ndarray out, bint reads, Py_ssize_t widest=TILE,
        bint column_major=False,
    ) except -1:
        """Call `plan` for a Piece. If it holds the separate columns of a frame, each becomes a
        tile. They are copied to one array unless they are features and are laid out alike."""
        x, mask = piece.values
        cdef uint64_t axes = axis_bits(piece.examples.axes)
        if not isinstance(x, ndarray):
            self.columns = x
            self.column_starts = np.empty(len(x.arrays), np.intp)
            x = first_column_repeated(self.columns, self.column_starts) if axes == 1 else None
            if x is None:
                x = np.asarray(self.columns)
            else:
                self.features.starts = &self.column_starts[0]
        return self.plan(x, mask, weights, out, axes, piece.threads, reads, widest, column_major)

    cdef int plan(
        self, ndarray x, ndarray mask, ndarray weights, ndarray out, uint64_t axes, threads,
        bint reads, Py_ssize_t widest=TILE, bint column_major=False,
    ) except -1:
        """Cut up the arrays, which have one shape and are not empty. `axes` is from `axis_bits`.

        A job that `reads` gets the traversal `reading`, and one with an `out` gets `writing`. A
        tile has at most `widest` features. With `column_major`, it may call `load_column_major`.
        """
        cdef const npy_intp* strides[<int>FEATURE]
        cdef bint buffered = mask is not None or weights is not None
        cdef Py_ssize_t room = BUFFER
        self.owners = x, mask, weights, out
        self.loops = active_loops()
        self.data = set_operand(&self.operands[<int>DATA], x, DATA)
        self.mask = set_operand(&self.operands[<int>MASK], mask, MASK)
        self.weights = set_operand(&self.operands[<int>WEIGHTS], weights, WEIGHTS)
        self.out = set_operand(&self.operands[<int>OUT], out, OUT)
        self.writes = out is not None
        self.fits_cache = self.takes_long_blocks and PyArray_NBYTES(x) <= CACHED_ARRAY_BYTES

        # Writing needs no weights and reading no `out`, whose strides might keep axes apart.
        self.reading.examples.numbered = self.writing.examples.numbered = self.by_groups
        strides[<int>DATA], strides[<int>MASK] = strides_of(x), strides_of(mask)
        strides[<int>OUT], strides[<int>WEIGHTS] = strides_of(out), NULL
        build_grid(&self.features, x, axes, of_examples=False, strides=strides)
        if self.writes:
            build_grid(&self.writing.examples, x, axes, of_examples=True, strides=strides)
        if reads:
            strides[<int>OUT], strides[<int>WEIGHTS] = NULL, strides_of(weights)
            build_grid(&self.reading.examples, x, axes, of_examples=True, strides=strides)

        cdef Grid* examples = &self.reading.examples if reads else &self.writing.examples
        arrange_examples(examples, &self.features, longest=BUFFER)
        arrange_features(&self.features, examples, widest=0 if self.by_groups else widest)
        if self.takes_long_blocks and not buffered and has_adjacent_examples(self.data, examples):
            room = DIRECT_TILE_BYTES // self.data.itemsize
        widest = min(widest, tile_width(&self.features, examples, reused=reads, room=room))
        set_slice_size(&self.features, widest)
        self.first_tile, self.tiles = 0, self.features.slices
        cdef Py_ssize_t width = self.features.slice_size

        if reads:
            plan_traversal(&self.reading, &self.features, self.data, out=NULL, buffered=buffered)
            if column_major and self.reading.row_major:
                self.reading.direct_in = False
                room = block_room(&self.reading, buffered)
                set_slice_size(&self.reading.examples, room // width // STEP_LANES * STEP_LANES)
            if self.takes_long_blocks and not buffered:
                lengthen_blocks(&self.reading, width)
        if self.writes:
            if reads:  # The tiles are already cut, so a short axis must fit a buffer with them.
                arrange_examples(&self.writing.examples, &self.features, longest=BUFFER // width)
            plan_traversal(&self.writing, &self.features, self.data, self.out, mask is not None)
            if self.takes_long_blocks and mask is None:
                lengthen_blocks(&self.writing, width)
            self.fused = reads and self.reading.stripes == 1
            if self.fused:
                self.writing.stripes = 1
            if mask is not None and self.out.data == self.data.data and out.dtype == x.dtype:
                self.keeps_masked = True
                self.skips_gaps = (
                    self.writing.direct_in and self.writing.row_major and width >= GAPPED_LINE
                    and self.writing.examples.short_axis.length == 1
                )
        return self.choose_threads(PyArray_SIZE(x), threads)

    cdef int open_arrays(self, Memory data, Memory out) except -1:
        cdef Py_ssize_t j, lowest = 0, highest = 0
        if self.features.starts != NULL:
            for j in range(self.features.size):
                lowest = min(lowest, self.column_starts[j])
                highest = max(highest, self.column_starts[j])
        if self.reading.direct_in or self.writing.direct_in:
            data.open(self.data.start + lowest, self.data.end + highest, self.data.itemsize)
        if self.writing.direct_out:
            out.open(self.out.start, self.out.end, self.out.itemsize)
        return 0

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(WHOLE_TILES, min(self.features.slices, <Py_ssize_t>MAX_TASKS))

    cdef void read_stripes(self) noexcept nogil:
        """Run the only phase of a job that reads, and whose stripes need no merging."""
        if self.reading.stripes == 1:
            DenseJob.run_phases(self)
        else:
            self.run_phase(MEASURE_STRIPES, self.features.slices * self.reading.stripes)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t index, tiles = self.features.slices
        cdef Tile tile
        if self.phase == WHOLE_TILES:
            for index in range(
                split_at(tiles, self.tasks, task), split_at(tiles, self.tasks, task + 1)
            ):
                tile = slice_of(&self.features, index)
                self.do_tile(&tile, stripe=0, worker=worker)
        else:
            tile = slice_of(&self.features, self.first_tile + task % self.tiles)
            self.do_tile(&tile, task // self.tiles, worker)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        """Do the current phase's work on one stripe of a tile, or on the whole of it."""

    cdef BlockView load(
        self, Scratch* scratch, const Traversal* walk, const Block* block
    ) noexcept nogil:
        """Return the block's values where they lie, or else converted into a buffer."""
        cdef BlockView x
        if not walk.direct_in:
            x = buffered_data(self, scratch, scratch.buffers.values, walk.is_float32, block)
            self.loops.gather(self.data, block, x, scratch.buffers.spare)
            scratch.loaded = start_of(self.data, block)
            return x
        x = view_of(self.data, block)
        x.memory = scratch.data_memory
        # In cache, or on long streams without gaps, the CPU's own prefetching is better.
        if self.fits_cache or (walk.long_blocks and walk.row_major and x.stride == block.length):
            x.ahead.slowed = NO_PREFETCH
        elif walk.long_blocks and not walk.row_major and block.lines > 1:
            # A fit first takes a sample from every line of a block, so fetch the whole next one.
            x.ahead.address = <uintptr_t>x.values + block.to_next[<int>DATA]
        return x

    cdef const uint8_t* mask_of_examples(self, Scratch* scratch, const Block* block) noexcept nogil:
        """Return a flag for each of the block's examples, if the mask is the same for all its
        features, as that of padding is. Otherwise return NULL."""
        if self.mask == NULL:
            return NULL
        cdef Block line = as_column_major(block)
        if line.line_stride[<int>MASK] or line.line_short_axis.jump[<int>MASK]:
            return NULL
        line.lines = line.features = 1
        return self.loops.gather_mask(self.mask, &line, scratch.buffers.mask)

    cdef const uint8_t* mask_of(self, Scratch* scratch, const Block* block) noexcept nogil:
        """Return a flag for each of the block's values. NULL means that none is masked."""
        if self.mask == NULL:
            return NULL
        cdef const uint8_t* flags = self.mask_of_examples(scratch, block)
        if flags != NULL and not self.loops.count_masked(flags, block.examples):
            return NULL
        return self.loops.gather_mask(self.mask, block, scratch.buffers.mask)

    cdef bint trim_masked(self, Scratch* scratch, Block* block) noexcept nogil:
        """Drop the masked examples from both ends of a block. Return False if none is left."""
        cdef const uint8_t* flags = self.mask_of_examples(scratch, block)
        cdef Py_ssize_t start = 0, stop = block.examples
        if flags == NULL:
            return True
        if self.loops.count_masked(flags, stop) == stop:
            return False
        # A block cannot begin or end within a short axis.
        if (block.line_short_axis if block.row_major else block.short_axis).length == 1:
            while flags[start]:
                start += 1
            while flags[stop - 1]:
                stop -= 1
            keep_examples(block, start, stop)
        return True

    cdef BlockView load_valid(self, Scratch* scratch, const Block* block) noexcept nogil:
        """Load a block for reading, with NaN in place of masked values."""
        cdef BlockView x = self.load(scratch, &self.reading, block)
        cdef const uint8_t* mask = self.mask_of(scratch, block)
        if mask == NULL:
            return x
        self.loops.mask_with_nan(x, mask, block, scratch.buffers.spare)
        return buffered_data(self, scratch, scratch.buffers.spare, x.is_float32, block)

    cdef BlockView load_column_major(self, Scratch* scratch, const Block* block) noexcept nogil:
        """Load as `load_valid` does, with each feature's values adjacent whatever the layout."""
        cdef Block by_feature = as_column_major(block)
        return self.load_valid(scratch, &by_feature)

    cdef BlockView output_view(
        self, Scratch* scratch, const Block* block, const Formula* formula
    ) noexcept nogil:
        """Return where the block's results belong, or else a buffer to scatter them from."""
        cdef BlockView z
        if self.writing.direct_out:
            z = view_of(self.out, block)
            z.memory = scratch.out_memory
            z.ahead.address = <uintptr_t>z.values + block.to_next[<int>OUT]
            if self.writing.long_blocks:  # The CPU's own prefetching then keeps up.
                z.ahead.slowed = NO_PREFETCH
            return z
        cdef bint is_float32 = self.out.itemsize == 4 or (
            self.writing.is_float32 and suits_float32(formula, overflow_of(self.out))
        )
        z = view_in_buffers(&scratch.buffers, scratch.buffers.results, is_float32, block)
        if self.out.data != self.data.data:
            prefetch_behind_buffer(&z, self.out, block, distance=0)
        return z

    cdef void pace_prefetch(
        self, BlockView* x, const Tile* tile, const Block* block, bint writing
    ) noexcept nogil:
        """Set the prefetches for a block of a fused tile, which is read from memory once and worked
        on twice. To keep memory busy throughout, they go at half pace: the transform fetches half
        of the next tile, and that tile's fit fetches the other half."""
        cdef const Grid* examples = &self.reading.examples
        cdef Py_ssize_t size = tile.size * examples.size * self.data.itemsize
        cdef Py_ssize_t lines = examples.size if block.row_major else tile.size
        cdef Py_ssize_t within = block.offset[<int>DATA] - tile.offset[<int>DATA]
        cdef bint is_packed = examples.ndim == 1 and block.line_stride[<int>DATA] * lines == size
        if is_packed and size <= CACHED_TILE_BYTES and not self.fits_cache:
            x.ahead.address = <uintptr_t>x.values - within // 2
            # A fit first takes a sample from every line of a block, so fetch far enough for that.
            x.ahead.address += size // 2 if examples.slices == 1 else PREFETCH_BYTES
            x.ahead.address += size if writing else size // 2
            x.ahead.slowed = 1

    cdef void load_parameters(
        self, TileTransform* transform, const Tile* tile, const double[:, ::1] table,
        Py_ssize_t group,
    ) noexcept nogil:
        """Copy a tile's parameters from a table, which has the features of one group after another.
        Without groups, pass 0."""
        cdef Tile in_group = tile[0]
        in_group.offset[<int>FEATURE] += group * self.features.size
        get_row(table, CENTER, &in_group, transform.center)
        get_row(table, REMAINDER, &in_group, transform.remainder)
        get_row(table, SCALE, &in_group, transform.scale)
        if table.shape[0] == BOUNDED_PARAMETERS:
            get_row(table, LOW_BOUND, &in_group, transform.low)
            get_row(table, HIGH_BOUND, &in_group, transform.high)

    cdef void prepare(
        self, TileTransform* transform, const Formula* formula, Py_ssize_t features,
        double largest_result,
    ) noexcept nogil:
        """Make loaded parameters ready for the loops that write this job's results."""
        self.loops.prepare_transform(transform, formula, Usage(
            features=features, joined_rows=self.writing.joined_rows, overflow=overflow_of(self.out),
            from_float32=self.writing.is_float32, largest_result=largest_result,
            reused=self.writing.examples.size > 2,
        ))

    cdef void transform_stripe(
        self, Scratch* scratch, const TileTransform* transform, const Tile* tile, Py_ssize_t stripe
    ) noexcept nogil:
        """Transform a stripe by its tile's transform, and note the events."""
        cdef const Traversal* walk = &self.writing
        cdef Py_ssize_t index, j
        cdef Block block
        cdef BlockView x, z
        cdef const uint8_t* mask
        # If the fit has left the whole tile in the buffer, it need not be converted again.
        cdef bint still_loaded = (
            scratch.loaded == self.data.data + tile.offset[<int>DATA]
            and self.fused and not walk.direct_in and self.mask == NULL
            and walk.examples.slices == 1 and self.reading.examples.slices == 1
            and walk.row_major == self.reading.row_major
        )
        scratch.events.any = False
        for index in range(first_block(walk, stripe), first_block(walk, stripe + 1)):
            block = block_of(walk, tile, index)
            if self.keeps_masked and not self.trim_masked(scratch, &block):
                continue
            if self.skips_gaps and transform_between_gaps(self, scratch, transform, &block):
                continue
            if still_loaded:
                x = buffered_data(self, scratch, scratch.buffers.values, walk.is_float32, &block)
            else:
                x = self.load(scratch, walk, &block)
            if self.fused and walk.direct_in:
                self.pace_prefetch(&x, tile, &block, writing=True)
            z = self.output_view(scratch, &block, &transform.formula)
            mask = self.mask_of(scratch, &block)
            self.loops.transform_block(
                transform, &scratch.events, x, z, mask, &block, walk.joined_rows, &scratch.buffers
            )
            if not walk.direct_out:
                self.loops.scatter(self.out, &block, z, scratch.buffers.spare)
        if scratch.events.any:
            for j in range(tile.size):
                self.results.note(scratch.events.bits[j], feature_at(tile, j))
