"""The short cut of fitting and transforming in one job, which maps each tile while the fit still
has it in cache. It needs pieces that each have all examples of their features."""

from .._core.parameters import FitSpec, Formula, Parameters
from .._core.pieces import Piece
from .._core.types import Array, Flags, Positions
from .._kernels.bindings import FitJob
from .outcome import Outcome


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
