# The loops for moving windows. Nothing is ever subtracted from a sum: each window is the merge of
# an older and a newer part, and both only grow, as in van Herk's running maximum.
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport uint8_t

from ..arrays.strides cimport Matrix, move_matrix
from ..runtime.loop_table cimport Loops, loops_in
from ..runtime.platform cimport (
    CACHE_LINE, SIMD_NAME, STEP_LANES, either, greater, is_finite, lesser, prefetch,
)
from .panes cimport (
    CENTERS, LANE_MULTIPLE, SCALES, SCORES, Lanes, Panes, Quantity, State, Upcoming, Window,
    current_row, is_at_center, is_flat, is_sure, precision_of, product, state_in,
)


cdef inline int lanes_of(const Panes* p) noexcept nogil:
    """Spelled so that the compiler knows that no vector loop has values left over."""
    return min(p.lanes, <int>STEP_LANES) & -LANE_MULTIPLE


cdef inline void request(Upcoming memory, Py_ssize_t step) noexcept nogil:
    prefetch(memory.address + step * memory.stride)
    prefetch(memory.address + step * memory.stride + CACHE_LINE)


cdef inline void put(Lanes* lanes, int j, State s, bint endless) noexcept nogil:
    lanes.weight[j], lanes.anchor[j], lanes.offset[j] = s.weight, s.anchor, s.offset
    lanes.variance[j] = s.variance
    if endless:
        lanes.count[j], lanes.unbiased[j] = s.count, s.unbiased


cdef inline State extended(
    State s, double x, double decay, double floor, bint endless
) noexcept nogil:
    """With one more value, by Welford's update. That value becomes the anchor."""
    cdef bint valid = is_finite(x)
    cdef double one = either(valid, 1, 0), weight = s.weight * decay if endless else s.weight
    cdef double each = 1 / (weight + 1), share = either(valid, each, 0), kept = 1 - share
    if endless:  # the weight may be too small to survive that subtraction
        kept = either(valid, weight * each, 1)
    x = either(valid, x, s.anchor)
    cdef double deviation = (s.anchor - x) + s.offset, offset = kept * deviation
    cdef double variance = kept * s.variance
    if endless:  # a tiny weight can make both terms underflow, and 0 would pass for a flat window
        variance += offset * (share * deviation)
        variance += either(weight > 0, lesser(fabs(deviation) + s.variance, floor), 0)
    else:
        variance += product(offset, share * deviation, floor)
    return State(
        weight=weight + one, anchor=x, offset=offset, variance=variance,
        count=s.count + one, unbiased=kept * (kept * s.unbiased + 2 * share),
    )


cdef inline State merged(State older, State newer, double floor) noexcept nogil:
    """By Chan's formula, for equal weights. Either part may be empty."""
    cdef double count = older.weight + newer.weight, each = 1 / count
    cdef double old = older.weight * each, new = newer.weight * each
    cdef double anchor = newer.anchor if newer.weight > 0 else older.anchor
    cdef double apart = (older.anchor - anchor) + (older.offset - newer.offset)
    cdef double within = old * older.variance + new * newer.variance
    return State(
        weight=count, anchor=anchor, offset=newer.offset + old * apart,
        variance=within + product(old * apart, new * apart, floor), count=count, unbiased=0,
    )


cdef inline void go_forwards(Panes* p, Window w, bint carried, bint endless) noexcept nogil:
    """Fill in `steps`, from the carry or else from nothing at the start of each pane."""
    cdef State before
    cdef Py_ssize_t i, start = 0, length = p.length
    cdef int j, lanes = lanes_of(p)
    cdef double decay = w.fading[0], floor = w.square_floor
    while start < length:
        for j in range(lanes):
            before = state_in(&p.carry, j, endless) if carried else State(0, 0, 0, 0, 0, 0)
            before = extended(before, p.values[start][j], decay, floor, endless)
            put(&p.steps[start], j, before, endless)
        for i in range(start + 1, min(start + w.pane, length)):
            for j in range(lanes):
                before = state_in(&p.steps[i - 1], j, endless)
                before = extended(before, p.values[i][j], decay, floor, endless)
                put(&p.steps[i], j, before, endless)
        start += w.pane


cdef inline void go_backwards(Panes* p, Window w) noexcept nogil:
    """Merge the older part of its window into each step. That part grows in this direction."""
    cdef Lanes older
    cdef State s
    cdef Py_ssize_t i, stop, start = 0, length = p.length
    cdef int j, lanes = lanes_of(p)
    cdef double floor = w.square_floor
    while start < length:
        for j in range(lanes):
            put(&older, j, state_in(&p.carry, j, False), False)
        stop = min(start + w.pane, length)
        for i in range(start + w.pane + w.rest - 1 if p.leaves else stop - 1, start - 1, -1):
            if p.leaves and i < start + w.pane + w.rest - 1:
                for j in range(lanes):
                    s = extended(state_in(&older, j, False), p.leaving[i][j], 1, floor, False)
                    put(&older, j, s, False)
            if i < stop:
                for j in range(lanes):
                    s = merged(state_in(&older, j, False), state_in(&p.steps[i], j, False), floor)
                    put(&p.steps[i], j, s, False)
        start += w.pane


cdef inline void finish(
    Panes* p, Window w, Quantity quantity, bint endless, bint has_epsilon
) noexcept nogil:
    """Work out the results from the whole windows."""
    cdef State s
    cdef Py_ssize_t i, current = current_row(&w)
    cdef int j, lanes = lanes_of(p)
    cdef double x, z, precision, center, deviation
    cdef double flat_factor = 1 / w.epsilon  # which is infinite by default
    cdef bint flat
    for j in range(STEP_LANES):
        p.largest[j] = p.largest_result[j] = 0
    for i in range(p.length):
        request(p.data, i)
        request(p.out, i)
        for j in range(lanes):
            s, x = state_in(&p.steps[i], j, endless), p.values[current + i][j]
            center, deviation = s.anchor + s.offset, (x - s.anchor) - s.offset
            precision, flat = precision_of(s, w.ddof, endless), is_flat(s, w.ddof, endless)
            z = either(is_sure(s.variance, precision), sqrt(precision), NAN)
            if quantity == CENTERS:
                z = center
            elif not w.scales:
                z = deviation if quantity == SCORES else 1
            elif quantity == SCALES:
                z = either(flat, 0, 1 / z) + w.epsilon
            else:
                if has_epsilon:
                    z /= 1 + w.epsilon * z
                z = deviation * either(flat, flat_factor, z)
                z = either(flat & is_at_center(&w, deviation, center), 0, z)
            z = lesser(z, INFINITY)  # NaN too becomes the sign that it must be done again
            z = either(s.count >= w.min_periods, z, NAN)
            p.largest[j] = greater(fabs(x), p.largest[j])
            if quantity == SCORES:
                p.results[i][j] = either(is_finite(x), z, x)
                z = either(is_finite(x) & (has_epsilon | (w.scales == 0) | (flat == 0)), z, 0)
            else:
                p.results[i][j] = z
            p.largest_result[j] = greater(fabs(z), p.largest_result[j])


cdef inline void finish_any(Panes* p, Window w, bint endless) noexcept nogil:
    """Each branch knows the options, so its copy of the loop has no choices left to make."""
    if w.quantity == CENTERS:
        finish(p, w, CENTERS, endless, has_epsilon=False)
    elif w.quantity == SCALES:
        finish(p, w, SCALES, endless, has_epsilon=False)
    elif not w.scales:
        finish(p, w, SCORES, endless, has_epsilon=False)
    elif w.epsilon:
        finish(p, w, SCORES, endless, has_epsilon=True)
    else:
        finish(p, w, SCORES, endless, has_epsilon=False)


cdef void measure_panes(Panes* p, const Window* w) noexcept nogil:
    """Fill in `steps` from the entering values alone."""
    if w.length:
        go_forwards(p, w[0], carried=False, endless=False)
    else:
        go_forwards(p, w[0], carried=False, endless=True)


cdef void write_panes(Panes* p, const Window* w) noexcept nogil:
    """Fill in the results, given the carry. A window with a length needs `measure_panes` first."""
    if w.length:
        go_backwards(p, w[0])
        finish_any(p, w[0], endless=False)
    else:
        go_forwards(p, w[0], carried=True, endless=True)
        finish_any(p, w[0], endless=True)


cdef void move_lanes(
    double* lanes, double* rows, Py_ssize_t width, Py_ssize_t steps, int series, int panes,
    Py_ssize_t apart, bint to_lanes,
) noexcept nogil:
    """Copy between lanes and rows that are `width` long. The lanes hold the first `series` values
    of a row, then those of the row that is so many `apart`, and so on for each of the `panes`."""
    cdef Py_ssize_t size = series * sizeof(double), row = width * sizeof(double)
    cdef Matrix to = Matrix(<uint8_t*>lanes, STEP_LANES * sizeof(double), size)
    cdef Matrix source = Matrix(<uint8_t*>rows, row, apart * row)
    if not to_lanes:
        to, source = source, to
    move_matrix(to, source, steps, panes, size)


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.measure_panes, loops.write_panes = measure_panes, write_panes
    loops.move_lanes = move_lanes
    return SIMD_NAME.decode()
