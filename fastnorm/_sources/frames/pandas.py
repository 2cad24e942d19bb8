"""pandas frames, read and built a block at a time: going column by column would cost more than
the work."""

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
from .frame import Frame, Part, Scaled

_NUMBERS = {"empty", "floating", "integer", "mixed-integer-float", "decimal", "boolean"}
_FLOAT64 = np.dtype("d")
_MAX_ROW = 100_000  # how many more labels than features to look at in the index of a Series
MAX_COPIED = 2**17  # values of unscaled columns; copying more takes longer than slicing round them

Block: TypeAlias = tuple[Any, Sequence[int]]  # values with a row for each column, and their places


def labels_of(index: Any) -> tuple[str, ...]:
    return tuple(map(label_text if index.nlevels > 1 else str, index.tolist()))


def is_row(series: Any, fitted: Names) -> bool:
    """Whether a Series is one row of a frame, and not one column."""
    index, known = series.index, set(fitted)
    is_feature = series.name is not None and label_text(series.name) in known
    if is_feature and (len(index) != len(known) or len(known) == 1):
        return False
    labels = set(labels_of(index[: len(known) + _MAX_ROW]))
    if labels == known:
        if is_feature:
            raise ValueError(
                f"the series is ambiguous: its index is the features, and its name {series.name!r} "
                "is one too. Pass a row as df.iloc[[0]], and a column as df[[0]]"
            )
        return True
    if is_feature:
        return False
    if index.inferred_type == "integer":  # as likely to count examples as to name features
        counts = index.equals(type(index)(range(len(index))))
        return series.name is None and not counts and len(known) > 1 and bool(labels & known)
    return bool(labels & known) or (len(known) > 1 and series.name is None)


class PandasFrame(Frame):
    plain_has_nulls = False

    def __init__(self, native: Any) -> None:
        self.pd, is_series = sys.modules["pandas"], native.ndim == 1
        self.table = native.to_frame(0) if is_series else native
        self.index = native.index
        if is_series:
            super().__init__(
                native, ("" if native.name is None else label_text(native.name),), True
            )
        else:
            super().__init__(native, labels_of(native.columns), False)

    def column(self, position: int) -> Any:
        return self.table.iloc[:, position]

    def is_same(self, column: Any, series: Any) -> bool:
        try:  # the ids may have been made categories or text
            return bool(column.equals(series.astype(column.dtype)))
        except (TypeError, ValueError):
            return False

    def parts(self, columns: Sequence[int]) -> list[Part]:
        wanted = None if len(columns) == len(self.labels) else set(columns)
        parts: list[Part] = []
        others = []
        self.nulls: dict[int, Any] = {}
        for values, held in blocks_of(self.table):
            if wanted is not None and wanted.isdisjoint(held):
                continue
            if isinstance(values, np.ndarray) and values.dtype.kind in "fiubc":
                check_dtype(values.dtype, f"column {self.labels[held[0]]!r}")
                parts += (
                    Part(held[run], values.dtype, partial(Values, values[run]))
                    for run in _runs(held, wanted)
                )
                continue
            for row, column in enumerate(held):
                if wanted is None or column in wanted:
                    if part := self._converted(column, values[row] if values.ndim > 1 else values):
                        parts.append(part)
                    else:
                        others.append((column, values.dtype))
        if others:
            self.refuse(sorted(others, key=lambda other: other[0]))
        return parts

    def _converted(self, column: int, values: Any) -> Part | None:
        pd, dtype = self.pd, values.dtype
        self.nulls[column] = values
        if isinstance(dtype, pd.ArrowDtype):
            from .arrow import arrow_part

            return arrow_part(column, values.__arrow_array__(), "arrow")
        if isinstance(dtype, pd.SparseDtype) and dtype.subtype.kind in "fiub":
            return Part([column], dtype.subtype, lambda: Values(np.asarray(values)[None]))
        if dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):
            return Part([column], dtype.numpy_dtype, partial(_read_nullable, values), "nullable")
        if isinstance(dtype, pd.StringDtype) and len(values) and values.isna().all():
            values = np.asarray(values, object)  # a reader takes blank cells for text
        if isinstance(values, np.ndarray) and dtype.kind == "O":
            present = values[~pd.isna(values)]
            if pd.api.types.infer_dtype(present) in _NUMBERS:
                return Part([column], _FLOAT64, partial(_read_objects, values, pd.isna(values)))
        return None

    def replaced(self, scaled: Sequence[Scaled]) -> Any:
        pd, old, (columns, rows, storage, *_) = self.pd, self.table, scaled[0]
        if self.is_series:
            values = self._stored(scaled[0], 0) if storage else rows[0]
            result = pd.Series(values, old.index, name=self.native.name, copy=False)
        elif not storage and list(columns) == list(range(len(self.labels))):
            result = pd.DataFrame(rows.T, old.index, old.columns, copy=False)
        else:
            result = self._with_columns(scaled)
        return result.__finalize__(self.native)  # its attrs and flags

    def _with_columns(self, scaled: Sequence[Scaled]) -> Any:
        """Build the result from blocks: replacing columns one by one would take quadratic time.
        The other columns are copied, or shared if they are large and pandas has copy-on-write."""
        old, blocks = self.table, list[Block]()
        for each in scaled:
            if not each.storage:
                blocks.append((each.rows, each.columns))
                continue
            for index, at in enumerate(each.columns):
                values = self._stored(each, index)
                blocks.append((values[None] if type(values) is np.ndarray else values, [at]))
        new = np.sort(np.concatenate([each.columns for each in scaled]))
        kept = set(range(len(self.labels))).difference(new.tolist())
        runs = 1 + np.count_nonzero(np.diff(new) > 1)
        if len(kept) * self.rows > MAX_COPIED * runs and not self.pd.__version__.startswith("2."):
            blocks = [(values, new.searchsorted(at).tolist()) for values, at in blocks]
            made, parts = _from_blocks(blocks, old.index, old.columns[new]), []
            for is_kept, places in groupby(range(len(self.labels)), kept.__contains__):
                first, *others = places
                start = first if is_kept else new.searchsorted(first)
                parts.append((old if is_kept else made).iloc[:, start : start + 1 + len(others)])
            result = self.pd.DataFrame(self.pd.concat(parts, axis=1))  # never a subclass
            return result.set_axis(old.columns.view(), axis=1)
        for values, held in blocks_of(old) if kept else ():
            for run in () if kept.isdisjoint(held) else _runs(held, kept):
                blocks.append(((values if len(held) == 1 else values[run]).copy(), held[run]))
        return _from_blocks(blocks, old.index, old.columns)

    def _stored(self, scaled: Scaled, index: int) -> Any:
        row, storage = scaled.rows[index], scaled.storage
        nulls = scaled.nulls(index, np.array(self.nulls[scaled.columns[index]].isna()))
        nulls = np.zeros(len(row), bool) if nulls is None else nulls
        if storage == "nullable" and row.itemsize == 2:  # pandas has no Float16
            return np.where(nulls, np.nan, row)
        if storage == "nullable":
            return self.pd.arrays.FloatingArray(row, nulls)
        return self.pd.arrays.ArrowExtensionArray(sys.modules["pyarrow"].array(row, mask=nulls))


def blocks_of(table: Any) -> list[tuple[Any, list[int]]]:
    """pandas has no public way to its blocks."""
    return [(block.values, block.mgr_locs.as_array.tolist()) for block in table._mgr.blocks]


def _from_blocks(blocks: list[Block], index: Any, columns: Any) -> Any:
    pd, axes = sys.modules["pandas"], [columns.view(), index.view()]
    if len(blocks) == 1 < len(columns):  # pandas takes an only block to be in order
        ((values, at),) = blocks
        blocks = [(values[:1], at[:1]), (values[1:], at[1:])]
    placed = [(values, np.array(at, np.intp)) for values, at in blocks]
    if hasattr(pd.api, "internals"):
        return pd.api.internals.create_dataframe_from_blocks(placed, axes[1], axes[0])
    # pandas 2 has no public call for this, and no longer changes.
    new_block, place = pd.core.internals.blocks.new_block_2d, pd._libs.internals.BlockPlacement
    made = tuple(new_block(values, place(at)) for values, at in placed)
    return pd.DataFrame._from_mgr(pd.core.internals.BlockManager(made, axes, False), axes)


def _runs(held: list[int], wanted: set[int] | None) -> Iterator[slice]:
    """Slices of a block that together cover the wanted columns."""
    if wanted is None:
        yield slice(None)
        return
    edges = np.flatnonzero(np.diff([0, *(column in wanted for column in held), 0])).tolist()
    yield from map(slice, edges[::2], edges[1::2])


def _read_nullable(values: Any) -> Values:
    return Values(values._data[None], values._mask[None] if values._mask.any() else None)


def _read_objects(values: Array, nulls: Array) -> Values:
    return Values(np.where(nulls, np.nan, values).astype("d")[None])
