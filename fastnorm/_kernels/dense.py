"""The one door to the jobs. Its callers have checked their arguments."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from .._core.options import FitSpec
from .._core.types import PLAIN, Array, Axes, Fitted, Flags, Formula, Shape, Table, Threads, Values
from .._core.types import feature_shape as _feature_shape
from .jobs import dlpack
from .jobs.job import jobs_run as jobs_run
from .jobs.measure import FitJob, TableJob
from .jobs.measure import updated_table as updated_table
from .jobs.transform import Transformer as Transformer
from .jobs.transform import TransformJob
from .jobs.transform import apply_literally as apply_literally
from .moments import Moments
from .threads import get_num_threads

BFLOAT16, view_dlpack = dlpack.BFLOAT16, dlpack.view


class Receipt:
    """Tells whether a job wrote its result, even if Ctrl-C came just as it returned."""

    _job: Any = None

    @property
    def finished(self) -> bool:
        return self._job is not None and self._job.finished

    @property
    def fitted(self) -> Fitted | None:
        found = self._job.results.tables()
        return None if found[0] is None else Fitted._make(found)


@cache
def axis_bits(axes: Axes) -> int:
    return sum(1 << axis for axis in axes)


def spread_over(per_example: Array | None, shape: Shape, axes: Axes) -> Array | None:
    if per_example is None:
        return None
    index = tuple(slice(None) if axis in axes else None for axis in range(len(shape)))
    return np.broadcast_to(per_example[index], shape)


def measure(
    values: Values,
    axes: Axes,
    weights: Array | None = None,
    sums: bool = True,
    extremes: bool = True,
    threads: Threads = get_num_threads,
) -> Moments:
    data, mask = values
    if data.size == 0:
        return Moments.of(math.prod(_feature_shape(data.shape, axes)))
    if weights is not None:
        weights = spread_over(weights, data.shape, axes)
    job = TableJob(data, mask, weights, axis_bits(axes), sums, extremes, threads)
    job.run()
    return Moments(job.table)


def fit(
    values: Values,
    axes: Axes,
    spec: FitSpec,
    weights: Array | None = None,
    threads: Threads = get_num_threads,
    out: Array | None = None,
    formula: Formula = PLAIN,
    keep: bool = True,
    receipt: Receipt | None = None,
) -> Fitted:
    """Fit by moments and, given `out`, transform too. Without `keep`, only events come back."""
    data, mask = values
    if weights is not None:
        weights = spread_over(weights, data.shape, axes)
    job = FitJob(data, mask, weights, axis_bits(axes), spec, out, formula, keep, threads)
    if receipt is not None:
        receipt._job = job
    job.run()
    return tuple.__new__(Fitted, job.results.tables())


def transform(
    values: Values,
    axes: Axes,
    parameters: Table,
    formula: Formula,
    out: Array,
    threads: Threads = get_num_threads,
    receipt: Receipt | None = None,
) -> Flags | None:
    """Write the result to `out` and return the table of events, if there were any."""
    if out.size == 0:
        return None
    return run(TransformJob(*values, axis_bits(axes), out, parameters, formula, threads), receipt)


def run(job: Any, receipt: Receipt | None = None) -> Flags | None:
    if receipt is not None:
        receipt._job = job
    job.run()
    events: Flags | None = job.results.events
    return events


Fit = Callable[[Values, Axes, FitSpec, Array | None, Threads], Fitted]
