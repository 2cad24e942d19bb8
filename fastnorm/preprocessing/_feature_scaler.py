"""fastnorm's own scaler as an estimator, for what scikit-learn lacks: groups, MAD, winsorizing."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import (
    _check_feature_names_in,
    _check_sample_weight,
    check_array,
    check_is_fitted,
    validate_data,
)

from .._api.functions import fit
from .._core.options import check_unseen
from .._core.text import listed, repeated
from .._core.types import Array
from .._groups.key_names import KeyNames
from .._groups.labels import BroadcastLabels
from .._inputs.alignment import named_levels
from .._inputs.kinds import Kind, is_table_in_memory, kind_of
from .._methods import MethodName
from .._sources.frames.column_choice import check_columns, keys_in
from .._sources.frames.frame import open_frame
from ._base import PUBLIC_MODULE
from ._validation import CONVERT_ONLY

_LABELS_HINT = "Any labels must be a column of X, so that each fold has its own"


class FeatureScaler(TransformerMixin, BaseEstimator):
    """Scale features as `fastnorm.fit` does, as a step of a scikit-learn pipeline.

    It is fitted again in each fold, so no statistics leak from the validation data. NaN, nulls and
    infinities are left out of the fit, and pass through.

    Parameters
    ----------
    method : {"standard", "minmax", "maxabs", "robust", "mad"}, default "standard"
        How to choose each feature's center and scale; see `fastnorm.fit`.
    by : str, int or list of them, optional
        The names or the positions of the columns that hold each example's group. Each group gets
        its own center and scale. These columns are read, and not returned. A name may also be that
        of a level of a pandas index.
    unseen : {"error", "pooled"}, default "error"
        What to do with a group that the training data lacked: raise, or scale it by all that data.
    ddof, epsilon, winsorize, center, scale, clip, feature_range, quantile_range, unit_variance
        The options of `fastnorm.fit`. None stands for the method's own default. Changing an option
        that the method does not have is an error.

    Attributes
    ----------
    scaler_ : fastnorm.Scaler, or with `by` a fastnorm.GroupedScaler
        The fit. It can be saved, and served without scikit-learn. `unseen` is an argument of
        its `transform`, so pass that again.
    n_features_in_ : int
        The number of columns in `fit`, including those of `by`.
    feature_names_in_ : ndarray of str
        Their names, if all are text.

    Examples
    --------
    >>> from fastnorm.preprocessing import FeatureScaler
    >>> FeatureScaler(by=0).fit_transform([[7, 1], [7, 3], [8, 100], [8, 300]]).ravel()
    array([-1.,  1., -1.,  1.])
    """

    __module__ = PUBLIC_MODULE

    scaler_: Any
    # The position of each column of `by`, or None for an index level. Pickles hold this name.
    _key_positions: list[int | None]

    def __init__(
        self,
        method: MethodName = "standard",
        *,
        by: str | int | Sequence[str | int] | None = None,
        unseen: Literal["error", "pooled"] = "error",
        ddof: float = 0,
        epsilon: float = 0.0,
        winsorize: Sequence[float] | None = None,
        center: bool = True,
        scale: bool = True,
        clip: bool | float = False,
        feature_range: Sequence[float] | None = None,
        quantile_range: Sequence[float] | None = None,
        unit_variance: bool | None = None,
    ) -> None:
        self.method, self.by, self.unseen = method, by, unseen
        self.ddof, self.epsilon, self.winsorize = ddof, epsilon, winsorize
        self.center, self.scale, self.clip = center, scale, clip
        self.feature_range, self.quantile_range = feature_range, quantile_range
        self.unit_variance = unit_variance

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find each feature's center and scale.

        Parameters
        ----------
        X : array_like or frame of shape (n_samples, n_features)
            The training data, with any columns of `by`.
        y : ignored
        sample_weight : array_like of shape (n_samples,), optional
            Each example's weight, by position. Fits that go by percentiles take none.

        Returns
        -------
        self
        """
        if hasattr(self, "scaler_"):  # If this fit fails, the old one must not seem valid.
            del self.scaler_
        check_unseen(self.unseen)
        X = self._as_table(X)
        validate_data(self, X, skip_check_array=True)
        keys = [] if self.by is None else np.array(self.by, object).ravel().tolist()
        if repeated(map(str, keys)):
            raise ValueError(f"by has an item twice, but must list columns. {_LABELS_HINT}")
        self._key_positions = [self._position_of(key, X) for key in keys]
        options = self._changed_options()
        if sample_weight is not None:
            options["weights"] = _check_sample_weight(sample_weight, np.empty(X.shape[0]))
        if self._goes_by_name(X):
            places = zip(keys, self._key_positions, strict=True)
            by = KeyNames(key if at is None else self.feature_names_in_[at] for key, at in places)
            options.update(by=by or None, columns=self._kept(self.feature_names_in_))
        else:
            X, options["by"] = self._values_and_labels(X)
        self.scaler_ = fit(X, method=self.method, **options)
        return self

    def transform(self, X: Any) -> Any:
        """Scale data with the columns that `fit` was given.

        Parameters
        ----------
        X : array_like or frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray
            Without the columns of `by`. `set_output` makes it a frame.
        """
        check_is_fitted(self, "scaler_")
        X = self._as_table(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return self._apply(self.scaler_.transform, X)

    def inverse_transform(self, X: Any) -> Any:
        """Return scaled features to their original units.

        Parameters
        ----------
        X : array_like or frame
            The scaled features. By groups it also needs the columns of `by`: under their names in
            a frame, or at their positions in an array.

        Returns
        -------
        ndarray
            Without the columns of `by`.
        """
        check_is_fitted(self, "scaler_")
        X = self._as_table(X)
        if self._key_positions and not self._goes_by_name(X) and X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"the inverse needs each example's group, so it takes all {self.n_features_in_} "
                f"columns, got {X.shape[1]}: pass a frame that has those of by= again"
            )
        return self._apply(self.scaler_.inverse_transform, X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the scaled columns, which are all but those of `by`.

        Parameters
        ----------
        input_features : array_like of str, optional
            The names of the input's columns. By default those that `fit` saw, or "x0", "x1", ...

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self, "scaler_")
        return self._kept(_check_feature_names_in(self, input_features))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = self._takes_sparse()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _takes_sparse(self) -> bool:
        return self.by is None and (self.method == "maxabs" or not self.center)

    def _changed_options(self) -> dict[str, Any]:
        """Leave out the options at their defaults, since each method refuses those of others."""
        options = {}
        for name, default in (FeatureScaler.__init__.__kwdefaults__ or {}).items():
            value = getattr(self, name)
            is_default = value is default or (np.isscalar(value) and value == default)
            if not is_default and name not in ("by", "unseen"):
                options[name] = value
        return options

    def _as_table(self, X: Any) -> Any:
        """Return a frame as it is, and anything else as a matrix."""
        if is_table_in_memory(X):
            return X
        if kind_of(X) is Kind.MASKED:  # scikit-learn would drop the mask.
            X = np.where(X.mask, np.nan, X.data)
        dtype: Any = "numeric"
        if self.by is not None:  # Labels of text must not turn a list's numbers into text too.
            dtype = None if hasattr(X, "dtype") else object
        formats = ("csr", "csc") if self._takes_sparse() else False
        return check_array(X, formats, dtype=dtype, ensure_all_finite=False, estimator=self)

    def _goes_by_name(self, X: Any) -> bool:
        return hasattr(self, "feature_names_in_") and is_table_in_memory(X)

    def _position_of(self, key: Any, X: Any) -> int | None:
        names, width = list(getattr(self, "feature_names_in_", ())), self.n_features_in_
        if isinstance(key, str) and names:
            if key in names:
                return names.index(key)
            if key in named_levels(getattr(X, "index", None)):
                return None
            raise ValueError(
                f"missing column {key!r} in by=; the data has {listed(names)}. In a "
                "ColumnTransformer, list it beside the features"
            )
        if isinstance(key, bool) or not isinstance(key, Integral) or not -width <= int(key) < width:
            raise ValueError(
                f"by takes the names of a frame's columns, or positions below {width}, got "
                f"{key!r:.60}. {_LABELS_HINT}"
            )
        labels = list(X.columns) if kind_of(X) is Kind.PANDAS else []
        if key in labels and labels[key] != key:
            raise ValueError(
                f"by={key} is ambiguous: it is one column's position, and another's label. Give "
                "the columns text as their names"
            )
        return int(key) % int(width)

    def _kept(self, columns: Array) -> Array:
        return np.delete(columns, [at for at in self._key_positions if at is not None])

    def _values_and_labels(self, X: Any) -> tuple[Any, Any]:
        """Split a table that goes by position into a matrix of the features, and any labels."""
        if None in self._key_positions:
            raise TypeError("the labels come from a level of the index, so pass a pandas frame")
        if not (self._key_positions or is_table_in_memory(X)):
            return X, None
        labels = BroadcastLabels(_safe_indexing(X, at, axis=1) for at in self._key_positions)
        if labels:
            X = _safe_indexing(X, self._kept(np.arange(X.shape[1])).tolist(), axis=1)
        return check_array(X, estimator=self, **CONVERT_ONLY), labels or None

    def _values_and_labels_by_name(self, X: Any) -> tuple[Array, Any]:
        """Split a frame likewise. Scaling it as a frame would build one only to convert it."""
        frame, names = open_frame(X), self.scaler_.feature_names
        check_columns(frame.labels, names)
        columns = frame.positions_of(names)
        data, nulls = frame.read_together(columns, frame.column_sets(sorted(columns)))
        keys = keys_in(frame, frame.index, KeyNames(self.scaler_.by)) if self._key_positions else {}
        values = data if nulls is None else np.where(nulls, np.nan, data)
        return values.T, BroadcastLabels(keys.values()) or None

    def _apply(self, call: Callable[..., Any], X: Any) -> Any:
        """Call the scaler's `transform` or `inverse_transform` on the features."""
        if self._goes_by_name(X):
            values, labels = self._values_and_labels_by_name(X)
        else:
            values, labels = self._values_and_labels(X)
        return call(values) if labels is None else call(values, labels, self.unseen)
