# The jobs that select values by rank, and the way from those values to a fit.
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..common.block cimport Block, BlockView, is_wide_integer
from ..common.parameters cimport FitSpec, quantile_spec_from
from ..common.platform cimport share_start
from .arrays cimport NPY_INT64, PyArray_EMPTY, _import_array, npy_intp
from .dense cimport DenseJob
from .job cimport MAX_TASKS, FitResults, Job, Scratch, new_results, new_table
from .plan cimport COPIED_VALUES, ROBUST_FEATURES, Piece, Traversal, block_of, feature_at
from .selection cimport RANKS, fit_between, fit_robust, locate_quantiles, select_ranks

_import_array()


@cython.final
cdef class RobustJob(DenseJob):
    """Copies out each feature in turn, and takes its quantiles."""

    cdef FitSpec spec
    cdef double[:, ::1] copies  # a row for each feature of each thread's tile

    def __init__(self, x, mask, axes, spec, features, threads):
        # Few features would make a whole tile a copy of much of the array.
        width = min(ROBUST_FEATURES, max(4, COPIED_VALUES * features // x.size))
        width = max(1, min(width, features // 16))
        self.plan(x, mask, None, None, axes, threads, True, width, True)
        self.threads = min(self.threads, self.features.pieces)
        self.spec = quantile_spec_from(spec)
        self.results = new_results(self.features.size, True)
        self.copies = new_table(self.threads * self.features.span, self.reading.examples.size)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef Py_ssize_t index, j, row = worker * self.features.span
        cdef Py_ssize_t counts[ROBUST_FEATURES]
        cdef double infinities[ROBUST_FEATURES]
        cdef double low[ROBUST_FEATURES]
        cdef double high[ROBUST_FEATURES]
        cdef const Traversal* walk = &self.reading
        cdef Block block
        cdef BlockView x
        for j in range(tile.size):
            counts[j], infinities[j], low[j], high[j] = 0, 0, INFINITY, -INFINITY
        for index in range(walk.examples.pieces):
            block = block_of(walk, tile, index)
            x = self.load_runs(s, &block)
            for j in range(tile.size):
                counts[j] += self.loops.keep_usable(
                    <char*>x.values + j * x.stride * (4 if x.is_float32 else 8), x.is_float32,
                    block.examples, &self.copies[row + j, counts[j]], &infinities[j],
                )
                if is_wide_integer(self.data):
                    self.loops.widen_rounding_range(
                        self.data, self.mask, &block, j, &low[j], &high[j]
                    )
        for j in range(tile.size):
            self.results.record(feature_at(tile, j), fit_robust(
                &self.spec, &self.copies[row + j, 0], counts[j], infinities[j], high[j] - low[j]
            ))


@cython.final
cdef class SelectJob(Job):
    """For each run of `values`, which it reorders, finds the values at its ranks."""

    cdef double[::1] values
    cdef const int64_t[::1] starts, sizes
    cdef const int64_t[:, ::1] ranks
    cdef double[:, ::1] found

    def __init__(self, values, starts, sizes, ranks, found, threads):
        self.values, self.starts, self.sizes = values, starts, sizes
        self.ranks, self.found = ranks, found
        self.share_out(16 * sizes.sum(), threads)  # selecting takes far longer than summing

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, min(self.sizes.shape[0], <Py_ssize_t>MAX_TASKS))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t i, runs = self.sizes.shape[0]
        for i in range(
            share_start(runs, self.tasks, task), share_start(runs, self.tasks, task + 1)
        ):
            if self.sizes[i]:
                select_ranks(
                    &self.values[self.starts[i]], self.sizes[i],
                    &self.ranks[i, 0], self.ranks.shape[1], &self.found[i, 0],
                )


def quantile_ranks(spec, const double[::1] counts):
    """For each count of values, the ranks on either side of the three quantiles."""
    cdef FitSpec chosen = quantile_spec_from(spec)
    cdef npy_intp[2] shape = [counts.shape[0], RANKS]
    table = PyArray_EMPTY(2, shape, NPY_INT64, False)
    cdef int64_t[:, ::1] ranks = table
    cdef double fractions[3]
    cdef Py_ssize_t j
    for j in range(counts.shape[0]):
        locate_quantiles(&chosen, counts[j], &ranks[j, 0], fractions)
    return table


def fit_neighbours(
    spec, const double[::1] counts, const double[:, ::1] neighbours, const double[:, :] trouble
):
    cdef FitSpec chosen = quantile_spec_from(spec)
    cdef FitResults results = new_results(counts.shape[0], True)
    cdef Py_ssize_t j
    for j in range(counts.shape[0]):
        results.record(j, fit_between(
            &chosen, counts[j], &neighbours[j, 0], trouble[j, 0], trouble[j, 2] - trouble[j, 1]
        ))
    return results.tables()
