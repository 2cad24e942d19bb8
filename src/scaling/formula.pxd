# Describes a transform to the loops: its options, its steps, and the parameters of a tile.
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from ..arrays.block cimport Operand
from ..runtime.platform cimport PITCH, greater, is_finite, lesser
from .parameters cimport BOUNDED_PARAMETERS, PARAMETERS

cdef struct Formula:
    bint inverse
    # The feature range. Without one, `low` is -0.0: adding 0.0 would lose the sign of a zero.
    double low
    double high
    double least  # where to clip the results
    double most
    bint literal  # give just what NumPy would, with no rescues or events
    bint exact_ends  # the center plus the scale must give exactly 1
    bint winsorizes  # each value is first clipped to its feature's bounds

# The steps that a loop takes for each value. It takes one of the first four, and any of the rest.
cdef enum:
    IN_FLOAT32 = 1  # as BY_PRODUCTS, on twice as many values at a time
    BY_PRODUCTS = 2  # multiply by the two parts of the scale's reciprocal
    BY_DIVISION = 4
    INVERSE = 8
    WINSORIZE = 16  # clip the value to its feature's bounds
    RANGE = 32  # stretch the result to the feature range
    CLIP = 64  # clip the result
    KEEP_INFINITIES = 128  # for parameters that might turn one into NaN
    UNCHECKED = 256  # no result can be huge, so none need be looked at

# A tile's parameters, with a lane for each feature. Where several short rows are read as one, the
# parameters repeat to match.
cdef struct TileTransform:
    double* center
    double* remainder
    double* scale
    double* low  # the bounds, for WINSORIZE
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

# What happened to the features of a tile that the user should hear of.
cdef struct Events:
    bint any
    uint8_t bits[PITCH]  # for each feature, a bit for each Event; garbage until `any` is set

cdef extern from *:
    const double HALF_OVERFLOW "65520.0"  # the least magnitude that rounds to infinity
    const double BFLOAT16_OVERFLOW "3.39617752923046e38"
    const double FLOAT32_OVERFLOW "3.4028235677973366e38"


cdef inline void place_transform(
    TileTransform* transform, double* rows, Py_ssize_t pitch
) noexcept nogil:
    """Point a transform at its memory: TRANSFORM_ROWS rows of `pitch` doubles."""
    transform.center, transform.remainder, transform.scale = rows, rows + pitch, rows + 2 * pitch
    transform.low, transform.high = rows + 3 * pitch, rows + 4 * pitch
    transform.reciprocal, transform.reciprocal_rest = rows + 5 * pitch, rows + 6 * pitch
    cdef float* floats = <float*>(rows + 7 * pitch)
    transform.center32, transform.offset32 = floats, floats + pitch
    transform.reciprocal32, transform.reciprocal_rest32 = floats + 2 * pitch, floats + 3 * pitch


cdef inline Formula formula_from(formula, Py_ssize_t rows) except *:
    """Convert Python's Formula, for use with a table of parameters that has so many rows."""
    if rows != PARAMETERS and rows != BOUNDED_PARAMETERS:
        raise ValueError(f"a table of parameters cannot have {rows} rows")
    return Formula(
        inverse=formula.inverse, low=formula.low, high=formula.high, least=formula.least,
        most=formula.most, literal=formula.literal, exact_ends=formula.exact_ends,
        winsorizes=rows == BOUNDED_PARAMETERS and not formula.inverse,
    )


cdef inline int optional_steps(const Formula* formula) noexcept nogil:
    """Find which of WINSORIZE, RANGE and CLIP the formula needs."""
    cdef int steps = WINSORIZE if formula.winsorizes else 0
    if formula.low != 0 or formula.high != 1:
        steps |= RANGE
    if formula.least != -INFINITY or formula.most != INFINITY:
        steps |= CLIP
    return steps


cdef inline bint suits_float32(const Formula* formula, double overflow) noexcept nogil:
    """Tell whether float32 arithmetic may serve, for results that overflow at this magnitude."""
    if formula.inverse or formula.literal or formula.exact_ends or optional_steps(formula):
        return False
    return overflow < INFINITY


cdef inline double clipped(double x, double low, double high) noexcept nogil:
    """Clip a finite value, and leave any other as it is."""
    return lesser(high, greater(low, x)) if is_finite(x) else x


cdef inline double overflow_of(const Operand* result) noexcept nogil:
    """Return the least magnitude that becomes infinite in the result's type."""
    if result.itemsize == 2:
        return HALF_OVERFLOW if result.kind == c'f' else BFLOAT16_OVERFLOW
    return FLOAT32_OVERFLOW if result.itemsize == 4 else INFINITY
