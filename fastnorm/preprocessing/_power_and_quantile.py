"""The drop-ins for PowerTransformer and QuantileTransformer, which map each feature by a curve."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from inspect import isfunction
from typing import Any, Self

import numpy as np
from scipy.special import boxcox
from sklearn.utils import check_random_state, resample

import sklearn
from sklearn import preprocessing

from .._core.events import Event, warn
from .._core.optional import version_numbers
from .._core.types import Array, Table
from .._kernels.sklearn import sklearn_jobs as jobs
from .._kernels.threads import get_num_threads
from .._scaling.moments import Moments, measure, piece_of
from . import _validation
from ._base import DropIn, fit_or_fall_back
from ._scalers import is_rounding_noise

SKLEARN_VERSION = version_numbers(sklearn.__version__)[:2]
NEWEST_TESTED = (1, 10)  # A newer version may fit by other rules, so its own fit is used.

_OFFSETS = {"yeo-johnson": 1.0, "box-cox": 0.0}  # added to |x| before the power is taken
_LEAST_STD = 1e-270  # Yeo-Johnson's λ grows as the reciprocal of the std, and must stay finite.
_LONG_COLUMN = 2**20  # values


class CurveTransformer(DropIn):
    def _has_curves_for(self, width: int) -> bool:
        """Return whether the fitted attributes, which users may set, describe so many features."""
        raise NotImplementedError

    def _curve_job(self, X: Array, out: Array, inverse: bool) -> jobs.CurveJob:
        raise NotImplementedError

    def _kernels_can_fit(self, X: Any, y: Any = None) -> bool:
        return SKLEARN_VERSION <= NEWEST_TESTED and super()._kernels_can_fit(X)

    def _kernels_support_state(self) -> bool:
        # Only the original would call a private method that the user has replaced.
        return super()._kernels_support_state() and all(
            name not in vars(self) and getattr(type(self), name) is method
            for name, method in _private_methods(self._sklearn_class)
        )

    def inverse_transform(self, X: Any) -> Any:
        """Return data of shape (n_samples, n_features) to its original units; see `transform`."""
        return self._transform_or_fall_back(X, inverse=True)

    def _transform_on_kernels(self, X: Any, inverse: bool, copy: bool, just_fitted: bool) -> Any:
        array = self._checked_for_transform(X, inverse, copy)
        if array is None or not self._has_curves_for(array.shape[1]):
            return None
        in_place = _validation.may_overwrite(array, X, copy)
        return self._apply_curves(array, in_place, inverse, is_valid=just_fitted)

    def _apply_curves(self, X: Array, in_place: bool, inverse: bool, *, is_valid: bool) -> Any:
        """Return the result, or None if X has an infinity, or for Box-Cox is not positive."""
        method = self.method if isinstance(self, PowerTransformer) else None
        needs_positive = method == "box-cox" and not inverse
        if in_place and not is_valid:
            extremes = measure(piece_of(X), sums=False)
            if extremes.infinities.any() or (needs_positive and extremes.min.min() <= 0):
                return None
        out = X if in_place else np.empty_like(X)
        job = self._curve_job(X, out, inverse)
        job.run()
        events = job.results.events
        if events is None:
            return out
        outside_domain = events[Event.NOT_FITTED]
        is_bad = events[Event.HAS_INFINITY].any() or (needs_positive and outside_domain.any())
        if is_bad and not (in_place or is_valid):
            return None
        _validation.warn_of_overflow(events, out.dtype)
        if inverse and method == "yeo-johnson":
            for column in np.flatnonzero(outside_domain):
                warn(
                    f"Some values in column {column} of the inverse-transformed data are NaN. "
                    "They lie outside the range of the fitted transform.",
                    UserWarning,
                )
        return out


@cache
def _private_methods(cls: type) -> list[tuple[str, Any]]:
    names = [name for name in vars(cls) if name.startswith("_") and not name.startswith("__")]
    return [(name, getattr(cls, name)) for name in names if isfunction(getattr(cls, name))]


def _run_fit(job: jobs.ColumnJob) -> Table:
    """Run the job, and return its table."""
    if job.column_length <= _LONG_COLUMN:
        job.run()
        return job.table
    # A job notices Ctrl-C only between columns, so it gets another thread while this one waits.
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(job.run).result()
        finally:
            job.stop()
    return job.table


class PowerTransformer(CurveTransformer, preprocessing.PowerTransformer):
    _sklearn_class = preprocessing.PowerTransformer
    _known_parameters = frozenset({"method", "standardize", "copy"})

    @fit_or_fall_back
    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit_powers(X)
        return self

    @fit_or_fall_back
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        array = self._fit_powers(X)
        if not (self.copy or array.flags.writeable):
            # scikit-learn's checks may unlock a frame's values, which are then written in place.
            return self._transform_or_fall_back(X, just_fitted=True)
        in_place = _validation.may_overwrite(array, X, self.copy)
        return self._apply_curves(array, in_place, inverse=False, is_valid=True)

    def _fit_powers(self, X: Any) -> Array:
        """Fit, and return X as the array that it was converted to."""
        batch = self._checked_for_fit(X)
        array, offset = batch.array, _OFFSETS[self.method]
        moments = measure(piece_of(array))
        _refuse_unfittable(array, moments, self.method)
        std = moments.std()
        constant = is_rounding_noise(moments, std) | (std < offset * _LEAST_STD)
        # Only a result that is not standardized has to fit into float16.
        dtype = np.promote_types(array.dtype, np.float32) if self.standardize else array.dtype
        job = jobs.PowerFitJob(
            array,
            offset=offset,
            moments=moments,
            skipped=constant,
            finfo=np.finfo(dtype),
            standardized=self.standardize,
            scipy_bounds=SKLEARN_VERSION >= (1, 7),
            threads=get_num_threads,
        )
        fit = _run_fit(job)
        lambdas, references, centers, scales, optima = fit
        # A constant feature gets the curve that only subtracts its mean.
        lambdas[constant] = optima[constant] = 1
        references[constant], centers[constant] = moments.mean[constant], 0
        with np.errstate(over="ignore"):
            scales[constant] = 1 / (abs(moments.mean[constant]) + offset)
        for optimum in optima[optima != lambdas]:
            warn(
                f"The optimal lambda is {optimum}, but the returned lambda is the constrained "
                "optimum to ensure that the maximum or the minimum of the transformed data does "
                f"not overflow in {dtype}.",
                UserWarning,
            )
        self._record_input_features(batch)
        self.lambdas_ = lambdas.astype(array.dtype)
        if self.standardize:
            lambdas[:] = self.lambdas_
            self._scaler = _inner_scaler(fit[:4], self.method, moments.count)
        return array

    def _has_curves_for(self, width: int) -> bool:
        if self.method not in _OFFSETS or np.shape(getattr(self, "lambdas_", 0)) != (width,):
            return False
        scaler: Any = getattr(self, "_scaler", None)
        is_standard = type(scaler) is preprocessing.StandardScaler
        return not self.standardize or (is_standard and scaler.with_mean and scaler.with_std)

    def _power_curves(self) -> Table:
        """Return the curves of the fit, or of the attributes if the user has changed those."""
        offset, center, scale = _OFFSETS[self.method], 0.0, 1.0
        if self.standardize:
            center, scale = self._scaler.mean_, self._scaler.scale_
            method, saved = getattr(self._scaler, "_fastnorm_fit", (None, np.empty(0)))
            current = np.array([self.lambdas_, center, scale], np.float64).tobytes()
            if method == self.method and current == saved[0].tobytes() + saved[-2:].tobytes():
                return jobs.power_curves(np.array(saved, np.float64), offset)
        fit = np.broadcast_arrays(self.lambdas_, 1 - offset, center, scale)
        return jobs.power_curves(np.array(fit, np.float64), offset)

    def _curve_job(self, X: Array, out: Array, inverse: bool) -> jobs.CurveJob:
        curves = self._power_curves()
        return jobs.PowerJob(X, out, curves, inverse=inverse, threads=get_num_threads)


def _refuse_unfittable(X: Array, moments: Moments, method: str) -> None:
    if moments.infinities.any():
        _validation.refuse_infinities(X, "X")
        raise ValueError("Input X must be finite.")  # even under assume_finite
    if method == "box-cox" and moments.min.min() <= 0:
        raise ValueError("The Box-Cox transformation can only be applied to strictly positive data")
    if not moments.count.all():
        raise ValueError("Column must not be all nan.")
    if method == "box-cox" and (moments.min == moments.max).any():
        raise ValueError("Data must not be constant.")


def _inner_scaler(fit: Table, method: str, count: Table) -> Any:
    """Return the StandardScaler that scikit-learn's own code and other exporters look for.

    Its mean and scale may have lost all their digits, so it carries the kernels' fit too. A later
    fit, even by the original, thus replaces both at once.
    """
    lambdas, reference, center, scale = fit
    power, base = np.where(reference < 0, 2 - lambdas, lambdas), abs(reference) + _OFFSETS[method]
    scaler = preprocessing.StandardScaler(copy=False).set_output(transform="default")
    with np.errstate(all="ignore"):
        scaler.mean_ = np.where(reference < 0, -1, 1) * boxcox(base, power) + base**power * center
        scaler.scale_ = base**power * scale
        scaler.var_ = scaler.scale_**2
    scaler.n_features_in_, scaler.n_samples_seen_ = len(lambdas), count.copy()
    # Pickles hold this, so its layout must not change.
    scaler._fastnorm_fit = method, np.vstack([fit, scaler.mean_, scaler.scale_])
    return scaler


class QuantileTransformer(CurveTransformer, preprocessing.QuantileTransformer):
    _sklearn_class = preprocessing.QuantileTransformer
    _known_parameters = frozenset(
        {"n_quantiles", "output_distribution", "ignore_implicit_zeros"}
        | {"subsample", "random_state", "copy"}
    )

    @fit_or_fall_back
    def fit(self, X: Any, y: Any = None) -> Self:
        if self.subsample is not None and self.n_quantiles > self.subsample:
            return self._sklearn_class.fit(self, X, y)  # It raises the error for that.
        batch = self._checked_for_fit(X)
        count = len(batch.array)
        if not _validation.assumes_finite():
            _validation.measure_finite(batch.array)
        self._record_input_features(batch)
        # From 1.10 on, n_quantiles may exceed the number of samples, a subsample is drawn with
        # replacement, and the quantiles are NumPy's "averaged_inverted_cdf".
        old_rules = SKLEARN_VERSION < (1, 10)
        self.n_quantiles_ = min(self.n_quantiles, count) if old_rules else self.n_quantiles
        if self.n_quantiles_ < self.n_quantiles:
            warn(
                f"n_quantiles ({self.n_quantiles}) is greater than the total number of samples "
                f"({count}). n_quantiles is set to n_samples.",
                UserWarning,
            )
        if self.ignore_implicit_zeros:
            warn(
                "'ignore_implicit_zeros' takes effect only with sparse matrix. "
                "This parameter has no effect.",
                UserWarning,
            )
        self.references_ = np.linspace(0, 1, self.n_quantiles_)
        fractions = self.references_ * 100 / 100  # The original goes through percent, and rounds.
        state, rows = check_random_state(self.random_state), None
        if self.subsample is not None and self.subsample < count:
            options = {"n_samples": self.subsample, "random_state": state, "replace": not old_rules}
            rows = np.sort(resample(np.arange(count, dtype=np.intp), **options))
        job = jobs.SortJob(batch.array, rows, fractions, linear=old_rules, threads=get_num_threads)
        self.quantiles_ = _run_fit(job).T
        if np.isnan(self.quantiles_[0]).any():
            warn("All-NaN slice encountered")
        return self

    def _has_curves_for(self, width: int) -> bool:
        quantiles = getattr(self, "quantiles_", None)
        return (
            self.output_distribution in ("uniform", "normal")
            and isinstance(quantiles, np.ndarray)
            and quantiles.shape == (len(self.references_), width)
            and np.array_equal(self.references_, _evenly_spaced(len(quantiles)))
        )

    def _curve_job(self, X: Array, out: Array, inverse: bool) -> jobs.CurveJob:
        normal = self.output_distribution == "normal"
        knots = self.quantiles_.T, self.references_
        return jobs.RankJob(X, out, knots, normal=normal, inverse=inverse, threads=get_num_threads)


@lru_cache(8)
def _evenly_spaced(count: int) -> Array:
    return np.linspace(0, 1, count)
