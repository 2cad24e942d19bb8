from libc.stdint cimport uint64_t, uint8_t

from ..runtime.job cimport Job, Scratch
from ..runtime.loop_table cimport Loops
from ..runtime.numpy_api cimport ndarray
from ..scaling.formula cimport Formula, TileTransform
from .block cimport FEATURE, Block, BlockView, Operand
from .grid cimport Grid, Tile
from .plan cimport Traversal

cdef enum Phase:
    WHOLE_TILES  # a task is some tiles
    MEASURE_STRIPES  # a task is one stripe of one tile
    MERGE_STRIPES  # a task is one tile
    TRANSFORM_STRIPES  # a task is one stripe of one tile

cdef uint64_t axis_bits(axes) except? 0
cdef ndarray first_column_repeated(columns, Py_ssize_t[::1] starts)


cdef class DenseJob(Job):
    cdef tuple owners  # of the operands' memory
    cdef object columns  # these too, if the data is Columns; see `take_columns`
    cdef Py_ssize_t[::1] starts
    cdef Operand operands[<int>FEATURE]
    cdef const Operand* data  # these point to the operands, or are NULL
    cdef const Operand* mask
    cdef const Operand* weights
    cdef const Operand* out
    cdef const Loops* loops
    cdef Grid features
    cdef Traversal reading, writing
    # Set before the plan. Examples are then numbered, and each side of a block has one stride.
    cdef bint by_groups
    cdef bint by_streams  # set before the plan too: the job takes blocks of any length
    cdef bint fits_cache  # its data is small enough to need no prefetching
    cdef bint fused  # each tile is fitted, then transformed while it is in cache
    cdef bint keeps_masked  # `out` is the data, so a masked value is right if it is left alone
    cdef bint skips_gaps  # see `transform_between_gaps`
    cdef Py_ssize_t first_tile, tiles  # those that the striped phases work on

    cdef int plan_piece(
        self, piece, ndarray weights, ndarray out, bint reads, Py_ssize_t widest=*, bint along=*
    ) except -1
    cdef ndarray take_columns(self, columns, uint64_t axes)
    cdef int plan(
        self, ndarray x, ndarray mask, ndarray weights, ndarray out, uint64_t axes, threads,
        bint reads, Py_ssize_t widest=*, bint along=*,
    ) except -1
    cdef void read_stripes(self) noexcept nogil
    cdef void do_tile(self, const Tile* tile, Py_ssize_t stripe, int worker) noexcept nogil
    cdef BlockView load(self, Scratch* s, const Traversal* walk, const Block* block) noexcept nogil
    cdef const uint8_t* mask_of_examples(self, Scratch* s, const Block* block) noexcept nogil
    cdef const uint8_t* mask_of(self, Scratch* s, const Block* block) noexcept nogil
    cdef bint trim_masked(self, Scratch* s, Block* block) noexcept nogil
    cdef BlockView load_valid(self, Scratch* s, const Block* block) noexcept nogil
    cdef BlockView load_along(self, Scratch* s, const Block* block) noexcept nogil
    cdef BlockView target(
        self, Scratch* s, const Block* block, const Formula* formula
    ) noexcept nogil
    cdef void pace(
        self, BlockView* x, const Tile* tile, const Block* block, bint writing
    ) noexcept nogil
    cdef void load_parameters(
        self, TileTransform* transform, const Tile* tile, const double[:, ::1] table, Py_ssize_t group
    ) noexcept nogil
    cdef void prepare(
        self, TileTransform* m, const Formula* formula, Py_ssize_t features, double largest_result
    ) noexcept nogil
    cdef bint transform_between_gaps(
        self, Scratch* s, const TileTransform* m, const Block* block
    ) noexcept nogil
    cdef void transform_stripe(
        self, Scratch* s, const TileTransform* m, const Tile* tile, Py_ssize_t stripe
    ) noexcept nogil
