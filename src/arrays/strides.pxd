# Copies a matrix between any two sets of strides, without looking at its items.
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..runtime.loop_table cimport COPIED_AT_ONCE

cdef extern from * nogil:
    """
    #if defined(__SSE2__) || defined(_M_X64)
    #include <immintrin.h>
    #define HAS_TRANSPOSE 1
    static CYTHON_INLINE void transpose_square(
        uint8_t* to, Py_ssize_t to_line, const uint8_t* from, Py_ssize_t from_line, size_t size
    ) {
        __m128 rows[4];
        if (size == 4) {
            for (int i = 0; i < 4; i++) memcpy(&rows[i], from + i * from_line, 16);
            _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
            for (int i = 0; i < 4; i++) memcpy(to + i * to_line, &rows[i], 16);
            return;
        }
        for (int half = 0; half < 2; half++, from += 16, to += 2 * to_line) {
            for (int i = 0; i < 4; i++) memcpy(&rows[i], from + i * from_line, 16);
            _mm_storeu_ps((float*)to, _mm_movelh_ps(rows[0], rows[1]));
            _mm_storeu_ps((float*)(to + 16), _mm_movelh_ps(rows[2], rows[3]));
            _mm_storeu_ps((float*)(to + to_line), _mm_movehl_ps(rows[1], rows[0]));
            _mm_storeu_ps((float*)(to + to_line + 16), _mm_movehl_ps(rows[3], rows[2]));
        }
    }
    #else
    #define HAS_TRANSPOSE 0
    #define transpose_square(to, to_line, from, from_line, size) ((void)0)
    #endif
    """
    const bint HAS_TRANSPOSE
    # It transposes 4 x 4 items, which have four or eight bytes.
    void transpose_square(
        uint8_t* to, Py_ssize_t to_line, const uint8_t* source, Py_ssize_t line, size_t size
    )

# Strides are in bytes.
cdef struct Matrix:
    uint8_t* data
    Py_ssize_t line
    Py_ssize_t step


cdef inline Matrix transposed(Matrix matrix) noexcept nogil:
    return Matrix(matrix.data, matrix.step, matrix.line)


cdef inline Py_ssize_t items_to_copy(Py_ssize_t left) noexcept nogil:
    """Return how many of each line's items to copy next. They are few, because the lines may share
    cache lines."""
    return left if left < 2 * COPIED_AT_ONCE else <Py_ssize_t>COPIED_AT_ONCE


cdef inline void move_item(
    uint8_t* to, const uint8_t* source, size_t size, size_t chunk
) noexcept nogil:
    """Copy in chunks of a constant size, which the compiler makes single instructions. The last may
    overlap the one before. Unless they have 32 bytes, two must be enough."""
    cdef size_t at = 0
    if chunk == 32:
        while at + chunk < size:
            memcpy(to + at, source + at, chunk)
            at += chunk
    elif size > chunk:
        memcpy(to, source, chunk)
    memcpy(to + size - chunk, source + size - chunk, chunk)


cdef inline void move_items(
    Matrix to, Matrix source, Py_ssize_t lines, Py_ssize_t length, size_t size, size_t chunk
) noexcept nogil:
    cdef Py_ssize_t i, j, stop, start = 0
    while start < length:
        stop = start + items_to_copy(length - start)
        for i in range(lines):
            for j in range(start, stop):
                move_item(
                    to.data + i * to.line + j * to.step,
                    source.data + i * source.line + j * source.step,
                    size, chunk,
                )
        start = stop


cdef inline void transpose(
    Matrix to, Matrix source, Py_ssize_t lines, Py_ssize_t length, Py_ssize_t size
) noexcept nogil:
    """Move items that are adjacent along the lines of `to` and across those of `source`, in squares
    of 4 x 4. The last square on each side may overlap the one before."""
    # The inner loop writes adjacent items, unless they are few.
    cdef bint down = length < min(lines, <Py_ssize_t>COPIED_AT_ONCE // 2)
    cdef Py_ssize_t row, at, n, _square
    cdef Py_ssize_t few = length if down else lines, many = lines if down else length
    cdef Py_ssize_t to_stride = to.line if down else size
    cdef Py_ssize_t source_stride = size if down else source.step
    cdef uint8_t* target
    cdef uint8_t* first
    while many:
        n = items_to_copy(many)
        for row in range((few + 3) >> 2):
            at = min(4 * row, few - 4)
            target = to.data + at * (size if down else to.line)
            first = source.data + at * (source.step if down else size)
            for _square in range((n - 1) >> 2):
                transpose_square(target, to.line, first, source.step, size)
                target, first = target + 4 * to_stride, first + 4 * source_stride
            at = -n & 3
            target, first = target - at * to_stride, first - at * source_stride
            transpose_square(target, to.line, first, source.step, size)
        to.data += n * to_stride
        source.data += n * source_stride
        many -= n


cdef inline void move_matrix(
    Matrix to, Matrix source, Py_ssize_t lines, Py_ssize_t length, Py_ssize_t size
) noexcept nogil:
    """Copy a matrix whose items have `size` bytes, which may be any number."""
    if to.line == source.step == size:
        to, source, lines, length = transposed(to), transposed(source), length, lines
    if HAS_TRANSPOSE and to.step == source.line == size and min(lines, length) >= 4:
        if size == 4:
            transpose(to, source, lines, length, 4)
            return
        if size == 8:
            transpose(to, source, lines, length, 8)
            return
    # Make the inner loop the longer one, or the one that writes adjacent items.
    if (length < 8 or (to.line == size and lines >= 8)) and lines >= min(length, 8):
        to, source, lines, length = transposed(to), transposed(source), length, lines
    # Constant steps let the copy vectorize. These split the three channels of a float32 image.
    if size == to.step == 4 and source.step == 12:
        to.step, source.step = 4, 12
        move_items(to, source, lines, length, size=4, chunk=4)
    elif size == 1:
        move_items(to, source, lines, length, size=1, chunk=1)
    elif size < 4:
        move_items(to, source, lines, length, size, chunk=2)
    elif size < 8:
        move_items(to, source, lines, length, size, chunk=4)
    elif size < 16:
        move_items(to, source, lines, length, size, chunk=8)
    elif size <= 32:
        move_items(to, source, lines, length, size, chunk=16)
    else:
        move_items(to, source, lines, length, size, chunk=32)
