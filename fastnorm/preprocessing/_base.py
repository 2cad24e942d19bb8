"""The base of the drop-in classes, which sends each call to the kernels or to scikit-learn.

A drop-in subclasses its *original*, the scikit-learn class of the same name. The original gets
whatever the kernels do not support, and most bad input, as each version words its errors its way.
"""

import warnings
from collections.abc import Callable
from functools import wraps
from inspect import getfullargspec, signature
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import TransformerMixin, _fit_context
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

import sklearn

from .._sources.journal.guards import refuse_unfinished_data
from ._fast_validation import PlainTable, has_plain_parameters, is_drop_in, plain_table
from ._validation import CONVERT_ONLY, is_dense_on_cpu, is_supported_sparse, with_checked_indices

PUBLIC_MODULE = "fastnorm.preprocessing"  # Pickles name it, so it must never change.
_NUMPY_TYPES = (np.ndarray, list, float, type(None))


class Batch(NamedTuple):
    """Training data that has been checked and converted."""

    array: Any  # or sparse matrix
    with_names: Any  # the user's frame, or else the array again
    plain: PlainTable | None = None


def fit_or_fall_back(method: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a fitting method, so that the original gets the calls that it cannot handle."""
    with_parameter_checks = _fit_context(prefer_skip_nested_validation=True)(method)
    known = getfullargspec(method).args[2:]  # after self and X

    @wraps(method)
    def dispatch(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        refuse_unfinished_data(X)
        skips_override = method.__name__ == "fit" and _overrides_partial_fit(type(self))
        knows_arguments = len(args) <= len(known) and all(name in known for name in kwargs)
        if knows_arguments and not skips_override and self._kernels_can_fit(X, *args, **kwargs):
            fit = method if has_plain_parameters(self) else with_parameter_checks
        else:
            fit = getattr(self._sklearn_class, method.__name__)
        return fit(self, X, *args, **kwargs)

    return dispatch


def _overrides_partial_fit(cls: type) -> bool:
    """Return whether a user's subclass has its own, which only the original's `fit` would call."""
    owners = [base for base in cls.__mro__ if "partial_fit" in vars(base)]
    return len(owners) > 1 and not is_drop_in(owners[0])


class DropIn(TransformerMixin):
    # Private names here are long, so that those in users' subclasses do not collide with them.
    _sklearn_class: ClassVar[Any]  # the original
    _known_parameters: ClassVar[frozenset[str]]  # a later scikit-learn may add others
    _sparse_formats: ClassVar[tuple[str, ...]] = ()  # those that the original transforms as is

    def __init_subclass__(cls, **options: Any) -> None:
        if is_drop_in(cls):
            cls.__doc__, cls.__module__ = cls._sklearn_class.__doc__, PUBLIC_MODULE
            # scikit-learn routes metadata by these signatures.
            for name in vars(cls).keys() & {"fit", "partial_fit", "fit_transform"}:
                vars(cls)[name].__signature__ = signature(getattr(cls._sklearn_class, name))
            for name in vars(cls).keys() & {"transform", "inverse_transform"}:
                vars(cls)[name].__doc__ = getattr(cls._sklearn_class, name).__doc__
        super().__init_subclass__(**options)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        if not is_drop_in(type(self)):  # A subclass may transform other values than it has fitted.
            return self._sklearn_class.fit_transform(self, X, y, **fit_params)
        return self.fit(X, y, **fit_params)._transform_or_fall_back(X, just_fitted=True)

    def transform(self, X: Any) -> Any:
        """Transform the data, as scikit-learn's class of the same name does.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The data, with the features that were fitted.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_features)
        """
        return self._transform_or_fall_back(X)

    def _transform_or_fall_back(
        self, X: Any, inverse: bool = False, just_fitted: bool = False, **options: Any
    ) -> Any:
        """Transform X. `options` holds the argument `copy`, in the classes that take one."""
        refuse_unfinished_data(X)
        copy = self.copy if options.get("copy") is None else options["copy"]
        result = self._transform_on_kernels(X, inverse, copy, just_fitted)
        if result is not None:
            return result
        original = self._sklearn_class
        return (original.inverse_transform if inverse else original.transform)(self, X, **options)

    def _transform_on_kernels(self, X: Any, inverse: bool, copy: bool, just_fitted: bool) -> Any:
        """Return the result, or None to leave X, unchanged, to the original.

        A transform in place must look for bad values before its first write. It can skip that pass
        if X was `just_fitted`, as every fit refuses them.
        """
        raise NotImplementedError

    def _kernels_can_fit(self, X: Any, y: Any = None) -> bool:
        return self._kernels_support_data(X) and self._kernels_support_state()

    def _kernels_support_data(self, X: Any) -> bool:
        return is_dense_on_cpu(X) or (bool(self._sparse_formats) and is_supported_sparse(X))

    def _kernels_support_state(self) -> bool:
        """Return whether any fit is in NumPy, and each unknown parameter has its default."""
        defaults = self._sklearn_class.__init__.__kwdefaults__
        return isinstance(getattr(self, "scale_", None), _NUMPY_TYPES) and all(
            getattr(self, name, defaults[name]) is defaults[name]
            for name in defaults.keys() - self._known_parameters
        )

    def _checked_for_fit(self, X: Any) -> Batch:
        if table := plain_table(self, X):
            return Batch(table.array, X, table)
        data = with_checked_indices(X) if is_supported_sparse(X) else X
        array = check_array(data, ("csr", "csc"), estimator=self, input_name="X", **CONVERT_ONLY)
        return Batch(array, X if hasattr(X, "columns") else array)

    def _record_input_features(self, batch: Batch, first: bool = True) -> None:
        """Record the number and names of the features, or check those of a later batch.

        Call it after the other checks, so that a refused fit sets nothing.
        """
        if batch.plain and first:
            batch.plain.record_features(self)
        elif not (batch.plain and batch.plain.matches_fit(self)):
            validate_data(self, batch.with_names, reset=first, skip_check_array=True)

    def _checked_for_transform(self, X: Any, inverse: bool, copy: bool) -> Any:
        """Return X as an array or a sparse matrix of floats; None if it is not for the kernels."""
        table = plain_table(self, X)
        if not ((table or self._kernels_support_data(X)) and self._kernels_support_state()):
            return None
        if not (table and table.matches_fit(self, inverse)):
            check_is_fitted(self)
        elif copy or table.array.flags.writeable:
            return table.array
        checks = CONVERT_ONLY | {"force_writeable": not copy}
        if is_supported_sparse(X):
            X, checks["accept_sparse"] = with_checked_indices(X), self._sparse_formats
        if inverse:
            return check_array(X, **checks)
        return validate_data(self, X, reset=False, **checks)

    # scikit-learn saves and checks its version only for classes of its own.
    def __getstate__(self) -> dict[str, Any]:
        return {**self._sklearn_class.__getstate__(self), "_sklearn_version": sklearn.__version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.pop("_sklearn_version", sklearn.__version__)
        if version != sklearn.__version__:
            warning = InconsistentVersionWarning(
                estimator_name=type(self).__name__,
                current_sklearn_version=sklearn.__version__,
                original_sklearn_version=version,
            )
            warnings.warn(warning, stacklevel=2)
        self._sklearn_class.__setstate__(self, state)
