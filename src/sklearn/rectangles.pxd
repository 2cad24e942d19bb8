# The sizes by which the drop-ins' own jobs cut up a matrix.
from .curves cimport CURVE_SEGMENT

cdef enum:
    # Rows that are mapped by curves at a time: many, or for rows in C order and a cheap curve, few.
    # Neither is a power of two, at which a buffer's lines would share cache sets.
    TALL = CURVE_SEGMENT - 8
    LOW = 120
    # The columns of a stripe, which has norms of its own so that threads can share a long row. It
    # is narrower if the rows lie across the memory, as it then takes many of them at a time.
    STRIPE = 4096
    STRIPE_ACROSS = 256
    PART_VALUES = 3072  # are measured and then divided, while they stay in the first cache
    COLUMNS_AT_ONCE = 4  # are copied for a fit; 1.4x as fast as one, on a table in C order
