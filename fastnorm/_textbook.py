"""`(X - mu) / (sigma + epsilon)`, with NumPy's conventions for NaN, infinity and constants."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _arrays, _engine
from ._engine import Fitted, Formula, Row
from ._features import Axis, Features
from ._methods import non_negative
from ._running import complete
from ._sources.base import Task
from ._sources.memory import MemorySource


def fit_normalizer(X: Any, epsilon: float = 1e-8, *, axis: Axis = 1) -> dict[str, Any]:
    """The dict {"mu", "sigma", "epsilon"} of X, whose columns are examples by default."""
    epsilon = non_negative(epsilon, "epsilon")
    values = _arrays.as_values(X)
    shape = values.data.shape
    _, axes = Features.of(shape, axis)
    if 0 in shape:
        raise ValueError(f"cannot fit on empty data: shape {shape} has no examples")
    table = _engine.measure(values, axes, extremes=False)
    mu, sigma = table[Row.MEAN].copy(), _engine.spreads(table, root=True)

    seen, count = _engine.unmasked_counts(values, axes), table[Row.COUNT]
    if (spoiled := (count < seen) | (count == 0)).any():
        up, down = table[Row.POSITIVE_INFINITIES], table[Row.NEGATIVE_INFINITIES]
        mu[spoiled] = sigma[spoiled] = np.nan
        mu[(up > 0) & (count + up == seen)] = np.inf
        mu[(down > 0) & (count + down == seen)] = -np.inf
    kept = _engine.kept_shape(shape, axes)
    return {"mu": mu.reshape(kept), "sigma": sigma.reshape(kept), "epsilon": epsilon}


def transform_inputs(X: Any, normalizer: Mapping[str, Any], *, out: Any = None) -> Any:
    """`(X - mu) / (sigma + epsilon)`: for float64 input, the very bits that NumPy gives."""
    if not hasattr(normalizer, "keys"):
        raise TypeError(f"normalizer must be a mapping, got {type(normalizer).__name__}")
    if missing := [key for key in ("mu", "sigma", "epsilon") if key not in normalizer]:
        raise ValueError(f"normalizer lacks {missing}: make one with fit_normalizer")
    mu, sigma, epsilon = (
        _arrays.as_values(normalizer[key], key).data for key in ("mu", "sigma", "epsilon")
    )
    source = MemorySource(X)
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
    features = Features(axes, _engine.feature_shape(shape, axes))
    fitted = Fitted(_engine.parameter_table(mu, divisor), np.zeros(features.size, bool), None)
    writer = source.writer(Task(features, axes, Formula(literal=True), fitted), out, None)
    return complete(writer, lambda _: normalizer)[0]
