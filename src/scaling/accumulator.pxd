# The moments of a tile's features while they are being taken, block by block.
from ..runtime.platform cimport PITCH
from .moments cimport MOMENTS, Moments, merged, read_moments, write_moments

# What the loops sum in one block. In the end, each feature has one lane.
cdef struct LaneSums "LaneSums":
    double shift[PITCH]
    double sum[PITCH]  # of weight * (x - shift)
    double squares[PITCH]  # of weight * (x - shift)**2
    double weight[PITCH]
    double count[PITCH]
    double low[PITCH]
    double high[PITCH]
    double positive_infinities[PITCH]
    double negative_infinities[PITCH]

# The bits of a mode, which says what a loop does. The mode is a constant in each inlined copy of
# the loop, so the tests on it cost nothing. Skipping changes no bit where nothing is missing.
cdef enum:
    SUMS = 1
    EXTREMES = 2
    WEIGHTED = 4
    SKIP_NAN = 8  # and count the other values
    SKIP_INFINITIES = 16  # and count them

cdef struct Accumulator "Accumulator":
    double moments[<int>MOMENTS][PITCH]  # of the blocks so far, with a column for each feature
    # NaN for a feature whose block must be done again, else 0. Doubles let its loop vectorize.
    double redo[PITCH]
    LaneSums sums  # of the current block
    LaneSums spare  # working space, as is the next
    double merged[<int>MOMENTS][PITCH]
    int skipping  # what earlier blocks had to skip, and so later ones probably have to

cdef extern from *:
    ctypedef Accumulator* UnaliasedAccumulator "struct Accumulator* __restrict"


cdef inline Moments moments_of(const Accumulator* acc, Py_ssize_t j) noexcept nogil:
    return read_moments(<const double*>acc.moments + j, PITCH)


cdef inline void add_moments(Accumulator* acc, Py_ssize_t j, Moments more) noexcept nogil:
    write_moments(merged(moments_of(acc, j), more), <double*>acc.moments + j, PITCH)
