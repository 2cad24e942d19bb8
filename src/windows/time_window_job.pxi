# The job for a window that is a duration. It reads, writes and shares out its work as any WindowJob
# does, but each series is summed by two stacks (stacks.pxd) and not in panes.
from libc.stdint cimport uint64_t

from .panes cimport Part, is_in_range
from .stacks cimport Stacks, Timeline, value_at, window_of
from .summaries cimport summary_of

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
        """The ticks rise within each series. `period` and `oldest` are as in a Timeline."""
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

    cdef Py_ssize_t history_size(self, Py_ssize_t examples) noexcept nogil:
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
        cdef Py_ssize_t stop
        cdef int j
        for j in range(first, min(first + STEP_LANES, trail.tile.size)):
            stop = min(start + per_series * steps, trail.end, trail.tile.length[j])
            self.results.note(self.do_series(trail, j, start, stop), trail.tile.feature[j])

    cdef int do_series(self, Trail* trail, int j, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Work out the results of some rows of series j, and return their events."""
        cdef Window window = self.window
        cdef Timeline line = Timeline(
            &window, &self.ticks[trail.tile.first[j]], trail.rows + j, trail.first, trail.tile.size,
            trail.reach, self.period, self.oldest,
        )
        cdef StackTops* tops = <StackTops*>history_of(trail, j)
        cdef Part* older_parts = <Part*>(tops + 1)
        cdef Summary* older_summaries = <Summary*>(older_parts + trail.reach + 1)
        cdef Stacks stacks = tops.of_parts  # These two copies can stay in registers.
        cdef Part part, newer = tops.newer_part
        cdef Summary summary
        cdef bint may_jump = window.scale and not window.epsilon and window.quantity == SCORES
        cdef double x, result, largest = 0
        cdef Py_ssize_t row
        cdef int events = 0
        for row in range(start, stop):
            part, x = window_of(&line, &stacks, &newer, older_parts, row), value_at(&line, row)
            largest = greater(fabs(x), largest)
            if window.quantity == SCORES and not is_finite(x):
                result = x
            elif part.count < window.min_periods:
                result = NAN
            else:
                if is_in_range(part):
                    summary = summary_of(part, 0, expanding=False)
                else:
                    summary = window_of(
                        &line, &tops.of_summaries, &tops.newer_summary, older_summaries, row
                    )
                    set_flag(&self.redone, True)
                result = result_of(&window, summary, x)
                if fabs(result) >= window.overflow and window.clip >= window.overflow:
                    events |= (has_spread(summary) or not may_jump) << OVERFLOWED
            trail.results[(row - start) * line.stride + j] = result
        tops.of_parts, tops.newer_part = stacks, newer
        return events | self.events_of(largest)
