# The jobs of a MovingScaler, which go on from its past (fastnorm/_windows/past.py). That has the
# rows that windows still need, and for an expanding window a table of Parts that sum up all earlier
# ones. Both jobs leave it as it is, and write a new one.
from ..runtime.job cimport new_aligned_table
from ..runtime.numpy_api cimport (
    PyArray_DATA, PyArray_DIMS, PyArray_GETPTR1, PyArray_NBYTES, PyArray_SIZE, is_plain_table,
    plain_table,
)
from .panes cimport Step, can_be_kept
from .summaries cimport keep_summary, kept_summary

TABLE_WIDTH = STEP_LANES  # A table has the fields of so many features, and then those of the next.


cdef int check_past(
    MovingWindow options, ndarray rows, ndarray table, Py_ssize_t features
) except -1:
    cdef Py_ssize_t summaries = 0 if options.window.length else ceil_div(features, STEP_LANES)
    if not (
        is_plain_table(rows) and PyArray_NDIM(rows) == 2 and PyArray_DIMS(rows)[1] == features
        and PyArray_DIMS(rows)[0] == options.rows_kept(PyArray_DIMS(rows)[0])
        and is_plain_table(table) and PyArray_NBYTES(table) == summaries * sizeof(Parts)
    ):
        raise ValueError("expected the rows and the summaries of these features and this window")
    return 0


@cython.final
cdef class ResumedJob(WindowJob):
    """Takes a batch as the end of a longer series, which begins with the kept rows."""

    cdef tuple pasts  # They own what the next four point to.
    cdef const double[:, ::1] earlier_rows
    cdef double[:, ::1] later_rows
    cdef const Parts* earlier
    cdef Parts* later
    cdef const Py_ssize_t[::1] columns  # where the piece's features lie among those of the pasts
    cdef Py_ssize_t lead  # the rows before the batch: whole panes, which begin with missing values

    def prepare(self, MovingWindow options, earlier, later, columns):
        """Read the rows and the table of the earlier past, and fill in those of the later one."""
        features = earlier.rows.shape[1]
        check_past(options, earlier.rows, earlier.table, features)
        check_past(options, later.rows, later.table, features)
        kept = options.rows_kept(len(earlier.rows) + self.examples)
        if len(later.rows) != kept or len(columns) != self.features.size:
            raise ValueError("expected room for the rows to keep, and a column for each feature")
        self.pasts, self.columns = (earlier, later), columns
        self.earlier_rows, self.later_rows = earlier.rows, later.rows
        self.earlier = <Parts*>PyArray_DATA(earlier.table)
        self.later = <Parts*>PyArray_DATA(later.table)
        self.lead = ceil_div(len(earlier.rows), self.window.pane) * self.window.pane
        self.firsts, self.lengths = np.array([[-self.lead], [self.lead + self.examples]], np.int64)
        self.is_grouped, self.window.origin = True, 0

    cdef inline Py_ssize_t column_of(self, const Trail* trail, int j) noexcept nogil:
        return self.columns[trail.tile.feature[j]]

    cdef Py_ssize_t reach_in(self, Py_ssize_t examples) noexcept nogil:
        return min(self.window.lag + self.window.length, examples)

    cdef void open_histories(self, Trail* trail) noexcept nogil:
        cdef Py_ssize_t column
        cdef int j
        WindowJob.open_histories(self, trail)
        for j in range(0 if self.window.length else trail.tile.size):
            column = self.column_of(trail, j)
            history_of(trail, j)[1] = kept_summary(
                part_in(self.earlier + column // STEP_LANES, column % STEP_LANES, True),
                self.lead - self.window.lag - 1,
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
                    NAN if row < 0 else self.earlier_rows[row, self.column_of(trail, j)]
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
                self.later_rows[i, self.column_of(trail, j)] = row_of(trail, stop - kept + i)[j]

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
        cdef Summary carry
        cdef Parts* kept
        cdef Py_ssize_t last_pane = start + (per_series - 1) * steps
        cdef Py_ssize_t last = trail.tile.longest - 1 - last_pane
        cdef Clock clock = self.clock_at(trail, first, last_pane)
        cdef int j, lane, place, series = min(trail.tile.size - first, <int>STEP_LANES)
        for j in range(first, first + series):
            lane = (per_series - 1) * series + j - first
            kept = self.later + self.column_of(trail, j) // STEP_LANES
            place = self.column_of(trail, j) % STEP_LANES
            put_part(kept, place, part_in(&panes.steps[last], lane, True), True)
            if not can_be_kept(part_in(kept, place, True)):
                carry = carry_from(window, history_of(trail, j), 0)
                redo_lane(summaries, window, panes, lane, carry, clock)
                keep_summary(kept, place, window, summaries[last], time_of(clock, last))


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
    cdef Py_ssize_t kept = window.rows_kept(earlier + 1)
    cdef ndarray example = plain_table(x), all_rows = example
    cdef ndarray later = new_aligned_table(PyArray_SIZE(table) // STEP_LANES, STEP_LANES)
    cdef ndarray scores = target if is_plain_table(target) else np.empty(target.shape)
    if kept:
        all_rows = new_table(earlier + 1, width)  # np.concatenate would double a small step's time.
        memcpy(PyArray_DATA(all_rows), PyArray_DATA(rows), PyArray_NBYTES(rows))
        memcpy(PyArray_GETPTR1(all_rows, earlier), PyArray_DATA(example), PyArray_NBYTES(example))
        rows = all_rows[earlier + 1 - kept:]

    cdef StepJob job = StepJob.__new__(StepJob)
    job.window = window.window
    job.window.quantity = SCORES
    job.window.overflow = overflow_of(set_operand(&result, target, OUT))
    job.step = Step(
        features=width, example=<double*>PyArray_DATA(example),
        entering=<double*>PyArray_DATA(all_rows),
        entering_rows=max(0, earlier + 1 - job.window.lag), earlier=<Parts*>PyArray_DATA(table),
        later=<Parts*>PyArray_DATA(later), scores=<double*>PyArray_DATA(scores),
    )
    job.threads, job.size = 1, (earlier + 1) * width
    job.run()
    if not job.is_sure:
        return None
    if scores is not target:
        target[...] = scores
    return target, rows, later
