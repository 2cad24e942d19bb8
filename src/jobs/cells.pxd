# Values that go to their statistics one by one, by an index: those of groups, and sparse ones.
# A cell is one feature, or one feature of one group.
from ..common.moments cimport Pair, exact_sum, plus
from ..common.platform cimport greater, is_finite, lesser
from .arrays cimport ndarray
from .dense cimport DenseJob

cdef struct Cell:
    double total[2]  # of the deviations from the pivot, and of their squares
    double lost[2]  # what rounding took from those
    double low
    double high
    double count
    double missing

# What only weights and 64-bit integers need.
cdef struct Extra:
    Pair weight
    Pair missing_weight
    double weighty  # values of positive weight, usable or not
    double rounding_low
    double rounding_high

# What a task adds to.
cdef struct Stripe:
    Cell* cells
    Extra* extras
    const double* pivots  # in the units below
    const double* units  # powers of two that keep the squares within float64
    const double* weights  # of the examples
    double weight_unit
    double* infinities  # a flag for each cell

# What a round does. It is a constant in each inlined copy.
cdef enum Round:
    ONLY_EXTREMES
    ROUGH  # plain sums, to find pivots
    AROUND_ZERO
    AROUND_PIVOTS
    WITH_CARE  # with units, and with any weights


cdef class CellJob(DenseJob):
    cdef readonly ndarray table
    cdef tuple memory
    cdef Stripe first
    cdef double* pivots
    cdef double* units
    cdef double* moments
    cdef Round round
    cdef Py_ssize_t cells, stripes, parts
    cdef bint sums, unsound, rescaled
    cdef double examples, weighty  # of sparse data, whose cells lack their zeros; else 0
    cdef Pair weight

    cdef int allocate(
        self, Py_ssize_t cells, Py_ssize_t stripes, ndarray weights, bint sums, bint extras
    ) except -1
    cdef void tally(self, Stripe* to, Py_ssize_t stripe, Py_ssize_t part, int worker) noexcept nogil
    cdef void clear(self, Py_ssize_t at) noexcept nogil
    cdef void conclude(self, Py_ssize_t at) noexcept nogil
    cdef void add_zeros(self, Cell* cell, Extra* extra, Py_ssize_t at) noexcept nogil


cdef inline Py_ssize_t stripes_for(Py_ssize_t values, Py_ssize_t cells) noexcept nogil:
    """Each has cells of its own. Threads play no part, so that they cannot change a result."""
    cdef Py_ssize_t stripes = 1
    while stripes < 32 and values >= stripes * max(131072, 32 * cells * stripes):
        stripes *= 2
    return stripes


cdef inline void add_to_totals(Cell* cell, double first, double second) noexcept nogil:
    cdef double[2] terms = [first, second]
    cdef Pair added
    cdef int i
    for i in range(2):
        added = exact_sum(cell.total[i], terms[i])
        cell.total[i] = added.value
        cell.lost[i] += added.remainder


cdef inline void add_value(
    Round round, const Stripe* to, Py_ssize_t at, double x, Py_ssize_t example
) noexcept nogil:
    cdef Cell* cell = to.cells + at
    cdef double deviation = x, weight = 1
    cdef Pair* weights
    if round == WITH_CARE and to.weights != NULL:
        weight = to.weights[example] * to.weight_unit
        weights = &to.extras[at].weight if is_finite(x) else &to.extras[at].missing_weight
        weights[0] = plus(weights[0], weight)
        to.extras[at].weighty += weight > 0
    if not is_finite(x):
        cell.missing += 1
        if x == x:
            to.infinities[at] = 1
        return
    cell.count += 1
    if weight == 0:
        return
    if round == ROUGH:
        cell.total[0] += x
        return
    cell.low, cell.high = lesser(x, cell.low), greater(x, cell.high)
    if round != ONLY_EXTREMES:
        if round != AROUND_ZERO:
            deviation = (x * to.units[at] if round == WITH_CARE else x) - to.pivots[at]
        add_to_totals(cell, weight * deviation, weight * deviation * deviation)
