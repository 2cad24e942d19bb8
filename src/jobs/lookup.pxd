# Values that each have parameters of their own go through the dense loops as one line of lanes.
from libc.stdint cimport uint8_t

from ..common.block cimport Block, BlockView
from ..common.formula cimport Formula, Mapping
from ..common.loops cimport Loops
from ..common.parameters cimport CENTER, REMAINDER, SCALE
from .job cimport Scratch

cdef enum:
    LOOKED_UP = 256  # values at a time


cdef inline void take_parameters(
    Mapping* m, Py_ssize_t lane, const double* column, Py_ssize_t pitch
) noexcept nogil:
    m.center[lane], m.remainder[lane] = column[<int>CENTER * pitch], column[<int>REMAINDER * pitch]
    m.scale[lane] = column[<int>SCALE * pitch]


cdef inline BlockView moved(BlockView view, Py_ssize_t values) noexcept nogil:
    cdef Py_ssize_t way = values * (4 if view.is_float32 else 8)
    view.values = <char*>view.values + way
    view.ahead.address += way >> view.ahead.slowed
    return view


cdef inline void map_lanes(
    const Loops* loops, Scratch* s, const Formula* formula, double overflow, BlockView x,
    BlockView z, const uint8_t* hidden, Py_ssize_t n,
) noexcept nogil:
    """The parameters are in `s.mapping`. Each lane's events are left in `s.events`."""
    cdef Block line
    line.across, line.lines, line.examples, line.length, line.features = True, 1, 1, n, n
    s.events.any = False
    loops.prepare_mapping(&s.mapping, formula, n, 1, overflow, x.is_float32, False)
    loops.map_block(&s.mapping, &s.events, x, z, hidden, &line, 1)
