"""A fitted transform, as a value."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._core.events import Event
from .._core.pieces import Compressed, Piece
from .._core.types import ALL, Array, Flags, Positions, Table
from .._groups.known_groups import Groups
from .._groups.label_types import Label
from .._kernels.groups.group_jobs import GroupTransformJob, RunTransformJob
from .._kernels.runtime.job import Job
from .._kernels.scaling.scaling_jobs import FitJob, TransformJob
from .._kernels.sparse.sparse_jobs import SparseTransformJob
from .outcome import Outcome
from .parameters import FitSpec, Formula, Parameters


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
        events = transform_piece(piece, table, self.formula, out=out, outcome=outcome)
        if events is not None and self.on_training_data:  # the fit has reported these
            events[Event.HAS_INFINITY] = False
        return events


class FusedFit:
    """Takes the place of a `Transform`, and fits each piece as it is applied to it."""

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
        """Once all pieces are done. Without `keep`, there may be none."""
        return Parameters.joined(self.parts) if self.parts else None


def fit_piece(spec: FitSpec, piece: Piece) -> Parameters:
    """The same job without the transform. It needs no table of moments, which is larger than
    the data where features are short."""
    job = FitJob(piece, spec=spec)
    job.run()
    return Parameters(*job.results.tables())


def transform_piece(
    piece: Piece, table: Table, formula: Formula, *, out: Any, outcome: Any = None
) -> Flags | None:
    """Write the result to `out`, mark the `outcome` as written, and return any events."""
    job: Job | None
    if isinstance(piece.values, Compressed):
        piece = piece.without_runs()
        job = SparseTransformJob(piece, parameters=table, formula=formula, out=out)
    elif out.size == 0:
        return None
    elif piece.examples.labels is None:
        job = TransformJob(piece, parameters=table, formula=formula, out=out)
    elif (job := _run_transform(piece, table, formula, out)) is None:
        job = GroupTransformJob(piece.without_runs(), parameters=table, formula=formula, out=out)
    job.run(outcome)
    return job.results.events


def _run_transform(piece: Piece, table: Table, formula: Formula, out: Array) -> Job | None:
    """The job that goes run by run, if it can do this work."""
    if piece.examples.labels.starts is None or piece.values.mask is not None:
        return None
    job = RunTransformJob(piece, parameters=table, formula=formula, out=out)
    return job if job.in_order else None
