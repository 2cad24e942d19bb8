# The logarithm, the exponential, and the normal distribution with its quantile function, from plain
# arithmetic without branches. The C library's functions differ between machines in their last bits,
# and do not vectorize.
#
# scripts/fit_polynomials.py makes the coefficients, which begin with the constant term. In a
# ratio of polynomials, ABOVE is the numerator and BELOW is the denominator.
from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, NAN, copysign, fabs, sqrt
from libc.stdint cimport uint64_t

from .platform cimport choose, from_bits, to_bits

cdef extern from * nogil:
    """
    static const double EXP_TERMS[] = {0.5000000000000001, 0.1666666666666664, 0.04166666666662436,
        0.0083333333333601, 0.00138888889171171, 0.0001984126977295141, 2.480152142559067e-05,
        2.755736853212439e-06, 2.762003409894307e-07, 2.5063343273272566e-08};
    static const double LOG_TERMS[] = {0.666666666666667, 0.39999999999899616, 0.28571428625934703,
        0.2222221114024645, 0.18182888798456492, 0.1533173054791074, 0.14616358835939017};
    static const double TAIL_ABOVE[] = {0.49999999999999994, 0.7772616377658305, 0.5975340857237923,
        0.2918420939001181, 0.09883397358332716, 0.02397176472343401, 0.004164142808364105,
        0.0005013423882264307, 3.825757164072586e-05, 1.4310242058420214e-06};
    static const double TAIL_BELOW[] = {1.0, 2.3524078363345127, 2.572018064770987,
        1.7256152938822678, 0.7891506801295015, 0.2579861853694538, 0.06133780853319502,
        0.01053385560427969, 0.0012602660515024888, 9.589751079160973e-05, 3.5870457360532987e-06};
    static const double CENTRAL_ABOVE[] = {1.2533141373155003, 0.5785595801840829,
        0.16153214509967798, 0.03326995698608179, 0.005105407572125574, 0.000605477545170106,
        5.561486002613756e-05, 3.854594518487722e-06, 1.9544152886338412e-07, 7.248316933755866e-09,
        2.0329227128420564e-10};
    static const double CENTRAL_BELOW[] = {1.0, 0.19982436873431866, 0.06353807029673922,
        0.009942118600984425, 0.0013136494620992918, 0.00015331322248106908, 9.704604790941222e-06,
        7.799171650319217e-07, 2.1701375636716434e-08, 1.1940774660840523e-09,
        6.860650551489473e-12};
    static const double OUTER_ABOVE[] = {4.006186986391613, 7.867304019862605, 9.519544610244855,
        8.24046550119579, 5.60846003614352, 3.09290940175091, 1.399248721303038, 0.5175095792793019,
        0.1470299138584027, 0.028504752001830332, 0.003252451393458021, 0.00018606323590979754,
        4.38440747025727e-06, 2.958137372926219e-08};
    static const double OUTER_BELOW[] = {1.0, 1.6098413034277868, 1.8039960327797382,
        1.4157423902499828, 0.896047809602074, 0.4530820662710392, 0.1878728793133917,
        0.06224660720038557, 0.014515081719911574, 0.0019384115806101321, 0.00012251406360525046,
        3.0375292229652517e-06, 2.09171415140591e-08};
    """
    const double* EXP_TERMS
    const double* LOG_TERMS
    const double* TAIL_ABOVE
    const double* TAIL_BELOW
    const double* CENTRAL_ABOVE
    const double* CENTRAL_BELOW
    const double* OUTER_ABOVE
    const double* OUTER_BELOW
    const double LOG_2_HIGH "0.6931471803691238"  # short, so that its multiples are exact
    const double LOG_2_LOW "1.9082149292705877e-10"
    const double TWO_TO_52 "4503599627370496.0"

# An exponential, as 2**k * (1 + excess). Up to an argument of 0.34, k is 0.
cdef struct Exponential:
    double excess
    uint64_t bits  # The lowest hold k + 2046, where 2046 is twice the bias of an exponent.


cdef inline double polynomial(const double* terms, int count, double x) noexcept nogil:
    """Apply Horner's rule to the even and the odd terms side by side, which halves the latency."""
    cdef double square = x * x, last = terms[count - 1], other = terms[count - 2]
    cdef int i
    for i in range(1, count // 2):
        last = last * square + terms[count - 1 - 2 * i]
        other = other * square + terms[count - 2 - 2 * i]
    return (last * square + terms[0]) + other * x if count % 2 else other + last * x


cdef inline Exponential split_exp(double x) noexcept nogil:
    x = -746 if x < -746 else x
    x = 710 if x > 710 else x
    cdef double rounder = 1.5 * TWO_TO_52 + 2046  # Adding it rounds to an integer, in the low bits.
    cdef double rounded = x * 1.4426950408889634 + rounder, k = rounded - rounder
    cdef double r = (x - k * LOG_2_HIGH) - k * LOG_2_LOW
    return Exponential(r + r * r * polynomial(EXP_TERMS, 10, r), to_bits(rounded))


cdef inline double join_exp(Exponential e) noexcept nogil:
    """Multiply the parts. 2**k is applied in two halves, as it alone may lie beyond float64."""
    cdef uint64_t half = e.bits >> 1
    return (1 + e.excess) * from_bits(half << 52) * from_bits((e.bits - half) << 52)


cdef inline double exp_of(double x) noexcept nogil:
    return join_exp(split_exp(x))


cdef inline double expm1_of(double x) noexcept nogil:
    cdef Exponential e = split_exp(-40 if x < -40 else x)
    cdef double half = from_bits((e.bits - 1024) << 52)  # of 2**k, which may overflow
    return 2 * (half * e.excess + (half - 0.5))


cdef inline bint is_far_from_one(double minus_one) noexcept nogil:
    return fabs(minus_one) > 0.29


cdef inline double finite_log(double x, double minus_one, double doublings) noexcept nogil:
    """Return the logarithm of x * 2**doublings, for x positive, finite and not subnormal.

    Near 1 it reads only `minus_one`, which is x - 1 as exactly as the caller knows it.
    """
    # x is 2**k * (1 + f), with 1 + f between the roots of 1/2 and 2.
    cdef uint64_t root = to_bits(0.7071067811865476), bits = to_bits(x) + (to_bits(1.0) - root)
    cdef bint far = is_far_from_one(minus_one)
    cdef double f = choose(far, from_bits((bits << 12 >> 12) + root) - 1, minus_one)
    cdef double k = from_bits(bits >> 52 | to_bits(TWO_TO_52)) - (TWO_TO_52 + 1023 - doublings)
    k = choose(far, k, 0)
    cdef double s = f / (2 + f), square = s * s  # log(1 + f) is 2 atanh(s)
    cdef double excess = s * (f - square * polynomial(LOG_TERMS, 7, square))
    return k * LOG_2_HIGH + (f - (excess - k * LOG_2_LOW))


cdef inline double log_of(double x, double minus_one) noexcept nogil:
    """Return the logarithm of any x; see `finite_log`."""
    cdef bint subnormal = x < DBL_MIN
    cdef double lifted = x * choose(subnormal, TWO_TO_52, 1)
    cdef double log = finite_log(lifted, minus_one, choose(subnormal, -52, 0))
    return choose(x > DBL_MAX, x, choose(x > 0, log, choose(x == 0, -INFINITY, NAN)))


cdef inline double natural_log(double x) noexcept nogil:
    return log_of(x, x - 1)


cdef inline double log1p_of(double x) noexcept nogil:
    return log_of(1 + x, x)


cdef inline double normal_cdf(double z) noexcept nogil:
    cdef double a = 39 if fabs(z) > 39 else fabs(z)
    cdef double ratio = polynomial(TAIL_ABOVE, 10, a) / polynomial(TAIL_BELOW, 11, a)
    cdef double tail = ratio * exp_of(-0.5 * a * a)
    return choose(z > 0, 1 - tail, tail)


cdef inline double normal_quantile(double p) noexcept nogil:
    """Invert the normal distribution, for 0 < p < 1."""
    # The result is a smooth function of w = -log(4 p (1 - p)), and in the tails of its root.
    cdef double width = 2 * p - 1, w = -log_of(4 * p * (1 - p), -width * width), s = sqrt(w) - 3
    cdef double central = fabs(width) * polynomial(CENTRAL_ABOVE, 11, w)
    cdef double above = choose(w < 9, central, polynomial(OUTER_ABOVE, 14, s))
    central = polynomial(CENTRAL_BELOW, 11, w)
    cdef double below = choose(w < 9, central, polynomial(OUTER_BELOW, 13, s))
    return copysign(above / below, width)
