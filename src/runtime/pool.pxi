# A pool of native threads, the helpers, which never take the GIL. One caller has the pool at a
# time, and works along with them. A caller that finds it taken does its tasks alone.
#
# Waking a thread takes as long as a small job. So a helper stays awake for a moment after its work,
# and the caller never waits for one that has not begun.
cimport cython
from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdint cimport int64_t, uint64_t

from .atomics cimport compare_and_swap, exchange, fetch_add, read_atomic
from .platform cimport split_at

import os

cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    int fegetenv(fenv_t* environment)
    int fesetenv(const fenv_t* environment)

cdef extern from "pythread.h":
    unsigned long PyThread_start_new_thread(void (*main)(void*) noexcept nogil, void* argument)
    unsigned long PYTHREAD_INVALID_THREAD_ID

cdef extern from "<time.h>" nogil:
    """
    #if defined(_MSC_VER) && defined(_M_X64)
    #include <intrin.h>
    #define cpu_relax() _mm_pause()
    #elif defined(__x86_64__)
    #define cpu_relax() __builtin_ia32_pause()
    #elif defined(__aarch64__)
    #define cpu_relax() __asm__ volatile("yield")
    #else
    #define cpu_relax() ((void)0)
    #endif

    static uint64_t nanoseconds(void) {
        struct timespec time;
    #if defined(_WIN32)
        timespec_get(&time, TIME_UTC);
    #else
        clock_gettime(CLOCK_MONOTONIC, &time);
    #endif
        return (uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_nsec;
    }
    """
    void cpu_relax()  # It tells the CPU that this thread is only waiting.
    uint64_t nanoseconds()  # It is unsigned, so a clock that is set back ends a wait.

cdef enum:
    MAX_THREADS = 256
    SPIN_NANOSECONDS = 40000  # A thread waits actively for so long before it sleeps.
    PADDING = 128  # So many bytes keep the counters of two threads out of one cache line.

cdef enum HelperState:
    WAITING
    ASLEEP  # It sleeps on `wake`, which whoever ends this state must release.
    CALLED
    WORKING
    AWAITED  # It works, while the caller sleeps on `done`.
    DISMISSED

cdef struct Helper:
    int64_t state
    int worker
    PyThread_type_lock wake
    PyThread_type_lock done
    char padding[PADDING]

# The tasks that one thread does first. In every phase and job they cover the same part of the data,
# which that thread's cache may still hold.
cdef struct TaskQueue:
    int64_t next
    int64_t end
    char padding[PADDING]

ctypedef void (*TaskFunction)(void* job, Py_ssize_t task, int worker) noexcept nogil

# Only the caller that holds `owner` changes the fields that follow it.
cdef struct Pool:
    long process
    PyThread_type_lock owner
    int started_helpers
    Helper helpers[MAX_THREADS]
    int queue_count
    TaskQueue queues[MAX_THREADS]
    TaskFunction function
    void* job
    fenv_t environment

cdef Pool pool
cdef int64_t last_finish = 0  # The time in nanoseconds; see `note_finish`.
# The pool is reset in a critical section on this object, which a fork never leaves held.
cdef object resetting = object()


cdef int reset_in_new_process() except -1:
    """Start the pool afresh if this is a new process. It goes by the process id, because a fork
    made in C runs no hooks."""
    cdef long process = os.getpid()
    cdef int i
    with cython.critical_section(resetting):
        if process != pool.process:
            # The old locks are abandoned: threads that this process lacks may have held them.
            pool.owner = PyThread_allocate_lock()
            if pool.owner == NULL:
                raise MemoryError("cannot allocate a lock for the thread pool")
            for i in range(MAX_THREADS):
                pool.helpers[i].wake = pool.helpers[i].done = NULL
            pool.started_helpers = 0
            pool.process = process
    return 0


cdef void take_tasks(int worker) noexcept nogil:
    """Do the tasks in the thread's own queue, and then those that are left in the others."""
    cdef TaskQueue* queue
    cdef int64_t task
    cdef int i
    for i in range(pool.queue_count):
        queue = &pool.queues[(worker + i) % pool.queue_count]
        while read_atomic(&queue.next) < queue.end:
            task = fetch_add(&queue.next, 1)
            if task < queue.end:
                pool.function(pool.job, task, worker)


cdef int64_t spin_while(Helper* helper, int64_t state) noexcept nogil:
    """Wait actively for a moment, or until the helper leaves this state. Return its state then."""
    cdef uint64_t start = nanoseconds()
    while read_atomic(&helper.state) == state and nanoseconds() - start < SPIN_NANOSECONDS:
        cpu_relax()
    return read_atomic(&helper.state)


cdef void helper_main(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    while spin_while(helper, WAITING) != DISMISSED:
        if compare_and_swap(&helper.state, CALLED, WORKING):
            fesetenv(&pool.environment)  # Round and flush to zero as the caller does.
            take_tasks(helper.worker)
            if exchange(&helper.state, WAITING) == AWAITED:
                PyThread_release_lock(helper.done)
        elif compare_and_swap(&helper.state, WAITING, ASLEEP):
            PyThread_acquire_lock(helper.wake, WAIT_LOCK)
    PyThread_release_lock(helper.done)


cdef bint ensure_lock(PyThread_type_lock* lock) noexcept:
    """Allocate a lock unless it exists. It begins held, because releasing it is the signal."""
    if lock[0] == NULL:
        lock[0] = PyThread_allocate_lock()
        return lock[0] != NULL and PyThread_acquire_lock(lock[0], NOWAIT_LOCK)
    return True


cdef bint start_helper(int index) noexcept:
    cdef Helper* helper = &pool.helpers[index]
    if not (ensure_lock(&helper.wake) and ensure_lock(&helper.done)):
        return False
    helper.worker = index + 1
    helper.state = WAITING
    return PyThread_start_new_thread(helper_main, helper) != PYTHREAD_INVALID_THREAD_ID


cdef void wake_helper(Helper* helper, int64_t state) noexcept nogil:
    if exchange(&helper.state, state) == ASLEEP:
        PyThread_release_lock(helper.wake)


cdef void wait_for(Helper* helper) noexcept nogil:
    """Wait until the helper has done its tasks. If it has not begun, take back the call."""
    if compare_and_swap(&helper.state, CALLED, WAITING):
        return
    if spin_while(helper, WORKING) == WORKING and compare_and_swap(&helper.state, WORKING, AWAITED):
        PyThread_acquire_lock(helper.done, WAIT_LOCK)


cdef void note_finish() noexcept nogil:
    """Note the end of a job that was large enough for several threads, even if it had only one."""
    exchange(&last_finish, nanoseconds())


cdef bint follows_closely() noexcept nogil:
    """Tell whether helpers would still be awake, had they worked on the last such job."""
    return nanoseconds() - <uint64_t>read_atomic(&last_finish) < SPIN_NANOSECONDS


cdef int claim_helpers(int wanted) except -1:
    """Take the pool if it is free, and return the number of helpers that the caller then has until
    it calls `release_helpers`. If some cannot be started, fewer give the same result."""
    if wanted < 1:
        return 0
    reset_in_new_process()
    if not PyThread_acquire_lock(pool.owner, NOWAIT_LOCK):
        return 0
    while pool.started_helpers < wanted and start_helper(pool.started_helpers):
        pool.started_helpers += 1
    cdef int helpers = min(wanted, pool.started_helpers)
    if helpers == 0:
        PyThread_release_lock(pool.owner)
    return helpers


cdef void release_helpers(int helpers) noexcept nogil:
    if helpers:
        PyThread_release_lock(pool.owner)


cdef void run_tasks(
    TaskFunction function, void* job, Py_ssize_t first, Py_ssize_t tasks, int helpers
) noexcept nogil:
    """Run so many tasks from the `first` on. Signals do not cut short the wait for their end."""
    cdef Py_ssize_t i
    cdef Py_ssize_t called = min(helpers, tasks - 1)
    if called < 1:
        for i in range(tasks):
            function(job, first + i, 0)
        return
    pool.function, pool.job = function, job
    pool.queue_count = called + 1
    for i in range(pool.queue_count):
        pool.queues[i].next = first + split_at(tasks, pool.queue_count, i)
        pool.queues[i].end = first + split_at(tasks, pool.queue_count, i + 1)
    fegetenv(&pool.environment)
    for i in range(called):
        wake_helper(&pool.helpers[i], CALLED)
    take_tasks(0)
    for i in range(called):
        wait_for(&pool.helpers[i])


def _stop_before_fork():
    """Stop the helpers, unless they are at work. That is not needed for safety, but spares the user
    Python's warning about forking with threads."""
    cdef int i
    reset_in_new_process()
    if not PyThread_acquire_lock(pool.owner, NOWAIT_LOCK):
        return
    with nogil:
        for i in range(pool.started_helpers):
            wake_helper(&pool.helpers[i], DISMISSED)
            PyThread_acquire_lock(pool.helpers[i].done, WAIT_LOCK)
        pool.started_helpers = 0
        PyThread_release_lock(pool.owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_stop_before_fork)
