"""Takes the statistics of an iterable of batches. It is read once, and each batch is a source."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._core.features import Features
from .._core.optional import progress_bar
from .._core.text import Names, label_texts, listed
from .._core.types import inverse_of
from .._groups.group_totals import GroupedMoments
from .._groups.key_names import KeyNames, KeyParts, checked_by
from .._groups.known_groups import LabelTypeCheck
from .._groups.label_types import Label
from .._groups.labels import BroadcastLabels, is_one_label
from .._inputs.alignment import in_level_order
from .._inputs.kinds import FRAMES, HAVE_NAMES, LAZY_FRAMES, Kind, kind_of
from .._inputs.weights import WeightSum
from .._scaling.moments import MomentReduction
from .opening import open_source
from .source import ReadOptions, Source


class BatchTotal:
    """The moments of the batches so far, with the features as the first one has them."""

    features: Features
    by: Names | None = None
    reduction: Any = None
    state: Any
    # The rest is as for a source.
    wide_integers: Any = False
    weight_sum = WeightSum()

    def __init__(self) -> None:
        self.example_count = 0
        self.type_check: LabelTypeCheck | None = None

    def add(self, source: Source) -> None:
        if self.reduction is None:
            self.features, self.by = source.features, source.by
            kind = GroupedMoments if source.is_grouped else MomentReduction
            self.reduction = kind(self.features.size)
            self.state = self.reduction.empty()
        if self.by and source.by and self.by != source.by:
            raise ValueError(f"the groups differ: by {listed(self.by)}, and by {listed(source.by)}")
        order = self.features.order_in(source.features)
        self.features = self.features.merged(source.features)
        _, totals = source.reduce(self.reduction)
        if source.is_grouped:
            self._check_labels(totals.labels)
        self.state = self.reduction.merge(self.state, (inverse_of(order), totals))
        if source.wide_integers is not False:
            flags = np.resize(source.wide_integers, self.features.size)
            self.wide_integers = self.wide_integers | flags[order]
        self.example_count += source.example_count

    def _check_labels(self, labels: Sequence[Label]) -> None:
        """Refuse labels that change type, as when files are read as numbers and as text."""
        totals = self.state[1]
        if len(totals) and (new := totals.new_among(labels)):
            self.type_check = self.type_check or LabelTypeCheck([*totals.labels])
            self.type_check.refuse_changed(new, "in an earlier batch")
            self.type_check.add(new)


def measure_batches(iterable: Iterable[Any], key: Any, options: ReadOptions) -> BatchTotal:
    """Merge the moments of all batches. An error tells the position of its batch."""
    by, columns, kind = options.by, options.columns, kind_of(iterable)
    is_array = hasattr(iterable, "shape") and hasattr(iterable, "dtype")
    is_reader = isinstance(iterable, Iterable) and kind is Kind.ARROW_STREAM
    if is_array or (kind in {*FRAMES, *LAZY_FRAMES, Kind.SPARK} and not is_reader):
        raise TypeError("expected an iterable of batches, got one array or frame: use stats(X)")
    names = by if isinstance(by, list | tuple) else [by]
    if not (
        by is None or callable(by) or all(isinstance(name, str | int | tuple) for name in names)
    ):
        raise TypeError(
            f"by must say where each batch has its labels, got {type(by).__name__}: pass the name "
            "of a column, the index or name of a part, or a function of the batch"
        )
    if isinstance(columns, Iterator):  # Every batch needs them.
        columns = list(columns)
    is_collated = kind is Kind.LOADER and _collates(iterable)
    total, count = BatchTotal(), operator.length_hint(iterable) or None
    with progress_bar(options.progress, "statistics", count, unit="batch") as advance:
        for position, batch in enumerate(iterable):
            if not isinstance(batch, list | tuple) or batch:  # An empty list has no features.
                with _naming_batch(position):
                    data = _data_in(batch, key, is_collated)
                    labels = None if by is None else _labels_of(batch, data, by)
                    labels = in_level_order(labels, total.by)
                    where = _where_in(batch, options.where)
                    reading = ReadOptions(options.axis, options.dim, labels, None, where, columns)
                    total.add(open_source(data, reading))
            advance(1)
    if total.reduction is None:
        raise ValueError("got no batches: the iterable is empty, or was already used up")
    return total


def _labels_of(batch: Any, data: Any, by: Any) -> Any:
    """Return the batch's `by`: names of its columns, or the part that `by` picks as `key` does.

    A single label holds for the whole batch.
    """
    has_names = kind_of(data) in HAVE_NAMES
    if callable(by):
        labels = checked_by(by(batch), data)
        if isinstance(labels, KeyParts):
            return labels
    elif has_names and (data is batch or not _has_part(batch, by)):
        return KeyNames(label_texts(by, ()))
    elif data is batch or not isinstance(by, str | int):
        raise ValueError(
            f"by={by!r} names no part of this {type(batch).__name__}: give batches such as "
            "(x, labels), with key=0 and by=1"
        )
    else:
        labels = _picked(batch, by, "by")
    if labels is None or is_one_label(labels):
        return BroadcastLabels([labels])
    return np.fromiter(labels, object) if isinstance(labels, list | tuple) and has_names else labels


def _where_in(batch: Any, where: Any) -> Any:
    """Return the part of the batch that `where` picks as `key` does, or else `where` itself."""
    if callable(where):
        return where(batch)
    is_key = isinstance(where, str | int | np.integer) and not isinstance(where, bool)
    return _picked(batch, where, "where") if is_key else where


def _has_part(batch: Any, by: Any) -> bool:
    if isinstance(batch, Mapping):
        return isinstance(by, str | int) and by in batch
    return isinstance(batch, list | tuple) and (
        type(by) is int or by in getattr(batch, "_fields", ())
    )


def _picked(batch: Any, key: Any, argument: str) -> Any:
    if isinstance(key, str) and key in getattr(batch, "_fields", ()):
        return getattr(batch, key)
    if not isinstance(key, str) and hasattr(batch, "shape"):
        raise TypeError(f"{argument}={key!r} would pick one row of this array: leave it out")
    try:
        return batch[key]
    except (LookupError, TypeError):
        raise ValueError(f"this {type(batch).__name__} has no {argument}={key!r}") from None


def _data_in(batch: Any, key: Any, is_collated: bool) -> Any:
    if key is not None:
        return key(batch) if callable(key) else _picked(batch, key, "key")
    if is_collated and isinstance(batch, list | tuple) and len(batch) == 1:
        return batch[0]
    if isinstance(batch, Mapping) or _has_parts(batch):
        raise ValueError(
            "it has several parts, such as (x, y): say which to measure with key=, as in key=0; "
            "or if they are its rows, pass key=np.stack"
        )
    return batch


def _has_parts(batch: Any) -> bool:
    """Tell whether it is a list or tuple of several arrays, or a tuple of several lists."""
    if not isinstance(batch, list | tuple) or len(batch) < 2:
        return False
    if isinstance(batch, tuple) and any(isinstance(part, list) for part in batch):
        return True
    return any(getattr(part, "shape", ()) or kind_of(part) is Kind.ARROW for part in batch)


def _collates(loader: Any) -> bool:
    collate = getattr(loader, "collate_fn", None) or getattr(loader, "_collate_fn", None)
    return getattr(collate, "__name__", "") == "default_collate"


@contextmanager
def _naming_batch(position: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"batch {position} (counting from 0): {error}") from error
