"""Numbers one column of group labels, of any library."""

import sys
from collections.abc import Callable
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
from .label_types import IntegerLabels, items_of, key_of, keys_of, plain_label, sorting_order


def is_lazy_column(column: Any) -> bool:
    expression = getattr(sys.modules.get("polars"), "Expr", ())
    return kind_of(column) in LAZY_FRAMES or isinstance(column, expression)


def number_column(column: Any) -> tuple[Labels, Shape]:
    """The labels in C order, and their shape."""
    check_library(kind := kind_of(column))
    if is_table(column):
        raise ValueError("by must have one label for each example, got a frame: pass one column")
    if is_lazy_column(column):
        raise TypeError("by cannot be lazy: add the labels to the frame as a column, and name that")
    if kind is Kind.POLARS:
        return _polars(column), (len(column),)
    if kind is Kind.ARROW:
        return _arrow(column), (len(column),)
    if hasattr(column, "factorize"):
        return _pandas(column), (len(column),)
    if isinstance(column, list | tuple):  # NumPy would make text of [1, "1"]
        is_nested = column and isinstance(column[0], list | np.ndarray) and np.ndim(column[0])
        column = np.array(column, object) if is_nested else np.fromiter(column, object, len(column))
    labels, mask = values_of(as_array(column, "by"))
    if labels.dtype.type.__module__ == "ml_dtypes" or is_bfloat16(labels.dtype):
        raise TypeError("group labels cannot be bfloat16 or narrower, which rounds: pass integers")
    found = _array(labels.ravel())
    if mask is not None and mask.any():
        codes = np.where(mask.ravel(), len(found.groups), found.without_runs().codes)
        found = from_codes(codes, [*found.groups, None].__getitem__)
    return found, labels.shape


def from_codes(codes: Array, label_of: Callable[[int], Any]) -> Labels:
    """From integers that stand for the labels."""
    found, values = _integers(codes)
    return _sorted(found, [*map(label_of, values.tolist())])


def _array(labels: Array, *, in_utc: bool = False) -> Labels:
    if labels.dtype.kind not in "biufmM" or labels.itemsize > 8:
        codes, items = number_objects(labels, lambda item: key_of(plain_label(item)))
        return from_codes(codes, items.__getitem__)
    labels = labels.astype(labels.dtype.newbyteorder("="), copy=False)
    if labels.dtype.kind in "iu":
        found, values = _integers(labels)
        return found._replace(groups=IntegerLabels(values))
    found, bits = _integers(labels.view(f"i{labels.itemsize}"))
    items = items_of(bits.view(labels.dtype))
    return _sorted(
        found, [item and item.replace(tzinfo=UTC) for item in items] if in_utc else items
    )


def _integers(labels: Array) -> tuple[Labels, Array]:
    """The codes and runs, and the sorted values that they stand for."""
    labels, starts = find_runs(np.require(labels, requirements=["C", "A"]))
    if starts is not None and (labels[1:] > labels[:-1]).all():  # sorted data
        return Labels(np.arange(len(labels), dtype=np.int64), [], starts), labels
    low, high = (int(labels.min()), int(labels.max())) if labels.size else (0, -1)
    if high - low > 4 * labels.size or high >= 2**63:
        bits = labels.view(np.uint64) if labels.itemsize == 8 else labels.astype(np.uint64)
        codes, firsts = number_integers(bits)
        values, ranks = np.unique(labels[firsts], return_inverse=True)
        return Labels(ranks.astype(np.int64).take(codes), [], starts), values
    codes, present = labels.astype(np.int64, copy=False), np.zeros(high - low + 1, bool)
    codes = codes - low if low else codes
    present[codes] = True
    if not present.all():
        codes = (np.cumsum(present, dtype=np.int64) - 1).take(codes)
    return Labels(codes, [], starts), (np.flatnonzero(present) + low).astype(labels.dtype)


def _sorted(found: Labels, items: list[Any]) -> Labels:
    """Sort the items that the codes stand for, and renumber those. Equal labels, such as NaN and
    None, become one."""
    labels = items if set(map(type, items)) <= {str, int} else [*map(plain_label, items)]
    if tuple in set(map(type, labels)):
        _check_tuples(labels)
    keys = keys_of(labels)
    distinct = dict(zip(keys, labels, strict=True))
    distinct_keys, distinct_labels = [*distinct], [*distinct.values()]
    order = sorting_order(distinct_labels)
    groups = [distinct_labels[i] for i in order]
    if order == [*range(len(items))]:
        return found._replace(groups=groups)
    place = {distinct_keys[i]: code for code, i in enumerate(order)}
    codes = np.array([place[key] for key in keys], np.int64).take(found.codes)
    return Labels(codes, groups, found.starts)


def _check_tuples(labels: list[Any]) -> None:
    widths = {len(label) if type(label) is tuple else 0 for label in labels}
    if len(widths) > 1 or min(widths) < 2 or any(tuple in map(type, label) for label in labels):
        raise TypeError("group labels that are tuples must all have the same two or more parts")


def _pandas(column: Any) -> Labels:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _array(column.to_numpy())
    values = getattr(column, "array", column)
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow(sys.modules["pyarrow"].array(values))
    if getattr(dtype, "tz", None) is not None:
        return _array(values.tz_convert(None).to_numpy(), in_utc=True)
    is_categorical = hasattr(values, "categories")
    codes, distinct = (
        (values.codes, values.categories.array) if is_categorical else values.factorize()
    )
    found, used = _integers(codes)
    present = distinct.take(used[used >= 0])
    items = items_of(present.to_numpy()) if present.dtype.kind == "f" else present.tolist()
    return _sorted(found, [None] * (len(used) - len(items)) + items)


def _arrow(column: Any) -> Labels:
    pa = sys.modules["pyarrow"]
    types = pa.types
    chunks = [*map(_with_long_offsets, getattr(column, "chunks", [column]))]
    if not any(map(len, chunks)):
        return _array(np.empty(0, int))
    if types.is_dictionary(column.type):
        return _arrow_dictionaries(chunks)
    array = chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if isinstance(kind := array.type, pa.BaseExtensionType):  # as pandas' periods and intervals
        return _pandas(array.to_pandas())
    if types.is_nested(kind):
        plain_label(kind)
    is_time = types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind)
    if is_time or types.is_floating(kind) or (types.is_integer(kind) and not array.null_count):
        in_utc = getattr(kind, "tz", None) is not None
        return _array(array.to_numpy(zero_copy_only=False), in_utc=in_utc)
    if types.is_time64(kind):
        array = array.cast(pa.time64("us"))  # it raises where Python's times would lose digits
    found = array.dictionary_encode(null_encoding="encode")
    return from_codes(found.indices.to_numpy(), found.dictionary.to_pylist().__getitem__)


def _with_long_offsets(array: Any) -> Any:
    """Text and bytes in a type that holds over 2 GiB. Arrow also hashes a view's nulls as empty."""
    kind = str(array.type).removesuffix("_view")
    return array.cast(f"large_{kind}") if kind in ("string", "binary") else array


def _arrow_dictionaries(chunks: list[Any]) -> Labels:
    """Number the dictionaries and not the rows, whose decoded text may not fit in memory."""
    pa = sys.modules["pyarrow"]
    entries = _arrow(pa.chunked_array([chunk.dictionary for chunk in chunks])).without_runs()
    entry_codes = np.append(entries.codes, len(entries.groups))  # the last is for nulls
    codes, first = [], 0
    for chunk in chunks:
        indices = chunk.indices.cast(pa.int64()).fill_null(len(entries.codes) - first)
        codes.append(entry_codes.take(indices.to_numpy() + first))
        first += len(chunk.dictionary)
    return from_codes(np.concatenate(codes), [*entries.groups, None].__getitem__)


def _polars(column: Any) -> Labels:
    pl, dtype = sys.modules["polars"], column.dtype
    is_integer = dtype.is_integer() and "128" not in str(dtype) and not column.null_count()
    if is_integer or dtype.is_float() or dtype in (pl.Date, pl.Datetime, pl.Duration):
        return _array(column.to_numpy(), in_utc=getattr(dtype, "time_zone", None) is not None)
    if dtype == pl.Time and (column.to_physical() % 1000).max():
        raise ValueError("times of day as group labels must be whole microseconds: round them")
    if dtype.is_nested() or dtype in (pl.Object, pl.Null):
        return number_column(column.to_list())[0]
    # Numbering the hashes is five times as fast as numbering the text in Polars.
    hashes, starts = find_runs(column.hash().to_numpy())
    codes, firsts = number_integers(hashes)
    found = Labels(codes, [], starts)
    distinct = column.gather(firsts if starts is None else starts[firsts])
    if distinct.gather(found.without_runs().codes).ne_missing(column).any():  # two share a hash
        return number_column(column.to_list())[0]
    return _sorted(found, distinct.to_list())


def find_runs(labels: Array) -> tuple[Array, Array | None]:
    """The label of each run of equal bits, and where each begins and the last one ends. Unless the
    runs are long, the labels as they are, and None."""
    found = len(labels) >= SHORTEST_RUN and FindRunsJob(labels, threads=get_num_threads).find()
    if not found:
        return labels, None
    return found[0].astype(f"u{labels.itemsize}", copy=False).view(labels.dtype), found[1]
