# The loops of the power transforms. A logarithm and an exponential get a loop each: together they
# are too long for the CPU to overlap one vector's steps with the next one's.
from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport uint64_t

from ..arrays.block cimport BlockView
from ..runtime.elementary cimport (
    Exponential, expm1_of, finite_log, is_far_from_one, join_exp, log1p_of, log_of, split_exp,
)
from ..runtime.platform cimport STEP_LANES, Unaliased, UnaliasedOut, ceil_div, choose, fill, lesser
from .curve_io cimport as_float64, store_results
from .curves cimport CURVE_LINE, Curve, Side, nonzero


cdef inline double log_ratio(
    double abs_x, double offset, double reference, double per_base, double log_base
) noexcept nogil:
    """Return log(r), as curves.pxd defines r. Pass a constant `offset`, to avoid a branch."""
    # Near the base, the difference keeps the digits. Far from it, r itself might overflow.
    cdef double minus_one = (abs_x - reference) * per_base
    cdef double log = finite_log(abs_x + 1, minus_one, 0) if offset else log_of(abs_x, minus_one)
    return log - choose(is_far_from_one(minus_one), log_base, 0)


cdef void take_logs(double* values, Py_ssize_t n, const Side* side, double offset) noexcept nogil:
    """Replace each value by its log(r) on this side, negated if the value is negative."""
    cdef Side s = side[0]
    cdef Py_ssize_t i
    cdef double log
    if offset == 0:
        for i in range(n):
            values[i] = log_ratio(values[i], 0, s.reference, s.per_base, s.log_base)
    else:
        for i in range(n):
            log = log_ratio(fabs(values[i]), 1, s.reference, s.per_base, s.log_base)
            values[i] = choose(values[i] < 0, -log, log)


cdef inline double sum_around(double* values, int n, double center, bint squared) noexcept nogil:
    """Sum the deviations from the center, or their squares. It pads `values` to full vectors."""
    cdef double lanes[STEP_LANES]
    cdef double deviation, total = 0
    cdef int step, j
    fill(values + n, -n & (STEP_LANES - 1), center)
    fill(lanes, STEP_LANES, 0)
    for step in range(ceil_div(n, STEP_LANES)):
        for j in range(STEP_LANES):
            deviation = values[step * STEP_LANES + j] - center
            lanes[j] += deviation * deviation if squared else deviation
    for j in range(STEP_LANES):
        total += lanes[j]
    return total


cdef void measure_powers(
    double* moments, const double* logs, Py_ssize_t n, double above, double below, double unit
) noexcept nogil:
    """Find the mean and the variance of unit * expm1(log * power) / power.

    The power is `below` for negative logarithms, and `above` for the others.
    """
    cdef double values[CURVE_LINE]
    above, below = nonzero(above), nonzero(below)
    cdef double gain_above = unit / above, gain_below = unit / below
    cdef double mean = 0, squares = 0, log, local_mean, delta, share
    cdef Py_ssize_t done = 0
    cdef int i, size
    while done < n:
        size = min(n - done, <Py_ssize_t>CURVE_LINE)
        for i in range(size):
            log = logs[done + i]
            values[i] = expm1_of(log * choose(log < 0, below, above))
            values[i] *= choose(log < 0, gain_below, gain_above)
        # These values get two passes, and Chan's formula merges them with the earlier ones.
        local_mean = sum_around(values, size, 0, False) / size
        delta, share = local_mean - mean, <double>size / (done + size)
        squares += sum_around(values, size, local_mean, True) + delta * delta * share * done
        mean += delta * share
        done += size
    moments[0], moments[1] = mean, squares / n


cdef inline void apply_powers(
    UnaliasedOut z, Unaliased x, int n, Side pos, Side neg, double offset
) noexcept nogil:
    cdef int i
    cdef bint below
    if offset == 0:
        for i in range(n):
            z[i] = log_ratio(x[i], 0, pos.reference, pos.per_base, pos.log_base)
            z[i] = choose(x[i] > 0, z[i], NAN)
    else:
        for i in range(n):
            below = x[i] < 0
            z[i] = log_ratio(
                fabs(x[i]), 1, choose(below, neg.reference, pos.reference),
                choose(below, neg.per_base, pos.per_base),
                choose(below, neg.log_base, pos.log_base),
            )
    for i in range(n):
        below = x[i] < 0
        z[i] = expm1_of(z[i] * choose(below, neg.power, pos.power))
        z[i] = choose(below, neg.shift, pos.shift) + choose(below, neg.gain, pos.gain) * z[i]


cdef inline void invert_powers(
    UnaliasedOut x, Unaliased z, int n, Side pos, Side neg, double offset, double origin
) noexcept nogil:
    cdef int i
    cdef bint below, near
    cdef double minus_one, abs_x
    cdef Exponential r
    for i in range(n):
        below = z[i] < origin
        minus_one = z[i] - choose(below, neg.shift, pos.shift)
        minus_one *= choose(below, neg.per_gain, pos.per_gain)
        x[i] = log1p_of(minus_one) * choose(below, neg.per_power, pos.per_power)
    for i in range(n):
        below, near = z[i] < origin, fabs(x[i]) < 0.34
        r = split_exp(x[i] + choose(near, 0, choose(below, neg.log_base, pos.log_base)))
        abs_x = choose(below, neg.base, pos.base) * r.excess
        abs_x += choose(below, neg.reference, pos.reference)
        abs_x = choose(near, abs_x, join_exp(r) - offset)
        x[i] = choose(below, -abs_x, abs_x)


cdef int map_powers(
    const Curve* curve, bint inverse, BlockView x, BlockView z, int n, double limit, double rounding
) noexcept nogil:
    """Transform n values of one feature, and return their events.

    `rounding` is the largest relative error of a number in the data's type.
    """
    cdef double buffer[CURVE_LINE]
    cdef double results[CURVE_LINE]
    cdef const double* values = as_float64(x, n, buffer)
    # Rounding may have pushed the result for 0 out of the range of both sides.
    cdef double margin = (rounding + 2 * DBL_EPSILON) * lesser(fabs(curve.origin), DBL_MAX)
    cdef double boundary = curve.origin + margin if inverse else 0
    cdef uint64_t two_sided = 0
    cdef int i
    for i in range(n):
        two_sided |= <uint64_t>(values[i] < boundary)
    # Given one side twice, the compiler drops the choices between them.
    cdef Side pos = curve.positive, neg = curve.negative
    if inverse and two_sided:
        invert_powers(results, values, n, pos, neg, curve.offset, curve.origin)
        for i in range(n):
            results[i] = choose(fabs(values[i] - curve.origin) < margin, 0, results[i])
    elif inverse:
        invert_powers(results, values, n, pos, pos, curve.offset, -INFINITY)
    elif two_sided:
        apply_powers(results, values, n, pos, neg, curve.offset)
    else:
        apply_powers(results, values, n, pos, pos, curve.offset)
    return store_results(z, results, values, n, limit)
