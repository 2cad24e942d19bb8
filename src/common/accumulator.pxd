# The moments of a tile's features while they are being taken, block by block.
from .moments cimport MOMENTS, Moments, merged, read_moments, write_moments
from .platform cimport PITCH

# For each lane, the sums of x - shift and of its square, and the extremes of x.
cdef struct LaneSums "LaneSums":
    double shift[PITCH]
    double count[PITCH]
    double weight[PITCH]
    double sum[PITCH]
    double squares[PITCH]
    double low[PITCH]
    double high[PITCH]

cdef extern from *:
    ctypedef LaneSums* UnaliasedLaneSums "struct LaneSums* __restrict"

# The bits of a mode, which says what a loop accumulates. The mode is a constant in each inlined
# copy of the loop, so the tests on it cost nothing.
cdef enum:
    SUMS = 1
    SKIP_MISSING = 2  # leave NaN and infinities out of the sums, and count the rest
    EXTREMES = 4  # infinities included
    WEIGHTED = 8
    THOROUGH = SUMS | SKIP_MISSING | EXTREMES

cdef struct Accumulator "Accumulator":
    double moments[<int>MOMENTS][PITCH]  # of the blocks so far, with a column for each feature
    # NaN for a feature whose block must be done again, else 0. Doubles let its loop vectorize.
    double redo[PITCH]
    LaneSums found  # of the current block, with a lane for each feature
    LaneSums lanes  # working space, as is the next
    LaneSums vectors
    bint met_missing  # some block held NaN or an infinity, so later ones probably do

cdef extern from *:
    ctypedef Accumulator* UnaliasedAccumulator "struct Accumulator* __restrict"


cdef inline Moments moments_of(const Accumulator* acc, Py_ssize_t j) noexcept nogil:
    return read_moments(<const double*>acc.moments + j, PITCH)


cdef inline void add_moments(Accumulator* acc, Py_ssize_t j, Moments more) noexcept nogil:
    write_moments(merged(moments_of(acc, j), more), <double*>acc.moments + j, PITCH)
