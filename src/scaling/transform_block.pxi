# Hands one block to the loops in normalize.pxd: slices it out of its memory, and picks the copy of
# the loop that was compiled for its types and steps.
from cython.view cimport contiguous
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..arrays.block cimport Block, BlockView, Buffers, advanced, line_in, view_in_buffers
from ..arrays.masks cimport count_masked
from ..runtime.memory cimport Memory, rows_in
from ..runtime.platform cimport fill, real
from ..runtime.vector cimport LANES, broadcast, store
from .careful_transform cimport transform_vectors_with_care
from .formula cimport (
    BY_DIVISION, BY_PRODUCTS, INVERSE, IN_FLOAT32, UNCHECKED, Events, TileTransform,
)
from .normalize cimport normalize_columns, normalize_rows
from .parameters cimport CENTER, HIGH_BOUND, LOW_BOUND, REMAINDER, SCALE
from .steps cimport Context, Work, result


cdef inline void normalize_by_steps(
    int steps, const real[:, ::contiguous] x, result[:, ::contiguous] z, const Context* context
) noexcept nogil:
    if context.work.by_column:
        normalize_columns(steps, x, z, context)
    else:
        normalize_rows(steps, x, z, context)


cdef void normalize_rectangle(
    const real[:, ::contiguous] x, result[:, ::contiguous] z, const Work* work
) noexcept nogil:
    """Each usual set of steps has a copy of the loops. The others share one, which tests them."""
    cdef const TileTransform* m = work.transform
    # This is a little under the limit in `transform_and_mend`, so that rounding the result
    # cannot take a value past that one unnoticed.
    cdef double limit = INFINITY if m.formula.literal else min(0.99 * m.overflow, DBL_MAX)
    # No store can change this copy of the transform, so what the loops use of it stays in registers.
    cdef Context context = Context(m[0], limit, work, work.x.ahead, work.z.ahead)
    cdef int steps = m.steps
    if real is float and result is float and steps == IN_FLOAT32 | UNCHECKED:
        normalize_by_steps(IN_FLOAT32 | UNCHECKED, x, z, &context)
    elif real is double and result is double and steps == BY_PRODUCTS | UNCHECKED:
        normalize_by_steps(BY_PRODUCTS | UNCHECKED, x, z, &context)
    elif real is float and result is float and steps == IN_FLOAT32:
        normalize_by_steps(IN_FLOAT32, x, z, &context)
    elif steps & ~UNCHECKED == BY_PRODUCTS:
        normalize_by_steps(BY_PRODUCTS, x, z, &context)
    elif steps == BY_DIVISION:
        normalize_by_steps(BY_DIVISION, x, z, &context)
    elif steps == INVERSE:
        normalize_by_steps(INVERSE, x, z, &context)
    else:
        normalize_by_steps(steps & ~(IN_FLOAT32 | UNCHECKED), x, z, &context)


cdef void normalize_slice(
    real[:, ::contiguous] x_memory, result[:, ::contiguous] z_memory, Py_ssize_t rows,
    const Work* work,
) noexcept nogil:
    normalize_rectangle(
        rows_in(x_memory, work.x.values, rows, work.width, work.x.stride),
        rows_in(z_memory, work.z.values, rows, work.width, work.z.stride),
        work,
    )


cdef void normalize_either_type(const Work* work, Py_ssize_t rows) noexcept nogil:
    cdef void* x = work.x.memory
    cdef void* z = work.z.memory
    if work.x.is_float32 and work.z.is_float32:
        normalize_slice[float, float]((<Memory>x).floats, (<Memory>z).floats, rows, work)
    elif work.x.is_float32:
        normalize_slice[float, double]((<Memory>x).floats, (<Memory>z).doubles, rows, work)
    elif work.z.is_float32:
        normalize_slice[double, float]((<Memory>x).doubles, (<Memory>z).floats, rows, work)
    else:
        normalize_slice[double, double]((<Memory>x).doubles, (<Memory>z).doubles, rows, work)


cdef void normalize_folded(Work* work, Py_ssize_t lines, Py_ssize_t fold) noexcept nogil:
    """Where each column is a feature and no gaps lie between the rows, take `fold` as one."""
    cdef Py_ssize_t length = work.width
    if fold == 1 or not (work.by_column and work.x.stride == work.z.stride == length):
        normalize_either_type(work, lines)
        return
    cdef Py_ssize_t rows = lines // fold, done = rows * fold * length
    work.width = work.x.stride = work.z.stride = fold * length
    if rows:
        normalize_either_type(work, rows)
    if done < lines * length:
        work.width = lines * length - done
        work.x, work.z = advanced(work.x, done), advanced(work.z, done)
        if work.mask != NULL:
            work.mask += done
        normalize_either_type(work, 1)


cdef inline void copy_masked(
    const real* x, result* z, const uint8_t* mask, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t j
    cdef result original, transformed
    for j in range(n):
        original, transformed = <result>x[j], z[j]
        z[j] = original if mask[j] else transformed


cdef void put_back_masked(
    BlockView x, BlockView z, const uint8_t* mask, const Block* block
) noexcept nogil:
    """Replace the results of masked values by those values."""
    cdef Py_ssize_t line, lines = block.lines, n = block.length
    cdef void* source
    cdef void* target
    if x.stride == z.stride == n:
        lines, n = 1, lines * n
    for line in range(lines):
        source, target = line_in(x, line), line_in(z, line)
        if x.is_float32 and z.is_float32:
            copy_masked(<float*>source, <float*>target, mask + line * n, n)
        elif x.is_float32:
            copy_masked(<float*>source, <double*>target, mask + line * n, n)
        elif z.is_float32:
            copy_masked(<double*>source, <float*>target, mask + line * n, n)
        else:
            copy_masked(<double*>source, <double*>target, mask + line * n, n)


cdef BlockView copy_to_spare(
    BlockView x, const Block* block, const Buffers* buffers
) noexcept nogil:
    cdef BlockView copy = view_in_buffers(buffers, buffers.spare, x.is_float32, block)
    cdef Py_ssize_t line, lines = block.lines, size = block.length * (4 if x.is_float32 else 8)
    if x.stride == block.length:
        lines, size = 1, lines * size
    for line in range(lines):
        memcpy(line_in(copy, line), line_in(x, line), size)
    return copy


cdef void transform_block(
    const TileTransform* m, Events* events, BlockView x, BlockView z, const uint8_t* mask,
    const Block* block, Py_ssize_t fold, const Buffers* buffers,
) noexcept nogil:
    """Transform x into z. `mask` is NULL, or has a flag for each value; masked ones are copied."""
    if mask != NULL and not count_masked(mask, block.lines * block.length):
        mask = NULL
    cdef Work work = Work(
        transform_with_care=transform_vectors_with_care, x=x, z=z, transform=m, events=events,
        mask=mask, by_column=block.across, features=block.features, width=block.length,
    )
    if mask != NULL and x.values == z.values:
        x = copy_to_spare(x, block, buffers)
    normalize_folded(&work, block.lines, fold)
    if mask != NULL:
        put_back_masked(x, z, mask, block)


cdef void repeat_parameters(
    const TileTransform* m, Py_ssize_t start, Py_ssize_t stop, const double* column, Py_ssize_t pitch,
    bint clamps,
) noexcept nogil:
    """Give some lanes the parameters in a table's column. It may write a vector beyond them."""
    cdef TileTransform lanes = m[0]  # a copy, which the stores below cannot change
    cdef double center = column[<int>CENTER * pitch], scale = column[<int>SCALE * pitch]
    cdef double remainder = column[<int>REMAINDER * pitch]
    if clamps:
        fill(lanes.low + start, stop - start, column[<int>LOW_BOUND * pitch])
        fill(lanes.high + start, stop - start, column[<int>HIGH_BOUND * pitch])
    while start < stop:
        store(lanes.center + start, broadcast(center), LANES)
        store(lanes.remainder + start, broadcast(remainder), LANES)
        store(lanes.scale + start, broadcast(scale), LANES)
        start += LANES
