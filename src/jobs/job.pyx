# What all jobs share. A job allocates all it needs first; it then works without the GIL and
# cannot fail or be interrupted, so an array is never left half written.
cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from ..common.block cimport FEATURE
from ..common.formula cimport Mapping, place_mapping
from ..common.loops cimport Loops
from ..common.parameters cimport CENTER, EVENTS, PARAMETERS, REMAINDER, SCALE, Fitted
from ..common.platform cimport BUFFER, CACHE_LINE, PITCH, ceil_div, set_if_null, share_start
from .arrays cimport (
    NPY_BOOL, NPY_DOUBLE, PyArray_DATA, PyArray_EMPTY, PyArray_NBYTES, PyArray_ZEROS, _import_array,
    aligned_start, ndarray, npy_intp,
)
from .plan cimport Piece, feature_at
from .pool cimport MAX_THREADS, claim_helpers, release_helpers, run_tasks

cdef enum:
    POISON = 0x5B  # in every byte, it makes a huge number of any type; NaN would pass for missing

_import_array()

cdef Loops loops
LOOP_TABLE = PyCapsule_New(&loops, NULL, NULL)

# One thread's scratch is kept between jobs, as allocating it would double a small call's time.
cdef ndarray idle_scratch = None
cdef Py_ssize_t jobs_finished = 0
cdef bint poisoning = False


def jobs_run():
    """So that a test can tell that the kernels did the work, and in how many passes."""
    return jobs_finished


def poison_memory(bint on):
    """For tests: fill every table and all scratch with garbage before a job gets it, so that
    reading what was never written gives a loud wrong answer, and not a lucky right one."""
    global poisoning
    poisoning = on


def scratch_left():
    """So that a test can see the poison."""
    return idle_scratch


cdef Loops* active_loops() noexcept nogil:
    return &loops


cdef ndarray poisoned(ndarray room):
    if poisoning:
        memset(PyArray_DATA(room), POISON, PyArray_NBYTES(room))
    return room


cdef ndarray new_table(Py_ssize_t rows, Py_ssize_t columns):
    cdef npy_intp[2] shape = [rows, columns]
    return poisoned(PyArray_EMPTY(2, shape, NPY_DOUBLE, False))


@cython.final
cdef class FitResults:
    """The per-feature tables that a job fills in."""

    def __dealloc__(self):
        free(self.event_flags)

    @property
    def events(self):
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
        """`events` has a bit for each Event."""
        cdef int event
        cdef uint8_t* flags
        if not events:
            return
        self.eventful = True
        if self.event_flags == NULL:
            flags = <uint8_t*>calloc(<int>EVENTS, self.features)
            if not set_if_null(&self.event_flags, flags):
                free(flags)
        for event in range(<int>EVENTS):
            if events >> event & 1 and self.event_flags != NULL:
                self.event_flags[event * self.features + feature] = 1

    cdef void record(self, Py_ssize_t feature, Fitted fitted) noexcept nogil:
        cdef double* column
        if self.parameter_values != NULL:
            column = self.parameter_values + feature
            column[<int>CENTER * self.features] = fitted.center
            column[<int>REMAINDER * self.features] = fitted.remainder
            column[<int>SCALE * self.features] = fitted.scale
            self.constant_flags[feature] = fitted.constant
        self.note(fitted.events, feature)

    cdef void record_ordinary(self, const Piece* tile, const Mapping* mapping) noexcept nogil:
        """No feature of the tile is constant, and none has events."""
        cdef Py_ssize_t j, at, n = self.features
        cdef double* table = self.parameter_values
        if table == NULL:
            return
        if tile.stride[<int>FEATURE] == 1:
            at = feature_at(tile, 0)
            memcpy(table + <int>CENTER * n + at, mapping.center, tile.size * sizeof(double))
            memcpy(table + <int>REMAINDER * n + at, mapping.remainder, tile.size * sizeof(double))
            memcpy(table + <int>SCALE * n + at, mapping.scale, tile.size * sizeof(double))
            return
        for j in range(tile.size):
            at = feature_at(tile, j)
            table[<int>CENTER * n + at] = mapping.center[j]
            table[<int>REMAINDER * n + at] = mapping.remainder[j]
            table[<int>SCALE * n + at] = mapping.scale[j]


cdef FitResults new_results(Py_ssize_t features, bint with_parameters):
    cdef FitResults results = FitResults.__new__(FitResults)
    results.features = features
    if with_parameters:
        results.parameters = new_table(PARAMETERS, features)
        results.parameter_values = <double*>PyArray_DATA(results.parameters)
        results.constant = PyArray_ZEROS(1, <npy_intp*>&features, NPY_BOOL, False)
        results.constant_flags = <uint8_t*>PyArray_DATA(results.constant)
    return results


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    return ceil_div(size, CACHE_LINE) * CACHE_LINE


cdef inline Py_ssize_t buffer_bytes(Py_ssize_t values) noexcept nogil:
    return padded(values * sizeof(double)) + CACHE_LINE  # a loop may write a vector beyond its end


cdef inline Py_ssize_t scratch_bytes(Py_ssize_t values) noexcept nogil:
    return padded(sizeof(Scratch)) + 3 * buffer_bytes(values) + padded(values)


cdef ndarray new_scratch(int workers, Py_ssize_t values):
    cdef ndarray room = new_table(1, (workers * scratch_bytes(values) + CACHE_LINE) // 8)
    place_scratch(room, workers, values)
    return room


cdef void place_scratch(ndarray room, int workers, Py_ssize_t values) noexcept:
    cdef Py_ssize_t size = buffer_bytes(values)
    cdef Scratch* s
    cdef char* first
    cdef int worker
    for worker in range(workers):
        s = <Scratch*>(aligned_start(room) + worker * scratch_bytes(values))
        s.acc.met_missing, s.loaded = False, NULL
        place_mapping(&s.mapping, s.lanes[0], PITCH)
        first = <char*>s + padded(sizeof(Scratch))
        s.buffers.values, s.buffers.results = <double*>first, <double*>(first + size)
        s.buffers.spare, s.buffers.hidden = <double*>(first + 2 * size), <uint8_t*>first + 3 * size


cdef inline Py_ssize_t spaced_out(Py_ssize_t task, Py_ssize_t tasks, int threads) noexcept nogil:
    """Tasks taken in turn lie far apart, or two threads would fault in the same fresh page."""
    if threads == 1:
        return task
    return share_start(tasks, threads, task % threads) + task // threads


cdef void run_task(void* job, Py_ssize_t task, int worker) noexcept nogil:
    (<Job>job).do_task(spaced_out(task, (<Job>job).tasks, (<Job>job).threads), worker)


cdef class Job:
    cdef int share_out(self, Py_ssize_t size, threads) except -1:
        """`threads` is a function that gives the limit, so that a small job need not ask."""
        self.size, self.threads = size, 1
        if size >= 2 * VALUES_PER_THREAD:
            self.threads = min(threads(), MAX_THREADS, size // VALUES_PER_THREAD)
        return 0

    cdef Scratch* scratch_of(self, int worker) noexcept nogil:
        return <Scratch*>(self.scratch + worker * scratch_bytes(self.buffer_values))

    cpdef run(self, outcome=None):
        """Do the work, and set `outcome.written`. No Python code runs between the two, so
        Ctrl-C cannot come between them."""
        global idle_scratch, jobs_finished
        cdef ndarray room
        if self.threads > 1:
            room = new_scratch(self.threads if self.needs_scratch else 0, self.buffer_values)
        else:
            room, idle_scratch = idle_scratch, None
            if room is None:
                room = new_scratch(1, BUFFER)
            else:
                place_scratch(poisoned(room), 1, BUFFER)
        self.scratch = aligned_start(room)
        if self.size < GIL_FREE_VALUES:
            self.run_phases()
        else:
            self.helpers = claim_helpers(self.threads - 1)
            with nogil:
                self.run_phases()
                release_helpers(self.helpers)
        jobs_finished += 1
        if self.threads == 1:
            idle_scratch = room
        if outcome is not None:
            outcome.written = True

    cdef void run_phases(self) noexcept nogil:
        pass

    cdef void run_phase(self, int phase, Py_ssize_t tasks) noexcept nogil:
        self.phase, self.tasks = phase, tasks
        run_tasks(run_task, <void*>self, tasks, self.helpers)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        pass
