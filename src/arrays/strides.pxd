# Moves a block's items between any strides and a plain buffer, without looking at the items.
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..runtime.loop_table cimport MOVE_SEGMENT
from .block cimport Block, Operand, Runs, start_of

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
    # Of 4 x 4 items, which have four or eight bytes.
    void transpose_square(
        uint8_t* to, Py_ssize_t to_line, const uint8_t* source, Py_ssize_t line, size_t size
    )

# One axis of a block, with its strides in the array and in the buffer.
cdef struct Way:
    Py_ssize_t size
    Py_ssize_t in_array
    Py_ssize_t in_buffer

# The two axes of a side. The `main` one goes to `move_matrix`, once for each place on the other.
cdef struct Side:
    Way main
    Way other

# Strides are in bytes.
cdef struct Matrix:
    uint8_t* data
    Py_ssize_t line
    Py_ssize_t step


cdef inline Matrix transposed(Matrix matrix) noexcept nogil:
    return Matrix(matrix.data, matrix.step, matrix.line)


cdef inline Py_ssize_t segment_of(Py_ssize_t left) noexcept nogil:
    """How many of each line's items to move next. Not all, as the lines may share cache lines."""
    return left if left < 2 * MOVE_SEGMENT else <Py_ssize_t>MOVE_SEGMENT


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
        stop = start + segment_of(length - start)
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
    cdef bint down = length < min(lines, <Py_ssize_t>MOVE_SEGMENT // 2)
    cdef Py_ssize_t row, at, n, _square
    cdef Py_ssize_t few = length if down else lines, many = lines if down else length
    cdef Py_ssize_t to_on = to.line if down else size, source_on = size if down else source.step
    cdef uint8_t* target
    cdef uint8_t* first
    while many:
        n = segment_of(many)
        for row in range((few + 3) >> 2):
            at = min(4 * row, few - 4)
            target = to.data + at * (size if down else to.line)
            first = source.data + at * (source.step if down else size)
            for _square in range((n - 1) >> 2):
                transpose_square(target, to.line, first, source.step, size)
                target, first = target + 4 * to_on, first + 4 * source_on
            at = -n & 3
            target, first = target - at * to_on, first - at * source_on
            transpose_square(target, to.line, first, source.step, size)
        to.data, source.data, many = to.data + n * to_on, source.data + n * source_on, many - n


cdef inline void move_matrix(
    Matrix to, Matrix source, Py_ssize_t lines, Py_ssize_t length, Py_ssize_t size
) noexcept nogil:
    """The items may have any size."""
    if to.line == source.step == size:
        to, source, lines, length = transposed(to), transposed(source), length, lines
    if HAS_TRANSPOSE and to.step == source.line == size and min(lines, length) >= 4:
        if size == 4:  # 1.7x as fast on rows of 20
            transpose(to, source, lines, length, 4)
            return
        if size == 8:
            transpose(to, source, lines, length, 8)
            return
    # Make the inner loop the longer one, or the one that writes adjacent items. 1.6x as fast on an
    # image with its channels reversed.
    if (length < 8 or to.line == size and lines >= 8) and not lines < min(length, 8):
        to, source, lines, length = transposed(to), transposed(source), length, lines
    # Constant steps let the copy vectorize. 1.8x as fast in splitting a float32 image's channels.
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


cdef inline Side side_of(Way whole, const Runs* runs, const Operand* array) noexcept nogil:
    """Its main axis is the one whose items are adjacent in the array, or else the longer."""
    cdef Py_ssize_t n = runs.length, jump = runs.jump[<int>array.role]
    if jump == 0 or whole.size <= n:
        return Side(whole, Way(1, 0, 0))
    cdef Way inner = Way(n, whole.in_array, whole.in_buffer)
    cdef Way outer = Way(whole.size // n, n * whole.in_array + jump, n * whole.in_buffer)
    if inner.in_array == array.itemsize or n > outer.size:
        return Side(inner, outer)
    return Side(outer, inner)


cdef inline void move_block(
    const Operand* array, const Block* block, void* buffer, bint to_buffer
) noexcept nogil:
    """The buffer has the items line after line."""
    cdef Py_ssize_t i, j, size = array.itemsize
    cdef Way lines = Way(block.lines, block.line_stride[<int>array.role], block.length * size)
    cdef Way line = Way(block.length, block.step[<int>array.role], size)
    cdef Side down = side_of(lines, block.line_runs, array)
    cdef Side along = side_of(line, block.runs, array)
    cdef Matrix to, source
    if along.main.in_array == along.main.in_buffer == size:  # adjacent items move as one
        size *= along.main.size
        along = Side(along.other, Way(1, 0, 0))
    for i in range(down.other.size):
        for j in range(along.other.size):
            source = Matrix(
                start_of(array, block) + i * down.other.in_array + j * along.other.in_array,
                down.main.in_array, along.main.in_array,
            )
            to = Matrix(
                <uint8_t*>buffer + i * down.other.in_buffer + j * along.other.in_buffer,
                down.main.in_buffer, along.main.in_buffer,
            )
            if not to_buffer:
                to, source = source, to
            move_matrix(to, source, down.main.size, along.main.size, size)
