# A job on a dense array: its plan, how its tasks become tiles, and how a block is read and written.
from libc.math cimport fabs
from libc.stdint cimport uint64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..common.block cimport (
    DATA, FEATURE, MASK, OUT, WEIGHTS, Block, BlockView, address_of, along_features,
    is_wide_integer, next_block, view_in, view_of,
)
from ..common.formula cimport Formula, Mapping, note_events, overflow_of
from ..common.parameters cimport CENTER, REMAINDER, ROUNDED, SCALE
from ..common.platform cimport (
    BUFFER, EXACT_INTEGERS, PREFETCH_BYTES, TILE, VISIBLE_ROUNDING, share_start,
)
from .arrays cimport PyArray_SIZE, _import_array, ndarray, npy_intp, set_operand, strides_of
from .job cimport MAX_TASKS, Job, Scratch, active_loops
from .plan cimport (
    CACHED_TILE_BYTES, Grid, Piece, Traversal, block_of, build_grid, feature_at, piece_of,
    plan_traversal, prefer_matrices, set_span, tile_width,
)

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


cdef class DenseJob(Job):
    cdef int plan(
        self, ndarray x, ndarray mask, ndarray weights, ndarray out, uint64_t axes, threads,
        bint reads, Py_ssize_t widest=TILE, bint in_runs=False,
    ) except -1:
        """`axes` has a bit for each example axis. All arrays have x's shape, and x has values.

        A job that `reads` gets the traversal `reading`, and one with an `out` gets `writing`.
        With `in_runs` it may call `load_runs`.
        """
        cdef const npy_intp* strides[<int>FEATURE]
        cdef bint buffered = mask is not None or weights is not None
        cdef Py_ssize_t examples_held = 0
        self.owners, self.loops = (x, mask, weights, out), active_loops()
        self.data = set_operand(&self.operands[<int>DATA], x, DATA)
        self.mask = set_operand(&self.operands[<int>MASK], mask, MASK)
        self.weights = set_operand(&self.operands[<int>WEIGHTS], weights, WEIGHTS)
        self.out = set_operand(&self.operands[<int>OUT], out, OUT)
        strides[<int>DATA], strides[<int>MASK] = strides_of(x), strides_of(mask)
        strides[<int>OUT], strides[<int>WEIGHTS] = strides_of(out), NULL
        build_grid(&self.features, x, axes, False, strides)
        if out is not None:
            build_grid(&self.writing.examples, x, axes, True, strides)
        strides[<int>OUT], strides[<int>WEIGHTS] = NULL, strides_of(weights)
        cdef Grid* examples = &self.reading.examples if reads else &self.writing.examples
        if reads:
            build_grid(examples, x, axes, True, strides)
        prefer_matrices(&self.features, examples)
        widest = min(widest, tile_width(&self.features, examples, reads))
        set_span(&self.features, widest)
        if reads:
            plan_traversal(&self.reading, &self.features, self.data, NULL, buffered)
            if in_runs and self.reading.across:
                self.reading.direct_in = False
                set_span(&self.reading.examples, BUFFER // self.features.span)
            if buffered or not self.reading.direct_in:
                examples_held = self.reading.examples.span
        if out is not None:
            plan_traversal(&self.writing, &self.features, self.data, self.out, mask is not None)
            if mask is not None or not (self.writing.direct_in and self.writing.direct_out):
                examples_held = max(examples_held, self.writing.examples.span)
        self.needs_scratch, self.buffer_values = True, examples_held * self.features.span
        self.fused = reads and out is not None and self.reading.stripes == 1
        self.first_tile, self.tiles = 0, self.features.pieces
        return self.share_out(PyArray_SIZE(x), threads)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(WHOLE_TILES, min(self.features.pieces, <Py_ssize_t>MAX_TASKS))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t index, tiles = self.features.pieces
        cdef Piece tile
        if self.phase == WHOLE_TILES:
            for index in range(
                share_start(tiles, self.tasks, task), share_start(tiles, self.tasks, task + 1)
            ):
                tile = piece_of(&self.features, index)
                self.do_tile(&tile, 0, worker)
        else:
            tile = piece_of(&self.features, self.first_tile + task % self.tiles)
            self.do_tile(&tile, task // self.tiles, worker)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        pass

    cdef BlockView load(self, Scratch* s, const Traversal* walk, const Block* block) noexcept nogil:
        """The block's values where they lie, or else in a buffer."""
        if walk.direct_in:
            return view_of(self.data, block, 8 if walk == &self.reading else 1)
        cdef BlockView x = view_in(s.buffers.values, walk.is_float32, block)
        self.loops.gather(self.data, block, x, s.buffers.spare)
        s.loaded = address_of(self.data, block, 0, 0)
        x.ahead = next_block(self.data, block, x)
        return x

    cdef BlockView load_usable(self, Scratch* s, const Block* block) noexcept nogil:
        """With NaN under the mask."""
        cdef BlockView x = self.load(s, &self.reading, block)
        if self.mask == NULL:
            return x
        self.loops.hide_masked(
            x, self.loops.gather_mask(self.mask, block, s.buffers.hidden), block, s.buffers.spare
        )
        x = view_in(s.buffers.spare, x.is_float32, block)
        x.ahead = next_block(self.data, block, x)
        return x

    cdef BlockView load_runs(self, Scratch* s, const Block* block) noexcept nogil:
        """As `load_usable`, with each feature's values adjacent whatever the layout."""
        cdef Block runs = along_features(block)
        return self.load_usable(s, &runs)

    cdef BlockView target(self, Scratch* s, const Block* block) noexcept nogil:
        """Where the block's results lie, or else a buffer to scatter them from."""
        if self.writing.direct_out:
            return view_of(self.out, block, 1)
        return view_in(s.buffers.results, self.out.itemsize == 4, block)

    cdef void pace(
        self, BlockView* x, const Piece* tile, const Block* block, bint writing
    ) noexcept nogil:
        """A fused tile is read from memory once and worked on twice. Memory is kept busy
        throughout if the transform fetches half of the next tile, and its fit the other half."""
        cdef Py_ssize_t size = tile.size * self.reading.examples.size * self.data.itemsize
        cdef Py_ssize_t within = block.offset[<int>DATA] - tile.offset[<int>DATA]
        cdef bint is_one_stretch = self.reading.examples.ndim == 1 and (
            block.line_stride[<int>DATA]
            * (self.reading.examples.size if block.across else tile.size)
            == size
        )
        if is_one_stretch and size <= CACHED_TILE_BYTES:
            x.ahead.address = <uintptr_t>x.values - within // 2
            # The pivots of a block need the start of all its runs at once.
            x.ahead.address += size // 2 if self.reading.examples.pieces == 1 else PREFETCH_BYTES
            x.ahead.address += size if writing else size // 2
            x.ahead.slowed = 1

    cdef void load_parameters(
        self, Mapping* mapping, const Piece* tile, const double* table
    ) noexcept nogil:
        cdef Py_ssize_t j, at, n = self.features.size
        if tile.stride[<int>FEATURE] == 1:
            at = feature_at(tile, 0)
            memcpy(mapping.center, table + <int>CENTER * n + at, tile.size * sizeof(double))
            memcpy(mapping.remainder, table + <int>REMAINDER * n + at, tile.size * sizeof(double))
            memcpy(mapping.scale, table + <int>SCALE * n + at, tile.size * sizeof(double))
            return
        for j in range(tile.size):
            at = feature_at(tile, j)
            mapping.center[j] = table[<int>CENTER * n + at]
            mapping.remainder[j] = table[<int>REMAINDER * n + at]
            mapping.scale[j] = table[<int>SCALE * n + at]

    cdef void prepare(self, Mapping* m, const Formula* formula, Py_ssize_t features) noexcept nogil:
        self.loops.prepare_mapping(
            m, formula, features, self.writing.fold, overflow_of(self.out), self.writing.is_float32,
            self.writing.examples.size > 2,
        )

    cdef bint may_round(self, const Formula* formula) noexcept nogil:
        """Whether the transform must watch for 64-bit integers that float64 cannot hold."""
        return is_wide_integer(self.data) and not (formula.inverse or formula.literal)

    cdef bint rounding_shows(
        self, const Block* block, Py_ssize_t j, double center, double scale
    ) noexcept nogil:
        """Whether converting feature j of the block to float64 visibly changes a result.

        Only a large center needs a look at the values. With a small one, an integer that is large
        enough to round gives a result so large that the error is lost in it.
        """
        cdef double low = 0, high = 0
        if fabs(center) < EXACT_INTEGERS:
            return False
        if fabs(center) > VISIBLE_ROUNDING * EXACT_INTEGERS * scale:
            self.loops.widen_rounding_range(self.data, self.mask, block, j, &low, &high)
        return max(-low, high) > VISIBLE_ROUNDING * scale

    cdef void map_stripe(
        self, Scratch* s, const Mapping* m, const Piece* tile, Py_ssize_t stripe, bint rounding
    ) noexcept nogil:
        cdef const Traversal* walk = &self.writing
        cdef Py_ssize_t index, j, blocks = walk.examples.pieces
        cdef Py_ssize_t stripes = 1 if self.phase == WHOLE_TILES else walk.stripes
        cdef Block block
        cdef BlockView x, z
        cdef const uint8_t* hidden = NULL
        # The fit has left the tile in the buffer, unless it read the values where they lie.
        cdef bint still_loaded = (
            s.loaded == self.data.data + tile.offset[<int>DATA]
            and self.fused and not walk.direct_in
            and blocks == self.reading.examples.pieces == 1 and walk.across == self.reading.across
        )
        s.events.any = False
        for index in range(
            share_start(blocks, stripes, stripe), share_start(blocks, stripes, stripe + 1)
        ):
            block = block_of(walk, tile, index)
            if rounding:
                for j in range(tile.size):
                    if self.rounding_shows(&block, j, m.center[j], m.scale[j]):
                        note_events(&s.events, 1 << ROUNDED, j, tile.size)
            if still_loaded:
                x = view_in(s.buffers.values, walk.is_float32, &block)
            else:
                x = self.load(s, walk, &block)
            if self.fused and walk.direct_in:
                self.pace(&x, tile, &block, True)
            if self.mask != NULL:
                hidden = self.loops.gather_mask(self.mask, &block, s.buffers.hidden)
            z = self.target(s, &block)
            self.loops.map_block(m, &s.events, x, z, hidden, &block, walk.fold)
            if not walk.direct_out:
                self.loops.scatter(self.out, &block, z, s.buffers.spare)
        if s.events.any:
            for j in range(tile.size):
                self.results.note(s.events.bits[j], feature_at(tile, j))
