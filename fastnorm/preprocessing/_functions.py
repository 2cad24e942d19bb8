"""The drop-ins for scikit-learn's scaling functions."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np
from sklearn.utils._param_validation import validate_params
from sklearn.utils.validation import check_array

from sklearn import preprocessing

from .._core.events import warn
from .._scaling.moments import measure, piece_of
from .._scaling.parameters import Formula, Parameters
from .._scaling.transform import transform_piece
from .._sources.journal.guards import refuse_unfinished_data
from . import _validation
from ._base import PUBLIC_MODULE
from ._power_and_quantile import PowerTransformer, QuantileTransformer
from ._scalers import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler, without_zeros
from ._validation import CONVERT_ONLY

_SCALERS = (StandardScaler, MinMaxScaler, RobustScaler, QuantileTransformer, PowerTransformer)
_KNOWN = {"X", "axis"}.union(*(scaler._known_parameters for scaler in _SCALERS))


def _drop_in(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function the signature, defaults, checks and docstring of scikit-learn's original.

    It gets every argument by name. Sparse and GPU data, and unknown parameters, go to the original.
    """
    original = getattr(preprocessing, function.__name__)
    parameters, constraints = signature(original), original._skl_parameter_constraints
    checked = validate_params(constraints, prefer_skip_nested_validation=False)(function)

    @wraps(original)
    def dispatch(X: Any, *args: Any, **kwargs: Any) -> Any:
        refuse_unfinished_data(X)
        if not (_validation.is_dense_on_cpu(X) and _KNOWN.issuperset(kwargs)):
            return original(X, *args, **kwargs)
        given = parameters.bind(X, *args, **kwargs)
        given.apply_defaults()
        return checked(**{name: value for name, value in given.arguments.items() if name in _KNOWN})

    dispatch.__module__ = PUBLIC_MODULE
    return dispatch


@_drop_in
def scale(X: Any, *, axis: int, with_mean: bool, with_std: bool, copy: bool) -> Any:
    array = check_array(X, ensure_2d=False, estimator="the scale function", **CONVERT_ONLY)
    # Bad input goes to the original, which raises in words that depend on its version.
    if axis >= array.ndim:
        return preprocessing.scale(array, axis=axis)
    moments = measure(piece_of(array, (axis,)), extremes=False)
    if moments.infinities.any() and not _validation.assumes_finite():
        return preprocessing.scale(array)
    if not (with_mean or with_std):
        return array.copy("K") if copy else array
    if not (copy or array.flags.writeable):
        raise ValueError("output array is read-only")
    if not moments.count.all():
        warn("Mean of empty slice" if with_mean else "Degrees of freedom <= 0 for slice.")
    std = moments.std()
    # The original takes a tiny std for zero, except in 1-D data.
    std = np.where(std == 0, 1, std) if array.ndim == 1 else without_zeros(std, array.dtype)
    center = moments.mean if with_mean else 0 * moments.mean
    remainder = moments.mean_remainder if with_mean else 0
    parameters = Parameters.given(center, std if with_std else 1.0, remainder).table
    out = array if _validation.may_overwrite(array, X, copy) else np.empty_like(array)
    events = transform_piece(piece_of(array, (axis,)), parameters, Formula(), out=out)
    _validation.warn_of_overflow(events, array.dtype)
    return out


def _scale_along(axis: int, scaler: Any, X: Any) -> Any:
    array = check_array(X, ensure_2d=False, **CONVERT_ONLY)
    table = array[:, np.newaxis] if array.ndim == 1 else array
    try:
        result = scaler.fit_transform(table) if axis == 0 else scaler.fit_transform(table.T).T
    except ValueError:
        # The original function looks for infinities first, and words that error differently.
        _validation.refuse_infinities(array, "")
        raise
    return result.ravel() if array.ndim == 1 else result


@_drop_in
def minmax_scale(X: Any, *, axis: int, **options: Any) -> Any:
    return _scale_along(axis, MinMaxScaler(**options), X)


@_drop_in
def maxabs_scale(X: Any, *, axis: int, **options: Any) -> Any:
    return _scale_along(axis, MaxAbsScaler(**options), X)


@_drop_in
def robust_scale(X: Any, *, axis: int, **options: Any) -> Any:
    return _scale_along(axis, RobustScaler(**options), X)


@_drop_in
def quantile_transform(X: Any, *, axis: int, **options: Any) -> Any:
    transformer = QuantileTransformer(**options)
    return transformer.fit_transform(X) if axis == 0 else transformer.fit_transform(X.T).T


@_drop_in
def power_transform(X: Any, **options: Any) -> Any:
    return PowerTransformer(**options).fit_transform(X)
