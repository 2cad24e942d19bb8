# The hot loops of the jobs in sklearn_jobs.pyx. They are compiled once for each instruction set.
from ..runtime.loop_table cimport Loops, loops_in
from ..runtime.platform cimport SIMD_NAME

include "power_loops.pxi"
include "rank_loops.pxi"
include "norm_loops.pxi"


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.take_logs, loops.measure_powers, loops.map_powers = take_logs, measure_powers, map_powers
    loops.map_ranks = map_ranks
    loops.add_to_norms, loops.divide_rows = add_to_norms, divide_rows
    return SIMD_NAME.decode()
