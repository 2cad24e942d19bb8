# What the jobs and the loops for moving windows share. A series is cut into panes at fixed places,
# and each lane of a loop works through one pane, or through several if the window is short.
from libc.math cimport fabs

from .platform cimport VECTOR, greater, lesser

cdef enum:
    PANE = 128  # the most steps in a pane, and in a lane
    LANE_MULTIPLE = 4  # a loop takes a multiple of this many lanes, up to VECTOR

cdef enum Quantity:
    SCORES
    CENTERS
    SCALES

# A WindowSpec of fastnorm/_core/windows.py, and what to work out.
cdef struct Window:
    Py_ssize_t length  # 0 if it holds all examples so far
    Py_ssize_t lag
    Py_ssize_t pane
    Py_ssize_t rest  # of the length, after its whole panes
    Py_ssize_t cycle  # whole panes between its two ends; with no length, panes to a subtotal
    double min_periods
    double ddof
    double clip
    bint scales
    const double* fading  # what is left of a weight after 1, 2, 4, 8... steps
    Quantity quantity

# For each lane, the statistics of some consecutive values.
cdef struct Lanes "Lanes":
    double weight[VECTOR]
    # The mean is anchor + offset. The anchor is one of the values, so the offset is as small as
    # their spread, however far they lie from zero.
    double anchor[VECTOR]
    double offset[VECTOR]
    double variance[VECTOR]
    # These two are not kept for a window with a length, as they follow from its weight.
    double count[VECTOR]
    double unbiased[VECTOR]  # what ddof=1 divides the variance by: (n - 1) / n for equal weights

# One call of the loops. The values have a row of VECTOR lanes for each step.
cdef struct Panes:
    int lanes
    Py_ssize_t steps
    Py_ssize_t leaving_steps  # to the end of the last pane and its rest; 0 before the series begins
    double* entering  # the newest value of each step's window
    double* leaving  # and the oldest
    double* current  # the value to standardize, which `lag` sets apart from the newest
    double* results  # infinite where float64 cannot square the deviations
    Lanes* newer  # for each step, the entering values from the start of its pane
    Lanes carry  # the whole panes of the window before that
    double largest_value[VECTOR]  # magnitudes, of the current values
    double largest_result[VECTOR]  # and of the results, but not of those that pass through

cdef extern from *:
    const double LEAST_SQUARE "1e-290"


cdef inline double product(double a, double b) noexcept nogil:
    """Of two multiples of one deviation. It never underflows to 0, which would pass for a flat
    window, but stays too small to be `is_safe`."""
    return greater(lesser(fabs(a), LEAST_SQUARE), a * b)


cdef inline double within(double limit, double z) noexcept nogil:
    return lesser(limit, greater(-limit, z))  # in this order NaN stays NaN
