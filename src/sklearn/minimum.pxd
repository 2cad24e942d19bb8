# Finds the minimum of a smooth, convex function of one number.
from libc.math cimport INFINITY, copysign, fabs

from ..runtime.platform cimport greater, lesser

ctypedef double (*Function)(void* data, double x) noexcept nogil

cdef struct Point:
    double x
    double y


cdef inline double vertex(Point a, Point b, Point c) noexcept nogil:
    """Of the parabola through three points; NaN or infinite if there is none."""
    cdef double width = c.x - a.x, first = (b.x - a.x) / width  # squares of x might overflow
    cdef double p = first * (c.y - a.y), q = b.y - a.y
    return a.x + 0.5 * width * (first * p - q) / (p - q)


cdef inline double minimum_of(
    Function function, void* data, double start, double unit, double low, double high
) noexcept nogil:
    """Within [low, high]. Over a distance of `unit`, the function should be nearly a parabola.

    It walks downhill until three points enclose the minimum, and then narrows them by Brent's
    method. That stops while rounding cannot yet mislead it, and a last parabola gives the rest.
    """
    cdef double x = lesser(greater(start, low), high), step = 2 * unit, tolerance, room, taken
    cdef Point best = Point(x, function(data, x)), new
    cdef Point left = Point(-INFINITY, INFINITY), right = Point(INFINITY, INFINITY)
    cdef Point second = left, third = left
    cdef double last = INFINITY, before_last = INFINITY
    while True:
        tolerance = 1e-5 * (lesser(unit, high - low) + fabs(best.x - start))
        if left.x < low and best.x > low:
            x, step = greater(best.x - step, low), 2 * step
        elif right.x > high and best.x < high:
            x, step = lesser(best.x + step, high), 2 * step
        else:
            room = greater(left.x, low) - best.x  # on the wider side
            if lesser(right.x, high) - best.x > -room:
                room = lesser(right.x, high) - best.x
            if not fabs(room) > 2 * tolerance:
                break
            x = vertex(best, second, third)
            if best.x == low or best.x == high:  # if this is no better, the bound is the answer
                x = best.x
            elif not (left.x < x < right.x and fabs(x - best.x) < 0.5 * before_last):
                x = best.x + 0.381966 * room  # the golden section
            if fabs(x - best.x) < tolerance:
                x = best.x + copysign(tolerance, room)
            taken = fabs(x - best.x)
            if not taken:
                break
            before_last, last = last, taken
        new = Point(x, function(data, x))
        if new.y < best.y:
            left, right = (left, best) if x < best.x else (best, right)
            best, second, third = new, best, second
        else:
            left, right = (new, right) if x < best.x else (left, new)
            if new.y <= second.y:
                second, third = new, second
            elif new.y <= third.y:
                third = new
    x = vertex(best, left, right)
    return x if left.x < x < right.x else best.x
