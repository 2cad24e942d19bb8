# The jobs that number group labels, and that measure and transform each group on its own.
#
# A code is the number of a group, from 0. Where groups are interleaved, each example has a code, in
# C order. Where they lie in runs, as when one series follows another, each run has one. A table
# that a job takes or gives has a column for each feature of the first group, then of the next.
cimport cython
from libc.stdint cimport int64_t

from ..arrays.block cimport FEATURE, Block, BlockView, advanced
from ..arrays.dense cimport DenseJob
from ..arrays.grid cimport Tile, cut_axis
from ..arrays.plan cimport CACHED_GROUPS, Traversal, rows_to_join
from ..runtime.numpy_api cimport _import_array, ndarray

cdef enum:
    EXAMPLES_AHEAD = 16  # how early the sums or parameters of an example's group are prefetched
    CACHED_COLUMNS = 8192  # those of a table with more columns do not stay in cache

# Consecutive runs, blocks or examples.
cdef struct Range:
    Py_ssize_t start
    Py_ssize_t stop

_import_array()


cdef class LabelledJob(DenseJob):
    """A job on a dense array whose examples each belong to a group."""

    cdef const int64_t[::1] codes
    cdef const int64_t[::1] run_starts  # and last the number of examples; None without runs
    cdef Py_ssize_t example_step  # from the number of a block's example to that of its next
    cdef readonly bint in_order  # that step is 1; if not, a job that goes by runs must not be run
    # The job keeps a group's feature at position code * group_step + feature * feature_step.
    cdef Py_ssize_t group_step, feature_step

    cdef int plan_groups(self, piece, Py_ssize_t groups, ndarray out) except -1:
        """Plan to read the piece, or to transform it if there is an `out`."""
        labels = piece.examples.labels
        self.codes, self.run_starts = labels.codes, labels.starts
        cdef bint interleaved = self.run_starts is None
        # With many groups each example is a cache miss, so take all its features at once.
        self.features.whole_examples = interleaved and groups > CACHED_GROUPS
        self.by_groups = True
        self.plan_piece(piece, weights=None, out=out, reads=out is None)
        cdef const Traversal* walk = &self.reading if out is None else &self.writing
        if not interleaved and self.run_starts[self.codes.shape[0]] != walk.examples.size:
            raise ValueError("expected runs that cover the examples")
        self.example_step = cut_axis(&walk.examples).stride[<int>FEATURE]
        self.in_order = self.example_step == 1
        self.group_step, self.feature_step = self.features.size, 1
        if interleaved and groups <= CACHED_GROUPS and not walk.row_major:
            # A loop takes one feature at a time, so that feature's groups should share the cache.
            self.group_step, self.feature_step = 1, groups
        return 0

    @cython.final
    cdef Py_ssize_t run_of(self, Py_ssize_t example) noexcept nogil:
        """Find the example's run, or the number of runs if the example is past the last."""
        cdef Py_ssize_t first = 0, stop = self.codes.shape[0], middle
        while first < stop:
            middle = first + (stop - first) // 2
            if self.run_starts[middle + 1] <= example:
                first = middle + 1
            else:
                stop = middle
        return first

    @cython.final
    cdef inline Range overlap(self, Py_ssize_t run, Range examples) noexcept nogil:
        """Return those of the examples that are in the run, counted from `examples.start`."""
        return Range(
            max(self.run_starts[run], examples.start) - examples.start,
            min(self.run_starts[run + 1], examples.stop) - examples.start,
        )


cdef inline BlockView from_example(
    BlockView view, const Block* block, Py_ssize_t example
) noexcept nogil:
    """Return the view of a block from one of its examples on."""
    return advanced(view, example * view.stride if block.row_major else example)


cdef inline Py_ssize_t joined_rows_for(
    const Traversal* walk, const Tile* tile, Py_ssize_t examples
) noexcept nogil:
    """Return how many short lines of a run the loops should read as one."""
    return 1 if walk.joined_rows == 1 else rows_to_join(tile.size, examples)


include "numbering.pxi"
include "interleaved_moments.pxi"
include "run_moments.pxi"
include "small_groups.pxi"
include "group_transform.pxi"
