cimport cython
from libc.stdint cimport uint8_t

from ..common.accumulator cimport Accumulator
from ..common.formula cimport Events, Mapping
from ..common.loops cimport Loops
from ..common.parameters cimport Fitted
from ..common.platform cimport BUFFER, PITCH
from .arrays cimport ndarray
from .plan cimport Piece

cdef enum:
    MAX_TASKS = 128

cdef struct Buffers:
    double values[BUFFER]
    double results[BUFFER + 8]  # or the weights
    double spare[BUFFER]
    uint8_t hidden[BUFFER]

cdef struct Scratch:
    Accumulator acc
    Mapping mapping
    Events events
    double lanes[4][PITCH]  # where `mapping` points
    # They come last: a job that needs none leaves them out of its allocation.
    Buffers buffers

cdef Loops* active_loops() noexcept nogil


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
    cdef readonly bint finished
    cdef readonly FitResults results
    cdef readonly int threads
    cdef Py_ssize_t size, tasks
    cdef int helpers, phase
    cdef char* scratch
    cdef Py_ssize_t scratch_bytes  # for each thread

    cdef int share_out(self, Py_ssize_t size, threads) except -1
    cdef Scratch* scratch_of(self, int worker) noexcept nogil
    cpdef run(self)
    cdef void run_phases(self) noexcept nogil
    cdef void run_phase(self, int phase, Py_ssize_t tasks) noexcept nogil
    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil
