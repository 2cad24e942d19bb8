# The rounds that take the moments of cells, by the shifted-data algorithm. A cell's values come in
# any order, so they cannot be summed pairwise or around a running mean. The sums are compensated
# instead, at least every few terms. If they show that some cell's shift was poor, its mean is the
# shift of another round.
from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..arrays.dense cimport DenseJob
from ..arrays.table_views cimport set_column
from ..runtime.atomics cimport set_flag
from ..runtime.job cimport MAX_TASKS, new_aligned_table, new_table
from ..runtime.numpy_api cimport _import_array, plain_table
from ..runtime.platform cimport ceil_div, greater, is_finite, is_safe, lesser, split_at
from ..scaling.careful_moments cimport unit_exponent
from ..scaling.moments cimport (
    MOMENTS, Moments, Pair, cancels_little, exponent_of, no_moments, plus, plus_pair, scaled,
    set_m2, two_sum,
)

cdef enum:
    MAX_ROUNDS = 6  # two are usual, and the limits of float64 need up to two more

# The phases of a round.
cdef enum:
    CLEAR
    ACCUMULATE
    CONCLUDE

_import_array()


cdef inline void add_cell(Cell* cell, const Cell* more) noexcept nogil:
    add_to_totals(cell, more.total[0], more.total[1])
    add_to_totals(cell, more.lost[0], more.lost[1])
    cell.low, cell.high = lesser(more.low, cell.low), greater(more.high, cell.high)
    cell.count, cell.missing = cell.count + more.count, cell.missing + more.missing


cdef inline void add_extra(Extra* extra, const Extra* more) noexcept nogil:
    extra.weight = plus_pair(extra.weight, more.weight)
    extra.missing_weight = plus_pair(extra.missing_weight, more.missing_weight)
    extra.weighted_count += more.weighted_count


cdef inline Extra no_extra() noexcept nogil:
    return Extra(weight=Pair(0, 0), missing_weight=Pair(0, 0), weighted_count=0)


cdef inline Cell* cell_at(CellJob job, Py_ssize_t stripe, Py_ssize_t at) noexcept nogil:
    return <Cell*>&job.cell_rows[stripe * job.cells + at, 0]


cdef inline Extra* extra_at(CellJob job, Py_ssize_t stripe, Py_ssize_t at) noexcept nogil:
    """NULL if the job has none."""
    if job.extra_rows.shape[0] == 0:
        return NULL
    return <Extra*>&job.extra_rows[stripe * job.cells + at, 0]


cdef class CellJob(DenseJob):
    """Leaves the moments of each cell in a table. The examples are cut into stripes, each with its
    own copy of the cells. A stripe may be several tasks, which then touch different cells."""

    cdef int allocate(self, Py_ssize_t cells, Py_ssize_t stripes, weights, bint sums) except -1:
        """`weights` has one for each example, or is None."""
        self.cells, self.stripes, self.tasks_per_stripe, self.sums = cells, stripes, 1, sums
        self.feature_step = 1
        self.table = new_table(MOMENTS, cells)
        self.table_view = self.table
        self.cell_rows = new_aligned_table(stripes * cells, sizeof(Cell) // sizeof(double))
        cdef Py_ssize_t extras = 0 if weights is None else stripes * cells
        self.extra_rows = new_table(extras, sizeof(Extra) // sizeof(double))
        cdef double[:, ::1] rows = new_table(2, cells)
        self.shifts, self.units, self.infinities = rows[0], rows[1], bytearray(cells)
        self.shifts[:], self.units[:] = 0, 1
        self.round = UNSHIFTED if sums else ONLY_EXTREMES
        self.example_weights, self.weight_unit, self.totals = None, 1, None
        if weights is not None:
            self.example_weights = weights = plain_table(weights).ravel()
            self.weight_unit = ldexp(1, -unit_exponent(weights.max()))
            self.round, self.sums = WITH_CARE, True
        return 0

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t cell_tasks = min(ceil_div(self.cells, 4096), <Py_ssize_t>MAX_TASKS)
        cdef int _round
        for _round in range(MAX_ROUNDS):
            self.unsound = self.round == ROUGH
            self.run_phase(CLEAR, cell_tasks)
            self.run_phase(ACCUMULATE, self.stripes * self.tasks_per_stripe)
            self.run_phase(CONCLUDE, cell_tasks)
            if not self.unsound:
                return
            self.round = WITH_CARE if self.rescaled or self.round == WITH_CARE else SHIFTED

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Targets to
        cdef Py_ssize_t at, stripe = task // self.tasks_per_stripe
        if self.phase == ACCUMULATE:
            to = Targets(
                cells=cell_at(self, stripe, 0), extras=extra_at(self, stripe, 0),
                shifts=&self.shifts[0], units=&self.units[0], weights=NULL,
                weight_unit=self.weight_unit, infinities=&self.infinities[0],
            )
            if self.example_weights is not None:
                to.weights = &self.example_weights[0]
            self.accumulate(&to, stripe, task % self.tasks_per_stripe, worker)
            return
        for at in range(
            split_at(self.cells, self.tasks, task), split_at(self.cells, self.tasks, task + 1)
        ):
            if self.phase == CLEAR:
                self.clear(at)
            else:
                self.conclude(at)

    cdef void accumulate(
        self, const Targets* to, Py_ssize_t stripe, Py_ssize_t task, int worker
    ) noexcept nogil:
        """Call `add_value` for the values of one of a stripe's tasks."""

    cdef void clear(self, Py_ssize_t at) noexcept nogil:
        cdef Py_ssize_t stripe
        cdef Cell* cell
        for stripe in range(self.stripes):
            cell = cell_at(self, stripe, at)
            memset(cell, 0, sizeof(Cell))
            cell.low, cell.high = INFINITY, -INFINITY
            if self.extra_rows.shape[0]:
                extra_at(self, stripe, at)[0] = no_extra()

    cdef void add_zeros(self, Cell* cell, Extra* extra, Py_ssize_t at) noexcept nogil:
        """Add the zeros that sparse data does not store: one for each example not yet met."""
        cdef Py_ssize_t group = at // (self.cells // self.totals.shape[0])
        cdef const Total* total = <Total*>&self.totals[group, 0]
        cdef double count = total.examples - cell.count - cell.missing, weight = count
        cdef double shift = self.shifts[at]
        cdef Pair left
        if self.example_weights is not None:
            left = plus_pair(extra.weight, extra.missing_weight)
            left = plus_pair(total.weight, Pair(-left.value, -left.remainder))
            weight = left.value if extra.weighted_count < total.weighted_count else 0.0
            extra.weight = plus(extra.weight, max(weight, 0.0))
        cell.count += <int64_t>count
        if weight > 0:
            cell.low, cell.high = lesser(0, cell.low), greater(0, cell.high)
            add_to_totals(cell, -weight * shift, weight * shift * shift)

    cdef void conclude(self, Py_ssize_t column) noexcept nogil:
        """Add up a cell's stripes and write its moments. If they cannot be trusted, also give it a
        better shift or unit, and ask for another round."""
        cdef Py_ssize_t at = column
        if self.feature_step > 1:
            at = column % self.features.size * self.feature_step + column // self.features.size
        cdef Cell cell = cell_at(self, 0, at)[0]
        cdef Extra extra = no_extra()
        cdef Py_ssize_t stripe
        carry_over(&cell)
        for stripe in range(self.stripes):
            if stripe:
                add_cell(&cell, cell_at(self, stripe, at))
            if self.extra_rows.shape[0]:
                add_extra(&extra, extra_at(self, stripe, at))
        if self.totals is not None:
            self.add_zeros(&cell, &extra, at)

        cdef Moments m = no_moments()
        cdef bint weighted = self.example_weights is not None
        cdef Pair weight = extra.weight if weighted else Pair(cell.count, 0)
        cdef double offset = cell.total[0] + cell.lost[0], move, unit = self.units[at]
        cdef Pair squares = two_sum(cell.total[1], cell.lost[1])
        cdef int of_weights = 1 - exponent_of(self.weight_unit) if weighted else 0
        m.count, m.weight = cell.count, weight if of_weights == 0 else scaled(weight, of_weights)
        m.low, m.high = cell.low + 0.0, cell.high + 0.0
        m.positive_infinities = self.infinities[at]
        if self.round == ROUGH:
            self.shifts[at] = offset / cell.count if is_finite(offset / cell.count) else 0.0
            return
        if self.sums and cell.low == cell.high:
            m.mean.value = m.low
        elif self.sums and cell.low < cell.high:
            move = offset / weight.value
            m.mean, m.m2 = two_sum(self.shifts[at], move), plus(squares, -offset * move)
            if unit == 1 and not is_safe(squares.value):
                self.units[at] = ldexp(1, -unit_exponent(max(-cell.low, cell.high)))
                self.shifts[at] = 0
                set_flag(&self.rescaled, True)
                set_flag(&self.unsound, True)
            elif not cancels_little(offset, move, squares.value):
                self.shifts[at] = m.mean.value
                set_flag(&self.unsound, True)
            if unit != 1 or of_weights:
                m.mean = scaled(m.mean, 1 - exponent_of(unit))
                set_m2(&m, m.m2, 2 * (1 - exponent_of(unit)) + of_weights)
        set_column(self.table_view, column, m)
