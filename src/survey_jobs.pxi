# The jobs that take moments and extremes.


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
            if self.mask is None and self.weights is None and has_byte_runs(self.data, &block):
                measure_byte_runs(&s.meter, self.data, &block)
                continue
            x = load(self.data, self.mask, &block, walk.direct_in, walk.single, s.values)
            if self.weights is not None:
                gather[double](self.weights, &block, s.spare)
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
        cdef Mapper* m = &s.mapper
        if (
            self.recipe.method == STANDARD and tile.stride[<int>FEATURE] == 1
            and fit_ordinary(&self.recipe, &s.meter, tile.size, m.center, m.remainder, m.scale)
        ):
            self.ledger.record_ordinary(
                feature_at(tile, 0), tile.size, m.center, m.remainder, m.scale
            )
        else:
            for j in range(tile.size):
                fitted = fit_feature(&self.recipe, column_of(&s.meter, j), PITCH)
                self.ledger.record(feature_at(tile, j), fitted)
                m.center[j], m.remainder[j] = fitted.center, fitted.remainder
                m.scale[j] = fitted.scale
                trouble |= (fitted.events != 0) | (fitted.scale > HUGE)
        if self.phase == WHOLE_TILES and self.out is not None:
            self.map_stripe(s, tile, 0, self.bounded and not trouble, False)
        elif trouble:
            self.met_trouble = True
