"""Opens data of any kind as a source. A library's module is imported when its data arrives."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._core.features import Axis, Features
from .._core.optional import tqdm_class
from .._core.pieces import Examples
from .._core.types import Axes
from .._groups.key_names import refuse_list_of_columns
from .._groups.labels import BroadcastLabels, LazyLabels, is_one_label, number_examples
from .._inputs.alignment import level_names, refuse_unaligned_rows
from .._inputs.kinds import (
    FRAMES,
    LAZY_FRAMES,
    STORES,
    Kind,
    check_library,
    is_list_series,
    is_out_of_memory,
    kind_of,
    refuse,
    refuse_quantity,
    refuse_unless_in_memory,
)
from .._inputs.weights import WeightCheck, shaped_weights
from .journal.guards import (
    RecordedArgument,
    keep_argument,
    overwritten_place,
    refuse_in_place,
    refuse_unfinished,
)
from .memory import MemorySource
from .source import Source
from .stores.lookup import place_of, places_read_by
from .xarray.coordinates import decoded_values


class ReadOptions(NamedTuple):
    """The arguments of a public call that say how to read its data."""

    axis: Axis = 0
    dim: Any = None
    by: Any = None
    weights: Any = None
    where: Any = None
    columns: Any = None
    progress: bool = False
    out: Any = None  # the one array that may be half finished, if this call is to finish it


def open_source(
    X: Any,
    how: ReadOptions,
    fitted: Features | None = None,
    *,
    further_axes: bool = False,
    whole: bool = False,
    any_unit: bool = False,
) -> Source:
    """Check the arguments that say how to read X. Later data must have the `fitted` features, and
    as many example axes unless `further_axes` allows an array more. With `whole`, data in memory
    is not read a piece at a time. With `any_unit` it may be a quantity, as nothing is kept."""
    axis, dim, by, weights, where, columns, progress, out = how
    written, stored_in = place_of(out), places_read_by(X)
    refuse_unfinished(stored_in, unless=written)
    kept: dict[str, RecordedArgument] = {}
    by = keep_argument("by", by, written, kept)
    weights = keep_argument("weights", weights, written, kept)
    if by is not None:
        refuse_list_of_columns(by)
    if progress:
        tqdm_class()  # a missing extra must not show up halfway
    if type(X) is np.ndarray and columns is None and dim is None:
        source: Source = MemorySource(X)
    else:
        if not any_unit or type(X) in (list, tuple):  # each row of a list has a unit of its own
            refuse_quantity(X)
        if fitted and kind_of(X) in FRAMES | LAZY_FRAMES and not is_list_series(X):
            fitted = fitted.as_columns()
        source = _by_kind(X, how, fitted, whole or by is not None or where is not None)
    source.stored_in, source.kept = stored_in, kept
    if where is not None:
        source.leave_out(where)
    by_dims = fitted and fitted.dims and kind_of(X) is Kind.XARRAY
    if further_axes and fitted and not (_has_one_axis(source) or by_dims):
        fitted = fitted.with_extra_axes(source.shape)
    features, axes = source.features_along(axis) if fitted is None else source.match(fitted)
    labels = None if by is None else _labels(source, axes, by, fitted)
    if weights is not None:
        weights = _weights(source, axes, weights, fitted)
    if source.units:
        features = features._replace(units=source.units)
    return source.bind(features, Examples(axes, weights, labels), progress)


def open_series(X: Any, how: ReadOptions, out: Any) -> Source:
    """For a moving window: the data and `out` are in memory, and have one example axis."""
    refuse_unless_in_memory(X, "X", "a moving window")
    if is_out_of_memory(out):
        raise TypeError(
            f"out is of type {type(out).__name__}, and a moving window needs an array: leave "
            "it out and assign the result, or for another memory map pass np.asarray(out)"
        )
    source = open_source(X, how, whole=True, any_unit=True)
    if out is not None and (place := overwritten_place(source.stored_in, out)):
        refuse_in_place(place, "a moving window keeps no record")
    if len(source.examples.axes) != 1:
        name, given = ("axis", how.axis) if how.dim is None else ("dim", how.dim)
        raise ValueError(f"a window moves along one axis, got {name}={given!r}: name just one")
    return source


def array_source(X: Any, where: Any = None, out: Any = None) -> Source:
    """Not yet bound. For the calls that follow NumPy, in which labels play no part and no result
    is lazy."""
    refuse_unfinished(stored_in := places_read_by(X), unless=place_of(out))
    source = _in_memory_or_stored(X)
    source.stored_in = stored_in
    if where is not None:
        source.leave_out(where)
    return source


def _in_memory_or_stored(X: Any) -> Source:
    if type(X) is not np.ndarray and (kind_of(X) in STORES or kind_of(X) is Kind.DASK):
        from .stores.lookup import open_store
        from .stores.store_source import StoreSource

        return StoreSource(open_store(X))
    return MemorySource(X)


def _by_kind(X: Any, how: ReadOptions, fitted: Features | None, whole: bool) -> Source:
    dim, by, weights, columns = how.dim, how.by, how.weights, how.columns
    check_library(kind := kind_of(X))
    if kind is Kind.SPARK:
        refuse(X, "X")
    if dim is not None and kind not in (Kind.XARRAY, Kind.XARRAY_DATASET):
        raise TypeError(f"dim= is for an xarray DataArray, got {type(X).__name__}: pass axis=")
    if kind in LAZY_FRAMES:
        from .frames.lazy import LAZY_SOURCES

        return LAZY_SOURCES[kind](X, columns, fitted, by=by, weights=weights)
    if kind in FRAMES and is_list_series(X):
        from .frames.lists import ListSource

        if columns is not None:
            raise TypeError("columns= is for data frames, got a series of lists: leave it out")
        return ListSource(X, by=by, whole=whole)
    if kind in FRAMES:
        from .frames.frame_source import FrameSource

        return FrameSource(X, columns, fitted, by=by, weights=weights)
    if columns is not None:
        raise TypeError(f"columns= is for data frames, got {type(X).__name__}: slice it instead")
    if kind is Kind.XARRAY:
        from .xarray.data_array import XarraySource

        return XarraySource(X, _by_kind(decoded_values(X), ReadOptions(), None, whole), dim, by)
    if type(X) in (list, tuple):
        refuse_unaligned_rows(X, fitted.names if fitted and fitted.axis == 0 else None)
    if kind is Kind.SPARSE:
        from .sparse import SparseSource

        return SparseSource(X)
    if kind is Kind.DASK:
        from .dask_array import DaskSource

        return DaskSource(X)
    return _in_memory_or_stored(X)


def _has_one_axis(source: Source) -> bool:
    """For weights and labels: a frame or a sparse matrix has them for rows or columns alone."""
    return source.is_sparse or bool(source.names)


def _labels(source: Source, axes: Axes, by: Any, fitted: Features | None) -> Any:
    """None where each piece finds its own. Either way, the source is marked as grouped."""
    if len(axes) > 1 and _has_one_axis(source):
        raise ValueError("frames and sparse data take by= along one example axis only")
    source.is_grouped, source.by = True, tuple(source.keys) or level_names(by)
    if not (columns := source.label_columns(by, axes)):
        return None
    if fitted and isinstance(fitted.axis, tuple) and len(axes) < len(fitted.axis):
        columns = (
            BroadcastLabels(columns) if is_one_label(columns[0]) else columns
        )  # as of one image
    is_whole = source.in_memory or source.is_sparse
    return (number_examples if is_whole else LazyLabels.of)(columns, source.example_shape(axes))


def _weights(source: Source, axes: Axes, weights: Any, fitted: Features | None) -> Any:
    """None where each piece finds its own. Either way, the source is marked as weighted."""
    if len(axes) > 1 and _has_one_axis(source):
        raise ValueError("frames and sparse data take weights along one axis only")
    source.is_weighted = True
    if (weights := source.weight_values(weights, axes)) is None:
        return None
    if fitted and np.ndim(weights) < len(axes) == 1:  # as for a row of a frame
        weights = [weights]
    weights = shaped_weights(weights, shape := source.example_shape(axes))
    if examples := math.prod(shape):
        as_one_feature = open_source(weights, ReadOptions(), Features(None, ()))
        source.weight_sum = as_one_feature.reduce(WeightCheck())
        source.weight_sum.check(repeats=examples // math.prod(weights.shape))
    return weights if weights.shape == shape else np.broadcast_to(weights, shape)
