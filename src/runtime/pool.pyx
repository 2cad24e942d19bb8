# A pool of native threads that never take the GIL. One caller has it at a time and works
# along; a caller that finds it taken does its tasks alone.
#
# Waking a thread takes as long as a small job. So a helper stays awake for a moment after its work,
# and the caller never waits for one that has not begun.
cimport cython
from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdint cimport int64_t, uint64_t

from .atomics cimport change_if, exchange, fetch_add, nanoseconds, read_now, relax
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

cdef enum:
    SPIN = 40000  # nanoseconds for which a thread waits actively, before it sleeps
    APART = 128  # bytes of padding, so that no two threads' counters share a cache line

# What a helper is doing.
cdef enum:
    WAITING
    ASLEEP  # on `wake`, which whoever ends this state must release
    CALLED
    WORKING
    AWAITED  # working, while the caller sleeps on `done`
    DISMISSED

cdef struct Helper:
    int64_t state
    int worker
    PyThread_type_lock wake
    PyThread_type_lock done
    char padding[APART]

# The tasks that one thread does first. In every phase and job it is the same part of the data,
# which that thread's cache may still hold.
cdef struct Share:
    int64_t next
    int64_t end
    char padding[APART]

cdef struct Pool:
    long process
    PyThread_type_lock owner  # held by the caller that has the pool
    int started
    Helper helpers[MAX_THREADS]
    Share shares[MAX_THREADS]
    int threads  # that have a share
    TaskFunction function
    void* job
    fenv_t environment

cdef Pool pool
cdef int64_t last_finish = 0  # in nanoseconds; see `note_finish`
# The pool's locks are made in a critical section on this object, which unlike a lock is never left
# held by a fork. Everything else is changed only by the caller that holds `owner`.
cdef object setting_up = object()


cdef PyThread_type_lock new_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError("cannot allocate a lock for the thread pool")
    return lock


cdef int adopt_pool() except -1:
    """Start the pool afresh if this is a new process. It goes by the process id, because a fork
    made in C runs no hooks."""
    cdef long process = os.getpid()
    cdef int i
    with cython.critical_section(setting_up):
        if process != pool.process:
            # The old locks are abandoned: threads that this process lacks may have held them.
            pool.owner = new_lock()
            for i in range(MAX_THREADS):
                pool.helpers[i].done = NULL
            pool.started, pool.process = 0, process
    return 0


cdef int make_helper_locks(int helpers) except -1:
    """For those that have none yet. Both begin held: releasing one is the signal."""
    cdef Helper* helper
    cdef int i
    with cython.critical_section(setting_up):
        for i in range(helpers):
            helper = &pool.helpers[i]
            if helper.done == NULL:
                helper.worker = i + 1
                helper.wake = new_lock()
                helper.done = new_lock()
                PyThread_acquire_lock(helper.wake, NOWAIT_LOCK)
                PyThread_acquire_lock(helper.done, NOWAIT_LOCK)
    return 0


cdef void take_tasks(int worker) noexcept nogil:
    """Do the thread's own share, and then what is left of the others'."""
    cdef Share* share
    cdef int64_t task
    cdef int i
    for i in range(pool.threads):
        share = &pool.shares[(worker + i) % pool.threads]
        while read_now(&share.next) < share.end:
            task = fetch_add(&share.next, 1)
            if task < share.end:
                pool.function(pool.job, task, worker)


cdef int64_t spin_while(Helper* helper, int64_t state) noexcept nogil:
    """Wait actively for a moment, unless the helper leaves this state. Returns its state then."""
    cdef uint64_t start = nanoseconds()
    while read_now(&helper.state) == state and nanoseconds() - start < SPIN:
        relax()
    return read_now(&helper.state)


cdef void helper_main(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    while spin_while(helper, WAITING) != DISMISSED:
        if change_if(&helper.state, CALLED, WORKING):
            fesetenv(&pool.environment)  # round and flush as the caller does
            take_tasks(helper.worker)
            if exchange(&helper.state, WAITING) == AWAITED:
                PyThread_release_lock(helper.done)
        elif change_if(&helper.state, WAITING, ASLEEP):
            PyThread_acquire_lock(helper.wake, WAIT_LOCK)
    PyThread_release_lock(helper.done)


cdef void tell(Helper* helper, int64_t state) noexcept nogil:
    if exchange(&helper.state, state) == ASLEEP:
        PyThread_release_lock(helper.wake)


cdef void wait_for(Helper* helper) noexcept nogil:
    """Until it has done its tasks. If it has not begun, the call is taken back."""
    if change_if(&helper.state, CALLED, WAITING):
        return
    if spin_while(helper, WORKING) == WORKING and change_if(&helper.state, WORKING, AWAITED):
        PyThread_acquire_lock(helper.done, WAIT_LOCK)


cdef void note_finish() noexcept nogil:
    """A job that threads could share has just ended, whether or not they did."""
    exchange(&last_finish, nanoseconds())


cdef bint follows_closely() noexcept nogil:
    """Whether helpers would still be awake, had they shared the last such job."""
    return nanoseconds() - <uint64_t>read_now(&last_finish) < SPIN


cdef int claim_helpers(int wanted) except -1:
    """Take the pool if it is free. Returns how many helpers the caller has until it calls
    `release_helpers`."""
    cdef Helper* helper
    if wanted < 1:
        return 0
    adopt_pool()
    make_helper_locks(wanted)
    if not PyThread_acquire_lock(pool.owner, NOWAIT_LOCK):
        return 0
    while pool.started < wanted:
        helper = &pool.helpers[pool.started]
        helper.state = WAITING
        if PyThread_start_new_thread(helper_main, helper) == PYTHREAD_INVALID_THREAD_ID:
            break  # fewer threads give the same result
        pool.started += 1
    cdef int helpers = min(wanted, pool.started)
    if helpers == 0:
        PyThread_release_lock(pool.owner)
    return helpers


cdef void release_helpers(int helpers) noexcept nogil:
    if helpers:
        PyThread_release_lock(pool.owner)


cdef void run_tasks(
    TaskFunction function, void* job, Py_ssize_t first, Py_ssize_t tasks, int helpers
) noexcept nogil:
    """Run so many tasks from the `first` on, and return only when all are complete: signals do not
    cut the wait short."""
    cdef Py_ssize_t i
    cdef Py_ssize_t called = min(helpers, tasks - 1)
    if called < 1:
        for i in range(tasks):
            function(job, first + i, 0)
        return
    pool.function, pool.job, pool.threads = function, job, called + 1
    for i in range(pool.threads):
        pool.shares[i].next = first + split_at(tasks, pool.threads, i)
        pool.shares[i].end = first + split_at(tasks, pool.threads, i + 1)
    fegetenv(&pool.environment)
    for i in range(called):
        tell(&pool.helpers[i], CALLED)
    take_tasks(0)
    for i in range(called):
        wait_for(&pool.helpers[i])


def _stop_before_fork():
    """Stop the helpers, unless they are at work. That is not needed for safety, but spares the user
    Python's warning about forking with threads."""
    cdef int i
    adopt_pool()
    if not PyThread_acquire_lock(pool.owner, NOWAIT_LOCK):
        return
    with nogil:
        for i in range(pool.started):
            tell(&pool.helpers[i], DISMISSED)
            PyThread_acquire_lock(pool.helpers[i].done, WAIT_LOCK)
        pool.started = 0
        PyThread_release_lock(pool.owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_stop_before_fork)
