# The moments of a tile's features while they are being taken.
from .moments cimport MOMENTS, Moments, initial, merged, read_moments, write_moments
from .platform cimport PITCH, fill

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
    SKIP_NAN = 2  # skip NaN, and count the remainder
    EXTREMES = 4
    WEIGHTED = 8

cdef struct Accumulator "Accumulator":
    double moments[<int>MOMENTS][PITCH]
    double redo[PITCH]  # 1 or 0; as wide as the values, so that its loop vectorizes
    Tallies found
    Tallies lanes
    bint met_nan

cdef extern from *:
    ctypedef Accumulator* UnaliasedAccumulator "struct Accumulator* __restrict"


cdef inline void clear_accumulator(Accumulator* acc, Py_ssize_t features) noexcept nogil:
    cdef int row
    for row in range(<int>MOMENTS):
        fill(acc.moments[row], features, initial(row))


cdef inline double* column_of(Accumulator* acc, Py_ssize_t j) noexcept nogil:
    return <double*>acc.moments + j


cdef inline void merge_into(Accumulator* acc, Py_ssize_t j, Moments more) noexcept nogil:
    cdef double* column = column_of(acc, j)
    write_moments(merged(read_moments(column, PITCH), more), column, PITCH)
