# The jobs for groups whose examples lie in runs, as when one series follows another. Each run goes
# through the dense loops, which is several times as fast as a cell for each value (groups.pyx).
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..arrays.block cimport FEATURE, Block, BlockView, advanced
from ..arrays.dense cimport MEASURE_STRIPES, MERGE_STRIPES, TRANSFORM_STRIPES, WHOLE_TILES, DenseJob
from ..arrays.grid cimport Tile, cut_axis, feature_at
from ..arrays.plan cimport (
    LOOKED_UP_RUN, MAX_STRIPES, MIN_TASK, SHORT_RUN, Traversal, best_fold, block_of, first_example,
    shorten, ways_to_split,
)
from ..arrays.table_views cimport get_column, set_column
from ..runtime.job cimport MAX_TASKS, Scratch, new_results, new_table
from ..runtime.loop_table cimport Usage
from ..runtime.numpy_api cimport _import_array, ndarray, plain_table
from ..runtime.platform cimport ceil_div, fill, split_at
from ..scaling.accumulator cimport EXTREMES, SUMS, moments_of
from ..scaling.formula cimport Formula, TileTransform, formula_from, overflow_of
from ..scaling.moments cimport MOMENTS, Moments, initial, merged
from .cells cimport stripes_for
from .lookup cimport LOOKUP_SEGMENT, LookedUp, map_looked_up

cdef enum:
    CLEAR = WHOLE_TILES  # a phase in which a task is some columns of the table

# Consecutive runs, blocks or examples.
cdef struct Range:
    Py_ssize_t start
    Py_ssize_t stop

# What one task of a RunMomentsJob works on.
cdef struct Work:
    Scratch* scratch
    const Tile* tile
    Py_ssize_t first_column  # of its stripe's cells
    Range runs
    Py_ssize_t open_run  # whose moments so far are in the accumulator; -1 for none

_import_array()


cdef inline BlockView view_from(
    BlockView view, const Block* block, Py_ssize_t example
) noexcept nogil:
    """The block's values, from one of its examples on."""
    return advanced(view, example * view.stride if block.across else example)


cdef inline Py_ssize_t fold_for(
    const Traversal* walk, const Tile* tile, Py_ssize_t examples
) noexcept nogil:
    return 1 if walk.fold == 1 else best_fold(tile.size, examples)


cdef class RunJob(DenseJob):
    cdef const int64_t[::1] codes  # the group of each run
    cdef const int64_t[::1] starts  # the first example of each, and last the number of examples
    # Whether a block's examples are consecutive ones. If not, the job must not be run.
    cdef readonly bint in_order

    cdef int plan_runs(self, piece, ndarray out) except -1:
        self.by_groups = True
        self.plan_piece(piece, weights=None, out=out, reads=out is None)
        cdef const Traversal* walk = &self.reading if out is None else &self.writing
        labels = piece.examples.labels
        self.codes, self.starts = labels.codes, labels.starts
        if self.starts[self.codes.shape[0]] != walk.examples.size:
            raise ValueError("expected runs that cover the examples")
        self.in_order = cut_axis(&walk.examples).stride[<int>FEATURE] == 1
        return 0

    @cython.final
    cdef Py_ssize_t run_of(self, Py_ssize_t example) noexcept nogil:
        """One past the last run, for an example past the last."""
        cdef Py_ssize_t low = 0, high = self.codes.shape[0], middle
        while low < high:
            middle = low + (high - low) // 2
            low, high = (middle + 1, high) if self.starts[middle + 1] <= example else (low, middle)
        return low

    @cython.final
    cdef inline Range within(self, Py_ssize_t run, Range examples) noexcept nogil:
        """Those of the examples that are in the run, counted from the first of them all."""
        return Range(
            max(self.starts[run], examples.start) - examples.start,
            min(self.starts[run + 1], examples.stop) - examples.start,
        )


@cython.final
cdef class RunMomentsJob(RunJob):
    """Its table has the features of one group after another. It takes no weights."""

    cdef readonly ndarray table
    cdef double[:, ::1] table_view
    cdef double[:, ::1] copies  # of the table, side by side: one for each stripe, or just itself
    cdef Py_ssize_t cells, stripes
    cdef bint shared  # each group is one run, so its cells are written once, by one stripe
    cdef int mode

    def __init__(self, piece, *, groups, sums, extremes):
        self.plan_runs(piece, out=None)
        self.mode = (SUMS if sums else 0) | (EXTREMES if extremes else 0)
        self.cells = groups * self.features.size
        self.shared = (
            MAX_STRIPES <= self.codes.shape[0] == len(piece.examples.labels.groups)
            and self.reading.examples.ndim == 1
        )
        if self.shared:
            self.stripes = min(ways_to_split(self.reading.examples.size, MIN_TASK), MAX_STRIPES)
        else:
            self.stripes = min(stripes_for(self.size, self.cells), self.reading.examples.spans)
        self.table_view = self.copies = self.table = new_table(MOMENTS, self.cells)
        if self.stripes > 1 and not self.shared:
            self.copies = new_table(MOMENTS, self.stripes * self.cells)

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t tasks = min(ceil_div(self.cells, 4096), <Py_ssize_t>MAX_TASKS)
        self.run_phase(CLEAR, tasks)
        self.run_phase(MEASURE_STRIPES, self.tiles * self.stripes)
        if self.stripes > 1 and not self.shared:
            self.run_phase(MERGE_STRIPES, tasks)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        if self.phase == MEASURE_STRIPES:
            DenseJob.do_task(self, task, worker)
        elif self.phase == CLEAR:
            self.clear(task)
        else:
            self.merge_copies(task)

    cdef void clear(self, Py_ssize_t task) noexcept nogil:
        """If the table is shared, only the cells of spare groups need it."""
        cdef Py_ssize_t first = self.shared * self.codes.shape[0] * self.features.size
        cdef Py_ssize_t n = self.copies.shape[1] - first, start = split_at(n, self.tasks, task)
        cdef Py_ssize_t size = split_at(n, self.tasks, task + 1) - start
        cdef int row
        for row in range(<int>MOMENTS if size else 0):
            fill(&self.copies[row, first + start], size, initial(row))

    cdef void merge_copies(self, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t at, stripe
        cdef Moments total
        for at in range(
            split_at(self.cells, self.tasks, task), split_at(self.cells, self.tasks, task + 1)
        ):
            total = get_column(self.copies, at)
            for stripe in range(1, self.stripes):
                total = merged(total, get_column(self.copies, stripe * self.cells + at))
            set_column(self.table_view, at, total)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Py_ssize_t at, n = self.reading.examples.size, spans = self.reading.examples.spans
        cdef Work work = Work(
            self.scratch_of(worker), tile, first_column=stripe * self.cells,
            runs=Range(0, self.codes.shape[0]), open_run=-1,
        )
        cdef Range blocks = Range(
            split_at(spans, self.stripes, stripe), split_at(spans, self.stripes, stripe + 1)
        )
        cdef Block block
        if self.shared:
            work.first_column = 0
            work.runs.start = self.run_of(split_at(n, self.stripes, stripe))
            work.runs.stop = self.run_of(split_at(n, self.stripes, stripe + 1))
            blocks.start = self.starts[work.runs.start] // self.reading.examples.span
            blocks.stop = ceil_div(self.starts[work.runs.stop], self.reading.examples.span)
        for at in range(blocks.start, blocks.stop):
            block = block_of(&self.reading, tile, at)
            self.measure_runs(&work, &block, self.load_valid(work.scratch, &block))
        self.close_run(&work)

    cdef void measure_runs(self, Work* work, const Block* block, BlockView x) noexcept nogil:
        """Add the values that the task's runs have in a block."""
        cdef Py_ssize_t first = first_example(block, work.tile)
        cdef Range own, examples = Range(first, first + block.examples)
        cdef Py_ssize_t run = max(work.runs.start, self.run_of(first))
        cdef Py_ssize_t stop = min(work.runs.stop, self.run_of(examples.stop - 1) + 1)
        cdef Block part = block[0]
        for run in range(run, stop):
            own = self.within(run, examples)
            shorten(&part, own.stop - own.start)
            if run != work.open_run:
                self.close_run(work)
                if self.measure_short(work, run, view_from(x, block, own.start), &part):
                    continue
                self.loops.clear_accumulator(&work.scratch.acc, block.features)
            self.loops.measure_block(
                &work.scratch.acc, self.mode, view_from(x, block, own.start), weights=NULL,
                block=&part, fold=fold_for(&self.reading, work.tile, part.examples),
                first=run != work.open_run,
            )
            work.open_run = run

    cdef inline bint measure_short(
        self, const Work* work, Py_ssize_t run, BlockView x, const Block* part
    ) noexcept nogil:
        """Add the run's moments, if it is short and this part is the whole of it."""
        cdef Py_ssize_t j, n = part.examples
        cdef Moments m
        if part.across or n > SHORT_RUN or n != self.starts[run + 1] - self.starts[run]:
            return False
        for j in range(part.features):
            if not self.loops.measure_run(&m, self.mode, &x, n):
                m = self.measure_line(work.scratch, x, part)
            x = advanced(x, x.stride)
            self.add(work, run, j, &m)
        return True

    cdef Moments measure_line(self, Scratch* s, BlockView x, const Block* part) noexcept nogil:
        cdef Block line = part[0]
        line.features = line.lines = 1
        self.loops.clear_accumulator(&s.acc, 1)
        self.loops.measure_block(
            &s.acc, self.mode, x, weights=NULL, block=&line, fold=1, first=True
        )
        return moments_of(&s.acc, 0)

    cdef void close_run(self, Work* work) noexcept nogil:
        """Move the open run's moments from the accumulator to its group."""
        cdef Py_ssize_t j
        cdef Moments m
        if work.open_run >= 0:
            for j in range(work.tile.size):
                m = moments_of(&work.scratch.acc, j)
                self.add(work, work.open_run, j, &m)
        work.open_run = -1

    cdef inline void add(
        self, const Work* work, Py_ssize_t run, Py_ssize_t j, const Moments* more
    ) noexcept nogil:
        """Add to the moments that the tile's feature j has in the run's group."""
        cdef Py_ssize_t at = work.first_column + self.codes[run] * self.features.size
        at += feature_at(work.tile, j)
        if self.shared:
            set_column(self.copies, at, more[0])
        else:
            set_column(self.copies, at, merged(get_column(self.copies, at), more[0]))


@cython.final
cdef class RunTransformJob(RunJob):
    """Transforms each run by the parameters of its group. It takes no mask."""

    cdef const double[:, ::1] parameters  # a column for each cell
    cdef Formula formula

    def __init__(self, piece, *, parameters, formula, out):
        self.plan_runs(piece, out)
        self.parameters = plain_table(parameters.reshape(len(parameters), -1))
        self.formula = formula_from(formula, len(parameters))
        self.results = new_results(self.features.size, with_parameters=False)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(TRANSFORM_STRIPES, self.tiles * self.writing.stripes)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef const Traversal* walk = &self.writing
        cdef Py_ssize_t at, blocks = walk.examples.spans
        cdef bint are_short = walk.examples.size <= LOOKED_UP_RUN * self.codes.shape[0]
        cdef Block block
        cdef BlockView x, z
        for at in range(
            split_at(blocks, walk.stripes, stripe), split_at(blocks, walk.stripes, stripe + 1)
        ):
            block = block_of(walk, tile, at)
            x, z = self.load(s, walk, &block), self.target(s, &block, &self.formula)
            if are_short and not block.across:
                self.map_segments(s, tile, &block, x, z)
            else:
                self.map_runs(s, tile, &block, x, z)
            if not walk.direct_out:
                self.loops.scatter(self.out, &block, z, s.buffers.spare)

    cdef void map_segments(
        self, Scratch* s, const Tile* tile, const Block* block, BlockView x, BlockView z
    ) noexcept nogil:
        """Several runs at a time, with parameters for each value."""
        cdef Py_ssize_t i, j, done, run, first = first_example(block, tile)
        cdef LookedUp segment
        segment.mask, segment.overflow = NULL, overflow_of(self.out)
        for j in range(block.features):
            done, run = 0, self.run_of(first)
            while done < block.examples:
                segment.size = min(<Py_ssize_t>LOOKUP_SEGMENT, block.examples - done)
                segment.x = advanced(x, j * x.stride + done)
                segment.z = advanced(z, j * z.stride + done)
                run = self.look_up(
                    &s.transform, feature_at(tile, j), run,
                    Range(first + done, first + done + segment.size),
                )
                map_looked_up(s, &self.formula, &segment)
                for i in range(segment.size if s.events.any else 0):
                    self.results.note(s.events.bits[i], feature_at(tile, j))
                done += segment.size

    cdef Py_ssize_t look_up(
        self, const TileTransform* m, Py_ssize_t feature, Py_ssize_t run, Range examples
    ) noexcept nogil:
        """Give each example's lane its parameters, from this run on. Returns the last run."""
        cdef Range own
        while True:
            own = self.within(run, examples)
            self.loops.repeat_parameters(
                m, own.start, own.stop,
                column=&self.parameters[0, self.codes[run] * self.features.size + feature],
                pitch=self.parameters.shape[1], clamps=self.formula.clamps,
            )
            if self.starts[run + 1] >= examples.stop:
                return run
            run += 1

    cdef void map_runs(
        self, Scratch* s, const Tile* tile, const Block* block, BlockView x, BlockView z
    ) noexcept nogil:
        """A run at a time."""
        cdef Py_ssize_t j, run, fold, first = first_example(block, tile)
        cdef Range own
        cdef Block part = block[0]
        s.events.any = False
        for run in range(self.run_of(first), self.run_of(first + block.examples - 1) + 1):
            fold = self.prepare_run(s, tile, run)
            own = self.within(run, Range(first, first + block.examples))
            shorten(&part, own.stop - own.start)
            self.loops.transform_block(
                &s.transform, &s.events, view_from(x, block, own.start),
                view_from(z, block, own.start), mask=NULL, block=&part, fold=fold,
                buffers=&s.buffers,
            )
        for j in range(tile.size if s.events.any else 0):
            self.results.note(s.events.bits[j], feature_at(tile, j))

    cdef Py_ssize_t prepare_run(self, Scratch* s, const Tile* tile, Py_ssize_t run) noexcept nogil:
        """Make the transform that of the run's group, and return its fold."""
        cdef Py_ssize_t n = self.starts[run + 1] - self.starts[run]
        cdef Py_ssize_t fold = fold_for(&self.writing, tile, n)
        self.load_parameters(&s.transform, tile, self.parameters, group=self.codes[run])
        self.loops.prepare_transform(&s.transform, &self.formula, Usage(
            features=tile.size, fold=fold, overflow=overflow_of(self.out),
            from_float32=self.writing.is_float32, largest_result=INFINITY,
            reused=n * tile.size > SHORT_RUN,
        ))
        return fold
