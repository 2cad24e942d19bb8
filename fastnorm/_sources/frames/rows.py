"""Whether a pandas Series is one row of a frame, or one column."""

from typing import Any

from ..._core.text import Names, label_text
from .pandas import labels_of

_MAX_ROW = 100_000  # labels beyond the features'; a longer index is not worth spelling out


def is_row(series: Any, fitted: Names) -> bool:
    index, known = series.index, set(fitted)
    is_feature = series.name is not None and label_text(series.name) in known
    if is_feature and (len(index) != len(known) or len(known) == 1):
        return False
    labels = set(labels_of(index[: len(known) + _MAX_ROW]))
    if labels == known:
        if is_feature:
            raise ValueError(
                f"the series is ambiguous: its index is the features, and its name {series.name!r} "
                "is one too. Pass a row as df.iloc[[0]], and a column as df[[0]]"
            )
        return True
    if is_feature:
        return False
    if index.inferred_type == "integer":  # as likely to count examples as to name features
        counts = index.equals(type(index)(range(len(index))))
        return series.name is None and not counts and len(known) > 1 and bool(labels & known)
    return bool(labels & known) or (len(known) > 1 and series.name is None)
