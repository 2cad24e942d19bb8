# From a feature's statistics to its center and scale.
from libc.float cimport DBL_MAX
from libc.math cimport NAN, fabs, sqrt

from ..runtime.platform cimport is_safe
from .moments cimport Moments, Pair, plain_variance, spread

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

# The two further rows of a table that has bounds: each value is first clamped to them.
cdef enum:
    LOW_BOUND = <int>PARAMETERS
    HIGH_BOUND
    BOUNDED_PARAMETERS

# The rows of a table of events: what happened to a feature that the user should hear of.
cdef enum Event:
    HAS_INFINITY
    OVERFLOWED
    ROUNDED  # which Python judges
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
    """A spread up to this is only rounding noise, and counts as none. Every method and every
    moving window goes by this one test."""
    return fabs(center) * (1.0 / 17592186044416.0)  # 2**-44: the last 8 bits of float64


cdef inline Fitted plain_fit(const FitSpec* spec, Pair center, double width) noexcept nogil:
    return Fitted(
        center=center.value, remainder=center.remainder, scale=width + spec.epsilon,
        constant=False, events=0,
    )


cdef inline bint fit_standard(
    const FitSpec* spec, Pair mean, double m2, double weight, Fitted* fitted
) noexcept nogil:
    """The standard fit of an ordinary feature. It has no branches, so a loop over it vectorizes.

    False if the feature is constant, or near the limits of float64. It then needs `fit_feature`,
    as do all features unless the spec `is_plain`.
    """
    cdef double variance = plain_variance(m2, weight, spec.ddof)
    fitted[0] = plain_fit(spec, mean, sqrt(variance))
    return is_safe(variance) & (sqrt(variance) > noise_level(mean.value))


cdef inline bint is_plain(const FitSpec* spec) noexcept nogil:
    return spec.rule == STANDARD and spec.epsilon < 1 and spec.center and spec.scale


cdef inline Fitted settle(
    const FitSpec* spec, Pair center, double width, double infinities
) noexcept nogil:
    """Make parameters of any method's center and width, and note what the user should hear of.

    `width` is NaN where there were no values.
    """
    cdef Fitted fitted = plain_fit(spec, center, width)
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


cdef inline Fitted fit_feature(const FitSpec* spec, Moments m) noexcept nogil:
    """Fit one feature by any rule, whatever its moments."""
    cdef Pair center = Pair(0, 0)
    cdef double width = NAN
    cdef bint too_few = spec.rule == STANDARD and 0 < m.weight.value <= spec.ddof
    if spec.rule == STANDARD:
        center = m.mean
        width = spread(&m, 0 if too_few else spec.ddof, root=True)
    elif m.low <= m.high and spec.rule == MINMAX:
        center.value = m.low + 0.0  # -0 becomes 0, whichever of the two came first
        width = m.high - m.low
    elif m.low <= m.high and spec.rule == MAXABS:
        width = max(fabs(m.low), fabs(m.high))
    cdef Fitted fitted = settle(
        spec, center, width, infinities=m.positive_infinities + m.negative_infinities
    )
    if too_few and not fitted.constant:  # the values differ, but their variance has no divisor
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
