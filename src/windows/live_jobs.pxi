# The jobs of a MovingScaler, which go on from what it has kept of earlier examples. That is the rows
# that windows still need, and for an expanding window a table with a summary of all before those.
# Both jobs leave these as they are, and write new ones.
from libc.string cimport memcpy

from ..runtime.numpy_api cimport PyArray_DATA, PyArray_DIMS, PyArray_SIZE, is_plain_table, plain_table
from .panes cimport (
    ANCHOR_ROW, COUNT_ROW, OFFSET_ROW, STD_ROW, SUMMARY_ROWS, UNBIASED_ROW, WEIGHT_ROW, Step,
)
from .summaries cimport weight_at


cdef int check_past(MovingWindow window, ndarray rows, ndarray table, Py_ssize_t width) except -1:
    if not (
        is_plain_table(rows) and is_plain_table(table)
        and PyArray_NDIM(rows) == 2 and PyArray_DIMS(rows)[1] == width
        and PyArray_DIMS(rows)[0] == window.rows_kept(PyArray_DIMS(rows)[0])
        and PyArray_SIZE(table) == (0 if window.window.length else <int>SUMMARY_ROWS * width)
    ):
        raise ValueError("expected the rows and the summaries of these features and this window")
    return 0


@cython.final
cdef class ResumedJob(WindowJob):
    """Takes a batch of one group as the end of a longer series, which begins with the kept rows."""

    cdef const double[:, ::1] earlier_rows, earlier_table
    cdef double[:, ::1] later_rows, later_table
    cdef readonly ndarray rows, table  # the same two, to keep after the batch
    cdef Py_ssize_t lead  # the rows before the batch: whole panes, which begin with missing values

    def prepare(self, MovingWindow options, rows, table):
        check_past(options, rows, table, self.features.size)
        self.earlier_rows, self.earlier_table = rows, table
        kept = options.rows_kept(len(rows) + self.examples)
        self.later_rows = self.rows = new_table(kept, self.features.size)
        self.later_table = self.table = new_table(len(table), self.features.size)
        self.lead = ceil_div(len(rows), self.window.pane) * self.window.pane
        self.firsts, self.lengths = np.array([[-self.lead], [self.lead + self.examples]], np.int64)
        self.is_grouped, self.window.origin = True, 0

    cdef Py_ssize_t reach_in(self, Py_ssize_t examples) noexcept nogil:
        return min(self.window.lag + self.window.length, examples)

    cdef void open_histories(self, Trail* trail) noexcept nogil:
        cdef const double* kept
        cdef Py_ssize_t width = self.features.size
        cdef int j
        WindowJob.open_histories(self, trail)
        for j in range(0 if self.window.length else trail.tile.size):
            kept = &self.earlier_table[0, trail.tile.feature[j]]
            history_of(trail, j)[1] = Summary(
                count=kept[<int>COUNT_ROW * width], weight=kept[<int>WEIGHT_ROW * width],
                time=self.lead - self.window.lag - 1, anchor=kept[<int>ANCHOR_ROW * width],
                offset=kept[<int>OFFSET_ROW * width], std=kept[<int>STD_ROW * width],
                unbiased=kept[<int>UNBIASED_ROW * width],
            )

    cdef void load(self, Scratch* scratch, Trail* trail, Py_ssize_t rows) noexcept nogil:
        if trail.end >= self.lead:
            WindowJob.load(self, scratch, trail, rows)
            return
        cdef double* values = space_for_block(trail)
        cdef Py_ssize_t i, row, padding = self.lead - self.earlier_rows.shape[0]
        cdef int j, series = trail.tile.size
        rows = min(rows, self.lead - trail.end)
        for i in range(rows):
            row = trail.end + i - padding
            for j in range(series):
                values[i * series + j] = (
                    NAN if row < 0 else self.earlier_rows[row, trail.tile.feature[j]]
                )
        trail.end += rows

    cdef void do_rows(
        self, Scratch* scratch, Trail* trail, Py_ssize_t start, Py_ssize_t stop, bint writing
    ) noexcept nogil:
        cdef Py_ssize_t i, kept = self.later_rows.shape[0]
        cdef int j
        WindowJob.do_rows(self, scratch, trail, start, min(stop, self.lead), False)
        WindowJob.do_rows(self, scratch, trail, max(start, self.lead), stop, writing)
        for i in range(kept if writing and start < stop == trail.tile.longest else 0):
            for j in range(trail.tile.size):
                self.later_rows[i, trail.tile.feature[j]] = row_of(trail, stop - kept + i)[j]

    cdef void do_lanes(
        self, Scratch* scratch, Trail* trail, Py_ssize_t start, Py_ssize_t steps, int first,
        int per_series, bint writing,
    ) noexcept nogil:
        """After the last block, also keep the summary of each series' last window."""
        WindowJob.do_lanes(self, scratch, trail, start, steps, first, per_series, writing)
        cdef const Window* window = &self.window
        if window.length or not writing or start + per_series * steps < trail.tile.longest:
            return
        cdef const Panes* panes = <Panes*>scratch.buffers.values
        cdef Summary summaries[PANE]
        cdef Summary summary, carry
        cdef Part part
        cdef double* kept
        cdef int j, lane, series = min(trail.tile.size - first, <int>STEP_LANES)
        cdef Py_ssize_t last_pane = start + (per_series - 1) * steps, width = self.features.size
        cdef Py_ssize_t last = trail.tile.longest - 1 - last_pane
        cdef Clock clock = self.clock_at(trail, first, last_pane)
        for j in range(series):
            lane = (per_series - 1) * series + j
            part = part_in(&panes.steps[last], lane, True)
            if is_in_range(part):
                summary = summary_of(part, time_of(clock, last), expanding=True)
            else:
                carry = carry_from(window, history_of(trail, first + j), 0)
                redo_lane(summaries, window, panes, lane, carry, clock)
                summary = summaries[last]
            kept = &self.later_table[0, trail.tile.feature[first + j]]
            kept[<int>WEIGHT_ROW * width] = weight_at(window, summary, time_of(clock, last))
            kept[<int>COUNT_ROW * width], kept[<int>STD_ROW * width] = summary.count, summary.std
            kept[<int>ANCHOR_ROW * width] = summary.anchor
            kept[<int>OFFSET_ROW * width] = summary.offset
            kept[<int>UNBIASED_ROW * width] = summary.unbiased


@cython.final
cdef class StepJob(Job):
    """A short cut for one example, which sums each window in one go and not in panes."""

    cdef Window window
    cdef Step step
    cdef bint is_sure

    cdef void run_phases(self) noexcept nogil:
        cdef Panes* panes = <Panes*>self.scratch_of(0).buffers.values
        self.is_sure = active_loops().take_step(panes, &self.window, &self.step)
        clip_results(self.step.scores, self.step.features, self.window.clip)


def take_step(MovingWindow window not None, x, ndarray rows not None, ndarray table not None):
    """Return the scores of one example, and the rows and the table to keep after it. Return None
    unless x is a plain array that has no infinity, and whose results need no second look."""
    cdef ndarray target = target_for(x, None, None)
    if target is None:
        return None
    cdef Operand result
    cdef Py_ssize_t width = PyArray_SIZE(target)
    check_past(window, rows, table, width)
    cdef Py_ssize_t earlier = PyArray_DIMS(rows)[0]
    cdef ndarray example = plain_table(x), all_rows = new_table(earlier + 1, width)
    cdef ndarray later = table if window.window.length else new_table(SUMMARY_ROWS, width)
    cdef ndarray scores = target if is_plain_table(target) else np.empty(target.shape)
    cdef double* values = <double*>PyArray_DATA(all_rows)
    memcpy(values, PyArray_DATA(rows), earlier * width * sizeof(double))
    memcpy(values + earlier * width, PyArray_DATA(example), width * sizeof(double))

    cdef StepJob job = StepJob.__new__(StepJob)
    job.window = window.window
    job.window.quantity, job.window.overflow = SCORES, overflow_of(set_operand(&result, target, OUT))
    job.step = Step(
        features=width, example=values + earlier * width, entering=values,
        entering_rows=earlier + 1 - job.window.lag, earlier=<double*>PyArray_DATA(table),
        later=<double*>PyArray_DATA(later), scores=<double*>PyArray_DATA(scores),
    )
    job.threads, job.size = 1, (earlier + 1) * width
    job.run()
    if not job.is_sure:
        return None
    if scores is not target:
        target[...] = scores
    return target, all_rows[earlier + 1 - window.rows_kept(earlier + 1):], later
