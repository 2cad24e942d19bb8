"""xarray's DataArray: unwraps it, leaves the work to the source of its data, and rewraps."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from ..._core.dimensions import Dims
from ..._core.features import Axis, Features
from ..._core.text import label_text, listed, repeated, text_attribute
from ..._core.types import Axes, feature_shape
from ..._groups.labels import BroadcastLabels, is_one_label
from ..._inputs.encoding import Encoding
from ..._inputs.kinds import Kind, is_pandas_series, kind_of
from ..._windows.time_order import TimeColumns
from ..source import ReadOptions, Wrapper, WrappingWriter, Writer, source_class
from .coordinates import (
    aligned_labels,
    aligned_series,
    aligned_values,
    coordinates_along,
    decoded_values,
    dims_of,
    dropped_labels,
    label_positions,
    named_coordinates,
)

# These attributes, from the CF conventions and GRIB files, would be untrue of scaled values.
_OF_OLD_VALUES = {
    *("units", "unit", "units_metadata", "standard_name", "scale_factor", "add_offset"),
    *("_FillValue", "missing_value", "_Unsigned", "valid_range", "valid_min", "valid_max"),
    *("actual_range", "unpacked_valid_range", "precision", "least_significant_digit"),
    *("flag_values", "flag_masks", "flag_meanings", "GRIB_units", "GRIB_missingValue"),
}


def _decoded(times: Any) -> Any:
    """Return a DataArray of times with NaN for any fill values."""
    has_fill = Encoding.of(times).changes_values
    return times.copy(deep=False, data=decoded_values(times)) if has_fill else times


class XarraySource(Wrapper):
    def __init__(self, X: Any, options: ReadOptions) -> None:
        self.array, self.shape = X, X.shape
        self.dim, self.dims = options.dim, tuple(map(str, X.dims))
        self.units = text_attribute(X.attrs.get("units"))
        self.keys = named_coordinates(options.by, X)
        if twice := repeated(self.dims):
            raise ValueError(f"dimension {listed(twice)} is duplicated: rename one")
        if options.fitted and options.fitted.dims:  # Their names tell which axes hold examples.
            options = options._replace(further_axes=False)
        encoding = Encoding.of(X)
        if encoding.changes_values:
            options = options._replace(decoding=encoding)
        values = decoded_values(X)
        super().__init__(partial(source_class(values), values), options)

    def where_values(self, where: Any) -> Any:
        return self.aligned(where, tuple(range(len(self.shape))), "where")

    def aligned(self, argument: Any, axes: Axes, name: str) -> Any:
        return aligned_values(argument, self.array, axes, name)

    def weight_values(self, weights: Any, axes: Axes) -> Any:
        if isinstance(weights, str) and weights in self.array.coords:
            weights = self.array[weights]
        return super().weight_values(weights, axes)

    def time_values(self, time: Any) -> Any:
        axes = self.examples.axes
        if isinstance(time, str) and time in self.array.coords:
            time = self.array[time]
        if kind_of(time) is Kind.XARRAY:
            return aligned_labels(_decoded(time), self.array, axes, "time")
        if is_pandas_series(time):  # It stays a Series, which keeps time zones.
            return aligned_series(time, self.array, [self.array.dims[axes[0]]], "time")[0]
        return super().time_values(time)

    def time_columns(self) -> TimeColumns:
        X, found = self.array, TimeColumns({}, {}, {})
        if not self.examples.axes:  # One example keeps its time as a scalar coordinate.
            fitted = self.options.fitted
            [dim] = fitted.dims.examples if fitted and fitted.dims else [None]
            X = X.expand_dims(dim) if dim in X.coords else X
        else:
            dim = X.dims[self.examples.axes[0]]
        for name, coordinate in coordinates_along(X, dim).items():
            index, attrs = _decoded(X[name]).variable.to_index(), coordinate.attrs
            if index.nlevels > 1 and name == dim:  # Each level is a coordinate too.
                continue
            is_marked = (
                name == "time"
                or " since " in str(attrs.get("units"))
                or attrs.get("axis") == "T"
                or attrs.get("standard_name") == "time"
            )
            is_index = is_marked or name in X.xindexes
            tier = found.own if name == dim else found.levels if is_index else found.others
            # Under this name, times count even if they were not decoded.
            tier[f"coordinate {name!r}"] = index.rename("time") if is_marked else index
        return found

    def _features(self, axes: Axes) -> Features:
        feature_dims = [name for axis, name in enumerate(self.array.dims) if axis not in axes]
        dims = dims_of(self.array, feature_dims, tuple(self.dims[axis] for axis in axes))
        shape = feature_shape(self.shape, axes)
        return Features(axes[0] if len(axes) == 1 else axes, shape, None, dims)

    def features_along(self, axis: Axis) -> tuple[Features, Axes]:
        if self.dim is None:
            plain, axes = Features.of(self.shape, axis)
            return self._features(axes)._replace(axis=plain.axis), axes
        if axis != 0:
            raise ValueError(f"got both dim={self.dim!r} and axis={axis}: pass only one of them")
        if isinstance(self.dim, Iterable) and not isinstance(self.dim, str):
            names = tuple(map(str, self.dim))
        else:
            names = self.dims if self.dim is ... else (str(self.dim),)
        if unknown := [name for name in names if name not in self.dims]:
            what = "the data" if self.array.name is None else f"variable {self.array.name!r}"
            raise ValueError(
                f"unknown dimension {listed(unknown)}; {what} has {listed(self.dims) or 'none'}"
            )
        if not names or repeated(names):
            raise ValueError(f"dim must name at least one dimension and none twice, got {self.dim}")
        _, axes = Features.of(self.shape, tuple(map(self.dims.index, names)))
        return self._features(axes), axes

    def match(self, fitted: Features) -> tuple[Features, Axes]:
        if (known := fitted.dims) is None:
            return self._match_names(fitted)
        axes = tuple(axis for axis, name in enumerate(self.dims) if name not in known.features)
        features = self._features(axes)
        assert features.dims is not None
        dims, shape = features.dims, features.shape
        for name, size in zip(known.features, fitted.shape, strict=True):
            # A dimension that `sel` has dropped is matched as one of length 1.
            dropped = None if name in self.dims else dropped_labels(self.array, name, size, known)
            if dropped:
                labels, auxiliary = dropped
                names, coords = (*dims.features, name), (*dims.coords, labels)
                dims = Dims(dims.examples, names, coords, dims.auxiliary + auxiliary)
                shape += (1,)
        self.among_fitted = dims.positions_in(shape, known, fitted.shape)
        return features, axes

    def _match_names(self, fitted: Features) -> tuple[Features, Axes]:
        """Find a frame's columns in a coordinate. A scaler from an array goes by position."""
        axes = fitted.axes_in(self.shape)
        dims = feature_shape(self.array.dims, axes)
        coords = coordinates_along(self.array, dims[0]) if fitted.names and dims else {}
        if not coords:
            return fitted, axes
        for coordinate in coords.values():
            names = [label_text(label) for label in coordinate.to_index()]
            if set(names) == set(fitted.names or ()):
                self.among_fitted = fitted.positions(names)
                return fitted.subset(self.among_fitted), axes
        raise ValueError(
            f"no coordinate along dimension {dims[0]!r} holds the fitted features, "
            f"{listed(fitted.names or ())}: give it one, or pass X.values to go by position"
        )

    def label_columns(self, by: Any, axes: Axes) -> Sequence[Any]:
        columns = [*self.keys.values()] or [by]
        if kind_of(columns[0]) is Kind.XARRAY:
            return BroadcastLabels(aligned_labels(column, self.array, axes) for column in columns)
        broadcasts = isinstance(by, BroadcastLabels) or is_one_label(by)
        if len(axes) > 1 and not broadcasts and len(getattr(by, "shape", ())) < 2:
            raise ValueError(
                f"by could run along any of {listed([self.dims[axis] for axis in axes])}: name a "
                "coordinate, or pass a DataArray"
            )
        if is_pandas_series(by):  # It stays a Series, which keeps time zones and categories.
            return [aligned_series(by, self.array, [self.array.dims[at] for at in axes], "by")[0]]
        return super().label_columns(by, axes)

    def writer(self, out: Any, dtype: Any) -> Writer:
        target = out
        if kind_of(out) is Kind.XARRAY:
            has_same_sizes = dict(out.sizes) == dict(self.array.sizes)
            orders = (label_positions(out, self.array, name, "out") for name in out.dims)
            if not has_same_sizes or any(order is not None for order in orders):
                raise ValueError("out must have the dimensions and coordinates of the data")
            if out.chunks is None:
                out.load()  # Otherwise, the values of an open file would be a temporary copy.
            target = out.transpose(*self.array.dims).data
        return WrappingWriter(self.inner.writer(target, dtype), partial(self._as_data_array, out))

    def _as_data_array(self, out: Any, values: Any, transform: Any) -> Any:
        result = self.array.copy(deep=False, data=values) if out is None else out
        if kind_of(result) is Kind.XARRAY:
            result.attrs = {k: v for k, v in result.attrs.items() if k not in _OF_OLD_VALUES}
            result.encoding = {}
        return result
