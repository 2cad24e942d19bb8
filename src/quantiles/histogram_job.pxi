# Exact quantiles of 8- and 16-bit integers in one pass, from a histogram with a bin for each value.
cimport cython
from cpython.pythread cimport WAIT_LOCK, PyThread_acquire_lock, PyThread_release_lock
from libc.stdint cimport int16_t, int64_t, int8_t, uint16_t, uint32_t, uint8_t, uintptr_t
from libc.string cimport memcpy, memset

from ..arrays.block cimport DATA, Block, has_jumps, start_of
from ..arrays.grid cimport SHORT_AXIS, Tile, feature_at
from ..runtime.job cimport Scratch, poll_signals
from ..runtime.platform cimport STEP_LANES, ceil_div, prefetch
from .quantile_table cimport (
    MAX_RANKS, checked_percents, find_neighbour_ranks, new_quantile_table, put_quantiles,
)

import numpy as np

cdef enum:
    MAX_BINS = 65536
    SECTION = 64  # Bins are added up in sections of this size, to find a rank quickly.
    MAX_SECTIONS = MAX_BINS // SECTION
    # The most features in a tile, so that the used parts of a thread's histograms stay in cache.
    TILE_OF_8_BITS = 64
    TILE_OF_16_BITS = 8
    CLASHING_STRIDE = 512  # Rows that lie a multiple of so many bytes apart share cache sets.
    TASK_VALUES = 33554432  # A task must not overflow a 32-bit count, or delay Ctrl-C for long.

ctypedef fused item:
    int8_t
    uint8_t
    int16_t
    uint16_t
    float  # a converted integer, or NaN for a masked one

ctypedef fused count:
    uint32_t
    int64_t

# The layout of a block's items. The strides count bytes.
cdef struct Lines:
    Py_ssize_t count, length
    Py_ssize_t stride, step  # from line to line, and within a line
    bint row_major  # Each line is one example, and not one feature.


cdef inline void count_item(uint32_t* zero_bin, const item* address) noexcept nogil:
    cdef item value
    memcpy(&value, address, sizeof(item))  # It need not be aligned.
    if item is not float or value == value:
        zero_bin[<Py_ssize_t>value] += 1


cdef inline void count_line(
    uint32_t* zero_bin, const item* first, Py_ssize_t n, Py_ssize_t step, Py_ssize_t pitch
) noexcept nogil:
    """Count n items, each in a histogram that lies `pitch` bins beyond that of the one before."""
    cdef const char* at = <const char*>first
    cdef Py_ssize_t k
    while n >= 8:
        for k in range(8):
            count_item(zero_bin + k * pitch, <const item*>(at + k * step))
        at += 8 * step
        zero_bin += 8 * pitch
        n -= 8
    for k in range(n):
        count_item(zero_bin + k * pitch, <const item*>(at + k * step))


cdef void count_lines(
    uint32_t* zero_bin, Py_ssize_t pitch, const item* first, Lines lines
) noexcept nogil:
    """Count a block. `zero_bin` counts the first feature's zeros, and each further feature's
    histogram lies `pitch` bins on."""
    cdef Py_ssize_t line
    cdef const item* start
    for line in range(lines.count):
        start = <const item*>(<const char*>first + line * lines.stride)
        if lines.row_major:
            prefetch(<uintptr_t>start + SHORT_AXIS * lines.stride)
            count_line(zero_bin, start, lines.length, lines.step, pitch)
        else:
            count_line(zero_bin + line * pitch, start, lines.length, lines.step, pitch=0)


cdef inline int64_t section_total(const count* bins) noexcept nogil:
    cdef count total = 0
    cdef int i
    for i in range(SECTION):
        total += bins[i]
    return total


cdef Py_ssize_t bin_at(
    int64_t rank, const count* bins, const int64_t* cumulative, Py_ssize_t sections
) noexcept nogil:
    """Return the bin that has this rank. `cumulative` counts up to the end of each section."""
    cdef Py_ssize_t low = 0, high = sections - 1, middle
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative[middle] <= rank else (low, middle)
    cdef Py_ssize_t at = (low + 1) * SECTION - 1
    cdef int64_t under = cumulative[low] - bins[at]
    while under > rank:
        at -= 1
        under -= bins[at]
    return at


cdef void take_quantiles(
    double[:, ::1] table, Py_ssize_t feature, const double[::1] percents, count* bins,
    Py_ssize_t sections, double lowest,
) noexcept nogil:
    """Fill in a feature's column from its histogram, whose first bin is for the value `lowest`.
    The histogram is left empty."""
    cdef int64_t cumulative[MAX_SECTIONS]
    cdef int64_t ranks[MAX_RANKS]
    cdef double neighbours[MAX_RANKS]
    cdef Py_ssize_t i
    cdef int64_t n = 0
    for i in range(sections):
        n += section_total(bins + i * SECTION)
        cumulative[i] = n
    if n:
        find_neighbour_ranks(percents, n, ranks)
        for i in range(2 * percents.shape[0]):
            neighbours[i] = lowest + bin_at(ranks[i], bins, cumulative, sections)
    put_quantiles(table, feature, percents, n, neighbours, infinities=0)
    for i in range(sections):
        if cumulative[i] > (cumulative[i - 1] if i else 0):
            memset(bins + i * SECTION, 0, SECTION * sizeof(count))


def quantiles_of_counts(int64_t[:, ::1] counts, percents, *, int lowest):
    """Return a table of quantiles, from a histogram for each feature. Those are left empty."""
    cdef const double[::1] checked = checked_percents(percents)
    if counts.shape[1] % SECTION or not 0 < counts.shape[1] <= MAX_BINS:
        raise ValueError(f"expected a bin for each value of a type, got {counts.shape[1]}")
    table = new_quantile_table(checked, counts.shape[0])
    cdef double[:, ::1] table_view = table
    cdef Py_ssize_t j
    for j in range(counts.shape[0]):
        poll_signals(j)
        take_quantiles(table_view, j, checked, &counts[j, 0], counts.shape[1] // SECTION, lowest)
    return table


@cython.final
cdef class CountJob(ReadingJob):
    """Fills `counts`, which has a row for each feature and a bin for each value of `dtype`.

    Given `percents`, and if each task has all values of its features, it fills a `table` of
    quantiles instead. That takes less memory: a histogram for each feature of a thread's tile.
    """

    cdef readonly object table, counts
    cdef double[:, ::1] table_view
    cdef int64_t[:, ::1] counts_view
    cdef const double[::1] percents
    cdef uint32_t[:, :, ::1] histograms  # thread, feature of its tile, bin
    cdef int lowest, bins

    def __init__(self, piece, *, dtype, percents=None):
        if dtype.kind not in "iu" or dtype.itemsize > 2:
            raise ValueError(f"{dtype} has too many values to count")
        if not np.can_cast(piece.values.data.dtype, dtype):
            raise ValueError(f"{dtype} does not hold the values of {piece.values.data.dtype}")
        self.lowest, self.bins = np.iinfo(dtype).min, 1 << 8 * dtype.itemsize
        widest = TILE_OF_8_BITS if dtype.itemsize == 1 else TILE_OF_16_BITS
        self.plan_piece(piece, weights=None, out=None, reads=True, widest=widest)
        # Each stripe must hand over all its counts, so take as few as keep the threads busy.
        stripes = ceil_div(self.features.slice_size * self.reading.examples.size, TASK_VALUES)
        if self.threads > 1 and self.features.slices < 2 * self.threads:
            stripes = max(stripes, 2 * self.threads)
        self.reading.stripes = min(stripes, self.reading.examples.slices)
        if percents is not None and self.reading.stripes == 1:
            self.percents = checked_percents(percents)
            self.table_view = self.table = new_quantile_table(self.percents, self.features.size)
        else:
            self.counts_view = self.counts = np.zeros((self.features.size, self.bins), np.int64)
        # The padding keeps the same bin of each histogram from sharing a cache set.
        shape = self.threads, self.features.slice_size, self.bins + 5 * STEP_LANES
        self.histograms = np.zeros(shape, np.uint32)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Py_ssize_t j
        ReadingJob.do_tile(self, tile, stripe, worker)
        for j in range(tile.size):
            if self.counts is None:
                take_quantiles(
                    self.table_view, feature_at(tile, j), self.percents,
                    &self.histograms[worker, j, 0], self.bins // SECTION, self.lowest,
                )
            else:
                self.hand_over(&self.histograms[worker, j, 0], feature_at(tile, j))

    cdef void read_block(
        self, const Block* block, const Tile* tile, Py_ssize_t stripe, int worker
    ) noexcept nogil:
        """Count the integers where they lie if possible, which saves a copy to a buffer."""
        cdef Scratch* scratch = self.scratch_of(worker)
        cdef uint32_t* zero_bin = &self.histograms[worker, 0, -self.lowest]
        cdef Py_ssize_t pitch = self.histograms.shape[2]
        cdef const void* first = start_of(self.data, block)
        cdef Lines lines = Lines(
            block.lines, block.length, block.line_stride[<int>DATA], block.step[<int>DATA],
            block.row_major,
        )
        cdef bint converts = (
            self.data.swapped or self.data.kind == c'b' or has_jumps(self.data, block)
            or self.mask_of(scratch, block) != NULL
        )
        if converts:
            first = self.load_valid(scratch, block).values
            lines.stride, lines.step = block.length * sizeof(float), sizeof(float)
        # Filling one histogram at a time is faster, if the block's rows stay in cache meanwhile.
        if lines.row_major and (lines.length < 8 or lines.stride % CLASHING_STRIDE):
            lines = Lines(lines.length, lines.count, lines.step, lines.stride, False)
        if converts:
            count_lines(zero_bin, pitch, <const float*>first, lines)
        elif self.data.itemsize == 1 and self.data.kind == c'i':
            count_lines(zero_bin, pitch, <const int8_t*>first, lines)
        elif self.data.itemsize == 1:
            count_lines(zero_bin, pitch, <const uint8_t*>first, lines)
        elif self.data.kind == c'i':
            count_lines(zero_bin, pitch, <const int16_t*>first, lines)
        else:
            count_lines(zero_bin, pitch, <const uint16_t*>first, lines)

    cdef void hand_over(self, uint32_t* bins, Py_ssize_t feature) noexcept nogil:
        """Move a histogram's counts to those that all tasks share."""
        cdef Py_ssize_t section, i
        cdef int64_t* total = &self.counts_view[feature, 0]
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        for section in range(self.bins // SECTION):
            if section_total(bins + section * SECTION):  # Unused memory stays untouched.
                for i in range(section * SECTION, (section + 1) * SECTION):
                    total[i] += bins[i]
                    bins[i] = 0
        PyThread_release_lock(self.lock)
