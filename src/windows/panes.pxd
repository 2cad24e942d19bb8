# What the jobs and the loops for moving windows share. A series is cut into panes at fixed places,
# and each lane of a loop works through one pane, or through several if the window is short.
from libc.math cimport fabs
from libc.stdint cimport uintptr_t

from ..runtime.platform cimport HUGE, STEP_LANES, TINY, lesser
from ..scaling.parameters cimport noise_level

cdef enum:
    PANE = 128  # the most steps in a pane, and in a lane
    LANE_MULTIPLE = 4  # a loop takes a multiple of this many lanes, up to STEP_LANES

cdef enum Quantity:
    SCORES
    CENTERS
    SCALES

# A WindowSpec of fastnorm/_core/windows.py, and what to work out.
cdef struct Window:
    Py_ssize_t length  # 0 if it holds all examples so far
    Py_ssize_t lag
    Py_ssize_t pane
    Py_ssize_t origin  # where the first pane begins; all results before that are missing
    Py_ssize_t rest  # of the length, after its whole panes
    bint has_carry  # false if the window is just one pane long
    Py_ssize_t cycle  # the panes that are summed together: those of the carry, or else CYCLE
    double min_periods
    double ddof
    double epsilon
    double jump_factor  # see `is_at_center`
    double clip
    bint scales
    const double* fading  # what is left of a weight after 1, 2, 4, 8... steps
    Quantity quantity
    double overflow  # the least magnitude that is infinite in the result's type
    double square_floor  # for `product`: with a constant, gcc makes a slower `lesser`

# For each lane, the statistics of some consecutive values.
cdef struct Lanes:
    double weight[STEP_LANES]
    # The mean is anchor + offset. The anchor is one of the values, so the offset is as small as
    # their spread, however far they lie from zero.
    double anchor[STEP_LANES]
    double offset[STEP_LANES]
    double variance[STEP_LANES]
    # These two are not kept for a window with a length, as they follow from its weight.
    double count[STEP_LANES]
    double unbiased[STEP_LANES]  # what ddof=1 divides the variance by: (n - 1) / n for equal weights

# Memory to request during the arithmetic: two cache lines for each step, so far apart.
cdef struct Upcoming:
    uintptr_t address
    Py_ssize_t stride

# One call of the loops. It holds its arrays itself, so the compiler knows that they do not overlap.
cdef struct Panes:
    Lanes carry  # the whole panes of each window before the lane's own
    # For each step: first the entering values from the start of its pane, then its whole window.
    Lanes steps[PANE]
    # The value that enters each step's window; and from `current_row` on, the one to standardize.
    double values[2 * PANE][STEP_LANES]
    double leaving[2 * PANE][STEP_LANES]  # each window's oldest, through the last pane and its rest
    double results[PANE][STEP_LANES]  # not yet clipped; infinite if they are in doubt
    double largest[STEP_LANES]  # magnitude of a value to standardize
    double largest_result[STEP_LANES]  # but not of a flat window's, or those that pass through
    Upcoming data, out
    int lanes
    Py_ssize_t length  # in steps
    bint leaves  # false if all the leaving values would lie before the series begins

# One lane of Lanes.
cdef struct State:
    double weight, anchor, offset, variance, count, unbiased

cdef extern from *:
    const double SQUARE_FLOOR "1e-290"


cdef inline Py_ssize_t current_row(const Window* w) noexcept nogil:
    return PANE if w.lag else 0


cdef inline double product(double a, double b, double floor) noexcept nogil:
    """Of two multiples of one deviation. With `floor`, which is SQUARE_FLOOR, it stays too small to
    be `is_safe` but never underflows to 0, which would pass for a flat window."""
    return a * b + lesser(fabs(a), floor)


cdef inline State state_in(const Lanes* lanes, int j, bint endless) noexcept nogil:
    return State(
        weight=lanes.weight[j], anchor=lanes.anchor[j], offset=lanes.offset[j],
        variance=lanes.variance[j], count=lanes.count[j] if endless else lanes.weight[j],
        unbiased=lanes.unbiased[j] if endless else 0,
    )


cdef inline double divisor_of(State s, double ddof, bint endless) noexcept nogil:
    """What `ddof` leaves of the count; for an endless window, as a share of the count."""
    return ddof * s.unbiased + (1 - ddof) if endless else s.count - ddof


cdef inline double precision_of(State s, double ddof, bint endless) noexcept nogil:
    """One over the square of the standard deviation."""
    return divisor_of(s, ddof, endless) / (s.variance if endless else s.count * s.variance)


cdef inline bint is_flat(State s, double ddof, bint endless) noexcept nogil:
    """Whether the window surely has a divisor and no spread. Near the limits of float64 the squares
    cannot tell, and then the window is not `is_sure` either."""
    cdef double noise = noise_level(s.anchor + s.offset)
    return (s.variance <= lesser(noise * noise, HUGE)) & (divisor_of(s, ddof, endless) > 0)


cdef inline bint is_at_center(const Window* w, double deviation, double center) noexcept nogil:
    """Whether a value equals the mean of its flat window, but for rounding noise."""
    return fabs(deviation) * w.jump_factor <= noise_level(center)


cdef inline bint is_sure(double variance, double precision) noexcept nogil:
    """Whether a scale came about without an underflow or an overflow."""
    return (variance > TINY) & (precision > 1 / HUGE)
