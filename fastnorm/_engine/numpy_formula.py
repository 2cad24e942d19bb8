"""The work of `fit_normalizer` and `transform_inputs`, by NumPy's rules for NaN and infinity."""

from typing import Any

import numpy as np

from .._core.features import Axis, Features
from .._core.outcome import Call
from .._core.pieces import IntegerSums
from .._core.types import Axes, Shape, feature_shape
from .._inputs.arrays import as_values
from .._scaling.moments import MomentReduction, unmasked_count
from .._scaling.parameters import Formula, Parameters
from .._scaling.transform import Transform
from .._sources.opening import open_as_array
from .._sources.source import ReadOptions

_KEYS = ("mu", "sigma", "epsilon")


def numpy_statistics(X: Any, epsilon: float, axis: Axis, where: Any) -> dict[str, Any]:
    source = open_as_array(X, ReadOptions(axis, where=where))
    if 0 in source.shape:
        raise ValueError(f"cannot fit on empty data: shape {source.shape} has no examples")
    _, moments = source.reduce(MomentReduction(source.features.size, extremes=False))
    mu, sigma, count = moments.mean.copy(), moments.std(), moments.count
    if count[count.argmin()] < source.example_count:
        # The kernels skip NaN and infinities, where NumPy lets them spoil the result.
        counting = IntegerSums(lambda piece: np.reshape(unmasked_count(piece), (-1, 1)), mu.size, 1)
        unmasked = source.reduce(counting)[1][:, 0]
        spoiled = (count < unmasked) | (count == 0)
        mu[spoiled] = sigma[spoiled] = np.nan
        up, down = moments.positive_infinities, moments.negative_infinities
        mu[(up > 0) & (count + up == unmasked)] = np.inf
        mu[(down > 0) & (count + down == unmasked)] = -np.inf
    shape = [1 if at in source.examples.axes else size for at, size in enumerate(source.shape)]
    return {"mu": mu.reshape(shape), "sigma": sigma.reshape(shape), "epsilon": epsilon}


def apply_normalizer(X: Any, normalizer: Any, out: Any, where: Any) -> Any:
    if not hasattr(normalizer, "keys"):
        raise TypeError(f"normalizer must be a mapping, got {type(normalizer).__name__}")
    if missing := [key for key in _KEYS if key not in normalizer]:
        raise ValueError(f"normalizer lacks {missing}: make one with fit_normalizer")
    mu, sigma, epsilon = (as_values(normalizer[key], key).data for key in _KEYS)

    def find_features(shape: Shape) -> tuple[Features, Axes]:
        """The examples run along the axes over which the statistics are broadcast."""
        try:
            sizes = np.broadcast_shapes((1,) * len(shape), mu.shape, sigma.shape, epsilon.shape)
            fits = np.broadcast_shapes(shape, sizes) == shape
        except ValueError:
            fits = False
        if not fits:
            raise ValueError(
                f"mu of shape {mu.shape} and sigma of shape {sigma.shape} do not fit data of shape "
                f"{shape}: lay the data out as in fitting, and keep both axes of one example"
            )
        axes = tuple(axis for axis, size in enumerate(sizes) if size == 1)
        return Features(axes, feature_shape(sizes, axes)), axes

    source = open_as_array(X, ReadOptions(where=where, out=out, find_features=find_features))
    # A Python float is added as it is, because a 0-d array might widen a float32 sigma.
    divisor = sigma + (normalizer["epsilon"] if epsilon.ndim == 0 else epsilon)
    transform = Transform(Parameters.given(mu, divisor), Formula(literal=True))
    # A record saves the divisor as sigma, with the one epsilon that changes none of its bits.
    saved = {"mu": mu, "sigma": np.asarray(divisor), "epsilon": np.array(-0.0)}
    arguments = "X, dict(np.load({scaler}))"
    call = Call("fastnorm.transform_inputs", {}, transform, lambda _: saved, arguments)
    return source.writer(out, None).write(transform, normalizer, call)
