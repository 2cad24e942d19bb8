# A job on a dense array: its plan, how its tasks become tiles, and how a block is read and written.
from libc.stdint cimport uint64_t, uint8_t, uintptr_t

from ..runtime.job cimport MAX_TASKS, Job, Scratch, active_loops
from ..runtime.loop_table cimport Usage
from ..runtime.memory cimport Memory
from ..runtime.numpy_api cimport (
    PyArray_DATA, PyArray_ISCARRAY_RO, PyArray_NBYTES, PyArray_SAMESHAPE, PyArray_SIZE,
    PyArray_TYPE, _import_array, ndarray, npy_intp, set_operand, strides_of,
)
from ..runtime.platform cimport BUFFER, PREFETCH_BYTES, STANDING_STILL, STEP_LANES, TILE, split_at
from ..scaling.formula cimport Formula, TileTransform, overflow_of, suits_float32
from ..scaling.parameters cimport (
    BOUNDED_PARAMETERS, CENTER, HIGH_BOUND, LOW_BOUND, REMAINDER, SCALE,
)
from .block cimport (
    DATA, FEATURE, MASK, OUT, WEIGHTS, Block, BlockView, along_features, copy_ahead, next_block,
    start_of, view_in_buffers, view_of,
)
from .grid cimport Grid, Tile, build_grid, feature_at, set_span, span_of
from .plan cimport (
    CACHED_ARRAY_BYTES, CACHED_TILE_BYTES, DIRECT_TILE_BYTES, GAPPED_LINE, Traversal,
    arrange_examples, arrange_features, block_of, block_room, has_adjacent_examples,
    lengthen_blocks, plan_traversal, shorten, skip, tile_width,
)
from .table_views cimport get_row

import numpy as np

_import_array()


cdef uint64_t axis_bits(axes) except? 0:
    """The example axes, with a bit for each."""
    cdef uint64_t bits = 0
    cdef int axis
    for axis in axes:
        if not 0 <= axis < 64:
            raise ValueError(f"axis {axis} is out of range")
        bits |= <uint64_t>1 << axis
    return bits


cdef ndarray first_column_repeated(columns, Py_ssize_t[::1] starts):
    """In the shape of the Columns, with each one's distance from it in `starts`. None unless they
    are laid out alike."""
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


cdef class DenseJob(Job):
    cdef int plan_piece(
        self, piece, ndarray weights, ndarray out, bint reads, Py_ssize_t widest=TILE,
        bint along=False,
    ) except -1:
        """As `plan`, for a Piece of fastnorm/_core/pieces.py."""
        x, mask = piece.values
        cdef uint64_t axes = axis_bits(piece.examples.axes)
        if not isinstance(x, ndarray):
            x = self.take_columns(x, axes)
        return self.plan(
            x, mask, weights, out, axes=axes, threads=piece.threads, reads=reads, widest=widest,
            along=along,
        )

    cdef ndarray take_columns(self, columns, uint64_t axes):
        """An array to plan by: the first column, repeated. Each tile then goes to its own. That is
        for columns that are features and are laid out alike; any others are copied together."""
        self.starts = np.empty(len(columns.arrays), np.intp)
        cdef ndarray repeated = first_column_repeated(columns, self.starts) if axes == 1 else None
        if repeated is None:
            return np.asarray(columns)
        self.columns, self.features.starts = columns, &self.starts[0]
        return repeated

    cdef int plan(
        self, ndarray x, ndarray mask, ndarray weights, ndarray out, uint64_t axes, threads,
        bint reads, Py_ssize_t widest=TILE, bint along=False,
    ) except -1:
        """Cut up the arrays, which have one shape and are not empty. `axes` is from `axis_bits`.

        A job that `reads` gets the traversal `reading`, and one with an `out` gets `writing`.
        A tile has at most `widest` features. With `along`, the job may call `load_along`.
        """
        cdef const npy_intp* strides[<int>FEATURE]
        cdef bint buffered = mask is not None or weights is not None
        cdef Py_ssize_t span, room = BUFFER
        self.owners, self.loops = (x, mask, weights, out), active_loops()
        self.data = set_operand(&self.operands[<int>DATA], x, DATA)
        self.mask = set_operand(&self.operands[<int>MASK], mask, MASK)
        self.weights = set_operand(&self.operands[<int>WEIGHTS], weights, WEIGHTS)
        self.out = set_operand(&self.operands[<int>OUT], out, OUT)
        strides[<int>DATA], strides[<int>MASK] = strides_of(x), strides_of(mask)
        strides[<int>OUT], strides[<int>WEIGHTS] = strides_of(out), NULL
        self.reading.examples.numbered = self.writing.examples.numbered = self.by_groups
        build_grid(&self.features, x, axes, of_examples=False, strides=strides)
        if out is not None:
            build_grid(&self.writing.examples, x, axes, of_examples=True, strides=strides)
        strides[<int>OUT], strides[<int>WEIGHTS] = NULL, strides_of(weights)
        cdef Grid* examples = &self.reading.examples if reads else &self.writing.examples
        if reads:
            build_grid(examples, x, axes, of_examples=True, strides=strides)
        arrange_examples(examples, &self.features, longest=BUFFER)
        arrange_features(&self.features, examples, widest=0 if self.by_groups else widest)
        if self.by_streams and not buffered and has_adjacent_examples(self.data, examples):
            room = DIRECT_TILE_BYTES // self.data.itemsize
        widest = min(widest, tile_width(&self.features, examples, reused=reads, room=room))
        set_span(&self.features, widest)
        if reads and out is not None:  # the tiles are cut, so a run of each must fit a buffer
            arrange_examples(&self.writing.examples, &self.features, BUFFER // self.features.span)
        if reads:
            plan_traversal(&self.reading, &self.features, self.data, out=NULL, buffered=buffered)
            if along and self.reading.across:
                self.reading.direct_in = False
                span = block_room(&self.reading, buffered) // self.features.span
                set_span(&self.reading.examples, span // STEP_LANES * STEP_LANES)
        if out is not None:
            plan_traversal(
                &self.writing, &self.features, self.data, self.out, buffered=mask is not None
            )
            self.keeps_masked = (
                mask is not None and self.out.data == self.data.data and out.dtype == x.dtype
            )
            self.skips_gaps = (
                self.keeps_masked and self.writing.direct_in and self.writing.across
                and self.features.span >= GAPPED_LINE and self.writing.examples.runs.length == 1
            )
        if self.by_streams and reads and not buffered:
            lengthen_blocks(&self.reading, self.features.span)
        if self.by_streams and out is not None and mask is None:
            lengthen_blocks(&self.writing, self.features.span)
        self.fits_cache = self.by_streams and PyArray_NBYTES(x) <= CACHED_ARRAY_BYTES
        self.writes = out is not None
        self.fused = reads and out is not None and self.reading.stripes == 1
        self.first_tile, self.tiles = 0, self.features.spans
        return self.choose_threads(PyArray_SIZE(x), threads)

    cdef int open_arrays(self, Memory data, Memory out) except -1:
        if self.data == NULL:  # The job for sparse moments has no plan.
            return 0
        cdef uint8_t* start = self.data.start
        cdef uint8_t* end = self.data.end
        cdef Py_ssize_t j
        if self.features.starts != NULL:
            for j in range(self.features.size):
                start = min(start, self.data.start + self.starts[j])
                end = max(end, self.data.end + self.starts[j])
        if self.reading.direct_in or self.writing.direct_in:
            data.open(start, end, self.data.itemsize)
        if self.writing.direct_out:
            out.open(self.out.start, self.out.end, self.out.itemsize)
        return 0

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(WHOLE_TILES, min(self.features.spans, <Py_ssize_t>MAX_TASKS))

    cdef void read_stripes(self) noexcept nogil:
        """The only phase of a job that reads, and whose stripes need no merging."""
        if self.reading.stripes == 1:
            DenseJob.run_phases(self)
        else:
            self.run_phase(MEASURE_STRIPES, self.features.spans * self.reading.stripes)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t index, tiles = self.features.spans
        cdef Tile tile
        if self.phase == WHOLE_TILES:
            for index in range(
                split_at(tiles, self.tasks, task), split_at(tiles, self.tasks, task + 1)
            ):
                tile = span_of(&self.features, index)
                self.do_tile(&tile, stripe=0, worker=worker)
        else:
            tile = span_of(&self.features, self.first_tile + task % self.tiles)
            self.do_tile(&tile, task // self.tiles, worker)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        """Do the current phase's work on one stripe of a tile, or on the whole of it."""

    cdef BlockView load(self, Scratch* s, const Traversal* walk, const Block* block) noexcept nogil:
        """The block's values where they lie, or else in a buffer."""
        cdef BlockView x
        if walk.direct_in:
            x = view_of(self.data, block)
            x.memory = s.data_memory
            # In cache, or on long streams without gaps, the CPU's own prefetching is better.
            if self.fits_cache or walk.long_blocks and walk.across and x.stride == block.length:
                x.ahead.slowed = STANDING_STILL
            elif walk.long_blocks and not walk.across and block.lines > 1:
                # The shifts of a block need some of each of its lines at once.
                x.ahead.address = <uintptr_t>x.values + block.to_next[<int>DATA]
            return x
        x = view_in_buffers(&s.buffers, s.buffers.values, walk.is_float32, block)
        self.loops.gather(self.data, block, x, s.buffers.spare)
        s.loaded = start_of(self.data, block)
        x.ahead = next_block(self.data, block, x)
        return x

    cdef const uint8_t* mask_of_examples(self, Scratch* s, const Block* block) noexcept nogil:
        """A flag for each of the block's examples, if the mask is the same for all its features,
        as that of padding is. Otherwise NULL."""
        if self.mask == NULL:
            return NULL
        cdef Block line = along_features(block)
        if line.line_stride[<int>MASK] or line.line_runs.jump[<int>MASK]:
            return NULL
        line.lines = line.features = 1
        return self.loops.gather_mask(self.mask, &line, s.buffers.mask)

    cdef const uint8_t* mask_of(self, Scratch* s, const Block* block) noexcept nogil:
        """A flag for each of the block's values, or NULL if none of them is masked."""
        if self.mask == NULL:
            return NULL
        cdef const uint8_t* flags = self.mask_of_examples(s, block)
        if flags != NULL and not self.loops.count_masked(flags, block.examples):
            return NULL
        return self.loops.gather_mask(self.mask, block, s.buffers.mask)

    cdef bint trim_masked(self, Scratch* s, Block* block) noexcept nogil:
        """Drop the masked examples from both ends of a block. False if no example is left."""
        cdef const uint8_t* flags = self.mask_of_examples(s, block)
        cdef Py_ssize_t first = 0, stop = block.examples
        if flags == NULL:
            return True
        if self.loops.count_masked(flags, stop) == stop:
            return False
        # A block must have whole runs.
        if (block.line_runs if block.across else block.runs).length == 1:
            while flags[first]:
                first += 1
            while flags[stop - 1]:
                stop -= 1
            skip(block, first)
            shorten(block, stop - first)
        return True

    cdef BlockView load_valid(self, Scratch* s, const Block* block) noexcept nogil:
        """As `load` for reading, with NaN in place of masked values."""
        cdef BlockView x = self.load(s, &self.reading, block)
        cdef const uint8_t* mask = self.mask_of(s, block)
        if mask == NULL:
            return x
        self.loops.mask_with_nan(x, mask, block, s.buffers.spare)
        x = view_in_buffers(&s.buffers, s.buffers.spare, x.is_float32, block)
        x.ahead = next_block(self.data, block, x)
        return x

    cdef BlockView load_along(self, Scratch* s, const Block* block) noexcept nogil:
        """As `load_valid`, with each feature's values adjacent whatever the layout."""
        cdef Block along = along_features(block)
        return self.load_valid(s, &along)

    cdef BlockView target(
        self, Scratch* s, const Block* block, const Formula* formula
    ) noexcept nogil:
        """Where the block's results lie, or else a buffer to scatter them from."""
        cdef BlockView z
        if self.writing.direct_out:
            z = view_of(self.out, block)
            z.memory = s.out_memory
            z.ahead.address = <uintptr_t>z.values + block.to_next[<int>OUT]
            if self.writing.long_blocks:  # The CPU's own prefetching then keeps up.
                z.ahead.slowed = STANDING_STILL
            return z
        cdef bint is_float32 = self.out.itemsize == 4 or self.writing.is_float32 and (
            suits_float32(formula, overflow_of(self.out))
        )
        z = view_in_buffers(&s.buffers, s.buffers.results, is_float32, block)
        if self.out.data != self.data.data:
            z.ahead = copy_ahead(self.out, block, z, distance=0)
        return z

    cdef void pace(
        self, BlockView* x, const Tile* tile, const Block* block, bint writing
    ) noexcept nogil:
        """Set the prefetches for a block of a fused tile, which is read from memory once and worked
        on twice. To keep memory busy throughout, they go at half pace: the transform fetches half
        of the next tile, and that tile's fit fetches the other half."""
        # 1.3x as fast on standardizing 10,000 x 2,000 float64 in Fortran order.
        cdef Py_ssize_t size = tile.size * self.reading.examples.size * self.data.itemsize
        cdef Py_ssize_t within = block.offset[<int>DATA] - tile.offset[<int>DATA]
        cdef bint is_contiguous = self.reading.examples.ndim == 1 and (
            block.line_stride[<int>DATA]
            * (self.reading.examples.size if block.across else tile.size)
            == size
        )
        if is_contiguous and size <= CACHED_TILE_BYTES and not self.fits_cache:
            x.ahead.address = <uintptr_t>x.values - within // 2
            # The shifts of a block need the start of all its lines at once.
            x.ahead.address += size // 2 if self.reading.examples.spans == 1 else PREFETCH_BYTES
            x.ahead.address += size if writing else size // 2
            x.ahead.slowed = 1

    cdef void load_parameters(
        self, TileTransform* transform, const Tile* tile, const double[:, ::1] table, Py_ssize_t group
    ) noexcept nogil:
        """The table has the features of one group after another. Without groups, pass 0."""
        cdef Tile own = tile[0]
        own.offset[<int>FEATURE] += group * self.features.size
        get_row(table, CENTER, &own, transform.center)
        get_row(table, REMAINDER, &own, transform.remainder)
        get_row(table, SCALE, &own, transform.scale)
        if table.shape[0] == BOUNDED_PARAMETERS:
            get_row(table, LOW_BOUND, &own, transform.low)
            get_row(table, HIGH_BOUND, &own, transform.high)

    cdef void prepare(
        self, TileTransform* m, const Formula* formula, Py_ssize_t features, double largest_result
    ) noexcept nogil:
        self.loops.prepare_transform(m, formula, Usage(
            features=features, fold=self.writing.fold, overflow=overflow_of(self.out),
            from_float32=self.writing.is_float32, largest_result=largest_result,
            reused=self.writing.examples.size > 2,
        ))

    cdef bint transform_between_gaps(
        self, Scratch* s, const TileTransform* m, const Block* block
    ) noexcept nogil:
        """Transform in place each run of examples between masked ones. False, with nothing done,
        unless whole examples are masked."""
        # 1.2x as fast as putting masked values back, on rows of 80 of which a fifth are masked.
        cdef const uint8_t* flags = self.mask_of_examples(s, block)
        cdef Py_ssize_t first = 0, stop
        cdef Block part
        cdef BlockView x
        if flags == NULL or not self.loops.count_masked(flags, block.examples):
            return False
        for stop in range(block.examples + 1):
            if stop < block.examples and not flags[stop]:
                continue
            if first < stop:
                part = block[0]
                skip(&part, first)
                shorten(&part, stop - first)
                x = self.load(s, &self.writing, &part)
                self.loops.transform_block(m, &s.events, x, x, NULL, &part, self.writing.fold, &s.buffers)
            first = stop + 1
        return True

    cdef void transform_stripe(
        self, Scratch* s, const TileTransform* m, const Tile* tile, Py_ssize_t stripe
    ) noexcept nogil:
        """Transform a stripe by its tile's transform, and note the events."""
        cdef const Traversal* walk = &self.writing
        cdef Py_ssize_t index, j, blocks = walk.examples.spans
        cdef Py_ssize_t stripes = 1 if self.phase == WHOLE_TILES else walk.stripes
        cdef Block block
        cdef BlockView x, z
        # Whether the fit has left the whole tile in the buffer: 1.1x as fast on float32 rows of 20.
        cdef bint still_loaded = (
            s.loaded == self.data.data + tile.offset[<int>DATA]
            and self.fused and not walk.direct_in and self.mask == NULL
            and blocks == self.reading.examples.spans == 1 and walk.across == self.reading.across
        )
        s.events.any = False
        for index in range(
            split_at(blocks, stripes, stripe), split_at(blocks, stripes, stripe + 1)
        ):
            block = block_of(walk, tile, index)
            if self.keeps_masked and not self.trim_masked(s, &block):
                continue
            if self.skips_gaps and self.transform_between_gaps(s, m, &block):
                continue
            if still_loaded:
                x = view_in_buffers(&s.buffers, s.buffers.values, walk.is_float32, &block)
                x.ahead = next_block(self.data, &block, x)
            else:
                x = self.load(s, walk, &block)
            if self.fused and walk.direct_in:
                self.pace(&x, tile, &block, writing=True)
            z = self.target(s, &block, &m.formula)
            self.loops.transform_block(
                m, &s.events, x, z, self.mask_of(s, &block), &block, walk.fold, &s.buffers
            )
            if not walk.direct_out:
                self.loops.scatter(self.out, &block, z, s.buffers.spare)
        if s.events.any:
            for j in range(tile.size):
                self.results.note(s.events.bits[j], feature_at(tile, j))
