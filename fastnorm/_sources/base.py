"""What every kind of data offers to the public functions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _engine
from .._engine import Axes, Event, Fitted, Flags, Formula, Method, Parameter, Recipe, Shape, Table
from .._features import Features, Names


class Task(NamedTuple):
    """A transform: with the parameters that are `fitted`, or else after fitting by `recipe`."""

    features: Features
    axes: Axes
    formula: Formula
    fitted: Fitted | None = None
    recipe: Recipe | None = None
    weights: Any = None

    def drop_judged(self, events: Flags, constant: Flags) -> None:
        """A transform notes every rounded integer. But a constant loses nothing by rounding,
        and a fit on the same data has judged the other features already."""
        events[Event.ROUNDED] &= ~constant & (self.recipe is None)


class Source(ABC):
    """Weights, wherever they appear, are checked and have the shape of the example axes."""

    shape: Shape
    names: Names | None = None

    def features(self, axis: Any) -> tuple[Features, Axes]:
        return Features.of(self.shape, axis, self.names)

    def axes_for(self, fitted: Features) -> Axes:
        return fitted.axes_in(self.shape)

    @abstractmethod
    def measure(
        self, axes: Axes, weights: Any, moments: bool = True, extremes: bool = True
    ) -> Table: ...

    @abstractmethod
    def fit_robust(self, axes: Axes, recipe: Recipe) -> Fitted: ...

    @abstractmethod
    def writer(self, task: Task, out: Any, dtype: Any) -> "Writer":
        """Check everything that could stop the task; write nothing."""

    def fit(self, axes: Axes, recipe: Recipe, weights: Any) -> Fitted:
        if recipe.method == Method.ROBUST:
            return self.fit_robust(axes, recipe)
        standard = recipe.method == Method.STANDARD
        return _engine.fit_table(self.measure(axes, weights, standard, not standard), recipe)


class Writer(ABC):
    """Carries out a task, and knows how far it came."""

    def __init__(self, source: Source, task: Task) -> None:
        self.source, self.task = source, task
        self.fitted = task.fitted
        self.events: Flags | None = None  # of the transform; the fit's are in `fitted`

    @abstractmethod
    def run(self) -> Any:
        """Return the result."""

    def fit_first(self) -> Fitted:
        if self.fitted is None:
            assert self.task.recipe is not None
            self.fitted = self.source.fit(self.task.axes, self.task.recipe, self.task.weights)
        return self.fitted

    def explain(self, error: BaseException, resume: Callable[[], Any]) -> bool:
        """Tell the error what state `out` is in; return whether it needs the scaler too."""
        return False


def unfitted(features: int) -> Fitted:
    """Tables for a fit that is done a few features at a time."""
    return Fitted(
        np.empty((Parameter.PARAMETERS, features)), np.empty(features, bool), no_events(features)
    )


def no_events(features: int) -> Flags:
    return np.zeros((Event.EVENTS, features), bool)


def store_fit(whole: Fitted, positions: Any, part: Fitted) -> None:
    whole.parameters[:, positions], whole.constant[positions] = part.parameters, part.constant
    if whole.events is not None and part.events is not None:
        whole.events[:, positions] = part.events


ROBUST_BYTES = 96 * 2**20  # for the values as read, and as much again for the kernel's copies


def check_robust_fits(shape: Shape, axes: Axes) -> int:
    """The number of examples, if one feature's values fit the memory bound."""
    examples = math.prod(_engine.example_shape(shape, axes))
    if 8 * examples > ROBUST_BYTES:
        raise ValueError(
            f"method 'robust' needs all of a feature's values at once, and {examples:,} do not fit "
            f"the memory bound (at most {ROBUST_BYTES // 8:,}): fit on a sample, load the data "
            "into memory, or use another method"
        )
    return examples
