"""Lays out a scaler or statistics as a table with a row for each feature, or group and feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.display import html_table, number_text, printable
from .._core.features import Features
from .._core.optional import require
from .._core.text import Names
from .._core.types import Array

NOTEBOOK_ROWS = 10


class Layout:
    """The labels of the rows. `groups` is None unless the table has a part for each of some."""

    def __init__(self, features: Features, groups: Sequence[Any] | None, by: Names | None) -> None:
        self.features, self.groups, self.by = features, groups, by
        self.rows = features.size * (1 if groups is None else len(groups))

    def levels(self, rows: int) -> list[tuple[str, Array]]:
        """Return the name of each level of the index, and its labels for the first rows."""
        group, feature = np.divmod(np.arange(rows), self.features.size)
        levels = [(name, labels[group]) for name, labels in self._group_levels(rows)]
        _, shape, names, dims, _ = self.features
        if names or not shape:
            return [*levels, ("feature", _objects(names)[feature] if names else feature)]
        for axis, index in enumerate(np.unravel_index(feature, shape)):
            name = "feature" if len(shape) == 1 else f"feature_{axis}"
            coords = dims and dims.coords[axis]
            labels = _objects(coords)[index] if coords else index
            levels.append((dims.features[axis] if dims else name, labels))
        return levels

    def _group_levels(self, rows: int) -> list[tuple[str, Array]]:
        if self.groups is None:
            return []
        groups = self.groups[: -(-rows // self.features.size)]
        if groups and type(groups[0]) is tuple:
            parts = list(zip(*groups, strict=True))
        else:
            parts = [tuple(groups)] * len(self.by or ("group",))
        unnamed = ["group"] if len(parts) == 1 else [f"group_{at}" for at in range(len(parts))]
        return list(zip(self.by or unnamed, map(_objects, parts), strict=True))

    def frame(self, columns: dict[str, Array]) -> Any:
        pd = require("pandas", "pandas", "to_frame()")
        names, labels = zip(*self.levels(self.rows), strict=True)
        if len(names) == 1:
            index = pd.Index(labels[0].tolist(), name=names[0], tupleize_cols=False)
        else:
            index = pd.MultiIndex.from_arrays(labels, names=names)
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    def html(self, title: str, columns: dict[str, Array]) -> str:
        shown = min(self.rows, NOTEBOOK_ROWS)
        texts = [[*map(printable, [name, *labels])] for name, labels in self.levels(shown)]
        for name, values in columns.items():
            texts.append([name, *map(number_text, values.flat[:shown])])
        rest = [f"These are the first of {self.rows:,} rows, which to_frame() gives."]
        return html_table(title, list(zip(*texts, strict=True)), rest if shown < self.rows else [])


def _objects(items: Sequence[Any]) -> Array:
    return np.fromiter(items, object, len(items))
