"""The drop-ins for scikit-learn's Normalizer and normalize."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from sklearn import preprocessing

from .._core.types import Array
from .._scaling.nonlinear import normalize_rows
from .._sources.journal.guards import refuse_unfinished_data
from .._sources.sparse import canonical, lines_of, rebuilt
from . import _dense, _plain, _sparse
from ._base import PUBLIC, OnKernels, fits_dense_data

_NORMS = ("l1", "l2", "max")
_CHECKS = _dense.UNSCANNED | {"estimator": "the normalize function"}


def normalize(
    X: Any,
    norm: str = "l2",
    *,
    axis: int = 1,
    copy: bool = True,
    return_norm: bool = False,
    **newer: Any,
) -> Any:
    refuse_unfinished_data(X)
    options = {"axis": axis, "copy": copy, "return_norm": return_norm}
    is_plain = isinstance(norm, str) and norm in _NORMS and not newer
    is_plain &= isinstance(axis, int | np.integer) and axis in (0, 1)
    is_plain &= isinstance(copy, bool | np.bool_) and isinstance(return_norm, bool | np.bool_)
    found = None
    if is_plain and _sparse.is_ours(X) and (norm == "max" or not return_norm):
        found = _normalize_sparse(X, norm, axis, copy)
    elif is_plain and _dense.is_dense_on_cpu(X) and _is_array_like(X):
        found = _normalize_dense(X, norm, axis, copy)
    if found is None:  # bad input too: the original has the error for it
        return preprocessing.normalize(X, norm, **options, **newer)
    result, norms = found
    if not return_norm:
        return result
    if isinstance(result, np.ndarray):
        norms[norms == 0] = 1
    return result, norms.astype(result.dtype)


normalize.__doc__, normalize.__module__ = preprocessing.normalize.__doc__, PUBLIC
normalize.__wrapped__ = preprocessing.normalize  # type: ignore[attr-defined]  # for its signature


def _is_array_like(X: Any) -> bool:
    return (hasattr(X, "__len__") or hasattr(X, "__array__")) and not np.isscalar(X)


def _normalize_dense(X: Any, norm: str, axis: int, copy: bool) -> tuple[Array, Array] | None:
    is_checked = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _plain.FLOATS
    array = X if is_checked else check_array(X, force_writeable=not copy, **_CHECKS)
    out = array if _dense.may_overwrite(array, X, copy) else np.empty_like(array)
    rows = array if axis else array.T
    target = rows if out is array else out if axis else out.T
    norms = normalize_rows(rows, norm, out=target, trusted=_dense.is_trusted(array))
    return None if norms is None else (out, norms)


def _normalize_sparse(X: Any, norm: str, axis: int, copy: bool) -> tuple[Any, Array] | None:
    (matrix, lines), layout = canonical(X), "csr" if axis else "csc"
    if matrix.format != layout or matrix.dtype not in _plain.FLOATS:
        matrix = check_array(matrix, layout, **_CHECKS)
        lines = lines_of(matrix)
    if not len(values := lines.values):
        return None
    in_place = not copy and values.flags.writeable and np.may_share_memory(values, matrix.data)
    if in_place:
        _dense.refuse_overwriting_file(values)
    out = values if in_place else np.empty_like(values)
    trusted = _dense.is_trusted(values)
    norms = normalize_rows(values, norm, out=out, starts=lines.starts, trusted=trusted)
    if norms is None:
        return None
    if not in_place:
        matrix = rebuilt(matrix, lines._replace(values=out, indices=lines.indices.copy()))
    return matrix, norms


class Normalizer(OnKernels, preprocessing.Normalizer):
    __doc__ = preprocessing.Normalizer.__doc__
    __module__ = PUBLIC
    _sklearn_class = preprocessing.Normalizer
    _known_parameters = frozenset({"norm", "copy"})
    _sparse_results = ("csr",)

    def _can_fit(self, X: Any, y: Any = None) -> bool:
        return _dense.is_dense_on_cpu(X)

    @fits_dense_data
    def fit(self, X: Any, y: Any = None) -> Self:
        table = _plain.plain_table(self, X)
        if not table or not (
            _dense.is_trusted(table.array)
            or normalize_rows(table.array, "l1", out=None) is not None
        ):
            return self._sklearn_class.fit(self, X, y)  # a fit only checks its input
        _dense.note_finite(table.array)
        _plain.note_features(self, table)
        return self

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        refuse_unfinished_data(X)
        copies = self.copy if copy is None else copy
        if not (self._can_take(X) and isinstance(self.norm, str) and self.norm in _NORMS):
            return self._sklearn_class.transform(self, X, copy)
        found: tuple[Any, Array] | None
        if _sparse.is_ours(X):
            validate_data(self, X, reset=False, skip_check_array=True)
            found = _normalize_sparse(X, self.norm, 1, copies)
        else:
            array = self._dense_data(X, copies)
            copies = not _dense.may_overwrite(array, X, copies)
            found = _normalize_dense(array, self.norm, 1, copies)
        return self._sklearn_class.transform(self, X, copy) if found is None else found[0]

    def _dense_data(self, X: Any, copies: bool) -> Any:
        table = _plain.plain_table(self, X)
        if table and (copies or table.array.flags.writeable):
            needs_no_fit = table.names is None and not hasattr(self, "n_features_in_")
            if needs_no_fit or _plain.fits_scaler(self, table):
                return table.array
        checks = {"force_writeable": not copies, "ensure_all_finite": False, "reset": False}
        return validate_data(self, X, **checks)
