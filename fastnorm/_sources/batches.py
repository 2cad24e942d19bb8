"""An iterable of batches, each a source of its own. It is read once, and takes no results."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from itertools import chain
from typing import Any, Generic

import numpy as np

from .._core.pieces import Piece, Reduction, State
from .._core.progress import progress_bar
from .._core.types import ALL, Axes, Positions, Shape
from .._inputs.registry import FRAMES, LAZY_FRAMES, Kind, kind_of
from .base import Source, Writer
from .opening import Request, open_source


class BatchSource(Source):
    def __init__(self, iterable: Iterable[Any], key: Any, request: Request) -> None:
        is_array = hasattr(iterable, "shape") and hasattr(iterable, "dtype")
        if is_array or kind_of(iterable) in {*FRAMES, *LAZY_FRAMES, Kind.SPARK}:
            raise TypeError("expected an iterable of batches, got one array or frame: use stats(X)")
        if isinstance(request.columns, Iterator):  # every batch needs them
            request = request._replace(columns=list(request.columns))
        self.key, self.request, self.seen = key, request._replace(progress=False), 0
        self.from_loader = kind_of(iterable) is Kind.LOADER and _collates(iterable)
        try:
            self.total = len(iterable) if isinstance(iterable, Sized) else None
        except TypeError:  # a loader of a stream
            self.total = None
        batches = self._numbered(iterable)
        if (first := next(batches, None)) is None:
            raise ValueError("got no batches: the iterable is empty, or was already used up")
        with _naming(first[0]):
            source = open_source(first[1], self.request)
        self.batches = chain(iter([first]), batches)
        self.bind(source.features, source.examples, request.progress)

    def _numbered(self, iterable: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        for position, batch in enumerate(iterable):
            if not isinstance(batch, list | tuple) or batch:  # an empty list has no features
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
        """Whether a list or tuple has parts such as (x, y). Rows would be alike and flat."""
        if not isinstance(batch, list | tuple):
            return False
        forms = {
            (tuple(part.shape), part.dtype if kind_of(part) is Kind.TENSOR else None)
            for part in batch
            if hasattr(part, "shape")
        }
        unlike = len(batch) <= 3 and len(forms) > 1
        return self.from_loader or unlike or any(len(shape) > 1 for shape, _ in forms)

    def example_shape(self, axes: Axes) -> Shape:
        return (self.seen,)

    def reduce(self, reduction: Reduction[State]) -> State:
        total, done = reduction.empty(), 0
        with progress_bar(self.progress, "statistics", self.total, unit="batch") as advance:
            for position, batch in self.batches:
                with _naming(position):
                    source = open_source(batch, self.request)
                    order = self.features.order_in(source.features)
                    own = reduction if order is ALL else _Reordered(reduction, order)
                    total = reduction.merge(total, source.reduce(own))
                self.seen += source.example_count
                advance(position + 1 - done)
                done = position + 1
        return total

    def writer(self, out: Any, dtype: Any) -> Writer:
        raise TypeError("batches are read once: transform each one as it comes")


class _Reordered(Generic[State]):
    """For a batch that has the features in another order."""

    def __init__(self, reduction: Reduction[State], order: Any) -> None:
        self.reduction, self.positions = reduction, np.argsort(order)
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
