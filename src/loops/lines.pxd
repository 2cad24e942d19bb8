# The hot loop of the statistics where a line is one feature's examples. lanes.pxd has the other.
from libc.math cimport INFINITY
from libc.stdint cimport uintptr_t

from ..common.accumulator cimport EXTREMES, SKIP_MISSING, SUMS, WEIGHTED, UnaliasedLaneSums
from ..common.loops cimport SUM_SEGMENT, SUM_STEP
from ..common.platform cimport CACHE_LINE, VECTOR, Ahead, prefetch, prefetch_range, real
from .floats cimport add_floats, adds_floats
from .lanes cimport (
    LEAST, MOST, Rows, Sums, counted, extreme_of, extreme_of_two, sums_of_one, sums_of_two,
)

# Only the rows that the mode needs are ever read or written.
cdef struct VectorSums:
    double count[VECTOR]
    double weight[VECTOR]
    double sum[VECTOR]
    double squares[VECTOR]


cdef inline Sums kept_if(bint wanted, Sums sums) noexcept nogil:
    return Sums(
        sums.count if wanted else 0.0, sums.weight if wanted else 0.0,
        sums.sum if wanted else 0.0, sums.squares if wanted else 0.0,
    )


cdef inline Sums sums_in(int mode, const VectorSums* vector, int j) noexcept nogil:
    return Sums(
        vector.count[j] if mode & SKIP_MISSING else 0.0,
        vector.weight[j] if mode & WEIGHTED else 0.0,
        vector.sum[j] if mode & SUMS else 0.0, vector.squares[j] if mode & SUMS else 0.0,
    )


cdef inline void add_to_vector(int mode, VectorSums* to, int j, Sums more) noexcept nogil:
    if mode & SKIP_MISSING:
        to.count[j] += more.count
    if mode & WEIGHTED:
        to.weight[j] += more.weight
    if mode & SUMS:
        to.sum[j] += more.sum
        to.squares[j] += more.squares


cdef inline void set_in_vector(int mode, VectorSums* to, int j, Sums sums) noexcept nogil:
    if mode & SKIP_MISSING:
        to.count[j] = sums.count
    if mode & WEIGHTED:
        to.weight[j] = sums.weight
    if mode & SUMS:
        to.sum[j], to.squares[j] = sums.sum, sums.squares


cdef inline void carry(double* total, double* part) noexcept nogil:
    """Add the part to the total, and leave in it what was lost by rounding (Kahan). Otherwise equal
    small parts after a large one would all round the same way."""
    cdef double before = total[0]
    total[0] = before + part[0]
    part[0] -= total[0] - before


cdef inline void carry_over(int mode, VectorSums* total, VectorSums* part, int j) noexcept nogil:
    """Counts are exact, and stay in the part."""
    if mode & WEIGHTED:
        carry(&total.weight[j], &part.weight[j])
    if mode & SUMS:
        carry(&total.sum[j], &part.sum[j])
        carry(&total.squares[j], &part.squares[j])


cdef inline Rows vectors_from(int mode, Rows line, Py_ssize_t at) noexcept nogil:
    """A line from some place on, as rows of one vector."""
    if mode & WEIGHTED:
        line.w += at
    line.at += at
    line.stride = line.w_stride = VECTOR
    return line


cdef inline void add_step(
    int mode, VectorSums* to, const real* x, Rows rows, double shift
) noexcept nogil:
    """Add two vectors. More at a time would push the sums out of the registers."""
    cdef int j
    if adds_floats(mode, sizeof(real)):
        add_floats(to.sum, to.squares, <const float*>x + rows.at, VECTOR, 2, &shift, 0, rows.one)
    else:
        for j in range(VECTOR):
            add_to_vector(mode, to, j, sums_of_two(mode, x, rows, 0, j, shift))


cdef inline void accumulate_lines_as(
    int mode, UnaliasedLaneSums lanes, const double* shifts, const real* x, Ahead ahead, Rows line,
    Py_ssize_t lines, Py_ssize_t n,
) noexcept nogil:
    """Sum each line of n >= VECTOR values into a vector of lanes, which stays in registers. A
    line's last vector may overlap the one before, and its lanes that do so count for nothing."""
    cdef VectorSums total, part
    cdef real low[VECTOR]
    cdef real high[VECTOR]
    cdef Py_ssize_t i, at, stop, last = n - VECTOR, size = sizeof(real)
    cdef int j, k, overlap = -n & (VECTOR - 1)
    cdef Sums more
    cdef Rows rows
    cdef double shift
    cdef uintptr_t address, to_line = CACHE_LINE >> ahead.slowed
    for i in range(lines):
        shift, rows, at = shifts[i], vectors_from(mode, line, last), 0
        for j in range(VECTOR):
            more = sums_of_one(mode, x, rows, 0, j, shift)
            set_in_vector(mode, &part, j, kept_if(j >= overlap, more))
            set_in_vector(mode, &total, j, Sums(0, 0, 0, 0))
            if mode & EXTREMES:
                low[j] = extreme_of(LEAST, counted(mode, x, rows, 0, j), <real>INFINITY)
                high[j] = extreme_of(MOST, counted(mode, x, rows, 0, j), <real>-INFINITY)
        while at + SUM_STEP - VECTOR < last:
            stop = min(at + SUM_SEGMENT, last - (SUM_STEP - VECTOR))
            address = ahead.address + ((line.at + at) * size >> ahead.slowed)
            while at < stop:
                rows = vectors_from(mode, line, at)
                for k in range(SUM_STEP * size // CACHE_LINE):
                    prefetch(address + k * to_line)
                address += SUM_STEP * size // CACHE_LINE * to_line
                add_step(mode, &part, x, rows, shift)
                if mode & EXTREMES:
                    for j in range(VECTOR):
                        low[j] = extreme_of_two(LEAST, mode, x, rows, 0, j, low[j])
                        high[j] = extreme_of_two(MOST, mode, x, rows, 0, j, high[j])
                at += SUM_STEP
            for j in range(VECTOR):
                carry_over(mode, &total, &part, j)
        # 1.3x as fast on a fit of each of 300,000 rows of 100 float32.
        prefetch_range(ahead, (line.at + at) * size, (n - at) * size)
        while at < last:
            rows = vectors_from(mode, line, at)
            for j in range(VECTOR):
                more = sums_of_one(mode, x, rows, 0, j, shift)
                add_to_vector(mode, &part, j, more)
                if mode & EXTREMES:
                    low[j] = extreme_of(LEAST, counted(mode, x, rows, 0, j), low[j])
                    high[j] = extreme_of(MOST, counted(mode, x, rows, 0, j), high[j])
            at += VECTOR
        for j in range(VECTOR):
            add_to_vector(mode, &total, j, sums_in(mode, &part, j))
            if mode & SKIP_MISSING:
                lanes.count[i * VECTOR + j] = total.count[j]
            if mode & WEIGHTED:
                lanes.weight[i * VECTOR + j] = total.weight[j]
            if mode & SUMS:
                lanes.sum[i * VECTOR + j] = total.sum[j]
                lanes.squares[i * VECTOR + j] = total.squares[j]
            if mode & EXTREMES:
                lanes.low[i * VECTOR + j], lanes.high[i * VECTOR + j] = low[j], high[j]
        line.at += line.stride
