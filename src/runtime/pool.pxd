ctypedef void (*TaskFunction)(void* job, Py_ssize_t task, int worker) noexcept nogil

cdef enum:
    MAX_THREADS = 256

cdef int claim_helpers(int wanted) except -1
cdef void release_helpers(int helpers) noexcept nogil
cdef void run_tasks(
    TaskFunction function, void* job, Py_ssize_t first, Py_ssize_t tasks, int helpers
) noexcept nogil
cdef void note_finish() noexcept nogil
cdef bint follows_closely() noexcept nogil
