# One feature's statistics, in a form that merges without losing accuracy or range.
#
# A table has one column per feature and these rows. A value and its *_REMAINDER are a
# double-double. The sum of squared deviations is (M2 + M2_REMAINDER) * 2**M2_EXPONENT.
from libc.math cimport INFINITY, NAN, frexp, ldexp, sqrt

from ..runtime.platform cimport HUGE, TINY, greater, is_finite, is_safe, lesser

cdef enum Moment:
    COUNT
    WEIGHT
    WEIGHT_REMAINDER
    MEAN
    MEAN_REMAINDER
    M2
    M2_REMAINDER
    M2_EXPONENT
    LOW
    HIGH
    POSITIVE_INFINITIES
    NEGATIVE_INFINITIES
    MOMENTS

# A double-double: the number is the exact sum of the two, with twice float64's precision.
cdef struct Pair:
    double value
    double remainder

# A table's column.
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
    """a + b, and the error of rounding it (Knuth)."""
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


cdef inline bint cancels_little(double total, double move, double squares) noexcept nogil:
    """Whether a shifted-data variance can be trusted.

    `total` and `squares` are the sums of x - shift and of its square, and `move` is total / count,
    which leads from the shift to the mean. The squared deviations from the mean add up to
    squares - total * move, and that difference may cancel one bit at most. False for NaN.
    """
    return 2 * total * move <= squares


cdef inline double initial(int row) noexcept nogil:
    """What a row of a table holds before any value is met."""
    if row == LOW:
        return INFINITY
    return -INFINITY if row == HIGH else 0.0


cdef inline Pair pair_at(const double* column, Py_ssize_t pitch, Moment row) noexcept nogil:
    return Pair(column[<int>row * pitch], column[(<int>row + 1) * pitch])


cdef inline void put_pair(double* column, Py_ssize_t pitch, Moment row, Pair pair) noexcept nogil:
    column[<int>row * pitch], column[(<int>row + 1) * pitch] = pair.value, pair.remainder


cdef inline Moments read_moments(const double* column, Py_ssize_t pitch) noexcept nogil:
    """From a column whose rows are `pitch` values apart."""
    return Moments(
        column[<int>COUNT * pitch], pair_at(column, pitch, WEIGHT), pair_at(column, pitch, MEAN),
        pair_at(column, pitch, M2), column[<int>M2_EXPONENT * pitch],
        column[<int>LOW * pitch], column[<int>HIGH * pitch],
        column[<int>POSITIVE_INFINITIES * pitch], column[<int>NEGATIVE_INFINITIES * pitch],
    )


cdef inline Moments no_moments() noexcept nogil:
    cdef Pair zero = Pair(0, 0)
    return Moments(0, zero, zero, zero, 0, INFINITY, -INFINITY, 0, 0)


cdef inline void write_moments(Moments m, double* column, Py_ssize_t pitch) noexcept nogil:
    column[<int>COUNT * pitch], column[<int>M2_EXPONENT * pitch] = m.count, m.exponent
    put_pair(column, pitch, WEIGHT, m.weight)
    put_pair(column, pitch, MEAN, m.mean)
    put_pair(column, pitch, M2, m.m2)
    column[<int>LOW * pitch], column[<int>HIGH * pitch] = m.low, m.high
    column[<int>POSITIVE_INFINITIES * pitch] = m.positive_infinities
    column[<int>NEGATIVE_INFINITIES * pitch] = m.negative_infinities


cdef inline int exponent_of(double value) noexcept nogil:
    cdef int exponent = 0
    frexp(value, &exponent)
    return exponent if value != 0 else -100000


cdef inline void set_m2(Moments* moments, Pair m2, int exponent) noexcept nogil:
    """Store m2 * 2**exponent, with an exponent of 0 whenever plain float64 is safe."""
    cdef int size = exponent_of(m2.value) + exponent
    cdef int kept = 0 if m2.value == 0 or -850 < size < 950 else size
    moments.m2 = scaled(m2, exponent - kept)
    moments.exponent = kept


cdef inline void add_m2_rescaled(
    Moments* a, const Moments* b, double gap, int gap_exponent, double weight
) noexcept nogil:
    """Add b's m2 and (gap * 2**gap_exponent)**2 * weight to a's, whatever their sizes."""
    cdef int of_gap = 0, of_weight = 0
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


cdef inline Pair either(bint second, Pair a, Pair b) noexcept nogil:
    return Pair(b.value if second else a.value, b.remainder if second else a.remainder)


cdef inline void merge_counts(Moments* a, const Moments* b) noexcept nogil:
    """All but the weight, the mean and the squared deviations."""
    a.count += b.count
    a.low = lesser(b.low, a.low)
    a.high = greater(b.high, a.high)
    a.positive_infinities += b.positive_infinities
    a.negative_infinities += b.negative_infinities


cdef inline bint merge_plainly(Moments* a, Moments b) noexcept nogil:
    """Make `a` the moments of both sets of values: the merge of Chan, Golub and LeVeque. It has no
    branches, so a loop over it vectorizes. False if a set is empty, or near the limits of float64;
    `a` is then of no use."""
    # Move the heavier mean: the shorter step has the smaller error.
    cdef bint swap = b.weight.value > a.weight.value
    cdef Pair mean = either(swap, a.mean, b.mean), other = either(swap, b.mean, a.mean)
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
    """The moments of any two sets of values together."""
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


cdef inline double plain_variance(double m2, double weight, double ddof) noexcept nogil:
    """Right if m2 has no exponent and the result `is_safe`."""
    return m2 / (weight - ddof)


cdef inline double spread(const Moments* m, double ddof, bint root) noexcept nogil:
    """The variance, or its root; NaN with too few values."""
    cdef double m2 = m.m2.value, weight = m.weight.value, freedom = weight - ddof
    if not (freedom > 0 and weight > 0):
        return NAN
    cdef double variance = plain_variance(m2, weight, ddof)
    if m.exponent == 0 and (is_safe(variance) or m2 == 0):
        return sqrt(variance) if root else variance
    cdef int above = 0, below = 0
    variance = frexp(m2, &above) / frexp(freedom, &below)
    cdef int power = above - below + <int>m.exponent
    if not root:
        return ldexp(variance, power)
    return ldexp(sqrt(variance * (1 + (power & 1))), (power - (power & 1)) // 2)
