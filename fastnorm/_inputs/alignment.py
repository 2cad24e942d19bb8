"""Aligns an argument that has an index, such as a Series of labels or weights, with the rows."""

from collections.abc import Sequence
from typing import Any

from .._core.text import Names, label_text, repeated
from .kinds import Kind, is_pandas_series, kind_of


def in_row_order(argument: Any, rows: Any, name: str) -> Any:
    """Return the argument in the order of the index `rows`, or as it is if either has no index.

    Unless the indexes are equal, the argument's must be unique and have every row's label.
    """
    if rows is None:
        return argument
    kind = kind_of(argument)
    if kind is Kind.DASK_FRAME:
        argument = argument.compute()
    elif kind is Kind.XARRAY and argument.ndim == 1 and argument.dims[0] in argument.coords:
        argument = argument.to_series()
    if kind_of(argument) is not Kind.PANDAS:
        return argument
    index = in_level_order(argument.index, level_names(rows))
    if index.equals(rows):
        return argument
    # If the rows' labels repeat, a unique index of the same length may come from reset_index.
    may_be_reset = len(index) == len(rows) and not rows.is_unique
    if index.is_unique and index.nlevels == rows.nlevels and not may_be_reset:
        positions = index.get_indexer_for(rows)
        if len(positions) == len(rows) and positions.min(initial=0) >= 0:
            return argument.iloc[positions]
    raise ValueError(
        f"the index of {name} differs from the data's, and does not match each row once: give both "
        f"the same index, or pass {name}.to_numpy() if it is already in the order of the rows"
    )


def refuse_unaligned_rows(rows: Sequence[Any], fitted: Names | None) -> None:
    """Refuse a list of Series whose labels disagree, because it would be read by position."""
    if not (rows and all(map(is_pandas_series, rows))):
        return
    labels = tuple(map(label_text, rows[0].index))
    is_reordered = fitted is not None and labels != fitted and not set(labels).isdisjoint(fitted)
    if is_reordered or not all(row.index.equals(rows[0].index) for row in rows):
        raise ValueError(
            "the Series in this list differ in their labels, from each other or from the fitted "
            "features: pass pandas.DataFrame(X) to match by label, or np.array(X) to go by position"
        )


def level_names(labels: Any) -> Names | None:
    """Return the names of a MultiIndex's levels, if they are distinct strings."""
    names = tuple(labels.names) if hasattr(type(labels), "set_levels") else ()
    return names if set(map(type, names)) == {str} and not repeated(names) else None


def named_levels(index: Any) -> dict[str, int]:
    """Return the position of each level that has a unique name. The index may be None."""
    names = [] if index is None else [name if name is None else str(name) for name in index.names]
    return {name: level for level, name in enumerate(names) if name and names.count(name) == 1}


def in_level_order(labels: Any, fitted: Names | None) -> Any:
    """Put the levels of a MultiIndex in the fitted order, if they have the fitted names."""
    names = level_names(labels)
    return labels.reorder_levels(fitted) if names and set(names) == set(fitted or ()) else labels
