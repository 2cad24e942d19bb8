# The moments of groups and of sparse data, where an index says which statistics each value belongs
# to. Those are a cell: one feature, or one feature of one group.
from libc.stdint cimport int64_t, uint8_t

from ..arrays.dense cimport DenseJob
from ..runtime.atomics cimport set_byte
from ..runtime.numpy_api cimport ndarray
from ..runtime.platform cimport greater, is_finite, lesser
from ..scaling.moments cimport Pair, plus, two_sum

cdef enum:
    PLAIN_TERMS = 32  # are summed without compensation

cdef struct Cell:
    double total[2]  # of the deviations from the shift, and of their squares
    double lost[2]  # what rounding took from those, and the terms that are yet to be added
    double low
    double high
    int64_t count
    int64_t missing

# What only weights need.
cdef struct Extra:
    Pair weight
    Pair missing_weight
    double weighted_count  # values of positive weight, valid or not

# Of all the examples of a group.
cdef struct Total:
    double examples
    double weighted_count  # as in Extra
    Pair weight

# What a task's innermost loop adds to. All but the weights have an entry for each cell.
cdef struct Targets:
    Cell* cells
    Extra* extras  # or NULL
    const double* shifts  # in the units below
    const double* units  # powers of two that keep the squares within float64
    const double* weights  # of the examples, or NULL
    double weight_unit  # a power of two that takes the largest near 1
    uint8_t* infinities  # whether the cell has met any; all stripes share these

# What a round over the data sums. It is a constant in each inlined copy of the loop.
cdef enum Round:
    ONLY_EXTREMES
    ROUGH  # plain sums, to find shifts
    UNSHIFTED  # 1.3x as fast as WITH_CARE, on a sparse fit
    SHIFTED  # 1.2x as fast as WITH_CARE, on the moments of 100 groups
    WITH_CARE  # with units, and with any weights


cdef class CellJob(DenseJob):
    cdef readonly ndarray table
    cdef double[:, ::1] table_view
    cdef double[:, ::1] cell_rows  # a Cell for each cell of each stripe
    cdef double[:, ::1] extra_rows  # likewise an Extra, or no rows
    cdef double[::1] shifts, units  # these three are as in Targets
    cdef uint8_t[::1] infinities
    cdef const double[::1] example_weights  # or None
    cdef double weight_unit
    cdef Round round
    cdef Py_ssize_t cells, stripes, tasks_per_stripe
    # Above 1, each feature has so many adjacent cells, one for each group. The table is unaffected.
    cdef Py_ssize_t feature_step
    cdef bint sums
    cdef bint unsound  # some cell needs another round
    cdef bint rescaled  # some cell has a unit other than 1
    # For sparse data, a Total for each group: what a cell lacks of it is its zeros. Else None.
    cdef double[:, ::1] totals

    cdef int allocate(self, Py_ssize_t cells, Py_ssize_t stripes, weights, bint sums) except -1
    cdef void accumulate(
        self, const Targets* to, Py_ssize_t stripe, Py_ssize_t task, int worker
    ) noexcept nogil
    cdef void clear(self, Py_ssize_t at) noexcept nogil
    cdef void conclude(self, Py_ssize_t column) noexcept nogil
    cdef void add_zeros(self, Cell* cell, Extra* extra, Py_ssize_t at) noexcept nogil


cdef inline Py_ssize_t stripes_for(Py_ssize_t values, Py_ssize_t cells) noexcept nogil:
    """How many stripes to cut the examples into. Each needs its own copy of the cells, so many
    cells get few. Threads play no part, so that they cannot change a result."""
    cdef Py_ssize_t stripes = 1
    while stripes < 32 and values >= stripes * max(131072, 32 * cells * stripes):
        stripes *= 2
    return stripes


cdef inline void add_to_totals(Cell* cell, double first, double second) noexcept nogil:
    cdef double[2] terms = [first, second]
    cdef Pair added
    cdef int i
    for i in range(2):
        added = two_sum(cell.total[i], terms[i])
        cell.total[i] = added.value
        cell.lost[i] += added.remainder


cdef inline void carry_over(Cell* cell) noexcept nogil:
    """Leave in `lost` only what the totals cannot hold."""
    cdef double first = cell.lost[0], second = cell.lost[1]
    cell.lost[0] = cell.lost[1] = 0
    add_to_totals(cell, first, second)


cdef inline void add_value(
    Round round, const Targets* to, Py_ssize_t at, double x, Py_ssize_t example
) noexcept nogil:
    """Add x, a value of that example, to cell `at`."""
    cdef Cell* cell = to.cells + at
    cdef double deviation = x, weight = 1
    cdef Pair* weights
    if round == WITH_CARE and to.weights != NULL:
        weight = to.weights[example] * to.weight_unit
        weights = &to.extras[at].weight if is_finite(x) else &to.extras[at].missing_weight
        weights[0] = plus(weights[0], weight)
        to.extras[at].weighted_count += weight > 0
    if not is_finite(x):
        cell.missing += 1
        if x == x:
            set_byte(&to.infinities[at], True)
        return
    cell.count += 1
    if weight == 0:
        return
    if round == ROUGH:
        cell.total[0] += x
        return
    cell.low, cell.high = lesser(x, cell.low), greater(x, cell.high)
    if round == SHIFTED:
        deviation = x - to.shifts[at]
        cell.lost[0], cell.lost[1] = cell.lost[0] + deviation, cell.lost[1] + deviation * deviation
        if cell.count & (PLAIN_TERMS - 1) == 0:
            carry_over(cell)
    elif round != ONLY_EXTREMES:
        if round == WITH_CARE:
            deviation = x * to.units[at] - to.shifts[at]
        add_to_totals(cell, weight * deviation, weight * deviation * deviation)
