# The jobs that sum winsorized values exactly, as fastnorm/_quantiles/winsorized.py explains. They
# take a row of `limits` for each feature, which is a Winsorizing, and give a FixedSum for each.
cimport cython
from libc.stdint cimport int64_t

from ..arrays.block cimport Block, BlockView, advanced
from ..arrays.grid cimport Tile, feature_at
from ..arrays.plan cimport BRACKET_TILE
from ..runtime.job cimport active_loops
from ..runtime.loop_table cimport FIXED_SUMS, LIMB_BITS, Winsorizing

import numpy as np

BITS_IN_A_LIMB = LIMB_BITS


cdef const double[:, ::1] checked_limits(const double[:, ::1] limits, Py_ssize_t features):
    if limits.shape[0] != features or limits.shape[1] * sizeof(double) != sizeof(Winsorizing):
        raise ValueError("expected bounds, a shift and a unit for each feature")
    return limits


@cython.final
cdef class WinsorizedSumsJob(ReadingJob):
    cdef readonly object sums  # stripe, feature, FixedSum
    cdef int64_t[:, :, ::1] sums_view
    cdef const double[:, ::1] limits

    def __init__(self, piece, *, limits):
        self.plan_piece(
            piece, weights=None, out=None, reads=True, widest=BRACKET_TILE, column_major=True
        )
        self.limits = checked_limits(limits, self.features.size)
        shape = self.reading.stripes, self.features.size, <int>FIXED_SUMS
        self.sums_view = self.sums = np.zeros(shape, np.int64)

    cdef void read_block(
        self, const Block* block, const Tile* tile, Py_ssize_t stripe, int worker
    ) noexcept nogil:
        cdef BlockView x = self.load_column_major(self.scratch_of(worker), block)
        cdef Py_ssize_t j, feature
        for j in range(tile.size):
            feature = feature_at(tile, j)
            self.loops.add_winsorized(
                &self.sums_view[stripe, feature, 0], advanced(x, j * x.stride), block.examples,
                <const Winsorizing*>&self.limits[feature, 0],
            )


@cython.final
cdef class RaggedWinsorizedSumsJob(RaggedJob):
    cdef readonly object sums  # column of the Ragged, FixedSum
    cdef int64_t[:, ::1] sums_view
    cdef const double[:, ::1] limits

    def __init__(self, ragged, *, limits, threads):
        self.set_up(ragged, 1, threads)
        self.limits = checked_limits(limits, self.columns)
        self.sums_view = self.sums = np.zeros((self.columns, <int>FIXED_SUMS), np.int64)

    cdef void do_column(
        self, Py_ssize_t column, double* values, Py_ssize_t n, int64_t zeros
    ) noexcept nogil:
        cdef int64_t* sums = &self.sums_view[column, 0]
        cdef const Winsorizing* limits = <const Winsorizing*>&self.limits[column, 0]
        cdef double zero = 0
        cdef int i
        if zeros:
            active_loops().add_winsorized(sums, view_of_doubles(&zero), 1, limits)
            for i in range(<int>FIXED_SUMS):
                sums[i] *= zeros
        active_loops().add_winsorized(sums, view_of_doubles(values), n, limits)
