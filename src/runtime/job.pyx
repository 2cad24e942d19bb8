# The base of all jobs. A job allocates all it needs first, and then works without the GIL. If it
# writes, it cannot fail or be interrupted, so an array is never left half written.
#
# The work is one or more phases. Each has some tasks, which the threads take in turn.
cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uintptr_t
from libc.string cimport memset

from ..arrays.plan cimport MIN_PARALLEL_VALUES, ways_to_split
from ..scaling.formula cimport place_transform
from .numpy_api cimport (
    NPY_DOUBLE, PyArray_DATA, PyArray_EMPTY, PyArray_NBYTES, _import_array, npy_intp,
)
from .platform cimport ceil_div

include "pool.pxi"
include "fit_results.pxi"

cdef enum:
    # In every byte, this makes a huge number of any type. NaN would pass for a missing value.
    POISON = 0x5B
    KEPT_THREADS = 16  # A workspace for more is not kept, as its jobs are long enough to make one.

_import_array()

cdef Loops loops  # The `install` function of each module of loops fills in its part, at import.
LOOP_TABLE = PyCapsule_New(&loops, NULL, NULL)


@cython.final
cdef class SharedState:
    """Holds all that jobs share and change, besides the pool. It is used in critical sections
    alone. Those cost nothing under the GIL, and unlike a lock, none is left held by a fork."""

    cdef Workspace idle  # The last job's workspace, which a small job has no time to make anew.
    cdef Py_ssize_t jobs_run
    cdef bint poisoning


cdef SharedState shared = SharedState()


def jobs_run():
    """Return the number of jobs so far, from which a test can tell the passes over the data."""
    with cython.critical_section(shared):
        return shared.jobs_run


def poison_memory(bint on):
    """Fill every table and all scratch with garbage before a job gets it. In a test, reading what
    was never written then gives a plainly wrong answer, and not a lucky right one."""
    with cython.critical_section(shared):
        shared.poisoning = on


def scratch_left():
    """Return the scratch that the last job has left, for a test to look at."""
    with cython.critical_section(shared):
        return None if shared.idle is None else shared.idle.table


cdef Loops* active_loops() noexcept nogil:
    return &loops


cdef ndarray poisoned(ndarray table):
    cdef bint poisoning
    with cython.critical_section(shared):
        poisoning = shared.poisoning
    if poisoning:
        memset(PyArray_DATA(table), POISON, PyArray_NBYTES(table))
    return table


cdef ndarray new_table(Py_ssize_t rows, Py_ssize_t columns):
    """Return an uninitialized array of float64."""
    cdef npy_intp[2] shape = [rows, columns]
    return poisoned(PyArray_EMPTY(2, shape, NPY_DOUBLE, False))


cdef ndarray new_aligned_table(Py_ssize_t rows, Py_ssize_t columns):
    """Return a new table that begins on a cache line."""
    cdef ndarray padded = new_table(1, rows * columns + CACHE_LINE // sizeof(double))
    cdef Py_ssize_t first = -<uintptr_t>PyArray_DATA(padded) % CACHE_LINE // sizeof(double)
    return padded[0, first:first + rows * columns].reshape(rows, columns)


@cython.final
cdef class ThreadMemory:
    """Holds one thread's views of its buffers, of the data and of `out`. These form a linked list,
    because ThreadSanitizer reports false races on a Python list that threads pass on."""

    cdef Memory buffers, data, out
    cdef ThreadMemory next


@cython.final
cdef class Workspace:
    """Holds a Scratch and a ThreadMemory for each of some threads."""

    cdef ndarray table
    cdef double[:, ::1] rows  # Each row of the table is a Scratch.
    cdef ThreadMemory first_memory

    def __init__(self, int threads):
        cdef Py_ssize_t size = ceil_div(sizeof(Scratch), CACHE_LINE) * CACHE_LINE
        cdef ThreadMemory memory
        cdef char* start
        cdef int worker
        self.table = new_aligned_table(threads, size // sizeof(double))
        self.rows = self.table
        for worker in reversed(range(threads)):
            start = <char*>&self.rows[worker, 0]
            memory = ThreadMemory()
            memory.buffers, memory.data, memory.out = Memory(), Memory(), Memory()
            memory.buffers.open(start, start + size, sizeof(float))
            memory.buffers.open(start, start + size, sizeof(double))
            memory.next = self.first_memory
            self.first_memory = memory


cdef Workspace take_workspace(int threads):
    """Take the idle workspace. Make a new one if that is too small, or another job has it."""
    cdef Workspace idle
    with cython.critical_section(shared):
        idle, shared.idle = shared.idle, None
    if idle is None or idle.rows.shape[0] < threads:
        return Workspace(threads)
    poisoned(idle.table)
    return idle


cdef void set_up_scratch(Scratch* scratch, ThreadMemory memory) noexcept:
    scratch.acc.skipping = 0
    scratch.loaded = NULL
    scratch.data_memory, scratch.out_memory = <void*>memory.data, <void*>memory.out
    scratch.buffers.memory = <void*>memory.buffers
    scratch.buffers.values = scratch.buffer_memory[0]
    scratch.buffers.results = scratch.buffer_memory[1]
    scratch.buffers.spare = scratch.buffer_memory[2]
    scratch.buffers.mask = scratch.mask_memory
    place_transform(&scratch.transform, scratch.transform_memory[0], PITCH)


cdef void run_task(void* job, Py_ssize_t task, int worker) noexcept nogil:
    (<Job>job).do_task(task, worker)


cdef void run_signal_handlers(Job job) noexcept with gil:
    """Run Python's handlers. The job gives up the pool meanwhile, as one of them may fork."""
    release_helpers(job.helpers)
    job.helpers = 0
    try:
        PyErr_CheckSignals()
        job.helpers = claim_helpers(job.threads - 1)
    except BaseException as error:
        job.interruption = error


cdef class Job:
    """A subclass allocates in `__init__`, and defines `run_phases` and `do_task`."""

    cdef int choose_threads(self, Py_ssize_t size, threads) except -1:
        """Choose the number of threads for work on so many values. `threads` is a function that
        returns the limit, so that a small job need not ask for it."""
        self.size = size
        self.threads = 1
        if size >= WAKING_VALUES or (size >= MIN_PARALLEL_VALUES and follows_closely()):
            self.threads = min(threads(), MAX_THREADS, ways_to_split(size, VALUES_PER_THREAD))
        return 0

    cdef Scratch* scratch_of(self, int worker) noexcept nogil:
        return <Scratch*>&self.scratch_rows[worker, 0]

    cdef int open_arrays(self, Memory data, Memory out) except -1:
        """Open one thread's views of the arrays that the loops in scaling/ read or write."""
        return 0

    cpdef run(self, outcome=None):
        """Do the work, and set `outcome.written`. No Python code runs between the two, so
        Ctrl-C cannot come between them."""
        cdef int worker
        cdef Workspace workspace = take_workspace(self.threads)
        cdef ThreadMemory memory = workspace.first_memory
        self.scratch_rows = workspace.rows
        for worker in range(self.threads):
            set_up_scratch(self.scratch_of(worker), memory)
            self.open_arrays(memory.data, memory.out)
            memory = memory.next
        if self.size < GIL_FREE_VALUES:
            self.run_phases()
        else:
            self.helpers = claim_helpers(self.threads - 1)
            with nogil:
                self.run_phases()
                release_helpers(self.helpers)
            if self.size >= MIN_PARALLEL_VALUES:
                note_finish()
        self.scratch_rows = None
        with cython.critical_section(shared):
            shared.jobs_run += 1
            if self.threads <= KEPT_THREADS:
                shared.idle, workspace = workspace, shared.idle
        workspace = None  # Freeing it any sooner might suspend the critical section.
        if self.interruption is not None:
            try:
                raise self.interruption
            finally:
                self.interruption = None  # Its traceback may lead back to this job.
        if outcome is not None:
            outcome.written = True

    cdef void run_phases(self) noexcept nogil:
        """Call `run_phase` for each phase in turn."""

    cdef void run_phase(self, int phase, Py_ssize_t tasks) noexcept nogil:
        """Call `do_task` for each task, on the job's threads, and wait for them all. A long job
        that only reads does so in batches, and after Ctrl-C it skips the rest."""
        cdef Py_ssize_t first = 0, batch = tasks
        cdef Py_ssize_t batches = 0 if self.writes else self.size // self.threads // BATCH_VALUES
        if batches:
            batch = ceil_div(ceil_div(tasks, batches), self.threads) * self.threads
        self.phase, self.tasks = phase, tasks
        while first < tasks and self.interruption is None:
            run_tasks(run_task, <void*>self, first, min(batch, tasks - first), self.helpers)
            first += batch
            if batches:
                run_signal_handlers(self)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        """Do one task of the current phase. `worker` is the number of the thread, from 0."""
