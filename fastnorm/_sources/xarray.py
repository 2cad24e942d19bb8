"""xarray's DataArray: unwraps it, leaves the work to the source of its data, and rewraps."""

from collections.abc import Callable, Iterable
from typing import Any

from .._core.dimensions import Dims
from .._core.features import Features
from .._core.options import FitSpec
from .._core.text import listed, repeated
from .._core.types import Axes, Fitted, Positions, Reduction, State, feature_shape
from .._core.warning import warn
from .._inputs.registry import Kind, kind_of
from .._inputs.xarray_labels import dims_of, left_behind, places_in
from .._kernels import dense
from .base import Source, Task, Writer
from .memory import MemorySource
from .opening import open_source

# What the CF conventions, and GRIB files, say about the values themselves.
_OF_OLD_VALUES = {
    *("units", "unit", "units_metadata", "standard_name", "scale_factor", "add_offset"),
    *("_FillValue", "missing_value", "_Unsigned", "valid_range", "valid_min", "valid_max"),
    *("actual_range", "unpacked_valid_range", "precision", "least_significant_digit"),
    *("flag_values", "flag_masks", "flag_meanings", "GRIB_units", "GRIB_missingValue"),
}


def open_xarray(X: Any, dim: Any, fitted: Features | None) -> Source:
    if dim is None and not (fitted and fitted.dims):
        warn(
            "this DataArray is taken as a plain array, by position: fit with dim= to match it by "
            "names and get a DataArray back, or pass X.values",
            UserWarning,
        )
        return MemorySource(X)
    return XarraySource(X, dim)


class XarraySource(Source):
    def __init__(self, X: Any, dim: Any) -> None:
        self.array, self.dim, self.shape = X, dim, X.shape
        self.dims = tuple(map(str, X.dims))
        if twice := repeated(self.dims):
            raise ValueError(f"dimension {listed(twice)} is duplicated: rename one")
        self.source = open_source(X.data)

    @property
    def inner(self) -> Source:
        self.source.progress = self.progress
        return self.source

    def _features(self, axes: Axes) -> Features:
        own = [name for axis, name in enumerate(self.array.dims) if axis not in axes]
        dims = dims_of(self.array, own, tuple(self.dims[axis] for axis in axes))
        shape = feature_shape(self.shape, axes)
        return Features(axes[0] if len(axes) == 1 else axes, shape, None, dims)

    def features(self, axis: Any) -> tuple[Features, Axes]:
        if axis != 0:
            raise ValueError(f"got both dim={self.dim!r} and axis={axis}: pass only one of them")
        several = isinstance(self.dim, Iterable) and not isinstance(self.dim, str)
        names = [*map(str, self.dim)] if several else [str(self.dim)]
        names = list(self.dims) if self.dim is ... else names
        if unknown := [name for name in names if name not in self.dims]:
            what = "the data" if self.array.name is None else f"variable {self.array.name!r}"
            raise ValueError(
                f"unknown dimension {listed(unknown)}; {what} has {listed(self.dims) or 'none'}"
            )
        if not names or repeated(names):
            raise ValueError(f"dim must name at least one dimension and none twice, got {self.dim}")
        _, axes = Features.of(self.shape, tuple(map(self.dims.index, names)))
        return self._features(axes), axes

    def match(self, fitted: Features) -> tuple[Features, Axes, Positions]:
        assert fitted.dims is not None
        known = fitted.dims
        axes = tuple(axis for axis, name in enumerate(self.dims) if name not in known.features)
        features = self._features(axes)
        assert features.dims is not None
        dims, shape = features.dims, features.shape
        for name in known.features:
            if name not in self.dims and any(left := left_behind(self.array, name, known)):
                coords, auxiliary = (*dims.coords, left[0]), dims.auxiliary + left[1]
                dims = Dims(dims.examples, (*dims.features, name), coords, auxiliary)
                shape += (1,)
        return features, axes, dims.positions_in(shape, known, fitted.shape)

    def aligned(self, weights: Any, axes: Axes) -> Any:
        if kind_of(weights) is not Kind.XARRAY:
            return weights
        examples = [self.array.dims[axis] for axis in axes]
        if others := [name for name in weights.dims if name not in examples]:
            raise ValueError(f"weights has dimension {listed(others)}, which is not in dim=")
        for name in weights.dims:
            if (places := places_in(weights, self.array, name, "weights")) is not None:
                weights = weights.isel({name: places})
        return weights.variable.set_dims(examples).data

    def reduce(self, reduction: Reduction[State], axes: Axes, weights: Any = None) -> State:
        return self.inner.reduce(reduction, axes, weights)

    def fit_at_once(self, fit: dense.Fit, axes: Axes, spec: FitSpec, weights: Any) -> Fitted | None:
        return self.inner.fit_at_once(fit, axes, spec, weights)

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        target = out
        if kind_of(out) is Kind.XARRAY:
            if dict(out.sizes) != dict(self.array.sizes) or any(
                places_in(out, self.array, name, "out") is not None for name in out.dims
            ):
                raise ValueError("out must have the dimensions and coordinates of the data")
            if out.chunks is None:
                out.load()  # or the values of an open file would be a passing copy
            target = out.transpose(*self.array.dims).data
        return XarrayWriter(self.array, self.inner.writer(task, target, dtype), out)


class XarrayWriter(Writer):
    def __init__(self, array: Any, inner: Writer, out: Any) -> None:
        self.array, self.inner, self.out, self.task = array, inner, out, inner.task

    def run(self) -> Any:
        data, self.events = self.inner.run(), self.inner.events
        result = self.array.copy(deep=False, data=data) if self.out is None else self.out
        if kind_of(result) is Kind.XARRAY:
            result.attrs = {k: v for k, v in result.attrs.items() if k not in _OF_OLD_VALUES}
            result.encoding = {}
        return result

    def explain(self, error: BaseException, resume: Callable[[], Any]) -> bool:
        return self.inner.explain(error, resume)
