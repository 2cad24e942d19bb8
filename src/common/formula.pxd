# The transform and its inverse, in float64. loops/division.pxd has two other ways to divide.
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint8_t
from libc.string cimport memset

from .block cimport Operand
from .parameters cimport BOUNDED_PARAMETERS, HELD_INFINITY, OVERFLOWED, PARAMETERS
from .platform cimport PITCH, greater, is_finite, lesser

cdef struct Formula:
    bint inverse
    # The feature range. Without one, `low` is -0.0: adding 0.0 would lose the sign of a zero.
    double low
    double high
    double least  # where to clip
    double most
    bint literal  # give just what NumPy would, with no rescues or events
    bint exact_ends  # the center plus the scale must give exactly 1
    bint clamps  # each value is first clamped to its feature's bounds

# Which arithmetic a loop does. It is a constant in each inlined copy.
cdef enum Form:
    DIVIDE
    MULTIPLY  # by the reciprocal: its extra rounding is lost in a result narrower than float64
    DIVIDE_INTO_RANGE
    RESTORE
    RESTORE_FROM_RANGE

# How a loop that divides does so; see loops/division.pxd.
cdef enum Division:
    PLAINLY
    BY_RECIPROCAL  # Markstein's correction, which gives the bits of a plain division
    IN_FLOAT32
    PARTLY_IN_FLOAT32  # for some features; the others need float64

# A tile's parameters, ready for the loops. With a fold, they repeat to fill the lanes.
cdef struct Mapping:
    double* center
    double* remainder
    double* scale
    double* reciprocal  # of the scale
    double* low  # the bounds, if the formula clamps
    double* high
    float* narrow  # four rows of `pitch` lanes, for IN_FLOAT32
    Py_ssize_t pitch
    Formula formula
    Form form
    double overflow  # the least magnitude that the result cannot hold
    Division division
    double most  # DBL_MAX, as a variable: gcc makes a minimum with a constant three instructions
    # No value can need a second look. For BY_RECIPROCAL, the parameters are then
    # those of `enlarged_quotient`.
    bint harmless
    bint hides_infinities  # an infinite value may leave no trace in the result

cdef enum:
    MAPPING_ROWS = 8  # of doubles, that a Mapping points to

# What the loops noticed in a tile.
cdef struct Events:
    bint any
    uint8_t bits[PITCH]  # for each feature, a bit for each Event; garbage until `any` is set

cdef extern from *:
    const double NEGLIGIBLE "1e-12"  # times the scale: a remainder that float32 cannot show
    const double HALF_OVERFLOW "65520.0"  # the least magnitude that rounds to infinity
    const double BFLOAT16_OVERFLOW "3.39617752923046e38"
    const double FLOAT32_OVERFLOW "3.4028235677973366e38"


cdef inline void place_mapping(Mapping* m, double* rows, Py_ssize_t pitch) noexcept nogil:
    """Point a mapping at its memory: MAPPING_ROWS rows of `pitch` doubles."""
    m.center, m.remainder, m.scale = rows, rows + pitch, rows + 2 * pitch
    m.reciprocal, m.narrow = rows + 3 * pitch, <float*>(rows + 4 * pitch)
    m.low, m.high = rows + 6 * pitch, rows + 7 * pitch


cdef inline Formula formula_from(formula, Py_ssize_t rows) except *:
    """For a table of parameters with so many rows."""
    if rows != PARAMETERS and rows != BOUNDED_PARAMETERS:
        raise ValueError(f"a table of parameters cannot have {rows} rows")
    return Formula(
        inverse=formula.inverse, low=formula.low, high=formula.high, least=formula.least,
        most=formula.most, literal=formula.literal, exact_ends=formula.exact_ends,
        clamps=rows == BOUNDED_PARAMETERS and not formula.inverse,
    )


cdef inline Form form_of(const Formula* f, bint narrow_result) noexcept nogil:
    cdef bint plain = f.low == 0 and f.high == 1 and f.least == -INFINITY and f.most == INFINITY
    if f.inverse:
        return RESTORE if plain else RESTORE_FROM_RANGE
    if not plain:
        return DIVIDE_INTO_RANGE
    return MULTIPLY if narrow_result and not f.literal else DIVIDE


cdef inline bint suits_float32(const Formula* f, double overflow) noexcept nogil:
    """Whether values that float32 holds may be transformed in it, for a result with this limit."""
    return form_of(f, narrow_result=overflow < INFINITY) == MULTIPLY and not (
        f.exact_ends or f.clamps  # float32 does not hold the bounds
    )


cdef inline const double* factors_for(Form form, const Mapping* m) noexcept nogil:
    return m.reciprocal if form == MULTIPLY else m.scale


cdef inline double clipped(Formula f, double z) noexcept nogil:
    return lesser(f.most, greater(f.least, z))  # in this order NaN stays NaN


cdef inline double clamped(double x, double low, double high) noexcept nogil:
    """A missing value stays as it is."""
    return lesser(high, greater(low, x)) if is_finite(x) else x


cdef inline double into_range(Formula f, double z) noexcept nogil:
    """From [0, 1] to the feature range. 1 is set apart, as low + (high - low) may not be high."""
    return clipped(f, f.high if z == 1 else f.low + z * (f.high - f.low))


cdef inline double mapped(
    Form form, Formula f, double x, double center, double remainder, double factor
) noexcept nogil:
    """One value's result. `factor` is the scale, or for MULTIPLY its reciprocal."""
    if form == MULTIPLY:
        return ((x - center) - remainder) * factor
    if form == DIVIDE:
        return f.low + ((x - center) - remainder) / factor
    if form == RESTORE:
        return (x * factor + remainder) + center
    if form == DIVIDE_INTO_RANGE:
        return into_range(f, ((x - center) - remainder) / factor)
    return clipped(f, ((x - f.low) / (f.high - f.low) * factor + remainder) + center)


cdef inline double mapped_carefully(
    const Mapping* m, Py_ssize_t j, double x, int* events
) noexcept nogil:
    """The result for a value of feature j, even if a step on the way to it overflows. Sets the
    bit of each Event that the value causes."""
    cdef Form form = m.form
    cdef Formula f = m.formula
    cdef double center = m.center[j], remainder = m.remainder[j], factor = factors_for(form, m)[j]
    cdef double z = mapped(form, f, x, center, remainder, factor)
    if not is_finite(x):
        events[0] |= (x == x) << HELD_INFINITY
        return z
    if not is_finite(z):  # try at half size
        if f.inverse:
            z = 2 * mapped(form, f, x, center / 2, remainder / 2, factor / 2)
        else:
            factor = factor / 2 if form in (DIVIDE, DIVIDE_INTO_RANGE) else 2 * factor
            z = mapped(form, f, x / 2, center / 2, remainder / 2, factor)
    events[0] |= (fabs(z) >= m.overflow) << OVERFLOWED
    return z


cdef inline double overflow_of(const Operand* result) noexcept nogil:
    """The least magnitude that becomes infinite in the result's type."""
    if result.itemsize == 2:
        return HALF_OVERFLOW if result.kind == c'f' else BFLOAT16_OVERFLOW
    return FLOAT32_OVERFLOW if result.itemsize == 4 else INFINITY


cdef inline void note_events(Events* events, int bits, Py_ssize_t j, Py_ssize_t n) noexcept nogil:
    """Add to the events of feature j, of a tile's n."""
    if not events.any:
        memset(events.bits, 0, n)
        events.any = True
    events.bits[j] |= bits
