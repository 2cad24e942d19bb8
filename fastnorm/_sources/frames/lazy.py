"""Frames too large to load. Each batch or partition is a frame in memory, and an empty frame of
the same columns stands in for the checks."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._core.features import Features
from ..._core.optional import require
from ..._core.pieces import Examples, Reduction, State
from ..._core.progress import progress_bar
from ..._core.text import Names
from ..._core.types import ALL, Axes, Shape, example_shape
from ..._inputs.keys import Keys
from ..._inputs.labels import LazyLabels, numbered
from ..._inputs.registry import Kind, is_pandas_series
from ..._transforms.outcome import Outcome
from ..._transforms.transform import Transform
from ..base import Writer
from .source import FrameSource, Tabular

BATCH_VALUES = 2**22  # at most; smaller batches slow a grouped fit, as each merges all its groups
MIN_BATCH_ROWS = 2**15
MIN_POLARS = (1, 37)  # before it, a query that fails midway just stops giving batches
_READ_ONCE = (
    "this Arrow stream does not give the same rows twice, and quantiles, weights and separate "
    "labels need more than one reading: make it again, and load it with pyarrow.table(X)"
)


class Reader(NamedTuple):
    """How to open a batch. It pickles, and holds nothing of the data."""

    features: Features
    axes: Axes
    columns: Names | None
    keys: Keys

    def open(self, batch: Any, weights: Any = None, labels: Any = None) -> FrameSource:
        source = FrameSource(batch, self.columns, by=self.keys or None)
        if self.keys:
            labels = numbered([*source.keys.values()], source.shape[:1])
        return source.bind(self.features, Examples(self.axes, weights, labels))


class LazySource(Tabular):
    rows: int | None = None  # once they are counted

    def __init__(self, X: Any, columns: Any, fitted: Features | None, by: Any = None) -> None:
        self.lazy, empty = X, self.empty_frame(X)
        self.empty = FrameSource(empty, columns, fitted if len(empty.shape) == 2 else None, by)
        self.keys, self.dtype = self.empty.keys, self.empty.dtype
        self.names, self.shape = self.empty.names, (-1, *self.empty.shape[1:])
        self.batch_rows = max(MIN_BATCH_ROWS, BATCH_VALUES // len(self.names or "."))

    @abstractmethod
    def empty_frame(self, X: Any) -> Any: ...

    @abstractmethod
    def count(self) -> int: ...

    def places(self) -> list[int]:
        """The positions of the chosen columns, then of those that hold labels. Polars might take
        their names for patterns."""
        place = {label: column for column, label in enumerate(self.empty.frame.labels)}
        return [place[name] for name in (*(self.names or ()), *self.keys) if name in place]

    def label_columns(self, by: Any, axes: Axes) -> Sequence[Any]:
        return () if self.keys else super().label_columns(by, axes)

    def reader(self) -> "Reader":
        return Reader(self.features, self.examples.axes, self.names, Keys(self.keys))

    def example_shape(self, axes: Axes) -> Shape:
        self.rows = self.count() if self.rows is None else self.rows
        return example_shape((self.rows, *self.shape[1:]), axes)

    def batches(self) -> Iterator[Any]:
        raise NotImplementedError

    def reduce(self, reduction: Reduction[State]) -> State:
        total, done, examples = reduction.empty(), 0, self.examples.take()
        with progress_bar(self.progress, "statistics", self.rows, unit="row") as advance:
            for batch in self.batches():
                _, weights, labels = examples.take((slice(done, done + len(batch)),))
                source = self.reader().open(batch, weights, labels)
                total = reduce(reduction.merge, source.states(reduction), total)
                done += len(batch)
                advance(len(batch))
        self.rows = done
        return total

    def writer(self, out: Any, dtype: Any) -> Writer:
        self.empty.bind(self.features, self.examples).writer(out, dtype)
        return LazyWriter(self, dtype)

    def mapped(self, work: partial[Any]) -> Any:
        """A lazy frame that calls `work` when it is computed."""
        raise NotImplementedError


class LazyWriter(Writer):
    def __init__(self, source: LazySource, dtype: Any) -> None:
        self.source, self.dtype, self.outcome = source, dtype, Outcome(source.features)

    def map(self, transform: Transform) -> Any:
        work = partial(_transform_batch, transform=transform, dtype=self.dtype)
        return self.source.mapped(partial(work, reader=self.source.reader()))


def _transform_batch(
    frame: Any, labels: Any = None, *, transform: Transform, reader: Reader, dtype: Any
) -> Any:
    """Runs when the result is computed, and warns then."""
    source = reader.open(frame, labels=labels)
    if source.examples.labels is not None:  # once, and not for each type of column
        transform = transform.for_groups(source.examples.labels.groups)
    return source.writer(None, dtype).write(transform, scaler=None)


class PolarsLazy(LazySource):
    def empty_frame(self, X: Any) -> Any:
        return sys.modules["polars"].DataFrame(schema=X.collect_schema())

    def count(self) -> int:
        return int(self.lazy.select(sys.modules["polars"].len()).collect(engine="streaming").item())

    def batches(self) -> Iterator[Any]:
        pl = sys.modules["polars"]
        if tuple(map(int, pl.__version__.split(".")[:2])) < MIN_POLARS:
            raise TypeError(
                f"reading a LazyFrame needs Polars {MIN_POLARS[0]}.{MIN_POLARS[1]} or later, as "
                f"{pl.__version__} can hide an error in the query: upgrade it, or pass X.collect()"
            )
        # Asking for a size would copy every column whose rows come from two of Polars' own batches.
        waiting, rows = [], 0
        for batch in self.lazy.select(pl.nth(self.places())).collect_batches():
            waiting.append(batch)
            if 4 * (rows := rows + len(batch)) >= self.batch_rows:
                yield from pl.concat(waiting).iter_slices(self.batch_rows)
                waiting, rows = [], 0
        if waiting:
            yield pl.concat(waiting)

    def mapped(self, work: partial[Any]) -> Any:
        """A column at a time. Polars' own arithmetic would give other bits, as it multiplies by
        a reciprocal."""
        if self.is_grouped:
            return self._mapped_by_groups(work)
        pl, names, expressions = sys.modules["polars"], self.names or (), []
        types, transform = work(self.empty.frame.native).dtypes, work.keywords["transform"]
        for feature, column in enumerate(self.places()):
            own = transform.take(ALL if self.features.axis is None else np.array([feature]))
            alone = Reader(Features(0, (), names[feature : feature + 1]), (0,), None, Keys())
            one = partial(work, transform=own, reader=alone)
            expressions.append(pl.nth(column).map_batches(one, types[column], is_elementwise=True))
        return self.lazy.with_columns(expressions)

    def _mapped_by_groups(self, work: partial[Any]) -> Any:
        """All columns in one call, as a struct, so that the labels are numbered once."""
        pl, names, all_names = sys.modules["polars"], self.names or (), self.empty.frame.labels
        lazy, places, labels = self.lazy, self.places(), self.examples.labels
        extra = "_" * (1 + max(map(len, all_names)))  # a name that no column has
        if labels is not None:  # they go by position
            lazy, places = lazy.with_row_index(extra), [*(at + 1 for at in places), 0]
        packed = pl.struct([pl.nth(at).alias(str(index)) for index, at in enumerate(places)])
        one = partial(_transform_struct, work=work, labels=labels)
        returned = one(pl.DataFrame(schema=lazy.collect_schema()).select(packed).to_series()).dtype
        scaled = packed.map_batches(one, returned, is_elementwise=True).alias(extra)
        unpacked = [
            pl.col(extra).struct.field(str(at)).alias(name) for at, name in enumerate(names)
        ]
        return lazy.with_columns(scaled).with_columns(unpacked).drop(extra)


def _transform_struct(packed: Any, *, work: partial[Any], labels: LazyLabels | None) -> Any:
    """Its fields are the columns to scale, then those of the labels or else the rows' numbers."""
    reader, fields, own = work.keywords["reader"], packed.struct.unnest().get_columns(), None
    if labels is not None:
        own = labels.of_rows(fields.pop().to_numpy())
    names = (*reader.columns, *reader.keys)
    first, *others = (field.alias(name) for field, name in zip(fields, names, strict=True))
    scaled = work(first.to_frame().hstack(others), own).get_columns()[: len(reader.columns)]
    return (
        sys.modules["polars"].DataFrame({str(at): own for at, own in enumerate(scaled)}).to_struct()
    )


class Dataset(LazySource):
    def empty_frame(self, X: Any) -> Any:
        return X.schema.empty_table()

    def count(self) -> int:
        return int(self.lazy.count_rows())

    def batches(self) -> Iterator[Any]:
        # By default a scan reads ahead, and keeps each file's buffers, without a bound.
        options = {"batch_size": self.batch_rows, "batch_readahead": 2, "fragment_readahead": 1}
        with _without_pre_buffering(self.lazy):
            yield from self.lazy.to_batches(columns=[*(self.names or ()), *self.keys], **options)

    def writer(self, out: Any, dtype: Any) -> Writer:
        raise TypeError(
            "a PyArrow Dataset can only be measured and fitted: transform each of its "
            "to_batches(), or a Polars LazyFrame of the same files"
        )


@contextmanager
def _without_pre_buffering(dataset: Any) -> Iterator[None]:
    """Changes the data set's own scan options for a while. Passing others would drop the user's,
    and a copy would lack their keys, which cannot be read back."""
    own = getattr(getattr(dataset, "format", None), "default_fragment_scan_options", None)
    if own is None or not getattr(own, "pre_buffer", False):
        yield
        return
    own.pre_buffer = False
    try:
        yield
    finally:
        own.pre_buffer = True


class ArrowStream(LazySource):
    """Each pass asks the object for a new stream. Not every object has another to give."""

    def empty_frame(self, X: Any) -> Any:
        self.pa = require("pyarrow", "arrow", "Reading an Arrow stream")
        try:
            self.unread = self.pa.RecordBatchReader.from_stream(X)
        except self.pa.ArrowInvalid as error:
            raise TypeError(
                f"this {type(X).__name__} gave no stream of table rows ({error!s:.100}): if it is "
                "one column, pass pyarrow.chunked_array(X)"
            ) from None
        return self.unread.schema.empty_table()

    def count(self) -> int:
        if hasattr(self.lazy, "read_next_batch"):  # refused while its batches are still there
            raise ValueError(_READ_ONCE)
        return sum(map(len, self.batches()))

    def batches(self) -> Iterator[Any]:
        stream, self.unread, rows = self.unread, None, 0
        for batch in stream or self._again():
            rows += len(batch)
            if self.rows is not None and rows > self.rows:
                break
            for start in range(0, len(batch), self.batch_rows):
                yield batch.slice(start, self.batch_rows)
        if self.rows not in (None, rows):
            raise ValueError(_READ_ONCE)

    def _again(self) -> Any:
        try:
            return self.pa.RecordBatchReader.from_stream(self.lazy)
        except Exception as error:  # each library has its own
            raise ValueError(_READ_ONCE) from error

    def writer(self, out: Any, dtype: Any) -> Writer:
        raise TypeError(
            "an Arrow stream can only be measured and fitted: transform pyarrow.table(X), or each "
            "of its batches. If it can be read only once, make it again first"
        )


def _state_and_rows(
    reduction: Reduction[State], partition: Any, examples: Examples, *, reader: Reader
) -> tuple[State, int]:
    """Counting the rows of a partition here saves a pass."""
    source = reader.open(partition, examples.weights, examples.labels)
    return source.reduce(reduction), len(partition)


class DaskFrame(LazySource):
    def empty_frame(self, X: Any) -> Any:
        return X._meta

    def count(self) -> int:
        return len(self.lazy)

    def label_columns(self, by: Any, axes: Axes) -> Sequence[Any]:
        if is_pandas_series(by):  # Dask may well have sorted the rows
            raise TypeError(
                "a pandas Series of labels cannot be matched to a Dask frame by index: name a "
                "column of the frame, or pass by.to_numpy() if it is in the order of the rows"
            )
        return super().label_columns(by, axes)

    def reduce(self, reduction: Reduction[State]) -> State:
        from ..scheduling import dask, reduce_in_trees

        chosen = self.lazy
        if chosen.ndim == 2:
            chosen = chosen[[chosen.columns[column] for column in self.places()]]
        partitions, shared = chosen.to_delayed(), dask.delayed(reduction, traverse=False)
        of = dask.delayed(partial(_state_and_rows, reader=self.reader()))
        found = [of(shared, *pair) for pair in self._with_examples(partitions)]
        states, rows = [each[0] for each in found], [each[1] for each in found]
        total, rows = reduce_in_trees(reduction, [states], self.progress, also=rows)
        self.rows = sum(rows)
        return total

    def _with_examples(self, partitions: list[Any]) -> list[tuple[Any, Any]]:
        """Each with its `Examples`. Weights and labels go by position, and so need a count."""
        from ..scheduling import dask

        examples = self.examples.take()
        if examples.weights is examples.labels is None:
            return [(partition, examples) for partition in partitions]
        ends = np.cumsum([0, *dask.compute(*map(dask.delayed(len), partitions))])
        shares = (examples.take((slice(*pair),)) for pair in pairwise(ends))
        return [*zip(partitions, map(partial(dask.delayed, traverse=False), shares), strict=True)]

    def mapped(self, work: partial[Any]) -> Any:
        labels = self.examples.labels
        meta = work(self.lazy._meta, labels and labels.take((slice(0, 0),)))
        if labels is None:
            return self.lazy.map_partitions(work, meta=meta, enforce_metadata=False)
        dd, delayed = sys.modules["dask.dataframe"], sys.modules["dask"].delayed
        lazy, one = self.lazy.optimize(), delayed(work)  # optimizing may join partitions
        pairs = self._with_examples(lazy.to_delayed(optimize_graph=False))
        parts = [one(partition, examples.labels) for partition, examples in pairs]
        return dd.from_delayed(parts, meta, lazy.divisions, verify_meta=False)


LAZY_SOURCES: dict[Kind, Callable[..., LazySource]] = {
    Kind.POLARS_LAZY: PolarsLazy,
    Kind.DASK_FRAME: DaskFrame,
    Kind.ARROW_DATASET: Dataset,
    Kind.ARROW_STREAM: ArrowStream,
}
