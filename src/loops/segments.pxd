# The hot loop of the transform. It does not handle overflow or infinities. It notes each lane's
# largest result and sets aside what it overwrites, so that mapping.pyx can find and redo them.
from libc.math cimport fabs
from libc.stdint cimport uint8_t, uintptr_t

from ..common.formula cimport (
    BY_RECIPROCAL, DIVIDE, IN_FLOAT32, PARTLY_IN_FLOAT32, Division, Events, Form, Formula, Mapping,
    factors_for, into_range, mapped,
)
from ..common.loops cimport ABREAST, ALIGNED_LINE
from ..common.platform cimport CACHE_LINE, VECTOR, Ahead, prefetch, real
from .division cimport Narrow, enlarged_quotient, finite_quotient, narrow_quotient, quotient

ctypedef fused result:
    float
    double

# Which loop this is. It is a constant in each inlined copy.
cdef struct Variant:
    Form form
    Division division
    bint across  # each value has its own parameters; otherwise a line shares them
    bint harmless  # as in Mapping
    bint in_place
    bint singly  # one value at a time

# Adjacent values: some of one line, or several short lines.
cdef struct Segment:
    Py_ssize_t lines
    Py_ssize_t length
    Py_ssize_t lane  # where its parameters begin
    bint across
    Ahead source  # both for its first value
    Ahead target
    const uint8_t* mask  # a flag for each value, or NULL
    Events* events  # of the tile
    Py_ssize_t features

# One lane's parameters.
cdef struct Lane:
    double center
    double remainder
    double factor
    double reciprocal
    Narrow narrow


cdef inline bint goes_by_flags(Form form, Division division) noexcept nogil:
    """Whether the CPU's flags show all trouble, an infinite value included, so that the loop need
    not note its largest results."""
    return form == DIVIDE and division == BY_RECIPROCAL


cdef inline Lane lane_of(Variant v, const Mapping* m, Py_ssize_t j) noexcept nogil:
    """The parameters of lane j, as far as the variant needs them."""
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
    elif v.harmless:
        z[0] = <result>enlarged_quotient(x - p.center, p.remainder, p.factor, p.reciprocal)
    elif goes_by_flags(v.form, v.division):
        value = finite_quotient((x - p.center) - p.remainder, p.factor, p.reciprocal)
        z[0] = <result>(f.low + value)
    elif v.division == BY_RECIPROCAL:
        value = quotient((x - p.center) - p.remainder, p.factor, p.reciprocal, m.most)
        z[0] = <result>into_range(f, value)
    elif v.division == PARTLY_IN_FLOAT32:
        wide = <result>mapped(v.form, f, x, p.center, p.remainder, p.factor)
        narrow = narrow_quotient(<float>x, p.narrow, v.singly)
        z[0] = narrow if p.narrow.factor > 0 else wide
    else:
        z[0] = <result>mapped(v.form, f, x, p.center, p.remainder, p.factor)


cdef inline void map_vector(
    Variant v, const Mapping* m, Lane shared, Py_ssize_t lane, const real* x, result* z,
    real* aside, result* largest,
) noexcept nogil:
    """Transform VECTOR values. They pass through local arrays, which nothing can overlap, so the
    compiler keeps them in registers even when z is x."""
    cdef real values[VECTOR]
    cdef result results[VECTOR]
    cdef result size
    cdef Py_ssize_t j
    for j in range(VECTOR):
        values[j] = x[j]
    if v.in_place and not v.harmless:
        for j in range(VECTOR):
            aside[j] = values[j]
    for j in range(VECTOR):
        map_value(v, m, lane_of(v, m, lane + j) if v.across else shared, values[j], &results[j])
    for j in range(VECTOR):
        z[j] = results[j]
        size = <result>fabs(results[j])
        if not (v.harmless or goes_by_flags(v.form, v.division)):
            largest[j] = size if size > largest[j] else largest[j]


cdef inline void prefetch_vector(Ahead* ahead, Py_ssize_t size) noexcept nogil:
    """Prefetch for the next `size` bytes. A burst of requests would make the CPU wait, so they are
    spread between the arithmetic."""
    # 1.2x as fast on a transform of arrays beyond the cache.
    prefetch(ahead.address)
    if size > CACHE_LINE:
        prefetch(ahead.address + (CACHE_LINE >> ahead.slowed))
    ahead.address += size >> ahead.slowed


cdef inline void map_abreast(
    Variant v, const Mapping* m, const real* x, result* z, const Segment* segment, Ahead* source,
    Ahead* target,
) noexcept nogil:
    """Transform ABREAST lines of whole vectors, which go across the features. They share each load
    of the parameters, of which there are four times as many as values."""
    cdef result results[ABREAST][VECTOR]
    cdef Py_ssize_t vector, at, line, _line, j, n = segment.length, lane = segment.lane
    cdef Lane p
    for vector in range(n // VECTOR):
        at = vector * VECTOR
        for _line in range(ABREAST):
            prefetch_vector(source, VECTOR * sizeof(real))
            if not v.in_place:
                prefetch_vector(target, VECTOR * sizeof(result))
        for j in range(VECTOR):
            p = lane_of(v, m, lane + at + j)
            for line in range(ABREAST):
                map_value(v, m, p, x[line * n + at + j], &results[line][j])
        for line in range(ABREAST):
            for j in range(VECTOR):
                z[line * n + at + j] = results[line][j]


cdef inline void map_segment_as(
    Variant v, const Mapping* mapping, const real* x, result* z, real* aside, result* largest,
    const Segment* segment,
) noexcept nogil:
    """Transform a segment whose lines have at least VECTOR values. A line's first and last vector
    may overlap the others, so they are read before anything is written."""
    cdef real first[VECTOR]
    cdef real last[VECTOR]
    cdef result top[VECTOR]
    cdef Py_ssize_t line, head, at, j, n = segment.length
    cdef Py_ssize_t lines = segment.lines, lane = segment.lane
    cdef Mapping m = mapping[0]  # a copy, which no store can change
    cdef Ahead source = segment.source, target = segment.target
    cdef Lane shared
    v.in_place = <void*>x == <void*>z
    for j in range(VECTOR):
        top[j] = 0
    # 1.1x as fast on standardizing 30,000 x 50 in C order.
    while v.harmless and v.across and lines >= ABREAST and n % VECTOR == 0:
        map_abreast(v, &m, x, z, segment, &source, &target)
        x, z, lines = x + ABREAST * n, z + ABREAST * n, lines - ABREAST
    for line in range(lines):
        shared, head = lane_of(v, &m, lane if v.across else lane + line), 0
        if not v.across and n >= ALIGNED_LINE:
            head = -<uintptr_t>z % CACHE_LINE // sizeof(result)
        if head:
            for j in range(VECTOR):
                first[j] = x[j]
        at = head
        for j in range(VECTOR):
            last[j] = x[n - VECTOR + j]
        while True:
            prefetch_vector(&source, VECTOR * sizeof(real))
            if not (v.in_place and v.harmless):  # which is mostly in cache, from the fit
                prefetch_vector(&target, VECTOR * sizeof(result))
            if at >= n - VECTOR:
                break
            map_vector(v, &m, shared, lane + at, x + at, z + at, aside + at, &top[0])
            at += VECTOR
        at = n - VECTOR
        map_vector(v, &m, shared, lane + at, &last[0], z + at, aside + at, &top[0])
        if head:
            map_vector(v, &m, shared, lane, &first[0], z, aside, &top[0])
        x, z, aside = x + n, z + n, aside + n
    if not v.harmless:
        for j in range(VECTOR):
            largest[j] = top[j]
