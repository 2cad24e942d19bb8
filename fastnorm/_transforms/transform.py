"""A fitted transform, as a value."""

from typing import Any, NamedTuple

from .._core.parameters import Formula, Parameters
from .._core.pieces import Piece
from .._core.types import Flags, Positions
from .._kernels import bindings
from .outcome import Outcome, worth_reporting


class Transform(NamedTuple):
    """Parameters and their formula. It is immutable, and it pickles, so Dask can send it."""

    parameters: Parameters
    formula: Formula
    on_training_data: bool = False  # whether the same call has just fitted it to that data

    def take(self, positions: Positions) -> "Transform":
        return self._replace(parameters=self.parameters.take(positions))

    def inverted(self) -> "Transform":
        return Transform(self.parameters, self.formula.inverted())

    def apply(self, piece: Piece, out: Any, outcome: Outcome | None = None) -> Flags | None:
        """Write the piece's result to `out`, and return the events of its features.

        Pass the `outcome` if this write completes the user's `out`: the job then marks it.
        """
        table, constant, _ = self.parameters.take(piece.positions)
        events = bindings.transform(
            piece, table, self.formula, out=out, constant=constant, outcome=outcome
        )
        return worth_reporting(events, constant, on_training_data=self.on_training_data)
