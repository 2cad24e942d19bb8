"""A fitted transform, as a value."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._core.events import Event
from .._core.groups import Groups
from .._core.labels import Label
from .._core.parameters import Formula, Parameters
from .._core.pieces import Piece
from .._core.types import ALL, Flags, Positions
from .._kernels import bindings
from .outcome import Outcome


class Transform(NamedTuple):
    """Parameters and their formula. It is immutable, and it pickles, so Dask can send it."""

    parameters: Parameters
    formula: Formula
    on_training_data: bool = False  # whether the same call has just fitted it to that data
    groups: Groups | None = None  # those of the parameters, which may end with the pooled ones
    pools_unseen: bool = False  # whether those serve an unseen label, or it is an error

    def take(self, positions: Positions) -> "Transform":
        return self._replace(parameters=self.parameters.take(positions))

    def inverted(self) -> "Transform":
        return self._replace(formula=self.formula.inverted(), on_training_data=False)

    def for_groups(self, labels: Sequence[Label], positions: Positions = ALL) -> "Transform":
        """With just these groups in this order, and some of the features. It raises for a label
        that it cannot serve."""
        assert self.groups is not None
        places = self.groups.places_of(labels, pooled=self.pools_unseen)
        own = self.parameters.of_groups(places, positions)
        return self._replace(parameters=own, groups=Groups(labels), pools_unseen=False)

    def apply(self, piece: Piece, out: Any, outcome: Outcome | None = None) -> Flags | None:
        """Write the piece's result to `out`, and return the events of its features.

        Pass the `outcome` if this write completes the user's `out`: the job then marks it.
        """
        if (labels := piece.examples.labels) is None:
            table = self.parameters.take(piece.positions).table
        else:
            table = self.for_groups(labels.groups, piece.positions).parameters.table
        events = bindings.transform(piece, table, self.formula, out=out, outcome=outcome)
        if events is not None and self.on_training_data:  # the fit has reported these
            events[Event.HELD_INFINITY] = False
        return events
