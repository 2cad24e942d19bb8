"""The one door to the kernels. Its callers have checked their arguments.

Per-feature results are tables: a column per feature, in C order, and a row per quantity.
A job needs an array that is not empty, and does nothing until it is run.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from enum import IntEnum

from . import _simd  # noqa: F401
from ._kernels.jobs import job as _job
from ._kernels.jobs import measure as _measure
from ._kernels.jobs import robust, tables
from ._kernels.jobs import transform as _transform
from ._threads import get_num_threads

Job = Ledger = Measure = Any
Row = IntEnum(
    "Row",
    "COUNT WEIGHT WEIGHT_REST MEAN MEAN_REST M2 M2_REST M2_EXPONENT LOW HIGH "
    "POSITIVE_INFINITIES NEGATIVE_INFINITIES ROUNDING_LOW ROUNDING_HIGH ROWS",
    start=0,
)
Method = IntEnum("Method", "STANDARD MINMAX MAXABS ROBUST", start=0)
Parameter = IntEnum("Parameter", "CENTER REMAINDER SCALE PARAMETERS", start=0)
Event = IntEnum("Event", "HELD_INFINITY OVERFLOWED ROUNDED UNFIT EVENTS", start=0)

Array: TypeAlias = NDArray[Any]
Table: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Axes: TypeAlias = tuple[int, ...]
Shape: TypeAlias = tuple[int, ...]


class Values(NamedTuple):
    """An array in memory, and its mask of the same shape."""

    data: Array
    mask: Array | None = None

    def part(self, index: tuple[slice, ...]) -> "Values":
        where: Any = (*index, ...)  # the ellipsis keeps a 0-d array an array
        return Values(self.data[where], None if self.mask is None else self.mask[where])


class Recipe(NamedTuple):
    """How statistics become a center and a scale."""

    method: int
    ddof: float = 0.0
    epsilon: float = 0.0
    low_percent: float = 25.0
    high_percent: float = 75.0


class Formula(NamedTuple):
    """How a center and a scale are applied; see Formula in formula.pxi."""

    inverse: bool = False
    low: float = 0.0
    high: float = 1.0
    least: float = -math.inf
    most: float = math.inf
    literal: bool = False


class Fitted(NamedTuple):
    parameters: Table
    constant: Flags
    events: Flags | None


PLAIN = Formula()


def feature_shape(shape: Shape, axes: Axes) -> Shape:
    return tuple([size for axis, size in enumerate(shape) if axis not in axes])


def kept_shape(shape: Shape, axes: Axes) -> Shape:
    return tuple([1 if axis in axes else size for axis, size in enumerate(shape)])


def example_shape(shape: Shape, axes: Axes) -> Shape:
    return tuple([shape[axis] for axis in axes])


def parameter_table(center: Any, scale: Any, remainder: Any = 0.0) -> Table:
    rows = np.broadcast_arrays(center, remainder, scale)
    return np.array([row.ravel() for row in rows], np.float64)


def fitted_from(ledger: "Ledger") -> Fitted:
    return Fitted(ledger.parameters, ledger.constant, ledger.events)


def either(a: Flags | None, b: Flags | None) -> Flags | None:
    return b if a is None else a if b is None else a | b


def _bits(axes: Axes) -> int:
    return sum([1 << axis for axis in axes])


def _readable(table: Table) -> Table:
    """The kernels need an aligned table, which one from a Dask worker may not be."""
    return table if table.flags.aligned and table.flags.c_contiguous else table.copy()


def _spread_over(weights: Array | None, shape: Shape, axes: Axes) -> Array | None:
    if weights is None:
        return None
    index = tuple(slice(None) if axis in axes else None for axis in range(len(shape)))
    return np.broadcast_to(weights[index], shape)


def measure_job(
    values: Values,
    axes: Axes,
    weights: Array | None = None,
    moments: bool = True,
    extremes: bool = True,
    threads: int | None = None,
) -> "Measure":
    weights, threads = _spread_over(weights, values.data.shape, axes), threads or get_num_threads()
    return _measure.TableJob(*values, weights, _bits(axes), moments, extremes, lambda: threads)


def measure(
    values: Values,
    axes: Axes,
    weights: Array | None = None,
    *,
    moments: bool = True,
    extremes: bool = True,
    threads: int | None = None,
) -> Table:
    """A table of moments (see Row). The rows that were not asked for hold nothing of use."""
    if values.data.size == 0:
        return empty_table(math.prod(feature_shape(values.data.shape, axes)))
    job = measure_job(values, axes, weights, moments, extremes, threads)
    job.run()
    return job.table


def fit_job(
    values: Values,
    axes: Axes,
    recipe: Recipe,
    weights: Array | None = None,
    out: Array | None = None,
    formula: Formula = PLAIN,
    threads: int | None = None,
) -> "Job":
    """A job that fits and, given `out`, transforms too. "robust" takes no weights or `out`."""
    shape, threads = values.data.shape, threads or get_num_threads()
    if recipe.method == Method.ROBUST:
        features = math.prod(feature_shape(shape, axes))
        return robust.RobustJob(*values, _bits(axes), recipe, features, lambda: threads)
    weights = _spread_over(weights, shape, axes)
    return _measure.FitJob(*values, weights, _bits(axes), recipe, out, formula, lambda: threads)


def fit(
    values: Values,
    axes: Axes,
    recipe: Recipe,
    weights: Array | None = None,
    threads: int | None = None,
) -> Fitted:
    job = fit_job(values, axes, recipe, weights, threads=threads)
    job.run()
    return fitted_from(job.results)


def transform_job(
    values: Values,
    axes: Axes,
    parameters: Table,
    formula: Formula,
    out: Array,
    threads: int | None = None,
) -> "Job":
    parameters, threads = _readable(parameters), threads or get_num_threads()
    return _transform.TransformJob(*values, _bits(axes), out, parameters, formula, lambda: threads)


def transform(
    values: Values,
    axes: Axes,
    parameters: Table,
    formula: Formula,
    out: Array,
    threads: int | None = None,
) -> Flags | None:
    """Write the result to `out` and return the table of events, if there were any."""
    if out.size == 0:
        return None
    job = transform_job(values, axes, parameters, formula, out, threads)
    job.run()
    return job.results.events


def run_side_by_side(jobs: "Sequence[Job]") -> None:
    _job.run_side_by_side(list(jobs), get_num_threads())


def empty_table(features: int) -> Table:
    return tables.empty_table(features)


def merge(a: Table, b: Table) -> Table:
    return tables.merge_tables(_readable(a), _readable(b))


def spreads(table: Table, ddof: float = 0.0, *, root: bool) -> Table:
    return tables.spreads(_readable(table), ddof, root)


def fit_table(table: Table, recipe: Recipe) -> Fitted:
    return fitted_from(tables.fit_table(_readable(table), recipe))


def unmasked_counts(values: Values, axes: Axes) -> Any:
    """How many entries each feature has that are not masked, usable or not."""
    examples = math.prod(example_shape(values.data.shape, axes))
    return examples if values.mask is None else examples - values.mask.sum(axes).ravel()


def infinities(table: Table) -> Table:
    count: Table = table[Row.POSITIVE_INFINITIES] + table[Row.NEGATIVE_INFINITIES]
    return count
