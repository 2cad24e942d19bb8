# The moments of groups and of sparse data, where an index says which sums each value is added to.
#
# A cell is the sums of one feature in one group; data without groups has one cell for each feature.
# A shift is what is subtracted from a cell's values before they are summed, so that little cancels.
from libc.stdint cimport int64_t, uint8_t

from ..runtime.atomics cimport set_byte
from ..runtime.job cimport Job
from ..runtime.numpy_api cimport ndarray
from ..runtime.platform cimport greater, is_finite, lesser
from ..scaling.moments cimport Pair, plus, two_sum

cdef enum:
    PLAIN_TERMS = 32  # how many terms a SHIFTED pass adds up before it compensates

cdef struct Cell:
    double sums[2]  # of the deviations from the shift, and of their squares
    double pending[2]  # the rounding errors of those sums, and terms that are yet to be added
    double minimum
    double maximum
    int64_t count
    int64_t missing

cdef struct CellWeights:
    Pair of_valid
    Pair of_missing
    double positive_count  # how many values, valid or not, have a weight above 0

# What the innermost loop reads and adds to. Each array but the last has an entry for each cell.
cdef struct CellArrays:
    Cell* cells
    CellWeights* cell_weights  # or NULL
    const double* shifts  # already multiplied by the factors
    const double* factors  # powers of two that keep the squares within the range of float64
    uint8_t* has_infinity  # shared by all stripes
    const double* example_weights  # or NULL
    double weight_factor  # a power of two that brings the largest weight near 1

# What a pass over the data sums. It is a constant in each inlined copy of the loop. GENERAL could
# serve for UNSHIFTED and SHIFTED too, but those read less and do less arithmetic for each value.
cdef enum Summation:
    ONLY_EXTREMES
    ROUGH_MEANS  # plain sums, whose means become the shifts
    UNSHIFTED
    SHIFTED
    GENERAL  # with shifts, factors and any weights


cdef class CellJob(Job):
    cdef readonly ndarray table
    cdef double[:, ::1] table_view
    cdef double[:, ::1] cell_rows  # a Cell for each cell of each stripe
    cdef double[:, ::1] weight_rows  # likewise a CellWeights, or no rows without weights
    cdef double[::1] shifts, factors  # this line and the next three are as in CellArrays
    cdef uint8_t[::1] has_infinity
    cdef const double[::1] example_weights
    cdef double weight_factor
    cdef Summation summation
    cdef Py_ssize_t groups, cells, stripes, tasks_per_stripe
    cdef bint by_feature  # a feature's cells are adjacent; in the table, a group's always are
    cdef bint needs_another_pass, needs_factors

    cdef int allocate(self, Py_ssize_t features, Py_ssize_t stripes, weights, bint sums) except -1
    cdef void accumulate(
        self, const CellArrays* arrays, Py_ssize_t stripe, Py_ssize_t task, int worker
    ) noexcept nogil
    cdef void add_zeros(self, Cell* cell, CellWeights* weights, Py_ssize_t at) noexcept nogil


cdef inline Py_ssize_t stripes_for(Py_ssize_t values, Py_ssize_t cells) noexcept nogil:
    """Return how many stripes to cut the examples into. Each needs its own copy of the cells, so
    many cells get few. Threads play no part, so that they cannot change a result."""
    cdef Py_ssize_t stripes = 1
    while stripes < 32 and values >= stripes * max(131072, 32 * cells * stripes):
        stripes *= 2
    return stripes


cdef inline void add_to_sums(Cell* cell, double deviations, double squares) noexcept nogil:
    cdef double[2] terms = [deviations, squares]
    cdef Pair added
    cdef int i
    for i in range(2):
        added = two_sum(cell.sums[i], terms[i])
        cell.sums[i] = added.value
        cell.pending[i] += added.remainder


cdef inline void add_pending(Cell* cell) noexcept nogil:
    """Move the pending terms to the sums, and keep only the rounding errors of that."""
    cdef double deviations = cell.pending[0], squares = cell.pending[1]
    cell.pending[0] = cell.pending[1] = 0
    add_to_sums(cell, deviations, squares)


cdef inline void add_value(
    Summation summation, const CellArrays* arrays, Py_ssize_t at, double x, Py_ssize_t example
) noexcept nogil:
    """Add x, a value of that example, to cell `at`."""
    cdef Cell* cell = arrays.cells + at
    cdef double deviation = x, weight = 1
    cdef CellWeights* weights
    cdef Pair* weight_sum
    if summation == GENERAL and arrays.example_weights != NULL:
        weight = arrays.example_weights[example] * arrays.weight_factor
        weights = arrays.cell_weights + at
        weight_sum = &weights.of_valid if is_finite(x) else &weights.of_missing
        weight_sum[0] = plus(weight_sum[0], weight)
        weights.positive_count += weight > 0
    if not is_finite(x):
        cell.missing += 1
        if x == x:
            set_byte(&arrays.has_infinity[at], True)
        return
    cell.count += 1
    if weight == 0:
        return
    if summation == ROUGH_MEANS:
        cell.sums[0] += x
        return
    cell.minimum, cell.maximum = lesser(x, cell.minimum), greater(x, cell.maximum)
    if summation == SHIFTED:
        deviation = x - arrays.shifts[at]
        cell.pending[0] += deviation
        cell.pending[1] += deviation * deviation
        if cell.count & (PLAIN_TERMS - 1) == 0:
            add_pending(cell)
    elif summation != ONLY_EXTREMES:
        if summation == GENERAL:
            deviation = x * arrays.factors[at] - arrays.shifts[at]
        add_to_sums(cell, weight * deviation, weight * deviation * deviation)
