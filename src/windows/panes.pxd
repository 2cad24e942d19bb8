# What the job and the loops for moving windows share. window_jobs.pyx defines the terms.
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t, uintptr_t

from ..runtime.platform cimport HUGE, STEP_LANES, choose_by_bits, is_finite, is_safe, lesser
from ..scaling.parameters cimport noise_level

cdef enum:
    PANE = 128  # the most steps in a pane, and in a lane
    FLAT_STEPS = 16  # Where all lanes and steps hold separate windows, so many stay in cache.
    LANE_MULTIPLE = 4  # A loop takes a multiple of so many lanes, up to STEP_LANES.

cdef enum Quantity:
    SCORES
    CENTERS
    SCALES

cdef struct Window:
    # The options, from fastnorm/_windows/window_options.py.
    Py_ssize_t length  # 0 for an expanding window
    Py_ssize_t lag, pane
    double min_periods, ddof, epsilon, clip
    bint scale
    double rate  # A weight is exp(-rate * age), where the age is in steps or in ticks of time.
    # What follows from them.
    double decay  # what is left of a weight after one step
    Py_ssize_t origin  # where the first pane begins; all results before that are missing
    Py_ssize_t rest  # of the length, after its whole panes
    Py_ssize_t cycle  # in panes
    bint has_carry  # false if the window is just one pane long
    double jump_factor  # see `is_at_center`
    double square_floor  # see `floored_product`; as a constant, gcc would make slower code of it
    # What one job is to write.
    Quantity quantity
    bint is_timed  # Weights decay by the time between the steps, and not by their number.
    double overflow  # the least magnitude that is infinite in the result's type

# The statistics of some consecutive values, which are a window or a part of one.
cdef struct Part:
    double weight
    # The mean is anchor + offset. The anchor is one of the values, so the offset is as small as
    # their spread, however far they lie from zero.
    double anchor, offset
    double variance
    # Only an expanding window keeps these two. In any other, they follow from the weight.
    double count
    double unbiased  # what ddof=1 divides the variance by: (n - 1) / n for equal weights

# A Part for each lane.
cdef struct Parts:
    double weight[STEP_LANES]
    double anchor[STEP_LANES]
    double offset[STEP_LANES]
    double variance[STEP_LANES]
    double count[STEP_LANES]
    double unbiased[STEP_LANES]

# Memory to prefetch during the arithmetic. Each step requests two cache lines, and moves on.
cdef struct Upcoming:
    uintptr_t address
    Py_ssize_t stride

# What one call of the loops works on. Each lane has one pane, or several if the window is short.
# The arrays lie in the struct itself, so the compiler knows that they do not overlap.
cdef struct Panes:
    Parts carry
    Parts steps[PANE]  # first each step's entering part, and then its whole window
    # The value that enters each step's window; and from `current_row` on, the one to standardize.
    double values[2 * PANE][STEP_LANES]
    # The values of the leaving parts, from the oldest on. An expanding window has none, and keeps
    # here what each step leaves of the earlier weights: in the first row alone, unless it is timed.
    double leaving[2 * PANE][STEP_LANES]
    double results[PANE][STEP_LANES]  # not yet clipped, and infinite if they are in doubt
    double largest_value[STEP_LANES]  # in magnitude, among those to standardize
    double largest_result[STEP_LANES]  # leaving out those that are rightly infinite
    Upcoming data, out
    int lanes
    Py_ssize_t length  # in steps
    bint has_leaving  # false if all the leaving values would lie before the series begins

# When the steps of one lane were taken.
cdef struct Clock:
    const int64_t* ticks  # the time of each row of the series, or NULL if steps are counted
    Py_ssize_t first  # the row that enters at step 0
    Py_ssize_t last  # the series' last row

# One more example for a MovingScaler.
cdef struct Step:
    Py_ssize_t features
    const double* example
    const double* entering  # the rows to add: a whole window, or one row for an expanding window
    Py_ssize_t entering_rows
    const Parts* earlier  # of an expanding window, before and after the step
    Parts* later
    double* scores


cdef inline int64_t time_of(Clock clock, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t row = clock.first + step
    return row if clock.ticks == NULL else clock.ticks[max(0, min(row, clock.last))]


cdef inline uint64_t age_at(int64_t now, int64_t then) noexcept nogil:
    """Return the time since then. Only an unsigned integer can hold any such difference."""
    return <uint64_t>now - <uint64_t>then


cdef inline Py_ssize_t current_row(const Window* window) noexcept nogil:
    """Without a lag, the value that enters a window is also the one to standardize."""
    return PANE if window.lag else 0


cdef inline double floored_product(double a, double b, double floor) noexcept nogil:
    """Multiply two multiples of one deviation. With `Window.square_floor`, a tiny product stays too
    small for `is_safe`, but never underflows to 0, which would pass for a flat window."""
    return a * b + lesser(fabs(a), floor)


cdef inline Part part_in(const Parts* parts, int j, bint expanding) noexcept nogil:
    return Part(
        weight=parts.weight[j], anchor=parts.anchor[j], offset=parts.offset[j],
        variance=parts.variance[j], count=parts.count[j] if expanding else parts.weight[j],
        unbiased=parts.unbiased[j] if expanding else 0,
    )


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
        count=part.count + added,
        unbiased=kept * (kept * part.unbiased + 2 * share) if expanding else 0,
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


cdef inline bint is_in_range(Part part) noexcept nogil:
    """Tell whether a part's squares stayed within float64's range. If not, it takes a Summary."""
    return is_safe(part.variance) | (part.variance == 0)


cdef inline double divisor_of(Part part, double ddof, bint expanding) noexcept nogil:
    """Return what `ddof` leaves of the count; for an expanding window, as a share of the count."""
    return ddof * part.unbiased + (1 - ddof) if expanding else part.count - ddof


cdef inline bint is_flat(Part part, double ddof, bint expanding) noexcept nogil:
    """Tell whether a window surely has a divisor, and no spread beyond rounding noise. Near the
    limits of float64 the squares cannot tell, and the answer is no."""
    cdef double noise = noise_level(part.anchor + part.offset)
    return (part.variance <= lesser(noise * noise, HUGE)) & (divisor_of(part, ddof, expanding) > 0)


cdef inline bint can_be_kept(Part part) noexcept nogil:
    """Tell whether an expanding window can go on from this part, with no need for a Summary."""
    return is_in_range(part) | is_flat(part, 0, True)


cdef inline bint is_at_center(const Window* window, double deviation, double center) noexcept nogil:
    """Tell whether a value equals the mean of its flat window, but for rounding noise."""
    return fabs(deviation) * window.jump_factor <= noise_level(center)
