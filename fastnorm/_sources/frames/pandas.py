"""pandas frames, read by the blocks that pandas holds them in. It has no public way to those, and
going column by column would cost more than the work."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core.pieces import Values
from ..._core.text import label_text
from ..._core.types import Array
from ..._inputs.checks import check_dtype
from .base import Frame, Part, Scaled

_NUMBERS = {"empty", "floating", "integer", "mixed-integer-float", "decimal", "boolean"}
_FLOAT64 = np.dtype("d")


def labels_of(index: Any) -> tuple[str, ...]:
    return tuple(map(label_text if index.nlevels > 1 else str, index.tolist()))


class PandasFrame(Frame):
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

    def parts(self, columns: Sequence[int]) -> list[Part]:
        wanted = None if len(columns) == len(self.labels) else set(columns)
        parts: list[Part] = []
        others = []
        self.nulls: dict[int, Any] = {}
        for block in self.table._mgr.blocks:
            held, values = block.mgr_locs.as_array.tolist(), block.values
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
        pd, old, (columns, rows, storage) = self.pd, self.table, scaled[0]
        if self.is_series:
            values = self._stored(0, rows[0], storage) if storage else rows[0]
            result = pd.Series(values, old.index, name=self.native.name, copy=False)
        elif not storage and list(columns) == list(range(len(self.labels))):
            result = pd.DataFrame(rows.T, old.index, old.columns, copy=False)
        else:
            result = self._with_columns(scaled)
        return result.__finalize__(self.native)  # its attrs and flags

    def _with_columns(self, scaled: Sequence[Scaled]) -> Any:
        """From blocks, as replacing columns one by one takes time in the square of their number."""
        pd, manager = self.pd, self.table._mgr
        shares = int(pd.__version__.partition(".")[0]) >= 3  # copy-on-write makes that safe
        kept = set(range(len(self.labels))).difference(*(each.columns for each in scaled))
        blocks: list[tuple[Any, Sequence[int], Any]] = []  # values, columns, and who shares them
        for block in manager.blocks:
            held = block.mgr_locs.as_array.tolist()
            for run in () if kept.isdisjoint(held) else _runs(held, kept):
                values = block.values if len(held) == 1 else block.values[run]
                shared = (values, held[run], block.refs)
                blocks.append(shared if shares else (values.copy(), held[run], None))
        for columns, rows, storage in scaled:
            if storage:
                for at, row in zip(columns, rows, strict=True):
                    values = self._stored(at, row, storage)
                    blocks.append(
                        (values[None] if type(values) is np.ndarray else values, [at], None)
                    )
            elif len(columns) == len(self.labels):  # pandas takes an only block to be in order
                blocks += [(rows[:1], columns[:1], None), (rows[1:], columns[1:], None)]
            else:
                blocks.append((rows, columns, None))
        new_block = sys.modules["pandas.core.internals.blocks"].new_block_2d
        placed = sys.modules["pandas._libs.internals"].BlockPlacement
        made = [
            new_block(values, placed(np.array(at, np.intp)), refs) for values, at, refs in blocks
        ]
        result = pd.DataFrame(self.table, copy=False)  # sooner made than an empty one
        result._mgr = type(manager)(tuple(made), [axis.view() for axis in manager.axes], False)
        return result

    def _stored(self, column: int, row: Array, storage: str) -> Any:
        nulls = np.array(self.nulls[column].isna())
        if storage == "nullable" and row.itemsize == 2:  # pandas has no Float16
            return np.where(nulls, np.nan, row)
        if storage == "nullable":
            return self.pd.arrays.FloatingArray(row, nulls)
        return self.pd.arrays.ArrowExtensionArray(sys.modules["pyarrow"].array(row, mask=nulls))


def _runs(held: list[int], wanted: set[int] | None) -> Iterator[slice]:
    """The stretches of a block's rows that are wanted."""
    if wanted is None:
        yield slice(None)
        return
    edges = np.flatnonzero(np.diff([0, *(column in wanted for column in held), 0])).tolist()
    yield from map(slice, edges[::2], edges[1::2])


def _read_nullable(values: Any) -> Values:
    return Values(values._data[None], values._mask[None] if values._mask.any() else None)


def _read_objects(values: Array, nulls: Array) -> Values:
    return Values(np.where(nulls, np.nan, values).astype("d")[None])
