# The jobs that take moments and extremes.
cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ..common.accumulator cimport (
    EXTREMES, SUMS, THOROUGH, WEIGHTED, Accumulator, column_of, merge_into,
)
from ..common.block cimport FEATURE, Block, BlockView, is_wide_integer
from ..common.formula cimport Formula, Mapping, formula_from
from ..common.moments cimport (
    HIGH, LOW, MOMENTS, ROUNDING_HIGH, ROUNDING_LOW, Moments, merged, read_moments, write_moments,
)
from ..common.parameters cimport STANDARD, FitSpec, Fitted, fit_feature, spec_from
from ..common.platform cimport EXACT_INTEGERS, PITCH, share_start
from .arrays cimport _import_array, is_ordinary, is_plain_table, ndarray, values_in
from .dense cimport MAP_STRIPES, MEASURE_STRIPES, MERGE_STRIPES, DenseJob, axis_bits
from .job cimport Scratch, new_results, new_table
from .plan cimport STRIPES_PER_THREAD, Piece, Traversal, block_of, feature_at

_import_array()


cdef class MomentsJob(DenseJob):
    """Measures each tile, whole or in stripes that merge in a fixed order."""

    cdef int mode
    cdef bint plain_bytes
    cdef double[:, ::1] stripe_moments  # a row for each feature of each stripe

    cdef int plan_moments(self, bint moments, bint extremes) except -1:
        if self.weights != NULL:
            self.mode = WEIGHTED | (THOROUGH if extremes else SUMS)
        elif moments and extremes:
            self.mode = THOROUGH
        else:
            self.mode = SUMS if moments else EXTREMES
        self.plain_bytes = (
            self.data.kind == c'u' and self.data.itemsize == 1
            and self.mask == NULL and self.weights == NULL
        )
        if self.reading.stripes > 1:
            self.stripe_moments = new_table(self.reading.stripes * self.features.size, MOMENTS)
        return 0

    cdef void run_phases(self) noexcept nogil:
        if self.reading.stripes == 1:
            DenseJob.run_phases(self)
        else:
            self.run_phase(MEASURE_STRIPES, self.tiles * self.reading.stripes)
            self.run_phase(MERGE_STRIPES, self.tiles)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        if self.phase == MERGE_STRIPES:
            self.merge_stripes(&s.acc, tile)
        else:
            self.measure_stripe(s, tile, stripe)
        if self.phase == MEASURE_STRIPES:
            self.keep_stripe(&s.acc, tile, stripe)
        else:
            self.conclude(s, tile)

    cdef void conclude(self, Scratch* s, const Piece* tile) noexcept nogil:
        """Use the tile's complete moments, which are in `s.acc`."""
        pass

    cdef void measure_stripe(self, Scratch* s, const Piece* tile, Py_ssize_t stripe) noexcept nogil:
        cdef const Traversal* walk = &self.reading
        cdef Py_ssize_t index, first = share_start(walk.examples.pieces, walk.stripes, stripe)
        cdef const double* w = NULL
        cdef Block block
        cdef BlockView x
        self.loops.clear_accumulator(&s.acc, tile.size)
        for index in range(first, share_start(walk.examples.pieces, walk.stripes, stripe + 1)):
            block = block_of(walk, tile, index)
            if self.plain_bytes and self.loops.measure_bytes(&s.acc, self.data, &block):
                continue
            if self.weights != NULL:
                self.loops.gather_weights(self.weights, &block, s.buffers.results, s.buffers.spare)
                w = s.buffers.results
            x = self.load_paced(s, tile, &block)
            self.loops.measure_block(&s.acc, self.mode, x, w, &block, walk.fold, index == first)
            if is_wide_integer(self.data):
                self.measure_rounding(&s.acc, &block, <double*>x.values)

    cdef BlockView load_paced(
        self, Scratch* s, const Piece* tile, const Block* block
    ) noexcept nogil:
        cdef BlockView x = self.load_usable(s, block)
        if self.fused and self.reading.direct_in and self.mask == NULL:
            self.pace(&x, tile, block, False)
        return x

    cdef void measure_rounding(
        self, Accumulator* acc, const Block* block, const double* values
    ) noexcept nogil:
        """Beside a small value, the rounding of a large one is invisible: so test one value."""
        cdef Py_ssize_t j
        for j in range(block.features):
            if not fabs(values[j if block.across else j * block.length]) < EXACT_INTEGERS:
                self.loops.widen_rounding_range(
                    self.data, self.mask, block, j,
                    &acc.moments[<int>ROUNDING_LOW][j], &acc.moments[<int>ROUNDING_HIGH][j],
                )

    cdef inline double* kept(
        self, const Piece* tile, Py_ssize_t stripe, Py_ssize_t j
    ) noexcept nogil:
        return &self.stripe_moments[stripe * self.features.size + feature_at(tile, j), 0]

    cdef void keep_stripe(
        self, Accumulator* acc, const Piece* tile, Py_ssize_t stripe
    ) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(tile.size):
            write_moments(read_moments(column_of(acc, j), PITCH), self.kept(tile, stripe, j), 1)

    cdef void merge_stripes(self, Accumulator* acc, const Piece* tile) noexcept nogil:
        cdef Py_ssize_t j, stripe
        self.loops.clear_accumulator(acc, tile.size)
        for stripe in range(self.reading.stripes):
            for j in range(tile.size):
                merge_into(acc, j, read_moments(self.kept(tile, stripe, j), 1))


@cython.final
cdef class TableJob(MomentsJob):
    """Leaves the moments in a table."""

    cdef readonly ndarray table
    cdef double* table_values

    def __init__(self, x, *, mask, weights, axes, sums, extremes, threads):
        self.set_up(x, mask, weights, axis_bits(axes), sums, extremes, threads)

    cdef int set_up(
        self, x, mask, weights, uint64_t axes, bint moments, bint extremes, threads
    ) except -1:
        self.plan(x, mask, weights, None, axes, threads, True)
        self.plan_moments(moments, extremes)
        self.table = new_table(MOMENTS, self.features.size)
        self.table_values = values_in(self.table)
        return 0

    cdef void conclude(self, Scratch* s, const Piece* tile) noexcept nogil:
        cdef Py_ssize_t j
        cdef double* values
        cdef int row
        for row in range(<int>MOMENTS):
            values = self.table_values + row * self.features.size
            if tile.stride[<int>FEATURE] == 1 and row != LOW and row != HIGH:
                memcpy(values + feature_at(tile, 0), s.acc.moments[row], tile.size * sizeof(double))
                continue
            for j in range(tile.size):
                values[feature_at(tile, j)] = s.acc.moments[row][j] + 0.0  # -0 becomes 0


@cython.final
cdef class FitJob(MomentsJob):
    """Given an `out` it also transforms: a whole tile at once, while that is still in cache."""

    cdef FitSpec spec
    cdef Formula formula
    cdef bint one_block  # holds all of a tile, and needs no more than its sums

    def __init__(self, x, *, mask, weights, axes, spec, out, formula, keep, threads):
        self.plan(x, mask, weights, out, axis_bits(axes), threads, True)
        self.spec, self.formula = spec_from(spec), formula_from(formula)
        self.plan_moments(self.spec.rule == STANDARD, self.spec.rule != STANDARD)
        self.results = new_results(self.features.size, keep or self.reading.stripes > 1)
        self.one_block = self.mode == SUMS and self.reading.examples.pieces == 1 and not (
            self.plain_bytes or is_wide_integer(self.data)
        )

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t tile, all_tiles = self.features.pieces
        if self.out == NULL or self.fused:
            MomentsJob.run_phases(self)
            return
        if not self.reading.across and self.reading.stripes >= STRIPES_PER_THREAD * self.threads:
            self.tiles = 1  # a feature at a time, which a large shared cache may hold
        for tile in range(all_tiles // self.tiles):
            self.first_tile = tile
            MomentsJob.run_phases(self)
            self.run_phase(MAP_STRIPES, self.tiles * self.writing.stripes)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        if self.phase == MAP_STRIPES:
            self.load_parameters(&s.mapping, tile, self.results.parameter_values)
            self.map_tile(s, tile, stripe)
        elif self.one_block:
            self.fit_block(s, tile)
        else:
            MomentsJob.do_tile(self, tile, stripe, worker)

    cdef void fit_block(self, Scratch* s, const Piece* tile) noexcept nogil:
        cdef Block block = block_of(&self.reading, tile, 0)
        cdef BlockView x = self.load_paced(s, tile, &block)
        if not self.loops.fit_block(&s.acc, x, &block, self.reading.fold, &self.spec, &s.mapping):
            self.conclude(s, tile)
            return
        self.results.record_ordinary(tile, &s.mapping)
        if self.fused:
            self.map_tile(s, tile, 0)

    cdef void map_tile(self, Scratch* s, const Piece* tile, Py_ssize_t stripe) noexcept nogil:
        self.prepare(&s.mapping, &self.formula, tile.size)
        self.map_stripe(s, &s.mapping, tile, stripe, False)

    cdef void conclude(self, Scratch* s, const Piece* tile) noexcept nogil:
        cdef Py_ssize_t j
        cdef Fitted fitted
        cdef Mapping* m = &s.mapping
        if self.spec.rule == STANDARD and self.loops.fit_ordinary(
            &self.spec, &s.acc, tile.size, m.center, m.remainder, m.scale
        ):
            self.results.record_ordinary(tile, m)
        else:
            for j in range(tile.size):
                fitted = fit_feature(&self.spec, column_of(&s.acc, j), PITCH)
                self.results.record(feature_at(tile, j), fitted)
                m.center[j], m.remainder[j] = fitted.center, fitted.remainder
                m.scale[j] = fitted.scale
        if self.fused:
            self.map_tile(s, tile, 0)


def updated_table(earlier, x, *, features, threads):
    """The moments of `earlier` and x together, and x's number of examples. None unless all is as
    usual, events included."""
    if not (is_ordinary(x) and is_plain_table(earlier)):
        return None
    cdef TableJob job = TableJob.__new__(TableJob)
    job.set_up(x, None, None, axis_bits(features.axes_in(x.shape)), True, True, threads)
    job.run()
    cdef Py_ssize_t j, n = job.features.size
    cdef Moments more
    for j in range(n):
        more = read_moments(job.table_values + j, n)
        if more.positive_infinities or more.negative_infinities:
            return None
        more = merged(read_moments(values_in(earlier) + j, n), more)
        write_moments(more, job.table_values + j, n)
    return job.table, job.reading.examples.size
