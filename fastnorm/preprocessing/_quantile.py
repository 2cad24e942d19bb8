"""The drop-in for scikit-learn's QuantileTransformer."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state, resample

from sklearn import preprocessing

from .._core.events import warn
from .._core.types import Array, Flags
from .._scaling.nonlinear import map_ranks, sorted_quantiles
from . import _dense
from ._base import PUBLIC, fits_dense_data
from ._curved import Curved
from ._internals import VERSION

# From 1.10 on, n_quantiles may exceed the number of samples, a subsample is drawn with
# replacement, and the quantiles are NumPy's "averaged_inverted_cdf".
_INTERPOLATES = VERSION < (1, 10)


@lru_cache(8)
def _evenly_spaced(count: int) -> Array:
    return np.linspace(0, 1, count)


class QuantileTransformer(Curved, preprocessing.QuantileTransformer):
    __doc__ = preprocessing.QuantileTransformer.__doc__
    __module__ = PUBLIC
    _sklearn_class = preprocessing.QuantileTransformer
    _known_parameters = frozenset(
        {"n_quantiles", "output_distribution", "ignore_implicit_zeros"}
        | {"subsample", "random_state", "copy"}
    )

    @fits_dense_data
    def fit(self, X: Any, y: Any = None) -> Self:
        if self.subsample is not None and self.n_quantiles > self.subsample:
            return self._sklearn_class.fit(self, X, y)  # which refuses
        array = (batch := self._checked_batch(X)).array
        _dense.scan(array, "X")
        self._note_features(batch, first=True)
        self.n_quantiles_ = min(self.n_quantiles, len(array)) if _INTERPOLATES else self.n_quantiles
        if self.n_quantiles_ < self.n_quantiles:
            warn(
                f"n_quantiles ({self.n_quantiles}) is greater than the total number of samples "
                f"({len(array)}). n_quantiles is set to n_samples.",
                UserWarning,
            )
        if self.ignore_implicit_zeros:
            warn(
                "'ignore_implicit_zeros' takes effect only with sparse matrix. "
                "This parameter has no effect.",
                UserWarning,
            )
        self.references_ = np.linspace(0, 1, self.n_quantiles_)
        fractions = self.references_ * 100 / 100  # the original's round trip through percent
        rows = self._drawn_rows(len(array))
        self.quantiles_ = sorted_quantiles(array, fractions, rows, _INTERPOLATES)
        if np.isnan(self.quantiles_[0]).any():
            warn("All-NaN slice encountered")
        return self

    def _drawn_rows(self, count: int) -> Array | None:
        state = check_random_state(self.random_state)
        if self.subsample is None or self.subsample >= count:
            return None
        rows = np.arange(count, dtype=np.intp)
        how = {"n_samples": self.subsample, "random_state": state}
        return np.sort(resample(rows, replace=not _INTERPOLATES, **how))

    def _has_curves(self, width: int) -> bool:
        quantiles = getattr(self, "quantiles_", None)
        return (
            self.output_distribution in ("uniform", "normal")
            and isinstance(quantiles, np.ndarray)
            and quantiles.shape == (len(self.references_), width)
            and np.array_equal(self.references_, _evenly_spaced(len(quantiles)))
        )

    def _map_by_curves(self, X: Array, out: Array, inverse: bool) -> Flags | None:
        normal = self.output_distribution == "normal"
        return map_ranks(
            X, self.quantiles_, self.references_, out=out, normal=normal, inverse=inverse
        )

    def transform(self, X: Any) -> Any:
        return self._run_on_kernels(X, False)

    def inverse_transform(self, X: Any) -> Any:
        return self._run_on_kernels(X, True)
