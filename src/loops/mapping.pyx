# Transforms one block, a segment at a time. If a segment holds an infinity or its results overflow,
# those values are done again with care, from the copies that the hot loop has set aside.
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from ..common.block cimport Block, BlockView
from ..common.formula cimport (
    BY_RECIPROCAL, DIVIDE, DIVIDE_INTO_RANGE, IN_FLOAT32, MULTIPLY, PARTLY_IN_FLOAT32, PLAINLY,
    RESTORE, RESTORE_FROM_RANGE, Division, Events, Form, Mapping, clamped, mapped_carefully,
    note_events,
)
from ..common.loops cimport MAP_SEGMENT, Loops, loops_in
from ..common.platform cimport (
    BUFFER, CACHE_LINE, FE_INVALID, FE_OVERFLOW, FE_UNDERFLOW, HAS_FMA, SIMD_NAME, VECTOR, Ahead,
    Unaliased, UnaliasedOut, ceil_div, real, take_flags,
)
from .masks cimport count_masked
from .prepare cimport prepare_mapping
from .segments cimport Segment, Variant, goes_by_flags, lane_of, map_segment_as, map_value, result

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
    cdef Variant v = Variant(
        form=form, division=division, across=True, in_place=False, singly=False,
        harmless=largest == NULL,
    )
    if segment.across:
        map_segment_as(v, m, x, z, aside, largest, segment)
    else:
        v.across = False
        map_segment_as(v, m, x, z, aside, largest, segment)


cdef inline void map_segment(
    const Mapping* m, Division division, const real* x, result* z,
    real* aside, result* largest, const Segment* segment,
) noexcept nogil:
    """Run the copy of the hot loop that suits the mapping's form and this division."""
    cdef bint narrow = real is float and result is float
    if narrow and division == IN_FLOAT32:
        map_segment_by(DIVIDE, IN_FLOAT32, m, x, z, aside, largest, segment)
    elif narrow and division == PARTLY_IN_FLOAT32:
        map_segment_by(DIVIDE, PARTLY_IN_FLOAT32, m, x, z, aside, largest, segment)
    elif HAS_FMA and division == BY_RECIPROCAL and m.form == DIVIDE:
        map_segment_by(DIVIDE, BY_RECIPROCAL, m, x, z, aside, largest, segment)
    elif HAS_FMA and division == BY_RECIPROCAL:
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
    cdef Variant v = Variant(
        form=m.form, division=m.division, across=True, in_place=False, singly=True,
        harmless=m.harmless,
    )
    cdef Py_ssize_t line, i, j, n = segment.length
    if m.division == BY_RECIPROCAL and not m.harmless:
        v.division = PLAINLY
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
    const Mapping* m, const real* x, result* z, const Segment* segment
) noexcept nogil:
    """Redo the infinities and overflows, and note their events."""
    cdef Py_ssize_t vector, i, j, n = segment.lines * segment.length
    cdef int bits
    for vector in range(ceil_div(n, VECTOR)):
        i = vector * VECTOR
        if i + VECTOR <= n and not (
            exceeds(z + i, VECTOR, 0.99 * m.overflow) | exceeds(x + i, VECTOR, INFINITY)
        ):
            continue
        for i in range(vector * VECTOR, min(n, (vector + 1) * VECTOR)):
            # Float32 may have rounded a result that overflows to just under the limit.
            if not (fabs(z[i]) >= 0.995 * m.overflow or fabs(x[i]) == INFINITY):
                continue
            j = segment.lane + (i % segment.length if segment.across else i // segment.length)
            j = j % segment.features if j >= segment.features else j
            bits = 0
            z[i] = <result>mapped_carefully(m, j, x[i], &bits)
            if fabs(z[i]) >= m.overflow and not bits:  # float32 has rounded up to a narrower limit
                z[i] = <result>copysign(0.9999 * m.overflow, z[i])
            if bits and (segment.mask == NULL or not segment.mask[i]):
                note_events(segment.events, bits, j, segment.features)


cdef void keep_masked(const real* x, result* z, const uint8_t* mask, Py_ssize_t n) noexcept nogil:
    """Put the masked values back in place of their results."""
    cdef Py_ssize_t i
    cdef result old, new
    for i in range(n):
        old, new = <result>x[i], z[i]
        z[i] = old if mask[i] else new


cdef inline int doubtful_flags(const Mapping* m) noexcept nogil:
    """Those that put a division by the reciprocal in doubt; see division.pxd."""
    return FE_UNDERFLOW | FE_OVERFLOW | (FE_INVALID if goes_by_flags(m.form, m.division) else 0)


cdef void map_and_check(
    const Mapping* m, const real* x, result* z, const Segment* segment
) noexcept nogil:
    """Transform a segment, and mend whatever the hot loop got wrong."""
    cdef real room[MAP_SEGMENT + 2 * VECTOR]
    cdef real* aside = room + (<uintptr_t>x - <uintptr_t>room) % CACHE_LINE // sizeof(real)
    cdef const real* original = x
    cdef result largest[VECTOR]  # each lane's largest magnitude in z
    cdef Py_ssize_t n = segment.lines * segment.length
    cdef Division division = m.division
    cdef bint singly = segment.length < VECTOR
    if <void*>x == <void*>z:
        original = aside  # the hot loop fills it; it is aligned where x is
        if singly:
            memcpy(aside, x, n * sizeof(real))
    while not singly:  # a second time, with a plain division, if the first is in doubt
        map_segment(m, division, x, z, aside, largest, segment)
        if division != BY_RECIPROCAL or not take_flags(doubtful_flags(m)):
            singly = not HAS_FMA and division != PLAINLY and exceeds(&largest[0], VECTOR, INFINITY)
            break
        x, division = original, PLAINLY
    if singly:
        map_one_by_one(m, original, z, segment)
    if not m.formula.literal and (  # literal overflows stand, and nothing is noted
        singly or m.hides_infinities and exceeds(original, n, INFINITY)
        or exceeds(&largest[0], VECTOR, 0.99 * m.overflow)
    ):
        map_again(m, original, z, segment)
    if segment.mask != NULL:
        keep_masked(original, z, segment.mask, n)
    if division != m.division:
        take_flags(doubtful_flags(m))  # or the next segment would be done twice too


cdef void map_unchecked(
    const Mapping* m, const real* x, result* z, const Segment* segment
) noexcept nogil:
    """Transform a segment by a `harmless` mapping. Nothing is set aside, and no result is noted."""
    if segment.length < VECTOR:
        map_one_by_one(m, x, z, segment)
    elif result is float:
        map_segment_by(DIVIDE, IN_FLOAT32, m, x, z, <real*>x, <result*>NULL, segment)
    else:
        map_segment_by(DIVIDE, BY_RECIPROCAL, m, x, z, <real*>x, <result*>NULL, segment)


cdef void map_unchecked_around_mask(
    const Mapping* m, const real* x, result* z, const Segment* segment
) noexcept nogil:
    """Masked values may be anything, but their results are thrown away."""
    cdef real aside[MAP_SEGMENT + VECTOR]
    cdef const real* original = x
    cdef Py_ssize_t n = segment.lines * segment.length
    if <void*>x == <void*>z:
        memcpy(aside, x, n * sizeof(real))
        original = aside
    map_unchecked(m, x, z, segment)
    keep_masked(original, z, segment.mask, n)


cdef inline void clamp_across(
    UnaliasedOut to, const real* x, Py_ssize_t n, Unaliased low, Unaliased high
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        to[i] = clamped(x[i], low[i], high[i])


cdef void clamp_and_map(
    const Mapping* m, const real* x, result* z, const Segment* segment
) noexcept nogil:
    """Clamp a segment to its bounds, in float64, and transform that copy."""
    cdef double within[MAP_SEGMENT + VECTOR]
    cdef Py_ssize_t line, i, n = segment.length, lane = segment.lane
    cdef double low, high
    for line in range(segment.lines):
        if segment.across:
            clamp_across(within + line * n, x + line * n, n, m.low + lane, m.high + lane)
            continue
        low, high = m.low[lane + line], m.high[lane + line]
        for i in range(line * n, (line + 1) * n):
            within[i] = clamped(x[i], low, high)
    if segment.mask != NULL:
        keep_masked(x, &within[0], segment.mask, segment.lines * n)
    map_and_check(m, &within[0], z, segment)


cdef inline void map_whole_segment(
    const Mapping* m, const real* x, result* z, Segment* segment
) noexcept nogil:
    """Take the shortest way that the segment's mask and the mapping allow."""
    cdef Py_ssize_t n = segment.lines * segment.length
    cdef Py_ssize_t masked = 0 if segment.mask == NULL else count_masked(segment.mask, n)
    if masked == 0:
        segment.mask = NULL
    if masked == n:
        if <void*>x != <void*>z:
            keep_masked(x, z, segment.mask, n)
    elif m.formula.clamps:
        clamp_and_map(m, x, z, segment)
    elif not (HAS_FMA and m.harmless):
        map_and_check(m, x, z, segment)
    elif masked:
        map_unchecked_around_mask(m, x, z, segment)
    else:
        map_unchecked(m, x, z, segment)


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
    cdef Py_ssize_t most = BUFFER if m.harmless and mask == NULL else MAP_SEGMENT
    # Taking short lines together is 1.4x as fast on float32 rows of 128 in cache.
    cdef Py_ssize_t together = max(1, most // (fold * block.length)) if packed else 1
    if m.division == BY_RECIPROCAL and not m.harmless:
        take_flags(doubtful_flags(m))
    while line < block.lines:
        lines, start = min(together * fold, block.lines - line), 0
        segment.lines = together if lines == together * fold else max(1, lines // fold)
        lines = min(lines, segment.lines * fold)
        length = min(lines, fold) * block.length
        while start < length:
            segment.length = length - start
            if segment.length >= most + VECTOR:  # so that what is left fills a vector
                segment.length = most
            segment.lane = start if block.across else line
            x_at, z_at = line * source.stride + start, line * target.stride + start
            segment.source = advanced(source.ahead, x_at * sizeof(real))
            segment.target = advanced(target.ahead, z_at * sizeof(result))
            segment.mask = mask if mask == NULL else mask + line * block.length + start
            map_whole_segment(m, x + x_at, z + z_at, &segment)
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
