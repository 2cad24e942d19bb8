# The jobs for data whose examples each belong to a group. It is read in its own order. Labels
# are numbers from 0, one for each example in C order. A table has one group's cells together.
cimport cython
from libc.stdint cimport int64_t, uint64_t, uint8_t, uintptr_t

from ..arrays.block cimport FEATURE, Block, BlockView, advanced
from ..arrays.dense cimport TRANSFORM_STRIPES, DenseJob
from ..arrays.grid cimport Tile, cut_axis, feature_at, span_of
from ..arrays.plan cimport CACHED_GROUPS, Traversal, block_of, first_example, shorten
from ..runtime.job cimport MAX_TASKS, Scratch, new_results
from ..runtime.numpy_api cimport _import_array, plain_table
from ..runtime.platform cimport ceil_div, prefetch, real, split_at
from ..scaling.formula cimport Formula, TileTransform, formula_from, overflow_of
from ..scaling.parameters cimport CENTER, HIGH_BOUND, LOW_BOUND, PARAMETERS, REMAINDER, SCALE
from .cells cimport (
    ONLY_EXTREMES, ROUGH, SHIFTED, UNSHIFTED, WITH_CARE, CellJob, Round, Targets, add_value,
    stripes_for,
)
from .lookup cimport LOOKUP_SEGMENT, LookedUp, map_looked_up

cdef enum:
    EXAMPLES_AHEAD = 16  # how early an example's cells are requested from memory
    CACHED_CELLS = 8192  # more than these do not stay in cache
    SAMPLE = 32  # examples of an average group that are enough to find its shifts
    SAMPLED = 8  # but at least one example in this many is taken

# Which of a block's values a task takes, and where their cells are. Feature j of an example has
# cell label * group_step + first_cell + j * cell_step.
cdef struct Selection:
    const int64_t* labels  # from the block's first example on
    Py_ssize_t first_example
    Py_ssize_t example_step  # from one of the block's examples to the next
    Py_ssize_t group_step
    Py_ssize_t first_cell
    Py_ssize_t cell_step
    uint64_t first_group  # the task takes `groups` of them, from this one on
    uint64_t groups
    bint far  # whether the cells are too many for the cache

# A block to transform, and where it lies in the array.
cdef struct PlacedBlock:
    const Tile* tile
    Block block
    const int64_t* labels  # as in Selection
    Py_ssize_t example_step

_import_array()


cdef inline bint takes(const Selection* own, Py_ssize_t example) noexcept nogil:
    # Unsigned, so it tests both ends.
    return own.labels[example * own.example_step] - own.first_group < own.groups


cdef inline Py_ssize_t first_cell_of(const Selection* own, Py_ssize_t example) noexcept nogil:
    return own.labels[example * own.example_step] * own.group_step + own.first_cell


cdef inline void accumulate_across(
    Round round, const Targets* to, const real* x, BlockView view, const Block* block, Selection own
) noexcept nogil:
    cdef Py_ssize_t i, j, at, n = block.features, examples = block.examples
    for i in range(examples):
        # 1.7x as fast on 50,000 groups of 10 features.
        if own.far and i + EXAMPLES_AHEAD < examples and takes(&own, i + EXAMPLES_AHEAD):
            at = first_cell_of(&own, i + EXAMPLES_AHEAD)
            for j in range(n):
                prefetch(<uintptr_t>(to.cells + at + j * own.cell_step))
            prefetch(<uintptr_t>(to.shifts + at))
            prefetch(<uintptr_t>(to.shifts + at + (n - 1) * own.cell_step))
        if takes(&own, i):
            at = first_cell_of(&own, i)
            for j in range(n):
                add_value(
                    round, to, at + j * own.cell_step, x[i * view.stride + j],
                    example=own.first_example + i * own.example_step,
                )


cdef inline void accumulate_along(
    Round round, const Targets* to, const real* x, Py_ssize_t n, Selection own
) noexcept nogil:
    """One feature's values."""
    cdef Py_ssize_t i, at
    for i in range(n):
        if own.far and i + EXAMPLES_AHEAD < n and takes(&own, i + EXAMPLES_AHEAD):
            at = first_cell_of(&own, i + EXAMPLES_AHEAD)
            prefetch(<uintptr_t>(to.cells + at))
            prefetch(<uintptr_t>(to.shifts + at))
        if takes(&own, i):
            add_value(
                round, to, first_cell_of(&own, i), x[i],
                example=own.first_example + i * own.example_step,
            )


cdef inline void accumulate_as(
    Round round, const Targets* to, const real* x, BlockView view, const Block* block, Selection own
) noexcept nogil:
    cdef Py_ssize_t j
    if block.across:
        accumulate_across(round, to, x, view, block, own)
        return
    for j in range(block.features):
        accumulate_along(round, to, x + j * view.stride, block.examples, own)
        own.first_cell += own.cell_step


cdef void accumulate_values(
    Round round, Targets to, const real* x, BlockView view, const Block* block, Selection own
) noexcept nogil:
    if round == ONLY_EXTREMES:
        accumulate_as(ONLY_EXTREMES, &to, x, view, block, own)
    elif round == ROUGH:
        accumulate_as(ROUGH, &to, x, view, block, own)
    elif round == SHIFTED:
        accumulate_as(SHIFTED, &to, x, view, block, own)
    else:
        accumulate_as(WITH_CARE, &to, x, view, block, own)


@cython.final
cdef class GroupMomentsJob(CellJob):
    """Its table has the features of the first group, then those of the next."""

    cdef const int64_t[::1] labels
    cdef Py_ssize_t groups

    def __init__(self, piece, *, groups, sums):
        weights = piece.examples.weights
        # An example's cells are adjacent, so with many groups, visit them together in any layout.
        self.features.whole_examples = groups > CACHED_GROUPS
        self.by_groups = True
        self.plan_piece(piece, weights=None, out=None, reads=True)
        self.labels, self.groups = piece.examples.labels.codes, groups
        cdef Py_ssize_t cells = groups * self.features.size
        # Along a feature, its cells had better lie together. Its tile is then a task of its own.
        cdef bint by_feature = groups <= CACHED_GROUPS and not self.reading.across
        cdef Py_ssize_t tiles = self.features.spans if by_feature else 1
        cdef Py_ssize_t stripes = stripes_for(self.size // tiles, cells // tiles)
        self.allocate(cells, min(stripes, self.reading.examples.spans), weights, sums)
        self.feature_step = groups if by_feature else 1
        self.tasks_per_stripe = max(
            ceil_div(self.threads, self.stripes), min(tiles, MAX_TASKS // self.stripes)
        )
        self.round = ROUGH if self.round == UNSHIFTED else self.round

    cdef void accumulate(
        self, const Targets* to, Py_ssize_t stripe, Py_ssize_t task, int worker
    ) noexcept nogil:
        """A stripe's tasks each take some of the tiles; or, if those are few, of the groups."""
        cdef Py_ssize_t index, at, blocks = self.reading.examples.spans
        cdef Py_ssize_t first = 0, last = self.features.spans, tasks = self.tasks_per_stripe
        cdef Py_ssize_t sampled = min(self.labels.shape[0] // (SAMPLE * self.groups), SAMPLED)
        cdef Selection own
        cdef Tile tile
        cdef Block block
        cdef BlockView x
        own.group_step = self.features.size if self.feature_step == 1 else 1
        own.far = self.cells > CACHED_CELLS and self.feature_step == 1
        own.first_group, own.groups = 0, self.groups
        own.example_step = cut_axis(&self.reading.examples).stride[<int>FEATURE]
        if last >= tasks:
            first, last = split_at(last, tasks, task), split_at(last, tasks, task + 1)
        else:
            own.first_group = split_at(self.groups, tasks, task)
            own.groups = split_at(self.groups, tasks, task + 1) - own.first_group
        for index in range(first, last):
            tile = span_of(&self.features, index)
            own.first_cell = feature_at(&tile, 0) * self.feature_step
            own.cell_step = tile.stride[<int>FEATURE] * self.feature_step
            for at in range(
                split_at(blocks, self.stripes, stripe), split_at(blocks, self.stripes, stripe + 1)
            ):
                block = block_of(&self.reading, &tile, at)
                own.first_example = first_example(&block, &tile)
                own.labels = &self.labels[own.first_example]
                if self.round == ROUGH and sampled > 1:
                    shorten(&block, ceil_div(block.examples, sampled))
                x = self.load_valid(self.scratch_of(worker), &block)
                if x.is_float32:
                    accumulate_values(self.round, to[0], <const float*>x.values, x, &block, own)
                else:
                    accumulate_values(self.round, to[0], <const double*>x.values, x, &block, own)


@cython.final
cdef class GroupTransformJob(DenseJob):
    """Transforms each value by the parameters of its cell; see lookup.pxd."""

    cdef const int64_t[::1] labels
    cdef const double[:, ::1] parameters  # a column for each cell
    cdef Formula formula
    cdef Py_ssize_t group_step, feature_step  # from one of its columns to the next

    def __init__(self, piece, *, parameters, formula, out):
        cdef Py_ssize_t rows = len(parameters)
        cdef Py_ssize_t groups = parameters.size // rows // piece.feature_count
        # The choices are those of the moments. This is 2x as fast on 200,000 groups of 10
        # features in Fortran order.
        self.features.whole_examples = groups > CACHED_GROUPS
        self.by_groups = True
        self.plan_piece(piece, weights=None, out=out, reads=False)
        self.labels = piece.examples.labels.codes
        self.group_step, self.feature_step = self.features.size, 1
        if groups <= CACHED_GROUPS and not self.writing.across:
            self.group_step, self.feature_step = 1, groups
            parameters = parameters.reshape(rows, groups, -1).swapaxes(1, 2)
        self.parameters = plain_table(parameters).reshape(rows, -1)
        self.formula = formula_from(formula, rows)
        self.results = new_results(self.features.size, with_parameters=False)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(TRANSFORM_STRIPES, self.features.spans * self.writing.stripes)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef const Traversal* walk = &self.writing
        cdef Py_ssize_t at, blocks = walk.examples.spans
        cdef const uint8_t* mask
        cdef PlacedBlock place
        cdef BlockView z
        place.tile, place.example_step = tile, cut_axis(&walk.examples).stride[<int>FEATURE]
        for at in range(
            split_at(blocks, walk.stripes, stripe), split_at(blocks, walk.stripes, stripe + 1)
        ):
            place.block = block_of(walk, tile, at)
            place.labels = &self.labels[first_example(&place.block, tile)]
            mask, z = self.mask_of(s, &place.block), self.target(s, &place.block, &self.formula)
            self.transform_block(s, &place, self.load(s, walk, &place.block), z, mask)
            if not walk.direct_out:
                self.loops.scatter(self.out, &place.block, z, s.buffers.spare)

    cdef void transform_block(
        self, Scratch* s, const PlacedBlock* place, BlockView x, BlockView z, const uint8_t* mask
    ) noexcept nogil:
        """A segment at a time. Lines without gaps between them are taken as one."""
        cdef bint packed = x.stride == z.stride == place.block.length
        cdef Py_ssize_t line, start, first, i, lines = 1 if packed else place.block.lines
        cdef Py_ssize_t length = place.block.lines * place.block.length // lines
        cdef LookedUp segment
        segment.overflow = overflow_of(self.out)
        for line in range(lines):
            start = 0
            while start < length:
                first = line * length + start
                segment.size = min(<Py_ssize_t>LOOKUP_SEGMENT, length - start)
                segment.x = advanced(x, line * x.stride + start)
                segment.z = advanced(z, line * z.stride + start)
                segment.mask = mask if mask == NULL else mask + first
                self.look_up(&s.transform, place, first, segment.size)
                map_looked_up(s, &self.formula, &segment)
                if s.events.any:
                    for i in range(segment.size):
                        self.results.note(s.events.bits[i], feature_of(place, first + i))
                start += segment.size

    cdef void look_up(
        self, TileTransform* m, const PlacedBlock* place, Py_ssize_t first, Py_ssize_t n
    ) noexcept nogil:
        """Copy the parameters of n values, from the block's `first` on, to the transform's lanes."""
        cdef const Block* block = &place.block
        cdef Py_ssize_t line = first // block.length, position = first % block.length, done = 0
        cdef Py_ssize_t j, more, at, width = self.group_step
        cdef Py_ssize_t step = place.tile.stride[<int>FEATURE] * self.feature_step
        cdef Py_ssize_t pitch = self.parameters.shape[1]
        cdef const int64_t* labels = place.labels
        cdef Py_ssize_t onward = place.example_step
        cdef Py_ssize_t first_column = feature_at(place.tile, 0) * self.feature_step
        cdef const double* table = &self.parameters[0, first_column]
        cdef TileTransform lanes = m[0]  # a copy, which the stores below cannot change
        cdef bint far = pitch > CACHED_CELLS, clamps = self.formula.clamps
        while done < n:
            more = min(n - done, block.length - position)
            if block.across:
                if far and line + EXAMPLES_AHEAD < block.lines:  # 2x as fast on 50,000 groups of 10
                    at = labels[(line + EXAMPLES_AHEAD) * onward] * width
                    prefetch_parameters(table + at, pitch)
                    prefetch_parameters(table + at + (block.length - 1) * step, pitch)
                at = labels[line * onward] * width + position * step
                for j in range(more):
                    take_parameters(&lanes, done + j, table + at + j * step, pitch, clamps)
            else:
                for j in range(more):
                    at = labels[(position + j) * onward] * width + line * step
                    take_parameters(&lanes, done + j, table + at, pitch, clamps)
            line, position, done = line + 1, 0, done + more


cdef inline Py_ssize_t feature_of(const PlacedBlock* place, Py_ssize_t i) noexcept nogil:
    """The feature of a block's ith value, counting line after line."""
    cdef Py_ssize_t length = place.block.length
    return feature_at(place.tile, i % length if place.block.across else i // length)


cdef inline void take_parameters(
    TileTransform* m, Py_ssize_t lane, const double* column, Py_ssize_t pitch, bint clamps
) noexcept nogil:
    m.center[lane], m.remainder[lane] = column[<int>CENTER * pitch], column[<int>REMAINDER * pitch]
    m.scale[lane] = column[<int>SCALE * pitch]
    if clamps:
        m.low[lane], m.high[lane] = column[<int>LOW_BOUND * pitch], column[<int>HIGH_BOUND * pitch]


cdef inline void prefetch_parameters(const double* column, Py_ssize_t pitch) noexcept nogil:
    cdef int row
    for row in range(<int>PARAMETERS):
        prefetch(<uintptr_t>(column + row * pitch))
