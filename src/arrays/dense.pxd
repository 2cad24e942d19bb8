from libc.stdint cimport uint64_t, uint8_t

from ..runtime.job cimport Job, Scratch
from ..runtime.loop_table cimport Loops
from ..runtime.numpy_api cimport ndarray
from ..scaling.formula cimport Formula, TileTransform
from .block cimport FEATURE, Block, BlockView, Operand
from .grid cimport Grid, Tile
from .plan cimport Traversal

cdef enum Phase:
    WHOLE_TILES  # A task is some tiles.
    MEASURE_STRIPES  # A task is one stripe of one tile.
    MERGE_STRIPES  # A task is one tile.
    TRANSFORM_STRIPES  # A task is one stripe of one tile.

cdef uint64_t axis_bits(axes) except? 0
cdef ndarray first_column_repeated(columns, Py_ssize_t[::1] starts)


cdef class DenseJob(Job):
    cdef tuple owners  # The arrays, which keep the operands' memory alive.
    cdef object columns  # The separate columns of a frame, if they are read where they lie.
    cdef Py_ssize_t[::1] column_starts  # The bytes from the first of those to each.
    cdef Operand operands[<int>FEATURE]
    cdef const Operand* data  # These four point to the operands, or are NULL.
    cdef const Operand* mask
    cdef const Operand* weights
    cdef const Operand* out
    cdef const Loops* loops
    cdef Grid features
    cdef Traversal reading, writing
    # A subclass sets these two before it plans.
    cdef bint by_groups  # The examples are numbered, and each side of a block has one stride.
    cdef bint takes_long_blocks  # Its loops can take a whole stripe as one block.
    cdef bint fits_cache  # The data is small enough to need no prefetching.
    cdef bint fused  # Each tile is fitted, and then transformed while it is in cache.
    cdef bint keeps_masked  # `out` is the data, so a masked value is right if it is left alone.
    cdef bint skips_gaps  # See `transform_between_gaps`.
    cdef Py_ssize_t first_tile, tiles  # The range of tiles that the striped phases work on.

    cdef int plan_piece(
        self, piece, ndarray weights, ndarray out, bint reads, Py_ssize_t widest=*,
        bint column_major=*,
    ) except -1
    cdef int plan(
        self, ndarray x, ndarray mask, ndarray weights, ndarray out, uint64_t axes, threads,
        bint reads, Py_ssize_t widest=*, bint column_major=*,
    ) except -1
    cdef void read_stripes(self) noexcept nogil
    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil
    cdef BlockView load(
        self, Scratch* scratch, const Traversal* walk, const Block* block
    ) noexcept nogil
    cdef const uint8_t* mask_of_examples(self, Scratch* scratch, const Block* block) noexcept nogil
    cdef const uint8_t* mask_of(self, Scratch* scratch, const Block* block) noexcept nogil
    cdef bint trim_masked(self, Scratch* scratch, Block* block) noexcept nogil
    cdef BlockView load_valid(self, Scratch* scratch, const Block* block) noexcept nogil
    cdef BlockView load_column_major(self, Scratch* scratch, const Block* block) noexcept nogil
    cdef BlockView output_view(
        self, Scratch* scratch, const Block* block, const Formula* formula
    ) noexcept nogil
    cdef void pace_prefetch(
        self, BlockView* x, const Tile* tile, const Block* block, bint writing
    ) noexcept nogil
    cdef void load_parameters(
        self, TileTransform* transform, const Tile* tile, const double[:, ::1] table,
        Py_ssize_t group,
    ) noexcept nogil
    cdef void prepare(
        self, TileTransform* transform, const Formula* formula, Py_ssize_t features,
        double largest_result,
    ) noexcept nogil
    cdef void transform_stripe(
        self, Scratch* scratch, const TileTransform* transform, const Tile* tile, Py_ssize_t stripe
    ) noexcept nogil
