"""pandas frames and series.

pandas keeps columns of one type together, in blocks. Frames are read and built a block at a time,
because going column by column would take longer than the scaling.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from ..._core.pieces import Values
from ..._core.text import Names, label_text
from ..._core.types import Array
from ..._inputs.checks import check_dtype
from .frame import ColumnSet, Frame, ScaledColumns

pd = sys.modules["pandas"]

_HAS_COPY_ON_WRITE = not pd.__version__.startswith("2.")
_NUMERIC_OBJECTS = {"empty", "floating", "integer", "mixed-integer-float", "decimal", "boolean"}
_MAX_EXTRA_LABELS = 100_000  # `is_row` looks at so many more labels than there are features.
_MAX_COPIED = 2**17  # Copying more unscaled values takes longer than slicing the frame once.

# Values of shape (columns, rows), or one column's extension array, and the columns' positions.
Block: TypeAlias = tuple[Any, Sequence[int]]


def is_row(series: Any, feature_names: Names) -> bool:
    """Return whether a Series is one row of a frame with these features, and not one column."""
    index, features = series.index, set(feature_names)
    has_feature_name = series.name is not None and label_text(series.name) in features
    if has_feature_name and (len(index) != len(features) or len(features) == 1):
        return False
    labels = set(_labels_of(index[: len(features) + _MAX_EXTRA_LABELS]))
    if has_feature_name and labels == features:
        raise ValueError(
            f"the series is ambiguous: its index is the features, and its name {series.name!r} "
            "is one too. Pass a row as df.iloc[[0]], and a column as df[[0]]"
        )
    if has_feature_name or labels == features:
        return not has_feature_name
    could_be_row = series.name is None and len(features) > 1
    if index.inferred_type == "integer":  # Integers may number the examples, or name features.
        is_default_index = index.equals(type(index)(range(len(index))))
        return could_be_row and not is_default_index and bool(labels & features)
    return could_be_row or bool(labels & features)


def as_one_row(series: Any) -> Any:
    return series.to_frame(0).T.infer_objects()


def _labels_of(index: Any) -> Names:
    return tuple(map(label_text if index.nlevels > 1 else str, index.tolist()))


class PandasFrame(Frame):
    plain_has_nulls = False

    def __init__(self, native: Any) -> None:
        self.index = native.index
        self.nullable_arrays: dict[int, Any] = {}  # by position, to look up their nulls later
        if native.ndim == 1:
            self.table = native.to_frame(0)
            labels: Names = ("" if native.name is None else label_text(native.name),)
        else:
            self.table, labels = native, _labels_of(native.columns)
        super().__init__(native, labels, is_series=native.ndim == 1)

    def column(self, position: int) -> Any:
        return self.table.iloc[:, position]

    def are_equal(self, column: Any, series: Any) -> bool:
        try:  # The user may have converted the labels to categories or text.
            return bool(column.equals(series.astype(column.dtype)))
        except (TypeError, ValueError):
            return False

    def find_sets(self, columns: Sequence[int]) -> tuple[list[ColumnSet], dict[int, object]]:
        wanted = None if len(columns) == len(self.labels) else set(columns)
        sets, non_numeric = [], {}
        for values, positions in _blocks_of(self.table, wanted):
            if isinstance(values, np.ndarray) and values.dtype.kind in "fiubc":
                check_dtype(values.dtype, f"column {self.labels[positions[0]]!r}")
                sets.append(ColumnSet(positions, values.dtype, partial(Values, values)))
                continue
            for row, column in enumerate(positions):
                array = values[row] if values.ndim > 1 else values
                if column_set := self._converted(column, array):
                    sets.append(column_set)
                else:
                    non_numeric[column] = values.dtype
        return sets, non_numeric

    def _converted(self, column: int, values: Any) -> ColumnSet | None:
        """Return the set of one extension or object column, or None if it is not numeric."""
        dtype = values.dtype
        self.nullable_arrays[column] = values
        if isinstance(dtype, pd.ArrowDtype):
            from .arrow import arrow_column_set

            return arrow_column_set(column, values.__arrow_array__(), "arrow")
        if isinstance(dtype, pd.SparseDtype) and dtype.subtype.kind in "fiub":
            return ColumnSet([column], dtype.subtype, lambda: Values(np.asarray(values)[None]))
        if dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):
            return ColumnSet([column], dtype.numpy_dtype, partial(_read_masked, values), "nullable")
        if isinstance(dtype, pd.StringDtype) and len(values) and values.isna().all():
            values = np.asarray(values, object)  # A CSV reader takes blank cells for text.
        if isinstance(values, np.ndarray) and dtype.kind == "O":
            nulls = pd.isna(values)
            if pd.api.types.infer_dtype(values[~nulls]) in _NUMERIC_OBJECTS:
                return ColumnSet([column], np.dtype("d"), partial(_read_objects, values, nulls))
        return None

    def with_results(self, results: Sequence[ScaledColumns]) -> Any:
        first = results[0]
        if self.is_series:
            values = self._extension_array(first, 0) if first.storage else first.values[0]
            new = pd.Series(values, self.index, name=self.native.name, copy=False)
        elif not first.storage and list(first.columns) == list(range(len(self.labels))):
            new = pd.DataFrame(first.values.T, self.index, self.table.columns, copy=False)
        else:
            new = self._assembled(results)
        return new.__finalize__(self.native)  # This copies the attrs and flags.

    def _assembled(self, results: Sequence[ScaledColumns]) -> Any:
        """Build a frame from blocks, as replacing columns one by one would take quadratic time."""
        blocks: list[Block] = []
        for result in results:
            if not result.storage:
                blocks.append((result.values, result.columns))
                continue
            for index, column in enumerate(result.columns):
                values = self._extension_array(result, index)
                blocks.append((values[None] if type(values) is np.ndarray else values, [column]))
        scaled = np.sort(np.concatenate([result.columns for result in results]))
        unscaled = set(range(len(self.labels))).difference(scaled.tolist())
        slice_count = 1 + np.count_nonzero(np.diff(scaled) > 1)
        if _HAS_COPY_ON_WRITE and len(unscaled) * self.rows > _MAX_COPIED * slice_count:
            return self._sharing_unscaled(blocks, scaled, unscaled)
        if unscaled:
            blocks += [(old.copy(), columns) for old, columns in _blocks_of(self.table, unscaled)]
        return _from_blocks(blocks, self.index, self.table.columns)

    def _sharing_unscaled(self, blocks: list[Block], scaled: Array, unscaled: set[int]) -> Any:
        """Concatenate slices of the scaled columns and of the old frame, which copies no values."""
        blocks = [(values, scaled.searchsorted(columns).tolist()) for values, columns in blocks]
        new = _from_blocks(blocks, self.index, self.table.columns[scaled])
        slices = []
        for is_unscaled, group in groupby(range(len(self.labels)), unscaled.__contains__):
            columns = list(group)
            start = columns[0] if is_unscaled else scaled.searchsorted(columns[0])
            table = self.table if is_unscaled else new
            slices.append(table.iloc[:, start : start + len(columns)])
        frame = pd.DataFrame(pd.concat(slices, axis=1))  # As on the other paths, it is no subclass.
        return frame.set_axis(self.table.columns.view(), axis=1)

    def _extension_array(self, result: ScaledColumns, index: int) -> Any:
        values = result.values[index]
        nulls = result.nulls(index, np.array(self.nullable_arrays[result.columns[index]].isna()))
        if nulls is None:
            nulls = np.zeros(len(values), bool)
        if result.storage == "arrow":
            return pd.arrays.ArrowExtensionArray(sys.modules["pyarrow"].array(values, mask=nulls))
        if values.itemsize == 2:  # pandas has no nullable float16.
            return np.where(nulls, np.nan, values)
        return pd.arrays.FloatingArray(values, nulls)


def _blocks_of(table: Any, wanted: set[int] | None) -> Iterator[Block]:
    """Yield views of the frame's blocks that hold just the wanted columns, or all for None."""
    for block in table._mgr.blocks:  # pandas has no public way to its blocks.
        positions = block.mgr_locs.as_array.tolist()
        if wanted is None or wanted.issuperset(positions):
            yield block.values, positions
        elif not wanted.isdisjoint(positions):
            is_wanted = [column in wanted for column in positions]
            edges = np.flatnonzero(np.diff([0, *is_wanted, 0]))
            for start, stop in edges.reshape(-1, 2).tolist():
                yield block.values[start:stop], positions[start:stop]


def _from_blocks(blocks: list[Block], index: Any, columns: Any) -> Any:
    index, columns = index.view(), columns.view()
    if len(blocks) == 1 < len(columns):  # pandas assumes that a frame's only block is in order.
        [(values, positions)] = blocks
        blocks = [(values[:1], positions[:1]), (values[1:], positions[1:])]
    placed = [(values, np.array(positions, np.intp)) for values, positions in blocks]
    if hasattr(pd.api, "internals"):
        return pd.api.internals.create_dataframe_from_blocks(placed, index, columns)
    # pandas 2 has no public call for this, and its private ones no longer change.
    new_block, placement = pd.core.internals.blocks.new_block_2d, pd._libs.internals.BlockPlacement
    new_blocks = tuple(new_block(values, placement(positions)) for values, positions in placed)
    axes = [columns, index]
    return pd.DataFrame._from_mgr(pd.core.internals.BlockManager(new_blocks, axes, False), axes)


def _read_masked(values: Any) -> Values:
    return Values(values._data[None], values._mask[None] if values._mask.any() else None)


def _read_objects(values: Array, nulls: Array) -> Values:
    return Values(np.where(nulls, np.nan, values).astype("d")[None])
