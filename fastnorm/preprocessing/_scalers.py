"""The drop-ins for StandardScaler, MinMaxScaler, MaxAbsScaler and RobustScaler."""

from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.utils.validation import _check_sample_weight

from sklearn import preprocessing

from .._core.events import Event, warn
from .._core.types import Array, Flags
from .._engine.training import Training
from .._inputs.sparse_matrices import empty_like, lines_of, rebuilt
from .._scaling.moments import Moments, piece_of
from .._scaling.parameters import Formula
from .._scaling.transform import transform_piece
from .._sources.opening import open_as_array
from .._sources.source import ReadOptions
from . import _validation
from ._base import DropIn, fit_or_fall_back
from ._fast_validation import has_callbacks

Coefficients = tuple[Any, Any, Formula]  # the center, the scale, and how they are applied

# Older versions of scikit-learn count unweighted samples in integers, and newer ones in floats.
_COUNTS_IN_INTEGERS = isinstance(
    preprocessing.StandardScaler().fit([[0.0]]).n_samples_seen_, np.integer
)


def without_zeros(scale: Array, dtype: np.dtype[Any] | None = None) -> Array:
    """Replace each scale under ten epsilons by 1, as scikit-learn does."""
    return np.where(scale < 10 * np.finfo(dtype or scale.dtype).eps, 1, scale).astype(scale.dtype)


def is_rounding_noise(moments: Moments, std: Array) -> Flags:
    """Apply scikit-learn's test for a constant feature, to the std: a variance might overflow."""
    noise = moments.weight_sum * np.finfo(np.float64).eps
    return std * np.sqrt(np.maximum(1 - noise, 0)) <= noise * abs(moments.mean)


class LinearScaler(DropIn):
    """The transform of all four. It reads only the public attributes, which users may set."""

    def _transform_coefficients(self, inverse: bool, dtype: np.dtype[Any]) -> Coefficients:
        raise NotImplementedError

    def inverse_transform(self, X: Any) -> Any:
        """Return data of shape (n_samples, n_features) to its original units; see `transform`."""
        return self._transform_or_fall_back(X, inverse=True)

    def _transform_on_kernels(self, X: Any, inverse: bool, copy: bool, just_fitted: bool) -> Any:
        data = self._checked_for_transform(X, inverse, copy)
        if data is None:
            return None
        center, scale, formula = self._transform_coefficients(inverse, data.dtype)
        if not {np.size(center), np.size(scale)} <= {1, data.shape[1]}:
            return None  # Nothing checks the width for an inverse, so the original fails its way.
        parameters = np.zeros((3, data.shape[1]))
        parameters[0], parameters[2] = center, scale

        values: Any
        out: Any
        if isinstance(data, np.ndarray):
            values = data
            in_place = _validation.may_overwrite(data, X, copy)
            result = out = data if in_place else np.empty_like(data)
        else:
            values = lines_of(data)
            in_place = data is X and _validation.may_overwrite_sparse(values.values, X, copy)
            out = values if in_place else empty_like(values, values.values.dtype)
            result = X if in_place else rebuilt(data, out)
        input_name = "" if inverse else "X"
        if in_place and not just_fitted and not _validation.assumes_finite():
            stored = data if values is data else data.data[:, None]
            _validation.measure_finite(stored, input_name=input_name)
        events = transform_piece(piece_of(values), parameters, formula, out=out)
        if events is not None and events[Event.HAS_INFINITY].any():
            _validation.refuse_infinities(data, input_name)
        _validation.warn_of_overflow(events, data.dtype)
        return result


class StandardScaler(LinearScaler, preprocessing.StandardScaler):
    _sklearn_class = preprocessing.StandardScaler
    _known_parameters = frozenset({"copy", "with_mean", "with_std"})
    _sparse_formats = ("csr",)

    mean_: Any
    var_: Any
    scale_: Any
    n_samples_seen_: Any

    def _kernels_support_data(self, X: Any) -> bool:
        if self.with_mean:  # Centering would make sparse data dense.
            return _validation.is_dense_on_cpu(X)
        return super()._kernels_support_data(X)

    def _kernels_can_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> bool:
        # The kernels take no negative weights, in this batch or an earlier one.
        earlier = [getattr(self, "n_samples_seen_", None), getattr(self, "var_", None)]
        if has_callbacks(self) or any(map(_has_negatives, [sample_weight, *earlier])):
            return False
        return super()._kernels_can_fit(X)

    @fit_or_fall_back
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._reset()
        return self._add_batch(X, sample_weight)

    @fit_or_fall_back
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self._add_batch(X, sample_weight)

    def _add_batch(self, X: Any, weights: Any) -> Self:
        first = not hasattr(self, "n_samples_seen_")
        batch = self._checked_for_fit(X)
        array = batch.array
        if weights is not None:
            weights = _check_sample_weight(weights, array, dtype=array.dtype)
        has_moments = self.with_mean or self.with_std
        moments = _validation.measure_finite(array, weights if has_moments else None, sums=True)
        self._record_input_features(batch, first)
        if not first:
            moments = self._earlier_moments().merged(moments)

        self._data_type = array.dtype.char  # `to_sklearn` tries the original on data of this type.
        seen = moments.weight_sum.copy()
        self.mean_ = self.var_ = self.scale_ = None
        if has_moments:
            if not seen.all():
                warn("invalid value encountered in divide")  # Some feature is all NaN.
            self.mean_ = np.where(seen > 0, moments.mean, np.nan)
        if self.with_std:
            self.var_, std = moments.variance(), moments.std()
            self.scale_ = np.where(is_rounding_noise(moments, std), 1.0, std)

        # The count gets the type that the original gives it.
        counts_in_integers = not has_moments or (_COUNTS_IN_INTEGERS and weights is None)
        if has_moments and not isinstance(array, np.ndarray):
            seen = seen.astype(array.dtype)
        elif counts_in_integers and (seen % 1 == 0).all():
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

    def _transform_coefficients(self, inverse: bool, dtype: np.dtype[Any]) -> Coefficients:
        center = self.mean_ if self.with_mean else 0.0
        return center, self.scale_ if self.with_std else 1.0, Formula(inverse)

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        return self._transform_or_fall_back(X, copy=copy)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        return self._transform_or_fall_back(X, inverse=True, copy=copy)


def _has_negatives(numbers: Any) -> bool:
    try:
        return numbers is not None and bool((np.asarray(numbers, np.float64) < 0).any())
    except (TypeError, ValueError):
        return False  # scikit-learn's own check will say what is wrong with them.


class MinMaxScaler(LinearScaler, preprocessing.MinMaxScaler):
    _sklearn_class = preprocessing.MinMaxScaler
    _known_parameters = frozenset({"feature_range", "copy", "clip"})

    data_min_: Array
    data_max_: Array

    def _kernels_can_fit(self, X: Any, y: Any = None) -> bool:
        try:
            low, high = self.feature_range[:2]
            return bool(low < high) and super()._kernels_can_fit(X)
        except (TypeError, ValueError, LookupError):
            return False

    @fit_or_fall_back
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        first, low, high = _batch_extremes(self, X)
        start, end = np.array(self.feature_range[:2], low.dtype)
        if not first:
            low, high = np.fmin(self.data_min_, low), np.fmax(self.data_max_, high)
        self.data_min_, self.data_max_, self.data_range_ = low, high, high - low
        self.scale_ = (end - start) / without_zeros(self.data_range_)
        self.min_ = start - low * self.scale_
        return self

    def _transform_coefficients(self, inverse: bool, dtype: np.dtype[Any]) -> Coefficients:
        # scikit-learn's transform is X * scale_ + min_, which is the kernels' inverse.
        formula = Formula(not inverse)
        if self.clip and not inverse:
            least, most = np.array(self.feature_range[:2], dtype).tolist()
            formula = formula._replace(least=least, most=most)
        return self.min_, self.scale_, formula


def _batch_extremes(scaler: Any, X: Any) -> tuple[bool, Array, Array]:
    """Add a batch to the scaler's count, and return whether it is the first, and its extremes."""
    first = not hasattr(scaler, "n_samples_seen_")
    batch = scaler._checked_for_fit(X)
    moments = _validation.measure_finite(batch.array)
    scaler._record_input_features(batch, first)
    all_nan = moments.min > moments.max
    if all_nan.any():
        warn("All-NaN slice encountered")
    low, high = np.where(all_nan, np.nan, [moments.min, moments.max]).astype(batch.array.dtype)
    scaler.n_samples_seen_ = batch.array.shape[0] + (0 if first else scaler.n_samples_seen_)
    return first, low, high


class MaxAbsScaler(LinearScaler, preprocessing.MaxAbsScaler):
    _sklearn_class = preprocessing.MaxAbsScaler
    _known_parameters = frozenset({"copy", "clip"})
    _sparse_formats = ("csr", "csc")

    max_abs_: Array

    @fit_or_fall_back
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        first, low, high = _batch_extremes(self, X)
        largest = np.maximum(abs(low), abs(high))
        self.max_abs_ = largest if first else np.fmax(self.max_abs_, largest)
        self.scale_ = without_zeros(self.max_abs_)
        return self

    def _transform_coefficients(self, inverse: bool, dtype: np.dtype[Any]) -> Coefficients:
        clips = getattr(self, "clip", False) and not inverse  # Older versions have no `clip`.
        return 0.0, self.scale_, Formula(least=-1.0, most=1.0) if clips else Formula(inverse)


class RobustScaler(LinearScaler, preprocessing.RobustScaler):
    _sklearn_class = preprocessing.RobustScaler
    _known_parameters = frozenset(
        {"with_centering", "with_scaling", "quantile_range", "copy", "unit_variance"}
    )

    def _kernels_can_fit(self, X: Any, y: Any = None) -> bool:
        try:
            low, high = self.quantile_range
            return bool(0 <= low <= high <= 100) and super()._kernels_can_fit(X)
        except (TypeError, ValueError):
            return False

    @fit_or_fall_back
    def fit(self, X: Any, y: Any = None) -> Self:
        batch = self._checked_for_fit(X)
        array = batch.array
        low, high = self.quantile_range
        source = open_as_array(array, ReadOptions())
        quantiles = Training(source).quantiles((low, 50, high))
        if quantiles.infinities.any():
            _validation.refuse_infinities(array, "X")
        self._record_input_features(batch)
        center, scale = quantiles.values()[1], quantiles.distance(0, 2)
        unfitted = ~np.isfinite(scale)
        center[unfitted] = scale[unfitted] = np.nan
        if unfitted.any() and (self.with_centering or self.with_scaling):
            warn("All-NaN slice encountered")
        self.center_ = center.astype(array.dtype) if self.with_centering else None
        self.scale_ = without_zeros(scale) if self.with_scaling else None
        if self.scale_ is not None and self.unit_variance:
            self.scale_ = self.scale_ / (ndtri(high / 100) - ndtri(low / 100))
        return self

    def _transform_coefficients(self, inverse: bool, dtype: np.dtype[Any]) -> Coefficients:
        center = self.center_ if self.with_centering else 0.0
        return center, self.scale_ if self.with_scaling else 1.0, Formula(inverse)

    def _transform_on_kernels(self, X: Any, inverse: bool, copy: bool, just_fitted: bool) -> Any:
        # The original would silently leave the centering out.
        if self.with_centering and _validation.is_sparse(X) and hasattr(self, "center_"):
            raise ValueError(
                "Cannot center sparse matrices: pass dense data, or use `with_centering=False`"
            )
        return super()._transform_on_kernels(X, inverse, copy, just_fitted)
