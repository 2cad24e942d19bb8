"""pandas objects with an item for each row, whose index or levels may be in another order."""

from typing import Any

from .._core.text import Names, repeated
from .._core.warning import warn
from .registry import is_pandas_series


def _has_other_index(series: Any, rows: Any) -> bool:
    return (
        rows is not None
        and is_pandas_series(series)
        and series.index.nlevels == rows.nlevels
        and not series.index.equals(rows)
    )


def in_row_order(labels: Any, rows: Any) -> Any:
    """Put a Series of labels in the order of the rows, as groupby does, if it has each once."""
    if _has_other_index(labels, rows) and labels.index.is_unique:
        places = labels.index.get_indexer_for(rows)
        if len(places) == len(rows) and places.min(initial=0) >= 0:
            return labels.iloc[places]
    return labels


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


def warn_of_other_order(weights: Any, rows: Any) -> None:
    """Warn if weights seem meant to go by their index. As in scikit-learn, they do not."""
    if not _has_other_index(weights, rows) or len(weights) != len(rows):
        return
    if weights.index.isin(rows).all() and rows.isin(weights.index).all():
        warn(
            "weights go by position, but their index is that of the rows in another order: pass "
            "weights.loc[X.index] to match by index, or weights.to_numpy() to keep the order",
            UserWarning,
        )
