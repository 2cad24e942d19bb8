"""Binding of the jobs that divide each row by its norm."""

from .._core.types import Array, Table
from .jobs.norms import DenseNormJob, NormJob, SparseNormJob
from .threads import get_num_threads


def normalize_rows(
    X: Array, norm: str, *, out: Array | None, starts: Array | None = None
) -> Table | None:
    """The norms; or None, with nothing written, if a value is not finite. With `starts`, X and
    `out` are the stored values of a sparse matrix."""
    job: NormJob
    if starts is None:
        job = DenseNormJob(X, out=out, norm=norm, threads=get_num_threads)
    else:
        row = X[None]
        target = row if out is X else None if out is None else out[None]
        job = SparseNormJob(row, starts=starts, out=target, norm=norm, threads=get_num_threads)
    job.run()
    return job.norms if job.finite else None
