"""Binding of the jobs that divide each row by its norm."""

from typing import Any

import numpy as np

from .._core.types import Array, Table
from .jobs.norms import DenseNormJob, NormJob, SparseNormJob
from .threads import get_num_threads


def normalize_rows(
    X: Array, norm: str, *, out: Array | None, starts: Array | None = None, trusted: bool = False
) -> Table | None:
    """The norms; or None, with X unchanged, if a value is not finite. Data that is `trusted` to be
    finite may be read only once. With `starts`, X and `out` are a sparse matrix's stored values."""
    options: dict[str, Any] = {"norm": norm, "threads": get_num_threads}
    options["eager"] = trusted or out is not X
    job: NormJob
    if starts is None:
        # scikit-learn takes a dense row with a norm under ten epsilons for rounding noise.
        job = DenseNormJob(X, out=out, least_norm=10 * np.finfo(X.dtype).eps, **options)
    else:
        row = X[None]
        target = row if out is X else None if out is None else out[None]
        job = SparseNormJob(row, starts=starts, out=target, **options)
    job.run()
    return job.norms if job.finite or (trusted and job.fused) else None
