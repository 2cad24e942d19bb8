# The job that standardizes each value by a moving window of its series. A series is one feature of
# one group, and a step is one of its examples. An "expanding" window has no length, and holds all
# steps so far, with equal or with exponential weights.
#
# Nothing is ever subtracted from a sum, so a value that has left a window leaves no rounding error
# behind. Instead, a series is cut into *panes* of up to 128 steps, and each window is the merge of
# three parts that lie wholly within it:
#
#      panes  │         │         │         │         │         │
#     window       ├ leaving ─────┼──── carry ────────┼ entering ┤ ← the value
#                  summed ←         whole panes         summed →
#
# That is van Herk's scheme for a running maximum, with Welford's update and Chan's merge. The loops
# sum the entering and leaving parts of 16 panes side by side (window_loops.pyx). The *carry* is the
# whole panes between those. A window of up to 128 steps is one pane long and has no carry, and an
# expanding window has no leaving part. The carry comes from the same scheme one level up, where a
# *cycle* of panes, as many as the carry has, takes the place of a pane (summaries.pxd).
#
# A task takes a tile of series (series_job.pxi), a block of rows at a time. It copies them to a
# *trail*, which keeps the rows that windows still need, so `out` may be the data (trails.pxd). If
# tiles are few, threads share each in stripes, which begin where a cycle does. The places of panes
# and cycles depend on the options alone, so no way of cutting the work changes a bit.
#
# One subclass takes a window that is a duration (time_window_job.pxi), and one a series that comes
# in batches (live_jobs.pxi). fastnorm/_windows/window_options.py says how to add an option.
cimport cython
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy, memset

from ..arrays.block cimport Operand
from ..runtime.atomics cimport set_flag
from ..runtime.job cimport Scratch, active_loops, new_results, new_table
from ..runtime.numpy_api cimport PyArray_NDIM, _import_array, ndarray
from ..runtime.platform cimport (
    BUFFER, EXACT_INTEGERS, STEP_LANES, ceil_div, fill, greater, is_finite, lesser, split_at,
)
from ..scaling.formula cimport overflow_of
from ..scaling.parameters cimport HAS_INFINITY, OVERFLOWED, ROUNDED
from .panes cimport (
    LANE_MULTIPLE, PANE, SCORES, Clock, Panes, Quantity, Upcoming, Window, age_at, current_row,
    is_flat, part_in, time_of,
)
from .series cimport SERIES_TILE, SeriesTile
from .summaries cimport (
    SUMMARY_DOUBLES, Summary, add_pane, carry_from, combined, has_spread, history_size, no_values,
    redo_lane, result_of, set_lane, summary_of_lane,
)
from .trails cimport (
    CACHED_STEPS, CYCLE, LONG_REACH, Trail, copy_to_lanes, history_of, replace_masked, row_of,
    space_for_block,
)

include "moving_window.pxi"
include "series_job.pxi"

cdef enum:
    VALUE_COST = 8  # A value takes as long as so many do in other jobs, so threads pay off sooner.

cdef enum Phase:
    TILES  # A task is a whole tile.
    SUBTOTALS  # A task summarizes some cycles of a shared tile, for an expanding window.
    LEAD_INS  # A task reads what comes before its stripe, while nothing is written yet.
    STRIPES

_import_array()
assert sizeof(Panes) <= 2 * BUFFER * sizeof(double)  # It lies in two of a Scratch's buffers.


cdef inline void clip_results(double* results, Py_ssize_t n, double clip) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n if clip < INFINITY else 0):
        results[i] = lesser(clip, greater(-clip, results[i]))  # In this order NaN stays.


cdef inline bint needs_check(const Panes* panes, const Window* window, int lane) noexcept nogil:
    """Tell whether a lane may have events, or results that are in doubt."""
    return (
        panes.largest_value[lane] >= 2 * EXACT_INTEGERS
        or panes.largest_result[lane] >= window.overflow
    )


cdef class WindowJob(SeriesJob):
    """Writes one Quantity for each value: its score, or its window's center or scale."""

    cdef Window window
    cdef const int64_t[::1] ticks  # for a duration: each example's time, in the order by groups
    cdef double[:, ::1] trails  # for each thread a Trail, and then what that points to
    cdef double[:, ::1] subtotals  # for each cycle of a shared tile, a Summary of each series
    cdef readonly Py_ssize_t striped  # All threads share each of the first so many tiles.
    cdef Py_ssize_t striped_tile, stripes  # of the current phase
    cdef readonly bint redone  # for tests: whether the loops left some result to be redone

    def __init__(
        self, piece, *, series, MovingWindow window not None, int quantity, out, **particulars
    ):
        x, mask = piece.values
        [axis] = piece.examples.axes
        self.take_arrays(x, mask, out, axis, series)
        self.window = window.window
        self.prepare(window, **particulars)
        self.plan(<Quantity>quantity, piece.threads)

    def prepare(self, MovingWindow options, ticks=None, rate=None):
        """Take the arguments of this kind of job. A half-life in time has a rate for one tick."""
        if ticks is not None:
            self.take_ticks(ticks)
            self.window.is_timed, self.window.rate = True, rate

    cdef int take_ticks(self, ticks) except -1:
        if len(ticks) != self.examples:
            raise ValueError("expected a time for each example")
        self.ticks = ticks
        return 0

    cdef int plan(self, Quantity quantity, threads) except -1:
        cdef Trail trail
        cdef Py_ssize_t groups, trail_size = 0, subtotals = 0
        self.window.quantity, self.window.overflow = quantity, overflow_of(self.out)
        if quantity != SCORES:
            self.window.clip = INFINITY
        self.results, self.writes = new_results(self.features.size, False), True
        self.choose_threads(VALUE_COST * self.examples * self.features.size, threads)
        self.cut_tiles(self.widest_tile())
        for groups in range(self.tiles // self.feature_tiles):  # Their first tile is the widest.
            trail_size = max(trail_size, self.open_trail(&trail, groups * self.feature_tiles))
        while self.striped < self.tiles and self.threads > 1:
            self.open_tile(&trail.tile, self.striped)
            if self.stripes_of(&trail.tile) < 2:
                break
            subtotals = max(subtotals, trail.tile.longest // self.cycle_steps() * trail.tile.size)
            self.striped += 1
        if not self.striped:
            self.threads = min(self.threads, self.tiles)
        if subtotals and not self.window.length:
            self.subtotals = new_table(subtotals, SUMMARY_DOUBLES)
        self.trails = new_table(self.threads, trail_size)
        return 0

    cdef Py_ssize_t reach_in(self, Py_ssize_t examples) noexcept nogil:
        """Return how many earlier rows a trail must keep. A window or a lag that is longer than the
        series and its last pane needs none."""
        cdef Py_ssize_t length = self.window.length, beyond = examples + 2 * PANE
        if self.window.lag >= beyond:
            return 0
        return self.window.lag + (length if length < beyond else 0)

    cdef Py_ssize_t history_for(self, Py_ssize_t examples) noexcept nogil:
        return history_size(&self.window, examples)

    cdef Py_ssize_t cycle_steps(self) noexcept nogil:
        return self.window.pane * self.window.cycle

    cdef Py_ssize_t stripes_of(self, const SeriesTile* tile) noexcept nogil:
        """Return 1, unless the tile is so much of the work that other threads would wait for it."""
        if 4 * self.threads * VALUE_COST * tile.size * tile.longest <= self.size:
            return 1
        cdef Py_ssize_t shortest = self.cycle_steps() + self.window.origin + self.window.lag
        return min(self.threads, tile.longest // shortest)

    cdef int widest_tile(self) noexcept:
        cdef Py_ssize_t longest = self.lengths[0] if self.is_grouped else self.examples
        if not self.has_order and not self.has_close_features():  # Each series lies on its own.
            return 1 if longest >= STEP_LANES * PANE else STEP_LANES
        if self.reach_in(longest) > LONG_REACH:
            return STEP_LANES
        has_several = self.is_grouped and len(self.lengths) > 1
        if has_several or longest >= self.threads * self.cycle_steps():
            return SERIES_TILE
        # The series are too short for stripes, so each thread needs a tile.
        cdef Py_ssize_t vectors = ceil_div(self.features.size, self.threads * STEP_LANES)
        return min(<Py_ssize_t>SERIES_TILE, vectors * STEP_LANES)

    cdef Py_ssize_t open_trail(
        self, Trail* trail, Py_ssize_t tile, double* memory=NULL
    ) noexcept nogil:
        """Plan the trail of a tile, and return the doubles that it takes with all its arrays. Given
        `memory` of that size, which begins with the Trail, it puts the arrays there."""
        self.open_tile(&trail.tile, tile)
        cdef Py_ssize_t series = trail.tile.size, longest = trail.tile.longest
        cdef Py_ssize_t needed, pane = self.window.pane
        trail.lanes, trail.steps = max(1, STEP_LANES // series), pane
        if not self.window.has_carry:  # A lane can then take several panes.
            needed = ceil_div(longest - self.window.origin, pane * trail.lanes)
            trail.steps *= max(1, min(needed, CACHED_STEPS // pane))
        trail.reach = self.reach_in(longest)
        trail.history_size = self.history_for(longest)
        cdef Py_ssize_t earlier_rows = min(2 * trail.reach, longest)
        trail.capacity = earlier_rows + trail.lanes * trail.steps
        cdef Py_ssize_t block = PANE * max(series, <Py_ssize_t>STEP_LANES)
        cdef Py_ssize_t rows_at = ceil_div(sizeof(Trail), sizeof(double))
        cdef Py_ssize_t results_at = rows_at + earlier_rows * series + block
        cdef Py_ssize_t histories_at = results_at + (block if self.mask == NULL else 3 * block)
        if memory != NULL:
            trail.rows, trail.results = memory + rows_at, memory + results_at
            trail.originals, trail.mask = trail.results + block, trail.results + 2 * block
            trail.histories = <Summary*>(memory + histories_at)
        return histories_at + series * trail.history_size * SUMMARY_DOUBLES

    cdef void run_phases(self) noexcept nogil:
        cdef SeriesTile tile
        cdef Py_ssize_t index
        for index in range(self.striped):
            self.open_tile(&tile, index)
            self.striped_tile, self.stripes = index, self.stripes_of(&tile)
            if not self.window.length:
                self.run_phase(SUBTOTALS, self.stripes)
            self.run_phase(LEAD_INS, self.stripes)
            self.run_phase(STRIPES, self.stripes)
        self.run_phase(TILES, self.tiles - self.striped)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* scratch = self.scratch_of(worker)
        cdef double* memory = &self.trails[worker if self.phase == TILES else task, 0]
        cdef Trail* trail = <Trail*>memory
        cdef Py_ssize_t start, stop
        if self.phase == TILES:
            self.open_trail(trail, self.striped + task, memory)
            self.begin_at(scratch, trail, 0)
            self.do_rows(scratch, trail, 0, trail.tile.longest, writing=True)
        elif self.phase == SUBTOTALS:
            self.open_trail(trail, self.striped_tile, memory)
            self.find_subtotals(scratch, trail, task)
        elif self.phase == LEAD_INS:
            self.open_trail(trail, self.striped_tile, memory)
            self.lead_in(scratch, trail, self.stripe_start(trail, task))
        else:
            start, stop = self.stripe_start(trail, task), self.stripe_start(trail, task + 1)
            self.do_rows(scratch, trail, start, stop, writing=True)

    cdef Py_ssize_t stripe_start(self, const Trail* trail, Py_ssize_t stripe) noexcept nogil:
        cdef Py_ssize_t steps = self.cycle_steps(), origin = self.window.origin
        cdef Py_ssize_t cycles = ceil_div(trail.tile.longest - origin, steps)
        cdef Py_ssize_t start = origin + split_at(cycles, self.stripes, stripe) * steps
        return min(start, trail.tile.longest) if stripe else 0

    cdef Summary* subtotal(self, const Trail* trail, Py_ssize_t cycle, int j) noexcept nogil:
        return <Summary*>&self.subtotals[cycle * trail.tile.size + j, 0]

    cdef void find_subtotals(self, Scratch* scratch, Trail* trail, Py_ssize_t task) noexcept nogil:
        """Summarize a share of the cycles before the last stripe, each on its own."""
        cdef Py_ssize_t cycle, steps = self.cycle_steps()
        cdef Py_ssize_t cycles = self.stripe_start(trail, self.stripes - 1) // steps
        cdef Py_ssize_t first = split_at(cycles, self.stripes, task)
        cdef int j
        self.begin_at(scratch, trail, first * steps)
        for cycle in range(first, split_at(cycles, self.stripes, task + 1)):
            memset(trail.histories, 0, trail.tile.size * trail.history_size * sizeof(Summary))
            self.do_rows(scratch, trail, cycle * steps, (cycle + 1) * steps, writing=False)
            for j in range(trail.tile.size):
                self.subtotal(trail, cycle, j)[0] = history_of(trail, j)[1]

    cdef void lead_in(self, Scratch* scratch, Trail* trail, Py_ssize_t start) noexcept nogil:
        """Bring the trail and the histories to where a single thread would have them."""
        cdef Py_ssize_t cycle, steps = self.cycle_steps()
        cdef Summary* history
        cdef Summary* subtotal
        cdef int j
        self.begin_at(scratch, trail, start)
        if not self.window.length:
            for cycle in range(start // steps):
                for j in range(trail.tile.size):
                    history, subtotal = history_of(trail, j), self.subtotal(trail, cycle, j)
                    history[1] = combined(&self.window, history[1], subtotal[0])
        elif start and self.window.has_carry:
            self.do_rows(scratch, trail, start - steps, start, writing=False)

    cdef void open_histories(self, Trail* trail) noexcept nogil:
        memset(trail.histories, 0, trail.tile.size * trail.history_size * sizeof(Summary))

    cdef void begin_at(self, Scratch* scratch, Trail* trail, Py_ssize_t start) noexcept nogil:
        """Open the histories, and load the rows that are within reach of `start`."""
        self.open_histories(trail)
        trail.first = trail.end = max(0, start - trail.reach)
        while trail.end < start:
            self.load(scratch, trail, min(start - trail.end, trail.lanes * trail.steps))

    cdef void load(self, Scratch* scratch, Trail* trail, Py_ssize_t rows) noexcept nogil:
        """Add at most a block to the trail, with NaN under the mask."""
        cdef double* values = space_for_block(trail)
        if self.mask == NULL:
            self.read_rows(scratch, self.data, &trail.tile, trail.end, rows, values)
        else:
            self.read_rows(scratch, self.data, &trail.tile, trail.end, rows, trail.originals)
            self.read_rows(scratch, self.mask, &trail.tile, trail.end, rows, trail.mask)
            replace_masked(values, trail.originals, trail.mask, NULL, rows * trail.tile.size)
        trail.end += rows

    cdef void do_rows(
        self, Scratch* scratch, Trail* trail, Py_ssize_t start, Py_ssize_t stop, bint writing
    ) noexcept nogil:
        """Add some rows to the histories, and if `writing` write their results."""
        cdef Py_ssize_t rows, steps, beyond, series = trail.tile.size
        cdef int per_series, vector, first
        while start < stop:
            rows = min(stop - start, trail.lanes * trail.steps)
            if start < self.window.origin:
                rows = min(rows, self.window.origin - start)
            if start == trail.end:
                self.load(scratch, trail, rows)
            if start < self.window.origin:
                self.leave_missing(trail, start, rows)
            else:
                steps, per_series = min(rows, trail.steps), ceil_div(rows, trail.steps)
                # The last lane may go past the rows.
                beyond = start + per_series * steps - trail.end
                fill(row_of(trail, trail.end), beyond * series, NAN)
                for vector in range(ceil_div(series, STEP_LANES)):
                    first = vector * STEP_LANES
                    self.do_lanes(scratch, trail, start, steps, first, per_series, writing)
            if writing:
                self.write_block(scratch, trail, start, rows)
            start += rows

    cdef void leave_missing(self, Trail* trail, Py_ssize_t start, Py_ssize_t rows) noexcept nogil:
        """Set the results of rows that have too few examples before them."""
        cdef const double* x = row_of(trail, start)
        cdef Py_ssize_t i, series = trail.tile.size
        fill(trail.results, rows * series, NAN)
        for i in range(rows * series):
            if fabs(x[i]) >= 2 * EXACT_INTEGERS:
                self.results.note(self.events_of(fabs(x[i])), trail.tile.feature[i % series])
                if self.window.quantity == SCORES and not is_finite(x[i]):
                    trail.results[i] = x[i]

    cdef int events_of(self, double largest) noexcept nogil:
        """Return the events of values up to this magnitude. Python judges if a rounding shows."""
        if self.data.kind in b"iu":
            return (largest >= 2 * EXACT_INTEGERS) << ROUNDED
        return (largest == INFINITY) << HAS_INFINITY

    cdef void write_block(
        self, Scratch* scratch, Trail* trail, Py_ssize_t start, Py_ssize_t rows
    ) noexcept nogil:
        cdef Py_ssize_t n = rows * trail.tile.size
        cdef double* results = trail.results
        clip_results(results, n, self.window.clip)
        if self.mask != NULL and self.window.quantity == SCORES:
            replace_masked(results, results, trail.mask, trail.originals, n)
        self.write_rows(scratch, &trail.tile, start, rows, results)

    cdef void do_lanes(
        self, Scratch* scratch, Trail* trail, Py_ssize_t start, Py_ssize_t steps, int first,
        int per_series, bint writing,
    ) noexcept nogil:
        """Call the loops once, on a block's series from `first` on."""
        cdef const Window* window = &self.window
        cdef Panes* panes = <Panes*>scratch.buffers.values  # It goes on into the next buffer.
        cdef Summary carries[STEP_LANES]
        cdef Summary summaries[PANE]
        cdef Summary carry
        cdef Summary* history
        cdef Clock clock
        cdef int j, k, lane, events, series = min(trail.tile.size - first, <int>STEP_LANES)
        cdef Py_ssize_t time, place, rows, leaving
        cdef Py_ssize_t oldest = start - window.lag - window.length + 1
        panes.lanes = ceil_div(per_series * series, LANE_MULTIPLE) * LANE_MULTIPLE
        panes.length = steps
        copy_to_lanes(panes.values[0], trail, start - window.lag, steps, first, per_series)
        if window.is_timed:
            self.time_lanes(panes, trail, start, first, series)
        elif not window.length:
            fill(panes.leaving[0], STEP_LANES, window.decay)
        if window.length or not writing or start + steps < trail.tile.longest:
            active_loops().measure_panes(panes, window)

        # Each pane gets its carry from the history, and is then added to that.
        memset(&panes.carry, 0, sizeof(panes.carry))
        for k in range(per_series if window.has_carry else 0):
            time = start + k * steps
            place = time // window.pane % window.cycle
            for j in range(series):
                lane, history = k * series + j, history_of(trail, first + j)
                clock = self.clock_at(trail, first + j, time)
                if writing:
                    carries[lane] = carry_from(window, history, place)
                    set_lane(&panes.carry, lane, window, carries[lane], time_of(clock, -1))
                if time + steps < trail.tile.longest:
                    add_pane(window, history, place, summary_of_lane(window, panes, lane, clock))
        if not writing:
            return

        leaving = ceil_div(steps, window.pane) * window.pane + window.rest - 1
        panes.has_leaving = window.length and oldest + (per_series - 1) * steps + leaving > 0
        if panes.has_leaving:
            copy_to_lanes(panes.leaving[0], trail, oldest, leaving, first, per_series)
        if window.lag:
            copy_to_lanes(panes.values[<int>PANE], trail, start, steps, first, per_series)
        panes.data = self.upcoming(self.data, trail, first, start + per_series * steps, per_series)
        panes.out = self.upcoming(self.out, trail, first, start, per_series)
        active_loops().write_panes(panes, window)
        for lane in range(per_series * series):
            if not needs_check(panes, window, lane):
                continue
            j, time = first + lane % series, start + lane // series * steps
            if panes.largest_result[lane] >= window.overflow:
                carry = carries[lane] if window.has_carry else no_values()
                redo_lane(summaries, window, panes, lane, carry, self.clock_at(trail, j, time))
            rows = min(steps, trail.tile.length[j] - time)
            events = self.check_lane(panes, lane, rows, summaries)
            self.results.note(events, trail.tile.feature[j])
        active_loops().move_lanes(
            panes.results[0], trail.results + first, trail.tile.size, steps, series, per_series,
            steps, False,
        )

    @cython.final
    cdef inline Clock clock_at(self, const Trail* trail, int j, Py_ssize_t row) noexcept nogil:
        """Return the clock of the lane that begins at this row of series j."""
        cdef const int64_t* ticks = NULL
        if self.window.is_timed:
            ticks = &self.ticks[trail.tile.first[j]]
        return Clock(ticks, row - self.window.lag, trail.tile.length[j] - 1)

    cdef void time_lanes(
        self, Panes* panes, const Trail* trail, Py_ssize_t start, int first, int series
    ) noexcept nogil:
        """Work out what each step leaves of the earlier weights, from the time that it took."""
        cdef Py_ssize_t begin, end, steps = panes.length
        cdef double* decay = panes.results[0]  # That is free until the results are worked out.
        cdef Clock clock, previous = Clock(NULL, 0, 0)
        cdef int lane
        for lane in range(panes.lanes):
            clock = self.clock_at(trail, first + lane % series, start + lane // series * steps)
            if clock.ticks == previous.ticks and clock.first == previous.first:
                memcpy(decay, decay - steps, steps * sizeof(double))  # Features share their times.
            else:
                # No time passes up to the series' first row, or after its last.
                begin, end = max(0, 1 - clock.first), min(steps, clock.last + 1 - clock.first)
                fill(decay, steps if end - begin < steps else 0, 1)
                if begin < end:
                    active_loops().find_decay(
                        decay + begin, clock.ticks + clock.first + begin - 1, end - begin,
                        self.window.rate,
                    )
            decay, previous = decay + steps, clock
        active_loops().move_lanes(
            panes.leaving[0], panes.results[0], 1, steps, 1, panes.lanes, steps, True
        )

    cdef Upcoming upcoming(
        self, const Operand* array, const Trail* trail, int j, Py_ssize_t row, int per_series
    ) noexcept nogil:
        """Say what to prefetch for the block that begins at this row of series j."""
        cdef int role = array.role
        cdef Py_ssize_t stride = self.example_stride[role] if trail.tile.is_regular else 0
        cdef Py_ssize_t offset = trail.tile.offset[role][j] + row * stride
        return Upcoming(<uintptr_t>array.data + offset, per_series * stride)

    cdef int check_lane(
        self, Panes* panes, int lane, Py_ssize_t steps, const Summary* summaries
    ) noexcept nogil:
        """Redo those of a lane's first so many results that are in doubt, and return its events.
        The summaries of their windows are read only if its largest result overflows."""
        cdef const Window* window = &self.window
        cdef bint expanding = not window.length
        # A jump from a flat window then gives an infinite score, which is no overflow.
        cdef bint may_jump = window.scale and not window.epsilon
        cdef int events = self.events_of(panes.largest_value[lane])
        cdef Py_ssize_t i
        cdef double x
        if panes.largest_result[lane] < window.overflow:
            return events
        for i in range(steps):
            x = panes.values[current_row(window) + i][lane]
            if window.quantity == SCORES and not is_finite(x):
                continue
            # The other results stay, or their last bits would depend on later values.
            if fabs(panes.results[i][lane]) == INFINITY:
                if may_jump and is_flat(
                    part_in(&panes.steps[i], lane, expanding), window.ddof, expanding
                ):
                    continue
                set_flag(&self.redone, True)
                panes.results[i][lane] = result_of(window, summaries[i], x)
                if may_jump and not has_spread(summaries[i]):
                    continue
            if fabs(panes.results[i][lane]) >= window.overflow and window.clip >= window.overflow:
                events |= 1 << OVERFLOWED
        return events


include "time_window_job.pxi"
include "live_jobs.pxi"
