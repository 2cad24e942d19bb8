# A job on a dense array: its plan, how its tasks become tiles, and how a block is read and written.
from libc.math cimport fabs
from libc.stdint cimport uint64_t

from ..common.block cimport (
    DATA, FEATURE, MASK, OUT, WEIGHTS, Block, BlockView, along_features, view_of,
)
from ..common.formula cimport Formula, Mapping, note_event
from ..common.parameters cimport CENTER, REMAINDER, ROUNDED, SCALE
from ..common.platform cimport BUFFER, EXACT_INTEGERS, TILE, VISIBLE_ROUNDING, share_start
from .arrays cimport PyArray_SIZE, _import_array, ndarray, npy_intp, set_operand, strides_of
from .job cimport MAX_TASKS, Job, Scratch, active_loops
from .plan cimport (
    Piece, Traversal, block_of, build_grid, feature_at, piece_of, plan_traversal, set_span,
    tile_width,
)

_import_array()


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
        cdef bint buffered = False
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
        build_grid(&self.reading.examples, x, axes, True, strides)
        widest = min(widest, tile_width(&self.features, &self.reading.examples, reads))
        set_span(&self.features, widest)
        if reads:
            plan_traversal(
                &self.reading, &self.features, self.data, NULL,
                mask is not None or weights is not None,
            )
            if in_runs and self.reading.across:
                self.reading.direct_in = False
                set_span(&self.reading.examples, BUFFER // self.features.span)
            buffered = not self.reading.direct_in
        if out is not None:
            plan_traversal(&self.writing, &self.features, self.data, self.out, mask is not None)
            buffered |= not (self.writing.direct_in and self.writing.direct_out)
        self.scratch_bytes = sizeof(Scratch) - (0 if buffered else 2 * BUFFER * sizeof(double))
        return self.share_out(PyArray_SIZE(x), threads)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(WHOLE_TILES, min(self.features.pieces, <Py_ssize_t>MAX_TASKS))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t index, tiles = self.features.pieces
        cdef Piece tile
        if self.phase == MAP_STRIPES:
            task = self.tasks - 1 - task  # begin with what a fit has just left in cache
        if self.phase == WHOLE_TILES:
            for index in range(
                share_start(tiles, self.tasks, task), share_start(tiles, self.tasks, task + 1)
            ):
                tile = piece_of(&self.features, index)
                self.do_tile(&tile, 0, worker)
        else:
            tile = piece_of(&self.features, task % tiles)
            self.do_tile(&tile, task // tiles, worker)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        pass

    cdef BlockView load(self, Scratch* s, const Traversal* walk, const Block* block) noexcept nogil:
        """The block's values where they lie, or else in a buffer, with NaN under the mask."""
        if walk.direct_in:
            return view_of(self.data, block, True, NULL)
        cdef BlockView x = BlockView(&s.values[0], walk.is_float32, block.length)
        self.loops.gather(self.data, block, x)
        if self.mask != NULL:
            self.loops.replace_masked(self.mask, block, s.values, NULL)
        return x

    cdef BlockView load_runs(self, Scratch* s, const Block* block) noexcept nogil:
        """As `load`, with each feature's values adjacent whatever the layout."""
        cdef Block runs = along_features(block)
        return self.load(s, &self.reading, &runs)

    cdef void load_parameters(
        self, Mapping* mapping, const Piece* tile, const double* table
    ) noexcept nogil:
        cdef Py_ssize_t j, at, n = self.features.size
        for j in range(tile.size):
            at = feature_at(tile, j)
            mapping.center[j] = table[<int>CENTER * n + at]
            mapping.remainder[j] = table[<int>REMAINDER * n + at]
            mapping.scale[j] = table[<int>SCALE * n + at]

    cdef void prepare(
        self, Mapping* mapping, const Formula* formula, Py_ssize_t features, bint known_safe
    ) noexcept nogil:
        self.loops.prepare_mapping(
            mapping, formula, features, self.writing.fold,
            4 if self.writing.is_float32 else 8, self.out.itemsize, known_safe,
        )

    cdef void watch_rounding(self, Scratch* s, const Mapping* m, const Block* block) noexcept nogil:
        """Near a small center, a value large enough to be rounded has too large a result to tell."""
        cdef Py_ssize_t j
        cdef double low, high
        for j in range(block.features):
            if fabs(m.center[j]) >= EXACT_INTEGERS:
                low = high = 0
                if fabs(m.center[j]) > VISIBLE_ROUNDING * EXACT_INTEGERS * m.scale[j]:
                    self.loops.widen_rounding_range(self.data, self.mask, block, j, &low, &high)
                if max(-low, high) > VISIBLE_ROUNDING * m.scale[j]:
                    note_event(&s.events, ROUNDED, j, block.features)

    cdef void map_stripe(
        self, Scratch* s, const Mapping* m, const Piece* tile, Py_ssize_t stripe, bint rounding
    ) noexcept nogil:
        cdef const Traversal* walk = &self.writing
        cdef Py_ssize_t index, j, blocks = walk.examples.pieces, next_tile = 0
        cdef Py_ssize_t stripes = 1 if self.phase == WHOLE_TILES else walk.stripes
        cdef Block block
        cdef BlockView z
        # A tile that was just fitted is in cache, which leaves memory free to fetch the next one.
        if self.phase == WHOLE_TILES and walk.direct_in and not m.watchful:
            next_tile = tile.size * tile.stride[<int>DATA]
        s.events.any = False
        for index in range(
            share_start(blocks, stripes, stripe), share_start(blocks, stripes, stripe + 1)
        ):
            block = block_of(walk, tile, index)
            if rounding:
                self.watch_rounding(s, m, &block)
            z = view_of(self.out, &block, walk.direct_out, s.spare)
            self.loops.map_block(
                m, &s.events, self.load(s, walk, &block), z, &block, walk.fold, next_tile
            )
            if self.mask != NULL:
                self.loops.gather(self.data, &block, BlockView(&s.values[0], False, block.length))
                self.loops.replace_masked(self.mask, &block, s.spare, s.values)
            if not walk.direct_out:
                self.loops.scatter(self.out, &block, s.spare)
        if s.events.any:
            for j in range(tile.size):
                self.results.note(s.events.bits[j], feature_at(tile, j))
