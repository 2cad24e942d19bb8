"""Applies parameters to a piece, or fits and applies them in one job."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from .._core.events import Event
from .._core.outcome import Outcome
from .._core.pieces import Compressed, Piece
from .._core.types import ALL, Array, Flags, Positions, Table
from .._kernels.scaling.scaling_jobs import FitJob, TransformJob
from .._kernels.sparse.sparse_jobs import SparseTransformJob
from .parameters import FitSpec, Formula, Parameters


class PieceTransform:
    """A writer applies one to each piece: a fitted transform, a fused fit or a moving window."""

    keeps_missing: bool = True  # Whether a missing value always has a missing result.
    makes_nulls: ClassVar[bool] = False  # Whether a valid value may have a missing result.

    def apply(self, piece: Piece, out: Any, outcome: Outcome | None = None) -> Flags | None:
        """Write the piece's result to `out`, and return the events of its features.

        Pass the `outcome` if this write completes the user's `out`, and the job will mark it.
        """
        raise NotImplementedError

    def new_nulls(self, piece: Piece, out: Array) -> Flags:
        """Flag the results in `out` that a frame is to hold as nulls, if it `makes_nulls`."""
        raise NotImplementedError

    def apply_and_flag(self, piece: Piece, out: Array, nulls: Flags | None) -> Flags | None:
        """Apply the transform, and write its `new_nulls` to `nulls` unless that is None."""
        events = self.apply(piece, out)
        if nulls is not None:
            nulls[...] = self.new_nulls(piece, out)
        return events


@dataclass(frozen=True)
class Transform(PieceTransform):
    """Parameters and their formula. It is immutable, and it pickles, so Dask can send it."""

    parameters: Parameters
    formula: Formula
    on_training_data: bool = False  # Whether the same call has just fitted it to that data.
    groups: Any = None  # Only a `GroupedTransform` has any.

    def take(self, positions: Positions) -> Self:
        """Return the transform of some of the features."""
        if positions is ALL:
            return self
        return replace(self, parameters=self.parameters.take(positions))

    def for_groups(self, labels: Any, positions: Positions = ALL) -> Self:
        """Return the transform of some of the groups and features."""
        return self.take(positions)

    def apply(self, piece: Piece, out: Any, outcome: Outcome | None = None) -> Flags | None:
        table = self.parameters.take(piece.positions).table
        return self.new_events(
            transform_piece(piece, table, self.formula, out=out, outcome=outcome)
        )

    def new_events(self, events: Flags | None) -> Flags | None:
        """Drop the events that the fit has already reported."""
        if events is not None and self.on_training_data:
            events[Event.HAS_INFINITY] = False
        return events


def transform_piece(
    piece: Piece, table: Table, formula: Formula, *, out: Any, outcome: Outcome | None = None
) -> Flags | None:
    """Apply a table of parameters to a sparse piece, or to a dense one without groups."""
    job: SparseTransformJob | TransformJob
    if isinstance(piece.values, Compressed):
        job = SparseTransformJob(piece.without_runs(), parameters=table, formula=formula, out=out)
    elif out.size == 0:
        return None
    else:
        job = TransformJob(piece, parameters=table, formula=formula, out=out)
    job.run(outcome)
    return job.results.events


class FusedFit(PieceTransform):
    """Fits each piece in the job that transforms it, so each tile is still in cache for that.

    Each piece must have all examples of its features.
    """

    def __init__(self, spec: FitSpec, formula: Formula, keep: bool) -> None:
        self.spec, self.formula, self.keep = spec, formula, keep
        self.parts: list[tuple[Positions, Parameters]] = []

    def apply(self, piece: Piece, out: Array, outcome: Outcome | None = None) -> Flags | None:
        job = FitJob(piece, spec=self.spec, out=out, formula=self.formula, keep=self.keep)
        results = job.results
        # The tables are noted before the job fills them, so that Ctrl-C cannot lose them.
        if results.parameters is not None and results.constant is not None:
            self.parts.append((piece.positions, Parameters(results.parameters, results.constant)))
        job.run(outcome)
        return results.events

    @property
    def parameters(self) -> Parameters | None:
        """Return the parameters once all pieces are done. Without `keep`, there may be none."""
        return Parameters.joined(self.parts) if self.parts else None


def fit_piece(spec: FitSpec, piece: Piece) -> Parameters:
    """Fit a piece that has all examples, without a table of moments.

    Where features are short, such a table would be larger than the data.
    """
    job = FitJob(piece, spec=spec)
    job.run()
    return Parameters(*job.results.tables())
