"""Bindings of the jobs for the power and quantile transforms. They take tables of floats."""

from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array, Flags, Table
from .._kernels.sklearn.columns import ColumnJob
from .._kernels.sklearn.sklearn_jobs import (
    DenseNormJob,
    NormJob,
    PowerFitJob,
    PowerJob,
    RankJob,
    SortJob,
    SparseNormJob,
)
from .._kernels.threads import get_num_threads
from .._scaling.moments import Moments

LONG_COLUMN = 2**20  # values; Ctrl-C must be heard while a longer one is fitted

# What a row of `curves_of` holds for each sign, as in src/sklearn/curves.pxd.
SIDE = (
    *("reference", "base", "per_base", "log_base", "power", "per_power"),
    *("gain", "per_gain", "shift"),
)


class PowerFit(IntEnum):
    """The rows of a fit, as in src/sklearn/power_fit.pxi."""

    LAMBDA = 0
    REFERENCE = 1
    CENTER = 2
    SCALE = 3
    BEST = 4


class PowerLimits(NamedTuple):
    """What the bounds on λ depend on."""

    finfo: "np.finfo[Any]"  # of the type in which the transform must not overflow
    standardized: bool = True
    as_scipy: bool = True  # or else Yeo-Johnson may go as far as the numbers allow


def _fitted_table(job: ColumnJob, rows: int) -> Table:
    """A job hears Ctrl-C only between columns. So with long ones it runs on another thread, and
    this one listens."""
    if rows <= LONG_COLUMN:
        job.run()
        return job.table
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(job.run).result()
        finally:
            job.stop()
    return job.table


def fit_powers(
    X: Array, found: Moments, limits: PowerLimits, *, offset: float, skipped: Flags
) -> Table:
    """The skipped features' columns are left unset."""
    job = PowerFitJob(
        X,
        offset=offset,
        lows=found.min,
        highs=found.max,
        skipped=skipped,
        limits=limits,
        threads=get_num_threads,
    )
    return _fitted_table(job, len(X))


def map_powers(X: Array, curves: Table, *, out: Array, inverse: bool) -> Flags | None:
    job = PowerJob(X, out=out, curves=curves, inverse=inverse, threads=get_num_threads)
    job.run()
    return job.results.events


def sorted_quantiles(X: Array, fractions: Table, rows: Array | None, interpolates: bool) -> Table:
    """With a row for each fraction, and each feature's quantiles adjacent in memory."""
    job = SortJob(
        X, rows=rows, fractions=fractions, interpolates=interpolates, threads=get_num_threads
    )
    return _fitted_table(job, len(X if rows is None else rows)).T


def map_ranks(
    X: Array, quantiles: Array, references: Array, *, out: Array, normal: bool, inverse: bool
) -> Flags | None:
    job = RankJob(
        X,
        out=out,
        quantiles=np.require(quantiles.T, np.float64, ["C", "A"]),
        references=np.require(references, np.float64, ["C", "A"]),
        normal=normal,
        inverse=inverse,
        threads=get_num_threads,
    )
    job.run()
    return job.results.events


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
