"""Converts a fitted scikit-learn scaler to the fit of a `fastnorm.Scaler`."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn import preprocessing

from .._core.events import Event, no_events
from .._core.features import Features
from .._core.options import plain_option
from .._core.outcome import warn_about
from .._core.types import Array
from .._engine.fitted import Fitted
from .._scaling.parameters import Output, Parameters
from ._scalers import without_zeros

# For each of scikit-learn's parameters, the option of `fastnorm.fit` and its default.
_OPTIONS = {
    "with_mean": ("center", True),
    "with_centering": ("center", True),
    "with_std": ("scale", True),
    "with_scaling": ("scale", True),
    "quantile_range": ("quantile_range", (25, 75)),
    "unit_variance": ("unit_variance", False),
}


def fitted_from(estimator: Any) -> Fitted:
    readers = {
        preprocessing.StandardScaler: _standard,
        preprocessing.MinMaxScaler: _minmax,
        preprocessing.MaxAbsScaler: _maxabs,
        preprocessing.RobustScaler: _robust,
    }
    read = next((read for kind, read in readers.items() if isinstance(estimator, kind)), None)
    if read is None:
        kinds = ", ".join(kind.__name__ for kind in readers)
        raise TypeError(f"expected one of {kinds}, got {type(estimator).__name__}")
    check_is_fitted(estimator)
    method, center, scale, constant = read(estimator)
    size = estimator.n_features_in_
    features = Features.declared(0, (size,), getattr(estimator, "feature_names_in_", None))
    output = Output.declared(
        getattr(estimator, "feature_range", None), getattr(estimator, "clip", False)
    )

    table = Parameters.given(np.broadcast_to(center, size), scale).table
    events = no_events(size)
    unfitted = ~(np.isfinite(table).all(axis=0) & (np.asarray(scale) > 0))
    events[Event.NOT_FITTED] = unfitted
    table[:, unfitted] = Parameters.given(np.nan, np.nan).table
    warn_about(events, features)
    parameters = Parameters(table, unfitted | constant)
    return Fitted(method, features, parameters, output, options=_options_of(estimator))


def _options_of(estimator: Any) -> dict[str, Any]:
    """Return the parameters that are not at their defaults, under the names that `fit` has."""
    options = {}
    for name, (option, default) in _OPTIONS.items():
        if (value := plain_option(getattr(estimator, name, default))) != default:
            options[option] = value
    return options


_Parts = tuple[str, Array | float, Array | float, Array | bool]  # method, center, scale, constant


def _standard(scaler: Any) -> _Parts:
    center = scaler.mean_ if scaler.with_mean else 0.0
    if not scaler.with_std:
        return "standard", center, 1.0, False
    constant = (scaler.scale_ == 1) & (abs(scaler.var_ - 1) > 1e-9)
    return "standard", center, scaler.scale_, constant


def _minmax(scaler: Any) -> _Parts:
    constant = without_zeros(scaler.data_range_) != scaler.data_range_
    width = scaler.data_max_.astype(np.float64) - scaler.data_min_  # keeps the ends exact
    return "minmax", scaler.data_min_, np.where(constant, 1.0, width), constant


def _maxabs(scaler: Any) -> _Parts:
    return "maxabs", 0.0, scaler.scale_, scaler.scale_ != scaler.max_abs_


def _robust(scaler: Any) -> _Parts:
    # RobustScaler does not record which features were constant.
    center = scaler.center_ if scaler.with_centering else 0.0
    return "robust", center, scaler.scale_ if scaler.with_scaling else 1.0, False
