# The loops of the power transforms. A logarithm and an exponential get a loop each: together they
# are too long for the CPU to overlap one vector's steps with the next one's.
from libc.math cimport NAN, fabs

from ..common.block cimport BlockView
from ..common.curves cimport CURVE_SEGMENT, Curve, Side, box_cox, log_ratio
from ..common.elementary cimport Exponential, exp_of, log_of
from ..common.loops cimport Loops, loops_in
from ..common.platform cimport SIMD_NAME, VECTOR, Unaliased, UnaliasedOut, ceil_div, either, fill
from .widened cimport deliver, widened


cdef void take_logs(double* values, Py_ssize_t n, const Side* side, double offset) noexcept nogil:
    """Replace each value by its log(r) on this side, negated if the value is negative."""
    cdef Side s = side[0]
    cdef Py_ssize_t i
    cdef double log
    for i in range(n):
        log = log_ratio(fabs(values[i]), offset, s.reference, s.per_base, s.log_base)
        values[i] = either(values[i] < 0, -log, log)


cdef inline double sum_around(double* values, int n, double center, bint squared) noexcept nogil:
    """Of the deviations, or their squares. It pads the values to whole vectors."""
    cdef double lanes[VECTOR]
    cdef double deviation, total = 0
    cdef int step, j
    fill(values + n, -n & (VECTOR - 1), center)
    fill(lanes, VECTOR, 0)
    for step in range(ceil_div(n, VECTOR)):
        for j in range(VECTOR):
            deviation = values[step * VECTOR + j] - center
            lanes[j] += deviation * deviation if squared else deviation
    for j in range(VECTOR):
        total += lanes[j]
    return total


cdef void measure_powers(
    double* moments, const double* logs, Py_ssize_t n, double above, double below, double unit
) noexcept nogil:
    """Find the mean and the variance of the transformed values, times `unit`. Logarithms above and
    below 0 each have their power. It takes two passes over a segment, and Chan's merge."""
    cdef double values[CURVE_SEGMENT]
    cdef double per_above = 1 / above, per_below = 1 / below, mean = 0, squares = 0, log, own, share
    cdef Py_ssize_t done = 0
    cdef int i, size
    while done < n:
        size = min(n - done, <Py_ssize_t>CURVE_SEGMENT)
        for i in range(size):
            log = logs[done + i]
            values[i] = unit * box_cox(
                log, either(log < 0, below, above), either(log < 0, per_below, per_above)
            )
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
    for i in range(n):
        below = x[i] < 0
        z[i] = log_ratio(
            fabs(x[i]), offset, either(below, down.reference, up.reference),
            either(below, down.per_base, up.per_base), either(below, down.log_base, up.log_base),
        )
    if offset == 0:
        for i in range(n):
            z[i] = either(x[i] > 0, z[i], NAN)
    for i in range(n):
        below = x[i] < 0
        z[i] = either(below, down.shift, up.shift) + either(below, down.gain, up.gain) * box_cox(
            z[i], either(below, down.power, up.power), either(below, down.per_power, up.per_power)
        )


cdef inline void backward(
    UnaliasedOut x, Unaliased z, int n, Side up, Side down, double offset, double origin
) noexcept nogil:
    cdef int i
    cdef bint below, near
    cdef double y, less_one, size
    cdef Exponential r
    for i in range(n):
        below = z[i] < origin
        y = (z[i] - either(below, down.shift, up.shift)) * either(below, down.per_gain, up.per_gain)
        less_one = y * either(below, down.power, up.power)
        x[i] = either(
            fabs(less_one) < 1e-17, y,
            log_of(1 + less_one, less_one) * either(below, down.per_power, up.per_power),
        )
    for i in range(n):
        below, near = z[i] < origin, fabs(x[i]) < 0.34
        r = exp_of(x[i] + either(near, 0, either(below, down.log_base, up.log_base)))
        size = either(below, down.base, up.base) * r.less_one
        size = either(near, size + either(below, down.reference, up.reference), r.value - offset)
        x[i] = either(below, -size, size)


cdef int map_powers(
    const Curve* curve, bint inverse, BlockView x, BlockView z, int n, double limit
) noexcept nogil:
    """Transform a segment of one feature, and return its events."""
    cdef double room[CURVE_SEGMENT]
    cdef double results[CURVE_SEGMENT]
    cdef const double* values = widened(x, n, room)
    if inverse:
        backward(results, values, n, curve.positive, curve.negative, curve.offset, curve.origin)
    else:
        forward(results, values, n, curve.positive, curve.negative, curve.offset)
    return deliver(z, results, values, n, limit)


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.take_logs, loops.measure_powers, loops.map_powers = take_logs, measure_powers, map_powers
    return SIMD_NAME.decode()
