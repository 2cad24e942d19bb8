"""`(X - mu) / (sigma + epsilon)`, with NumPy's conventions for NaN, infinity and constants."""

from collections.abc import Mapping
from typing import Any, overload

import numpy as np

from .._core.features import Axis, Features
from .._core.options import non_negative
from .._core.pieces import EachPiece, Examples
from .._core.types import feature_shape
from .._engine.shortcuts import divide_directly
from .._inputs.arrays import as_values
from .._inputs.kinds import refuse_quantity
from .._scaling.moments import MomentReduction, unmasked_count
from .._scaling.outcome import Call
from .._scaling.parameters import Formula, Parameters
from .._scaling.transform import Transform
from .._sources.opening import array_source
from .docstrings import documented
from .type_hints import Floats, Masked, MaskedFloats, Out, Tensor

_KEYS = ("mu", "sigma", "epsilon")


@documented
def fit_normalizer(
    X: Any, epsilon: float = 1e-8, *, axis: Axis = 1, where: Any = None
) -> dict[str, Any]:
    """The statistics for `transform_inputs`, as ``np.mean`` and ``np.std`` define them.

    Parameters
    ----------
    X : array_like, tensor, store or Dask array
        The training data. A NaN makes its feature's statistics NaN.
    epsilon : float, default 1e-8
        To be added to the standard deviation.
    axis : int, tuple of int or None, default 1
        The axes along which the examples run: by default, columns are examples.
    $where

    Returns
    -------
    dict
        "mu" and "sigma", in float64 with their dimensions kept, and "epsilon".

    Examples
    --------
    >>> fastnorm.fit_normalizer([[1, 3]], epsilon=0)
    {'mu': array([[2.]]), 'sigma': array([[1.]]), 'epsilon': 0.0}
    """
    refuse_quantity(X)
    epsilon, source = non_negative(epsilon, "epsilon"), array_source(X, where)
    (features, axes), shape = source.features_along(axis), source.shape
    source.bind(features, Examples(axes))
    if 0 in shape:
        raise ValueError(f"cannot fit on empty data: shape {shape} has no examples")
    _, found = source.reduce(MomentReduction(features.size, extremes=False))
    mu, sigma, count = found.mean.copy(), found.std(), found.count
    if count[count.argmin()] < source.example_count:
        seen = np.zeros(features.size)
        for positions, more in source.reduce(EachPiece(unmasked_count)):
            seen[positions] += more
        up, down = found.positive_infinities, found.negative_infinities
        spoiled = (count < seen) | (count == 0)
        mu[spoiled] = sigma[spoiled] = np.nan
        mu[(up > 0) & (count + up == seen)] = np.inf
        mu[(down > 0) & (count + down == seen)] = -np.inf
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    return {"mu": mu.reshape(kept), "sigma": sigma.reshape(kept), "epsilon": epsilon}


@overload
def transform_inputs(
    X: Masked, normalizer: Mapping[str, Any], *, out: None = ..., where: Any = ...
) -> MaskedFloats: ...
@overload
def transform_inputs(
    X: Tensor, normalizer: Mapping[str, Any], *, out: None = ..., where: Any = ...
) -> Tensor: ...
@overload
def transform_inputs(
    X: object, normalizer: Mapping[str, Any], *, out: None = ..., where: Any = ...
) -> Floats: ...
@overload
def transform_inputs(
    X: object, normalizer: Mapping[str, Any], *, out: Out, where: Any = ...
) -> Out: ...
@documented
def transform_inputs(
    X: Any, normalizer: Mapping[str, Any], *, out: Any = None, where: Any = None
) -> Any:
    """``(X - mu) / (sigma + epsilon)``: for float64 input, the very bits that NumPy gives.

    Parameters
    ----------
    X : array_like, tensor, store or Dask array
        The data, laid out as in fitting.
    normalizer : mapping
        Has "mu", "sigma" and "epsilon", as from `fit_normalizer`.
    $out $where

    Returns
    -------
    $Z

    Examples
    --------
    >>> fastnorm.transform_inputs([[1, 5]], {"mu": 1, "sigma": 2, "epsilon": 0})
    array([[0., 2.]])
    """
    if where is None and (Z := divide_directly(X, normalizer, out)) is not None:
        return Z
    if not hasattr(normalizer, "keys"):
        raise TypeError(f"normalizer must be a mapping, got {type(normalizer).__name__}")
    if missing := [key for key in _KEYS if key not in normalizer]:
        raise ValueError(f"normalizer lacks {missing}: make one with fit_normalizer")
    mu, sigma, epsilon = (as_values(normalizer[key], key).data for key in _KEYS)
    refuse_quantity(X)
    source = array_source(X, where, out)
    try:
        fits = np.broadcast_shapes(source.shape, mu.shape, sigma.shape, epsilon.shape)
    except ValueError:
        fits = None
    if fits != source.shape:
        raise ValueError(
            f"mu of shape {mu.shape} and sigma of shape {sigma.shape} do not fit data of shape "
            f"{source.shape}: lay the data out as in fitting, and keep both axes of one example"
        )
    # Added as given: a Python float leaves a float32 sigma float32, and a 0-d array may not.
    divisor = sigma + (normalizer["epsilon"] if epsilon.ndim == 0 else epsilon)
    shape = np.broadcast_shapes((1,) * len(source.shape), mu.shape, divisor.shape)
    axes = tuple(axis for axis, size in enumerate(shape) if size == 1)
    source.bind(Features(axes, feature_shape(shape, axes)), Examples(axes))
    transform = Transform(Parameters.given(mu, divisor), Formula(literal=True))
    # A record saves the divisor as sigma, with the one epsilon that changes none of its bits.
    saved = {"mu": mu, "sigma": np.asarray(divisor), "epsilon": np.array(-0.0)}
    arguments = "X, dict(np.load({scaler}))"
    call = Call("fastnorm.transform_inputs", {}, transform, lambda _: saved, arguments)
    return source.writer(out, None).write(transform, normalizer, call)
