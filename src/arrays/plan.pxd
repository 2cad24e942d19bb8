# Cuts an array into tiles of features, and each tile into blocks of examples. The cuts depend
# on shape, strides and type alone, so the number of threads cannot change a result.
#
#   tile     up to TILE features, with all their examples
#   block    some examples of a tile: what a loop is given in one call
#   stripe   consecutive blocks of a tile, which one task works through
#   line     a block's values of one example if it is row-major, and otherwise of one feature
#   lane     one position in a vector loop, with sums or parameters of its own
from libc.math cimport sqrt

from ..runtime.loop_table cimport SUM_STREAMS
from ..runtime.platform cimport (
    BLOCK_LINES, BUFFER, MIN_LANES, STEP_LANES, TILE, ceil_div, magnitude, split_at,
)
from .block cimport DATA, FEATURE, MASK, ROLES, Block, Operand, distance_to, fits_float32
from .grid cimport (
    SHORT_AXIS, Axis, Grid, Slice, Tile, absorb_inner_axis, cut_axis, inner_axis, set_slice_size,
    slice_of, stride_of,
)

cdef enum:
    LONG_AXIS = 128  # An innermost axis of this length is worth a tile or a line by itself.
    LONG_LINE = 32  # So many examples are worth a line, if many such lines are adjacent.
    GAPPED_LINE = 64  # Shorter lines with gaps between them are quicker copied together.
    INTERLEAVED_LINE = 128  # The examples in a block whose features lie between those examples.
    LONGEST_LINE = 16384  # The most examples in a column-major block that is not a whole stripe.
    NARROW_TILE = 512  # The features in a tile that should stay in cache.
    TRANSPOSED_LINE = 32  # Features with up to so many small values are quicker transposed.
    TRANSPOSED_BLOCK = 2048  # With so many values, tables and buffers stay in the L1 cache.
    SMALL_MATRIX = 1024  # Fewer values cannot pay for a tile of their own.
    DIRECT_TILE_BYTES = 131072  # A tile that needs no buffer then stays in the L2 cache.
    CACHED_TILE_BYTES = 2 * 1024 * 1024  # A thread can count on so much of a shared cache.
    CACHED_ARRAY_BYTES = 16 * 1024 * 1024  # An array up to this size is not prefetched.
    ENOUGH_TILES = 16  # With so many, threads take whole tiles and need not split the examples.
    MAX_STRIPES = 64
    STRIPE_FEATURES = 16384  # The most features of all stripes together.
    MIN_PARALLEL_VALUES = 32768  # Fewer values are never split between threads.
    MIN_TASK = 65536  # The values in a stripe of a large tile; see `ways_to_split`.
    LONG_BLOCK = 262144  # The values in such a stripe, if it is one block.
    STRIPES_PER_THREAD = 4  # With so many, threads finish one long feature before the next.
    ALIASING_STRIDE = 2048  # Rows so many bytes apart compete for a small part of the cache.
    JOINED_VALUES = 32 * STEP_LANES  # From here on, `rows_to_join` leaves eight lines to sum.
    QUANTILE_TILE = 32  # The most features that are copied out together, for their quantiles.
    COPIED_VALUES = 524288  # The most values in such a tile, unless it has only four features.
    BRACKET_TILE = 128  # With more features in a tile, the lines of each would be too short.
    MIN_RUN = 4  # From this average length of a run on, labels are kept one for each run.
    MIN_FOR_RUN_JOBS = 16  # From this average length on, groups are worked on run by run.
    SHORT_RUN = 256  # A run of up to so many examples has a loop of its own.
    CACHED_GROUPS = 2048  # One feature's sums for so many groups stay in cache.
    LONG_ROW = 64  # An example with so many features is worth transforming by itself.
    LOOKED_UP_RUN = 96  # Up to this average length of a run, several are transformed at once.

# One walk over the examples of a tile.
cdef struct Traversal:
    Grid examples
    bint row_major
    bint direct_in  # The loops read the array itself, and not a buffer.
    bint direct_out
    bint is_float32  # The loops read float32, which halves the traffic through a buffer.
    bint long_blocks  # See `lengthen_blocks`.
    Py_ssize_t joined_rows  # So many short rows are read as one, so that they fill the lanes.
    Py_ssize_t stripes  # Their number in each tile.


cdef inline void arrange_examples(
    Grid* examples, const Grid* features, Py_ssize_t longest
) noexcept nogil:
    """Absorb the examples' inner axis, if it is the array's innermost, is no longer than `longest`,
    and would make small blocks by itself."""
    cdef const Axis* inner = inner_axis(examples)
    cdef const Axis* feature = inner_axis(features)
    if examples.ndim == 1 or examples.numbered or inner.size > longest:
        return
    cdef bint is_innermost = features.size == 1 or stride_of(inner) < stride_of(feature)
    cdef bint has_no_gaps = stride_of(feature) == inner.size * stride_of(inner)
    cdef Py_ssize_t enough = LONG_LINE if has_no_gaps and feature.size >= SHORT_AXIS else LONG_AXIS
    if is_innermost and (inner.size < enough or inner.size * feature.size < SMALL_MATRIX):
        absorb_inner_axis(examples)


cdef inline void arrange_features(
    Grid* features, const Grid* examples, Py_ssize_t widest
) noexcept nogil:
    """Decide what a tile is made of, if the features have several axes and blocks are row-major."""
    cdef const Axis* inner = inner_axis(features)
    cdef const Axis* example = cut_axis(examples)
    if features.ndim == 1 or (stride_of(inner) > stride_of(example) and example.size >= SHORT_AXIS):
        return
    cdef const Axis* outer = inner - 1
    # The axes may continue each other in the data, and jump only in the tables. That needs no copy.
    cdef bint has_no_gaps = stride_of(outer) == inner.size * stride_of(inner)
    cdef bint is_stack = stride_of(inner) < stride_of(example) < stride_of(outer)
    # In a tile of one matrix, its masked padding can be dropped. That pays for a smaller tile.
    cdef bint is_padded = inner.stride[<int>MASK] == 0 and outer.stride[<int>MASK] != 0
    if is_stack and example.size * inner.size * (2 if is_padded else 1) >= SMALL_MATRIX:
        features.cut = features.ndim - 1  # Each matrix is a tile.
    elif inner.size <= widest and inner.size < (TILE // 2 if has_no_gaps else LONG_AXIS):
        absorb_inner_axis(features)


cdef inline bint prefers_row_major(const Grid* features, const Grid* examples) noexcept nogil:
    """Tell whether a line should be one example's features, rather than one feature's examples."""
    cdef const Axis* feature = cut_axis(features)
    cdef const Axis* example = cut_axis(examples)
    if feature.size == 1 or features.starts != NULL:
        return False
    if features.whole_examples or stride_of(feature) < stride_of(example):
        return True
    cdef bint has_small_values = 0 < example.stride[<int>DATA] <= 4
    if has_small_values and feature.size > SHORT_AXIS and examples.short_axis.length == 1:
        return example.size <= TRANSPOSED_LINE
    return example.size < SHORT_AXIS


cdef inline Py_ssize_t tile_width(
    const Grid* features, const Grid* examples, bint reused, Py_ssize_t room
) noexcept nogil:
    """Return the number of features in a tile. It is `reused` if it may be fitted and then
    transformed. A column-major tile holds about `room` values."""
    cdef const Axis* feature = cut_axis(features)
    cdef const Axis* example = cut_axis(examples)
    cdef Py_ssize_t tiles, cache_bytes, widest = TILE, line = example.size
    if features.starts != NULL:
        return 1
    if not prefers_row_major(features, examples):
        # Features that lie between the examples share cache lines, so many must be read together.
        if magnitude(examples.short_axis.jump[<int>DATA]) >= stride_of(feature):
            line = min(line, max(<Py_ssize_t>INTERLEAVED_LINE, examples.short_axis.length))
        tiles = ceil_div(feature.size, max(1, min(<Py_ssize_t>NARROW_TILE, room // line)))
        if tiles > 1:
            tiles += tiles % 2  # Two threads then get equal parts.
        return ceil_div(feature.size, tiles)
    if stride_of(feature) > stride_of(example):
        widest = min(<Py_ssize_t>TILE, TRANSPOSED_BLOCK // min(line, <Py_ssize_t>TRANSPOSED_LINE))
    elif features.short_axis.jump[<int>DATA] > stride_of(example) * (line // 2):
        # This is a stack of small matrices. One block holds some whole, so it is copied only once.
        return max(<Py_ssize_t>STEP_LANES, min(<Py_ssize_t>TILE, BUFFER // 2 // line))
    elif reused and feature.size >= NARROW_TILE * ENOUGH_TILES:
        cache_bytes = examples.size * NARROW_TILE * stride_of(feature)
        if example.stride[<int>DATA] % ALIASING_STRIDE == 0:
            cache_bytes *= 16
        widest = NARROW_TILE if cache_bytes <= CACHED_TILE_BYTES else TILE
    tiles = ceil_div(feature.size, widest)
    return ceil_div(feature.size, tiles * STEP_LANES) * STEP_LANES


cdef inline bint is_packed(
    const Operand* array, const Grid* features, const Traversal* walk
) noexcept nogil:
    """Tell whether each line of a block begins where the one before ends."""
    cdef const Grid* line = features if walk.row_major else &walk.examples
    cdef const Axis* other = cut_axis(&walk.examples if walk.row_major else features)
    cdef Py_ssize_t length = cut_axis(line).size
    return other.size == 1 or (
        line.slice_size == length and other.stride[<int>array.role] == length * array.itemsize
    )


cdef inline bint is_direct(
    const Operand* array, const Grid* features, const Traversal* walk
) noexcept nogil:
    """Tell whether the loops can read or write the array where it lies."""
    cdef const Axis* line = cut_axis(features if walk.row_major else &walk.examples)
    cdef const Axis* other = cut_axis(&walk.examples if walk.row_major else features)
    cdef int role = array.role
    if not array.native or line.stride[role] != array.itemsize:
        return False
    if other.stride[role] == 0 and other.size > 1 and features.starts == NULL:
        return False  # No slice of a memoryview can repeat a line.
    if features.short_axis.jump[role] or walk.examples.short_axis.jump[role]:
        return False
    return line.size >= GAPPED_LINE or is_packed(array, features, walk)


cdef inline bint has_adjacent_examples(const Operand* data, const Grid* examples) noexcept nogil:
    """Tell whether each feature's values are one line that the loops can read where it lies."""
    return (
        data.native and examples.ndim == 1 and examples.short_axis.length == 1
        and examples.size >= GAPPED_LINE and cut_axis(examples).stride[<int>DATA] == data.itemsize
    )


cdef inline Py_ssize_t rows_to_join(Py_ssize_t width, Py_ssize_t examples) noexcept nogil:
    """Return how many rows of this width to read as one. It is a power of two that fills MIN_LANES
    with whole vectors, if that leaves some lines to sum."""
    cdef Py_ssize_t joined_rows = 1, lines = 8 if examples * width >= JOINED_VALUES else 4
    while 2 * joined_rows * width <= TILE and 2 * joined_rows * lines <= examples:
        if joined_rows * width >= MIN_LANES and joined_rows * width % STEP_LANES == 0:
            break
        joined_rows *= 2
    return joined_rows


cdef inline Py_ssize_t ways_to_split(Py_ssize_t values, Py_ssize_t part_size) noexcept nogil:
    """Return the number of parts of about this size. Small work gets smaller parts, or it could not
    be split: two at MIN_PARALLEL_VALUES, four at four times that, six at nine times, and so on."""
    cdef Py_ssize_t small_parts = 2 * <Py_ssize_t>sqrt(<double>(values // MIN_PARALLEL_VALUES))
    return max(1, values // part_size, small_parts)


cdef inline Py_ssize_t count_stripes(
    const Grid* features, const Traversal* walk, bint writing
) noexcept nogil:
    cdef Py_ssize_t wanted = MAX_STRIPES, least_examples = BLOCK_LINES
    cdef Py_ssize_t tile_values = walk.examples.size * features.slice_size
    # Row-major writing always takes many stripes. They need no tables of moments, and they balance
    # the threads' work.
    if not (writing and walk.row_major):
        # Threads had better take small tiles whole, and transform each while it is in cache.
        if features.slices >= ENOUGH_TILES or (features.slices > 1 and tile_values < 2 * MIN_TASK):
            return 1
        # Every stripe costs a table of moments, so wide tiles get fewer.
        wanted = ceil_div(min(wanted, STRIPE_FEATURES // features.slice_size), features.slices)
        least_examples *= 4
    wanted = min(wanted, ways_to_split(tile_values, MIN_TASK))
    return max(1, min(wanted, walk.examples.size // least_examples, walk.examples.slices))


cdef inline Py_ssize_t block_room(const Traversal* walk, bint buffered) noexcept nogil:
    """Return the values that a buffer holds for reading. As each block costs some work for each
    feature, float32 takes the whole buffer, unless a mask or weights need as many values."""
    return 2 * BUFFER if walk.is_float32 and not buffered else BUFFER


cdef inline void plan_traversal(
    Traversal* walk, const Grid* features, const Operand* data, const Operand* out, bint buffered
) noexcept nogil:
    """Complete a walk whose `examples` grid is built. With `buffered`, blocks must fit a buffer
    even if the data is read where it lies."""
    cdef Py_ssize_t width = features.slice_size, examples = LONGEST_LINE
    walk.row_major = prefers_row_major(features, &walk.examples)
    set_slice_size(&walk.examples, examples)
    walk.direct_in = is_direct(data, features, walk)
    walk.direct_out = out == NULL or is_direct(out, features, walk)
    walk.is_float32 = fits_float32(data)
    walk.joined_rows = 1
    cdef Py_ssize_t room = block_room(walk, buffered) if out == NULL else <Py_ssize_t>BUFFER
    cdef bint uses_buffer = buffered or not (walk.direct_in and walk.direct_out)
    if walk.row_major:
        if not walk.direct_in or is_packed(data, features, walk):
            walk.joined_rows = rows_to_join(width, cut_axis(&walk.examples).size)
        examples = BLOCK_LINES * walk.joined_rows
        if uses_buffer:
            examples = min(examples, room // (8 * walk.joined_rows * width) * 8 * walk.joined_rows)
    elif uses_buffer:
        examples = min(examples, room // width)
    set_slice_size(&walk.examples, examples)
    walk.stripes = count_stripes(features, walk, writing=out != NULL)


cdef inline void lengthen_blocks(Traversal* walk, Py_ssize_t width) noexcept nogil:
    """Make each stripe one block, if it needs no buffer. That saves the work for each block, and
    lets the loops read a row-major block in streams that lie far apart."""
    cdef Py_ssize_t step = SUM_STREAMS * walk.joined_rows if walk.row_major else STEP_LANES
    walk.long_blocks = walk.direct_in and walk.direct_out
    if walk.long_blocks:
        walk.stripes = min(walk.stripes, ways_to_split(walk.examples.size * width, LONG_BLOCK))
        set_slice_size(&walk.examples, ceil_div(walk.examples.size, walk.stripes * step) * step)
        walk.stripes = min(walk.stripes, walk.examples.slices)


cdef inline Py_ssize_t first_block(const Traversal* walk, Py_ssize_t stripe) noexcept nogil:
    """Return the index of a stripe's first block. The stripe ends where the next one begins."""
    return split_at(walk.examples.slices, walk.stripes, stripe)


cdef inline Block block_of(
    const Traversal* walk, const Tile* tile, Py_ssize_t index
) noexcept nogil:
    cdef Slice examples = slice_of(&walk.examples, index)
    cdef const Slice* outer = tile
    cdef const Slice* inner = &examples
    if walk.row_major:
        outer, inner = inner, outer
    cdef const Slice* onward = tile  # The block after a tile's last is the next tile's first.
    if index + 1 < walk.examples.slices:
        onward = &examples
    cdef Block block
    cdef int role
    block.row_major = walk.row_major
    block.examples, block.features = examples.size, tile.size
    block.lines, block.length = outer.size, inner.size
    block.line_short_axis, block.short_axis = outer.short_axis, inner.short_axis
    for role in range(<int>ROLES):
        block.offset[role] = tile.offset[role] + examples.offset[role]
        block.line_stride[role] = outer.stride[role]
        block.step[role] = inner.stride[role]
        block.to_next[role] = distance_to(onward.size, onward.stride, onward.short_axis, role)
    return block


cdef inline Py_ssize_t first_example(const Block* block, const Tile* tile) noexcept nogil:
    """Return the number of a block's first example, if the examples are `numbered`."""
    return block.offset[<int>FEATURE] - tile.offset[<int>FEATURE]


cdef inline void shorten(Block* block, Py_ssize_t examples) noexcept nogil:
    """Keep only the block's first examples."""
    block.examples = examples
    if block.row_major:
        block.lines = examples
    else:
        block.length = examples


cdef inline void keep_examples(Block* block, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Keep only a range of the block's examples, which must have no short axis."""
    cdef const Py_ssize_t* stride = &block.line_stride[0] if block.row_major else &block.step[0]
    cdef int role
    for role in range(<int>ROLES):
        block.offset[role] += start * stride[role]
    shorten(block, stop - start)
