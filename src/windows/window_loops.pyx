# The loops for moving windows, whose scheme and terms are at the top of window_jobs.pyx. They do
# the same arithmetic in each lane, whether the lanes are panes of one series or of several.
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport int64_t, uint8_t, uint64_t, uintptr_t
from libc.string cimport memset

from ..arrays.strides cimport Matrix, move_matrix
from ..runtime.elementary cimport exp_of
from ..runtime.loop_table cimport Loops, loops_in
from ..runtime.platform cimport (
    CACHE_LINE, EXACT_INTEGERS, HUGE, SIMD_NAME, STEP_LANES, TINY, ceil_div,
    choose_by_bits, fill, from_bits, greater, is_finite, lesser, prefetch, to_bits,
)
from .panes cimport (
    CENTERS, FLAT_STEPS, LANE_MULTIPLE, SCALES, SCORES, Panes, Part, Parts, Quantity, Step,
    Upcoming, Window, age_at, can_be_kept, current_row, divisor_of, extended, is_at_center, is_flat,
    is_in_range, merged, part_in, put_part,
)


cdef inline int lanes_of(const Panes* panes) noexcept nogil:
    """Return `lanes`, so that the compiler knows that no vector loop has values left over."""
    return min(panes.lanes, <int>STEP_LANES) & -LANE_MULTIPLE


cdef inline void prefetch_step(Upcoming memory, Py_ssize_t step) noexcept nogil:
    prefetch(memory.address + step * memory.stride)
    prefetch(memory.address + step * memory.stride + CACHE_LINE)


cdef inline void sum_entering(
    Panes* panes, Window window, bint from_carry, bint expanding
) noexcept nogil:
    """Fill in `steps`. Each pane starts from the carry, or else from nothing."""
    cdef Part part
    cdef Py_ssize_t i, start = 0, length = panes.length
    cdef int j, lanes = lanes_of(panes)
    cdef double decay, floor = window.square_floor
    while start < length:
        for j in range(lanes):
            part = part_in(&panes.carry, j, expanding) if from_carry else Part(0, 0, 0, 0, 0, 0)
            part = extended(part, panes.values[start][j], panes.leaving[0][j], floor, expanding)
            put_part(&panes.steps[start], j, part, expanding)
        for i in range(start + 1, min(start + window.pane, length)):
            for j in range(lanes):
                part = part_in(&panes.steps[i - 1], j, expanding)
                decay = panes.leaving[i if window.is_timed else 0][j]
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
    Panes* panes, const Parts* steps, Window window, Quantity quantity, bint expanding,
    bint has_epsilon,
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
            part, x = part_in(&steps[i], j, expanding), panes.values[current + i][j]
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


cdef inline void finish_any(
    Panes* panes, const Parts* steps, Window window, bint expanding
) noexcept nogil:
    """Each branch knows the options, so its copy of the loop has no choices left to make."""
    if window.quantity == CENTERS:
        finish(panes, steps, window, CENTERS, expanding, has_epsilon=False)
    elif window.quantity == SCALES:
        finish(panes, steps, window, SCALES, expanding, has_epsilon=False)
    elif not window.scale:
        finish(panes, steps, window, SCORES, expanding, has_epsilon=False)
    elif window.epsilon:
        finish(panes, steps, window, SCORES, expanding, has_epsilon=True)
    else:
        finish(panes, steps, window, SCORES, expanding, has_epsilon=False)


cdef void find_decay(double* decay, const int64_t* ticks, Py_ssize_t n, double rate) noexcept nogil:
    """Work out what is left of a weight from each of n times to the next."""
    cdef uint64_t age, integer = to_bits(EXACT_INTEGERS)
    cdef double high, low
    cdef Py_ssize_t i
    for i in range(n):
        # Most CPUs cannot convert a vector of 64-bit integers, so each half is put into a float.
        age = age_at(ticks[i + 1], ticks[i])
        high = from_bits(integer | age >> 32) - EXACT_INTEGERS
        low = from_bits(integer | age << 32 >> 32) - EXACT_INTEGERS
        decay[i] = -rate * (high * 4294967296.0 + low)
    for i in range(n):  # The CPU overlaps more passes of a shorter loop.
        decay[i] = exp_of(decay[i])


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
        finish_any(panes, panes.steps, window[0], expanding=False)
    else:
        sum_entering(panes, window[0], from_carry=True, expanding=True)
        finish_any(panes, panes.steps, window[0], expanding=True)


cdef void write_pairs(Panes* panes, const Window* window) noexcept nogil:
    """Fill in the results of windows in time. `steps` has their newer parts, and then the older."""
    cdef Parts* older = panes.steps + panes.length
    cdef Part part
    cdef Py_ssize_t i
    cdef int j
    cdef double floor = window.square_floor
    for i in range(panes.length):
        for j in range(STEP_LANES):
            part = merged(part_in(&older[i], j, False), part_in(&panes.steps[i], j, False), floor)
            put_part(&panes.steps[i], j, part, False)
    finish_any(panes, panes.steps, window[0], expanding=False)


cdef inline bint extend_kept(
    Panes* panes, Window window, const Parts* earlier, Parts* later
) noexcept nogil:
    """Add a value to each kept part. Return false if one of them needs a Summary."""
    cdef Part before, part
    cdef Py_ssize_t i
    cdef int64_t had_summary = 0, out_of_range = 0
    cdef int j
    for i in range(panes.length):
        for j in range(STEP_LANES):
            before = part_in(&earlier[i], j, True)
            part = extended(before, panes.values[i][j], window.decay, window.square_floor, True)
            put_part(&later[i], j, part, True)
            had_summary |= to_bits(before.variance)  # The sign bit tells.
            out_of_range |= -<int64_t>(is_in_range(part) == 0)
    for i in range(panes.length if out_of_range else 0):
        for j in range(STEP_LANES):
            if not can_be_kept(part_in(&later[i], j, True)):
                return False
    return had_summary >= 0


cdef inline void sum_columns(
    Parts* parts, Window window, const double* x, Py_ssize_t rows, Py_ssize_t width, int n
) noexcept nogil:
    """Sum the first n columns of some rows, one in each lane."""
    cdef Part part
    cdef Py_ssize_t i
    cdef int j
    memset(parts, 0, sizeof(Parts))
    for i in range(rows):
        prefetch_step(Upcoming(<uintptr_t>(x + n), width * sizeof(double)), i)
        for j in range(n):
            part = part_in(parts, j, False)
            part = extended(part, x[i * width + j], 1, window.square_floor, False)
            put_part(parts, j, part, False)


cdef inline void copy_padded(
    double* to, const double* values, Py_ssize_t n, Py_ssize_t size
) noexcept nogil:
    """Copy n values, and follow them with missing ones up to `size`."""
    cdef Py_ssize_t i
    for i in range(n):  # gcc makes slow code of a memcpy whose size has a bound.
        to[i] = values[i]
    fill(to + n, size - n, NAN)


cdef bint take_step(Panes* panes, const Window* window, const Step* step) noexcept nogil:
    """Write the scores of one example, unclipped. Return false if it takes a WindowJob.

    Each lane of each of the panes' steps has a feature of its own.
    """
    cdef Py_ssize_t i, n, size, first = 0
    cdef int j
    panes.lanes = STEP_LANES
    panes.data = panes.out = Upcoming(<uintptr_t>panes, 0)  # There is nothing to prefetch.
    while first < step.features:
        n = min(step.features - first, FLAT_STEPS * STEP_LANES)
        panes.length = ceil_div(n, STEP_LANES)
        size = panes.length * STEP_LANES
        copy_padded(panes.values[current_row(window)], step.example + first, n, size)
        if window.length:
            for i in range(panes.length):
                sum_columns(
                    &panes.steps[i], window[0], step.entering + first + i * STEP_LANES,
                    step.entering_rows, step.features, min(n - i * STEP_LANES, <int>STEP_LANES),
                )
            finish_any(panes, panes.steps, window[0], expanding=False)
        else:
            if window.lag:
                copy_padded(panes.values[0], step.entering + first, n * step.entering_rows, size)
            i = first // STEP_LANES
            if not extend_kept(panes, window[0], step.earlier + i, step.later + i):
                return False
            finish_any(panes, step.later + i, window[0], expanding=True)
        for j in range(STEP_LANES):
            if panes.largest_value[j] == INFINITY or panes.largest_result[j] >= window.overflow:
                return False
        copy_padded(step.scores + first, panes.results[0], n, n)
        first += n
    return True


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
    loops.find_decay, loops.take_step, loops.move_lanes = find_decay, take_step, move_lanes
    loops.write_pairs = write_pairs
    return SIMD_NAME.decode()
