# Cuts an array into tiles of features, and each tile into blocks of examples. The cuts depend
# on shape, strides and type alone, so neither threads nor instruction set can change a result.
#
#   tile     up to TILE features, with all their examples
#   block    some examples of a tile: what a loop is given in one call
#   stripe   consecutive blocks of a tile, which one task works through
#   line     a block's values of one example, if it goes across the features; else of one feature
#   lane     one place in a vector loop, with sums or parameters of its own
#   vector   the VECTOR lanes that a loop takes in one step
#   segment  adjacent values of a block that a loop takes at a time: up to about a thousand
#   fold     the number of short lines that are read as one, so that they fill the lanes
from libc.stdint cimport uint64_t

from ..common.block cimport DATA, FEATURE, ROLES, Block, Operand, fits_float32
from ..common.platform cimport BUFFER, DEPTH, MIN_LANES, TILE, VECTOR, ceil_div, magnitude
from .arrays cimport PyArray_DIMS, PyArray_NDIM, ndarray, npy_intp

cdef enum:
    MAX_AXES = 32  # of either kind, and longer than one
    SHORT = 16  # an axis shorter than this cannot feed a vector loop
    LONGEST_LINE = MIN_LANES * DEPTH
    NARROW_TILE = 512  # features, for a tile that should stay in cache
    TRANSPOSED_LINE = 32  # features with up to this many float32 examples are quicker transposed
    TRANSPOSED_TILE = 128  # features, so that tables and buffers all stay in the first cache
    SMALL_MATRIX = 256  # values: fewer cannot pay for a tile of their own
    CACHED_TILE_BYTES = 2 * 1024 * 1024  # for each thread; more loses when the cache is shared
    ENOUGH_TILES = 16  # with this many, threads share out tiles and need not split examples
    MAX_STRIPES = 64
    STRIPE_FEATURES = 16384  # of all stripes together
    MIN_TASK = 65536  # values
    STRIPES_PER_THREAD = 4  # with this many, threads finish one long feature before the next
    ALIASING_STRIDE = 2048  # bytes; rows this far apart compete for a small part of the cache
    FOLDED_VALUES = 32 * VECTOR  # from here on, a fold leaves eight lines to sum side by side
    QUANTILE_TILE = 16  # most features that are copied out together, for their quantiles
    COPIED_VALUES = 131072  # most values in such a tile, unless it has only four features
    BRACKET_TILE = 128  # features; wider tiles would make the lines of each too short

cdef struct Axis:
    Py_ssize_t size
    Py_ssize_t stride[<int>ROLES]

# The example axes or the feature axes, outermost first. Axis `cut` is taken `span` at a time,
# and the others one at a time. That gives `spans` of them: the tiles, or the blocks of each tile.
cdef struct Grid:
    int ndim
    int cut
    bint whole_examples  # of the features: blocks must go across them, whatever the layout
    Py_ssize_t size
    Py_ssize_t span
    Py_ssize_t spans
    Axis axes[MAX_AXES]

# One side of a block: its features, or its examples.
cdef struct Span:
    Py_ssize_t size
    Py_ssize_t offset[<int>ROLES]
    const Py_ssize_t* stride  # for each Role

ctypedef Span Tile

# One walk over the examples of a tile.
cdef struct Traversal:
    Grid examples
    bint across
    bint direct_in  # the loops read the array itself, not a buffer
    bint direct_out
    bint is_float32  # the loops read float32, which halves the traffic through a buffer
    Py_ssize_t fold
    Py_ssize_t stripes  # in each tile


cdef inline void insert_axis(Grid* grid, const Axis* axis) noexcept nogil:
    """Keep the axes sorted by their stride in the data, largest first."""
    cdef int i = grid.ndim
    while i and magnitude(grid.axes[i - 1].stride[<int>DATA]) < magnitude(axis.stride[<int>DATA]):
        grid.axes[i] = grid.axes[i - 1]
        i -= 1
    grid.axes[i] = axis[0]
    grid.ndim += 1
    grid.size *= axis.size


cdef inline bint continues(const Axis* outer, const Axis* inner) noexcept nogil:
    """Whether the two axes can be walked as one, in every array."""
    cdef int role
    for role in range(<int>ROLES):
        if outer.stride[role] != inner.stride[role] * inner.size:
            return False
    return True


cdef inline void join_axes(Grid* grid) noexcept nogil:
    """Join the axes that continue each other, and cut the innermost one unless it is short."""
    cdef int i, last = 0
    for i in range(1, grid.ndim):
        if continues(&grid.axes[last], &grid.axes[i]):
            grid.axes[i].size *= grid.axes[last].size
        else:
            last += 1
        grid.axes[last] = grid.axes[i]
    grid.ndim = last + 1
    grid.cut = last
    for i in range(last - 1, -1, -1):
        if grid.axes[grid.cut].size < min(<Py_ssize_t>SHORT, grid.axes[i].size):
            grid.cut = i


cdef inline int build_grid(
    Grid* grid, ndarray data, uint64_t example_axes, bint of_examples, const npy_intp** strides
) except -1:
    """Collect the example axes, or else the feature axes. `example_axes` has a bit for each axis,
    and `strides` has those of each role's array, or NULL."""
    cdef Axis axis
    cdef Py_ssize_t feature_stride = 1
    cdef int i, role
    grid.ndim = 0
    grid.size = axis.size = 1
    for role in range(<int>ROLES):
        axis.stride[role] = 0
    grid.axes[0] = axis  # stands in when every axis has length one
    for i in range(PyArray_NDIM(data) - 1, -1, -1):
        axis.size = PyArray_DIMS(data)[i]
        if axis.size == 1 or <bint>((example_axes >> i) & 1) != of_examples:
            continue
        if grid.ndim == MAX_AXES:
            raise ValueError("the data has more than 32 example axes or feature axes")
        for role in range(<int>FEATURE):
            if strides[role] != NULL:
                axis.stride[role] = strides[role][i]
        if not of_examples:
            axis.stride[<int>FEATURE] = feature_stride
            feature_stride *= axis.size
        insert_axis(grid, &axis)
    join_axes(grid)
    return 0


cdef inline const Axis* cut_axis(const Grid* grid) noexcept nogil:
    return &grid.axes[grid.cut]


cdef inline void set_span(Grid* grid, Py_ssize_t span) noexcept nogil:
    cdef Py_ssize_t size = cut_axis(grid).size
    grid.span = max(1, min(span, size))
    grid.spans = grid.size // size * ceil_div(size, grid.span)


cdef inline bint goes_across(const Grid* features, const Grid* examples) noexcept nogil:
    """Whether a line should be one example's features, rather than one feature's examples."""
    cdef const Axis* feature = cut_axis(features)
    cdef const Axis* example = cut_axis(examples)
    return feature.size > 1 and (
        features.whole_examples or example.size < SHORT
        or example.size <= TRANSPOSED_LINE and example.stride[<int>DATA] == 4
        and feature.size > SHORT
        or magnitude(feature.stride[<int>DATA]) < magnitude(example.stride[<int>DATA])
    )


cdef inline void prefer_matrices(Grid* features, const Grid* examples) noexcept nogil:
    """In a stack of matrices that each have a few features of their own, make each a tile."""
    cdef const Axis* inner = &features.axes[features.ndim - 1]
    cdef const Axis* example = cut_axis(examples)
    if (
        example.stride[<int>DATA] == inner.size * inner.stride[<int>DATA]
        and example.size * inner.size >= SMALL_MATRIX
    ):
        features.cut = features.ndim - 1


cdef inline bint narrow_tile_stays_cached(
    const Grid* features, const Grid* examples
) noexcept nogil:
    cdef Py_ssize_t size = examples.size * NARROW_TILE * magnitude(
        cut_axis(features).stride[<int>DATA]
    )
    if cut_axis(examples).stride[<int>DATA] % ALIASING_STRIDE == 0:
        size *= 16
    return size <= CACHED_TILE_BYTES


cdef inline Py_ssize_t tile_width(
    const Grid* features, const Grid* examples, bint reused
) noexcept nogil:
    """The number of features in a tile. It is `reused` if it may be fitted and then transformed."""
    cdef Py_ssize_t size = cut_axis(features).size, widest = TILE
    cdef Py_ssize_t example_stride = magnitude(cut_axis(examples).stride[<int>DATA])
    if not goes_across(features, examples):
        return max(1, min(<Py_ssize_t>NARROW_TILE, BUFFER // cut_axis(examples).size))
    if magnitude(cut_axis(features).stride[<int>DATA]) > example_stride:
        widest = TRANSPOSED_TILE if cut_axis(examples).size > 1 else TILE
    elif reused and size >= NARROW_TILE * ENOUGH_TILES:
        widest = NARROW_TILE if narrow_tile_stays_cached(features, examples) else TILE
    return ceil_div(ceil_div(size, ceil_div(size, widest)), VECTOR) * VECTOR


cdef inline bint is_packed(
    const Operand* array, const Grid* features, const Traversal* walk
) noexcept nogil:
    """Whether each example of a tile begins where the one before ends."""
    cdef const Axis* example = cut_axis(&walk.examples)
    cdef Py_ssize_t width = cut_axis(features).size
    return example.size == 1 or (
        features.span == width and example.stride[<int>array.role] == width * array.itemsize
    )


cdef inline bint is_direct(
    const Operand* array, const Grid* features, const Traversal* walk
) noexcept nogil:
    """Whether the loops can read or write the array where it lies."""
    cdef const Axis* line = cut_axis(features if walk.across else &walk.examples)
    if not array.native or line.stride[<int>array.role] != array.itemsize:
        return False
    return not walk.across or features.span >= SHORT or is_packed(array, features, walk)


cdef inline Py_ssize_t best_fold(Py_ssize_t width, Py_ssize_t examples) noexcept nogil:
    """A fold that fills MIN_LANES with whole vectors if it can, and leaves some lines to sum."""
    cdef Py_ssize_t least = ceil_div(MIN_LANES, width), fold
    cdef Py_ssize_t most = max(1, min(TILE // width, examples // 4))
    if examples * width >= FOLDED_VALUES:
        most = max(1, min(most, examples // 8))
    for fold in range(least, most + 1):
        if fold * width % VECTOR == 0:
            return fold
    return min(2 * least, most)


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
    least_examples = max(least_examples, MIN_TASK // features.span)
    return max(1, min(wanted, walk.examples.size // least_examples, walk.examples.spans))


cdef inline void plan_traversal(
    Traversal* walk, const Grid* features, const Operand* data, const Operand* out,
    bint buffered
) noexcept nogil:
    """Complete a walk whose `examples` grid is built. With `buffered`, blocks must fit a buffer
    even if the data is read where it lies."""
    cdef Py_ssize_t width = features.span, span = LONGEST_LINE
    walk.across = goes_across(features, &walk.examples)
    walk.direct_in = is_direct(data, features, walk)
    walk.direct_out = out == NULL or is_direct(out, features, walk)
    walk.is_float32 = fits_float32(data)
    walk.fold = 1
    if walk.across:
        if not walk.direct_in or is_packed(data, features, walk):
            walk.fold = best_fold(width, cut_axis(&walk.examples).size)
        span = DEPTH * walk.fold
        if buffered or not (walk.direct_in and walk.direct_out):
            span = min(span, BUFFER // (8 * walk.fold * width) * 8 * walk.fold)
    else:
        span = min(span, BUFFER // width)
    set_span(&walk.examples, span)
    walk.stripes = count_stripes(features, walk, writing=out != NULL)


cdef inline Span span_of(const Grid* grid, Py_ssize_t index) noexcept nogil:
    """One of the grid's spans, counted with the innermost axis fastest."""
    cdef Span found
    cdef Py_ssize_t span, steps, position
    cdef int i, role
    found.size = 0
    found.stride = &cut_axis(grid).stride[0]
    for role in range(<int>ROLES):
        found.offset[role] = 0
    for i in range(grid.ndim - 1, -1, -1):
        span = grid.span if i == grid.cut else 1
        steps = ceil_div(grid.axes[i].size, span)
        index, position = index // steps, index % steps * span
        if i == grid.cut:
            found.size = min(span, grid.axes[i].size - position)
        for role in range(<int>ROLES):
            found.offset[role] += position * grid.axes[i].stride[role]
    return found


cdef inline Block block_of(
    const Traversal* walk, const Tile* tile, Py_ssize_t index
) noexcept nogil:
    cdef Span examples = span_of(&walk.examples, index)
    cdef const Span* outer = tile
    cdef const Span* inner = &examples
    if walk.across:
        outer, inner = inner, outer
    cdef bint goes_on = index + 1 < walk.examples.spans
    cdef Block block
    cdef int role
    block.across = walk.across
    block.examples, block.features = examples.size, tile.size
    block.lines, block.length = outer.size, inner.size
    for role in range(<int>ROLES):
        block.offset[role] = tile.offset[role] + examples.offset[role]
        block.line_stride[role] = outer.stride[role]
        block.step[role] = inner.stride[role]
        block.to_next[role] = (
            examples.size * examples.stride[role] if goes_on else tile.size * tile.stride[role]
        )
    return block


cdef inline Py_ssize_t feature_at(const Tile* tile, Py_ssize_t j) noexcept nogil:
    return tile.offset[<int>FEATURE] + j * tile.stride[<int>FEATURE]
