"""A fitted, immutable scaler."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _engine, _state
from ._arrays import as_values
from ._engine import Array, Fitted, Parameter
from ._features import Axis, Features, Names
from ._methods import OPTIONS, Output
from ._running import complete
from ._sources import open_source
from ._sources.base import Task

FORMAT = "fastnorm.scaler"

_SAVED_ROWS = {
    "center": Parameter.CENTER,
    "center_remainder": Parameter.REMAINDER,
    "scale": Parameter.SCALE,
}
_MOST_ROW_FEATURES = 4096


class Scaler(_state.Frozen):
    """Maps each feature by `(x - center) / scale`, then into `feature_range` if there is one.

    `fastnorm.fit` makes one from data. Build one directly from numbers that you already have.
    `clip` needs a `feature_range`, or else a center of 0 and then clips to [-1, 1].
    """

    __module__ = "fastnorm"  # pickles name the public place, which never moves

    _method: str
    _features: Features
    _fitted: Fitted
    _output: Output

    def __init__(
        self,
        center: ArrayLike,
        scale: ArrayLike,
        *,
        axis: Axis = 0,
        feature_range: Sequence[float] | None = None,
        clip: bool = False,
        feature_names: Iterable[str] | None = None,
    ) -> None:
        centers, scales = _unmasked(center, "center"), _unmasked(scale, "scale")
        if centers.ndim and scales.ndim and centers.shape != scales.shape:
            raise ValueError(
                f"center and scale must have the same shape, got {centers.shape} and {scales.shape}"
            )
        features = Features.declared(axis, centers.shape or scales.shape, feature_names)
        parameters, output = (
            _engine.parameter_table(centers, scales),
            Output.declared(feature_range, clip),
        )
        _check(parameters, output)
        self._set(
            "custom", features, Fitted(parameters, np.zeros(features.size, bool), None), output
        )

    def _set(self, method: str, features: Features, fitted: Fitted, output: Output) -> Self:
        state = vars(self)
        if state:
            raise AttributeError("a Scaler is immutable: make a new one instead")
        fitted.parameters.setflags(write=False)
        fitted.constant.setflags(write=False)
        if fitted.events is not None:
            fitted = fitted._replace(events=None)
        state.update(_method=method, _features=features, _fitted=fitted, _output=output)
        return self

    @classmethod
    def _of(cls, method: str, features: Features, fitted: Fitted, output: Output) -> Self:
        return cls.__new__(cls)._set(method, features, fitted, output)

    @classmethod
    def from_sklearn(cls, estimator: Any) -> Self:
        """Convert a fitted scaler of scikit-learn or of `fastnorm.preprocessing`."""
        from .preprocessing._convert import scaler_parts

        return cls._of(*scaler_parts(estimator))

    def _row_of(self, row: int) -> NDArray[np.float64]:
        shaped: NDArray[np.float64] = self._fitted.parameters[row].reshape(self._features.shape)
        return shaped

    @property
    def center(self) -> NDArray[np.float64]:
        return self._row_of(Parameter.CENTER)

    @property
    def scale(self) -> NDArray[np.float64]:
        return self._row_of(Parameter.SCALE)

    @property
    def constant(self) -> NDArray[np.bool_]:
        """The features that had no spread in the training data, and so have scale 1."""
        return self._fitted.constant.reshape(self._features.shape)

    @property
    def method(self) -> str:
        """The method that was fitted, or "custom" for a scaler built from numbers."""
        return self._method

    @property
    def axis(self) -> Axis:
        return self._features.axis

    @property
    def feature_names(self) -> Names | None:
        return self._features.names

    @property
    def feature_range(self) -> tuple[float, float] | None:
        return self._output.feature_range

    @property
    def clip(self) -> bool:
        return self._output.clip

    def transform(
        self,
        X: Any,
        *,
        out: Any = None,
        dtype: Any = None,
        columns: Iterable[Any] | None = None,
        progress: bool = False,
    ) -> Any:
        """Scale X, or one example. `out=X` works in place."""
        return self._apply(False, X, out, dtype, columns, progress)

    def inverse_transform(
        self,
        Z: Any,
        *,
        out: Any = None,
        dtype: Any = None,
        columns: Iterable[Any] | None = None,
        progress: bool = False,
    ) -> Any:
        """Return scaled values to their original units."""
        return self._apply(True, Z, out, dtype, columns, progress)

    def _apply(
        self, inverse: bool, X: Any, out: Any, dtype: Any, columns: Any, progress: bool
    ) -> Any:
        source = open_source(X, columns, progress, out, self._features.names)
        scaler = self
        if source.names is not None and self._features.names is not None:
            scaler = self.select(source.names)
        features = scaler._features
        axes = source.axes_for(features)
        task = Task(features, axes, self._output.formula(inverse), scaler._fitted)
        return complete(source.writer(task, out, dtype), lambda _: self)[0]

    def select(self, features: Any) -> Self:
        """A scaler for some of the features, given as indices, a mask or names."""
        positions = self._features.positions(features)
        parameters, constant, _ = self._fitted
        fitted = Fitted(parameters.take(positions, axis=1), constant[positions], None)
        return self._of(self._method, self._features.subset(positions), fitted, self._output)

    def __repr__(self) -> str:
        return f"<fastnorm.Scaler {self._method!r}: {self._features.describe()}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `fastnorm.load` reads back bit for bit."""
        from ._files import write_state

        write_state(self.__getstate__(), path)

    def __getstate__(self) -> _state.State:
        feature_range, clip = self._output
        return {
            **_state.header(FORMAT, self._features),
            "method": self._method,
            "feature_range": feature_range and list(feature_range),
            "clip": clip,
            **{key: self._fitted.parameters[row].tolist() for key, row in _SAVED_ROWS.items()},
            "constant": self._fitted.constant.tolist(),
        }

    def __setstate__(self, state: _state.State) -> None:
        fields = ["method", "feature_range", "clip", *_SAVED_ROWS, "constant"]
        features = _state.read_header(state, FORMAT, fields)
        methods = [*OPTIONS, "custom"]
        if state["method"] not in methods:
            raise ValueError(f"'method' must be one of {methods}")
        output = Output.declared(state["feature_range"], state["clip"])
        parameters = np.array(
            [_state.read_numbers(state, key, features.size) for key in _SAVED_ROWS]
        )
        _check(parameters, output)
        constant = _state.read_flags(state, "constant", features.size)
        self._set(state["method"], features, Fitted(parameters, constant, None), output)


def _unmasked(numbers: Any, name: str) -> Array:
    data, mask = as_values(numbers, name)
    if mask is not None and mask.any():
        raise ValueError(f"{name} has masked entries: fill them in")
    return data


def _check(parameters: Array, output: Output) -> None:
    center, remainder, scale = parameters
    if not np.isfinite(center).all():
        raise ValueError("center must be finite, got NaN or infinity")
    if not ((scale > 0) & np.isfinite(scale)).all():
        raise ValueError("scale must be positive and finite: use 1 for a constant feature")
    if (abs(remainder) > abs(center) * 2.0**-52).any():
        raise ValueError("center_remainder must be less than one rounding step of center")
    if output.clip and output.feature_range is None and center.any():
        raise ValueError("clip needs ends to clip to: give a feature_range")
