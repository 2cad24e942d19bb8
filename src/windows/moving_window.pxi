# The options of a window, which fastnorm/_windows/window_options.py has checked.
from ..arrays.plain_arrays cimport target_for
from ..runtime.elementary cimport exp_of


@cython.final
cdef class MovingWindow:
    """Checked options, in the form that jobs take. It never changes, so calls can share it."""

    cdef Window window
    cdef readonly object duration  # a Duration, if the window or the half-life is one; else None

    def __init__(
        self, *, length, pane, rate, duration, min_periods, ddof, epsilon, lag, scale, clip
    ):
        if not 0 < pane <= PANE:
            raise ValueError("the pane is out of range")
        cdef Window* window = &self.window
        self.duration = duration
        window.length, window.pane, window.rate = length, pane, rate
        window.decay = exp_of(-window.rate)
        window.min_periods, window.ddof, window.epsilon = min_periods, ddof, epsilon
        window.lag, window.scale, window.clip = lag, scale, clip
        window.rest, window.has_carry = length % pane, length != pane
        window.cycle = max(1, length // pane - 1) if length else CYCLE
        # Without a carry, no pane is needed before the first result.
        window.origin = 0 if window.has_carry else lag + min_periods - 1
        # Noise reaches several times its standard deviation, so a jump has to be 8 times the noise
        # level. A value that is in its own flat window is never one.
        window.jump_factor = 0.125 if lag else 0
        window.square_floor = 1e-290

    @property
    def length(self):
        """The number of examples in the window, or 0 if that has no limit."""
        return self.window.length

    cpdef Py_ssize_t rows_kept(self, Py_ssize_t examples) noexcept:
        """Return how many of so many examples the windows of later ones need."""
        return min(examples, self.window.lag + max(self.window.length - 1, 0))

    def job_for(self, x, axis, out, dtype, threads):
        """Return a job for the scores of a plain array, or None if it needs Python's checks."""
        cdef ndarray target = target_for(x, out, dtype)
        cdef int rank = 0 if target is None else PyArray_NDIM(target)
        if type(axis) is not int or not -rank <= axis < rank or self.duration is not None:
            return None
        cdef WindowJob job = WindowJob.__new__(WindowJob)
        job.take_arrays(x, None, target, (<int>axis + rank) % rank, None)
        job.window = self.window
        job.plan(SCORES, threads)
        return job
