"""The interface between a frame library and `FrameSource`.

To add a library, subclass `Frame`, write its three abstract methods, and name the subclass in a
new entry of _inputs/kinds.py. polars.py is the shortest example. Its columns then serve as labels
and as times if NumPy can convert them; quicker ways go into _groups/numbering.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from ..._core.pieces import Columns, Values
from ..._core.text import Names, label_text, listed, repeated
from ..._core.types import Array
from ..._inputs.kinds import kind_of, load_class

Item = TypeVar("Item")

MIN_JOB_VALUES = 2**14  # Copying fewer values is quicker than starting a job for them.
MAX_TASK_VALUES = 2**21  # One thread takes a column set up to this size. All share a larger one.
STACKED_VALUES = 2**18  # The most values that are copied to make one array of short columns.
_MAX_TO_PASTE = 100  # An error lists up to so many numeric columns.


class ColumnSet(NamedTuple):
    """Columns of one type that are read together, as an array of shape (columns, rows)."""

    columns: Sequence[int]  # their positions in the frame
    dtype: np.dtype[Any]
    read: Callable[[], Values | Columns]  # copies only if the library has no view to give
    storage: str = ""  # the library's kind of array for the result, if it has several


class ScaledColumns(NamedTuple):
    """The results for some columns, in an array of shape (columns, rows)."""

    columns: Sequence[int]
    values: Array
    storage: str
    keeps_nulls: bool = True  # whether the data's nulls are null in the result
    new_nulls: Array | None = None  # a mask of further results to make null

    def nulls(self, index: int, old_nulls: Array | None) -> Array | None:
        """Return the null mask of one of the columns. None stands for no nulls."""
        kept = old_nulls if self.keeps_nulls else None
        if self.new_nulls is None or not self.new_nulls[index].any():
            return kept
        new: Array = self.new_nulls[index]
        return new if kept is None else kept | new


class Frame(ABC):
    """A frame, or a series seen as a frame of one column. Column labels are compared as text."""

    index: Any = None  # Only pandas has one.
    plain_has_nulls = True  # whether a column without a special `storage` can hold nulls

    def __init__(self, native: Any, labels: Names, is_series: bool) -> None:
        self.native, self.labels, self.is_series = native, labels, is_series
        self.rows = len(native)
        if len(set(labels)) < len(labels):
            duplicates = listed(repeated(labels))
            raise ValueError(f"column {duplicates} is duplicated: rename or drop the copies")

    @abstractmethod
    def column(self, position: int) -> Any:
        """Return a column as the library's own series."""

    @abstractmethod
    def find_sets(self, columns: Sequence[int]) -> tuple[list[ColumnSet], dict[int, object]]:
        """Divide the numeric columns at these ascending positions into sets, and return those with
        the type of each other column. Read no values yet."""

    @abstractmethod
    def with_results(self, results: Sequence[ScaledColumns]) -> Any:
        """Return a new frame or series of the library's, in which these columns are replaced."""

    def column_sets(self, columns: Sequence[int], *, by_default: bool = False) -> list[ColumnSet]:
        """Divide the columns at these ascending positions into sets. All must be numeric.

        If they were taken `by_default`, the error says how to choose the numeric ones.
        """
        sets, non_numeric = self.find_sets(columns)
        if non_numeric:
            numeric = [self.labels[column] for column in columns if column not in non_numeric]
            self.refuse(non_numeric, numeric if by_default else [])
        return sets

    def positions_of(self, names: Names) -> Sequence[int]:
        if names == self.labels[: len(names)]:
            return range(len(names))
        place = dict(zip(self.labels, range(len(self.labels)), strict=True))
        return list(map(place.__getitem__, names))

    def read_together(self, columns: Sequence[int], sets: Sequence[ColumnSet]) -> Values:
        """Read the sets as one array, with a row for each of `columns`. It may be a view."""
        is_in_order = len(sets) == 1 and list(sets[0].columns) == list(columns)
        blocks = [column_set.read() for column_set in sets]
        if is_in_order and isinstance(blocks[0], Values):
            return blocks[0]
        dtype = np.result_type(*{column_set.dtype for column_set in sets})
        data, mask = np.empty((len(columns), self.rows), dtype), None
        place = dict(zip(columns, range(len(columns)), strict=True))
        for column_set, block in zip(sets, blocks, strict=True):
            places = [place[column] for column in column_set.columns]
            if isinstance(block, Columns):
                for at, array in zip(places, block.arrays, strict=True):
                    data[at] = array
                continue
            data[places] = block.data
            if block.mask is not None:
                mask = np.zeros(data.shape, bool) if mask is None else mask
                mask[places] = block.mask
        return Values(data, mask)

    def data_labels(self) -> Names:
        """Return the labels of the columns to scale by default."""
        return self.labels

    def columns_equal_to(self, series: Any) -> list[str]:
        """Return the labels of the columns that equal a series, as in `by=frame["store"]`."""
        name = label_text(getattr(series, "name", None))
        if name in self.labels and self.are_equal(self.column(self.labels.index(name)), series):
            return [name]
        return []

    def are_equal(self, column: Any, series: Any) -> bool:
        return bool(column.equals(series))

    def refuse(self, non_numeric: dict[int, object], numeric: list[str]) -> NoReturn:
        """Raise for columns that are not numeric, given the type of each. Offer any `numeric`."""
        names = listed([self.labels[column] for column in sorted(non_numeric)])
        first = min(non_numeric)
        kind = str(non_numeric[first])
        if kind.startswith(("Array(", "fixed_size_list")):
            hint = "pass a column of lists on its own, as a series in memory"
        elif kind.startswith(("List(", "list<", "large_list<")):
            hint = (
                "give its lists a fixed length, by list.to_array(n) in Polars or a cast to "
                "pyarrow.list_(type, n), and pass it on its own"
            )
        elif kind.startswith("extension<arrow.fixed_shape_tensor"):
            hint = "pass its to_numpy_ndarray(), after combine_chunks() if it has chunks"
        elif kind == "object" and isinstance(next(iter(self.column(first)), 0), list | np.ndarray):
            hint = (
                "its cells hold lists, so pass np.stack of it, or read its Parquet file with "
                "dtype_backend='pyarrow' and pass it on its own"
            )
        elif not numeric:
            hint = "convert it to numbers"
        elif len(numeric) <= _MAX_TO_PASTE:
            hint = f"convert it to numbers, or pass columns={numeric}"
        else:
            hint = (
                f"convert it to numbers, or pick the {len(numeric):,} numeric ones with columns=, "
                "which also takes a Polars selector or a function of the frame"
            )
        raise TypeError(f"column {names} is not numeric ({kind}): {hint}")


def open_frame(X: Any) -> Frame:
    """Wrap a frame or series in the adapter that the table of kinds names for it."""
    frame: Frame = load_class(kind_of(X).entry.adapter)(X)
    return frame


def neighbours(items: Sequence[Item], key: Callable[[Item], Any], n: int) -> Iterator[list[Item]]:
    """Yield lists of up to `n` consecutive items with equal keys. A key of None stays alone."""
    n = max(1, n)
    for shared_key, group in groupby(items, key):
        members = list(group)
        size = 1 if shared_key is None else n
        for start in range(0, len(members), size):
            yield members[start : start + size]
