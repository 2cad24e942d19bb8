"""Gives each example its group, from columns of labels: all at once, or a region at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.pieces import Labels
from .._core.types import ALL, Region, Shape
from .._inputs.arrays import as_array
from .._inputs.kinds import STORES, Kind, kind_of
from .._kernels.groups.group_jobs import SHORTEST_RUN
from .label_types import Label, key_of, parts_of
from .numbering import from_codes, is_lazy_column, number_column

SCANNED_LABELS = 2**20  # at a time, when only the groups are wanted
_ARRAYS = (Kind.ARRAY, Kind.TENSOR, Kind.XARRAY)


class Broadcasting(tuple[Any, ...]):
    """Columns of labels in which any axis of length 1 holds for all examples along it."""


def is_one_label(by: Any) -> bool:
    """Rather than a column of them."""
    if (kind := kind_of(by)) in _ARRAYS:
        return not (by.ndim if hasattr(by, "ndim") else np.ndim(by))
    is_other = kind is Kind.OTHER and not isinstance(by, Iterable) and not is_lazy_column(by)
    return is_other or isinstance(by, str | bytes)


def numbered(columns: Sequence[Any], shape: Shape) -> Labels:
    """For examples of this shape. Several columns make one key, a tuple."""
    return _spread(*_checked(columns, shape), shape)


class LazyLabels(NamedTuple):
    """Labels that are numbered a region at a time, so that each piece has its own groups alone."""

    array: Any  # it can be sliced, and has the shape that `_check_shape` asks for
    groups: Sequence[Label] | None = None  # if they are known, the array holds positions in them

    @classmethod
    def of(cls, columns: Sequence[Any], shape: Shape) -> "LazyLabels":
        """Labels in a store or a Dask array stay there."""
        if len(columns) == 1 and shape and kind_of(columns[0]) in (*STORES, Kind.DASK):
            if any(map(math.isnan, columns[0].shape)):
                raise ValueError("by has unknown chunk sizes: call by.compute_chunk_sizes()")
            _check_shape(tuple(columns[0].shape), shape, isinstance(columns, Broadcasting))
            return cls(columns[0])
        return cls.holding(*_checked(columns, shape))

    @classmethod
    def holding(cls, labels: Labels, shape: Shape) -> "LazyLabels":
        small = labels.codes.astype(np.min_scalar_type(len(labels.groups)))
        return cls(labels._replace(codes=small).without_runs().codes.reshape(shape), labels.groups)

    def take(self, region: Region) -> Labels:
        """`region` has a slice of each example axis."""
        sizes = zip(region, self.array.shape, strict=False)
        own = self.array[(*(ALL if size == 1 else part for part, size in sizes), ...)]
        return self.read(own, tuple(part.stop - part.start for part in region))

    def read(self, part: Any, shape: Shape) -> Labels:
        """Number a part of the array, for examples of this shape."""
        found, own = number_column(part)
        if self.groups is not None:
            found = found._replace(groups=[self.groups[code] for code in found.groups])
        return _spread(found, own, shape)

    def all_groups(self) -> Sequence[Label]:
        """In no order. It reads the labels, unless the groups are known."""
        if self.groups is not None:
            return self.groups
        groups = {}
        for part in read_in_parts(self.array):
            found, _ = number_column(part)
            groups.update({key_of(label): label for label in found.groups})
        return [*groups.values()]


def read_in_parts(array: Any) -> Iterator[Any]:
    """Slices of its first axis, so that an array on disk is never in memory whole."""
    rows, *others = array.shape
    step = max(1, SCANNED_LABELS // max(1, math.prod(others)))
    return (array[start : start + step] for start in range(0, rows, step))


def _checked(columns: Sequence[Any], shape: Shape) -> tuple[Labels, Shape]:
    """The labels of all columns together, and their own shape."""
    broadcasts = isinstance(columns, Broadcasting)
    if len(columns) == 1 and is_one_label(label := columns[0]):
        if math.prod(shape) != 1 and not broadcasts:
            raise TypeError(f"by must have one label for each example, got {label!r:.60} alone")
        columns = [as_array(label, "by").reshape(1) if kind_of(label) in _ARRAYS else [label]]
    columns = [level for column in columns for level in _levels(column)]
    found, own = number_column(columns[0])
    for column in columns[1:]:
        found, own = _paired(found, own, *number_column(column))
    _check_shape(own, shape, broadcasts)
    return found, own if shape else ()


def _levels(column: Any) -> list[Any]:
    """Those of a MultiIndex are columns of their own."""
    if not hasattr(type(column), "set_levels"):
        return [column]
    return [column.get_level_values(level) for level in range(column.nlevels)]


def _paired(a: Labels, a_shape: Shape, b: Labels, b_shape: Shape) -> tuple[Labels, Shape]:
    def label_of(code: int) -> Label:
        first, second = divmod(code, len(b.groups))
        return (*parts_of(a.groups[first]), b.groups[second])

    # Transposed, so that one-dimensional labels run along the first axis.
    codes = a.without_runs().codes.reshape(a_shape).T * len(b.groups)
    codes = (codes + b.without_runs().codes.reshape(b_shape).T).T
    return from_codes(codes.ravel(), label_of), codes.shape


def _check_shape(own: Shape, shape: Shape, broadcasts: bool) -> None:
    """Labels run along the first example axis, or have an axis for each."""
    sizes = zip(own, shape, strict=False)
    fits = len(own) in (1, len(shape)) and all(size in (1, full) for size, full in sizes)
    if own == (shape or (1,))[:1] or (fits and (broadcasts or len(own) > 1)):
        return
    if len(shape) > 1:
        raise ValueError(
            f"by must have the shape of the example axes, {shape}, or run along the first of "
            f"them, got shape {own}"
        )
    if len(own) != 1:
        raise ValueError(f"by must have one label for each example, got shape {own}")
    raise ValueError(f"by has {own[0]} labels, but there are {math.prod(shape)} examples")


def _spread(found: Labels, own: Shape, shape: Shape) -> Labels:
    """Repeat the labels along the example axes that they lack."""
    if math.prod(own) == math.prod(shape):
        return found
    if 0 in shape:
        return Labels(found.codes[:0], [])
    kept = max((axis + 1 for axis, size in enumerate(own) if size > 1), default=0)
    if own[:kept] != shape[:kept]:
        codes = found.without_runs().codes.reshape(own[:kept])
        found = Labels(np.broadcast_to(codes, shape[:kept]).ravel(), found.groups)
    times = math.prod(shape[kept:])  # each label holds for so many examples in a row
    if found.starts is not None:
        return found._replace(starts=found.starts * times)
    if times < SHORTEST_RUN:
        return found._replace(codes=found.codes.repeat(times))
    return found._replace(starts=np.arange(len(found.codes) + 1, dtype=np.int64) * times)
