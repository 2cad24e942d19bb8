# The jobs that take the moments of a dense array, and fit parameters to them.
cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..arrays.block cimport Block, BlockView, Buffers, start_of, view_in_buffers
from ..arrays.dense cimport MEASURE_STRIPES, MERGE_STRIPES, TRANSFORM_STRIPES, DenseJob, axis_bits
from ..arrays.grid cimport Tile, feature_at, in_table_order
from ..arrays.plan cimport STRIPES_PER_THREAD, block_of, first_block, shorten
from ..arrays.table_views cimport get_column, set_column, set_row
from ..runtime.atomics cimport set_flag
from ..runtime.job cimport Scratch, new_results, new_table
from ..runtime.loop_table cimport MIN_BYTE_LINE
from ..runtime.numpy_api cimport is_plain_array, is_plain_table, ndarray
from ..runtime.platform cimport Ahead, prefetch_range
from .accumulator cimport EXTREMES, SUMS, WEIGHTED, Accumulator, moments_of
from .formula cimport Formula, TileTransform, formula_from
from .moments cimport MAXIMUM, MINIMUM, MOMENTS, Moments, merged
from .parameters cimport PARAMETERS, STANDARD, FitSpec, Fitted, parameters_from_moments, spec_from


cdef value_weights(piece):
    return None if piece.examples.weights is None else piece.weight_of_each_value()


cdef class MomentsJob(DenseJob):
    """Measures each tile, whole or in stripes that merge in a fixed order."""

    cdef int mode
    cdef bint sums_bytes  # long lines of uint8 without a mask or weights, for `measure_bytes`
    cdef double[:, ::1] stripe_moments  # a row for each stripe of each tile

    def __cinit__(self):
        self.takes_long_blocks = True

    cdef int plan_moments(self, bint sums, bint extremes) except -1:
        self.mode = (SUMS if sums else 0) | (EXTREMES if extremes else 0)
        if self.weights != NULL:
            self.mode |= SUMS | WEIGHTED
        self.sums_bytes = (
            self.data.kind == c'u' and self.data.itemsize == 1
            and self.mask == NULL and self.weights == NULL
            and not self.reading.row_major and self.reading.examples.slice_size >= MIN_BYTE_LINE
        )
        if self.reading.stripes > 1:
            self.stripe_moments = new_table(
                self.reading.stripes * self.features.slices, MOMENTS * self.features.slice_size
            )
        return 0

    cdef void run_phases(self) noexcept nogil:
        if self.reading.stripes == 1:
            DenseJob.run_phases(self)
        else:
            self.run_phase(MEASURE_STRIPES, self.tiles * self.reading.stripes)
            self.run_phase(MERGE_STRIPES, self.tiles)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* scratch = self.scratch_of(worker)
        if self.phase == MERGE_STRIPES:
            self.merge_stripes(&scratch.acc, tile)
        else:
            self.measure_stripe(scratch, tile, stripe)
        if self.phase == MEASURE_STRIPES:
            self.keep_stripe(&scratch.acc, tile, stripe)
        else:
            self.finish_tile(scratch, tile)

    cdef void finish_tile(self, Scratch* scratch, const Tile* tile) noexcept nogil:
        """Use the tile's complete moments, which are in `scratch.acc`."""

    cdef void measure_stripe(
        self, Scratch* scratch, const Tile* tile, Py_ssize_t stripe
    ) noexcept nogil:
        cdef Py_ssize_t index
        cdef bint first = True
        cdef Buffers* buffers = &scratch.buffers
        cdef const BlockView* weights = NULL
        cdef Block block
        cdef BlockView x, gathered
        self.loops.clear_accumulator(&scratch.acc, tile.size)
        for index in range(
            first_block(&self.reading, stripe), first_block(&self.reading, stripe + 1)
        ):
            block = block_of(&self.reading, tile, index)
            if not self.trim_masked(scratch, &block):
                continue
            if self.sums_bytes and self.loops.measure_bytes(&scratch.acc, self.data, &block):
                first = False
                continue
            if self.weights != NULL:
                self.loops.gather_weights(self.weights, &block, buffers.results, buffers.spare)
                gathered = view_in_buffers(buffers, buffers.results, False, &block)
                weights = &gathered
            x = self.load_for_sums(scratch, tile, &block)
            self.loops.measure_block(
                &scratch.acc, self.mode, x, weights, &block, self.reading.joined_rows, first
            )
            first = False

    cdef BlockView load_for_sums(
        self, Scratch* scratch, const Tile* tile, Block* block
    ) noexcept nogil:
        """Return the block's values, with masked ones as NaN.

        Where whole lines are masked, the block is instead shortened to a copy of the others, as
        summing those is quicker than skipping NaN.
        """
        cdef const uint8_t* flags = NULL
        cdef BlockView x
        if block.row_major and self.weights == NULL:
            flags = self.mask_of_examples(scratch, block)
        if flags != NULL and 0 < self.loops.count_masked(flags, block.lines) < block.lines:
            x = self.load(scratch, &self.reading, block)
            shorten(block, self.loops.keep_unmasked_lines(x, flags, block, scratch.buffers.spare))
            return view_in_buffers(&scratch.buffers, scratch.buffers.spare, x.is_float32, block)
        x = self.load_valid(scratch, block)
        if self.fused and x.values == start_of(self.data, block):
            self.pace_prefetch(&x, tile, block, writing=False)
        return x

    cdef inline double* stripe_table(self, const Tile* tile, Py_ssize_t stripe) noexcept nogil:
        """Return where a stripe's moments wait to be merged."""
        return &self.stripe_moments[tile.index * self.reading.stripes + stripe, 0]

    cdef void keep_stripe(
        self, Accumulator* acc, const Tile* tile, Py_ssize_t stripe
    ) noexcept nogil:
        cdef Py_ssize_t row, n = tile.size
        for row in range(MOMENTS):
            memcpy(self.stripe_table(tile, stripe) + row * n, acc.moments[row], n * sizeof(double))

    cdef void merge_stripes(self, Accumulator* acc, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t row, stripe, n = tile.size
        cdef const double* table = self.stripe_table(tile, 0)
        for row in range(MOMENTS):
            memcpy(acc.moments[row], table + row * n, n * sizeof(double))
        for stripe in range(1, self.reading.stripes):
            table = self.stripe_table(tile, stripe)
            # Another thread may have written it, and its rows would arrive one by one.
            prefetch_range(Ahead(<uintptr_t>table, 0), 0, MOMENTS * n * sizeof(double))
            self.loops.merge_stripe(acc, table, pitch=n, n=n)


@cython.final
cdef class DenseMomentsJob(MomentsJob):
    """Leaves the moments in a table."""

    cdef readonly ndarray table
    cdef double[:, ::1] table_view

    def __init__(self, piece, *, sums, extremes):
        self.plan_piece(piece, value_weights(piece), out=None, reads=True)
        self.set_up(sums, extremes)

    cdef int set_up(self, bint sums, bint extremes) except -1:
        self.plan_moments(sums, extremes)
        self.table_view = self.table = new_table(MOMENTS, self.features.size)
        return 0

    cdef void finish_tile(self, Scratch* scratch, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t j, n = tile.size
        cdef double* values
        cdef int row
        for row in range(MOMENTS):
            values = scratch.acc.moments[row]
            if row == MINIMUM or row == MAXIMUM or not in_table_order(tile):
                for j in range(n):
                    values[j] += 0.0  # This makes -0 a 0, whichever of the two came first.
            set_row(self.table_view, row, tile, values)


@cython.final
cdef class FitJob(MomentsJob):
    """Fits each feature by its moments, and given an `out` transforms it too.

    Where a tile has one stripe, the two are fused: it is transformed while it is still in cache.
    Without `keep`, the results need have only the events, and no parameters.
    """

    cdef FitSpec spec
    cdef Formula formula
    cdef bint one_block  # One block holds all of a tile, and the fit needs only its sums.
    cdef bint met_irregular_feature  # in any tile so far; see `fit_regular` in fit_block.pxi

    def __init__(self, piece, *, spec, out=None, formula=None, keep=True):
        self.plan_piece(piece, value_weights(piece), out, reads=True)
        self.set_up(spec, formula, keep)

    @staticmethod
    def of_array(ndarray x not None, axes, threads, *, spec, ndarray out, formula, keep):
        """Make the job for a plain array, without the cost of building a Piece."""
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
            self.mode == SUMS and self.reading.examples.slices == 1 and not self.sums_bytes
        )
        return 0

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t tile, all_tiles = self.features.slices
        if self.out == NULL or self.fused:
            MomentsJob.run_phases(self)
            return
        if not self.reading.row_major and self.reading.stripes >= STRIPES_PER_THREAD * self.threads:
            # Fit and transform one long feature before the next, as the last cache may hold it.
            self.tiles = 1
        for tile in range(all_tiles // self.tiles):
            self.first_tile = tile
            MomentsJob.run_phases(self)
            self.run_phase(TRANSFORM_STRIPES, self.tiles * self.writing.stripes)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* scratch = self.scratch_of(worker)
        if self.phase == TRANSFORM_STRIPES:
            self.load_parameters(&scratch.transform, tile, self.results.parameter_view, group=0)
            self.transform_fitted(scratch, tile, stripe, is_regular=not self.met_irregular_feature)
        elif self.one_block:
            self.fit_one_block(scratch, tile)
        else:
            MomentsJob.do_tile(self, tile, stripe, worker)

    cdef void fit_one_block(self, Scratch* scratch, const Tile* tile) noexcept nogil:
        """Skip the table of moments, which for few examples would cost more than the sums."""
        cdef Block block = block_of(&self.reading, tile, 0)
        self.trim_masked(scratch, &block)  # One that is all masked stays whole, and is not fitted.
        cdef BlockView x = self.load_for_sums(scratch, tile, &block)
        if self.loops.fit_block(
            &scratch.acc, x, &block, self.reading.joined_rows, &self.spec, &scratch.transform
        ):
            self.results.record_tile(tile, &scratch.transform)
            if self.fused:
                self.transform_fitted(scratch, tile, stripe=0, is_regular=True)
        else:
            self.finish_tile(scratch, tile)

    cdef void transform_fitted(
        self, Scratch* scratch, const Tile* tile, Py_ssize_t stripe, bint is_regular
    ) noexcept nogil:
        cdef double largest_result = INFINITY
        # None of n values lies more than the root of n standard deviations from their mean, which
        # saves the check for huge results. A value of little weight can lie anywhere.
        if is_regular and self.weights == NULL and self.spec.center and self.spec.scale:
            largest_result = sqrt(<double>self.reading.examples.size)
        self.prepare(&scratch.transform, &self.formula, tile.size, largest_result)
        self.transform_stripe(scratch, &scratch.transform, tile, stripe)

    cdef void finish_tile(self, Scratch* scratch, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t j
        cdef Fitted fitted
        cdef TileTransform* transform = &scratch.transform
        cdef Accumulator* acc = &scratch.acc
        cdef bint is_regular = self.loops.fit_tile(&self.spec, acc, tile.size, transform)
        if is_regular:
            self.results.record_tile(tile, transform)
        else:
            set_flag(&self.met_irregular_feature, True)
            for j in range(tile.size):
                fitted = parameters_from_moments(&self.spec, moments_of(acc, j))
                self.results.record(feature_at(tile, j), fitted)
                transform.center[j], transform.remainder[j] = fitted.center, fitted.remainder
                transform.scale[j] = fitted.scale
        if self.fused:
            self.transform_fitted(scratch, tile, stripe=0, is_regular=is_regular)


def updated_table(earlier, x, *, features, threads):
    """Return the moments of `earlier` and x together, and x's number of examples.

    This is a short cut for small batches. It returns None, for the general way to take over,
    unless x is a plain array without infinities.
    """
    if not (is_plain_array(x) and is_plain_table(earlier)):
        return None
    cdef uint64_t axes = axis_bits(features.axes_in(x.shape))
    cdef DenseMomentsJob job = DenseMomentsJob.__new__(DenseMomentsJob)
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
