# Exact quantiles of 8- and 16-bit integers in one pass, from a histogram with a bin for each value.
cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memset

from ..common.block cimport Block, BlockView, line_in
from ..common.loops cimport COUNT_SEGMENT, SECTION, Histograms
from ..common.platform cimport VECTOR, ceil_div, split_at
from .arrays cimport _import_array, ndarray
from .dense cimport MEASURE_STRIPES, DenseJob
from .grid cimport Tile, feature_at
from .job cimport Scratch, active_loops, listen, new_table
from .plan cimport Traversal, block_of
from .quantile_table cimport FIRST_QUANTILE, INFINITIES, ROUNDING, checked_percents, put_quantile
from .selection cimport interpolated, neighbour_ranks

import numpy as np

cdef enum:
    MAX_BINS = 65536
    MAX_SECTIONS = MAX_BINS // <int>SECTION
    # Features in a tile. A thread's histograms should stay in cache, at least where they are used.
    BYTE_TILE = 128
    WORD_TILE = 16
    # Adjacent values take turns among so many histograms. With one, each of a run of equal values
    # would wait for the count of the one before.
    TURNS = 4
    TASK_VALUES = 33554432  # in a stripe; few enough for 32-bit counts, and to hear Ctrl-C

_import_array()


cdef Py_ssize_t bin_at(
    int64_t rank, const int64_t* counts, const int64_t* ends, Py_ssize_t sections
) noexcept nogil:
    """The bin of the value at this rank. `ends` is from `add_up_counts`."""
    cdef Py_ssize_t low = 0, high = sections - 1, middle
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ends[middle] <= rank else (low, middle)
    cdef Py_ssize_t bin = (low + 1) * SECTION - 1
    cdef int64_t under = ends[low] - counts[bin]
    while under > rank:
        bin -= 1
        under -= counts[bin]
    return bin


cdef void put_quantiles(
    double[:, ::1] table, Py_ssize_t feature, const double[::1] percents, const int64_t* counts,
    Py_ssize_t sections, double lowest,
) noexcept nogil:
    """Fill in a feature's column from its histogram, whose first bin is for the value `lowest`."""
    cdef int64_t ends[MAX_SECTIONS]
    cdef int64_t ranks[2]
    cdef double below = 0, above = 0
    cdef Py_ssize_t i
    active_loops().add_up_counts(ends, counts, sections)
    cdef int64_t n = ends[sections - 1] if sections else 0
    table[<int>INFINITIES, feature] = table[<int>ROUNDING, feature] = 0
    for i in range(percents.shape[0]):
        if n:
            neighbour_ranks(percents[i], n, ranks)
            below = lowest + bin_at(ranks[0], counts, ends, sections)
            above = lowest + bin_at(ranks[1], counts, ends, sections)
        put_quantile(table, i, feature, interpolated(percents[i], n, below, above))


def quantiles_of_counts(const int64_t[:, ::1] counts, percents, *, int lowest):
    """A table of quantiles, from a histogram for each feature."""
    cdef const double[::1] wanted = checked_percents(percents)
    if counts.shape[1] % SECTION or not 0 < counts.shape[1] <= MAX_BINS:
        raise ValueError(f"expected a bin for each value of a type, got {counts.shape[1]}")
    table = new_table(<int>FIRST_QUANTILE + 2 * wanted.shape[0], counts.shape[0])
    cdef double[:, ::1] found = table
    cdef Py_ssize_t j
    for j in range(counts.shape[0]):
        listen(j)
        put_quantiles(found, j, wanted, &counts[j, 0], counts.shape[1] // SECTION, lowest)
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
    cdef uint32_t[:, ::1] histograms  # of each thread: for each turn, one for each feature
    cdef int64_t[:, ::1] totals  # of each thread, the counts of one feature
    cdef int lowest, bins, pitch, turns
    cdef PyThread_type_lock lock

    def __init__(self, piece, *, dtype, percents=None):
        if dtype.kind not in "iu" or dtype.itemsize > 2:
            raise ValueError(f"{dtype} has too many values to count")
        if not np.can_cast(piece.values.data.dtype, dtype):
            raise ValueError(f"{dtype} does not hold the values of {piece.values.data.dtype}")
        cdef int bins = 1 << 8 * dtype.itemsize
        widest = BYTE_TILE if bins < MAX_BINS else WORD_TILE
        self.plan_piece(piece, weights=None, out=None, reads=True, widest=widest)
        self.lowest, self.bins, self.pitch = np.iinfo(dtype).min, bins, bins + VECTOR
        self.turns = ceil_div(TURNS, self.features.span if self.reading.across else 1)
        self.choose_stripes()
        if percents is not None and self.reading.stripes == 1:
            self.percents = checked_percents(percents)
            self.table = new_table(<int>FIRST_QUANTILE + 2 * len(percents), self.features.size)
            self.table_view, self.totals = self.table, np.zeros((self.threads, bins), np.int64)
        else:
            self.counts_view = self.counts = np.zeros((self.features.size, bins), np.int64)
        self.histograms = np.zeros(
            (self.threads, self.turns * self.features.span * self.pitch), np.uint32
        )
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError("cannot allocate a lock")

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef void choose_stripes(self) noexcept:
        """As few as keep the threads busy, for each must hand over all its counts."""
        cdef Py_ssize_t stripes = ceil_div(self.size // self.features.spans, TASK_VALUES)
        if self.threads > 1 and self.features.spans < 2 * self.threads:
            stripes = max(stripes, 2 * self.threads)
        self.reading.stripes = min(stripes, self.reading.examples.spans)

    cdef void run_phases(self) noexcept nogil:
        if self.reading.stripes == 1:
            DenseJob.run_phases(self)
        else:
            self.run_phase(MEASURE_STRIPES, self.features.spans * self.reading.stripes)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef const Traversal* walk = &self.reading
        cdef Scratch* s = self.scratch_of(worker)
        cdef Py_ssize_t at, j, blocks = walk.examples.spans
        cdef Histograms own
        cdef Block block
        cdef BlockView x
        self.lay_out(&own, tile.size)
        for at in range(
            split_at(blocks, walk.stripes, stripe), split_at(blocks, walk.stripes, stripe + 1)
        ):
            block = block_of(walk, tile, at)
            if not self.trim_masked(s, &block):
                continue
            x = self.load_usable(s, &block)  # in a buffer, so its lines have no gaps
            for j in range(1 if block.across else tile.size):
                own.counts = &self.histograms[worker, j * self.pitch]
                self.loops.count_values(
                    &own, <const float*>line_in(x, j),
                    block.examples * (tile.size if block.across else 1),
                )
        for j in range(tile.size):
            self.hand_over(&own, tile, j, worker)

    cdef void lay_out(self, Histograms* own, int features) noexcept nogil:
        cdef int i, cycle = self.turns * (features if self.reading.across else 1)
        own.lowest, own.bins, own.least, own.most = self.lowest, self.bins, self.bins, 0
        own.period = COUNT_SEGMENT // cycle * cycle
        for i in range(cycle):
            own.starts[i] = i * self.pitch * (1 if self.reading.across else features)
        for i in range(cycle, own.period):
            own.starts[i] = own.starts[i - cycle]

    cdef void hand_over(
        self, const Histograms* own, const Tile* tile, Py_ssize_t j, int worker
    ) noexcept nogil:
        """Turn the counts of the tile's feature j into quantiles, or add them to those that all
        tasks share. Its histograms are left empty."""
        cdef Py_ssize_t first = own.least // SECTION * SECTION, feature = feature_at(tile, j)
        cdef Py_ssize_t n = max(0, (own.most // SECTION + 1) * SECTION - first)
        cdef int64_t* total
        if self.counts is None:
            total = &self.totals[worker, 0]
            self.move_counts(total, &self.histograms[worker, j * self.pitch + first], n, tile.size)
            put_quantiles(
                self.table_view, feature, self.percents, total, n // SECTION, self.lowest + first
            )
            memset(total, 0, n * sizeof(int64_t))
        elif n:
            total = &self.counts_view[feature, first]
            PyThread_acquire_lock(self.lock, WAIT_LOCK)
            self.move_counts(total, &self.histograms[worker, j * self.pitch + first], n, tile.size)
            PyThread_release_lock(self.lock)

    cdef void move_counts(
        self, int64_t* total, uint32_t* first, Py_ssize_t n, Py_ssize_t features
    ) noexcept nogil:
        cdef int turn
        for turn in range(self.turns):
            self.loops.move_counts(total, first + turn * features * self.pitch, n)
