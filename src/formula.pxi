# The hot loops of the transform and its inverse. All arithmetic is float64, rounded once.
cdef struct Formula:
    bint inverse
    double low  # the feature range
    double high
    double least  # where to clip
    double most
    bint literal  # do just what NumPy would: no reciprocals, rescues or events

# Which arithmetic a loop does. It is a constant in each inlined copy.
cdef enum Form:
    DIVIDE
    MULTIPLY  # by the reciprocal: its extra rounding is lost in a result narrower than float64
    MULTIPLY_WITHOUT_REMAINDER
    DIVIDE_INTO_RANGE
    RESTORE
    RESTORE_FROM_RANGE

ctypedef fused result:
    float
    double

cdef enum:
    MAP_STRIP = 64  # values between two rounds of prefetches

cdef double NEGLIGIBLE = 1e-12  # of the scale: a hundred thousandth of float32's eps


cdef Formula formula_from(tuple fields):
    cdef Formula f
    f.inverse, f.low, f.high, f.least, f.most, f.literal = fields
    return f


cdef Form form_of(const Formula* f, bint narrow_result) noexcept nogil:
    cdef bint plain = f.low == 0 and f.high == 1 and f.least == -INFINITY and f.most == INFINITY
    if f.inverse:
        return RESTORE if plain else RESTORE_FROM_RANGE
    if not plain:
        return DIVIDE_INTO_RANGE
    return MULTIPLY if narrow_result and not f.literal else DIVIDE


cdef inline double mapped(
    Form form, Formula f, double x, double center, double remainder, double factor
) noexcept nogil:
    cdef double z
    if form == MULTIPLY_WITHOUT_REMAINDER:
        return (x - center) * factor
    if form == MULTIPLY:
        return ((x - center) - remainder) * factor
    if form == DIVIDE:
        return ((x - center) - remainder) / factor
    if form == RESTORE:
        return (x * factor + remainder) + center
    if form == DIVIDE_INTO_RANGE:
        z = ((x - center) - remainder) / factor
        z = f.high if z == 1 else f.low + z * (f.high - f.low)  # the sum could miss the end
    else:
        z = ((x - f.low) / (f.high - f.low) * factor + remainder) + center
    return lesser(f.most, greater(f.least, z))  # in this order NaN stays NaN


cdef inline void map_strip(
    Form form, Formula f, bint across, const real* x, result* out, Py_ssize_t n,
    Unaliased center, Unaliased remainder, Unaliased factor,
) noexcept nogil:
    """Across features each value has its own parameters; along one they share the first."""
    cdef Py_ssize_t j, k
    if real is result and <const void*>x == <const void*>out:
        # One pointer, or the compiler's overlap check would choose its scalar loop.
        for j in range(n):
            k = j if across else 0
            out[j] = <result>mapped(form, f, out[j], center[k], remainder[k], factor[k])
    else:
        for j in range(n):
            k = j if across else 0
            out[j] = <result>mapped(form, f, x[j], center[k], remainder[k], factor[k])


cdef inline void map_line(
    Form form, Formula f, bint across, const real* x, result* out, Py_ssize_t n,
    const double* center, const double* remainder, const double* factor,
    Py_ssize_t x_ahead, Py_ssize_t out_ahead,
) noexcept nogil:
    cdef Py_ssize_t k, j = 0
    while j + MAP_STRIP <= n:
        k = j if across else 0
        prefetch_range(x + j, x_ahead, MAP_STRIP * sizeof(real))
        prefetch_range(out + j, out_ahead, MAP_STRIP * sizeof(result))
        map_strip(form, f, across, x + j, out + j, MAP_STRIP, center + k, remainder + k, factor + k)
        j += MAP_STRIP
    if j < n:
        k = j if across else 0
        prefetch_range(x + j, x_ahead, (n - j) * sizeof(real))
        prefetch_range(out + j, out_ahead, (n - j) * sizeof(result))
        map_strip(form, f, across, x + j, out + j, n - j, center + k, remainder + k, factor + k)


cdef inline bint exceeds(const real* x, Py_ssize_t n, double limit) noexcept nogil:
    """Whether any magnitude is above the limit. NaN is not."""
    cdef Py_ssize_t j
    cdef int32_t narrow = 0
    cdef int64_t wide = 0
    cdef real bound = <real>limit
    for j in range(n):
        if real is float:
            narrow |= -<int32_t>(<float>fabs(x[j]) > bound)
        else:
            wide |= -<int64_t>(fabs(x[j]) > bound)
    return narrow != 0 or wide != 0


cdef inline double overflow_of(Py_ssize_t itemsize) noexcept nogil:
    return HALF_OVERFLOW if itemsize == 2 else SINGLE_OVERFLOW if itemsize == 4 else INFINITY


cdef double safe_limit(
    const Formula* f, const double* center, const double* scale, Py_ssize_t n,
    Py_ssize_t data_size, Py_ssize_t result_size,
) noexcept nogil:
    """A magnitude up to which no input can overflow, in the result or on the way there."""
    cdef double ceiling = min(0.99 * overflow_of(result_size), HUGE), width = f.high - f.low
    cdef double room = min((ceiling - fabs(f.low)) / width, HUGE)
    cdef double limit = FLT_MAX if data_size == 4 else HUGE, own
    cdef Py_ssize_t j
    for j in range(n):
        if f.inverse:
            own = lesser((ceiling - fabs(center[j])) / fabs(scale[j]), HUGE) * width - fabs(f.low)
        else:
            own = lesser(room * fabs(scale[j]), HUGE) - fabs(center[j])
        limit = lesser(own, limit)
    return max(limit, -1.0)


cdef Form choose_factors(
    Form form, const double* scale, UnaliasedOut factor, UnaliasedOut remainder, Py_ssize_t n
) noexcept nogil:
    """Fill in what the loop multiplies or divides by, and return the form that goes with it."""
    cdef Py_ssize_t j
    if form == MULTIPLY:
        for j in range(n):
            factor[j] = 1 / scale[j]
            # Dropped feature by feature, so that no result depends on its neighbours in a tile.
            remainder[j] = 0.0 if fabs(remainder[j]) < NEGLIGIBLE * scale[j] else remainder[j]
        if not (exceeds(scale, n, HUGE) or exceeds(factor, n, HUGE)):
            return MULTIPLY if exceeds(remainder, n, 0) else MULTIPLY_WITHOUT_REMAINDER
        form = DIVIDE
    memcpy(factor, scale, n * sizeof(double))
    return form
