"""Arrays, lists, masked arrays and tensors: one job of the kernels does the whole task."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _arrays, _engine
from .._engine import Array, Axes, Fitted, Method, Recipe, Table
from .base import Source, Task, Writer

if TYPE_CHECKING:
    from .._kernels_baseline import Job


def weights_in_memory(weights: Any) -> Array | None:
    return None if weights is None else np.asarray(weights)


class MemorySource(Source):
    def __init__(self, X: Any) -> None:
        self.original = X
        self.values = _arrays.as_values(X)
        self.shape = self.values.data.shape

    def measure(
        self, axes: Axes, weights: Any, moments: bool = True, extremes: bool = True
    ) -> Table:
        weights = weights_in_memory(weights)
        return _engine.measure(self.values, axes, weights, moments=moments, extremes=extremes)

    def fit(self, axes: Axes, recipe: Recipe, weights: Any) -> Fitted:
        return _engine.fit(self.values, axes, recipe, weights_in_memory(weights))

    def fit_robust(self, axes: Axes, recipe: Recipe) -> Fitted:
        return self.fit(axes, recipe, None)

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        return MemoryWriter(self, task, out, dtype)


class MemoryWriter(Writer):
    source: MemorySource

    def __init__(self, source: MemorySource, task: Task, out: Any, dtype: Any) -> None:
        super().__init__(source, task)
        data = source.values.data
        self.out = out
        self.job: Job | None = None
        if out is None:
            self.target = np.empty_like(data, _arrays.result_dtype(data.dtype, dtype))
        else:
            self.target = _arrays.out_array(out, data.shape, dtype, source.values)

    def run(self) -> Any:
        if self.target.size:
            self.job = self._job()
            self.job.run()
            self._collect(self.job)
        if self.out is None:
            return _arrays.wrap_like(self.source.original, self.target)
        return self.out

    def _job(self) -> "Job":
        task, values = self.task, self.source.values
        if task.recipe is None or task.recipe.method == Method.ROBUST:
            parameters = self.fit_first().parameters
            return _engine.transform_job(values, task.axes, parameters, task.formula, self.target)
        weights = weights_in_memory(task.weights)
        if weights is not None and np.may_share_memory(weights, self.target):
            weights = weights.copy()  # some features are written before others are read
        return _engine.fit_job(values, task.axes, task.recipe, weights, self.target, task.formula)

    def _collect(self, job: "Job") -> None:
        if self.fitted is None:
            self.fitted = _engine.fitted_from(job.results)
        else:
            self.events = job.results.events
        if self.out is not None:
            _arrays.mark_written(self.out, self.source.values.mask)

    def explain(self, error: BaseException, resume: Callable[[], Any]) -> bool:
        if self.out is None or self.job is None or not self.job.finished:
            return False
        self._collect(self.job)
        error.add_note("fastnorm: `out` is wholly transformed; its scaler is this error's .scaler")
        return True
