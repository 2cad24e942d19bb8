# The jobs for data whose examples each belong to a group. It has one example axis, and is read
# in its own order. Labels are numbers from 0, and a group's cells lie together.
cimport cython
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t, uint8_t, uintptr_t

from ..common.block cimport FEATURE, Block, BlockView, is_wide_integer
from ..common.formula cimport Formula, Mapping, formula_from, overflow_of
from ..common.parameters cimport PARAMETERS, ROUNDED
from ..common.platform cimport EXACT_INTEGERS, ceil_div, prefetch, real, share_start
from .arrays cimport _import_array, plain_table
from .cells cimport (
    AROUND_PIVOTS, AROUND_ZERO, ONLY_EXTREMES, ROUGH, WITH_CARE, CellJob, Extra, Round, Stripe,
    add_value, stripes_for,
)
from .dense cimport MAP_STRIPES, DenseJob, axis_bits
from .job cimport Scratch, new_results
from .lookup cimport LOOKED_UP, map_lanes, moved, take_parameters
from .plan cimport Piece, Traversal, block_of, feature_at, piece_of

cdef enum:
    ROWS_AHEAD = 16  # how early a group's cells are requested from memory
    CACHED_CELLS = 8192  # with more, a group's cells are visited together, as they are adjacent
    SAMPLED = 8  # with large groups, one example in this many is enough to find the pivots

# Which of a block's values a task takes, and where their cells are.
cdef struct Share:
    const int64_t* labels  # from the block's first example on
    Py_ssize_t first_example
    Py_ssize_t features  # of all tiles
    Py_ssize_t first_cell
    Py_ssize_t cell_step
    uint64_t first_group
    uint64_t groups
    bint far  # whether the cells are too many for the cache

_import_array()


cdef inline void tally_as(
    Round round, const Stripe* to, const real* x, BlockView view, const Block* block, Share share
) noexcept nogil:
    cdef Py_ssize_t _run, i, j, at
    cdef Py_ssize_t outer = 1 if block.across else block.features
    cdef Py_ssize_t inner = block.features if block.across else 1
    cdef Py_ssize_t step = view.stride if block.across else 1
    for _run in range(outer):
        for i in range(block.examples):
            if share.far and i + ROWS_AHEAD < block.examples:
                if share.labels[i + ROWS_AHEAD] - share.first_group < share.groups:
                    at = share.labels[i + ROWS_AHEAD] * share.features + share.first_cell
                    for j in range(inner):
                        prefetch(<uintptr_t>(to.cells + at + j * share.cell_step))
                    prefetch(<uintptr_t>(to.pivots + at))
                    prefetch(<uintptr_t>(to.pivots + at + (inner - 1) * share.cell_step))
            if share.labels[i] - share.first_group < share.groups:
                at = share.labels[i] * share.features + share.first_cell
                for j in range(inner):
                    add_value(
                        round, to, at + j * share.cell_step, x[i * step + j],
                        share.first_example + i,
                    )
        if not block.across:
            x += view.stride
            share.first_cell += share.cell_step


cdef void tally_values(
    Round round, Stripe to, const real* x, BlockView view, const Block* block, Share share
) noexcept nogil:
    if round == ONLY_EXTREMES:
        tally_as(ONLY_EXTREMES, &to, x, view, block, share)
    elif round == ROUGH:
        tally_as(ROUGH, &to, x, view, block, share)
    elif round == AROUND_PIVOTS:
        tally_as(AROUND_PIVOTS, &to, x, view, block, share)
    else:
        tally_as(WITH_CARE, &to, x, view, block, share)


@cython.final
cdef class GroupMomentsJob(CellJob):
    cdef const int64_t[::1] labels
    cdef Py_ssize_t groups

    def __init__(self, x, *, mask, weights, axes, labels, groups, sums, threads):
        self.features.whole_examples = groups * (x.size // len(labels)) > CACHED_CELLS
        self.plan(x, mask, None, None, axis_bits(axes), threads, True)
        self.labels, self.groups = labels, groups
        cdef Py_ssize_t cells = groups * self.features.size
        self.allocate(
            cells, min(stripes_for(self.size, cells), self.reading.examples.pieces),
            None if weights is None else plain_table(weights), sums,
            weights is not None or is_wide_integer(self.data),
        )
        self.parts = ceil_div(self.threads, self.stripes)
        self.round = ROUGH if self.round == AROUND_ZERO else self.round

    cdef void tally(
        self, Stripe* to, Py_ssize_t stripe, Py_ssize_t part, int worker
    ) noexcept nogil:
        cdef Py_ssize_t index, at, blocks = self.reading.examples.pieces
        cdef Py_ssize_t first = 0, last = self.features.pieces
        cdef Share share = Share(
            NULL, 0, self.features.size, 0, 0, 0, self.groups, self.cells > CACHED_CELLS
        )
        cdef Piece tile
        cdef Block block
        cdef BlockView x
        if last >= self.parts:
            first = share_start(last, self.parts, part)
            last = share_start(last, self.parts, part + 1)
        else:
            share.first_group = share_start(self.groups, self.parts, part)
            share.groups = share_start(self.groups, self.parts, part + 1) - share.first_group
        for index in range(first, last):
            tile = piece_of(&self.features, index)
            share.first_cell, share.cell_step = feature_at(&tile, 0), tile.stride[<int>FEATURE]
            for at in range(
                share_start(blocks, self.stripes, stripe),
                share_start(blocks, self.stripes, stripe + 1),
            ):
                block = block_of(&self.reading, &tile, at)
                share.first_example = at * self.reading.examples.span
                share.labels = &self.labels[share.first_example]
                if self.round == ROUGH and self.labels.shape[0] >= 32 * SAMPLED * self.groups:
                    shorten(&block, ceil_div(block.examples, SAMPLED))
                x = self.load_usable(self.scratch_of(worker), &block)
                if x.is_float32:
                    tally_values(self.round, to[0], <const float*>x.values, x, &block, share)
                else:
                    tally_values(self.round, to[0], <const double*>x.values, x, &block, share)
                if is_wide_integer(self.data):
                    self.measure_rounding(to, <const double*>x.values, &block, share)

    cdef void measure_rounding(
        self, Stripe* to, const double* x, const Block* block, Share share
    ) noexcept nogil:
        cdef Py_ssize_t line, position, i, j
        cdef Extra* extra
        cdef Block one
        for line in range(block.lines):
            for position in range(block.length):
                i, j = (line, position) if block.across else (position, line)
                if not fabs(x[line * block.length + position]) >= EXACT_INTEGERS:
                    continue
                if share.labels[i] - share.first_group < share.groups:
                    one = one_value(block, line, position)
                    extra = to.extras + share.labels[i] * share.features
                    extra += share.first_cell + j * share.cell_step
                    self.loops.widen_rounding_range(
                        self.data, NULL, &one, 0, &extra.rounding_low, &extra.rounding_high
                    )


cdef inline void shorten(Block* block, Py_ssize_t examples) noexcept nogil:
    block.examples = examples
    if block.across:
        block.lines = examples
    else:
        block.length = examples


cdef inline Block one_value(
    const Block* block, Py_ssize_t line, Py_ssize_t position
) noexcept nogil:
    cdef Block one = block[0]
    cdef int role
    for role in range(<int>FEATURE):
        one.offset[role] += line * block.line_stride[role] + position * block.step[role]
    one.examples = one.features = one.lines = one.length = 1
    return one


@cython.final
cdef class GroupTransformJob(DenseJob):
    """Looks up each value's parameters, and hands them to the dense loops as one line of lanes."""

    cdef const int64_t[::1] labels
    cdef const double[:, ::1] parameters
    cdef const uint8_t[:] constant  # a flag for each column of the parameters
    cdef Formula formula

    def __init__(self, x, *, mask, axes, labels, out, parameters, constant, formula, threads):
        self.features.whole_examples = parameters.shape[1] > CACHED_CELLS
        self.plan(x, mask, None, out, axis_bits(axes), threads, False)
        self.labels, self.parameters = labels, plain_table(parameters)
        if len(constant) != self.parameters.shape[1]:
            raise ValueError("expected a flag for each column of the parameters")
        self.constant = constant
        self.formula, self.results = formula_from(formula), new_results(self.features.size, False)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(MAP_STRIPES, self.features.pieces * self.writing.stripes)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef const Traversal* walk = &self.writing
        cdef Py_ssize_t at, blocks = walk.examples.pieces
        cdef const uint8_t* hidden = NULL
        cdef Block block
        cdef BlockView z
        for at in range(
            share_start(blocks, walk.stripes, stripe), share_start(blocks, walk.stripes, stripe + 1)
        ):
            block = block_of(walk, tile, at)
            if self.mask != NULL:
                hidden = self.loops.gather_mask(self.mask, &block, s.buffers.hidden)
            z = self.target(s, &block)
            self.map_block(
                s, tile, &block, self.load(s, walk, &block), z, hidden,
                &self.labels[at * walk.examples.span],
            )
            if not walk.direct_out:
                self.loops.scatter(self.out, &block, z, s.buffers.spare)

    cdef void map_block(
        self, Scratch* s, const Piece* tile, const Block* block, BlockView x, BlockView z,
        const uint8_t* hidden, const int64_t* labels,
    ) noexcept nogil:
        cdef bint packed = x.stride == z.stride == block.length
        cdef Py_ssize_t line, start, n, i, lines = 1 if packed else block.lines
        cdef Py_ssize_t length = block.lines * block.length // lines
        for line in range(lines):
            start = 0
            while start < length:
                n, i = min(<Py_ssize_t>LOOKED_UP, length - start), line * length + start
                self.look_up(&s.mapping, tile, block, labels, i, n)
                if self.may_round(&self.formula):
                    self.note_rounding(&s.mapping, tile, block, labels, i, n)
                map_lanes(
                    self.loops, s, &self.formula, overflow_of(self.out),
                    moved(x, line * x.stride + start), moved(z, line * z.stride + start),
                    hidden if hidden == NULL else hidden + i, n,
                )
                for i in range(n if s.events.any else 0):
                    self.results.note(s.events.bits[i], feature_at(tile, (
                        (start + i) % block.length if block.across
                        else line + (start + i) // block.length
                    )))
                start += n

    cdef void note_rounding(
        self, const Mapping* m, const Piece* tile, const Block* block, const int64_t* labels,
        Py_ssize_t first, Py_ssize_t n,
    ) noexcept nogil:
        """Note the features in which one of n values is visibly rounded. A constant cell has no
        scale to judge that by."""
        cdef Py_ssize_t i, line, position, feature, cell
        cdef Block one
        for i in range(n):
            if fabs(m.center[i]) < EXACT_INTEGERS:
                continue
            line, position = (first + i) // block.length, (first + i) % block.length
            feature = feature_at(tile, position if block.across else line)
            cell = labels[line if block.across else position] * self.features.size + feature
            one = one_value(block, line, position)
            if not self.constant[cell] and self.rounding_shows(&one, 0, m.center[i], m.scale[i]):
                self.results.note(1 << ROUNDED, feature)

    cdef void look_up(
        self, Mapping* m, const Piece* tile, const Block* block, const int64_t* labels,
        Py_ssize_t first, Py_ssize_t n,
    ) noexcept nogil:
        cdef Py_ssize_t line = first // block.length, position = first % block.length, done = 0
        cdef Py_ssize_t j, more, at, step = tile.stride[<int>FEATURE], width = self.features.size
        cdef const double* table = &self.parameters[0, feature_at(tile, 0)]
        cdef Py_ssize_t pitch = self.parameters.shape[1]
        cdef Mapping lanes = m[0]  # a copy, which the stores below cannot change
        cdef bint far = pitch > CACHED_CELLS
        while done < n:
            more = min(n - done, block.length - position)
            if block.across:
                if far and line + ROWS_AHEAD < block.lines:
                    at = labels[line + ROWS_AHEAD] * width
                    prefetch_parameters(table + at, pitch)
                    prefetch_parameters(table + at + (block.length - 1) * step, pitch)
                at = labels[line] * width + position * step
                for j in range(more):
                    take_parameters(&lanes, done + j, table + at + j * step, pitch)
            else:
                for j in range(more):
                    at = labels[position + j] * width + line * step
                    take_parameters(&lanes, done + j, table + at, pitch)
            line, position, done = line + 1, 0, done + more


cdef inline void prefetch_parameters(const double* column, Py_ssize_t pitch) noexcept nogil:
    cdef int row
    for row in range(<int>PARAMETERS):
        prefetch(<uintptr_t>(column + row * pitch))
