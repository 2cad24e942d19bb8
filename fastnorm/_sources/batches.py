"""Measures an iterable of batches, each a source of its own. It is read once."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .._core.features import Features
from .._core.progress import progress_bar
from .._inputs.registry import FRAMES, LAZY_FRAMES, Kind, kind_of
from .._kernels.moments import Moments
from .._statistics.moments import MomentReduction
from .opening import open_source


def measure_batches(
    iterable: Iterable[Any], *, key: Any, columns: Any, progress: bool, **how: Any
) -> tuple[Features, int, Moments]:
    """The features as the first batch has them, the number of examples, and their moments."""
    is_array = hasattr(iterable, "shape") and hasattr(iterable, "dtype")
    if is_array or kind_of(iterable) in {*FRAMES, *LAZY_FRAMES, Kind.SPARK}:
        raise TypeError("expected an iterable of batches, got one array or frame: use stats(X)")
    columns = list(columns) if isinstance(columns, Iterator) else columns  # every batch needs them
    is_collated = kind_of(iterable) is Kind.LOADER and _collates(iterable)
    features, examples, batches = None, 0, operator.length_hint(iterable) or None
    with progress_bar(progress, "statistics", batches, unit="batch") as advance:
        for position, batch in enumerate(iterable):
            if not isinstance(batch, list | tuple) or batch:  # an empty list has no features
                with _naming(position):
                    source = open_source(_part_of(batch, key, is_collated), columns=columns, **how)
                    if features is None:
                        features, total = source.features, Moments.of(source.features.size)
                    order = features.order_in(source.features)
                    _, found = source.reduce(MomentReduction(features.size))
                    total = total.merged(found.take(order))
                examples += source.example_count
            advance(1)
    if features is None:
        raise ValueError("got no batches: the iterable is empty, or was already used up")
    return features, examples, total


def _part_of(batch: Any, key: Any, is_collated: bool) -> Any:
    if key is not None:
        if callable(key):
            return key(batch)
        if isinstance(key, str) and key in getattr(batch, "_fields", ()):
            return getattr(batch, key)
        if not isinstance(key, str) and hasattr(batch, "shape"):
            raise TypeError(f"key={key!r} would pick one row of this array: leave it out")
        try:
            return batch[key]
        except (LookupError, TypeError):
            raise ValueError(f"this {type(batch).__name__} has no key={key!r}") from None
    if is_collated and isinstance(batch, list | tuple) and len(batch) == 1:
        return batch[0]
    if isinstance(batch, Mapping) or (
        isinstance(batch, list | tuple) and (is_collated or _has_parts(batch))
    ):
        raise ValueError(
            "it has several parts, such as (x, y): say which to measure with key=, as in key=0"
        )
    return batch


def _has_parts(batch: Any) -> bool:
    """Whether a list or tuple has parts such as (x, y). Rows would be alike and flat."""
    forms = {
        (tuple(part.shape), part.dtype if kind_of(part) is Kind.TENSOR else None)
        for part in batch
        if hasattr(part, "shape")
    }
    unlike = len(batch) <= 3 and len(forms) > 1
    return unlike or any(len(shape) > 1 for shape, _ in forms)


def _collates(loader: Any) -> bool:
    collate = getattr(loader, "collate_fn", None) or getattr(loader, "_collate_fn", None)
    return getattr(collate, "__name__", "") == "default_collate"


@contextmanager
def _naming(position: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"batch {position} (counting from 0): {error}") from error
