# From a feature's statistics to its center and scale.
from libc.float cimport DBL_MAX
from libc.math cimport NAN, fabs

from .moments cimport Moments, Pair, read_moments, spread
from .platform cimport VISIBLE_ROUNDING

# Which moments give the center and the scale.
cdef enum Rule:
    STANDARD
    MINMAX
    MAXABS

# The rows of a table of parameters.
cdef enum Parameter:
    CENTER
    REMAINDER
    SCALE
    PARAMETERS

# The rows of a table of events: what happened to a feature that the user should hear of.
cdef enum Event:
    HELD_INFINITY
    OVERFLOWED
    ROUNDED
    UNFIT
    TOO_FEW  # values for the ddof
    NOISE  # the spread is rounding noise, which Python judges
    EVENTS

cdef struct FitSpec:
    Rule rule
    double ddof
    double epsilon
    bint center
    bint scale

cdef struct Fitted:
    double center
    double remainder
    double scale
    bint constant
    int events  # a bit for each Event


cdef inline Fitted settle(
    const FitSpec* spec, Pair center, double width, double infinities, double rounding
) noexcept nogil:
    """The rules that all methods share. `width` is NaN where there were no values."""
    cdef Fitted fitted = Fitted(center.value, center.remainder, width + spec.epsilon, False, 0)
    if not spec.center:
        fitted.center = fitted.remainder = 0
    if not spec.scale and width == width:
        fitted.scale = 1
    if not 0 <= fitted.scale <= DBL_MAX:
        fitted = Fitted(0, 0, 1, True, 1 << UNFIT)
    elif width == 0:
        fitted.scale, fitted.constant = 1, True
    if infinities > 0:
        fitted.events |= 1 << HELD_INFINITY
    if rounding > VISIBLE_ROUNDING * width:
        fitted.events |= 1 << ROUNDED
    return fitted


cdef inline Fitted fit_feature(
    const FitSpec* spec, const double* column, Py_ssize_t pitch
) noexcept nogil:
    cdef Moments m = read_moments(column, pitch)
    cdef Pair center = Pair(0, 0)
    cdef double size = NAN
    cdef bint too_few = spec.rule == STANDARD and 0 < m.weight.value <= spec.ddof
    if spec.rule == STANDARD:
        center = m.mean
        size = 0 if too_few else spread(m.m2.value, m.exponent, m.weight.value, spec.ddof, True)
    elif m.low <= m.high and spec.rule == MINMAX:
        center.value = m.low + 0.0  # -0 becomes 0, whichever of the two came first
        size = m.high - m.low
    elif m.low <= m.high and spec.rule == MAXABS:
        size = max(fabs(m.low), fabs(m.high))
    cdef Fitted fitted = settle(
        spec, center, size,
        m.positive_infinities + m.negative_infinities, m.rounding_high - m.rounding_low,
    )
    fitted.events |= too_few << TOO_FEW
    return fitted


cdef inline FitSpec spec_from(spec) except *:
    cdef int rule = spec.rule
    if rule not in (STANDARD, MINMAX, MAXABS):
        raise ValueError(f"there is no rule {rule} to fit by")
    return FitSpec(
        rule=<Rule>rule, ddof=spec.ddof, epsilon=spec.epsilon, center=spec.center, scale=spec.scale
    )
