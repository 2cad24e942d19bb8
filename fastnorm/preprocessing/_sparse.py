"""The kernels for sparse matrices, in the drop-ins' terms."""

from typing import Any

import numpy as np

from .._core.types import Table
from .._inputs.kinds import Kind, kind_of
from .._scaling.moments import piece_of
from .._scaling.parameters import Formula
from .._scaling.transform import transform_piece
from .._sources.sparse import canonical, empty_like, lines_of, rebuilt
from . import _dense


def is_ours(X: Any) -> bool:
    return kind_of(X) is Kind.SPARSE and X.ndim == 2 and X.dtype.char in "?bBhHiIlLqQfd"


def sound(X: Any) -> Any:
    """The matrix with its indices checked, as bad ones would crash scikit-learn's conversion."""
    matrix, _ = canonical(X)
    return matrix if X.format in ("csr", "csc") else matrix.tocsr()


def apply(X: Any, parameters: Table, formula: Formula, *, in_place: bool, input_name: str) -> Any:
    lines = lines_of(X)
    in_place = in_place and np.may_share_memory(lines.values, X.data)
    if in_place and len(lines.values):
        _dense.refuse_overwriting_file(lines.values)
        _dense.scan(X.data[:, None], input_name)
    out = lines if in_place else empty_like(lines, lines.values.dtype)
    events = transform_piece(piece_of(lines), parameters, formula, out=out)
    _dense.report(events, X, None if in_place else input_name)
    return X if in_place else rebuilt(X, out)
