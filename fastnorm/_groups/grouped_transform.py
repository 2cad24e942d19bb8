"""Transforms each example by the parameters of its group."""

from dataclasses import dataclass, replace
from typing import Any, Self

from .._core.outcome import Outcome
from .._core.pieces import Compressed, Piece
from .._core.types import ALL, Flags, Positions
from .._kernels.groups.group_jobs import (
    SHORTEST_FOR_RUN_JOBS,
    SHORTEST_RUN,
    GroupTransformJob,
    RunTransformJob,
)
from .._scaling.transform import Transform, transform_piece
from .known_groups import Groups


@dataclass(frozen=True)
class GroupedTransform(Transform):
    """A transform whose parameters have an axis for its `groups`, and then for all examples."""

    pools_unseen: bool = False  # Whether an unseen label gets the pooled parameters, or an error.

    def for_groups(self, labels: Any, positions: Positions = ALL) -> Self:
        """Return the transform of just these groups, in this order. An unseen one may raise."""
        places = self.groups.places_of(labels, pooled=self.pools_unseen)
        parameters = self.parameters.of_groups(places, positions)
        return replace(self, parameters=parameters, groups=Groups(labels), pools_unseen=False)

    def apply(self, piece: Piece, out: Any, outcome: Outcome | None = None) -> Flags | None:
        labels = piece.examples.labels
        places = self.groups.places_of(labels.groups, pooled=self.pools_unseen)
        table = self.parameters.of_groups(places, piece.positions).table
        if isinstance(piece.values, Compressed) or out.size == 0:
            events = transform_piece(piece, table, self.formula, out=out, outcome=outcome)
            return self.new_events(events)

        arguments: dict[str, Any] = {"parameters": table, "formula": self.formula, "out": out}
        job: Any = None
        # Short runs pay only in a single feature, where they spare looking up each value's group.
        is_single = piece.feature_count == 1
        shortest = SHORTEST_RUN if is_single else SHORTEST_FOR_RUN_JOBS
        if labels.has_runs_of(shortest) and piece.values.mask is None:
            job = RunTransformJob(piece, **arguments)
        if job is None or not job.in_order:  # Runs help only if the job meets them in their order.
            job = GroupTransformJob(piece.without_runs(), **arguments)
        job.run(outcome)
        return self.new_events(job.results.events)
