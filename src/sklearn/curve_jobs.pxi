# The jobs that map each feature of a matrix by a curve of its own, a rectangle at a time.
cimport cython
from libc.math cimport INFINITY, fabs, nextafter

from ..arrays.block cimport BlockView, advanced
from ..runtime.job cimport MAX_TASKS, Job, Scratch, active_loops, new_results
from ..runtime.platform cimport BUFFER, ceil_div, lesser, split_at
from .curves cimport END_RANK, Curve, Knots
from .matrix cimport FloatMatrix, Rectangle, writable_like
from .rectangles cimport LOW, TALL

cdef enum:
    COST = 8  # of a value, beside one that is only scaled


cdef class CurveJob(Job):
    cdef FloatMatrix data, out
    cdef Py_ssize_t height, width, down, along  # of a rectangle, and their numbers
    cdef bint inverse

    cdef int describe(self, x, out, bint inverse, Py_ssize_t height, threads) except -1:
        self.data, self.out, self.inverse = FloatMatrix(x), writable_like(out, x), inverse
        self.height = min(self.data.rows, height if self.data.rows_first else <Py_ssize_t>TALL)
        self.width = min(self.data.columns, BUFFER // self.height)
        self.down = ceil_div(self.data.rows, self.height)
        self.along = ceil_div(self.data.columns, self.width)
        self.results, self.writes = new_results(self.data.columns, False), out is x
        return self.choose_threads(COST * self.data.rows * self.data.columns, threads)

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(0, min(self.down * self.along, <Py_ssize_t>MAX_TASKS))

    cdef Rectangle rectangle(self, Py_ssize_t index) noexcept nogil:
        """They are numbered in the order of the data's memory."""
        cdef Rectangle part
        if self.data.rows_first:
            part.row, part.column = index // self.along, index % self.along
        else:
            part.row, part.column = index % self.down, index // self.down
        part.row, part.column = part.row * self.height, part.column * self.width
        part.height = min(self.height, self.data.rows - part.row)
        part.width = min(self.width, self.data.columns - part.column)
        part.by_column = True
        return part

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef Py_ssize_t at, j, count = self.down * self.along
        cdef Rectangle part, following
        cdef BlockView x, z
        cdef int events
        for at in range(split_at(count, self.tasks, task), split_at(count, self.tasks, task + 1)):
            part, following = self.rectangle(at), self.rectangle(min(at + 1, count - 1))
            x, z = self.data.read(part, s), self.out.view(part, s.buffers.results)
            for j in range(part.width):
                self.data.request(following, j, part.width)
                self.out.request(part, j, part.width)
                events = self.map_line(
                    part.column + j, advanced(x, j * x.stride), advanced(z, j * z.stride),
                    part.height,
                )
                self.results.note(events, part.column + j)
            self.out.write(part, z, s)

    cdef int map_line(self, Py_ssize_t feature, BlockView x, BlockView z, int n) noexcept nogil:
        """Transform n values of a feature, and return their events."""


@cython.final
cdef class PowerJob(CurveJob):
    """`curves` has a Curve in each row."""

    cdef const double[:, ::1] curves

    def __init__(self, x, *, out, curves, bint inverse, threads):
        self.describe(x, out, inverse, LOW, threads)
        self.curves = curves
        if curves.shape != (self.data.columns, sizeof(Curve) // sizeof(double)):
            raise ValueError("expected a curve for each feature")

    cdef int map_line(self, Py_ssize_t feature, BlockView x, BlockView z, int n) noexcept nogil:
        cdef const Curve* curve = <const Curve*>&self.curves[feature, 0]
        return active_loops().map_powers(
            curve, self.inverse, x, z, n, self.out.overflow, self.data.rounding
        )


@cython.final
cdef class RankJob(CurveJob):
    """`quantiles` has a row for each feature."""

    cdef const double[:, ::1] quantiles
    cdef const double[::1] references
    cdef int count
    cdef bint normal

    def __init__(self, x, *, out, quantiles, references, bint normal, bint inverse, threads):
        self.describe(x, out, inverse, TALL, threads)  # so that the quantiles stay in cache
        self.quantiles, self.references, self.normal = quantiles, references, normal
        self.count = len(references)
        if quantiles.shape != (self.data.columns, self.count) or not self.count:
            raise ValueError("expected a quantile for each feature and reference")

    cdef int map_line(self, Py_ssize_t feature, BlockView x, BlockView z, int n) noexcept nogil:
        cdef const double* quantiles = &self.quantiles[feature, 0]
        cdef Knots k = Knots(
            quantiles, &self.references[0], self.count, self.normal,
            low=quantiles[0], high=quantiles[self.count - 1],
        )
        if self.normal and not self.inverse:
            k.low, k.high = self.end_of(quantiles, 1), self.end_of(quantiles + self.count - 1, -1)
        elif self.count == 1:
            k.high = INFINITY  # the only reference is 0
        return active_loops().map_ranks(&k, self.inverse, x, z, n, self.out.overflow)

    cdef double end_of(self, const double* end, int inward) noexcept nogil:
        """The last value that a normal output takes for this end of the quantiles.

        scikit-learn's margin is 1e-7 in the data's units, which swallows small data whole. Here it
        shrinks with the step to the next quantile. As there, a margin that the data's type cannot
        add leaves the end an ordinary value.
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
