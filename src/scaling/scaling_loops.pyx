# The hot loops of the main work, which are compiled once for each instruction set.
from ..runtime.loop_table cimport Loops, loops_in
from ..runtime.platform cimport SIMD_NAME
from .bytes cimport measure_bytes
from .prepare cimport prepare_transform

include "sum_block.pxi"
include "measure_block.pxi"
include "transform_block.pxi"


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.sum_block = sum_block
    loops.measure_block, loops.measure_bytes = measure_block, measure_bytes
    loops.fit_ordinary, loops.clear_accumulator = fit_ordinary, clear_accumulator
    loops.fit_block, loops.merge_stripe = fit_block, merge_stripe
    loops.measure_run = measure_run
    loops.prepare_transform, loops.transform_block = prepare_transform, transform_block
    loops.repeat_parameters = repeat_parameters
    return SIMD_NAME.decode()
