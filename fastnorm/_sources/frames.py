"""Data frames and series: each column is one feature, worked on where it lies."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .. import _arrays, _engine
from .._engine import Array, Axes, Fitted, Method, Recipe, Table, Values
from .._extras import is_instance
from .._features import Features, Names, listed, repeated
from .._progress import progress_bar
from .._threads import get_num_threads
from .base import Source, Task, Writer, no_events, store_fit, unfitted
from .memory import weights_in_memory
from .narwhals_frame import Column, Frame

if TYPE_CHECKING:
    from .._kernels_baseline import Job, Measure

AnyJob = TypeVar("AnyJob", bound="Job")

# Between these lengths threads take a column each. Shorter columns are done before a thread
# wakes; longer ones keep all threads busy, and those with nulls are copies, best held singly.
LEAST_SHARED_ROWS = 20_000
MOST_SHARED_ROWS = 2_000_000
GROUP_VALUES = 2**24  # read at once, and so the most that is ever copied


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

    def run_jobs(
        self, label: str, job_for: Callable[[int, Column, int], AnyJob]
    ) -> Iterator[tuple[int, AnyJob]]:
        """Run `job_for(position, column, threads)` for each column, a few columns at a time."""
        rows, count, threads = self.frame.rows, len(self.columns), get_num_threads()
        side_by_side = count >= threads and LEAST_SHARED_ROWS <= rows <= MOST_SHARED_ROWS
        group = max(threads, min(256, GROUP_VALUES // rows)) if side_by_side else 1
        with progress_bar(self.progress, label, count, "column") as advance:
            for start in range(0, count if rows else 0, group):
                positions = range(start, min(start + group, count))
                jobs = [
                    job_for(i, self.frame.read(self.columns[i]), 1 if side_by_side else threads)
                    for i in positions
                ]
                if side_by_side:
                    _engine.run_side_by_side(jobs)
                else:
                    jobs[0].run()
                advance(len(jobs))
                yield from zip(positions, jobs, strict=True)

    def measure(
        self, axes: Axes, weights: Any, moments: bool = True, extremes: bool = True
    ) -> Table:
        def job_for(_: int, column: Column, threads: int) -> "Measure":
            return _engine.measure_job(column.values, axes, weights, moments, extremes, threads)

        weights, table = weights_in_memory(weights), _engine.empty_table(len(self.columns))
        for position, job in self.run_jobs("statistics", job_for):
            table[:, position] = job.table[:, 0]
        return table

    def fit_robust(self, axes: Axes, recipe: Recipe) -> Fitted:
        def job_for(_: int, column: Column, threads: int) -> "Job":
            return _engine.fit_job(column.values, axes, recipe, threads=threads)

        fitted = unfitted(len(self.columns))
        for position, job in self.run_jobs("quantiles", job_for):
            store_fit(fitted, slice(position, position + 1), _engine.fitted_from(job.results))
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
            _arrays.result_dtype(source.frame.types[name].like, dtype).newbyteorder("=")
            for name in source.columns
        ]

    def run(self) -> Any:
        source, frame = self.source, self.source.frame
        # One allocation for each type: many small ones cost more in page faults than the work.
        matrices = {
            dtype: np.empty((count, frame.rows), dtype)
            for dtype, count in Counter(self.dtypes).items()
        }
        free_rows = {dtype: iter(matrix) for dtype, matrix in matrices.items()}
        self.results = [Column(Values(next(free_rows[dtype])), None) for dtype in self.dtypes]
        recipe = self.task.recipe
        if recipe is None or recipe.method == Method.ROBUST:
            self._transform(self.fit_first().parameters)
        else:
            self._fit_and_transform(recipe)
        matrix = matrices[self.dtypes[0]] if len(matrices) == 1 else None
        result = frame.replaced(dict(zip(source.columns, self.results, strict=True)), matrix)
        return result.iloc[0] if source.is_row else result

    def _out_for(self, position: int, column: Column) -> Array:
        self.results[position] = self.results[position]._replace(nulls=column.nulls)
        return self.results[position].values.data

    def _fit_and_transform(self, recipe: Recipe) -> None:
        """Each column is written while its fit has it in cache."""

        def job_for(position: int, column: Column, threads: int) -> "Job":
            out, formula = self._out_for(position, column), self.task.formula
            return _engine.fit_job(column.values, (0,), recipe, weights, out, formula, threads)

        weights, fitted = weights_in_memory(self.task.weights), unfitted(len(self.results))
        for position, job in self.source.run_jobs("transform", job_for):
            store_fit(fitted, slice(position, position + 1), _engine.fitted_from(job.results))
        self.fitted = fitted

    def _transform(self, parameters: Table) -> None:
        def features_of(position: int) -> slice:
            # A series may be one example, and with axis=None all columns are one feature.
            whole = self.source.frame.is_series or task.features.axis is None
            return slice(None) if whole else slice(position, position + 1)

        def job_for(position: int, column: Column, threads: int) -> "Job":
            own, out = parameters[:, features_of(position)], self._out_for(position, column)
            return _engine.transform_job(
                column.values, task.axes[:1], own, task.formula, out, threads
            )

        task, self.events = self.task, no_events(parameters.shape[1])
        for position, job in self.source.run_jobs("transform", job_for):
            if job.results.events is not None:
                self.events[:, features_of(position)] |= job.results.events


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
    if others := [name for name in names if not frame.types[name].numeric]:
        raise TypeError(
            f"column {listed(others)} is not numeric ({frame.types[others[0]].name}): "
            "convert it to numbers, or leave it out with columns="
        )
    return names
