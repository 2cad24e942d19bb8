cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint8_t

from ..arrays.block cimport Buffers
from ..arrays.grid cimport Tile
from ..scaling.accumulator cimport Accumulator
from ..scaling.formula cimport TRANSFORM_ROWS, Events, TileTransform
from ..scaling.parameters cimport Fitted
from .loop_table cimport Loops
from .memory cimport Memory
from .numpy_api cimport ndarray
from .platform cimport PITCH

cdef enum:
    MAX_TASKS = 128
    VALUES_PER_THREAD = 262144  # of a large job; see `ways_to_split`
    WAKING_VALUES = 131072  # fewer are done before another thread wakes
    BATCH_VALUES = 16777216  # for each thread, between two looks for Ctrl-C
    GIL_FREE_VALUES = 16384  # a smaller job keeps the GIL: 1.1x as fast on a transform of one row

# One thread's working memory.
cdef struct Scratch:
    double lanes[TRANSFORM_ROWS][PITCH]  # where `transform` points; first, so that it is aligned
    Accumulator acc
    TileTransform transform
    Events events
    Buffers buffers  # They follow this struct in memory.
    void* data_memory  # the Memory of the data and of `out`, if the job has opened them
    void* out_memory
    const uint8_t* loaded  # the first value of the block that `buffers.values` holds, if any

cdef Loops* active_loops() noexcept nogil
cdef ndarray new_table(Py_ssize_t rows, Py_ssize_t columns)
cdef ndarray new_aligned_table(Py_ssize_t rows, Py_ssize_t columns)


cdef inline int listen(Py_ssize_t step) except -1:
    """Hear Ctrl-C now and then, in a long loop that is no job and writes nothing of the user's."""
    return 0 if (step + 1) % 65536 else PyErr_CheckSignals()


@cython.final
cdef class FitResults:
    cdef readonly ndarray parameters  # this and the next are None unless they are kept
    cdef readonly ndarray constant
    cdef double[:, ::1] parameter_view
    cdef uint8_t[::1] constant_view
    # EVENTS rows of `features` flags. Threads only ever store 1 in them, so they need no lock. They
    # can be large beside the data, so they are allocated at the first event, without the GIL.
    cdef uint8_t* event_flags
    cdef Py_ssize_t features
    cdef bint eventful

    cdef void note(self, int events, Py_ssize_t feature) noexcept nogil
    cdef void record(self, Py_ssize_t feature, Fitted fitted) noexcept nogil
    cdef void record_ordinary(self, const Tile* tile, const TileTransform* transform) noexcept nogil


cdef FitResults new_results(Py_ssize_t features, bint with_parameters)


@cython.final
cdef class ThreadMemory:
    cdef Memory buffers, data, out
    cdef ThreadMemory next  # of the next thread, or None


@cython.final
cdef class Workspace:
    cdef ndarray room
    cdef double[:, ::1] rows  # for each thread a Scratch, and then its buffers
    cdef ThreadMemory memory  # of the first thread


cdef class Job:
    cdef readonly FitResults results
    cdef readonly int threads
    cdef Py_ssize_t size  # of the work, in values
    cdef Py_ssize_t tasks  # of the current phase
    cdef int helpers, phase
    cdef Workspace workspace  # while the job runs
    cdef bint writes  # to the user's memory, so it must not stop halfway
    cdef object interruption  # what a signal's handler has raised, if anything

    cdef int choose_threads(self, Py_ssize_t size, threads) except -1
    cdef Scratch* scratch_of(self, int worker) noexcept nogil
    cdef int open_arrays(self, Memory data, Memory out) except -1
    cpdef run(self, outcome=*)
    cdef void run_phases(self) noexcept nogil
    cdef void run_phase(self, int phase, Py_ssize_t tasks) noexcept nogil
    cdef void hear_signals(self) noexcept with gil
    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil
