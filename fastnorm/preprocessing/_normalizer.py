"""The drop-ins for Normalizer and normalize."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from sklearn import preprocessing

from .._core.types import Array
from .._inputs.sparse_matrices import canonical, lines_of, rebuilt
from .._kernels.sklearn.sklearn_jobs import NORMS, NormJob
from .._kernels.threads import get_num_threads
from .._sources.journal.guards import refuse_unfinished_data
from . import _validation
from ._base import PUBLIC_MODULE, DropIn, fit_or_fall_back
from ._fast_validation import FLOATS, plain_table

_CHECKS = _validation.CONVERT_ONLY | {"estimator": "the normalize function"}


def normalize(
    X: Any,
    norm: str = "l2",
    *,
    axis: int = 1,
    copy: bool = True,
    return_norm: bool = False,
    **unknown: Any,
) -> Any:
    refuse_unfinished_data(X)
    is_supported = isinstance(norm, str) and norm in NORMS and not unknown
    is_supported &= isinstance(axis, int | np.integer) and axis in (0, 1)
    is_supported &= isinstance(copy, bool | np.bool_) and isinstance(return_norm, bool | np.bool_)
    result = norms = None
    if is_supported and _validation.is_supported_sparse(X) and (norm == "max" or not return_norm):
        result, norms = _normalize_sparse(X, norm, axis, copy)
    elif is_supported and _validation.is_dense_on_cpu(X) and _is_array_like(X):
        result, norms = _normalize_dense(X, norm, axis, copy)
    if result is None or norms is None:
        options = {"axis": axis, "copy": copy, "return_norm": return_norm}
        return preprocessing.normalize(X, norm, **options, **unknown)
    if not return_norm:
        return result
    if isinstance(result, np.ndarray):
        norms[norms == 0] = 1
    return result, norms.astype(result.dtype)


normalize.__doc__, normalize.__module__ = preprocessing.normalize.__doc__, PUBLIC_MODULE
normalize.__wrapped__ = preprocessing.normalize  # type: ignore[attr-defined]  # for its signature


def _is_array_like(X: Any) -> bool:
    return (hasattr(X, "__len__") or hasattr(X, "__array__")) and not np.isscalar(X)


def _divide_rows(
    X: Array, out: Array | None, norm: str, *, starts: Array | None = None, is_finite: bool = False
) -> Array | None:
    """Run a NormJob, and return the norms. If a value is not finite, leave X and return None."""
    trusted = is_finite or _validation.assumes_finite()
    job = NormJob(X, out, norm, starts=starts, trusted=trusted, threads=get_num_threads)
    job.run()
    return job.norms if job.finite or (trusted and job.fused) else None


def _normalize_dense(
    X: Any, norm: str, axis: int, copy: bool, *, is_finite: bool = False
) -> tuple[Any, Array | None]:
    """Return the result and the norms, which are None if the original must take over."""
    needs_no_check = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in FLOATS
    array = X if needs_no_check else check_array(X, force_writeable=not copy, **_CHECKS)
    rows = array if axis else array.T
    out = rows if _validation.may_overwrite(array, X, copy) else np.empty_like(rows)
    # A conversion from a wider type may have overflowed.
    norms = _divide_rows(rows, out, norm, is_finite=is_finite and array is X)
    if out is rows:
        return array, norms
    return out if axis else out.T, norms


def _normalize_sparse(X: Any, norm: str, axis: int, copy: bool) -> tuple[Any, Array | None]:
    """Return the result and the norms, which are None if the original must take over."""
    matrix, lines = canonical(X)
    layout = "csr" if axis else "csc"
    if matrix.format != layout or matrix.dtype not in FLOATS:
        matrix = check_array(matrix, layout, **_CHECKS)
        lines = lines_of(matrix)
    out = values = lines.values
    if not len(values):
        return None, None
    if not _validation.may_overwrite_sparse(values, matrix, copy):
        out = np.empty_like(values)
        matrix = rebuilt(matrix, lines._replace(values=out, indices=lines.indices.copy()))
    return matrix, _divide_rows(values, out, norm, starts=lines.starts)


class Normalizer(DropIn, preprocessing.Normalizer):
    _sklearn_class = preprocessing.Normalizer
    _known_parameters = frozenset({"norm", "copy"})
    _sparse_formats = ("csr",)

    @fit_or_fall_back
    def fit(self, X: Any, y: Any = None) -> Self:
        # A fit only checks its input. The rows' norms show any value that is not finite.
        self.__dict__.pop("_largest_norm", None)
        table = plain_table(self, X)
        if not table:
            return self._sklearn_class.fit(self, X, y)
        if not _validation.assumes_finite():
            norms = _divide_rows(table.array, None, self.norm)
            if norms is None:
                return self._sklearn_class.fit(self, X, y)
            # `to_sklearn` tries whether the original would overflow on such a row.
            self._data_type, self._largest_norm = table.array.dtype.char, float(norms.max())
        table.record_features(self)
        return self

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        return self._transform_or_fall_back(X, copy=copy)

    def _transform_on_kernels(self, X: Any, inverse: bool, copy: bool, just_fitted: bool) -> Any:
        is_known_norm = isinstance(self.norm, str) and self.norm in NORMS
        if not (is_known_norm and self._kernels_support_data(X) and self._kernels_support_state()):
            return None
        if _validation.is_supported_sparse(X):
            validate_data(self, X, reset=False, skip_check_array=True)
            result, norms = _normalize_sparse(X, self.norm, 1, copy)
        else:
            array = self._checked_dense_data(X, copy)
            copy = not _validation.may_overwrite(array, X, copy)
            result, norms = _normalize_dense(array, self.norm, 1, copy, is_finite=just_fitted)
        return None if norms is None else result

    def _checked_dense_data(self, X: Any, copy: bool) -> Any:
        table = plain_table(self, X)
        if table and (copy or table.array.flags.writeable):
            needs_no_fit = table.names is None and not hasattr(self, "n_features_in_")
            if needs_no_fit or table.matches_fit(self):
                return table.array
        checks = {"force_writeable": not copy, "ensure_all_finite": False, "reset": False}
        return validate_data(self, X, **checks)
