"""Lays out a scaler or statistics as a table with a row for each feature, or group and feature."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from .._core.display import html_table, number_text, printable
from .._core.features import Features
from .._core.optional import require
from .._core.text import Names
from .._core.types import Array

NOTEBOOK_ROWS = 10


class Level(NamedTuple):
    name: str
    labels: Sequence[Any]
    places: Array  # Each row's place among the labels.


class Layout:
    """The labels of the rows. `groups` is None unless the table has a part for each of some."""

    def __init__(self, features: Features, groups: Sequence[Any] | None, by: Names | None) -> None:
        self.features, self.groups, self.by = features, groups, by
        self.rows = features.size * (1 if groups is None else len(groups))

    def _levels(self, rows: int) -> list[Level]:
        """Return the levels of the index, for the first rows."""
        group, feature = np.divmod(np.arange(rows), self.features.size)
        levels = [Level(name, labels, group) for name, labels in self._key_parts(rows)]
        _, shape, names, dims, _ = self.features
        if names or not shape:
            return [*levels, Level("feature", names or range(1), feature)]
        for axis, places in enumerate(np.unravel_index(feature, shape)):
            name = "feature" if len(shape) == 1 else f"feature_{axis}"
            labels = (dims and dims.coords[axis]) or range(shape[axis])
            levels.append(Level(dims.features[axis] if dims else name, labels, places))
        return levels

    def _key_parts(self, rows: int) -> Iterable[tuple[str, Sequence[Any]]]:
        """Return the name of each part of the groups' key, with its label in each group."""
        if self.groups is None:
            return []
        groups = self.groups[: -(-rows // self.features.size)]
        if not groups:
            return [(name, ()) for name in self.by or ["group"]]
        parts = list(zip(*groups, strict=True)) if type(groups[0]) is tuple else [groups]
        if self.by and len(self.by) == len(parts):  # A column of tuples gives more parts.
            return zip(self.by, parts, strict=True)
        names = ["group"] if len(parts) == 1 else [f"group_{at}" for at in range(len(parts))]
        return zip(names, parts, strict=True)

    def frame(self, columns: dict[str, Array]) -> Any:
        pd = require("pandas", "pandas", "to_frame()")
        names, levels, codes = [], [], []
        for name, labels, places in self._levels(self.rows):
            numbers, distinct = pd.factorize(np.fromiter(labels, object, len(labels)))
            if set(map(type, distinct)) == {date}:  # pandas looks dates up as timestamps.
                distinct = distinct.astype("M8[s]")
            level = pd.Index(distinct, tupleize_cols=False)
            names.append(name)
            # Beside a missing label, pandas would round integers to floats.
            levels.append(level if (numbers < 0).any() else level.infer_objects())
            codes.append(numbers[places])
        index = pd.MultiIndex(levels, codes, names=names)
        index = index if len(names) > 1 else index.get_level_values(0)
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    def html(self, title: str, columns: dict[str, Array]) -> str:
        shown, texts = min(self.rows, NOTEBOOK_ROWS), []
        for name, labels, places in self._levels(shown):
            texts.append([printable(name), *(printable(labels[at]) for at in places)])
        for name, values in columns.items():
            texts.append([name, *map(number_text, values.flat[:shown])])
        rest = [f"These are the first of {self.rows:,} rows, which to_frame() gives."]
        return html_table(title, list(zip(*texts, strict=True)), rest if shown < self.rows else [])
