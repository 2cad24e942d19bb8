"""What the drop-in classes share: which calls run on the kernels, and the checks of input."""

import warnings
from collections.abc import Callable
from functools import wraps
from inspect import getfullargspec, signature
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

import sklearn

from .._sources.journal.guards import refuse_unfinished_data
from . import _dense, _plain, _sparse
from ._internals import VERSION_KEY, as_fit_method

PUBLIC = "fastnorm.preprocessing"  # the module that pickles name, so it must never change
_IN_NUMPY = (np.ndarray, list, float, type(None))


class Batch(NamedTuple):
    """Training data that has been checked."""

    array: Any
    named: Any  # the same, with any names of its features
    plain: _plain.PlainTable | None = None


def fits_dense_data(method: Callable[..., Any]) -> Callable[..., Any]:
    """Run a fitting method with scikit-learn's parameter checks and callbacks, or else hand the
    call to the parent class, which does both itself."""
    checked, (_, _, *known) = as_fit_method(method), getfullargspec(method).args

    @wraps(method)
    def dispatch(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        refuse_unfinished_data(X)
        skips_override = method.__name__ == "fit" and _overrides_partial_fit(type(self))
        # An argument that we do not know is for the parent class to use, or to refuse.
        knows_all = len(args) <= len(known) and all(name in known for name in kwargs)
        if knows_all and not skips_override and self._can_fit(X, *args, **kwargs):
            fit = method if _plain.has_plain_parameters(self) else checked
            return fit(self, X, *args, **kwargs)
        return getattr(self._sklearn_class, method.__name__)(self, X, *args, **kwargs)

    return dispatch


def _overrides_partial_fit(estimator: type) -> bool:
    """Whether a user's subclass has its own, which only the parent class's `fit` would call."""
    owners = [own for own in estimator.__mro__ if "partial_fit" in vars(own)]
    return len(owners) > 1 and not _plain.is_drop_in(owners[0])


class OnKernels:
    # Private names here are long, so that those in users' subclasses do not collide with them.
    _sklearn_class: ClassVar[Any]  # the parent class
    _known_parameters: ClassVar[frozenset[str]]

    _sparse_results: ClassVar[tuple[str, ...]] = ()  # the formats that the original keeps

    def __init_subclass__(cls, **options: Any) -> None:
        """Give each fitting method the original's signature, by which metadata is routed."""
        for name in ("fit", "partial_fit", "fit_transform") if _plain.is_drop_in(cls) else ():
            if name in vars(cls):
                vars(cls)[name].__signature__ = signature(getattr(cls._sklearn_class, name))
        super().__init_subclass__(**options)

    def _keeps_zeros(self) -> bool:
        return bool(self._sparse_results)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        # A user's subclass may transform other values than it has fitted.
        token = _dense.known_finite.set([] if _plain.is_drop_in(type(self)) else None)
        try:
            return self._sklearn_class.fit_transform(self, X, y, **fit_params)
        finally:
            _dense.known_finite.reset(token)

    fit_transform.__doc__ = TransformerMixin.fit_transform.__doc__

    def _can_fit(self, X: Any, y: Any = None) -> bool:
        return self._can_take(X)

    def _can_take(self, X: Any) -> bool:
        is_ours = _dense.is_dense_on_cpu(X) or (self._keeps_zeros() and _sparse.is_ours(X))
        return is_ours and self._suits_kernels()

    def _suits_kernels(self) -> bool:
        """Whether any fit is in NumPy, and we know each parameter that is not a default."""
        defaults = self._sklearn_class.__init__.__kwdefaults__
        return isinstance(getattr(self, "scale_", None), _IN_NUMPY) and all(
            getattr(self, name, defaults[name]) is defaults[name]
            for name in defaults.keys() - self._known_parameters
        )

    def _checked_batch(self, X: Any) -> Batch:
        if table := _plain.plain_table(self, X):
            return Batch(table.array, X, table)
        sound, checks = _sparse.sound(X) if _sparse.is_ours(X) else X, _dense.UNSCANNED
        array = check_array(sound, ("csr", "csc"), estimator=self, input_name="X", **checks)
        return Batch(array, X if hasattr(X, "columns") else array)

    def _note_features(self, batch: Batch, first: bool) -> None:
        """Note the number and names of the features. Call it last: a refused fit sets nothing."""
        if batch.plain and first:
            _plain.note_features(self, batch.plain)
        elif not (batch.plain and _plain.fits_scaler(self, batch.plain)):
            validate_data(self, batch.named, reset=first, skip_check_array=True)

    def _later_data(self, X: Any, inverse: bool, copies: bool) -> Any:
        """Data to transform, as an array or a sparse matrix; None if it is not for the kernels."""
        refuse_unfinished_data(X)
        table = _plain.plain_table(self, X)
        if not (self._suits_kernels() if table else self._can_take(X)):
            return None
        if not (table and _plain.fits_scaler(self, table, inverse)):
            check_is_fitted(self)
        elif copies or table.array.flags.writeable:
            return table.array
        checks = _dense.UNSCANNED | {"force_writeable": not copies}
        if _sparse.is_ours(X):
            X, checks = _sparse.sound(X), checks | {"accept_sparse": self._sparse_results}
        return (
            check_array(X, **checks) if inverse else validate_data(self, X, reset=False, **checks)
        )

    def _run_the_original(self, X: Any, inverse: bool, **options: Any) -> Any:
        parent = self._sklearn_class
        return (parent.inverse_transform if inverse else parent.transform)(self, X, **options)

    # scikit-learn stamps and checks the version only for classes of its own.
    def __getstate__(self) -> dict[str, Any]:
        return {**self._sklearn_class.__getstate__(self), VERSION_KEY: sklearn.__version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.pop(VERSION_KEY, sklearn.__version__)
        if version != sklearn.__version__:
            warning = InconsistentVersionWarning(
                estimator_name=type(self).__name__,
                current_sklearn_version=sklearn.__version__,
                original_sklearn_version=version,
            )
            warnings.warn(warning, stacklevel=2)
        self._sklearn_class.__setstate__(self, state)
