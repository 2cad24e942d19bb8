# The loops of the quantile transform: from a value to its rank among the quantiles, and back.
from libc.float cimport DBL_EPSILON
from libc.math cimport NAN

from ..arrays.block cimport BlockView
from ..runtime.elementary cimport normal_cdf, normal_quantile
from ..runtime.platform cimport (
    Unaliased, UnaliasedOut, ceil_div, choose, fill, greater, is_finite, lesser,
)
from .curve_io cimport as_float64, store_results
from .curves cimport CURVE_LINE, END_RANK, Knots

cdef enum:
    SEARCHES = 8  # binary searches that are interleaved


cdef inline void search(
    int* indices, Unaliased x, int n, Unaliased knots, int count, bint strictly
) noexcept nogil:
    """Find for each value the last knot that is below it or, unless `strictly`, equal; or else 0.

    Several values take each step together, so none waits for a load and no branch is mispredicted.
    """
    cdef double values[SEARCHES]
    cdef Py_ssize_t index[SEARCHES]
    cdef Py_ssize_t group, first, j, half, left, trial
    cdef bint passed
    for group in range(ceil_div(n, SEARCHES)):
        first = group * SEARCHES
        for j in range(SEARCHES):
            values[j], index[j] = x[min(first + j, n - 1)], 0
        left = count
        while left > 1:
            half = left >> 1
            for j in range(SEARCHES):
                trial = index[j] + half
                passed = knots[trial] < values[j] if strictly else knots[trial] <= values[j]
                index[j] = trial if passed else index[j]
            left -= half
        for j in range(SEARCHES):
            indices[first + j] = index[j]


cdef inline void search_evenly_spaced(
    int* indices, Unaliased ranks, int n, Unaliased references, int count
) noexcept nogil:
    """Find by arithmetic what `search` would, as the references are evenly spaced."""
    cdef int i, nearest
    for i in range(n):
        nearest = <int>(greater(lesser(ranks[i], 1), 0) * (count - 1) + 0.5)
        indices[i] = max(nearest - (ranks[i] < references[nearest]), 0)


cdef inline double safe_factor(const double* knots, int count) noexcept nogil:
    """Return a factor that keeps the differences between knots finite."""
    return 1 if is_finite(knots[count - 1] - knots[0]) else 0.5


cdef inline void interpolate(
    UnaliasedOut y, Unaliased x, const int* indices, int n, Unaliased xs, Unaliased ys, int count
) noexcept nogil:
    """Interpolate as np.interp does, but by a fraction of the step, as a slope might overflow."""
    cdef double x_unit = safe_factor(xs, count), y_unit = safe_factor(ys, count), undo = 1 / y_unit
    cdef double left, right, low, high, fraction, between
    cdef int i, later
    for i in range(n):
        later = min(indices[i] + 1, count - 1)
        left, right, low, high = xs[indices[i]], xs[later], ys[indices[i]], ys[later]
        fraction = lesser((x[i] * x_unit - left * x_unit) / (right * x_unit - left * x_unit), 1)
        between = (low * y_unit + fraction * (high * y_unit - low * y_unit)) * undo
        between = choose(x[i] <= left, low, choose(x[i] >= right, high, between))
        y[i] = choose(x[i] == x[i], between, NAN)


cdef inline void center_ties(
    double* ranks, const double* x, const int* indices, int n, Knots knots
) noexcept nogil:
    """Give a value that equals several quantiles the middle of their references."""
    cdef double values[CURVE_LINE]
    cdef int origins[CURVE_LINE]
    cdef int before[CURVE_LINE]
    cdef int i, first, tied = 0
    for i in range(n):
        values[tied], origins[tied] = x[i], i
        tied += knots.quantiles[max(indices[i] - 1, 0)] == x[i]
    search(before, values, tied, knots.quantiles, knots.count, strictly=True)
    for i in range(tied):
        first = before[i] + (knots.quantiles[before[i]] < values[i])
        first = min(first, knots.count - 1)
        ranks[origins[i]] = 0.5 * (ranks[origins[i]] + knots.references[first])


cdef inline void values_to_ranks(double* z, const double* x, int n, Knots knots) noexcept nogil:
    cdef int indices[CURVE_LINE]
    cdef double rank, least = END_RANK - DBL_EPSILON  # scikit-learn clips the ranks there.
    cdef int i
    search(indices, x, n, knots.quantiles, knots.count, strictly=False)
    interpolate(z, x, indices, n, knots.quantiles, knots.references, knots.count)
    center_ties(z, x, indices, n, knots)
    for i in range(n):
        z[i] = choose(x[i] <= knots.low, 0, choose(x[i] >= knots.high, 1, z[i]))
    if knots.normal:
        for i in range(n):
            rank = choose(z[i] < least, least, choose(z[i] > 1 - least, 1 - least, z[i]))
            z[i] = normal_quantile(rank)


cdef inline void ranks_to_values(double* x, const double* z, int n, Knots knots) noexcept nogil:
    cdef double ranks[CURVE_LINE]
    cdef int indices[CURVE_LINE]
    cdef double rank
    cdef int i
    if knots.normal:
        for i in range(n):
            rank = normal_cdf(z[i])
            ranks[i] = choose(rank < END_RANK, 0, choose(1 - rank < END_RANK, 1, rank))
        z = ranks
    search_evenly_spaced(indices, z, n, knots.references, knots.count)
    interpolate(x, z, indices, n, knots.references, knots.quantiles, knots.count)


cdef int map_ranks(
    const Knots* knots, bint inverse, BlockView x, BlockView z, int n, double limit
) noexcept nogil:
    """Transform n values of one feature, and return their events."""
    cdef double buffer[CURVE_LINE]
    cdef double results[CURVE_LINE]
    cdef const double* values = as_float64(x, n, buffer)
    if knots.quantiles[0] != knots.quantiles[0]:  # The fit saw nothing but NaN.
        fill(results, n, NAN)
    elif inverse:
        ranks_to_values(results, values, n, knots[0])
    else:
        values_to_ranks(results, values, n, knots[0])
    return store_results(z, results, values, n, limit)
