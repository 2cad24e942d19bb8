"""scikit-learn's scaling functions."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

import sklearn
from sklearn import preprocessing

from .._core.events import warn
from .._scaling.moments import measure, piece_of
from .._scaling.parameters import Formula, Parameters
from .._sources.journal.guards import refuse_unfinished_data
from . import _dense
from ._base import PUBLIC
from ._internals import with_checks_of
from ._power import PowerTransformer
from ._quantile import QuantileTransformer
from ._scalers import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

_SCALERS = (StandardScaler, MinMaxScaler, RobustScaler, QuantileTransformer, PowerTransformer)
_KNOWN = {"X", "axis"}.union(*(scaler._known_parameters for scaler in _SCALERS))


def _stands_in(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function the signature, defaults, parameter checks and text of its original. It gets
    every argument by name. The original keeps sparse and GPU data, and any new parameter."""
    original = getattr(preprocessing, function.__name__)
    checked, parameters = with_checks_of(original, function), signature(original)

    @wraps(original)
    def dispatch(X: Any, *args: Any, **kwargs: Any) -> Any:
        refuse_unfinished_data(X)
        if not (_dense.is_dense_on_cpu(X) and _KNOWN.issuperset(kwargs)):
            return original(X, *args, **kwargs)
        given = parameters.bind(X, *args, **kwargs)
        given.apply_defaults()
        return checked(**{name: value for name, value in given.arguments.items() if name in _KNOWN})

    dispatch.__module__ = PUBLIC
    return dispatch


@_stands_in
def scale(X: Any, *, axis: int, with_mean: bool, with_std: bool, copy: bool) -> Any:
    array = check_array(X, ensure_2d=False, estimator="the scale function", **_dense.UNSCANNED)
    # Bad input goes to the original, which raises in words that depend on its version.
    if axis >= array.ndim:
        return preprocessing.scale(array, axis=axis)
    found = measure(piece_of(array, (axis,)), extremes=False)
    if found.infinities.any() and not sklearn.get_config()["assume_finite"]:
        return preprocessing.scale(array)
    if not (with_mean or with_std):
        return array.copy("K") if copy else array
    if not (copy or array.flags.writeable):
        raise ValueError("output array is read-only")
    if not found.count.all():
        warn("Mean of empty slice" if with_mean else "Degrees of freedom <= 0 for slice.")
    std = found.std()
    # The original lets any spread of 1-D data count, and only that of a table be too small.
    std = np.where(std == 0, 1, std) if array.ndim == 1 else _dense.without_zeros(std, array.dtype)
    center, remainder = (found.mean, found.mean_remainder) if with_mean else (0 * found.mean, 0)
    parameters = Parameters.given(center, std if with_std else 1.0, remainder).table
    in_place = _dense.may_overwrite(array, X, copy)
    return _dense.apply(
        array, parameters, Formula(), in_place=in_place, axes=(axis,), input_name=None
    )


def _along(axis: int, scaler: Any, X: Any) -> Any:
    array = check_array(X, ensure_2d=False, **_dense.UNSCANNED)
    table = array[:, np.newaxis] if array.ndim == 1 else array
    try:
        result = scaler.fit_transform(table) if axis == 0 else scaler.fit_transform(table.T).T
    except ValueError:
        _dense.refuse_infinities(array, "")  # the original looks first, and words it differently
        raise
    return result.ravel() if array.ndim == 1 else result


@_stands_in
def minmax_scale(X: Any, *, axis: int, **options: Any) -> Any:
    return _along(axis, MinMaxScaler(**options), X)


@_stands_in
def maxabs_scale(X: Any, *, axis: int, **options: Any) -> Any:
    return _along(axis, MaxAbsScaler(**options), X)


@_stands_in
def robust_scale(X: Any, *, axis: int, **options: Any) -> Any:
    return _along(axis, RobustScaler(**options), X)


@_stands_in
def quantile_transform(X: Any, *, axis: int, **options: Any) -> Any:
    transformer = QuantileTransformer(**options)
    return transformer.fit_transform(X) if axis == 0 else transformer.fit_transform(X.T).T


@_stands_in
def power_transform(X: Any, **options: Any) -> Any:
    return PowerTransformer(**options).fit_transform(X)
