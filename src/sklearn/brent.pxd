# Finds the minimum of a smooth, convex function of one number, by Brent's method.
from libc.math cimport INFINITY, copysign, fabs

from ..runtime.platform cimport greater, lesser

ctypedef double (*Function)(void* data, double x) noexcept nogil

cdef struct Point:
    double x
    double y


cdef inline double vertex(Point a, Point b, Point c) noexcept nogil:
    """Return the x at the vertex of the parabola through three points, or NaN or an infinity."""
    cdef double width = c.x - a.x, first = (b.x - a.x) / width  # Squares of x might overflow.
    cdef double p = first * (c.y - a.y), q = b.y - a.y
    return a.x + 0.5 * width * (first * p - q) / (p - q)


cdef inline double minimize(
    Function function, void* data, double start, double unit, double low, double high
) noexcept nogil:
    """Return the x in [low, high] at the minimum, for a function like a parabola over a `unit`.

    It walks downhill until three points enclose the minimum, and then narrows that bracket. It
    stops before rounding can mislead it, and a last parabola gives the remaining digits.
    """
    cdef double x = lesser(greater(start, low), high), step = 2 * unit, tolerance, room, distance
    cdef Point best = Point(x, function(data, x)), trial
    cdef Point left = Point(-INFINITY, INFINITY), right = Point(INFINITY, INFINITY)
    cdef Point second = left, third = left
    cdef double last_step = INFINITY, step_before = INFINITY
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
            if best.x == low or best.x == high:  # Try the smallest step away from the bound.
                x = best.x
            elif not (left.x < x < right.x and fabs(x - best.x) < 0.5 * step_before):
                x = best.x + 0.381966 * room  # the golden section
            if fabs(x - best.x) < tolerance:
                x = best.x + copysign(tolerance, room)
            distance = fabs(x - best.x)
            if not distance:
                break
            step_before, last_step = last_step, distance
        trial = Point(x, function(data, x))
        if trial.y < best.y:
            left, right = (left, best) if x < best.x else (best, right)
            best, second, third = trial, best, second
        else:
            left, right = (trial, right) if x < best.x else (left, trial)
            if trial.y <= second.y:
                second, third = trial, second
            elif trial.y <= third.y:
                third = trial
    x = vertex(best, left, right)
    return x if left.x < x < right.x else best.x
