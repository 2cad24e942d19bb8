"""The kernels for sparse matrices, in the drop-ins' terms."""

from typing import Any

import numpy as np

from .._core.events import Event
from .._core.types import Array, Formula, Table
from .._core.warning import warn
from .._inputs.registry import Kind, kind_of
from .._kernels import cells
from .._kernels.moments import Moments
from .._sources.sparse import SparseSource, canonical, rebuilt
from . import _dense


def is_ours(X: Any) -> bool:
    return kind_of(X) is Kind.SPARSE and X.ndim == 2 and X.dtype.char in "?bBhHiIlLqQfd"


def sound(X: Any) -> Any:
    """Before scikit-learn converts it, which bad indices would crash."""
    matrix, _ = canonical(X)
    return matrix if X.format in ("csr", "csc") else matrix.tocsr()


def measure(X: Any, weights: Array | None, moments: bool) -> Moments:
    found = cells.measure_sparse(SparseSource(X, checked=True).oriented((0,)), weights, moments)
    if found.infinities.any():
        _dense.refuse_infinities(X, "X")
    _dense.note_finite(X.data)
    return found


def apply(X: Any, parameters: Table, formula: Formula, *, in_place: bool, input_name: str) -> Any:
    lines = SparseSource(X, checked=True).oriented((0,))
    in_place = in_place and np.may_share_memory(lines.values, X.data)
    if in_place and len(lines.values):
        _dense.scan(X.data[:, None], input_name)
    values = lines.values if in_place else np.empty_like(lines.values)
    indices = None if in_place else np.empty_like(lines.indices)
    events = cells.transform_sparse(lines, parameters, formula, values, indices)
    if events is not None:
        if events[Event.HELD_INFINITY].any() and not in_place:
            _dense.refuse_infinities(X, input_name)
        if events[Event.OVERFLOWED].any():
            warn(f"overflow encountered in scaling to {X.dtype}")
    return X if in_place else rebuilt(X, values, indices)
