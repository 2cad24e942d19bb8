"""A source cuts one kind of data into pieces, and its writer puts their results together."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, NamedTuple, cast

import numpy as np

from .._core.features import Axis, Features
from .._core.optional import progress_bar
from .._core.outcome import Call, Outcome, warn_about
from .._core.pieces import Examples, Piece, Reduction, Series, State
from .._core.text import Names, label_text
from .._core.types import ALL, Axes, Positions, Shape, example_shape, is_wide_integer
from .._groups.gathering import series_of
from .._groups.key_names import KeyParts, names_of_key
from .._groups.labels import (
    BroadcastLabels,
    LazyLabels,
    broadcast_labels,
    is_one_label,
    number_columns,
)
from .._inputs.alignment import in_row_order, named_levels
from .._inputs.kinds import check_library, is_list_series, kind_of, load_class
from .._inputs.weights import WeightCheck, WeightSum, shaped_weights
from .._windows.time_order import TimeColumns

_NO_RECORD = nullcontext()


class ReadOptions(NamedTuple):
    """The options that say how to read the data of one call."""

    # These are the user's arguments.
    axis: Axis = 0
    dim: Any = None
    by: Any = None
    weights: Any = None
    where: Any = None
    columns: Any = None
    progress: bool = False
    out: Any = None
    time: Any = None

    # These come from the function that was called.
    fitted: Features | None = None  # The features that the data must have.
    further_axes: bool = False  # Whether an array may have more example axes than were fitted.
    whole: bool = False  # Whether data in memory must come with all its examples in each piece.
    only_numeric: bool = False  # Whether a frame's other columns are left out, and not refused.
    may_scale_rows: bool = False  # Whether a frame takes axis=1, as no fit of it is kept.
    find_features: Callable[[Shape], tuple[Features, Axes]] | None = None  # It overrules `axis`.

    # `open_source` fills these in, for the record of an in-place call on a file.
    stored_in: Sequence[Any] = ()  # The parts of files that the data lies in.
    kept: Mapping[str, Any] = MappingProxyType({})  # What the record keeps of `by` and `weights`.

    # A `Wrapper` fills these in, for the source of the array that it holds.
    label_columns: Sequence[Any] = ()
    decoding: Any = None  # The `Encoding` by which it has changed the stored values.


def source_class(X: Any) -> "Callable[[Any, ReadOptions], Source]":
    """Return the subclass of `Source` that the table of kinds names for X."""
    kind = kind_of(X)
    check_library(kind)
    path = "frames.lists.ListSource" if is_list_series(X) else kind.entry.source
    return cast("Callable[[Any, ReadOptions], Source]", load_class(path))


class Source(ABC):
    """Data of one kind, cut into pieces.

    A subclass's constructor takes the data and `ReadOptions`. It sets `shape`, `dtype` and any of
    the attributes that follow them, and then calls this one, which works out the rest.
    """

    shape: Shape
    dtype: np.dtype[Any]  # It can hold the values of every piece.
    names: Names | None = None  # Those of the columns to work on.
    non_numeric: Names = ()  # The columns that `only_numeric` has left out.
    index: Any = None  # pandas' labels of the examples.
    keys: Mapping[str, Any] = MappingProxyType({})  # The columns or levels that by= names.
    units: str | None = None  # Those of the values, if the data has an attribute that says so.
    in_memory = False  # Whether each piece is dense and has all examples, in their order.
    is_sparse = False
    takes_where = False

    among_fitted: Positions = ALL  # Where the features lie among those of the fitted scaler.
    by: Names | None = None  # The names of the columns, levels or coordinates with the labels.
    weight_sum = WeightSum()  # A lazy frame knows it only once it has been read.

    def __init__(self, options: ReadOptions) -> None:
        if options.where is not None and not self.takes_where:
            raise TypeError(
                "where= is for frames, and dense arrays in memory: load the data, or mark the "
                "entries to leave out as missing"
            )
        self.options = options
        self.progress = options.progress
        self.is_grouped = options.by is not None
        self.is_weighted = options.weights is not None
        self.features, axes = self.features_and_axes(options)

        labels: Any = None  # It stays None if each piece has to find its own.
        if self.is_grouped and (columns := self._checked_label_columns(axes)):
            shape = self.example_shape(axes)
            if self.in_memory or self.is_sparse:
                labels = broadcast_labels(*number_columns(columns, shape), shape)
            else:
                labels = LazyLabels.of(columns, shape)
        weights = self._weights(axes) if self.is_weighted else None
        self.examples = Examples(axes, weights, labels)

    def features_and_axes(self, options: ReadOptions) -> tuple[Features, Axes]:
        """Return the data's features and its example axes."""
        if options.find_features:
            return options.find_features(self.shape)
        fitted = options.fitted
        if fitted is None:
            features, axes = self.features_along(options.axis)
        elif options.further_axes and not self._is_two_dimensional():
            features, axes = self.match(fitted.with_extra_axes(self.shape))
        else:
            features, axes = self.match(fitted)
        if self.units:
            features = features._replace(units=self.units)
        return features, axes

    def _is_two_dimensional(self) -> bool:
        """Tell whether it is a frame or a sparse matrix, which has only rows and columns."""
        return self.is_sparse or bool(self.names)

    def _checked_label_columns(self, axes: Axes) -> Sequence[Any]:
        by, fitted = self.options.by, self.options.fitted
        if len(axes) > 1 and self._is_two_dimensional():
            raise ValueError("frames and sparse data take by= along one example axis only")
        self.by = names_of_key(by, self.keys)
        columns = self.options.label_columns or self.label_columns(by, axes)
        is_one_example = fitted and isinstance(fitted.axis, tuple) and len(axes) < len(fitted.axis)
        if is_one_example and columns and is_one_label(columns[0]):
            return BroadcastLabels(columns)  # The label of an image holds for all its pixels.
        return columns

    def _weights(self, axes: Axes) -> Any:
        """Check the weights. The result is None where each piece has to find its own."""
        if len(axes) > 1 and self._is_two_dimensional():
            raise ValueError("frames and sparse data take weights along one axis only")
        weights = self.weight_values(self.options.weights, axes)
        if weights is None:
            return None
        if self.options.fitted and len(axes) == 1 and np.ndim(weights) == 0:  # It is one row's.
            weights = [weights]
        shape = self.example_shape(axes)
        weights = shaped_weights(weights, shape)
        if examples := math.prod(shape):
            as_one_feature = source_class(weights)(weights, ReadOptions(fitted=Features(None, ())))
            self.weight_sum = as_one_feature.reduce(WeightCheck())
            self.weight_sum.check(repeats=examples // math.prod(weights.shape))
        return weights if weights.shape == shape else np.broadcast_to(weights, shape)

    # Data with names or labels of its own overrides the next seven.

    def features_along(self, axis: Axis) -> tuple[Features, Axes]:
        """Return the features and example axes of training data."""
        return Features.of(self.shape, axis, self.names)

    def match(self, fitted: Features) -> tuple[Features, Axes]:
        """Return the features and example axes of later data, and set `among_fitted`."""
        return fitted, fitted.axes_in(self.shape)

    def label_columns(self, by: Any, axes: Axes) -> Sequence[Any]:
        """Return the columns of labels that `by` stands for, or none if each piece has its own."""
        if isinstance(by, BroadcastLabels):
            return by
        if isinstance(by, KeyParts):
            return [
                self.keys[part] if isinstance(part, str) else self.aligned(part, axes, "by")
                for part in by
            ]
        return list(self.keys.values()) or [self.aligned(by, axes, "by")]

    def weight_values(self, weights: Any, axes: Axes) -> Any:
        """Return the numbers that `weights` stands for, or None if each piece has its own."""
        return self.aligned(weights, axes, "weights")

    def aligned(self, argument: Any, axes: Axes, name: str) -> Any:
        """Put `by`, `weights` or `where`, which lies along these axes, in the order of the data.

        If both have labels, it is matched by those, or refused.
        """
        return in_row_order(argument, self.index if 0 in axes else None, name)

    def time_values(self, time: Any) -> Any:
        """Return the column that `time` names or holds, in the order of the data."""
        if not is_one_label(time):
            return self.aligned(time, self.examples.axes, "time")
        name, levels = label_text(time), named_levels(self.index)
        if name not in levels:
            raise ValueError(
                f"time={time!r:.80} is no column, index level or coordinate of the data: name "
                "one, or pass a time for each example"
            )
        return self.index.get_level_values(levels[name])

    def time_columns(self) -> TimeColumns:
        if self.index is None or self.examples.axes != (0,):
            return TimeColumns({}, {}, {})
        if self.index.nlevels == 1:
            return TimeColumns({"the index": self.index}, {}, {})
        levels = map(self.index.get_level_values, range(self.index.nlevels))
        return TimeColumns({}, {f"index level {at}": level for at, level in enumerate(levels)}, {})

    @property
    def wide_integers(self) -> Any:
        """Tell whether the values are 64-bit integers, which float64 may round.

        A frame that has any gives a flag for each feature.
        """
        return is_wide_integer(self.dtype)

    def example_shape(self, axes: Axes) -> Shape:
        return example_shape(self.shape, axes)

    @property
    def example_count(self) -> int:
        return math.prod(self.example_shape(self.examples.axes))

    @property
    def has_whole_pieces(self) -> bool:
        """Tell whether each piece is dense and has all examples. Any groups are then known."""
        return self.in_memory

    @cached_property
    def group_series(self) -> Series:
        """Sort the examples by their groups, once. The labels must be in memory."""
        return series_of(self.examples.labels)

    @abstractmethod
    def reduce(self, reduction: Reduction[State]) -> State:
        """Return the reduction's state for all features and all examples."""

    def map_pieces(self, work: Callable[[Piece], Any]) -> list[tuple[Positions, Any]]:
        """Call `work` on each piece, and list the results with the positions of their features.

        Only a source that `has_whole_pieces` offers this.
        """
        raise NotImplementedError

    @abstractmethod
    def writer(self, out: Any, dtype: Any) -> "Writer":
        """Make every check that could stop a transform. It is called before the fit."""


class OnePiece(Source):
    """Data in memory that is all one piece."""

    piece: Piece
    size: int  # The number of values that it stores.

    def with_progress(self, label: str, work: Callable[..., State], *arguments: Any) -> State:
        """Call `work` under a progress bar that moves once, if one is wanted."""
        if not self.progress:
            return work(*arguments)
        with progress_bar(True, label, self.size) as advance:
            result = work(*arguments)
            advance(self.size)
        return result

    def reduce(self, reduction: Reduction[State]) -> State:
        return self.with_progress("statistics", reduction.of, self.piece)

    def map_pieces(self, work: Callable[[Piece], Any]) -> list[tuple[Positions, Any]]:
        return [(ALL, self.with_progress("statistics", work, self.piece))]


class Wrapper(Source):
    """Data that holds an array of its own shape, such as a DataArray.

    It matches the arguments with its labels, and leaves the work to the array's source. That
    source runs the constructor of `Source`, and the wrapper takes over its results.
    """

    def __init__(self, open_inner: Callable[[ReadOptions], Source], options: ReadOptions) -> None:
        self.options = options
        features, axes = self.features_and_axes(options)
        by, weights, where = options.by, options.weights, options.where
        self.inner = inner = open_inner(
            options._replace(
                find_features=lambda shape: (features, axes),
                label_columns=() if by is None else self.label_columns(by, axes),
                weights=None if weights is None else self.weight_values(weights, axes),
                where=None if where is None else self.where_values(where),
            )
        )
        self.by = names_of_key(by, self.keys)
        self.dtype, self.in_memory, self.is_sparse = inner.dtype, inner.in_memory, inner.is_sparse
        self.is_grouped, self.is_weighted = inner.is_grouped, inner.is_weighted
        self.features, self.examples, self.weight_sum = features, inner.examples, inner.weight_sum

    @abstractmethod
    def where_values(self, where: Any) -> Any:
        """Return `where` in the order of the data, and without its labels."""

    @property
    def has_whole_pieces(self) -> bool:
        return self.inner.has_whole_pieces

    def reduce(self, reduction: Reduction[State]) -> State:
        return self.inner.reduce(reduction)

    def map_pieces(self, work: Callable[[Piece], Any]) -> list[tuple[Positions, Any]]:
        return self.inner.map_pieces(work)


class Writer(ABC):
    """The way from a source to its result."""

    outcome: Outcome
    in_memory = False  # Only such a writer takes any `PieceTransform`. Others need a `Transform`.

    @abstractmethod
    def map(self, transform: Any) -> Any:
        """Apply the transform to every piece, keep `outcome` up to date, and return the result."""

    def claimed(self, call: Call | None) -> AbstractContextManager[dict[str, Any] | None]:
        """Keep other calls away from a file that this one overwrites, while it fits and maps.

        If an earlier call was killed halfway, the context gives the saved state of its scaler.
        `call` may be None only if `out` is not a store.
        """
        return _NO_RECORD

    def write(self, transform: Any, scaler: object = None, call: Call | None = None) -> Any:
        """Map and warn. Whatever exception stops that is told what became of `out`."""
        try:
            with self.claimed(call):
                result = self.map(transform)
            warn_about(self.outcome.events, self.outcome.features)
            return result
        except BaseException as error:  # It may be Ctrl-C, or a warning that was made an error.
            self.outcome.explain(error, scaler, resume=partial(self.write, transform, scaler, call))
            raise


class WrappingWriter(Writer):
    """Leaves the writing to another writer, and passes its result through `wrap`."""

    def __init__(self, inner: Writer, wrap: Callable[[Any, Any], Any]) -> None:
        self.inner, self.wrap = inner, wrap
        self.outcome, self.in_memory = inner.outcome, inner.in_memory

    def claimed(self, call: Call | None) -> AbstractContextManager[dict[str, Any] | None]:
        return self.inner.claimed(call)

    def map(self, transform: Any) -> Any:
        return self.wrap(self.inner.map(transform), transform)
