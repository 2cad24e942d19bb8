# Cuts an array into tiles of features, and each tile into blocks of examples. The cuts depend
# on shape, strides and type alone, so neither threads nor instruction set can change a result.
#
#   tile     up to TILE features, with all their examples
#   block    some examples of a tile: what a loop is given in one call
#   stripe   consecutive blocks of a tile, which one task works through
#   line     a block's values of one example, if it goes across the features; else of one feature
#   run      the places along a short innermost axis, which a block takes whole
#   lane     one place in a vector loop, with sums or parameters of its own
#   vector   the VECTOR lanes that a loop takes in one step
#   segment  adjacent values of a block that a loop takes at a time: up to about a thousand
#   fold     the number of short lines that are read as one, so that they fill the lanes
from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from ..common.block cimport DATA, FEATURE, ROLES, Block, Operand, Runs, distance_to, fits_float32
from ..common.platform cimport BUFFER, DEPTH, MIN_LANES, TILE, VECTOR, ceil_div, magnitude
from .arrays cimport PyArray_DIMS, PyArray_NDIM, ndarray, npy_intp

cdef enum:
    MAX_AXES = 32  # of either kind, and longer than one
    SHORT = 16  # an axis shorter than this cannot feed a vector loop
    LONG_RUN = 128  # an innermost axis of this length is worth a block by itself
    GAPPED_LINE = 64  # shorter lines with gaps between them are quicker copied together
    INTERLEAVED_LINE = 128  # examples in a block whose features lie between their runs
    LONGEST_LINE = 16384  # of one feature's examples
    NARROW_TILE = 512  # features, for a tile that should stay in cache
    TRANSPOSED_LINE = 32  # features with up to this many small examples are quicker transposed
    TRANSPOSED_BLOCK = 2048  # values, so that tables and buffers all stay in the first cache
    SMALL_MATRIX = 1024  # values: fewer cannot pay for a tile of their own
    CACHED_TILE_BYTES = 2 * 1024 * 1024  # for each thread; more loses when the cache is shared
    ENOUGH_TILES = 16  # with this many, threads share out tiles and need not split examples
    MAX_STRIPES = 64
    STRIPE_FEATURES = 16384  # of all stripes together
    SHARED_VALUES = 32768  # the least that two threads can share
    MIN_TASK = 65536  # values in a stripe of a large tile; see `ways_to_split`
    STRIPES_PER_THREAD = 4  # with this many, threads finish one long feature before the next
    ALIASING_STRIDE = 2048  # bytes; rows this far apart compete for a small part of the cache
    FOLDED_VALUES = 32 * VECTOR  # from here on, a fold leaves eight lines to sum side by side
    QUANTILE_TILE = 32  # most features that are copied out together, for their quantiles
    COPIED_VALUES = 524288  # most values in such a tile, unless it has only four features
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
    Runs runs  # of the cut axis, once `take_in_runs` has made it of two
    Axis axes[MAX_AXES]

# One side of a block: its features, or its examples.
cdef struct Span:
    Py_ssize_t index  # among those of its grid
    Py_ssize_t size
    Py_ssize_t offset[<int>ROLES]
    const Py_ssize_t* stride  # for each Role
    const Runs* runs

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


cdef inline void choose_cut(Grid* grid) noexcept nogil:
    """Cut the innermost axis, unless it is short."""
    cdef Py_ssize_t size
    cdef int i
    grid.cut = grid.ndim - 1
    for i in range(grid.ndim - 2, -1, -1):
        size = grid.axes[grid.cut].size
        if size * grid.runs.length < SHORT and size < grid.axes[i].size:
            grid.cut = i


cdef inline void join_axes(Grid* grid) noexcept nogil:
    """Join the axes that continue each other."""
    cdef int i, last = 0
    for i in range(1, grid.ndim):
        if continues(&grid.axes[last], &grid.axes[i]):
            grid.axes[i].size *= grid.axes[last].size
        else:
            last += 1
        grid.axes[last] = grid.axes[i]
    grid.ndim = last + 1
    choose_cut(grid)


cdef inline int build_grid(
    Grid* grid, ndarray data, uint64_t example_axes, bint of_examples, const npy_intp** strides
) except -1:
    """Collect the example axes, or else the feature axes. `example_axes` has a bit for each axis,
    and `strides` has those of each role's array, or NULL."""
    cdef Axis axis
    cdef Py_ssize_t feature_stride = 1
    cdef int i, role
    grid.ndim = 0
    grid.size = grid.runs.length = axis.size = 1
    for role in range(<int>ROLES):
        axis.stride[role] = grid.runs.jump[role] = 0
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


cdef inline const Axis* inner_axis(const Grid* grid) noexcept nogil:
    return &grid.axes[grid.ndim - 1]


cdef inline Py_ssize_t reach(const Axis* axis) noexcept nogil:
    """The bytes of data from one place on the axis to the next."""
    return magnitude(axis.stride[<int>DATA])


cdef inline void take_in_runs(Grid* grid) noexcept nogil:
    """Make one axis of the innermost and another, and cut that. Otherwise a short innermost axis
    would give tiny blocks, or each of its places would take a pass over memory."""
    cdef Axis inner = inner_axis(grid)[0]
    cdef int role
    grid.ndim, grid.runs.length = grid.ndim - 1, inner.size
    choose_cut(grid)
    cdef Axis* both = &grid.axes[grid.cut]
    both.size *= inner.size
    for role in range(<int>ROLES):
        grid.runs.jump[role] = both.stride[role] - inner.size * inner.stride[role]
        both.stride[role] = inner.stride[role]


cdef inline void arrange_examples(Grid* examples, const Grid* features) noexcept nogil:
    """Take them in runs, if they lie innermost and a block of one run would be small."""
    cdef const Axis* inner = inner_axis(examples)
    if (
        examples.ndim > 1 and (features.size == 1 or reach(inner) < reach(inner_axis(features)))
        and (inner.size < LONG_RUN or inner.size * features.size < SMALL_MATRIX)
    ):
        take_in_runs(examples)


cdef inline void arrange_features(
    Grid* features, const Grid* examples, Py_ssize_t widest
) noexcept nogil:
    """Decide what a tile is made of, if blocks will go across features of several axes."""
    cdef const Axis* inner = inner_axis(features)
    cdef const Axis* example = cut_axis(examples)
    if features.ndim == 1 or reach(inner) > reach(example) and example.size >= SHORT:
        return
    cdef const Axis* outer = inner - 1
    if reach(inner) < reach(example) < reach(outer) and example.size * inner.size >= SMALL_MATRIX:
        features.cut = features.ndim - 1  # a stack of matrices: each is a tile
    elif inner.size <= widest and (
        inner.size < LONG_RUN or reach(outer) == inner.size * reach(inner) and inner.size <= TILE // 2
    ):
        take_in_runs(features)


cdef inline void set_span(Grid* grid, Py_ssize_t span) noexcept nogil:
    """As near as whole runs allow."""
    cdef Py_ssize_t size = cut_axis(grid).size, run = grid.runs.length
    grid.span = max(1, min(span, size) // run) * run
    grid.spans = grid.size // size * ceil_div(size, grid.span)


cdef inline bint goes_across(const Grid* features, const Grid* examples) noexcept nogil:
    """Whether a line should be one example's features, rather than one feature's examples."""
    cdef const Axis* feature = cut_axis(features)
    cdef const Axis* example = cut_axis(examples)
    return feature.size > 1 and (
        features.whole_examples or example.size < SHORT
        or example.size <= TRANSPOSED_LINE and 0 < example.stride[<int>DATA] <= 4
        and feature.size > SHORT and examples.runs.length == 1
        or reach(feature) < reach(example)
    )


cdef inline bint narrow_tile_stays_cached(
    const Grid* features, const Grid* examples
) noexcept nogil:
    cdef Py_ssize_t size = examples.size * NARROW_TILE * reach(cut_axis(features))
    if cut_axis(examples).stride[<int>DATA] % ALIASING_STRIDE == 0:
        size *= 16
    return size <= CACHED_TILE_BYTES


cdef inline Py_ssize_t tile_width(
    const Grid* features, const Grid* examples, bint reused
) noexcept nogil:
    """The number of features in a tile. It is `reused` if it may be fitted and then transformed."""
    cdef Py_ssize_t size = cut_axis(features).size, widest = TILE
    cdef Py_ssize_t tiles, line = cut_axis(examples).size
    if not goes_across(features, examples):
        if magnitude(examples.runs.jump[<int>DATA]) >= reach(cut_axis(features)):
            line = min(line, max(<Py_ssize_t>INTERLEAVED_LINE, examples.runs.length))
        tiles = ceil_div(size, max(1, min(<Py_ssize_t>NARROW_TILE, BUFFER // line)))
        tiles += tiles % 2 if tiles > 1 else 0  # for two threads to share evenly
        return ceil_div(size, tiles)
    if reach(cut_axis(features)) > reach(cut_axis(examples)):
        widest = min(<Py_ssize_t>TILE, TRANSPOSED_BLOCK // min(line, <Py_ssize_t>TRANSPOSED_LINE))
    elif features.runs.jump[<int>DATA] > reach(cut_axis(examples)) * (line // 2):
        # A stack of small matrices. One block holds some whole, so it is copied only once.
        return max(<Py_ssize_t>VECTOR, min(<Py_ssize_t>TILE, BUFFER // 2 // line))
    elif reused and size >= NARROW_TILE * ENOUGH_TILES:
        widest = NARROW_TILE if narrow_tile_stays_cached(features, examples) else TILE
    return ceil_div(ceil_div(size, ceil_div(size, widest)), VECTOR) * VECTOR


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
    if features.runs.jump[role] or walk.examples.runs.jump[role]:
        return False
    return cut_axis(line).size >= GAPPED_LINE or is_packed(array, features, walk)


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


cdef inline Py_ssize_t ways_to_split(Py_ssize_t values, Py_ssize_t each) noexcept nogil:
    """Into parts of `each` values. Small work gets smaller parts, or it could not be shared: two
    from SHARED_VALUES on, and two more as the root of its size grows by as much."""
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
    if walk.across:
        if not walk.direct_in or is_packed(data, features, walk):
            walk.fold = best_fold(width, cut_axis(&walk.examples).size)
        span = DEPTH * walk.fold
        if buffered or not (walk.direct_in and walk.direct_out):
            span = min(span, room // (8 * walk.fold * width) * 8 * walk.fold)
    elif buffered or not (walk.direct_in and walk.direct_out):
        span = min(span, room // width)
    set_span(&walk.examples, span)
    walk.stripes = count_stripes(features, walk, writing=out != NULL)


cdef inline Span span_of(const Grid* grid, Py_ssize_t index) noexcept nogil:
    """One of the grid's spans, counted with the innermost axis fastest."""
    cdef Span found
    cdef const Axis* axis
    cdef Py_ssize_t steps, position
    cdef int i, role
    found.index, found.size = index, 0
    found.stride = &cut_axis(grid).stride[0]
    found.runs = &grid.runs
    for role in range(<int>ROLES):
        found.offset[role] = 0
    for i in range(grid.ndim - 1, -1, -1):
        axis = &grid.axes[i]
        position = index
        if i:  # spares the outermost axis two divisions
            steps = ceil_div(axis.size, grid.span) if i == grid.cut else axis.size
            index, position = index // steps, index % steps
        if i == grid.cut:
            position *= grid.span
            found.size = min(grid.span, axis.size - position)
        for role in range(<int>ROLES):
            found.offset[role] += (
                distance_to(position, axis.stride, &grid.runs, role) if i == grid.cut
                else position * axis.stride[role]
            )
    return found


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


cdef inline Py_ssize_t feature_at(const Tile* tile, Py_ssize_t j) noexcept nogil:
    return tile.offset[<int>FEATURE] + distance_to(j, tile.stride, tile.runs, FEATURE)


cdef inline bint in_table_order(const Tile* tile) noexcept nogil:
    """Whether the tile's features are adjacent in the tables too."""
    return tile.stride[<int>FEATURE] == 1 and tile.runs.jump[<int>FEATURE] == 0
