# The jobs call the loops through a table of pointers, into the build that this CPU runs.
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t, uint8_t

from ..arrays.block cimport Block, BlockView, Buffers, Operand
from ..scaling.accumulator cimport Accumulator
from ..scaling.formula cimport Events, Formula, TileTransform
from ..scaling.moments cimport Moments
from ..scaling.parameters cimport FitSpec
from ..sklearn.curves cimport Curve, Knots, Side
from ..windows.panes cimport Panes, Step, Window
from .platform cimport BLOCK_LINES, choose_by_bits, is_safe

# The sizes at which the loops change their route.
cdef enum:
    BRACKETS = 5
    SIFT_SEGMENT = 1024
    CONVERTED_AT_ONCE = 512  # So many values are converted between two rounds of prefetches.
    COPIED_AT_ONCE = 64  # So many items of one line are copied before those of the next.
    MIN_LINE = 128  # Shorter lines are copied together before they are converted.
    LINES_AT_ONCE = 4  # So many lines are added to the norms of their rows together.
    VECTORS_AT_ONCE = 4  # A transform takes one from each of so many rows, or all from one row.
    # The next four limit the additions to a sum that go uncompensated. With more of them, equal
    # values that all round the same way could break the error bound.
    SUM_STREAMS = 8  # The rows in a step of the sums, where each column is a feature.
    CARRIED_STEPS = 8  # After so many such steps, the sums are carried with compensation.
    ROW_STEP = 16  # The values in a step, which is two vectors, where each row is a feature.
    CARRIED_VALUES = 128  # After so many values of such a row, its sums are carried.
    ROWS_PER_SAMPLED = 32  # A rough mean comes from one row in so many, within the next two limits.
    SMALLEST_SAMPLE = 16
    LARGEST_SAMPLE = 128
    ALIGNED_ROW = 256  # From this length on, a row's results are stored in whole cache lines.
    MIN_BYTE_LINE = 4 * BLOCK_LINES  # From this length on, uint8 is summed as integers.

# What `prepare_transform` must know of the values that a transform is for.
cdef struct Usage:
    Py_ssize_t features
    Py_ssize_t joined_rows  # So many short rows are read as one.
    double overflow  # The least magnitude that the result's type cannot hold.
    bint from_float32
    double largest_result  # A bound on the magnitude, which is infinite if none is known.
    bint reused  # The parameters serve more than two examples.

# Some adjacent values of one feature, compared with the ranges that bracket its quantiles.
cdef struct Sifted "Sifted":
    int valid
    int infinities
    int below[BRACKETS]
    Py_ssize_t sizes[BRACKETS]
    bint may_touch[BRACKETS]  # It is false only if none of those within equals an end.
    double within[BRACKETS][SIFT_SEGMENT]  # The ends are included.

# How a feature's values become numbers within [-1, 1]: they are clipped, moved by the shift, and
# multiplied twice by the unit. That is a power of two, whose square float64 might not hold.
cdef struct Winsorizing:
    double low
    double high
    double shift
    double unit

# A feature's exact sums of those numbers and of their squares, each in fixed point: four limbs,
# the least first, of which the last counts units of 2**-LIMB_BITS.
cdef enum FixedSum:
    LIMB_BITS = 24
    LIMBS = 4
    FIXED_COUNT = 0
    FIXED_SUM = 1
    FIXED_SQUARES = FIXED_SUM + LIMBS
    FIXED_SUMS = FIXED_SQUARES + LIMBS

# What `Normalizer` divides a row by.
cdef enum Norm:
    L1
    L2
    LARGEST

# Rows of values. They are the lines of a view, unless they lie `across` those; or, in a sparse
# matrix, they go from each of the `starts` to the next.
cdef struct Rows:
    Py_ssize_t count
    Py_ssize_t length
    bint across
    const int64_t* starts

# Each is described where it is defined, in the folder that is named above it.
cdef struct Loops:
    # quantiles/
    void (*sift)(
        Sifted* found, BlockView x, int n, const double* bounds, int brackets
    ) noexcept nogil
    void (*take_deviations)(
        double* to, BlockView x, Py_ssize_t n, double center, double remainder
    ) noexcept nogil
    double (*value_at_rank)(const double* values, int rank) noexcept nogil
    Py_ssize_t (*partition)(double* values, Py_ssize_t n, double pivot) noexcept nogil
    Py_ssize_t (*keep_valid)(
        const void* x, bint is_float32, Py_ssize_t n, double* kept, double* infinities
    ) noexcept nogil
    void (*add_winsorized)(
        int64_t* sums, BlockView x, Py_ssize_t n, const Winsorizing* limits
    ) noexcept nogil
    # arrays/
    void (*gather)(
        const Operand* source, const Block* block, BlockView buffer, void* spare
    ) noexcept nogil
    void (*scatter)(
        const Operand* target, const Block* block, BlockView buffer, void* spare
    ) noexcept nogil
    void (*gather_weights)(
        const Operand* weights, const Block* block, double* buffer, void* spare
    ) noexcept nogil
    const uint8_t* (*gather_mask)(
        const Operand* mask, const Block* block, void* buffer
    ) noexcept nogil
    Py_ssize_t (*count_masked)(const uint8_t* mask, Py_ssize_t n) noexcept nogil
    Py_ssize_t (*keep_unmasked_lines)(
        BlockView x, const uint8_t* flags, const Block* block, double* buffer
    ) noexcept nogil
    void (*mask_with_nan)(
        BlockView x, const uint8_t* mask, const Block* block, double* buffer
    ) noexcept nogil
    # scaling/
    void (*clear_accumulator)(Accumulator* acc, Py_ssize_t features) noexcept nogil
    void (*measure_block)(
        Accumulator* acc, int mode, BlockView x, const BlockView* weights,
        const Block* block, Py_ssize_t joined_rows, bint first,
    ) noexcept nogil
    bint (*fit_block)(
        Accumulator* acc, BlockView x, const Block* block, Py_ssize_t joined_rows,
        const FitSpec* spec, TileTransform* transform,
    ) noexcept nogil
    bint (*measure_run)(Moments* m, int mode, const BlockView* x, Py_ssize_t n) noexcept nogil
    void (*merge_stripe)(
        Accumulator* acc, const double* stripe, Py_ssize_t pitch, Py_ssize_t n
    ) noexcept nogil
    bint (*measure_bytes)(Accumulator* acc, const Operand* data, const Block* block) noexcept nogil
    bint (*fit_tile)(
        const FitSpec* spec, const Accumulator* acc, Py_ssize_t n, TileTransform* transform
    ) noexcept nogil
    void (*repeat_parameters)(
        const TileTransform* m, Py_ssize_t start, Py_ssize_t stop, const double* column,
        Py_ssize_t pitch, bint winsorizes,
    ) noexcept nogil
    void (*prepare_transform)(
        TileTransform* transform, const Formula* formula, Usage usage
    ) noexcept nogil
    void (*transform_block)(
        const TileTransform* m, Events* events, BlockView x, BlockView z, const uint8_t* mask,
        const Block* block, Py_ssize_t joined_rows, const Buffers* buffers,
    ) noexcept nogil
    # sklearn/
    void (*add_to_norms)(double* sums, Norm norm, BlockView x, Rows rows) noexcept nogil
    void (*divide_rows)(const double* norms, BlockView x, BlockView z, Rows rows) noexcept nogil
    void (*take_logs)(
        double* values, Py_ssize_t n, const Side* side, double offset
    ) noexcept nogil
    void (*measure_powers)(
        double* moments, const double* logs, Py_ssize_t n, double above, double below, double unit
    ) noexcept nogil
    int (*map_powers)(
        const Curve* curve, bint inverse, BlockView x, BlockView z, int n, double limit,
        double rounding,
    ) noexcept nogil
    int (*map_ranks)(
        const Knots* knots, bint inverse, BlockView x, BlockView z, int n, double limit
    ) noexcept nogil
    # windows/
    void (*find_decay)(double* to, const int64_t* ticks, Py_ssize_t n, double rate) noexcept nogil
    bint (*take_step)(Panes* p, const Window* w, const Step* step) noexcept nogil
    void (*measure_panes)(Panes* p, const Window* w) noexcept nogil
    void (*write_pairs)(Panes* p, const Window* w) noexcept nogil
    void (*write_panes)(Panes* p, const Window* w) noexcept nogil
    void (*move_lanes)(
        double* lanes, double* rows, Py_ssize_t width, Py_ssize_t steps, int series, int panes,
        Py_ssize_t apart, bint to_lanes,
    ) noexcept nogil


cdef inline double joined(double total, double part, Norm norm) noexcept nogil:
    """Combine two parts of a row's norm, before any root is taken. A NaN in one of them stays."""
    if norm == LARGEST:
        return choose_by_bits((part > total) | (part != part), part, total)
    return total + part


cdef inline bint is_plain_norm(double norm) noexcept nogil:
    """Tell whether a row's norm is far from both underflow and overflow, even when squared."""
    return is_safe(norm * norm)


cdef inline Loops* loops_in(table) except NULL:
    return <Loops*>PyCapsule_GetPointer(table, NULL)
