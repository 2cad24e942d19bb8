"""Converts a fitted scikit-learn scaler to the parts of a `fastnorm.Scaler`."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn import preprocessing

from .._core.events import Event, no_events
from .._core.features import Features
from .._core.outcome import warn_about
from .._core.types import Array
from .._scaling.parameters import Output, Parameters
from ._scalers import without_zeros


def scaler_parts(estimator: Any) -> tuple[str, Features, Parameters, Output]:
    """Return the name of the method, the features, their parameters, and the output's range."""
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
    return method, features, Parameters(table, unfitted | constant), output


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
