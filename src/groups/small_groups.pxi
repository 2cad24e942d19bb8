# Fits groups that have few examples each. A table of their moments would be larger than the data,
# so this job keeps none. It copies the values of some groups and features side by side into a
# buffer, where the dense loops take each for a feature, and it records only the parameters.
cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from ..arrays.block cimport Block, BlockView, view_in_buffers
from ..arrays.plan cimport MIN_TASK, SHORT_RUN, rows_to_join, ways_to_split
from ..runtime.job cimport MAX_TASKS, Job, Scratch, active_loops, new_results
from ..runtime.memory cimport Memory
from ..runtime.platform cimport (
    BUFFER, PITCH, PREFETCH_BYTES, STEP_LANES, TILE, Ahead, ceil_div, fill, magnitude, split_at,
)
from ..scaling.accumulator cimport EXTREMES, SUMS, moments_of
from ..scaling.moments cimport Moments, write_moments
from ..scaling.parameters cimport (
    CENTER, REMAINDER, SCALE, STANDARD, FitSpec, parameters_from_moments, spec_from,
)
from .gathering cimport Members, gather_rows

cdef enum:
    GATHERED_VALUES = 4096  # With about so many at a time, the buffer stays in the L1 cache.
    MEASURED_RUN = 20  # From this average size on, a group whose values lie together is not copied.

# Some groups and features that are fitted together. Each pair of the two has a lane.
cdef struct Batch:
    Range groups
    Range features
    Py_ssize_t rows  # the size of the largest group; the others are filled up with NaN


@cython.final
cdef class SmallGroupsFitJob(Job):
    """Leaves each group's parameters in `results`, with room for one more group after them."""

    cdef const float[:, :] floats  # One of these two has the examples in its rows.
    cdef const double[:, :] doubles
    cdef const int64_t[::1] firsts, lengths, order  # as in a Series
    cdef FitSpec spec
    cdef int mode
    cdef bint has_runs  # whether to try `measure_runs` first
    cdef Py_ssize_t all_features, first_feature, features  # The last two are those of the matrix.
    cdef Py_ssize_t lanes, tiles, parts  # A task is some tiles of features, of some groups.

    def __init__(self, series, *, spec, features):
        self.firsts, self.lengths, self.order = series
        self.spec, self.all_features = spec_from(spec), features
        self.mode = SUMS if self.spec.rule == STANDARD else EXTREMES
        self.results = new_results((len(self.lengths) + 1) * features, with_parameters=True)

    def fit(self, matrix, *, first_feature, threads):
        """Fit the features that a matrix of native floats has in its columns."""
        self.floats = matrix if matrix.itemsize == 4 else None
        self.doubles = matrix if matrix.itemsize == 8 else None
        self.first_feature, self.features = first_feature, matrix.shape[1]
        if not 0 <= self.first_feature <= self.all_features - self.features:
            raise ValueError("expected a matrix with some of the job's features")
        cdef Py_ssize_t groups = self.lengths.shape[0], examples = matrix.shape[0]
        cdef Py_ssize_t lanes = min(GATHERED_VALUES * groups // examples, TILE - STEP_LANES)
        if self.features > 1 and magnitude(matrix.strides[1]) < magnitude(matrix.strides[0]):
            lanes = max(lanes, TILE // 4)  # Short pieces of rows would waste the memory's time.
        # An odd number of cache lines keeps the rows of the buffer in different sets of the cache.
        self.lanes = lanes // STEP_LANES * STEP_LANES + STEP_LANES // 2
        self.tiles = ceil_div(self.features, self.lanes)
        cdef Py_ssize_t tasks = min(ways_to_split(matrix.size, MIN_TASK), <Py_ssize_t>MAX_TASKS)
        self.parts = min(ceil_div(tasks, self.tiles), groups)
        self.has_runs = (
            self.order is None and matrix.strides[0] == matrix.itemsize
            and (self.features == 1 or matrix.strides[1] > 0) and examples >= MEASURED_RUN * groups
        )
        self.choose_threads(matrix.size, threads)
        self.run()

    cdef inline char* address_of(self, Py_ssize_t example, Py_ssize_t feature) noexcept nogil:
        if self.floats is not None:
            return <char*>&self.floats[example, feature]
        return <char*>&self.doubles[example, feature]

    cdef int open_arrays(self, Memory data, Memory out) except -1:
        if not self.has_runs:
            return 0
        cdef Py_ssize_t itemsize = sizeof(double) if self.floats is None else sizeof(float)
        cdef Py_ssize_t examples = len(self.doubles) if self.floats is None else len(self.floats)
        cdef char* last = self.address_of(examples - 1, self.features - 1)
        return data.open(self.address_of(0, 0), last + itemsize, itemsize)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, self.parts * min(self.tiles, MAX_TASKS // self.parts))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t tile, groups = self.lengths.shape[0], part = task % self.parts
        cdef Py_ssize_t share = task // self.parts, shares = self.tasks // self.parts
        cdef Py_ssize_t last_stop = split_at(groups, self.parts, part + 1)
        cdef Scratch* scratch = self.scratch_of(worker)
        cdef Batch batch
        for tile in range(
            split_at(self.tiles, shares, share), split_at(self.tiles, shares, share + 1)
        ):
            batch.features.start = tile * self.lanes
            batch.features.stop = min(batch.features.start + self.lanes, self.features)
            batch.groups.stop = split_at(groups, self.parts, part)
            while batch.groups.stop < last_stop:
                self.take_next_groups(&batch, last_stop)
                if not (self.has_runs and self.measure_runs(scratch, &batch)):
                    self.measure(scratch, &batch)
                self.record(scratch, &batch)

    cdef void take_next_groups(self, Batch* batch, Py_ssize_t last_stop) noexcept nogil:
        """Take as many as there are lanes for, unless most of the buffer would be filling."""
        cdef Py_ssize_t rows, first = batch.groups.stop, values = 0
        cdef Py_ssize_t most = self.lanes // (batch.features.stop - batch.features.start)
        batch.groups.start, batch.rows = first, 0
        while batch.groups.stop < min(first + most, last_stop):
            rows = max(batch.rows, self.lengths[batch.groups.stop])
            values += self.lengths[batch.groups.stop]
            if rows * (batch.groups.stop - first + 1) > 3 * values + GATHERED_VALUES // 4:
                break
            batch.groups.stop += 1
            batch.rows = rows

    cdef bint measure_runs(self, Scratch* scratch, const Batch* batch) noexcept nogil:
        """Do as `measure` does without a copy, or return false if some values are unusual."""
        cdef Py_ssize_t group, feature, lane = 0
        cdef Moments moments
        cdef BlockView x
        x.is_float32, x.memory = self.floats is not None, scratch.data_memory
        for group in range(batch.groups.start, batch.groups.stop):
            for feature in range(batch.features.start, batch.features.stop):
                x.values = self.address_of(self.firsts[group], feature)
                x.ahead = Ahead(<uintptr_t>x.values + PREFETCH_BYTES, 0)
                if self.lengths[group] > SHORT_RUN or not active_loops().measure_run(
                    &moments, self.mode, &x, self.lengths[group]
                ):
                    return False
                write_moments(moments, <double*>scratch.acc.moments + lane, PITCH)
                lane += 1
        return True

    cdef void measure(self, Scratch* scratch, const Batch* batch) noexcept nogil:
        """Leave the moments of each lane in the accumulator."""
        cdef Py_ssize_t width = batch.features.stop - batch.features.start, done = 0
        cdef Block block
        block.row_major = True
        block.features = block.length = width * (batch.groups.stop - batch.groups.start)
        active_loops().clear_accumulator(&scratch.acc, block.features)
        while done < batch.rows:
            block.examples = block.lines = min(batch.rows - done, BUFFER // block.features)
            self.gather(batch, Range(done, done + block.examples), scratch.buffers.values)
            active_loops().measure_block(
                &scratch.acc, self.mode,
                view_in_buffers(&scratch.buffers, scratch.buffers.values, False, &block),
                weights=NULL, block=&block, joined_rows=rows_to_join(block.features, block.lines),
                first=done == 0,
            )
            done += block.examples

    cdef void gather(self, const Batch* batch, Range rows, double* buffer) noexcept nogil:
        """Fill the buffer with some rows of the batch."""
        cdef Py_ssize_t group, row, first = batch.features.start
        cdef Py_ssize_t width = batch.features.stop - first
        cdef Py_ssize_t lanes = width * (batch.groups.stop - batch.groups.start)
        cdef Members members
        members.order = NULL
        if self.order is not None:
            members.order = &self.order[0]
        for group in range(batch.groups.start, batch.groups.stop):
            members.first = self.firsts[group] + rows.start
            members.count = max(0, min(self.lengths[group], rows.stop) - rows.start)
            if self.floats is not None:
                gather_rows(self.floats, members, first, width, buffer, lanes)
            else:
                gather_rows(self.doubles, members, first, width, buffer, lanes)
            for row in range(members.count, rows.stop - rows.start):
                fill(buffer + row * lanes, width, NAN)
            buffer += width

    cdef void record(self, Scratch* scratch, const Batch* batch) noexcept nogil:
        """Turn the accumulator's moments into parameters."""
        cdef Py_ssize_t j, lane = 0, width = batch.features.stop - batch.features.start
        cdef Py_ssize_t lanes = width * (batch.groups.stop - batch.groups.start)
        cdef Py_ssize_t column = batch.groups.start * self.all_features + self.first_feature
        cdef bint are_regular = active_loops().fit_tile(
            &self.spec, &scratch.acc, lanes, &scratch.transform
        )
        column += batch.features.start
        if width == self.all_features:  # The groups' columns follow each other.
            width = lanes
        while lane < lanes:
            if are_regular:
                self.copy_row(CENTER, column, scratch.transform.center + lane, width)
                self.copy_row(REMAINDER, column, scratch.transform.remainder + lane, width)
                self.copy_row(SCALE, column, scratch.transform.scale + lane, width)
            else:
                for j in range(width):
                    self.results.record(column + j, parameters_from_moments(
                        &self.spec, moments_of(&scratch.acc, lane + j)
                    ))
            lane += width
            column += self.all_features

    cdef inline void copy_row(
        self, int row, Py_ssize_t column, const double* values, Py_ssize_t n
    ) noexcept nogil:
        memcpy(&self.results.parameter_view[row, column], values, n * sizeof(double))
