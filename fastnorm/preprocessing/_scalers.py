"""Subclasses of scikit-learn's scalers that fit and transform with the kernels."""

from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from sklearn import preprocessing

from .._core.events import warn
from .._core.features import Features
from .._core.pieces import Examples
from .._core.types import Array
from .._engine.training import Training
from .._scaling.moments import Moments
from .._scaling.parameters import Formula
from .._sources.opening import array_source
from . import _dense
from ._base import PUBLIC, fits_dense_data
from ._internals import checked_sample_weight, has_callbacks
from ._linear import Coefficients, Linear

# Older versions of scikit-learn count unweighted samples in integers, and newer ones in floats.
_COUNTS_IN_INTEGERS = isinstance(
    preprocessing.StandardScaler().fit([[0.0]]).n_samples_seen_, np.integer
)


class StandardScaler(Linear, preprocessing.StandardScaler):
    __doc__ = preprocessing.StandardScaler.__doc__
    __module__ = PUBLIC
    _sklearn_class = preprocessing.StandardScaler
    _known_parameters = frozenset({"copy", "with_mean", "with_std"})
    _sparse_results = ("csr",)

    mean_: Any
    var_: Any
    scale_: Any
    n_samples_seen_: Any

    def _keeps_zeros(self) -> bool:
        return not self.with_mean

    def _can_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> bool:
        """Not with callbacks, nor with negative weights in this batch or an earlier one."""
        if has_callbacks(self):
            return False
        signed = [
            sample_weight,
            getattr(self, "n_samples_seen_", None),
            getattr(self, "var_", None),
        ]
        return self._can_take(X) and not any(map(_has_negatives, signed))

    @fits_dense_data
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._reset()
        return self._add_batch(X, sample_weight)

    @fits_dense_data
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self._add_batch(X, sample_weight)

    def _add_batch(self, X: Any, sample_weight: Any) -> Self:
        first, array = not hasattr(self, "n_samples_seen_"), (batch := self._checked_batch(X)).array
        weights = checked_sample_weight(sample_weight, array)
        tracked = self.with_mean or self.with_std
        found = _dense.checked_moments(array, weights if tracked else None, moments=True)
        self._note_features(batch, first)
        if not first:
            found = self._earlier_moments().merged(found)
        self._set_moments(found)
        seen = found.weight_sum.copy()
        if tracked and not isinstance(array, np.ndarray):  # sparse
            seen = seen.astype(array.dtype)
        elif (not tracked or (_COUNTS_IN_INTEGERS and weights is None)) and (seen % 1 == 0).all():
            seen = seen.astype(np.int64 if weights is None else array.dtype)
        self.n_samples_seen_ = seen[0] if seen.min() == seen.max() else seen
        return self

    def _earlier_moments(self) -> Moments:
        weight = self.n_samples_seen_
        rows = {"weight_sum": weight}
        if self.mean_ is not None:
            rows["mean"] = np.where(weight > 0, self.mean_, 0)
        if self.var_ is not None:
            # Where var_ is beyond float64, scale_ still holds its root.
            lost = np.isinf(self.var_) | ((self.var_ < 1e-290) & (self.scale_ != 1))
            root, root_exponent = np.frexp(self.scale_)
            variance, exponent = np.frexp(self.var_)
            rows["m2"] = np.where(weight > 0, np.where(lost, root**2, variance) * weight, 0)
            rows["m2_exponent"] = np.where(lost, 2 * root_exponent, exponent)
        return Moments.of(self.n_features_in_, **rows)

    def _set_moments(self, found: Moments) -> None:
        self.mean_ = self.var_ = self.scale_ = None
        n = found.weight_sum
        if self.with_mean or self.with_std:
            if not n.all():
                warn("invalid value encountered in divide")  # a feature that is all NaN
            self.mean_ = np.where(n > 0, found.mean, np.nan)
        if self.with_std:
            self.var_ = found.variance()
            std = found.std()
            self.scale_ = np.where(_dense.is_rounding_noise(found, std), 1.0, std)

    def _coefficients(self, inverse: bool, dtype: np.dtype[Any]) -> Coefficients:
        center = self.mean_ if self.with_mean else 0.0
        return center, self.scale_ if self.with_std else 1.0, Formula(inverse)

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        return self._run_on_kernels(X, False, copy=copy)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        return self._run_on_kernels(X, True, copy=copy)


def _has_negatives(numbers: Any) -> bool:
    try:
        return numbers is not None and bool((np.asarray(numbers, np.float64) < 0).any())
    except (TypeError, ValueError):
        return False  # scikit-learn's own check will say what is wrong with them


class MinMaxScaler(Linear, preprocessing.MinMaxScaler):
    __doc__ = preprocessing.MinMaxScaler.__doc__
    __module__ = PUBLIC
    _sklearn_class = preprocessing.MinMaxScaler
    _known_parameters = frozenset({"feature_range", "copy", "clip"})

    data_min_: Array
    data_max_: Array

    def _can_fit(self, X: Any, y: Any = None) -> bool:
        return self._can_take(X) and _ascending(self.feature_range)

    @fits_dense_data
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        first, low, high = _batch_extremes(self, X)
        start, end = np.array(self.feature_range[:2], low.dtype)
        if not first:
            low, high = np.fmin(self.data_min_, low), np.fmax(self.data_max_, high)
        self.data_min_, self.data_max_, self.data_range_ = low, high, high - low
        self.scale_ = (end - start) / _dense.without_zeros(self.data_range_)
        self.min_ = start - low * self.scale_
        return self

    def _coefficients(self, inverse: bool, dtype: np.dtype[Any]) -> Coefficients:
        # scikit-learn's forward map is X * scale_ + min_, which is the kernels' inverse.
        formula = Formula(not inverse)
        if self.clip and not inverse:
            least, most = np.array(self.feature_range[:2], dtype).tolist()
            formula = formula._replace(least=least, most=most)
        return self.min_, self.scale_, formula

    def transform(self, X: Any) -> Any:
        return self._run_on_kernels(X, False)

    def inverse_transform(self, X: Any) -> Any:
        return self._run_on_kernels(X, True)


def _ascending(pair: Any) -> bool:
    """Whether it is a valid range. If not, the parent class raises its own error."""
    try:
        return bool(pair[0] < pair[1])
    except (TypeError, ValueError, LookupError):
        return False


def _batch_extremes(scaler: Any, X: Any) -> tuple[bool, Array, Array]:
    """Count a batch in; return whether it is the first, and its extremes."""
    first, array = not hasattr(scaler, "n_samples_seen_"), (batch := scaler._checked_batch(X)).array
    found = _dense.checked_moments(array, moments=False)
    scaler._note_features(batch, first)
    low, high = _dense.extremes(found, array.dtype)
    scaler.n_samples_seen_ = array.shape[0] + (0 if first else scaler.n_samples_seen_)
    return first, low, high


class MaxAbsScaler(Linear, preprocessing.MaxAbsScaler):
    __doc__ = preprocessing.MaxAbsScaler.__doc__
    __module__ = PUBLIC
    _sklearn_class = preprocessing.MaxAbsScaler
    _known_parameters = frozenset({"copy", "clip"})
    _sparse_results = ("csr", "csc")

    max_abs_: Array

    @fits_dense_data
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        first, low, high = _batch_extremes(self, X)
        largest = np.maximum(abs(low), abs(high))
        self.max_abs_ = largest if first else np.fmax(self.max_abs_, largest)
        self.scale_ = _dense.without_zeros(self.max_abs_)
        return self

    def _coefficients(self, inverse: bool, dtype: np.dtype[Any]) -> Coefficients:
        clips = getattr(self, "clip", False) and not inverse  # older versions have no clip
        return 0.0, self.scale_, Formula(least=-1.0, most=1.0) if clips else Formula(inverse)

    def transform(self, X: Any) -> Any:
        return self._run_on_kernels(X, False)

    def inverse_transform(self, X: Any) -> Any:
        return self._run_on_kernels(X, True)


class RobustScaler(Linear, preprocessing.RobustScaler):
    __doc__ = preprocessing.RobustScaler.__doc__
    __module__ = PUBLIC
    _sklearn_class = preprocessing.RobustScaler
    _known_parameters = frozenset(
        {"with_centering", "with_scaling", "quantile_range", "copy", "unit_variance"}
    )

    def _can_fit(self, X: Any, y: Any = None) -> bool:
        try:
            low, high = self.quantile_range
            return self._can_take(X) and bool(0 <= low <= high <= 100)
        except (TypeError, ValueError):
            return False  # the parent class has the error for it

    @fits_dense_data
    def fit(self, X: Any, y: Any = None) -> Self:
        array, (low, high) = (batch := self._checked_batch(X)).array, self.quantile_range
        source = array_source(array)
        source.bind(Features(0, array.shape[1:]), Examples((0,)))
        found = Training(source).quantiles((low, 50, high))
        if found.infinities.any():
            _dense.refuse_infinities(array, "X")
        self._note_features(batch, first=True)
        center, scale = found.values()[1], found.distance(0, 2)
        if (unfit := ~np.isfinite(scale)).any():
            center[unfit] = scale[unfit] = np.nan
            if self.with_centering or self.with_scaling:
                warn("All-NaN slice encountered")
        self.center_ = center.astype(array.dtype) if self.with_centering else None
        self.scale_ = _dense.without_zeros(scale) if self.with_scaling else None
        if self.scale_ is not None and self.unit_variance:
            self.scale_ = self.scale_ / (ndtri(high / 100) - ndtri(low / 100))
        return self

    def _coefficients(self, inverse: bool, dtype: np.dtype[Any]) -> Coefficients:
        center = self.center_ if self.with_centering else 0.0
        return center, self.scale_ if self.with_scaling else 1.0, Formula(inverse)

    def transform(self, X: Any) -> Any:
        self._refuse_centring_sparse(X)
        return self._run_on_kernels(X, False)

    def inverse_transform(self, X: Any) -> Any:
        self._refuse_centring_sparse(X)
        return self._run_on_kernels(X, True)

    def _refuse_centring_sparse(self, X: Any) -> None:
        """Raise where the parent class would silently leave the centring out."""
        if self.with_centering and _dense.is_sparse(X) and hasattr(self, "center_"):
            raise ValueError(
                "Cannot center sparse matrices: pass dense data, or use `with_centering=False`"
            )
