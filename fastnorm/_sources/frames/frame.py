"""What the frame source needs of a frame library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..._core.pieces import Columns, Values
from ..._core.text import Names, label_text, listed, repeated
from ..._core.types import Array

STACKED_VALUES = 2**18  # the most that is copied to make one array of small parts
SHARED_PART = 2**21  # values; threads take a part each up to this size, and share a larger one
SMALL_PART = 2**14  # values; starting a job takes as long as copying so many


class Part(NamedTuple):
    """Columns that are read as one array, with a row for each of them."""

    columns: Sequence[int]  # where they are in the frame
    dtype: np.dtype[Any]
    # A view if the library has one to give, and otherwise a copy.
    read: Callable[[], Values | Columns]
    storage: str = ""  # how the library is to hold the result


class Scaled(NamedTuple):
    columns: Sequence[int]
    rows: Array  # one for each column
    storage: str
    keeps_nulls: bool = True  # whether the data's nulls are null in the result
    new_nulls: Array | None = None  # flags in the shape of the rows, of results to make null

    def nulls(self, index: int, old: Array | None) -> Array | None:
        """The flags for one of the columns, given those that it had. None stands for no nulls."""
        kept = old if self.keeps_nulls else None
        if self.new_nulls is None or not self.new_nulls[index].any():
            return kept
        new: Array = self.new_nulls[index]
        return new if kept is None else kept | new


class Frame(ABC):
    """A frame, or a series seen as a frame of one column. Labels are compared as text."""

    index: Any = None  # only pandas has one
    plain_has_nulls = True  # whether a column with no special `storage` can hold them

    def __init__(self, native: Any, labels: Names, is_series: bool) -> None:
        self.native, self.labels, self.is_series = native, labels, is_series
        self.rows = len(native)
        if len(set(labels)) < len(labels):
            twice = listed(repeated(labels))
            raise ValueError(f"column {twice} is duplicated: rename or drop the copies")

    def data_labels(self) -> Names:
        """The columns to scale unless the user says otherwise."""
        return self.labels

    def columns_equal_to(self, series: Any) -> list[str]:
        """The columns that are this series of the same library, as `frame["store"]` is one."""
        name = label_text(getattr(series, "name", None))
        is_column = name in self.labels and self.is_same(
            self.column(self.labels.index(name)), series
        )
        return [name] if is_column else []

    def is_same(self, column: Any, series: Any) -> bool:
        return bool(column.equals(series))

    def refuse(self, others: Sequence[tuple[int, object]]) -> NoReturn:
        """`others` are the columns that hold no numbers, with their types."""
        names = listed([self.labels[column] for column, _ in others])
        first, kind = others[0][0], str(others[0][1])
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
        elif self.is_series:
            hint = "convert it to numbers"
        else:
            hint = "convert it to numbers, or leave it out with columns="
        raise TypeError(f"column {names} is not numeric ({kind}): {hint}")

    @abstractmethod
    def parts(self, columns: Sequence[int]) -> list[Part]:
        """Cover the columns, which are ascending, without reading them."""

    @abstractmethod
    def replaced(self, scaled: Sequence[Scaled]) -> Any:
        """The same kind of data, with new values and their nulls."""

    @abstractmethod
    def column(self, position: int) -> Any:
        """As the library's own series."""
