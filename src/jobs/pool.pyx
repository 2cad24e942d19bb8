# A pool of native threads that never take the GIL. One caller has it at a time and works
# along; a caller that finds it taken does its tasks alone.
cimport cython
from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock,
    PyThread_type_lock,
)

import os

cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    int fegetenv(fenv_t* environment)
    int fesetenv(const fenv_t* environment)

cdef extern from "pythread.h":
    unsigned long PyThread_start_new_thread(void (*main)(void*) noexcept nogil, void* argument)
    unsigned long PYTHREAD_INVALID_THREAD_ID

cdef struct Helper:
    int worker
    PyThread_type_lock wake
    PyThread_type_lock done

cdef struct Pool:
    long process
    PyThread_type_lock owner  # held by the caller that has the pool
    PyThread_type_lock counter  # guards `next_task`
    int started
    Helper helpers[MAX_THREADS]
    TaskFunction function  # NULL tells the helpers to exit
    void* job
    Py_ssize_t next_task
    Py_ssize_t tasks
    fenv_t environment

cdef Pool pool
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
            pool.owner, pool.counter = new_lock(), new_lock()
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
    cdef Py_ssize_t task
    while True:
        PyThread_acquire_lock(pool.counter, WAIT_LOCK)
        task = pool.next_task
        pool.next_task += 1
        PyThread_release_lock(pool.counter)
        if task >= pool.tasks:
            return
        pool.function(pool.job, task, worker)


cdef void helper_main(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    cdef bint working = True
    while working:
        PyThread_acquire_lock(helper.wake, WAIT_LOCK)
        working = pool.function != NULL
        if working:
            fesetenv(&pool.environment)  # round and flush as the caller does
            take_tasks(helper.worker)
        PyThread_release_lock(helper.done)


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
    TaskFunction function, void* job, Py_ssize_t tasks, int helpers
) noexcept nogil:
    """Run the tasks, and return only when all are complete: signals do not cut the wait short."""
    cdef Py_ssize_t i
    cdef Py_ssize_t woken = min(helpers, tasks - 1)
    if woken < 1:
        for i in range(tasks):
            function(job, i, 0)
        return
    pool.function = function
    pool.job = job
    pool.next_task = 0
    pool.tasks = tasks
    fegetenv(&pool.environment)
    for i in range(woken):
        PyThread_release_lock(pool.helpers[i].wake)
    take_tasks(0)
    for i in range(woken):
        PyThread_acquire_lock(pool.helpers[i].done, WAIT_LOCK)


def _stop_before_fork():
    """Stop the helpers, and hold the pool until the fork is done. It is not needed for safety, but
    spares the user Python's warning about forking with threads."""
    cdef int i
    adopt_pool()
    with nogil:
        PyThread_acquire_lock(pool.owner, WAIT_LOCK)
        pool.function = NULL
        for i in range(pool.started):
            PyThread_release_lock(pool.helpers[i].wake)
            PyThread_acquire_lock(pool.helpers[i].done, WAIT_LOCK)
        pool.started = 0


def _resume_in_parent():
    PyThread_release_lock(pool.owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_stop_before_fork, after_in_parent=_resume_in_parent)
