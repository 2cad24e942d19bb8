# The jobs that find exact quantiles, and the sums of winsorized values. This file has their two
# base classes. fastnorm/_quantiles/routes.py says which job serves which data.
from cpython.pythread cimport PyThread_allocate_lock, PyThread_free_lock, PyThread_type_lock
from libc.stdint cimport int64_t

from ..arrays.block cimport Block
from ..arrays.dense cimport DenseJob
from ..arrays.grid cimport Tile
from ..arrays.plan cimport first_block
from ..arrays.plan cimport block_of
from ..runtime.job cimport MAX_TASKS, Job
from ..runtime.numpy_api cimport _import_array
from ..runtime.platform cimport split_at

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


cdef class RangeJob(Job):
    """Works on separate ranges of one float64 array. Each has a start and a size."""

    cdef double[::1] values
    cdef const int64_t[::1] starts, sizes

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, min(self.sizes.shape[0], <Py_ssize_t>MAX_TASKS))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t i, n, ranges = self.sizes.shape[0]
        cdef double unused = 0  # An empty range may start beyond the array.
        for i in range(split_at(ranges, self.tasks, task), split_at(ranges, self.tasks, task + 1)):
            n = self.sizes[i]
            self.do_range(i, &self.values[self.starts[i]] if n else &unused, n)

    cdef void do_range(self, Py_ssize_t index, double* values, Py_ssize_t n) noexcept nogil:
        """A subclass defines this."""


include "selection_jobs.pxi"
include "bracket_job.pxi"
include "histogram_job.pxi"
include "winsorized_jobs.pxi"
