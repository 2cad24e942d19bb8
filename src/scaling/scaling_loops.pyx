# The hot loops that take moments and transform. They are compiled once for each instruction set.
# Start reading at mean_variance.pxd and normalize.pxd: the parts below lead up to those.
from cython.view cimport contiguous

from ..arrays.block cimport BlockView
from ..runtime.loop_table cimport Loops, loops_in
from ..runtime.memory cimport Memory, rows_in
from ..runtime.platform cimport SIMD_NAME

include "sum_block.pxi"
include "measure_block.pxi"
include "fit_block.pxi"
include "prepare_transform.pxi"
include "transform_block.pxi"


cdef inline float[:, ::contiguous] floats_in(
    const BlockView* view, Py_ssize_t rows, Py_ssize_t width
) noexcept nogil:
    return rows_in[float]((<Memory>view.memory).floats, view.values, rows, width, view.stride)


cdef inline double[:, ::contiguous] doubles_in(
    const BlockView* view, Py_ssize_t rows, Py_ssize_t width
) noexcept nogil:
    return rows_in[double]((<Memory>view.memory).doubles, view.values, rows, width, view.stride)


def install(table):
    cdef Loops* loops = loops_in(table)
    loops.clear_accumulator, loops.merge_stripe = clear_accumulator, merge_stripe
    loops.measure_block, loops.measure_bytes = measure_block, measure_bytes
    loops.measure_run = measure_run
    loops.fit_block, loops.fit_tile = fit_block, fit_tile
    loops.prepare_transform, loops.transform_block = prepare_transform, transform_block
    loops.repeat_parameters = repeat_parameters
    return SIMD_NAME.decode()
