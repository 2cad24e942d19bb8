# Cuts an array into tiles of features, and each tile into blocks of examples. The cuts depend
# on shape, strides and type alone, so the number of threads cannot change a result.
#
#   tile     up to TILE features, with all their examples
#   block    some examples of a tile: what a loop is given in one call
#   stripe   consecutive blocks of a tile, which one task works through
#   line     a block's values of one example, if it goes across the features; else of one feature
#   run      the places along a short innermost axis, which a block takes whole
#   lane     one place in a vector loop, with sums or parameters of its own
#   segment  adjacent values of a block that a loop takes at a time: up to about a thousand
#   fold     the number of short lines that are read as one, so that they fill the lanes
from libc.math cimport sqrt

from ..runtime.loop_table cimport SUM_STREAMS
from ..runtime.platform cimport BUFFER, DEPTH, MIN_LANES, STEP_LANES, TILE, ceil_div, magnitude
from .block cimport DATA, FEATURE, MASK, ROLES, Block, Operand, distance_to, fits_float32
from .grid cimport (
    SHORT, Axis, Grid, Span, Tile, cut_axis, inner_axis, set_span, span_of, stride_of, take_in_runs,
)

cdef enum:
    LONG_RUN = 128  # an innermost axis of so many features is worth a tile by itself
    LONG_LINE = 32  # and one of so many examples is worth a line, if many such lines are adjacent
    GAPPED_LINE = 64  # shorter lines with gaps between them are quicker copied together
    INTERLEAVED_LINE = 128  # examples in a block whose features lie between their runs
    LONGEST_LINE = 16384  # of one feature's examples
    NARROW_TILE = 512  # features, for a tile that should stay in cache
    TRANSPOSED_LINE = 32  # features with up to this many small examples are quicker transposed
    TRANSPOSED_BLOCK = 2048  # values, so that tables and buffers all stay in the first cache
    SMALL_MATRIX = 1024  # values: fewer cannot pay for a tile of their own
    DIRECT_TILE_BYTES = 131072  # of features that need no buffer; they stay in the second cache
    CACHED_TILE_BYTES = 2 * 1024 * 1024  # for each thread; more loses when the cache is shared
    CACHED_ARRAY_BYTES = 16 * 1024 * 1024  # an array up to this size is not prefetched
    ENOUGH_TILES = 16  # with this many, threads share out tiles and need not split examples
    MAX_STRIPES = 64
    STRIPE_FEATURES = 16384  # of all stripes together
    SHARED_VALUES = 32768  # the least that two threads can share
    MIN_TASK = 65536  # values in a stripe of a large tile; see `ways_to_split`
    LONG_BLOCK = 262144  # values in such a stripe, if it is one block
    STRIPES_PER_THREAD = 4  # with this many, threads finish one long feature before the next
    ALIASING_STRIDE = 2048  # bytes; rows this far apart compete for a small part of the cache
    FOLDED_VALUES = 32 * STEP_LANES  # from here on, a fold leaves eight lines to sum side by side
    QUANTILE_TILE = 32  # most features that are copied out together, for their quantiles
    COPIED_VALUES = 524288  # most values in such a tile, unless it has only four features
    BRACKET_TILE = 128  # features; wider tiles would make the lines of each too short
    MIN_RUN = 16  # examples in an average run of one label, from which groups go run by run
    SHORT_RUN = 256  # examples: a run of one label with up to so many has a loop of its own
    CACHED_GROUPS = 2048  # one feature's cells of so many stay in cache
    LOOKED_UP_RUN = 96  # examples in an average run, up to which several are transformed at once

# One walk over the examples of a tile.
cdef struct Traversal:
    Grid examples
    bint across
    bint direct_in  # the loops read the array itself, not a buffer
    bint direct_out
    bint is_float32  # the loops read float32, which halves the traffic through a buffer
    bint long_blocks  # see `lengthen_blocks`
    Py_ssize_t fold
    Py_ssize_t stripes  # in each tile


cdef inline void arrange_examples(
    Grid* examples, const Grid* features, Py_ssize_t longest
) noexcept nogil:
    """Take them in runs of at most `longest`, if they lie innermost and a block of one run would be
    small."""
    cdef const Axis* inner = inner_axis(examples)
    cdef const Axis* feature = inner_axis(features)
    cdef bint is_innermost = features.size == 1 or stride_of(inner) < stride_of(feature)
    cdef bint has_no_gaps = stride_of(feature) == inner.size * stride_of(inner)
    cdef Py_ssize_t long_enough = LONG_LINE if has_no_gaps and feature.size >= SHORT else LONG_RUN
    cdef bint is_small = inner.size < long_enough or inner.size * feature.size < SMALL_MATRIX
    if examples.ndim > 1 and is_innermost and is_small and inner.size <= longest:
        if not examples.numbered:
            take_in_runs(examples)


cdef inline void arrange_features(
    Grid* features, const Grid* examples, Py_ssize_t widest
) noexcept nogil:
    """Decide what a tile is made of, if blocks will go across features of several axes."""
    cdef const Axis* inner = inner_axis(features)
    cdef const Axis* example = cut_axis(examples)
    if features.ndim == 1 or stride_of(inner) > stride_of(example) and example.size >= SHORT:
        return
    cdef const Axis* outer = inner - 1
    # The axes may run on in the data, and jump only in the tables; such runs need no copy.
    cdef bint has_no_gaps = stride_of(outer) == inner.size * stride_of(inner)
    cdef bint is_stack = stride_of(inner) < stride_of(example) < stride_of(outer)
    # In a tile of one matrix, its padding can be dropped; that pays for a smaller tile.
    cdef bint is_padded = inner.stride[<int>MASK] == 0 != outer.stride[<int>MASK]
    if is_stack and example.size * inner.size * (2 if is_padded else 1) >= SMALL_MATRIX:
        features.cut = features.ndim - 1  # each matrix is a tile
    elif inner.size <= widest and inner.size < (TILE // 2 if has_no_gaps else LONG_RUN):
        take_in_runs(features)


cdef inline bint goes_across(const Grid* features, const Grid* examples) noexcept nogil:
    """Whether a line should be one example's features, rather than one feature's examples."""
    cdef const Axis* feature = cut_axis(features)
    cdef const Axis* example = cut_axis(examples)
    return feature.size > 1 and features.starts == NULL and (
        features.whole_examples or example.size < SHORT
        or example.size <= TRANSPOSED_LINE and 0 < example.stride[<int>DATA] <= 4
        and feature.size > SHORT and examples.runs.length == 1
        or stride_of(feature) < stride_of(example)
    )


cdef inline bint narrow_tile_stays_cached(
    const Grid* features, const Grid* examples
) noexcept nogil:
    cdef Py_ssize_t size = examples.size * NARROW_TILE * stride_of(cut_axis(features))
    if cut_axis(examples).stride[<int>DATA] % ALIASING_STRIDE == 0:
        size *= 16
    return size <= CACHED_TILE_BYTES


cdef inline Py_ssize_t tile_width(
    const Grid* features, const Grid* examples, bint reused, Py_ssize_t room
) noexcept nogil:
    """The number of features in a tile. It is `reused` if it may be fitted and then transformed.
    A tile whose lines are features holds about `room` values."""
    cdef Py_ssize_t size = cut_axis(features).size, widest = TILE
    cdef Py_ssize_t tiles, line = cut_axis(examples).size
    if features.starts != NULL:
        return 1
    if not goes_across(features, examples):
        # Features that lie between the runs share cache lines, so many must be read together.
        if magnitude(examples.runs.jump[<int>DATA]) >= stride_of(cut_axis(features)):
            line = min(line, max(<Py_ssize_t>INTERLEAVED_LINE, examples.runs.length))
        tiles = ceil_div(size, max(1, min(<Py_ssize_t>NARROW_TILE, room // line)))
        tiles += tiles % 2 if tiles > 1 else 0  # for two threads to share evenly
        return ceil_div(size, tiles)
    if stride_of(cut_axis(features)) > stride_of(cut_axis(examples)):
        widest = min(<Py_ssize_t>TILE, TRANSPOSED_BLOCK // min(line, <Py_ssize_t>TRANSPOSED_LINE))
    elif features.runs.jump[<int>DATA] > stride_of(cut_axis(examples)) * (line // 2):
        # A stack of small matrices. One block holds some whole, so it is copied only once.
        return max(<Py_ssize_t>STEP_LANES, min(<Py_ssize_t>TILE, BUFFER // 2 // line))
    elif reused and size >= NARROW_TILE * ENOUGH_TILES:
        widest = NARROW_TILE if narrow_tile_stays_cached(features, examples) else TILE
    return ceil_div(ceil_div(size, ceil_div(size, widest)), STEP_LANES) * STEP_LANES


cdef inline bint is_packed(
    const Operand* array, const Grid* features, const Traversal* walk
) noexcept nogil:
    """Whether each line of a block begins where the one before ends."""
    cdef const Grid* line = features if walk.across else &walk.examples
    cdef const Axis* other = cut_axis(&walk.examples if walk.across else features)
    cdef Py_ssize_t length = cut_axis(line).size
    return other.size == 1 or (
        line.span == length and other.stride[<int>array.role] == length * array.itemsize
    )


cdef inline bint is_direct(
    const Operand* array, const Grid* features, const Traversal* walk
) noexcept nogil:
    """Whether the loops can read or write the array where it lies."""
    cdef const Grid* line = features if walk.across else &walk.examples
    cdef int role = array.role
    if not array.native or cut_axis(line).stride[role] != array.itemsize:
        return False
    cdef const Axis* other = cut_axis(&walk.examples if walk.across else features)
    if other.stride[role] == 0 and other.size > 1 and features.starts == NULL:
        return False  # No slice can repeat a line.
    if features.runs.jump[role] or walk.examples.runs.jump[role]:
        return False
    return cut_axis(line).size >= GAPPED_LINE or is_packed(array, features, walk)


cdef inline bint has_adjacent_examples(const Operand* data, const Grid* examples) noexcept nogil:
    """Whether each feature's values are one line that the loops can read where it lies."""
    return (
        data.native and examples.ndim == 1 and examples.runs.length == 1
        and examples.size >= GAPPED_LINE and cut_axis(examples).stride[<int>DATA] == data.itemsize
    )


cdef inline Py_ssize_t best_fold(Py_ssize_t width, Py_ssize_t examples) noexcept nogil:
    """A power of two that fills MIN_LANES with whole vectors, if that leaves some lines to sum."""
    cdef Py_ssize_t fold = 1, lines = 8 if examples * width >= FOLDED_VALUES else 4
    while 2 * fold * width <= TILE and 2 * fold * lines <= examples:
        if fold * width >= MIN_LANES and fold * width % STEP_LANES == 0:
            break
        fold *= 2
    return fold


cdef inline Py_ssize_t ways_to_split(Py_ssize_t values, Py_ssize_t each) noexcept nogil:
    """Into parts of `each` values. Small work gets smaller parts, or it could not be shared: two
    at SHARED_VALUES, four at four times that, six at nine times, and so on."""
    return max(1, values // each, 2 * <Py_ssize_t>sqrt(<double>(values // SHARED_VALUES)))


cdef inline Py_ssize_t count_stripes(
    const Grid* features, const Traversal* walk, bint writing
) noexcept nogil:
    cdef Py_ssize_t wanted = MAX_STRIPES, least_examples = DEPTH
    # Writing across the features always takes many stripes. They need no tables of moments, and
    # they balance the threads' work.
    if not (writing and walk.across):
        if features.spans >= ENOUGH_TILES:
            return 1
        # Every stripe costs a table of moments, so wide tiles get fewer.
        wanted = ceil_div(min(wanted, STRIPE_FEATURES // features.span), features.spans)
        least_examples *= 4
        # And small tiles are better shared out whole, as they are then fused.
        if features.spans > 1 and walk.examples.size * features.span < 2 * MIN_TASK:
            return 1
    wanted = min(wanted, ways_to_split(walk.examples.size * features.span, MIN_TASK))
    return max(1, min(wanted, walk.examples.size // least_examples, walk.examples.spans))


cdef inline Py_ssize_t block_room(const Traversal* walk, bint buffered) noexcept nogil:
    """The values that a buffer holds for reading, where each block costs some work per feature."""
    return 2 * BUFFER if walk.is_float32 and not buffered else BUFFER


cdef inline void plan_traversal(
    Traversal* walk, const Grid* features, const Operand* data, const Operand* out,
    bint buffered
) noexcept nogil:
    """Complete a walk whose `examples` grid is built. With `buffered`, blocks must fit a buffer
    even if the data is read where it lies."""
    cdef Py_ssize_t width = features.span, span = LONGEST_LINE, room = BUFFER
    walk.across = goes_across(features, &walk.examples)
    set_span(&walk.examples, span)
    walk.direct_in = is_direct(data, features, walk)
    walk.direct_out = out == NULL or is_direct(out, features, walk)
    walk.is_float32 = fits_float32(data)
    walk.fold = 1
    if out == NULL:
        room = block_room(walk, buffered)
    cdef bint uses_buffer = buffered or not (walk.direct_in and walk.direct_out)
    if walk.across:
        if not walk.direct_in or is_packed(data, features, walk):
            walk.fold = best_fold(width, cut_axis(&walk.examples).size)
        span = DEPTH * walk.fold
        if uses_buffer:
            span = min(span, room // (8 * walk.fold * width) * 8 * walk.fold)
    elif uses_buffer:
        span = min(span, room // width)
    set_span(&walk.examples, span)
    walk.stripes = count_stripes(features, walk, writing=out != NULL)


cdef inline void lengthen_blocks(Traversal* walk, Py_ssize_t width) noexcept nogil:
    """Make each stripe one block, if it needs no buffer. That saves the work for each block, and
    lets the loops read lines that go across the features in streams that lie far apart."""
    cdef Py_ssize_t step = SUM_STREAMS * walk.fold if walk.across else <Py_ssize_t>STEP_LANES
    walk.long_blocks = walk.direct_in and walk.direct_out
    if walk.long_blocks:
        walk.stripes = min(walk.stripes, ways_to_split(walk.examples.size * width, LONG_BLOCK))
        set_span(&walk.examples, ceil_div(walk.examples.size, walk.stripes * step) * step)
        walk.stripes = min(walk.stripes, walk.examples.spans)


cdef inline Block block_of(
    const Traversal* walk, const Tile* tile, Py_ssize_t index
) noexcept nogil:
    cdef Span examples = span_of(&walk.examples, index)
    cdef const Span* outer = tile
    cdef const Span* inner = &examples
    if walk.across:
        outer, inner = inner, outer
    cdef const Span* onward = tile
    if index + 1 < walk.examples.spans:
        onward = &examples
    cdef Block block
    cdef int role
    block.across = walk.across
    block.examples, block.features = examples.size, tile.size
    block.lines, block.length = outer.size, inner.size
    block.line_runs, block.runs = outer.runs, inner.runs
    for role in range(<int>ROLES):
        block.offset[role] = tile.offset[role] + examples.offset[role]
        block.line_stride[role] = outer.stride[role]
        block.step[role] = inner.stride[role]
        block.to_next[role] = distance_to(onward.size, onward.stride, onward.runs, role)
    return block


cdef inline Py_ssize_t first_example(const Block* block, const Tile* tile) noexcept nogil:
    """The number of a block's first example, if the examples are `numbered`."""
    return block.offset[<int>FEATURE] - tile.offset[<int>FEATURE]


cdef inline void skip(Block* block, Py_ssize_t examples) noexcept nogil:
    """Move the start of a block on by so many examples, which must not come in runs."""
    cdef const Py_ssize_t* stride = &block.line_stride[0] if block.across else &block.step[0]
    cdef int role
    for role in range(<int>ROLES):
        block.offset[role] += examples * stride[role]


cdef inline void shorten(Block* block, Py_ssize_t examples) noexcept nogil:
    """Keep only the block's first examples."""
    block.examples = examples
    if block.across:
        block.lines = examples
    else:
        block.length = examples
