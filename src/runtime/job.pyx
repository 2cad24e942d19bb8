# What all jobs share. A job allocates all it needs first, and then works without the GIL. If it
# writes, it cannot fail or be interrupted, so an array is never left half written.
#
# The work is one or more phases, each of some tasks that the threads take in turn.
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint8_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from ..arrays.grid cimport Tile
from ..arrays.plan cimport SHARED_VALUES, ways_to_split
from ..arrays.table_views cimport set_row
from ..scaling.formula cimport TileTransform, place_transform
from ..scaling.parameters cimport CENTER, EVENTS, PARAMETERS, REMAINDER, SCALE, Fitted
from .atomics cimport read_pointer, set_byte, set_flag, swap_null
from .loop_table cimport Loops
from .memory cimport Memory
from .numpy_api cimport (
    NPY_ARRAY_WRITEABLE, NPY_BOOL, NPY_DOUBLE, PyArray_DATA, PyArray_DescrFromType, PyArray_EMPTY,
    PyArray_NBYTES, PyArray_NewFromDescr, PyArray_SetBaseObject, PyArray_Type, PyArray_ZEROS,
    _import_array, ndarray, npy_intp,
)
from .platform cimport BUFFER, CACHE_LINE, PITCH, ceil_div
from .pool cimport (
    MAX_THREADS, claim_helpers, follows_closely, note_finish, release_helpers, run_tasks,
)

cdef enum:
    POISON = 0x5B  # in every byte, it makes a huge number of any type; NaN would pass for missing
    KEPT_THREADS = 16  # a workspace for more is not kept; its jobs are long enough to pay for it

_import_array()

cdef Loops loops  # filled in at import, by the `install` of each file in loops/ and scaling/
LOOP_TABLE = PyCapsule_New(&loops, NULL, NULL)


@cython.final
cdef class SharedState:
    """All that jobs share and change, besides the pool. It is used in critical sections alone.
    Those cost nothing under the GIL, and unlike a lock, none is left held by a fork."""

    cdef Workspace idle  # keeping it is 1.2x as fast on a transform of one row
    cdef Py_ssize_t jobs_run
    cdef bint poisoning


cdef SharedState shared = SharedState()


def jobs_run():
    """For tests: the number of jobs so far, which tells whether the kernels did some work, and in
    how many passes."""
    with cython.critical_section(shared):
        return shared.jobs_run


def poison_memory(bint on):
    """For tests: fill every table and all scratch with garbage before a job gets it, so that
    reading what was never written gives a loud wrong answer, and not a lucky right one."""
    with cython.critical_section(shared):
        shared.poisoning = on


def scratch_left():
    """For tests: the scratch that the last job has left."""
    with cython.critical_section(shared):
        return None if shared.idle is None else shared.idle.room


cdef Loops* active_loops() noexcept nogil:
    return &loops


cdef ndarray poisoned(ndarray room):
    cdef bint poisoning
    with cython.critical_section(shared):
        poisoning = shared.poisoning
    if poisoning:
        memset(PyArray_DATA(room), POISON, PyArray_NBYTES(room))
    return room


cdef ndarray new_table(Py_ssize_t rows, Py_ssize_t columns):
    """Uninitialized float64."""
    cdef npy_intp[2] shape = [rows, columns]
    return poisoned(PyArray_EMPTY(2, shape, NPY_DOUBLE, False))


cdef ndarray new_aligned_table(Py_ssize_t rows, Py_ssize_t columns):
    """A new table that begins on a cache line."""
    cdef npy_intp[2] shape = [rows, columns]
    cdef ndarray room = new_table(1, rows * columns + CACHE_LINE // sizeof(double))
    cdef char* start = <char*>PyArray_DATA(room) + -<uintptr_t>PyArray_DATA(room) % CACHE_LINE
    cdef ndarray table = PyArray_NewFromDescr(
        &PyArray_Type, PyArray_DescrFromType(NPY_DOUBLE), 2, shape, NULL, start,
        NPY_ARRAY_WRITEABLE, NULL,
    )
    Py_INCREF(room)  # NumPy takes over this reference
    PyArray_SetBaseObject(table, room)
    return table


@cython.final
cdef class FitResults:
    """The per-feature tables that a job fills in."""

    def __dealloc__(self):
        free(self.event_flags)

    @property
    def events(self):
        """A table of flags with a row for each Event, or None if there were none."""
        if not self.eventful:
            return None
        if self.event_flags == NULL:
            raise MemoryError("the work is done, but there was no memory for its warnings")
        cdef npy_intp[2] shape = [<int>EVENTS, self.features]
        table = PyArray_EMPTY(2, shape, NPY_BOOL, False)
        memcpy(PyArray_DATA(table), self.event_flags, <int>EVENTS * self.features)
        return table

    def tables(self):
        return self.parameters, self.constant, self.events

    cdef void note(self, int events, Py_ssize_t feature) noexcept nogil:
        """Add to a feature's events; the argument has a bit for each Event."""
        cdef int event
        cdef uint8_t* flags
        if not events:
            return
        set_flag(&self.eventful, True)
        if read_pointer(&self.event_flags) == NULL:
            flags = <uint8_t*>calloc(<int>EVENTS, self.features)
            if swap_null(&self.event_flags, flags) != NULL:
                free(flags)  # another thread was first
        flags = read_pointer(&self.event_flags)
        for event in range(<int>EVENTS):
            if events >> event & 1 and flags != NULL:
                set_byte(&flags[event * self.features + feature], True)

    cdef void record(self, Py_ssize_t feature, Fitted fitted) noexcept nogil:
        if self.parameters is not None:
            self.parameter_view[<int>CENTER, feature] = fitted.center
            self.parameter_view[<int>REMAINDER, feature] = fitted.remainder
            self.parameter_view[<int>SCALE, feature] = fitted.scale
            self.constant_view[feature] = fitted.constant
        self.note(fitted.events, feature)

    cdef void record_ordinary(self, const Tile* tile, const TileTransform* transform) noexcept nogil:
        """Record a whole tile, none of whose features is constant or has events."""
        if self.parameters is not None:
            set_row(self.parameter_view, CENTER, tile, transform.center)
            set_row(self.parameter_view, REMAINDER, tile, transform.remainder)
            set_row(self.parameter_view, SCALE, tile, transform.scale)


cdef FitResults new_results(Py_ssize_t features, bint with_parameters):
    cdef FitResults results = FitResults.__new__(FitResults)
    results.features = features
    if with_parameters:
        results.parameters = new_table(PARAMETERS, features)
        results.parameter_view = results.parameters
        results.constant = PyArray_ZEROS(1, <npy_intp*>&features, NPY_BOOL, False)
        results.constant_view = results.constant
    return results


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    return ceil_div(size, CACHE_LINE) * CACHE_LINE


cdef inline Py_ssize_t buffer_bytes() noexcept nogil:
    return BUFFER * sizeof(double) + CACHE_LINE  # a loop may write a vector beyond its end


@cython.final
cdef class ThreadMemory:
    """One thread's views of its buffers, of the data and of `out`."""

    def __init__(self):
        self.buffers, self.data, self.out = Memory(), Memory(), Memory()


@cython.final
cdef class Workspace:
    """The scratch of some threads."""

    def __init__(self, int threads):
        cdef Py_ssize_t size = padded(sizeof(Scratch)) + 3 * buffer_bytes() + BUFFER + CACHE_LINE
        self.room = new_aligned_table(threads, size // sizeof(double))
        self.rows = self.room
        cdef ThreadMemory memory
        cdef char* start
        cdef int worker
        for worker in reversed(range(threads)):
            memory, start = ThreadMemory(), <char*>&self.rows[worker, 0]
            memory.buffers.open(start, start + size, sizeof(float))
            memory.buffers.open(start, start + size, sizeof(double))
            memory.next, self.memory = self.memory, memory


cdef void set_up_scratch(Scratch* s, ThreadMemory memory) noexcept:
    cdef Py_ssize_t size = buffer_bytes()
    cdef char* first = <char*>s + padded(sizeof(Scratch))
    s.acc.skipping, s.loaded = 0, NULL
    s.buffers.memory = <void*>memory.buffers
    s.data_memory, s.out_memory = <void*>memory.data, <void*>memory.out
    place_transform(&s.transform, s.lanes[0], PITCH)
    s.buffers.values, s.buffers.results = <double*>first, <double*>(first + size)
    s.buffers.spare, s.buffers.mask = <double*>(first + 2 * size), <uint8_t*>first + 3 * size


cdef Workspace take_workspace(int threads):
    """The idle one, unless it is too small or another job has it."""
    cdef Workspace idle
    with cython.critical_section(shared):
        idle, shared.idle = shared.idle, None
    if idle is None or idle.rows.shape[0] < threads:
        return Workspace(threads)
    poisoned(idle.room)
    return idle


cdef void run_task(void* job, Py_ssize_t task, int worker) noexcept nogil:
    (<Job>job).do_task(task, worker)


cdef class Job:
    """A subclass allocates in `__init__`, and defines `run_phases` and `do_task`."""

    cdef int choose_threads(self, Py_ssize_t size, threads) except -1:
        """For work on so many values. `threads` is a function that gives the limit, so that a
        small job need not ask."""
        self.size, self.threads = size, 1
        if size >= WAKING_VALUES or size >= SHARED_VALUES and follows_closely():
            self.threads = min(threads(), MAX_THREADS, ways_to_split(size, VALUES_PER_THREAD))
        return 0

    cdef Scratch* scratch_of(self, int worker) noexcept nogil:
        return <Scratch*>&self.workspace.rows[worker, 0]

    cdef int open_arrays(self, Memory data, Memory out) except -1:
        """Open one thread's views of the arrays that the loops in scaling/ read or write."""
        return 0

    cpdef run(self, outcome=None):
        """Do the work, and set `outcome.written`. No Python code runs between the two, so
        Ctrl-C cannot come between them."""
        cdef int worker
        self.workspace = take_workspace(self.threads)
        cdef ThreadMemory memory = self.workspace.memory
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
            if self.size >= SHARED_VALUES:
                note_finish()
        with cython.critical_section(shared):
            shared.jobs_run += 1
            if self.threads <= KEPT_THREADS:
                shared.idle, self.workspace = self.workspace, shared.idle
        self.workspace = None  # only now, as freeing one may suspend a critical section
        if self.interruption is not None:
            try:
                raise self.interruption
            finally:
                self.interruption = None  # its traceback may lead back to this job
        if outcome is not None:
            outcome.written = True

    cdef void run_phases(self) noexcept nogil:
        """Call `run_phase` for each phase in turn."""

    cdef void run_phase(self, int phase, Py_ssize_t tasks) noexcept nogil:
        """Call `do_task` for each task, on the job's threads, and wait for them all. A long job
        that only reads does so in batches, and after Ctrl-C it skips the rest."""
        cdef Py_ssize_t first = 0, each = tasks
        cdef Py_ssize_t batches = 0 if self.writes else self.size // self.threads // BATCH_VALUES
        if batches:
            each = ceil_div(ceil_div(tasks, batches), self.threads) * self.threads
        self.phase, self.tasks = phase, tasks
        while first < tasks and self.interruption is None:
            run_tasks(run_task, <void*>self, first, min(each, tasks - first), self.helpers)
            first += each
            if batches:
                self.hear_signals()

    cdef void hear_signals(self) noexcept with gil:
        """Run Python's handlers. The pool is given up meanwhile, as one of them may fork."""
        release_helpers(self.helpers)
        self.helpers = 0
        try:
            PyErr_CheckSignals()
            self.helpers = claim_helpers(self.threads - 1)
        except BaseException as error:
            self.interruption = error

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        """`worker` numbers the thread, from 0."""
