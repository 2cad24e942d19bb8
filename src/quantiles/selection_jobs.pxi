# The jobs that find the values at some ranks by quickselect, in a copy that they may reorder.
cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t, uintptr_t

from ..arrays.block cimport Block, BlockView, line_in
from ..arrays.dense cimport DenseJob
from ..arrays.grid cimport Tile, feature_at
from ..arrays.plan cimport COPIED_VALUES, QUANTILE_TILE, block_of
from ..runtime.job cimport MAX_TASKS, Job, Scratch, active_loops, new_table
from ..runtime.numpy_api cimport plain_table
from ..runtime.platform cimport PREFETCH_BYTES, Ahead, is_finite, split_at
from .quantile_table cimport (
    MAX_RANKS, checked_percents, find_neighbour_ranks, new_quantile_table, put_quantiles,
)
from .quickselect cimport SORTED_BELOW, insertion_sort, move_to_front, pivot_for

import numpy as np

cdef enum:
    SELECTION_COST = 16  # Selecting among values takes about so many times as long as summing them.


cdef void place_ranks(
    double* values, Py_ssize_t start, Py_ssize_t stop, const int64_t* ranks, Py_ssize_t count,
    uint64_t* seed,
) noexcept nogil:
    """Put at each of the ascending `ranks` the value that a sort would put there."""
    cdef Py_ssize_t split, on_left
    cdef double pivot
    cdef bint left_is_sorted
    while count and stop - start >= SORTED_BELOW:
        pivot = pivot_for(ranks[count // 2] - start, values + start, stop - start, seed)
        split = start + active_loops().partition(values + start, stop - start, pivot)
        left_is_sorted = split == start
        if left_is_sorted:  # The pivot is the minimum, so its copies become the left part.
            split = start + move_to_front(values + start, stop - start, pivot)
        on_left = 0
        while on_left < count and ranks[on_left] < split:
            on_left += 1
        if on_left == count and not left_is_sorted:
            stop = split
            continue
        if on_left and not left_is_sorted:
            place_ranks(values, start, split, ranks, on_left, seed)
        start, ranks, count = split, ranks + on_left, count - on_left
    if count:
        insertion_sort(values + start, stop - start)


cdef void select_ranks(
    double* values, Py_ssize_t n, int64_t* ranks, Py_ssize_t count, double* selected, double default
) noexcept nogil:
    """Write the values that a sort would put at the ranks, or `default` for a rank out of range."""
    cdef int64_t ascending[MAX_RANKS]
    cdef uint64_t seed = n
    cdef Py_ssize_t i, j, in_range = 0
    for i in range(count):
        if 0 <= ranks[i] < n:
            j = in_range
            while j and ascending[j - 1] > ranks[i]:
                ascending[j] = ascending[j - 1]
                j -= 1
            ascending[j] = ranks[i]
            in_range += 1
    if in_range:
        place_ranks(values, 0, n, ascending, in_range, &seed)
    for i in range(count):
        selected[i] = values[ranks[i]] if 0 <= ranks[i] < n else default


cdef inline BlockView view_of_doubles(double* values) noexcept nogil:
    return BlockView(values, False, 0, Ahead(<uintptr_t>values + PREFETCH_BYTES, 0), NULL)


cdef inline void select_quantiles(
    double[:, ::1] table, Py_ssize_t feature, const double[::1] percents,
    const double[:, ::1] centers, double* values, Py_ssize_t n, int64_t zeros, double infinities,
) noexcept nogil:
    """Fill in a feature's column, from its n valid values and so many zeros that are not stored.
    Unless `centers` is None, each value is first replaced by its distance from the center."""
    cdef int64_t ranks[MAX_RANKS]
    cdef double neighbours[MAX_RANKS]
    cdef Py_ssize_t i, under_zero, count = 2 * percents.shape[0]
    cdef double center, remainder, zero = 0
    if centers is not None:
        center, remainder = centers[feature, 0], centers[feature, 1]
        active_loops().take_deviations(values, view_of_doubles(values), n, center, remainder)
        active_loops().take_deviations(&zero, view_of_doubles(&zero), 1, center, remainder)
    find_neighbour_ranks(percents, n + zeros, ranks)
    if zeros:
        under_zero = active_loops().partition(values, n, zero)
        for i in range(count):
            if ranks[i] >= under_zero + zeros:
                ranks[i] -= zeros
            elif ranks[i] >= under_zero:
                ranks[i] = -1  # It lies among the zeros.
    select_ranks(values, n, ranks, count, neighbours, default=zero)
    put_quantiles(table, feature, percents, n + zeros, neighbours, infinities)


@cython.final
cdef class QuantileJob(DenseJob):
    """Copies out each feature of a dense piece in turn, and selects its quantiles in the copy."""

    cdef readonly object table
    cdef double[:, ::1] table_view
    cdef const double[::1] percents
    cdef const double[:, ::1] centers  # None, or a center and its remainder for each feature
    cdef double[:, ::1] copies  # a row for each feature of each thread's tile

    def __init__(self, piece, *, percents, centers):
        # Each thread copies a tile, so tiles are narrow where features are long or few.
        width = min(QUANTILE_TILE, max(4, COPIED_VALUES // piece.example_count))
        width = min(width, 8 * COPIED_VALUES // piece.example_count)
        width = max(1, min(width, piece.feature_count // 16))
        self.plan_piece(piece, weights=None, out=None, reads=True, widest=width, column_major=True)
        self.threads = min(self.threads, self.features.slices)
        self.percents, self.centers = checked_percents(percents), centers
        self.table_view = self.table = new_quantile_table(self.percents, self.features.size)
        self.copies = new_table(self.threads * self.features.slice_size, self.reading.examples.size)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* scratch = self.scratch_of(worker)
        cdef Py_ssize_t index, j, row = worker * self.features.slice_size
        cdef Py_ssize_t counts[QUANTILE_TILE]
        cdef double infinities[QUANTILE_TILE]
        cdef Block block
        cdef BlockView x
        for j in range(tile.size):
            counts[j], infinities[j] = 0, 0
        for index in range(self.reading.examples.slices):
            block = block_of(&self.reading, tile, index)
            if not self.trim_masked(scratch, &block):
                continue
            x = self.load_column_major(scratch, &block)
            for j in range(tile.size):
                counts[j] += self.loops.keep_valid(
                    line_in(x, j), x.is_float32, block.examples,
                    kept=&self.copies[row + j, counts[j]], infinities=&infinities[j],
                )
        for j in range(tile.size):
            select_quantiles(
                self.table_view, feature_at(tile, j), self.percents, self.centers,
                &self.copies[row + j, 0], counts[j], zeros=0, infinities=infinities[j],
            )


@cython.final
cdef class RaggedQuantileJob(RaggedJob):
    """Selects the quantiles of each column of a Ragged."""

    cdef readonly object table
    cdef double[:, ::1] table_view
    cdef const double[::1] percents
    cdef const double[:, ::1] centers

    def __init__(self, ragged, *, percents, centers, threads):
        self.set_up(ragged, SELECTION_COST, threads)
        self.percents, self.centers = checked_percents(percents), centers
        self.table_view = self.table = new_quantile_table(self.percents, self.columns)

    cdef void do_column(
        self, Py_ssize_t column, double* values, Py_ssize_t n, int64_t zeros
    ) noexcept nogil:
        cdef double infinities = 0
        n = active_loops().keep_valid(values, False, n, kept=values, infinities=&infinities)
        select_quantiles(
            self.table_view, column, self.percents, self.centers, values, n, zeros, infinities
        )


@cython.final
cdef class SelectJob(Job):
    """Finds the values at a row of `ranks` among the first `sizes` of each row of `values`, which
    it reorders. A rank that a row does not have gives NaN."""

    cdef double[:, ::1] values, out
    cdef const int64_t[::1] sizes
    cdef int64_t[:, ::1] ranks

    def __init__(self, values, *, sizes, ranks, out, threads):
        if ranks.shape[1] > MAX_RANKS:
            raise ValueError(f"expected at most {MAX_RANKS} ranks, got {ranks.shape[1]}")
        self.values, self.sizes, self.ranks, self.out = values, sizes, ranks, out
        self.choose_threads(SELECTION_COST * sizes.sum(), threads)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, min(self.sizes.shape[0], <Py_ssize_t>MAX_TASKS))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t i, rows = self.sizes.shape[0]
        for i in range(split_at(rows, self.tasks, task), split_at(rows, self.tasks, task + 1)):
            select_ranks(
                &self.values[i, 0] if self.sizes[i] else NULL, self.sizes[i], &self.ranks[i, 0],
                self.ranks.shape[1], &self.out[i, 0], default=NAN,
            )


def quantile_ranks(percents, counts):
    """Return a row for each count of values, with the two ranks that each quantile lies between."""
    cdef const double[::1] checked = checked_percents(percents), sizes = plain_table(counts)
    table = np.empty((len(sizes), 2 * len(checked)), np.int64)
    cdef int64_t[:, ::1] ranks = table
    cdef Py_ssize_t j
    for j in range(sizes.shape[0]):
        find_neighbour_ranks(checked, sizes[j], &ranks[j, 0])
    return table


def interpolate(percents, counts, neighbours):
    """Return a table of quantiles without infinities, given the values at `quantile_ranks`."""
    cdef const double[::1] checked = checked_percents(percents), sizes = plain_table(counts)
    cdef const double[:, ::1] values = plain_table(neighbours)
    if values.shape[0] != sizes.shape[0] or values.shape[1] != 2 * checked.shape[0]:
        raise ValueError("expected two neighbours for each quantile of each feature")
    table = new_quantile_table(checked, sizes.shape[0])
    cdef double[:, ::1] table_view = table
    cdef Py_ssize_t j
    for j in range(sizes.shape[0]):
        put_quantiles(table_view, j, checked, sizes[j], &values[j, 0], infinities=0)
    return table


def distances(const double[:, :] below, const double[:, :] rise, Py_ssize_t low, Py_ssize_t high):
    """Return the distance from one of each feature's quantiles up to another."""
    if not (0 <= low < below.shape[0] and 0 <= high < below.shape[0]):
        raise IndexError(f"there are {below.shape[0]} quantiles, got numbers {low} and {high}")
    table = new_table(1, below.shape[1])
    cdef double[:, ::1] table_view = table
    cdef Py_ssize_t j
    cdef double distance
    for j in range(below.shape[1]):
        # Subtract first, so that data far from zero loses nothing.
        distance = (below[high, j] - below[low, j]) + (rise[high, j] - rise[low, j])
        if not is_finite(distance):  # Perhaps only a step overflowed.
            distance = (below[high, j] + rise[high, j]) - (below[low, j] + rise[low, j])
        table_view[0, j] = max(distance, 0.0)
    return table[0]
