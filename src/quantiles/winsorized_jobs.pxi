# The jobs that sum values within bounds, for a winsorized mean and variance. Bounded values fit a
# fixed-point number, whose sums are exact: they do not depend on how the data is cut up.
cimport cython
from libc.stdint cimport int64_t, uintptr_t

from ..arrays.block cimport Block, BlockView, advanced
from ..arrays.dense cimport DenseJob
from ..arrays.grid cimport Tile, feature_at
from ..arrays.plan cimport BRACKET_TILE, Traversal, block_of
from ..runtime.job cimport MAX_TASKS, Job, active_loops
from ..runtime.loop_table cimport FIXED_SUMS, LIMB_BITS, Clamping
from ..runtime.numpy_api cimport _import_array
from ..runtime.platform cimport PREFETCH_BYTES, Ahead, split_at

import numpy as np

_import_array()

BITS_IN_A_LIMB = LIMB_BITS


cdef const double[:, ::1] checked_clampings(const double[:, ::1] table, Py_ssize_t features):
    if table.shape[0] != features or table.shape[1] * sizeof(double) != sizeof(Clamping):
        raise ValueError("expected bounds, a shift and a unit for each feature")
    return table


@cython.final
cdef class ClampedSumsJob(DenseJob):
    """Takes a Clamping for each feature. `sums` has a FixedSum for each, in each stripe."""

    cdef readonly object sums
    cdef int64_t[:, :, ::1] sums_view
    cdef const double[:, ::1] clampings

    def __init__(self, piece, *, clampings):
        self.plan_piece(piece, weights=None, out=None, reads=True, widest=BRACKET_TILE, along=True)
        self.clampings = checked_clampings(clampings, self.features.size)
        self.sums = np.zeros((self.reading.stripes, self.features.size, <int>FIXED_SUMS), np.int64)
        self.sums_view = self.sums

    cdef void run_phases(self) noexcept nogil:
        self.read_stripes()

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef const Traversal* walk = &self.reading
        cdef Py_ssize_t at, j, feature, blocks = walk.examples.spans
        cdef Block block
        cdef BlockView x
        for at in range(
            split_at(blocks, walk.stripes, stripe), split_at(blocks, walk.stripes, stripe + 1)
        ):
            block = block_of(walk, tile, at)
            if not self.trim_masked(self.scratch_of(worker), &block):
                continue
            x = self.load_along(self.scratch_of(worker), &block)
            for j in range(tile.size):
                feature = feature_at(tile, j)
                self.loops.add_clamped(
                    &self.sums_view[stripe, feature, 0], advanced(x, j * x.stride), block.examples,
                    <const Clamping*>&self.clampings[feature, 0],
                )


@cython.final
cdef class ClampedRunsJob(Job):
    """The same for features that are runs of `values`. `starts` ends with the end of the last."""

    cdef readonly object sums
    cdef int64_t[:, ::1] sums_view
    cdef const double[::1] values
    cdef const int64_t[::1] starts
    cdef const double[:, ::1] clampings

    def __init__(self, values, *, starts, clampings, threads):
        self.values, self.starts = values, starts
        self.clampings = checked_clampings(clampings, len(starts) - 1)
        self.sums_view = self.sums = np.zeros((len(clampings), <int>FIXED_SUMS), np.int64)
        self.choose_threads(len(values), threads)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, min(self.clampings.shape[0], <Py_ssize_t>MAX_TASKS))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t i, n, runs = self.clampings.shape[0]
        cdef void* first
        for i in range(split_at(runs, self.tasks, task), split_at(runs, self.tasks, task + 1)):
            n = self.starts[i + 1] - self.starts[i]
            if n:
                first = <void*>&self.values[self.starts[i]]
                active_loops().add_clamped(
                    &self.sums_view[i, 0],
                    BlockView(first, False, n, Ahead(<uintptr_t>first + PREFETCH_BYTES, 0), NULL),
                    n, <const Clamping*>&self.clampings[i, 0],
                )
