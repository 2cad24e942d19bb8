# The loops of the quantile transform: from a value to its rank among the quantiles, and back.
from libc.float cimport DBL_EPSILON
from libc.math cimport NAN

from ..arrays.block cimport BlockView
from ..runtime.platform cimport (
    Unaliased, UnaliasedOut, ceil_div, choose, fill, greater, is_finite, lesser,
)
from .curves cimport CURVE_SEGMENT, END_RANK, Knots
from .elementary cimport normal_cdf, normal_quantile
from .widened cimport deliver, widened

cdef enum:
    SEARCHES = 8  # side by side


cdef inline void search(
    int* places, Unaliased x, int n, Unaliased knots, int count, bint strictly
) noexcept nogil:
    """For each value, the last knot that is below it or equal, or else 0. Several values take each
    step of the binary search together, so none waits for a load and no branch is guessed."""
    cdef double values[SEARCHES]
    cdef Py_ssize_t found[SEARCHES]
    cdef Py_ssize_t group, first, j, half, left, trial
    cdef bint passed
    for group in range(ceil_div(n, SEARCHES)):
        first = group * SEARCHES
        for j in range(SEARCHES):
            values[j], found[j] = x[min(first + j, n - 1)], 0
        left = count
        while left > 1:
            half = left >> 1
            for j in range(SEARCHES):
                trial = found[j] + half
                passed = knots[trial] < values[j] if strictly else knots[trial] <= values[j]
                found[j] = trial if passed else found[j]
            left -= half
        for j in range(SEARCHES):
            places[first + j] = found[j]


cdef inline void locate(
    int* places, Unaliased ranks, int n, Unaliased references, int count
) noexcept nogil:
    """What `search` would find among the references, which are evenly spaced."""
    cdef int i, nearest
    for i in range(n):
        nearest = <int>(greater(lesser(ranks[i], 1), 0) * (count - 1) + 0.5)
        places[i] = max(nearest - (ranks[i] < references[nearest]), 0)


cdef inline double shrinking(const double* knots, int count) noexcept nogil:
    """A factor that keeps the differences between knots finite."""
    return 1 if is_finite(knots[count - 1] - knots[0]) else 0.5


cdef inline void interpolate(
    UnaliasedOut y, Unaliased x, const int* places, int n, Unaliased xs, Unaliased ys, int count
) noexcept nogil:
    """As np.interp. The fraction comes first, as a slope might overflow."""
    cdef double across = shrinking(xs, count), up = shrinking(ys, count), down = 1 / up
    cdef double left, right, low, high, fraction, between
    cdef int i, later
    for i in range(n):
        later = min(places[i] + 1, count - 1)
        left, right, low, high = xs[places[i]], xs[later], ys[places[i]], ys[later]
        fraction = lesser((x[i] * across - left * across) / (right * across - left * across), 1)
        between = (low * up + fraction * (high * up - low * up)) * down
        between = choose(x[i] <= left, low, choose(x[i] >= right, high, between))
        y[i] = choose(x[i] == x[i], between, NAN)


cdef inline void center_ties(
    double* ranks, const double* x, const int* places, int n, Knots k
) noexcept nogil:
    """A value that equals a run of quantiles gets the middle of their references."""
    cdef double values[CURVE_SEGMENT]
    cdef int where[CURVE_SEGMENT]
    cdef int before[CURVE_SEGMENT]
    cdef int i, first, tied = 0
    for i in range(n):
        values[tied], where[tied] = x[i], i
        tied += k.quantiles[max(places[i] - 1, 0)] == x[i]
    search(before, values, tied, k.quantiles, k.count, strictly=True)
    for i in range(tied):
        first = before[i] + (k.quantiles[before[i]] < values[i])
        ranks[where[i]] = 0.5 * (ranks[where[i]] + k.references[min(first, k.count - 1)])


cdef inline void forward_rank(double* z, const double* x, int n, Knots k) noexcept nogil:
    cdef int places[CURVE_SEGMENT]
    cdef double least = END_RANK - DBL_EPSILON, rank  # where scikit-learn clips
    cdef int i
    search(places, x, n, k.quantiles, k.count, strictly=False)
    interpolate(z, x, places, n, k.quantiles, k.references, k.count)
    center_ties(z, x, places, n, k)
    for i in range(n):
        z[i] = choose(x[i] <= k.low, 0, choose(x[i] >= k.high, 1, z[i]))
    if k.normal:
        for i in range(n):
            rank = choose(z[i] < least, least, choose(z[i] > 1 - least, 1 - least, z[i]))
            z[i] = normal_quantile(rank)


cdef inline void backward_rank(double* x, const double* z, int n, Knots k) noexcept nogil:
    cdef double ranks[CURVE_SEGMENT]
    cdef int places[CURVE_SEGMENT]
    cdef double rank
    cdef int i
    if k.normal:
        for i in range(n):
            rank = normal_cdf(z[i])
            ranks[i] = choose(rank < END_RANK, 0, choose(1 - rank < END_RANK, 1, rank))
        z = ranks
    locate(places, z, n, k.references, k.count)
    interpolate(x, z, places, n, k.references, k.quantiles, k.count)


cdef int map_ranks(
    const Knots* knots, bint inverse, BlockView x, BlockView z, int n, double limit
) noexcept nogil:
    """Transform a segment of one feature, and return its events."""
    cdef double room[CURVE_SEGMENT]
    cdef double results[CURVE_SEGMENT]
    cdef const double* values = widened(x, n, room)
    if knots.quantiles[0] != knots.quantiles[0]:  # the fit saw nothing but NaN
        fill(results, n, NAN)
    elif inverse:
        backward_rank(results, values, n, knots[0])
    else:
        forward_rank(results, values, n, knots[0])
    return deliver(z, results, values, n, limit)
