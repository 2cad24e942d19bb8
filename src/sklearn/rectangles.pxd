# The sizes by which the drop-ins' own jobs cut up a matrix.
from .curves cimport CURVE_LINE

cdef enum:
    # The heights of the rectangles that are mapped by curves; see CurveJob. Neither is a power of
    # two, at which a buffer's lines would share cache sets.
    MANY_ROWS = CURVE_LINE - 8
    FEW_ROWS = 120
    # The width of a tile of NormJob. If the data is column-major, a block has many rows, and so
    # the tile is narrower.
    NORM_TILE = 4096
    NARROW_NORM_TILE = 256
    NORM_BLOCK = 3072  # So many stay in the first cache between their sum and their division.
    COLUMNS_AT_ONCE = 4  # the most that a ColumnJob copies together
