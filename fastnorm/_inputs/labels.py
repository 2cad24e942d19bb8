"""Numbers the examples' group labels, with their own library's routine where it has one."""

import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._core.pieces import Labels
from .._core.types import Array
from .arrays import as_array, values_of
from .registry import Kind, is_table, kind_of

Label: TypeAlias = int | str | bool | tuple[int | str | bool | None, ...] | None

_ORDER = {bool: 0, int: 1, str: 2, type(None): 3}
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,40})(\.0*)?")


def plain_label(label: Any) -> Any:
    if type(label) in _ORDER:
        return label
    if isinstance(label, tuple):
        return tuple(map(plain_label, label))
    if isinstance(label, np.generic) and label.dtype.kind in "biufU":
        return plain_label(label.item())
    if isinstance(label, str):
        return str.__str__(label) + ""
    # pandas turns whole numbers into floats as soon as one is missing.
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return int(label)
    if label is np.ma.masked or type(label).__name__ == "NAType":
        return None
    if isinstance(label, float) and label != label:
        return None
    raise TypeError(
        f"group labels must be integers, text or bools, got {label!r:.60}: convert them, as with "
        "astype(str), or for dates with their month or another part"
    )


def key_of(label: Any) -> Any:
    """The label as a dict's key. A plain True would be the same key as 1."""
    if type(label) is tuple:
        return tuple(map(key_of, label))
    return (bool, label) if type(label) is bool else label


def check_same_types(unseen: Sequence[Label], fitted: Sequence[Label]) -> None:
    """Refuse an unseen label that is a fitted one in another type, such as 7 for "7"."""
    widths = [len(own[0]) if type(own[0]) is tuple else 1 for own in (unseen, fitted)]
    if widths[0] != widths[1]:
        raise ValueError(
            f"by gives {widths[0]} label(s) for each example, as in {unseen[0]!r:.80}, but the "
            f"groups were fitted with {widths[1]}, as in {fitted[0]!r:.80}"
        )
    if len({_types_of(label) for label in (*unseen, *fitted) if label is not None}) < 2:
        return
    alike = defaultdict(list)
    for label in fitted:
        alike[_whatever_type(label)].append(label)
    for label in unseen:
        for known in alike.get(_whatever_type(label), ()):
            if _types_of(known) != _types_of(label):
                raise ValueError(
                    f"group {label!r:.80} was not seen in training, but {known!r:.80} was: the "
                    "labels have changed their type, so convert them back"
                )


def _types_of(label: Label) -> Any:
    return tuple(map(type, label)) if type(label) is tuple else type(label)


def _whatever_type(label: Label) -> Any:
    """A value that is the same for 1, True, "1", "001", "1.0" and "true"."""
    if type(label) is tuple:
        return tuple(map(_whatever_type, label))
    if type(label) is not str:
        return label
    if number := _WHOLE_NUMBER.fullmatch(text := label.strip().lower()):
        return int(number[1])
    return {"true": 1, "false": 0}.get(text, label)


def numbered(columns: Sequence[Any], examples: int) -> Labels:
    """Number the groups, from one or more columns with a label for each example."""
    if isinstance(columns[0], str | int | np.generic):
        if examples != 1:
            raise TypeError(
                f"by must have one label for each example, got {columns[0]!r:.60} alone"
            )
        columns = [[columns[0]]]
    found = _all_columns(columns)
    if len(found.codes) != examples:
        raise ValueError(f"by has {len(found.codes)} labels, but there are {examples} examples")
    return found


def _all_columns(columns: Sequence[Any]) -> Labels:
    """Several columns make one key, a tuple. So do the levels of a pandas MultiIndex."""
    if hasattr(index := columns[0], "get_level_values"):
        columns = [index.get_level_values(level) for level in range(index.nlevels)]
    parts = [_one_column(column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    codes, keys = np.zeros_like(parts[0].codes), [()]
    for own, labels, _ in parts:
        codes, pairs, _ = _integers(codes * len(labels) + own)
        keys = [(*keys[pair // len(labels)], labels[pair % len(labels)]) for pair in pairs]
    return Labels(codes, keys)


def _one_column(column: Any) -> Labels:
    kind = kind_of(column)
    if is_table(column):
        raise ValueError("by must have one label for each example, got a frame: pass one column")
    if kind is Kind.POLARS and not (column.dtype.is_integer() and not column.null_count()):
        return _polars(column)
    if kind is Kind.ARROW:
        return _arrow(column)
    if hasattr(column, "factorize") and not hasattr(column, "hasnans"):  # an extension array
        column = sys.modules["pandas"].Series(column, copy=False)
    if hasattr(column, "factorize") and hasattr(column.dtype, "pyarrow_dtype"):
        return _arrow(sys.modules["pyarrow"].array(column.array))
    if hasattr(column, "factorize") and column.dtype.kind not in "iub" and column.dtype != object:
        codes, labels = column.factorize(use_na_sentinel=False)
        return _sorted(codes, labels.tolist())
    if hasattr(column, "factorize") and column.hasnans:
        column = column.astype(object)
    if isinstance(column, list | tuple):  # NumPy would make text of [1, "1"]
        return _objects(column)
    labels, mask = values_of(as_array(column, "by"))
    if labels.ndim != 1:
        raise ValueError(f"by must have one label for each example, got shape {labels.shape}")
    if mask is not None and mask.any():
        return _objects(np.where(mask, None, labels.astype(object)).tolist())  # type: ignore[call-overload]
    if labels.dtype.kind in "iu":
        return _integers(labels)
    if labels.dtype.kind in "bf":
        found, codes = np.unique(labels, return_inverse=True)
        return _sorted(codes, found.tolist())
    if labels.dtype.kind in "Mm" and labels.size:
        plain_label(labels[0])
    return _objects(labels.tolist())


def _arrow(column: Any) -> Labels:
    pa = sys.modules["pyarrow"]

    def plain(array: Any) -> Any:
        """Decode dictionaries, and cast string views, whose nulls Arrow hashes as empty text."""
        if pa.types.is_dictionary(array.type):
            return plain(array.dictionary).take(array.indices)
        return array.cast(pa.large_string()) if str(array.type) == "string_view" else array

    chunks = [plain(chunk) for chunk in getattr(column, "chunks", [column])]
    if not chunks:
        return _objects([])
    found = pa.concat_arrays(chunks).dictionary_encode(null_encoding="encode")
    return _sorted(found.indices.to_numpy(), found.dictionary.to_pylist())


def _polars(column: Any) -> Labels:
    pl = sys.modules["polars"]
    labels = column.drop_nulls().unique()
    if column.dtype == pl.String:
        codes = column.cast(pl.Enum(labels)).to_physical().cast(pl.Int64)
    elif len(labels):
        codes = column.replace_strict(labels, pl.int_range(len(labels), eager=True))
    else:
        return _objects([None] * len(column))
    missing = [None] * bool(column.null_count())
    return _sorted(codes.fill_null(len(labels)).to_numpy(), labels.to_list() + missing)


def _integers(labels: Array) -> Labels:
    low, high = (int(labels.min()), int(labels.max())) if labels.size else (0, 0)
    if high - low > 4 * labels.size or high >= 2**63:
        if "pandas" in sys.modules and labels.dtype.isnative:  # hashing beats sorting
            codes, found = sys.modules["pandas"].factorize(labels, sort=True)
        else:
            found, codes = np.unique(labels, return_inverse=True)
        return Labels(codes.astype(np.int64, copy=False), found.tolist())
    codes, present = np.require(labels, np.int64, ["C", "A"]), np.zeros(high - low + 1, bool)
    codes = codes - low if low else codes
    present[codes] = True
    if not present.all():
        codes = (np.cumsum(present, dtype=np.int64) - 1).take(codes)
    return Labels(codes, (np.flatnonzero(present) + low).tolist())


def _objects(labels: Sequence[Any]) -> Labels:
    keys = labels
    if not set(map(type, labels)) <= {int, str, type(None)}:
        labels = [*map(plain_label, labels)]
        keys = [*map(key_of, labels)]
    found = dict(zip(keys, labels, strict=True))
    place = {key: code for code, key in enumerate(found)}
    return _sorted(
        np.fromiter(map(place.__getitem__, keys), np.int64, len(keys)), [*found.values()]
    )


def _sorted(codes: Array, labels: list[Any]) -> Labels:
    """Sort the labels and renumber the codes. Equal labels, such as NaN and None, become one."""
    ranks: list[Any] = labels
    if set(map(type, labels)) not in ({str}, {int}):
        labels = [*map(plain_label, labels)]
        if any(type(label) is tuple for label in labels):
            raise TypeError("group labels must be integers, text or bools: name several columns")
        ranks = [(_ORDER[type(label)], label) for label in labels]
    label_of = dict(zip(ranks, labels, strict=True))
    place = {rank: code for code, rank in enumerate(sorted(label_of))}
    recoded = np.array([place[rank] for rank in ranks], np.int64).take(codes)
    return Labels(recoded, [label_of[rank] for rank in place])
