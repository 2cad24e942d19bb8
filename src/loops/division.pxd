# Two ways to divide without the CPU's division, both by fused multiply-adds.
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, fabsf, floor, fma, fmaf

from ..common.platform cimport HAS_FMA, lesser

cdef extern from *:
    const double ENLARGED "2.5822498780869086e120"  # 2**400

# A feature's parameters in float32, each as the sum of two floats.
cdef struct Narrow:
    float center
    float offset  # what the rest of the center adds to the result
    float factor  # NaN if float32 will not do for this feature
    float rest  # of the factor


cdef inline double finite_quotient(double d, double divisor, double reciprocal) noexcept nogil:
    """The very bits of d / divisor, unless a step underflows or overflows: Markstein's correction.
    An infinite d raises the flag for an invalid operation."""
    cdef double q = d * reciprocal
    return fma(fma(q, divisor, -d), -reciprocal, q)  # gcc loses a zero's sign in -fma()


cdef inline bint can_enlarge(double scale) noexcept nogil:
    """Whether `enlarged_quotient` is right for this scale. An even one can put a subnormal quotient
    exactly halfway between two floats, where the correction's own error would decide."""
    return (scale > 1e-100) & (0.5 * scale != floor(0.5 * scale))


cdef inline double enlarged_quotient(
    double d, double remainder, double divisor, double reciprocal
) noexcept nogil:
    """The very bits of (d - remainder) / divisor, for any quotient below 1e50. The remainder and
    the divisor come multiplied by ENLARGED, so no residual underflows, however small d is."""
    return finite_quotient(fma(d, ENLARGED, -remainder), divisor, reciprocal)


cdef inline double quotient(
    double d, double divisor, double reciprocal, double most
) noexcept nogil:
    """The same for any d. For an infinite one the residual is NaN, and taking the lesser of it and
    `most`, which is DBL_MAX, keeps the quotient infinite."""
    cdef double q = d * reciprocal
    return fma(-lesser(fma(q, divisor, -d), most), reciprocal, q)


cdef inline Narrow narrowed(double center, double remainder, double scale) noexcept nogil:
    cdef Narrow p
    cdef double reciprocal = 1 / scale
    p.center = <float>center
    p.offset = <float>(-((center - p.center) + remainder) * reciprocal)
    # The factor is taken a little low, so that the rest is positive. A negative rest would turn an
    # infinite value into NaN.
    p.factor = <float>(reciprocal * (1 - 1.0 / 8388608))
    p.rest = <float>(reciprocal - p.factor)
    p.factor = p.factor if (
        (fabsf(p.offset) <= <float>0.25) & (fabsf(p.center) < <float>1e30)
        & (p.factor < <float>1e30) & (p.factor > <float>1e-30)
    ) else <float>NAN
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
