# The jobs that take moments and extremes.
cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..arrays.block cimport Block, BlockView, start_of, view_in_buffers
from ..arrays.dense cimport MEASURE_STRIPES, MERGE_STRIPES, TRANSFORM_STRIPES, DenseJob, axis_bits
from ..arrays.grid cimport Tile, feature_at, in_table_order
from ..arrays.plan cimport STRIPES_PER_THREAD, Traversal, block_of, shorten
from ..arrays.table_views cimport get_column, set_column, set_row
from ..runtime.atomics cimport set_flag
from ..runtime.job cimport Scratch, new_results, new_table
from ..runtime.loop_table cimport MIN_BYTE_LINE
from ..runtime.numpy_api cimport _import_array, is_ordinary, is_plain_table, ndarray
from ..runtime.platform cimport Ahead, prefetch_range, split_at
from .accumulator cimport EXTREMES, SUMS, WEIGHTED, Accumulator, moments_of
from .formula cimport Formula, TileTransform, formula_from
from .moments cimport HIGH, LOW, MOMENTS, Moments, merged
from .parameters cimport PARAMETERS, STANDARD, FitSpec, Fitted, fit_feature, spec_from

_import_array()


cdef value_weights(piece):
    return None if piece.examples.weights is None else piece.weight_of_each_value()


cdef class MomentsJob(DenseJob):
    """Measures each tile, whole or in stripes that merge in a fixed order."""

    cdef int mode
    cdef bint plain_bytes  # long lines of uint8 without a mask or weights, for `measure_bytes`
    cdef double[:, ::1] stripe_moments  # a row for each stripe of each tile

    def __cinit__(self):
        self.by_streams = True

    cdef int plan_moments(self, bint sums, bint extremes) except -1:
        self.mode = (SUMS if sums else 0) | (EXTREMES if extremes else 0)
        if self.weights != NULL:
            self.mode |= SUMS | WEIGHTED
        self.plain_bytes = (
            self.data.kind == c'u' and self.data.itemsize == 1
            and self.mask == NULL and self.weights == NULL
            and not self.reading.across and self.reading.examples.span >= MIN_BYTE_LINE
        )
        if self.reading.stripes > 1:
            self.stripe_moments = new_table(
                self.reading.stripes * self.features.spans, <int>MOMENTS * self.features.span
            )
        return 0

    cdef void run_phases(self) noexcept nogil:
        if self.reading.stripes == 1:
            DenseJob.run_phases(self)
        else:
            self.run_phase(MEASURE_STRIPES, self.tiles * self.reading.stripes)
            self.run_phase(MERGE_STRIPES, self.tiles)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        if self.phase == MERGE_STRIPES:
            self.merge_stripes(&s.acc, tile)
        else:
            self.measure_stripe(s, tile, stripe)
        if self.phase == MEASURE_STRIPES:
            self.keep_stripe(&s.acc, tile, stripe)
        else:
            self.conclude(s, tile)

    cdef void conclude(self, Scratch* s, const Tile* tile) noexcept nogil:
        """Use the tile's complete moments, which are in `s.acc`."""

    cdef void measure_stripe(self, Scratch* s, const Tile* tile, Py_ssize_t stripe) noexcept nogil:
        cdef const Traversal* walk = &self.reading
        cdef Py_ssize_t index, blocks = walk.examples.spans
        cdef bint first = True
        cdef const BlockView* weights = NULL
        cdef Block block
        cdef BlockView x, gathered
        self.loops.clear_accumulator(&s.acc, tile.size)
        for index in range(
            split_at(blocks, walk.stripes, stripe), split_at(blocks, walk.stripes, stripe + 1)
        ):
            block = block_of(walk, tile, index)
            if not self.trim_masked(s, &block):
                continue
            if self.plain_bytes and self.loops.measure_bytes(&s.acc, self.data, &block):
                first = False
                continue
            if self.weights != NULL:
                self.loops.gather_weights(self.weights, &block, s.buffers.results, s.buffers.spare)
                gathered = view_in_buffers(&s.buffers, s.buffers.results, False, &block)
                weights = &gathered
            x = self.load_for_sums(s, tile, &block)
            self.loops.measure_block(&s.acc, self.mode, x, weights, &block, walk.fold, first)
            first = False

    cdef BlockView load_for_sums(self, Scratch* s, const Tile* tile, Block* block) noexcept nogil:
        """Where whole lines are masked, the block is shortened to a copy of the others. Summing
        those is quicker than skipping NaN."""
        cdef const uint8_t* flags = NULL
        cdef BlockView x
        if block.across and self.weights == NULL:
            flags = self.mask_of_examples(s, block)
        if flags != NULL and 0 < self.loops.count_masked(flags, block.lines) < block.lines:
            x = self.load(s, &self.reading, block)
            shorten(block, self.loops.keep_unmasked_lines(x, flags, block, s.buffers.spare))
            return view_in_buffers(&s.buffers, s.buffers.spare, x.is_float32, block)
        x = self.load_valid(s, block)
        if self.fused and x.values == start_of(self.data, block):
            self.pace(&x, tile, block, writing=False)
        return x

    cdef inline double* kept(self, const Tile* tile, Py_ssize_t stripe) noexcept nogil:
        """Where the table of a stripe's moments waits to be merged."""
        return &self.stripe_moments[tile.index * self.reading.stripes + stripe, 0]

    cdef void keep_stripe(
        self, Accumulator* acc, const Tile* tile, Py_ssize_t stripe
    ) noexcept nogil:
        cdef Py_ssize_t row, n = tile.size
        for row in range(<int>MOMENTS):
            memcpy(self.kept(tile, stripe) + row * n, acc.moments[row], n * sizeof(double))

    cdef void merge_stripes(self, Accumulator* acc, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t row, stripe, n = tile.size
        for row in range(<int>MOMENTS):
            memcpy(acc.moments[row], self.kept(tile, 0) + row * n, n * sizeof(double))
        for stripe in range(1, self.reading.stripes):
            # Another thread may have written it, and its rows would arrive one by one.
            prefetch_range(Ahead(<uintptr_t>self.kept(tile, stripe), 0), 0, MOMENTS * n * 8)
            self.loops.merge_stripe(acc, self.kept(tile, stripe), pitch=n, n=n)


@cython.final
cdef class TableJob(MomentsJob):
    """Leaves the moments in a table."""

    cdef readonly ndarray table
    cdef double[:, ::1] table_view

    def __init__(self, piece, *, sums, extremes):
        self.plan_piece(piece, value_weights(piece), out=None, reads=True)
        self.set_up(sums, extremes)

    cdef int set_up(self, bint sums, bint extremes) except -1:
        self.plan_moments(sums, extremes)
        self.table = new_table(MOMENTS, self.features.size)
        self.table_view = self.table
        return 0

    cdef void conclude(self, Scratch* s, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t j, n = tile.size
        cdef double* values
        cdef int row
        for row in range(<int>MOMENTS):
            values = s.acc.moments[row]
            if row == LOW or row == HIGH or not in_table_order(tile):
                for j in range(n):
                    values[j] += 0.0  # -0 becomes 0
            set_row(self.table_view, row, tile, values)


@cython.final
cdef class FitJob(MomentsJob):
    """Fits each feature by its moments, and given an `out` transforms it too. Where a tile has one
    stripe, the two are fused: it is transformed at once, while it is still in cache.
    Without `keep`, its results need have only the events."""

    cdef FitSpec spec
    cdef Formula formula
    # Whether one block holds all of a tile, and its sums are all that the fit needs.
    cdef bint one_block
    cdef bint met_odd_feature  # in any tile so far

    def __init__(self, piece, *, spec, out=None, formula=None, keep=True):
        self.plan_piece(piece, value_weights(piece), out, reads=True)
        self.set_up(spec, formula, keep)

    @staticmethod
    def of_array(ndarray x not None, axes, threads, *, spec, ndarray out, formula, keep):
        """For a plain array, without the Python objects that make a piece of it."""
        cdef FitJob job = FitJob.__new__(FitJob)
        job.plan(x, None, None, out, axes=axis_bits(axes), threads=threads, reads=True)
        job.set_up(spec, formula, keep)
        return job

    cdef int set_up(self, spec, formula, bint keep) except -1:
        self.spec = spec_from(spec)
        if self.out != NULL:
            self.formula = formula_from(formula, rows=PARAMETERS)
        self.plan_moments(sums=self.spec.rule == STANDARD, extremes=self.spec.rule != STANDARD)
        self.results = new_results(
            self.features.size, with_parameters=keep or self.reading.stripes > 1
        )
        self.one_block = (
            self.mode == SUMS and self.reading.examples.spans == 1 and not self.plain_bytes
        )
        return 0

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t tile, all_tiles = self.features.spans
        if self.out == NULL or self.fused:
            MomentsJob.run_phases(self)
            return
        if not self.reading.across and self.reading.stripes >= STRIPES_PER_THREAD * self.threads:
            # Fit and transform one long feature before the next, as the last cache may hold it.
            self.tiles = 1  # 1.1x as fast on 1,000,000 x 14 in Fortran order, on one thread
        for tile in range(all_tiles // self.tiles):
            self.first_tile = tile
            MomentsJob.run_phases(self)
            self.run_phase(TRANSFORM_STRIPES, self.tiles * self.writing.stripes)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        if self.phase == TRANSFORM_STRIPES:
            self.load_parameters(&s.transform, tile, self.results.parameter_view, group=0)
            self.map_tile(s, tile, stripe, ordinary=not self.met_odd_feature)
        elif self.one_block:  # 1.5x as fast on standardizing 4 x 50,000
            self.fit_block(s, tile)
        else:
            MomentsJob.do_tile(self, tile, stripe, worker)

    cdef void fit_block(self, Scratch* s, const Tile* tile) noexcept nogil:
        cdef Block block = block_of(&self.reading, tile, 0)
        self.trim_masked(s, &block)  # one that is all masked stays whole, and cannot be fitted
        cdef BlockView x = self.load_for_sums(s, tile, &block)
        if not self.loops.fit_block(&s.acc, x, &block, self.reading.fold, &self.spec, &s.transform):
            self.conclude(s, tile)
            return
        self.results.record_ordinary(tile, &s.transform)
        if self.fused:
            self.map_tile(s, tile, stripe=0, ordinary=True)

    cdef void map_tile(
        self, Scratch* s, const Tile* tile, Py_ssize_t stripe, bint ordinary
    ) noexcept nogil:
        """Features that are `ordinary` have the standard fit and no infinities. None of n values
        then lies further than the root of n scales from their mean, unless it is masked."""
        cdef double largest_result = INFINITY
        if ordinary and self.weights == NULL:  # a value of little weight can lie anywhere
            largest_result = sqrt(<double>self.reading.examples.size)
        self.prepare(&s.transform, &self.formula, tile.size, largest_result)
        self.transform_stripe(s, &s.transform, tile, stripe)

    cdef void conclude(self, Scratch* s, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t j
        cdef Fitted fitted
        cdef TileTransform* m = &s.transform
        cdef bint ordinary = self.loops.fit_ordinary(&self.spec, &s.acc, tile.size, m)
        if ordinary:  # 1.5x as fast on 70 x 4,000
            self.results.record_ordinary(tile, m)
        else:
            set_flag(&self.met_odd_feature, True)
            for j in range(tile.size):
                fitted = fit_feature(&self.spec, moments_of(&s.acc, j))
                self.results.record(feature_at(tile, j), fitted)
                m.center[j], m.remainder[j] = fitted.center, fitted.remainder
                m.scale[j] = fitted.scale
        if self.fused:
            self.map_tile(s, tile, stripe=0, ordinary=ordinary)


def updated_table(earlier, x, *, features, threads):
    """The moments of `earlier` and x together, and x's number of examples. It gives None, for the
    general way to take over, unless x is an ordinary array without infinities."""
    # 2.7x as fast on one row of 30.
    if not (is_ordinary(x) and is_plain_table(earlier)):
        return None
    cdef uint64_t axes = axis_bits(features.axes_in(x.shape))
    cdef TableJob job = TableJob.__new__(TableJob)
    job.plan(x, mask=None, weights=None, out=None, axes=axes, threads=threads, reads=True)
    job.set_up(sums=True, extremes=True)
    cdef const double[:, ::1] before = earlier
    if before.shape[0] != MOMENTS or before.shape[1] != job.features.size:
        raise ValueError("expected a table of moments with a column for each feature")
    job.run()
    cdef Py_ssize_t j
    cdef Moments more
    for j in range(job.features.size):
        more = get_column(job.table_view, j)
        if more.positive_infinities or more.negative_infinities:
            return None
        set_column(job.table_view, j, merged(get_column(before, j), more))
    return job.table, job.reading.examples.size
