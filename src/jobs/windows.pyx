# The job that standardizes each value by a window of its series.
#
# A task copies a tile's rows to a trail, a block at a time, and writes their results. The trail
# keeps the rows that windows still need, so `out` may be the data. Panes lie at fixed places in a
# series, so no way of cutting tiles, blocks and stripes changes a bit.
cimport cython
from libc.math cimport INFINITY, NAN, fabs
from libc.string cimport memcpy, memmove, memset

from ..common.block cimport is_wide_integer
from ..common.formula cimport overflow_of
from ..common.panes cimport LANE_MULTIPLE, PANE, SCORES, Lanes, Panes, Quantity, Window
from ..common.parameters cimport HELD_INFINITY, OVERFLOWED, ROUNDED
from ..common.platform cimport EXACT_INTEGERS, VECTOR, ceil_div, fill, is_finite, split_at
from .arrays cimport _import_array, ndarray
from .job cimport Scratch, new_results, new_table
from .series cimport SERIES_TILE, SeriesJob, SeriesTile
from .summaries cimport (
    Summary, add_pane, carry_from, history_size, joined, redo_lane, set_lane, summary_of_lane,
)
from .views cimport borrow_table

cdef enum:
    CYCLE = 64  # panes of an endless window, between the places where a stripe can begin
    LONG_REACH = 2048  # rows of a trail, beyond which a wide tile would crowd the cache
    SUMMARY = 7  # doubles in a Summary, at most

cdef enum Phase:
    TILES  # a task is a tile
    SUBTOTALS  # a task is some cycles of one tile, for an endless window
    RUN_UPS  # a task reads what comes before a stripe, while nothing is written yet
    STRIPES

# How a tile is cut, and where a thread keeps it. The trail holds rows `first` to `end`.
cdef struct Walk:
    SeriesTile tile
    Py_ssize_t steps  # of a lane
    int panes  # lanes that a series takes in one block
    Py_ssize_t reach  # the rows before a block that its windows may need
    Py_ssize_t capacity, first, end
    double* trail
    double* results  # these three hold a block; the last two only under a mask
    double* originals
    double* flags
    Summary* histories
    Py_ssize_t history_size

_import_array()


@cython.final
cdef class WindowJob(SeriesJob):
    cdef Window window
    cdef object fading  # which the window points to
    cdef double overflow
    cdef ndarray room, subtotal_room
    cdef double[:, ::1] rooms  # for each thread a Walk, and then what that points to
    cdef double[:, ::1] subtotals  # for each cycle of a striped tile, a Summary of each series
    cdef readonly Py_ssize_t striped  # the first so many tiles are shared by all threads, in turn
    cdef Py_ssize_t striped_tile, stripes
    cdef readonly bint redone  # for tests: whether the loops left some result to `redo_lane`

    def __init__(self, x, *, mask, int axis, series, spec, int quantity, ndarray out, threads):
        cdef Window* w = &self.window
        cdef Walk walk
        cdef Py_ssize_t index, size = 0, subtotals = 0
        self.describe(x, mask, out, axis, series)
        self.fading = spec.fading
        w.length, w.lag, w.pane, w.quantity = spec.length, spec.lag, spec.pane, <Quantity>quantity
        w.min_periods, w.ddof, w.clip, w.scales = spec.min_periods, spec.ddof, spec.clip, spec.scale
        w.fading = &borrow_table(self.fading)[0, 0]
        if not 0 < w.pane <= PANE:
            raise ValueError(f"a pane cannot have {w.pane} steps")
        w.rest, w.cycle = w.length % w.pane, w.length // w.pane - 1 if w.length else CYCLE
        self.results, self.overflow = new_results(self.features, False), overflow_of(self.out)
        self.writes = True
        self.choose_threads(self.examples * self.features, threads)
        self.cut_tiles(self.widest_tile())
        for index in range(0, self.tiles, self.feature_tiles):  # the widest for each set of groups
            size = max(size, self.plan_walk(&walk, index, NULL))
        while self.striped < self.tiles and self.threads > 1:
            self.open_tile(&walk.tile, self.striped)
            if self.stripes_of(&walk.tile) < 2:
                break
            subtotals = max(subtotals, walk.tile.longest // self.stripe_unit() * walk.tile.size)
            self.striped += 1
        if subtotals and not w.length:
            self.subtotal_room = new_table(subtotals, SUMMARY)
            self.subtotals = borrow_table(self.subtotal_room)
        self.room = new_table(self.threads, size)
        self.rooms = borrow_table(self.room)

    cdef Py_ssize_t reach_in(self, Py_ssize_t examples) noexcept nogil:
        """Nothing leaves a window that is longer than the series and its last pane."""
        cdef Py_ssize_t length = self.window.length
        return self.window.lag + (length if length < examples + 2 * PANE else 0)

    cdef Py_ssize_t stripe_unit(self) noexcept nogil:
        """A stripe begins at a multiple of so many examples."""
        return self.window.pane * max(1, self.window.cycle)

    cdef Py_ssize_t stripes_of(self, const SeriesTile* tile) noexcept nogil:
        """One, unless the tile is so much of the work that other threads would wait for it."""
        if 4 * self.threads * tile.size * tile.longest <= self.size:
            return 1
        return min(self.threads, tile.longest // max(self.stripe_unit(), self.window.lag))

    cdef int widest_tile(self) noexcept:
        cdef Py_ssize_t longest = self.examples if self.lengths is None else self.lengths[0]
        cdef Py_ssize_t widest = SERIES_TILE
        if self.order is None and not self.is_across():  # each series is a run of memory
            return 1 if longest >= VECTOR * PANE else VECTOR
        if self.reach_in(longest) > LONG_REACH:
            return VECTOR
        if longest < self.threads * self.stripe_unit() and self.lengths is None:  # so no stripes
            widest = min(widest, ceil_div(self.features, self.threads * VECTOR) * VECTOR)
        return widest

    cdef Py_ssize_t plan_walk(self, Walk* walk, Py_ssize_t index, double* room) noexcept nogil:
        """For a tile. Returns the doubles that it takes in all, and with a `room` points there."""
        self.open_tile(&walk.tile, index)
        cdef Py_ssize_t series = walk.tile.size, longest = walk.tile.longest
        cdef Py_ssize_t pane = self.window.pane
        # The last tile of some groups may be narrower than the others, but takes no more room.
        walk.panes, walk.steps = max(1, VECTOR // series), pane
        if self.window.cycle == 0:
            walk.steps *= min(PANE // pane, ceil_div(longest, pane * walk.panes))
        walk.reach, walk.history_size = self.reach_in(longest), history_size(&self.window, longest)
        walk.capacity = min(2 * walk.reach, longest) + walk.panes * walk.steps
        cdef Py_ssize_t block = PANE * max(series, <Py_ssize_t>VECTOR)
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
        cdef Py_ssize_t unit = self.stripe_unit(), longest = walk.tile.longest
        return min(longest, split_at(ceil_div(longest, unit), self.stripes, stripe) * unit)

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
        elif start and self.window.cycle:
            self.go_through(s, walk, start - unit, start, writing=False)

    cdef void begin_at(self, Scratch* s, Walk* walk, Py_ssize_t start) noexcept nogil:
        """With empty histories, and the rows within reach in the trail."""
        memset(walk.histories, 0, walk.tile.size * walk.history_size * sizeof(Summary))
        walk.first = walk.end = max(0, start - walk.reach)
        while walk.end < start:
            self.load(s, walk, min(start - walk.end, walk.panes * walk.steps))

    cdef void load(self, Scratch* s, Walk* walk, Py_ssize_t rows) noexcept nogil:
        """Add at most a block to the trail, with NaN under the mask."""
        cdef Py_ssize_t i, series = walk.tile.size
        if walk.end - walk.first + walk.panes * walk.steps > walk.capacity:
            memmove(
                walk.trail, row_of(walk, walk.end - walk.reach), walk.reach * series * sizeof(double)
            )
            walk.first = walk.end - walk.reach
        cdef double* values = row_of(walk, walk.end)
        if self.mask == NULL:
            self.fetch(s, self.data, &walk.tile, walk.end, rows, values)
        else:
            self.fetch(s, self.data, &walk.tile, walk.end, rows, walk.originals)
            self.fetch(s, self.mask, &walk.tile, walk.end, rows, walk.flags)
            choose(values, walk.flags, NULL, walk.originals, rows * series)
        walk.end += rows

    cdef void go_through(
        self, Scratch* s, Walk* walk, Py_ssize_t start, Py_ssize_t stop, bint writing
    ) noexcept nogil:
        """Add some rows to the histories, and if `writing` write their results."""
        cdef Py_ssize_t rows, steps, series = walk.tile.size, after
        cdef int panes, vector
        while start < stop:
            rows = min(stop - start, walk.panes * walk.steps)
            steps, panes = min(rows, walk.steps), ceil_div(rows, walk.steps)
            if start == walk.end:
                self.load(s, walk, rows)
            after = start + panes * steps - walk.end  # the last lane may run on past the rows
            fill(row_of(walk, walk.end), after * series, NAN)
            for vector in range(ceil_div(series, VECTOR)):
                self.do_lanes(s, walk, start, steps, vector * VECTOR, panes, writing)
            if writing and self.mask != NULL and self.window.quantity == SCORES:
                choose(walk.results, walk.flags, walk.originals, walk.results, rows * series)
            if writing:
                self.store(s, &walk.tile, start, rows, walk.results)
            start += rows

    cdef void do_lanes(
        self, Scratch* s, Walk* walk, Py_ssize_t start, Py_ssize_t steps, int first, int panes,
        bint writing,
    ) noexcept nogil:
        """One call of the loops, on a block's series from `first` on."""
        cdef const Window* w = &self.window
        cdef Summary carries[VECTOR]
        cdef Summary* history
        cdef Panes p
        cdef int j, lane, pane, series = min(walk.tile.size - first, <int>VECTOR)
        cdef Py_ssize_t time, place, oldest = start - w.lag - w.length + 1
        p.lanes, p.steps = ceil_div(panes * series, LANE_MULTIPLE) * LANE_MULTIPLE, steps
        p.newer, p.entering = <Lanes*>s.buffers.values, s.buffers.results
        p.results, p.leaving = p.entering + PANE * VECTOR, p.entering + 3 * PANE * VECTOR
        p.current = p.entering + 2 * PANE * VECTOR if w.lag else p.entering
        self.fill_lanes(p.entering, walk, start - w.lag, steps, first, panes)
        if w.length or not writing or start + steps < walk.tile.longest:
            self.loops.measure_panes(&p, w)
        memset(&p.carry, 0, sizeof(p.carry))
        memset(carries, 0, sizeof(carries))
        for pane in range(panes if w.cycle else 0):
            time = start + pane * steps
            place = time // w.pane % w.cycle
            for j in range(series):
                lane, history = pane * series + j, walk.histories + (first + j) * walk.history_size
                if writing:
                    carries[lane] = carry_from(w, history, place)
                    set_lane(&p.carry, lane, w, carries[lane], time - 1)
                if time + steps < walk.tile.longest:
                    add_pane(w, history, place, summary_of_lane(w, &p, lane, time))
        if not writing:
            return
        p.leaving_steps = ceil_div(steps, w.pane) * w.pane + w.rest - 1
        if not w.length or oldest + (panes - 1) * steps + p.leaving_steps <= 0:
            p.leaving_steps = 0
        if p.leaving_steps:
            self.fill_lanes(p.leaving, walk, oldest, p.leaving_steps, first, panes)
        if w.lag:
            self.fill_lanes(p.current, walk, start, steps, first, panes)
        self.loops.write_panes(&p, w)
        for lane in range(panes * series):
            if p.largest_value[lane] >= 2 * EXACT_INTEGERS or p.largest_result[lane] >= self.overflow:
                self.check_lane(
                    &p, lane, carries[lane], &walk.tile, first + lane % series,
                    start + lane // series * steps,
                )
        self.loops.move_lanes(
            p.results, walk.results + first, walk.tile.size, steps, series, panes, steps, False
        )

    cdef void fill_lanes(
        self, double* lanes, const Walk* walk, Py_ssize_t start, Py_ssize_t steps, int first,
        int panes,
    ) noexcept nogil:
        """From the trail. Rows before the first are missing, and so are spare lanes."""
        cdef int pane = 0, series = min(walk.tile.size - first, <int>VECTOR)
        cdef Py_ssize_t width = walk.tile.size, before
        if start < 0 or panes * series % LANE_MULTIPLE:
            fill(lanes, steps * VECTOR, NAN)
        while pane < panes and start < 0:
            before = min(steps, -start)
            self.loops.move_lanes(
                lanes + before * VECTOR + pane * series, walk.trail + first, width, steps - before,
                series, 1, 0, True,
            )
            pane, start = pane + 1, start + walk.steps
        if pane < panes:
            self.loops.move_lanes(
                lanes + pane * series, row_of(walk, start) + first, width, steps, series,
                panes - pane, walk.steps, True,
            )

    cdef void check_lane(
        self, Panes* p, int lane, Summary carry, const SeriesTile* tile, int j, Py_ssize_t start
    ) noexcept nogil:
        """Note the events of a lane with large numbers, and redo the results that are infinite."""
        cdef double careful[PANE]
        cdef bint is_redone = False
        cdef double* result
        cdef Py_ssize_t i
        cdef int events = (p.largest_value[lane] == INFINITY) << HELD_INFINITY
        if is_wide_integer(self.data) and p.largest_value[lane] >= 2 * EXACT_INTEGERS:
            events |= 1 << ROUNDED
        if p.largest_result[lane] >= self.overflow:
            for i in range(min(p.steps, tile.length[j] - start)):
                result = p.results + i * VECTOR + lane
                if self.window.quantity == SCORES and not is_finite(p.current[i * VECTOR + lane]):
                    continue
                if fabs(result[0]) == INFINITY:
                    if not is_redone:
                        redo_lane(careful, &self.window, p, lane, carry, start)
                        self.redone = is_redone = True
                    result[0] = careful[i]
                events |= (fabs(result[0]) >= self.overflow) << OVERFLOWED
        self.results.note(events, tile.feature[j])


cdef inline double* row_of(const Walk* walk, Py_ssize_t row) noexcept nogil:
    return walk.trail + (row - walk.first) * walk.tile.size


cdef inline void choose(
    double* to, const double* flags, const double* masked, const double* others, Py_ssize_t n
) noexcept nogil:
    """Take `masked`, or without that NaN, where the flag is set."""
    cdef Py_ssize_t i
    cdef double first, second
    for i in range(n):
        first, second = NAN if masked == NULL else masked[i], others[i]
        to[i] = first if flags[i] != 0 else second
