# The hot loops of the quantile jobs, which are compiled once for each instruction set.
from ..runtime.loop_table cimport Loops, loops_in
from ..runtime.platform cimport SIMD_NAME
from .packing cimport prepare_packing

include "bracket_loops.pxi"
include "winsorized_loop.pxi"


def install(table):
    cdef Loops* loops = loops_in(table)
    prepare_packing()
    loops.sift, loops.partition, loops.keep_valid = sift, partition, keep_valid
    loops.value_at_rank, loops.take_deviations = value_at_rank, take_deviations
    loops.add_clamped = add_clamped
    return SIMD_NAME.decode()
