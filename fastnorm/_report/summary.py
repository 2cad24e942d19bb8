"""`report`, which says whether data needs scaling and whether it has drifted since training."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._api.docstrings import documented
from .._api.grouped_stats import GroupedStats
from .._api.plain_stats import Stats
from .._api.type_hints import ColumnNames, Dim
from .._core.display import html_table, number_text, printable
from .._core.features import Axis
from .._core.optional import require
from .._core.text import Names, listed
from .._core.types import Array
from .._inputs.kinds import Kind, is_table, kind_of
from .._scaling.parameters import FitSpec
from .._sources.opening import open_source
from .._sources.source import ReadOptions
from .drift import Drift, compare

MAX_ROWS = 20  # in the table
MAX_NAMED = 5  # features in one remark
RATIO_MAY_HELP = 3  # of the largest standard deviation to the smallest
RATIO_NEEDS_SCALING = 10
FAR_FROM_ZERO = 20  # standard deviations


@documented
def report(
    X: Any,
    *,
    axis: Axis = 0,
    dim: Dim = None,
    reference: Stats | None = None,
    where: Any = None,
    columns: ColumnNames = None,
    progress: bool = False,
) -> "Report":
    """Say whether data, or its `Stats`, needs scaling, and whether it has drifted since training.

    Of a frame it takes the numeric columns, unless `columns` or `reference` names others.

    Parameters
    ----------
    $X $axis $dim
    reference : Stats, optional
        The training statistics to compare with.
    $where $columns $progress

    Returns
    -------
    Report

    Examples
    --------
    >>> fastnorm.report([[1, 100], [3, 300]]).scale_ratio
    100.0
    """
    if reference is not None and not isinstance(reference, Stats):
        raise TypeError(
            f"reference must be a Stats, got {type(reference).__name__}: pass stats(X_train)"
        )
    if isinstance(X, GroupedStats):
        raise TypeError("a report is of one group or of all: pass X[label], or X.pooled")
    if isinstance(X, Stats):
        X._check_arguments(axis, dim, where=where, columns=columns)
        return Report(X, reference)
    if columns is None and reference is not None and is_table(X):
        columns = reference.feature_names
    dims = reference and reference._features.dims
    if dim is None and dims and kind_of(X) is Kind.XARRAY:
        dim = [name for name in X.dims if str(name) not in dims.features] or dims.examples
    options = ReadOptions(
        axis, dim, where=where, columns=columns, progress=progress, only_numeric=True
    )
    source = open_source(X, options, any_unit=reference is None)
    return Report(Stats._measured(source), reference, source.non_numeric)


class Report:
    """The result of `fastnorm.report`. Print it, show it in a notebook, or `plot()` it."""

    def __init__(self, stats: Stats, reference: Stats | None, non_numeric: Names = ()) -> None:
        """Do not call this directly: use `fastnorm.report`."""
        self._stats, self._features = stats, stats._features
        self._non_numeric = non_numeric
        self._std = stats.std().ravel()
        self._drift = None if reference is None else compare(stats, reference)

    def __getstate__(self) -> dict[str, Any]:
        drift = tuple(self._drift) if self._drift else None
        return {"_stats": self._stats, "_drift": drift, "_non_numeric": self._non_numeric}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Report.__init__(self, state["_stats"], None, state.get("_non_numeric", ()))
        self._drift = Drift(*state["_drift"]) if state["_drift"] else None

    @property
    def stats(self) -> Stats:
        """The statistics behind the report."""
        return self._stats

    @property
    def scale_ratio(self) -> float:
        """The ratio of the largest standard deviation to the smallest; 1 if no feature varies.

        Features that are constant, or vary only by rounding, are left out.
        """
        spreads = self._std[self._by_spread].tolist()
        return float(max(spreads) / min(spreads)) if spreads else 1.0

    @property
    def constant(self) -> NDArray[np.bool_]:
        """A mask of the features that have one value throughout, or no valid values."""
        return np.logical_not(self._std > 0).reshape(self._features.shape)

    @property
    def mean_shift(self) -> NDArray[np.float64] | None:
        """How far each mean has moved, in the reference's standard deviations."""
        return self._drift.mean_shift.reshape(self._features.shape) if self._drift else None

    @property
    def std_ratio(self) -> NDArray[np.float64] | None:
        """Each standard deviation divided by the reference's."""
        return self._drift.std_ratio.reshape(self._features.shape) if self._drift else None

    def _name(self, feature: int) -> str:
        return printable(self._features.label(feature))

    def _names(self, features: Array) -> str:
        return listed(features, self._name, MAX_NAMED)

    @cached_property
    def _only_rounding(self) -> Array:
        """A mask of the features whose spread is so small that a fit treats them as constant."""
        is_constant_in_fit: Array = self._stats._moments.fit(FitSpec()).constant
        return is_constant_in_fit & (self._std > 0)

    @cached_property
    def _by_spread(self) -> Array:
        """The features that vary, narrowest first."""
        varying = np.flatnonzero((self._std > 0) & ~self._only_rounding)
        return varying[np.argsort(self._std[varying], kind="stable")]

    @cached_property
    def _rows(self) -> list[int]:
        """The features to show: all of them, or if there are many, the extremes of each kind."""
        if self._features.size <= MAX_ROWS:
            return list(range(self._features.size))
        chosen = list(np.flatnonzero(self.constant)[:2])
        if self._stats.missing.any():
            chosen.append(self._stats.missing.argmax())
        if self._drift:
            chosen.extend(self._drift.large[:MAX_NAMED])
        per_end = (MAX_ROWS - len(chosen)) // 2
        chosen += [*self._by_spread[:per_end], *self._by_spread[-per_end:]]
        return sorted({int(feature) for feature in chosen})

    def _table(self) -> list[list[str]]:
        headings = ("count", "missing", "min", "max", "mean")
        columns = {name: getattr(self._stats, name) for name in headings} | {"std": self._std}
        if self._drift:
            columns |= {"mean shift": self._drift.mean_shift, "std ratio": self._drift.std_ratio}
        rows = [["feature", *columns]]
        for i in self._rows:
            rows.append(
                [self._name(i), *(number_text(column.flat[i]) for column in columns.values())]
            )
        return rows

    def _title(self) -> str:
        size, rows = self._features.size, len(self._rows)
        title = f"{self._stats._examples:,} examples, {size:,} feature{'s' if size > 1 else ''}"
        return title if rows == size else f"{title} (showing the {rows} most extreme)"

    def _remarks(self) -> list[str]:
        remarks = []
        if self._non_numeric:
            names = listed(self._non_numeric, printable, MAX_NAMED)
            remarks.append(f"Not numeric, and so left out: {names}.")
        for remark, mask in (
            ("Constant or empty, so they can be dropped", self.constant),
            ("Varies only by rounding, so a scaler treats it as constant", self._only_rounding),
        ):
            if mask.any():
                remarks.append(f"{remark}: {self._names(np.flatnonzero(mask))}.")
        if self._drift:
            drifted = self._drift.large
            remarks += [self._describe_drift(self._drift, i) for i in drifted[:MAX_NAMED]]
            if len(drifted) > MAX_NAMED:
                remarks.append(f"So have {len(drifted) - MAX_NAMED:,} more features.")
        return [*remarks, self._advice()]

    def _describe_drift(self, drift: Drift, i: int) -> str:
        changed = f"{self._name(i)} has changed since training"
        shift, ratio = drift.mean_shift[i], drift.std_ratio[i]
        if np.isnan(self._std[i]):
            return f"{changed}: it has no valid values."
        if np.isinf(shift) or np.isinf(ratio):
            return f"{changed}, where it was constant."
        return (
            f"{changed}: its mean moved by {shift:+.3g} standard deviations and its spread is "
            f"{ratio:.3g} times as wide. Check its unit and source."
        )

    def _advice(self) -> str:
        order, ratio = self._by_spread, self.scale_ratio
        if not order.size:
            return "No feature varies, so there is nothing to scale."
        contrast = (
            f"the widest, {self._name(order[-1])}, spreads {number_text(ratio, 3)} times as far as "
            f"the narrowest, {self._name(order[0])}"
        )
        if ratio >= RATIO_NEEDS_SCALING:
            return (
                f"These features need scaling: {contrast}. Models that use distances, gradients "
                "or penalties would all but ignore the narrow ones."
            )
        far = order[abs(self._stats.mean.ravel()[order]) / FAR_FROM_ZERO > self._std[order]]
        if far.size:
            return (
                "The spreads are comparable, but some features lie far from zero "
                f"({self._names(far)}): standardizing will help gradient descent."
            )
        if ratio >= RATIO_MAY_HELP:
            return f"Scaling may help: {contrast}."
        return "These features hardly need scaling: their spreads are already alike."

    def __str__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in table
        ]
        return "\n".join([self._title(), "", *lines, "", *self._remarks()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return html_table(self._title(), self._table(), self._remarks())

    def plot(self) -> Any:
        """Return a matplotlib figure of the features' ranges, before and after standardizing."""
        plt = require("matplotlib.pyplot", "plot", "report.plot()")
        figure = plt.figure(figsize=(9, 1.6 + 0.3 * len(self._rows)), layout="constrained")
        before, after = figure.subplots(1, 2, sharey=True)
        columns = (self._stats.min, self._stats.mean, self._stats.max, self._std)
        low, mean, high, std = (column.ravel()[self._rows] for column in columns)
        y = np.arange(len(self._rows))
        for axes, heading, center, scale in (
            (before, "Before scaling", 0, 1),
            (after, "After standardizing", mean, np.where(std > 0, std, 1)),
        ):
            start, middle, end = (np.array([low, mean, high]) - center) / scale
            band = (middle - std / scale, middle + std / scale)
            axes.hlines(y, start, end, color="C0", linewidth=1.5, label="minimum to maximum")
            axes.hlines(y, *band, color="C0", linewidth=7, alpha=0.4, label="mean ± std")
            axes.plot(middle, y, "|", color="black")
            axes.set_title(heading)
            axes.grid(axis="x", alpha=0.3)
        before.set_yticks(y, [self._name(i) for i in self._rows], parse_math=False, usetex=False)
        before.set_ylim(len(y) - 0.5, -0.5)
        figure.suptitle(self._title())
        figure.legend(*after.get_legend_handles_labels(), loc="outside lower center", ncols=2)
        return figure
