# A thread's working memory for the moments of one tile, which grow block by block.
from ..runtime.platform cimport PITCH
from .moments cimport MOMENTS, Moments, merged, read_moments, write_moments

# The bits of a mode, which says what a loop sums. Skipping changes no bit where nothing is missing.
cdef enum:
    SUMS = 1
    EXTREMES = 2
    WEIGHTED = 4
    SKIP_NAN = 8  # and count the other values
    SKIP_INFINITIES = 16  # and count them

# What the loops sum in one block. When they are done, each feature has one lane.
cdef struct LaneSums:
    double shift[PITCH]
    double sum[PITCH]  # of weight * (x - shift)
    double squares[PITCH]  # of weight * (x - shift)**2
    double weight[PITCH]
    double count[PITCH]
    double low[PITCH]
    double high[PITCH]
    double positive_infinities[PITCH]
    double negative_infinities[PITCH]

cdef struct Accumulator "Accumulator":
    double moments[MOMENTS][PITCH]  # of the blocks so far, with a column for each feature
    double redo[PITCH]  # NaN for a feature to do again, else 0; as doubles, their loops vectorize
    LaneSums sums  # of the current block
    LaneSums carried  # see `carry` in sums.pxd
    double pending[MOMENTS][PITCH]  # new moments, which wait here until they have been checked
    int skipping  # the SKIP bits that earlier blocks needed, and so later ones probably need

cdef extern from *:
    ctypedef Accumulator* UnaliasedAccumulator "struct Accumulator* __restrict"


cdef inline Moments moments_of(const Accumulator* acc, Py_ssize_t j) noexcept nogil:
    return read_moments(<const double*>acc.moments + j, PITCH)


cdef inline void add_moments(Accumulator* acc, Py_ssize_t j, Moments more) noexcept nogil:
    write_moments(merged(moments_of(acc, j), more), <double*>acc.moments + j, PITCH)
