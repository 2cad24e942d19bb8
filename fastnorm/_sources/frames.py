"""Data frames and series: each column is one feature, worked on where it lies."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .. import _arrays, _engine
from .._engine import Array, Axes, Fitted, Recipe, Table, Values
from .._extras import is_instance
from .._features import Features, Names, listed, repeated
from .._progress import progress_bar
from .base import Source, Task, Writer, no_events, store_fit, unfitted
from .memory import weights_in_memory
from .narwhals_frame import Column, Frame


class FrameSource(Source):
    def __init__(self, X: Any, columns: Any, fitted_names: Names | None, progress: bool) -> None:
        self.is_row = _is_row(X, fitted_names)
        self.frame = Frame(X.to_frame().T.infer_objects() if self.is_row else X)
        self.progress = progress
        if self.frame.is_series and columns is None:
            fitted_names = None  # the series' own name picks the feature
        self.columns = _chosen_columns(self.frame, columns, fitted_names)
        if self.frame.is_series:
            self.shape = (self.frame.rows,)
            self.names = self.columns if self.columns[0] else None
        else:
            self.shape = (self.frame.rows, len(self.columns))
            self.names = self.columns

    def features(self, axis: Any) -> tuple[Features, Axes]:
        features, axes = super().features(axis)
        if axes != (0,):
            raise ValueError(f"a frame's rows are its examples, got axis={axis}: pass X.to_numpy()")
        return features._replace(axis=0), axes

    def axes_for(self, fitted: Features) -> Axes:
        axes = fitted.axes_in(self.shape)
        if axes != (0,) and fitted.axis is not None and not self.frame.is_series:
            raise ValueError(f"fitted on {fitted.describe()}, but a frame's rows are its examples")
        return axes

    def each_column(self, label: str) -> Iterator[tuple[int, Column]]:
        with progress_bar(self.progress, label, len(self.columns), "column") as advance:
            for position, name in enumerate(self.columns):
                yield position, self.frame.read(name)
                advance(1)

    def measure(
        self, axes: Axes, weights: Any, moments: bool = True, extremes: bool = True
    ) -> Table:
        weights = weights_in_memory(weights)
        return np.hstack(
            [
                _engine.measure(column.values, axes, weights, moments=moments, extremes=extremes)
                for _, column in self.each_column("statistics")
            ]
        )

    def fit_robust(self, axes: Axes, recipe: Recipe) -> Fitted:
        fitted = unfitted(len(self.columns))
        for position, column in self.each_column("quantiles"):
            store_fit(fitted, [position], _engine.fit(column.values, axes, recipe))
        return fitted

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        if out is not None:
            raise TypeError("a frame takes no `out`: use the new frame that comes back")
        return FrameWriter(self, task, dtype)


class FrameWriter(Writer):
    source: FrameSource

    def __init__(self, source: FrameSource, task: Task, dtype: Any) -> None:
        super().__init__(source, task)
        self.dtypes = [
            _arrays.result_dtype(source.frame.dtype(name), dtype).newbyteorder("=")
            for name in source.columns
        ]

    def run(self) -> Any:
        source, parameters = self.source, self.fit_first().parameters
        # One allocation for each type: many small ones cost more in page faults than the work.
        matrices = {
            dtype: np.empty((count, source.frame.rows), dtype)
            for dtype, count in Counter(self.dtypes).items()
        }
        free_rows = {dtype: iter(matrix) for dtype, matrix in matrices.items()}
        self.events = no_events(parameters.shape[1])
        results = {}
        for position, column in source.each_column("transform"):
            out = next(free_rows[self.dtypes[position]])
            self._transform(column.values, position, parameters, out)
            results[source.columns[position]] = Column(Values(out), column.nulls)
        result = source.frame.replaced(
            results, matrices[self.dtypes[0]] if len(matrices) == 1 else None
        )
        return result.iloc[0] if source.is_row else result

    def _transform(self, values: Values, position: int, parameters: Table, out: Array) -> None:
        # A series may be one example, and with axis=None all columns are one feature.
        whole = self.source.frame.is_series or self.task.features.axis is None
        own = slice(None) if whole else slice(position, position + 1)
        axes = self.task.axes[:1]
        events = _engine.transform(values, axes, parameters[:, own], self.task.formula, out)
        if events is not None and self.events is not None:
            self.events[:, own] |= events


def _is_row(X: Any, fitted_names: Names | None) -> bool:
    """Whether X is one example of a pandas frame, such as `frame.iloc[0]`."""
    return (
        fitted_names is not None
        and is_instance(X, "pandas", "Series")
        and str(X.name) not in fitted_names
        and X.index.inferred_type != "integer"
        and X.index.astype(str).isin(fitted_names).any()
    )


def _chosen_columns(frame: Frame, columns: Any, fitted_names: Names | None) -> Names:
    if columns is None:
        names = fitted_names or tuple(frame.series)
    else:
        several = isinstance(columns, Iterable) and not isinstance(columns, str)
        names = tuple(map(str, columns if several else [columns]))
    if not names:
        raise ValueError("the data is empty: there are no columns to scale")
    if twice := repeated(names):
        raise ValueError(f"column {listed(twice)} is duplicated in columns=")
    if missing := [name for name in names if name not in frame.series]:
        raise ValueError(
            f"missing column {listed(missing)}; the data has {listed([*frame.series])}"
        )
    if others := [name for name in names if not frame.is_numeric(name)]:
        raise TypeError(
            f"column {listed(others)} is not numeric ({frame.dtype_name(others[0])}): "
            "convert it to numbers, or leave it out with columns="
        )
    return names
