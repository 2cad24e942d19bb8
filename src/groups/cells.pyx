# Takes the moments of cells (see cells.pxd) by the shifted-data algorithm. A cell's values come in
# any order, so they cannot be summed pairwise or around a running mean. The sums are compensated
# instead, at least every few terms. If they show that a cell's shift was far from its mean, that
# mean is the shift of another pass.
from libc.math cimport INFINITY, ldexp
from libc.string cimport memset

from ..arrays.table_views cimport set_column
from ..runtime.atomics cimport set_flag
from ..runtime.job cimport MAX_TASKS, Job, new_aligned_table, new_table
from ..runtime.numpy_api cimport _import_array, plain_table
from ..runtime.platform cimport ceil_div, greater, is_finite, is_safe, lesser, split_at
from ..scaling.careful_moments cimport unit_exponent
from ..scaling.moments cimport (
    MOMENTS, Moments, Pair, cancels_little, exponent_of, no_moments, plus, plus_pair, scaled,
    set_m2, two_sum,
)

cdef enum:
    MAX_PASSES = 6  # two are usual, and values near the limits of float64 need up to two more

# The phases of a pass.
cdef enum:
    CLEAR
    ACCUMULATE
    CONCLUDE

_import_array()


cdef class CellJob(Job):
    """Leaves the moments of each cell in a table. The examples are cut into stripes, each with its
    own copy of the cells. A stripe may be several tasks, which then touch different cells."""

    cdef int allocate(self, Py_ssize_t features, Py_ssize_t stripes, weights, bint sums) except -1:
        """Make the cells, once `groups` is set. `weights` has one for each example, or is None."""
        self.cells, self.stripes = self.groups * features, stripes
        self.table_view = self.table = new_table(MOMENTS, self.cells)
        self.cell_rows = new_aligned_table(stripes * self.cells, sizeof(Cell) // sizeof(double))
        cdef Py_ssize_t weight_rows = 0 if weights is None else stripes * self.cells
        self.weight_rows = new_table(weight_rows, sizeof(CellWeights) // sizeof(double))
        self.shifts, self.factors = new_table(2, self.cells)
        self.shifts[:], self.factors[:] = 0, 1
        self.has_infinity = bytearray(self.cells)
        if weights is None:
            self.example_weights, self.weight_factor = None, 1
            self.summation = UNSHIFTED if sums else ONLY_EXTREMES
        else:
            self.example_weights = weights = plain_table(weights).ravel()
            self.weight_factor = ldexp(1, -unit_exponent(weights.max()))
            self.summation = GENERAL
        return 0

    cdef void run_phases(self) noexcept nogil:
        cdef Py_ssize_t cell_tasks = min(ceil_div(self.cells, 4096), <Py_ssize_t>MAX_TASKS)
        cdef int _pass
        for _pass in range(MAX_PASSES):
            self.needs_another_pass = self.summation == ROUGH_MEANS
            self.run_phase(CLEAR, cell_tasks)
            self.run_phase(ACCUMULATE, self.stripes * self.tasks_per_stripe)
            self.run_phase(CONCLUDE, cell_tasks)
            if not self.needs_another_pass:
                return
            if self.summation != GENERAL:
                self.summation = GENERAL if self.needs_factors else SHIFTED

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef CellArrays arrays
        cdef Py_ssize_t at, stripe = task // self.tasks_per_stripe
        if self.phase == ACCUMULATE:
            arrays = CellArrays(
                cells=cell_at(self, stripe, 0), cell_weights=NULL, shifts=&self.shifts[0],
                factors=&self.factors[0], has_infinity=&self.has_infinity[0],
                example_weights=NULL, weight_factor=self.weight_factor,
            )
            if self.example_weights is not None:
                arrays.cell_weights = weights_at(self, stripe, 0)
                arrays.example_weights = &self.example_weights[0]
            self.accumulate(&arrays, stripe, task % self.tasks_per_stripe, worker)
            return
        for at in range(
            split_at(self.cells, self.tasks, task), split_at(self.cells, self.tasks, task + 1)
        ):
            if self.phase == CLEAR:
                clear_cell(self, at)
            else:
                conclude_cell(self, at)

    cdef void accumulate(
        self, const CellArrays* arrays, Py_ssize_t stripe, Py_ssize_t task, int worker
    ) noexcept nogil:
        """Call `add_value` for the values of one of a stripe's tasks."""

    cdef void add_zeros(self, Cell* cell, CellWeights* weights, Py_ssize_t at) noexcept nogil:
        """Add the zeros that the data does not store, if any, to the totals of cell `at`."""


cdef inline Cell* cell_at(CellJob job, Py_ssize_t stripe, Py_ssize_t at) noexcept nogil:
    return <Cell*>&job.cell_rows[stripe * job.cells + at, 0]


cdef inline CellWeights* weights_at(CellJob job, Py_ssize_t stripe, Py_ssize_t at) noexcept nogil:
    return <CellWeights*>&job.weight_rows[stripe * job.cells + at, 0]


cdef void clear_cell(CellJob job, Py_ssize_t at) noexcept nogil:
    cdef Py_ssize_t stripe
    cdef Cell* cell
    for stripe in range(job.stripes):
        cell = cell_at(job, stripe, at)
        memset(cell, 0, sizeof(Cell))
        cell.minimum, cell.maximum = INFINITY, -INFINITY
        if job.example_weights is not None:
            memset(weights_at(job, stripe, at), 0, sizeof(CellWeights))


cdef inline Cell merge_stripes(CellJob job, Py_ssize_t at) noexcept nogil:
    cdef Cell total = cell_at(job, 0, at)[0]
    cdef const Cell* cell
    cdef Py_ssize_t stripe
    add_pending(&total)
    for stripe in range(1, job.stripes):
        cell = cell_at(job, stripe, at)
        add_to_sums(&total, cell.sums[0], cell.sums[1])
        add_to_sums(&total, cell.pending[0], cell.pending[1])
        total.minimum = lesser(cell.minimum, total.minimum)
        total.maximum = greater(cell.maximum, total.maximum)
        total.count += cell.count
        total.missing += cell.missing
    return total


cdef inline CellWeights merge_stripe_weights(CellJob job, Py_ssize_t at) noexcept nogil:
    cdef CellWeights total = CellWeights(Pair(0, 0), Pair(0, 0), 0)
    cdef const CellWeights* weights
    cdef Py_ssize_t stripe
    if job.example_weights is not None:
        for stripe in range(job.stripes):
            weights = weights_at(job, stripe, at)
            total.of_valid = plus_pair(total.of_valid, weights.of_valid)
            total.of_missing = plus_pair(total.of_missing, weights.of_missing)
            total.positive_count += weights.positive_count
    return total


cdef void conclude_cell(CellJob job, Py_ssize_t column) noexcept nogil:
    """Write one column of the table. If its moments cannot be trusted, also give its cell a better
    shift or factor, and ask for another pass."""
    cdef Py_ssize_t at = column, features
    if job.by_feature:
        features = job.cells // job.groups
        at = column % features * job.groups + column // features
    cdef Cell cell = merge_stripes(job, at)
    cdef CellWeights weights = merge_stripe_weights(job, at)
    job.add_zeros(&cell, &weights, at)

    cdef double deviations = cell.sums[0] + cell.pending[0], correction, factor = job.factors[at]
    if job.summation == ROUGH_MEANS:
        job.shifts[at] = deviations / cell.count if is_finite(deviations / cell.count) else 0.0
        return
    cdef Pair squares = two_sum(cell.sums[1], cell.pending[1])
    cdef Pair weight = Pair(cell.count, 0) if job.example_weights is None else weights.of_valid
    cdef int weight_exponent = 0 if job.weight_factor == 1 else 1 - exponent_of(job.weight_factor)
    cdef bint has_sums = job.summation != ONLY_EXTREMES
    cdef Moments moments = no_moments()
    moments.count = cell.count
    moments.weight = weight if weight_exponent == 0 else scaled(weight, weight_exponent)
    moments.low, moments.high = cell.minimum + 0.0, cell.maximum + 0.0  # -0.0 becomes 0.0
    moments.positive_infinities = job.has_infinity[at]
    if has_sums and cell.minimum == cell.maximum:
        moments.mean.value = moments.low
    elif has_sums and cell.minimum < cell.maximum:
        correction = deviations / weight.value
        moments.mean = two_sum(job.shifts[at], correction)
        moments.m2 = plus(squares, -deviations * correction)
        if factor == 1 and not is_safe(squares.value):
            job.factors[at] = ldexp(1, -unit_exponent(max(-cell.minimum, cell.maximum)))
            job.shifts[at] = 0
            set_flag(&job.needs_factors, True)
            set_flag(&job.needs_another_pass, True)
        elif not cancels_little(deviations, correction, squares.value):
            job.shifts[at] = moments.mean.value
            set_flag(&job.needs_another_pass, True)
        if factor != 1 or weight_exponent:
            moments.mean = scaled(moments.mean, 1 - exponent_of(factor))
            set_m2(&moments, moments.m2, 2 * (1 - exponent_of(factor)) + weight_exponent)
    set_column(job.table_view, column, moments)
