"""The drop-in for scikit-learn's PowerTransformer."""

from typing import Any, Self

import numpy as np
from scipy.special import boxcox

from sklearn import preprocessing

from .._core.events import Event, warn
from .._core.types import Array, Flags, Table
from .._kernels.sklearn.sklearn_jobs import curves_of
from .._scaling.moments import Moments, measure, piece_of
from .._scaling.nonlinear import PowerFit, PowerLimits, fit_powers, map_powers
from . import _dense
from ._base import PUBLIC, fits_dense_data
from ._curved import Curved
from ._internals import VERSION

_OFFSETS = {"yeo-johnson": 1.0, "box-cox": 0.0}  # added to |x| before the power is taken
_LEAST_SPREAD = 1e-270  # under Yeo-Johnson, where λ grows as its reciprocal
_HAS_SCIPYS_BOUNDS = VERSION >= (1, 7)  # on Yeo-Johnson's λ


class PowerTransformer(Curved, preprocessing.PowerTransformer):
    __doc__ = preprocessing.PowerTransformer.__doc__
    __module__ = PUBLIC
    _sklearn_class = preprocessing.PowerTransformer
    _known_parameters = frozenset({"method", "standardize", "copy"})

    @fits_dense_data
    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit_powers(X)
        return self

    @fits_dense_data
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        array = self._fit_powers(X)
        if not (self.copy or array.flags.writeable):
            # scikit-learn's checks may unlock a frame's values, which are then written in place.
            return self._run_on_kernels(X, False)
        out = array if _dense.may_overwrite(array, X, self.copy) else np.empty_like(array)
        self._warn_of_events(self._map_by_curves(array, out, False), out, False)
        return out

    def _fit_powers(self, X: Any) -> Array:
        array: Array = (batch := self._checked_batch(X)).array
        found, offset = measure(piece_of(array)), _OFFSETS[self.method]
        self._refuse_unfit(array, found)
        std = found.std()
        constant = _dense.is_rounding_noise(found, std) | (std < offset * _LEAST_SPREAD)
        # Only a result that is not standardized has to fit into float16.
        dtype = np.promote_types(array.dtype, np.float32) if self.standardize else array.dtype
        limits = PowerLimits(np.finfo(dtype), bool(self.standardize), _HAS_SCIPYS_BOUNDS)
        fit = fit_powers(array, found, limits, offset=offset, skipped=constant)
        fit[:, constant] = 1  # with the next lines, that only subtracts the mean
        fit[PowerFit.REFERENCE, constant], fit[PowerFit.CENTER, constant] = found.mean[constant], 0
        with np.errstate(over="ignore"):
            fit[PowerFit.SCALE, constant] = 1 / (abs(found.mean[constant]) + offset)
        for best in fit[PowerFit.BEST, fit[PowerFit.BEST] != fit[PowerFit.LAMBDA]]:
            warn(
                f"The optimal lambda is {best}, but the returned lambda is the constrained optimum "
                "to ensure that the maximum or the minimum of the transformed data does not "
                f"overflow in {dtype}.",
                UserWarning,
            )
        self._note_features(batch, first=True)
        self.lambdas_ = fit[PowerFit.LAMBDA].astype(array.dtype)
        if self.standardize:
            fit[PowerFit.LAMBDA] = self.lambdas_
            self._scaler = _scaler_of(fit[: PowerFit.BEST], self.method, found)
        return array

    def _refuse_unfit(self, X: Array, found: Moments) -> None:
        if found.infinities.any():
            _dense.refuse_infinities(X, "X")
            raise ValueError("Input X must be finite.")  # even under assume_finite
        if self.method == "box-cox" and found.min.min() <= 0:
            raise ValueError(
                "The Box-Cox transformation can only be applied to strictly positive data"
            )
        if not found.count.all():
            raise ValueError("Column must not be all nan.")
        if self.method == "box-cox" and (found.min == found.max).any():
            raise ValueError("Data must not be constant.")

    def _has_curves(self, width: int) -> bool:
        scaler: Any = getattr(self, "_scaler", None)
        is_plain = type(scaler) is preprocessing.StandardScaler
        return (
            self.method in _OFFSETS
            and np.shape(getattr(self, "lambdas_", 0)) == (width,)
            and (not self.standardize or (is_plain and scaler.with_mean and scaler.with_std))
        )

    def _needs_positive(self, inverse: bool) -> bool:
        return self.method == "box-cox" and not inverse

    def _curve_table(self) -> Table:
        """From the fit, unless the method, `lambdas_` or the scaler has been changed since."""
        offset, center, scale = _OFFSETS[self.method], 0.0, 1.0
        if self.standardize:
            center, scale = self._scaler.mean_, self._scaler.scale_
            method, kept = getattr(self._scaler, "_fastnorm_fit", (None, np.empty(0)))
            now = np.array([self.lambdas_, center, scale], np.float64).tobytes()
            if method == self.method and now == kept[0].tobytes() + kept[-2:].tobytes():
                return curves_of(np.array(kept, np.float64), offset)
        rows = np.broadcast_arrays(self.lambdas_, 1 - offset, center, scale)
        return curves_of(np.array(rows, np.float64), offset)

    def _map_by_curves(self, X: Array, out: Array, inverse: bool) -> Flags | None:
        return map_powers(X, self._curve_table(), out=out, inverse=inverse)

    def _warn_of_events(self, events: Flags | None, out: Array, inverse: bool) -> None:
        super()._warn_of_events(events, out, inverse)
        if events is not None and inverse and self.method == "yeo-johnson":
            for column in np.flatnonzero(events[Event.NOT_FITTED]):
                warn(
                    f"Some values in column {column} of the inverse-transformed data are NaN. "
                    "They lie outside the range of the fitted transform.",
                    UserWarning,
                )

    def transform(self, X: Any) -> Any:
        return self._run_on_kernels(X, False)

    def inverse_transform(self, X: Any) -> Any:
        return self._run_on_kernels(X, True)


def _scaler_of(fit: Table, method: str, found: Moments) -> Any:
    """The StandardScaler that scikit-learn's own code and other exporters look for. Its mean and
    scale may have collapsed, so it carries the fit too. A later fit thus replaces both at once."""
    lambdas, reference, center, scale = fit
    power, base = np.where(reference < 0, 2 - lambdas, lambdas), abs(reference) + _OFFSETS[method]
    scaler = preprocessing.StandardScaler(copy=False).set_output(transform="default")
    with np.errstate(all="ignore"):
        scaler.mean_ = np.where(reference < 0, -1, 1) * boxcox(base, power) + base**power * center
        scaler.scale_ = base**power * scale
        scaler.var_ = scaler.scale_**2
    scaler.n_features_in_, scaler.n_samples_seen_ = len(lambdas), found.count.copy()
    # Pickles hold this, so its form must not change.
    scaler._fastnorm_fit = method, np.vstack([fit, scaler.mean_, scaler.scale_])
    return scaler
