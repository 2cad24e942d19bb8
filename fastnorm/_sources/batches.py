"""An iterable of batches, each a source of its own. It is read once, and takes no results."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from itertools import chain
from typing import Any, Generic

import numpy as np

from .._core.features import Features
from .._core.progress import progress_bar
from .._core.types import ALL, Array, Axes, Piece, Positions, Reduction, State
from .._inputs.registry import FRAMES, LAZY_FRAMES, Kind, kind_of
from .base import Source, Task, Writer
from .opening import open_source


class BatchSource(Source):
    def __init__(
        self, iterable: Iterable[Any], key: Any, dim: Any, columns: Any, progress: bool
    ) -> None:
        is_array = hasattr(iterable, "shape") and hasattr(iterable, "dtype")
        if is_array or kind_of(iterable) in {*FRAMES, *LAZY_FRAMES, Kind.SPARK}:
            raise TypeError("expected an iterable of batches, got one array or frame: use stats(X)")
        if isinstance(columns, Iterator):
            columns = list(columns)  # every batch needs them
        self.key, self.columns, self.progress, self.seen = key, columns, progress, 0
        self.dim = dim
        self.from_loader = kind_of(iterable) is Kind.LOADER and _collates(iterable)
        try:
            self.total = len(iterable) if isinstance(iterable, Sized) else None
        except TypeError:  # a loader of a stream
            self.total = None
        self.batches = self._numbered(iterable)

    def _numbered(self, iterable: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        for position, batch in enumerate(iterable):
            if (
                not isinstance(batch, list | tuple) or batch
            ):  # else it tells nothing of the features
                with _naming(position):
                    batch = self._part_of(batch)
                yield position, batch

    def _part_of(self, batch: Any) -> Any:
        if self.key is not None:
            if callable(self.key):
                return self.key(batch)
            if isinstance(self.key, str) and self.key in getattr(batch, "_fields", ()):
                return getattr(batch, self.key)
            if not isinstance(self.key, str) and hasattr(batch, "shape"):
                raise TypeError(f"key={self.key!r} would pick one row of this array: leave it out")
            try:
                return batch[self.key]
            except (LookupError, TypeError):
                raise ValueError(f"this {type(batch).__name__} has no key={self.key!r}") from None
        if self.from_loader and isinstance(batch, list | tuple) and len(batch) == 1:
            return batch[0]
        if isinstance(batch, Mapping) or self._has_parts(batch):
            raise ValueError(
                "it has several parts, such as (x, y): say which to measure with key=, as in key=0"
            )
        return batch

    def _has_parts(self, batch: Any) -> bool:
        """Rows are alike and flat. What a loader has collated is never rows."""
        if not isinstance(batch, list | tuple):
            return False
        forms = {
            (tuple(part.shape), part.dtype if kind_of(part) is Kind.TENSOR else None)
            for part in batch
            if hasattr(part, "shape")
        }
        unlike = len(batch) <= 3 and len(forms) > 1
        return self.from_loader or unlike or any(len(shape) > 1 for shape, _ in forms)

    def features(self, axis: Any) -> tuple[Features, Axes]:
        for position, batch in self.batches:
            self.axis, self.batches = axis, chain(iter([(position, batch)]), self.batches)
            with _naming(position):
                self.found, axes = open_source(batch, self.columns, dim=self.dim).features(axis)
            return self.found, axes
        raise ValueError("got no batches: the iterable is empty, or was already used up")

    def examples(self, axes: Axes) -> int:
        return self.seen

    def reduce(self, reduction: Reduction[State], axes: Axes, weights: Any = None) -> State:
        total, done = reduction.empty(), 0
        with progress_bar(self.progress, "statistics", self.total, "batch") as advance:
            for position, batch in self.batches:
                with _naming(position):
                    source = open_source(batch, self.columns, dim=self.dim)
                    features, axes = source.features(self.axis)
                    order = self.found.order_in(features)
                    own = reduction if order is ALL else _Reordered(reduction, np.argsort(order))  # type: ignore[arg-type]
                    total = reduction.merge(total, source.reduce(own, axes))
                self.seen += source.examples(axes)
                advance(position + 1 - done)
                done = position + 1
        return total

    def writer(self, task: Task, out: Any, dtype: Any) -> Writer:
        raise TypeError("batches are read once: transform each one as it comes")


class _Reordered(Generic[State]):
    """For a batch that has the features in another order."""

    def __init__(self, reduction: Reduction[State], positions: Array) -> None:
        self.reduction, self.positions = reduction, positions
        self.empty, self.merge = reduction.empty, reduction.merge

    def wants(self, positions: Positions) -> bool:
        return self.reduction.wants(self.positions[positions])

    def of(self, piece: Piece) -> State:
        return self.reduction.of(piece._replace(positions=self.positions[piece.positions]))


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
