"""Converts labels to text, and lists them in messages."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np

Names: TypeAlias = tuple[str, ...]


def listed(items: Any, to_text: Callable[[Any], str] = "{!r:.80}".format, limit: int = 8) -> str:
    """Join the first few items of a sequence for a message, and say how many more there are."""
    text = ", ".join(map(to_text, items[:limit]))
    return text if len(items) <= limit else f"{text} and {len(items) - limit:,} more"


def label_text(label: Any) -> str:
    """Return the text by which a label is compared, whichever library or file it comes from."""
    if isinstance(label, tuple):
        label = tuple(part.item() if isinstance(part, np.generic) else part for part in label)
    return str(label)


def label_texts(labels: Any, known: Container[str]) -> Names:
    """Return the text of one label or several. A `known` tuple is one label of a MultiIndex."""
    is_known_tuple = isinstance(labels, tuple) and label_text(labels) in known
    if is_known_tuple or isinstance(labels, str) or not isinstance(labels, Iterable):
        return (label_text(labels),)
    return tuple([label if type(label) is str else label_text(label) for label in labels])


def text_attribute(value: Any) -> str | None:
    """Return an attribute's text, or None if it has none. HDF5 may give it as bytes."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return value.strip() if isinstance(value, str) and value.strip() else None


def repeated(items: Iterable[Hashable]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]
