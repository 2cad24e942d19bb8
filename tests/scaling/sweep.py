"""The cases of the sweep: sizes on each side of the kernels' own thresholds, and layouts."""

import itertools

import ml_dtypes
import numpy as np

from fastnorm._quantiles.histogram import MAX_BINS_PER_VALUE
from fastnorm._quantiles.routes import SHORT_FEATURE

from ..runtime.thresholds import threshold
from ..strategies import FLOATS, INTEGERS

TYPES = [np.dtype(name) for name in (*FLOATS, ml_dtypes.bfloat16, *INTEGERS)]
THREADS = 2
RUN = 3  # the short axis of the layouts that have one
USED = set()


def size(name):
    USED.add(name)
    return threshold(name)


def around(*thresholds):
    """Whether a test is `<` or `<=`, it has a size on each side."""
    return sorted({at + step for at in thresholds for step in (-1, 0, 1)})


def _shapes():
    """Pairs of examples and features."""
    lines = [*map(size, ["MIN_LINE", "STEP_LANES", "SHORT_AXIS", "MIN_LANES", "CONVERTED_AT_ONCE"])]
    lengths = ["SORTED_BELOW", "TRANSPOSED_LINE", "BLOCK_LINES", "ALIGNED_ROW", "MIN_BYTE_LINE"]
    lengths += ["SIFT_SEGMENT", "ROW_STEP", "SMALLEST_SAMPLE", "AIMED_FROM", "LONG_LINE"]
    lines += [size("GAPPED_LINE"), size("LONG_AXIS"), 2 * size("COPIED_AT_ONCE")]
    carried_row = size("CARRIED_VALUES")
    lines += [carried_row + size("ROW_STEP"), 2 * carried_row]  # a first carry, and a full second
    widths = ["NARROW_TILE", "TILE"]
    short, long = size("SHORT_AXIS") // 3, size("TRANSPOSED_LINE") + 3
    few, many = 3, size("SHORT_AXIS") + 1
    for examples in around(2, *lines, *map(size, lengths)):
        yield from ((examples, features) for features in (1, few, many))
    for features in around(2, *lines, *map(size, widths), 16 * size("QUANTILE_TILE")):
        yield from ((examples, features) for examples in (short, long))
    yield from ((short, features) for features in around(size("TRANSPOSED_BLOCK") // short))
    streams = size("SUM_STREAMS")
    carried_rows = (size("CARRIED_STEPS") + 1) * streams  # the fewest that lead to a carry
    for examples in around(size("VECTORS_AT_ONCE"), streams, carried_rows):
        yield from ((examples, features) for features in (size("MIN_LANES"), size("TILE") // 2 + 1))
    for sample in map(size, ["SMALLEST_SAMPLE", "LARGEST_SAMPLE"]):
        yield from ((examples, few) for examples in around(sample * size("ROWS_PER_SAMPLED")))
    yield from ((examples, 97) for examples in around(size("INTERLEAVED_LINE") // RUN))
    for examples in around(size("LONGEST_LINE"), size("BUFFER"), 2 * size("BUFFER")):
        yield from ((examples, features) for features in (1, 2))
    for values in map(size, ["SMALL_MATRIX", "JOINED_VALUES", "BUFFER", "GIL_FREE_VALUES"]):
        yield from ((examples, 4) for examples in around(values // 4))
    yield from ((examples, 1) for examples in around(SHORT_FEATURE))
    for bins in (2**8, 2**16):  # from here on, integers are counted
        yield from ((examples, few) for examples in around(bins // MAX_BINS_PER_VALUE))
    yield from ((size("MIN_LANES") + 2, features) for features in around(size("BUFFER") // 130))
    yield from ((examples, 2) for examples in around(size("ALIASING_STRIDE") // 8))

    # Large shapes take two sizes: the threshold, and the nearest one across it.
    narrow_tiles = size("NARROW_TILE") * size("ENOUGH_TILES")
    cached = size("CACHED_TILE_BYTES") // (8 * size("NARROW_TILE"))
    task, stripe = size("MIN_TASK"), 4 * size("BLOCK_LINES")
    for step in (0, 1):
        yield 2, narrow_tiles - step
        yield 2 * task - step, 1
        yield 2 * task // 16 - step, 16
        yield 2 * size("BLOCK_LINES") - step, size("TILE")
        yield size("MIN_PARALLEL_VALUES") // 8 - step, 8
        yield size("WAKING_VALUES") // 8 - step, 8
        yield 2 * size("VALUES_PER_THREAD") // 8 - step, 8
        yield 2, size("MAX_TASKS") * size("NARROW_TILE") + step
        yield size("CACHED_ARRAY_BYTES") // (8 * 128) + step, 128
        yield 33 * size("LONG_BLOCK") // 16 - step, 16  # one stripe more than the root gives
        yield size("DIRECT_TILE_BYTES") // 16 + step, 4
        yield 2 * stripe - step, size("TILE") + 1
        yield cached // 16 + step, narrow_tiles  # rows that share cache sets
        yield cached + step, narrow_tiles + 1
        yield 2 * task, size("ENOUGH_TILES") - step
        yield size("STRIPES_PER_THREAD") * THREADS * task - step, 2
        yield (size("MAX_STRIPES") + step) * task // 16, 16
        yield (size("STRIPE_FEATURES") // size("TILE") + step) * stripe, size("TILE")
        yield size("COPIED_VALUES") // size("QUANTILE_TILE") + step, 16 * size("QUANTILE_TILE")
        yield SHORT_FEATURE + 1, size("BRACKET_TILE") + step


SHAPES = sorted(set(_shapes()))

# How many examples in a row have one label, for test_runs.py.
RUN_LENGTHS = {
    "the shortest": [size("MIN_FOR_RUN_JOBS")] * (2 * size("MAX_STRIPES") + 1),
    **{f"of {length}": [length] * 7 for length in around(size("LOOKED_UP_RUN"))},
    "short and long": around(size("STEP_LANES"), size("BLOCK_LINES"), size("SHORT_RUN")) * 2
    + [1, 2, 1],
    "ragged": [1 + 37 * run % 150 for run in range(3 * size("MAX_STRIPES"))],
    "across blocks": [5, *around(size("BUFFER")), 60, size("LONGEST_LINE") + 1, 1, 40],
    "across stripes": [size("MIN_TASK"), *[45] * size("MAX_STRIPES"), size("MIN_TASK") + 7],
}

# Rows and columns, for the jobs of PowerTransformer, QuantileTransformer and Normalizer.
MATRICES = [
    (rows, 3) for rows in around(*map(size, ["FEW_ROWS", "MANY_ROWS", "CURVE_LINE", "TILE"]))
]
MATRICES += [(5, columns) for columns in around(size("STEP_LANES"), size("NARROW_NORM_TILE"))]
MATRICES += [(3, columns) for columns in around(size("NORM_BLOCK"), size("NORM_TILE"))]
MATRICES += [
    (2 * size("MANY_ROWS") + 5, columns) for columns in around(6 * size("COLUMNS_AT_ONCE"))
]
MATRICES += [
    (size("FEW_ROWS") + 9, columns) for columns in around(size("BUFFER") // size("FEW_ROWS"))
]
MATRICES += [(2 * size("STEP_LANES"), columns) for columns in around(size("LINES_AT_ONCE"))]
MATRICES += [(2, 1), (40, 1), (size("WAKING_VALUES") // 300, 301)]

# Each gives an uninitialized array of n examples, and their axis.
LAYOUTS = {
    "C": lambda n, features, dtype: (np.empty((n, features), dtype), 0),
    "Fortran": lambda n, features, dtype: (np.empty((n, features), dtype, "F"), 0),
    "sliced": lambda n, features, dtype: (np.empty((n, features + 2), dtype)[::-1, 1:-1], 0),
    "strided": lambda n, features, dtype: (np.empty((features, 2 * n), dtype)[:, ::2], 1),
    "stacked": lambda n, features, dtype: (np.empty((2, n, features), dtype), 1),
    "planes": lambda n, features, dtype: (np.empty((2, features, n), dtype), (0, 2)),
    "runs": lambda n, features, dtype: (np.empty((n, features, RUN + 1), dtype)[..., 1:], (0, 2)),
    "Fortran stack": lambda n, features, dtype: (np.empty((RUN, features, n), dtype, "F"), 2),
}

# Shapes with short axes beside longer ones, and ways to store any shape.
SHORT_AXES = [(700, 3, 5, 2), (2, 45, 37, 3), (3, 7, 130, 9), (5, 2, 33, 17), (11, 9, 3, 127)]
SHORT_AXES += [(2, 3, 4, 5), (600, 70, 3, 2)]
AXES = [axes for n in (1, 2, 3) for axes in itertools.combinations(range(4), n)]
STORAGES = {
    "C": np.empty,
    "Fortran": lambda shape, dtype: np.empty(shape, dtype, "F"),
    "gapped": lambda shape, dtype: np.empty(np.add(shape, 1), dtype)[1:, 1:, 1:, 1:],
    "reversed": lambda shape, dtype: np.empty(shape, dtype)[:, ::-1, :, ::-1],
}


def stored(name, shape, axis, dtype):
    return STORAGES[name](shape, dtype), axis
