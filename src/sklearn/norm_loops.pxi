# The loops that find the norms of rows and divide by them. All sums are in float64, which holds
# the square of any float32 exactly.
from libc.math cimport fabs

from ..arrays.block cimport BlockView
from ..runtime.loop_table cimport L1, L2, LARGEST, LINES_AT_ONCE, Norm, Rows, is_plain_norm, joined
from ..runtime.platform cimport (
    CACHE_LINE, STEP_LANES, TILE, UnaliasedOut, choose_by_bits, fill, prefetch_at, real,
)


cdef inline double add_value(double total, double value, Norm norm) noexcept nogil:
    return joined(total, value * value if norm == L2 else fabs(value), norm)


cdef inline void prefetch_step(const BlockView* view, const real* values) noexcept nogil:
    """Prefetch for one step of a loop over the view's values."""
    cdef Py_ssize_t position = <const char*>values - <const char*>view.values
    prefetch_at(view.ahead, position)
    if real is double:
        prefetch_at(view.ahead, position + CACHE_LINE)


cdef inline double sum_of_row(
    const BlockView* view, const real* x, Py_ssize_t n, Norm norm
) noexcept nogil:
    cdef double lanes[STEP_LANES]
    cdef double total = 0
    cdef Py_ssize_t step, j
    if n >= STEP_LANES:
        fill(lanes, STEP_LANES, 0)
        for step in range(n // STEP_LANES):
            prefetch_step(view, x + step * STEP_LANES)
            for j in range(STEP_LANES):
                lanes[j] = add_value(lanes[j], x[step * STEP_LANES + j], norm)
        for j in range(4):
            lanes[j] = joined(
                joined(lanes[j], lanes[j + 8], norm), joined(lanes[j + 4], lanes[j + 12], norm),
                norm,
            )
        total = joined(joined(lanes[0], lanes[2], norm), joined(lanes[1], lanes[3], norm), norm)
    for j in range(n & -STEP_LANES, n):
        total = add_value(total, x[j], norm)
    return total


cdef inline void add_lines(
    UnaliasedOut sums, Norm norm, const real* x, const BlockView* view, Py_ssize_t n, int lines
) noexcept nogil:
    """Add so many lines, which are columns here, to the sums of n rows, in their order."""
    cdef Py_ssize_t step, start, i, j
    cdef double total
    for step in range(n // STEP_LANES):
        start = step * STEP_LANES
        for j in range(lines):
            prefetch_step(view, x + j * view.stride + start)
        for i in range(STEP_LANES):
            total = sums[start + i]
            for j in range(lines):
                total = add_value(total, x[j * view.stride + start + i], norm)
            sums[start + i] = total
    for i in range(n & -STEP_LANES, n):
        for j in range(lines):
            sums[i] = add_value(sums[i], x[j * view.stride + i], norm)


cdef inline void add_rows(
    UnaliasedOut sums, Norm norm, const real* x, BlockView view, Rows rows
) noexcept nogil:
    cdef Py_ssize_t i, j, start, n
    if rows.across:
        for j in range(rows.length // LINES_AT_ONCE):
            start = j * LINES_AT_ONCE * view.stride
            add_lines(sums, norm, x + start, &view, rows.count, LINES_AT_ONCE)
        for j in range(rows.length & -LINES_AT_ONCE, rows.length):
            add_lines(sums, norm, x + j * view.stride, &view, rows.count, 1)
    else:
        for i in range(rows.count):
            start = rows.starts[i] if rows.starts else i * view.stride
            n = rows.starts[i + 1] - start if rows.starts else rows.length
            sums[i] = joined(sums[i], sum_of_row(&view, x + start, n, norm), norm)


cdef inline void add_rows_by_norm(
    double* sums, Norm norm, const real* x, BlockView view, Rows rows
) noexcept nogil:
    """Pass the norm as a constant, so that each gets a compiled loop of its own."""
    if norm == L1:
        add_rows(sums, L1, x, view, rows)
    elif norm == L2:
        add_rows(sums, L2, x, view, rows)
    else:
        add_rows(sums, LARGEST, x, view, rows)


cdef void add_to_norms(double* sums, Norm norm, BlockView x, Rows rows) noexcept nogil:
    """Update each row's sum of squares, sum of magnitudes or largest magnitude."""
    if x.is_float32:
        add_rows_by_norm(sums, norm, <const float*>x.values, x, rows)
    else:
        add_rows_by_norm(sums, norm, <const double*>x.values, x, rows)


cdef inline double factor_for(double norm, bint is_float32) noexcept nogil:
    """Return the factor for `divided`. For float32, a product in float64 is precise enough."""
    norm = choose_by_bits(is_plain_norm(norm) | (norm != norm), norm, 1)
    return 1 / norm if is_float32 else norm


cdef inline real divided(real value, double factor) noexcept nogil:
    return <real>(value * factor if real is float else value / factor)


cdef inline void divide(
    const double* norms, const real* x, BlockView view, real* z, Py_ssize_t z_stride, Rows rows
) noexcept nogil:
    cdef double factors[TILE]  # No more rows may lie across the lines.
    cdef double factor
    cdef Py_ssize_t i, j, n, step
    cdef const real* source
    cdef real* target
    if rows.across:
        for i in range(rows.count):
            factors[i] = factor_for(norms[i], real is float)
        for j in range(rows.length):
            source, target = x + j * view.stride, z + j * z_stride
            for step in range(rows.count // STEP_LANES):
                n = step * STEP_LANES
                prefetch_step(&view, source + n)
                for i in range(STEP_LANES):
                    target[n + i] = divided(source[n + i], factors[n + i])
            for i in range(rows.count & -STEP_LANES, rows.count):
                target[i] = divided(source[i], factors[i])
        return
    for i in range(rows.count):
        source = x + (rows.starts[i] if rows.starts else i * view.stride)
        target = z + (rows.starts[i] if rows.starts else i * z_stride)
        n = rows.starts[i + 1] - rows.starts[i] if rows.starts else rows.length
        factor = factor_for(norms[i], real is float)
        for step in range(n // STEP_LANES):
            prefetch_step(&view, source + step * STEP_LANES)
            for j in range(STEP_LANES):
                target[step * STEP_LANES + j] = divided(source[step * STEP_LANES + j], factor)
        for j in range(n & -STEP_LANES, n):
            target[j] = divided(source[j], factor)


cdef inline void divide_into(
    const double* norms, BlockView x, real* z, Py_ssize_t stride, Rows rows
) noexcept nogil:
    if x.values == <void*>z:  # The compiler must see this, or it would not vectorize.
        x.stride = stride
        divide(norms, z, x, z, stride, rows)
    else:
        divide(norms, <const real*>x.values, x, z, stride, rows)


cdef void divide_rows(const double* norms, BlockView x, BlockView z, Rows rows) noexcept nogil:
    """Divide each row by its norm, or copy it if that is 0 or extreme."""
    if x.is_float32:
        divide_into(norms, x, <float*>z.values, z.stride, rows)
    else:
        divide_into(norms, x, <double*>z.values, z.stride, rows)
