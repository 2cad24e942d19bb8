# Hands one block to the loops in normalize.pxd, in the copy for its types and steps. The slow way,
# for the few vectors in which those loops meet a huge result, is at the end.
from cython.view cimport contiguous
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from ..arrays.block cimport (
    Block, BlockView, Buffers, advanced, count_masked, line_in, view_in_buffers,
)
from ..runtime.platform cimport greater, is_finite, lesser, real
from ..runtime.vector cimport HAS_FMA, LANES, Doubles, load, load_floats, store, store_floats
from .formula cimport (
    BY_DIVISION, BY_PRODUCTS, INVERSE, IN_FLOAT32, UNCHECKED, Events, Formula, TileTransform,
    clipped,
)
from .normalize cimport normalize_columns, normalize_rows
from .parameters cimport HAS_INFINITY, OVERFLOWED
from .steps cimport (
    BlockTask, Context, Parameters, Position, apply_in_float32, apply_steps, load_parameters,
    result,
)


cdef void transform_block(
    const TileTransform* transform, Events* events, BlockView x, BlockView z, const uint8_t* mask,
    const Block* block, Py_ssize_t joined_rows, const Buffers* buffers,
) noexcept nogil:
    """Transform x into z. `mask` is NULL, or has a flag for each value; masked ones are copied."""
    cdef Py_ssize_t done, rows = block.lines, size = block.lines * block.length
    if mask != NULL and not count_masked(mask, size):
        mask = NULL
    if mask != NULL and x.values == z.values:  # The masked values are needed after the transform.
        x = copy_to_spare(x, block, buffers)
    cdef BlockTask task = BlockTask(
        redo_vectors=redo_vectors, x=x, z=z, transform=transform, events=events, mask=mask,
        by_column=block.row_major, features=block.features, width=block.length,
    )
    if joined_rows > 1 and block.row_major and x.stride == z.stride == block.length:
        rows //= joined_rows  # So many short rows are read as one.
        task.width = task.x.stride = task.z.stride = joined_rows * block.length
    if rows:
        transform_lines(&task, rows)
    done = rows * task.width
    if done < size:
        task.x, task.z, task.width = advanced(x, done), advanced(z, done), size - done
        if mask != NULL:
            task.mask += done
        transform_lines(&task, 1)


cdef BlockView copy_to_spare(
    BlockView x, const Block* block, const Buffers* buffers
) noexcept nogil:
    cdef BlockView copy = view_in_buffers(buffers, buffers.spare, x.is_float32, block)
    cdef Py_ssize_t line, lines = block.lines, size = block.length * (4 if x.is_float32 else 8)
    if x.stride == block.length:
        lines, size, copy.ahead = 1, lines * size, x.ahead
    for line in range(lines):
        memcpy(line_in(copy, line), line_in(x, line), size)
    return copy


cdef void transform_lines(const BlockTask* task, Py_ssize_t rows) noexcept nogil:
    cdef const BlockView* x = &task.x
    cdef const BlockView* z = &task.z
    cdef Py_ssize_t n = task.width
    if x.is_float32 and z.is_float32:
        transform_matrix[float, float](floats_in(x, rows, n), floats_in(z, rows, n), task)
    elif x.is_float32:
        transform_matrix[float, double](floats_in(x, rows, n), doubles_in(z, rows, n), task)
    elif z.is_float32:
        transform_matrix[double, float](doubles_in(x, rows, n), floats_in(z, rows, n), task)
    else:
        transform_matrix[double, double](doubles_in(x, rows, n), doubles_in(z, rows, n), task)


cdef void transform_matrix(
    const real[:, ::contiguous] x, result[:, ::contiguous] z, const BlockTask* task
) noexcept nogil:
    """Give each usual set of steps an inlined copy of the loops. The other sets share one."""
    cdef const TileTransform* transform = task.transform
    cdef int steps = transform.steps
    # This is a little under the limit in `redo_vector`, so that rounding the result cannot take a
    # value past that one unnoticed.
    cdef double limit = min(0.99 * transform.overflow, DBL_MAX)
    if transform.formula.literal:
        limit = INFINITY
    cdef Context context = Context(transform[0], limit, task, task.x.ahead, task.z.ahead)
    # A CPU without a fused multiply-add has little use for the first three.
    if HAS_FMA and real is float and result is float and steps == IN_FLOAT32 | UNCHECKED:
        normalize_by_steps(IN_FLOAT32 | UNCHECKED, x, z, &context)
    elif HAS_FMA and real is double and result is double and steps == BY_PRODUCTS | UNCHECKED:
        normalize_by_steps(BY_PRODUCTS | UNCHECKED, x, z, &context)
    elif HAS_FMA and real is float and result is float and steps == IN_FLOAT32:
        normalize_by_steps(IN_FLOAT32, x, z, &context)
    elif steps & ~UNCHECKED == BY_PRODUCTS:
        normalize_by_steps(BY_PRODUCTS, x, z, &context)
    elif steps == BY_DIVISION:
        normalize_by_steps(BY_DIVISION, x, z, &context)
    elif steps == INVERSE:
        normalize_by_steps(INVERSE, x, z, &context)
    else:
        normalize_by_steps(steps & ~(IN_FLOAT32 | UNCHECKED), x, z, &context)
    if task.mask != NULL:
        put_back_masked(x, z, task)


cdef inline void normalize_by_steps(
    int steps, const real[:, ::contiguous] x, result[:, ::contiguous] z, const Context* context
) noexcept nogil:
    if context.task.by_column:
        normalize_columns(steps, x, z, context)
    else:
        normalize_rows(steps, x, z, context)


cdef inline void put_back_masked(
    const real[:, ::contiguous] x, result[:, ::contiguous] z, const BlockTask* task
) noexcept nogil:
    """Replace the results of masked values by those values."""
    cdef Py_ssize_t i, j, rows = x.shape[0], n = x.shape[1]
    cdef const uint8_t* mask = task.mask
    cdef const real* values
    cdef result* results
    cdef result original, transformed
    if task.x.stride == task.z.stride == n:
        rows, n = 1, rows * n
    for i in range(rows):
        values, results = &x[i, 0], &z[i, 0]
        for j in range(n):  # Both are read before the choice, so that this loop vectorizes.
            original, transformed = <result>values[j], results[j]
            results[j] = original if mask[i * n + j] else transformed


cdef void redo_vectors(
    const BlockTask* task, Position at, int vectors, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(vectors):
        redo_vector(task, at.i + k * at.down, at.j + k * at.right, count)


cdef void redo_vector(
    const BlockTask* task, Py_ssize_t i, Py_ssize_t j, Py_ssize_t count
) noexcept nogil:
    """Transform `count` values of row i, from the jth on, and note their events.

    Those whose results are not huge get the very bits that the loops give.
    """
    cdef const TileTransform* transform = task.transform
    cdef double overflow = transform.overflow
    cdef double values[2 * LANES]
    cdef double results[2 * LANES]
    cdef float narrow_results[2 * LANES]
    cdef void* x = line_in(task.x, i)
    cdef void* z = line_in(task.z, i)
    cdef Py_ssize_t lane, feature
    cdef Parameters parameters
    cdef Doubles vector
    cdef double score
    cdef int events
    for lane in range(count):
        values[lane] = (<float*>x)[j + lane] if task.x.is_float32 else (<double*>x)[j + lane]
    load_parameters(&parameters, transform, j if task.by_column else i, not task.by_column)
    if transform.steps & IN_FLOAT32:
        store_floats(
            narrow_results, apply_in_float32(&parameters, load_floats(<float*>x + j, count)), count
        )
    else:
        vector = apply_steps(transform.steps, &parameters, &transform.formula, load(values, count))
        store(results, vector, LANES)
        store(narrow_results, vector, LANES)
    for lane in range(count):
        score = narrow_results[lane] if task.z.is_float32 else results[lane]
        # Float32 arithmetic may round a result that overflows to just under the limit.
        if fabs(score) >= 0.995 * overflow:
            feature = (j + lane) % task.features if task.by_column else i
            events = 0
            score = transform_with_care(transform, feature, values[lane], &events)
            if task.z.is_float32 and fabs(score) < overflow <= fabs(<float>score):
                score = copysign(0.9999 * overflow, score)  # It would round up to a 16-bit limit.
            if events and (task.mask == NULL or not task.mask[i * task.width + j + lane]):
                note_events(task, feature, events)
        if task.z.is_float32:
            (<float*>z)[j + lane] = <float>score
        else:
            (<double*>z)[j + lane] = score


cdef double transform_with_care(
    const TileTransform* transform, Py_ssize_t j, double x, int* events
) noexcept nogil:
    """Transform a value of feature j, even if a step on the way overflows.

    Set the bit of each Event that the value causes.
    """
    cdef const Formula* formula = &transform.formula
    cdef double center = transform.center[j], remainder = transform.remainder[j]
    cdef double scale = transform.scale[j]
    if formula.winsorizes:
        x = clipped(x, transform.low[j], transform.high[j])
    cdef double z = apply_formula(formula, x, center, remainder, scale)
    if is_finite(x) and not is_finite(z):  # Try again at half size.
        if formula.inverse:
            z = 2 * apply_formula(formula, x, center / 2, remainder / 2, scale / 2)
        else:
            z = apply_formula(formula, x / 2, center / 2, remainder / 2, scale / 2)
    z = lesser(formula.most, greater(formula.least, z))  # In this order NaN stays NaN.
    if fabs(x) == INFINITY:
        events[0] |= 1 << HAS_INFINITY
    elif fabs(z) >= transform.overflow:
        events[0] |= 1 << OVERFLOWED
    return z


cdef inline double apply_formula(
    const Formula* formula, double x, double center, double remainder, double scale
) noexcept nogil:
    """Transform one value, without clipping it."""
    cdef double width = formula.high - formula.low
    if formula.inverse:
        return ((x - formula.low) / width * scale + remainder) + center
    cdef double z = ((x - center) - remainder) / scale
    return formula.high if z == 1 else formula.low + z * width


cdef inline void note_events(const BlockTask* task, Py_ssize_t feature, int bits) noexcept nogil:
    if not task.events.any:
        memset(task.events.bits, 0, task.features)
        task.events.any = True
    task.events.bits[feature] |= bits
