"""The pieces in which a source delivers its data, and the work that is done on them."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from .types import ALL, Array, Axes, Positions, Region, Threads, example_shape, feature_shape

State = TypeVar("State")


class Columns:
    """A table whose columns each lie in memory of their own, and have one type and length.

    The kernels read the columns where they lie, and NumPy takes a copy.
    """

    def __init__(self, arrays: list[Array]) -> None:
        self.arrays = arrays
        self.shape = (len(arrays[0]), len(arrays))
        self.size = len(arrays[0]) * len(arrays)
        self.dtype = arrays[0].dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.arrays, dtype).T


class Values(NamedTuple):
    """An array in memory, and its mask of the same shape."""

    data: Array  # In a piece of a frame, this may be `Columns`.
    mask: Array | None = None

    @classmethod
    def joined(cls, parts: "Sequence[Values]") -> "Values":
        """Concatenate the parts along their first axis. A single part is not copied."""
        if len(parts) == 1:
            return parts[0]
        data = np.concatenate([values.data for values in parts])
        if all(values.mask is None for values in parts):
            return cls(data)
        masks = [np.zeros(array.shape, bool) if mask is None else mask for array, mask in parts]
        return cls(data, np.concatenate(masks))

    def part(self, index: tuple[Any, ...]) -> "Values":
        key: Any = (*index, ...)  # The ellipsis keeps a 0-d array an array.
        return Values(self.data[key], None if self.mask is None else self.mask[key])


class Compressed(NamedTuple):
    """A CSR or CSC matrix with no entry stored twice. Its lines are the rows or the columns."""

    values: Array
    indices: Array
    starts: Array  # This is SciPy's indptr.
    width: int  # The length of a line, with its zeros.
    along: bool  # Whether each line is a feature, and not an example.

    @property
    def shape(self) -> tuple[int, int]:
        """Return the numbers of examples and of features."""
        lines = len(self.starts) - 1
        return (self.width, lines) if self.along else (lines, self.width)

    def cells(self, labels: "Labels | None") -> tuple[Array, Array]:
        """Return each stored value's feature, and each feature's number of examples.

        With labels, the features are those of the first group, then those of the next.
        """
        examples, features = self.shape
        lines = np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        example, feature = (self.indices, lines) if self.along else (lines, self.indices)
        if labels is None:
            return feature, np.full(features, examples)
        group = labels.without_runs().codes[example]
        return group * features + feature, labels.sizes().repeat(features)


class Labels(NamedTuple):
    """The group of each example as an integer, with the examples counted in C order.

    Where many consecutive examples have the same label, there is one code for each such run.
    """

    codes: Array  # These are positions in `groups`, as int64.
    groups: Sequence[Any]  # The distinct labels, sorted.
    starts: Array | None = None  # Each run's first example, and then the number of examples.

    def without_runs(self) -> "Labels":
        """Return the labels with a code for each example."""
        if self.starts is None:
            return self
        return Labels(self.codes.repeat(np.diff(self.starts)), self.groups)

    def has_runs_of(self, length: int) -> bool:
        """Tell whether there are runs, which have at least this length on average."""
        return self.starts is not None and self.starts[-1] >= length * len(self.codes)

    def sizes(self) -> Array:
        """Count the examples of each group."""
        lengths = None if self.starts is None else np.diff(self.starts)
        return np.bincount(self.codes, lengths, len(self.groups)).astype(np.int64)


class Series(NamedTuple):
    """The examples of each group in their order."""

    firsts: Array  # Where each group begins in `order`.
    lengths: Array
    order: Array | None  # The examples, group by group. It is None if they lie so already.


class Examples(NamedTuple):
    """The axes along which the examples run, and each example's weight and group."""

    axes: Axes
    weights: Any = None  # They have the shape of those axes, and may still be on disk.
    labels: Any = None  # `Labels`, or `LazyLabels` for data that is read a region at a time.

    def take(self, region: Region | None = None) -> "Examples":
        """Return the examples in a region of the data, or all, with their weights in memory."""
        axes, weights, labels = self
        if weights is None and labels is None:
            return self
        if region is not None:
            slices = tuple(region[axis] for axis in axes)
            weights = None if weights is None else weights[slices]
            labels = None if labels is None else labels.take(slices)
        return Examples(axes, None if weights is None else np.asarray(weights), labels)


class Piece(NamedTuple):
    """Some examples of some features, with their mask, weights and labels, all in memory."""

    values: Any  # `Values`, or `Compressed` for sparse data.
    examples: Examples
    positions: Positions  # Where its features lie among all features.
    threads: Threads

    @property
    def feature_count(self) -> int:
        if isinstance(self.values, Compressed):
            return self.values.shape[1]
        return math.prod(feature_shape(self.values.data.shape, self.examples.axes))

    def without_runs(self) -> "Piece":
        """Return the piece with a label for each example, where it had one for each run."""
        labels = self.examples.labels
        if labels is None or labels.starts is None:
            return self
        return self._replace(examples=self.examples._replace(labels=labels.without_runs()))

    # The rest is for dense pieces.

    @property
    def example_count(self) -> int:
        return math.prod(example_shape(self.values.data.shape, self.examples.axes))

    def weight_of_each_value(self) -> Array:
        shape = self.values.data.shape
        index = tuple(ALL if axis in self.examples.axes else None for axis in range(len(shape)))
        return np.broadcast_to(self.examples.weights[index], shape)


class Reduction(Protocol[State]):
    """A statistic that can be taken of each piece on its own, and then merged."""

    size: int = 0  # How many numbers a state holds, if so many that pieces should be made larger.

    @abstractmethod
    def empty(self) -> State:
        """Return the state of all features, before any example."""

    @abstractmethod
    def of(self, piece: Piece) -> State:
        """Return the state of the piece's features alone."""

    @abstractmethod
    def merge(self, a: State, b: State) -> State:
        """Add `b` to `a`, which has the same features or all features, and may be overwritten."""

    def wants(self, positions: Positions) -> bool:
        """Tell whether a piece of these features is worth reading."""
        return True


class FeatureTotals(Reduction[tuple[Positions, State]]):
    """A reduction whose state is the positions of some features, and their totals."""

    @abstractmethod
    def add(self, total: State, more: State, positions: Positions) -> None:
        """Add `more` to the features of `total` at these positions."""

    def merge(self, a: tuple[Positions, State], b: tuple[Positions, State]) -> Any:
        (covered, total), (positions, more) = a, b
        self.add(total, more, positions if covered is ALL else ALL)
        return a


class IntegerSums(FeatureTotals[Array]):
    """Adds up what `measure` gives for each piece: a row of `width` integers for each feature."""

    def __init__(self, measure: Callable[[Piece], Array], features: int, width: int) -> None:
        self.measure, self.features, self.width = measure, features, width
        self.size = features * width

    def empty(self) -> tuple[Positions, Array]:
        return ALL, np.zeros((self.features, self.width), np.int64)

    def of(self, piece: Piece) -> tuple[Positions, Array]:
        if not piece.example_count:
            return piece.positions, np.zeros((piece.feature_count, self.width), np.int64)
        return piece.positions, self.measure(piece)

    def add(self, total: Array, more: Array, positions: Positions) -> None:
        total[positions] += more
