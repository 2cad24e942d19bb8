# From a feature's statistics to its center and scale.
cpdef enum Method:
    STANDARD
    MINMAX
    MAXABS
    ROBUST

# The rows of a table of parameters.
cpdef enum Parameter:
    CENTER
    REMAINDER
    SCALE
    PARAMETERS

# The rows of a table of events: what happened to a feature that the user should hear of.
cpdef enum Event:
    HELD_INFINITY
    OVERFLOWED
    ROUNDED
    UNFIT
    EVENTS

cdef struct Recipe:
    Method method
    double ddof
    double epsilon
    double low_percent
    double high_percent

cdef struct Fitted:
    double center
    double remainder
    double scale
    bint constant
    int events  # a bit for each Event

cdef double VISIBLE_ROUNDING = 1e-6  # in units of the scale


cdef inline Fitted settle(
    Pair center, double spread, double epsilon, double infinities, double rounding
) noexcept nogil:
    """The rules that all methods share. `spread` is NaN where there were too few values."""
    cdef Fitted fitted = Fitted(center.value, center.rest, spread + epsilon, False, 0)
    if not 0 <= fitted.scale <= DBL_MAX:
        fitted = Fitted(0, 0, 1, True, 1 << UNFIT)
    elif spread == 0:
        fitted.scale, fitted.constant = 1, True
    if infinities > 0:
        fitted.events |= 1 << HELD_INFINITY
    if rounding > VISIBLE_ROUNDING * spread:
        fitted.events |= 1 << ROUNDED
    return fitted


cdef inline Fitted fit_feature(
    const Recipe* recipe, const double* column, Py_ssize_t pitch
) noexcept nogil:
    cdef Moments m = read_moments(column, pitch)
    cdef Pair center = Pair(0, 0)
    cdef double size = NAN
    if recipe.method == STANDARD:
        center = m.mean
        size = spread(m.m2.value, m.exponent, m.weight.value, recipe.ddof, True)
    elif m.low <= m.high and recipe.method == MINMAX:
        center.value = m.low + 0.0  # -0 becomes 0, whichever of the two came first
        size = m.high - m.low
    elif m.low <= m.high:
        size = max(fabs(m.low), fabs(m.high))
    return settle(
        center, size, recipe.epsilon,
        m.positive_infinities + m.negative_infinities, m.rounding_high - m.rounding_low,
    )


cdef bint fit_ordinary(
    const Recipe* recipe, const Meter* meter, Py_ssize_t n,
    UnaliasedOut center, UnaliasedOut remainder, UnaliasedOut scale,
) noexcept nogil:
    """What `fit_feature` gives for "standard", in a vector loop. False if any feature is
    constant or otherwise out of the ordinary, and the tile needs `fit_feature` after all."""
    cdef Py_ssize_t j
    cdef double variance, ddof = recipe.ddof, epsilon = recipe.epsilon
    cdef int64_t odd = 0
    for j in range(n):
        variance = meter.moments[<int>M2][j] / (meter.moments[<int>WEIGHT][j] - ddof)
        center[j], remainder[j] = meter.moments[<int>MEAN][j], meter.moments[<int>MEAN_REST][j]
        scale[j] = sqrt(variance) + epsilon
        odd |= -<int64_t>(not (
            (variance > TINY) & (variance < HUGE) & (meter.moments[<int>M2_EXPONENT][j] == 0)
            & (meter.moments[<int>POSITIVE_INFINITIES][j] == 0)
            & (meter.moments[<int>NEGATIVE_INFINITIES][j] == 0)
            & (meter.moments[<int>ROUNDING_HIGH][j] == -INFINITY)
        ))
    return odd == 0 and epsilon < 1


@cython.final
cdef class Ledger:
    """The per-feature tables that a job fills in."""

    cdef readonly cnp.ndarray parameters
    cdef readonly cnp.ndarray constant
    cdef cnp.ndarray all_events
    cdef double[:, ::1] parameter_view
    cdef uint8_t* constant_flags
    # Threads only ever store 1, each event in a byte of its own, so they need no lock.
    cdef uint8_t* event_flags
    cdef Py_ssize_t features
    cdef bint eventful

    @property
    def events(self):
        return self.all_events if self.eventful else None

    cdef inline void note(self, Event event, Py_ssize_t feature) noexcept nogil:
        self.event_flags[event * self.features + feature] = 1
        self.eventful = True

    cdef inline void record(self, Py_ssize_t feature, Fitted fitted) noexcept nogil:
        cdef int event
        self.parameter_view[<int>CENTER, feature] = fitted.center
        self.parameter_view[<int>REMAINDER, feature] = fitted.remainder
        self.parameter_view[<int>SCALE, feature] = fitted.scale
        self.constant_flags[feature] = fitted.constant
        if fitted.events:
            for event in range(<int>EVENTS):
                if fitted.events >> event & 1:
                    self.note(<Event>event, feature)

    cdef void record_ordinary(
        self, Py_ssize_t first, Py_ssize_t n,
        const double* center, const double* remainder, const double* scale,
    ) noexcept nogil:
        memcpy(&self.parameter_view[<int>CENTER, first], center, n * sizeof(double))
        memcpy(&self.parameter_view[<int>REMAINDER, first], remainder, n * sizeof(double))
        memcpy(&self.parameter_view[<int>SCALE, first], scale, n * sizeof(double))
        memset(self.constant_flags + first, 0, n)


cdef cnp.ndarray new_table(Py_ssize_t rows, Py_ssize_t columns):
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, False)


cdef Ledger new_ledger(Py_ssize_t features, bint with_parameters):
    cdef Ledger ledger = Ledger.__new__(Ledger)
    cdef cnp.npy_intp[2] shape = [<int>EVENTS, features]
    ledger.features = features
    ledger.all_events = cnp.PyArray_ZEROS(2, shape, cnp.NPY_BOOL, False)
    ledger.event_flags = <uint8_t*>cnp.PyArray_DATA(ledger.all_events)
    if with_parameters:
        ledger.parameters = new_table(PARAMETERS, features)
        ledger.parameter_view = ledger.parameters
        ledger.constant = cnp.PyArray_EMPTY(1, &shape[1], cnp.NPY_BOOL, False)
        ledger.constant_flags = <uint8_t*>cnp.PyArray_DATA(ledger.constant)
    return ledger


cdef Recipe recipe_from(tuple fields):
    cdef Recipe recipe
    recipe.method, recipe.ddof, recipe.epsilon, recipe.low_percent, recipe.high_percent = fields
    return recipe
