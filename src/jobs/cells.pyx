# The rounds that take the moments of cells. A cell's values come in any order, so they cannot be
# summed pairwise or around a running mean. The sums are compensated instead, and if they show
# that some cell's pivot was poor, its mean is the pivot of another round.
from libc.math cimport INFINITY, ldexp
from libc.string cimport memset

from ..common.careful cimport unit_exponent
from ..common.moments cimport (
    MOMENTS, Moments, Pair, exact_sum, exponent_of, no_moments, plus, plus_pair, scaled, set_m2,
    write_moments,
)
from ..common.platform cimport HUGE, TINY, ceil_div, fill, greater, is_finite, lesser, share_start
from .arrays cimport _import_array, aligned_start, ndarray, values_in
from .dense cimport DenseJob
from .job cimport MAX_TASKS, new_table

cdef enum:
    MAX_ROUNDS = 6  # two are usual, and the limits of float64 need up to two more

cdef enum:
    CLEAR
    TALLY
    CONCLUDE

_import_array()


cdef inline void add_cell(Cell* cell, const Cell* more) noexcept nogil:
    add_to_totals(cell, more.total[0], more.total[1])
    cell.lost[0], cell.lost[1] = cell.lost[0] + more.lost[0], cell.lost[1] + more.lost[1]
    cell.low, cell.high = lesser(more.low, cell.low), greater(more.high, cell.high)
    cell.count, cell.missing = cell.count + more.count, cell.missing + more.missing


cdef inline void add_extra(Extra* extra, const Extra* more) noexcept nogil:
    extra.weight = plus_pair(extra.weight, more.weight)
    extra.missing_weight = plus_pair(extra.missing_weight, more.missing_weight)
    extra.weighty += more.weighty
    extra.rounding_low = lesser(more.rounding_low, extra.rounding_low)
    extra.rounding_high = greater(more.rounding_high, extra.rounding_high)


cdef class CellJob(DenseJob):
    """Leaves the moments of each cell in a table. Its tasks are stripes of the examples, each
    shared out in parts that touch different cells."""

    cdef int allocate(
        self, Py_ssize_t cells, Py_ssize_t stripes, ndarray weights, bint sums, bint extras
    ) except -1:
        """The weights are a plain table, or None."""
        cdef ndarray room = new_table(stripes * cells + 1, sizeof(Cell) // sizeof(double))
        cdef ndarray more = new_table(stripes * cells * extras, sizeof(Extra) // sizeof(double))
        cdef ndarray rows = new_table(3, cells)
        self.table, self.memory = new_table(MOMENTS, cells), (room, more, rows, weights)
        self.cells, self.stripes, self.parts, self.sums = cells, stripes, 1, sums
        self.moments, self.pivots = values_in(self.table), values_in(rows)
        self.units = self.pivots + cells
        self.first = Stripe(
            <Cell*>aligned_start(room), NULL,
            self.pivots, self.units, NULL, 1, self.units + cells,
        )
        if extras:
            self.first.extras = <Extra*>values_in(more)
        fill(self.pivots, 3 * cells, 0)
        fill(self.units, cells, 1)
        self.round = AROUND_ZERO if sums else ONLY_EXTREMES
        if weights is not None:
            self.first.weights, self.round, self.sums = values_in(weights), WITH_CARE, True
            self.first.weight_unit = ldexp(1, -unit_exponent(weights.max()))
        return 0

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t shares = min(ceil_div(self.cells, 4096), <Py_ssize_t>MAX_TASKS)
        cdef int _round
        for _round in range(MAX_ROUNDS):
            self.unsound = self.round == ROUGH
            self.run_phase(CLEAR, shares)
            self.run_phase(TALLY, self.stripes * self.parts)
            self.run_phase(CONCLUDE, shares)
            if not self.unsound:
                return
            self.round = WITH_CARE if self.rescaled or self.round == WITH_CARE else AROUND_PIVOTS

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Stripe to = self.first
        cdef Py_ssize_t at, stripe = task // self.parts
        if self.phase == TALLY:
            to.cells += stripe * self.cells
            if to.extras != NULL:
                to.extras += stripe * self.cells
            self.tally(&to, stripe, task % self.parts, worker)
            return
        for at in range(
            share_start(self.cells, self.tasks, task), share_start(self.cells, self.tasks, task + 1)
        ):
            if self.phase == CLEAR:
                self.clear(at)
            else:
                self.conclude(at)

    cdef void tally(
        self, Stripe* to, Py_ssize_t stripe, Py_ssize_t part, int worker
    ) noexcept nogil:
        pass

    cdef void clear(self, Py_ssize_t at) noexcept nogil:
        cdef Py_ssize_t _stripe
        for _stripe in range(self.stripes):
            memset(self.first.cells + at, 0, sizeof(Cell))
            self.first.cells[at].low, self.first.cells[at].high = INFINITY, -INFINITY
            if self.first.extras != NULL:
                self.first.extras[at] = Extra(Pair(0, 0), Pair(0, 0), 0, INFINITY, -INFINITY)
            at += self.cells

    cdef void add_zeros(self, Cell* cell, Extra* extra, Py_ssize_t at) noexcept nogil:
        cdef double count = self.examples - cell.count - cell.missing, weight = count
        cdef Pair left
        if self.first.weights != NULL:
            left = plus_pair(extra.weight, extra.missing_weight)
            left = plus_pair(self.weight, Pair(-left.value, -left.remainder))
            weight = left.value if extra.weighty < self.weighty else 0.0
            extra.weight = plus(extra.weight, max(weight, 0.0))
        cell.count += count
        if weight > 0:
            cell.low, cell.high = lesser(0, cell.low), greater(0, cell.high)
            add_to_totals(
                cell, -weight * self.pivots[at], weight * self.pivots[at] * self.pivots[at]
            )

    cdef void conclude(self, Py_ssize_t at) noexcept nogil:
        cdef Cell cell = self.first.cells[at]
        cdef Extra extra = Extra(Pair(0, 0), Pair(0, 0), 0, INFINITY, -INFINITY)
        cdef Py_ssize_t stripe
        for stripe in range(self.stripes):
            if stripe:
                add_cell(&cell, self.first.cells + stripe * self.cells + at)
            if self.first.extras != NULL:
                add_extra(&extra, self.first.extras + stripe * self.cells + at)
        if self.examples:
            self.add_zeros(&cell, &extra, at)

        cdef Moments m = no_moments()
        cdef Pair weight = Pair(cell.count, 0) if self.first.weights == NULL else extra.weight
        cdef double offset = cell.total[0] + cell.lost[0], move, unit = self.units[at]
        cdef Pair squares = exact_sum(cell.total[1], cell.lost[1])
        cdef int of_weights = 0 if self.first.weights == NULL else 1 - exponent_of(
            self.first.weight_unit
        )
        m.count, m.weight = cell.count, weight if of_weights == 0 else scaled(weight, of_weights)
        m.low, m.high = cell.low + 0.0, cell.high + 0.0
        m.positive_infinities = self.first.infinities[at]
        m.rounding_low, m.rounding_high = extra.rounding_low, extra.rounding_high
        if self.round == ROUGH:
            self.pivots[at] = offset / cell.count if is_finite(offset / cell.count) else 0.0
            return
        if self.sums and cell.low == cell.high:
            m.mean.value = m.low
        elif self.sums and cell.low < cell.high:
            move = offset / weight.value
            m.mean, m.m2 = exact_sum(self.pivots[at], move), plus(squares, -offset * move)
            if unit == 1 and not TINY < squares.value < HUGE:
                self.units[at] = ldexp(1, -unit_exponent(max(-cell.low, cell.high)))
                self.pivots[at], self.unsound, self.rescaled = 0, True, True
            elif not 2 * offset * move <= squares.value:  # it would cancel more than a bit
                self.pivots[at], self.unsound = m.mean.value, True
            if unit != 1 or of_weights:
                m.mean = scaled(m.mean, 1 - exponent_of(unit))
                set_m2(&m, m.m2, 2 * (1 - exponent_of(unit)) + of_weights)
        write_moments(m, self.moments + at, self.cells)
