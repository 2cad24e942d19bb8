# Whole passes over an array. A job allocates when it is made; `run` then works without the
# GIL and cannot fail or be interrupted, so an array is never left half written.
cdef enum:
    VALUES_PER_THREAD = 131072  # fewer are done before another thread wakes
    MOST_TASKS = 128
    ROBUST_FEATURES = 4  # copied out together, as they share cache lines

cdef struct Scratch:
    Meter meter
    Mapper mapper
    # These come last: a job that needs no buffers leaves them out of its allocation.
    double values[BUFFER]
    double spare[BUFFER]

cdef enum Phase:
    WHOLE_TILES
    MEASURE_STRIPES
    MERGE_STRIPES
    MAP_STRIPES


cdef void run_task(void* job, Py_ssize_t task, int worker) noexcept nogil:
    (<Job>job).do_task(task, worker)


cdef class Job:
    cdef readonly bint finished
    cdef readonly Ledger ledger
    cdef Operand data, mask, weights, out
    cdef Grid features
    cdef Walk reading, writing
    cdef Formula formula
    cdef double[:, ::1] scratch
    cdef int threads, helpers
    cdef Phase phase
    cdef Py_ssize_t tasks

    cdef int plan(
        self, cnp.ndarray x, cnp.ndarray mask, cnp.ndarray weights, cnp.ndarray out,
        uint64_t axes, int threads, Py_ssize_t widest=TILE,
    ) except -1:
        """`axes` has a bit for each example axis. All arrays have x's shape, and x has values."""
        self.data, self.mask = operand(x, DATA), operand(mask, MASK)
        self.weights, self.out = operand(weights, WEIGHTS), operand(out, OUT)
        build_grid(&self.features, axes, False, (self.data, self.mask, self.out))
        build_grid(&self.reading.examples, axes, True, (self.data, self.mask, self.weights))
        set_span(&self.features, min(widest, tile_width(&self.features, &self.reading.examples)))
        plan_walk(
            &self.reading, &self.features, self.data, None, mask is not None or weights is not None
        )
        cdef bint direct = self.reading.direct_in
        if out is not None:
            build_grid(&self.writing.examples, axes, True, (self.data, self.mask, self.out))
            plan_walk(&self.writing, &self.features, self.data, self.out, mask is not None)
            direct = direct and self.writing.direct_in and self.writing.direct_out

        self.threads = max(1, min(threads, MOST_THREADS, cnp.PyArray_SIZE(x) // VALUES_PER_THREAD))
        cdef Py_ssize_t words = (sizeof(Scratch) + 2 * CACHE_LINE) // sizeof(double)
        self.scratch = new_table(self.threads, words - (2 * BUFFER if direct else 0))
        return 0

    cdef inline Scratch* scratch_of(self, int worker) noexcept nogil:
        cdef uintptr_t address = <uintptr_t>&self.scratch[worker, 0]
        return <Scratch*>(address + (CACHE_LINE - address % CACHE_LINE))

    def run(self):
        cdef int worker
        self.helpers = claim_helpers(self.threads - 1)
        with nogil:
            for worker in range(self.threads):
                self.scratch_of(worker).meter.met_gaps = False
            self.run_phases()
            release_helpers(self.helpers)
        self.finished = True

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(WHOLE_TILES, min(self.features.pieces, <Py_ssize_t>MOST_TASKS))

    cdef void run_phase(self, Phase phase, Py_ssize_t tasks) noexcept nogil:
        self.phase, self.tasks = phase, tasks
        run_tasks(run_task, <void*>self, tasks, self.helpers)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t index, stripe, tiles = self.features.pieces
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
            stripe, tile = task // tiles, piece_of(&self.features, task % tiles)
            self.do_tile(&tile, stripe, worker)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        pass

    cdef void load_parameters(
        self, Mapper* mapper, const Piece* tile, const double[:, ::1] parameters
    ) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(tile.size):
            mapper.center[j] = parameters[<int>CENTER, feature_at(tile, j)]
            mapper.remainder[j] = parameters[<int>REMAINDER, feature_at(tile, j)]
            mapper.scale[j] = parameters[<int>SCALE, feature_at(tile, j)]

    cdef void map_stripe(
        self, Scratch* s, const Piece* tile, Py_ssize_t stripe, bint known_safe, bint rounding
    ) noexcept nogil:
        cdef const Walk* walk = &self.writing
        cdef Py_ssize_t index, j, blocks = walk.examples.pieces
        cdef Py_ssize_t stripes = 1 if self.phase == WHOLE_TILES else walk.stripes
        cdef Block block
        cdef int event
        prepare_mapper(
            &s.mapper, &self.formula, tile.size, walk.fold,
            self.data.itemsize if walk.direct_in else 8, self.out.itemsize, known_safe,
        )
        for index in range(
            share_start(blocks, stripes, stripe), share_start(blocks, stripes, stripe + 1)
        ):
            block = block_of(walk, tile, index)
            if rounding:
                watch_rounding(&s.mapper, self.data, self.mask, &block)
            map_block(
                &s.mapper,
                load(self.data, self.mask, &block, walk.direct_in, s.values),
                panel_of(self.out, &block, walk.direct_out, s.spare),
                &block, walk.fold,
            )
            if self.mask is not None:
                gather(self.data, &block, s.values)
                replace_masked(self.mask, &block, s.spare, s.values)
            if not walk.direct_out:
                scatter(self.out, &block, s.spare)
        if s.mapper.eventful:
            for j in range(tile.size):
                for event in range(<int>EVENTS):
                    if s.mapper.events[j] >> event & 1:
                        self.ledger.note(<Event>event, feature_at(tile, j))


@cython.final
cdef class Transform(Job):
    cdef const double[:, ::1] parameters

    def __init__(self, x, mask, axes, out, parameters, formula, threads):
        self.plan(x, mask, None, out, axes, threads)
        self.parameters = parameters
        self.formula = formula_from(tuple(formula))
        self.ledger = new_ledger(self.features.size, False)

    cdef void run_phases(self) noexcept nogil:
        if self.writing.stripes == 1:
            Job.run_phases(self)
        else:
            self.run_phase(MAP_STRIPES, self.features.pieces * self.writing.stripes)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef bint rounding = (
            self.data.is_wide_integer() and not (self.formula.inverse or self.formula.literal)
        )
        self.load_parameters(&s.mapper, tile, self.parameters)
        self.map_stripe(s, tile, stripe, False, rounding)


cdef class Survey(Job):
    """Measures each tile, whole or in stripes that merge in a fixed order."""

    cdef int mode
    cdef double[:, ::1] stripe_moments  # a row for each feature of each stripe

    cdef int plan_survey(self, bint moments, bint extremes) except -1:
        if self.weights is not None:
            self.mode = SUMS | GAPS | EXTREMES | WEIGHTED
        elif moments and extremes:
            self.mode = SUMS | GAPS | EXTREMES
        else:
            self.mode = SUMS if moments else EXTREMES
        if self.reading.stripes > 1:
            self.stripe_moments = new_table(self.reading.stripes * self.features.size, ROWS)
        return 0

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t tiles = self.features.pieces
        if self.reading.stripes == 1:
            Job.run_phases(self)
        else:
            self.run_phase(MEASURE_STRIPES, tiles * self.reading.stripes)
            self.run_phase(MERGE_STRIPES, tiles)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        if self.phase == MERGE_STRIPES:
            self.merge_stripes(&s.meter, tile)
        else:
            self.measure_stripe(s, tile, stripe)
        if self.phase == MEASURE_STRIPES:
            self.keep_stripe(&s.meter, tile, stripe)
        else:
            self.conclude(s, tile)

    cdef void conclude(self, Scratch* s, const Piece* tile) noexcept nogil:
        """Use the tile's complete moments, which are in `s.meter`."""
        pass

    cdef void measure_stripe(self, Scratch* s, const Piece* tile, Py_ssize_t stripe) noexcept nogil:
        cdef const Walk* walk = &self.reading
        cdef Py_ssize_t index, first = share_start(walk.examples.pieces, walk.stripes, stripe)
        cdef const double* w = NULL
        cdef Block block
        cdef Panel x
        clear_meter(&s.meter, tile.size)
        for index in range(first, share_start(walk.examples.pieces, walk.stripes, stripe + 1)):
            block = block_of(walk, tile, index)
            x = load(self.data, self.mask, &block, walk.direct_in, s.values)
            if self.weights is not None:
                gather(self.weights, &block, s.spare)
                w = s.spare
            if x.single:
                measure_block(
                    &s.meter, self.mode, <float*>x.values, w, &block, x.stride, walk.fold,
                    index == first,
                )
            else:
                measure_block(
                    &s.meter, self.mode, <double*>x.values, w, &block, x.stride, walk.fold,
                    index == first,
                )
            if self.data.is_wide_integer():
                measure_rounding(&s.meter, self.data, self.mask, &block, s.values)

    cdef inline double* kept(
        self, const Piece* tile, Py_ssize_t stripe, Py_ssize_t j
    ) noexcept nogil:
        return &self.stripe_moments[stripe * self.features.size + feature_at(tile, j), 0]

    cdef void keep_stripe(self, Meter* meter, const Piece* tile, Py_ssize_t stripe) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(tile.size):
            write_moments(read_moments(column_of(meter, j), PITCH), self.kept(tile, stripe, j), 1)

    cdef void merge_stripes(self, Meter* meter, const Piece* tile) noexcept nogil:
        cdef Py_ssize_t j, stripe
        clear_meter(meter, tile.size)
        for stripe in range(self.reading.stripes):
            for j in range(tile.size):
                merge_into(meter, j, read_moments(self.kept(tile, stripe, j), 1))


@cython.final
cdef class Measure(Survey):
    cdef readonly cnp.ndarray table
    cdef double[:, ::1] table_view

    def __init__(self, x, mask, weights, axes, moments, extremes, threads):
        self.plan(x, mask, weights, None, axes, threads)
        self.plan_survey(moments, extremes)
        self.table = new_table(ROWS, self.features.size)
        self.table_view = self.table

    cdef void conclude(self, Scratch* s, const Piece* tile) noexcept nogil:
        cdef Py_ssize_t j
        cdef int row
        for row in range(<int>ROWS):
            for j in range(tile.size):
                self.table_view[row, feature_at(tile, j)] = s.meter.moments[row][j] + 0.0


@cython.final
cdef class Fit(Survey):
    """Given an `out` it also transforms: a whole tile at once, while that is still in cache."""

    cdef Recipe recipe
    cdef bint bounded  # the training data cannot overflow the result
    cdef bint met_trouble

    def __init__(self, x, mask, weights, axes, recipe, out, formula, threads):
        self.plan(x, mask, weights, out, axes, threads)
        self.recipe = recipe_from(tuple(recipe))
        self.formula = formula_from(tuple(formula))
        self.plan_survey(self.recipe.method == STANDARD, self.recipe.method != STANDARD)
        self.ledger = new_ledger(self.features.size, True)
        self.bounded = (
            out is not None and self.out.itemsize > 2 and weights is None
            and max(fabs(self.formula.low), fabs(self.formula.high)) < 1e30
        )

    cdef void run_phases(self) noexcept nogil:
        Survey.run_phases(self)
        if self.out is not None and self.reading.stripes > 1:
            self.run_phase(MAP_STRIPES, self.features.pieces * self.writing.stripes)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        if self.phase == MAP_STRIPES:
            self.load_parameters(&s.mapper, tile, self.ledger.parameter_view)
            self.map_stripe(s, tile, stripe, self.bounded and not self.met_trouble, False)
        else:
            Survey.do_tile(self, tile, stripe, worker)

    cdef void conclude(self, Scratch* s, const Piece* tile) noexcept nogil:
        cdef Py_ssize_t j
        cdef Fitted fitted
        cdef bint trouble = False
        for j in range(tile.size):
            fitted = fit_feature(&self.recipe, column_of(&s.meter, j), PITCH)
            self.ledger.record(feature_at(tile, j), fitted)
            s.mapper.center[j], s.mapper.remainder[j] = fitted.center, fitted.remainder
            s.mapper.scale[j] = fitted.scale
            trouble |= (fitted.events != 0) | (fitted.scale > HUGE)
        if self.phase == WHOLE_TILES and self.out is not None:
            self.map_stripe(s, tile, 0, self.bounded and not trouble, False)
        elif trouble:
            self.met_trouble = True


@cython.final
cdef class FitRobust(Job):
    cdef Recipe recipe
    cdef double[:, ::1] copies  # a row for each feature of each thread's tile

    def __init__(self, x, mask, axes, recipe, features, threads):
        # Few features would make a whole tile a copy of much of the array.
        self.plan(x, mask, None, None, axes, threads, max(1, min(ROBUST_FEATURES, features // 16)))
        self.threads = min(self.threads, self.features.pieces)
        self.recipe = recipe_from(tuple(recipe))
        self.ledger = new_ledger(self.features.size, True)
        self.copies = new_table(self.threads * self.features.span, self.reading.examples.size)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef Py_ssize_t index, j, at, step, row = worker * self.features.span
        cdef Py_ssize_t counts[ROBUST_FEATURES]
        cdef double infinities[ROBUST_FEATURES]
        cdef double low[ROBUST_FEATURES]
        cdef double high[ROBUST_FEATURES]
        cdef double* kept
        cdef Block block
        cdef Panel x
        for j in range(tile.size):
            counts[j], infinities[j], low[j], high[j] = 0, 0, INFINITY, -INFINITY
        for index in range(self.reading.examples.pieces):
            block = block_of(&self.reading, tile, index)
            x = load(self.data, self.mask, &block, self.reading.direct_in, s.values)
            for j in range(tile.size):
                at = j if block.across else j * x.stride
                step = x.stride if block.across else 1
                kept = &self.copies[row + j, counts[j]]
                if x.single:
                    counts[j] += keep_usable(
                        <float*>x.values + at, block.examples, step, kept, &infinities[j]
                    )
                else:
                    counts[j] += keep_usable(
                        <double*>x.values + at, block.examples, step, kept, &infinities[j]
                    )
                if self.data.is_wide_integer():
                    widen_rounding_range(self.data, self.mask, &block, j, &low[j], &high[j])
        for j in range(tile.size):
            self.ledger.record(feature_at(tile, j), fit_robust(
                &self.recipe, &self.copies[row + j, 0], counts[j], infinities[j], high[j] - low[j]
            ))
