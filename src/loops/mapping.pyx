# Transforms one block, a segment at a time. If a segment holds an infinity or its results overflow,
# those values are done again with care, from the copies that the hot loop has set aside.
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from ..common.block cimport Block, BlockView
from ..common.formula cimport (
    BY_RECIPROCAL, DIVIDE, DIVIDE_INTO_RANGE, IN_FLOAT32, MULTIPLY, PARTLY_IN_FLOAT32, PLAINLY,
    RESTORE, RESTORE_FROM_RANGE, Division, Events, Form, Mapping, mapped_carefully, note_events,
)
from ..common.loops cimport MAP_SEGMENT, Loops, loops_in
from ..common.platform cimport (
    FE_OVERFLOW, FE_UNDERFLOW, HAS_FMA, SIMD_NAME, VECTOR, Ahead, real, take_flags,
)
from .prepare cimport prepare_mapping
from .segments cimport Segment, Variant, lane_of, map_segment_as, map_value, result

# The arguments of `map_block`.
cdef struct Work:
    const Block* block
    BlockView source
    BlockView target
    const uint8_t* mask
    Py_ssize_t fold
    Events* events


cdef inline void map_segment_by(
    Form form, Division division, const Mapping* m, const real* x, result* z,
    real* aside, result* largest, const Segment* segment,
) noexcept nogil:
    cdef Variant v = Variant(form=form, division=division, across=True, singly=False)
    if segment.across:
        map_segment_as(v, m, x, z, aside, largest, segment)
    else:
        v.across = False
        map_segment_as(v, m, x, z, aside, largest, segment)


cdef inline void map_segment(
    const Mapping* m, const real* x, result* z, real* aside, result* largest, const Segment* segment
) noexcept nogil:
    """Run the copy of the hot loop that suits the mapping."""
    cdef bint narrow = real is float and result is float
    if narrow and m.division == IN_FLOAT32:
        map_segment_by(DIVIDE, IN_FLOAT32, m, x, z, aside, largest, segment)
    elif narrow and m.division == PARTLY_IN_FLOAT32:
        map_segment_by(DIVIDE, PARTLY_IN_FLOAT32, m, x, z, aside, largest, segment)
    elif HAS_FMA and m.division == BY_RECIPROCAL and m.form == DIVIDE:
        map_segment_by(DIVIDE, BY_RECIPROCAL, m, x, z, aside, largest, segment)
    elif HAS_FMA and m.division == BY_RECIPROCAL:
        map_segment_by(DIVIDE_INTO_RANGE, BY_RECIPROCAL, m, x, z, aside, largest, segment)
    elif m.form == MULTIPLY:
        map_segment_by(MULTIPLY, PLAINLY, m, x, z, aside, largest, segment)
    elif m.form == DIVIDE:
        map_segment_by(DIVIDE, PLAINLY, m, x, z, aside, largest, segment)
    elif m.form == RESTORE:
        map_segment_by(RESTORE, PLAINLY, m, x, z, aside, largest, segment)
    elif m.form == DIVIDE_INTO_RANGE:
        map_segment_by(DIVIDE_INTO_RANGE, PLAINLY, m, x, z, aside, largest, segment)
    else:
        map_segment_by(RESTORE_FROM_RANGE, PLAINLY, m, x, z, aside, largest, segment)


cdef void map_one_by_one(
    const Mapping* m, const real* x, result* z, const Segment* segment
) noexcept nogil:
    """For lines that are too short for a vector, and values that a vector loop may get wrong."""
    cdef Variant v = Variant(form=m.form, division=m.division, across=True, singly=True)
    cdef Py_ssize_t line, i, j, n = segment.length
    v.division = PLAINLY if m.division == BY_RECIPROCAL else m.division
    for line in range(segment.lines):
        for i in range(line * n, (line + 1) * n):
            j = segment.lane + (i - line * n if segment.across else line)
            map_value(v, m, lane_of(v, m, j), x[i], z + i)


cdef inline bint exceeds(const real* x, Py_ssize_t n, double limit) noexcept nogil:
    """Whether any magnitude is above the limit. NaN is not."""
    cdef Py_ssize_t j
    cdef int32_t narrow = 0
    cdef int64_t wide = 0
    cdef real bound = <real>min(limit, FLT_MAX if real is float else DBL_MAX)
    for j in range(n):
        if real is float:
            narrow |= -<int32_t>(<float>fabs(x[j]) > bound)
        else:
            wide |= -<int64_t>(fabs(x[j]) > bound)
    return narrow != 0 or wide != 0


cdef void map_again(
    const Mapping* m, const real* x, result* z, const Segment* segment, Py_ssize_t first,
    Py_ssize_t step,
) noexcept nogil:
    """Redo the infinities and overflows among every `step`th value, and note their events."""
    cdef Py_ssize_t i = first, j
    cdef int bits
    while i < segment.lines * segment.length:
        if fabs(z[i]) >= m.overflow or fabs(x[i]) == INFINITY:
            j = segment.lane + (i % segment.length if segment.across else i // segment.length)
            j = j % segment.features if j >= segment.features else j
            bits = 0
            z[i] = <result>mapped_carefully(m, j, x[i], &bits)
            if bits and (segment.mask == NULL or not segment.mask[i]):
                note_events(segment.events, bits, j, segment.features)
        i += step


cdef void keep_masked(const real* x, result* z, const uint8_t* mask, Py_ssize_t n) noexcept nogil:
    """Put the masked values back in place of their results."""
    cdef Py_ssize_t i
    cdef result old, new
    for i in range(n):
        old, new = <result>x[i], z[i]
        z[i] = old if mask[i] else new


cdef inline void map_and_check(
    const Mapping* m, const real* x, result* z, const Segment* segment
) noexcept nogil:
    """Transform a segment, and mend whatever the hot loop got wrong."""
    cdef real aside[MAP_SEGMENT + VECTOR]  # a copy of x, which z may overwrite
    cdef result largest[VECTOR]  # each lane's largest magnitude in z
    cdef Py_ssize_t j, n = segment.lines * segment.length
    cdef double limit = 0.99 * m.overflow
    cdef bint singly = segment.length < VECTOR
    if singly:
        memcpy(aside, x, n * sizeof(real))
    else:
        map_segment(m, x, z, aside, largest, segment)
        # See division.pxd for when its results are in doubt.
        if m.division == BY_RECIPROCAL:
            singly = take_flags(FE_UNDERFLOW | FE_OVERFLOW)
        elif not HAS_FMA and m.division != PLAINLY:
            singly = exceeds(&largest[0], VECTOR, INFINITY)
    if singly:
        map_one_by_one(m, &aside[0], z, segment)
    if m.formula.literal:
        pass  # overflows stand, and nothing is noted
    elif singly or m.hides_infinities and exceeds(&aside[0], n, INFINITY):
        map_again(m, &aside[0], z, segment, first=0, step=1)
    elif exceeds(&largest[0], VECTOR, limit):
        if segment.length % VECTOR:
            map_again(m, &aside[0], z, segment, first=0, step=1)
        else:  # only the lanes at fault; 1.5x as fast when one value in 1,000 is infinite
            for j in range(VECTOR):
                if largest[j] >= limit:
                    map_again(m, &aside[0], z, segment, first=j, step=VECTOR)
    if segment.mask != NULL:
        keep_masked(&aside[0], z, segment.mask, n)


cdef inline Ahead advanced(Ahead ahead, Py_ssize_t position) noexcept nogil:
    return Ahead(ahead.address + (position >> ahead.slowed), ahead.slowed)


cdef void map_values(const Mapping* m, const real* x, result* z, const Work* work) noexcept nogil:
    """Cut a block into segments: of a long line, or of several short ones together."""
    cdef BlockView source = work.source, target = work.target
    cdef const Block* block = work.block
    cdef const uint8_t* mask = work.mask
    cdef Py_ssize_t line = 0, lines, start, length, x_at, z_at
    cdef bint packed = source.stride == target.stride == block.length
    cdef Segment segment
    cdef Py_ssize_t fold = work.fold if packed and block.across else 1
    segment.across, segment.events, segment.features = block.across, work.events, block.features
    # Taking short lines together is 1.4x as fast on float32 rows of 128 in cache.
    cdef Py_ssize_t together = max(1, MAP_SEGMENT // (fold * block.length)) if packed else 1
    if m.division == BY_RECIPROCAL:
        take_flags(FE_UNDERFLOW | FE_OVERFLOW)
    while line < block.lines:
        lines, start = min(together * fold, block.lines - line), 0
        segment.lines = together if lines == together * fold else max(1, lines // fold)
        lines = min(lines, segment.lines * fold)
        length = min(lines, fold) * block.length
        while start < length:
            segment.length = length - start
            if segment.length >= MAP_SEGMENT + VECTOR:  # so that what is left fills a vector
                segment.length = MAP_SEGMENT
            segment.lane = start if block.across else line
            x_at, z_at = line * source.stride + start, line * target.stride + start
            segment.source = advanced(source.ahead, x_at * sizeof(real))
            segment.target = advanced(target.ahead, z_at * sizeof(result))
            segment.mask = mask if mask == NULL else mask + line * block.length + start
            map_and_check(m, x + x_at, z + z_at, &segment)
            start += segment.length
        line += lines


cdef void map_block(
    const Mapping* m, Events* events, BlockView x, BlockView z, const uint8_t* mask,
    const Block* block, Py_ssize_t fold,
) noexcept nogil:
    """Transform x into z. `mask` is NULL, or has a flag for each value; masked ones are copied."""
    cdef Work work = Work(block=block, source=x, target=z, mask=mask, fold=fold, events=events)
    if x.is_float32 and z.is_float32:
        map_values(m, <float*>x.values, <float*>z.values, &work)
    elif x.is_float32:
        map_values(m, <float*>x.values, <double*>z.values, &work)
    elif z.is_float32:
        map_values(m, <double*>x.values, <float*>z.values, &work)
    else:
        map_values(m, <double*>x.values, <double*>z.values, &work)


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.prepare_mapping, loops.map_block = prepare_mapping, map_block
    return SIMD_NAME.decode()
