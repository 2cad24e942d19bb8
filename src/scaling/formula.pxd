# The transform and its inverse: their options, their parameters as the loops want them, and the
# plain formula for one value.
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint8_t
from libc.string cimport memset

from ..arrays.block cimport Operand
from ..runtime.platform cimport PITCH, greater, is_finite, lesser
from .parameters cimport BOUNDED_PARAMETERS, HAS_INFINITY, OVERFLOWED, PARAMETERS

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

# The steps that a loop takes for each value. It takes one of the first four, and any of the rest.
cdef enum:
    IN_FLOAT32 = 1  # as BY_PRODUCTS, on twice as many values at a time
    BY_PRODUCTS = 2  # multiply by the two parts of the scale's reciprocal
    BY_DIVISION = 4
    INVERSE = 8
    CLAMP = 16
    RANGE = 32
    CLIP = 64
    KEEP_INFINITIES = 128  # for parameters that might turn one into NaN
    UNCHECKED = 256  # no result can be huge, so none need be looked at

# A tile's parameters, with a lane for each feature. With a fold, they repeat to fill the lanes.
cdef struct TileTransform:
    double* center
    double* remainder
    double* scale
    double* low  # the bounds, for CLAMP
    double* high
    double* reciprocal  # for BY_PRODUCTS: 1 / scale is the sum of these two
    double* reciprocal_rest
    float* center32  # for IN_FLOAT32
    float* offset32  # what the rest of the center adds to a result
    float* reciprocal32
    float* reciprocal_rest32
    Formula formula
    int steps
    double overflow  # the least magnitude that the result cannot hold

cdef enum:
    TRANSFORM_ROWS = 9  # of doubles, that a TileTransform points to

# What the loops noticed in a tile.
cdef struct Events:
    bint any
    uint8_t bits[PITCH]  # for each feature, a bit for each Event; garbage until `any` is set

cdef extern from *:
    const double HALF_OVERFLOW "65520.0"  # the least magnitude that rounds to infinity
    const double BFLOAT16_OVERFLOW "3.39617752923046e38"
    const double FLOAT32_OVERFLOW "3.4028235677973366e38"


cdef inline void place_transform(TileTransform* m, double* rows, Py_ssize_t pitch) noexcept nogil:
    """Point a transform at its memory: TRANSFORM_ROWS rows of `pitch` doubles."""
    m.center, m.remainder, m.scale = rows, rows + pitch, rows + 2 * pitch
    m.low, m.high = rows + 3 * pitch, rows + 4 * pitch
    m.reciprocal, m.reciprocal_rest = rows + 5 * pitch, rows + 6 * pitch
    m.center32, m.reciprocal32 = <float*>(rows + 7 * pitch), <float*>(rows + 8 * pitch)
    m.offset32, m.reciprocal_rest32 = m.center32 + pitch, m.reciprocal32 + pitch


cdef inline Formula formula_from(formula, Py_ssize_t rows) except *:
    """For a table of parameters with so many rows."""
    if rows != PARAMETERS and rows != BOUNDED_PARAMETERS:
        raise ValueError(f"a table of parameters cannot have {rows} rows")
    return Formula(
        inverse=formula.inverse, low=formula.low, high=formula.high, least=formula.least,
        most=formula.most, literal=formula.literal, exact_ends=formula.exact_ends,
        clamps=rows == BOUNDED_PARAMETERS and not formula.inverse,
    )


cdef inline int optional_steps(const Formula* f) noexcept nogil:
    """Find which of CLAMP, RANGE and CLIP the formula needs."""
    cdef int steps = CLAMP if f.clamps else 0
    if f.low != 0 or f.high != 1:
        steps |= RANGE
    if f.least != -INFINITY or f.most != INFINITY:
        steps |= CLIP
    return steps


cdef inline bint suits_float32(const Formula* f, double overflow) noexcept nogil:
    """Whether values that float32 holds may be transformed in it, for a result with this limit."""
    return overflow < INFINITY and not (f.inverse or f.literal or f.exact_ends or optional_steps(f))


cdef inline double clamped(double x, double low, double high) noexcept nogil:
    """A missing value stays as it is."""
    return lesser(high, greater(low, x)) if is_finite(x) else x


cdef inline double apply_formula(
    const Formula* f, double x, double center, double remainder, double scale
) noexcept nogil:
    """Transform one value, without clipping it. The loops do the same for a vector."""
    if f.inverse:
        return ((x - f.low) / (f.high - f.low) * scale + remainder) + center
    cdef double z = ((x - center) - remainder) / scale
    return f.high if z == 1 else f.low + z * (f.high - f.low)


cdef inline double transform_with_care(
    const TileTransform* m, Py_ssize_t j, double x, int* events
) noexcept nogil:
    """Transform a value of feature j, even if a step on the way overflows. Sets the bit of each
    Event that the value causes."""
    cdef const Formula* f = &m.formula
    cdef double center = m.center[j], remainder = m.remainder[j], scale = m.scale[j]
    if f.clamps:
        x = clamped(x, m.low[j], m.high[j])
    cdef double z = apply_formula(f, x, center, remainder, scale)
    if is_finite(x) and not is_finite(z):  # Try again at half size.
        if f.inverse:
            z = 2 * apply_formula(f, x, center / 2, remainder / 2, scale / 2)
        else:
            z = apply_formula(f, x / 2, center / 2, remainder / 2, scale / 2)
    z = lesser(f.most, greater(f.least, z))  # In this order NaN stays NaN.
    if fabs(x) == INFINITY:
        events[0] |= 1 << HAS_INFINITY
    elif fabs(z) >= m.overflow:
        events[0] |= 1 << OVERFLOWED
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
