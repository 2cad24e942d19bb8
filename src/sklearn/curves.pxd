# The functions that the drop-ins PowerTransformer and QuantileTransformer apply to one feature.
from libc.math cimport fabs

from ..runtime.platform cimport choose
from .elementary cimport is_far_from_one, log_of, plain_log

cdef enum:
    CURVE_SEGMENT = 1024  # the most values that a loop maps at a time

cdef extern from *:
    const double END_RANK "1e-7"  # a normal output takes ranks this close to 0 or 1 for the end

# A power transform of the values of one sign, with their standardization:
#
#     z = shift + gain * (r**power - 1),  where r = (|x| + offset) / base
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
    const double* references  # evenly spaced from 0 to 1
    int count
    bint normal  # the references then go through the normal quantile
    double low  # this and all below it become 0
    double high  # this and all above it become 1


cdef inline double log_ratio(
    double size, double offset, double reference, double per_base, double log_base
) noexcept nogil:
    """log(r). Near the base, the difference keeps the digits; far from it, r might overflow. Pass
    a constant `offset`."""
    cdef double less_one = (size - reference) * per_base
    cdef double log = plain_log(size + 1, less_one, 0) if offset else log_of(size, less_one)
    return log - choose(is_far_from_one(less_one), log_base, 0)


cdef inline double nonzero(double power) noexcept nogil:
    """A power that one can divide by. So small a one gives the limit at 0, which is log(r)."""
    return 1e-20 if fabs(power) < 1e-20 else power
