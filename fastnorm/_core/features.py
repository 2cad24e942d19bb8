"""Which axes hold examples, what the features are, and how other data lines up with them."""

import math
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .dimensions import Dims
from .text import Names, label_text, listed, repeated
from .types import ALL, Array, Axes, Positions, Shape, feature_shape

Axis: TypeAlias = int | tuple[int, ...] | None


def example_axes(axis: Axis, ndim: int) -> Axes:
    """Check `axis`, and return its axes as ascending, non-negative numbers."""
    if axis is None:
        return tuple(range(ndim))
    if type(axis) is int and 0 <= axis < ndim:
        return (axis,)
    axes = []
    for given in axis if isinstance(axis, tuple | list) else (axis,):
        if isinstance(given, bool | np.bool_) or not hasattr(given, "__index__"):
            raise TypeError(f"axis must be an integer, a tuple of integers or None, got {axis!r}")
        if not -ndim <= given < ndim:
            raise np.exceptions.AxisError(
                f"axis {given} is out of range for data with {ndim} dimension(s): "
                "axis is the one along which the examples run"
            )
        axes.append(operator.index(given) % ndim)
    if not axes or len(set(axes)) < len(axes):
        raise ValueError(f"axis must name at least one axis and none twice, got {axis!r}")
    return tuple(sorted(axes))


def _as_axis(axes: Axes) -> Axis:
    return axes[0] if len(axes) == 1 else axes


class Features(NamedTuple):
    """The shape and labels of the features, and the axes along which their examples run."""

    axis: Axis
    shape: Shape
    names: Names | None = None
    dims: Dims | None = None
    units: str | None = None  # from the data's "units" attribute

    @classmethod
    def of(cls, shape: Shape, axis: Axis, names: Names | None = None) -> "tuple[Features, Axes]":
        """Return the features of data with this shape, and its example axes."""
        if not shape:
            raise ValueError("expected an array of examples, got a single value: wrap it in a list")
        axes = example_axes(axis, len(shape))
        features = feature_shape(shape, axes)
        if 0 in features:
            raise ValueError(f"the data is empty: shape {shape} has no features for axis={axis}")
        return cls(None if axis is None else _as_axis(axes), features, names), axes

    @classmethod
    def declared(cls, axis: Axis, shape: Shape, names: Any) -> "Features":
        """Check and return the features that a user or a saved file describes."""
        if axis is None and shape:
            raise ValueError(f"axis=None means one feature of shape (), got shape {shape}")
        if 0 in shape:
            raise ValueError(f"expected at least one feature, got shape {shape}")
        if axis is not None:
            ndim = len(shape) + (len(axis) if isinstance(axis, tuple | list) else 1)
            axis = _as_axis(example_axes(axis, ndim))
        if names is None:
            return cls(axis, shape)
        if isinstance(names, Iterable) and not isinstance(names, str | dict):
            names = tuple(names)
        if not isinstance(names, tuple) or not all(isinstance(name, str) for name in names):
            raise TypeError("feature_names must be a list of strings")
        if len(shape) > 1 or len(names) != math.prod(shape):
            raise ValueError(f"got {len(names)} feature_names for features of shape {shape}")
        if duplicates := repeated(names):
            raise ValueError(f"feature_names has duplicates: {listed(duplicates)}")
        return cls(axis, shape, tuple(map(str, names)))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def describe(self) -> str:
        if self.axis is None:
            return "one feature (axis=None)"
        if self.dims:
            return f"features of shape {self.shape} along {self.dims.features}"
        if len(self.shape) > 1:
            return f"features of shape {self.shape} along axis {self.axis}"
        return f"{self.size} feature{'' if self.size == 1 else 's'} along axis {self.axis}"

    def label(self, feature: int) -> str | int | Shape:
        if self.names is not None:
            return self.names[feature]
        if len(self.shape) > 1:
            return tuple(int(i) for i in np.unravel_index(feature, self.shape))
        return int(feature)

    def axes_in(self, shape: Shape) -> Axes:
        """Return the example axes of new data, or raise if it does not have these features.

        One example may lack the first example axis. A single feature may come as a flat array, or
        as a column.
        """
        if self.axis is None:
            return tuple(range(len(shape)))
        if self.axis == 0 and shape == self.shape != (1,):  # one row, the commonest small call
            return ()
        axes = self.axis if isinstance(self.axis, tuple) else (self.axis,)
        ndim = len(axes) + len(self.shape)
        if len(shape) == ndim - 1:
            if ndim == 2 and self.shape == (1,):
                return (0,)
            axes = tuple([axis - 1 for axis in axes[1:]])
        if ndim == 1 and shape[1:] == (1,):
            return (0, 1)
        if len(shape) not in (ndim, ndim - 1):
            hint = f"pass data with {ndim} dimension(s), or one example with {ndim - 1}"
            if not self.shape:
                hint += "; for one center and scale over any shape, fit a Scaler with axis=None"
        elif feature_shape(shape, axes) == self.shape:
            return axes
        elif len(shape) == 2 and feature_shape(shape[::-1], axes) == self.shape:
            hint = "pass X.T"
        elif sorted(feature_shape(shape, axes)) == sorted(self.shape):
            hint = "its axes are in another order, so move them as in fitting, with np.moveaxis"
        elif len(self.shape) == 1 < len(shape) and self.size in shape:
            hint = self._layout_hint(shape, axes)
        else:
            hint = "pass the same features, or use a Scaler's select"
        raise ValueError(f"fitted on {self.describe()}, got shape {shape}: {hint}")

    def _layout_hint(self, shape: Shape, axes: Axes) -> str:
        """Say what to do with data that seems to have the features along another axis."""
        [fitted] = set(range(len(shape))).difference(axes)
        given = max(axis for axis, size in enumerate(shape) if size == self.size)
        hint = f"if axis {given} holds the features, pass np.moveaxis(X, {given}, {fitted})"
        if isinstance(self.axis, tuple) and axes == self.axis:
            others = tuple(axis for axis in range(len(shape)) if axis != given)
            hint += f", or use a Scaler's with_axis({others})"
        return hint

    def with_extra_axes(self, shape: Shape) -> "Features":
        """Return these features for data that may have more example axes, after the fitted ones."""
        if self.axis is None:
            return self
        axes = self.axis if isinstance(self.axis, tuple) else (self.axis,)
        extra = len(shape) - len(axes) - len(self.shape)
        if extra < 0:
            return self
        axes += tuple(range(axes[-1] + 1, axes[-1] + 1 + extra))
        if self.size == 1 and feature_shape(shape, axes) != self.shape:
            return self._replace(axis=None, shape=())  # A single feature may come in any shape.
        return self._replace(axis=axes) if extra else self

    def positions(self, chosen: Any) -> Array:
        """Return the flat positions of features that are given as indices, a mask or names."""
        if isinstance(chosen, slice):
            chosen = range(self.size)[chosen]
        is_label = isinstance(chosen, tuple) and label_text(chosen) in (self.names or ())
        is_single = is_label or isinstance(chosen, str) or not isinstance(chosen, Iterable)
        items = [chosen] if is_single else list(chosen)
        if not items:
            raise ValueError("select at least one feature, got none")
        if any(isinstance(item, str | tuple if self.names else str) for item in items):
            return self._positions_of_names([label_text(item) for item in items])
        index = np.asarray(items)
        if index.dtype.kind == "b":
            if index.shape != (self.shape or (1,)):
                raise ValueError(f"expected a mask of shape {self.shape}, got {index.shape}")
            if not index.any():
                raise ValueError("select at least one feature, got a mask that is all false")
            return np.flatnonzero(index)
        if index.dtype.kind not in "iu" or index.ndim != 1:
            raise TypeError(f"expected indices, a mask or names, got {listed(items)}")
        if outside := [i for i in index.tolist() if not -self.size <= i < self.size]:
            raise ValueError(f"index {listed(outside)} is out of range for {self.size} features")
        return np.arange(self.size).take(index.astype(np.intp))

    def _positions_of_names(self, names: list[str]) -> Array:
        if self.names is None:
            raise ValueError(f"cannot find {listed(names)}: the features have no names")
        known = {name: position for position, name in enumerate(self.names)}
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"no feature named {listed(unknown)}; there are {listed(self.names)}")
        return np.array([known[name] for name in names])

    def subset(self, positions: Array) -> "Features":
        axis = self.axis
        if len(self.shape) != 1:  # The chosen features now form one axis, which comes last.
            axis = tuple(range(len(axis))) if isinstance(axis, tuple) else 0
        names = None if self.names is None else [self.names[i] for i in positions]
        dims = self.dims.subset(self.shape, positions) if self.dims and self.shape else None
        chosen = Features.declared(axis, (len(positions),), names)
        return chosen._replace(dims=dims, units=self.units)

    def as_columns(self) -> "Features":
        """Return these features as a frame's columns: their coordinate's labels become names."""
        if not self.dims or not (any(self.dims.coords) or self.dims.auxiliary):
            return self
        labels = self.dims.coords[0]
        if len(self.dims.coords) > 1 or labels is None:
            raise ValueError(
                f"the features have coordinates along {listed(self.dims.features)}, by which a "
                "frame cannot be matched: pass a DataArray, or X.to_numpy() to go by position"
            )
        return Features.declared(0, self.shape, map(label_text, labels))._replace(units=self.units)

    def check_units(self, units: str | None) -> None:
        if self.units and units and units != self.units:
            raise ValueError(
                f"the data's units are {units!r:.60}, but those of earlier data were "
                f"{self.units!r:.60}: convert it, or if the two mean the same, set its 'units' "
                "attribute to match"
            )

    def merged(self, other: "Features") -> "Features":
        """Combine two descriptions of the same features, keeping any labels and units."""
        features = self if self.names or self.dims else other
        units = self.units or other.units
        return features if features.units == units else features._replace(units=units)

    def order_in(self, other: "Features") -> Positions:
        """Return the position of each of these features in `other`, which must have just these."""
        if self == other:
            return ALL
        self.check_units(other.units)
        if self.dims and other.dims:
            other.dims.positions_in(other.shape, self.dims, self.shape)  # Raises if it has more.
            order = self.dims.positions_in(self.shape, other.dims, other.shape)
            if not (isinstance(order, slice) or (np.bincount(order, None, other.size) == 1).all()):
                raise ValueError(
                    "the features differ: two labels of one side match the same label of the "
                    "other. Give both the same coordinates"
                )
            return order
        if (self.names or other.names) and (self.dims or other.dims):
            self, other = self.as_columns(), other.as_columns()
        if self.names is not None and other.names is not None:
            if unmatched := sorted(set(self.names) ^ set(other.names)):
                raise ValueError(f"the features differ: only one side has {listed(unmatched)}")
            return other.positions(self.names)
        if (self.axis, self.shape) != (other.axis, other.shape):
            raise ValueError(
                f"the features differ: expected {self.describe()} (shape {self.shape}), "
                f"got {other.describe()} (shape {other.shape})"
            )
        return ALL
