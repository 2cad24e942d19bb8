# Exact quantiles of 8- and 16-bit integers in one pass, from a histogram with a bin for each value.
cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.stdint cimport int16_t, int64_t, int8_t, uint16_t, uint32_t, uint8_t, uintptr_t
from libc.string cimport memcpy, memset

from ..arrays.block cimport DATA, Block, has_jumps, start_of
from ..arrays.dense cimport DenseJob
from ..arrays.grid cimport SHORT, Tile, feature_at
from ..arrays.plan cimport Traversal, block_of
from ..runtime.job cimport Scratch, listen, new_table
from ..runtime.numpy_api cimport _import_array, ndarray
from ..runtime.platform cimport STEP_LANES, ceil_div, prefetch, split_at
from .quantile_table cimport FIRST_QUANTILE, INFINITIES, checked_percents, put_quantile
from .quickselect cimport interpolated, neighbour_ranks

import numpy as np

cdef enum:
    MAX_BINS = 65536
    SECTION = 64  # bins that are added up together, in looking for a rank
    MAX_SECTIONS = MAX_BINS // SECTION
    # Features in a tile. A thread's histograms should stay in cache, at least where they are used.
    BYTE_TILE = 64
    WORD_TILE = 8
    CLASHING_STRIDE = 512  # bytes; rows a multiple of this apart push each other out of the cache
    TASK_VALUES = 33554432  # in a stripe; few enough for 32-bit counts, and to hear Ctrl-C

ctypedef fused item:
    int8_t
    uint8_t
    int16_t
    uint16_t
    float  # a converted integer, or NaN for a masked one

ctypedef fused count:
    uint32_t
    int64_t

# Lines of items. Strides count bytes in the data, and bins in the histograms.
cdef struct Lines:
    Py_ssize_t count
    Py_ssize_t length
    Py_ssize_t stride
    Py_ssize_t step
    Py_ssize_t to_next_histogram  # from line to line, or if they go across the features, within one
    bint across

_import_array()


cdef inline void count_item(uint32_t* zero, const item* address) noexcept nogil:
    """`zero` is the bin of the value 0."""
    cdef item value
    memcpy(&value, address, sizeof(item))  # it need not be aligned
    if item is not float or value == value:
        zero[<Py_ssize_t>value] += 1


cdef inline void count_line(
    uint32_t* zero, const item* first, Py_ssize_t n, Py_ssize_t step, Py_ssize_t onward
) noexcept nogil:
    """`onward` is the distance from the histogram of one item to that of the next."""
    cdef const char* at = <const char*>first
    cdef Py_ssize_t k
    while n >= 8:
        for k in range(8):
            count_item(zero + k * onward, <const item*>(at + k * step))
        at, zero, n = at + 8 * step, zero + 8 * onward, n - 8
    for k in range(n):
        count_item(zero + k * onward, <const item*>(at + k * step))


cdef void count_lines(uint32_t* zero, const item* first, Lines lines) noexcept nogil:
    cdef Py_ssize_t line, pitch = lines.to_next_histogram
    cdef const item* start
    for line in range(lines.count):
        start = <const item*>(<const char*>first + line * lines.stride)
        if lines.across:
            prefetch(<uintptr_t>start + SHORT * lines.stride)
            count_line(zero, start, lines.length, lines.step, onward=pitch)
        elif lines.step == sizeof(item):
            count_line(zero + line * pitch, start, lines.length, sizeof(item), onward=0)
        else:
            count_line(zero + line * pitch, start, lines.length, lines.step, onward=0)


cdef inline int64_t section_total(const count* bins) noexcept nogil:
    cdef count total = 0
    cdef int i
    for i in range(SECTION):
        total += bins[i]
    return total


cdef Py_ssize_t bin_at(
    int64_t rank, const count* bins, const int64_t* ends, Py_ssize_t sections
) noexcept nogil:
    """The bin of the value at this rank. `ends` has the values up to the end of each section."""
    cdef Py_ssize_t low = 0, high = sections - 1, middle
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ends[middle] <= rank else (low, middle)
    cdef Py_ssize_t at = (low + 1) * SECTION - 1
    cdef int64_t under = ends[low] - bins[at]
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
    cdef int64_t ends[MAX_SECTIONS]
    cdef int64_t ranks[2]
    cdef int64_t n = 0
    cdef double below = 0, above = 0
    cdef Py_ssize_t i
    for i in range(sections):
        n = ends[i] = n + section_total(bins + i * SECTION)
    table[<int>INFINITIES, feature] = 0
    for i in range(percents.shape[0]):
        if n:
            neighbour_ranks(percents[i], n, ranks)
            below = lowest + bin_at(ranks[0], bins, ends, sections)
            above = lowest + bin_at(ranks[1], bins, ends, sections)
        put_quantile(table, i, feature, interpolated(percents[i], n, below, above))
    for i in range(sections):
        if ends[i] > (ends[i - 1] if i else 0):
            memset(bins + i * SECTION, 0, SECTION * sizeof(count))


def quantiles_of_counts(int64_t[:, ::1] counts, percents, *, int lowest):
    """A table of quantiles, from a histogram for each feature. Those are left empty."""
    cdef const double[::1] wanted = checked_percents(percents)
    if counts.shape[1] % SECTION or not 0 < counts.shape[1] <= MAX_BINS:
        raise ValueError(f"expected a bin for each value of a type, got {counts.shape[1]}")
    table = new_table(<int>FIRST_QUANTILE + 2 * wanted.shape[0], counts.shape[0])
    cdef double[:, ::1] found = table
    cdef Py_ssize_t j
    for j in range(counts.shape[0]):
        listen(j)
        take_quantiles(found, j, wanted, &counts[j, 0], counts.shape[1] // SECTION, lowest)
    return table


@cython.final
cdef class CountJob(DenseJob):
    """Its `counts` have a row for each feature, and a bin for each value of `dtype`.

    Given `percents`, and if each task has all values of its features, it has their `table` of
    quantiles instead. It then needs histograms only for the features at hand.
    """

    cdef readonly ndarray table, counts
    cdef double[:, ::1] table_view
    cdef int64_t[:, ::1] counts_view
    cdef const double[::1] percents
    cdef uint32_t[:, :, ::1] histograms  # of each thread, for each feature of its tile
    cdef int lowest, bins
    cdef PyThread_type_lock lock

    def __init__(self, piece, *, dtype, percents=None):
        if dtype.kind not in "iu" or dtype.itemsize > 2:
            raise ValueError(f"{dtype} has too many values to count")
        if not np.can_cast(piece.values.data.dtype, dtype):
            raise ValueError(f"{dtype} does not hold the values of {piece.values.data.dtype}")
        self.lowest, self.bins = np.iinfo(dtype).min, 1 << 8 * dtype.itemsize
        widest = BYTE_TILE if self.bins < MAX_BINS else WORD_TILE
        self.plan_piece(piece, weights=None, out=None, reads=True, widest=widest)
        self.choose_stripes()
        if percents is not None and self.reading.stripes == 1:
            self.percents = checked_percents(percents)
            self.table = new_table(<int>FIRST_QUANTILE + 2 * len(percents), self.features.size)
            self.table_view = self.table
        else:
            self.counts_view = self.counts = np.zeros((self.features.size, self.bins), np.int64)
        # Padded, so that the same bin of each histogram does not share a cache set.
        shape = self.threads, self.features.span, self.bins + 5 * STEP_LANES
        self.histograms, self.lock = np.zeros(shape, np.uint32), PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError("cannot allocate a lock")

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef void choose_stripes(self) noexcept:
        """As few as keep the threads busy, for each must hand over all its counts."""
        cdef Py_ssize_t size = self.features.span * self.reading.examples.size
        cdef Py_ssize_t stripes = ceil_div(size, TASK_VALUES)
        if self.threads > 1 and self.features.spans < 2 * self.threads:
            stripes = max(stripes, 2 * self.threads)
        self.reading.stripes = min(stripes, self.reading.examples.spans)

    cdef void run_phases(self) noexcept nogil:
        self.read_stripes()

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef const Traversal* walk = &self.reading
        cdef Py_ssize_t at, j, blocks = walk.examples.spans
        cdef Block block
        for at in range(
            split_at(blocks, walk.stripes, stripe), split_at(blocks, walk.stripes, stripe + 1)
        ):
            block = block_of(walk, tile, at)
            if self.trim_masked(self.scratch_of(worker), &block):
                self.count_block(&block, worker)
        for j in range(tile.size):
            if self.counts is None:
                take_quantiles(
                    self.table_view, feature_at(tile, j), self.percents,
                    &self.histograms[worker, j, 0], self.bins // SECTION, self.lowest,
                )
            else:
                self.hand_over(&self.histograms[worker, j, 0], feature_at(tile, j))

    cdef void count_block(self, const Block* block, int worker) noexcept nogil:
        """Plain integers are counted where they lie, which is 2x as fast as from a buffer."""
        cdef Scratch* s = self.scratch_of(worker)
        cdef uint32_t* zero = &self.histograms[worker, 0, -self.lowest]
        cdef const void* first = start_of(self.data, block)
        cdef Lines lines = Lines(
            block.lines, block.length, block.line_stride[<int>DATA], block.step[<int>DATA],
            to_next_histogram=self.histograms.shape[2], across=block.across,
        )
        cdef bint converts = (
            self.data.swapped or self.data.kind == c'b' or has_jumps(self.data, block)
            or self.mask_of(s, block) != NULL
        )
        if converts:
            first = self.load_valid(s, block).values
            lines.stride, lines.step = block.length * sizeof(float), sizeof(float)
        # One histogram at a time is up to 2x as fast, if the block's rows stay in cache meanwhile.
        if lines.across and (lines.length < 8 or lines.stride % CLASHING_STRIDE):
            lines = Lines(
                lines.length, lines.count, lines.step, lines.stride, lines.to_next_histogram, False
            )
        if converts:
            count_lines(zero, <const float*>first, lines)
        elif self.data.itemsize == 1 and self.data.kind == c'i':
            count_lines(zero, <const int8_t*>first, lines)
        elif self.data.itemsize == 1:
            count_lines(zero, <const uint8_t*>first, lines)
        elif self.data.kind == c'i':
            count_lines(zero, <const int16_t*>first, lines)
        else:
            count_lines(zero, <const uint16_t*>first, lines)

    cdef void hand_over(self, uint32_t* bins, Py_ssize_t feature) noexcept nogil:
        """Move a histogram's counts to those that all tasks share."""
        cdef Py_ssize_t section, i
        cdef int64_t* total = &self.counts_view[feature, 0]
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        for section in range(self.bins // SECTION):
            if section_total(bins + section * SECTION):  # unused memory stays untouched
                for i in range(section * SECTION, (section + 1) * SECTION):
                    total[i] += bins[i]
                    bins[i] = 0
        PyThread_release_lock(self.lock)
