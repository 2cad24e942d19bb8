"""What every kind of data offers: a source delivers pieces, and its writer takes their results."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from types import MappingProxyType
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from .._core.features import Axis, Features
from .._core.optional import progress_bar
from .._core.pieces import Examples, Reduction, State
from .._core.text import Names
from .._core.types import ALL, Axes, Positions, Shape, example_shape, is_wide_integer
from .._groups.labels import BroadcastLabels
from .._inputs.alignment import in_row_order
from .._inputs.encoding import Encoding
from .._inputs.weights import WeightSum
from .._scaling.outcome import Call, Outcome, warn_about
from .._scaling.transform import FusedFit, Transform
from .._windows.window_transform import WindowTransform
from .journal.guards import RecordedArgument
from .stores.places import Place

Result = TypeVar("Result")
InMemoryTransform: TypeAlias = Transform | FusedFit | WindowTransform
_NO_RECORD = nullcontext()


class Source(ABC):
    """Data of one kind. Its constructor looks at the data alone; `bind` says how to read it."""

    shape: Shape
    dtype: np.dtype[Any]  # holds the values of every piece
    names: Names | None = None  # of the columns to work on
    index: Any = None  # pandas' labels of the examples
    keys: Mapping[str, Any] = MappingProxyType({})  # the columns or levels that by= names
    units: str | None = None  # of the values, if the data has an attribute that says so
    in_memory = False  # whether each piece is dense and has all examples, in their order
    is_sparse = False

    features: Features
    examples: Examples
    progress: bool
    is_grouped = False  # whether its pieces have labels
    by: Names | None = None  # the names of what gives them
    is_weighted = False
    weight_sum = WeightSum()  # a lazy frame knows it only once it has been reduced
    among_fitted: Positions = ALL  # where the features of later data lie among those of its scaler
    stored_in: Sequence[Place] = ()  # the parts of files that it reads
    kept: Mapping[str, RecordedArgument] = MappingProxyType(
        {}
    )  # `by` and `weights`, for a record to keep
    decoding: Encoding | None = None  # how a wrapper has changed the values that are stored

    def bind(self, features: Features, examples: Examples, progress: bool = False) -> Self:
        self.features, self.examples, self.progress = features, examples, progress
        return self

    def leave_out(self, where: Any) -> None:
        """Keep the entries for which `where` is false out of the statistics, and as they are."""
        raise TypeError(
            "where= is for arrays and tensors in memory: load the data into one, or mark the "
            "entries to leave out as missing"
        )

    def features_along(self, axis: Axis) -> tuple[Features, Axes]:
        """The features and example axes of training data."""
        return Features.of(self.shape, axis, self.names)

    def match(self, fitted: Features) -> tuple[Features, Axes]:
        """The features and example axes of later data. It may set `among_fitted`."""
        return fitted, fitted.axes_in(self.shape)

    def label_columns(self, by: Any, axes: Axes) -> Sequence[Any]:
        """The columns of labels that `by` stands for; none if each piece has to find its own."""
        if isinstance(by, BroadcastLabels):
            return by
        return [*self.keys.values()] or [self.aligned(by, axes, "by")]

    def aligned(self, argument: Any, axes: Axes, name: str) -> Any:
        """Put `by`, `weights` or `where`, which lies along these axes, in the order of the data.
        If both have labels it is matched by those, or refused."""
        return in_row_order(argument, self.index if 0 in axes else None, name)

    def weight_values(self, weights: Any, axes: Axes) -> Any:
        """The numbers that `weights` stands for; None if each piece has to find its own."""
        return self.aligned(weights, axes, "weights")

    def time_columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The indexes and the other columns that may tell when each example was taken."""
        if self.index is None or self.examples.axes != (0,):
            return {}, {}
        if self.index.nlevels == 1:
            return {"the index": self.index}, {}
        levels = range(self.index.nlevels)
        return {f"index level {at}": self.index.get_level_values(at) for at in levels}, {}

    @property
    def wide_integers(self) -> Any:
        """Whether the values are 64-bit integers, which float64 may round. A frame that has any
        gives a flag for each feature."""
        return is_wide_integer(self.dtype)

    def example_shape(self, axes: Axes) -> Shape:
        """A stream has to count its examples, unless it has been reduced already."""
        return example_shape(self.shape, axes)

    @property
    def example_count(self) -> int:
        return math.prod(self.example_shape(self.examples.axes))

    def shown(self, label: str, size: int, work: Callable[..., Result], *arguments: Any) -> Result:
        """Call `work` under a progress bar that moves once, if one is wanted."""
        if not self.progress:
            return work(*arguments)
        with progress_bar(True, label, size) as advance:
            result = work(*arguments)
            advance(size)
        return result

    @abstractmethod
    def reduce(self, reduction: Reduction[State]) -> State:
        """The state of all features over all examples."""

    @abstractmethod
    def writer(self, out: Any, dtype: Any) -> "Writer":
        """Check everything that could stop a transform, before the fit and the first write."""


class Wrapper(Source):
    """Data that holds an array of its own shape, and leaves the work to the source of that."""

    def __init__(self, inner: Source) -> None:
        self.inner, self.shape, self.dtype = inner, inner.shape, inner.dtype
        self.in_memory, self.is_sparse = inner.in_memory, inner.is_sparse

    def bind(self, features: Features, examples: Examples, progress: bool = False) -> Self:
        self.inner.stored_in, self.inner.kept = self.stored_in, self.kept
        self.inner.bind(features, examples, progress)
        return super().bind(features, examples, progress)

    def leave_out(self, where: Any) -> None:
        self.inner.leave_out(where)

    def reduce(self, reduction: Reduction[State]) -> State:
        return self.inner.reduce(reduction)


class Writer(ABC):
    """The way from a source to its result."""

    outcome: Outcome
    in_memory = False  # as for a source: only then can it take any InMemoryTransform

    @abstractmethod
    def map(self, transform: Any) -> Any:
        """Apply the transform to every piece, keep `outcome` up to date, and return the result."""

    def claimed(self, call: Call | None) -> AbstractContextManager[dict[str, Any] | None]:
        """Fit and map within this. If the call is to finish an in-place run on a file, it gives
        the saved state of that run's scaler. `call` may be None only if `out` is no store."""
        return _NO_RECORD

    def write(self, transform: Transform, scaler: object, call: Call | None = None) -> Any:
        """Map and warn. Whatever stops that, its exception tells what became of `out`."""
        try:
            with self.claimed(call):
                result = self.map(transform)
            warn_about(self.outcome.events, self.outcome.features)
            return result
        except BaseException as error:  # Ctrl-C, an I/O error, or a warning made an error
            self.outcome.explain(error, scaler, resume=partial(self.write, transform, scaler, call))
            raise
