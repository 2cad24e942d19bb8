# Fits the power transforms: for each feature, the λ of the greatest likelihood, and the mean and
# standard deviation of the result. They are those of (r**power - 1) / power; see curves.pxd.
cimport cython
from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..runtime.atomics cimport read_flag
from ..runtime.job cimport active_loops, new_table
from ..runtime.platform cimport greater, lesser
from .columns cimport ColumnJob
from .curves cimport Curve, Side, nonzero
from .elementary cimport exp_of, expm1_of, log1p_of, log_of, natural_log
from .minimum cimport minimum_of

cdef enum:
    FITTING_COST = 64  # of a value, beside one that is only scaled

# The rows of a fit, as in fastnorm/_kernels/curves.py.
cdef enum:
    LAMBDA
    REFERENCE  # has the sign of all the feature's values, or else is 0
    CENTER
    SCALE
    BEST  # λ, before it is lowered to keep a Box-Cox transform from overflowing
    FIT_ROWS

cdef struct Sample:
    const double* logs  # log(r), with the sign of the value
    Py_ssize_t count
    double reference
    double mean  # of the logs
    double unit  # one over their range: the squares of tiny values would underflow
    bint* stopped  # the job's flag


cdef Side side_at(double reference, double offset, double power) noexcept nogil:
    cdef double base = reference + offset
    return Side(
        reference, base, per_base=1 / base, log_base=log_of(base, reference + (offset - 1)),
        power=nonzero(power), per_power=1 / nonzero(power), gain=1, per_gain=1, shift=0,
    )


def curves_of(const double[:, :] fit, double offset):
    """A table with a Curve in each row, from the first four rows of a fit."""
    table = new_table(fit.shape[1], sizeof(Curve) // sizeof(double))
    cdef double[:, ::1] rows = table
    cdef Py_ssize_t j
    cdef double sign, power, center, scale
    cdef Side own, other
    for j in range(fit.shape[1]):
        sign = -1 if fit[<int>REFERENCE, j] < 0 else 1
        power, center, scale = fit[<int>LAMBDA, j], fit[<int>CENTER, j], fit[<int>SCALE, j]
        own = side_at(fabs(fit[<int>REFERENCE, j]), offset, power if sign > 0 else 2 - power)
        own.per_gain, own.shift = sign * scale * own.power, -center / scale
        own.gain = 1 / own.per_gain
        if offset == 0:
            (<Curve*>&rows[j, 0])[0] = Curve(own, own, offset, -INFINITY)
            continue
        # The other sign has a base of 1, and starts from where this one ends, at x = 0.
        other = side_at(0, offset, 2 - power if sign > 0 else power)
        other.per_gain = -sign * scale * other.power * exp_of(own.power * own.log_base)
        other.gain = greater(lesser(1 / other.per_gain, DBL_MAX), -DBL_MAX)
        other.shift = own.shift + own.gain * expm1_of(-own.power * own.log_base)
        if sign < 0:
            (<Curve*>&rows[j, 0])[0] = Curve(other, own, offset, other.shift)
        else:
            (<Curve*>&rows[j, 0])[0] = Curve(own, other, offset, other.shift)
    return table


cdef void measure(double* moments, const Sample* sample, double power) noexcept nogil:
    """With a negative value's logarithm negated, its power 2 - λ is negated too."""
    active_loops().measure_powers(
        moments, sample.logs, sample.count, power - 2 if sample.reference < 0 else power,
        power if sample.reference > 0 else power - 2, sample.unit,
    )


cdef double loss(void* data, double power) noexcept nogil:
    """The negative log-likelihood of one value, less a constant. It is convex."""
    cdef const Sample* sample = <const Sample*>data
    cdef double moments[2]
    if read_flag(sample.stopped):
        return 0
    measure(moments, sample, power)
    return lesser(0.5 * natural_log(moments[1]) - power * sample.mean, INFINITY)


cdef double mean_of(const double* values, Py_ssize_t n) noexcept nogil:
    """Summed pairwise."""
    cdef Py_ssize_t i, half = n // 2
    cdef double total = 0
    if n > 64:
        return (half * mean_of(values, half) + (n - half) * mean_of(values + half, n - half)) / n
    for i in range(n):
        total += values[i]
    return total / n


@cython.final
cdef class PowerFitJob(ColumnJob):
    """Fits the features that are not `skipped`, all of which have two finite values that differ.
    `limits` is a PowerLimits of fastnorm/_kernels/curves.py."""

    cdef double[:, ::1] fit
    cdef const double[::1] lows, highs
    cdef const uint8_t[::1] skipped
    cdef double offset, smallest, largest, epsilon, largest_power
    cdef bint standardized, as_scipy

    def __init__(self, x, *, double offset, lows, highs, skipped, limits, threads):
        self.describe(x, None, FITTING_COST, threads)
        self.offset = offset
        self.lows, self.highs, self.skipped = lows, highs, skipped.view("u1")
        self.smallest, self.largest = limits.finfo.tiny, limits.finfo.max
        self.epsilon = limits.finfo.eps
        self.standardized, self.as_scipy = limits.standardized, limits.as_scipy
        self.largest_power = lesser(0.5 * self.data.overflow, 1e300)
        self.fit = self.table = new_table(FIT_ROWS, self.data.columns)

    cdef void do_column(
        self, Py_ssize_t j, double* values, Py_ssize_t n, double* spare, int worker
    ) noexcept nogil:
        if self.skipped[j] or read_flag(&self.stopped):
            return
        cdef Sample sample = self.sample_of(j, values, n, spare)
        cdef double low = -self.largest_power, high = self.largest_power
        cdef double moments[2]
        if self.offset:
            low, high = self.yeo_johnson_bounds(self.lows[j], self.highs[j])
        elif self.lows[j] > 1:
            low = self.least_power(self.lows[j], self.highs[j], natural_log(self.lows[j]))
        elif self.highs[j] < 1:  # here it is a large λ that makes the powers vanish
            high = self.least_power(self.lows[j], self.highs[j], natural_log(self.highs[j]))
        if low == high:  # the identity, whose squares might overflow
            sample.unit = 1 / greater(self.highs[j], -self.lows[j])
        # The search starts from the logarithm, or with both signs from the identity.
        cdef double start = 0 if self.lows[j] >= 0 else 2 if self.highs[j] <= 0 else 1
        cdef double best = minimum_of(loss, &sample, start, sample.unit, low, high), power = best
        if not self.offset:
            power = self.without_overflow(best, self.highs[j] if best > 0 else self.lows[j])
        self.fit[<int>LAMBDA, j] = self.data.rounded(power)
        self.fit[<int>BEST, j] = self.fit[<int>LAMBDA, j] if power == best else best
        measure(moments, &sample, self.fit[<int>LAMBDA, j])
        self.fit[<int>REFERENCE, j] = sample.reference
        self.fit[<int>CENTER, j] = moments[0] / sample.unit
        self.fit[<int>SCALE, j] = sqrt(moments[1]) / sample.unit

    cdef Sample sample_of(
        self, Py_ssize_t j, double* logs, Py_ssize_t count, double* spare
    ) noexcept nogil:
        """`logs` comes with the values."""
        cdef Side side = side_at(1 - self.offset, self.offset, 0)
        cdef double[2] ends = [self.lows[j], self.highs[j]]
        cdef double mean, reference = 0
        if ends[0] > 0 or ends[1] < 0:  # a base of 1 might lie far from all the values
            memcpy(spare, logs, count * sizeof(double))
            active_loops().take_logs(spare, count, &side, self.offset)
            mean = mean_of(spare, count)
            reference = expm1_of(fabs(mean)) if self.offset else exp_of(mean)
            reference = lesser(greater(reference if ends[0] > 0 else -reference, ends[0]), ends[1])
            side = side_at(fabs(reference), self.offset, 0)
        active_loops().take_logs(logs, count, &side, self.offset)
        active_loops().take_logs(ends, 2, &side, self.offset)
        return Sample(
            logs, count, reference, mean_of(logs, count), 1 / (ends[1] - ends[0]), &self.stopped
        )

    cdef double least_power(self, double near, double far, double log_base) noexcept nogil:
        """The λ at which `base**λ - 1` keeps half of the digits that tell apart the magnitudes from
        `near` to `far`. Beyond it the power vanishes beside the 1, and a later value that lies a
        little outside the fitted ones would get an astronomical score."""
        cdef double steps = (1 - near / far) / self.epsilon  # the floats in that range, roughly
        return -0.5 * natural_log(greater(steps, 1)) / log_base

    cdef (double, double) yeo_johnson_bounds(self, double least, double most) noexcept nogil:
        """SciPy's bounds on λ keep the power of a value twenty times as large within the type."""
        cdef double far = greater(most, -least), near = fabs(greater(greater(least, -most), 0))
        cdef double reach = log1p_of(lesser(20 * far, 1e308))
        cdef double low = 0.5 * (natural_log(self.smallest) - natural_log(self.epsilon)) / reach
        cdef double high = 0.5 * (natural_log(self.largest) + natural_log(self.epsilon)) / reach
        if not self.as_scipy:
            # The squares must still be summed.
            high = 0.5 * (natural_log(DBL_MAX) + natural_log(DBL_EPSILON))
            if not self.standardized:
                high = lesser(high, natural_log(self.largest))
            high /= log1p_of(far)
            low = -INFINITY
        if near:
            low = greater(low, self.least_power(near, far, log1p_of(near)))
        low, high = greater(low, -self.largest_power), lesser(high, self.largest_power)
        if most < 0:
            return 2 - high, 2 - low
        if least < 0:  # huge values of both signs leave only the identity
            return lesser(greater(2 - high, low), 1), greater(lesser(2 - low, high), 1)
        return low, high

    cdef double without_overflow(self, double power, double extreme) noexcept nogil:
        """The nearest λ at which Box-Cox stays within SciPy's limit, by bisection."""
        cdef double safe = 0, trial = power, result
        while True:
            result = expm1_of(natural_log(extreme) * nonzero(trial)) / nonzero(trial)
            if fabs(result) <= self.largest / 10000:
                safe = trial
            else:
                power = trial
            trial = 0.5 * (safe + power)
            if trial == safe or trial == power:
                return safe
