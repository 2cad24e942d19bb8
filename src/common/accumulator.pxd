# The moments of a tile's features while they are being taken.
from .moments cimport MOMENTS, Moments, merged, read_moments, write_moments
from .platform cimport PITCH

cdef struct Tallies "Tallies":
    double pivot[PITCH]
    double count[PITCH]
    double weight[PITCH]
    double sum[PITCH]
    double squares[PITCH]
    double low[PITCH]
    double high[PITCH]

cdef extern from *:
    ctypedef Tallies* UnaliasedTallies "struct Tallies* __restrict"

# What a loop tallies. It is a constant in each inlined copy, so the tests on it cost nothing.
cdef enum:
    SUMS = 1
    SKIP_MISSING = 2  # leave NaN and infinities out of the sums, and count the rest
    EXTREMES = 4  # infinities included
    WEIGHTED = 8
    THOROUGH = SUMS | SKIP_MISSING | EXTREMES

cdef struct Accumulator "Accumulator":
    double moments[<int>MOMENTS][PITCH]
    double redo[PITCH]  # NaN or 0; as wide as the values, so that its loop vectorizes
    Tallies found
    Tallies lanes  # scratch, as is the next
    Tallies strips
    bint met_missing

cdef extern from *:
    ctypedef Accumulator* UnaliasedAccumulator "struct Accumulator* __restrict"


cdef inline double* column_of(Accumulator* acc, Py_ssize_t j) noexcept nogil:
    return <double*>acc.moments + j


cdef inline void merge_into(Accumulator* acc, Py_ssize_t j, Moments more) noexcept nogil:
    cdef double* column = column_of(acc, j)
    write_moments(merged(read_moments(column, PITCH), more), column, PITCH)
