# A curve is the function that PowerTransformer or QuantileTransformer applies to one feature.
from libc.math cimport fabs

cdef enum:
    CURVE_LINE = 1024  # the most values that a loop maps in one call

cdef extern from *:
    const double END_RANK "1e-7"  # For a normal output, a rank this close to 0 or 1 is the end.

# One side of a power transform, which is for the values of one sign, with their standardization:
#
#     z = shift + gain * (r**power - 1),  where r = (|x| + offset) / base
#
# If all of a feature's values have one sign, the base is their geometric mean, and otherwise 1.
# That changes the result only by a factor and a shift, which standardizing removes. It keeps the
# digits that a large negative power of large values would lose beside the 1.
#
# Each per_x is 1 / x. fastnorm/preprocessing/_onnx.py lists the same fields.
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

# A power transform.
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
    bint normal  # The references then go through the normal quantile function.
    double low  # Values up to this become 0.
    double high  # Values from this on become 1.


cdef inline double nonzero(double power) noexcept nogil:
    """Replace a power of 0 by a tiny one, for which (r**power - 1) / power is log(r)."""
    return 1e-20 if fabs(power) < 1e-20 else power
