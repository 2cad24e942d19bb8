"""What every kind of data offers: a source delivers pieces, and a writer takes results."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from .._core.events import Event, either, warn_about
from .._core.features import Features
from .._core.options import FitSpec
from .._core.progress import progress_bar
from .._core.text import Names
from .._core.types import (
    ALL,
    Array,
    Axes,
    Fitted,
    Flags,
    Formula,
    Positions,
    Reduction,
    Shape,
    State,
    Threads,
    Values,
    example_shape,
)
from .._kernels import dense
from .._kernels.cells import Compressed
from .._kernels.threads import get_num_threads

Result = TypeVar("Result")


class Task:
    """A transform, with parameters that are `fitted` already or that `fit` will give."""

    fit: Callable[[], Fitted] | None = None
    # Set where one job can fit and transform data that is in memory.
    spec: FitSpec | None = None
    weights: Any = None
    keep = True  # whether anyone wants the parameters afterwards

    def __init__(
        self, features: Features, axes: Axes, formula: Formula, fitted: Fitted | None = None
    ) -> None:
        self.features, self.axes, self.formula, self.fitted = features, axes, formula, fitted
        self.fits = fitted is None

    def fit_first(self) -> Fitted:
        if self.fitted is None:
            assert self.fit is not None
            self.fitted = self.fit()
        return self.fitted

    def apply(
        self,
        values: Values,
        positions: Positions,
        out: Array,
        threads: Threads = get_num_threads,
        receipt: dense.Receipt | None = None,
    ) -> Flags | None:
        """Transform a piece, and return what the user should hear about its features."""
        parameters, constant, _ = self.fit_first().take(positions)
        events = dense.transform(values, self.axes, parameters, self.formula, out, threads, receipt)
        if events is not None:
            # A constant loses nothing by rounding, and a fit has judged the rest already.
            events[Event.ROUNDED] &= ~constant & (not self.fits)
        return events

    def warn(self, of_transform: Flags | None) -> None:
        """One warning, for the events of the fit too."""
        warn_about(either(self.fit_first().events, of_transform), self.features)


class Source(ABC):
    """Weights, wherever they appear, are checked and have the shape of the example axes."""

    shape: Shape
    names: Names | None = None
    keys: Names = ()  # the columns that hold group labels
    index: Any = None  # pandas' labels of the examples
    progress = False
    in_memory = False  # whether each piece has all examples, in their order

    def features(self, axis: Any) -> tuple[Features, Axes]:
        return Features.of(self.shape, axis, self.names)

    def match(self, fitted: Features) -> tuple[Features, Axes, Positions]:
        """This data's features and example axes, and where the features are among `fitted`."""
        return fitted, fitted.axes_in(self.shape), ALL

    def example_shape(self, axes: Axes) -> Shape:
        return example_shape(self.shape, axes)

    def examples(self, axes: Axes) -> int:
        """A stream has to count them, unless it has been reduced already."""
        return math.prod(self.example_shape(axes))

    def aligned(self, weights: Any, axes: Axes) -> Any:
        """Weights go by position, unless they and the data have named dimensions."""
        return weights

    def column(self, name: str) -> Any:
        """One of the `keys`."""
        raise NotImplementedError

    def by_feature(self, axes: Axes) -> Compressed | None:
        """Sparse data's stored values, one feature after another."""
        return None

    def shown(self, label: str, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """For work that is one job, so that its bar moves once."""
        if not self.progress:
            return work(*arguments)
        with progress_bar(True, label, size) as advance:
            result = work(*arguments)
            advance(size)
        return result

    @abstractmethod
    def reduce(self, reduction: Reduction[State], axes: Axes, weights: Any = None) -> State:
        """The state of all features over all examples."""

    def fit_at_once(self, fit: dense.Fit, axes: Axes, spec: FitSpec, weights: Any) -> Fitted | None:
        """Spare the states of a reduction, if each piece has all examples of its features."""
        return None

    @abstractmethod
    def writer(self, task: Task, out: Any, dtype: Any) -> "Writer":
        """Check everything that could stop the task; write nothing."""


class Writer(ABC):
    """Carries out a task, and knows how far it came."""

    task: Task
    events: Flags | None = None  # of the transform; the fit's are in `task.fitted`

    @abstractmethod
    def run(self) -> Any:
        """Return the result."""

    def explain(self, error: BaseException, resume: Callable[[], Any]) -> bool:
        """Tell the error what state `out` is in; return whether it needs the scaler too."""
        return False
