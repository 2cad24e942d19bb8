"""The pieces in which a source delivers its data, and the statistics that are made of them."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from .._groups.label_types import Label
from .types import ALL, Array, Axes, Positions, Region, Threads, example_shape, feature_shape

State = TypeVar("State")


class Columns:
    """A table whose columns each lie in memory of their own, and have one type and length. A job
    reads them where they lie, and NumPy takes a copy."""

    def __init__(self, arrays: list[Array]) -> None:
        self.arrays = arrays
        self.shape, self.size = (len(arrays[0]), len(arrays)), len(arrays[0]) * len(arrays)
        self.dtype = arrays[0].dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.arrays, dtype).T


class Values(NamedTuple):
    """An array in memory, and its mask of the same shape."""

    data: Array  # in a piece of a frame, Columns may stand in for it
    mask: Array | None = None

    @classmethod
    def joined(cls, parts: "Sequence[Values]") -> "Values":
        """Along the first axis. A single part is not copied."""
        if len(parts) == 1:
            return parts[0]
        data = np.concatenate([values.data for values in parts])
        if all(values.mask is None for values in parts):
            return cls(data)
        masks = [np.zeros(own.shape, bool) if mask is None else mask for own, mask in parts]
        return cls(data, np.concatenate(masks))

    def part(self, index: tuple[Any, ...]) -> "Values":
        where: Any = (*index, ...)  # the ellipsis keeps a 0-d array an array
        return Values(self.data[where], None if self.mask is None else self.mask[where])


class Compressed(NamedTuple):
    """A CSR or CSC matrix with no entry stored twice. Its lines are the rows or the columns."""

    values: Array
    indices: Array
    starts: Array
    width: int
    along: bool  # whether each line is a feature, and not an example

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of examples and of features."""
        lines = len(self.starts) - 1
        return (self.width, lines) if self.along else (lines, self.width)

    def cells(self, labels: "Labels | None") -> tuple[Array, Array]:
        """Each stored value's feature, and each feature's number of examples. With labels, the
        features are those of the first group, then those of the next."""
        examples, features = self.shape
        lines = np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        example, feature = (self.indices, lines) if self.along else (lines, self.indices)
        if labels is None:
            return feature, np.full(features, examples)
        group = labels.without_runs().codes[example]
        return group * features + feature, labels.sizes().repeat(features)


class Labels(NamedTuple):
    """The group of each example, counted in C order. Where examples with one label lie in long
    runs, it is that of each run."""

    codes: Array  # int64: positions in `groups`
    groups: Sequence[Label]  # sorted; each has some example
    starts: Array | None = None  # int64: each run's first example, and last the number of all

    def without_runs(self) -> "Labels":
        if self.starts is None:
            return self
        return Labels(self.codes.repeat(np.diff(self.starts)), self.groups)

    def sizes(self) -> Array:
        """How many examples each group has."""
        lengths = None if self.starts is None else np.diff(self.starts)
        return np.bincount(self.codes, lengths, len(self.groups)).astype(np.int64)


class Series(NamedTuple):
    """The examples of each group, in their order. The longest group comes first."""

    firsts: Array  # int64: where each group begins in `order`
    lengths: Array  # int64
    order: Array | None  # int64: the examples, group by group; None if they lie so already


class Examples(NamedTuple):
    """The axes along which the examples run, and what goes with each example."""

    axes: Axes
    weights: Any = None  # in the shape of those axes; a source's may still be on disk
    labels: Any = None  # Labels; or LazyLabels, in a source that is read a region at a time

    def take(self, region: Region | None = None) -> "Examples":
        """Those within a region of the data, or else all, with their weights in memory."""
        axes, weights, labels = self
        if weights is None and labels is None:
            return self
        if region is not None:
            own = tuple(region[axis] for axis in axes)
            weights = None if weights is None else weights[own]
            labels = labels and labels.take(own)
        return Examples(axes, None if weights is None else np.asarray(weights), labels)


class Piece(NamedTuple):
    """Some examples of some features, with their mask, weights and labels, all in memory."""

    values: Any  # Values, or Compressed for sparse data
    examples: Examples
    positions: Positions
    threads: Threads

    @property
    def feature_count(self) -> int:
        if isinstance(self.values, Compressed):
            return self.values.shape[1]
        return math.prod(feature_shape(self.values.data.shape, self.examples.axes))

    def without_runs(self) -> "Piece":
        """Return the piece with a label for each example, where it had one for each run."""
        if (labels := self.examples.labels) is None or labels.starts is None:
            return self
        return self._replace(examples=self.examples._replace(labels=labels.without_runs()))

    # The rest is for dense pieces.
    @property
    def example_count(self) -> int:
        return math.prod(example_shape(self.values.data.shape, self.examples.axes))

    def weight_of_each_value(self) -> Array:
        (axes, weights, _), shape = self.examples, self.values.data.shape
        index = tuple(ALL if axis in axes else None for axis in range(len(shape)))
        return np.broadcast_to(weights[index], shape)


class Reduction(Protocol[State]):
    """A statistic that merges: what to make of a piece, and how two such states become one."""

    size: int = 0  # how many numbers a state has, if so many that a piece should have far more

    @abstractmethod
    def empty(self) -> State:
        """The state of all features, before any example."""

    @abstractmethod
    def of(self, piece: Piece) -> State:
        """The state of the piece's features alone."""

    @abstractmethod
    def merge(self, a: State, b: State) -> State:
        """`a` has the same features as `b`, or all features. It may be overwritten."""

    def wants(self, positions: Positions) -> bool:
        """Whether a piece of these features is worth reading."""
        return True


class EachPiece(Reduction[list[tuple[Positions, Any]]]):
    """Lists what `work` makes of each piece, with the positions of its features. It serves a
    statistic that cannot merge, where each piece has all examples."""

    def __init__(self, work: Callable[[Piece], Any]) -> None:
        self.work = work

    def empty(self) -> list[Any]:
        return []

    def of(self, piece: Piece) -> list[Any]:
        return [(piece.positions, self.work(piece))]

    def merge(self, a: list[Any], b: list[Any]) -> list[Any]:
        a += b
        return a
