# The transform of values that each have parameters of their own, as in groups or sparse data. A
# job looks those up for a segment of values, and the dense loops take that as one line of lanes.
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from ..arrays.block cimport Block, BlockView
from ..runtime.job cimport Scratch, active_loops
from ..runtime.loop_table cimport Usage
from ..scaling.formula cimport Formula

cdef enum:
    LOOKUP_SEGMENT = 256  # values at a time

# A segment of values, and where its results go.
cdef struct LookedUp:
    Py_ssize_t size
    BlockView x
    BlockView z
    const uint8_t* mask  # a flag for each value, or NULL
    double overflow  # as in TileTransform


cdef inline void map_looked_up(
    Scratch* s, const Formula* formula, const LookedUp* segment
) noexcept nogil:
    """Transform a segment whose parameters are in `s.transform`. Each value's events are left in
    `s.events`."""
    cdef Block line
    line.across, line.lines, line.examples = True, 1, 1
    line.length = line.features = segment.size
    s.events.any = False
    active_loops().prepare_transform(&s.transform, formula, Usage(
        features=segment.size, fold=1, overflow=segment.overflow,
        from_float32=segment.x.is_float32, largest_result=INFINITY, reused=False,
    ))
    active_loops().transform_block(
        &s.transform, &s.events, segment.x, segment.z, segment.mask, &line, 1, &s.buffers
    )
