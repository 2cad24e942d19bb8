# The job that standardizes each value by a window of its series.
#
# A task copies a tile's rows to a trail, a block at a time, and writes their results. The trail
# keeps the rows that windows still need, so `out` may be the data. Panes lie at fixed places in a
# series, so no way of cutting tiles, blocks and stripes changes a bit.
cimport cython
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport uintptr_t
from libc.string cimport memset

from ..arrays.block cimport Operand
from ..arrays.plain_arrays cimport target_for
from ..runtime.atomics cimport set_flag
from ..runtime.job cimport Scratch, new_results, new_table
from ..runtime.numpy_api cimport PyArray_NDIM, _import_array, ndarray
from ..runtime.platform cimport (
    BUFFER, EXACT_INTEGERS, STEP_LANES, ceil_div, fill, is_finite, split_at,
)
from ..scaling.formula cimport overflow_of
from ..scaling.parameters cimport HAS_INFINITY, OVERFLOWED, ROUNDED
from .panes cimport (
    LANE_MULTIPLE, PANE, SCORES, SQUARE_FLOOR, Panes, Quantity, Upcoming, Window, current_row,
    is_flat, state_in,
)
from .series cimport SERIES_TILE, SeriesJob, SeriesTile
from .summaries cimport (
    SUMMARY, Summary, add_pane, carry_from, has_spread, history_size, joined, no_values, redo_lane,
    result_of, set_lane, summary_of_lane,
)
from .trails cimport (
    CACHED_STEPS, CYCLE, LONG_REACH, Walk, choose, clip, fill_lanes, room_for_block, row_of,
)

cdef enum Phase:
    TILES  # a task is a tile
    SUBTOTALS  # a task is some cycles of one tile, for an endless window
    RUN_UPS  # a task reads what comes before a stripe, while nothing is written yet
    STRIPES

_import_array()
assert sizeof(Panes) <= 2 * BUFFER * sizeof(double)  # it lies in two of a Scratch's buffers


@cython.final
cdef class MovingWindow:
    """A WindowSpec as the jobs take it. It never changes, so calls can share it."""

    cdef Window window
    cdef const double[::1] fading

    def __init__(self, spec):
        cdef Window* w = &self.window
        self.fading = spec.fading
        if not 0 < spec.pane <= PANE or self.fading.shape[0] < 64:
            raise ValueError("the pane is out of range, or some factors for fading are missing")
        w.length, w.lag, w.pane, w.fading = spec.length, spec.lag, spec.pane, &self.fading[0]
        w.min_periods, w.ddof, w.scales, w.clip = spec.min_periods, spec.ddof, spec.scale, spec.clip
        w.rest, w.has_carry = w.length % w.pane, w.length != w.pane
        w.cycle = max(1, w.length // w.pane - 1) if w.length else CYCLE
        # With no carry, panes can begin at the first result. 1.1x as fast on 250 x 3,000, by 60.
        w.origin = 0 if w.has_carry else w.lag + spec.min_periods - 1
        w.square_floor, w.epsilon = SQUARE_FLOOR, spec.epsilon
        # Noise reaches several times its standard deviation, so a jump has to be 8 times the noise
        # level. A value that is in its own flat window is never one.
        w.jump_factor = 0.125 if w.lag else 0

    def job_for(self, x, axis, out, dtype, threads):
        """The short cut for the scores of a plain array. None if anything needs Python's checks."""
        cdef ndarray target = target_for(x, out, dtype)
        cdef int rank = 0 if target is None else PyArray_NDIM(target)
        if type(axis) is not int or not -rank <= axis < rank:
            return None
        cdef WindowJob job = WindowJob.__new__(WindowJob)
        job.describe(x, None, target, (<int>axis + rank) % rank, None)
        job.plan(self, SCORES, threads)
        return job


@cython.final
cdef class WindowJob(SeriesJob):
    cdef Window window
    cdef MovingWindow owner  # of what that points to
    cdef ndarray room, subtotal_room
    cdef double[:, ::1] rooms  # for each thread a Walk, and then what that points to
    cdef double[:, ::1] subtotals  # for each cycle of a striped tile, a Summary of each series
    cdef readonly Py_ssize_t striped  # the first so many tiles are shared by all threads, in turn
    cdef Py_ssize_t striped_tile, stripes
    cdef readonly bint redone  # for tests: whether the loops left some result to `redo_lane`

    def __init__(self, piece, *, series, MovingWindow window not None, int quantity, out):
        (x, mask), (axis,) = piece.values, piece.examples.axes
        self.describe(x, mask, out, axis, series)
        self.plan(window, <Quantity>quantity, piece.threads)

    cdef int plan(self, MovingWindow window, Quantity quantity, threads) except -1:
        cdef Window* w = &self.window
        cdef Walk walk
        cdef Py_ssize_t groups, size = 0, subtotals = 0
        self.owner, self.window = window, window.window
        w.quantity, w.overflow = quantity, overflow_of(self.out)
        w.clip = w.clip if quantity == SCORES else INFINITY
        self.results, self.writes = new_results(self.features, False), True
        self.choose_threads(self.examples * self.features, threads)
        self.cut_tiles(self.widest_tile())
        for groups in range(self.tiles // self.feature_tiles):  # their first tile is the widest
            size = max(size, self.plan_walk(&walk, groups * self.feature_tiles, NULL))
        while self.striped < self.tiles and self.threads > 1:
            self.open_tile(&walk.tile, self.striped)
            if self.stripes_of(&walk.tile) < 2:
                break
            subtotals = max(subtotals, walk.tile.longest // self.stripe_unit() * walk.tile.size)
            self.striped += 1
        if not self.striped:
            self.threads = min(self.threads, self.tiles)
        if subtotals and not w.length:
            self.subtotal_room = new_table(subtotals, SUMMARY)
            self.subtotals = self.subtotal_room
        self.room = new_table(self.threads, size)
        self.rooms = self.room
        return 0

    cdef Py_ssize_t reach_in(self, Py_ssize_t examples) noexcept nogil:
        """A window or a lag that is longer than the series and its last pane reaches no row."""
        cdef Py_ssize_t length = self.window.length, beyond = examples + 2 * PANE
        if self.window.lag >= beyond:
            return 0
        return self.window.lag + (length if length < beyond else 0)

    cdef Py_ssize_t stripe_unit(self) noexcept nogil:
        """A stripe begins at a multiple of so many examples."""
        return self.window.pane * self.window.cycle

    cdef Py_ssize_t stripes_of(self, const SeriesTile* tile) noexcept nogil:
        """One, unless the tile is so much of the work that other threads would wait for it."""
        if 4 * self.threads * tile.size * tile.longest <= self.size:
            return 1
        cdef Py_ssize_t shortest = self.stripe_unit() + self.window.origin + self.window.lag
        return min(self.threads, tile.longest // shortest)

    cdef int widest_tile(self) noexcept:
        cdef Py_ssize_t longest = self.lengths[0] if self.is_grouped else self.examples
        cdef Py_ssize_t widest = SERIES_TILE
        if not self.is_indexed and not self.is_across():  # each series is a run of memory
            return 1 if longest >= STEP_LANES * PANE else STEP_LANES
        if self.reach_in(longest) > LONG_REACH:
            return STEP_LANES
        if longest < self.threads * self.stripe_unit() and not self.is_grouped:  # so no stripes
            widest = min(widest, ceil_div(self.features, self.threads * STEP_LANES) * STEP_LANES)
        return widest

    cdef Py_ssize_t plan_walk(self, Walk* walk, Py_ssize_t index, double* room) noexcept nogil:
        """For a tile. Returns the doubles that it takes in all, and with a `room` points there."""
        self.open_tile(&walk.tile, index)
        cdef Py_ssize_t series = walk.tile.size, longest = walk.tile.longest
        cdef Py_ssize_t needed, pane = self.window.pane
        walk.lanes, walk.steps = max(1, STEP_LANES // series), pane
        if not self.window.has_carry:  # a lane can take several panes
            needed = ceil_div(longest - self.window.origin, pane * walk.lanes)
            walk.steps *= max(1, min(needed, CACHED_STEPS // pane))
        walk.reach, walk.history_size = self.reach_in(longest), history_size(&self.window, longest)
        walk.capacity = min(2 * walk.reach, longest) + walk.lanes * walk.steps
        cdef Py_ssize_t block = PANE * max(series, <Py_ssize_t>STEP_LANES)
        cdef Py_ssize_t trail = min(2 * walk.reach, longest) * series + block
        cdef Py_ssize_t blocks = block if self.mask == NULL else 3 * block
        cdef Py_ssize_t own = ceil_div(sizeof(Walk), sizeof(double))
        if room != NULL:
            walk.trail, walk.results = room + own, room + own + trail
            walk.originals, walk.flags = walk.results + block, walk.results + 2 * block
            walk.histories = <Summary*>(walk.results + blocks)
        return own + trail + blocks + series * walk.history_size * SUMMARY

    cdef void run_phases(self) noexcept nogil:
        cdef SeriesTile tile
        cdef Py_ssize_t index
        for index in range(self.striped):
            self.open_tile(&tile, index)
            self.striped_tile, self.stripes = index, self.stripes_of(&tile)
            if not self.window.length:
                self.run_phase(SUBTOTALS, self.stripes)
            self.run_phase(RUN_UPS, self.stripes)
            self.run_phase(STRIPES, self.stripes)
        self.run_phase(TILES, self.tiles - self.striped)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef double* room = &self.rooms[worker if self.phase == TILES else task, 0]
        cdef Walk* walk = <Walk*>room
        if self.phase == TILES:
            self.plan_walk(walk, self.striped + task, room)
            self.begin_at(s, walk, 0)
            self.go_through(s, walk, 0, walk.tile.longest, writing=True)
        elif self.phase == STRIPES:
            self.go_through(
                s, walk, self.stripe_start(walk, task), self.stripe_start(walk, task + 1),
                writing=True,
            )
        else:
            self.plan_walk(walk, self.striped_tile, room)
            if self.phase == SUBTOTALS:
                self.find_subtotals(s, walk, task)
            else:
                self.run_up_to(s, walk, self.stripe_start(walk, task))

    cdef Py_ssize_t stripe_start(self, const Walk* walk, Py_ssize_t stripe) noexcept nogil:
        cdef Py_ssize_t unit = self.stripe_unit(), origin = self.window.origin
        cdef Py_ssize_t units = ceil_div(walk.tile.longest - origin, unit)
        cdef Py_ssize_t start = origin + split_at(units, self.stripes, stripe) * unit
        return min(start, walk.tile.longest) if stripe else 0

    cdef Summary* subtotal(self, const Walk* walk, Py_ssize_t cycle, int j) noexcept nogil:
        return <Summary*>&self.subtotals[cycle * walk.tile.size + j, 0]

    cdef void find_subtotals(self, Scratch* s, Walk* walk, Py_ssize_t task) noexcept nogil:
        """Summarize a share of the cycles before the last stripe, each on its own."""
        cdef Py_ssize_t cycle, unit = self.stripe_unit()
        cdef Py_ssize_t cycles = self.stripe_start(walk, self.stripes - 1) // unit
        cdef Py_ssize_t first = split_at(cycles, self.stripes, task)
        cdef Summary* history
        cdef int j
        self.begin_at(s, walk, first * unit)
        for cycle in range(first, split_at(cycles, self.stripes, task + 1)):
            self.go_through(s, walk, cycle * unit, (cycle + 1) * unit, writing=False)
            for j in range(walk.tile.size):
                history = walk.histories + j * walk.history_size
                self.subtotal(walk, cycle, j)[0], history[1] = history[1], history[0]  # now empty

    cdef void run_up_to(self, Scratch* s, Walk* walk, Py_ssize_t start) noexcept nogil:
        """Bring the trail and the histories to where a single thread would have them."""
        cdef Py_ssize_t cycle, unit = self.stripe_unit()
        cdef Summary* earlier
        cdef int j
        self.begin_at(s, walk, start)
        if not self.window.length:
            for cycle in range(start // unit):
                for j in range(walk.tile.size):
                    earlier = walk.histories + j * walk.history_size + 1
                    earlier[0] = joined(&self.window, earlier[0], self.subtotal(walk, cycle, j)[0])
        elif start and self.window.has_carry:
            self.go_through(s, walk, start - unit, start, writing=False)

    cdef void begin_at(self, Scratch* s, Walk* walk, Py_ssize_t start) noexcept nogil:
        """With empty histories, and the rows within reach in the trail."""
        memset(walk.histories, 0, walk.tile.size * walk.history_size * sizeof(Summary))
        walk.first = walk.end = max(0, start - walk.reach)
        while walk.end < start:
            self.load(s, walk, min(start - walk.end, walk.lanes * walk.steps))

    cdef void load(self, Scratch* s, Walk* walk, Py_ssize_t rows) noexcept nogil:
        """Add at most a block to the trail, with NaN under the mask."""
        cdef double* values = room_for_block(walk)
        if self.mask == NULL:
            self.fetch(s, self.data, &walk.tile, walk.end, rows, values)
        else:
            self.fetch(s, self.data, &walk.tile, walk.end, rows, walk.originals)
            self.fetch(s, self.mask, &walk.tile, walk.end, rows, walk.flags)
            choose(values, walk.flags, NULL, walk.originals, rows * walk.tile.size)
        walk.end += rows

    cdef void go_through(
        self, Scratch* s, Walk* walk, Py_ssize_t start, Py_ssize_t stop, bint writing
    ) noexcept nogil:
        """Add some rows to the histories, and if `writing` write their results."""
        cdef Py_ssize_t rows, steps, series = walk.tile.size, after
        cdef int panes, vector
        while start < stop:
            rows = min(stop - start, walk.lanes * walk.steps)
            if start < self.window.origin:
                rows = min(rows, self.window.origin - start)
            if start == walk.end:
                self.load(s, walk, rows)
            if start < self.window.origin:
                self.leave_missing(walk, start, rows)
            else:
                steps, panes = min(rows, walk.steps), ceil_div(rows, walk.steps)
                after = start + panes * steps - walk.end  # the last lane may run on past the rows
                fill(row_of(walk, walk.end), after * series, NAN)
                for vector in range(ceil_div(series, STEP_LANES)):
                    self.do_lanes(s, walk, start, steps, vector * STEP_LANES, panes, writing)
            if writing:
                self.write_block(s, walk, start, rows)
            start += rows

    cdef void leave_missing(self, Walk* walk, Py_ssize_t start, Py_ssize_t rows) noexcept nogil:
        """The results of rows that have too few examples before them."""
        cdef const double* x = row_of(walk, start)
        cdef Py_ssize_t i, series = walk.tile.size
        fill(walk.results, rows * series, NAN)
        for i in range(rows * series):
            if fabs(x[i]) >= 2 * EXACT_INTEGERS:
                self.results.note(self.events_of(fabs(x[i])), walk.tile.feature[i % series])
                if self.window.quantity == SCORES and not is_finite(x[i]):
                    walk.results[i] = x[i]

    cdef int events_of(self, double largest) noexcept nogil:
        """For values of at most this magnitude. Python judges whether a rounding shows."""
        if self.data.kind in b"iu":
            return (largest >= 2 * EXACT_INTEGERS) << ROUNDED
        return (largest == INFINITY) << HAS_INFINITY

    cdef void write_block(
        self, Scratch* s, Walk* walk, Py_ssize_t start, Py_ssize_t rows
    ) noexcept nogil:
        cdef Py_ssize_t n = rows * walk.tile.size
        if self.window.clip < INFINITY:
            clip(walk.results, n, self.window.clip)
        if self.mask != NULL and self.window.quantity == SCORES:
            choose(walk.results, walk.flags, walk.originals, walk.results, n)
        self.store(s, &walk.tile, start, rows, walk.results)

    cdef void do_lanes(
        self, Scratch* s, Walk* walk, Py_ssize_t start, Py_ssize_t steps, int first, int panes,
        bint writing,
    ) noexcept nogil:
        """One call of the loops, on a block's series from `first` on."""
        cdef const Window* w = &self.window
        cdef Summary carries[STEP_LANES]
        cdef Summary* history
        cdef Panes* p = <Panes*>s.buffers.values  # it runs on into the next buffer
        cdef int j, lane, pane, events, series = min(walk.tile.size - first, <int>STEP_LANES)
        cdef Py_ssize_t time, place, leaving, oldest = start - w.lag - w.length + 1
        p.lanes, p.length = ceil_div(panes * series, LANE_MULTIPLE) * LANE_MULTIPLE, steps
        fill_lanes(p.values[0], walk, start - w.lag, steps, first, panes)
        if w.length or not writing or start + steps < walk.tile.longest:
            self.loops.measure_panes(p, w)
        memset(&p.carry, 0, sizeof(p.carry))
        for pane in range(panes if w.has_carry else 0):
            time = start + pane * steps
            place = time // w.pane % w.cycle
            for j in range(series):
                lane, history = pane * series + j, walk.histories + (first + j) * walk.history_size
                if writing:
                    carries[lane] = carry_from(w, history, place)
                    set_lane(&p.carry, lane, w, carries[lane], time - 1)
                if time + steps < walk.tile.longest:
                    add_pane(w, history, place, summary_of_lane(w, p, lane, time))
        if not writing:
            return
        leaving = ceil_div(steps, w.pane) * w.pane + w.rest - 1
        p.leaves = w.length and oldest + (panes - 1) * steps + leaving > 0
        if p.leaves:
            fill_lanes(p.leaving[0], walk, oldest, leaving, first, panes)
        if w.lag:
            fill_lanes(p.values[current_row(w)], walk, start, steps, first, panes)
        p.data = self.upcoming(self.data, &walk.tile, first, start + panes * steps, panes)
        p.out = self.upcoming(self.out, &walk.tile, first, start, panes)
        self.loops.write_panes(p, w)
        for lane in range(panes * series):
            if p.largest[lane] >= 2 * EXACT_INTEGERS or p.largest_result[lane] >= w.overflow:
                j, time = first + lane % series, start + lane // series * steps
                events = self.check_lane(
                    p, lane, carries[lane] if w.has_carry else no_values(), time,
                    steps=min(steps, walk.tile.length[j] - time),
                )
                self.results.note(events, walk.tile.feature[j])
        self.loops.move_lanes(
            p.results[0], walk.results + first, walk.tile.size, steps, series, panes, steps, False
        )

    cdef Upcoming upcoming(
        self, const Operand* array, const SeriesTile* tile, int j, Py_ssize_t row, int panes
    ) noexcept nogil:
        """Where a block begins in series j. It covers the block if that is dense from there on."""
        cdef Py_ssize_t stride = self.example_stride[<int>array.role] * tile.is_regular
        cdef Py_ssize_t offset = tile.offset[<int>array.role][j] + row * stride
        return Upcoming(<uintptr_t>array.data + offset, panes * stride)

    cdef int check_lane(
        self, Panes* p, int lane, Summary carry, Py_ssize_t start, Py_ssize_t steps
    ) noexcept nogil:
        """Redo those of a lane's first so many results that are in doubt, and return its events."""
        cdef const Window* w = &self.window
        cdef Summary windows[PANE]
        cdef bint is_redone = False, endless = not w.length
        cdef bint may_jump = w.scales and not w.epsilon  # to an infinite score that is no overflow
        cdef Py_ssize_t i
        cdef double x
        cdef int events = self.events_of(p.largest[lane])
        for i in range(steps if p.largest_result[lane] >= w.overflow else 0):
            x = p.values[current_row(w) + i][lane]
            if w.quantity == SCORES and not is_finite(x):
                continue
            if fabs(p.results[i][lane]) == INFINITY:  # the others must not depend on later values
                if may_jump and is_flat(state_in(&p.steps[i], lane, endless), w.ddof, endless):
                    continue
                if not is_redone:
                    redo_lane(windows, w, p, lane, carry, start)
                    is_redone = True
                    set_flag(&self.redone, True)
                p.results[i][lane] = result_of(w, windows[i], x)
                if may_jump and not has_spread(windows[i]):
                    continue
            if fabs(p.results[i][lane]) >= w.overflow and w.clip >= w.overflow:
                events |= 1 << OVERFLOWED
        return events
