# The jobs that find exact quantiles, and the sums of winsorized values. This file has their two
# base classes. fastnorm/_quantiles/routes.py says which job serves which data.
from cpython.pythread cimport PyThread_allocate_lock, PyThread_free_lock, PyThread_type_lock
from libc.stdint cimport int64_t

from ..arrays.block cimport Block
from ..arrays.dense cimport DenseJob
from ..arrays.grid cimport Tile
from ..arrays.plan cimport block_of, first_block
from ..groups.gathering cimport Members, gather_feature
from ..runtime.job cimport MAX_TASKS, Job, new_table
from ..runtime.numpy_api cimport _import_array
from ..runtime.platform cimport CACHE_LINE, split_at

_import_array()


cdef class ReadingJob(DenseJob):
    """Reads a dense piece once. Its stripes may be read in any order."""

    cdef PyThread_type_lock lock  # guards the tables that all tasks add to

    def __cinit__(self):
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError("cannot allocate a lock")

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef void run_phases(self) noexcept nogil:
        self.read_stripes()

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Py_ssize_t at
        cdef Block block
        for at in range(first_block(&self.reading, stripe), first_block(&self.reading, stripe + 1)):
            block = block_of(&self.reading, tile, at)
            if self.trim_masked(self.scratch_of(worker), &block):
                self.read_block(&block, tile, stripe, worker)

    cdef void read_block(
        self, const Block* block, const Tile* tile, Py_ssize_t stripe, int worker
    ) noexcept nogil:
        """A subclass defines this."""


cdef class RaggedJob(Job):
    """Works on a float64 copy of each column of a Ragged in turn."""

    cdef const float[:, :] floats  # One of these two is the Ragged's matrix.
    cdef const double[:, :] doubles
    cdef const int64_t[::1] firsts, lengths, order  # as in a Series
    cdef const int64_t[::1] zeros
    cdef double[:, ::1] copies  # a row for each thread
    cdef Py_ssize_t features, columns
    cdef bint by_feature  # A feature's values lie together, so its columns are taken in a row.

    cdef int set_up(self, ragged, Py_ssize_t cost, threads) except -1:
        """`cost` is how many times as long the work on a value takes as adding it to a sum."""
        # The view lets a 64-bit long double pass for float64.
        matrix = ragged.matrix.view(ragged.matrix.dtype.str)
        self.floats = matrix if matrix.itemsize == 4 else None
        self.doubles = matrix if matrix.itemsize == 8 else None
        self.firsts, self.lengths, self.order = ragged.series
        self.zeros, self.features = ragged.zeros, matrix.shape[1]
        self.columns = self.lengths.shape[0] * self.features
        self.by_feature = abs(matrix.strides[0]) < abs(matrix.strides[1])
        self.choose_threads(cost * matrix.size, threads)
        cdef Py_ssize_t longest = max(1, ragged.series.lengths.max())
        self.threads = min(self.threads, max(1, matrix.size // longest))
        self.copies = new_table(self.threads, longest + CACHE_LINE)
        return 0

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, min(self.columns, <Py_ssize_t>MAX_TASKS))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t i, series, feature, count = self.lengths.shape[0]
        cdef double* copy = &self.copies[worker, 0]
        cdef Members members
        members.order = NULL
        if self.order is not None and self.order.shape[0]:
            members.order = &self.order[0]
        for i in range(
            split_at(self.columns, self.tasks, task), split_at(self.columns, self.tasks, task + 1)
        ):
            series, feature = i // self.features, i % self.features
            if self.by_feature:
                series, feature = i % count, i // count
            members.first, members.count = self.firsts[series], self.lengths[series]
            if self.floats is not None:
                gather_feature(self.floats, members, feature, copy, 1)
            else:
                gather_feature(self.doubles, members, feature, copy, 1)
            self.do_column(
                series * self.features + feature, copy, members.count,
                zeros=0 if self.zeros is None else self.zeros[series],
            )

    cdef void do_column(
        self, Py_ssize_t column, double* values, Py_ssize_t n, int64_t zeros
    ) noexcept nogil:
        """A subclass defines this. It may overwrite the values."""


include "selection_jobs.pxi"
include "bracket_job.pxi"
include "histogram_job.pxi"
include "winsorized_jobs.pxi"
