"""Labels as text, and lists of them in messages."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

Names: TypeAlias = tuple[str, ...]

MAX_LISTED = 8


def listed(items: Sequence[object]) -> str:
    """A list for a message, cut short if it is long."""
    text = ", ".join(f"{item!r:.80}" for item in items[:MAX_LISTED])
    return text if len(items) <= MAX_LISTED else f"{text} and {len(items) - MAX_LISTED} more"


def label_text(label: Any) -> str:
    """Labels are compared as text, whichever library or file they come from."""
    if isinstance(label, tuple):
        label = tuple(part.item() if isinstance(part, np.generic) else part for part in label)
    return str(label)


def text_attribute(value: Any) -> str | None:
    """The value of an attribute, if it is text. HDF5 may give it as bytes."""
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    return str(value).strip() or None if isinstance(value, str) else None


def label_texts(labels: Any, known: Container[str]) -> Names:
    """Of one label or several. A tuple is one, of a MultiIndex, if such a label is `known`."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        return (label_text(labels),)
    if isinstance(labels, tuple) and label_text(labels) in known:
        return (label_text(labels),)
    return tuple(map(label_text, labels))


def repeated(names: Iterable[Hashable]) -> list[Any]:
    return [name for name, times in Counter(names).items() if times > 1]
