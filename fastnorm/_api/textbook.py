"""`(X - mu) / (sigma + epsilon)`, with NumPy's conventions for NaN, infinity and constants."""

from collections.abc import Mapping
from typing import Any, overload

from .._core.features import Axis
from .._core.options import non_negative
from .._engine.numpy_formula import apply_normalizer, numpy_statistics
from .._engine.short_cuts import divide_array
from .docstrings import documented
from .type_hints import Floats, Masked, MaskedFloats, Out, Tensor


@documented
def fit_normalizer(
    X: Any, epsilon: float = 1e-8, *, axis: Axis = 1, where: Any = None
) -> dict[str, Any]:
    """Compute the statistics for `transform_inputs`, as ``np.mean`` and ``np.std`` define them.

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
    return numpy_statistics(X, non_negative(epsilon, "epsilon"), axis, where)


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
    """Compute ``(X - mu) / (sigma + epsilon)``, for float64 with the very bits that NumPy gives.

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
    if where is None and type(normalizer) is dict:
        Z = divide_array(X, normalizer, out)
        if Z is not None:
            return Z
    return apply_normalizer(X, normalizer, out, where)
