"""scikit-learn's scaling functions."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import sklearn
from sklearn import preprocessing
from sklearn.utils.validation import check_array

from .._core.parameters import Formula, Parameters
from .._core.warning import warn
from .._kernels import bindings
from . import _dense
from ._base import PUBLIC
from ._internals import with_checks_of
from ._power import PowerTransformer
from ._quantile import QuantileTransformer
from ._scalers import MaxAbsScaler, MinMaxScaler, RobustScaler


def _stands_in(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function the parameter checks and the text of its original, and give the original
    whatever the function cannot take: sparse or GPU data, or a parameter it does not know."""
    original = getattr(preprocessing, function.__name__)
    checked = with_checks_of(original, function)
    known = function.__code__.co_varnames[: function.__code__.co_argcount]
    known += tuple(function.__kwdefaults__ or ())

    @wraps(function)
    def dispatch(X: Any, *args: Any, **kwargs: Any) -> Any:
        ours = _dense.is_dense_on_cpu(X) and all(name in known for name in kwargs)
        return (checked if ours else original)(X, *args, **kwargs)

    dispatch.__doc__ = original.__doc__
    dispatch.__module__ = PUBLIC
    return dispatch


@_stands_in
def scale(
    X: Any, *, axis: int = 0, with_mean: bool = True, with_std: bool = True, copy: bool = True
) -> Any:
    array = check_array(X, ensure_2d=False, estimator="the scale function", **_dense.UNSCANNED)
    # Bad input goes to the original, which raises in words that depend on its version.
    if axis >= array.ndim:
        return preprocessing.scale(array, axis=axis)
    found = bindings.measure(bindings.whole(array, (axis,)), extremes=False)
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
def minmax_scale(
    X: Any, feature_range: tuple[float, float] = (0, 1), *, axis: int = 0, copy: bool = True
) -> Any:
    return _along(axis, MinMaxScaler(feature_range=feature_range, copy=copy), X)


@_stands_in
def maxabs_scale(X: Any, *, axis: int = 0, copy: bool = True) -> Any:
    return _along(axis, MaxAbsScaler(copy=copy), X)


@_stands_in
def robust_scale(
    X: Any,
    *,
    axis: int = 0,
    with_centering: bool = True,
    with_scaling: bool = True,
    quantile_range: tuple[float, float] = (25.0, 75.0),
    copy: bool = True,
    unit_variance: bool = False,
) -> Any:
    scaler = RobustScaler(
        with_centering=with_centering,
        with_scaling=with_scaling,
        quantile_range=quantile_range,
        copy=copy,
        unit_variance=unit_variance,
    )
    return _along(axis, scaler, X)


@_stands_in
def quantile_transform(
    X: Any,
    *,
    axis: int = 0,
    n_quantiles: int = 1000,
    output_distribution: str = "uniform",
    ignore_implicit_zeros: bool = False,
    subsample: int | None = 100_000,
    random_state: Any = None,
    copy: bool = True,
) -> Any:
    transformer = QuantileTransformer(
        n_quantiles=n_quantiles,
        output_distribution=output_distribution,
        ignore_implicit_zeros=ignore_implicit_zeros,
        subsample=subsample,
        random_state=random_state,
        copy=copy,
    )
    return transformer.fit_transform(X) if axis == 0 else transformer.fit_transform(X.T).T


@_stands_in
def power_transform(
    X: Any, method: str = "yeo-johnson", *, standardize: bool = True, copy: bool = True
) -> Any:
    return PowerTransformer(method, standardize=standardize, copy=copy).fit_transform(X)
