# The moments of groups whose examples lie in runs. Each run goes through the vector loops for dense
# arrays, which is much faster than adding one value at a time to its group.
cimport cython

from ..arrays.block cimport Block, BlockView, advanced
from ..arrays.dense cimport MEASURE_STRIPES, MERGE_STRIPES, DenseJob
from ..arrays.grid cimport Tile, feature_at
from ..arrays.plan cimport (
    MAX_STRIPES, MIN_TASK, SHORT_RUN, block_of, first_example, shorten, ways_to_split,
)
from ..arrays.table_views cimport get_column, set_column
from ..runtime.job cimport MAX_TASKS, Scratch, new_table
from ..runtime.numpy_api cimport ndarray
from ..runtime.platform cimport ceil_div, split_at
from ..scaling.accumulator cimport EXTREMES, SUMS, moments_of
from ..scaling.moments cimport MOMENTS, Moments, merged, no_moments
from .cells cimport stripes_for

# What one task works on: the runs of one stripe of a tile.
cdef struct RunTask:
    Scratch* scratch
    const Tile* tile
    Py_ssize_t first_column  # of the stripe's copy of the table
    Range runs
    Py_ssize_t open_run  # the run whose moments so far are in the accumulator, or -1


@cython.final
cdef class RunMomentsJob(LabelledJob):
    """Takes the moments of each group, from a piece with a code for each run and no weights."""

    cdef readonly ndarray table
    cdef double[:, ::1] table_view
    cdef double[:, ::1] copies  # a copy of the table for each stripe, side by side, or just itself
    cdef Py_ssize_t groups, stripes
    cdef bint one_run_each  # each group is one run, so the stripes can all write to the table
    cdef int mode

    def __init__(self, piece, *, groups, sums, extremes):
        self.plan_groups(piece, groups, out=None)
        self.groups = groups
        self.mode = (SUMS if sums else 0) | (EXTREMES if extremes else 0)
        self.one_run_each = (
            MAX_STRIPES <= self.codes.shape[0] == len(piece.examples.labels.groups)
            and self.reading.examples.ndim == 1
        )
        cdef Py_ssize_t columns = groups * self.features.size
        self.table_view = self.copies = self.table = new_table(MOMENTS, columns)
        if self.one_run_each:
            self.stripes = min(ways_to_split(self.reading.examples.size, MIN_TASK), MAX_STRIPES)
        else:
            self.stripes = min(stripes_for(self.size, columns), self.reading.examples.slices)
            if self.stripes > 1:
                self.copies = new_table(MOMENTS, self.stripes * columns)

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t columns = self.table_view.shape[1]
        self.run_phase(MEASURE_STRIPES, self.tiles * self.stripes)
        if self.copies.shape[1] > columns:
            self.run_phase(MERGE_STRIPES, min(ceil_div(columns, 4096), <Py_ssize_t>MAX_TASKS))

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        if self.phase == MEASURE_STRIPES:
            DenseJob.do_task(self, task, worker)
            return
        cdef Py_ssize_t at, stripe, columns = self.table_view.shape[1], tasks = self.tasks
        cdef Moments total
        for at in range(split_at(columns, tasks, task), split_at(columns, tasks, task + 1)):
            total = get_column(self.copies, at)
            for stripe in range(1, self.stripes):
                total = merged(total, get_column(self.copies, stripe * columns + at))
            set_column(self.table_view, at, total)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Py_ssize_t at, examples = self.reading.examples.size
        cdef RunTask task = RunTask(
            self.scratch_of(worker), tile, first_column=0, runs=Range(0, self.codes.shape[0]),
            open_run=-1,
        )
        cdef Range blocks
        cdef Block block
        if self.one_run_each:  # The stripes are cut between runs.
            task.runs.start = self.run_of(split_at(examples, self.stripes, stripe))
            task.runs.stop = self.run_of(split_at(examples, self.stripes, stripe + 1))
            blocks.start = self.run_starts[task.runs.start] // self.reading.examples.slice_size
            blocks.stop = ceil_div(
                self.run_starts[task.runs.stop], self.reading.examples.slice_size
            )
            if stripe == 0:  # Only the groups without a run, which come last, are never written.
                self.clear_groups(&task, first_group=self.codes.shape[0])
        else:
            task.first_column = stripe * self.table_view.shape[1]
            blocks.start = split_at(self.reading.examples.slices, self.stripes, stripe)
            blocks.stop = split_at(self.reading.examples.slices, self.stripes, stripe + 1)
            self.clear_groups(&task, first_group=0)
        for at in range(blocks.start, blocks.stop):
            block = block_of(&self.reading, tile, at)
            self.measure_runs(&task, &block, self.load_valid(task.scratch, &block))
        self.close_run(&task)

    cdef void clear_groups(self, const RunTask* task, Py_ssize_t first_group) noexcept nogil:
        cdef Py_ssize_t group, j
        for group in range(first_group, self.groups):
            for j in range(task.tile.size):
                set_column(self.copies, self.column_of(task, group, j), no_moments())

    cdef inline Py_ssize_t column_of(
        self, const RunTask* task, Py_ssize_t group, Py_ssize_t j
    ) noexcept nogil:
        return task.first_column + group * self.group_step + feature_at(task.tile, j)

    cdef void measure_runs(self, RunTask* task, const Block* block, BlockView x) noexcept nogil:
        """Add the values that the task's runs have in a block."""
        cdef Py_ssize_t run, first = first_example(block, task.tile)
        cdef Range overlap, examples = Range(first, first + block.examples)
        cdef Py_ssize_t stop_run = min(task.runs.stop, self.run_of(examples.stop - 1) + 1)
        cdef Block part = block[0]
        cdef BlockView values
        for run in range(max(task.runs.start, self.run_of(first)), stop_run):
            overlap = self.overlap(run, examples)
            shorten(&part, overlap.stop - overlap.start)
            values = from_example(x, block, overlap.start)
            if run != task.open_run:
                self.close_run(task)
                if self.measure_short_run(task, run, values, &part):
                    continue
                self.loops.clear_accumulator(&task.scratch.acc, block.features)
            self.loops.measure_block(
                &task.scratch.acc, self.mode, values, weights=NULL, block=&part,
                joined_rows=joined_rows_for(&self.reading, task.tile, part.examples),
                first=run != task.open_run,
            )
            task.open_run = run

    cdef inline bint measure_short_run(
        self, const RunTask* task, Py_ssize_t run, BlockView x, const Block* part
    ) noexcept nogil:
        """Add the run's moments and return true, if it is short and this part is all of it."""
        cdef Py_ssize_t j, length = self.run_starts[run + 1] - self.run_starts[run]
        cdef Moments moments
        cdef Block line
        if part.row_major or length > SHORT_RUN or length != part.examples:
            return False
        for j in range(part.features):
            if not self.loops.measure_run(&moments, self.mode, &x, length):
                # The quick loop declines missing, constant and extreme values.
                line = part[0]
                line.features = line.lines = 1
                self.loops.clear_accumulator(&task.scratch.acc, 1)
                self.loops.measure_block(
                    &task.scratch.acc, self.mode, x, weights=NULL, block=&line, joined_rows=1,
                    first=True,
                )
                moments = moments_of(&task.scratch.acc, 0)
            self.add_to_group(task, run, j, moments)
            x = advanced(x, x.stride)
        return True

    cdef void close_run(self, RunTask* task) noexcept nogil:
        """Move the open run's moments from the accumulator to its group."""
        cdef Py_ssize_t j
        if task.open_run >= 0:
            for j in range(task.tile.size):
                self.add_to_group(task, task.open_run, j, moments_of(&task.scratch.acc, j))
        task.open_run = -1

    cdef inline void add_to_group(
        self, const RunTask* task, Py_ssize_t run, Py_ssize_t j, Moments moments
    ) noexcept nogil:
        """Add to the moments that the tile's feature j has in the run's group."""
        cdef Py_ssize_t at = self.column_of(task, self.codes[run], j)
        if not self.one_run_each:
            moments = merged(get_column(self.copies, at), moments)
        set_column(self.copies, at, moments)
