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
from .platform cimport BUFFER, CACHE_LINE, PITCH

cdef enum:
    MAX_TASKS = 128
    VALUES_PER_THREAD = 262144  # This holds for a large job; see `ways_to_split`.
    WAKING_VALUES = 131072  # Fewer values are done before another thread wakes.
    BATCH_VALUES = 16777216  # Each thread reads so many between two checks for Ctrl-C.
    GIL_FREE_VALUES = 16384  # A smaller job keeps the GIL, which takes time to release.

# One thread's working memory. The arrays come first, so that each begins on a cache line.
cdef struct Scratch:
    # The buffers must not come first. The window loops walk backwards through them, so the CPU
    # would prefetch what lies before, which may be the stack that another thread is using.
    double transform_memory[TRANSFORM_ROWS][PITCH]  # `transform` points to this.
    # `buffers` points to these two. A loop may write up to a cache line beyond a buffer's end.
    double buffer_memory[3][BUFFER + 8]
    uint8_t mask_memory[BUFFER + CACHE_LINE]
    Accumulator acc
    TileTransform transform
    Events events
    Buffers buffers
    void* data_memory  # These two are the Memory of the data and of `out`; see `open_arrays`.
    void* out_memory
    const uint8_t* loaded  # The start of the block that `buffers.values` holds a copy of, or NULL.

cdef Loops* active_loops() noexcept nogil
cdef ndarray new_table(Py_ssize_t rows, Py_ssize_t columns)
cdef ndarray new_aligned_table(Py_ssize_t rows, Py_ssize_t columns)


cdef inline int poll_signals(Py_ssize_t step) except -1:
    """Check for Ctrl-C now and then. This is for a long loop that holds the GIL, and that writes to
    none of the user's arrays."""
    return 0 if (step + 1) % 65536 else PyErr_CheckSignals()


@cython.final
cdef class FitResults:
    cdef readonly ndarray parameters, constant  # They are None unless the job keeps them.
    cdef double[:, ::1] parameter_view
    cdef uint8_t[::1] constant_view
    # EVENTS rows of `features` flags. Threads only ever store 1 in them, so they need no lock. They
    # can be large beside the data, so they are allocated at the first event, without the GIL.
    cdef uint8_t* event_flags
    cdef Py_ssize_t features
    cdef bint eventful

    cdef void note(self, int events, Py_ssize_t feature) noexcept nogil
    cdef void record(self, Py_ssize_t feature, Fitted fitted) noexcept nogil
    cdef void record_tile(self, const Tile* tile, const TileTransform* fitted) noexcept nogil


cdef FitResults new_results(Py_ssize_t features, bint with_parameters)


cdef class Job:
    cdef readonly FitResults results
    cdef readonly int threads
    cdef Py_ssize_t size  # The number of values to work on.
    cdef Py_ssize_t tasks  # Their number in the current phase.
    cdef int helpers, phase
    cdef double[:, ::1] scratch_rows  # A Scratch for each thread, while the job runs.
    cdef bint writes  # It writes to the user's memory, so it must not stop halfway.
    cdef object interruption  # The exception that a signal's handler has raised, or None.

    cdef int choose_threads(self, Py_ssize_t size, threads) except -1
    cdef Scratch* scratch_of(self, int worker) noexcept nogil
    cdef int open_arrays(self, Memory data, Memory out) except -1
    cpdef run(self, outcome=*)
    cdef void run_phases(self) noexcept nogil
    cdef void run_phase(self, int phase, Py_ssize_t tasks) noexcept nogil
    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil
