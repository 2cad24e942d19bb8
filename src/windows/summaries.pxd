# The statistics of a stretch of one series, for any values that float64 holds. They carry a window
# from pane to pane, and redo what the loops cannot: deviations whose squares overflow or underflow.
from libc.math cimport NAN, fabs, sqrt

from ..runtime.platform cimport is_finite, is_safe
from ..scaling.parameters cimport noise_level
from .panes cimport CENTERS, SCALES, Lanes, Panes, Window, is_at_center, product

# As in Lanes. But values are divided by SHRINK, so that no difference of two overflows, and the
# standard deviation stands in for the variance.
cdef struct Summary:
    double count
    double weight  # at the time of the last valid value, so no gap can make it underflow
    Py_ssize_t time  # of that value
    double anchor
    double offset
    double std
    double unbiased

cdef enum:
    SHRINK = 4
    SUMMARY = 7  # the doubles that have room for a Summary


cdef inline Summary no_values() noexcept nogil:
    return Summary(0, 0, 0, 0, 0, 0, 0)


cdef inline Summary one_value(double x, Py_ssize_t time) noexcept nogil:
    return Summary(1, 1, time, x / SHRINK, 0, 0, 0) if is_finite(x) else no_values()


cdef inline double weight_at(const Window* w, Summary s, Py_ssize_t time) noexcept nogil:
    cdef Py_ssize_t age = time - s.time, bit = 0
    while age > 0 and not w.length:
        if age & 1:
            s.weight *= w.fading[bit]
        age, bit = age >> 1, bit + 1
    return s.weight


cdef inline double pooled_std(
    double a, double b, double apart, double a_share, double b_share
) noexcept nogil:
    """Of two parts with standard deviations a and b, whose means lie so far apart."""
    cdef double variance = a_share * a * a + b_share * b * b + (a_share * apart) * (b_share * apart)
    if is_safe(variance):
        return sqrt(variance)
    a, b, apart = sqrt(a_share) * a, sqrt(b_share) * b, sqrt(a_share * b_share) * fabs(apart)
    cdef double unit = max(a, b, apart)
    if unit == 0:
        return 0
    a, b, apart = a / unit, b / unit, apart / unit
    return unit * sqrt(a * a + b * b + apart * apart)


cdef inline Summary joined(const Window* w, Summary older, Summary newer) noexcept nogil:
    """By Chan's formula."""
    if older.count == 0 or newer.count == 0:
        return older if older.count else newer
    cdef double faded = weight_at(w, older, newer.time), weight = faded + newer.weight
    cdef double old = faded / weight, new = newer.weight / weight
    cdef double apart = (older.anchor - newer.anchor) + (older.offset - newer.offset)
    return Summary(
        count=older.count + newer.count, weight=weight, time=newer.time, anchor=newer.anchor,
        offset=newer.offset + old * apart, std=pooled_std(older.std, newer.std, apart, old, new),
        unbiased=old * (old * older.unbiased + 2 * new) + new * new * newer.unbiased,
    )


cdef inline void set_lane(
    Lanes* lanes, int j, const Window* w, Summary s, Py_ssize_t time
) noexcept nogil:
    lanes.count[j], lanes.weight[j], lanes.unbiased[j] = s.count, weight_at(w, s, time), s.unbiased
    lanes.anchor[j], lanes.offset[j] = s.anchor * SHRINK, s.offset * SHRINK
    lanes.variance[j] = product(s.std * SHRINK, s.std * SHRINK, w.square_floor)


cdef inline Summary summary_of_lane(
    const Window* w, const Panes* p, int j, Py_ssize_t start
) noexcept nogil:
    """Of the entering values of a lane that is one pane, and begins at the time `start`."""
    cdef Py_ssize_t i, last = p.length - 1
    while last and not is_finite(p.values[last][j]):
        last -= 1
    cdef const Lanes* end = &p.steps[last]
    cdef double weight = end.weight[j]
    cdef Summary s = no_values()
    if end.variance[j] != 0 and not is_safe(end.variance[j]):
        for i in range(last + 1):
            s = joined(w, s, one_value(p.values[i][j], start + i))
    elif weight:
        s = Summary(
            count=weight if w.length else end.count[j], weight=weight, time=start + last,
            anchor=end.anchor[j] / SHRINK, offset=end.offset[j] / SHRINK,
            std=sqrt(end.variance[j]) / SHRINK,
            unbiased=(weight - 1) / weight if w.length else end.unbiased[j],
        )
    return s


cdef inline bint has_spread(Summary s) noexcept nogil:
    return s.std > noise_level(s.anchor + s.offset)


cdef inline double result_of(const Window* w, Summary s, double x) noexcept nogil:
    cdef double center = s.anchor + s.offset, deviation = (x / SHRINK - s.anchor) - s.offset
    cdef double scale = 1.0 / SHRINK, divisor = w.ddof * s.unbiased + (1 - w.ddof)
    if not divisor > 0:
        return NAN
    if w.scales:
        scale = (s.std / sqrt(divisor) if has_spread(s) else 0) + w.epsilon / SHRINK
    if w.quantity == CENTERS:
        return center * SHRINK
    if w.quantity == SCALES:
        return scale * SHRINK
    if w.scales and not has_spread(s) and is_at_center(w, deviation, center):
        return 0
    return deviation / scale


cdef inline void redo_lane(
    Summary* windows, const Window* w, const Panes* p, int j, Summary carry, Py_ssize_t start
) noexcept nogil:
    """Summarize the window of each step, by the same walk as in windows/window_loops.pyx."""
    cdef Summary older
    cdef Py_ssize_t i, last, stop, first = 0
    while first < p.length:
        stop, last = min(first + w.pane, p.length), first + w.pane + w.rest - 1
        for i in range(first, stop):
            windows[i] = one_value(p.values[i][j], start + i)
            if i > first:
                windows[i] = joined(w, windows[i - 1], windows[i])
        older = carry
        for i in range(last, first - 1, -1):
            if i < last and p.leaves:
                older = joined(w, one_value(p.leaving[i][j], 0), older)
            if i < stop:
                windows[i] = joined(w, older, windows[i])
        first = stop


# A series' history is a row of summaries, from which each pane gets the whole panes before it:
#   history[0]       the panes of this cycle so far
#   history[1 + k]   for a window with a length: the last cycle from its pane k on, until pane k of
#                    this cycle takes its place
#   history[1]       for an endless window: all earlier cycles
cdef inline Py_ssize_t history_size(const Window* w, Py_ssize_t examples) noexcept nogil:
    return 1 + min(w.cycle, examples // w.pane + 1) if w.length else 2


cdef inline Summary carry_from(
    const Window* w, const Summary* history, Py_ssize_t place
) noexcept nogil:
    """For the pane that has this place in its cycle."""
    return joined(w, history[1 + place if w.length else 1], history[0])


cdef inline void add_pane(
    const Window* w, Summary* history, Py_ssize_t place, Summary pane
) noexcept nogil:
    cdef Py_ssize_t k
    history[0] = joined(w, history[0], pane)
    if w.length:
        history[1 + place] = pane
    if place < w.cycle - 1:
        return
    if w.length:
        for k in range(w.cycle - 1, 0, -1):
            history[k] = joined(w, history[k], history[k + 1])
    else:
        history[1] = joined(w, history[1], history[0])
    history[0] = no_values()
