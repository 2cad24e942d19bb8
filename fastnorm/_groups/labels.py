"""Gives each example its group, from columns of labels: all at once, or a region at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.pieces import Labels
from .._core.types import ALL, Region, Shape
from .._inputs.arrays import as_array
from .._inputs.kinds import STORES, Kind, kind_of
from .._kernels.groups.group_jobs import SHORTEST_FOR_RUN_JOBS
from .label_arrays import KeyLabels, taken
from .label_types import Label, key_of
from .numbering import UNEQUAL_TUPLES, is_lazy_column, number_column, rank_integers

SCANNED_LABELS = 2**20  # at a time, from an array that may be on disk
_ARRAYS = (Kind.ARRAY, Kind.TENSOR, Kind.XARRAY)


class BroadcastLabels(tuple[Any, ...]):
    """Columns of labels in which any axis of length 1 holds for all examples along it."""


def is_one_label(by: Any) -> bool:
    """Return whether `by` is a single label, rather than a column of them."""
    kind = kind_of(by)
    if kind in _ARRAYS:
        return not (by.ndim if hasattr(by, "ndim") else np.ndim(by))
    is_other = kind is Kind.OTHER and not isinstance(by, Iterable) and not is_lazy_column(by)
    return is_other or isinstance(by, str | bytes)


class LazyLabels(NamedTuple):
    """Labels that are numbered a region at a time, so that each piece has its own groups alone."""

    array: Any  # it can be sliced, and has the shape that `_check_shape` asks for
    groups: Sequence[Label] | None = None  # if they are known, the array holds positions in them

    @classmethod
    def of(cls, columns: Sequence[Any], shape: Shape) -> "LazyLabels":
        """Wrap labels that are in a store or a Dask array, and number any others at once."""
        if len(columns) == 1 and shape and kind_of(columns[0]) in (*STORES, Kind.DASK):
            if any(map(math.isnan, columns[0].shape)):
                raise ValueError("by has unknown chunk sizes: call by.compute_chunk_sizes()")
            _check_shape(tuple(columns[0].shape), shape, isinstance(columns, BroadcastLabels))
            return cls(columns[0])
        return cls.from_labels(*number_columns(columns, shape))

    @classmethod
    def from_labels(cls, labels: Labels, shape: Shape) -> "LazyLabels":
        """Keep labels that are already numbered, in the smallest type that holds their codes."""
        small = labels._replace(codes=labels.codes.astype(np.min_scalar_type(len(labels.groups))))
        return cls(small.without_runs().codes.reshape(shape), labels.groups)

    def take(self, region: Region) -> Labels:
        """Number the labels of a region, which has a slice of each example axis."""
        sizes = zip(region, self.array.shape, strict=False)
        index = [ALL if size == 1 else part for part, size in sizes]
        return self.read(self.array[*index, ...], tuple(part.stop - part.start for part in region))

    def read(self, part: Any, shape: Shape) -> Labels:
        """Number a part of the array, for examples of this shape."""
        labels, label_shape = number_column(part)
        if self.groups is not None:
            has_all = len(labels.groups) == len(self.groups)
            present = self.groups if has_all else taken(self.groups, list(labels.groups))
            labels = labels._replace(groups=present)
        return broadcast_labels(labels, label_shape, shape)

    def all_groups(self) -> Sequence[Label]:
        """Return the distinct labels in any order. Unless they are known, this reads the array."""
        if self.groups is not None:
            return self.groups
        groups = {}
        for part in read_in_parts(self.array):
            groups.update({key_of(label): label for label in number_column(part)[0].groups})
        return list(groups.values())


def read_in_parts(array: Any) -> Iterator[Any]:
    """Yield slices of the first axis, so that an array on disk is never in memory whole."""
    rows, *others = array.shape
    step = max(1, SCANNED_LABELS // max(1, math.prod(others)))
    return (array[start : start + step] for start in range(0, rows, step))


def number_columns(columns: Sequence[Any], shape: Shape) -> tuple[Labels, Shape]:
    """Number all columns together, and return the shape that they have before broadcasting."""
    broadcasts = isinstance(columns, BroadcastLabels)
    if len(columns) == 1 and is_one_label(columns[0]):
        label = columns[0]
        if math.prod(shape) != 1 and not broadcasts:
            raise TypeError(f"by must have one label for each example, got {label!r:.60} alone")
        columns = [as_array(label, "by").reshape(1) if kind_of(label) in _ARRAYS else [label]]
    columns = [level for column in columns for level in _levels(column)]
    labels, label_shape = number_column(columns[0])
    _check_shape(label_shape, shape, broadcasts)
    for column in columns[1:]:
        more, more_shape = number_column(column)
        _check_shape(more_shape, shape, broadcasts)
        labels, label_shape = _pair(labels, label_shape, more, more_shape)
    return labels, (label_shape if shape else ())


def _levels(column: Any) -> list[Any]:
    """Split a pandas MultiIndex into a column for each level."""
    if not hasattr(type(column), "set_levels"):
        return [column]
    return [column.get_level_values(level) for level in range(column.nlevels)]


def _pair(a: Labels, a_shape: Shape, b: Labels, b_shape: Shape) -> tuple[Labels, Shape]:
    """Number the pairs of labels that two columns give."""
    # Transposing makes one-dimensional labels broadcast along the first axis, and not the last.
    codes = a.without_runs().codes.reshape(a_shape).T * len(b.groups)
    codes = (codes + b.without_runs().codes.reshape(b_shape).T).T
    labels, numbers = rank_integers(codes.ravel())
    if len(numbers) and type(b.groups[0]) is tuple:
        raise TypeError(UNEQUAL_TUPLES)
    return labels._replace(groups=KeyLabels(a.groups, b.groups, numbers)), codes.shape


def _check_shape(label_shape: Shape, shape: Shape, broadcasts: bool) -> None:
    """Raise unless the labels lie along the first example axis, or have an axis for each."""
    sizes = zip(label_shape, shape, strict=False)
    fits = len(label_shape) in (1, len(shape)) and all(size in (1, full) for size, full in sizes)
    lies_along_first = label_shape == (shape[:1] or (1,))
    if lies_along_first or (fits and (broadcasts or len(label_shape) > 1)):
        return
    if len(shape) > 1:
        raise ValueError(
            f"by must have the shape of the example axes, {shape}, or lie along the first of "
            f"them, got shape {label_shape}"
        )
    if len(label_shape) != 1:
        raise ValueError(f"by must have one label for each example, got shape {label_shape}")
    raise ValueError(f"by has {label_shape[0]} labels, but there are {math.prod(shape)} examples")


def broadcast_labels(labels: Labels, label_shape: Shape, shape: Shape) -> Labels:
    """Repeat the labels along the example axes that they lack."""
    if math.prod(label_shape) == math.prod(shape):
        return labels
    if 0 in shape:
        return Labels(labels.codes[:0], [])
    # The labels vary along the first `ndim` axes at most.
    ndim = max((axis + 1 for axis, size in enumerate(label_shape) if size > 1), default=0)
    if label_shape[:ndim] != shape[:ndim]:
        codes = labels.without_runs().codes.reshape(label_shape[:ndim])
        labels = Labels(np.broadcast_to(codes, shape[:ndim]).ravel(), labels.groups)
    repeats = math.prod(shape[ndim:])  # each label holds for so many examples in a row
    if labels.starts is not None:
        return labels._replace(starts=labels.starts * repeats)
    if repeats < SHORTEST_FOR_RUN_JOBS:
        return labels._replace(codes=labels.codes.repeat(repeats))
    return labels._replace(starts=np.arange(len(labels.codes) + 1, dtype=np.int64) * repeats)
