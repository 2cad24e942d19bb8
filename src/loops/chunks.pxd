# The hot loop of the transform. It deals with no trouble: it only sets each value aside and
# notes the largest results, for mapping.pyx to go over them again.
from libc.math cimport fabs

from ..common.formula cimport (
    BY_RECIPROCAL, DIVIDE, IN_FLOAT32, PARTLY_IN_FLOAT32, Division, Form, Formula, Mapping,
    factors_for, into_range, mapped,
)
from ..common.platform cimport CACHE_LINE, STRIP, Ahead, prefetch, real
from .division cimport Narrow, narrow_quotient, quotient

ctypedef fused result:
    float
    double

# Which loop this is. It is a constant in each inlined copy.
cdef struct Variant:
    Form form
    Division division
    bint across  # each value has its own parameters; otherwise a line shares them
    bint singly  # no vector loop

# Adjacent values: some of one line, or several short lines.
cdef struct Stretch:
    Py_ssize_t lines
    Py_ssize_t length
    Py_ssize_t lane  # where its parameters begin
    bint across
    Ahead source  # both for its first value
    Ahead target

cdef struct Lane:
    double center
    double remainder
    double factor
    double reciprocal
    Narrow narrow


cdef inline Lane lane_of(Variant v, const Mapping* m, Py_ssize_t j) noexcept nogil:
    """Only what the variant needs is read."""
    cdef Lane p = Lane(0, 0, 0, 0, Narrow(0, 0, 0, 0))
    if v.division != IN_FLOAT32:
        p.center, p.remainder, p.factor = m.center[j], m.remainder[j], factors_for(v.form, m)[j]
    if v.division == BY_RECIPROCAL:
        p.reciprocal = m.reciprocal[j]
    if v.division in (IN_FLOAT32, PARTLY_IN_FLOAT32):
        p.narrow.center, p.narrow.offset = m.narrow[j], m.narrow[m.pitch + j]
        p.narrow.factor, p.narrow.rest = m.narrow[2 * m.pitch + j], m.narrow[3 * m.pitch + j]
    return p


cdef inline void map_value(Variant v, const Mapping* m, Lane p, real x, result* z) noexcept nogil:
    cdef Formula f = m.formula
    cdef double value
    cdef result wide, narrow
    if v.division == IN_FLOAT32:
        z[0] = narrow_quotient(<float>x, p.narrow, v.singly)
    elif v.division == BY_RECIPROCAL:
        value = quotient((x - p.center) - p.remainder, p.factor, p.reciprocal, m.most)
        z[0] = <result>(f.low + value if v.form == DIVIDE else into_range(f, value))
    elif v.division == PARTLY_IN_FLOAT32:
        wide = <result>mapped(v.form, f, x, p.center, p.remainder, p.factor)
        narrow = narrow_quotient(<float>x, p.narrow, v.singly)
        z[0] = narrow if p.narrow.factor > 0 else wide
    else:
        z[0] = <result>mapped(v.form, f, x, p.center, p.remainder, p.factor)


cdef inline void map_chunk(
    Variant v, const Mapping* m, Lane shared, Py_ssize_t lane, const real* x, result* z,
    real* aside, result* largest,
) noexcept nogil:
    """By way of local arrays, which become registers, as nothing can overlap those."""
    cdef real values[STRIP]
    cdef result results[STRIP]
    cdef result size
    cdef Py_ssize_t j
    for j in range(STRIP):
        values[j] = x[j]
    for j in range(STRIP):
        map_value(v, m, lane_of(v, m, lane + j) if v.across else shared, values[j], &results[j])
    for j in range(STRIP):
        z[j] = results[j]
        aside[j], size = values[j], <result>fabs(results[j])
        largest[j] = size if size > largest[j] else largest[j]


cdef inline void prefetch_chunk(Ahead* ahead, Py_ssize_t size) noexcept nogil:
    """A line at a time, between the arithmetic: a burst of requests would make the CPU wait."""
    prefetch(ahead.address)
    if size > CACHE_LINE:
        prefetch(ahead.address + (CACHE_LINE >> ahead.slowed))
    ahead.address += size >> ahead.slowed


cdef inline void map_stretch_as(
    Variant v, const Mapping* mapping, const real* x, result* z, real* aside, result* largest,
    const Stretch* stretch,
) noexcept nogil:
    """The lines have at least STRIP values. A line's last chunk may overlap the one before."""
    cdef real last[STRIP]
    cdef result top[STRIP]
    cdef Py_ssize_t line, at, j, n = stretch.length, lines = stretch.lines, lane = stretch.lane
    cdef Mapping m = mapping[0]  # a copy, which no store can change
    cdef Ahead source = stretch.source, target = stretch.target
    cdef Lane shared
    for j in range(STRIP):
        top[j] = 0
    for line in range(lines):
        shared, at = lane_of(v, &m, lane if v.across else lane + line), 0
        for j in range(STRIP):
            last[j] = x[n - STRIP + j]
        while True:
            prefetch_chunk(&source, STRIP * sizeof(real))
            prefetch_chunk(&target, STRIP * sizeof(result))
            if at >= n - STRIP:
                break
            map_chunk(v, &m, shared, lane + at, x + at, z + at, aside + at, &top[0])
            at += STRIP
        at = n - STRIP
        map_chunk(v, &m, shared, lane + at, &last[0], z + at, aside + at, &top[0])
        x, z, aside = x + n, z + n, aside + n
    for j in range(STRIP):
        largest[j] = top[j]
