# Turns a feature's statistics into its parameters: a center and a scale.
from libc.float cimport DBL_MAX
from libc.math cimport NAN, fabs

from .moments cimport Moments, Pair, spread

# Which moments give the center and the scale.
cdef enum Rule:
    STANDARD
    MINMAX
    MAXABS

# The rows of a table of parameters.
cdef enum:
    CENTER
    REMAINDER  # what float64 cannot hold of the center
    SCALE
    PARAMETERS
    LOW_BOUND = PARAMETERS  # Only a winsorizing scaler has these two rows.
    HIGH_BOUND
    BOUNDED_PARAMETERS

# The rows of a table of events: what happened to a feature that the user should hear of.
cdef enum Event:
    HAS_INFINITY
    OVERFLOWED
    ROUNDED  # an integer was too large for float64
    NOT_FITTED
    EVENTS

cdef struct FitSpec:
    Rule rule
    double ddof
    double epsilon
    bint center
    bint scale

# One feature's parameters.
cdef struct Fitted:
    double center
    double remainder
    double scale
    bint constant
    int events  # a bit for each Event


cdef inline double noise_level(double center) noexcept nogil:
    """Return the largest spread that is only rounding noise, and so counts as none.

    Every method and every moving window goes by this one test.
    """
    return fabs(center) * (1.0 / 17592186044416.0)  # 2**-44: the last 8 bits of float64


cdef inline Fitted parameters_from_width(
    const FitSpec* spec, Pair center, double width, double infinities
) noexcept nogil:
    """Make parameters of any method's center and width, and note what the user should hear of.

    `width` is NaN where there were no values.
    """
    cdef Fitted fitted = Fitted(
        center=center.value, remainder=center.remainder, scale=width + spec.epsilon,
        constant=False, events=0,
    )
    if not spec.center:
        fitted.center = fitted.remainder = 0
    if not spec.scale and width == width:
        fitted.scale = 1
    if not 0 <= fitted.scale <= DBL_MAX:
        fitted = Fitted(center=NAN, remainder=0, scale=NAN, constant=True, events=1 << NOT_FITTED)
    elif width <= noise_level(center.value):
        fitted.scale, fitted.constant = 1, True
    if infinities > 0:
        fitted.events |= 1 << HAS_INFINITY
    return fitted


cdef inline Fitted parameters_from_moments(const FitSpec* spec, Moments m) noexcept nogil:
    cdef Pair center = Pair(0, 0)
    cdef double width = NAN
    cdef bint too_few = spec.rule == STANDARD and 0 < m.weight.value <= spec.ddof
    if spec.rule == STANDARD:
        center = m.mean
        width = spread(&m, 0 if too_few else spec.ddof, root=True)
    elif m.low <= m.high and spec.rule == MINMAX:
        center.value = m.low + 0.0  # This makes -0 a 0, whichever of the two came first.
        width = m.high - m.low
    elif m.low <= m.high and spec.rule == MAXABS:
        width = max(fabs(m.low), fabs(m.high))
    cdef Fitted fitted = parameters_from_width(
        spec, center, width, infinities=m.positive_infinities + m.negative_infinities
    )
    if too_few and not fitted.constant:  # The values differ, but their variance has no divisor.
        fitted.scale, fitted.constant = NAN, True
        fitted.events |= 1 << NOT_FITTED
    return fitted


cdef inline FitSpec spec_from(spec) except *:
    cdef int rule = spec.rule
    if rule not in (STANDARD, MINMAX, MAXABS):
        raise ValueError(f"there is no rule {rule} to fit by")
    return FitSpec(
        rule=<Rule>rule, ddof=spec.ddof, epsilon=spec.epsilon, center=spec.center, scale=spec.scale
    )
