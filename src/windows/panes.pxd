# What the job and the loops for moving windows share. window_jobs.pyx defines the terms.
from libc.math cimport fabs
from libc.stdint cimport uintptr_t

from ..runtime.platform cimport HUGE, STEP_LANES, lesser
from ..scaling.parameters cimport noise_level

cdef enum:
    PANE = 128  # the most steps in a pane, and in a lane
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
    const double* decay  # what is left of a weight after 1, 2, 4, 8... steps
    # What follows from them.
    Py_ssize_t origin  # where the first pane begins; all results before that are missing
    Py_ssize_t rest  # of the length, after its whole panes
    Py_ssize_t cycle  # in panes
    bint has_carry  # false if the window is just one pane long
    double jump_factor  # see `is_at_center`
    double square_floor  # see `floored_product`; as a constant, gcc would make slower code of it
    # What one job is to write.
    Quantity quantity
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
    double leaving[2 * PANE][STEP_LANES]  # the values of the leaving parts, from the oldest on
    double results[PANE][STEP_LANES]  # not yet clipped, and infinite if they are in doubt
    double largest_value[STEP_LANES]  # in magnitude, among those to standardize
    double largest_result[STEP_LANES]  # leaving out those that are rightly infinite
    Upcoming data, out
    int lanes
    Py_ssize_t length  # in steps
    bint has_leaving  # false if all the leaving values would lie before the series begins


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


cdef inline double divisor_of(Part part, double ddof, bint expanding) noexcept nogil:
    """Return what `ddof` leaves of the count; for an expanding window, as a share of the count."""
    return ddof * part.unbiased + (1 - ddof) if expanding else part.count - ddof


cdef inline bint is_flat(Part part, double ddof, bint expanding) noexcept nogil:
    """Tell whether a window surely has a divisor, and no spread beyond rounding noise. Near the
    limits of float64 the squares cannot tell, and the answer is no."""
    cdef double noise = noise_level(part.anchor + part.offset)
    return (part.variance <= lesser(noise * noise, HUGE)) & (divisor_of(part, ddof, expanding) > 0)


cdef inline bint is_at_center(const Window* window, double deviation, double center) noexcept nogil:
    """Tell whether a value equals the mean of its flat window, but for rounding noise."""
    return fabs(deviation) * window.jump_factor <= noise_level(center)
