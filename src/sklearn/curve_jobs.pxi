# The transforms of PowerTransformer and QuantileTransformer, which map each feature by its curve.
cimport cython
from libc.math cimport INFINITY, fabs, nextafter

from ..arrays.block cimport BlockView, advanced
from ..runtime.job cimport MAX_TASKS, Job, Scratch, active_loops, new_results
from ..runtime.numpy_api cimport plain_table
from ..runtime.platform cimport BUFFER, ceil_div, lesser, split_at
from .curves cimport END_RANK, Curve, Knots
from .rectangles cimport FEW_ROWS, MANY_ROWS

cdef enum:
    CURVE_COST = 8  # Mapping a value takes so many times as long as scaling one.


cdef class CurveJob(Job):
    cdef FloatMatrix data, out
    cdef Py_ssize_t height, width  # of a rectangle
    cdef Py_ssize_t down, along  # the number of rectangles in each direction
    cdef bint inverse

    cdef int set_up(self, x, out, bint inverse, Py_ssize_t height, threads) except -1:
        """Plan the rectangles, which have this `height` if the data is row-major."""
        self.data, self.out, self.inverse = FloatMatrix(x), output_matrix(out, x), inverse
        self.height = min(self.data.rows, height if self.data.row_major else <Py_ssize_t>MANY_ROWS)
        self.width = min(self.data.columns, BUFFER // self.height)
        self.down = ceil_div(self.data.rows, self.height)
        self.along = ceil_div(self.data.columns, self.width)
        self.results, self.writes = new_results(self.data.columns, False), out is x
        return self.choose_threads(CURVE_COST * self.data.rows * self.data.columns, threads)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, min(self.down * self.along, <Py_ssize_t>MAX_TASKS))

    cdef Rectangle rectangle(self, Py_ssize_t index) noexcept nogil:
        """Return a rectangle by its number. They are numbered in the order of memory."""
        cdef Rectangle part
        if self.data.row_major:
            part.row, part.column = index // self.along, index % self.along
        else:
            part.row, part.column = index % self.down, index // self.down
        part.row, part.column = part.row * self.height, part.column * self.width
        part.height = min(self.height, self.data.rows - part.row)
        part.width = min(self.width, self.data.columns - part.column)
        part.by_column = True
        return part

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* scratch = self.scratch_of(worker)
        cdef Py_ssize_t i, j, count = self.down * self.along
        cdef Rectangle part, following
        cdef BlockView x, z
        cdef int events
        for i in range(split_at(count, self.tasks, task), split_at(count, self.tasks, task + 1)):
            part, following = self.rectangle(i), self.rectangle(min(i + 1, count - 1))
            x, z = self.data.read(part, scratch), self.out.view(part, scratch.buffers.results)
            for j in range(part.width):
                self.data.prefetch_share(following, j, part.width)
                self.out.prefetch_share(part, j, part.width)
                events = self.map_line(
                    part.column + j, advanced(x, j * x.stride), advanced(z, j * z.stride),
                    part.height,
                )
                self.results.note(events, part.column + j)
            self.out.write(part, z, scratch)

    cdef int map_line(self, Py_ssize_t feature, BlockView x, BlockView z, int n) noexcept nogil:
        """Transform n values of a feature, and return their events."""


@cython.final
cdef class PowerJob(CurveJob):
    """Maps each feature by a power. `curves` is from `power_curves`."""

    cdef const double[:, ::1] curves

    def __init__(self, x, out, curves, *, bint inverse, threads):
        self.set_up(x, out, inverse, FEW_ROWS, threads)
        self.curves = curves
        if curves.shape != (self.data.columns, sizeof(Curve) // sizeof(double)):
            raise ValueError("expected a curve for each feature")

    cdef int map_line(self, Py_ssize_t feature, BlockView x, BlockView z, int n) noexcept nogil:
        cdef const Curve* curve = <const Curve*>&self.curves[feature, 0]
        cdef double rounding = 1.0 / (<long long>1 << self.data.precision)
        return active_loops().map_powers(curve, self.inverse, x, z, n, self.out.overflow, rounding)


@cython.final
cdef class RankJob(CurveJob):
    """Maps each value to its rank among its feature's quantiles.

    `knots` is a table with a row of quantiles for each feature, and then their references.
    """

    cdef const double[:, ::1] quantiles
    cdef const double[::1] references
    cdef int count
    cdef bint normal

    def __init__(self, x, out, knots, *, bint normal, bint inverse, threads):
        self.set_up(x, out, inverse, MANY_ROWS, threads)  # Long lines keep the quantiles in cache.
        quantiles, references = plain_table(knots[0]), plain_table(knots[1])
        self.quantiles, self.references = quantiles, references
        self.count, self.normal = len(references), normal
        if quantiles.shape != (self.data.columns, self.count) or not self.count:
            raise ValueError("expected a quantile for each feature and reference")

    cdef int map_line(self, Py_ssize_t feature, BlockView x, BlockView z, int n) noexcept nogil:
        cdef const double* first = &self.quantiles[feature, 0]
        cdef const double* last = &self.quantiles[feature, self.count - 1]
        cdef Knots knots = Knots(
            first, &self.references[0], self.count, self.normal, low=first[0], high=last[0]
        )
        if self.normal and not self.inverse:
            knots.low, knots.high = self.end_with_margin(first, 1), self.end_with_margin(last, -1)
        elif self.count == 1:
            knots.high = INFINITY  # The only reference is 0.
        return active_loops().map_ranks(&knots, self.inverse, x, z, n, self.out.overflow)

    cdef double end_with_margin(self, const double* end, int inward) noexcept nogil:
        """Return the innermost value that a normal output treats as the first or last quantile.

        scikit-learn's margin is 1e-7 in the data's units, which swallows small data whole. Here it
        shrinks with the step to the next quantile that differs. As in scikit-learn, if the margin
        is lost in the rounding of the data's type, even the end itself is ranked like other values.
        """
        cdef double margin = END_RANK
        cdef int same = 0, other = self.count, middle
        if self.data.rounded(end[0] - inward * margin) == self.data.rounded(end[0]):
            return nextafter(end[0], -inward * INFINITY)
        while other - same > 1:
            middle = same + (other - same) // 2
            same, other = (middle, other) if end[inward * middle] == end[0] else (same, middle)
        if other < self.count:
            margin *= lesser(fabs(end[inward * other] - end[0]) * (self.count - 1), 1)
        return end[0] + inward * margin
