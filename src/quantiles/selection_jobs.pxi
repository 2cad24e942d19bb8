# The jobs that select values by rank, and the way from those values to quantiles.
cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t

from ..arrays.block cimport Block, BlockView, line_in
from ..arrays.dense cimport DenseJob
from ..arrays.grid cimport Tile, feature_at
from ..arrays.plan cimport COPIED_VALUES, QUANTILE_TILE, Traversal, block_of
from ..runtime.job cimport MAX_TASKS, Job, Scratch, active_loops, listen, new_table
from ..runtime.numpy_api cimport (
    NPY_INT64, PyArray_EMPTY, _import_array, ndarray, npy_intp, plain_table,
)
from ..runtime.platform cimport is_finite, split_at
from .quantile_table cimport FIRST_QUANTILE, INFINITIES, checked_percents, put_quantile
from .quickselect cimport (
    RANKS, SORTED_BELOW, insertion_sort, interpolated, move_to_front, neighbour_ranks, pivot_for,
)

_import_array()


cdef void place_ranks(
    double* values, Py_ssize_t start, Py_ssize_t stop,
    const Py_ssize_t* ranks, int wanted, uint64_t* state,
) noexcept nogil:
    """Put at each of the ascending `ranks` the value that a sort would put there."""
    cdef Py_ssize_t split
    cdef double pivot
    cdef int left
    cdef bint all_equal
    while wanted and stop - start >= SORTED_BELOW:
        pivot = pivot_for(ranks[wanted // 2] - start, values + start, stop - start, state)
        split = start + active_loops().partition(values + start, stop - start, pivot)
        all_equal = split == start
        if all_equal:  # the pivot is the minimum: set all its copies aside
            split = start + move_to_front(values + start, stop - start, pivot)
        left = 0
        while left < wanted and ranks[left] < split:
            left += 1
        if left == wanted and not all_equal:
            stop = split
            continue
        if left and not all_equal:
            place_ranks(values, start, split, ranks, left, state)
        start, ranks, wanted = split, ranks + left, wanted - left
    if wanted:
        insertion_sort(values + start, stop - start)


cdef void select_few(
    double* values, Py_ssize_t n, const int64_t* wanted, int count, double* found
) noexcept nogil:
    """As `select_ranks`, for at most RANKS of them."""
    cdef Py_ssize_t ranks[RANKS]
    cdef uint64_t state = n
    cdef int i, j, inside = 0
    for i in range(count):
        if 0 <= wanted[i] < n:
            j = inside
            while j and ranks[j - 1] > wanted[i]:
                ranks[j] = ranks[j - 1]
                j -= 1
            ranks[j] = wanted[i]
            inside += 1
    place_ranks(values, 0, n, ranks, inside, &state)
    for i in range(count):
        found[i] = values[wanted[i]] if 0 <= wanted[i] < n else NAN


cdef void select_ranks(
    double* values, Py_ssize_t n, const int64_t* wanted, Py_ssize_t count, double* found
) noexcept nogil:
    """Find the values that a sort would put at the ranks, or NaN for a rank out of range."""
    cdef Py_ssize_t at = 0
    while at < count:
        select_few(values, n, wanted + at, min(count - at, <Py_ssize_t>RANKS), found + at)
        at += RANKS


@cython.final
cdef class QuantileJob(DenseJob):
    """Copies out each feature in turn, and selects its quantiles in the copy. With `centers`, they
    are those of each value's distance from its feature's."""

    cdef readonly ndarray table
    cdef double[:, ::1] table_view
    cdef const double[::1] percents
    cdef const double[:, ::1] centers  # for each feature, (center, remainder); or None
    cdef double[:, ::1] copies  # a row for each feature of each thread's tile

    def __init__(self, piece, *, percents, centers):
        # Each thread copies a tile, so tiles are narrow where features are long or few.
        width = min(QUANTILE_TILE, max(4, COPIED_VALUES // piece.example_count))
        width = max(1, min(width, piece.feature_count // 16))
        self.plan_piece(piece, weights=None, out=None, reads=True, widest=width, along=True)
        self.threads = min(self.threads, self.features.spans)
        self.percents, self.centers = checked_percents(percents), centers
        self.table = new_table(<int>FIRST_QUANTILE + 2 * len(self.percents), self.features.size)
        self.table_view = self.table
        self.copies = new_table(self.threads * self.features.span, self.reading.examples.size)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef Py_ssize_t index, j, row = worker * self.features.span
        cdef Py_ssize_t counts[QUANTILE_TILE]
        cdef double infinities[QUANTILE_TILE]
        cdef const Traversal* walk = &self.reading
        cdef Block block
        cdef BlockView x
        for j in range(tile.size):
            counts[j], infinities[j] = 0, 0
        for index in range(walk.examples.spans):
            block = block_of(walk, tile, index)
            if not self.trim_masked(s, &block):
                continue
            x = self.load_along(s, &block)
            for j in range(tile.size):
                counts[j] += self.loops.keep_valid(
                    line_in(x, j), x.is_float32, block.examples,
                    kept=&self.copies[row + j, counts[j]], infinities=&infinities[j],
                )
        for j in range(tile.size):
            index = feature_at(tile, j)
            self.table_view[<int>INFINITIES, index] = infinities[j]
            if self.centers is not None:
                x.values, x.is_float32 = &self.copies[row + j, 0], False
                self.loops.take_deviations(
                    <double*>x.values, x, counts[j], self.centers[index, 0], self.centers[index, 1]
                )
            self.select_quantiles(index, &self.copies[row + j, 0], counts[j])

    cdef void select_quantiles(
        self, Py_ssize_t feature, double* values, Py_ssize_t n
    ) noexcept nogil:
        """Fill in a feature's quantiles from its n valid values, which are reordered."""
        cdef int64_t ranks[RANKS]
        cdef double found[RANKS]
        cdef Py_ssize_t i, count, first = 0
        while first < self.percents.shape[0]:
            count = min(self.percents.shape[0] - first, <Py_ssize_t>RANKS // 2)
            for i in range(count):
                neighbour_ranks(self.percents[first + i], n, &ranks[2 * i])
            select_ranks(values, n, ranks, 2 * count, found)
            for i in range(count):
                put_quantile(self.table_view, first + i, feature, interpolated(
                    self.percents[first + i], n, found[2 * i], found[2 * i + 1]
                ))
            first += count


@cython.final
cdef class SelectJob(Job):
    """For each range of `values`, given by its start and size, finds the values at some ranks.
    It reorders the ranges."""

    cdef double[::1] values
    cdef const int64_t[::1] starts, sizes
    cdef const int64_t[:, ::1] ranks
    cdef double[:, ::1] found

    def __init__(self, values, *, starts, sizes, ranks, found, threads):
        self.values, self.starts, self.sizes = values, starts, sizes
        self.ranks, self.found = ranks, found
        self.choose_threads(16 * sizes.sum(), threads)  # selecting takes far longer than summing

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, min(self.sizes.shape[0], <Py_ssize_t>MAX_TASKS))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t i, ranges = self.sizes.shape[0]
        for i in range(
            split_at(ranges, self.tasks, task), split_at(ranges, self.tasks, task + 1)
        ):
            if self.sizes[i]:
                select_ranks(
                    &self.values[self.starts[i]], self.sizes[i],
                    &self.ranks[i, 0], self.ranks.shape[1], &self.found[i, 0],
                )


def quantile_ranks(percents, counts):
    """For each feature's count of values, the two ranks that each quantile lies between."""
    cdef const double[::1] wanted = checked_percents(percents), sizes = plain_table(counts)
    cdef npy_intp[2] shape = [sizes.shape[0], 2 * wanted.shape[0]]
    table = PyArray_EMPTY(2, shape, NPY_INT64, False)
    cdef int64_t[:, ::1] ranks = table
    cdef Py_ssize_t i, j
    for j in range(sizes.shape[0]):
        for i in range(wanted.shape[0]):
            neighbour_ranks(wanted[i], sizes[j], &ranks[j, 2 * i])
    return table


def interpolate(percents, counts, neighbours):
    """A table of quantiles, from the values at `quantile_ranks`. Its first two rows are 0."""
    cdef const double[::1] wanted = checked_percents(percents), sizes = plain_table(counts)
    cdef const double[:, ::1] found = plain_table(neighbours)
    if found.shape[0] != sizes.shape[0] or found.shape[1] != 2 * wanted.shape[0]:
        raise ValueError("expected two neighbours for each quantile of each feature")
    table = new_table(<int>FIRST_QUANTILE + 2 * wanted.shape[0], sizes.shape[0])
    cdef double[:, ::1] quantiles = table
    cdef Py_ssize_t i, j
    for j in range(sizes.shape[0]):
        quantiles[<int>INFINITIES, j] = 0
        for i in range(wanted.shape[0]):
            put_quantile(quantiles, i, j, interpolated(
                wanted[i], sizes[j], found[j, 2 * i], found[j, 2 * i + 1]
            ))
    return table


def distances(const double[:, :] below, const double[:, :] rise, Py_ssize_t low, Py_ssize_t high):
    """For each feature, from one of its quantiles up to another."""
    if not (0 <= low < below.shape[0] and 0 <= high < below.shape[0]):
        raise IndexError(f"there are {below.shape[0]} quantiles, got numbers {low} and {high}")
    cdef ndarray table = new_table(1, below.shape[1])
    cdef double[:, ::1] found = table
    cdef Py_ssize_t j
    cdef double size
    for j in range(below.shape[1]):
        # Differences first, so that data far from zero loses nothing.
        size = (below[high, j] - below[low, j]) + (rise[high, j] - rise[low, j])
        if not is_finite(size):  # perhaps only a step overflowed
            size = (below[high, j] + rise[high, j]) - (below[low, j] + rise[low, j])
        found[0, j] = max(size, 0.0)
    return table[0]


def order_by_group(const int64_t[::1] codes, starts):
    """The examples of the first group, then those of the next: a counting sort, which unlike
    NumPy's sort hears Ctrl-C. `starts` has the place of each group's first."""
    cdef int64_t[::1] places = starts.astype("int64")
    cdef npy_intp i, n = codes.shape[0]
    found = PyArray_EMPTY(1, &n, NPY_INT64, False)
    cdef int64_t[::1] order = found
    for i in range(n):
        listen(i)
        order[places[codes[i]]] = i
        places[codes[i]] += 1
    return found
