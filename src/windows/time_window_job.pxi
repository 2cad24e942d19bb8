# The job for a window that is a duration. It reads, writes and shares out its work as any WindowJob
# does, but each series is summed by two stacks (stacks.pxd) and not in panes.
from libc.stdint cimport uint64_t

from .panes cimport FLAT_STEPS, Part, Parts, put_part
from .stacks cimport Stacks, TimedSeries, move_to, value_at

cdef enum:
    SAMPLED_ROWS = 64  # The longest window is found from the time of one row in so many.
    STACKED_ROWS = 65536  # The stacks of a tile should have no more, or they would crowd the cache.

# The start of a series' history. The older parts follow it, and then the older summaries.
cdef struct StackTops:
    Stacks of_parts, of_summaries
    Part newer_part
    Summary newer_summary


@cython.final
cdef class TimeWindowJob(WindowJob):
    cdef uint64_t period, oldest

    def prepare(self, MovingWindow options, ticks, period, oldest):
        """The ticks rise within each series. `period` and `oldest` are as in a TimedSeries."""
        cdef Window* window = &self.window
        cdef Py_ssize_t group
        if not 0 <= period - 1 <= oldest:
            raise ValueError("expected a window that can hold a whole period")
        self.take_ticks(ticks)
        self.period, self.oldest = period, oldest
        window.has_carry, window.length = False, 1
        if not self.is_grouped:
            window.length = self.longest_window(0, self.examples)
        for group in range(len(self.lengths) if self.is_grouped else 0):
            window.length = max(
                window.length, self.longest_window(self.firsts[group], self.lengths[group])
            )
        window.cycle = ceil_div(window.length, window.pane)

    cdef Py_ssize_t longest_window(self, Py_ssize_t first, Py_ssize_t rows) noexcept:
        """Return a close bound on the rows in any window of one series."""
        cdef const int64_t* ticks = &self.ticks[0] + first
        cdef Py_ssize_t row = 0, start = 0, longest = 0
        while row < rows:
            while start < row and age_at(ticks[row], ticks[start]) > self.oldest:
                start += SAMPLED_ROWS
            longest = max(longest, row - start)
            row += SAMPLED_ROWS
        return min(rows, longest + 2 * SAMPLED_ROWS)

    cdef Py_ssize_t reach_in(self, Py_ssize_t examples) noexcept nogil:
        return min(self.window.length, examples)

    cdef Py_ssize_t history_for(self, Py_ssize_t examples) noexcept nogil:
        return ceil_div(sizeof(StackTops), sizeof(Summary)) + 2 * (self.reach_in(examples) + 1)

    cdef int widest_tile(self) noexcept:
        return max(1, min(WindowJob.widest_tile(self), STACKED_ROWS // self.window.length))

    cdef void open_histories(self, Trail* trail) noexcept nogil:
        cdef int j
        for j in range(trail.tile.size):
            memset(history_of(trail, j), 0, sizeof(StackTops))

    cdef void do_lanes(
        self, Scratch* scratch, Trail* trail, Py_ssize_t start, Py_ssize_t steps, int first,
        int per_series, bint writing,
    ) noexcept nogil:
        cdef Panes* panes = <Panes*>scratch.buffers.values
        cdef Py_ssize_t i, row, rows, stop, width = trail.tile.size
        cdef int j
        panes.lanes = STEP_LANES
        panes.data = panes.out = Upcoming(<uintptr_t>panes, 0)  # There is nothing to prefetch.
        for j in range(first, min(first + STEP_LANES, width)):
            row, stop = start, min(start + per_series * steps, trail.end, trail.tile.length[j])
            while row < stop:
                rows = min(stop - row, FLAT_STEPS * STEP_LANES)
                self.stack_rows(panes, trail, j, row, rows)
                active_loops().write_pairs(panes, &self.window)
                self.check_rows(panes, trail, j, row, rows)
                for i in range(rows):
                    trail.results[(row - start + i) * width + j] = (<double*>panes.results)[i]
                row += rows

    cdef inline TimedSeries timed_series(self, const Trail* trail, int j) noexcept nogil:
        return TimedSeries(
            &self.window, &self.ticks[trail.tile.first[j]], trail.rows + j, trail.first,
            trail.tile.size, trail.reach, self.period, self.oldest,
        )

    cdef void stack_rows(
        self, Panes* panes, const Trail* trail, int j, Py_ssize_t start, Py_ssize_t rows
    ) noexcept nogil:
        """Give the loops some rows of series j, each with the two parts of its window."""
        cdef Window window = self.window  # Such copies can stay in registers.
        cdef TimedSeries series = self.timed_series(trail, j)
        cdef StackTops* tops = <StackTops*>history_of(trail, j)
        cdef Stacks stacks = tops.of_parts
        cdef Part newer = tops.newer_part
        cdef Part* older = <Part*>(tops + 1)
        cdef Py_ssize_t steps = ceil_div(rows, STEP_LANES)
        cdef double* values = panes.values[current_row(&window)]
        cdef size_t i, step, lane
        series.window, panes.length = &window, steps
        if rows % STEP_LANES:  # The spare lanes get no window and no value.
            memset(&panes.steps[steps - 1], 0, sizeof(Parts))
            memset(&panes.steps[2 * steps - 1], 0, sizeof(Parts))
            fill(values + rows, steps * STEP_LANES - rows, NAN)
        for i in range(<size_t>rows):
            move_to(&series, &stacks, &newer, older, start + i)
            values[i] = value_at(&series, start + i)
            step, lane = i // STEP_LANES, i % STEP_LANES
            put_part(&panes.steps[step], lane, newer, False)
            put_part(&panes.steps[steps + step], lane, older[stacks.older], False)
        tops.of_parts, tops.newer_part = stacks, newer

    cdef void check_rows(
        self, Panes* panes, const Trail* trail, int j, Py_ssize_t start, Py_ssize_t rows
    ) noexcept nogil:
        """Note the events of those rows. Results in doubt are redone from stacks of summaries."""
        cdef TimedSeries series = self.timed_series(trail, j)
        cdef StackTops* tops = <StackTops*>history_of(trail, j)
        cdef Summary* older = <Summary*>(<Part*>(tops + 1) + trail.reach + 1)
        cdef Summary summaries[STEP_LANES][FLAT_STEPS]
        cdef bint has_doubts = False
        cdef Py_ssize_t i
        cdef int lane, events = 0
        for lane in range(STEP_LANES):
            has_doubts |= panes.largest_result[lane] >= self.window.overflow
        for i in range(rows if has_doubts else 0):
            move_to(&series, &tops.of_summaries, &tops.newer_summary, older, start + i)
            summaries[i % STEP_LANES][i // STEP_LANES] = combined(
                &self.window, older[tops.of_summaries.older], tops.newer_summary
            )
        for lane in range(STEP_LANES):
            if needs_check(panes, &self.window, lane):
                events |= self.check_lane(
                    panes, lane, ceil_div(rows - lane, STEP_LANES), summaries[lane]
                )
        self.results.note(events, trail.tile.feature[j])
