"""Frames in memory. Columns of one type are worked on together, where they lie if they can be."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeVar, cast

import numpy as np

from ..._core.features import Axis, Features
from ..._core.optional import progress_bar
from ..._core.pieces import Columns, Piece, Reduction, State, Values
from ..._core.text import Names, label_texts, listed, repeated
from ..._core.types import ALL, Array, Axes, Positions, is_wide_integer
from ..._groups.key_names import KeyNames, key_columns
from ..._inputs.alignment import in_row_order, named_levels
from ..._inputs.checks import result_dtype
from ..._inputs.kinds import Kind, is_pandas_series, kind_of
from ..._kernels.threads import get_num_threads, in_parallel, one_thread
from ..._scaling.outcome import Outcome
from ..._windows.window_transform import WindowTransform
from ..source import InMemoryTransform, Source, Writer
from .frame import MAX_TASK_VALUES, MIN_JOB_VALUES, STACKED_VALUES, ColumnSet, Frame, ScaledColumns

Result = TypeVar("Result")

MANY_VALUES = 2**22  # in all parts; fewer do not pay for starting threads in Python


def open_frame(X: Any) -> Frame:
    kind = kind_of(X)
    if kind is Kind.PANDAS:
        from .pandas import PandasFrame

        return PandasFrame(X)
    if kind is Kind.POLARS:
        from .polars import PolarsFrame

        return PolarsFrame(X)
    from .arrow import ArrowFrame

    return ArrowFrame(X)


def chosen_columns(labels: Names, columns: Any, default: Names) -> Names:
    known = set(labels)
    names = default if columns is None else label_texts(columns, known)
    if not names:
        raise ValueError("the data is empty: there are no columns to scale")
    if columns is not None and (twice := repeated(names)):
        raise ValueError(f"column {listed(twice)} is duplicated in columns=")
    if not known.issuperset(names):
        missing = [name for name in names if name not in known]
        raise ValueError(f"missing column {listed(missing)}; the data has {listed(labels)}")
    return names


def keys_in(frame: Frame, index: Any, by: Any) -> dict[str, Any]:
    """The labels in the columns that `by` names, or else in those levels of the index."""
    levels, columns = named_levels(index), () if frame.is_series else frame.labels
    if frame.is_series and not levels and not isinstance(by, KeyNames):
        return {}
    if frame.is_series and frame.rows == 1 and isinstance(by, str) and by not in levels:
        return {}  # the label of its only example
    known = (*columns, *(name for name in levels if name not in columns))
    return {
        name: frame.column(columns.index(name))
        if name in columns
        else index.get_level_values(levels[name])
        for name in key_columns(by, known, frame.rows)
    }


class Tabular(Source):
    """The rules for data whose rows are examples and whose columns have names."""

    def features_along(self, axis: Axis) -> tuple[Features, Axes]:
        features, axes = super().features_along(axis)
        if axes != (0,):
            raise ValueError(f"a frame's rows are its examples, got axis={axis}: pass X.to_numpy()")
        return features._replace(axis=0), axes

    def match(self, fitted: Features) -> tuple[Features, Axes]:
        is_same = self.names == fitted.names and len(fitted.shape) == 1
        if self.names is not None and fitted.names is not None and not is_same:
            self.among_fitted = fitted.positions(list(self.names))
            fitted = fitted.subset(self.among_fitted)
        axes = fitted.axes_in(self.shape)
        if axes != (0,) and fitted.axis is not None and len(self.shape) == 2:
            raise ValueError(f"fitted on {fitted.describe()}, but a frame's rows are its examples")
        return fitted, axes


class FrameSource(Tabular):
    in_memory = True
    weight_part: ColumnSet | None = None  # the column that weights= names

    def __init__(
        self,
        X: Any,
        columns: Any,
        fitted: Features | None = None,
        *,
        by: Any = None,
        weights: Any = None,
    ) -> None:
        names, self.row = fitted and fitted.names, None
        if names and is_pandas_series(X):
            from .pandas import is_row

            if is_row(X, names):
                self.row, X = X, X.to_frame(0).T.infer_objects()
        self.frame = frame = open_frame(X)
        self.index = frame.index if self.row is None else None
        if by is not None:
            self.keys = keys_in(frame, self.index, by)
        if columns is None and fitted is None and kind_of(by) is kind_of(X) and not frame.is_series:
            by = in_row_order(by, self.index, "by")
            self.keys = dict.fromkeys(frame.columns_equal_to(by)[:1], by)
        roles = dict.fromkeys(() if frame.is_series else self.keys, "by")  # of unscaled columns
        if isinstance(weights, str) and not frame.is_series:
            [name] = chosen_columns(frame.labels, weights, ())
            roles[name] = "weights"
            [self.weight_part] = frame.column_sets([frame.labels.index(name)])
        if not names or frame.is_series:  # the series' own name picks the feature
            names = frame.data_labels()
            names = tuple(name for name in names if name not in roles) if roles else names
        if columns is not None or names != frame.labels or not names:
            names = chosen_columns(frame.labels, columns, names)
        for name, role in roles.items():
            if name in names:
                raise ValueError(f"column {name!r} is in {role}=, so it cannot be scaled too")
        self.shape = (frame.rows,) if frame.is_series else (frame.rows, len(names))
        self.names = names if names != ("",) or not frame.is_series else None
        self.feature_of: Array | None = None  # each column's feature, if the two are not in step
        chosen: Sequence[int] = range(len(names))
        if names != frame.labels:
            place = {label: column for column, label in enumerate(frame.labels)}
            chosen = [place[name] for name in names]
            self.feature_of = np.empty(len(place), np.intp)
            self.feature_of[chosen] = range(len(names))
        self.parts = _stacked(frame.column_sets(sorted(chosen)), frame.rows)

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return np.result_type(*{part.dtype for part in self.parts})

    @property
    def wide_integers(self) -> Any:
        parts = [part for part in self.parts if is_wide_integer(part.dtype)]
        if not parts:
            return False
        flags = np.zeros(self.features.size, bool)
        for part in parts:
            flags[self.positions(part)] = True
        return flags

    def weight_values(self, weights: Any, axes: Axes) -> Any:
        if self.weight_part is None:
            return super().weight_values(weights, axes)
        data, nulls = cast(Values, self.weight_part.read())
        return data[0] if nulls is None else np.where(nulls, np.nan, data)[0]

    def time_columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        indexes, _ = super().time_columns()
        used = {*(self.names or self.frame.labels), *self.keys}
        others = [(at, name) for at, name in enumerate(self.frame.labels) if name not in used]
        return indexes, {f"column {name!r}": self.frame.column(at) for at, name in others}

    def positions(self, part: ColumnSet) -> Positions:
        if self.frame.is_series or self.features.axis is None:
            return ALL
        if self.feature_of is not None:
            return self.feature_of[list(part.columns)]
        if len(self.parts) == 1 and list(part.columns) == list(range(len(part.columns))):
            return ALL
        return np.array(part.columns)

    def each_piece(self, label: str, work: Callable[[int, Piece], Result]) -> list[Result]:
        """Call `work` with the index of each part, and the part as a piece."""

        def one(index: int) -> Result:
            part = self.parts[index]
            if isinstance(read := part.read(), Columns):
                values = Values(cast(Array, read))
            else:
                values = Values(read.data.T, None if read.mask is None else read.mask.T)
            if self.frame.is_series:  # it may be one example
                values = values.part((ALL, 0))
            result = work(index, Piece(values, examples, self.positions(part), threads))
            advance(len(part.columns))
            return result

        examples, sizes = self.examples.take(), [len(part.columns) for part in self.parts]
        largest = max(sizes) * self.frame.rows
        apart = len(sizes) > 3 and MIN_JOB_VALUES < largest <= MAX_TASK_VALUES
        apart = apart and sum(sizes) * self.frame.rows >= MANY_VALUES
        threads = one_thread if apart else get_num_threads
        with progress_bar(self.progress, label, sum(sizes), unit="column") as advance:
            return in_parallel(one, range(len(sizes))) if apart else [*map(one, range(len(sizes)))]

    def states(self, reduction: Reduction[State]) -> list[State]:
        return self.each_piece("statistics", lambda _, piece: reduction.of(piece))

    def reduce(self, reduction: Reduction[State]) -> State:
        states = self.states(reduction)
        if len(states) == 1 and self.positions(self.parts[0]) is ALL:
            return states[0]
        return reduce(reduction.merge, states, reduction.empty())

    def writer(self, out: Any, dtype: Any) -> Writer:
        return FrameWriter(self, out, dtype)


def _stacked(parts: list[ColumnSet], rows: int) -> list[ColumnSet]:
    """Join small parts of one type, as a job for each would cost more than copying them."""
    if len(parts) == 1:
        return parts
    joined, small = [], defaultdict(list)
    for part in parts:
        if len(part.columns) * rows < MIN_JOB_VALUES:
            small[part.dtype, part.storage].append(part)
        else:
            joined.append(part)
    for (dtype, storage), alike in small.items():
        step = STACKED_VALUES // (max(1, rows) * max(len(part.columns) for part in alike))
        for start in range(0, len(alike), max(1, step)):
            some = alike[start : start + max(1, step)]
            columns = [column for part in some for column in part.columns]
            joined.append(ColumnSet(columns, dtype, partial(_read_together, some), storage))
    return joined


def _read_together(parts: list[ColumnSet]) -> Values:
    found = (part.read() for part in parts)
    read = [Values(np.array(own.arrays)) if isinstance(own, Columns) else own for own in found]
    return Values.joined(read)


def check_frame_result(out: Any, source: np.dtype[Any], dtype: Any) -> np.dtype[Any]:
    """The type that a column of this type gives."""
    if out is not None:
        raise TypeError("a frame takes no `out`: use the new frame that comes back")
    if (result := result_dtype(source, dtype).newbyteorder("=")).kind != "f":
        raise TypeError(f"a frame cannot hold {dtype}: pass float32 as the dtype")
    return result


class FrameWriter(Writer):
    in_memory = True

    def __init__(self, source: FrameSource, out: Any, dtype: Any) -> None:
        self.source, self.outcome = source, Outcome(source.features)
        self.alike = defaultdict(list)
        for index, part in enumerate(source.parts):
            self.alike[check_frame_result(out, part.dtype, dtype), part.storage].append(index)

    def map(self, transform: InMemoryTransform) -> Any:
        source, scaled = self.source, []
        windowed = transform if isinstance(transform, WindowTransform) else None
        targets: dict[int, Array] = {}
        nulls: dict[int, Array] = {}  # the same for the results that a window leaves missing
        # One allocation for each type: many small ones cost more in page faults than the work.
        for (dtype, storage), indices in self.alike.items():
            columns = [column for index in indices for column in source.parts[index].columns]
            rows, start = np.empty((len(columns), source.frame.rows), dtype), 0
            each = ScaledColumns(columns, rows, storage)
            if windowed and (storage or source.frame.plain_has_nulls):
                flags = np.empty(rows.shape, bool)
                each = each._replace(keeps_nulls=windowed.keeps_missing, new_nulls=flags)
            scaled.append(each)
            for index in indices:
                stop = start + len(source.parts[index].columns)
                own = start if source.frame.is_series else slice(start, stop)
                targets[index], start = rows[own].T, stop
                if each.new_nulls is not None:
                    nulls[index] = each.new_nulls[own].T

        def write(index: int, piece: Piece) -> None:
            self.outcome.note(transform.apply(piece, targets[index]), piece.positions)
            if windowed and index in nulls:
                nulls[index][...] = windowed.lacking(piece, targets[index])

        source.each_piece("transform", write)
        result = source.frame.with_results(scaled)
        if source.row is not None:
            result = result.iloc[0]
            result.name = source.row.name
        return result
