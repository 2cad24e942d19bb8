# The loops for moving windows, whose scheme and terms are at the top of window_jobs.pyx. They do
# the same arithmetic in each lane, whether the lanes are panes of one series or of several.
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport uint8_t

from ..arrays.strides cimport Matrix, move_matrix
from ..runtime.loop_table cimport Loops, loops_in
from ..runtime.platform cimport (
    CACHE_LINE, HUGE, SIMD_NAME, STEP_LANES, TINY, choose_by_bits, greater, is_finite, lesser,
    prefetch,
)
from .panes cimport (
    CENTERS, LANE_MULTIPLE, SCALES, SCORES, Panes, Part, Parts, Quantity, Upcoming, Window,
    current_row, divisor_of, floored_product, is_at_center, is_flat, part_in,
)


cdef inline int lanes_of(const Panes* panes) noexcept nogil:
    """Return `lanes`, so that the compiler knows that no vector loop has values left over."""
    return min(panes.lanes, <int>STEP_LANES) & -LANE_MULTIPLE


cdef inline void prefetch_step(Upcoming memory, Py_ssize_t step) noexcept nogil:
    prefetch(memory.address + step * memory.stride)
    prefetch(memory.address + step * memory.stride + CACHE_LINE)


cdef inline void put_part(Parts* parts, int j, Part part, bint expanding) noexcept nogil:
    parts.weight[j], parts.variance[j] = part.weight, part.variance
    parts.anchor[j], parts.offset[j] = part.anchor, part.offset
    if expanding:
        parts.count[j], parts.unbiased[j] = part.count, part.unbiased


cdef inline Part extended(
    Part part, double x, double decay, double floor, bint expanding
) noexcept nogil:
    """Add one value by Welford's update. That value becomes the anchor."""
    cdef bint valid = is_finite(x)
    cdef double added = choose_by_bits(valid, 1, 0)
    cdef double weight = part.weight * decay if expanding else part.weight
    cdef double inverse = 1 / (weight + 1)
    cdef double share = choose_by_bits(valid, inverse, 0), kept = 1 - share
    if expanding:  # The weight may be too small to survive that subtraction.
        kept = choose_by_bits(valid, weight * inverse, 1)
    x = choose_by_bits(valid, x, part.anchor)
    cdef double deviation = (part.anchor - x) + part.offset, offset = kept * deviation
    cdef double variance = kept * part.variance
    if expanding:  # A tiny weight can make both terms underflow to 0, as in a flat window.
        variance += offset * (share * deviation)
        variance += choose_by_bits(weight > 0, lesser(fabs(deviation) + part.variance, floor), 0)
    else:
        variance += floored_product(offset, share * deviation, floor)
    return Part(
        weight=weight + added, anchor=x, offset=offset, variance=variance,
        count=part.count + added, unbiased=kept * (kept * part.unbiased + 2 * share),
    )


cdef inline Part merged(Part older, Part newer, double floor) noexcept nogil:
    """Merge two parts with equal weights by Chan's formula. Either may be empty."""
    cdef double count = older.weight + newer.weight, inverse = 1 / count
    cdef double old = older.weight * inverse, new = newer.weight * inverse
    cdef double anchor = newer.anchor if newer.weight > 0 else older.anchor
    cdef double apart = (older.anchor - anchor) + (older.offset - newer.offset)
    cdef double within = old * older.variance + new * newer.variance
    return Part(
        weight=count, anchor=anchor, offset=newer.offset + old * apart,
        variance=within + floored_product(old * apart, new * apart, floor), count=count, unbiased=0,
    )


cdef inline void sum_entering(
    Panes* panes, Window window, bint from_carry, bint expanding
) noexcept nogil:
    """Fill in `steps`. Each pane starts from the carry, or else from nothing."""
    cdef Part part
    cdef Py_ssize_t i, start = 0, length = panes.length
    cdef int j, lanes = lanes_of(panes)
    cdef double decay = window.decay[0], floor = window.square_floor
    while start < length:
        for j in range(lanes):
            part = part_in(&panes.carry, j, expanding) if from_carry else Part(0, 0, 0, 0, 0, 0)
            part = extended(part, panes.values[start][j], decay, floor, expanding)
            put_part(&panes.steps[start], j, part, expanding)
        for i in range(start + 1, min(start + window.pane, length)):
            for j in range(lanes):
                part = part_in(&panes.steps[i - 1], j, expanding)
                part = extended(part, panes.values[i][j], decay, floor, expanding)
                put_part(&panes.steps[i], j, part, expanding)
        start += window.pane


cdef inline void merge_older(Panes* panes, Window window) noexcept nogil:
    """Merge the carry and the leaving part into each step. The leaving part grows backwards."""
    cdef Parts older
    cdef Part part
    cdef Py_ssize_t i, stop, last, start = 0, length = panes.length
    cdef int j, lanes = lanes_of(panes)
    cdef double floor = window.square_floor
    while start < length:
        for j in range(lanes):
            put_part(&older, j, part_in(&panes.carry, j, False), False)
        stop, last = min(start + window.pane, length), start + window.pane + window.rest - 1
        for i in range(last if panes.has_leaving else stop - 1, start - 1, -1):
            if panes.has_leaving and i < last:
                for j in range(lanes):
                    part = extended(part_in(&older, j, False), panes.leaving[i][j], 1, floor, False)
                    put_part(&older, j, part, False)
            if i < stop:
                for j in range(lanes):
                    part = part_in(&panes.steps[i], j, False)
                    part = merged(part_in(&older, j, False), part, floor)
                    put_part(&panes.steps[i], j, part, False)
        start += window.pane


cdef inline double inverse_std(Part part, double ddof, bint expanding) noexcept nogil:
    """Return one over the standard deviation, or NaN if a square may have left float64's range."""
    cdef double squares = part.variance if expanding else part.count * part.variance
    cdef double precision = divisor_of(part, ddof, expanding) / squares
    return choose_by_bits((part.variance > TINY) & (precision > 1 / HUGE), sqrt(precision), NAN)


cdef inline void finish(
    Panes* panes, Window window, Quantity quantity, bint expanding, bint has_epsilon
) noexcept nogil:
    """Work out the results from the whole windows. `result_of` in summaries.pxd does the same."""
    cdef Part part
    cdef Py_ssize_t i, current = current_row(&window)
    cdef int j, lanes = lanes_of(panes)
    cdef double x, z, center, deviation
    cdef double flat_factor = 1 / window.epsilon  # By default it is infinite.
    cdef bint flat
    for j in range(STEP_LANES):
        panes.largest_value[j] = panes.largest_result[j] = 0
    for i in range(panes.length):
        prefetch_step(panes.data, i)
        prefetch_step(panes.out, i)
        for j in range(lanes):
            part, x = part_in(&panes.steps[i], j, expanding), panes.values[current + i][j]
            center, deviation = part.anchor + part.offset, (x - part.anchor) - part.offset
            flat = is_flat(part, window.ddof, expanding)
            z = inverse_std(part, window.ddof, expanding)
            if quantity == CENTERS:
                z = center
            elif not window.scale:
                z = deviation if quantity == SCORES else 1
            elif quantity == SCALES:
                z = choose_by_bits(flat, 0, 1 / z) + window.epsilon
            else:
                if has_epsilon:
                    z /= 1 + window.epsilon * z
                z = deviation * choose_by_bits(flat, flat_factor, z)
                z = choose_by_bits(flat & is_at_center(&window, deviation, center), 0, z)
            z = lesser(z, INFINITY)  # NaN becomes infinity, the sign that the job must redo it.
            z = choose_by_bits(part.count >= window.min_periods, z, NAN)
            panes.largest_value[j] = greater(fabs(x), panes.largest_value[j])
            if quantity == SCORES:
                panes.results[i][j] = choose_by_bits(is_finite(x), z, x)
                # An infinite value, or a jump from a flat window, is rightly infinite.
                z = choose_by_bits(
                    is_finite(x) & (has_epsilon | (window.scale == 0) | (flat == 0)), z, 0
                )
            else:
                panes.results[i][j] = z
            panes.largest_result[j] = greater(fabs(z), panes.largest_result[j])


cdef inline void finish_any(Panes* panes, Window window, bint expanding) noexcept nogil:
    """Each branch knows the options, so its copy of the loop has no choices left to make."""
    if window.quantity == CENTERS:
        finish(panes, window, CENTERS, expanding, has_epsilon=False)
    elif window.quantity == SCALES:
        finish(panes, window, SCALES, expanding, has_epsilon=False)
    elif not window.scale:
        finish(panes, window, SCORES, expanding, has_epsilon=False)
    elif window.epsilon:
        finish(panes, window, SCORES, expanding, has_epsilon=True)
    else:
        finish(panes, window, SCORES, expanding, has_epsilon=False)


cdef void measure_panes(Panes* panes, const Window* window) noexcept nogil:
    """Fill in `steps` from the entering values alone."""
    if window.length:
        sum_entering(panes, window[0], from_carry=False, expanding=False)
    else:
        sum_entering(panes, window[0], from_carry=False, expanding=True)


cdef void write_panes(Panes* panes, const Window* window) noexcept nogil:
    """Fill in the results, given the carry. A window with a length needs `measure_panes` first."""
    if window.length:
        merge_older(panes, window[0])
        finish_any(panes, window[0], expanding=False)
    else:
        sum_entering(panes, window[0], from_carry=True, expanding=True)
        finish_any(panes, window[0], expanding=True)


cdef void move_lanes(
    double* lanes, double* rows, Py_ssize_t width, Py_ssize_t steps, int series, int per_series,
    Py_ssize_t apart, bint to_lanes,
) noexcept nogil:
    """Copy between lanes and rows that are `width` long. The lanes hold the first `series` values
    of a row, then those of the row that lies `apart` rows on, and so on, `per_series` times."""
    cdef Py_ssize_t size = series * sizeof(double), row = width * sizeof(double)
    cdef Matrix to = Matrix(<uint8_t*>lanes, STEP_LANES * sizeof(double), size)
    cdef Matrix source = Matrix(<uint8_t*>rows, row, apart * row)
    if not to_lanes:
        to, source = source, to
    move_matrix(to, source, steps, per_series, size)


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.measure_panes, loops.write_panes = measure_panes, write_panes
    loops.move_lanes = move_lanes
    return SIMD_NAME.decode()
