# The statistics of a stretch of one series, for any values that float64 holds. They make up the
# carry, and redo the results that the loops cannot get: those whose squares overflow or underflow.
from libc.math cimport NAN, fabs, sqrt
from libc.stdint cimport int64_t

from ..runtime.elementary cimport exp_of
from ..runtime.platform cimport is_finite, is_safe
from ..scaling.parameters cimport noise_level
from .panes cimport (
    CENTERS, SCALES, Clock, Panes, Part, Parts, Window, age_at, can_be_kept, floored_product,
    is_at_center, is_in_range, part_in, time_of,
)

# It is like a Part. But values are divided by SHRINK, so that no difference of two overflows, and
# the standard deviation stands in for the variance.
cdef struct Summary:
    double count
    double weight  # at the time of the last valid value, so that no gap can make it underflow
    int64_t time  # of that value
    double anchor, offset, std, unbiased

cdef enum:
    SHRINK = 4
    SUMMARY_DOUBLES = 7  # A Summary fits in the space of so many.


cdef inline Summary no_values() noexcept nogil:
    return Summary(0, 0, 0, 0, 0, 0, 0)


cdef inline Summary one_value(double x, int64_t time) noexcept nogil:
    return Summary(1, 1, time, x / SHRINK, 0, 0, 0) if is_finite(x) else no_values()


cdef inline Summary summary_of(Part part, int64_t time, bint expanding) noexcept nogil:
    """Convert a part that `is_in_range`."""
    if not part.count:
        return no_values()
    return Summary(
        count=part.count, weight=part.weight, time=time, anchor=part.anchor / SHRINK,
        offset=part.offset / SHRINK, std=sqrt(part.variance) / SHRINK,
        unbiased=part.unbiased if expanding else (part.count - 1) / part.count,
    )


cdef inline double weight_at(const Window* window, Summary summary, int64_t time) noexcept nogil:
    if not window.rate:
        return summary.weight
    return summary.weight * exp_of(-window.rate * age_at(time, summary.time))


cdef inline double pooled_std(
    double a, double b, double apart, double a_share, double b_share
) noexcept nogil:
    """Combine two parts with standard deviations a and b, whose means lie so far apart."""
    cdef double variance = a_share * a * a + b_share * b * b + (a_share * apart) * (b_share * apart)
    if is_safe(variance):
        return sqrt(variance)
    a, b, apart = sqrt(a_share) * a, sqrt(b_share) * b, sqrt(a_share * b_share) * fabs(apart)
    cdef double unit = max(a, b, apart)
    if unit == 0:
        return 0
    a, b, apart = a / unit, b / unit, apart / unit
    return unit * sqrt(a * a + b * b + apart * apart)


cdef inline Summary combined(const Window* window, Summary older, Summary newer) noexcept nogil:
    """Merge two summaries by Chan's formula."""
    if older.count == 0 or newer.count == 0:
        return older if older.count else newer
    cdef double decayed = weight_at(window, older, newer.time), weight = decayed + newer.weight
    cdef double old = decayed / weight, new = newer.weight / weight
    cdef double apart = (older.anchor - newer.anchor) + (older.offset - newer.offset)
    return Summary(
        count=older.count + newer.count, weight=weight, time=newer.time, anchor=newer.anchor,
        offset=newer.offset + old * apart, std=pooled_std(older.std, newer.std, apart, old, new),
        unbiased=old * (old * older.unbiased + 2 * new) + new * new * newer.unbiased,
    )


cdef inline void set_lane(
    Parts* parts, int j, const Window* window, Summary summary, int64_t time
) noexcept nogil:
    cdef double std = summary.std * SHRINK
    parts.count[j], parts.weight[j] = summary.count, weight_at(window, summary, time)
    parts.anchor[j], parts.offset[j] = summary.anchor * SHRINK, summary.offset * SHRINK
    parts.variance[j] = floored_product(std, std, window.square_floor)
    parts.unbiased[j] = summary.unbiased


# A MovingScaler keeps the part of each expanding window. If float64 cannot hold that, it keeps the
# fields of the summary there, and marks this by a minus sign on the standard deviation.
cdef inline void keep_summary(
    Parts* parts, int j, const Window* window, Summary summary, int64_t time
) noexcept nogil:
    set_lane(parts, j, window, summary, time)
    if not can_be_kept(part_in(parts, j, True)):
        parts.anchor[j], parts.offset[j] = summary.anchor, summary.offset
        parts.variance[j] = -summary.std


cdef inline Summary kept_summary(Part part, int64_t time) noexcept nogil:
    if part.variance >= 0:
        return summary_of(part, time, True)
    return Summary(
        count=part.count, weight=part.weight, time=time, anchor=part.anchor, offset=part.offset,
        std=-part.variance, unbiased=part.unbiased,
    )


cdef inline Summary summary_of_lane(
    const Window* window, const Panes* panes, int j, Clock clock
) noexcept nogil:
    """Summarize the entering values of a lane that is one pane."""
    cdef Py_ssize_t i, last = panes.length - 1
    while last and not is_finite(panes.values[last][j]):
        last -= 1
    cdef Part end = part_in(&panes.steps[last], j, not window.length)
    if is_in_range(end):
        return summary_of(end, time_of(clock, last), not window.length)
    cdef Summary summary = no_values()
    for i in range(last + 1):
        summary = combined(window, summary, one_value(panes.values[i][j], time_of(clock, i)))
    return summary


cdef inline bint has_spread(Summary summary) noexcept nogil:
    return summary.std > noise_level(summary.anchor + summary.offset)


cdef inline double result_of(const Window* window, Summary summary, double x) noexcept nogil:
    """Work out one result from its window's summary, as `finish` does in window_loops.pyx."""
    cdef double center = summary.anchor + summary.offset, scale = 1.0 / SHRINK
    cdef double deviation = (x / SHRINK - summary.anchor) - summary.offset
    cdef double divisor = window.ddof * summary.unbiased + (1 - window.ddof)
    if not divisor > 0:
        return NAN
    if window.scale:
        scale = summary.std / sqrt(divisor) if has_spread(summary) else 0
        scale += window.epsilon / SHRINK
    if window.quantity == CENTERS:
        return center * SHRINK
    if window.quantity == SCALES:
        return scale * SHRINK
    if window.scale and not has_spread(summary) and is_at_center(window, deviation, center):
        return 0
    return deviation / scale


cdef inline void redo_lane(
    Summary* steps, const Window* window, const Panes* panes, int j, Summary carry, Clock clock
) noexcept nogil:
    """Summarize the window of each step, in the same order as window_loops.pyx does."""
    cdef Summary older
    cdef Py_ssize_t i, last, stop, first = 0
    while first < panes.length:
        stop, last = min(first + window.pane, panes.length), first + window.pane + window.rest - 1
        for i in range(first, stop):
            steps[i] = one_value(panes.values[i][j], time_of(clock, i))
            if i > first:
                steps[i] = combined(window, steps[i - 1], steps[i])
        older = carry
        for i in range(last, first - 1, -1):
            if i < last and panes.has_leaving:
                older = combined(window, one_value(panes.leaving[i][j], 0), older)
            if i < stop:
                steps[i] = combined(window, older, steps[i])
        first = stop


# A series' history is a row of summaries, from which each pane gets its carry:
#   history[0]       the panes of this cycle so far
#   history[1 + k]   for a window with a length: the last cycle from its pane k on, until pane k of
#                    this cycle takes its place
#   history[1]       for an expanding window: all earlier cycles
cdef inline Py_ssize_t history_size(const Window* window, Py_ssize_t examples) noexcept nogil:
    return 1 + min(window.cycle, examples // window.pane + 1) if window.length else 2


cdef inline Summary carry_from(
    const Window* window, const Summary* history, Py_ssize_t place
) noexcept nogil:
    """Return the carry of the pane that has this place in its cycle."""
    return combined(window, history[1 + place if window.length else 1], history[0])


cdef inline void add_pane(
    const Window* window, Summary* history, Py_ssize_t place, Summary pane
) noexcept nogil:
    cdef Py_ssize_t k
    history[0] = combined(window, history[0], pane)
    if window.length:
        history[1 + place] = pane
    if place < window.cycle - 1:
        return
    if window.length:
        for k in range(window.cycle - 1, 0, -1):
            history[k] = combined(window, history[k], history[k + 1])
    else:
        history[1] = combined(window, history[1], history[0])
    history[0] = no_values()
