"""Numbers one column of group labels, of any library: each distinct label gets a code, from 0."""

import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC
from typing import Any

import numpy as np

from .._core.pieces import Labels
from .._core.types import Array, Shape
from .._inputs.arrays import as_array, values_of
from .._inputs.checks import is_bfloat16
from .._inputs.kinds import LAZY_FRAMES, Kind, check_library, is_table, kind_of
from .._kernels.groups.group_jobs import SHORTEST_RUN, FindRunsJob, number_integers, number_objects
from .._kernels.threads import get_num_threads
from .label_types import items_of, key_of, keys_of, plain_label, sorting_order


class IntegerLabels(Sequence[int]):
    """Converts an array to Python's integers only on demand, as `standardize` seldom needs them."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        return self.values[index].tolist()

    def __iter__(self) -> Iterator[int]:
        integers: list[int] = self.values.tolist()
        return iter(integers)


def is_lazy_column(column: Any) -> bool:
    expression = getattr(sys.modules.get("polars"), "Expr", ())
    return kind_of(column) in LAZY_FRAMES or isinstance(column, expression)


def number_column(column: Any) -> tuple[Labels, Shape]:
    """Return the column's labels, numbered in C order, and its shape."""
    kind = kind_of(column)
    check_library(kind)
    if is_table(column):
        raise ValueError("by must have one label for each example, got a frame: pass one column")
    if is_lazy_column(column):
        raise TypeError("by cannot be lazy: add the labels to the frame as a column, and name that")
    if kind is Kind.POLARS:
        return _from_polars(column), (len(column),)
    if kind is Kind.ARROW:
        return _from_arrow(column), (len(column),)
    if hasattr(column, "factorize"):
        if isinstance(column.dtype, np.dtype):
            return _from_numpy(column.to_numpy()), (len(column),)
        return _from_pandas(column), (len(column),)
    if isinstance(column, list | tuple):  # NumPy would make text of [1, "1"].
        is_nested = column and isinstance(column[0], list | np.ndarray) and np.ndim(column[0])
        column = np.array(column, object) if is_nested else np.fromiter(column, object, len(column))
    values, mask = values_of(as_array(column, "by"))
    if values.dtype.type.__module__ == "ml_dtypes" or is_bfloat16(values.dtype):
        raise TypeError("group labels cannot be bfloat16 or narrower, which rounds: pass integers")
    labels = _from_numpy(values.ravel())
    if mask is not None and mask.any():
        codes = np.where(mask.ravel(), len(labels.groups), labels.without_runs().codes)
        labels = from_codes(codes, [*labels.groups, None].__getitem__)
    return labels, values.shape


def from_codes(codes: Array, label_of: Callable[[int], Any]) -> Labels:
    """Number the labels that some integers stand for. They may have gaps, and any order."""
    labels, used = _rank_integers(codes)
    return _with_groups(labels, list(map(label_of, used.tolist())))


def find_runs(values: Array) -> tuple[Array, Array | None]:
    """Return the value of each run of equal bits, and where each begins and the last one ends. If
    the runs are short, return the values as they are, and None."""
    if len(values) < SHORTEST_RUN:
        return values, None
    starts = FindRunsJob(values, threads=get_num_threads).find_starts()
    return (values, None) if starts is None else (values.take(starts[:-1]), starts)


def _rank_integers(values: Array) -> tuple[Labels, Array]:
    """Return labels that have no groups yet, and the sorted values that their codes stand for."""
    values, starts = find_runs(np.require(values, requirements=["C", "A"]))
    if starts is not None and (values[1:] > values[:-1]).all():  # The data is sorted.
        return Labels(np.arange(len(values), dtype=np.int64), [], starts), values
    low, high = (int(values.min()), int(values.max())) if values.size else (0, -1)
    if high - low > 4 * values.size or high >= 2**63:  # The range is too wide for a table.
        bits = values.view(np.uint64) if values.itemsize == 8 else values.astype(np.uint64)
        codes, firsts = number_integers(bits)
        distinct, ranks = np.unique(values[firsts], return_inverse=True)
        return Labels(ranks.astype(np.int64).take(codes), [], starts), distinct
    codes = values.astype(np.int64, copy=False)
    codes = codes - low if low else codes
    present = np.zeros(high - low + 1, bool)
    present[codes] = True
    if not present.all():
        codes = (np.cumsum(present, dtype=np.int64) - 1).take(codes)
    return Labels(codes, [], starts), (np.flatnonzero(present) + low).astype(values.dtype)


def _with_groups(labels: Labels, items: list[Any]) -> Labels:
    """Make sorted groups of the items that the codes stand for, and renumber the codes to match.
    Items with the same plain form, such as NaN and None, become one group."""
    plain = items if set(map(type, items)) <= {str, int} else list(map(plain_label, items))
    if tuple in set(map(type, plain)):
        widths = {len(label) if type(label) is tuple else 0 for label in plain}
        if len(widths) > 1 or min(widths) < 2 or any(tuple in map(type, label) for label in plain):
            raise TypeError("group labels that are tuples must all have the same two or more parts")
    keys = keys_of(plain)
    by_key = dict(zip(keys, plain, strict=True))
    distinct_keys, distinct = list(by_key), list(by_key.values())
    order = sorting_order(distinct)
    groups = [distinct[i] for i in order]
    if order == list(range(len(items))):
        return labels._replace(groups=groups)
    code_of = {distinct_keys[i]: code for code, i in enumerate(order)}
    codes = np.array([code_of[key] for key in keys], np.int64).take(labels.codes)
    return Labels(codes, groups, labels.starts)


def _from_numpy(values: Array, *, in_utc: bool = False) -> Labels:
    if values.dtype.kind not in "biufmM" or values.itemsize > 8:
        codes, items = number_objects(values, lambda item: key_of(plain_label(item)))
        return from_codes(codes, items.__getitem__)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.dtype.kind in "iu":
        labels, distinct = _rank_integers(values)
        return labels._replace(groups=IntegerLabels(distinct))
    labels, bits = _rank_integers(values.view(f"i{values.itemsize}"))
    items = items_of(bits.view(values.dtype))
    if in_utc:
        items = [None if item is None else item.replace(tzinfo=UTC) for item in items]
    return _with_groups(labels, items)


def _from_pandas(column: Any) -> Labels:
    """Number a column that has one of pandas' own types."""
    values = getattr(column, "array", column)
    if hasattr(column.dtype, "pyarrow_dtype"):
        return _from_arrow(sys.modules["pyarrow"].array(values))
    if getattr(column.dtype, "tz", None) is not None:
        return _from_numpy(values.tz_convert(None).to_numpy(), in_utc=True)
    if hasattr(values, "categories"):
        codes, distinct = values.codes, values.categories.array
    else:
        codes, distinct = values.factorize()
    labels, used = _rank_integers(codes)
    present = distinct.take(used[used >= 0])  # A missing label has the code -1.
    items = items_of(present.to_numpy()) if present.dtype.kind == "f" else present.tolist()
    return _with_groups(labels, [None, *items] if len(items) < len(used) else items)


def _from_arrow(column: Any) -> Labels:
    pa = sys.modules["pyarrow"]
    types = pa.types
    chunks = [_with_long_offsets(chunk) for chunk in getattr(column, "chunks", [column])]
    if not any(map(len, chunks)):
        return _from_numpy(np.empty(0, int))
    if types.is_dictionary(column.type):
        return _from_arrow_dictionaries(chunks)
    array = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    dtype = array.type
    if isinstance(dtype, pa.BaseExtensionType):  # pandas' periods and intervals come so.
        return number_column(array.to_pandas())[0]
    if types.is_nested(dtype):
        plain_label(dtype)  # It raises the error for an unsupported type.
    is_time = types.is_timestamp(dtype) or types.is_date(dtype) or types.is_duration(dtype)
    if is_time or types.is_floating(dtype) or (types.is_integer(dtype) and not array.null_count):
        in_utc = getattr(dtype, "tz", None) is not None
        return _from_numpy(array.to_numpy(zero_copy_only=False), in_utc=in_utc)
    if types.is_time64(dtype):
        array = array.cast(pa.time64("us"))  # It raises where Python's times would lose digits.
    encoded = array.dictionary_encode(null_encoding="encode")
    return from_codes(encoded.indices.to_numpy(), encoded.dictionary.to_pylist().__getitem__)


def _with_long_offsets(array: Any) -> Any:
    """Cast text and bytes to a type that holds over 2 GiB. That also avoids Arrow's view types,
    whose nulls it hashes as if they were empty."""
    name = str(array.type).removesuffix("_view")
    return array.cast(f"large_{name}") if name in ("string", "binary") else array


def _from_arrow_dictionaries(chunks: list[Any]) -> Labels:
    """Number the dictionaries and not the rows, whose decoded text may not fit in memory."""
    pa = sys.modules["pyarrow"]
    entries = _from_arrow(pa.chunked_array([chunk.dictionary for chunk in chunks])).without_runs()
    entry_codes = np.append(entries.codes, len(entries.groups))  # The last is for nulls.
    codes, first = [], 0
    for chunk in chunks:
        indices = chunk.indices.cast(pa.int64()).fill_null(len(entries.codes) - first)
        codes.append(entry_codes.take(indices.to_numpy() + first))
        first += len(chunk.dictionary)
    return from_codes(np.concatenate(codes), [*entries.groups, None].__getitem__)


def _from_polars(column: Any) -> Labels:
    pl, dtype = sys.modules["polars"], column.dtype
    is_integer = dtype.is_integer() and "128" not in str(dtype) and not column.null_count()
    if is_integer or dtype.is_float() or dtype in (pl.Date, pl.Datetime, pl.Duration):
        return _from_numpy(column.to_numpy(), in_utc=getattr(dtype, "time_zone", None) is not None)
    if dtype == pl.Time and (column.to_physical() % 1000).max():
        raise ValueError("times of day as group labels must be whole microseconds: round them")
    if dtype.is_nested() or dtype in (pl.Object, pl.Null):
        return number_column(column.to_list())[0]
    # Numbering the hashes is much faster than having Polars number the text.
    hashes, starts = find_runs(column.hash().to_numpy())
    codes, firsts = number_integers(hashes)
    labels = Labels(codes, [], starts)
    distinct = column.gather(firsts if starts is None else starts[firsts])
    if distinct.gather(labels.without_runs().codes).ne_missing(column).any():  # Two share a hash.
        return number_column(column.to_list())[0]
    return _with_groups(labels, distinct.to_list())
