# The loops of the power transforms. A logarithm and an exponential get a loop each: together they
# are too long for the CPU to overlap one vector's steps with the next one's.
from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport uint64_t

from ..arrays.block cimport BlockView
from ..runtime.platform cimport STEP_LANES, Unaliased, UnaliasedOut, ceil_div, choose, fill, lesser
from .curves cimport CURVE_SEGMENT, Curve, Side, log_ratio, nonzero
from .elementary cimport Exponential, expm1_of, log1p_of, split_exp, whole_exp
from .widened cimport deliver, widened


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
    """Of the deviations, or their squares. It pads the values to whole vectors."""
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
    """Find the mean and the variance of the transformed values, times `unit`. Logarithms above and
    below 0 each have their power. It takes two passes over a segment, and Chan's merge."""
    cdef double values[CURVE_SEGMENT]
    above, below = nonzero(above), nonzero(below)
    cdef double gain_above = unit / above, gain_below = unit / below
    cdef double mean = 0, squares = 0, log, own, share
    cdef Py_ssize_t done = 0
    cdef int i, size
    while done < n:
        size = min(n - done, <Py_ssize_t>CURVE_SEGMENT)
        for i in range(size):
            log = logs[done + i]
            values[i] = expm1_of(log * choose(log < 0, below, above))
            values[i] *= choose(log < 0, gain_below, gain_above)
        own, share = sum_around(values, size, 0, False) / size, <double>size / (done + size)
        squares += sum_around(values, size, own, True) + (own - mean) * (own - mean) * share * done
        mean += (own - mean) * share
        done += size
    moments[0], moments[1] = mean, squares / n


cdef inline void forward(
    UnaliasedOut z, Unaliased x, int n, Side up, Side down, double offset
) noexcept nogil:
    cdef int i
    cdef bint below
    if offset == 0:
        for i in range(n):
            z[i] = choose(x[i] > 0, log_ratio(x[i], 0, up.reference, up.per_base, up.log_base), NAN)
    else:
        for i in range(n):
            below = x[i] < 0
            z[i] = log_ratio(
                fabs(x[i]), 1, choose(below, down.reference, up.reference),
                choose(below, down.per_base, up.per_base),
                choose(below, down.log_base, up.log_base),
            )
    for i in range(n):
        below = x[i] < 0
        z[i] = expm1_of(z[i] * choose(below, down.power, up.power))
        z[i] = choose(below, down.shift, up.shift) + choose(below, down.gain, up.gain) * z[i]


cdef inline void backward(
    UnaliasedOut x, Unaliased z, int n, Side up, Side down, double offset, double origin
) noexcept nogil:
    cdef int i
    cdef bint below, near
    cdef double less_one, size
    cdef Exponential r
    for i in range(n):
        below = z[i] < origin
        less_one = z[i] - choose(below, down.shift, up.shift)
        less_one *= choose(below, down.per_gain, up.per_gain)
        x[i] = log1p_of(less_one) * choose(below, down.per_power, up.per_power)
    for i in range(n):
        below, near = z[i] < origin, fabs(x[i]) < 0.34
        r = split_exp(x[i] + choose(near, 0, choose(below, down.log_base, up.log_base)))
        size = choose(below, down.base, up.base) * r.excess
        size += choose(below, down.reference, up.reference)
        size = choose(near, size, whole_exp(r) - offset)
        x[i] = choose(below, -size, size)


cdef int map_powers(
    const Curve* curve, bint inverse, BlockView x, BlockView z, int n, double limit, double rounding
) noexcept nogil:
    """Transform a segment of one feature, and return its events."""
    cdef double room[CURVE_SEGMENT]
    cdef double results[CURVE_SEGMENT]
    cdef const double* values = widened(x, n, room)
    # Rounding may have pushed the result for 0 out of the range of both sides.
    cdef double margin = (rounding + 2 * DBL_EPSILON) * lesser(fabs(curve.origin), DBL_MAX)
    cdef double boundary = curve.origin + margin if inverse else 0
    cdef uint64_t two_sided = 0
    cdef int i
    for i in range(n):
        two_sided |= <uint64_t>(values[i] < boundary)
    # Given one side twice, the compiler drops the choices between them.
    cdef Side up = curve.positive, down = curve.negative
    if inverse and two_sided:
        backward(results, values, n, up, down, curve.offset, curve.origin)
        for i in range(n):
            results[i] = choose(fabs(values[i] - curve.origin) < margin, 0, results[i])
    elif inverse:
        backward(results, values, n, up, up, curve.offset, -INFINITY)
    elif two_sided:
        forward(results, values, n, up, down, curve.offset)
    else:
        forward(results, values, n, up, up, curve.offset)
    return deliver(z, results, values, n, limit)
