# The loops that number group labels.
cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t, uint8_t, uintptr_t

from ..common.platform cimport CACHE_LINE, PREFETCH_BYTES, VECTOR, prefetch, split_at
from .arrays cimport PyArray_GETITEM, PyArray_GETPTR1, _import_array, ndarray
from .job cimport MAX_TASKS, Job, listen
from .plan cimport MIN_RUN, MIN_TASK, ways_to_split

import numpy as np

ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

SHORTEST_RUN = MIN_RUN

_import_array()


cdef Py_ssize_t find_changes(
    const bits[::1] labels, Py_ssize_t start, Py_ssize_t stop, uint64_t[:, ::1] changes
) noexcept nogil:
    """List each place in a range whose label is not the one before, with that label, and count
    them. It gives up, with -1, when `changes` is full."""
    cdef Py_ssize_t i, end, found = 0
    cdef bits different
    while start < stop:
        if found + VECTOR > changes.shape[1]:
            return -1
        prefetch(<uintptr_t>&labels[start] + PREFETCH_BYTES)
        prefetch(<uintptr_t>&labels[start] + PREFETCH_BYTES + CACHE_LINE)
        end, different = min(start + VECTOR, stop), 0
        for i in range(start, end):
            different |= labels[i] ^ labels[i - 1]
        if different:
            for i in range(start, end):
                changes[0, found] = i
                found += labels[i] != labels[i - 1]
        start = end
    for i in range(found):
        changes[1, i] = labels[changes[0, i]]
    return found


@cython.final
cdef class FindRunsJob(Job):
    """Finds the runs of equal items in a contiguous 1-D array of numbers or times."""

    cdef const uint8_t[::1] labels8  # the one for the size of the items is set
    cdef const uint16_t[::1] labels16
    cdef const uint32_t[::1] labels32
    cdef const uint64_t[::1] labels64
    cdef uint64_t[:, :, ::1] changes  # two rows for each task
    cdef int64_t[::1] counts
    cdef bint gave_up

    def __init__(self, labels, *, threads):
        views = {labels.itemsize: labels.view(f"u{labels.itemsize}")}
        self.labels8, self.labels16, self.labels32, self.labels64 = map(views.get, (1, 2, 4, 8))
        self.choose_threads(len(labels), threads)
        tasks = min(ways_to_split(self.size, MIN_TASK), MAX_TASKS)
        self.changes = np.empty((tasks, 2, 4 * self.size // tasks // MIN_RUN + VECTOR), np.uint64)
        self.counts = np.zeros(tasks, np.int64)

    def runs(self):
        """Where each run after the first begins, and the bits of its label, as two rows of uint64.
        None if the runs are too short to be of use."""
        counts, changes = np.asarray(self.counts), np.asarray(self.changes)
        if self.gave_up or (counts.sum() + 1) * MIN_RUN > self.size:
            return None
        return np.concatenate([rows[:, :count] for rows, count in zip(changes, counts)], 1)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.counts.shape[0])

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t start = max(1, split_at(self.size, self.tasks, task))
        cdef Py_ssize_t stop = split_at(self.size, self.tasks, task + 1)
        if self.gave_up:
            return
        if self.labels8 is not None:
            self.counts[task] = find_changes(self.labels8, start, stop, self.changes[task])
        elif self.labels16 is not None:
            self.counts[task] = find_changes(self.labels16, start, stop, self.changes[task])
        elif self.labels32 is not None:
            self.counts[task] = find_changes(self.labels32, start, stop, self.changes[task])
        else:
            self.counts[task] = find_changes(self.labels64, start, stop, self.changes[task])
        if self.counts[task] < 0:
            self.gave_up = True


cdef inline Py_ssize_t slot_of(const uint64_t[:, ::1] table, uint64_t label) noexcept nogil:
    """Where a hash table has the label, or else would put it. Its rows are a label and one more
    than its number, or 0 if they are free; their count is a power of two."""
    cdef uint64_t mixed = (label ^ (label >> 32)) * 0x9E3779B97F4A7C15ULL  # 2**64 / golden ratio
    cdef Py_ssize_t last = table.shape[0] - 1, slot = (mixed >> 32) & last
    while table[slot, 1] and table[slot, 0] != label:
        slot = (slot + 1) & last
    return slot


def number_integers(const uint64_t[::1] labels):
    """A number for each label, in the order of first appearance, and the place of each first."""
    codes = np.empty(labels.shape[0], np.int64)
    cdef int64_t[::1] numbers = codes
    cdef uint64_t[:, ::1] table = np.zeros((256, 2), np.uint64)
    cdef list firsts = []
    cdef Py_ssize_t i, slot, first
    for i in range(labels.shape[0]):
        listen(i)
        slot = slot_of(table, labels[i])
        if table[slot, 1]:
            numbers[i] = table[slot, 1] - 1
            continue
        numbers[i] = len(firsts)
        firsts.append(i)
        table[slot, 0], table[slot, 1] = labels[i], len(firsts)
        if 3 * len(firsts) > table.shape[0]:
            table = np.zeros((4 * table.shape[0], 2), np.uint64)
            for first in firsts:
                slot = slot_of(table, labels[first])
                table[slot, 0], table[slot, 1] = labels[first], numbers[first] + 1
    return codes, np.array(firsts, np.intp)


def number_objects(ndarray labels, key_of):
    """A number for each item of a 1-D array, in the order of first appearance, and the item that
    has each. Text and integers are compared as they are, and any other item by `key_of` it."""
    codes = np.empty(len(labels), np.int64)
    cdef int64_t[::1] numbers = codes
    cdef dict known = {}
    cdef list found = []
    cdef PyObject* number
    cdef Py_ssize_t i
    cdef object previous = None
    for i in range(numbers.shape[0]):
        listen(i)
        label = PyArray_GETITEM(labels, PyArray_GETPTR1(labels, i))
        if i and label is previous:
            numbers[i] = numbers[i - 1]
            continue
        key = label if type(label) is str or type(label) is int else key_of(label)
        number, previous = PyDict_GetItemWithError(known, key), label
        if number == NULL:
            numbers[i] = known[key] = len(found)
            found.append(label)
        else:
            numbers[i] = <object>number
    return codes, found
