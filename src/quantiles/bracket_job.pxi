# The job behind exact quantiles in bounded memory. As in Floyd and Rivest's selection, a sample
# gives a bracket of two values that probably holds the quantile. A feature has up to five; the
# job counts the values under each, and keeps or bins those inside.
cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.float cimport DBL_MAX
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from ..arrays.block cimport Block, BlockView, advanced
from ..arrays.dense cimport DenseJob
from ..arrays.grid cimport Tile, feature_at
from ..arrays.plan cimport BRACKET_TILE, Traversal, block_of
from ..runtime.job cimport new_table
from ..runtime.loop_table cimport BRACKETS, SIFT_SEGMENT, Sifted
from ..runtime.numpy_api cimport _import_array
from ..runtime.platform cimport ceil_div, fill, greater, lesser, ordered_bits, split_at

cdef enum:
    STAGED = 16384  # values of one bracket, shared out among a tile's features

# The columns of `totals`.
cdef enum Total:
    USABLE
    INFINITE

# The last axis of `counts`.
cdef enum Place:
    BELOW
    AT_LOW
    INSIDE
    AT_HIGH

# What a task has found for one feature, and not yet added to the tables that all tasks share.
cdef struct Pending:
    int64_t row
    double bounds[2 * BRACKETS]
    double totals[2]
    int64_t counts[BRACKETS][4]

# A thread's findings for its tile. Gathering them here means taking the lock less often.
cdef struct Stage:
    Sifted sifted
    Py_ssize_t features
    Py_ssize_t room  # in `inside`, for each feature
    Pending pending[BRACKET_TILE]
    double deviations[SIFT_SEGMENT]
    double inside[BRACKETS][STAGED]

_import_array()

MAX_BRACKETS = BRACKETS


cdef inline void add_to_bins(
    double[:, ::1] bins, const double* bounds, bint by_bits, const double* values, Py_ssize_t n
) noexcept nogil:
    """Add values to a histogram between two bounds; any beyond them go to its first or last bin.
    Its bins have equal widths, in the values or `by_bits` in their `ordered_bits`. Either way, a
    larger value never gets an earlier bin."""
    cdef Py_ssize_t i, at, count = bins.shape[0]
    cdef double value, low = bounds[0], high = bounds[1]
    cdef uint64_t start = ordered_bits(low), width = (ordered_bits(high) - start) // count + 1
    cdef double factor = count / (high - low)
    by_bits |= not 0 < factor <= DBL_MAX
    for i in range(n):
        value = lesser(high, greater(low, values[i]))
        if by_bits:
            at = (ordered_bits(value) - start) // width
        else:
            at = min(<Py_ssize_t>((value - low) * factor), count - 1)
        bins[at, 0] += 1
        bins[at, 1], bins[at, 2] = lesser(values[i], bins[at, 1]), greater(values[i], bins[at, 2])


@cython.final
cdef class BracketJob(DenseJob):
    """Adds one array's values to the tables. `rows` gives each feature's place on their first
    axis, or -1 to skip it. With `centers`, it takes each value's distance from its feature's.

    Threads add their findings in any order. That changes only the order of the values in `kept`,
    on which no quantile depends.
    """

    cdef const int64_t[::1] rows
    cdef const double[:, :, ::1] bounds  # bracket, (low, high)
    cdef const double[:, :, ::1] binned  # likewise, the range that its bins cover
    cdef const double[:, ::1] centers  # (center, remainder); or None
    cdef double[:, ::1] totals  # Total
    cdef int64_t[:, :, ::1] counts  # bracket, Place
    cdef double[:, :, ::1] kept  # bracket, value
    cdef double[:, :, :, ::1] bins  # bracket, bin, (count, least, most)
    cdef double[:, ::1] stages  # a Stage for each thread
    cdef bint by_bits
    cdef PyThread_type_lock lock

    def __init__(self, piece, *, rows, bounds, binned, by_bits, centers, into):
        if not 1 <= bounds.shape[1] <= BRACKETS:
            raise ValueError(f"expected 1 to {MAX_BRACKETS} brackets, got {bounds.shape[1]}")
        self.plan_piece(piece, weights=None, out=None, reads=True, widest=BRACKET_TILE, along=True)
        self.rows, self.bounds, self.binned = rows, bounds, binned
        self.by_bits, self.centers = by_bits, centers
        self.totals, self.counts = into.totals, into.counts
        self.kept, self.bins = into.kept, into.bins
        self.stages = new_table(self.threads, ceil_div(sizeof(Stage), sizeof(double)))
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError("cannot allocate a lock")

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef void run_phases(self) noexcept nogil:
        self.read_stripes()

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Stage* stage = <Stage*>&self.stages[worker, 0]
        cdef const Traversal* walk = &self.reading
        cdef Py_ssize_t at, j, blocks = walk.examples.spans
        cdef Block block
        cdef BlockView x
        if not self.begin(stage, tile):
            return
        for at in range(
            split_at(blocks, walk.stripes, stripe), split_at(blocks, walk.stripes, stripe + 1)
        ):
            block = block_of(walk, tile, at)
            if not self.trim_masked(self.scratch_of(worker), &block):
                continue
            x = self.load_along(self.scratch_of(worker), &block)
            for j in range(tile.size):
                if stage.pending[j].row < 0:
                    continue
                self.sift_line(stage, j, x, block.examples)
        self.flush(stage, 0, tile.size)

    cdef bint begin(self, Stage* stage, const Tile* tile) noexcept nogil:
        """Clear the stage for a tile. False if none of its features is wanted."""
        cdef Py_ssize_t j, i
        cdef Pending* own
        cdef bint wanted = False
        stage.features, stage.room = tile.size, STAGED // tile.size
        memset(stage.pending, 0, tile.size * sizeof(Pending))
        for j in range(tile.size):
            own = &stage.pending[j]
            own.row = self.rows[feature_at(tile, j)]
            fill(own.bounds, 2 * BRACKETS, NAN)
            if own.row >= 0:
                wanted = True
                for i in range(2 * self.bounds.shape[1]):
                    own.bounds[i] = self.bounds[own.row, i // 2, i % 2]
        return wanted

    cdef void sift_line(self, Stage* stage, Py_ssize_t j, BlockView x, Py_ssize_t n) noexcept nogil:
        """Stage what a block has for feature j: its line of n values."""
        cdef Pending* own = &stage.pending[j]
        cdef Py_ssize_t segment, start, size, b
        cdef BlockView values
        for segment in range(ceil_div(n, SIFT_SEGMENT)):
            start = segment * SIFT_SEGMENT
            values = advanced(x, j * x.stride + start)
            size = min(<Py_ssize_t>SIFT_SEGMENT, n - start)
            if self.centers is not None:
                self.loops.take_deviations(
                    stage.deviations, values, size, self.centers[own.row, 0],
                    self.centers[own.row, 1],
                )
                values.ahead.slowed += values.is_float32
                values.values, values.is_float32 = &stage.deviations[0], False
            self.loops.sift(&stage.sifted, values, size, own.bounds, self.bounds.shape[1])
            own.totals[<int>USABLE] += stage.sifted.valid
            own.totals[<int>INFINITE] += stage.sifted.infinities
            for b in range(self.bounds.shape[1]):
                own.counts[b][<int>BELOW] += stage.sifted.below[b]
                self.stage_within(stage, j, b)

    cdef inline void stage_within(self, Stage* stage, Py_ssize_t j, Py_ssize_t b) noexcept nogil:
        """Of the values just sifted into bracket b, count those at its ends and keep the others."""
        cdef int64_t* counts = stage.pending[j].counts[b]
        cdef double value, low = stage.pending[j].bounds[2 * b]
        cdef double high = stage.pending[j].bounds[2 * b + 1]
        cdef double* inside = stage.inside[b] + j * stage.room
        cdef Py_ssize_t i, size = counts[<int>INSIDE], room = stage.room
        cdef Py_ssize_t n = stage.sifted.sizes[b]
        if size + n <= room and not stage.sifted.may_touch[b]:
            memcpy(inside + size, stage.sifted.within[b], n * sizeof(double))
            counts[<int>INSIDE] += n
            return
        for i in range(n):
            value = stage.sifted.within[b][i]
            if not low < value < high:
                counts[<int>AT_LOW if value == low else <int>AT_HIGH] += 1
                continue
            if size == room:  # the others are nearly full too, unless one segment fills the room
                counts[<int>INSIDE], size = size, 0
                self.flush(stage, j, j + 1 if n > room // 2 else stage.features)
            inside[size] = value
            size += 1
        counts[<int>INSIDE] = size

    cdef void flush(self, Stage* stage, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Add what is staged for some features to the tables."""
        cdef Py_ssize_t j
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        for j in range(start, stop):
            if stage.pending[j].row >= 0:
                self.flush_feature(stage, j)
        PyThread_release_lock(self.lock)

    cdef void flush_feature(self, Stage* stage, Py_ssize_t j) noexcept nogil:
        cdef Pending* own = &stage.pending[j]
        cdef Py_ssize_t b, i, at, n
        cdef const double* values
        self.totals[own.row, <int>USABLE] += own.totals[<int>USABLE]
        self.totals[own.row, <int>INFINITE] += own.totals[<int>INFINITE]
        own.totals[<int>USABLE] = own.totals[<int>INFINITE] = 0
        for b in range(self.bounds.shape[1]):
            values, n = stage.inside[b] + j * stage.room, own.counts[b][<int>INSIDE]
            at = self.counts[own.row, b, <int>INSIDE]
            if self.bins.shape[2]:
                add_to_bins(
                    self.bins[own.row, b], &self.binned[own.row, b, 0], self.by_bits, values, n
                )
            elif at < self.kept.shape[2]:
                memcpy(&self.kept[own.row, b, at], values, min(n, self.kept.shape[2] - at) * 8)
            for i in range(4):
                self.counts[own.row, b, i] += own.counts[b][i]
                own.counts[b][i] = 0


def append_kept(
    const int64_t[:, :, ::1] counts, double[:, :, ::1] kept, *, const int64_t[::1] rows,
    const int64_t[:, :, ::1] more_counts, const double[:, :, ::1] more,
):
    """Append the values that another job kept to those in `rows` of `kept`, while there is room."""
    cdef Py_ssize_t i, b, at, n
    for i in range(rows.shape[0]):
        for b in range(counts.shape[1]):
            at = counts[rows[i], b, <int>INSIDE]
            n = min(more_counts[i, b, <int>INSIDE], more.shape[2], kept.shape[2] - at)
            if n > 0:
                memcpy(&kept[rows[i], b, at], &more[i, b, 0], n * sizeof(double))
