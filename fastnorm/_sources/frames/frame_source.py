"""Frames in memory. Columns of one type are worked on together, where they lie if they can be."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, cast

import numpy as np

from ..._core.features import Axis, Features
from ..._core.optional import progress_bar
from ..._core.outcome import Outcome
from ..._core.pieces import Columns, Piece, Reduction, State, Values
from ..._core.text import Names, label_texts, listed, repeated
from ..._core.types import ALL, Array, Axes, Positions, is_wide_integer
from ..._groups.key_names import KeyNames, key_columns
from ..._inputs.alignment import in_row_order, named_levels
from ..._inputs.checks import result_dtype
from ..._inputs.kinds import is_pandas_series, kind_of, load_class
from ..._kernels.threads import get_num_threads, in_parallel, one_thread
from ..._scaling.transform import PieceTransform
from ..source import ReadOptions, Source, Writer
from .frame import MAX_TASK_VALUES, MIN_JOB_VALUES, STACKED_VALUES, ColumnSet, Frame, ScaledColumns

MANY_VALUES = 2**22  # A frame with fewer does not pay for starting threads in Python.
KEPT_VALUES = 2**23  # Up to so many, columns that must be converted are kept for the next pass.


def open_frame(X: Any) -> Frame:
    """Wrap a frame or series in the adapter that the table of kinds names for it."""
    frame: Frame = load_class(kind_of(X).entry.adapter)(X)
    return frame


def chosen_columns(labels: Names, columns: Any, default: Names) -> Names:
    """Check `columns` against a frame's labels, and return the names of the columns to scale."""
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
    """Return the labels in the columns that `by` names, or else in those levels of the index."""
    levels = named_levels(index)
    if frame.is_series and not levels and not isinstance(by, KeyNames):
        return {}
    if frame.is_series and frame.rows == 1 and isinstance(by, str) and by not in levels:
        return {}  # It is the label of the only example.
    columns = () if frame.is_series else frame.labels
    known = (*columns, *(name for name in levels if name not in columns))
    keys = {}
    for name in key_columns(by, known, frame.rows):
        if name in columns:
            keys[name] = frame.column(columns.index(name))
        else:
            keys[name] = index.get_level_values(levels[name])
    return keys


def matching_by_name(options: ReadOptions) -> ReadOptions:
    """Let a scaler that was fitted on a DataArray find its features among a frame's columns."""
    if options.fitted and options.fitted.dims:
        return options._replace(fitted=options.fitted.as_columns())
    return options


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
    row: Any = None  # The pandas Series that was passed, if it is one row of a frame.
    weight_column: ColumnSet | None = None  # The column that weights= names.
    feature_of: Array | None = None  # Each column's feature, unless their positions are equal.

    def __init__(self, X: Any, options: ReadOptions) -> None:
        options = matching_by_name(options)
        fitted_names = options.fitted and options.fitted.names
        if fitted_names and is_pandas_series(X):
            from .pandas import is_row

            if is_row(X, fitted_names):
                self.row, X = X, X.to_frame(0).T.infer_objects()
        self.frame = frame = open_frame(X)
        self.index = frame.index if self.row is None else None
        if options.by is not None:
            self.keys = self._find_keys(options)

        names = self._columns_to_scale(options)
        self.shape = (frame.rows,) if frame.is_series else (frame.rows, len(names))
        self.names = None if frame.is_series and names == ("",) else names
        chosen: Sequence[int] = range(len(names))
        if names != frame.labels[: len(names)]:
            place = dict(zip(frame.labels, range(len(frame.labels)), strict=True))
            chosen = list(map(place.__getitem__, names))
            self.feature_of = np.empty(len(place), np.intp)
            self.feature_of[chosen] = np.arange(len(names))
        self.column_sets = _stacked(frame.column_sets(sorted(chosen)), frame.rows)
        self.kept: dict[int, tuple[Values, Positions]] = {}  # by the index of the column set
        super().__init__(options)

    def _find_keys(self, options: ReadOptions) -> dict[str, Any]:
        """Find the columns that hold the labels, even if they were passed as by=frame["store"]."""
        frame, by = self.frame, options.by
        keys = keys_in(frame, self.index, by)
        scales_all = options.columns is None and options.fitted is None and not frame.is_series
        if scales_all and kind_of(by) is kind_of(frame.native):
            by = in_row_order(by, self.index, "by")
            return dict.fromkeys(frame.columns_equal_to(by)[:1], by)
        return keys

    def _columns_to_scale(self, options: ReadOptions) -> Names:
        """Choose the columns, and set the one of the weights aside."""
        frame = self.frame
        roles = {} if frame.is_series else dict.fromkeys(self.keys, "by")
        if isinstance(options.weights, str) and not frame.is_series:
            [name] = chosen_columns(frame.labels, options.weights, ())
            roles[name] = "weights"
            [self.weight_column] = frame.column_sets([frame.labels.index(name)])
        if options.fitted and options.fitted.names and not frame.is_series:
            names = options.fitted.names
        else:  # A series picks its feature by its own name.
            names = frame.data_labels()
            names = tuple(name for name in names if name not in roles) if roles else names
        if options.columns is not None or names != frame.labels or not names:
            names = chosen_columns(frame.labels, options.columns, names)
        for name, role in roles.items():
            if name in names:
                raise ValueError(f"column {name!r} is in {role}=, so it cannot be scaled too")
        return names

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return np.result_type(*{column_set.dtype for column_set in self.column_sets})

    @property
    def wide_integers(self) -> Any:
        column_sets = [
            column_set for column_set in self.column_sets if is_wide_integer(column_set.dtype)
        ]
        if not column_sets:
            return False
        flags = np.zeros(self.features.size, bool)
        for column_set in column_sets:
            flags[self.positions(column_set)] = True
        return flags

    def weight_values(self, weights: Any, axes: Axes) -> Any:
        if self.weight_column is None:
            return super().weight_values(weights, axes)
        data, nulls = cast(Values, self.weight_column.read())
        return data[0] if nulls is None else np.where(nulls, np.nan, data)[0]

    def time_columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        indexes, _ = super().time_columns()
        used = {*(self.names or self.frame.labels), *self.keys}
        others = [(at, name) for at, name in enumerate(self.frame.labels) if name not in used]
        return indexes, {f"column {name!r}": self.frame.column(at) for at, name in others}

    def positions(self, column_set: ColumnSet) -> Positions:
        """Return where these columns lie among the features."""
        if self.frame.is_series or self.features.axis is None:
            return ALL
        columns = np.array(column_set.columns)
        positions = columns if self.feature_of is None else self.feature_of.take(columns)
        is_all = len(self.column_sets) == 1 and not np.count_nonzero(positions[1:] < positions[:-1])
        return ALL if is_all else positions

    def map_pieces(
        self, work: Callable[..., Any], *arguments: Sequence[Any], label: str = "statistics"
    ) -> list[tuple[Positions, Any]]:
        """Call `work` on each set of columns as a piece, and on its item of each of `arguments`."""

        def work_on(index: int) -> tuple[Positions, Any]:
            column_set = self.column_sets[index]
            if index in self.kept:
                values, positions = self.kept[index]
            else:
                values, positions = self._values_of(column_set), self.positions(column_set)
            if keeps:
                self.kept[index] = values, positions
            piece = Piece(values, examples, positions, threads)
            result = work(piece, *[items[index] for items in arguments])
            advance(len(column_set.columns))
            return piece.positions, result

        examples = self.examples.take()
        widths = [len(column_set.columns) for column_set in self.column_sets]
        keeps = sum(widths) * self.frame.rows <= KEPT_VALUES
        # Sets that are too small for the kernels to split are shared among Python's threads.
        side_by_side = (
            len(widths) > 3
            and MIN_JOB_VALUES < max(widths) * self.frame.rows <= MAX_TASK_VALUES
            and sum(widths) * self.frame.rows >= MANY_VALUES
        )
        threads = one_thread if side_by_side else get_num_threads
        with progress_bar(self.progress, label, sum(widths), unit="column") as advance:
            indices = range(len(widths))
            return in_parallel(work_on, indices) if side_by_side else list(map(work_on, indices))

    def _values_of(self, column_set: ColumnSet) -> Values:
        """Read a set of columns, with its examples along the first axis."""
        columns = column_set.read()
        if isinstance(columns, Columns):
            return Values(cast(Array, columns))
        values = Values(columns.data.T, None if columns.mask is None else columns.mask.T)
        return values.part((ALL, 0)) if self.frame.is_series else values

    def reduce(self, reduction: Reduction[State]) -> State:
        states = self.map_pieces(reduction.of)
        positions, first = states[0]
        if len(states) == 1 and positions is ALL:
            return cast(State, first)
        return reduce(reduction.merge, (state for _, state in states), reduction.empty())

    def writer(self, out: Any, dtype: Any) -> Writer:
        return FrameWriter(self, out, dtype)


def _stacked(column_sets: list[ColumnSet], rows: int) -> list[ColumnSet]:
    """Join small sets of one type, as a job for each would cost more than copying them."""
    if len(column_sets) == 1:
        return column_sets
    joined, small = [], defaultdict(list)
    for column_set in column_sets:
        if len(column_set.columns) * rows < MIN_JOB_VALUES:
            small[column_set.dtype, column_set.storage].append(column_set)
        else:
            joined.append(column_set)
    for (dtype, storage), alike in small.items():
        largest = max(1, rows) * max(len(column_set.columns) for column_set in alike)
        step = max(1, STACKED_VALUES // largest)
        for start in range(0, len(alike), step):
            some = alike[start : start + step]
            columns = [column for column_set in some for column in column_set.columns]
            joined.append(ColumnSet(columns, dtype, partial(_read_together, some), storage))
    return joined


def _read_together(column_sets: list[ColumnSet]) -> Values:
    blocks = [column_set.read() for column_set in column_sets]
    for index, block in enumerate(blocks):
        if isinstance(block, Columns):
            blocks[index] = Values(np.array(block.arrays))
    return Values.joined(cast(list[Values], blocks))


def check_frame_result(out: Any, source: np.dtype[Any], dtype: Any) -> np.dtype[Any]:
    """Refuse an `out`, and return the type of the result for a column of this type."""
    if out is not None:
        raise TypeError("a frame takes no `out`: use the new frame that comes back")
    if (result := result_dtype(source, dtype).newbyteorder("=")).kind != "f":
        raise TypeError(f"a frame cannot hold {dtype}: pass float32 as the dtype")
    return result


class FrameWriter(Writer):
    in_memory = True

    def __init__(self, source: FrameSource, out: Any, dtype: Any) -> None:
        self.source, self.outcome = source, Outcome(source.features)
        self.sets_by_type = defaultdict(list)
        for index, column_set in enumerate(source.column_sets):
            result_type = check_frame_result(out, column_set.dtype, dtype)
            self.sets_by_type[result_type, column_set.storage].append(index)

    def map(self, transform: PieceTransform) -> Any:
        source, frame, results = self.source, self.source.frame, []
        targets: list[Array | None] = [None] * len(source.column_sets)
        null_flags = targets.copy()
        # There is one allocation for each type, as many small ones cost more than the work.
        for (dtype, storage), indices in self.sets_by_type.items():
            columns = [column for index in indices for column in source.column_sets[index].columns]
            rows = np.empty((len(columns), frame.rows), dtype)
            gains_nulls = transform.makes_nulls and (storage or frame.plain_has_nulls)
            nulls = np.empty(rows.shape, bool) if gains_nulls else None
            keeps_nulls = transform.keeps_missing or not gains_nulls
            results.append(ScaledColumns(columns, rows, storage, keeps_nulls, nulls))
            stop = 0
            for index in indices:
                start, stop = stop, stop + len(source.column_sets[index].columns)
                its_rows = start if frame.is_series else slice(start, stop)
                targets[index] = rows[its_rows].T
                null_flags[index] = None if nulls is None else nulls[its_rows].T

        written = source.map_pieces(
            transform.apply_and_flag, targets, null_flags, label="transform"
        )
        for positions, events in written:
            self.outcome.note(events, positions)
        result = frame.with_results(results)
        if source.row is not None:
            result = result.iloc[0]
            result.name = source.row.name
        return result
