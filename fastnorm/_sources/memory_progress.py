"""A bar for data in memory. The work is one job, so the bar moves once."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from .._engine import Axes, Fitted, Recipe, Table
from .._progress import progress_bar
from .base import Task, Writer
from .memory import MemorySource, MemoryWriter

Result = TypeVar("Result")


class ShownMemorySource(MemorySource):
    def shown(self, label: str, work: Callable[[], Result]) -> Result:
        with progress_bar(True, label, self.values.data.size) as advance:
            result = work()
            advance(self.values.data.size)
        return result

    def measure(
        self, axes: Axes, weights: Any, moments: bool = True, extremes: bool = True
    ) -> Table:
        return self.shown("statistics", partial(super().measure, axes, weights, moments, extremes))

    def fit(self, axes: Axes, recipe: Recipe, weights: Any) -> Fitted:
        return self.shown("statistics", partial(super().fit, axes, recipe, weights))

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        return ShownMemoryWriter(self, task, out, dtype)


class ShownMemoryWriter(MemoryWriter):
    source: ShownMemorySource

    def run(self) -> Any:
        return self.source.shown("transform", super().run)
