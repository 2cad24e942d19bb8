"""Frames too large to load. Each batch or partition is a frame in memory, and an empty frame of
the same columns stands in for the checks."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ..._core.features import Features
from ..._core.optional import check_version, progress_bar, require
from ..._core.pieces import Examples, Reduction, State
from ..._core.text import Names
from ..._core.types import ALL, Axes, Shape, example_shape
from ..._groups.key_names import KeyNames
from ..._groups.labels import BroadcastLabels, is_one_label, number_examples
from ..._inputs.kinds import Kind
from ..._inputs.weights import WeightCheck, WeightSum
from ..._scaling.moments import piece_of
from ..._scaling.outcome import Outcome
from ..._scaling.transform import Transform
from ..source import Writer
from .frame_source import FrameSource, Tabular

BATCH_VALUES = 2**22  # at most; smaller batches slow a grouped fit, as each merges all its groups
MIN_BATCH_ROWS = 2**15
_READ_ONCE = (
    "this Arrow stream does not give the same rows twice, and quantiles need more than one "
    "reading: make it again, and load it with pyarrow.table(X)"
)
_NO_ORDER = (
    "the rows of a lazy frame come in no defined order, so {0}= must name a column: pass a "
    "frame that has the values as one, or load the data first"
)


class Reader(NamedTuple):
    """How to open a batch. It pickles, and holds nothing of the data."""

    features: Features
    axes: Axes
    columns: Names | None
    by: KeyNames | BroadcastLabels | None = None  # the names of columns, or one label for all rows
    weights: str | None = None

    def open(self, batch: Any) -> FrameSource:
        source = FrameSource(batch, self.columns, by=self.by, weights=self.weights)
        labels = weights = None
        if self.by is not None:
            labels = number_examples(source.label_columns(self.by, self.axes), source.shape[:1])
        if self.weights is not None:
            weights = source.weight_values(self.weights, self.axes)
            source.weight_sum = WeightCheck().of(piece_of(weights))
        return source.bind(self.features, Examples(self.axes, weights, labels))


class LazySource(Tabular):
    rows: int | None = None  # once they are counted

    def __init__(
        self, X: Any, columns: Any, fitted: Features | None, *, by: Any, weights: Any
    ) -> None:
        self.lazy, empty = X, self.empty_frame(X)
        if not (by is None or isinstance(by, list | tuple) or is_one_label(by)):
            raise TypeError(_NO_ORDER.format("by"))
        fitted = fitted if len(empty.shape) == 2 else None
        self.empty = FrameSource(empty, columns, fitted, by=by, weights=weights)
        self.keys, self.dtype = self.empty.keys, self.empty.dtype
        if not (by is None or self.keys or isinstance(by, BroadcastLabels)):
            raise TypeError(_NO_ORDER.format("by"))
        if weights is not None and self.empty.weight_part is None:
            raise TypeError(_NO_ORDER.format("weights"))
        self.grouping, self.weight_name = KeyNames(self.keys) if self.keys else by, weights
        self.names, self.shape = self.empty.names, (-1, *self.empty.shape[1:])
        self.batch_rows = max(MIN_BATCH_ROWS, BATCH_VALUES // len(self.names or "."))

    @abstractmethod
    def empty_frame(self, X: Any) -> Any: ...

    @abstractmethod
    def count(self) -> int: ...

    def places(self) -> list[int]:
        """The positions of the chosen columns, then of those that hold labels or weights. Polars
        might take their names for patterns."""
        place = {label: column for column, label in enumerate(self.empty.frame.labels)}
        names = dict.fromkeys([*(self.names or ()), *self.keys, self.weight_name])
        return [place[name] for name in names if name in place]

    def label_columns(self, by: Any, axes: Axes) -> Sequence[Any]:
        return ()

    def weight_values(self, weights: Any, axes: Axes) -> Any:
        return None

    @property
    def wide_integers(self) -> Any:
        return self.empty.bind(self.features, self.examples).wide_integers

    def reader(self) -> Reader:
        return Reader(
            self.features, self.examples.axes, self.names, self.grouping, self.weight_name
        )

    def note_read(self, parts: Sequence[tuple[int, WeightSum]]) -> None:
        """Add up the rows and the weights of all batches."""
        self.rows = sum(rows for rows, _ in parts)
        self.weight_sum = reduce(WeightCheck().merge, (each for _, each in parts), WeightSum())
        if self.is_weighted and self.rows:
            self.weight_sum.check()

    def example_shape(self, axes: Axes) -> Shape:
        self.rows = self.count() if self.rows is None else self.rows
        return example_shape((self.rows, *self.shape[1:]), axes)

    def batches(self) -> Iterator[Any]:
        raise NotImplementedError

    def reduce(self, reduction: Reduction[State]) -> State:
        total, reader, parts = reduction.empty(), self.reader(), []
        with progress_bar(self.progress, "statistics", self.rows, unit="row") as advance:
            for batch in self.batches():
                source = reader.open(batch)
                total = reduce(reduction.merge, source.states(reduction), total)
                parts.append((len(batch), source.weight_sum))
                advance(len(batch))
        self.note_read(parts)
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
        reader = self.source.reader()._replace(weights=None)
        work = partial(_transform_batch, transform=transform, reader=reader, dtype=self.dtype)
        return self.source.mapped(work)


def _transform_batch(frame: Any, *, transform: Transform, reader: Reader, dtype: Any) -> Any:
    """Runs when the result is computed, and warns then."""
    source = reader.open(frame)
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
        for feature, column in enumerate(self.places()[: len(names)]):
            own = transform.take(ALL if self.features.axis is None else np.array([feature]))
            alone = Reader(Features(0, (), names[feature : feature + 1]), (0,), None)
            one = partial(work, transform=own, reader=alone)
            expressions.append(pl.nth(column).map_batches(one, types[column], is_elementwise=True))
        return self.lazy.with_columns(expressions)

    def _mapped_by_groups(self, work: partial[Any]) -> Any:
        """All columns in one call, as a struct, so that the labels are numbered once."""
        pl, names, all_names = sys.modules["polars"], self.names or (), self.empty.frame.labels
        extra = "_" * (1 + max(map(len, all_names)))  # a name that no column has
        places = self.places()[: len(names) + len(self.keys)]
        packed = pl.struct([pl.nth(at).alias(str(index)) for index, at in enumerate(places)])
        one = partial(_transform_struct, work=work)
        returned = one(self.empty.frame.native.select(packed).to_series()).dtype
        scaled = packed.map_batches(one, returned, is_elementwise=True).alias(extra)
        unpacked = [
            pl.col(extra).struct.field(str(at)).alias(name) for at, name in enumerate(names)
        ]
        return self.lazy.with_columns(scaled).with_columns(unpacked).drop(extra)


def _transform_struct(packed: Any, *, work: partial[Any]) -> Any:
    """Its fields are the columns to scale, then those of the labels."""
    reader, fields = work.keywords["reader"], packed.struct.unnest().get_columns()
    names = (*reader.columns, *reader.by)
    first, *others = (field.alias(name) for field, name in zip(fields, names, strict=True))
    scaled = work(first.to_frame().hstack(others)).get_columns()[: len(reader.columns)]
    return (
        sys.modules["polars"].DataFrame({str(at): own for at, own in enumerate(scaled)}).to_struct()
    )


class Dataset(LazySource):
    def empty_frame(self, X: Any) -> Any:
        return sys.modules["pyarrow"].Table.from_batches([], X.schema)

    def count(self) -> int:
        return int(self.lazy.count_rows())

    def batches(self) -> Iterator[Any]:
        # By default a scan reads ahead, and keeps each file's buffers, without a bound.
        options = {"batch_size": self.batch_rows, "batch_readahead": 2, "fragment_readahead": 1}
        with _without_pre_buffering(self.lazy):
            names = [self.empty.frame.labels[place] for place in self.places()]
            yield from self.lazy.to_batches(columns=names, **options)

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
        check_version("pyarrow")
        try:
            self.unread = self.pa.RecordBatchReader.from_stream(X)
        except self.pa.ArrowInvalid as error:
            raise TypeError(
                f"this {type(X).__name__} gave no stream of table rows ({error!s:.100}): if it is "
                "one column, pass pyarrow.chunked_array(X)"
            ) from None
        return self.pa.Table.from_batches([], self.unread.schema)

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
    reduction: Reduction[State], partition: Any, *, reader: Reader
) -> tuple[State, tuple[int, WeightSum]]:
    """Adding up the rows and the weights of a partition here saves a pass."""
    source = reader.open(partition)
    return source.reduce(reduction), (len(partition), source.weight_sum)


class DaskFrame(LazySource):
    def empty_frame(self, X: Any) -> Any:
        return X._meta

    def count(self) -> int:
        return len(self.lazy)

    def reduce(self, reduction: Reduction[State]) -> State:
        from ..dask_scheduling import dask, reduce_in_trees

        chosen = self.lazy
        if chosen.ndim == 2:
            chosen = chosen[[chosen.columns[column] for column in self.places()]]
        partitions, shared = chosen.to_delayed(), dask.delayed(reduction, traverse=False)
        of = dask.delayed(partial(_state_and_rows, reader=self.reader()))
        found = [of(shared, partition) for partition in partitions]
        states, parts = [each[0] for each in found], [each[1] for each in found]
        total, parts = reduce_in_trees(reduction, [states], self.progress, also=parts)
        self.note_read(parts)
        return total

    def mapped(self, work: partial[Any]) -> Any:
        return self.lazy.map_partitions(work, meta=work(self.lazy._meta), enforce_metadata=False)


LAZY_SOURCES: dict[Kind, Callable[..., LazySource]] = {
    Kind.POLARS_LAZY: PolarsLazy,
    Kind.DASK_FRAME: DaskFrame,
    Kind.ARROW_DATASET: Dataset,
    Kind.ARROW_STREAM: ArrowStream,
}
