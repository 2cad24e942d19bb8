"""The base class of lazy frames. An empty frame of the same columns stands in for the checks."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..._core.features import Features
from ..._core.optional import progress_bar
from ..._core.outcome import Outcome
from ..._core.pieces import Reduction, State
from ..._core.text import Names
from ..._core.types import Axes, Shape, example_shape
from ..._groups.key_names import KeyNames, KeyParts
from ..._groups.labels import BroadcastLabels, is_one_label
from ..._inputs.weights import WeightCheck, WeightSum
from ..._scaling.moments import piece_of
from ..._scaling.transform import Transform
from ..frames.frame_source import FrameSource, Tabular, matching_by_name
from ..source import ReadOptions, Writer

BATCH_VALUES = 2**22  # Smaller batches would slow a grouped fit, as each merges all its groups.
MIN_BATCH_ROWS = 2**15
_NO_ORDER = (
    "the rows of a lazy frame come in no defined order, so {0}= must name a column: pass a "
    "frame that has the values as one, or load the data first"
)


class WithoutRows(Tabular):
    """A frame whose labels and weights are left for each batch to find."""

    def label_columns(self, by: Any, axes: Axes) -> Sequence[Any]:
        return ()

    def weight_values(self, weights: Any, axes: Axes) -> Any:
        return None


class EmptyFrame(WithoutRows, FrameSource):
    """Chooses and checks the columns of a lazy frame, which matches its features itself."""

    def features_and_axes(self, options: ReadOptions) -> tuple[Features, Axes]:
        return Features.of(self.shape, 0, self.names)


class BatchSource(FrameSource):
    """One batch of a lazy frame. Its weights may all be zero, as long as another's are not."""

    def _weights(self, axes: Axes) -> Any:
        weights = self.weight_values(self.options.weights, axes)
        self.weight_sum = WeightCheck().of(piece_of(weights))
        return weights


class BatchReader(NamedTuple):
    """Opens and transforms batches. It pickles, and holds nothing of the data."""

    features: Features
    axes: Axes
    columns: Names | None
    by: KeyNames | BroadcastLabels | None = None  # The names of columns, or one label for all rows.
    weights: str | None = None
    where: str | None = None

    def open(self, batch: Any) -> FrameSource:
        options = ReadOptions(
            by=self.by,
            weights=self.weights,
            where=self.where,
            columns=self.columns,
            find_features=lambda shape: (self.features, self.axes),
        )
        return BatchSource(batch, options)

    def transform(self, transform: Transform, dtype: Any, batch: Any) -> Any:
        """Transform a batch when the lazy result is computed, and warn then."""
        source = self.open(batch)
        if source.is_grouped:  # The groups are looked up once, and not for each type of column.
            transform = transform.for_groups(source.examples.labels.groups)
        return source.writer(None, dtype).write(transform)


class LazySource(WithoutRows):
    rows: int | None = None  # They are counted when that is first needed, or as they are read.

    def __init__(self, X: Any, options: ReadOptions) -> None:
        options = matching_by_name(options)
        by, weights, where = options.by, options.weights, options.where
        self.lazy, empty = X, self.empty_frame(X)
        may_be_names = by is None or isinstance(by, list | tuple) or is_one_label(by)
        if not may_be_names or isinstance(by, KeyParts):
            raise TypeError(_NO_ORDER.format("by"))
        if not (where is None or isinstance(where, str)):
            raise TypeError(_NO_ORDER.format("where"))
        # An empty Series must not be taken for a row of fitted features.
        fitted = options.fitted if len(empty.shape) == 2 else None
        self.empty = EmptyFrame(empty, options._replace(fitted=fitted))
        self.keys, self.dtype, self.names = self.empty.keys, self.empty.dtype, self.empty.names
        if not (by is None or self.keys or isinstance(by, BroadcastLabels)):
            raise TypeError(_NO_ORDER.format("by"))
        if weights is not None and self.empty.weight_column is None:
            raise TypeError(_NO_ORDER.format("weights"))
        self.shape, self.non_numeric = (-1, *self.empty.shape[1:]), self.empty.non_numeric
        super().__init__(options)
        self.reader = BatchReader(
            self.features, self.examples.axes, self.names, KeyNames(self.keys) or by, weights, where
        )
        columns = len(self.names) if self.names else 1
        self.batch_rows = max(MIN_BATCH_ROWS, BATCH_VALUES // columns)

    @abstractmethod
    def empty_frame(self, X: Any) -> Any:
        """Return a frame in memory that has the columns of X, and no rows."""

    @abstractmethod
    def count(self) -> int:
        """Count the rows."""

    def batches(self) -> Iterator[Any]:
        """Read the needed columns once. A subclass that has no such method overrides `reduce`."""
        raise NotImplementedError

    def transformed(self, transform: Transform, dtype: Any) -> Any:
        """Return a lazy frame of the result. A subclass that has none refuses in `writer`."""
        raise NotImplementedError

    def needed_columns(self, *, with_weights: bool = True) -> list[int]:
        """List the positions of the columns to scale, then of those that the options name.

        Polars might take their names for patterns.
        """
        place = {label: column for column, label in enumerate(self.empty.frame.labels)}
        weights = self.options.weights if with_weights else None
        names = dict.fromkeys([*(self.names or ()), *self.keys, self.options.where, weights])
        return [place[name] for name in names if name in place]

    @property
    def wide_integers(self) -> Any:
        flags = self.empty.wide_integers
        return flags if self.features.axis is not None else bool(np.any(flags))

    def example_shape(self, axes: Axes) -> Shape:
        if self.rows is None:
            self.rows = self.count()
        return example_shape((self.rows, *self.shape[1:]), axes)

    def reduce(self, reduction: Reduction[State]) -> State:
        total, sizes = reduction.empty(), []
        with progress_bar(self.progress, "statistics", self.rows, unit="row") as advance:
            for batch in self.batches():
                source = self.reader.open(batch)
                for _, state in source.map_pieces(reduction.of):
                    total = reduction.merge(total, state)
                sizes.append((len(batch), source.weight_sum))
                advance(len(batch))
        self.note_sizes(sizes)
        return total

    def note_sizes(self, sizes: Sequence[tuple[int, WeightSum]]) -> None:
        """Add up the rows and the weights of all batches."""
        self.rows = sum(rows for rows, _ in sizes)
        self.weight_sum = reduce(WeightCheck().merge, (sums for _, sums in sizes), WeightSum())
        if self.is_weighted and self.rows:
            self.weight_sum.check()

    def writer(self, out: Any, dtype: Any) -> Writer:
        self.empty.writer(out, dtype)  # It makes the checks.
        return LazyWriter(self, dtype)


class LazyWriter(Writer):
    def __init__(self, source: LazySource, dtype: Any) -> None:
        self.source, self.dtype, self.outcome = source, dtype, Outcome(source.features)

    def map(self, transform: Transform) -> Any:
        return self.source.transformed(transform, self.dtype)
