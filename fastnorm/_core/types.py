"""The plain data that the layers hand to each other."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Table: TypeAlias = NDArray[np.float64]  # a row for each quantity, a column for each feature
Flags: TypeAlias = NDArray[np.bool_]
Axes: TypeAlias = tuple[int, ...]
Shape: TypeAlias = tuple[int, ...]
Positions: TypeAlias = Array | slice  # some of the features, counted in C order
Threads: TypeAlias = Callable[[], int]  # a function, so that a small job need not ask

ALL = slice(None)
State = TypeVar("State")


class Values(NamedTuple):
    """An array in memory, and its mask of the same shape."""

    data: Array
    mask: Array | None = None

    def part(self, index: tuple[Any, ...]) -> "Values":
        where: Any = (*index, ...)  # the ellipsis keeps a 0-d array an array
        return Values(self.data[where], None if self.mask is None else self.mask[where])


class Piece(NamedTuple):
    """Some examples of some features, as a source delivers them."""

    values: Values
    axes: Axes
    weights: Array | None
    positions: Positions
    threads: Threads


class Reduction(Protocol[State]):
    """A statistic: what to make of a piece, and how two such states merge."""

    def empty(self) -> State:
        """The state of all features, before any example."""

    def wants(self, positions: Positions) -> bool:
        """Whether a piece of these features is worth reading."""

    def of(self, piece: Piece) -> State:
        """The state of the piece's features alone."""

    def merge(self, a: State, b: State) -> State:
        """`a` has the same features as `b`, or all features. It may be overwritten."""


class Formula(NamedTuple):
    """How a center and a scale are applied; see src/common/formula.pxd."""

    inverse: bool = False
    low: float = -0.0  # adding it changes nothing, not even the sign of a zero
    high: float = 1.0
    least: float = -math.inf
    most: float = math.inf
    literal: bool = False
    exact_ends: bool = False


class Fitted(NamedTuple):
    parameters: Table  # center, its remainder, and scale
    constant: Flags
    events: Flags | None = None

    @classmethod
    def given(cls, center: Any, scale: Any, remainder: Any = 0.0) -> "Fitted":
        rows = np.broadcast_arrays(center, remainder, scale)
        parameters = np.array([row.ravel() for row in rows], np.float64)
        return cls(parameters, np.zeros(parameters.shape[1], bool))

    @property
    def center(self) -> Table:
        row: Table = self.parameters[0]
        return row

    @property
    def scale(self) -> Table:
        row: Table = self.parameters[2]
        return row

    def take(self, positions: Positions) -> "Fitted":
        if positions is ALL:
            return self
        return Fitted(self.parameters[..., positions].copy(), self.constant[..., positions].copy())


PLAIN = Formula()


def feature_shape(shape: Shape, axes: Axes) -> Shape:
    if axes == (0,):
        return shape[1:]
    return tuple([size for axis, size in enumerate(shape) if axis not in axes])


def kept_shape(shape: Shape, axes: Axes) -> Shape:
    return tuple([1 if axis in axes else size for axis, size in enumerate(shape)])


def example_shape(shape: Shape, axes: Axes) -> Shape:
    return tuple([shape[axis] for axis in axes])
