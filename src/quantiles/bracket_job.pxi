# One pass of the search that fastnorm/_quantiles/search.py explains. A bracket is a low and a high
# value that probably have a quantile between them. The job counts the values under each bracket
# and at its ends, and either keeps those inside or adds them to a histogram.
cimport cython
from cpython.pythread cimport WAIT_LOCK, PyThread_acquire_lock, PyThread_release_lock
from libc.float cimport DBL_MAX
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from ..arrays.block cimport Block, BlockView, advanced
from ..arrays.grid cimport Tile, feature_at
from ..arrays.plan cimport BRACKET_TILE
from ..runtime.job cimport new_table
from ..runtime.loop_table cimport BRACKETS, SIFT_SEGMENT, Sifted
from ..runtime.platform cimport ceil_div, fill, greater, lesser, ordered_bits

cdef enum:
    STAGED_VALUES = 16384  # for each bracket; the features of a tile share them equally

# The last axis of `counts`.
cdef enum Place:
    BELOW
    AT_LOW
    INSIDE
    AT_HIGH
    PLACES

cdef struct StagedFeature:
    int64_t row  # in the shared tables, or -1 if the feature is skipped
    double bounds[2 * BRACKETS]
    int64_t valid, infinities
    int64_t counts[BRACKETS][<int>PLACES]

# What a thread has not yet added to the shared tables. Collecting it here spares the lock.
cdef struct Stage:
    Sifted sifted
    Py_ssize_t size  # of the tile
    Py_ssize_t capacity  # of each feature's part of `inside`
    StagedFeature features[BRACKET_TILE]
    double deviations[SIFT_SEGMENT]
    double inside[BRACKETS][STAGED_VALUES]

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
cdef class BracketJob(ReadingJob):
    """Adds a piece to the tables of `into`, which is a BracketCounts. `rows` has each feature's
    place on the first axis of all tables, or -1 to skip it.

    Threads add their values in any order. That changes only the order of the values in `kept`,
    on which no quantile depends.
    """

    cdef const int64_t[::1] rows
    cdef const double[:, :, ::1] bounds  # row, bracket, (low, high)
    cdef const double[:, :, ::1] binned  # likewise, the range that the bracket's bins cover
    cdef const double[:, ::1] centers  # as in QuantileJob
    cdef double[:, ::1] totals  # row, (valid values, infinities)
    cdef int64_t[:, :, ::1] counts  # row, bracket, Place
    cdef double[:, :, ::1] kept  # row, bracket, value
    cdef double[:, :, :, ::1] bins  # row, bracket, bin, (count, minimum, maximum)
    cdef double[:, ::1] stages  # a Stage for each thread
    cdef bint by_bits

    def __init__(self, piece, *, rows, bounds, binned, by_bits, centers, into):
        if not 1 <= bounds.shape[1] <= BRACKETS:
            raise ValueError(f"expected 1 to {MAX_BRACKETS} brackets, got {bounds.shape[1]}")
        self.plan_piece(
            piece, weights=None, out=None, reads=True, widest=BRACKET_TILE, column_major=True
        )
        self.rows, self.bounds, self.centers = rows, bounds, centers
        self.binned, self.by_bits = binned, by_bits
        self.totals, self.counts = into.totals, into.counts
        self.kept, self.bins = into.kept, into.bins
        self.stages = new_table(self.threads, ceil_div(sizeof(Stage), sizeof(double)))

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Stage* stage = <Stage*>&self.stages[worker, 0]
        cdef StagedFeature* feature
        cdef Py_ssize_t j, ends = 2 * self.bounds.shape[1]
        cdef bint any_wanted = False
        stage.size, stage.capacity = tile.size, STAGED_VALUES // tile.size
        memset(stage.features, 0, tile.size * sizeof(StagedFeature))
        for j in range(tile.size):
            feature = &stage.features[j]
            feature.row = self.rows[feature_at(tile, j)]
            if feature.row >= 0:
                any_wanted = True
                fill(feature.bounds, 2 * BRACKETS, NAN)
                memcpy(feature.bounds, &self.bounds[feature.row, 0, 0], ends * sizeof(double))
        if any_wanted:
            ReadingJob.do_tile(self, tile, stripe, worker)
            self.flush(stage, 0, tile.size)

    cdef void read_block(
        self, const Block* block, const Tile* tile, Py_ssize_t stripe, int worker
    ) noexcept nogil:
        cdef Stage* stage = <Stage*>&self.stages[worker, 0]
        cdef BlockView x = self.load_column_major(self.scratch_of(worker), block)
        cdef Py_ssize_t j, start, size
        for j in range(tile.size):
            start = 0
            while start < block.examples and stage.features[j].row >= 0:
                size = min(<Py_ssize_t>SIFT_SEGMENT, block.examples - start)
                self.stage_segment(stage, j, advanced(x, j * x.stride + start), size)
                start += size

    cdef void stage_segment(self, Stage* stage, Py_ssize_t j, BlockView x, int n) noexcept nogil:
        """Compare n values of feature j with its brackets."""
        cdef StagedFeature* feature = &stage.features[j]
        cdef Py_ssize_t b, row = feature.row
        if self.centers is not None:
            self.loops.take_deviations(
                stage.deviations, x, n, self.centers[row, 0], self.centers[row, 1]
            )
            x.ahead.slowed += x.is_float32  # The prefetches still go through the float32 data.
            x.values, x.is_float32 = &stage.deviations[0], False
        self.loops.sift(&stage.sifted, x, n, feature.bounds, self.bounds.shape[1])
        feature.valid += stage.sifted.valid
        feature.infinities += stage.sifted.infinities
        for b in range(self.bounds.shape[1]):
            feature.counts[b][<int>BELOW] += stage.sifted.below[b]
            self.stage_within(stage, j, b)

    cdef inline void stage_within(self, Stage* stage, Py_ssize_t j, Py_ssize_t b) noexcept nogil:
        """Count the segment's values at the ends of bracket b, and stage those between the ends."""
        cdef int64_t* counts = stage.features[j].counts[b]
        cdef const double* bounds = &stage.features[j].bounds[2 * b]
        cdef double value, low = bounds[0], high = bounds[1]
        cdef Py_ssize_t i, n = stage.sifted.sizes[b]
        cdef Py_ssize_t size = counts[<int>INSIDE], capacity = stage.capacity
        cdef double* inside = stage.inside[b] + j * capacity
        if size + n <= capacity and not stage.sifted.may_touch[b]:
            memcpy(inside + size, stage.sifted.within[b], n * sizeof(double))
            counts[<int>INSIDE] += n
            return
        for i in range(n):
            value = stage.sifted.within[b][i]
            if not low < value < high:
                counts[<int>AT_LOW if value == low else <int>AT_HIGH] += 1
                continue
            if size == capacity:
                counts[<int>INSIDE] = size
                # The later features are nearly full too, unless one segment is enough to fill one.
                self.flush(stage, j, j + 1 if n > capacity // 2 else stage.size)
                size = 0
            inside[size] = value
            size += 1
        counts[<int>INSIDE] = size

    cdef void flush(self, Stage* stage, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Move what is staged for some features to the shared tables."""
        cdef Py_ssize_t j
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        for j in range(start, stop):
            if stage.features[j].row >= 0:
                self.flush_feature(stage, j)
        PyThread_release_lock(self.lock)

    cdef void flush_feature(self, Stage* stage, Py_ssize_t j) noexcept nogil:
        cdef StagedFeature* feature = &stage.features[j]
        cdef Py_ssize_t b, place, at, n, row = feature.row
        cdef const double* values
        self.totals[row, 0] += feature.valid
        self.totals[row, 1] += feature.infinities
        feature.valid = feature.infinities = 0
        for b in range(self.bounds.shape[1]):
            values = stage.inside[b] + j * stage.capacity
            at, n = self.counts[row, b, <int>INSIDE], feature.counts[b][<int>INSIDE]
            if self.bins.shape[2]:
                add_to_bins(self.bins[row, b], &self.binned[row, b, 0], self.by_bits, values, n)
            elif at < self.kept.shape[2]:
                n = min(n, self.kept.shape[2] - at)
                memcpy(&self.kept[row, b, at], values, n * sizeof(double))
            for place in range(<int>PLACES):
                self.counts[row, b, place] += feature.counts[b][place]
                feature.counts[b][place] = 0


def append_kept(
    const int64_t[:, :, ::1] counts, double[:, :, ::1] kept, *, const int64_t[::1] rows,
    const int64_t[:, :, ::1] more_counts, const double[:, :, ::1] more,
):
    """Append the values that another job kept to those in `rows` of `kept`, as far as they fit."""
    cdef Py_ssize_t i, b, at, n
    for i in range(rows.shape[0]):
        for b in range(counts.shape[1]):
            at = counts[rows[i], b, <int>INSIDE]
            n = min(more_counts[i, b, <int>INSIDE], more.shape[2], kept.shape[2] - at)
            if n > 0:
                memcpy(&kept[rows[i], b, at], &more[i, b, 0], n * sizeof(double))
