# The fit of PowerTransformer: for each feature, the λ of the greatest likelihood, and the mean and
# standard deviation of (r**λ - 1) / λ, with r as in curves.pxd.
#
# It takes a column's logarithms once. Each λ that the search tries then costs one expm1 per value.
cimport cython
from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..runtime.atomics cimport read_flag
from ..runtime.elementary cimport exp_of, expm1_of, log1p_of, log_of, natural_log
from ..runtime.job cimport active_loops, new_table
from ..runtime.platform cimport greater, lesser
from .brent cimport minimize
from .curves cimport Curve, Side, nonzero

cdef enum:
    FITTING_COST = 64  # Fitting a value takes so many times as long as scaling one.

# The rows of a fit's table. Pickles hold the first four, in this order.
cdef enum:
    LAMBDA
    REFERENCE  # It has the sign of all the feature's values, or else is 0.
    CENTER
    SCALE
    OPTIMUM  # λ, before it is limited to keep a Box-Cox transform from overflowing
    FIT_ROWS

cdef struct LogColumn:
    const double* logs  # log(r), negated for a negative value
    Py_ssize_t count
    double reference
    double mean  # of the logs
    double unit  # 1 / their range. Results are multiplied by it, as tiny squares would underflow.
    bint* stopped  # the job's flag


cdef Side side_at(double reference, double offset, double power) noexcept nogil:
    cdef double base = reference + offset
    return Side(
        reference, base, per_base=1 / base, log_base=log_of(base, reference + (offset - 1)),
        power=nonzero(power), per_power=1 / nonzero(power), gain=1, per_gain=1, shift=0,
    )


def power_curves(const double[:, :] fit, double offset):
    """Return a table with a Curve in each row, from the first four rows of a fit."""
    table = new_table(fit.shape[1], sizeof(Curve) // sizeof(double))
    cdef double[:, ::1] rows = table
    cdef Py_ssize_t j
    cdef double sign, power, center, scale
    cdef Side side, other
    cdef Curve* curve
    for j in range(fit.shape[1]):
        sign = -1 if fit[<int>REFERENCE, j] < 0 else 1
        power, center, scale = fit[<int>LAMBDA, j], fit[<int>CENTER, j], fit[<int>SCALE, j]
        side = side_at(fabs(fit[<int>REFERENCE, j]), offset, power if sign > 0 else 2 - power)
        side.per_gain, side.shift = sign * scale * side.power, -center / scale
        side.gain = 1 / side.per_gain
        curve = <Curve*>&rows[j, 0]
        if offset == 0:
            curve[0] = Curve(side, side, offset, -INFINITY)
            continue
        # The other sign has a base of 1, and starts from where this one ends, at x = 0.
        other = side_at(0, offset, 2 - power if sign > 0 else power)
        other.per_gain = -sign * scale * other.power * exp_of(side.power * side.log_base)
        other.gain = greater(lesser(1 / other.per_gain, DBL_MAX), -DBL_MAX)
        other.shift = side.shift + side.gain * expm1_of(-side.power * side.log_base)
        curve.positive = side if sign > 0 else other
        curve.negative = other if sign > 0 else side
        curve.offset, curve.origin = offset, other.shift
    return table


cdef void power_moments(double* moments, const LogColumn* column, double power) noexcept nogil:
    # A negative value's logarithm is negated, so its power, 2 - λ, is negated too.
    active_loops().measure_powers(
        moments, column.logs, column.count, power - 2 if column.reference < 0 else power,
        power if column.reference > 0 else power - 2, column.unit,
    )


cdef double loss(void* data, double power) noexcept nogil:
    """Return the negative log-likelihood per value, less a constant. It is convex in λ."""
    cdef const LogColumn* column = <const LogColumn*>data
    cdef double moments[2]
    if read_flag(column.stopped):
        return 0
    power_moments(moments, column, power)
    return lesser(0.5 * natural_log(moments[1]) - power * column.mean, INFINITY)


cdef double pairwise_mean(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, half = n // 2
    cdef double total = 0
    if n > 64:
        total = half * pairwise_mean(values, half)
        return (total + (n - half) * pairwise_mean(values + half, n - half)) / n
    for i in range(n):
        total += values[i]
    return total / n


@cython.final
cdef class PowerFitJob(ColumnJob):
    """Fills the table's column for each feature that is not `skipped`, and so is not constant.

    `finfo` describes the type that the transform must not overflow. Without `scipy_bounds`, the λ
    of Yeo-Johnson may go as far as the numbers allow, as it does in scikit-learn 1.6.
    """

    cdef double[:, ::1] fit
    cdef const double[::1] lows, highs
    cdef const uint8_t[::1] skipped
    cdef double offset, smallest, largest, epsilon, largest_power
    cdef bint standardized, scipy_bounds

    def __init__(self, x, *, offset, moments, skipped, finfo, standardized, scipy_bounds, threads):
        self.set_up(x, None, FITTING_COST, threads)
        self.offset, self.skipped = offset, skipped.view("u1")
        self.lows, self.highs = moments.min, moments.max
        self.smallest, self.largest, self.epsilon = finfo.tiny, finfo.max, finfo.eps
        self.standardized, self.scipy_bounds = standardized, scipy_bounds
        self.largest_power = lesser(0.5 * self.data.overflow, 1e300)
        self.fit = self.table = new_table(FIT_ROWS, self.data.columns)

    cdef void fit_column(
        self, Py_ssize_t j, double* values, Py_ssize_t n, double* spare, int worker
    ) noexcept nogil:
        if self.skipped[j] or read_flag(&self.stopped):
            return
        cdef double least = self.lows[j], most = self.highs[j]
        cdef LogColumn column = self.log_column(values, n, least, most, spare)
        cdef double low = -self.largest_power, high = self.largest_power
        cdef double moments[2]
        if self.offset:
            low, high = self.yeo_johnson_bounds(least, most)
        elif least > 1:
            low = self.precision_bound(least, most, natural_log(least))
        elif most < 1:  # Here it is a large λ that makes the powers vanish.
            high = self.precision_bound(least, most, natural_log(most))
        if low == high:  # Only the identity is left, whose squares might overflow.
            column.unit = 1 / greater(most, -least)
        cdef double start = 1  # the identity
        if least >= 0 or most <= 0:
            start = 0 if least >= 0 else 2  # the logarithm
        cdef double optimum = minimize(loss, &column, start, column.unit, low, high)
        cdef double power = optimum
        if not self.offset:
            power = self.without_overflow(optimum, most if optimum > 0 else least)
        self.fit[<int>LAMBDA, j] = self.data.rounded(power)
        self.fit[<int>OPTIMUM, j] = self.fit[<int>LAMBDA, j] if power == optimum else optimum
        power_moments(moments, &column, self.fit[<int>LAMBDA, j])
        self.fit[<int>REFERENCE, j] = column.reference
        self.fit[<int>CENTER, j] = moments[0] / column.unit
        self.fit[<int>SCALE, j] = sqrt(moments[1]) / column.unit

    cdef LogColumn log_column(
        self, double* values, Py_ssize_t n, double least, double most, double* spare
    ) noexcept nogil:
        """Choose the base, and replace the values by their logarithms."""
        cdef Side side = side_at(1 - self.offset, self.offset, 0)
        cdef double[2] ends = [least, most]
        cdef double mean, reference = 0
        if least > 0 or most < 0:  # A base of 1 might lie far from all the values.
            memcpy(spare, values, n * sizeof(double))
            active_loops().take_logs(spare, n, &side, self.offset)
            mean = pairwise_mean(spare, n)
            reference = expm1_of(fabs(mean)) if self.offset else exp_of(mean)
            reference = lesser(greater(reference if least > 0 else -reference, least), most)
            side = side_at(fabs(reference), self.offset, 0)
        active_loops().take_logs(values, n, &side, self.offset)
        active_loops().take_logs(ends, 2, &side, self.offset)
        mean = pairwise_mean(values, n)
        return LogColumn(values, n, reference, mean, 1 / (ends[1] - ends[0]), &self.stopped)

    cdef double precision_bound(self, double near, double far, double log_base) noexcept nogil:
        """Return the λ at which `base**λ - 1` keeps half the digits that tell `near` from `far`.

        Beyond it the power vanishes beside the 1, and a later value that lies a little outside the
        fitted ones would get an astronomical score.
        """
        cdef double steps = (1 - near / far) / self.epsilon  # the floats in that range, roughly
        return -0.5 * natural_log(greater(steps, 1)) / log_base

    cdef (double, double) yeo_johnson_bounds(self, double least, double most) noexcept nogil:
        """Bound λ. SciPy's bounds keep the power of twenty times any value within the type."""
        cdef double far = greater(most, -least), near = fabs(greater(greater(least, -most), 0))
        cdef double reach = log1p_of(lesser(20 * far, 1e308))
        cdef double low = 0.5 * (natural_log(self.smallest) - natural_log(self.epsilon)) / reach
        cdef double high = 0.5 * (natural_log(self.largest) + natural_log(self.epsilon)) / reach
        if not self.scipy_bounds:
            # The sum of the squares must still be finite.
            high = 0.5 * (natural_log(DBL_MAX) + natural_log(DBL_EPSILON))
            if not self.standardized:
                high = lesser(high, natural_log(self.largest))
            high /= log1p_of(far)
            low = -INFINITY
        if near:
            low = greater(low, self.precision_bound(near, far, log1p_of(near)))
        low, high = greater(low, -self.largest_power), lesser(high, self.largest_power)
        if most < 0:
            return 2 - high, 2 - low
        if least < 0:  # Huge values of both signs leave only the identity.
            return lesser(greater(2 - high, low), 1), greater(lesser(2 - low, high), 1)
        return low, high

    cdef double without_overflow(self, double power, double extreme) noexcept nogil:
        """Find by bisection the nearest λ at which Box-Cox stays within SciPy's limit."""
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
