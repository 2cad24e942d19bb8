# Moves a matrix of items between any strides and a plain buffer, without looking at the items.
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

cdef extern from * nogil:
    """
    #if defined(__SSE2__) || defined(_M_X64)
    #include <xmmintrin.h>
    #define HAS_TRANSPOSE 1
    static CYTHON_INLINE void transpose_4(
        uint8_t* to, Py_ssize_t to_line, const uint8_t* from, Py_ssize_t from_line
    ) {
        __m128 rows[4];
        for (int i = 0; i < 4; i++) memcpy(&rows[i], from + i * from_line, 16);
        _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
        for (int i = 0; i < 4; i++) memcpy(to + i * to_line, &rows[i], 16);
    }
    #else
    #define HAS_TRANSPOSE 0
    #define transpose_4(to, to_line, from, from_line) ((void)0)
    #endif
    """
    const bint HAS_TRANSPOSE
    void transpose_4(uint8_t* to, Py_ssize_t to_line, const uint8_t* source, Py_ssize_t line)

# Strides are in bytes.
cdef struct Matrix:
    uint8_t* data
    Py_ssize_t line
    Py_ssize_t step


cdef inline Matrix transposed(Matrix matrix) noexcept nogil:
    return Matrix(matrix.data, matrix.step, matrix.line)


cdef inline void move_items(
    Matrix to, Matrix source, Py_ssize_t lines, Py_ssize_t length, size_t size
) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(lines):
        for j in range(length):
            memcpy(
                to.data + i * to.line + j * to.step,
                source.data + i * source.line + j * source.step,
                size,
            )


cdef inline void transpose(
    Matrix to, Matrix source, Py_ssize_t lines, Py_ssize_t length
) noexcept nogil:
    """Move four-byte items that are adjacent along the lines of `to` and across those of `source`,
    in squares of 4 x 4. The last square on each side may overlap the one before."""
    cdef Py_ssize_t i, j, square, row
    for row in range((lines + 3) >> 2):
        i = min(4 * row, lines - 4)
        for square in range((length + 3) >> 2):
            j = min(4 * square, length - 4)
            transpose_4(
                to.data + i * to.line + 4 * j, to.line,
                source.data + 4 * i + j * source.step, source.step,
            )


cdef inline void move_matrix(
    Matrix to, Matrix source, Py_ssize_t lines, Py_ssize_t length, Py_ssize_t size
) noexcept nogil:
    if HAS_TRANSPOSE and size == 4 and min(lines, length) >= 4:  # 1.7x as fast on rows of 20
        if to.step == source.line == 4:
            transpose(to, source, lines, length)
            return
        if to.line == source.step == 4:
            transpose(transposed(to), transposed(source), length, lines)
            return
    # Make the inner loop the longer one, or the one that writes adjacent items. 1.6x as fast on an
    # image with its channels reversed.
    if (length < 8 or to.line == size and lines >= 8) and not lines < min(length, 8):
        to, source, lines, length = transposed(to), transposed(source), length, lines
    # Constant steps let the copy vectorize. 1.8x as fast in splitting a float32 image's channels.
    if size == to.step == 4 and source.step == 12:
        to.step, source.step = 4, 12
        move_items(to, source, lines, length, 4)
    elif size == 1:
        move_items(to, source, lines, length, 1)
    elif size == 2:
        move_items(to, source, lines, length, 2)
    elif size == 4:
        move_items(to, source, lines, length, 4)
    else:
        move_items(to, source, lines, length, 8)
