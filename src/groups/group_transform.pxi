# Transforms each value by the parameters of its group and feature.
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memset

from ..arrays.block cimport FEATURE, Block, BlockView, advanced
from ..arrays.dense cimport TRANSFORM_STRIPES
from ..arrays.grid cimport Tile, feature_at
from ..arrays.plan cimport (
    LONG_ROW, LOOKED_UP_RUN, SHORT_RUN, Traversal, block_of, first_block, first_example, shorten,
)
from ..runtime.job cimport Scratch, new_results
from ..runtime.loop_table cimport Usage
from ..runtime.numpy_api cimport plain_table
from ..runtime.platform cimport BLOCK_LINES, prefetch
from ..scaling.formula cimport Formula, TileTransform, formula_from, overflow_of
from ..scaling.parameters cimport CENTER, HIGH_BOUND, LOW_BOUND, PARAMETERS, REMAINDER, SCALE
from .segment_transform cimport LOOKUP_SEGMENT, transform_segment

# A block to transform, and where it lies in the array.
cdef struct PlacedBlock:
    const Tile* tile
    Block block
    Py_ssize_t first_example
    Py_ssize_t run  # the one whose parameters were last looked up, if there are runs


cdef class GroupTransformJob(LabelledJob):
    """Looks up each value's parameters, a segment at a time; see segment_transform.pxd."""

    cdef const double[:, ::1] parameters
    cdef Formula formula

    def __init__(self, piece, *, parameters, formula, out):
        cdef Py_ssize_t rows = len(parameters)
        cdef Py_ssize_t groups = parameters.size // rows // piece.feature_count
        self.plan_groups(piece, groups, out)
        if self.feature_step > 1:
            parameters = parameters.reshape(rows, groups, -1).swapaxes(1, 2)
        self.parameters = plain_table(parameters).reshape(rows, -1)
        self.formula = formula_from(formula, rows)
        self.results = new_results(self.features.size, with_parameters=False)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(TRANSFORM_STRIPES, self.tiles * self.writing.stripes)

    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* scratch = self.scratch_of(worker)
        cdef const Traversal* walk = &self.writing
        cdef Py_ssize_t at
        cdef PlacedBlock placed
        cdef BlockView z
        placed.tile = tile
        for at in range(first_block(walk, stripe), first_block(walk, stripe + 1)):
            placed.block = block_of(walk, tile, at)
            placed.first_example = first_example(&placed.block, tile)
            z = self.output_view(scratch, &placed.block, &self.formula)
            self.transform_groups(scratch, &placed, self.load(scratch, walk, &placed.block), z)
            if not walk.direct_out:
                self.loops.scatter(self.out, &placed.block, z, scratch.buffers.spare)

    cdef void transform_groups(
        self, Scratch* scratch, PlacedBlock* placed, BlockView x, BlockView z
    ) noexcept nogil:
        """Transform a block from x into z. Lines without gaps between them are taken as one."""
        cdef const Block* block = &placed.block
        cdef const uint8_t* mask = self.mask_of(scratch, block)
        if block.row_major and block.length >= LONG_ROW and block.lines <= BLOCK_LINES:
            self.transform_long_rows(scratch, placed, x, z, mask)
            return
        cdef Py_ssize_t lines = 1 if x.stride == z.stride == block.length else block.lines
        cdef Py_ssize_t line, start, first, size, i, length = block.lines * block.length // lines
        for line in range(lines):
            start = 0
            while start < length:
                first = line * length + start
                size = min(<Py_ssize_t>LOOKUP_SEGMENT, length - start)
                self.look_up(&scratch.transform, placed, first, size)
                transform_segment(
                    scratch, &self.formula, advanced(x, line * x.stride + start),
                    advanced(z, line * z.stride + start), mask if mask == NULL else mask + first,
                    size, overflow_of(self.out),
                )
                if scratch.events.any:
                    for i in range(size):
                        self.results.note(scratch.events.bits[i], feature_of(placed, first + i))
                start += size

    @cython.final
    cdef void transform_long_rows(
        self, Scratch* scratch, const PlacedBlock* placed, BlockView x, BlockView z,
        const uint8_t* mask,
    ) noexcept nogil:
        """Prepare each group's parameters once, and transform all its rows in the block by them."""
        cdef const int64_t* codes = &self.codes[placed.first_example]
        cdef Py_ssize_t first, line, lines = placed.block.lines, step = self.example_step
        cdef bint is_done[BLOCK_LINES]
        cdef Block row = placed.block
        shorten(&row, 1)
        memset(is_done, 0, sizeof(is_done))
        scratch.events.any = False
        for first in range(lines):
            if is_done[first]:
                continue
            self.prepare_group(scratch, placed.tile, codes[first * step], 1, reused=False)
            for line in range(first, lines):
                if codes[line * step] == codes[first * step]:
                    is_done[line] = True
                    self.loops.transform_block(
                        &scratch.transform, &scratch.events, from_example(x, &row, line),
                        from_example(z, &row, line),
                        mask if mask == NULL else mask + line * row.length, &row, 1,
                        &scratch.buffers,
                    )
        self.note_events(scratch, placed.tile)

    @cython.final
    cdef void prepare_group(
        self, Scratch* scratch, const Tile* tile, Py_ssize_t group, Py_ssize_t joined_rows,
        bint reused,
    ) noexcept nogil:
        """Make the scratch's transform that of a tile in one group."""
        self.load_parameters(&scratch.transform, tile, self.parameters, group)
        self.loops.prepare_transform(&scratch.transform, &self.formula, Usage(
            features=tile.size, joined_rows=joined_rows, overflow=overflow_of(self.out),
            from_float32=self.writing.is_float32, largest_result=INFINITY, reused=reused,
        ))

    @cython.final
    cdef void note_events(self, const Scratch* scratch, const Tile* tile) noexcept nogil:
        cdef Py_ssize_t j
        if scratch.events.any:
            for j in range(tile.size):
                self.results.note(scratch.events.bits[j], feature_at(tile, j))

    @cython.final
    cdef void look_up(
        self, const TileTransform* transform, PlacedBlock* placed, Py_ssize_t first, Py_ssize_t size
    ) noexcept nogil:
        """Fill the transform's lanes with the parameters of the block's values from `first` on."""
        cdef const Block* block = &placed.block
        cdef Py_ssize_t line = first // block.length, position = first % block.length, lane = 0
        cdef Py_ssize_t j, count, at, pitch = self.parameters.shape[1]
        cdef Py_ssize_t first_column = feature_at(placed.tile, 0) * self.feature_step
        cdef const double* table = &self.parameters[0, first_column]
        cdef const int64_t* codes = &self.codes[0]
        # These are local copies, which the compiler knows that the stores below cannot change.
        cdef TileTransform lanes = transform[0]
        cdef Py_ssize_t example_step = self.example_step, group_step = self.group_step
        cdef Py_ssize_t step = placed.tile.stride[<int>FEATURE] * self.feature_step
        cdef bint has_runs = self.run_starts is not None, has_bounds = self.formula.winsorizes
        if not has_runs:
            codes += placed.first_example
        while lane < size:
            count = min(size - lane, block.length - position)
            if has_runs:
                self.look_up_runs(transform, lane, placed, table + line * step, position, count)
            elif block.row_major:
                if pitch > CACHED_COLUMNS and line + EXAMPLES_AHEAD < block.lines:
                    at = codes[(line + EXAMPLES_AHEAD) * example_step] * group_step
                    prefetch_parameters(table + at, pitch)
                    prefetch_parameters(table + at + (block.length - 1) * step, pitch)
                at = codes[line * example_step] * group_step + position * step
                for j in range(count):
                    copy_to_lane(&lanes, lane + j, table + at + j * step, pitch, has_bounds)
            else:
                for j in range(count):
                    at = codes[(position + j) * example_step] * group_step + line * step
                    copy_to_lane(&lanes, lane + j, table + at, pitch, has_bounds)
            lane += count
            line, position = line + 1, 0

    @cython.final
    cdef void look_up_runs(
        self, const TileTransform* transform, Py_ssize_t lane, PlacedBlock* placed,
        const double* column, Py_ssize_t position, Py_ssize_t count,
    ) noexcept nogil:
        """Fill `count` lanes for one feature's examples, from a position in the block's line on.
        `column` has that feature's parameters in the first group."""
        cdef Py_ssize_t first = placed.first_example + position
        cdef Py_ssize_t run = placed.run if position else self.run_of(first)
        cdef Range overlap
        while True:
            overlap = self.overlap(run, Range(first, first + count))
            self.loops.repeat_parameters(
                transform, lane + overlap.start, lane + overlap.stop,
                column + self.codes[run] * self.group_step, self.parameters.shape[1],
                self.formula.winsorizes,
            )
            if overlap.stop == count:
                break
            run += 1
        placed.run = run


@cython.final
cdef class RunTransformJob(GroupTransformJob):
    """Transforms a piece that has a code for each run, and no mask."""

    cdef void transform_groups(
        self, Scratch* scratch, PlacedBlock* placed, BlockView x, BlockView z
    ) noexcept nogil:
        """Transform a run at a time, unless the runs are too short to repay setting each up."""
        cdef const Block* block = &placed.block
        cdef bint has_short_runs = self.writing.examples.size <= LOOKED_UP_RUN * self.codes.shape[0]
        if has_short_runs and not block.row_major:
            GroupTransformJob.transform_groups(self, scratch, placed, x, z)
            return
        cdef const Tile* tile = placed.tile
        cdef Range examples = Range(placed.first_example, placed.first_example + block.examples)
        cdef Range overlap
        cdef Py_ssize_t run, length, joined_rows
        cdef Block part = block[0]
        scratch.events.any = False
        for run in range(self.run_of(examples.start), self.run_of(examples.stop - 1) + 1):
            length = self.run_starts[run + 1] - self.run_starts[run]
            joined_rows = joined_rows_for(&self.writing, tile, length)
            self.prepare_group(
                scratch, tile, self.codes[run], joined_rows, reused=length * tile.size > SHORT_RUN
            )
            overlap = self.overlap(run, examples)
            shorten(&part, overlap.stop - overlap.start)
            self.loops.transform_block(
                &scratch.transform, &scratch.events, from_example(x, block, overlap.start),
                from_example(z, block, overlap.start), NULL, &part, joined_rows, &scratch.buffers,
            )
        self.note_events(scratch, tile)


cdef inline Py_ssize_t feature_of(const PlacedBlock* placed, Py_ssize_t i) noexcept nogil:
    """Return the feature of a block's ith value, counting line after line."""
    cdef Py_ssize_t length = placed.block.length
    return feature_at(placed.tile, i % length if placed.block.row_major else i // length)


cdef inline void copy_to_lane(
    TileTransform* lanes, Py_ssize_t lane, const double* column, Py_ssize_t pitch, bint has_bounds
) noexcept nogil:
    lanes.center[lane] = column[<int>CENTER * pitch]
    lanes.remainder[lane] = column[<int>REMAINDER * pitch]
    lanes.scale[lane] = column[<int>SCALE * pitch]
    if has_bounds:
        lanes.low[lane] = column[<int>LOW_BOUND * pitch]
        lanes.high[lane] = column[<int>HIGH_BOUND * pitch]


cdef inline void prefetch_parameters(const double* column, Py_ssize_t pitch) noexcept nogil:
    cdef int row
    for row in range(<int>PARAMETERS):
        prefetch(<uintptr_t>(column + row * pitch))
