"""Matches an argument that has an index, such as a Series of labels or weights, with the rows."""

from collections.abc import Sequence
from typing import Any

from .._core.text import Names, label_text, repeated
from .kinds import Kind, is_pandas_series, kind_of


def in_row_order(argument: Any, rows: Any, name: str) -> Any:
    """Equal indexes go by position, and a unique index that holds every row is aligned. Any other
    is refused. Where either side has no index, there is only position to go by."""
    if rows is None:
        return argument
    if kind_of(argument) is Kind.DASK_FRAME:
        argument = argument.compute()
    if (
        kind_of(argument) is Kind.XARRAY
        and argument.ndim == 1
        and argument.dims[0] in argument.coords
    ):
        argument = argument.to_series()
    if kind_of(argument) is not Kind.PANDAS:
        return argument
    index = in_level_order(argument.index, level_names(rows))
    if index.equals(rows):
        return argument
    # Beside rows that repeat, an index of their length may well be a fresh numbering of them.
    is_renumbered = len(index) == len(rows) and not rows.is_unique
    if index.is_unique and index.nlevels == rows.nlevels and not is_renumbered:
        places = index.get_indexer_for(rows)
        if len(places) == len(rows) and places.min(initial=0) >= 0:
            return argument.iloc[places]
    raise ValueError(
        f"the index of {name} differs from the data's, and does not match each row once: give both "
        f"the same index, or pass {name}.to_numpy() if it is already in the order of the rows"
    )


def refuse_unaligned_rows(rows: Sequence[Any], fitted: Names | None) -> None:
    """A list of Series is read by position, so their labels must not say otherwise."""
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
    """The names of a MultiIndex's levels, if each has one of its own."""
    names = tuple(labels.names) if hasattr(type(labels), "set_levels") else ()
    return names if set(map(type, names)) == {str} and not repeated(names) else None


def named_levels(index: Any) -> dict[str, int]:
    """The position of each level of an index, or of None, that has a name of its own."""
    names = [] if index is None else [name if name is None else str(name) for name in index.names]
    return {name: at for at, name in enumerate(names) if name and names.count(name) == 1}


def in_level_order(labels: Any, fitted: Names | None) -> Any:
    """Put the levels of a MultiIndex in the fitted order, if they have the fitted names."""
    names = level_names(labels)
    return labels.reorder_levels(fitted) if names and set(names) == set(fitted or ()) else labels
