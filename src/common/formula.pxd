# The transform and its inverse. All arithmetic is float64, rounded once.
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint8_t
from libc.string cimport memset

from .block cimport Operand
from .parameters cimport HELD_INFINITY, OVERFLOWED
from .platform cimport PITCH, greater, is_finite, lesser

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

# A tile's parameters, ready for the loops. Where examples are folded, the lanes repeat them.
cdef struct Mapping:
    double* center
    double* remainder
    double* scale
    double* factor
    Formula formula
    Form form
    double overflow  # the least magnitude that the result cannot hold
    bint watchful  # whether values may cause events
    bint hides_infinities  # an infinite value may leave no trace in the result

# What the loops noticed in a tile.
cdef struct Events:
    bint any
    uint8_t bits[PITCH]  # one for each Event; cleared when the first is noted

cdef extern from *:
    const double NEGLIGIBLE "1e-12"  # of the scale: a hundred thousandth of float32's eps
    const double HALF_OVERFLOW "65520.0"  # the least magnitude that rounds to infinity
    const double BFLOAT16_OVERFLOW "3.39617752923046e38"
    const double FLOAT32_OVERFLOW "3.4028235677973366e38"


cdef inline Formula formula_from(named) except *:
    cdef tuple fields = <tuple>named
    cdef Formula f
    f.inverse, f.low, f.high = fields[0], fields[1], fields[2]
    f.least, f.most, f.literal = fields[3], fields[4], fields[5]
    return f


cdef inline Form form_of(const Formula* f, bint narrow_result) noexcept nogil:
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


cdef inline double mapped_carefully(
    Form form, Formula f, double x, double center, double remainder, double factor,
    double overflow, int* events,
) noexcept nogil:
    """Sets the bit of each Event that the value causes."""
    cdef double z = mapped(form, f, x, center, remainder, factor)
    if not is_finite(x):
        events[0] |= (x == x) << HELD_INFINITY
        return z
    if not is_finite(z):  # perhaps only a step on the way overflowed: try at half size
        if f.inverse:
            z = 2 * mapped(form, f, x, center / 2, remainder / 2, factor / 2)
        else:
            factor = factor / 2 if form in (DIVIDE, DIVIDE_INTO_RANGE) else 2 * factor
            z = mapped(form, f, x / 2, center / 2, remainder / 2, factor)
    events[0] |= (fabs(z) >= overflow) << OVERFLOWED
    return z


cdef inline double overflow_of(const Operand* result) noexcept nogil:
    if result.itemsize == 2:
        return HALF_OVERFLOW if result.kind == c'f' else BFLOAT16_OVERFLOW
    return FLOAT32_OVERFLOW if result.itemsize == 4 else INFINITY


cdef inline void note_events(Events* events, int bits, Py_ssize_t j, Py_ssize_t n) noexcept nogil:
    if not events.any:
        memset(events.bits, 0, n)
        events.any = True
    events.bits[j] |= bits
