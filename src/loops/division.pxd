# Two ways to divide without the CPU's division, both by fused multiply-adds.
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, fma, fmaf

from ..common.platform cimport HAS_FMA, lesser

# A feature's parameters in float32, each as the sum of two floats.
cdef struct Narrow:
    float center
    float offset  # what the rest of the center adds to the result
    float factor  # NaN if float32 will not do for this feature
    float rest  # of the factor


cdef inline double quotient(
    double d, double divisor, double reciprocal, double most
) noexcept nogil:
    """The very bits of d / divisor, unless a step underflows or overflows: Markstein's correction.

    For an infinite d the residual is NaN. Taking the lesser of it and `most`, which is DBL_MAX,
    keeps the quotient infinite.
    """
    cdef double q = d * reciprocal
    return fma(-lesser(fma(q, divisor, -d), most), reciprocal, q)


cdef inline Narrow narrowed(double center, double remainder, double scale) noexcept nogil:
    cdef Narrow p
    cdef double reciprocal = 1 / scale, offset
    p.center = <float>center
    offset = -((center - p.center) + remainder) * reciprocal
    # The factor is taken a little low, so that the rest is positive. A negative rest would turn an
    # infinite value into NaN.
    p.factor = <float>(reciprocal * (1 - 1.0 / 8388608) if (
        (fabs(offset) <= 0.25) & (fabs(center) < 1e30) & (scale < 1e30) & (scale > 1e-30)
    ) else <double>NAN)
    p.offset, p.rest = <float>offset, <float>(reciprocal - p.factor)
    return p


cdef inline float narrow_quotient(float x, Narrow p, bint singly) noexcept nogil:
    """z = (x - center) / scale in float32, within eps * max(1, |z|). The difference and the result
    are each rounded once, and the difference is exact wherever the offset is large enough to count.

    Without a fused multiply-add, a vector loop adds in float64 and so rounds twice. Where that
    could change the result it gives infinity, and the value must be done again `singly`.
    """
    cdef float d = x - p.center, small = d * p.rest + p.offset
    if HAS_FMA or singly:
        return fmaf(d, p.factor, small)
    cdef double total = <double>d * p.factor + small
    cdef float under = <float>(total * (1 - DBL_EPSILON)), over = <float>(total * (1 + DBL_EPSILON))
    return <float>INFINITY if <float>fabs(under - over) > 0 else under
