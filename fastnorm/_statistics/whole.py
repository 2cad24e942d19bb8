"""Statistics that do not merge over examples, for pieces that each have all of them."""

from collections.abc import Callable
from typing import Any, TypeVar

from .._core.pieces import Piece, Reduction
from .._core.types import Positions

Result = TypeVar("Result")


class WholeFeatures(Reduction[list[tuple[Positions, Result]]]):
    """Lists what `work` makes of each piece, with the positions of its features."""

    def __init__(self, work: Callable[[Piece], Result]) -> None:
        self.work = work

    def empty(self) -> list[tuple[Positions, Result]]:
        return []

    def of(self, piece: Piece) -> list[tuple[Positions, Result]]:
        return [(piece.positions, self.work(piece))]

    def merge(self, a: list[Any], b: list[Any]) -> list[Any]:
        a += b
        return a
