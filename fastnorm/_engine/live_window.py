"""The steps of a MovingScaler's calls. Each works out a new past, and keeps it last of all."""

from typing import Any

import numpy as np

from .._core.features import Features
from .._core.outcome import warn_about
from .._core.text import label_texts
from .._core.types import ALL, as_indices
from .._inputs.arrays import as_array
from .._inputs.kinds import Kind, is_pandas_series, is_table, kind_of, refuse_quantity
from .._kernels.arrays.dict_rows import values_named, with_values
from .._kernels.arrays.plain_arrays import target_for
from .._kernels.windows.window_jobs import MovingWindow, take_step
from .._scaling.moments import piece_of
from .._sources.source import ReadOptions, Source
from .._windows.past import NO_FEATURES, Continuation, Past
from .._windows.time_order import Timeline
from .._windows.window_options import Quantity
from .windowing import open_series, timeline_of, write_windows


class LiveWindow:
    """A window with its past. `reading` says how to find the features in the first data."""

    def __init__(self, window: MovingWindow, reading: ReadOptions) -> None:
        self.window, self.reading = window, reading
        self.past = Past.blank(NO_FEATURES, window)

    def update(self, X: Any, *, out: Any, dtype: Any, return_stats: bool) -> Any:
        features = self.past.features
        if out is None and return_stats is False and features.axis == 0:
            target = target_for(X, None, dtype)  # A plain array takes a short cut.
            if target is not None and X.ndim and X.shape[1:] == features.shape:
                batch = Continuation(self.window, self.past, len(X), Timeline(None))
                warn_about(batch.write(Quantity.SCORES, piece_of(X), target, None), features)
                self.past = batch.later
                return target
        if features is NO_FEATURES:
            source = open_series(X, self.reading, out)
            features = source.features
        else:
            source = _open_later(X, features, out)
        return self._add(source, features, out=out, dtype=dtype, return_stats=return_stats)

    def step(self, row: Any, return_stats: bool) -> Any:
        features, examples, latest_time, rows, table = self.past
        values, names = row, features.names or ()
        if type(row) is dict and names and features.shape:
            values = values_named(row, names)
        elif isinstance(row, float):
            values = row = np.array(row)
        is_plain = type(values) is np.ndarray and values.shape == features.shape
        if is_plain and examples and return_stats is False:  # This is a short cut.
            step = take_step(self.window, values, rows, table)
            if step is not None:
                Z, rows, table = step
                result = Z if values is row else with_values(row, names, Z.tolist())
                self.past = Past(features, examples + 1, latest_time, rows, table)
                return result

        features = self._features_of(row) if features is NO_FEATURES else features
        source = _open_later(row, features, None)
        if source.example_count != 1:
            raise ValueError(
                f"step takes one example of {features.describe()}, got shape {source.shape}: pass "
                "a batch to update"
            )
        return self._add(source, features, out=None, dtype=None, return_stats=return_stats)

    def _features_of(self, row: Any) -> Features:
        """Find the features in the very first example, by making a batch of it."""
        kind, reading = kind_of(row), self.reading
        if kind is Kind.MAPPING:
            columns = reading.columns(row) if callable(reading.columns) else reading.columns
            names = label_texts(row if columns is None else columns, ())
            return Features.declared(0, (len(names),), names)
        if is_pandas_series(row):
            row = row.to_frame(0).T.infer_objects()
        elif kind is Kind.XARRAY and (reading.dim or "time") not in row.dims:
            row = row.expand_dims(reading.dim or "time", reading.axis)
        elif kind is not Kind.XARRAY and not is_table(row):
            refuse_quantity(row, "row")
            row = np.expand_dims(as_array(row, "row"), reading.axis or 0)
        return open_series(row, reading, None).features

    def _add(self, source: Source, features: Features, **result_options: Any) -> Any:
        past = self.past if self.past.features is features else Past.blank(features, self.window)
        timeline = timeline_of(source)
        batch = Continuation(self.window, past, source.example_count, timeline, source.among_fitted)
        result = write_windows(source, batch.write, **result_options)
        if source.example_count:  # An empty batch says nothing of the features.
            self.past = batch.later
        return result


def _open_later(X: Any, features: Features, out: Any) -> Source:
    """Open data that must have all the features of the first."""
    source = open_series(X, ReadOptions(fitted=features), out)
    features.check_units(source.units)
    if source.among_fitted is not ALL:
        places = as_indices(source.among_fitted, features.size)
        if not np.array_equal(np.sort(places), np.arange(features.size)):
            raise ValueError(
                f"each example must have all {features.size} features once, got {len(places)}: "
                "pass NaN for those that are missing"
            )
    return source
