# One feature's statistics, in a form that merges without losing accuracy or range.
#
# A table has one column per feature and these rows. A value and its *_REMAINDER are a
# `Pair`. The sum of squared deviations is (M2 + M2_REMAINDER) * 2**M2_EXPONENT.
from libc.math cimport INFINITY, NAN, frexp, ldexp, sqrt

from ..runtime.platform cimport HUGE, TINY, greater, is_finite, is_safe, lesser

cdef enum:
    COUNT
    WEIGHT
    WEIGHT_REMAINDER
    MEAN
    MEAN_REMAINDER
    M2
    M2_REMAINDER
    M2_EXPONENT
    MINIMUM
    MAXIMUM
    POSITIVE_INFINITIES
    NEGATIVE_INFINITIES
    MOMENTS

# A double-double: the number is the exact sum of the two, with twice float64's precision.
cdef struct Pair:
    double value
    double remainder

# One column of a table.
cdef struct Moments:
    double count
    Pair weight
    Pair mean
    Pair m2
    double exponent
    double low
    double high
    double positive_infinities
    double negative_infinities


cdef inline Pair two_sum(double a, double b) noexcept nogil:
    """Return a + b, with the error of rounding it as the remainder (Knuth)."""
    cdef double total = a + b
    cdef double b_part = total - a
    return Pair(total, (a - (total - b_part)) + (b - b_part))


cdef inline Pair plus(Pair a, double b) noexcept nogil:
    cdef Pair total = two_sum(a.value, b)
    return two_sum(total.value, total.remainder + a.remainder)


cdef inline Pair plus_pair(Pair a, Pair b) noexcept nogil:
    return plus(Pair(a.value, a.remainder + b.remainder), b.value)


cdef inline Pair scaled(Pair a, int exponent) noexcept nogil:
    return Pair(ldexp(a.value, exponent), ldexp(a.remainder, exponent))


cdef inline Pair choose_pair(bint condition, Pair yes, Pair no) noexcept nogil:
    return Pair(yes.value if condition else no.value, yes.remainder if condition else no.remainder)


cdef inline bint cancels_little(double total, double move, double squares) noexcept nogil:
    """Tell whether a variance from shifted data can be trusted. It cannot if any sum is NaN.

    `total` and `squares` are the sums of x - shift and of its square, and `move` is total / count,
    which leads from the shift to the mean. The squared deviations from the mean add up to
    squares - total * move, and that difference may cancel one bit at most.
    """
    return 2 * total * move <= squares


cdef inline double initial(int row) noexcept nogil:
    """Return what a row of a table holds before any value is added."""
    if row == MINIMUM:
        return INFINITY
    return -INFINITY if row == MAXIMUM else 0.0


cdef inline Moments no_moments() noexcept nogil:
    cdef Pair zero = Pair(0, 0)
    return Moments(0, zero, zero, zero, 0, INFINITY, -INFINITY, 0, 0)


cdef inline Moments read_moments(const double* column, Py_ssize_t pitch) noexcept nogil:
    """Read a column of a table whose rows are `pitch` values apart."""
    return Moments(
        count=column[COUNT * pitch],
        weight=Pair(column[WEIGHT * pitch], column[WEIGHT_REMAINDER * pitch]),
        mean=Pair(column[MEAN * pitch], column[MEAN_REMAINDER * pitch]),
        m2=Pair(column[M2 * pitch], column[M2_REMAINDER * pitch]),
        exponent=column[M2_EXPONENT * pitch],
        low=column[MINIMUM * pitch], high=column[MAXIMUM * pitch],
        positive_infinities=column[POSITIVE_INFINITIES * pitch],
        negative_infinities=column[NEGATIVE_INFINITIES * pitch],
    )


cdef inline void write_moments(Moments m, double* column, Py_ssize_t pitch) noexcept nogil:
    column[COUNT * pitch] = m.count
    column[WEIGHT * pitch], column[WEIGHT_REMAINDER * pitch] = m.weight.value, m.weight.remainder
    column[MEAN * pitch], column[MEAN_REMAINDER * pitch] = m.mean.value, m.mean.remainder
    column[M2 * pitch], column[M2_REMAINDER * pitch] = m.m2.value, m.m2.remainder
    column[M2_EXPONENT * pitch] = m.exponent
    column[MINIMUM * pitch], column[MAXIMUM * pitch] = m.low, m.high
    column[POSITIVE_INFINITIES * pitch] = m.positive_infinities
    column[NEGATIVE_INFINITIES * pitch] = m.negative_infinities


cdef inline int exponent_of(double value) noexcept nogil:
    cdef int exponent = 0
    frexp(value, &exponent)
    return exponent if value != 0 else -100000  # below that of any other number


cdef inline void set_m2(Moments* moments, Pair m2, int exponent) noexcept nogil:
    """Store m2 * 2**exponent, with an exponent of 0 whenever plain float64 is safe."""
    cdef int size = exponent_of(m2.value) + exponent
    cdef int stored = 0 if m2.value == 0 or -850 < size < 950 else size
    moments.m2 = scaled(m2, exponent - stored)
    moments.exponent = stored


cdef inline void add_m2_rescaled(
    Moments* a, const Moments* b, double gap, int gap_exponent, double weight
) noexcept nogil:
    """Add b's m2 and (gap * 2**gap_exponent)**2 * weight to a's, whatever their sizes."""
    cdef int of_gap = 0, of_weight = 0  # exponents, as are the other integers
    cdef double fraction = frexp(gap, &of_gap)
    cdef double between = fraction * frexp(weight, &of_weight) * fraction
    cdef int of_between = 2 * (of_gap + gap_exponent) + of_weight
    cdef int of_a = <int>a.exponent, of_b = <int>b.exponent
    cdef int top = max(
        exponent_of(a.m2.value) + of_a,
        exponent_of(b.m2.value) + of_b,
        exponent_of(between) + of_between,
    )
    cdef Pair within = plus_pair(scaled(a.m2, of_a - top), scaled(b.m2, of_b - top))
    set_m2(a, plus(within, ldexp(between, of_between - top)), top)


cdef inline void merge_counts(Moments* a, const Moments* b) noexcept nogil:
    """Merge all but the weight, the mean and the squared deviations."""
    a.count += b.count
    a.low = lesser(b.low, a.low)
    a.high = greater(b.high, a.high)
    a.positive_infinities += b.positive_infinities
    a.negative_infinities += b.negative_infinities


cdef inline bint merge_plainly(Moments* a, Moments b) noexcept nogil:
    """Merge b into a, by the formula of Chan, Golub and LeVeque, in a way that vectorizes.

    Return false if either is empty, or near the limits of float64. Then `a` is of no use.
    """
    # Move the heavier mean: the shorter step has the smaller error.
    cdef bint b_is_heavier = b.weight.value > a.weight.value
    cdef Pair mean = choose_pair(b_is_heavier, b.mean, a.mean)
    cdef Pair other = choose_pair(b_is_heavier, a.mean, b.mean)
    cdef double light = lesser(a.weight.value, b.weight.value)
    cdef double heavy = greater(a.weight.value, b.weight.value)
    cdef double gap = (other.value - mean.value) + (other.remainder - mean.remainder)
    merge_counts(a, &b)
    a.weight = plus_pair(a.weight, b.weight)
    a.mean = plus(mean, gap * (light / a.weight.value))
    a.m2 = plus(plus_pair(a.m2, b.m2), gap * (light * (heavy / a.weight.value)) * gap)
    return (
        (light != 0) & (a.m2.value < HUGE) & ((a.m2.value > TINY) | (gap == 0))
        & (a.exponent == 0) & (b.exponent == 0)
    )


cdef inline Moments merged(Moments a, Moments b) noexcept nogil:
    """Return the moments of any two sets of values together."""
    cdef Moments both = a
    if a.weight.value != 0 and merge_plainly(&both, b):
        return both
    if b.weight.value > a.weight.value:
        a, b = b, a
    merge_counts(&a, &b)
    if b.weight.value == 0:
        return a

    cdef Pair weight = plus_pair(a.weight, b.weight)
    cdef double gap_weight = b.weight.value * (a.weight.value / weight.value)
    cdef double gap = (b.mean.value - a.mean.value) + (b.mean.remainder - a.mean.remainder)
    cdef bint halved = not is_finite(gap)
    if halved:
        gap = 0.5 * b.mean.value - 0.5 * a.mean.value
    a.mean = plus(a.mean, gap * (b.weight.value / weight.value) * (1 + halved))
    a.weight = weight
    add_m2_rescaled(&a, &b, gap, halved, gap_weight)
    return a


cdef inline double spread(const Moments* m, double ddof, bint root) noexcept nogil:
    """Return the variance, or its root. With too few values it is NaN."""
    cdef double m2 = m.m2.value, weight = m.weight.value, freedom = weight - ddof
    if not (freedom > 0 and weight > 0):
        return NAN
    cdef double variance = m2 / freedom
    if m.exponent == 0 and (is_safe(variance) or m2 == 0):
        return sqrt(variance) if root else variance
    cdef int of_m2 = 0, of_freedom = 0  # exponents
    variance = frexp(m2, &of_m2) / frexp(freedom, &of_freedom)
    cdef int power = of_m2 - of_freedom + <int>m.exponent
    if not root:
        return ldexp(variance, power)
    return ldexp(sqrt(variance * (1 + (power & 1))), (power - (power & 1)) // 2)
