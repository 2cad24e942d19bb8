"""Opens data whose examples belong to groups, and transforms it by them."""

from typing import Any

import numpy as np

from .._core.events import warn_about_groups
from .._core.features import Features
from .._core.text import Names
from .._core.types import Array, Axes, Flags, Positions, Threads, Values
from .._inputs.indexes import in_row_order, level_names
from .._inputs.labels import Numbered, numbered
from .._inputs.registry import STORES, Kind, kind_of
from .._kernels import cells, dense
from .._kernels.threads import get_num_threads
from .base import Source, Task
from .opening import open_source


def open_grouped(
    X: Any, by: Any, columns: Any, progress: bool, out: Any, fitted: Features | None = None
) -> tuple[Source, Any, Names | None]:
    """The source; its columns of labels; and their names, if they are a frame's own or levels."""
    kind = kind_of(X)
    if out is not None and kind_of(out) in STORES:
        raise TypeError("by= cannot write to a store yet: pass an array in memory as out")
    source = None if kind is Kind.XARRAY else open_source(X, columns, progress, fitted, by)
    if source is None or not source.in_memory:
        raise TypeError(
            f"by= takes arrays and frames in memory, and cannot group a {type(X).__name__} yet: "
            "load it first"
        )
    if source.keys:
        return source, [source.column(name) for name in source.keys], source.keys
    return source, [in_row_order(by, source.index)], level_names(by)


def numbered_examples(columns: list[Any], source: Source, axes: Axes) -> Numbered:
    if len(axes) > 1:
        raise ValueError(f"by= needs one example axis, got {len(axes)}: reshape the data")
    examples = source.examples(axes)
    if isinstance(columns[0], str | int | np.generic):
        if examples != 1:
            raise TypeError(
                f"by must have one label for each example, got {columns[0]!r:.60} alone"
            )
        columns = [[columns[0]]]
    found = numbered(columns)
    if len(found.codes) != examples:
        raise ValueError(f"by has {len(found.codes)} labels, but there are {examples} examples")
    return found


class GroupTask(Task):
    """Its tables have an axis of groups, and each example has a place on it."""

    codes: Array
    groups: list[Any]  # their labels, if the task fits

    def warn(self, of_transform: Flags | None) -> None:
        if (of_fit := self.fit_first().events) is None:
            super().warn(of_transform)
        else:
            warn_about_groups(of_fit, of_transform, self.features, self.groups)

    def apply(
        self,
        values: Values,
        positions: Positions,
        out: Array,
        threads: Threads = get_num_threads,
        receipt: dense.Receipt | None = None,
    ) -> Flags | None:
        parameters = self.fit_first().take(positions).parameters
        return cells.transform_groups(
            self.codes, values, self.axes, parameters, self.formula, out, threads, receipt
        )
