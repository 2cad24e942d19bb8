"""Numbers one column of group labels, of any library: each distinct label gets a code, from 0."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.pieces import Labels
from .._core.types import Array, Shape, inverse_of
from .._inputs.arrays import as_array, values_of
from .._inputs.checks import is_bfloat16
from .._inputs.kinds import (
    LAZY_FRAMES,
    Kind,
    check_library,
    is_polars_expression,
    is_table,
    kind_of,
)
from .._kernels.groups.group_jobs import (
    SHORTEST_FOR_RUN_JOBS,
    FindRunsJob,
    number_integers,
    number_objects,
    rank_in_range,
)
from .._kernels.threads import get_num_threads
from .label_arrays import NumberLabels, PolarsTexts, taken
from .label_types import check_times, items_of, key_of, keys_of, plain_label, sorting_order

UNEQUAL_TUPLES = "group labels that are tuples must all have the same two or more parts"
_SHORT_COLUMN = 2048  # Python numbers so many labels before Polars has woken its threads.


def is_lazy_column(column: Any) -> bool:
    return kind_of(column) in LAZY_FRAMES or is_polars_expression(column)


def number_column(column: Any) -> tuple[Labels, Shape]:
    """Return the column's labels, numbered in C order, and its shape."""
    kind = kind_of(column)
    check_library(kind)
    if is_table(column):
        raise ValueError("by must have one label for each example, got a frame: pass one column")
    if is_lazy_column(column):
        raise TypeError("by cannot be lazy: add the labels to the frame as a column, and name that")
    if kind is Kind.POLARS:
        # Polars' own methods would take a name like "^x$" for a pattern.
        return _from_polars(column.alias("")), (len(column),)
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
    labels, used = rank_integers(codes)
    return _with_groups(labels, list(map(label_of, used.tolist())))


def find_runs(values: Array) -> tuple[Array, Array | None]:
    """Return the value of each run of equal bits, and where each begins and the last one ends. If
    the runs are short, return the values as they are, and None."""
    if len(values) < SHORTEST_FOR_RUN_JOBS:
        return values, None
    return FindRunsJob(values, threads=get_num_threads).find_runs()


def rank_integers(values: Array) -> tuple[Labels, Array]:
    """Return labels that have no groups yet, and the sorted values that their codes stand for."""
    if not (values.flags.c_contiguous and values.flags.aligned):
        values = values.copy()
    values, starts = find_runs(values)
    if values.dtype.char not in "LQ" or values.max(initial=0) < 2**63:
        values = values.astype(np.int64, copy=False)
    if starts is not None and (values[1:] > values[:-1]).all():  # The data is sorted.
        return Labels(np.arange(len(values), dtype=np.int64), [], starts), values
    if len(values) < 2:
        return Labels(np.zeros(len(values), np.int64), []), values.copy()
    if values.dtype.kind == "i" and (ranked := rank_in_range(values)):
        return Labels(ranked[0], [], starts), ranked[1]
    codes, firsts = number_integers(values.view(np.uint64))
    order = values.take(firsts).argsort()
    return _in_order(Labels(codes, [], starts), order), values.take(firsts.take(order))


def _in_order(labels: Labels, order: Any) -> Labels:
    """Renumber the labels. `order` lists their present codes, in the order of the new ones."""
    return labels._replace(codes=inverse_of(order).take(labels.codes))


def _with_groups(labels: Labels, items: list[Any]) -> Labels:
    """Make sorted groups of the items that the codes stand for, and renumber the codes to match.
    Items with the same plain form, such as NaN and None, become one group."""
    types = set(map(type, items))
    plain = items if types <= {str, int} else list(map(plain_label, items))
    if types == {str} and len(set(items)) == len(items):  # This is the usual case.
        order = sorting_order(items)
        return _in_order(labels, order)._replace(groups=taken(items, order))
    if tuple in set(map(type, plain)):
        widths = {len(label) if type(label) is tuple else 0 for label in plain}
        if len(widths) > 1 or min(widths) < 2 or any(tuple in map(type, label) for label in plain):
            raise TypeError(UNEQUAL_TUPLES)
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
        codes, starts = find_runs(codes)
        return _with_groups(Labels(codes, [], starts), items)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if values.dtype.kind in "iu":
        labels, distinct = rank_integers(values)
        return labels._replace(groups=NumberLabels(distinct))
    integers = values.view(f"i{values.itemsize}")
    labels, bits = rank_integers(integers)
    distinct = bits.astype(integers.dtype, copy=False).view(values.dtype)
    if values.dtype.kind == "b":
        return _with_groups(labels, distinct.tolist())
    # Negative floats and NaT have bits in another order, and NaN and zero have several forms.
    if len(distinct) > 1 and not (distinct[1:] > distinct[:-1]).all():
        distinct, ranks = np.unique(distinct, return_inverse=True)
        labels = labels._replace(codes=ranks.astype(np.int64).take(labels.codes))
    check_times(distinct)
    return labels._replace(groups=NumberLabels(distinct, in_utc))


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
    labels, used = rank_integers(codes)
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
    if len(column) <= _SHORT_COLUMN or dtype.is_nested() or dtype in (pl.Object, pl.Null):
        return number_column(column.to_list())[0]
    # Numbering the hashes is much faster than having Polars number the text.
    hashes, starts = find_runs(column.hash().to_numpy())
    codes, firsts = number_integers(hashes)
    labels = Labels(codes, [], starts)
    distinct = column.gather(firsts if starts is None else starts[firsts])
    if distinct.gather(labels.without_runs().codes).ne_missing(column).any():  # Two share a hash.
        return number_column(column.to_list())[0]
    if dtype != pl.String:
        return _with_groups(labels, distinct.to_list())
    order = distinct.arg_sort(nulls_last=True)  # Polars sorts text as Python does, and faster.
    return _in_order(labels, order.to_numpy())._replace(groups=PolarsTexts(distinct.gather(order)))
