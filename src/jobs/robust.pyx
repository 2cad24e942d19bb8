# The job that copies out each feature in turn and takes its quantiles.
cimport cython
from libc.math cimport INFINITY

from ..common.block cimport Block, BlockView, is_wide_integer
from ..common.parameters cimport FitSpec, spec_from
from .arrays cimport _import_array, new_table
from .dense cimport DenseJob
from .job cimport Scratch, new_results
from .plan cimport Piece, Traversal, block_of, feature_at
from .selection cimport fit_robust, keep_usable

cdef enum:
    ROBUST_FEATURES = 4  # copied out together, as they share cache lines

_import_array()


@cython.final
cdef class RobustJob(DenseJob):
    cdef FitSpec spec
    cdef double[:, ::1] copies  # a row for each feature of each thread's tile

    def __init__(self, x, mask, axes, spec, features, threads):
        # Few features would make a whole tile a copy of much of the array.
        width = max(1, min(ROBUST_FEATURES, features // 16))
        self.plan(x, mask, None, None, axes, threads, True, width)
        self.threads = min(self.threads, self.features.pieces)
        self.spec = spec_from(spec)
        self.results = new_results(self.features.size, True)
        self.copies = new_table(self.threads * self.features.span, self.reading.examples.size)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef Py_ssize_t index, j, at, step, row = worker * self.features.span
        cdef Py_ssize_t counts[ROBUST_FEATURES]
        cdef double infinities[ROBUST_FEATURES]
        cdef double low[ROBUST_FEATURES]
        cdef double high[ROBUST_FEATURES]
        cdef const Traversal* walk = &self.reading
        cdef double* kept
        cdef Block block
        cdef BlockView x
        for j in range(tile.size):
            counts[j], infinities[j], low[j], high[j] = 0, 0, INFINITY, -INFINITY
        for index in range(walk.examples.pieces):
            block = block_of(walk, tile, index)
            x = self.load(s, walk, &block)
            for j in range(tile.size):
                at = j if block.across else j * x.stride
                step = x.stride if block.across else 1
                kept = &self.copies[row + j, counts[j]]
                if x.is_float32:
                    counts[j] += keep_usable(
                        <float*>x.values + at, block.examples, step, kept, &infinities[j]
                    )
                else:
                    counts[j] += keep_usable(
                        <double*>x.values + at, block.examples, step, kept, &infinities[j]
                    )
                if is_wide_integer(self.data):
                    self.loops.widen_rounding_range(
                        self.data, self.mask, &block, j, &low[j], &high[j]
                    )
        for j in range(tile.size):
            self.results.record(feature_at(tile, j), fit_robust(
                &self.spec, &self.copies[row + j, 0], counts[j], infinities[j], high[j] - low[j]
            ))
