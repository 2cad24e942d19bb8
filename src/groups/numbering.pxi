# The loops that find runs of equal labels, give each distinct label a code, and sort by the codes.
cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t, uint8_t, uintptr_t

from ..arrays.plan cimport MIN_FOR_RUN_JOBS, MIN_RUN, MIN_TASK, ways_to_split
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

cdef enum:
    REMEMBERED_OBJECTS = 32768  # A power of two; see `number_objects`.

SHORTEST_RUN, SHORTEST_FOR_RUN_JOBS = MIN_RUN, MIN_FOR_RUN_JOBS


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


cdef void list_runs(
    const bits[::1] labels, Py_ssize_t first, const uint32_t[::1] changes, Py_ssize_t count,
    int64_t* starts, bits* run_labels,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        starts[i] = first + changes[i]
        run_labels[i] = labels[first + changes[i]]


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
    cdef object labels
    cdef int64_t[::1] starts  # Once this and the next are set, the job runs again to fill them.
    cdef uint8_t[::1] run_labels

    def __init__(self, labels, *, threads):
        cdef int size = labels.itemsize
        self.labels8 = labels.view(np.uint8) if size == 1 else None
        self.labels16 = labels.view(np.uint16) if size == 2 else None
        self.labels32 = labels.view(np.uint32) if size == 4 else None
        self.labels64 = labels.view(np.uint64) if size == 8 else None
        self.choose_threads(len(labels), threads)
        tasks = min(ways_to_split(self.size, MIN_TASK), MAX_TASKS)
        tasks = max(tasks, (self.size >> 31) + 1)  # so that positions within a task fit uint32
        self.changes = np.empty((tasks, 2 * self.size // tasks // MIN_RUN + STEP_LANES), np.uint32)
        self.labels, self.counts, self.starts = labels, np.zeros(tasks, np.int64), None

    def find_runs(self):
        """Return each run's label, and where each run begins and the last one ends. If the runs
        are too short, return the labels as they are, and None."""
        self.run()
        cdef Py_ssize_t task, runs = 1
        for task in range(self.tasks):
            runs += self.counts[task]
        if self.gave_up or runs * MIN_RUN > self.size:
            return self.labels, None
        starts, run_labels = np.empty(runs + 1, np.int64), np.empty(runs, self.labels.dtype)
        starts[0], starts[runs], run_labels[0] = 0, self.size, self.labels[0]
        self.starts, self.run_labels = starts, run_labels.view(np.uint8)
        self.run()
        return run_labels, starts

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.counts.shape[0])

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        if read_flag(&self.gave_up):
            return
        cdef Range examples = Range(
            split_at(self.size, self.tasks, task), split_at(self.size, self.tasks, task + 1)
        )
        if self.starts is not None:
            self.fill_in_runs(task, examples.start)
        elif self.labels8 is not None:
            self.counts[task] = find_changes(self.labels8, examples, self.changes[task])
        elif self.labels16 is not None:
            self.counts[task] = find_changes(self.labels16, examples, self.changes[task])
        elif self.labels32 is not None:
            self.counts[task] = find_changes(self.labels32, examples, self.changes[task])
        else:
            self.counts[task] = find_changes(self.labels64, examples, self.changes[task])
        if self.counts[task] < 0:
            set_flag(&self.gave_up, True)

    cdef void fill_in_runs(self, Py_ssize_t task, Py_ssize_t first) noexcept nogil:
        cdef Py_ssize_t earlier, run = 1, count = self.counts[task]
        for earlier in range(task):
            run += self.counts[earlier]
        cdef int64_t* starts = &self.starts[run]
        cdef void* to = &self.run_labels[0]
        if self.labels8 is not None:
            list_runs(self.labels8, first, self.changes[task], count, starts, <uint8_t*>to + run)
        elif self.labels16 is not None:
            list_runs(self.labels16, first, self.changes[task], count, starts, <uint16_t*>to + run)
        elif self.labels32 is not None:
            list_runs(self.labels32, first, self.changes[task], count, starts, <uint32_t*>to + run)
        else:
            list_runs(self.labels64, first, self.changes[task], count, starts, <uint64_t*>to + run)


def rank_in_range(labels):
    """Return each int64's rank among the distinct ones, and those in their order. Return None if
    their range is too wide for a table. The ranks may be the labels themselves."""
    cdef const int64_t[::1] values = labels
    cdef Py_ssize_t i, n = values.shape[0], count = 0
    cdef int64_t low = values[0] if n else 0, high = low
    for i in range(n):
        poll_signals(i)
        low, high = min(low, values[i]), max(high, values[i])
        if <uint64_t>high - <uint64_t>low > 4 * <uint64_t>n + 256:
            return None
    cdef int64_t[::1] ranks = np.zeros(high - low + 1, np.int64)
    present = np.zeros(high - low + 1, bool)
    cdef uint8_t[::1] is_present = present.view(np.uint8)
    for i in range(n):
        poll_signals(i)
        is_present[values[i] - low] = True
    distinct = present.nonzero()[0]
    if low == 0 and len(distinct) == high + 1:
        return labels, distinct
    for i in range(ranks.shape[0]):
        ranks[i] = count
        count += is_present[i]
    codes = np.empty(n, np.int64)
    cdef int64_t[::1] codes_view = codes
    for i in range(n):
        poll_signals(i)
        codes_view[i] = ranks[values[i] - low]
    return codes, distinct + low


cdef inline Py_ssize_t hash_of(uint64_t label, Py_ssize_t slots) noexcept nogil:
    """Spread labels over a number of slots that is a power of two."""
    cdef uint64_t mixed = (label ^ (label >> 32)) * 0x9E3779B97F4A7C15ULL  # 2**64 / golden ratio
    return (mixed ^ (mixed >> 32)) & (slots - 1)


cdef inline Py_ssize_t slot_of(const uint64_t[:, ::1] table, uint64_t label) noexcept nogil:
    """Find the row of a hash table that has the label, or else would take it. A row holds a label
    and its code plus 1, or zeros if it is free."""
    cdef Py_ssize_t slot = hash_of(label, table.shape[0])
    while table[slot, 0] != label and table[slot, 1]:
        slot = (slot + 1) & (table.shape[0] - 1)
    return slot


def number_integers(const uint64_t[::1] labels):
    """Return a code for each label, in order of first appearance, and where each first appears."""
    cdef Py_ssize_t i, slot, code, count = 0, n = labels.shape[0]
    codes, firsts = np.empty(n, np.int64), np.empty(n, np.int64)  # Unused pages cost nothing.
    cdef int64_t[::1] codes_view = codes, firsts_view = firsts
    cdef uint64_t[:, ::1] table = np.zeros((1024, 2), np.uint64)
    for i in range(n):
        poll_signals(i)
        if i + EXAMPLES_AHEAD < n:
            prefetch(<uintptr_t>&table[hash_of(labels[i + EXAMPLES_AHEAD], table.shape[0]), 0])
        slot = slot_of(table, labels[i])
        if table[slot, 1]:
            codes_view[i] = table[slot, 1] - 1
            continue
        codes_view[i], firsts_view[count] = count, i
        count += 1
        table[slot, 0], table[slot, 1] = labels[i], count
        # A table that fits the cache is kept emptier, as each collision is a mispredicted branch.
        if (16 if table.shape[0] < 65536 else 2) * count > table.shape[0]:
            table = np.zeros((4 * table.shape[0], 2), np.uint64)
            for code in range(count):
                slot = slot_of(table, labels[firsts_view[code]])
                table[slot, 0], table[slot, 1] = labels[firsts_view[code]], code + 1
    return codes, firsts[:count]


def number_objects(ndarray labels, make_key):
    """Return a code for each label of a 1-D array, in order of first appearance, and the label of
    each code. Text and integers are compared as they are, and other labels by `make_key(label)`."""
    codes = np.empty(len(labels), np.int64)
    cdef int64_t[::1] codes_view = codes
    cdef dict codes_by_key = {}
    cdef list distinct = []
    cdef PyObject* code
    cdef Py_ssize_t i, slot, slots = 1
    # An array of objects mostly holds the same few many times, so their addresses are remembered
    # with their codes. The items of any other array are new objects, which reuse addresses.
    cdef bint remembers = labels.dtype.kind == "O"
    while remembers and slots < min(codes_view.shape[0] // 8, REMEMBERED_OBJECTS):
        slots *= 2
    cdef uint64_t[:, ::1] remembered = np.zeros((slots, 2), np.uint64)
    for i in range(codes_view.shape[0]):
        poll_signals(i)
        label = PyArray_GETITEM(labels, PyArray_GETPTR1(labels, i))
        slot = hash_of(<uintptr_t><PyObject*>label, slots)
        if remembers and remembered[slot, 0] == <uintptr_t><PyObject*>label:
            codes_view[i] = remembered[slot, 1]
            continue
        key = label if type(label) is str or type(label) is int else make_key(label)
        code = PyDict_GetItemWithError(codes_by_key, key)
        if code == NULL:
            codes_view[i] = codes_by_key[key] = len(distinct)
            distinct.append(label)
        else:
            codes_view[i] = <object>code
        remembered[slot, 0], remembered[slot, 1] = <uintptr_t><PyObject*>label, codes_view[i]
    return codes, distinct


def order_by_group(const int64_t[:] codes, Py_ssize_t groups):
    """Return the three arrays of a Series. Unlike NumPy's sort, this one stops at Ctrl-C."""
    firsts, lengths = np.empty(groups, np.int64), np.zeros(groups, np.int64)
    order = np.empty(codes.shape[0], np.int64)
    cdef int64_t[::1] places = firsts, counts = lengths, order_view = order
    cdef Py_ssize_t i, total = 0
    for i in range(codes.shape[0]):
        poll_signals(i)
        counts[codes[i]] += 1
    for i in range(groups):
        total += counts[i]
        places[i] = total
    for i in reversed(range(codes.shape[0])):  # Each group is filled from its end to its first.
        poll_signals(i)
        if i >= 2 * EXAMPLES_AHEAD:
            prefetch(<uintptr_t>&places[codes[i - 2 * EXAMPLES_AHEAD]])
            prefetch(<uintptr_t>&order_view[places[codes[i - EXAMPLES_AHEAD]] - 1])
        places[codes[i]] -= 1
        order_view[places[codes[i]]] = i
    return firsts, lengths, order
