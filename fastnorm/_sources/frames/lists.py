"""A series of fixed-length lists, as Parquet holds embeddings: a table with an example in each row.

The numbers of each chunk lie in one flat series, which is read as any other series is.
"""

import sys
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np

from ..._core.pieces import Values
from ..._core.types import ALL, Array, Region, Shape
from ..._inputs.kinds import Kind, is_list_series, is_pandas_series, kind_of
from ..._scaling.transform import PieceTransform
from ..memory import MemorySource
from ..source import ReadOptions, Wrapper, WrappingWriter, Writer
from ..stores import regions
from ..stores.store import Store
from ..stores.store_source import StoreSource
from .column_choice import keys_in
from .frame import Frame, ScaledColumns, open_frame
from .frame_source import check_frame_result


def _items(lists: Any) -> Any:
    """Return the items of all the lists as one series. A null list has items there too."""
    if kind_of(lists) is Kind.POLARS:
        if lists.dtype.inner == sys.modules["polars"].List:  # Their lengths may vary.
            return lists.arr.explode()
        return lists.reshape((-1, *lists.dtype.shape[1:]))
    size = lists.type.list_size
    return lists.values.slice(lists.offset * size, len(lists) * size)


def _nested(items: Any, like: Any, scaled: ScaledColumns) -> Any:
    """Put the items back into lists like those of `like`, which undoes `_items`."""
    if kind_of(like) is Kind.POLARS:
        lists = items.reshape((len(like), *like.dtype.shape))
        has_nulls = scaled.keeps_nulls and like.null_count()
        return lists.zip_with(like.is_not_null(), lists.clear(1)) if has_nulls else lists
    pa = sys.modules["pyarrow"]
    field = like.type.value_field.with_type(items.type)
    field = field if scaled.new_nulls is None else field.with_nullable(True)
    kind = pa.list_(field, like.type.list_size)
    nulls = like.is_null() if scaled.keeps_nulls and like.null_count else None
    return pa.FixedSizeListArray.from_arrays(items, type=kind, mask=nulls)


def _length(lists: Any) -> int:
    return int(lists.dtype.size if kind_of(lists) is Kind.POLARS else lists.type.list_size)


class Chunk:
    """Rows that lie together in memory."""

    def __init__(self, lists: Any) -> None:
        self.levels = []  # Lists may hold lists.
        self.shape: Shape = (len(lists),)
        while is_list_series(lists):
            if not _length(lists):
                raise ValueError("the data is empty: its lists have length 0")
            self.levels.append(lists)
            self.shape += (_length(lists),)
            lists = _items(lists)
        self.numbers: Frame = open_frame(lists)
        [self.part] = self.numbers.column_sets([0])

    def values(self) -> Values:
        data, mask = cast(Values, self.part.read())
        mask = None if mask is None else mask.reshape(self.shape)
        for depth, lists in enumerate(self.levels, 1):
            if lists.null_count() if kind_of(lists) is Kind.POLARS else lists.null_count:
                shape = self.shape[:depth] + (1,) * (len(self.shape) - depth)
                nulls = np.broadcast_to(np.array(lists.is_null()).reshape(shape), self.shape)
                mask = nulls if mask is None else mask | nulls
        return Values(data.reshape(self.shape), mask)

    def with_results(self, values: Array, keeps_nulls: bool, new_nulls: Array | None) -> Any:
        new_nulls = None if new_nulls is None else new_nulls.reshape(1, -1)
        scaled = ScaledColumns([0], values.reshape(1, -1), "", keeps_nulls, new_nulls)
        result = self.numbers.with_results([scaled])
        for lists in reversed(self.levels):
            result = _nested(result, lists, scaled)
        return result


class Chunks(Store):
    """All chunks of a series. A region is read as a view, unless it has rows of several."""

    def __init__(self, chunks: list[Any]) -> None:
        starts = np.cumsum([0, *map(len, chunks)]).tolist()
        self.chunks_and_rows = list(zip(chunks, pairwise(starts), strict=True))
        empty = Chunk(chunks[0][:0])
        shape = (starts[-1], *empty.shape[1:])
        super().__init__(np.broadcast_to(empty.part.dtype.type(), shape))  # It is never read.

    def read(self, region: Region) -> Values:
        rows, *others = region
        parts = []
        for chunk, (start, stop) in self.chunks_and_rows:
            if start < rows.stop and rows.start < stop:
                wanted = Chunk(chunk[max(0, rows.start - start) : rows.stop - start])
                parts.append(wanted.values().part((ALL, *others)))
        return Values.joined(parts) if parts else Values(np.empty(self.shape, self.dtype)[region])


class ListSource(Wrapper):
    def __init__(self, X: Any, options: ReadOptions) -> None:
        self.series, lists = X, X
        if kind_of(X) is Kind.PANDAS:
            self.index, lists = X.index, X.array.__arrow_array__()
        if options.by is not None:
            self.keys = keys_in(open_frame(X), self.index, options.by)
        if kind_of(lists) is Kind.POLARS:
            chunks = lists.get_chunks()
        else:
            chunks = getattr(lists, "chunks", [lists]) or [lists.combine_chunks()]
        self.store = store = Chunks(chunks)
        self.shape = store.shape

        # A large series in several chunks is read a piece at a time, rather than copied.
        needs_whole = options.whole or options.by is not None or options.where is not None
        if len(chunks) > 1 and store.array.nbytes > regions.PIECE_BYTES and not needs_whole:
            super().__init__(partial(StoreSource, store), options)
        else:
            data, mask = store.read(tuple(slice(0, size) for size in store.shape))
            array = data if mask is None else np.ma.MaskedArray(data, mask)
            super().__init__(partial(MemorySource, array), options)

    def where_values(self, where: Any) -> Any:
        where = self.aligned(where, (0,), "where")
        if self.index is not None and is_pandas_series(where):  # It has a bool for each row.
            return where.to_numpy().reshape(-1, *[1] * (len(self.shape) - 1))
        return where

    def writer(self, out: Any, dtype: Any) -> Writer:
        check_frame_result(out, self.dtype, dtype)
        return WrappingWriter(self.inner.writer(None, dtype), self._as_series)

    def _as_series(self, result: Array, transform: PieceTransform) -> Any:
        values, nulls, X = np.asarray(result), None, self.series
        if transform.makes_nulls:
            nulls = transform.new_nulls(cast(MemorySource, self.inner).piece, values)
        chunks = []
        for chunk, (start, stop) in self.store.chunks_and_rows:
            its_nulls = None if nulls is None else nulls[start:stop]
            chunks.append(
                Chunk(chunk).with_results(values[start:stop], transform.keeps_missing, its_nulls)
            )
        if kind_of(X) is Kind.POLARS:
            return sys.modules["polars"].concat(chunks, rechunk=False).alias(X.name)
        pa = sys.modules["pyarrow"]
        if kind_of(X) is Kind.ARROW:
            return chunks[0] if isinstance(X, pa.Array) else pa.chunked_array(chunks)
        pd = sys.modules["pandas"]
        array = pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks))
        return pd.Series(array, X.index, name=X.name, copy=False).__finalize__(X)
