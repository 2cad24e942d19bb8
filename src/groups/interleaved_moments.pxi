# The moments of interleaved groups. The data is read in its own order, and each value is added to
# the cell of its group and feature; see cells.pxd.
cimport cython
from libc.stdint cimport int64_t, uint64_t, uintptr_t

from ..arrays.block cimport FEATURE, Block, BlockView
from ..arrays.grid cimport Tile, feature_at, slice_of
from ..arrays.plan cimport CACHED_GROUPS, Traversal, block_of, first_example, shorten
from ..runtime.job cimport MAX_TASKS
from ..runtime.memory cimport Memory
from ..runtime.platform cimport ceil_div, prefetch, real, split_at
from .cells cimport (
    GENERAL, ONLY_EXTREMES, ROUGH_MEANS, SHIFTED, UNSHIFTED, CellArrays, CellJob, Summation,
    add_value, stripes_for,
)

cdef enum:
    SHIFT_SAMPLE = 32  # examples of an average group that are enough to find its shifts
    MAX_THINNING = 8  # that sample has at least one example in so many

# Which of a block's examples a task takes, and where their cells are. Feature j of an example has
# cell code * group_step + first_cell + j * cell_step.
cdef struct Selection:
    const int64_t* codes  # from the block's first example on
    Py_ssize_t first_example
    Py_ssize_t example_step
    Py_ssize_t group_step
    Py_ssize_t first_cell
    Py_ssize_t cell_step
    uint64_t first_group  # the task takes `groups` of them, from this one on
    uint64_t groups
    bint prefetches  # the cells are too many for the cache


cdef inline bint is_selected(const Selection* selection, Py_ssize_t i) noexcept nogil:
    # The difference is unsigned, so one comparison tests both ends.
    return selection.codes[i * selection.example_step] - selection.first_group < selection.groups


cdef inline Py_ssize_t first_cell_of(const Selection* selection, Py_ssize_t i) noexcept nogil:
    return selection.codes[i * selection.example_step] * selection.group_step + selection.first_cell


cdef inline void add_examples(
    Summation summation, const CellArrays* arrays, const real* x, Py_ssize_t stride,
    Py_ssize_t examples, Py_ssize_t features, Selection selection,
) noexcept nogil:
    """Add the selected examples, which lie `stride` apart and have adjacent features."""
    cdef Py_ssize_t i, j, at, ahead, step = selection.cell_step
    for i in range(examples):
        ahead = i + EXAMPLES_AHEAD
        if selection.prefetches and ahead < examples and is_selected(&selection, ahead):
            at = first_cell_of(&selection, ahead)
            for j in range(features):
                prefetch(<uintptr_t>(arrays.cells + at + j * step))
            prefetch(<uintptr_t>(arrays.shifts + at))
            prefetch(<uintptr_t>(arrays.shifts + at + (features - 1) * step))
        if is_selected(&selection, i):
            at = first_cell_of(&selection, i)
            for j in range(features):
                add_value(
                    summation, arrays, at + j * step, x[i * stride + j],
                    example=selection.first_example + i * selection.example_step,
                )


cdef inline void add_block_as(
    Summation summation, const CellArrays* arrays, const real* x, Py_ssize_t stride,
    const Block* block, Selection selection,
) noexcept nogil:
    cdef Py_ssize_t j
    if block.row_major:
        add_examples(summation, arrays, x, stride, block.examples, block.features, selection)
        return
    for j in range(block.features):
        add_examples(summation, arrays, x + j * stride, 1, block.examples, 1, selection)
        selection.first_cell += selection.cell_step


cdef void add_block(
    Summation summation, CellArrays arrays, const real* x, BlockView view, const Block* block,
    Selection selection,
) noexcept nogil:
    """Call the copy of the loop that is compiled for this summation."""
    if summation == ONLY_EXTREMES:
        add_block_as(ONLY_EXTREMES, &arrays, x, view.stride, block, selection)
    elif summation == ROUGH_MEANS:
        add_block_as(ROUGH_MEANS, &arrays, x, view.stride, block, selection)
    elif summation == SHIFTED:
        add_block_as(SHIFTED, &arrays, x, view.stride, block, selection)
    else:
        add_block_as(GENERAL, &arrays, x, view.stride, block, selection)


@cython.final
cdef class GroupMomentsJob(CellJob):
    """Takes the moments of each group, from a piece that has a code for each example."""

    cdef LabelledJob reader  # it cuts the array into blocks and loads them, and is never run

    def __init__(self, piece, *, groups, sums):
        cdef LabelledJob reader = LabelledJob()
        reader.plan_groups(piece, groups, out=None)
        self.reader, self.groups = reader, groups
        self.size, self.threads = reader.size, reader.threads
        self.by_feature = groups <= CACHED_GROUPS and not reader.reading.row_major
        # If each feature's cells are adjacent, tiles can be tasks, and fewer stripes are needed.
        cdef Py_ssize_t tiles = reader.features.slices if self.by_feature else 1
        stripes = stripes_for(self.size // tiles, self.groups * reader.features.size // tiles)
        stripes = min(stripes, reader.reading.examples.slices)
        self.allocate(reader.features.size, stripes, piece.examples.weights, sums)
        self.tasks_per_stripe = max(
            ceil_div(self.threads, self.stripes), min(tiles, MAX_TASKS // self.stripes)
        )
        if self.summation == UNSHIFTED:  # Unlike sparse data, groups are often far from zero.
            self.summation = ROUGH_MEANS

    cdef int open_arrays(self, Memory data, Memory out) except -1:
        return self.reader.open_arrays(data, out)

    cdef void accumulate(
        self, const CellArrays* arrays, Py_ssize_t stripe, Py_ssize_t task, int worker
    ) noexcept nogil:
        """Add the task's share of a stripe: some of its tiles or, if those are few, some groups."""
        cdef const Traversal* walk = &self.reader.reading
        cdef Py_ssize_t index, at, blocks = walk.examples.slices, tasks = self.tasks_per_stripe
        cdef Py_ssize_t thinning = walk.examples.size // (SHIFT_SAMPLE * self.groups)
        cdef Range tiles = Range(0, self.reader.features.slices)
        cdef Selection selection
        cdef Tile tile
        cdef Block block
        cdef BlockView x
        selection.example_step = self.reader.example_step
        selection.group_step = self.reader.group_step
        selection.prefetches = self.cells > CACHED_COLUMNS and not self.by_feature
        selection.first_group, selection.groups = 0, self.groups
        if tiles.stop >= tasks:
            tiles = Range(split_at(tiles.stop, tasks, task), split_at(tiles.stop, tasks, task + 1))
        else:
            selection.first_group = split_at(self.groups, tasks, task)
            selection.groups = split_at(self.groups, tasks, task + 1) - selection.first_group
        for index in range(tiles.start, tiles.stop):
            tile = slice_of(&self.reader.features, index)
            selection.first_cell = feature_at(&tile, 0) * self.reader.feature_step
            selection.cell_step = tile.stride[<int>FEATURE] * self.reader.feature_step
            for at in range(
                split_at(blocks, self.stripes, stripe), split_at(blocks, self.stripes, stripe + 1)
            ):
                block = block_of(walk, &tile, at)
                selection.first_example = first_example(&block, &tile)
                selection.codes = &self.reader.codes[selection.first_example]
                if self.summation == ROUGH_MEANS and thinning > 1:
                    shorten(&block, ceil_div(block.examples, min(thinning, MAX_THINNING)))
                x = self.reader.load_valid(self.scratch_of(worker), &block)
                if x.is_float32:
                    add_block(self.summation, arrays[0], <float*>x.values, x, &block, selection)
                else:
                    add_block(self.summation, arrays[0], <double*>x.values, x, &block, selection)
