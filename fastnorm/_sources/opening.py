"""Opens the data of a public call as a source, after the checks that hold for every kind."""

from typing import Any

import numpy as np

from .._core.features import example_axes
from .._core.optional import tqdm_class
from .._groups.key_names import checked_by
from .._inputs.alignment import refuse_unaligned_rows
from .._inputs.kinds import (
    FRAMES,
    LAZY_FRAMES,
    STORES,
    Kind,
    check_library,
    is_list_series,
    is_table_in_memory,
    kind_of,
    load_class,
    refuse,
    refuse_quantity,
)
from .journal.guards import keep_argument, refuse_unfinished
from .memory import MemorySource
from .source import ReadOptions, Source, source_class
from .stores.lookup import place_of, places_read_by


def open_source(X: Any, options: ReadOptions, *, any_unit: bool = False) -> Source:
    """Open data of any kind. It may be a quantity with `any_unit`, for a call that keeps no fit."""
    options = _checked_against_records(X, options)
    if options.by is not None:
        by = checked_by(options.by, X)
        options = options if by is options.by else options._replace(by=by)
    if options.progress:
        tqdm_class()  # A missing extra must not show up halfway.
    if type(X) is np.ndarray and options.columns is None and options.dim is None:
        return MemorySource(X, options)

    kind, is_list = kind_of(X), type(X) in (list, tuple)
    if is_list or not any_unit:  # Each row of a list may have a unit of its own.
        refuse_quantity(X)
    if kind is Kind.SPARK:
        refuse(X, "X")
    if kind is Kind.MAPPING:
        _check_dict(X, options)
    if options.dim is not None and kind not in (Kind.XARRAY, Kind.XARRAY_DATASET):
        raise TypeError(f"dim= is for an xarray DataArray, got {type(X).__name__}: pass axis=")
    if options.columns is not None:
        options = options._replace(columns=_columns_of(X, options.columns))
    is_row_wise = options.may_scale_rows and options.axis != 0 and is_table_in_memory(X)
    if is_row_wise and example_axes(options.axis, 2) == (1,):
        check_library(kind)
        source: Source = load_class("frames.row_wise.RowWiseSource")(X, options)
        return source
    if is_list:
        fitted = options.fitted
        refuse_unaligned_rows(X, fitted.names if fitted and fitted.axis == 0 else None)
    return source_class(X)(X, options)


def _columns_of(X: Any, columns: Any) -> Any:
    """Check that the data has columns, and apply any selector to it."""
    if is_list_series(X):
        raise TypeError("columns= is for data frames, got a series of lists: leave it out")
    if kind_of(X) not in FRAMES | LAZY_FRAMES:
        raise TypeError(f"columns= is for data frames, got {type(X).__name__}: slice it instead")
    from .frames.column_choice import selected_in

    return selected_in(X, columns)


def _check_dict(X: Any, options: ReadOptions) -> None:
    """Refuse to fit a dict, or to read it by position, as the order of its keys means nothing."""
    if (fitted := options.fitted) is None:
        refuse(X, "X")
    if not (fitted.as_columns().names or (fitted.size == 1 and options.columns is not None)):
        raise TypeError(
            "a dict is one example by name, and the fitted features have no names: fit on a "
            "frame, or pass a list in the fitted order, or one entry, X[key]"
        )


def open_as_array(X: Any, options: ReadOptions) -> Source:
    """Open data for the calls that follow NumPy: labels play no part, and no result is lazy."""
    refuse_quantity(X)
    options = _checked_against_records(X, options)
    if type(X) is np.ndarray or kind_of(X) not in STORES | {Kind.DASK}:
        return MemorySource(X, options)
    from .stores.store_source import StoreSource

    return StoreSource(X, options)


def _checked_against_records(X: Any, options: ReadOptions) -> ReadOptions:
    """Refuse data that an in-place call has left half finished, unless this call is to finish it.

    Return the options, with what such a call needs for its own record.
    """
    stored_in = places_read_by(X)
    if not stored_in and options.by is None and options.weights is None:
        return options
    written = place_of(options.out)
    refuse_unfinished(stored_in, unless=written)
    kept: dict[str, Any] = {}
    by = keep_argument("by", options.by, written, kept)
    weights = keep_argument("weights", options.weights, written, kept)
    if not (stored_in or kept):
        return options
    return options._replace(by=by, weights=weights, stored_in=stored_in, kept=kept)
