"""Frames in memory. Columns of one type are worked on together, where they lie if they can be."""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, cast

import numpy as np

from ..._core.features import Axis, Features
from ..._core.optional import progress_bar
from ..._core.outcome import Outcome
from ..._core.pieces import Columns, Piece, Reduction, State, Values
from ..._core.text import Names, label_texts, listed
from ..._core.types import ALL, Array, Axes, Positions, is_wide_integer
from ..._inputs.checks import result_dtype
from ..._inputs.kinds import is_pandas_series
from ..._kernels.threads import get_num_threads, in_parallel, one_thread
from ..._scaling.transform import PieceTransform
from ..._windows.time_order import TimeColumns
from ..source import ReadOptions, Source, Writer
from .column_choice import (
    ANY_COLUMNS_HINT,
    Selection,
    column_named,
    columns_to_scale,
    keys_in,
    split_by_type,
    with_own_columns_named,
)
from .frame import (
    MAX_TASK_VALUES,
    MIN_JOB_VALUES,
    STACKED_VALUES,
    ColumnSet,
    ScaledColumns,
    open_frame,
)
from .where import FrameMask

MANY_VALUES = 2**22  # A frame with fewer does not pay for starting threads in Python.
KEPT_VALUES = 2**23  # Up to so many, columns that must be converted are kept for the next pass.


def matching_by_name(options: ReadOptions) -> ReadOptions:
    """Let a scaler that was fitted on a DataArray find its features among a frame's columns."""
    if options.fitted and options.fitted.dims:
        return options._replace(fitted=options.fitted.as_columns())
    return options


class Tabular(Source):
    """The rules for data whose rows are examples and whose columns have names."""

    takes_where = True

    def features_along(self, axis: Axis) -> tuple[Features, Axes]:
        features, axes = super().features_along(axis)
        if axes != (0,):
            raise ValueError(
                f"a frame's rows are its examples, got axis={axis}: pass X.to_numpy(). Only "
                "standardize and minmax_scale take axis=1, on a frame in memory"
            )
        return features._replace(axis=0), axes

    def _are_named_outright(self, names: Names, fitted: Features) -> bool:
        """Tell whether `columns` asks for a scaler of one feature to serve all these columns."""
        # A selector that also finds the fitted feature may have picked up the others by chance.
        if isinstance(self.options.columns, Selection):
            return set(names).isdisjoint(fitted.names or ())
        return self.options.columns is not None

    def match(self, fitted: Features) -> tuple[Features, Axes]:
        names = self.names
        if names and fitted.size == 1 and self._are_named_outright(names, fitted):
            self.among_fitted = np.zeros(len(names), np.intp)  # It serves each named column.
            return Features(0, self.shape[1:], names, None, fitted.units), (0,)
        if names and fitted.names and (names != fitted.names or len(fitted.shape) != 1):
            if fitted.size == 1 and names != fitted.names:
                unknown = listed([name for name in names if name not in fitted.names])
                raise ValueError(
                    f"no feature named {unknown}; there is only {listed(fitted.names)}. "
                    + ANY_COLUMNS_HINT
                )
            self.among_fitted = fitted.positions(list(names))
            fitted = fitted.subset(self.among_fitted)
        if fitted.axis == 0 and not fitted.shape and self.shape[1:] == (1,):
            return fitted._replace(shape=(1,)), (0,)
        axes = fitted.axes_in(self.shape)
        if axes != (0,) and fitted.axis is not None and len(self.shape) == 2:
            raise ValueError(f"fitted on {fitted.describe()}, but a frame's rows are its examples")
        return fitted, axes


class FrameSource(Tabular):
    in_memory = True
    row: Any = None  # The pandas Series that was passed, if it is one row of a frame.
    weight_column: ColumnSet | None = None  # The column that weights= names.
    feature_of: Array | None = None  # Each column's place among those to scale, if it differs.
    mask: FrameMask | None = None

    def __init__(self, X: Any, options: ReadOptions) -> None:
        options = matching_by_name(options)
        if options.fitted and is_pandas_series(X):
            from .pandas import as_one_row, is_row

            row_names = options.fitted.names
            if options.fitted.size == 1 and isinstance(options.columns, list):
                row_names = label_texts(options.columns, ())  # The one feature serves all these.
            if row_names and is_row(X, row_names):
                self.row, X = X, as_one_row(X)
                if is_pandas_series(options.where):
                    options = options._replace(where=as_one_row(options.where))
        self.frame = frame = open_frame(X)
        self.index = frame.index if self.row is None else None
        by_default = options.columns is None and options.fitted is None
        own_keys: dict[str, Any] = {}
        if by_default or isinstance(options.columns, Selection):
            options, own_keys = with_own_columns_named(frame, options)
        if options.by is not None:
            self.keys = keys_in(frame, self.index, options.by) | own_keys

        names = columns_to_scale(frame, options, self.keys)
        if by_default and options.only_numeric:
            names, self.non_numeric = split_by_type(frame, names)
        if isinstance(options.weights, str) and not frame.is_series:
            [self.weight_column] = frame.column_sets([frame.labels.index(options.weights)])
        self.shape = (frame.rows,) if frame.is_series else (frame.rows, len(names))
        self.names = None if frame.is_series and names == ("",) else names
        chosen = frame.positions_of(names)
        if not isinstance(chosen, range):
            self.feature_of = np.empty(len(frame.labels), np.intp)
            self.feature_of[chosen] = np.arange(len(names))
        column_sets = frame.column_sets(sorted(chosen), by_default=by_default)
        self.column_sets = _stacked(column_sets, frame.rows)
        self.kept: dict[int, tuple[Values, Positions]] = {}  # by the index of the column set
        if (where := options.where) is not None:
            is_name = isinstance(where, str) and not frame.is_series
            where = frame.column(frame.labels.index(where)) if is_name else where
            self.mask = FrameMask(frame, names, where)
        super().__init__(options)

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

    def time_values(self, time: Any) -> Any:
        if (name := column_named(self.frame, time)) is not None:
            return self.frame.column(self.frame.labels.index(name))
        return super().time_values(time)

    def time_columns(self) -> TimeColumns:
        if self.row is not None:  # A pandas row is named by its label in the index.
            label = sys.modules["pandas"].Index([self.row.name], tupleize_cols=False)
            return TimeColumns({"the row's name": label}, {}, {})
        used = {*(self.names or self.frame.labels), *self.keys}
        others = [(at, name) for at, name in enumerate(self.frame.labels) if name not in used]
        columns = {f"column {name!r}": self.frame.column(at) for at, name in others}
        return super().time_columns()._replace(others=columns)

    def places_of(self, columns: Sequence[int]) -> Array:
        """Return where the columns at these positions lie among those to scale."""
        return np.array(columns) if self.feature_of is None else self.feature_of.take(columns)

    def positions(self, column_set: ColumnSet) -> Positions:
        """Return where these columns lie among the features."""
        if self.frame.is_series or self.features.axis is None:
            return ALL
        positions = self.places_of(column_set.columns)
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
            values = Values(cast(Array, columns))
        else:
            values = Values(columns.data.T, None if columns.mask is None else columns.mask.T)
        if self.mask is not None:
            values = self.mask.applied(values, self.places_of(column_set.columns))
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
