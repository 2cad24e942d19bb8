cimport cython
from libc.stdint cimport uint8_t

from ..common.accumulator cimport Accumulator
from ..common.formula cimport MAPPING_ROWS, Events, Mapping
from ..common.loops cimport Loops
from ..common.parameters cimport Fitted
from ..common.platform cimport PITCH
from .arrays cimport ndarray
from .plan cimport Piece

cdef enum:
    MAX_TASKS = 128
    VALUES_PER_THREAD = 262144  # fewer are done before another thread wakes
    GIL_FREE_VALUES = 16384  # fewer are done sooner than the GIL could change hands

# Each has room for one block. They follow the Scratch that points to them.
cdef struct Buffers:
    double* values
    double* results  # or the weights
    double* spare
    uint8_t* hidden

cdef struct Scratch:
    Accumulator acc
    double lanes[MAPPING_ROWS][PITCH]  # where `mapping` points
    Mapping mapping
    Events events
    Buffers buffers
    const uint8_t* loaded  # the first value of the block that `buffers.values` holds, if any

cdef Loops* active_loops() noexcept nogil
cdef ndarray new_table(Py_ssize_t rows, Py_ssize_t columns)


@cython.final
cdef class FitResults:
    cdef readonly ndarray parameters
    cdef readonly ndarray constant
    cdef double* parameter_values
    cdef uint8_t* constant_flags
    # Threads only ever store 1, each event in a byte of its own, so they need no lock.
    # It is allocated at the first event, as it can be large beside the data.
    cdef uint8_t* event_flags
    cdef Py_ssize_t features
    cdef bint eventful

    cdef void note(self, int events, Py_ssize_t feature) noexcept nogil
    cdef void record(self, Py_ssize_t feature, Fitted fitted) noexcept nogil
    cdef void record_ordinary(
        self, const Piece* tile, const Mapping* mapping
    ) noexcept nogil


cdef FitResults new_results(Py_ssize_t features, bint with_parameters)


cdef class Job:
    cdef readonly FitResults results
    cdef readonly int threads
    cdef Py_ssize_t size, tasks
    cdef int helpers, phase
    cdef char* scratch
    cdef bint needs_scratch
    cdef Py_ssize_t buffer_values  # in each buffer of the scratch

    cdef int share_out(self, Py_ssize_t size, threads) except -1
    cdef Scratch* scratch_of(self, int worker) noexcept nogil
    cpdef run(self, outcome=*)
    cdef void run_phases(self) noexcept nogil
    cdef void run_phase(self, int phase, Py_ssize_t tasks) noexcept nogil
    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil
