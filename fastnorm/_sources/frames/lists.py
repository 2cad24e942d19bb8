"""A series of fixed-length lists, as Parquet holds embeddings: a table with an example in each
row. Its numbers lie in one flat series for each chunk, which is read as any other series is."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, cast

import numpy as np

from ..._core.pieces import Values
from ..._core.types import ALL, Array, Region, Shape
from ..._inputs.kinds import Kind, is_list_series, is_pandas_series, kind_of
from ..._windows.window_transform import WindowTransform
from ..memory import MemorySource
from ..source import InMemoryTransform, Source, Wrapper, Writer
from ..stores import regions
from ..stores.store import Store
from ..stores.store_source import StoreSource
from .frame import Frame, ScaledColumns
from .frame_source import check_frame_result, keys_in, open_frame


def _items(lists: Any) -> Any:
    """One level down, in one series. A null list has its places in that too."""
    if kind_of(lists) is Kind.POLARS:
        if lists.dtype.inner == sys.modules["polars"].List:  # reshape would hide that these vary
            return lists.arr.explode()
        return lists.reshape((-1, *lists.dtype.shape[1:]))
    size = lists.type.list_size
    return lists.values.slice(lists.offset * size, len(lists) * size)


def _nested(items: Any, like: Any, scaled: ScaledColumns) -> Any:
    """The way back from `_items`, perhaps with the null lists of `like`."""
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
        self.levels = []  # lists may hold lists
        self.shape: Shape = (len(lists),)
        while is_list_series(lists):
            if not _length(lists):
                raise ValueError("the data is empty: its lists have length 0")
            self.levels.append(lists)
            self.shape, lists = (*self.shape, _length(lists)), _items(lists)
        self.numbers: Frame = open_frame(lists)
        [self.part] = self.numbers.column_sets([0])

    def values(self) -> Values:
        data, mask = cast(Values, self.part.read())
        data, mask = data.reshape(self.shape), None if mask is None else mask.reshape(self.shape)
        for depth, lists in enumerate(self.levels, 1):
            if lists.null_count() if kind_of(lists) is Kind.POLARS else lists.null_count:
                shape = self.shape[:depth] + (1,) * (len(self.shape) - depth)
                nulls = np.broadcast_to(np.array(lists.is_null()).reshape(shape), self.shape)
                mask = nulls if mask is None else mask | nulls
        return Values(data, mask)

    def with_results(self, values: Array, keeps_nulls: bool, new_nulls: Array | None) -> Any:
        new_nulls = None if new_nulls is None else new_nulls.reshape(1, -1)
        scaled = ScaledColumns([0], values.reshape(1, -1), "", keeps_nulls, new_nulls)
        result = self.numbers.with_results([scaled])
        for lists in reversed(self.levels):
            result = _nested(result, lists, scaled)
        return result


class Chunks(Store):
    """A region is a view, unless it has rows of several chunks."""

    def __init__(self, parts: list[Any]) -> None:
        self.parts, self.starts = parts, np.cumsum([0, *map(len, parts)]).tolist()
        empty = Chunk(parts[0][:0])
        shape = (self.starts[-1], *empty.shape[1:])
        super().__init__(np.broadcast_to(empty.part.dtype.type(), shape))  # for shape and type

    def with_rows(self) -> Iterator[tuple[Any, tuple[int, int]]]:
        return zip(self.parts, pairwise(self.starts), strict=True)

    def read(self, region: Region) -> Values:
        rows, *others = region
        found = [
            Chunk(part[max(0, rows.start - start) : rows.stop - start])
            .values()
            .part((ALL, *others))
            for part, (start, stop) in self.with_rows()
            if start < rows.stop and rows.start < stop
        ]
        return Values.joined(found) if found else Values(np.empty(self.shape, self.dtype)[region])


class ListSource(Wrapper):
    def __init__(self, X: Any, *, by: Any, whole: bool) -> None:
        """Unless it is wanted `whole`, a large series in chunks is read a piece at a time."""
        self.series, lists = X, X
        if kind_of(X) is Kind.PANDAS:
            self.index, lists = X.index, X.array.__arrow_array__()
        if by is not None:
            self.keys = keys_in(open_frame(X), self.index, by)
        if kind_of(lists) is Kind.POLARS:
            parts = lists.get_chunks()
        else:
            parts = getattr(lists, "chunks", [lists]) or [lists.combine_chunks()]
        self.store = store = Chunks(parts)
        if len(parts) > 1 and store.array.nbytes > regions.PIECE_BYTES and not whole:
            inner: Source = StoreSource(store)
        else:
            data, mask = store.read(tuple(slice(0, size) for size in store.shape))
            inner = MemorySource(data if mask is None else np.ma.MaskedArray(data, mask))
        super().__init__(inner)

    def leave_out(self, where: Any) -> None:
        where = self.aligned(where, (0,), "where")
        if self.index is not None and is_pandas_series(where):  # it has a bool for each row
            where = where.to_numpy().reshape(-1, *[1] * (len(self.shape) - 1))
        super().leave_out(where)

    def writer(self, out: Any, dtype: Any) -> Writer:
        check_frame_result(out, self.dtype, dtype)
        return ListWriter(self, self.inner.writer(None, dtype))


class ListWriter(Writer):
    def __init__(self, source: ListSource, inner: Writer) -> None:
        self.source, self.inner = source, inner
        self.outcome, self.in_memory = inner.outcome, inner.in_memory

    def map(self, transform: InMemoryTransform) -> Any:
        values, X = np.asarray(self.inner.map(transform)), self.source.series
        keeps_nulls, nulls, inner = True, None, self.source.inner
        if isinstance(transform, WindowTransform) and isinstance(inner, MemorySource):
            keeps_nulls, nulls = transform.keeps_missing, transform.lacking(inner.piece(), values)
        parts = [
            Chunk(part).with_results(
                values[start:stop], keeps_nulls, None if nulls is None else nulls[start:stop]
            )
            for part, (start, stop) in self.source.store.with_rows()
        ]
        if kind_of(X) is Kind.POLARS:
            return sys.modules["polars"].concat(parts, rechunk=False).alias(X.name)
        pa = sys.modules["pyarrow"]
        if kind_of(X) is Kind.ARROW:
            return parts[0] if isinstance(X, pa.Array) else pa.chunked_array(parts)
        pd = sys.modules["pandas"]
        held = pd.arrays.ArrowExtensionArray(pa.chunked_array(parts))
        return pd.Series(held, X.index, name=X.name, copy=False).__finalize__(X)
