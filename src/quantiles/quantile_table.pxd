# Interpolates each quantile between its two neighbours among the sorted values, and puts it in a
# table. The class Quantiles in fastnorm/_quantiles/routes.py describes that table.
from libc.math cimport NAN, floor
from libc.stdint cimport int64_t

from ..runtime.job cimport new_table
from ..runtime.numpy_api cimport plain_table
from ..runtime.platform cimport is_finite

cdef enum:
    MAX_RANKS = 1024  # that one selection looks for; a quantile needs two


cdef inline const double[::1] checked_percents(percents):
    cdef const double[::1] checked = plain_table(percents)
    cdef Py_ssize_t i
    if 2 * checked.shape[0] > MAX_RANKS:
        raise ValueError(f"expected at most {MAX_RANKS // 2} percents, got {checked.shape[0]}")
    for i in range(checked.shape[0]):
        if not 0 <= checked[i] <= 100:
            raise ValueError(f"percents must lie in [0, 100], got {checked[i]}")
    return checked


cdef inline new_quantile_table(const double[::1] percents, Py_ssize_t features):
    return new_table(1 + 2 * percents.shape[0], features)


cdef inline double position_of(double percent, double n) noexcept nogil:
    """Return where a quantile lies among n sorted values. The whole part is a rank."""
    return min(percent * (n - 1) / 100, n - 1)


cdef inline void find_neighbour_ranks(
    const double[::1] percents, double n, int64_t* ranks
) noexcept nogil:
    """Write the two ranks that each quantile of n values lies between."""
    cdef Py_ssize_t i
    cdef double position
    for i in range(percents.shape[0]):
        position = position_of(percents[i], n)
        ranks[2 * i] = <int64_t>position
        ranks[2 * i + 1] = <int64_t>position + (position > floor(position))


cdef inline void put_quantiles(
    double[:, ::1] table, Py_ssize_t feature, const double[::1] percents, double n,
    const double* neighbours, double infinities,
) noexcept nogil:
    """Fill in a feature's column, given its values at the ranks from `find_neighbour_ranks`."""
    cdef Py_ssize_t i, quantiles = percents.shape[0]
    cdef double position, fraction, above, below = NAN, rise = 0
    table[0, feature] = infinities
    for i in range(quantiles):
        if n:
            position = position_of(percents[i], n)
            fraction = position - floor(position)
            below, above = neighbours[2 * i] + 0.0, neighbours[2 * i + 1] + 0.0  # -0 becomes 0
            rise = (above - below) * fraction
            if not is_finite(rise):  # The difference has overflowed.
                below, rise = below * (1 - fraction) + above * fraction, 0
        table[1 + i, feature] = below
        table[1 + quantiles + i, feature] = rise
