# The loops that find runs of equal labels, and that give each distinct label a code.
cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t, uint8_t, uintptr_t

from ..arrays.plan cimport MIN_RUN, MIN_TASK, ways_to_split
from ..runtime.atomics cimport read_flag, set_flag
from ..runtime.job cimport MAX_TASKS, Job, poll_signals
from ..runtime.numpy_api cimport PyArray_GETITEM, PyArray_GETPTR1, ndarray
from ..runtime.platform cimport CACHE_LINE, PREFETCH_BYTES, STEP_LANES, prefetch, split_at

import numpy as np

ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

SHORTEST_RUN = MIN_RUN  # runs that are shorter on average are treated as interleaved groups


cdef Py_ssize_t find_changes(
    const bits[::1] labels, Range examples, uint32_t[::1] changes
) noexcept nogil:
    """List the examples whose label differs from the one before, counted from `examples.start`.
    Return how many there are, or -1 if `changes` is too short for them."""
    cdef Py_ssize_t i, stop, start = max(1, examples.start), count = 0
    cdef bits differences
    while start < examples.stop:
        if count + STEP_LANES > changes.shape[0]:
            return -1
        prefetch(<uintptr_t>&labels[start] + PREFETCH_BYTES)
        prefetch(<uintptr_t>&labels[start] + PREFETCH_BYTES + CACHE_LINE)
        stop = min(start + STEP_LANES, examples.stop)
        differences = 0
        for i in range(start, stop):  # This loop vectorizes, and the next is seldom needed.
            differences |= labels[i] ^ labels[i - 1]
        if differences:
            for i in range(start, stop):
                changes[count] = i - examples.start
                count += labels[i] != labels[i - 1]
        start = stop
    return count


@cython.final
cdef class FindRunsJob(Job):
    """Finds the runs of equal bits in a contiguous 1-D array of numbers or times."""

    cdef const uint8_t[::1] labels8  # of these four, only the one of the labels' size is not None
    cdef const uint16_t[::1] labels16
    cdef const uint32_t[::1] labels32
    cdef const uint64_t[::1] labels64
    cdef uint32_t[:, ::1] changes  # a row for each task
    cdef int64_t[::1] counts  # of each task's changes
    cdef bint gave_up

    def __init__(self, labels, *, threads):
        views = {labels.itemsize: labels.view(f"u{labels.itemsize}")}
        self.labels8, self.labels16, self.labels32, self.labels64 = map(views.get, (1, 2, 4, 8))
        self.choose_threads(len(labels), threads)
        tasks = min(ways_to_split(self.size, MIN_TASK), MAX_TASKS)
        tasks = max(tasks, (self.size >> 31) + 1)  # so that positions within a task fit uint32
        self.changes = np.empty((tasks, 4 * self.size // tasks // MIN_RUN + STEP_LANES), np.uint32)
        self.counts = np.zeros(tasks, np.int64)

    def find_starts(self):
        """Return where each run begins and the last one ends, or None if the runs are too short."""
        self.run()
        cdef Py_ssize_t task, first, i, run = 1, runs = 1 + np.sum(self.counts)
        if self.gave_up or runs * MIN_RUN > self.size:
            return None
        starts = np.empty(runs + 1, np.int64)
        cdef int64_t[::1] starts_view = starts
        starts_view[0], starts_view[runs] = 0, self.size
        for task in range(self.tasks):
            first = split_at(self.size, self.tasks, task)
            for i in range(self.counts[task]):
                starts_view[run + i] = first + self.changes[task, i]
            run += self.counts[task]
        return starts

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.counts.shape[0])

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        if read_flag(&self.gave_up):
            return
        cdef Range examples = Range(
            split_at(self.size, self.tasks, task), split_at(self.size, self.tasks, task + 1)
        )
        if self.labels8 is not None:
            self.counts[task] = find_changes(self.labels8, examples, self.changes[task])
        elif self.labels16 is not None:
            self.counts[task] = find_changes(self.labels16, examples, self.changes[task])
        elif self.labels32 is not None:
            self.counts[task] = find_changes(self.labels32, examples, self.changes[task])
        else:
            self.counts[task] = find_changes(self.labels64, examples, self.changes[task])
        if self.counts[task] < 0:
            set_flag(&self.gave_up, True)


cdef inline Py_ssize_t slot_of(const uint64_t[:, ::1] table, uint64_t label) noexcept nogil:
    """Find the row of a hash table that has the label, or else would take it. A row holds a label
    and its code plus 1, or zeros if it is free. The number of rows is a power of two."""
    cdef uint64_t mixed = (label ^ (label >> 32)) * 0x9E3779B97F4A7C15ULL  # 2**64 / golden ratio
    cdef Py_ssize_t last = table.shape[0] - 1, slot = (mixed >> 32) & last
    while table[slot, 1] and table[slot, 0] != label:
        slot = (slot + 1) & last
    return slot


def number_integers(const uint64_t[::1] labels):
    """Return a code for each label, in order of first appearance, and where each first appears."""
    codes = np.empty(labels.shape[0], np.int64)
    cdef int64_t[::1] codes_view = codes
    cdef uint64_t[:, ::1] table = np.zeros((256, 2), np.uint64)
    cdef list firsts = []
    cdef Py_ssize_t i, slot, first
    for i in range(labels.shape[0]):
        poll_signals(i)
        slot = slot_of(table, labels[i])
        if table[slot, 1]:
            codes_view[i] = table[slot, 1] - 1
            continue
        codes_view[i] = len(firsts)
        firsts.append(i)
        table[slot, 0], table[slot, 1] = labels[i], len(firsts)
        if 3 * len(firsts) > table.shape[0]:
            table = np.zeros((4 * table.shape[0], 2), np.uint64)
            for first in firsts:
                slot = slot_of(table, labels[first])
                table[slot, 0], table[slot, 1] = labels[first], codes_view[first] + 1
    return codes, np.array(firsts, np.intp)


def number_objects(ndarray labels, make_key):
    """Return a code for each label of a 1-D array, in order of first appearance, and the label of
    each code. Text and integers are compared as they are, and other labels by `make_key(label)`."""
    codes = np.empty(len(labels), np.int64)
    cdef int64_t[::1] codes_view = codes
    cdef dict codes_by_key = {}
    cdef list distinct = []
    cdef PyObject* code
    cdef Py_ssize_t i
    cdef object previous = None
    for i in range(codes_view.shape[0]):
        poll_signals(i)
        label = PyArray_GETITEM(labels, PyArray_GETPTR1(labels, i))
        if i and label is previous:
            codes_view[i] = codes_view[i - 1]
            continue
        previous = label
        key = label if type(label) is str or type(label) is int else make_key(label)
        code = PyDict_GetItemWithError(codes_by_key, key)
        if code == NULL:
            codes_view[i] = codes_by_key[key] = len(distinct)
            distinct.append(label)
        else:
            codes_view[i] = <object>code
    return codes, distinct
