# The jobs for groups whose examples lie in runs, as when one series follows another. Each run goes
# through the dense loops, which is several times as fast as a cell for each value (groups.pyx).
cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..common.accumulator cimport EXTREMES, SUMS, THOROUGH, moments_of
from ..common.block cimport FEATURE, Block, BlockView, advanced, view_in
from ..common.formula cimport Formula, formula_from, overflow_of
from ..common.loops cimport Usage
from ..common.moments cimport MOMENTS, Moments, initial, merged
from ..common.parameters cimport PARAMETERS
from ..common.platform cimport BUFFER, ceil_div, fill, real, split_at
from .arrays cimport _import_array, ndarray, plain_table
from .cells cimport stripes_for
from .dense cimport MAP_STRIPES, MEASURE_STRIPES, MERGE_STRIPES, WHOLE_TILES, DenseJob
from .grid cimport Tile, cut_axis, feature_at
from .job cimport MAX_TASKS, Scratch, new_results, new_table
from .plan cimport (
    MAX_STRIPES, MIN_TASK, RUNS_AT_ONCE, SHORT_RUN, Traversal, best_fold, block_of, first_example,
    shorten, ways_to_split,
)
from .views cimport get_column, set_column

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


cdef inline void copy_padded(
    real* line, Py_ssize_t length, const real* x, Py_ssize_t n
) noexcept nogil:
    """Copy n values to a line, and fill the rest of it with NaN."""
    cdef Py_ssize_t i
    memcpy(line, x, n * sizeof(real))
    for i in range(n, length):
        line[i] = NAN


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
    """Its table has the features of the first group, then those of the next. It takes no weights,
    and does not note what float64 drops from 64-bit integers."""

    cdef readonly ndarray table
    cdef double[:, ::1] table_view
    cdef double[:, ::1] copies  # of the table, side by side: one for each stripe, or just itself
    cdef Py_ssize_t cells, stripes
    cdef bint shared  # stripes hold whole groups, so they need no copies of the table
    cdef int mode

    def __init__(self, piece, *, groups, sums, extremes):
        self.plan_runs(piece, out=None)
        self.mode = THOROUGH if sums and extremes else SUMS if sums else EXTREMES
        self.cells = groups * self.features.size
        self.table_view = self.copies = self.table = new_table(MOMENTS, self.cells)
        self.shared = (
            MAX_STRIPES <= self.codes.shape[0] == len(piece.examples.labels.groups)
            and self.reading.examples.ndim == 1
        )
        if self.shared:
            self.stripes = min(ways_to_split(self.reading.examples.size, MIN_TASK), MAX_STRIPES)
            return
        self.stripes = min(stripes_for(self.size, self.cells), self.reading.examples.spans)
        if self.stripes > 1:
            self.copies = new_table(MOMENTS, self.stripes * self.cells)

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t tasks = min(ceil_div(self.copies.shape[1], 4096), <Py_ssize_t>MAX_TASKS)
        self.run_phase(CLEAR, tasks)
        self.run_phase(MEASURE_STRIPES, self.tiles * self.stripes)
        if self.copies.shape[1] > self.cells:
            self.run_phase(MERGE_STRIPES, tasks)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t columns = self.copies.shape[1] if self.phase == CLEAR else self.cells
        cdef Py_ssize_t at, stripe, start = split_at(columns, self.tasks, task)
        cdef Py_ssize_t stop = split_at(columns, self.tasks, task + 1)
        cdef Moments total
        cdef int row
        if self.phase == MEASURE_STRIPES:
            DenseJob.do_task(self, task, worker)
        elif self.phase == CLEAR:
            for row in range(<int>MOMENTS):
                fill(&self.copies[row, start], stop - start, initial(row))
        else:
            for at in range(start, stop):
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
            self.measure_runs(&work, &block, self.load_usable(work.scratch, &block))
        self.close_run(&work)

    cdef void measure_runs(self, Work* work, const Block* block, BlockView x) noexcept nogil:
        """Add the values that the task's runs have in a block."""
        cdef Py_ssize_t first = first_example(block, work.tile)
        cdef Range own, examples = Range(first, first + block.examples)
        cdef Py_ssize_t run = max(work.runs.start, self.run_of(first))
        cdef Py_ssize_t stop = min(work.runs.stop, self.run_of(examples.stop - 1) + 1)
        cdef Block part = block[0]
        while run < stop:
            own = self.within(run, examples)
            if run != work.open_run:
                self.close_run(work)
                if block.features == 1 and not block.across and own.stop - own.start <= SHORT_RUN:
                    run = self.measure_together(work, x, Range(run, stop), examples)
                    continue
                self.loops.clear_accumulator(&work.scratch.acc, block.features)
            shorten(&part, own.stop - own.start)
            self.loops.measure_block(
                &work.scratch.acc, self.mode, view_from(x, block, own.start), w=NULL, block=&part,
                fold=fold_for(&self.reading, work.tile, part.examples), first=run != work.open_run,
            )
            work.open_run, run = run, run + 1

    cdef Py_ssize_t measure_together(
        self, Work* work, BlockView x, Range runs, Range examples
    ) noexcept nogil:
        """Measure some short runs of one feature as the lines of one block, so that they share the
        work that a block costs. Missing values make them equally long. Returns the next run."""
        cdef Scratch* s = work.scratch
        cdef Py_ssize_t line, n, lines = 0, length = 0
        cdef Range own
        cdef Block block
        while lines < min(runs.stop - runs.start, <Py_ssize_t>RUNS_AT_ONCE):
            own = self.within(runs.start + lines, examples)
            n = max(length, own.stop - own.start)
            if n > SHORT_RUN or (lines + 1) * n > BUFFER // 2:
                break
            lines, length = lines + 1, n
        block.across, block.examples, block.features = False, length, lines
        block.lines, block.length = lines, length
        cdef BlockView padded = view_in(s.buffers.results, x.is_float32, &block)
        for line in range(lines):
            own = self.within(runs.start + line, examples)
            n = own.stop - own.start
            if x.is_float32:
                copy_padded(
                    <float*>padded.values + line * length, length, <float*>x.values + own.start, n
                )
            else:
                copy_padded(
                    <double*>padded.values + line * length, length, <double*>x.values + own.start, n
                )
        padded.ahead = advanced(x, own.stop).ahead
        self.loops.clear_accumulator(&s.acc, lines)
        self.loops.measure_block(
            &s.acc, self.mode, padded, w=NULL, block=&block, fold=1, first=True
        )
        for line in range(lines):
            self.add(work, runs.start + line, 0, moments_of(&s.acc, line))
        return runs.start + lines

    cdef void close_run(self, Work* work) noexcept nogil:
        """Move the open run's moments from the accumulator to its group."""
        cdef Py_ssize_t j
        if work.open_run >= 0:
            for j in range(work.tile.size):
                self.add(work, work.open_run, j, moments_of(&work.scratch.acc, j))
        work.open_run = -1

    cdef inline void add(
        self, const Work* work, Py_ssize_t run, Py_ssize_t j, Moments more
    ) noexcept nogil:
        """Add to the moments that the tile's feature j has in the run's group."""
        cdef Py_ssize_t at = work.first_column + self.codes[run] * self.features.size
        at += feature_at(work.tile, j)
        set_column(self.copies, at, merged(get_column(self.copies, at), more))


@cython.final
cdef class RunTransformJob(RunJob):
    """Transforms each run by the parameters of its group. It takes no mask, and does not note what
    float64 drops from 64-bit integers."""

    cdef const double[:, ::1] parameters  # a column for each cell
    cdef Formula formula

    def __init__(self, piece, *, parameters, formula, out):
        self.plan_runs(piece, out)
        self.parameters = plain_table(parameters.reshape(<int>PARAMETERS, -1))
        self.formula = formula_from(formula)
        self.results = new_results(self.features.size, with_parameters=False)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(MAP_STRIPES, self.tiles * self.writing.stripes)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef const Traversal* walk = &self.writing
        cdef Py_ssize_t at, j, run, first, fold = 1, prepared = -1, blocks = walk.examples.spans
        cdef Range own
        cdef Block block, part
        cdef BlockView x, z
        s.events.any = False
        for at in range(
            split_at(blocks, walk.stripes, stripe), split_at(blocks, walk.stripes, stripe + 1)
        ):
            part = block = block_of(walk, tile, at)
            first = first_example(&block, tile)
            x, z = self.load(s, walk, &block), self.target(s, &block, &self.formula)
            for run in range(self.run_of(first), self.run_of(first + block.examples - 1) + 1):
                if run != prepared:
                    prepared, fold = run, self.prepare_run(s, tile, run)
                own = self.within(run, Range(first, first + block.examples))
                shorten(&part, own.stop - own.start)
                self.loops.map_block(
                    &s.mapping, &s.events, view_from(x, &block, own.start),
                    view_from(z, &block, own.start), mask=NULL, block=&part, fold=fold,
                )
            if not walk.direct_out:
                self.loops.scatter(self.out, &block, z, s.buffers.spare)
        if s.events.any:
            for j in range(tile.size):
                self.results.note(s.events.bits[j], feature_at(tile, j))

    cdef Py_ssize_t prepare_run(self, Scratch* s, const Tile* tile, Py_ssize_t run) noexcept nogil:
        """Make the mapping that of the run's group, and return its fold."""
        cdef Py_ssize_t n = self.starts[run + 1] - self.starts[run]
        cdef Py_ssize_t fold = fold_for(&self.writing, tile, n)
        self.load_parameters(&s.mapping, tile, self.parameters, group=self.codes[run])
        self.loops.prepare_mapping(&s.mapping, &self.formula, Usage(
            features=tile.size, fold=fold, overflow=overflow_of(self.out),
            from_float32=self.writing.is_float32, reach=INFINITY, reused=n * tile.size > SHORT_RUN,
        ))
        return fold
