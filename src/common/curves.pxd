# The functions that the drop-ins PowerTransformer and QuantileTransformer apply to one feature.
from libc.math cimport fabs

from .elementary cimport exp_of, is_near_one, log_of
from .platform cimport either

cdef enum:
    CURVE_SEGMENT = 1024  # the most values that a loop maps at a time

cdef extern from *:
    const double END_RANK "1e-7"  # a normal output takes ranks this close to 0 or 1 for the end

# A power transform of the values of one sign, with their standardization:
#
#     z = shift + gain * (r**power - 1) / power,  where r = (|x| + offset) / base
#
# The base is the feature's geometric mean, or 1. Without it, a negative power of large values
# would vanish beside the 1. fastnorm/_kernels/curves.py lists the same fields.
cdef struct Side "CurveSide":
    double reference  # the |x| at which r is 1
    double base
    double per_base
    double log_base
    double power
    double per_power
    double gain
    double per_gain
    double shift

cdef struct Curve:
    Side positive
    Side negative
    double offset  # 1 for Yeo-Johnson, and 0 for Box-Cox
    double origin  # the z at which the sides meet

# A quantile transform: straight lines through the points (quantile, reference).
cdef struct Knots:
    const double* quantiles
    const double* references
    int count
    bint normal  # the references then go through the normal quantile
    double low  # this and all below it become 0
    double high  # this and all above it become 1


cdef inline double log_ratio(
    double size, double offset, double reference, double per_base, double log_base
) noexcept nogil:
    """log(r). Near the base, the difference keeps the digits; far from it, r might overflow."""
    cdef double less_one = (size - reference) * per_base
    return log_of(size + offset, less_one) - either(is_near_one(less_one), 0, log_base)


cdef inline double box_cox(double log, double power, double per_power) noexcept nogil:
    """(r**power - 1) / power from log(r), which is also its limit at a power of 0."""
    cdef double exponent = power * log
    return either(fabs(exponent) < 1e-17, log, exp_of(exponent).less_one * per_power)
