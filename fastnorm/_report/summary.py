"""Whether data needs scaling, and whether it has moved since training."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._api.docstrings import documented
from .._api.grouped_stats import GroupedStats
from .._api.plain_stats import Stats
from .._api.type_hints import Columns, Dim
from .._core.features import Axis
from .._core.types import Array
from .._inputs.kinds import Kind, is_table, kind_of
from .._scaling.parameters import FitSpec
from .._sources.opening import ReadOptions, open_source
from .drift import Drift, compare

MAX_ROWS = 20
MAX_NAMED = 5
LONGEST_NAME = 60
SIMILAR_SPREADS = 3
DIFFERENT_SPREADS = 10
FAR_FROM_ZERO = 20  # standard deviations


@documented
def report(
    X: Any,
    *,
    axis: Axis = 0,
    dim: Dim = None,
    reference: Stats | None = None,
    where: Any = None,
    columns: Columns = None,
    progress: bool = False,
) -> "Report":
    """Say whether data, or its `Stats`, needs scaling, and whether it has moved since training.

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
    how = ReadOptions(axis, dim, where=where, columns=columns, progress=progress)
    source = open_source(X, how, any_unit=reference is None)
    return Report(Stats._measured(source), reference)


class Report:
    """What `fastnorm.report` returns. Print it, show it in a notebook, or `plot()` it."""

    def __init__(self, found: Stats, reference: Stats | None) -> None:
        """Private: call `fastnorm.report`."""
        self._stats, self._features = found, found._features
        self._std = found.std().ravel()
        self._drift = None if reference is None else compare(found, reference)

    def __getstate__(self) -> dict[str, Any]:
        return {"_stats": self._stats, "_drift": self._drift and tuple(self._drift)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Report.__init__(self, state["_stats"], None)
        self._drift = state["_drift"] and Drift(*state["_drift"])

    @property
    def stats(self) -> Stats:
        """The statistics behind the report."""
        return self._stats

    @property
    def scale_ratio(self) -> float:
        """The largest standard deviation over the smallest one; 1 if no feature varies.

        Features that are constant, or vary only by rounding, are left out.
        """
        spreads = self._std[self._by_spread].tolist()
        return float(max(spreads) / min(spreads)) if spreads else 1.0

    @property
    def constant(self) -> NDArray[np.bool_]:
        """The features that carry nothing: one value throughout, or no valid values."""
        return np.logical_not(self._std > 0).reshape(self._features.shape)

    @property
    def mean_shift(self) -> NDArray[np.float64] | None:
        """How far each mean has moved, in the reference's standard deviations."""
        return self._drift and self._drift.mean_shift.reshape(self._features.shape)

    @property
    def std_ratio(self) -> NDArray[np.float64] | None:
        """Each standard deviation over the reference's."""
        return self._drift and self._drift.std_ratio.reshape(self._features.shape)

    def _name(self, feature: int) -> str:
        """Control characters are spelled out, so that a name cannot forge a line or a colour."""
        label = str(self._features.label(feature))
        name = "".join(c if c.isprintable() else repr(c)[1:-1] for c in label)
        return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..."

    def _names(self, features: Array) -> str:
        text = ", ".join(self._name(feature) for feature in features[:MAX_NAMED])
        return text + (f" and {len(features) - MAX_NAMED:,} more" * (len(features) > MAX_NAMED))

    @cached_property
    def _only_rounding(self) -> Array:
        """The features whose spread is so small that a fit takes it for none."""
        found: Array = self._stats._moments.fit(FitSpec()).constant & (self._std > 0)
        return found

    @cached_property
    def _by_spread(self) -> Array:
        """The features that vary, narrowest first."""
        varying = np.flatnonzero((self._std > 0) & ~self._only_rounding)
        return varying[np.argsort(self._std[varying], kind="stable")]

    @cached_property
    def _shown(self) -> list[int]:
        """All features, or if there are many the extremes of each kind."""
        if self._features.size <= MAX_ROWS:
            return list(range(self._features.size))
        missing = self._stats.missing.ravel()
        chosen = [
            *np.flatnonzero(self.constant)[:2],
            *([missing.argmax()] if missing.any() else []),
        ]
        if self._drift:
            chosen += list(self._drift.large[:MAX_NAMED])
        each_end = (MAX_ROWS - len(chosen)) // 2
        chosen += [*self._by_spread[:each_end], *self._by_spread[-each_end:]]
        return sorted({int(feature) for feature in chosen})

    def _table(self) -> list[list[str]]:
        s = self._stats
        columns: dict[str, Any] = {"count": s.count, "missing": s.missing, "min": s.min}
        columns |= {"max": s.max, "mean": s.mean, "std": self._std}
        if self._drift:
            columns |= {"mean shift": self._drift.mean_shift, "std ratio": self._drift.std_ratio}
        rows = [
            [self._name(i), *(_number(column.flat[i]) for column in columns.values())]
            for i in self._shown
        ]
        return [["feature", *columns], *rows]

    def _title(self) -> str:
        size, shown = self._features.size, len(self._shown)
        title = f"{self._stats._examples:,} examples, {size:,} feature{'s' * (size > 1)}"
        return title if shown == size else f"{title} (showing the {shown} most extreme)"

    def _remarks(self) -> list[str]:
        remarks = []
        if (constant := np.flatnonzero(self.constant)).size:
            remarks.append(f"Constant or empty, so they can be dropped: {self._names(constant)}.")
        if (noisy := np.flatnonzero(self._only_rounding)).size:
            remarks.append(
                f"Varies only by rounding, so a scaler takes it for constant: {self._names(noisy)}."
            )
        if self._drift and len(large := self._drift.large):
            remarks += [self._describe_drift(self._drift, i) for i in large[:MAX_NAMED]]
            if len(large) > MAX_NAMED:
                remarks.append(f"So have {len(large) - MAX_NAMED:,} more features.")
        return [*remarks, self._advice()]

    def _describe_drift(self, drift: Drift, i: int) -> str:
        if np.isnan(self._std[i]):
            return f"{self._name(i)} has changed since training: it has no valid values."
        if math.isinf(drift.mean_shift[i]) or math.isinf(drift.std_ratio[i]):
            return f"{self._name(i)} has changed since training, where it was constant."
        return (
            f"{self._name(i)} has changed since training: its mean moved by "
            f"{drift.mean_shift[i]:+.3g} standard deviations and its spread is "
            f"{drift.std_ratio[i]:.3g} times as wide. Check its unit and source."
        )

    def _advice(self) -> str:
        order, ratio = self._by_spread, self.scale_ratio
        if not order.size:
            return "No feature varies, so there is nothing to scale."
        contrast = (
            f"the widest, {self._name(order[-1])}, spreads {_number(ratio, 3)} times as far as "
            f"the narrowest, {self._name(order[0])}"
        )
        if ratio >= DIFFERENT_SPREADS:
            return (
                f"These features need scaling: {contrast}. Models that use distances, gradients "
                "or penalties would all but ignore the narrow ones."
            )
        means = self._stats.mean.ravel()
        if (far := order[abs(means[order]) / FAR_FROM_ZERO > self._std[order]]).size:
            return (
                f"The spreads are comparable, but some features lie far from zero "
                f"({self._names(far)}): standardizing will help gradient descent."
            )
        if ratio >= SIMILAR_SPREADS:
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
        from html import escape  # here, to keep `import fastnorm` quick

        def tags(tag: str, texts: Iterable[str]) -> str:
            return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

        head, *rows = self._table()
        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in rows)
        # The classes stop notebooks from typesetting a name that has two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{tags("p", [self._title()])}<table>'
            f"<thead><tr>{tags('th', head)}</tr></thead><tbody>{body}</tbody></table>"
            f"{tags('p', self._remarks())}</div>"
        )

    def plot(self) -> Any:
        """A matplotlib figure of the features' ranges, before and after standardizing."""
        from .plot import draw_ranges

        s, shown = self._stats, self._shown
        low, mean, high = (values.ravel()[shown] for values in (s.min, s.mean, s.max))
        names = [self._name(i) for i in shown]
        return draw_ranges(
            self._title(), names, low=low, mean=mean, high=high, std=self._std[shown]
        )


def _number(value: Any, digits: int = 6) -> str:
    if isinstance(value, np.integer):
        return f"{value:,}"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"
