# The loops that number group labels.
cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t, uint8_t, uintptr_t

from ..arrays.plan cimport MIN_RUN, MIN_TASK, ways_to_split
from ..runtime.atomics cimport read_flag, set_flag
from ..runtime.job cimport MAX_TASKS, Job, listen
from ..runtime.numpy_api cimport PyArray_GETITEM, PyArray_GETPTR1, _import_array, ndarray
from ..runtime.platform cimport CACHE_LINE, PREFETCH_BYTES, STEP_LANES, prefetch, split_at

import numpy as np

ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

SHORTEST_RUN = MIN_RUN

_import_array()


cdef Py_ssize_t find_changes(
    const bits[::1] labels, Py_ssize_t start, Py_ssize_t stop, uint32_t[::1] changes
) noexcept nogil:
    """List the places in a range whose label is not the one before, counted from its start, and
    return how many. It gives up, with -1, when `changes` is full."""
    cdef Py_ssize_t i, end, at = max(1, start), found = 0
    cdef bits different
    while at < stop:
        if found + STEP_LANES > changes.shape[0]:
            return -1
        prefetch(<uintptr_t>&labels[at] + PREFETCH_BYTES)
        prefetch(<uintptr_t>&labels[at] + PREFETCH_BYTES + CACHE_LINE)
        end, different = min(at + STEP_LANES, stop), 0
        for i in range(at, end):
            different |= labels[i] ^ labels[i - 1]
        if different:
            for i in range(at, end):
                changes[found] = i - start
                found += labels[i] != labels[i - 1]
        at = end
    return found


@cython.final
cdef class FindRunsJob(Job):
    """Finds the runs of equal items in a contiguous 1-D array of numbers or times."""

    cdef const uint8_t[::1] labels8  # the one for the size of the items is set
    cdef const uint16_t[::1] labels16
    cdef const uint32_t[::1] labels32
    cdef const uint64_t[::1] labels64
    cdef uint32_t[:, ::1] changes  # a row for each task
    cdef int64_t[::1] counts
    cdef bint gave_up
    # For the second time that the job is run, which lists the runs of all tasks together.
    cdef int64_t[::1] starts, ends  # `ends` counts the runs up to each task's last
    cdef uint64_t[::1] items

    def __init__(self, labels, *, threads):
        views = {labels.itemsize: labels.view(f"u{labels.itemsize}")}
        self.labels8, self.labels16, self.labels32, self.labels64 = map(views.get, (1, 2, 4, 8))
        self.choose_threads(len(labels), threads)
        tasks = max(min(ways_to_split(self.size, MIN_TASK), MAX_TASKS), (self.size >> 31) + 1)
        self.changes = np.empty((tasks, 4 * self.size // tasks // MIN_RUN + STEP_LANES), np.uint32)
        self.counts, self.starts = np.zeros(tasks, np.int64), None

    def find(self):
        """The bits of each run's item as uint64, and where each run begins and the last one ends.
        None if the runs are too short to be of use."""
        self.run()
        self.ends = 1 + np.cumsum(self.counts, dtype=np.int64)
        cdef Py_ssize_t runs = self.ends[self.ends.shape[0] - 1]
        if self.gave_up or runs * MIN_RUN > self.size:
            return None
        self.items = items = np.empty(runs, np.uint64)
        self.starts = starts = np.empty(runs + 1, np.int64)
        self.items[0], self.starts[0], self.starts[runs] = self.item_at(0), 0, self.size
        self.run()
        return items, starts

    cdef inline uint64_t item_at(self, Py_ssize_t i) noexcept nogil:
        if self.labels8 is not None:
            return self.labels8[i]
        if self.labels16 is not None:
            return self.labels16[i]
        return self.labels32[i] if self.labels32 is not None else self.labels64[i]

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.counts.shape[0])

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t i, run, start = split_at(self.size, self.tasks, task)
        if self.starts is not None:
            for i in range(self.counts[task]):
                run = self.ends[task] - self.counts[task] + i
                self.starts[run] = start + self.changes[task, i]
                self.items[run] = self.item_at(start + self.changes[task, i])
        elif not read_flag(&self.gave_up):
            self.counts[task] = self.search(start, split_at(self.size, self.tasks, task + 1), task)
            if self.counts[task] < 0:
                set_flag(&self.gave_up, True)

    cdef Py_ssize_t search(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t task) noexcept nogil:
        if self.labels8 is not None:
            return find_changes(self.labels8, start, stop, self.changes[task])
        if self.labels16 is not None:
            return find_changes(self.labels16, start, stop, self.changes[task])
        if self.labels32 is not None:
            return find_changes(self.labels32, start, stop, self.changes[task])
        return find_changes(self.labels64, start, stop, self.changes[task])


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
