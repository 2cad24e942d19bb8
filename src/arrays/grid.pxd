# An array's example axes or its feature axes: sorted by stride, joined where one continues the
# other, and cut into slices.
from libc.stdint cimport uint64_t

from ..runtime.numpy_api cimport PyArray_DIMS, PyArray_NDIM, ndarray, npy_intp
from ..runtime.platform cimport ceil_div, magnitude
from .block cimport DATA, FEATURE, ROLES, ShortAxis, distance_to

cdef enum:
    MAX_AXES = 32  # The most axes of either kind. Those of length 1 do not count.
    SHORT_AXIS = 16  # An axis shorter than this cannot feed a vector loop.

cdef struct Axis:
    Py_ssize_t size
    Py_ssize_t stride[<int>ROLES]

# The example axes or the feature axes, outermost first. A slice has `slice_size` positions of the
# axis `cut`, and one position of each other axis. The slices of the features are the tiles, and
# those of the examples cut each tile into blocks.
cdef struct Grid:
    int ndim
    int cut
    bint whole_examples  # For features: blocks must be row-major, whatever the layout.
    bint numbered  # For examples: their FEATURE strides count them, in C order.
    Py_ssize_t size
    Py_ssize_t slice_size
    Py_ssize_t slices
    # Separate columns of a frame have no stride. These are the bytes from the first to each.
    const Py_ssize_t* starts
    ShortAxis short_axis  # What `absorb_inner_axis` has made a part of the cut axis.
    Axis axes[MAX_AXES]

# One side of a block: its features, or its examples.
cdef struct Slice:
    Py_ssize_t index  # Its number among the slices of its grid.
    Py_ssize_t size
    Py_ssize_t offset[<int>ROLES]
    const Py_ssize_t* stride  # There is one for each Role.
    const ShortAxis* short_axis

ctypedef Slice Tile


cdef inline const Axis* cut_axis(const Grid* grid) noexcept nogil:
    return &grid.axes[grid.cut]


cdef inline const Axis* inner_axis(const Grid* grid) noexcept nogil:
    return &grid.axes[grid.ndim - 1]


cdef inline Py_ssize_t stride_of(const Axis* axis) noexcept nogil:
    """Return the magnitude of the axis' stride in the data."""
    return magnitude(axis.stride[<int>DATA])


cdef inline void insert_axis(Grid* grid, const Axis* axis) noexcept nogil:
    """Add an axis, and keep the axes sorted by their stride in the data, largest first."""
    cdef int i = grid.ndim
    while i and stride_of(&grid.axes[i - 1]) < stride_of(axis):
        grid.axes[i] = grid.axes[i - 1]
        i -= 1
    grid.axes[i] = axis[0]
    grid.ndim += 1
    grid.size *= axis.size


cdef inline bint continues(const Axis* outer, const Axis* inner) noexcept nogil:
    """Tell whether the two axes can be walked as one, in every array."""
    cdef int role
    for role in range(<int>ROLES):
        if outer.stride[role] != inner.stride[role] * inner.size:
            return False
    return True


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


cdef inline void choose_cut(Grid* grid) noexcept nogil:
    """Cut the innermost axis, unless it is short."""
    cdef Py_ssize_t size
    cdef int i
    grid.cut = grid.ndim - 1
    for i in range(grid.ndim - 2, -1, -1):
        size = grid.axes[grid.cut].size
        if size * grid.short_axis.length < SHORT_AXIS and size < grid.axes[i].size:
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
    grid.size = grid.short_axis.length = axis.size = 1
    for role in range(<int>ROLES):
        axis.stride[role] = grid.short_axis.jump[role] = 0
    grid.axes[0] = axis  # This stands in if every axis has length 1.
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
    choose_cut(grid)
    return 0


cdef inline void absorb_inner_axis(Grid* grid) noexcept nogil:
    """Make one axis of the innermost and another, and cut that. Otherwise a short innermost axis
    would give tiny blocks, or each of its positions would take a pass over memory."""
    cdef Axis inner = inner_axis(grid)[0]
    cdef int role
    grid.ndim -= 1
    grid.short_axis.length = inner.size
    choose_cut(grid)
    cdef Axis* both = &grid.axes[grid.cut]
    both.size *= inner.size
    for role in range(<int>ROLES):
        grid.short_axis.jump[role] = both.stride[role] - inner.size * inner.stride[role]
        both.stride[role] = inner.stride[role]


cdef inline void set_slice_size(Grid* grid, Py_ssize_t wanted) noexcept nogil:
    """Cut the grid into slices of about this size. A slice never ends within a short axis."""
    cdef Py_ssize_t size = cut_axis(grid).size, multiple = grid.short_axis.length
    grid.slice_size = max(1, min(wanted, size) // multiple) * multiple
    grid.slices = grid.size // size * ceil_div(size, grid.slice_size)


cdef inline Slice slice_of(const Grid* grid, Py_ssize_t index) noexcept nogil:
    """Return one of the grid's slices. They are counted with the innermost axis fastest."""
    cdef Slice result
    cdef const Axis* axis
    cdef Py_ssize_t steps, position
    cdef int i, role
    result.index, result.size = index, 0
    result.stride = &cut_axis(grid).stride[0]
    result.short_axis = &grid.short_axis
    for role in range(<int>ROLES):
        result.offset[role] = 0
    for i in range(grid.ndim - 1, -1, -1):
        axis = &grid.axes[i]
        position = index
        if i:  # The outermost axis needs no division.
            steps = ceil_div(axis.size, grid.slice_size) if i == grid.cut else axis.size
            index, position = index // steps, index % steps
        if i == grid.cut:
            position *= grid.slice_size
            result.size = min(grid.slice_size, axis.size - position)
        for role in range(<int>ROLES):
            result.offset[role] += (
                distance_to(position, axis.stride, &grid.short_axis, role) if i == grid.cut
                else position * axis.stride[role]
            )
    if grid.starts != NULL:
        result.offset[<int>DATA] = grid.starts[result.index]
    return result


cdef inline Py_ssize_t feature_at(const Tile* tile, Py_ssize_t j) noexcept nogil:
    """Return the column that the tile's feature j has in the tables."""
    return tile.offset[<int>FEATURE] + distance_to(j, tile.stride, tile.short_axis, FEATURE)


cdef inline bint in_table_order(const Tile* tile) noexcept nogil:
    """Tell whether the tile's features are adjacent in the tables too."""
    return tile.stride[<int>FEATURE] == 1 and tile.short_axis.jump[<int>FEATURE] == 0
