"""Opens data of any kind as a source. A library's module is imported when its data arrives."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._core.features import Axis, Features
from .._core.pieces import Examples, Labels
from .._core.progress import tqdm_class
from .._core.types import Axes, Positions
from .._core.warning import warn
from .._inputs.indexes import in_row_order, level_names, warn_of_other_order
from .._inputs.labels import numbered
from .._inputs.registry import FRAMES, LAZY_FRAMES, STORES, Kind, kind_of, refuse
from .._inputs.weights import check_weight_values, shaped_weights
from .._inputs.xarray_labels import aligned_weights
from .._statistics.moments import MomentReduction
from .base import Source
from .memory import MemorySource

_CANNOT_GROUP = {*STORES, *LAZY_FRAMES, Kind.DASK, Kind.SPARSE, Kind.XARRAY}


class Request(NamedTuple):
    """The arguments of a call that say how to read its data."""

    axis: Axis = 0
    dim: Any = None
    columns: Any = None
    progress: bool = False
    by: Any = None
    weights: Any = None


def open_source(X: Any, request: Request) -> Source:
    """Open training data, or data to measure."""
    source = _by_kind(X, request)
    features, axes = source.features_along(request.axis)
    return source.bind(features, _examples(X, source, axes, request), request.progress)


def open_later(X: Any, request: Request, fitted: Features) -> tuple[Source, Positions]:
    """Open data that must have the `fitted` features, and say where its own lie among those."""
    source = _by_kind(X, request, fitted)
    features, axes, positions = source.match(fitted)
    weights = request.weights
    if weights is not None and np.ndim(weights) < len(source.example_shape(axes)) == 1:
        request = request._replace(weights=[weights])  # of one example, such as a row of a frame
    return source.bind(features, _examples(X, source, axes, request), request.progress), positions


def array_source(X: Any) -> Source:
    """Not yet bound. For the calls that follow NumPy, in which labels play no part and no result
    is lazy."""
    if type(X) is not np.ndarray and (kind_of(X) in STORES or kind_of(X) is Kind.DASK):
        from .stores.source import StoreSource

        return StoreSource(X)
    return MemorySource(X)


def _by_kind(X: Any, request: Request, fitted: Features | None = None) -> Source:
    columns, dim = request.columns, request.dim
    if request.progress:
        tqdm_class()  # a missing extra must not show up halfway
    if type(X) is np.ndarray and columns is None and dim is None:
        return MemorySource(X)
    kind = kind_of(X)
    if kind is Kind.SPARK:
        refuse(X, "X")
    if request.by is not None and dim is not None:
        raise TypeError("by= cannot be used with dim= yet: use xarray's own groupby")
    if request.by is not None and kind in _CANNOT_GROUP:
        raise TypeError(
            f"by= takes arrays and frames in memory, and cannot group a {type(X).__name__} yet: "
            "load it first"
        )
    if dim is not None and kind not in (Kind.XARRAY, Kind.XARRAY_DATASET):
        raise TypeError(f"dim= is for an xarray DataArray, got {type(X).__name__}: pass axis=")
    if kind in LAZY_FRAMES:
        from .frames.lazy import LAZY_SOURCES

        return LAZY_SOURCES[kind](X, columns, fitted)
    if kind in FRAMES:
        from .frames.source import FrameSource

        return FrameSource(X, columns, fitted, request.by)
    if columns is not None:
        raise TypeError(f"columns= is for data frames, got {type(X).__name__}: slice it instead")
    if kind is Kind.XARRAY and (dim is not None or (fitted and fitted.dims)):
        from .xarray import XarraySource

        return XarraySource(X, _by_kind(X.data, Request()), dim)
    if kind is Kind.XARRAY:
        warn(
            "this DataArray is taken as a plain array, by position: fit with dim= to match it by "
            "names and get a DataArray back, or pass X.values",
            UserWarning,
        )
    if kind is Kind.SPARSE:
        from .sparse import SparseSource

        return SparseSource(X)
    if kind is Kind.DASK:
        from .dask import DaskSource

        return DaskSource(X)
    return array_source(X)


def _examples(X: Any, source: Source, axes: Axes, request: Request) -> Examples:
    weights, labels = request.weights, None
    if request.by is not None:
        if len(axes) > 1:
            raise ValueError(f"by= needs one example axis, got {len(axes)}: reshape the data")
        columns = [*source.keys.values()] or [in_row_order(request.by, source.index)]
        by = tuple(source.keys) or level_names(request.by)
        labels = Labels(*numbered(columns, math.prod(source.example_shape(axes))), by)
    if weights is not None:
        warn_of_other_order(weights, source.index)
        if kind_of(weights) is Kind.XARRAY and source.named_dims:
            weights = aligned_weights(weights, X, axes)
        shape = source.example_shape(axes)
        weights = shaped_weights(weights, shape)
        if examples := math.prod(shape):
            as_one_feature, _ = open_later(weights, Request(), Features(None, ()))
            _, found = as_one_feature.reduce(MomentReduction(1))
            check_weight_values(found, math.prod(weights.shape), examples)
        weights = weights if weights.shape == shape else np.broadcast_to(weights, shape)
    return Examples(axes, weights, labels)
