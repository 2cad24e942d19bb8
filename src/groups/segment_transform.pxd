# Transforms values that each have parameters of their own, as in groups or sparse data. A job looks
# those up for a segment, which is some adjacent values, and the dense loops take that as one line.
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

from ..arrays.block cimport Block, BlockView
from ..runtime.job cimport Scratch, active_loops
from ..runtime.loop_table cimport Usage
from ..scaling.formula cimport Formula

cdef enum:
    LOOKUP_SEGMENT = 256  # the most values in a segment


cdef inline void transform_segment(
    Scratch* scratch, const Formula* formula, BlockView x, BlockView z, const uint8_t* mask,
    Py_ssize_t size, double overflow,
) noexcept nogil:
    """Transform x into z by the parameters in `scratch.transform`, and leave each value's events in
    `scratch.events`. `mask` may be NULL, and a result overflows its type from `overflow` on."""
    cdef Block line
    line.row_major = True
    line.lines = line.examples = 1
    line.length = line.features = size
    scratch.events.any = False
    active_loops().prepare_transform(&scratch.transform, formula, Usage(
        features=size, joined_rows=1, overflow=overflow, from_float32=x.is_float32,
        largest_result=INFINITY, reused=False,
    ))
    active_loops().transform_block(
        &scratch.transform, &scratch.events, x, z, mask, &line, 1, &scratch.buffers
    )
