"""Sorted, distinct labels that are held in arrays.

A Python object for each label would cost more than scaling its group. So the objects are made only
when they are asked for, and two such sequences are compared through their arrays.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import cached_property
from itertools import repeat
from typing import Any, cast

import numpy as np

from .._core.types import Array
from .label_types import Label, items_of, keys_of, plain_label, sorting_order


class HeldLabels(Sequence[Label]):
    """Looks like a list of plain labels."""

    @cached_property
    def items(self) -> list[Label]:
        return self.to_list()

    def to_list(self) -> list[Label]:
        raise NotImplementedError

    def take(self, positions: Any) -> "HeldLabels":
        raise NotImplementedError

    def search(self, labels: Sequence[Label]) -> Array | None:
        """Return each label's position or -1, or None if they are not held as these are. Unlike
        these, they may repeat and come in any order."""
        return None

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) or "items" in vars(self):
            return self.items[index]
        return self.take([index]).items[0]

    def __iter__(self) -> Iterator[Label]:
        return iter(self.items)


class NumberLabels(HeldLabels):
    """Numbers or times. Any NaN or NaT is last, and stands for None."""

    def __init__(self, values: Array, in_utc: bool = False) -> None:
        self.values, self.in_utc = values, in_utc

    def __len__(self) -> int:
        return len(self.values)

    def to_list(self) -> list[Label]:
        items = items_of(self.values)
        if self.in_utc:
            items = [None if item is None else item.replace(tzinfo=UTC) for item in items]
        return items if self.values.dtype.kind in "iu" else list(map(plain_label, items))

    def take(self, positions: Any) -> "NumberLabels":
        return NumberLabels(self.values[positions], self.in_utc)

    def search(self, labels: Sequence[Label]) -> Array | None:
        if not isinstance(labels, NumberLabels):
            return None
        is_alike = labels.values.dtype == self.values.dtype and labels.in_utc == self.in_utc
        return _search(self.values, labels.values) if is_alike else None


class PolarsTexts(HeldLabels):
    """Text in a Polars series. Any null is last."""

    def __init__(self, series: Any) -> None:
        self.series = series

    def __len__(self) -> int:
        return len(self.series)

    def to_list(self) -> list[Label]:
        return list(self.series.to_list())

    def take(self, positions: Any) -> "PolarsTexts":
        return PolarsTexts(self.series.gather(positions))


class KeyLabels(HeldLabels):
    """Tuples of a label from each of several columns.

    A tuple is held as one number: the position of its first parts in `heads`, times the number of
    `tails`, plus the position of its last part in those.
    """

    def __init__(self, heads: Sequence[Label], tails: Sequence[Label], numbers: Array) -> None:
        self.heads, self.tails, self.numbers = heads, tails, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def to_list(self) -> list[Label]:
        of_heads, of_tails = np.divmod(self.numbers, len(self.tails))
        heads, tails = _items_at(self.heads, of_heads), _items_at(self.tails, of_tails)
        if heads and type(heads[0]) is tuple:
            return [(*head, tail) for head, tail in zip(heads, tails, strict=True)]
        return list(zip(heads, tails, strict=True))

    def take(self, positions: Any) -> "KeyLabels":
        return KeyLabels(self.heads, self.tails, self.numbers[positions])

    @cached_property
    def _indexes(self) -> tuple["LabelIndex", "LabelIndex"]:
        return LabelIndex(self.heads), LabelIndex(self.tails)

    def search(self, labels: Sequence[Label]) -> Array | None:
        if not isinstance(labels, KeyLabels):
            return None
        of_heads, of_tails = np.divmod(labels.numbers, len(labels.tails))
        heads = self._indexes[0].positions_of(labels.heads).take(of_heads)
        tails = self._indexes[1].positions_of(labels.tails).take(of_tails)
        # A head of -1 makes the number negative by itself.
        return _search(self.numbers, np.where(tails < 0, -1, heads * len(self.tails) + tails))


class LabelIndex:
    """Finds plain labels among distinct ones, however the two are held."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self.labels = labels

    @cached_property
    def places(self) -> dict[Any, int]:
        """Map `key_of(label)` to the label's position."""
        return dict(zip(keys_of(self.labels), range(len(self.labels)), strict=True))

    def positions_of(self, labels: Sequence[Label]) -> Array:
        """Return each label's position, or -1 if it is not there."""
        if labels is self.labels:
            return np.arange(len(labels))
        positions = self.labels.search(labels) if isinstance(self.labels, HeldLabels) else None
        if positions is not None:
            return positions
        found = map(self.places.get, keys_of(labels), repeat(-1))
        return np.fromiter(found, np.intp, len(labels))


def taken(labels: Sequence[Label], positions: Any) -> Sequence[Label]:
    """Return the labels at some positions, which must ascend if the result is to be searched."""
    if isinstance(labels, HeldLabels):
        return labels.take(positions)
    return list(map(labels.__getitem__, np.asarray(positions).tolist()))


def sorted_together(first: Sequence[Label], more: list[Label]) -> tuple[Sequence[Label], Array]:
    """Join two sets of labels that share none. Return them sorted, and the order that does so."""
    are_integers = isinstance(first, NumberLabels) and first.values.dtype == np.int64
    if are_integers and all(type(label) is int and abs(label) < 2**63 for label in more):
        values = np.concatenate([cast(NumberLabels, first).values, np.array(more, np.int64)])
        order = values.argsort(kind="stable")
        return NumberLabels(values.take(order)), order
    labels = [*first, *more]
    order = np.array(sorting_order(labels), np.intp)
    return taken(labels, order), order


def _items_at(labels: Sequence[Label], positions: Array) -> Sequence[Label]:
    """Make as few Python objects as will do: one for each label, or one for each position."""
    return taken(labels if len(positions) < len(labels) else list(labels), positions)


def _search(known: Array, wanted: Array) -> Array:
    if not len(known):
        return np.full(len(wanted), -1)
    if known.shape == wanted.shape and (known == wanted).all():
        return np.arange(len(known))
    positions = known.searchsorted(wanted)
    found = known.take(positions, mode="clip")
    differs = found != wanted
    if np.count_nonzero(differs):  # NaN and NaT differ even from themselves.
        positions[differs & ((found == found) | (wanted == wanted))] = -1
    return positions
