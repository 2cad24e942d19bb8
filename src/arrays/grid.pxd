# An array's example axes or its feature axes: sorted, joined where they run on, and cut into spans.
from libc.stdint cimport uint64_t

from ..runtime.numpy_api cimport PyArray_DIMS, PyArray_NDIM, ndarray, npy_intp
from ..runtime.platform cimport ceil_div, magnitude
from .block cimport DATA, FEATURE, ROLES, Runs, distance_to

cdef enum:
    MAX_AXES = 32  # of either kind, and longer than one
    SHORT = 16  # an axis shorter than this cannot feed a vector loop

cdef struct Axis:
    Py_ssize_t size
    Py_ssize_t stride[<int>ROLES]

# The example axes or the feature axes, outermost first. Axis `cut` is taken `span` at a time,
# and the others one at a time. That gives `spans` of them: the tiles, or the blocks of each tile.
cdef struct Grid:
    int ndim
    int cut
    bint whole_examples  # of the features: blocks must go across them, whatever the layout
    bint numbered  # of the examples: their FEATURE strides count them, in C order
    Py_ssize_t size
    Py_ssize_t span
    Py_ssize_t spans
    # Of the features of Columns, which have no stride: the bytes from the first to each.
    const Py_ssize_t* starts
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


cdef inline void insert_axis(Grid* grid, const Axis* axis) noexcept nogil:
    """Keep the axes sorted by their stride in the data, largest first."""
    cdef int i = grid.ndim
    while i and stride_of(&grid.axes[i - 1]) < stride_of(axis):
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
        if not of_examples or grid.numbered:
            axis.stride[<int>FEATURE] = feature_stride
            feature_stride *= axis.size
        insert_axis(grid, &axis)
    join_axes(grid)
    return 0


cdef inline const Axis* cut_axis(const Grid* grid) noexcept nogil:
    return &grid.axes[grid.cut]


cdef inline const Axis* inner_axis(const Grid* grid) noexcept nogil:
    return &grid.axes[grid.ndim - 1]


cdef inline Py_ssize_t stride_of(const Axis* axis) noexcept nogil:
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


cdef inline void set_span(Grid* grid, Py_ssize_t span) noexcept nogil:
    """As near as whole runs allow."""
    cdef Py_ssize_t size = cut_axis(grid).size, run = grid.runs.length
    grid.span = max(1, min(span, size) // run) * run
    grid.spans = grid.size // size * ceil_div(size, grid.span)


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
    if grid.starts != NULL:
        found.offset[<int>DATA] = grid.starts[found.index]
    return found


cdef inline Py_ssize_t feature_at(const Tile* tile, Py_ssize_t j) noexcept nogil:
    return tile.offset[<int>FEATURE] + distance_to(j, tile.stride, tile.runs, FEATURE)


cdef inline bint in_table_order(const Tile* tile) noexcept nogil:
    """Whether the tile's features are adjacent in the tables too."""
    return tile.stride[<int>FEATURE] == 1 and tile.runs.jump[<int>FEATURE] == 0
